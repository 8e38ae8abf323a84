"""Texts as the bundle of their n-grams."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, Shaped

from jaxdr._batching import compiled
from jaxdr.core import InputError, checks
from jaxdr.core.arrays import ArrayLike, floats, row, spoil, whole
from jaxdr.vsa import ragged
from jaxdr.vsa.encoders import packed
from jaxdr.vsa.indexing import indices_below, take
from jaxdr.vsa.space import Space, Vectors

MAX_N = 256


def ngram(space: Space, items: Shaped[Array, "... n dim"]) -> Vectors:
    """Bind a few items in order. The result is unrelated to that of any other order."""
    items = space.check_stack("items", items)
    checks.count("the number of items", items.shape[-2], most=MAX_N)
    return space._exactly(_ngram, items)


def ngrams(
    space: Space, items: Shaped[Array, "... length dim"] | Sequence[Vectors], n: int = 3
) -> Vectors:
    """The bundle of the `ngram` of every `n` items in a row.

    `items` may be a list of texts of any lengths, in which one shorter than `n` gives zero.
    """
    if ragged.is_list(items, 2):
        n, texts = checks.count("n", n, most=MAX_N), ragged.vectors(space, "items", items)
        if texts.row.dtype.kind in "biu" and any(_has_counts(space, text) for text in texts.parts):
            texts = texts._replace(row=texts.row.update(dtype=np.float32))
        return ragged.bundle(space, ragged.Terms(_item_step, n, n), texts)
    items = space.check_stack("items", items)
    n = checks.count("n", n, most=min(items.shape[-2], MAX_N))
    return _ngrams(space, _multipliable(space, items), n)


def token_ngrams(
    space: Space,
    codebook: Shaped[Array, "symbols dim"],
    tokens: Int[Array, "... length"] | Sequence[ArrayLike],
    n: int = 3,
    *,
    lengths: Int[Array, "..."] | None = None,
) -> Vectors:
    """The `ngrams` of `codebook[tokens]`, without ever holding a vector for each token.

    Under `jit`, a text with an unknown token gives NaN.

    Args:
        space: The space of the vectors.
        codebook: A vector for each symbol.
        tokens: Indices of the codebook, of shape (..., length), or a list of texts of any lengths.
        n: The symbols in an n-gram. A shorter text gives zero.
        lengths: Of texts that are padded with any symbol.

    Returns:
        The bundle of each text's n-grams.

    Example:
        >>> space = vsa.MAP(1024)
        >>> letters = space.random(key, 256)
        >>> texts = token_ngrams(space, letters, [list(b"the cat sat"), list(b"the cat ran")])
        >>> abs(float(space.similarity(*texts)) - 6 / 9) < 0.1  # They share 6 of 9 trigrams.
        True
    """
    codebook = space.check_codebook("codebook", codebook)
    if lengths is None and ragged.is_list(tokens, 1):
        return _listed(space, codebook, tokens, checks.count("n", n, most=MAX_N))
    tokens = indices_below("tokens", tokens, len(codebook))
    if not tokens.ndim:
        raise InputError("tokens must have shape (..., length), not ()")
    *batch, length = tokens.shape
    n = checks.count("n", n, most=min(length, MAX_N))
    if lengths is not None:
        lengths = indices_below("lengths", lengths, length + 1)
        if list(lengths.shape) != batch:
            raise InputError(f"lengths must have shape {tuple(batch)}, not {lengths.shape}")
    texts = _token_ngrams(_multipliable(space, codebook), tokens, lengths, space=space, n=n)
    if checks.is_concrete(tokens) and checks.is_concrete(lengths):
        return texts
    ends = jnp.asarray(length if lengths is None else lengths, jnp.int32)
    unknown = ((tokens < 0) | (tokens.astype(jnp.int32) >= len(codebook))) & (
        jnp.arange(length) < ends[..., None]
    )
    return spoil(texts, unknown.any(-1) | (ends < 0) | (ends > length))


def _multipliable(space: Space, vectors: Vectors) -> Vectors:
    """Integers that are known to be no signs as floats, whose products cannot saturate."""
    return floats(vectors) if _has_counts(space, vectors) else vectors


def _has_counts(space: Space, vectors: Vectors) -> bool:
    if not (checks.is_concrete(vectors) and whole(vectors) and space._has_counts):
        return False
    values = np.asarray(vectors)
    return bool(values.min(initial=0) < -1 or values.max(initial=0) > 1)


def _listed(space: Space, codebook: Vectors, tokens: Any, n: int) -> Vectors:
    texts = ragged.indices("tokens", tokens, len(codebook))
    if (books := packed.books(space, codebook, n)) is not None:
        return ragged.bundle(space, ragged.Terms(packed.step, n, n, packed.STRIDE), texts, books)
    terms = ragged.Terms(_token_step, n, n)
    return ragged.bundle(space, terms, texts, _multipliable(space, codebook))


def _token_step(space: Space, codebook: Vectors, n: int) -> ragged.Step:
    books = [ragged.protected(space, codebook, n - 1 - j) for j in range(n)]
    return lambda tokens, position, left: space._linear(
        space.bind(*(book(tokens[j]) for j, book in enumerate(books)))
    )


def _item_step(space: Space, _: None, n: int) -> ragged.Step:
    return lambda items, position, left: space._linear(_ngram(space, items))


def _protected(space: Space, vectors: Vectors, n: int) -> list[Vectors]:
    return [space.protect(vectors, n - 1 - j) for j in range(n)]


@jax.jit(static_argnums=0)
def _ngram(space: Space, items: Vectors) -> Vectors:
    n = items.shape[-2]
    return space.bind(*(space.protect(items[..., j, :], n - 1 - j) for j in range(n)))


@jax.jit(static_argnums=(0, 2))
def _ngrams(space: Space, items: Vectors, n: int) -> Vectors:
    def text(items: Vectors) -> Vectors:
        copies = _protected(space, items, n)
        return space._bundle_terms(
            lambda i: space.bind(*(row(copy, i + j) for j, copy in enumerate(copies))),
            len(items) - n + 1,
        )

    # One text at a time, so that its permuted copies stay in the cache.
    texts = jax.lax.map(text, items.reshape(math.prod(items.shape[:-2]), *items.shape[-2:]))
    return texts.reshape(*items.shape[:-2], texts.shape[-1])


@compiled
def _token_ngrams(
    codebook: Vectors, tokens: Array, lengths: Array | None, *, space: Space, n: int
) -> Vectors:
    books, columns = _protected(space, codebook, n), jnp.moveaxis(tokens, -1, 0)

    def window(i: Array) -> Vectors:
        gram = space.bind(*(take(space, book, columns[i + j]) for j, book in enumerate(books)))
        if lengths is None:
            return gram
        return space._from_linear(jnp.where(i + n <= lengths[..., None], space._linear(gram), 0))

    return space._bundle_terms(window, len(columns) - n + 1)
