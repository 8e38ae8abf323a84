"""How many random patterns Hebb's rule stores, in networks of growing size."""

from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxdr import plot
from jaxdr.lab.studies._hebb import Load, Units, check_load, loaded
from jaxdr.lab.trials import Count, Fraction, study
from jaxdr.memory import hopfield
from jaxdr.theory import hopfield as theory


def _theory(load: float, max_load: float) -> dict[str, float]:
    check_load(load, max_load)
    return {
        "replica_overlap": theory.retrieval_overlap(load),
        "gaussian_error": theory.one_step_error(load),
    }


def _halfway(results: Any) -> tuple[np.ndarray, np.ndarray]:
    """1/√N, and the load at which half the patterns are retrieved, for sizes that cross a half."""
    shares = results["retrieved"].mean(["trial", "query"])
    if set(shares.dims) != {"units", "load"}:
        return np.zeros(0), np.zeros(0)
    shares = shares.sortby(["units", "load"]).transpose("units", "load")
    shares = shares[(shares[:, 0] > 0.5).values & (shares[:, -1] < 0.5).values]
    falling = np.minimum.accumulate(shares.values, axis=1)
    loads = [np.interp(-0.5, -row, shares["load"]) for row in falling]
    return shares["units"].values ** -0.5, np.array(loads)


def _extrapolated(results: Any) -> float:
    widths, loads = _halfway(results)
    return np.polyfit(widths, loads, 1)[1] if len(loads) > 1 else np.nan


def _draw(results: Any) -> Iterator[tuple[str, Any]]:
    widths, loads = _halfway(results)
    if len(loads) < 2:
        return
    figure, (ax,) = plot.panels()
    line, ends = np.polyfit(widths, loads, 1), [0, widths.max()]
    ax.plot(widths, loads, "o", label="measured")
    ax.plot(ends, np.polyval(line, ends), "--", color=plot.COLOURS[0], label=f"fit: {line[1]:.4f}")
    ax.axhline(theory.critical_load(), color="k", linestyle=":", label="theory: 0.1379")
    ax.set(xlabel="1 / √units", ylabel="load at which half are retrieved", xlim=(0, None))
    ax.legend()
    yield "The transition, extrapolated to a network without end.", figure


@study(
    gaussian=("first_error",),
    static=("max_load",),
    axes=dict.fromkeys(["overlap", "retrieved", "first_error"], ("query",)),
    theory=_theory,
    findings={"critical_load": _extrapolated},
    draw=_draw,
)
def trial(
    key: PRNGKeyArray,
    units: Units,
    load: Load,
    max_load: Load = 0.22,
    cues: Count = 32,
    least_overlap: Fraction = 0.8,
) -> dict[str, Array]:
    """Start at stored patterns. One is `retrieved` if it settles above `least_overlap`."""
    pattern_key, order_key = jax.random.split(key)
    net, wanted = loaded(pattern_key, units, load, max_load, cues)
    overlap = (hopfield.settle(order_key, net, wanted).state * wanted).mean(-1)
    first = hopfield.settle(order_key, net, wanted, update=hopfield.synchronous, max_steps=1)
    return {
        "overlap": overlap,
        "retrieved": overlap >= least_overlap,
        "first_error": (first.state != wanted).mean(-1),
    }
