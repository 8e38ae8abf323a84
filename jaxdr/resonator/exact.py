"""Exact factorization of bipolar and binary vectors: ground truth for resonators.

Neither route is a resonator. Their results have the fields of `factorize`'s, with 0 sweeps.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import xlogy
from jaxtyping import Array, Bool, Int, PRNGKeyArray, UInt32

from jaxdr.core import batches, bits, checks, driver, launch
from jaxdr.core.errors import InputError
from jaxdr.core.status import Status
from jaxdr.resonator import arguments
from jaxdr.resonator.arguments import Codebooks
from jaxdr.resonator.review import review
from jaxdr.resonator.verdict import Factorization
from jaxdr.vsa import alphabets
from jaxdr.vsa.bsc import BSC
from jaxdr.vsa.chance import Chance
from jaxdr.vsa.map import MAP
from jaxdr.vsa.space import Space, Vectors

# With this many more equations than unknowns, random codebooks are dependent once in a million.
SPARE_EQUATIONS = 20
MAX_UNKNOWNS = 2**13
MAX_COMBINATIONS = 2**34
MAX_TABLE_WORDS = 2**26

_ROW_BITS = 20
# Words compared before pruning, in each pass; a last pass compares all.
_PASSES = (1, 4, 12)
_CHECKS_PER_WORD = 4
_UNROLLED = 48


def eliminate(
    space: Space, codebooks: Codebooks, queries: Vectors, *, false_alarm: float = 1e-6
) -> Factorization:
    """Factorize noise-free queries by Gaussian elimination over GF(2).

    Binding is exclusive or, so a query is a linear equation in the items for each of its elements.
    The time grows with the number of items, not with the number of their combinations. One wrong
    element leaves the equations without a solution, and the query is not found.

    The status is LIMIT where items depend on each other such that the solution is not one item from
    each codebook. Then the query may still be a product, and `search` decides.

    Args:
        space: MAP or BSC.
        codebooks: As for `factorize`, with at most dim - 20 items in all.
        queries: Shape (..., dim).
        false_alarm: The largest chance that a query unrelated to the codebooks is found.

    Example:
        >>> from jaxdr import vsa
        >>> space = vsa.MAP(256)
        >>> books = space.random(jax.random.key(0), (4, 50))
        >>> query = space.bind(books[0, 5], books[1, 7], books[2, 9], books[3, 1])
        >>> eliminate(space, books, query).indices.tolist()
        [5, 7, 9, 1]
    """
    books, queries = _checked(space, codebooks, queries)
    items = arguments.items(books)
    if sum(items) > (most := min(space.dim - SPARE_EQUATIONS, MAX_UNKNOWNS)):
        raise InputError(
            f"elimination at dimension {space.dim:,} takes at most {max(most, 0):,} items in all, "
            f"not {sum(items):,}; use exact.search or factorize"
        )
    _, bar = arguments.limits(space, books, None, false_alarm)
    return _batched(space, books, queries, bar, _eliminate, bar.level)


def search(
    key: PRNGKeyArray,
    space: Space,
    codebooks: Codebooks,
    queries: Vectors,
    *,
    false_alarm: float = 1e-6,
    miss: float = 1e-9,
) -> Factorization:
    """Try every combination, and give the one whose signs agree best with the query's.

    All combinations are compared on a few elements, and only the best of them on all. Where that
    cannot rule out the rest, as under heavy noise, the search starts again on more elements.

    Args:
        key: Shuffles the elements, so that the first few are a fair sample of any noise.
        space: MAP or BSC.
        codebooks: As for `factorize`, with at most `MAX_COMBINATIONS` combinations.
        queries: Shape (..., dim). Zeros are left out of the comparison.
        false_alarm: The largest chance that a query unrelated to the codebooks is found.
        miss: The largest chance that a better combination is pruned. With 0 none is.

    Example:
        >>> from jaxdr import resonator, vsa
        >>> space, key = vsa.MAP(512), jax.random.key(0)
        >>> books, queries, truth = resonator.random_problems(key, space, [20, 30, 40], 4, 0.2)
        >>> bool((search(key, space, books, queries).indices == truth).all())
        True
    """
    books, queries = _checked(space, codebooks, queries)
    items = arguments.items(books)
    checks.within("miss", miss, 0, 1)
    sides = (math.prod(items[f] for f in side) for side in _split(items, space.dim))
    if math.prod(items) > MAX_COMBINATIONS or max(sides) * bits.words(space.dim) > MAX_TABLE_WORDS:
        raise InputError(
            f"{math.prod(items):,} combinations at dimension {space.dim:,} are too many to try "
            f"(at most {MAX_COMBINATIONS:,}, and fewer in long vectors); use factorize"
        )
    surprise = -math.log(miss / len(_PASSES)) if miss else math.inf
    _, bar = arguments.limits(space, books, None, false_alarm)
    solve = functools.partial(launch.over_cores, _search, least=1)
    return _batched(space, books, queries, bar, solve, checks.key(key), bar.level, surprise)


def _checked(space: Space, codebooks: Any, queries: Any) -> tuple[Codebooks, Vectors]:
    books = arguments.codebooks(space, codebooks)
    if not isinstance(space, MAP | BSC):
        raise InputError(f"exact search needs MAP or BSC vectors, not {type(space).__name__}")
    return books, alphabets.check(space, "queries", queries)


def _batched(
    space: Space, books: Codebooks, queries: Vectors, bar: Chance, solve: Callable, *settings: Any
) -> Factorization:
    batch, (rows, _) = batches.numbered(queries)
    result = solve(rows, books, *settings, space=space)
    if bar.doubt is not None:
        result = result._replace(found=result.found & review(space, books, rows, result, bar).found)
    return batches.shaped(result, batch)


def _verdict(
    space: Space, books: Codebooks, queries: Vectors, indices: Array, chance: Array, decided: Any
) -> Factorization:
    product = space.bind(*(book[indices[:, f]] for f, book in enumerate(books)))
    values = space.embed(queries)
    usable = jnp.isfinite(values).all(-1) & (values != 0).any(-1)
    status = jnp.where(decided, int(Status.CONVERGED), int(Status.LIMIT))
    status = jnp.where(usable, status, int(Status.NON_FINITE)).astype(jnp.int32)
    similarity = space.paired_similarity(queries, product)
    found = (status == Status.CONVERGED) & (similarity >= chance)
    return Factorization(indices, similarity, found, jnp.zeros_like(status), status)


@launch.compiled("space")
def _eliminate(queries: Vectors, books: Codebooks, chance: Array, *, space: Space) -> Factorization:
    items = arguments.items(books)
    owners = np.repeat(np.eye(len(items), dtype=bool), items, 0)
    # The last equations say that an odd number of items comes from each codebook.
    rows = jnp.hstack([space.embed(jnp.concatenate([*books])) < 0, owners])
    targets = jnp.hstack([space.embed(queries) < 0, jnp.ones((len(queries), len(items)), bool)])
    pivots, recipes = _reduce(rows)
    chosen = _times(targets[:, pivots], recipes)
    parts = jnp.split(chosen, np.cumsum(items[:-1], dtype=int), axis=1)
    indices = jnp.stack([part.argmax(1).astype(jnp.int32) for part in parts], 1)
    solved = (_times(chosen, rows) == targets).all(1)
    single = chosen.sum(1) == len(items)
    result = _verdict(space, books, queries, indices, chance, single | ~solved)
    return result._replace(found=result.found & solved)


def _reduce(rows: Bool[Array, "rows columns"]) -> tuple[Array, Bool[Array, "rows rows"]]:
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


def _times(a: Bool[Array, "rows inner"], b: Bool[Array, "inner columns"]) -> Array:
    sums = jnp.dot(a.astype(jnp.int8), b.astype(jnp.int8), preferred_element_type=jnp.int32)
    return sums & 1 == 1


class _Best(NamedTuple):
    """The best combination so far: its wrong elements, and its place in the two tables."""

    wrong: Int[Array, ""]
    row: Int[Array, ""]
    column: Int[Array, ""]


def _split(items: Sequence[int], dim: int) -> tuple[list[int], list[int]]:
    """Divide the factors between a long table of their products and a short one."""
    most = min(2**_ROW_BITS, MAX_TABLE_WORDS // bits.words(dim))
    long, short = sorted(range(len(items)), key=items.__getitem__), list[int]()

    def size(factors: list[int]) -> int:
        return math.prod(items[f] for f in factors)

    while size(long) > most or (size(short) < _UNROLLED and len(long) > 1):
        short.append(long.pop(0))
    return long, short


@launch.compiled("space")
def _search(
    queries: Vectors,
    books: Codebooks,
    key: PRNGKeyArray,
    chance: Array,
    surprise: Array,
    *,
    space: Space,
) -> Factorization:
    order, items = jax.random.permutation(key, space.dim), arguments.items(books)
    values, sides = space.embed(queries)[:, order], _split(items, space.dim)

    def products(factors: list[int]) -> UInt32[Array, "words products"]:
        table = jnp.zeros((bits.words(space.dim), 1), jnp.uint32)
        for f in factors:
            book = bits.pack(space.embed(books[f])[:, order] < 0).T
            table = (table[:, :, None] ^ book[:, None, :]).reshape(len(table), -1)
        return bits.fence(table)

    long, short = map(products, sides)
    present = bits.pack((values != 0) & jnp.isfinite(values).all(-1, keepdims=True))
    best = lax.map(
        lambda query: _nearest(long, short ^ query[0][:, None], query[1], surprise),
        (bits.pack(values < 0), present),
    )
    indices = {}
    for factors, place in zip(sides, (best.row, best.column), strict=True):
        for f in reversed(factors):
            place, indices[f] = jnp.divmod(place, items[f])
    chosen = jnp.stack([indices[f] for f in range(len(items))], 1)
    return _verdict(space, books, queries, chosen, chance, True)


def _nearest(long: Array, short: Array, mask: UInt32[Array, " words"], surprise: Array) -> _Best:
    """The pair of columns, one from each table, that differ in the fewest bits of `mask`."""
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
            # Hoeffding's bound on the chance that a better combination looks so bad in the sample.
            seen, allowed = (rank >> _ROW_BITS) / sample, best.wrong / elements
            unlikely = (seen > allowed) & (sample * _divergence(seen, allowed) > surprise)
            done = unlikely | (best.wrong == 0) | (rank == checks.MAX_COUNT)
            return (best, rank), driver.status_of(done)

        checking = driver.Dynamics(lambda state: (state, Status.RUNNING), step, lambda s: s[0])
        outcome = driver.run(checking, (best, ranks.min()), _CHECKS_PER_WORD * words)
        return outcome.value, outcome.status == Status.CONVERGED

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
