"""How a Hebb network's recall fades as its weights and units are damaged."""

from typing import Annotated, Any

import jax
import jax.numpy as jnp
import pydantic
from jaxtyping import Array, PRNGKeyArray

from jaxdr import memory
from jaxdr.core.names import choose
from jaxdr.lab.studies._hebb import Load, Units, loaded
from jaxdr.lab.trials import Count, Fraction, study
from jaxdr.memory import hopfield
from jaxdr.theory import hopfield as theory

Damaged = tuple["hopfield.Hopfield", Array]


def _cut(key: PRNGKeyArray, net: "hopfield.Hopfield", damage: Any) -> Damaged:
    return hopfield.cut_weights(key, net, damage), jnp.ones(net.units, bool)


def _blur(key: PRNGKeyArray, net: "hopfield.Hopfield", damage: Any) -> Damaged:
    size = jnp.sqrt(damage / (1 - damage))
    return hopfield.blur_weights(key, net, size), jnp.ones(net.units, bool)


def _remove(key: PRNGKeyArray, net: "hopfield.Hopfield", damage: Any) -> Damaged:
    removed = jnp.arange(net.units) < jnp.floor(damage * net.units)
    return hopfield.remove_units(net, removed), ~removed


_KINDS = {"cut-weights": _cut, "blur-weights": _blur, "remove-units": _remove}


def _theory(load: float, damage: float) -> dict[str, float]:
    # Each kind leaves 1 - damage of the ratio of signal to crosstalk, in variance.
    return {"gaussian_error": theory.one_step_error(load / (1 - damage))}


@study(
    gaussian=("first_error",),
    methods=("kind",),
    static=("load",),
    axes=dict.fromkeys(["overlap", "first_error"], ("query",)),
    theory=_theory,
)
def trial(
    key: PRNGKeyArray,
    kind: str,
    units: Units,
    load: Load,
    damage: Annotated[float, pydantic.Field(ge=0, lt=1)],
    noise: Fraction = 0.1,
    cues: Count = 32,
) -> dict[str, Array]:
    """Score the units that are left. In blurred weights, `damage` is the noise's share."""
    pattern_key, damage_key, noise_key, order_key = jax.random.split(key, 4)
    net, wanted = loaded(pattern_key, units, load, load, cues)
    net, left = choose("kind", kind, _KINDS)(damage_key, net, damage)
    ends = hopfield.settle(order_key, net, memory.flip(noise_key, wanted, noise)).state
    first = hopfield.settle(order_key, net, wanted, update=hopfield.synchronous, max_steps=1)
    return {
        "overlap": (ends * wanted).mean(-1, where=left),
        "first_error": (first.state != wanted).mean(-1, where=left),
    }
