"""How many random patterns each storage rule holds, and from how much noise."""

import jax
from jaxtyping import Array, PRNGKeyArray

from jaxdr import memory
from jaxdr.lab.studies._hebb import Load, Units, check_load, loaded
from jaxdr.lab.trials import Count, Fraction, study
from jaxdr.memory import hopfield
from jaxdr.theory import hopfield as theory


def _theory(rule: str, units: int, load: float, max_load: float) -> dict[str, float]:
    check_load(load, max_load)
    others = max(round(load * units) - 1, 0) / (units - 1)
    known = {"hebb": (1 - theory.one_step_error(others)) ** units, "projection": 1.0}
    return {"predicted_stable": known.get(rule, float("nan"))}


@study(
    methods=("rule",),
    static=("max_load",),
    axes=dict.fromkeys(["stable", "recalled"], ("query",)),
    theory=_theory,
)
def trial(
    key: PRNGKeyArray,
    rule: str,
    units: Units,
    load: Load,
    max_load: Load = 1.0,
    noise: Fraction = 0.1,
    cues: Count = 32,
) -> dict[str, Array]:
    """A pattern is `stable` if it is a fixed point, and `recalled` if a noisy cue ends on it."""
    pattern_key, rule_key, noise_key, order_key = jax.random.split(key, 4)
    chosen = hopfield.rule_named(rule, rule_key)
    net, wanted = loaded(pattern_key, units, load, max_load, cues, chosen)
    ends = hopfield.settle(order_key, net, memory.flip(noise_key, wanted, noise)).state
    return {"stable": hopfield.stable(net, wanted), "recalled": (ends == wanted).all(-1)}
