"""`jaxdr.factorize`: the answer, by whichever route gives it soonest."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxdr._batching import batched, numbered
from jaxdr.core import InputError, checks, printing, pytree, static
from jaxdr.core.gradients import no_gradient
from jaxdr.resonator import arguments, routes
from jaxdr.resonator.arguments import Codebooks, Setup
from jaxdr.resonator.costs import Route
from jaxdr.resonator.routes import Request
from jaxdr.vsa import elementwise
from jaxdr.vsa.chance import Chance
from jaxdr.vsa.space import Space, Vectors
from jaxdr.vsa.vocabulary import Vocabulary

MOST_RUNNERS_UP = 1024


@printing.readable(route=Route)
@pytree
class Answer:
    """The factors of each query, and how sure they are.

    Attributes:
        indices: The best item of each codebook, whether or not it was found.
        similarity: That of the query and those items bound together.
        found: Whether they match the query beyond chance for a search of this size and kind.
        route: The `Route` that gave them.
        steps: Its rounds or sweeps; 0 for the routes that have none.
        status: CONVERGED if they were found, else COMPLETED if all combinations were tried, else
            LIMIT. It is NON_FINITE for a query that is zero or holds NaN.
        runners_up: The next best combinations. Only the exhaustive route ranks all; the others rank
            those that differ from `indices` in one factor.
        margins: How much less similar each of them is.
        probabilities: For each factor, the probability of each item, given that the query is a
            product with white noise. The other routes give NaN unless they found the product in
            random codebooks.
    """

    indices: Int[Array, "... factors"]
    similarity: Float[Array, "..."]
    found: Bool[Array, "..."]
    route: Int[Array, "..."]
    steps: Int[Array, "..."]
    status: Int[Array, "..."]
    runners_up: Int[Array, "... runners_up factors"]
    margins: Float[Array, "... runners_up"]
    probabilities: tuple[Float[Array, "... items"], ...]
    _names: tuple[tuple[str, ...] | None, ...] = static()

    @property
    def names(self) -> Any:
        """For each query a tuple with the name of each factor, or None if it was not found."""
        return _nested(self._name, self.indices.tolist(), self.found.tolist())

    def named(self, indices: Int[Array, "... factors"]) -> Any:
        """Tuples of names for indices such as `runners_up`. A plain codebook keeps its index."""
        indices = checks.vectors("indices", indices, len(self._names))
        return _nested(self._name, indices.tolist(), np.ones(indices.shape[:-1], bool).tolist())

    def _name(self, indices: list[int]) -> tuple:
        return tuple(i if n is None else n[i] for n, i in zip(self._names, indices, strict=True))

    def _asdict(self) -> dict[str, Any]:
        named = any(self._names) and checks.is_concrete(self.found) and not self.found.ndim
        fields = {name: getattr(self, name) for name in Answer.__annotations__ if name != "_names"}
        return ({"names": self.names} if named else {}) | fields


@no_gradient(arguments.TO_TRAIN)
def factorize(
    key: PRNGKeyArray,
    space: Space,
    codebooks: Codebooks | Sequence[Vocabulary],
    queries: Vectors,
    *,
    route: Route | str | None = None,
    runners_up: int = 2,
    signal: float | None = None,
    max_seconds: float = routes.MAX_SECONDS,
    false_alarm: float = 1e-6,
) -> Answer:
    """Find the items, one from each codebook, whose binding is each query, by the fastest route.

    A model of the costs orders the routes, and each takes the queries that are still without an
    answer. To study a network, call `resonator.factorize`.

    Args:
        key: Seeds the search.
        space: Any space. Items are bound in the order of their codebooks.
        codebooks: Shape (factors, items, dim), or a sequence of codebooks or vocabularies.
        queries: Shape (..., dim), with any noise and on any scale. A superposition gives one of its
            products.
        route: "exhaustive", "elimination", "hashed" or "resonator", to take that one alone.
        runners_up: How many of the next best combinations to give.
        signal: The similarity that you expect between a query and its product, such as 1 - 2 p
            with a share p of flipped signs. It only sharpens `probabilities`, which by default
            take every value to be equally likely.
        max_seconds: The most time for one query on one core, as the model counts it. A problem
            that no route can solve in that time is refused.
        false_alarm: The largest probability that a query unrelated to the codebooks is found.

    Returns:
        An `Answer`: each query's `indices`, `names`, `similarity`, `found` and `route`, its
        `runners_up` with their `margins`, and each factor's `probabilities`.

    Example:
        >>> import jaxdr
        >>> space = vsa.MAP(512)
        >>> hues = vsa.Vocabulary.random(key, space, ["red", "green", "blue"])
        >>> forms = vsa.Vocabulary.random(key, space, ["cube", "ball"])
        >>> query = space.flip(key, space.bind(hues["blue"], forms["cube"]), 0.2)
        >>> answer = jaxdr.factorize(key, space, [hues, forms], query)
        >>> answer.names, answer.probabilities[0].round(3).tolist()
        (('blue', 'cube'), [0.0, 0.0, 1.0])
    """
    setup, bar = arguments.prepare(space, codebooks, false_alarm, networks=False)
    queries = elementwise.check_vectors(space, "queries", queries)
    asked = routes.request(setup, bar, queries, route, max_seconds)
    sizes = asked.problem.items
    others = min(
        checks.count("runners_up", runners_up, 0, MOST_RUNNERS_UP), sum(sizes) - len(sizes)
    )
    if signal is not None and np.ndim(checks.within("signal", signal, 0, 1)):
        raise InputError("signal must be one number; use jax.vmap for one for each query")
    given = codebooks if isinstance(codebooks, Sequence) else [None] * len(sizes)
    names = tuple(book.names if isinstance(book, Vocabulary) else None for book in given)
    fields = answers(numbered(queries), checks.key(key), setup, bar, signal, asked, others)
    return Answer(*fields, names)  # type: ignore[call-arg]


def answers(
    rows: tuple, key: Array, setup: Setup, bar: Chance, signal: Any, asked: Request, others: int
) -> tuple:
    """The arrays of an `Answer`, for `numbered` queries and arguments that have been checked."""
    first = asked.plan(rows[1].size)[0]
    brief = first.route == Route.EXHAUSTIVE and first.seconds * rows[1].size < routes.BRIEF
    # As one program it would always compile the review that graded spaces seldom need.
    brief &= not arguments.is_graded(setup.space)
    return _factorize(
        rows, key, setup, bar, signal, asked=asked._replace(best=others + 1), work=asked.work(),
        at_once=routes.AT_ONCE, long=not brief,
    )  # fmt: skip


@batched
def _factorize(
    rows: tuple, key: Array, setup: Setup, bar: Chance, signal: Any, *, asked: Request
) -> tuple:
    if not len(rows[1]):
        one = jax.tree.map(lambda x: jnp.zeros((1, *x.shape[1:]), x.dtype), rows)
        shapes = jax.eval_shape(lambda x: _factorize(x, key, setup, bar, signal, asked=asked), one)
        return jax.tree.map(lambda x: jnp.zeros((0, *x.shape[1:]), x.dtype), shapes)
    outcome = routes.follow(rows, np.ones(len(rows[1]), bool), key, setup, bar, signal, asked)
    return _fields(outcome, sizes=asked.problem.items)


@jax.jit(static_argnames="sizes")
def _fields(outcome: routes.Outcome, sizes: tuple[int, ...]) -> tuple:
    indices, similarities, probabilities = outcome.ranking
    parts = tuple(jnp.split(probabilities, np.cumsum(sizes[:-1], dtype=int), 1))
    margins = similarities[:, :1] - similarities[:, 1:]
    return indices[:, 0], similarities[:, 0], *outcome[1:], indices[:, 1:], margins, parts


def _nested(name: Any, indices: list, found: Any) -> Any:
    if isinstance(found, list):
        return [_nested(name, *pair) for pair in zip(indices, found, strict=True)]
    return name(indices) if found else None
