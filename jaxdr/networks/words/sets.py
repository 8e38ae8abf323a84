"""Word-set units: a mapping from form to meaning that is wired, not learned.

A unit stands for a set of words. It is on when any of them is shown, and supports every sememe that
any of them has. A sememe is read when all of the active units support it.

References:
    Hinton (1984), Distributed representations.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int8, PRNGKeyArray

from jaxdr.core import ArrayLike, InputError, checks, dot
from jaxdr.memory import states
from jaxdr.networks.words.lexicons import check_lexicon


def word_sets(
    key: PRNGKeyArray, words: int, units_per_word: int, words_per_unit: int
) -> Bool[Array, "words units"]:
    """Which units each word turns on: the words are dealt into sets `units_per_word` times.

    There are `units_per_word * ceil(words / words_per_unit)` units. Where the words do not divide
    evenly, the last set of each deal is smaller.
    """
    words = checks.count("words", words)
    size = checks.count("words_per_unit", words_per_unit, 1, words)
    deals = jnp.tile(jnp.arange(words) // size, (checks.count("units_per_word", units_per_word), 1))
    dealt = jax.random.permutation(checks.key(key), deals, 1, independent=True)
    return jax.nn.one_hot(dealt.T, -(-words // size), dtype=bool).reshape(words, -1)


def supported(sets: ArrayLike, lexicon: Any) -> Int8[Array, "words sememes"]:
    """The meaning that each word's units give: all of its sememes, and perhaps false ones.

    Args:
        sets: A row of 0 and 1 for each word, as from `word_sets`. Leave out columns to lose
            units; a word that has none left has no meaning.
        lexicon: The words.

    Example:
        >>> pets = {"cat": ["furry"], "cod": ["swims"], "cow": ["moos"]}
        >>> supported([[1, 0], [1, 1], [0, 1]], pets).tolist()
        [[1, 1, 0], [0, 1, 0], [0, 1, 1]]
    """
    meanings = check_lexicon(lexicon).meanings
    sets = states.check_two_valued(sets, True, "sets")
    if len(sets) != len(meanings):
        raise InputError(f"sets has {len(sets)} rows, but the lexicon has {len(meanings)} words")
    return _supported(sets, meanings)


@jax.jit
def _supported(sets: Array, meanings: Array) -> Array:
    wired = dot(sets.T, meanings) > 0
    objections = dot(sets, ~wired)
    return ((objections == 0) & sets.any(1, keepdims=True)).astype(jnp.int8)
