"""Adaptive search for a capacity: the value of a parameter at which a metric crosses a level."""

import inspect
import itertools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from scipy import optimize

from jaxdr._progress import Progress
from jaxdr.core import InputError, checks
from jaxdr.core.names import unknown
from jaxdr.lab import config as configs
from jaxdr.lab.engine import Work
from jaxdr.lab.plans import Plan
from jaxdr.lab.programs import Program
from jaxdr.lab.results import assemble
from jaxdr.lab.statistics import per_trial
from jaxdr.lab.store import Store
from jaxdr.lab.trials import Count, Study, as_study

ROUNDS = 20
RESAMPLES = 1000


class Capacity(NamedTuple):
    """Where a metric crosses a level.

    Attributes:
        value: The crossing, between two probes; NaN if none was seen.
        low: The lower end of its 95% interval; -inf if that lies below every probe.
        high: The upper end; inf if that lies above every probe.
        probes: A row for each value tried: its `trials` and the metric's `mean`.
    """

    value: float
    low: float
    high: float
    probes: pd.DataFrame


def capacity(
    trial: Callable[..., Mapping[str, Any]],
    *,
    over: str,
    metric: str,
    level: float,
    params: Mapping[str, Any],
    seed: int,
    trials: int,
    rising: bool = False,
    ratio: float = 1.07,
    progress: bool = True,
) -> Capacity:
    """Find where a study's metric crosses a level, spending the trials near that point.

    The search first steps outward until the level is passed. Then each round draws a plausible
    crossing from the trials so far and probes next to it. The estimate interpolates a monotone fit
    to the probes, and its interval comes from resampling their trials. A value that plainly lies
    on the wrong side of a hump is left out, with all smaller ones.

    Args:
        trial: Any study, as for `sweep`.
        over: The parameter to search. It stays whole if it starts so.
        metric: The metric to watch.
        level: The value that it must reach.
        params: The study's parameters. That of `over` is the first guess, and must be positive.
        seed: As for `sweep`.
        trials: Trials in all, spent in 20 rounds.
        rising: Whether the metric grows with the parameter, as accuracy does with dimension.
        ratio: Probes lie on a grid with this ratio, which bounds the number of compiles.
        progress: Show a progress bar.

    Returns:
        The crossing's `value`, the `low` and `high` ends of its 95% interval, and the `probes`.

    Example:
        >>> def coin(key, load):
        ...     return {"right": jax.random.bernoulli(key, 1 / (1 + load**4))}
        >>> found = capacity(
        ...     coin, over="load", metric="right", level=0.5, params={"load": 3.0}, seed=0,
        ...     trials=20_000,
        ... )
        >>> round(found.value, 1)
        1.0
    """
    study, start = as_study(trial), params.get(over)
    if not isinstance(start, int | float) or not start > 0 or not ratio > 1:
        raise InputError(
            f"params must give {over!r} a positive first guess, and ratio must exceed 1"
        )
    rounds = min(ROUNDS, checks.count("trials", trials, least=2))
    block, sign = trials // rounds, -1 if rising else 1
    store, programs = Store(), dict[str, Program]()
    samples: dict[Any, np.ndarray] = {}
    random = np.random.default_rng(seed)

    def probe(value: float) -> np.ndarray:
        data = {"study": "capacity", "seed": seed, "trials": len(samples.get(value, ())) + block}
        config = configs.validate(data | {"params": {**params, over: value}}, "capacity")
        plan = Plan(study, study.fit(config, Path.cwd()), compiled=programs)
        Work(plan, store, Progress(False)).run()
        results = assemble(plan, store)
        if metric not in results or per_trial(results[metric]).dims != ("trial",):
            raise unknown("metric of one number a trial", metric, map(str, results))
        values = per_trial(results[metric]).to_numpy()
        if np.isnan(values).any():
            raise InputError(f"the metric {metric} is NaN at {over} = {value}")
        return sign * (values - level)

    with Progress(progress) as bars:
        advance, value = bars.task("probes", rounds), start
        for _ in range(rounds):
            samples[value] = probe(value)
            value = _next_probe(samples, start, ratio, random)
            advance(1)

    kept = _past_hump(samples)
    crossings = [_crossing(kept, random) for _ in range(RESAMPLES)]
    low, high = np.quantile(crossings, [0.025, 0.975], method="nearest")
    rows = [(x, len(s), sign * s.mean() + level) for x, s in sorted(samples.items())]
    best = _crossing(kept)
    probes = pd.DataFrame(rows, columns=[over, "trials", "mean"])
    return Capacity(best if np.isfinite(best) else np.nan, float(low), float(high), probes)


