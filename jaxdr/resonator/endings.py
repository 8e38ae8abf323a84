"""When a network ends, and what it then answers."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PyTree

from jaxdr.core import cycles
from jaxdr.core.driver import select, status_of
from jaxdr.core.linalg import dot
from jaxdr.resonator.algebra import Algebra, Signs, best_item
from jaxdr.resonator.method import Layer
from jaxdr.theory.chance import EXACT

Each = Sequence[Array]

# Float estimates, and scores, that move less than this have come to rest.
ESTIMATE_TOLERANCE = 1e-3
SCORE_TOLERANCE = 1.5
_SAMPLED_ITEMS = 16


class Ending(NamedTuple):
    """A stopping rule.

    Attributes:
        first: What it remembers at the start.
        judge: `(remembered, state after a sweep, its scores, its number) -> (remembered, status)`.
        answer: `remembered -> indices`.
    """

    first: PyTree
    judge: Callable[[PyTree, Any, Each, Array], tuple[PyTree, Array]]
    answer: Callable[[PyTree], Int[Array, " factors"]]


class _Best(NamedTuple):
    indices: Int[Array, " factors"]
    cosine: Float[Array, ""]
    sweep: Int[Array, ""]


def on_match(
    algebra: Algebra, layers: Sequence[Layer], books: Each, chance: Array, patience: int
) -> Ending:
    """End once the leading items bind to the query, and answer with the best that were seen.

    A guess beyond `chance` may still be owed to correlated items. Unless it is beyond those too,
    the search goes on until `patience` sweeps have brought no better one. An exact match
    ends it even where that is not beyond chance.
    """
    certain = jnp.minimum(chance + _two_wrong(algebra, books), EXACT)

    def better(best: _Best, query: Any, indices: Each, sweep: Array) -> _Best:
        guess = [algebra.item(layer.book, i) for layer, i in zip(layers, indices, strict=True)]
        cosine = algebra.match(query, guess)
        return select(cosine > best.cosine, _Best(jnp.stack(indices), cosine, sweep), best)

    def judge(best: _Best, state: Any, scores: Each, sweep: Array) -> tuple:
        leading = [best_item(score, len(book)) for score, book in zip(scores, books, strict=True)]
        best = better(best, state.query, leading, sweep)
        # In a superposition the best scores can belong to different products in every sweep. The
        # last factor's is a reply to the estimates, so it also goes with their favourites.
        pairs = zip(layers[:-1], state.memories, strict=False)
        if favourites := [layer.favourite(memory) for layer, memory in pairs if layer.favourite]:
            best = better(best, state.query, [*favourites, leading[-1]], sweep)
        tired = (best.cosine >= chance) & (sweep - best.sweep >= patience)
        return best, status_of(converged=(best.cosine >= certain) | tired)

    nothing = _Best(jnp.zeros(len(books), jnp.int32), jnp.float32(-2), jnp.int32(0))
    return Ending(nothing, judge, lambda best: best.indices)


def at_rest(algebra: Algebra, layers: Sequence[Layer], books: Each) -> Ending:
    """End at a fixed point or in a cycle, and answer by absolute similarity.

    Signs are watched themselves. Phasors follow from their scores, which are far fewer.
    """
    by_scores = algebra is not Signs
    tolerance = SCORE_TOLERANCE if by_scores else ESTIMATE_TOLERANCE

    def judge(past: tuple, state: Any, scores: Each, sweep: Array) -> tuple:
        last, anchor = past
        now = state.estimates
        if by_scores:
            now = tuple(x[: len(b)].astype(jnp.float32) for x, b in zip(scores, books, strict=True))
        anchor, status = cycles.watch(last, now, anchor, sweep, tolerance)
        return (now, anchor), status

    def answer(past: tuple) -> Array:
        indices = []
        for layer, last, book in zip(layers, past[0], books, strict=True):
            usual = functools.partial(Signs.overlaps, layer.book, dim=book.shape[-1])
            similarities = last if by_scores else (layer.overlaps or usual)(last)
            indices.append(jnp.abs(similarities[: len(book)]).argmax().astype(jnp.int32))
        return jnp.stack(indices)

    first = tuple(
        jnp.zeros(len(book), jnp.float32) if by_scores else layer.start[0]
        for layer, book in zip(layers, books, strict=True)
    )
    return Ending((first, first), judge, answer)


def _two_wrong(algebra: Algebra, books: Each) -> Array:
    """About the largest cosine between two products that differ in two factors.

    A guess beyond that has at most one factor wrong, which the final check puts right.
    """
    coherences = []
    for book in books:
        rows = algebra.dense(book)
        sample = rows[:: -(-len(rows) // _SAMPLED_ITEMS)]
        cosines = dot(sample, rows.T) / book.shape[-1]
        coherences.append(jnp.where(cosines < 0.9999, cosines, 0).max(initial=0))
    pairs = [a * b for i, a in enumerate(coherences) for b in coherences[:i]]
    return jnp.array(pairs, jnp.float32).max(initial=0)
