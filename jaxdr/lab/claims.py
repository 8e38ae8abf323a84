"""Claims: published values beside measured ones."""

import functools
import json
import operator
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jaxdr.lab import statistics
from jaxdr.lab.config import Cell, Claim, Config
from jaxdr.lab.trials import Study

COLUMNS = ["claim", "source", "expected", "measured", "tolerance", "holds"]
DETAILS = ["measured_low", "measured_high", "note"]
INTERVALS = {"measured": ("measured_low", "measured_high")}
# Stands in `where` for a parameter left at a default that TOML cannot state, such as None.
UNSET = ""
_ESTIMATE = {"mean": "_mean", "low": "_low", "high": "_high"}
# Each kind of bound: its test, and the side on which a value misses it.
_BOUNDS = {
    "at_least": (operator.ge, -1),
    "above": (operator.gt, -1),
    "at_most": (operator.le, 1),
    "below": (operator.lt, 1),
}


def pin(config: Config, study: Study) -> Config:
    """Write into each claim the trials and parameters that it was made for.

    After `--quick` or `--set` it is then untested, not judged on another experiment.
    """
    unset = dict.fromkeys(study.parameters, UNSET)
    cells, claims = [unset | study.complete(cell) for cell in config.grid()], []
    for claim in config.claims:
        meant = [cell for cell in cells if agrees(cell, claim.where)]
        shared = [name for name in (meant or cells)[0] if all(name in cell for cell in meant)]
        values = {name: list(dict.fromkeys(cell[name] for cell in meant)) for name in shared}
        where = {name: v if len(v) > 1 else v[0] for name, v in values.items() if v} | claim.where
        trials = claim.trials or config.trials
        claims.append(claim.model_copy(update={"where": where, "trials": trials}))
    return config.model_copy(update={"claims": claims})


def judge(config: Config, results: xr.Dataset) -> pd.DataFrame:
    """A row for each claim: `COLUMNS`, the 95% interval of what was measured, and its note.

    Of several cells, the one that is furthest off is shown.
    """
    rows, fixed = [], json.loads(results.attrs["params"])
    estimates = functools.cache(functools.partial(_estimates, results))
    for claim in config.claims:
        cells = np.zeros((0, 3))
        if claim.metric in results:
            cells = _cells(claim, estimates(claim.metric, claim.statistic), fixed)
        if claim.near is None:
            kind = next(kind for kind in _BOUNDS if getattr(claim, kind) is not None)
            (test, sign), bound = _BOUNDS[kind], getattr(claim, kind)
            expected, off = f"{kind.replace('_', ' ')} {bound:g}", sign * cells[:, 0]
            holds = test(cells[:, 0], bound)
        else:
            expected, off = f"{claim.near:g}", abs(cells[:, 0] - claim.near)
            holds = off <= (claim.tolerance or 0)
        measured, low, high = cells[off.argmax()] if len(cells) else [np.nan] * 3
        tested = len(cells) and results.sizes["trial"] >= (claim.trials or 1)
        verdict = ("yes" if holds.all() else "no") if tested else "untested"
        ends = (low, high) if low < high else (np.nan, np.nan)
        row = claim.claim, claim.source, expected, measured, claim.tolerance, verdict
        rows.append((*row, *ends, claim.note))
    return pd.DataFrame(rows, columns=[*COLUMNS, *DETAILS])


def narrow(rows: pd.DataFrame, where: Mapping[str, Any]) -> pd.DataFrame:
    """The rows that agree with `where` in the columns that they have."""
    for name, wanted in where.items():
        if name in rows:
            rows = rows[rows[name].isin(_several(wanted))]
    return rows


def _estimates(results: xr.Dataset, name: str, statistic: str) -> pd.DataFrame:
    """A row for each cell: its parameters, and a metric's statistic with its interval."""
    metric = results[name]
    if "trial" not in metric.dims or statistic == "mean":
        found = statistics.estimate_of(results, name)
    elif statistic == "median":
        found = statistics.median(metric)
    else:
        extreme = getattr(statistics.per_trial(metric), statistic)("trial", skipna=False)
        found = statistics.estimate(extreme)
    return statistics.cell_table(found.rename(_ESTIMATE), results)


def _cells(claim: Claim, rows: pd.DataFrame, fixed: Cell) -> np.ndarray:
    """The claim's value and interval in each of its cells; none if any of them did not run."""
    absent = {k: v for k, v in (dict.fromkeys(claim.where, UNSET) | fixed).items() if k not in rows}
    gaps = {
        k: rows[k].astype(object).where(rows[k].notna(), UNSET) for k in claim.where if k in rows
    }
    rows = narrow(rows.assign(**absent, **gaps), claim.where)
    ran = all(set(_several(wanted)) <= set(rows[name]) for name, wanted in claim.where.items())
    return rows[list(_ESTIMATE.values())].to_numpy(float)[: None if ran else 0]


def agrees(cell: Cell, where: Mapping[str, Any]) -> bool:
    """Whether `where` leaves a cell in."""
    return all(cell[name] in _several(wanted) for name, wanted in where.items() if name in cell)


def _several(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
