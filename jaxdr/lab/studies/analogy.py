"""Analogies between records, after Kanerva (2010), and between episodes, after Plate (1994)."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxdr import vsa
from jaxdr.core import InputError
from jaxdr.lab.trials import SIGNED, Count, study

# Each creature has a species. An episode is "a bit b, which caused c to flee from d".
SPECIES = {"Jane": 0, "John": 0, "Fred": 0, "Spot": 1, "Fido": 1, "Rover": 1, "Felix": 2, "Mort": 3}
PROBE = "Spot Jane Jane Spot"
EPISODES = {
    "literal": "Fido John John Fido",
    "cross-mapped": "Fred Rover Rover Fred",
    "analogy": "Felix Mort Mort Felix",
    "surface": "John Fido John Fido",
    "false analogy": "Mort Felix Mort Felix",
}


@study(
    gaussian=("plain", "in_context"),
    ranges=dict.fromkeys(
        ["plain_literal_lead", "plain_analogy_lead", "context_analogy_lead"], SIGNED
    ),
    axes={"plain": ("episode",), "in_context": ("episode",)},
    labels={"episode": [*EPISODES]},
)
def trial(
    key: PRNGKeyArray, dim: Count, space: str = "hrr", fields: Count = 8, codebook: Count = 100
) -> dict[str, Array]:
    """Answer "what is the dollar of Mexico?" for every field, and compare episodes with a probe."""
    algebra = vsa.space_named(space, dim)
    if not algebra.is_commutative or codebook < 2 * fields:
        raise InputError("analogies need a commutative space, and two items for each field")
    record_key, episode_key = jax.random.split(key)
    plain, in_context = _episodes(episode_key, algebra)
    literal, _, true, surface, false = range(len(EPISODES))
    return {
        "answered": _mapping(record_key, algebra, fields, codebook),
        "plain": plain,
        "in_context": in_context,
        "plain_literal_lead": plain[literal] - plain[surface],
        "plain_analogy_lead": plain[true] - plain[false],
        "context_analogy_lead": in_context[true] - in_context[false],
    }


def _mapping(key: PRNGKeyArray, space: vsa.Space, fields: int, codebook: int) -> Array:
    """The share of one record's values that a single mapping vector turns into another's."""
    vectors = space.random(key, fields + codebook)
    roles, items = vectors[:fields], vectors[fields:]
    home, abroad = vsa.records.encode(space, roles, items[: 2 * fields].reshape(2, fields, -1))
    answers = space.bind(items[:fields], space.unbind(abroad, home))
    return (space.similarity(answers, items).argmax(-1) == fields + jnp.arange(fields)).mean()


def _episodes(key: PRNGKeyArray, space: vsa.Space) -> tuple[Array, Array]:
    """Each episode's similarity to the probe, with bare creatures and with their roles added."""
    names, species, verbs, roles, links = space.random(key, (5, len(SPECIES)))
    cast = np.array([[[*SPECIES].index(n) for n in e.split()] for e in (PROBE, *EPISODES.values())])

    def merged(*vectors: Array) -> Array:
        return space.normalize(space.add(*vectors))

    def frame(head: Array, keys: Array, fillers: Array) -> Array:
        mention = space.normalize(space.bundle(fillers))
        return merged(head, mention, space.bundle(space.bind(fillers, keys)))

    creatures = merged(names, species[np.array([*SPECIES.values()])])[cast]
    # A creature's context is the bundle of all the roles that it plays in its episode.
    contexts = space.normalize(
        space.bundle(roles[:4], jnp.equal(cast[:, :, None], cast[:, None, :]))
    )
    both = jnp.stack([creatures, merged(creatures, contexts)])
    events = frame(verbs[:2], roles[:4].reshape(2, 2, -1), both.reshape(2, len(cast), 2, 2, -1))
    stories = frame(verbs[2], links[:2], events)
    plain, in_context = space.paired_similarity(stories[:, :1], stories[:, 1:])
    return plain, in_context
