"""Factorize queries: all at once, with the trajectory, or a sweep at a time."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxdr import _batching
from jaxdr._batching import batched, numbered, pausable
from jaxdr.core import InputError, checks, driver, noise, pytree
from jaxdr.core.driver import Trajectory
from jaxdr.resonator import arguments
from jaxdr.resonator.arguments import Codebooks, Setup
from jaxdr.resonator.method import Method
from jaxdr.resonator.network import dynamics
from jaxdr.resonator.review import review
from jaxdr.resonator.verdict import Factorization, conclude
from jaxdr.vsa import elementwise
from jaxdr.vsa.chance import Chance
from jaxdr.vsa.space import Space, Vectors

# A long call takes its queries in blocks, whose beginnings and ends are brief.
_AT_ONCE = 8192
_TERMS_IN_A_SECOND = 2**33  # with the slowest methods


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

    In a sweep each factor in turn unbinds the other estimates from the query, and cleans up the
    rest against its codebook X: estimate = g(X f(Xᵀ (query ⊘ others))). The method says what f and
    g are. A query may be noisy, and a superposition of products gives one of them.

    Args:
        key: Seeds the search. Query i uses `fold_in(key, i)`.
        space: Any space whose binding is commutative.
        codebooks: Shape (factors, items, dim), or a sequence of codebooks or vocabularies.
        queries: Shape (..., dim). One that is zero or holds NaN is NON_FINITE, and spoils no other.
        method: A method such as `Custom(...)`, or a name in `METHODS`; by default self-inhibition.
        max_steps: The most sweeps for one query, the final check included; by default
            `default_max_steps`.
        false_alarm: The largest probability that a query unrelated to the codebooks is found.
        lanes: Queries that advance together. For signs and bits it changes only the speed.
        first_query: The number of the first query, when a large batch is given in parts.

    Returns:
        Each query's `indices`, `similarity`, `found`, `steps` and `status`.

    Example:
        >>> space = vsa.MAP(1024)
        >>> books = space.random(key, (3, 100))
        >>> query = space.bind(books[0, 5], books[1, 7], books[2, 9])
        >>> result = factorize(jax.random.key(1), space, books, query)
        >>> result.indices.tolist(), bool(result.found)
        ([5, 7, 9], True)

    References:
        Frady, Kent, Olshausen and Sommer (2020), Resonator networks, 1.
    """
    setup, bar = arguments.prepare(space, codebooks, false_alarm, method, max_steps)
    lanes = None if lanes is None else checks.count("lanes", lanes)
    queries = elementwise.check_vectors(space, "queries", queries)
    problems = numbered(queries, checks.count("first_query", first_query, least=0))
    return answers(problems, checks.key(key), setup, bar, lanes)


def answers(
    rows: tuple, key: PRNGKeyArray, setup: Setup, bar: Chance, lanes: int | None
) -> Factorization:
    """`factorize`, for `numbered` queries and arguments that have been checked."""
    long = not _batching.is_traced()
    if long:  # Fewer steps than the default do not count, so that they share its program.
        steps = max(int(setup.max_steps), arguments.default_max_steps(arguments.items(setup.books)))
        long = rows[1].size * steps * (setup.work / 16 + 2**16) > _TERMS_IN_A_SECOND
    at_once = _AT_ONCE if long else None
    result = _factorize(rows, key, setup, lanes=lanes, work=setup.work, at_once=at_once, long=long)
    return review(setup, bar, rows[0], result)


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
    """Factorize, and record the similarities of every sweep.

    Args:
        key: As for `factorize`, like the next three.
        space: The space.
        codebooks: The codebooks.
        queries: Shape (..., dim).
        max_steps: The number of sweeps that are recorded.
        method: A method or its name.
        false_alarm: The largest probability that an unrelated query is found.

    Returns:
        The `result`, and for each factor its `similarities`, of shape (..., max_steps, items).

    Example:
        >>> space = vsa.MAP(512)
        >>> books, queries, _ = resonator.random_problems(key, space, [10, 20], 1)
        >>> trace(key, space, books, queries[0], max_steps=8).similarities[1].shape
        (8, 20)
    """
    steps = checks.count("max_steps", max_steps)
    setup, bar = arguments.prepare(space, codebooks, false_alarm, method, steps)
    queries = elementwise.check_vectors(space, "queries", queries)
    result, path = _trace(numbered(queries), checks.key(key), setup, steps=steps)
    return Trajectory(review(setup, bar, queries, result), similarities=path)


