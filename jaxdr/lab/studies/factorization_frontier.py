"""The time that each route takes, against the size of the search space."""

import time
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import PRNGKeyArray

import jaxdr
from jaxdr import plot, resonator, vsa
from jaxdr.core.names import choose
from jaxdr.lab import statistics
from jaxdr.lab.trials import Count, Fraction, NonNegative, study
from jaxdr.resonator import arguments, costs, routes

# Karunaratne et al. (2024): four codebooks of 261 items, without noise.
RECORD = 261.0**4


def _frontier(results: xr.Dataset) -> Iterator[tuple[str, Any]]:
    rows = statistics.table(results.mean("trial")).dropna(subset="seconds")
    rows = rows[rows.solved >= 0.5].assign(route=rows.get("route", "seconds"))
    if rows.empty:
        return
    groups = [*rows.groupby("noise")] if "noise" in rows else [(None, rows)]
    figure, axes = plot.panels(len(groups), share=True)
    for ax, (noise, part) in zip(axes, groups, strict=True):
        plot.curves(part, plot.Columns("search_space", "seconds"), ["route"], among=rows, ax=ax)
        ax.axvline(RECORD, color="grey", linestyle=":")
        place = RECORD, 0.02
        ax.text(*place, " published record", color="grey", transform=ax.get_xaxis_transform())
        ax.set(xlabel="search space (combinations)", ylabel="seconds for a query")
        ax.set_title("" if noise is None else f"{noise:.0%} flipped")
        plot.log_axes(ax, True, True)
        ax.set_xlim(rows.search_space.min() / 3, 3 * max(rows.search_space.max(), 1e14))
    plot.legend(figure)
    yield "Time for a query on each route, as far as it solves at least half of them.", figure


@study(
    methods=("route", "max_seconds"),
    ranges={"solved": (0, 1), "seconds": (0, np.inf)},
    theory=lambda items, factors: {"search_space": float(items) ** factors},
    traceable=False,
    draw=_frontier,
)
def trial(
    key: PRNGKeyArray,
    dim: Count,
    items: Count,
    factors: Count = 4,
    noise: Fraction = 0.0,
    route: str = "hashed",
    space: str = "map",
    queries: Count = 4,
    max_seconds: NonNegative = 4.0,
) -> dict[str, float]:
    """Time one route on a batch, without compiling. It solves nothing of what it refuses."""
    problem_key, search_key = jax.random.split(key)
    algebra = vsa.space_named(space, dim)
    books, rows, truth = resonator.random_problems(
        problem_key, algebra, [items] * factors, queries, noise
    )

    def solve(rows: jax.Array) -> np.ndarray:
        answer = jaxdr.factorize(
            search_key, algebra, books, rows, route=route, max_seconds=max_seconds
        )
        return np.asarray(answer.found & (answer.indices == truth).all(1))

    setup, bar = arguments.prepare(algebra, books, 1e-6, networks=False)
    problem, only = routes.describe(setup, rows), choose("route", route, routes.NAMES)
    if not costs.plan(problem, bar.level, max_seconds, False, only, False):
        return {"solved": 0.0, "seconds": np.nan}
    solve(jnp.zeros_like(rows))  # This compiles the route, and skips every query.
    begun = time.perf_counter()
    solved = solve(rows).mean()
    return {"solved": solved, "seconds": (time.perf_counter() - begun) / queries}
