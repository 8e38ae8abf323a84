"""Exact factorization of bipolar and binary vectors: ground truth for resonators.

Neither route is a resonator. Their results have the fields of `factorize`'s, with 0 sweeps.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, PRNGKeyArray

from jaxdr._batching import batched
from jaxdr._kernels import bits, exhaustive
from jaxdr.core import InputError, Status, checks
from jaxdr.resonator import arguments
from jaxdr.resonator.arguments import Codebooks, Setup
from jaxdr.resonator.review import review
from jaxdr.resonator.verdict import Factorization, bind
from jaxdr.vsa import elementwise
from jaxdr.vsa.chance import Chance
from jaxdr.vsa.elementwise import BSC, MAP
from jaxdr.vsa.space import Space, Vectors

__all__ = ["eliminate", "search"]


# With this many more equations than unknowns, random codebooks are dependent once in a million.
SPARE_EQUATIONS = 20
MAX_UNKNOWNS = 2**13
MAX_COMBINATIONS = 2**34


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
        false_alarm: The largest probability that a query unrelated to the codebooks is found.

    Returns:
        The fields of `resonator.factorize`, with 0 steps.

    Example:
        >>> space = vsa.MAP(256)
        >>> books = space.random(key, (4, 50))
        >>> query = space.bind(books[0, 5], books[1, 7], books[2, 9], books[3, 1])
        >>> eliminate(space, books, query).indices.tolist()
        [5, 7, 9, 1]
    """
    setup, bar, queries, items = _checked(space, codebooks, queries, false_alarm)
    if sum(items) > (most := min(space.dim - SPARE_EQUATIONS, MAX_UNKNOWNS)):
        raise InputError(
            f"elimination at dimension {space.dim:,} takes at most {max(most, 0):,} items in all, "
            f"not {sum(items):,}; use exact.search or factorize"
        )
    return _reviewed(setup, bar, queries, _eliminate(queries, setup))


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
        false_alarm: The largest probability that a query unrelated to the codebooks is found.
        miss: The largest probability that a better combination is pruned. With 0 none is.

    Returns:
        The fields of `resonator.factorize`, with 0 steps.

    Example:
        >>> space = vsa.MAP(512)
        >>> books, queries, truth = resonator.random_problems(key, space, [20, 30, 40], 4, 0.2)
        >>> bool((search(key, space, books, queries).indices == truth).all())
        True
    """
    setup, bar, queries, items = _checked(space, codebooks, queries, false_alarm)
    checks.within("miss", miss, 0, 1)
    sides = (math.prod(items[f] for f in side) for side in exhaustive.split(items, space.dim))
    if (
        math.prod(items) > MAX_COMBINATIONS
        or max(sides) * bits.words(space.dim) > exhaustive.MAX_TABLE_WORDS
    ):
        raise InputError(
            f"{math.prod(items):,} combinations at dimension {space.dim:,} are too many to try "
            f"(at most {MAX_COMBINATIONS:,}, and fewer in long vectors); use factorize"
        )
    surprise = -math.log(miss) if miss else math.inf
    result = _search(queries, checks.key(key), setup, surprise, work=64 * math.prod(items))
    return _reviewed(setup, bar, queries, result)


def _checked(space: Space, codebooks: Any, queries: Any, false_alarm: float) -> tuple:
    if isinstance(space, Space) and not isinstance(space, MAP | BSC):
        raise InputError(f"exact search needs MAP or BSC vectors, not {type(space).__name__}")
    setup, bar = arguments.prepare(space, codebooks, false_alarm)
    return (
        setup,
        bar,
        elementwise.check_vectors(space, "queries", queries),
        arguments.items(setup.books),
    )


def _reviewed(setup: Setup, bar: Chance, queries: Vectors, result: Factorization) -> Factorization:
    if bar.doubt is None:
        return result
    return result._replace(found=result.found & review(setup, bar, queries, result).found)


def _verdict(setup: Setup, queries: Vectors, indices: Array, decided: Any) -> Factorization:
    space, product = setup.space, bind(setup.space, setup.books, indices)
    values = space.embed(queries)
    usable = jnp.isfinite(values).all(-1) & (values != 0).any(-1)
    status = jnp.where(decided, int(Status.CONVERGED), int(Status.LIMIT))
    status = jnp.where(usable, status, int(Status.NON_FINITE)).astype(jnp.int32)
    similarity = space.paired_similarity(queries, product)
    found = (status == Status.CONVERGED) & (similarity >= setup.level)
    return Factorization(indices, similarity, found, jnp.zeros_like(status), status)


@batched
def _eliminate(queries: Vectors, setup: Setup) -> Factorization:
    space, books, items = setup.space, setup.books, arguments.items(setup.books)
    owners = np.repeat(np.eye(len(items), dtype=bool), items, 0)
    # The last equations say that an odd number of items comes from each codebook.
    rows = jnp.hstack([space.embed(jnp.concatenate([*books])) < 0, owners])
    targets = jnp.hstack([space.embed(queries) < 0, jnp.ones((len(queries), len(items)), bool)])
    pivots, recipes = exhaustive.reduce(rows)
    chosen = _times(targets[:, pivots], recipes)
    parts = jnp.split(chosen, np.cumsum(items[:-1], dtype=int), axis=1)
    indices = jnp.stack([part.argmax(1).astype(jnp.int32) for part in parts], 1)
    solved = (_times(chosen, rows) == targets).all(1)
    single = chosen.sum(1) == len(items)
    result = _verdict(setup, queries, indices, single | ~solved)
    return result._replace(found=result.found & solved)


def _times(a: Bool[Array, "rows inner"], b: Bool[Array, "inner columns"]) -> Array:
    sums = jnp.dot(a.astype(jnp.int8), b.astype(jnp.int8), preferred_element_type=jnp.int32)
    return sums & 1 == 1


@batched
def _search(queries: Vectors, key: PRNGKeyArray, setup: Setup, surprise: Array) -> Factorization:
    space, books = setup.space, setup.books
    order, items = jax.random.permutation(key, space.dim), arguments.items(books)
    values, sides = space.embed(queries)[:, order], exhaustive.split(items, space.dim)

    books_of = ([space.embed(books[f])[:, order] for f in side] for side in sides)
    long, short = (exhaustive.products(side, space.dim) for side in books_of)
    present = bits.pack((values != 0) & jnp.isfinite(values).all(-1, keepdims=True))
    best = lax.map(
        lambda query: exhaustive.nearest(long, short ^ query[0][:, None], query[1], surprise),
        (bits.pack(values < 0), present),
    )
    indices = {}
    for factors, place in zip(sides, (best.row, best.column), strict=True):
        for f in reversed(factors):
            place, indices[f] = jnp.divmod(place, items[f])
    chosen = jnp.stack([indices[f] for f in range(len(items))], 1)
    return _verdict(setup, queries, chosen, True)
