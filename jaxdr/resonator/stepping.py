"""Step a resonator by hand."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxdr.core import checks, driver, noise, pytrees
from jaxdr.core.errors import InputError
from jaxdr.resonator import arguments
from jaxdr.resonator.arguments import Codebooks
from jaxdr.resonator.method import Method
from jaxdr.resonator.review import review
from jaxdr.resonator.solve import build
from jaxdr.resonator.verdict import Factorization, conclude, convert
from jaxdr.vsa import alphabets
from jaxdr.vsa.space import Space, Vectors


@pytrees.register
@dataclasses.dataclass(frozen=True)
class Sweep:
    """A network's state after some sweeps on one query."""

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


class Network:
    """The network that `factorize` runs, one sweep at a time. The arguments are `factorize`'s.

    Its methods are pure, and take one query; `vmap` them for more.

    Example:
        >>> from jaxdr import Status, vsa
        >>> space = vsa.MAP(512)
        >>> books = space.random(jax.random.key(0), (2, 10))
        >>> network = Network(space, books)
        >>> state = network.init(jax.random.key(1), space.bind(books[0, 3], books[1, 4]))
        >>> while state.status == Status.RUNNING:
        ...     state = network.step(state)
        >>> network.result(state).indices.tolist()
        [3, 4]
    """

    def __init__(
        self,
        space: Space,
        codebooks: Codebooks,
        *,
        method: Method | str | None = None,
        max_steps: int | None = None,
        false_alarm: float = 1e-6,
    ) -> None:
        books = arguments.codebooks(space, codebooks)
        self._space = space
        self._setup = (
            books,
            arguments.method(space, books, method),
            *arguments.limits(space, books, max_steps, false_alarm),
        )

    def init(self, key: PRNGKeyArray, query: Vectors) -> Sweep:
        """The state before the first sweep."""
        query = alphabets.check(self._space, "query", query)
        if query.ndim != 1:
            raise InputError(f"query must be one vector, not of shape {query.shape}; use jax.vmap")
        return _init(self._space, self._setup, checks.key(key), query)

    def step(self, state: Sweep) -> Sweep:
        """Update every factor once. A state that has ended stays as it is."""
        return _step(self._space, self._setup, state)

    def result(self, state: Sweep) -> Factorization:
        """The best guess so far."""
        return _result(self._space, self._setup, state)


@jax.jit(static_argnums=0)
def _init(space: Space, setup: Any, key: PRNGKeyArray, query: Vectors) -> Sweep:
    books, method, max_steps, bar = setup
    problem = query, noise.seeds(key, jnp.arange(1))[0]
    model = build(convert(space, books), method, bar.level, max_steps, True)
    return Sweep(query, driver.start(model, problem, max_steps))


@jax.jit(static_argnums=0)
def _step(space: Space, setup: Any, state: Sweep) -> Sweep:
    books, method, max_steps, bar = setup
    model = build(convert(space, books), method, bar.level, max_steps, True)
    return Sweep(state.query, driver.advance(model, state.lane, max_steps))


@jax.jit(static_argnums=0)
def _result(space: Space, setup: Any, state: Sweep) -> Factorization:
    books, method, max_steps, bar = setup
    converted = convert(space, books)
    indices = build(converted, method, bar.level, max_steps).readout(state.lane.value)
    query, lane = jax.tree.map(lambda x: x[None], (state.query, state.lane._replace(value=indices)))
    result = conclude(converted, method, query, lane, bar.level, max_steps)
    result = review(space, books, query, result, bar, max_steps if method.checked else None)
    return jax.tree.map(lambda x: x[0], result)
