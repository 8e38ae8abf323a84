"""From a network's guess to an answer: the final check, and whether it is found."""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxdr._batching import lanes
from jaxdr._kernels.sums import cosine
from jaxdr.core import Status, dot, driver, printing
from jaxdr.core.arrays import as_real, gather, rescale
from jaxdr.resonator.arguments import Setup
from jaxdr.theory.chance import EXACT
from jaxdr.vsa.space import Space

MAX_CHECKS = 32


@printing.readable()
class Factorization(NamedTuple):
    """The factors of each query.

    Attributes:
        indices: The best guess for each factor, whether or not it was found.
        similarity: The similarity of the query to those items bound together.
        found: Whether they match the query beyond chance for a search of this size and kind.
        steps: Sweeps over the codebooks, the default method's final check included.
        status: How the loop ended, as a `Status`.
    """

    indices: Int[Array, "... factors"]
    similarity: Float[Array, "..."]
    found: Bool[Array, "..."]
    steps: Int[Array, "..."]
    status: Int[Array, "..."]


def conclude(setup: Setup, queries: Array, outcome: driver.Outcome) -> Factorization:
    """Judge guesses, of shape (queries, factors), by the signs or phases that the network saw.

    Among correlated items a neighbour of the truth is beyond chance too. So the default method
    spends the sweeps that are left on a guess that is beyond chance but not exact.
    """
    space, codebooks, method, max_steps, level, books = setup
    targets, indices, steps = space.phasors(queries), outcome.value, outcome.steps
    match = cosine(as_real(targets), as_real(product(books, indices.T)), paired=True)
    if method._checked:
        sweeps = jnp.where((match >= level) & (match < EXACT), max_steps - steps, 0)
        indices, taken = ascend(books, targets, indices, sweeps)
        steps += taken
    similarity = space.paired_similarity(queries, bind(space, codebooks, indices))
    return Factorization(indices, similarity, match >= level, steps, outcome.status)


def agreement(setup: Setup, queries: Array, indices: Array) -> Float[Array, "..."]:
    """The cosine of queries with the signs or phases of some products."""
    chosen = tuple(gather(book, indices[..., f]) for f, book in enumerate(setup.books))
    whole = functools.reduce(operator.mul, setup._replace(books=chosen).ready().phasors)
    return cosine(as_real(setup.space.phasors(queries)), as_real(whole), paired=True)


def decided(setup: Setup, queries: Array, indices: Array, sure: Any) -> Factorization:
    """The result of a route that takes no sweeps. What is not `sure` has the status LIMIT."""
    space, status = setup.space, ended(setup.space, queries, sure)
    similarity = space.paired_similarity(queries, bind(space, setup.books, indices))
    found = (status == Status.CONVERGED) & (similarity >= setup.level)
    return Factorization(indices, similarity, found, jnp.zeros_like(status), status)


def usable(space: Space, queries: Array) -> Bool[Array, "..."]:
    """Whether queries are finite and have a direction."""
    values = space.embed(queries)
    return jnp.isfinite(values).all(-1) & (values != 0).any(-1)


def ended(space: Space, queries: Array, converged: Any) -> Int[Array, "..."]:
    """CONVERGED or LIMIT, but NON_FINITE for a query that is not usable."""
    status = jnp.where(converged, int(Status.CONVERGED), int(Status.LIMIT))
    return jnp.where(usable(space, queries), status, int(Status.NON_FINITE)).astype(jnp.int32)


def bind(space: Space, books: Iterable[Array], indices: Int[Array, "... factors"]) -> Array:
    """The products with these indices, which are known to be in range."""
    return space.bind(*(gather(book, indices[..., f]) for f, book in enumerate(books)))


def product(books: Sequence[Array], indices: Any, without: int | None = None) -> Array:
    """The same, where binding multiplies, optionally without one factor."""
    items = [gather(book, indices[f]) for f, book in enumerate(books) if f != without]
    return functools.reduce(operator.mul, items) if items else jnp.ones_like(books[0][0])


def fits(book: Array, target: Array, others: Array, graded: bool) -> Float[Array, " items"]:
    """The cosine of a target and `others` times each item, up to one positive factor."""
    unbound, table = as_real(target * jnp.conj(others)), as_real(book).astype(jnp.float32).T
    if not graded:
        return dot(rescale(unbound), table)
    squares = dot(jnp.abs(others) ** 2, (jnp.abs(book) ** 2).T)
    return dot(unbound, table) * jax.lax.rsqrt(squares + 1e-30)


def ascend(
    books: Sequence[Array], targets: Array, indices: Array, sweeps: Array, graded: bool = False
) -> tuple[Array, Array]:
    """Replace one factor at a time by its best item, until none changes or `sweeps` are spent.

    With `graded` the elements differ in size, with a mean square of 1, and an index of -1 stands
    for the mean item. Returns the indices and the sweeps taken.
    """
    rows = [jnp.vstack([book.mean(0), book]) for book in books] if graded else books

    def step(state: tuple, taken: Array) -> tuple[tuple, Array]:
        target, old, most = state
        new = list(old)
        for f, book in enumerate(books):
            scores = fits(book, target, product(rows, [i + graded for i in new], f), graded)
            best = scores.argmax().astype(jnp.int32)
            new[f] = jnp.where((new[f] < 0) | (scores[best] > scores[new[f]]), best, new[f])
        done = (jnp.stack(new) == old).all() | (taken + 1 >= most)
        return (target, jnp.stack(new), most), driver.status_of(done)

    check = driver.Dynamics(lambda x: (x, driver.status_of(x[2] <= 0)), step, lambda x: x[1])
    return driver.settle(check, (targets, indices, sweeps), MAX_CHECKS, lanes(64))[:2]
