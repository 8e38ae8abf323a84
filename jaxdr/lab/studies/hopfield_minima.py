"""The minima of a Hebb network: which are deepest, and when two of them merge."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxdr import Status, memory
from jaxdr.lab.studies._hebb import Load, Units, check_load, loaded
from jaxdr.lab.trials import SIGNED, Count, study
from jaxdr.memory import continuous, hopfield

DIFFERENCES = [0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4]
# A state that overlaps a pattern by this much is that pattern's minimum.
_LEARNED = 0.8


def _theory(load: float, max_load: float) -> dict[str, float]:
    check_load(load, max_load)
    return {}


def _crossing(results: Any) -> float:
    """The load at which the other minima become the deeper."""
    lead = results["other_less_learned"].mean("trial").sortby("load")
    if lead.ndim != 1 or not lead[0] > 0 > lead[-1]:
        return math.nan
    return np.interp(0, -np.minimum.accumulate(lead.values), lead["load"])


def _merged(key: PRNGKeyArray, net: "hopfield.Hopfield", difference: Array) -> Array:
    """Make the second pattern a near copy of the first. Do both end in one state between them?"""
    first = net.patterns[0]
    twins = jnp.stack([first, memory.flip(key, first, difference)])
    count = net.spins.any(1).sum()
    both = hopfield.store(
        jnp.where(net.spins == 0, 1, net.spins).at[:2].set(twins), "hebb", count=count
    )
    ends, apart = hopfield.settle(key, both, twins).state, twins[0] != twins[1]
    from_first = (ends[0] == first).mean(where=apart)
    return ((ends[0] == ends[1]).mean(where=apart) >= 0.9) & (from_first > 0) & (from_first < 1)


@study(
    ranges={"other_less_learned": SIGNED},
    static=("max_load",),
    axes={"merged": ("difference",)},
    labels={"difference": DIFFERENCES},
    theory=_theory,
    findings={"crossing_load": _crossing},
)
def trial(
    key: PRNGKeyArray, load: Load, units: Units = 500, max_load: Load = 0.13, cues: Count = 16
) -> dict[str, Array]:
    """Set the patterns' minima against the deepest other one that descent or annealing finds.

    Energies are for each unit. `sigmoid_overlap` is from cues with a tenth of their units flipped,
    in a network of sigmoid units with the same weights.
    """
    pattern_key, start_key, run_key = jax.random.split(key, 3)
    net, wanted = loaded(pattern_key, units, load, max_load, cues)
    starts = memory.random_patterns(start_key, cues, units)
    descent = hopfield.trace(run_key, net, starts, max_steps=100)
    annealed = hopfield.settle(run_key, net, starts, temperature=hopfield.annealing(1, 0.1, 200))
    ends = jnp.concatenate([descent.result.state, annealed.state])
    spurious = jnp.abs(hopfield.overlaps(net, ends)).max(-1) < _LEARNED
    other = hopfield.energy(net, ends).min(where=spurious, initial=0) / units
    learned = hopfield.energy(net, hopfield.settle(run_key, net, wanted).state).mean() / units
    sigmoid = continuous.graded(net, dt=0.2)
    recalled = sigmoid.recall(run_key, memory.flip(start_key, wanted, 0.1), max_steps=50).state
    return {
        "learned_minima": learned,
        "deepest_other": other,
        "other_less_learned": other - learned,
        "largest_rise": jnp.diff(descent.energy).max() / units,
        "at_rest": (descent.result.status == Status.CONVERGED).all(),
        "sigmoid_overlap": (jnp.sign(recalled) * wanted).mean(),
        "merged": jax.lax.map(lambda d: _merged(start_key, net, d), jnp.array(DIFFERENCES)),
    }
