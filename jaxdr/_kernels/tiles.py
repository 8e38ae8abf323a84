"""The nearest items of a codebook, which queries meet in tiles so that memory grows with neither.

Where a tile holds only signs, whatever their type, it is packed and compared by population counts.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from jaxdr._kernels import bits
from jaxdr._kernels.maxima import leaders
from jaxdr._kernels.sums import are_bytes, cosine

QUERIES = 512
_TILE = 2**17
_FEWEST_ITEMS = 256
_MOST_ELEMENTS = 2**20

# The best similarities, their indices, and whether all the similarities seen were finite.
_Best = tuple[Array, Array, Any]
# Cuts a tile out where it is used, since one that is passed into a branch is copied.
_Tile = Callable[[], Array]


def scan(book: Any, queries: Array, k: int) -> _Best:
    """The best `k` items of a `vsa.Codebook` for some queries."""
    space, total, count = book.space, len(book), max(len(queries), 1)
    embedded = space.embed(queries)
    width = embedded.shape[-1]

    def by_bits(tile: _Tile, skip: Array) -> _Best:
        dots = width - 2 * bits.hamming(packed, tile())
        values, indices = _best(dots.astype(jnp.float32), skip, k)
        # A true division, as in `cosine`: for a constant XLA would multiply by the reciprocal.
        return values / jnp.maximum(values, width), indices, np.True_

    def by_products(tile: _Tile, skip: Array) -> _Best:
        items = bits.unpack_signs(tile().T, width) if book.packed else space.embed(tile())
        scores = cosine(embedded, items).astype(jnp.float32)
        return *_best(scores, skip, k), jnp.isfinite(scores).all()

    def by_either(tile: _Tile, skip: Array) -> _Best:
        rows, all_signs = pack(space, tile())
        table = rows.T  # Inside the branch XLA would fuse this, and count three times slower.
        return lax.cond(
            signs & all_signs, lambda: by_bits(lambda: table, skip), lambda: by_products(tile, skip)
        )

    def over(search: Callable[[_Tile, Array], _Best], elements: int) -> _Best:
        size = max(min(_TILE // count, elements // width), _FEWEST_ITEMS, k)
        return _tiles(search, book, size, (len(queries), k))

    if not space.has_signs:
        return over(by_products, _MOST_ELEMENTS)
    if count == 1 and not book.packed and are_bytes(embedded, book.table):
        return over(by_products, total * width)  # This reads each item once, as packing would.
    packed, signs = pack(space, queries)
    if not book.packed:
        return over(by_either, _MOST_ELEMENTS)
    # A tile of bits should stay in the cache from one query to the next, if there is a next.
    most = _MOST_ELEMENTS if count > 1 else total * width
    return lax.cond(signs, lambda: over(by_bits, most), lambda: over(by_products, _MOST_ELEMENTS))


def _best(scores: Array, skip: Array, k: int) -> tuple[Array, Array]:
    return leaders(jnp.where(jnp.arange(scores.shape[-1]) >= skip, scores, -jnp.inf), k)


def _tiles(
    search: Callable[[_Tile, Array], _Best], book: Any, most: int, shape: tuple[int, int]
) -> _Best:
    """Merge the results of `search(tile, items to skip)` over tiles of about `most` items."""
    total = len(book)
    tiles = -(-total // most)
    size = min(max(-(-total // (16 * tiles)) * 16, shape[1]), total)
    if size == total:
        return search(lambda: book.table, jnp.int32(0))

    def merge(i: Array, carry: _Best) -> _Best:
        first = jnp.minimum(i * size, total - size)  # The last tile overlaps the one before.
        tile = functools.partial(lax.dynamic_slice_in_dim, book.table, first, size, book.packed)
        values, indices, finite = search(tile, i * size - first)
        values, places = leaders(jnp.concatenate([carry[0], values], -1), shape[1])
        indices = jnp.concatenate([carry[1], first + indices], -1)
        return values, jnp.take_along_axis(indices, places, -1), carry[2] & finite

    start = jnp.full(shape, -jnp.inf, jnp.float32), jnp.zeros(shape, jnp.int32), np.True_
    return lax.fori_loop(0, -(-total // size), merge, start)


@jax.jit(static_argnums=0)
def pack(space: Any, vectors: Array) -> tuple[Array, Array]:
    """The signs of vectors as bits, and whether that is all there is to them."""
    return bits.pack_signs(space.embed(vectors))
