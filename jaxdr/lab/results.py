"""Stored chunks as one labelled dataset."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from jaxdr.core import InputError
from jaxdr.lab.plans import Plan
from jaxdr.lab.store import Store
from jaxdr.lab.trials import Study

RESAMPLES = 120


def assemble(plan: Plan, store: Store) -> xr.Dataset:
    """Label every stored trial, and add the study's theory and findings.

    A metric has the dimensions of the grid, then "trial", then its own axes. Where it is missing,
    or shorter than in another cell, it is NaN.
    """
    study, config = plan.study, plan.config

    def measured() -> Iterator[tuple[str, tuple, np.ndarray]]:
        for i, job in enumerate(plan.jobs):
            for chunk in store.chunks(job.name, config.trials):
                yield from ((k, (i, chunk["trial"]), v) for k, v in chunk.items() if k != "trial")

    def predicted() -> Iterator[tuple[str, tuple, np.ndarray]]:
        for i, values in enumerate(plan.predictions):
            for name, value in values.items():
                yield name, (i, np.zeros(1, int)), np.asarray(value, float)[None]

    trials = _gather(plan, measured, config.trials)
    theory = _gather(plan, predicted, 1).isel(trial=0, missing_dims="ignore", drop=True)
    results = xr.merge([trials, theory], join="outer", compat="no_conflicts")
    results = results.assign_coords(_labels(plan, results.sizes))
    fixed = {k: v for k, v in plan.jobs[0].cell.items() if k not in config.varied}
    results.attrs = {"study": config.study, "seed": config.seed, "params": json.dumps(fixed)}
    results.attrs["grid"] = json.dumps(config.model_dump(include={"params", "sweep", "cells"}))
    return results.assign({k: _finding(f, results) for k, f in study.findings.items()})


def resample_findings(study: Study, results: xr.Dataset, names: Iterable[str]) -> xr.Dataset:
    """Add `_low` and `_high` for findings: their 95% intervals when the trials are drawn again."""
    random, trials = np.random.default_rng(0), results.sizes["trial"]
    drawn: dict[str, list[float]] = {name: [] for name in names if name in study.findings}
    for _ in range(RESAMPLES if drawn and trials > 1 else 0):
        again = results.isel(trial=random.integers(trials, size=trials))
        again = again.assign_coords(trial=results["trial"])
        for name, values in drawn.items():
            values.append(_finding(study.findings[name], again)[1])
    # Resampling understates the spread of a few trials, so the ends go as far out as Student's.
    tail = special.ndtr(special.stdtrit(trials - 1, 0.025) * np.sqrt(trials / max(trials - 1, 1)))
    ends = {"low": tail, "high": 1 - tail}
    return results.assign(
        {
            f"{name}_{end}": np.quantile(values, share, method="nearest")
            for name, values in drawn.items()
            for end, share in ends.items()
            if values
        }
    )


def _finding(function: Callable[[xr.Dataset], float], results: xr.Dataset) -> tuple:
    try:
        value = float(function(results))
    except LookupError:  # --set or --quick took away a cell that it selects.
        value = np.nan
    return (), value, {"role": "finding"}


def _gather(plan: Plan, pieces: Any, trials: int) -> xr.Dataset:
    """Fill one array for each name. `pieces` is read twice, to hold only one piece at a time."""
    layouts: dict[str, tuple[np.ndarray, np.dtype, int]] = {}
    for name, _, piece in pieces():
        shape, dtype, filled = layouts.get(name, (piece.shape[1:], piece.dtype, 0))
        if len(shape) != piece.ndim - 1:
            raise InputError(f"the metric {name} has other axes in some trials than in others")
        shape = np.maximum(shape, piece.shape[1:]).astype(int)
        layouts[name] = shape, np.promote_types(dtype, piece.dtype), filled + piece.size

    arrays = {}
    for name, (shape, dtype, filled) in layouts.items():
        full = (len(plan.jobs), trials, *shape)
        whole = filled == np.prod(full)
        arrays[name] = (
            np.zeros(full, dtype) if whole else np.full(full, np.nan, np.promote_types(dtype, "f4"))
        )
    for name, place, piece in pieces():
        arrays[name][(*place, *map(slice, piece.shape[1:]))] = piece

    grid, variables = plan.config.shape, {}
    for name, values in arrays.items():
        own = values.shape[2:]
        axes = tuple(plan.study.axes.get(name, [f"{name}_axis_{i}" for i in range(len(own))]))
        if len(axes) != len(own):
            raise InputError(f"the metric {name} has shape {own}, but the study names axes {axes}")
        variables[name] = xr.DataArray(
            values.reshape(*grid.values(), trials, *own),
            dims=(*grid, "trial", *axes),
            coords={axis: np.arange(size) for axis, size in zip(axes, own, strict=True)},
            attrs={"samples": " ".join(axis for axis in axes if axis in plan.study.samples)},
        )
        if name in plan.study.ranges:
            variables[name].attrs["range"] = np.array(plan.study.ranges[name], float)
        if name in plan.study.gaussian:
            variables[name].attrs["gaussian"] = 1
    return xr.Dataset(variables)


def _labels(plan: Plan, sizes: Mapping[Any, int]) -> dict[str, Any]:
    own = {a: list(values)[: sizes[a]] for a, values in plan.study.labels.items() if a in sizes}
    return {"trial": pd.RangeIndex(plan.config.trials)} | plan.labels | own
