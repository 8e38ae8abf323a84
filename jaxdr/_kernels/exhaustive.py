"""Exact factorization of packed bits: by elimination, and by trying every combination."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.scipy.special import xlogy
from jaxtyping import Array, Bool, Int, UInt32

from jaxdr._kernels import bits
from jaxdr.core import Status, checks, driver

MAX_TABLE_WORDS = 2**26

_ROW_BITS = 20
# Words compared before pruning, in each pass; a last pass compares all.
_PASSES = (1, 4, 12)
_CHECKS_PER_WORD = 4
_UNROLLED = 48


def reduce(rows: Bool[Array, "rows columns"]) -> tuple[Array, Bool[Array, "rows rows"]]:
    """Gauss-Jordan elimination: each row's pivot, and the given rows that it is the sum of.

    A row that depends on earlier ones is the sum of none.
    """
    count, width = len(rows), bits.words(rows.shape[1])

    def clear(i: Array, table: Array) -> Array:
        row = bits.fence(lax.dynamic_index_in_dim(table, i, 1, keepdims=False))
        word = (row[:width] != 0).argmax()
        bit = row[word] & -row[word]
        others = jnp.where((table[word] & bit != 0) & (jnp.arange(count) != i), ~jnp.uint32(0), 0)
        return table ^ (row[:, None] & bits.fence(others))

    table = jnp.hstack([bits.pack(rows), bits.pack(jnp.eye(count, dtype=bool))]).T
    table = lax.fori_loop(0, count, clear, table).T
    # Later rows never touch a row's lowest bit, so it is still its pivot.
    word = (table[:, :width] != 0).argmax(1, keepdims=True)
    lowest = jnp.where(jnp.arange(width) == word, table[:, :width] & -table[:, :width], 0)
    pivots = bits.unpack(lowest, rows.shape[1])
    return pivots.argmax(1), bits.unpack(table[:, width:], count) & pivots.any(1)[:, None]


class _Best(NamedTuple):
    """The best combination so far: its wrong elements, and its place in the two tables."""

    wrong: Int[Array, ""]
    row: Int[Array, ""]
    column: Int[Array, ""]


def split(items: Sequence[int], dim: int) -> tuple[list[int], list[int]]:
    """Divide the factors between a long table of their products and a short one."""
    most = min(2**_ROW_BITS, MAX_TABLE_WORDS // bits.words(dim))
    long, short = sorted(range(len(items)), key=items.__getitem__), list[int]()

    def size(factors: list[int]) -> int:
        return math.prod(items[f] for f in factors)

    while size(long) > most or (size(short) < _UNROLLED and len(long) > 1):
        short.append(long.pop(0))
    return long, short


def products(books: Sequence[Array], dim: int) -> UInt32[Array, "words products"]:
    """Every product of one item from each codebook of signs, as a column of bits."""
    table = jnp.zeros((bits.words(dim), 1), jnp.uint32)
    for book in books:
        table = (table[:, :, None] ^ bits.pack(book < 0).T[:, None, :]).reshape(len(table), -1)
    return bits.fence(table)


def nearest(long: Array, short: Array, mask: UInt32[Array, " words"], surprise: Array) -> _Best:
    """The pair of columns, one from each table, that differ in the fewest bits of `mask`.

    A better pair is pruned with a probability of at most exp(-surprise).
    """
    rows, elements = jnp.arange(long.shape[1], dtype=jnp.int32), bits.count(mask)

    def check(row: Array, best: _Best) -> _Best:
        wrong = bits.hamming(bits.fence(long[:, row]), short, mask)
        new = _Best(wrong.min(), row, wrong.argmin().astype(jnp.int32))
        return driver.select(new.wrong < best.wrong, new, best)

    def prune(words: int, best: _Best) -> tuple[_Best, Array]:
        ranks = _closest(long[:words], short[:words], mask[:words]) << _ROW_BITS | rows
        sample = bits.count(mask[:words])

        def step(state: tuple[_Best, Array], _: Array) -> tuple[tuple, Array]:
            best = check(state[1] & (2**_ROW_BITS - 1), state[0])
            rank = jnp.where(ranks > state[1], ranks, checks.MAX_COUNT).min()
            # Hoeffding's bound on the probability that a better pair looks so bad in the sample.
            seen, allowed = (rank >> _ROW_BITS) / sample, best.wrong / elements
            unlikely = (seen > allowed) & (
                sample * _divergence(seen, allowed) > surprise + math.log(len(_PASSES))
            )
            done = unlikely | (best.wrong == 0) | (rank == checks.MAX_COUNT)
            return (best, rank), driver.status_of(done)

        outcome = driver.until(step, (best, ranks.min()), _CHECKS_PER_WORD * words)
        return outcome.value[0], outcome.status == Status.CONVERGED

    best, done = _Best(jnp.int32(checks.MAX_COUNT), rows[0], rows[0]), elements == 0
    for words in (words for words in _PASSES if 2 * words <= len(mask)):
        best, done = lax.cond(done, lambda b: (b, True), functools.partial(prune, words), best)

    def whole(best: _Best) -> _Best:
        return check(_closest(long, short, mask).argmin().astype(jnp.int32), best)

    return lax.cond(done, lambda best: best, whole, best)


def _closest(long: Array, short: Array, mask: Array) -> Int[Array, " long"]:
    """For each column of `long`, the fewest bits in which it differs from a column of `short`."""
    words, block = len(mask), max(min(_UNROLLED // len(mask), short.shape[1]), 1)

    def distances(column: Array) -> Array:
        if block == 1:
            return bits.hamming(column, long, mask)
        differing = ((long[w] ^ column[w]) & mask[w] for w in range(words))
        return functools.reduce(operator.add, map(lax.population_count, differing)).astype("int32")

    def lower(i: Array, least: Array) -> Array:
        # The last block slides back over the one before it, which a minimum does not mind.
        columns = bits.fence(lax.dynamic_slice_in_dim(short, i * block, block, 1))
        return functools.reduce(jnp.minimum, map(distances, columns.T), least)

    start = jnp.full(long.shape[1], bits.WORD * words, jnp.int32)
    return lax.fori_loop(0, -(-short.shape[1] // block), lower, start)


def _divergence(p: Array, q: Array) -> Array:
    return xlogy(p, p / q) + xlogy(1 - p, (1 - p) / (1 - q))
