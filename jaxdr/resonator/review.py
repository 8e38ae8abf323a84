"""A second look at a guess, where the signs or phases that a network sees are not enough.

That is so if they are not random, and if they found nothing in a space whose elements differ in
size. The guess is then judged on the vectors' own values, and in such a space improved on them.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxdr._batching import batched, each
from jaxdr.core import Status, checks, dot
from jaxdr.core.arrays import as_real, floats, gather, rescaled, unit
from jaxdr.resonator.arguments import Codebooks, Setup, is_graded
from jaxdr.resonator.verdict import Factorization, ascend, bind, fits, product
from jaxdr.theory.chance import EXACT
from jaxdr.vsa import chance, elementwise
from jaxdr.vsa.hrr import HRR, spectrum
from jaxdr.vsa.kinds import Kind
from jaxdr.vsa.space import Space, Vectors

# A bound on how often an item that is in no codebook passes, beside the right other factors.
_UNKNOWN_ITEM = 1e-2


def review(
    setup: Setup, bar: chance.Chance, queries: Vectors, result: Factorization
) -> Factorization:
    """Judge again the guesses that need it. Those of the default method may be improved first."""
    sure = bar.doubt is None and (not is_graded(setup.space) or checks.holds(result.found))
    if sure or not queries.size:
        return result
    bar = bar._replace(doubt=np.False_ if bar.doubt is None else bar.doubt)
    limit = setup.max_steps if setup.method._checked else None
    return _review((queries, result), setup.space, setup.books, bar, limit, work=setup.work / 16)


def values(space: Space, x: Vectors) -> Array:
    """As `space.phasors`, but with the sizes kept, at a mean square of 1."""
    if isinstance(space, HRR):
        # The sum of a product of vectors that are not centred would drown all the rest.
        x = spectrum(rescaled(floats(x))).at[..., 0].set(0)
    else:
        x = rescaled(floats(x if is_graded(space) else space.phasors(x)))
    return unit(jax.lax.stop_gradient(x)) * x.shape[-1] ** 0.5


def sampled(books: Sequence[Array]) -> tuple[list[Array], np.ndarray]:
    """The factors of a sample of products, and which pairs of those are the least related.

    An unrelated query shares no item with a product, so the pairs that share the fewest count.
    """
    orders = [np.random.RandomState(f).permutation(chance.SAMPLE) for f in range(len(books))]
    places = np.array([np.resize(chance.sample(len(b)), chance.SAMPLE) for b in books])
    places = np.take_along_axis(places, np.array(orders), 1)
    shared = (places[:, None] == places[..., None]).sum(0)
    factors = [book[rows] for book, rows in zip(books, places, strict=True)]
    return factors, shared <= np.quantile(shared, 0.1)


def likeness(factors: Array) -> Array:
    """About the largest cosine between two products that differ wherever they can."""
    rows = unit(as_real(factors))
    cosines = dot(rows, rows.mT)
    nearest = jnp.where(cosines < EXACT, cosines, 0).max((1, 2))
    differ = (factors != factors[:, :1]).any((1, 2))
    return jnp.where(differ, nearest, differ.any()).prod()


@batched
def _review(
    problems: tuple, space: Space, given: Codebooks, bar: chance.Chance, max_steps: Any
) -> Factorization:
    (queries, result), improves = problems, is_graded(space) and max_steps is not None
    due = (bar.doubt | (is_graded(space) & ~result.found)) & (result.status != Status.NON_FINITE)

    def revise() -> tuple[Array, Any]:
        stacks = [given] if isinstance(given, jax.Array) else [book[None] for book in given]
        books = [book for stack in stacks for book in values(space, stack)]
        targets, guess = values(space, queries), (result.indices, result.steps)

        def agreement(indices: Array) -> Array:
            return (as_real(targets) * unit(as_real(product(books, indices.T)))).sum(-1)

        def improve(guess: tuple[Array, Array], start: Array) -> tuple[tuple[Array, Array], None]:
            (old, steps), whole = guess, targets.shape[-1] ** 0.5
            sweeps = jnp.where(due & (agreement(old) < EXACT * whole), max_steps - steps, 0)
            new, taken = ascend(books, targets, start, sweeps, graded=True)
            better = agreement(jnp.maximum(new, 0)) > agreement(old)
            return (jnp.where((better & (taken > 0))[:, None], new, old), steps + taken), None

        if improves:
            starts = jnp.stack([jnp.full_like(result.indices, -1), result.indices])
            guess = jax.lax.scan(improve, guess, starts)[0]
        passed = each(_judge(space, books, bar), targets, guess[0])
        for stack in stacks:
            passed &= ~elementwise.misread(space, stack)
        return jnp.where(due, passed, result.found), guess if improves else None

    usual: tuple[Array, Any] = result.found, (result.indices, result.steps) if improves else None
    found, guess = chance.in_doubt(due.any(), revise, usual)
    if not improves:
        return result._replace(found=found)
    similarity = space.paired_similarity(queries, bind(space, given, guess[0]))
    status = jnp.where(due & found, jnp.int32(Status.CONVERGED), result.status)
    return Factorization(guess[0], similarity, found, guess[1], status)


def _judge(space: Space, books: Sequence[Array], bar: chance.Chance) -> Callable[..., Array]:
    """A test of `(target, indices)`: beyond chance for such products, with every factor right."""
    sample, unrelated = sampled(books)
    factors = jnp.stack(sample)
    kind = Kind(space, as_real(factors.prod(0)), unrelated)
    passes = kind.judge(bar.surprise, likeness(factors - factors.mean(1, keepdims=True)))

    def test(target: Array, indices: Array) -> Array:
        whole = as_real(product(books, indices))
        similarity = (as_real(target) * unit(whole)).sum() / len(target) ** 0.5
        passed = passes(as_real(target), whole) & (similarity >= bar.level)
        for f, book in enumerate(books):
            others = product(books, indices, f)
            scores = fits(book, target, others, graded=True)
            # Where any item would fit, this one must lead the mean by more than their scatter.
            alone = (similarity >= EXACT) | (2 * scores.sum() <= (len(book) + 1) * scores.max())
            unbound, deviations = as_real(target * jnp.conj(others)), as_real(book - book.mean(0))
            lead = (unbound * gather(deviations, indices[f])).sum()
            variance = (unbound**2 * (deviations**2).mean(0)).sum()
            leads = lead >= jnp.sqrt(2 * math.log(len(book) / _UNKNOWN_ITEM) * variance)
            passed &= (alone | leads) & (scores[indices[f]] >= EXACT * scores.max())
        return passed

    return test
