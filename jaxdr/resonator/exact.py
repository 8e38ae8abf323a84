"""Factorization with a guarantee: ground truth for resonators.

Neither function runs a resonator. Their results have the fields of `factorize`'s, with 0 sweeps.
"""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxdr._batching import batched, compiled, pausable
from jaxdr._kernels import bits
from jaxdr._kernels import exhaustive as packed
from jaxdr._kernels.hashing import digits
from jaxdr._kernels.phases import unit_modulus
from jaxdr.core import Status, checks, driver
from jaxdr.resonator import arguments, costs, elimination, exhaustive, hashed, routes
from jaxdr.resonator.arguments import Codebooks, Setup
from jaxdr.resonator.costs import Problem, Route
from jaxdr.resonator.review import review
from jaxdr.resonator.verdict import Factorization, agreement, decided, usable
from jaxdr.vsa import elementwise
from jaxdr.vsa.chance import Chance
from jaxdr.vsa.fhrr import FHRR
from jaxdr.vsa.space import Space, Vectors

__all__ = ["eliminate", "search"]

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
    setup, bar = arguments.prepare(space, codebooks, false_alarm, networks=False)
    queries = elementwise.check_vectors(space, "queries", queries)
    problem = routes.describe(setup, queries)
    seconds = costs.elimination(problem).seconds
    if math.isinf(seconds):
        raise costs.refusal(problem, seconds, Route.ELIMINATION)
    long = seconds + queries.size / space.dim * problem.check / 100 > 0.5
    return _reviewed(setup, bar, queries, _eliminate(queries, setup, long=long))


def search(
    key: PRNGKeyArray,
    space: Space,
    codebooks: Codebooks,
    queries: Vectors,
    *,
    false_alarm: float = 1e-6,
    miss: float = 1e-9,
    max_seconds: float = routes.MAX_SECONDS,
) -> Factorization:
    """Give the combination whose signs or phases agree best with the query's.

    Rounds of hashed search go on until a better combination would have shown. Where that would take
    too long, as under heavy noise, or where products resemble each other, every combination is
    tried. If there are too many for that, the status is LIMIT and the best so far is given.

    Args:
        key: Picks the elements that are compared first.
        space: Any space whose binding is commutative.
        codebooks: As for `factorize`.
        queries: Shape (..., dim). Zeros are left out of the comparison.
        false_alarm: The largest probability that a query unrelated to the codebooks is found.
        miss: The largest probability that a better combination is missed by a search that ends as
            CONVERGED. With 0 none is.
        max_seconds: The most time for one query's rounds, as for `jaxdr.factorize`.

    Returns:
        The fields of `resonator.factorize`, with 0 steps.

    Example:
        >>> space = vsa.MAP(512)
        >>> books, queries, truth = resonator.random_problems(key, space, [20, 30, 40], 4, 0.2)
        >>> bool((search(key, space, books, queries).indices == truth).all())
        True
    """
    setup, bar = arguments.prepare(space, codebooks, false_alarm)
    queries = elementwise.check_vectors(space, "queries", queries)
    problem, seconds = routes.describe(setup, queries), routes.time_limit(max_seconds)
    surprise = -math.log(miss) if checks.within("miss", miss, 0, 1) else math.inf
    least, most = _scan_costs(problem, seconds)
    if math.isinf(most) and not costs.plan(problem, bar.level, seconds, False, Route.HASHED, False):
        raise costs.refusal(problem, seconds, None)
    result = _search(
        queries, checks.key(key), setup, bar.doubt, surprise, problem=problem, seconds=seconds,
        work=min(least, 100 * problem.easy) / problem.rates.multiply, at_once=routes.AT_ONCE,
        long=most * queries.size / space.dim > 0.5,
    )  # fmt: skip
    return _reviewed(setup, bar, queries, result)


def _reviewed(setup: Setup, bar: Chance, queries: Vectors, result: Factorization) -> Factorization:
    if bar.doubt is None and not arguments.is_graded(setup.space):
        return result
    found = review(setup._replace(max_steps=None), bar, queries, result).found
    return result._replace(
        found=found if arguments.is_graded(setup.space) else result.found & found
    )


