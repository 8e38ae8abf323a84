"""The figures of a run, from its config and its results alone."""

import importlib
import json
from collections.abc import Iterator, Mapping
from typing import Any

import matplotlib.figure
import pandas as pd
import xarray as xr

from jaxdr import plot
from jaxdr.lab import statistics
from jaxdr.lab.claims import narrow
from jaxdr.lab.config import Config, Figure
from jaxdr.lab.trials import built_in

_ESTIMATES = ["_x", "_mean", "_low", "_high", "_theory"]


def draw(
    config: Config, runs: Mapping[str, xr.Dataset]
) -> Iterator[tuple[str, matplotlib.figure.Figure]]:
    """Yield each figure with its caption: the study's own, then the config's, which runs share."""
    module = built_in().get(config.study)
    own: Any = module and importlib.import_module(module).trial.draw
    for name, run in runs.items() if own else ():
        for caption, figure in own(run):
            yield caption if len(runs) == 1 else f"{name}: {caption}", figure
    for spec in config.figures or ([] if own else _defaults(config, next(iter(runs.values())))):
        having = {name: run for name, run in runs.items() if set(spec.metrics) <= set(run)}
        rows = [_rows(spec, run).assign(run=name) for name, run in having.items()]
        if rows and len(table := pd.concat(rows, ignore_index=True).dropna(subset="_mean")):
            yield spec.caption, _figure(spec, table)


def _defaults(config: Config, results: xr.Dataset) -> list[Figure]:
    """Each metric against the parameter with the most values, numbers before names."""
    if not config.varied:
        return []
    x = max(
        config.varied, key=lambda n: (results[n].dtype.kind in "if", len(set(results[n].values)))
    )
    kind = "line" if results[x].dtype.kind in "if" else "bar"
    names = statistics.summary(results).attrs["intervals"]
    others = [n for n in config.sweep if n != x and results[n].dtype.kind in "if"]
    panel = (
        others[0] if others and len(config.varied) > 2 and len(results[others[0]]) <= 6 else None
    )
    return [Figure.model_validate({"x": x, "y": y, "kind": kind, "panel": panel}) for y in names]


def _rows(spec: Figure, results: xr.Dataset) -> pd.DataFrame:
    """A row for each point: its parameters, and the columns of `_ESTIMATES`."""
    parts = []
    for name in spec.metrics:
        values = statistics.estimate_of(results, name).rename(
            mean="_mean", low="_low", high="_high"
        )
        for column, source in (("_x", spec.x), ("_theory", spec.theory)):
            if source in results.data_vars:
                values[column] = statistics.estimate(results[source])["mean"]
        parts.append(statistics.table(values).assign(_metric=name.replace("_", " ")))
    rows = pd.concat(parts, ignore_index=True)
    fixed = json.loads(results.attrs["params"])
    rows = narrow(rows.assign(**{k: v for k, v in fixed.items() if k not in rows}), spec.where)
    return (
        rows
        if "_x" in rows
        else rows.assign(_x=rows.get(spec.x)).drop(columns=spec.x, errors="ignore")
    )


def _figure(spec: Figure, table: pd.DataFrame) -> matplotlib.figure.Figure:
    panel, dash = (name if name in table else None for name in (spec.panel, spec.dash))
    told = table.drop(columns=spec.ignore, errors="ignore")
    colour = _telling(told, [name for name in (panel, dash) if name])
    panels = list(table.groupby(panel, sort=False)) if panel else [(None, table)]
    figure, axes = plot.panels(len(panels), share=True)
    theory = "_theory" if spec.theory else None
    columns = plot.Columns("_x", "_mean", "_low", "_high", theory, spec.theory_label)
    x_label = spec.x_label or spec.x.replace("_", " ")
    y_label = spec.y_label or ", ".join(spec.metrics).replace("_", " ")
    for ax, (value, rows) in zip(axes, panels, strict=True):
        if spec.kind == "heatmap" and dash:
            plot.heatmap(rows, columns, dash, y_label, ax=ax)
            y_name = dash.replace("_", " ")
        elif spec.kind == "bar":
            plot.bars(rows, columns, [*colour, *filter(None, [dash])], among=table, ax=ax)
            y_name = y_label
        else:
            plot.curves(rows, columns, colour, dash, among=table, ax=ax)
            y_name = y_label
        ax.set(xlabel=plot.text(x_label), ylabel=plot.text(y_name))
        ax.set_title(plot.text(plot.describe({panel: value})) if panel else "")
        plot.log_axes(ax, spec.log_x, spec.log_y)
    plot.legend(figure)
    return figure


def _telling(table: pd.DataFrame, shown: list[str]) -> list[str]:
    """The columns that it takes, besides x and `shown`, to tell the points apart."""
    names = [c for c in table if c not in (*_ESTIMATES, *shown) and table[c].nunique() > 1]
    points = len(table.drop_duplicates(["_x", *shown, *names]))
    # Drop those that say nothing more, such as the count that a search space follows from.
    for name in sorted(names, key=lambda name: -table[name].nunique()):
        rest = [other for other in names if other != name]
        follows_x = table.groupby(["_x", *shown, *rest], dropna=False).ngroups == points
        if follows_x and table.groupby([*shown, *names], dropna=False).ngroups * 2 > points:
            names = rest
    return names
