"""Recall of ten handwritten digits, one of each, from noisy and partly hidden cues."""

from collections.abc import Iterator
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from jaxtyping import Array, PRNGKeyArray

from jaxdr import memory, plot
from jaxdr.core.names import choose
from jaxdr.data import digits
from jaxdr.lab.trials import Count, Fraction, study
from jaxdr.memory import hopfield
from jaxdr.plot import memories

_EXAMPLES = 170


def _hide(key: PRNGKeyArray, patterns: Array, share: Any) -> Array:
    """Make the last rows of pixels unknown."""
    units = patterns.shape[-1]
    return jnp.where(jnp.arange(units) < jnp.round((1 - share) * units), patterns, 0)


_DAMAGE = {"flipped": memory.flip, "hidden": _hide}


def _draw(results: Any) -> Iterator[tuple[str, Any]]:
    key, patterns = jax.random.key(results.attrs["seed"]), digits.digit_patterns()[0]
    cues = np.stack([memory.flip(key, patterns, 0.3), _hide(key, jnp.asarray(patterns), 0.5)])
    ends = {
        rule: hopfield.settle(key, hopfield.store(patterns, rule), cues).state
        for rule in ("projection", "hebb")
    }
    for i, name in enumerate(("30% flipped", "half hidden")):
        figure, (ax,) = plot.panels()
        rows = {"stored": patterns, name: cues[i]} | {rule: end[i] for rule, end in ends.items()}
        memories.pictures({label: -row for label, row in rows.items()}, (32, 32), ax=ax)
        figure.set_size_inches(7.2, 2.8)
        yield f"The first ten digits of the data set, recalled from cues {name}.", figure


@study(
    methods=("rule",),
    axes=dict.fromkeys(["exact", "overlap"], ("query",)),
    draw=_draw,
)
def trial(
    key: PRNGKeyArray,
    rule: str = "projection",
    cue: str = "flipped",
    share: Fraction = 0.3,
    size: Annotated[int, pydantic.Field(ge=8, le=128)] = 32,
    repeats: Count = 10,
) -> dict[str, Array]:
    """Store a random example of each digit, and cue each `repeats` times with a `share` spoilt."""
    choice_key, rule_key, cue_key, order_key = jax.random.split(key, 4)
    chosen = jax.random.randint(choice_key, (10,), 0, _EXAMPLES)
    patterns = jnp.asarray(digits.digit_patterns(size, _EXAMPLES))[chosen, jnp.arange(10)]
    net = hopfield.store(patterns, hopfield.rule_named(rule, rule_key))
    wanted = jnp.tile(patterns, (repeats, 1))
    cues = choose("cue", cue, _DAMAGE)(cue_key, wanted, share)
    ends = hopfield.settle(order_key, net, cues).state
    return {"exact": (ends == wanted).all(-1), "overlap": (ends * wanted).mean(-1)}
