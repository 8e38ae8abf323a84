"""Weighted sums of rows when most weights are zero, as they are after a threshold."""

import functools
import operator

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, UInt32

from jaxdr._kernels import backend, bits
from jaxdr.core import dot
from jaxdr.core.arrays import gather, pad

# XLA adds up so many gathered rows in one pass, and twice as many four times slower.
_ROWS_AT_ONCE = 8
# With more than one weight in so many, a matrix product is faster.
_SPARSE = 4


def weighted_sum(weights: Float[Array, " items"], rows: Float[Array, "items width"]) -> Array:
    """`weights @ rows`. On a CPU, while all lanes have few weights, it reads only their rows."""
    if not backend.on_cpu() or len(rows) < 2 * _SPARSE * _ROWS_AT_ONCE:
        return dot(weights, rows)
    return _one(weights.astype(jnp.float32), rows)


@jax.custom_batching.custom_vmap
def _one(weights: Array, rows: Array) -> Array:
    return _lanes(weights[None], rows)[0]


@_one.def_vmap
def _many(size: int, batched: list[bool], weights: Array, rows: Array) -> tuple[Array, bool]:
    if batched[1]:
        return dot(weights[..., None, :], rows)[:, 0], True
    return _lanes(weights, rows), True


def _lanes(weights: Float[Array, "lanes items"], rows: Array) -> Array:
    active = pad(weights != 0, bits.WORD, False).reshape(len(weights), -1, bits.WORD)
    words = bits.fence((active << np.arange(bits.WORD, dtype=np.uint32)).sum(-1, jnp.uint32))
    most = bits.count(words).max()

    def some(first: Array, weights: Array, words: Array, total: Array) -> Array:
        ranks = first + jnp.arange(_ROWS_AT_ONCE, dtype=jnp.int32)
        places = bits.fence(jnp.minimum(_set_bits(words, ranks), len(rows) - 1))
        chosen = jnp.where(ranks < bits.count(words), gather(weights, places), 0)
        chosen = bits.fence(chosen.view(jnp.int32)).view(jnp.float32)
        terms = (gather(rows, places[k]) * chosen[k] for k in range(_ROWS_AT_ONCE))
        return functools.reduce(operator.add, terms, total)

    def sparse() -> Array:
        def add(i: Array, totals: Array) -> Array:
            return jax.vmap(some, (None, 0, 0, 0))(i * _ROWS_AT_ONCE, weights, words, totals)

        nothing = jnp.zeros((len(weights), rows.shape[1]), jnp.float32)
        return lax.fori_loop(0, -(-most // _ROWS_AT_ONCE), add, nothing)

    return lax.cond(_SPARSE * most <= len(rows), sparse, lambda: dot(weights, rows))


def _set_bits(words: UInt32[Array, " words"], ranks: Int[Array, " few"]) -> Int[Array, " few"]:
    """The places of the set bits that have so many before them."""
    counts = lax.population_count(words).astype(jnp.int32)
    passed = (counts * np.tri(len(words), dtype=np.int32)).sum(-1, jnp.int32)[:, None] <= ranks
    word = jnp.minimum(passed.sum(0, jnp.int32), len(words) - 1)
    left, own = ranks - (passed * counts[:, None]).sum(0, jnp.int32), gather(words, word)
    place = jnp.zeros_like(own)
    for step in (16, 8, 4, 2, 1):
        below = lax.population_count(own & (np.uint32(1) << place + step) - 1).astype(jnp.int32)
        place = jnp.where(below <= left, place + step, place)
    return word * bits.WORD + place.astype(jnp.int32)
