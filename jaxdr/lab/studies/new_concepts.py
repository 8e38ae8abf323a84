"""One concept splits gradually in two; new ones are added; and the harm to the old is measured."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, PRNGKeyArray

from jaxdr import memory
from jaxdr.core.names import choose
from jaxdr.data.knowledge import ANIMALS
from jaxdr.lab.trials import SIGNED, SIZE, Count, study
from jaxdr.networks import concepts, inference

CHILDREN = {"terrier": ["small", "digs"], "husky": ["large", "pulls sledges"]}
VIGILANCES = np.arange(0, 25)


def _split(key: PRNGKeyArray, rehearse: bool, steps: int, **_: Any) -> dict[str, Array]:
    store_key, split_key = jax.random.split(key)
    animals = inference.store(store_key, ANIMALS)
    grown = concepts.split(split_key, animals, "dog", CHILDREN, steps=steps, rehearse=rehearse)
    dog, children = grown.names.index("dog"), grown.margin[:, -2:].mean(-1)
    old = grown.margin[:, grown.old].min(-1)
    return {
        "terrier_and_husky": children,
        "dog": grown.margin[:, dog],
        "weakest_other_animal": old,
        "one_at_first": (grown.reached[0] == dog).all(),
        "two_at_last": (grown.distance[-1] == 0).all(),
        "first_stable_step": (children <= 0).sum(),
        "largest_step": jnp.diff(children).max() / (children[-1] - children[0]),
        "none_lost": (old > 0).all(),
        "margin_lost": 1 - old.min() / old[0],
    }


def _strangers(key: PRNGKeyArray, landscape: inference.Landscape, count: int) -> Array:
    """Patterns with as many active features and hidden units as the first item, at random."""
    parts = jnp.split(jnp.tile(landscape.patterns[0], (count, 1)), [landscape.visible], 1)
    keys = jax.random.split(key)
    return jnp.hstack(
        [
            jax.random.permutation(k, x, 1, independent=True)
            for k, x in zip(keys, parts, strict=True)
        ]
    )


def _conspiracy(key: PRNGKeyArray, **_: Any) -> dict[str, Array]:
    store_key, new_key = jax.random.split(key)
    before = inference.store(store_key, ANIMALS).landscape
    patterns = _strangers(new_key, before, 33)
    after = concepts.learn(before, patterns[:1], jnp.ones(1, bool), 20, 0.5).model
    help_given = before.energy(patterns) - after.energy(patterns)
    change = jnp.abs(after.penalties - before.penalties)
    return {
        "now_stable": after.margin(patterns[0]) > 0,
        "largest_weight_change": change.max() / before.margin(before.patterns).mean(),
        "help_to_strangers": jnp.abs(help_given[1:]).mean() / help_given[0],
    }


def _many(key: PRNGKeyArray, rehearse: bool, added: int, **_: Any) -> dict[str, Array]:
    store_key, new_key = jax.random.split(key)
    first = inference.store(store_key, ANIMALS).landscape
    patterns = jnp.vstack([first.patterns, _strangers(new_key, first, added)])
    old, places = len(first.patterns), jnp.arange(len(patterns))

    def add_one(penalties: Array, place: Array) -> tuple[Array, Array]:
        shown = places <= place if rehearse else places == place
        now = dataclasses.replace(first, penalties=penalties)
        now = concepts.learn(now, patterns, shown, 12, 1.0).model
        return now.penalties, now.margin(first.patterns)

    margins = lax.scan(add_one, first.penalties, places[old:])[1]
    return {"old_margin": margins.mean(-1), "old_stable": (margins > 0).mean(-1)}


def _recruiting(key: PRNGKeyArray, **_: Any) -> dict[str, Array]:
    """Forty examples of two kinds that differ in 12 of 64 features, each with 3 flipped."""
    kinds = jnp.tile(np.array([[0], [1]], np.int8) * (np.arange(64) < 12), (20, 1))
    examples = memory.flip(key, kinds, 3 / 64, binary=True)
    units = jax.vmap(concepts.recruit, (None, 0))(examples, VIGILANCES)
    return {"units_recruited": units.sum(-1)}


_PARTS: dict[str, Any] = {
    "split": _split,
    "conspiracy": _conspiracy,
    "many": _many,
    "recruiting": _recruiting,
}


@study(
    ranges=dict.fromkeys(["largest_step", "largest_weight_change", "help_to_strangers"], SIZE)
    | dict.fromkeys(["terrier_and_husky", "dog", "weakest_other_animal", "old_margin"], SIGNED),
    methods=("rehearse",),
    axes=dict.fromkeys(["terrier_and_husky", "dog", "weakest_other_animal"], ("step",))
    | dict.fromkeys(["old_margin", "old_stable"], ("new_concepts",))
    | {"units_recruited": ("vigilance",)},
    labels={"new_concepts": range(1, 10_000)},
)
def trial(
    key: PRNGKeyArray,
    part: str = "split",
    rehearse: bool = False,
    steps: Count = 80,
    added: Count = 80,
) -> dict[str, Array]:
    """Run one part; each reads only the parameters that it names."""
    return choose("part", part, _PARTS)(key, rehearse=rehearse, steps=steps, added=added)
