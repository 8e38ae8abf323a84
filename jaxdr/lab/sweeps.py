"""Run an experiment from a config, or sweep a function."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from jaxdr.core import InputError
from jaxdr.lab import catalog, claims, execution, folder
from jaxdr.lab import config as configs
from jaxdr.lab.placement import Request
from jaxdr.lab.plans import Plan
from jaxdr.lab.trials import as_study, find

RUNS = Path("runs")


def run(
    experiment: str | Path,
    out: str | Path | None = None,
    *,
    set: Mapping[str, Any] | Sequence[str] = (),
    quick: bool = False,
    resume: bool = False,
    force: bool = False,
    memory: int | str | None = None,
    dry_run: bool = False,
    progress: bool = True,
) -> xr.Dataset:
    """Run, resume or extend an experiment, and write its run folder.

    Args:
        experiment: A name from `experiments()`, or the path of a TOML file.
        out: The run folder; by default runs/NAME, numbered if another run is there.
        set: Changes to the config, as a mapping or as KEY=VALUE texts.
        quick: Run the small version that the config describes.
        resume: Use stored trials even if jaxdr cannot show that the study is unchanged, as when it
            is not traced. After a change that it does see, they are never used.
        force: If the folder holds another run, move that to its subfolder `earlier` and start anew.
        memory: The most that trials in flight may take, in bytes or as text like "8GiB". By
            default three quarters of the memory allowed, or nine tenths of each accelerator's.
        dry_run: Write nothing, and return each cell's `run_trials`, `run_batch_size`, `run_bytes`
            and `run_seconds`, with the totals in `attrs`.
        progress: Show progress bars.

    Returns:
        Every trial, labelled. `attrs["folder"]` is the run folder.

    Example:
        >>> results = run("hopfield-damage", "out", quick=True)
        >>> results.attrs["folder"]
        'out'
    """
    plan, name = plan_of(experiment, set, quick, memory)
    request = Request(None if out is None else Path(out), RUNS / name, resume, force)
    return (execution.dry if dry_run else execution.in_folder)(plan, request, progress)


def plan_of(
    experiment: str | Path,
    set: Mapping[str, Any] | Sequence[str] = (),
    quick: bool = False,
    memory: int | str | None = None,
) -> tuple[Plan, str]:
    """An experiment's plan, and the usual name of its folder."""
    path = catalog.locate(experiment)
    config = configs.read(path)
    changes = _plain(set) if isinstance(set, Mapping) else configs.assignments(set)
    other = changes.pop("study", None)
    try:
        name, study = find(config.study, path.parent) if other is None else find(str(other), Path())
        # The claims were made for the config's own study.
        config = config.model_copy(update={"study": name} | ({"claims": []} if other else {}))
        config = study.fit(config, path.parent)
        config = claims.pin(config, study)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    config = study.fit(configs.override(config, changes, quick), Path.cwd())
    stem = path.resolve().parent.name if path.name == folder.CONFIG else path.stem
    return Plan(study, config, memory), stem + ("-quick" if quick else "")


def sweep(
    trial: Callable[..., Mapping[str, Any]],
    *,
    seed: int,
    trials: int,
    grid: Mapping[str, Iterable[Any]] | None = None,
    params: Mapping[str, Any] | None = None,
    cells: Sequence[Mapping[str, Any]] = (),
    batch_size: int | None = None,
    out: str | Path | None = None,
    resume: bool = False,
    force: bool = False,
    memory: int | str | None = None,
    dry_run: bool = False,
    progress: bool = True,
) -> xr.Dataset:
    """Run `trial(key, **params)` many times at every point of a grid.

    Args:
        trial: Returns a dict of metrics. Integers and strings are static, floats are traced.
        seed: With a cell's parameters and a trial's number, it fixes that trial's key.
        trials: Trials in each cell.
        grid: The values of each swept parameter, or of a setting such as `"method.noise"`.
        params: Parameters that stay fixed.
        cells: Cases that form no Cartesian grid. Each is run at every point of `grid`.
        batch_size: Trials under one `vmap`; by default chosen from the traced program.
        out: A run folder to write, resume or extend. Without it nothing is written.
        resume: As for `run`, like the next three.
        force: Start anew in a folder that holds another run.
        memory: The budget for trials in flight.
        dry_run: Write nothing, and return a forecast.
        progress: Show progress bars.

    Returns:
        A dataset with a dimension for each swept parameter, then "trial".

    Example:
        >>> def coin(key, bias):
        ...     return {"heads": jax.random.bernoulli(key, bias)}
        >>> results = sweep(coin, seed=0, trials=4000, grid={"bias": [0.2, 0.7]})
        >>> results.heads.mean("trial").values.round(1).tolist()
        [0.2, 0.7]
    """
    study = as_study(trial)
    function = inspect.unwrap(getattr(study.trial, "func", study.trial))
    name = f"{function.__module__}:{getattr(function, '__name__', 'trial')}"
    data = {"study": name, "seed": seed, "trials": trials, "batch_size": batch_size}
    data |= {"params": params or {}, "sweep": grid or {}, "cells": cells}
    plan = Plan(study, study.fit(configs.validate(_plain(data), "sweep"), Path.cwd()), memory)
    request = None if out is None else Request(Path(out), resume=resume, force=force)
    if dry_run:
        return execution.dry(plan, request, progress)
    return (
        execution.in_folder(plan, request, progress)
        if request
        else execution.in_memory(plan, progress)
    )


def _plain(value: Any) -> Any:
    """Arrays, ranges, tuples and paths as the lists and scalars of a config."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    if isinstance(value, Path):
        return str(value)
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return [_plain(each) for each in value] if several else value
