"""A dry run: what a run would compile, hold in memory and take in time."""

import collections
import time

import jax
import numpy as np
import xarray as xr

from jaxdr.lab.engine import Work

# No timing starts after this many seconds.
TIMING_SECONDS = 10.0


def forecast(work: Work, compiling: float) -> xr.Dataset:
    """Time a few batches, store none, and describe each cell's remaining work.

    Args:
        work: What is missing.
        compiling: The seconds that it took to compile.
    """
    plan, timed = work.plan, _time(work)
    work.raise_if_all_failed()
    alike = collections.defaultdict(list)
    for index, pair in timed.items():
        alike[plan.jobs[index].program].append(pair)
    rows = np.zeros((len(plan.jobs), 4))
    for index, numbers in work.missing.items():
        program = plan.jobs[index].program
        if index in work.failures or not timed:
            rows[index] = len(numbers), 0, np.nan, np.nan
            continue
        similar = alike.get(program) or list(timed.values())
        first, later = timed.get(index) or np.mean(similar, axis=0)
        seconds = first + later * (-(-len(numbers) // program.width) - 1)
        rows[index] = len(numbers), program.batch_size, program.bytes or np.nan, seconds
    rows[:, 3] /= work.workers * jax.process_count()

    grid = plan.config.shape
    trials, batch, size, seconds = rows.T.reshape(4, *grid.values())
    columns = {"trials": trials.astype(int), "batch_size": batch.astype(int)}
    columns |= {"bytes": size, "seconds": seconds}
    return xr.Dataset(
        # The prefix keeps these apart from parameters of the same names.
        {f"run_{name}": (tuple(grid), values) for name, values in columns.items()},
        plan.labels,
        {
            "compiles": len(work.programs),
            "timed_cells": len(timed),
            "devices": len(plan.machine.devices),
            "workers": work.workers,
            "bytes": work.workers * max((p.bytes for p in work.programs), default=0),
            "budget": plan.machine.memory,
            "seconds": compiling + float(np.nansum(seconds)),
        },
    )


def _time(work: Work) -> dict[int, tuple[float, float]]:
    """Seconds for the first and for a later call, in as many cells as there is time for."""
    deadline, pairs = time.monotonic() + TIMING_SECONDS, {}

    def call(index: int, numbers: np.ndarray) -> float:
        start = time.perf_counter()
        work.attempt(index, numbers)
        return time.perf_counter() - start

    def cell(index: int) -> None:
        if index not in work.failures and time.monotonic() <= deadline:
            numbers, width = work.missing[index], work.plan.jobs[index].program.width
            first, rest = call(index, numbers[:width]), numbers[width : 2 * width]
            pairs[index] = first, call(index, rest) if len(rest) else first

    # In random order, so that the cells which are timed stand for those which are not.
    work.each(cell, np.random.default_rng(0).permutation(list(work.missing)).tolist())
    return {index: pair for index, pair in pairs.items() if index not in work.failures}
