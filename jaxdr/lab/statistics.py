"""Means over trials, with 95% intervals."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

_ENDS = ("low", "high")
_TAIL = 0.025
_ROUNDING = 1e-6
# Sums over trials take this many numbers at a time, so that they need no copy of the results.
_BLOCK = 2**18


def per_trial(metric: xr.DataArray) -> xr.DataArray:
    """Average the repeated measurements within each trial."""
    return metric.mean(_samples(metric), dtype=float) if _samples(metric) else metric.astype(float)


def mean_of(metric: xr.DataArray) -> xr.DataArray:
    """The mean over trials; NaN if a trial is."""
    total: Any = sum(per_trial(block).sum("trial", skipna=False) for block in _blocks(metric))
    return total / metric.sizes["trial"]


def estimate(metric: xr.DataArray) -> xr.Dataset:
    """The `mean` of a metric over trials, and the `low` and `high` ends of its 95% interval.

    Trials are the independent units: the queries of one trial share its codebooks. A metric with a
    bounded range gets Gaffke's interval, which allows for a kind of trial too rare to have been
    seen; with one success or failure a trial, that is Clopper and Pearson's. Any other gets
    Student's, cut to its range, as does one that the study calls `gaussian`. A trial that is NaN
    makes the mean NaN.

    The range is `attrs["range"]`, from the study's `ranges`. Without it, values that all lie
    between 0 and 1 are taken for shares, and values that are never negative to stay so.

    References:
        Learned-Miller and Thomas (2019), arXiv:1905.06208, after Gaffke (2005).
    """
    if "trial" not in metric.dims:
        return xr.Dataset({"mean": metric, "low": metric, "high": metric})
    trials, mean = metric.sizes["trial"], mean_of(metric)
    squares: Any = 0
    cubes: Any = 0
    for block in _blocks(metric):
        off = per_trial(block) - mean
        squares = squares + (off * off).sum("trial", skipna=False)
        cubes = cubes + (off * off * off).sum("trial", skipna=False)
    least, most = _range(metric)
    if np.isfinite(most - least) and not metric.attrs.get("gaussian"):
        low = least + _gaffke(trials, mean - least, squares, cubes)
        high = most - _gaffke(trials, most - mean, squares, -cubes)
    else:
        error = np.sqrt(squares / (trials * (trials - 1) or np.nan))
        half = special.stdtrit(trials - 1, 1 - _TAIL) * error
        low, high = (mean - half).clip(min=least), (mean + half).clip(max=most)
    return xr.Dataset({"mean": mean, "low": np.minimum(low, mean), "high": np.maximum(high, mean)})


def _range(metric: xr.DataArray) -> tuple[float, float]:
    """The first range that holds the values: the stated one, that of shares, or of sizes."""
    values = metric.to_numpy()
    least, most = (
        float(f.reduce(values, None, initial=values.flat[0])) for f in (np.fmin, np.fmax)
    )
    for low, high in (metric.attrs.get("range", (0, 1)), (0, 1), (0, np.inf)):
        slack = _ROUNDING * (high - low) if np.isfinite(high - low) else 0
        if low - slack <= least and most <= high + slack:
            return low, high
    return -np.inf, np.inf


def _gaffke(trials: int, mean: Any, squares: Any, cubes: Any) -> Any:
    """A lower bound for the mean of values that cannot be negative, from their central sums.

    It is a quantile of their mean under Dirichlet weights, after one more trial has given 0. That
    mean is taken as the scaled beta variable with its first three moments, which is exact where
    the values are 0 and one other.
    """
    n, mean = trials + 1, mean.clip(min=1e-50)
    centre, shift = mean * trials / n, mean / n
    variance = (squares + trials * shift**2 + centre**2) / (n * (n + 1))
    third = cubes + 3 * shift * squares + trials * shift**3 - centre**3
    third = 2 * third / (n * (n + 1) * (n + 2))
    # Past the skew of a gamma variable no beta fits, and the gamma errs on the safe side.
    room = np.maximum(2 * variance**2 - third * centre, 1e-6 * variance * centre**2)
    size = (2 * (third * centre + variance * centre**2 - variance**2) / room).clip(min=1e-3)
    scale = centre + variance / centre * (size + 1)
    bound = scale * special.betaincinv(size * centre / scale, size * (1 - centre / scale), _TAIL)
    return bound.where(~(mean <= 1e-50), 0)


def median(metric: xr.DataArray) -> xr.Dataset:
    """The median over trials, as `mean`, with the order statistics that hold it 95% of the time."""
    values, trials = per_trial(metric), metric.sizes["trial"]
    middle = values.median("trial", skipna=False)
    outside = int((special.bdtr(np.arange(trials), trials, 0.5) <= _TAIL).sum())
    ordered = values.copy(data=np.sort(values, values.get_axis_num("trial")))
    low, high = (ordered.isel(trial=place, drop=True) for place in (outside - 1, -outside))
    ends = xr.Dataset({"low": low, "high": high}).where(middle.notnull() & (outside > 0))
    return ends.assign(mean=middle)


def estimate_of(results: xr.Dataset, name: Hashable) -> xr.Dataset:
    """`estimate`, or for a single number the interval beside it, as `_low` and `_high`."""
    found = estimate(results[name])
    if _has_own_interval(results, name):
        return found.assign({e: estimate(results[f"{name}_{e}"])["mean"] for e in _ENDS})
    return found


def table(values: xr.Dataset) -> pd.DataFrame:
    """A row for each point of a dataset, with its coordinates as the first columns."""
    values = values.expand_dims("_row") if not values.dims else values
    rows = values.to_dataframe().reset_index().drop(columns=["cell", "_row"], errors="ignore")
    listed = [name for name in values.coords if name not in values.dims]
    return rows[
        list(dict.fromkeys([*listed, *(c for c in rows if c not in values.data_vars), *rows]))
    ]


def summary(results: xr.Dataset) -> pd.DataFrame:
    """A row for each cell: its parameters, its theory, and each metric's mean, `_low` and `_high`.

    A metric is averaged over its repeated measurements, and over axes that the study did not name.
    One with other axes, such as a curve, is left out, unless no metric would be left. Where the
    name of an end is taken, the ends are `_mean_low` and `_mean_high`; `attrs["intervals"]` lists
    them all.

    Args:
        results: From `run`, `sweep` or `load`.

    Returns:
        A table, with 95% intervals.

    Example:
        >>> def coin(key):
        ...     return {"heads": jax.random.bernoulli(key)}
        >>> list(summary(lab.sweep(coin, seed=0, trials=10)))
        ['heads', 'heads_low', 'heads_high']
    """
    grid, taken = set(grid_dims(results)), {*results.variables}
    values = {str(k): v for k, v in results.items() if v.attrs.get("role") != "finding"}
    metrics = {name: metric for name, metric in values.items() if "trial" in metric.dims}
    columns = {k: v for k, v in values.items() if k not in metrics and set(v.dims) == grid}
    own = {name: [*map(str, set(v.dims) - grid - {"trial"})] for name, v in metrics.items()}
    plain = [
        name
        for name, axes in own.items()
        if all(a in _samples(metrics[name]) or a.startswith(f"{name}_axis_") for a in axes)
    ]
    given = [name for name in metrics if _has_own_interval(results, name)]
    intervals = {}
    for name in plain or metrics:
        if any(name == f"{other}_{end}" for other in given for end in _ENDS):
            continue
        averaged = metrics[name].assign_attrs(samples=" ".join(own[name]))
        found, stem = estimate_of(results.assign({name: averaged}), name), name
        while name not in given and any(f"{stem}_{end}" in taken for end in _ENDS):
            stem += "_mean"
        low, high = intervals[name] = f"{stem}_low", f"{stem}_high"
        taken |= {low, high}
        columns |= {name: found["mean"], low: found["low"], high: found["high"]}
    rows = cell_table(xr.Dataset(columns), results)
    rows.attrs["intervals"] = intervals
    return rows


def cell_table(values: xr.Dataset, results: xr.Dataset) -> pd.DataFrame:
    """`table`, with the parameters that tell the cells of `results` apart."""
    grid = set(grid_dims(results))
    labels = {k: v for k, v in results.coords.items() if set(v.dims) <= grid}
    return table(values.assign_coords(labels))


def grid_dims(results: xr.Dataset) -> tuple[Hashable, ...]:
    """The dimensions that tell the cells apart."""
    dims = next(metric.dims for metric in results.values() if "trial" in metric.dims)
    return dims[: dims.index("trial")]


def _has_own_interval(results: xr.Dataset, name: Hashable) -> bool:
    single = results[name].sizes.get("trial", 1) == 1
    return single and all(f"{name}_{end}" in results.data_vars for end in _ENDS)


def _blocks(metric: xr.DataArray) -> Iterator[xr.DataArray]:
    trials = metric.sizes["trial"]
    step = max(_BLOCK * trials // max(metric.size, 1), 1)
    return (metric.isel(trial=slice(first, first + step)) for first in range(0, trials, step))


def _samples(metric: xr.DataArray) -> list[str]:
    return [axis for axis in metric.attrs.get("samples", "").split() if axis in metric.dims]
