"""Factorize queries: as fast as possible, or with the way recorded."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxdr.core import batches, checks, driver, launch, noise, printing
from jaxdr.core.status import Status
from jaxdr.resonator import arguments, network
from jaxdr.resonator.arguments import Codebooks
from jaxdr.resonator.method import Method
from jaxdr.resonator.review import is_graded, review
from jaxdr.resonator.verdict import Books, Factorization, conclude, convert
from jaxdr.vsa import alphabets
from jaxdr.vsa.space import Space, Vectors

ACCELERATOR_LANES = 1024
_KEPT_STEPS = 16


@printing.readable()
class Trajectory(NamedTuple):
    """A factorization and the way to it.

    Attributes:
        result: What `factorize` gives with the same key and `max_steps`.
        similarities: For each factor, every item's cosine with the query once the other estimates
            are unbound from it, in each sweep. After a query ends its last sweep repeats.
    """

    result: Factorization
    similarities: tuple[Float[Array, "... steps items"], ...]


def factorize(
    key: PRNGKeyArray,
    space: Space,
    codebooks: Codebooks,
    queries: Vectors,
    *,
    method: Method | str | None = None,
    max_steps: int | Array | None = None,
    false_alarm: float = 1e-6,
    lanes: int | None = None,
    first_query: int = 0,
) -> Factorization:
    """Find the items, one from each codebook, whose binding is each query.

    A query may be noisy. A superposition of products gives one of them. A query that is zero or
    holds NaN comes back as NON_FINITE and not found, and spoils no other.

    Args:
        key: Seeds the search. Query i uses `fold_in(key, i)`.
        space: Any space whose binding is commutative.
        codebooks: Shape (factors, items, dim), or a sequence of codebooks of different sizes.
        queries: Shape (..., dim).
        method: A `Method` or a name in `METHODS`; by default `SelfInhibition()`.
        max_steps: The most sweeps for one query, the final check included; by default
            `default_max_steps`.
        false_alarm: The largest chance that a query unrelated to the codebooks is found.
        lanes: Queries that advance together. For signs and bits it changes only the speed.
        first_query: The number of the first query, when a large batch is given in parts.

    Example:
        >>> import jax
        >>> from jaxdr import vsa
        >>> space = vsa.MAP(1024)
        >>> books = space.random(jax.random.key(0), (3, 100))
        >>> query = space.bind(books[0, 5], books[1, 7], books[2, 9])
        >>> result = factorize(jax.random.key(1), space, books, query)
        >>> result.indices.tolist(), bool(result.found)
        ([5, 7, 9], True)
    """
    books = arguments.codebooks(space, codebooks)
    method = arguments.method(space, books, method)
    max_steps, bar = arguments.limits(space, books, max_steps, false_alarm)
    if lanes is None:
        lanes = method.lanes if launch.on_cpu() else ACCELERATOR_LANES
    lanes = checks.count("lanes", lanes)
    first = checks.count("first_query", first_query, least=0)
    batch, problems = batches.numbered(alphabets.check(space, "queries", queries), first)
    results = launch.over_cores(
        _factorize, problems, checks.key(key), books, method, max_steps, bar.level,
        least=2, space=space, lanes=lanes,
    )  # fmt: skip
    results = review(space, books, problems[0], results, bar, max_steps if method.checked else None)
    return batches.shaped(results, batch)


def trace(
    key: PRNGKeyArray,
    space: Space,
    codebooks: Codebooks,
    queries: Vectors,
    *,
    max_steps: int = 200,
    method: Method | str | None = None,
    false_alarm: float = 1e-6,
) -> Trajectory:
    """Factorize, and record the similarities of every sweep. The arguments are `factorize`'s."""
    books = arguments.codebooks(space, codebooks)
    method = arguments.method(space, books, method)
    steps, bar = arguments.limits(space, books, checks.count("max_steps", max_steps), false_alarm)
    batch, problems = batches.numbered(alphabets.check(space, "queries", queries))
    result, path = _trace(
        problems, checks.key(key), books, method, bar.level, space=space, steps=steps
    )
    result = review(space, books, problems[0], result, bar, steps if method.checked else None)
    return batches.shaped(Trajectory(result, path), batch)


def build(
    books: Books, method: Method, level: Array, max_steps: Any, record: bool = False
) -> driver.Dynamics:
    """The network for these codebooks. A problem is (query, seed).

    It leaves a few of `max_steps` to the final check, if that will have work to do.
    """
    patience = arguments.default_max_steps(arguments.items(books.given)) // 4
    model = network.dynamics(method, books.phasors, level, patience, record)
    phasors, last = books.space.phasors, max_steps - jnp.minimum(max_steps // 2, _KEPT_STEPS)

    def step(state: network.State, sweep: Array) -> tuple[network.State, Array]:
        state, status = model.step(state, sweep)
        due = (sweep + 1 >= last) & (is_graded(books.space) | (state.watch.cosine >= level))
        return state, jnp.where(due & (status == Status.RUNNING), jnp.int32(Status.LIMIT), status)

    return model._replace(
        init=lambda problem: model.init((phasors(problem[0]), problem[1])),
        step=step if method.checked else model.step,
    )


@launch.compiled("space", "lanes")
def _factorize(
    problems: tuple[Array, Array],
    key: PRNGKeyArray,
    books: Codebooks,
    method: Method,
    max_steps: Array,
    level: Array,
    *,
    space: Space,
    lanes: int,
) -> Factorization:
    queries, numbers = problems
    converted = convert(space, books)
    model = build(converted, method, level, max_steps)
    outcome = driver.settle(model, (queries, noise.seeds(key, numbers)), max_steps, lanes)
    return conclude(converted, method, queries, outcome, level, max_steps)


@launch.compiled("space", "steps")
def _trace(
    problems: tuple[Array, Array],
    key: PRNGKeyArray,
    books: Codebooks,
    method: Method,
    level: Array,
    *,
    space: Space,
    steps: int,
) -> Trajectory:
    queries, numbers = problems
    converted = convert(space, books)
    model = build(converted, method, level, steps, record=True)
    outcome, records = driver.trace(
        model, (queries, noise.seeds(key, numbers)), steps, lambda state: state.similarities
    )
    result = conclude(converted, method, queries, outcome, level, steps)
    return Trajectory(result, tuple(record[:, 1:] for record in records))