def searching(trial: Callable[..., Mapping[str, Any]], **search: Any) -> Study:
    """Make a study whose trial is a whole search, so that a config can sweep capacities.

    Args:
        trial: The study to search. The new one has its parameters, and `budget`, the trials that
            a search may spend. Its metric is `capacity`.
        **search: `over`, `metric`, `level` and the other options of `capacity`.
    """
    inner = as_study(trial)

    def whole_search(key: jax.Array, budget: int = 100, **params: Any) -> dict[str, float]:
        seed = int(jax.random.bits(key, (), np.uint32))
        found = capacity(inner, params=params, seed=seed, trials=budget, progress=False, **search)
        return {"capacity": found.value, "capacity_low": found.low, "capacity_high": found.high}

    signature = inspect.signature(inner.trial, eval_str=True)
    budget = inspect.Parameter(
        "budget", inspect.Parameter.KEYWORD_ONLY, default=100, annotation=Count
    )
    parameters = sorted([*signature.parameters.values(), budget], key=lambda p: p.kind)
    whole_search.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return Study(whole_search, methods=inner.methods, files=inner.files, traceable=False)


def _crossing(
    samples: Mapping[Any, np.ndarray], random: np.random.Generator | None = None
) -> float:
    """Where a falling fit to the probes' means passes 0; with `random`, of resampled trials."""
    x = np.array(sorted(samples))
    drawn = [
        samples[v] if random is None else random.choice(samples[v], len(samples[v])) for v in x
    ]
    fit = optimize.isotonic_regression(
        [d.mean() for d in drawn], weights=[len(d) for d in drawn], increasing=False
    ).x
    passing = int((fit >= 0).sum())
    if passing in (0, len(x)):
        return np.inf if passing else -np.inf
    (a, b), (above, below) = x[passing - 1 : passing + 1], fit[passing - 1 : passing + 1]
    return float(a + (b - a) * above / (above - below))


def _error(samples: Mapping[Any, np.ndarray], *values: Any) -> float:
    """The standard error of one probe's mean, or of the difference of two.

    A few trials often agree by chance, so their spread counts as no less than the usual one.
    """
    usual = np.median([trials.std() for trials in samples.values()])
    spread = max(usual, *(samples[value].std() for value in values))
    return float(spread * np.sqrt(sum(1 / len(samples[value]) for value in values)))


def _past_hump(samples: Mapping[Any, np.ndarray]) -> dict[Any, np.ndarray]:
    """The probes above the last one that fails and is far worse than a larger one."""
    dips = [
        small
        for small, large in itertools.combinations(sorted(samples), 2)
        if min(samples[large].mean(), 0) > samples[small].mean()
        and samples[large].mean() - samples[small].mean() > 6 * _error(samples, small, large)
    ]
    return {value: trials for value, trials in samples.items() if value > max(dips, default=0)}


def _next_probe(
    samples: Mapping[Any, np.ndarray], start: float, ratio: float, random: np.random.Generator
) -> float:
    def on_grid(value: float, rounding: Callable[[float], float]) -> float:
        point = start * ratio ** rounding(round(np.log(value / start) / np.log(ratio), 6))
        return max(int(rounding(round(point, 6))), 1) if isinstance(start, int) else float(point)

    kept = _past_hump(samples)
    crossing, least, most = _crossing(kept, random), min(kept), max(kept)
    if np.isfinite(crossing):
        nearest = [on_grid(crossing, np.floor), on_grid(crossing, np.ceil)]
        return min(nearest, key=lambda value: len(samples.get(value, ())))
    if crossing < 0 and len(kept) < len(samples):
        return max(kept, key=lambda value: random.choice(kept[value], len(kept[value])).mean())
    # Steps outward double, but only from a probe that is plainly far from the level.
    edge = most if crossing > 0 else least
    far = not np.isfinite(_crossing(kept)) and abs(kept[edge].mean()) > 4 * _error(kept, edge)
    stride = min(max(most / least, ratio), 2) if far else ratio
    return on_grid(most * stride, np.ceil) if crossing > 0 else on_grid(least / stride, np.floor)
