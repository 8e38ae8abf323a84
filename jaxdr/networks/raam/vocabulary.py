"""Words as numbers. With V words, 0 to V - 1 are words, markers follow, and -1 is padding."""

from collections.abc import Iterable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from jaxdr.core import InputError
from jaxdr.core.names import Rows

PAD = -1
MAX_CELLS = 2**28
UNFINISHED = "..."


def listed(what: str, items: Any, places: Sequence[str] | None) -> tuple[list, Sequence[str]]:
    """The items as a list, and what messages call each."""
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise InputError(f"{what}s must be given as a list, even if there is only one")
    if not (items := list(items)):
        raise InputError(f"there must be at least one {what}")
    return items, places or [f"{what} {i}" for i in range(len(items))]


def checked(words: Iterable[str]) -> tuple[str, ...]:
    """Accept distinct words."""
    words = tuple(words)
    for word in words:
        if not isinstance(word, str) or word.split() != [word]:
            raise InputError(f"a word must be a string without spaces, not {word!r}")
    if not words or len(set(words)) < len(words):
        raise InputError("words must list at least one word, and none twice")
    return words


def numbered(
    rows: Sequence[Sequence[Any]],
    places: Sequence[str],
    words: Iterable[str] | None,
    markers: Sequence[object] = (),
) -> tuple[Int[np.ndarray, "rows longest"], tuple[str, ...]]:
    """Rows of words and markers as a padded array, and the words: by default those met, sorted."""
    longest = max(map(len, rows))
    if len(rows) * longest > MAX_CELLS:
        raise InputError(
            f"{len(rows):,} structures of up to {longest:,} symbols exceed {MAX_CELLS:,} in all"
        )
    try:
        met = {word for row in rows for word in row} - set(markers)
    except TypeError:
        raise InputError("a sequence must hold words; for nested lists, use raam.trees") from None
    words = checked(sorted(met, key=str) if words is None else words)
    numbers = Rows("word", (*words, *markers))
    symbols = np.full((len(rows), longest), PAD, np.int32)
    for i, row in enumerate(rows):
        try:
            symbols[i, : len(row)] = [numbers[word] for word in row]
        except InputError as error:
            raise InputError(f"{places[i]}: {error}") from None
    return symbols, words


def renumbered(symbols: Array, numbers: Any, words: Sequence[str]) -> Array:
    """Turn word i into `numbers[i]` of other `words`. Markers and padding keep their meaning."""
    old = len(numbers)
    word = jnp.asarray(numbers, jnp.int32)[jnp.clip(symbols, 0, old - 1)]
    return jnp.where(
        symbols == PAD, PAD, jnp.where(symbols < old, word, symbols - old + len(words))
    )


def widened(symbols: Any, shape: Sequence[int], fill: int = PAD) -> Any:
    """Pad the last axes, to `shape`. For a NumPy array this compiles nothing."""
    shape = (*symbols.shape[: symbols.ndim - len(shape)], *shape)
    widths = [(0, new - old) for new, old in zip(shape, symbols.shape, strict=True)]
    return symbols.__array_namespace__().pad(symbols, widths, constant_values=fill)


def bucket(size: int) -> int:
    """A size rounded up to a power of two, so that structures of many sizes share a program."""
    return max(8, 1 << (size - 1).bit_length())
