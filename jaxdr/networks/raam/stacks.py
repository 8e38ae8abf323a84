"""Sequences of any lengths, as one array."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from jaxdr.core import InputError, pytree, static
from jaxdr.networks.raam import vocabulary
from jaxdr.networks.raam.vocabulary import PAD

MAX_LENGTH = 1024


@pytree
class Sequences:
    """Sequences of words. Index it with a slice or an array, traced or not, to take some.

    Attributes:
        symbols: Each word's number, in reading order, then -1 to the end of the row.
        words: The vocabulary.
    """

    symbols: Int[Any, "sequences longest"]
    words: tuple[str, ...] = static()

    def __len__(self) -> int:
        return len(self.symbols)

    def __getitem__(self, which: Any) -> "Sequences":
        symbols = jnp.asarray(self.symbols) if isinstance(which, jax.Array) else self.symbols
        return Sequences(symbols[which].reshape(-1, symbols.shape[-1]), self.words)

    def tolist(self) -> list[str]:
        """The sequences as text."""
        return written(self.symbols, self.words)


def sequences(
    items: Iterable[str | Sequence[str]],
    words: Iterable[str] | None = None,
    *,
    places: Sequence[str] | None = None,
) -> Sequences:
    """Number the words of some sequences.

    Args:
        items: Each a string of words with spaces between them, or a list of words.
        words: The vocabulary; by default the words that occur, sorted.
        places: What a message calls each item, such as its file and line.

    Returns:
        The data, for `train` and `encode`.

    Example:
        >>> sequences(["jane see tarzan", "tarzan swing"]).symbols.tolist()
        [[0, 1, 3], [3, 2, -1]]
    """
    items, places = vocabulary.listed("sequence", items, places)
    rows = [item.split() if isinstance(item, str) else item for item in items]
    for row, place in zip(rows, places, strict=True):
        if not isinstance(row, list | tuple | np.ndarray):
            raise InputError(f"{place}: must be a string or a list of words, not {row!r}")
        if not 1 <= len(row) <= MAX_LENGTH:
            raise InputError(f"{place}: has {len(row):,} words; it needs 1 to {MAX_LENGTH:,}")
    return Sequences(*vocabulary.numbered(rows, places, words))


def written(symbols: Any, words: Sequence[str]) -> list[str]:
    """Rows of symbols as text."""
    return [" ".join(words[s] for s in row if s != PAD) for row in np.asarray(symbols).tolist()]


def backwards(symbols: Int[Array, "... longest"]) -> Int[Array, "... longest"]:
    """Reverse each sequence, leaving its padding at the end."""
    place = (symbols != PAD).sum(-1, keepdims=True) - 1 - jnp.arange(symbols.shape[-1])
    return jnp.where(place >= 0, jnp.take_along_axis(symbols, place, -1, mode="clip"), PAD)


def stacked(symbols: Int[Array, "rows longest"], end: int) -> Int[Array, "rows longest+1"]:
    """Each sequence in the order that it is popped: last word first, then the end marker."""
    stacks = vocabulary.widened(backwards(symbols), [symbols.shape[-1] + 1])
    lengths = (symbols != PAD).sum(-1, keepdims=True)
    return jnp.where(jnp.arange(stacks.shape[-1]) == lengths, end, stacks)