def _scan_costs(problem: Problem, seconds: float) -> tuple[float, float]:
    """The usual and the longest time to try every combination; infinite if there are too many."""
    total, dim = math.prod(problem.items), problem.places
    if problem.phases:
        whole = costs.exhaustive(_on_phases(problem)).seconds
        return (whole, whole) if whole <= seconds else (math.inf, math.inf)
    longest = max(map(problem.size, packed.split(problem.items, dim)))
    if total > MAX_COMBINATIONS or longest * bits.words(dim) > packed.MAX_TABLE_WORDS:
        return math.inf, math.inf
    return 2 * total * problem.rates.word, (17 + bits.words(dim)) * total * problem.rates.word


def _on_phases(problem: Problem) -> Problem:
    return problem._replace(space=FHRR(problem.places), width=2 * problem.places, adjoint=True)


@batched
def _eliminate(queries: Vectors, setup: Setup) -> Factorization:
    return elimination.solve(queries, setup)


@batched
def _search(
    queries: Vectors,
    key: PRNGKeyArray,
    setup: Setup,
    doubt: Any,
    surprise: Any,
    *,
    problem: Problem,
    seconds: float,
) -> Factorization:
    problem = problem._replace(queries=max(len(queries), 1))
    usual, _ = _scan_costs(problem, seconds)
    tables, scans = costs.layout(problem, False, proves=True), not math.isinf(usual)
    indices: Any = np.zeros((len(queries), len(problem.items)), np.int32)
    sure: Any = np.zeros(len(queries), bool)
    if not len(queries):
        return _verdict(queries, setup, indices, sure)
    if tables:
        building, looking = costs.round_costs(problem, tables)
        allowed = min(usual, seconds)
        if not scans or allowed > 30 * (building / len(queries) + looking):
            # Of items that are not random the rounds prove nothing, short of an exact match.
            needed = surprise if doubt is None else routes.where(doubt, math.inf, surprise)
            budget = hashed.Budget(allowed, building, looking, needed)
            result = hashed.search(queries, ~sure, key, setup, budget, layout=tables, proves=True)
            indices, sure = result.indices, routes.on_host(result.status) != int(Status.LIMIT)
    if scans and not checks.holds(sure):
        if problem.phases:
            tiling, space = costs.exhaustive(_on_phases(problem)).form, FHRR(problem.places)
            targets, books = _phases(queries, setup)
            best = exhaustive.search(targets, ~sure, space, books, 1.0, tiling=tiling, best=1)
            scanned = best.indices[:, 0]
        else:
            scanned = _scan(queries, ~sure, key, setup, surprise)
        return _verdict(queries, setup, routes.where(sure[:, None], indices, scanned), True)
    return _verdict(queries, setup, indices, sure)


@compiled
def _phases(queries: Vectors, setup: Setup) -> tuple:
    return unit_modulus(setup.space.phasors(queries)), tuple(setup.ready().phasors)


@compiled
def _verdict(queries: Vectors, setup: Setup, indices: Array, sure: Any) -> Factorization:
    result = decided(setup, queries, indices, sure)
    found = usable(setup.space, queries) & (agreement(setup, queries, indices) >= setup.level)
    return result._replace(found=found)


@pausable
def _scan(queries: Vectors, due: Array, key: Array, setup: Setup, surprise: Array) -> driver.Loop:
    space, books = setup.space, setup.books
    order, items = jax.random.permutation(key, space.dim), arguments.items(books)
    values, sides = space.phasors(queries)[:, order], packed.split(items, space.dim)
    books_of = ([space.phasors(books[f])[:, order] for f in side] for side in sides)
    long, short = (packed.products(side, space.dim) for side in books_of)
    signs, masks = bits.pack(values < 0), bits.pack(values != 0)
    loop = packed.nearest(long, short, signs, masks, due & usable(space, queries), surprise)

    def finish(state: Any) -> Array:
        best = loop.finish(state)
        chosen = digits(best.row, sides[0], items) | digits(best.column, sides[1], items)
        return jnp.stack([chosen[f] for f in range(len(items))], 1)

    return loop._replace(finish=finish)
