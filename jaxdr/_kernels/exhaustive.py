"""Exact factorization of packed bits: by elimination, and by trying every combination."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jax.scipy.special import xlogy
from jaxtyping import Array, Bool, Int, UInt32

from jaxdr._kernels import bits
from jaxdr.core import Status, checks, driver
from jaxdr.core.arrays import gather

MAX_TABLE_WORDS = 2**26

_ROW_BITS = 20
# Words compared before pruning, in each pass; a last pass compares all.
_PASSES = (1, 4, 12)
_CHECKS_PER_WORD = 4
_UNROLLED = 48
_WORDS_IN_A_STEP = 2**22


def reduce(rows: Bool[Array, "rows columns"]) -> driver.Loop:
    """Gauss-Jordan elimination: each row's pivot, and the given rows that it is the sum of.

    A row that depends on earlier ones is the sum of none.
    """
    count, width = len(rows), bits.words(rows.shape[1])

    def clear(state: tuple[Array, Array]) -> tuple[Array, Array]:
        i, table = state
        row = bits.fence(lax.dynamic_index_in_dim(table, i, 1, keepdims=False))
        word = (row[:width] != 0).argmax()
        bit = row[word] & -row[word]
        others = jnp.where((table[word] & bit != 0) & (jnp.arange(count) != i), ~jnp.uint32(0), 0)
        return i + 1, table ^ (row[:, None] & bits.fence(others))

    def finish(state: tuple[Array, Array]) -> tuple[Array, Bool[Array, "rows rows"]]:
        reduced, recipes = state[1].T[:, :width], state[1].T[:, width:]
        # Later rows never touch a row's lowest bit, so it is still its pivot.
        word = (reduced != 0).argmax(1, keepdims=True)
        lowest = jnp.where(jnp.arange(width) == word, reduced & -reduced, 0)
        pivots = bits.unpack(lowest, rows.shape[1])
        return pivots.argmax(1), bits.unpack(recipes, count) & pivots.any(1)[:, None]

    table = jnp.hstack([bits.pack(rows), bits.pack(jnp.eye(count, dtype=bool))]).T
    return driver.loop(lambda state: state[0] < count, clear, (jnp.int32(0), table), finish)


class _Best(NamedTuple):
    """The best combination so far: its wrong elements, and its place in the two tables."""

    wrong: Int[Array, ""]
    row: Int[Array, ""]
    column: Int[Array, ""]


class _Scan(NamedTuple):
    """How far a query is: its pass, the next column, and each row's fewest wrong bits so far."""

    stage: Int[Array, ""]
    column: Int[Array, ""]
    least: Int[Array, " long"]
    best: _Best
    done: Bool[Array, ""]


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


def nearest(
    long: Array, short: Array, queries: Array, masks: Array, due: Array, surprise: Array
) -> driver.Loop:
    """For each query that is due, the two columns, one from each table, that bind nearest to it.

    Only the bits in its mask count. A better pair is pruned with a probability of at most
    exp(-surprise). The result is a `_Best`.
    """
    rows, total = jnp.arange(long.shape[1], dtype=jnp.int32), len(queries)
    passes = [words for words in _PASSES if 2 * words <= len(long)] + [len(long)]
    queue = bits.places(due, 1)

    def scan(words: int, query: Array, state: _Scan) -> _Scan:
        """Compare more columns on so many words, and after the last check the best on all."""
        own, mask = short ^ gather(queries, query)[:, None], gather(masks, query)

        def check(row: Array, best: _Best) -> _Best:
            wrong = bits.hamming(bits.fence(long[:, row]), own, mask)
            new = _Best(wrong.min(), row, wrong.argmin().astype(jnp.int32))
            return driver.select(new.wrong < best.wrong, new, best)

        def conclude(best: _Best) -> tuple[_Best, Array]:
            if words == len(long):
                return check(least.argmin().astype(jnp.int32), best), jnp.array(True)
            return _pruned(check, best, least << _ROW_BITS | rows, words, mask, surprise)

        least, column = _closest(long[:words], own[:words], mask[:words], state)
        ended = column >= short.shape[1]
        best, done = lax.cond(ended, conclude, lambda best: (best, jnp.array(False)), state.best)
        return _Scan(state.stage + ended, jnp.where(ended, 0, column), least, best, done)

    def step(carry: tuple) -> tuple:
        served, state, results = carry
        branches = [functools.partial(scan, words) for words in passes]
        state = lax.switch(state.stage, branches, queue[served], state)
        results = jax.tree.map(lambda x, y: x.at[queue[served]].set(y), results, state.best)
        stage, best = driver.select(state.done, (0, worst), (state.stage, state.best))
        return served + state.done, state._replace(stage=stage, best=best), results

    zero = jnp.int32(0)
    worst = _Best(jnp.int32(checks.MAX_COUNT), zero, zero)
    blank = jax.tree.map(lambda x: jnp.full(total, x), worst)
    start = zero, _Scan(zero, zero, rows, worst, jnp.array(False)), blank
    return driver.loop(lambda carry: queue[carry[0]] < total, step, start, lambda carry: carry[2])


def _pruned(
    check: Callable, best: _Best, ranks: Array, words: int, mask: Array, surprise: Array
) -> tuple[_Best, Array]:
    """Check the rows in the order of their ranks, and say whether the rest can be ruled out."""
    sample, elements = bits.count(mask[:words]), bits.count(mask)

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


def _closest(long: Array, short: Array, mask: Array, state: _Scan) -> tuple[Array, Array]:
    """Lower each row's fewest differing bits by more columns of `short`. Gives the next of them."""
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

    first, most = state.column // block, max(_WORDS_IN_A_STEP // (long.size * block), 1)
    last = jnp.minimum(first + most, -(-short.shape[1] // block))
    start = jnp.where(first == 0, bits.WORD * words, state.least)
    return lax.fori_loop(first, last, lower, start), last * block


def _divergence(p: Array, q: Array) -> Array:
    return xlogy(p, p / q) + xlogy(1 - p, (1 - p) / (1 - q))