@pytree
class Sweep:
    """A network's state after some sweeps on one query."""

    key: PRNGKeyArray
    query: Vectors
    lane: driver.Outcome

    @property
    def steps(self) -> Array:
        """The sweeps taken."""
        return self.lane.steps

    @property
    def status(self) -> Array:
        """RUNNING, or how the loop ended."""
        return self.lane.status

    @property
    def similarities(self) -> tuple[Float[Array, " items"], ...]:
        """For each factor, every item's cosine with the unbound query in the last sweep."""
        return self.lane.value.similarities


@pytree
class Network:
    """The network that `factorize` runs, one sweep at a time.

    Its methods are pure, and take one query; `vmap` them for more.

    Args:
        space: As for `factorize`, like the others.
        codebooks: The codebooks.
        method: A method or its name.
        max_steps: The most sweeps.
        false_alarm: The largest probability that an unrelated query is found.

    Example:
        >>> space = vsa.MAP(512)
        >>> books = space.random(key, (2, 10))
        >>> network = Network(space, books)
        >>> state = network.init(jax.random.key(1), space.bind(books[0, 3], books[1, 4]))
        >>> while state.status == Status.RUNNING:
        ...     state = network.step(state)
        >>> network.result(state).indices.tolist()
        [3, 4]
    """

    _setup: Setup
    _bar: Chance

    def __init__(
        self,
        space: Space,
        codebooks: Codebooks,
        *,
        method: Method | str | None = None,
        max_steps: int | None = None,
        false_alarm: float = 1e-6,
    ) -> None:
        setup, bar = arguments.prepare(space, codebooks, false_alarm, method, max_steps)
        vars(self).update(_setup=setup, _bar=bar)

    def init(self, key: PRNGKeyArray, query: Vectors) -> Sweep:
        """The state before the first sweep."""
        query = elementwise.check_vectors(self._setup.space, "query", query)
        if query.ndim != 1:
            raise InputError(f"query must be one vector, not of shape {query.shape}; use jax.vmap")
        return self._init(checks.key(key), query)

    @jax.jit
    def step(self, state: Sweep) -> Sweep:
        """Update every factor once. A state that has ended stays as it is."""
        model = dynamics(state.key, self._setup.ready(), record=True)
        return Sweep(
            state.key, state.query, driver.advance(model, state.lane, self._setup.max_steps)
        )

    @jax.jit
    def result(self, state: Sweep) -> Factorization:
        """The best guess so far."""
        setup = self._setup.ready()
        lane = state.lane._replace(value=dynamics(state.key, setup).readout(state.lane.value))
        query, lane = jax.tree.map(lambda x: x[None], (state.query, lane))
        result = review(setup, self._bar, query, conclude(setup, query, lane))
        return jax.tree.map(lambda x: x[0], result)

    @jax.jit
    def _init(self, key: PRNGKeyArray, query: Vectors) -> Sweep:
        model, seed = dynamics(key, self._setup.ready(), True), noise.seeds(key, jnp.arange(1))[0]
        return Sweep(key, query, driver.start(model, (query, seed), self._setup.max_steps))


@pausable
def settle(
    rows: tuple, key: PRNGKeyArray, setup: Setup, turn: Any, *, lanes: int | None
) -> driver.Loop:
    """Run the network on `numbered` queries. Each `turn` has other noise."""
    seeds, setup = noise.seeds(key, rows[1]), setup.ready()
    problems = rows[0], seeds if turn is None else noise.fold(seeds, turn)
    # The times of searches scatter widely, and lanes that wait for the slowest are wasted.
    most = max(len(rows[0]) // 8, 8) if setup.method.searches else len(rows[0])
    usual = _batching.lanes(min(setup.method._lanes, max(most, 1)))
    loop = driver.settling(dynamics(key, setup), problems, setup.max_steps, lanes or usual)
    return loop._replace(finish=lambda state: conclude(setup, rows[0], loop.finish(state)))


@batched
def _factorize(rows: tuple, key: PRNGKeyArray, setup: Setup, *, lanes: int | None) -> Factorization:
    return settle(rows, key, setup, None, lanes=lanes)


@batched
def _trace(rows: tuple, key: PRNGKeyArray, setup: Setup, *, steps: int) -> tuple:
    problems, setup = (rows[0], noise.seeds(key, rows[1])), setup.ready()
    model = dynamics(key, setup, record=True)
    outcome, records = driver.trace(model, problems, steps, lambda state: state.similarities)
    return conclude(setup, rows[0], outcome), tuple(record[:, 1:] for record in records)
