"""The exhaustive route, by products of matrices, and the doubt that similarities leave."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import erfc
from jaxtyping import Array, Bool, Float, Int

from jaxdr._batching import compiled, each, pausable
from jaxdr._kernels import bits, maxima
from jaxdr._kernels.hashing import digits
from jaxdr.core import driver
from jaxdr.core.arrays import floats, gather, rescaled, whole
from jaxdr.resonator.arguments import Codebooks, items
from jaxdr.resonator.costs import Tiling
from jaxdr.resonator.verdict import MAX_CHECKS, bind, usable
from jaxdr.vsa.space import Space, Vectors

# Less than this gain in similarity is rounding error.
_GAIN = 1e-6


class Ranking(NamedTuple):
    """The best combinations for each query, the best first, and each item's probability."""

    indices: Int[Array, "queries best factors"]
    similarities: Float[Array, "queries best"]
    probabilities: Float[Array, "queries items"]  # the codebooks one after another


@pausable
def search(
    queries: Vectors,
    due: Bool[Array, " queries"],
    space: Space,
    codebooks: Codebooks,
    signal: Any,
    *,
    tiling: Tiling,
    best: int,
) -> driver.Loop:
    """Compare each query that is due with every combination."""
    sizes, total, (last, lanes, rows) = items(codebooks), len(queries), tiling
    books, starts = [_tamed(space, book) for book in codebooks], np.cumsum([0, *sizes[:-1]])
    others = [f for f in range(len(sizes)) if f not in last]
    bound, unbound = (math.prod(sizes[f] for f in side) for side in (others, last))
    due = due & usable(space, queries)
    queue, tiles = bits.places(due, lanes), -(-bound // rows)

    def products(factors: Sequence[int], numbers: Array) -> Vectors:
        chosen = digits(numbers, factors, sizes)
        return _tamed(space, space.bind(*(gather(books[f], chosen[f]) for f in factors)))

    lasts = products(last, jnp.arange(unbound, dtype=jnp.int32))[None] if last else None

    def serve(carry: tuple) -> tuple:
        (served, tile, results), steps = carry
        targets = lax.dynamic_slice_in_dim(queue, served, lanes)
        ids = jnp.minimum(targets, total - 1)
        compare = _comparison(space, gather(queries, ids), lasts)

        def add(state: tuple) -> tuple:
            tile, (indices, similarities, weights) = state
            numbers = tile * rows + jnp.arange(rows, dtype=jnp.int32)
            cosines = compare(products(others, numbers % bound))
            cosines = jnp.where(numbers < bound, cosines, -jnp.inf)
            top, places = maxima.leaders(cosines.reshape(lanes, -1), min(best, unbound * rows))
            chosen = digits(places // rows, last, sizes)
            chosen |= digits(gather(numbers, places % rows), others, sizes)
            new = jnp.stack([chosen[f] for f in range(len(sizes))], -1)
            top, places = lax.top_k(jnp.concatenate([similarities, top], 1), best)
            indices = jnp.take_along_axis(jnp.concatenate([indices, new], 1), places[..., None], 1)

            odds = _odds(space, queries, signal, top[:, :1, None])
            weights, new = weights * odds(similarities[:, :1, None])[:, 0], odds(cosines)
            sides = (others, numbers, new.sum(1)), (last, np.arange(unbound, dtype="i"), new.sum(2))
            for factors, numbered, sums in sides:
                for f, item in digits(numbered, factors, sizes).items():
                    weights = weights.at[:, int(starts[f]) + item].add(sums)
            return tile + 1, Ranking(indices, top, weights)

        state = tile, jax.tree.map(lambda x: gather(x, ids), results)
        (tile, own), steps = driver.spend(lambda x: x[0] < tiles, add, state, steps)
        results = jax.tree.map(lambda x, y: x.at[targets].set(y, mode="drop"), results, own)
        return (served + lanes * (tile == tiles), tile % tiles, results), steps

    def advance(state: tuple, steps: Any) -> tuple[tuple, Array]:
        state, _ = lax.while_loop(
            lambda x: (x[0][0] < due.sum()) & driver.lasts(x[1]), serve, (state, steps)
        )
        return state, state[0] < due.sum()

    def finish(state: tuple) -> Ranking:
        indices, similarities, weights = state[2]
        shares = weights * len(sizes) / weights.sum(1, keepdims=True)
        return Ranking(indices, jnp.where(due[:, None], similarities, jnp.nan), shares)

    blank = Ranking(
        jnp.zeros((total, best, len(sizes)), jnp.int32),
        jnp.full((total, best), -jnp.inf, jnp.float32),
        jnp.zeros((total, sum(sizes)), jnp.float32),
    )
    return driver.Loop((jnp.int32(0), jnp.int32(0), blank), advance, finish)


@compiled
def around(
    queries: Vectors,
    guesses: Int[Array, "queries factors"],
    due: Bool[Array, " queries"],
    space: Space,
    codebooks: Codebooks,
    signal: Any,
    *,
    best: int,
) -> Ranking:
    """Improve guesses one factor at a time, and rank what differs from them in one factor.

    Each factor's probabilities hold if the other factors are right. Binding must commute.
    """
    sizes, books = items(codebooks), [_tamed(space, book) for book in codebooks]
    factor = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    item = np.concatenate([np.arange(size, dtype=np.int32) for size in sizes])
    starts = np.cumsum([0, *sizes[:-1]], dtype=np.int32)

    def swaps(f: int, indices: Array) -> Array:
        if len(books) == 1:
            return _comparison(space, queries, None)(books[0])[:, 0]
        rest = bind(space, books[:f] + books[f + 1 :], jnp.delete(indices, f, 1))
        if is_adjoint(space, codebooks):
            return _comparison(space, queries, _tamed(space, rest)[:, None])(books[f])[:, 0]
        alone = lambda q, x: space.similarity(q, space.bind(books[f], x))  # noqa: E731
        return each(alone, queries, rest, at_once=1).astype(jnp.float32)

    def swapped(indices: Array, places: Array) -> Array:
        changed = jnp.asarray(factor)[places][..., None] == jnp.arange(len(sizes))
        return jnp.where(changed, jnp.asarray(item)[places][..., None], indices[:, None])

    def improve(state: tuple, _: Array) -> tuple[tuple, Array]:
        indices = state[0]
        cosines = jnp.concatenate([swaps(f, indices) for f in range(len(sizes))], 1)
        top, place = maxima.best(cosines)
        better = due & (top > jnp.take_along_axis(cosines, starts + indices, 1).max(1) + _GAIN)
        following = driver.select(better, swapped(indices, place[:, None])[:, 0], indices)
        return (following, indices, cosines), driver.status_of(~better.any())

    first = guesses, guesses, jnp.zeros((len(queries), sum(sizes)), jnp.float32)
    _, indices, cosines = driver.until(improve, first, MAX_CHECKS).value
    own = jnp.take_along_axis(cosines, indices[:, :1], 1)
    odds = _odds(space, queries, signal, cosines.max(1, keepdims=True))(cosines)
    shares = [part / part.sum(1, keepdims=True) for part in jnp.split(odds, starts[1:], 1)]
    ranked, similarities = indices[:, None], own
    if best > 1:
        others = cosines.at[jnp.arange(len(queries))[:, None], starts + indices].set(-jnp.inf)
        top, places = maxima.leaders(others, best - 1)
        ranked = jnp.concatenate([ranked, swapped(indices, places)], 1)
        similarities = jnp.concatenate([own, top], 1)
    return Ranking(ranked, similarities, jnp.concatenate(shares, 1))


def is_adjoint(space: Space, books: Any) -> bool:
    """Whether the space knows the lengths of products that it has not bound."""
    return jax.eval_shape(space._powers, books[0], books[-1]) is not None


def _comparison(space: Space, queries: Vectors, lasts: Any) -> Callable[[Vectors], Array]:
    """`firsts -> cosines` of shape (queries, lasts, firsts), with `bind(first, last)`.

    `lasts` has the shape (queries or 1, lasts, dim). With None, `firsts` are the whole products.
    """

    def embedded(x: Vectors) -> Array:
        return space.embed(x).astype(jnp.float32)

    def inner(a: Array, b: Array) -> Array:
        flat = jnp.inner(a.reshape(-1, a.shape[-1]), b, precision="highest")
        return flat.reshape(*a.shape[:-1], len(b)).astype(jnp.float32)

    queries = _tamed(space, queries if space._has_counts is False else floats(queries))[:, None]
    squares = (embedded(queries) ** 2).sum(-1, keepdims=True)
    unbound = embedded(queries if lasts is None else space.unbind(queries, lasts))

    def compare(firsts: Vectors) -> Array:
        rows = embedded(firsts)
        if lasts is None:
            lengths = (rows**2).sum(-1)
        else:
            powers: Any = space._powers(firsts, lasts)
            lengths = inner(floats(powers[1]), floats(powers[0]))
        return jnp.clip(inner(unbound, rows) / jnp.sqrt((squares * lengths).clip(1e-37)), -1, 1)

    return compare


def _tamed(space: Space, x: Vectors) -> Vectors:
    """Vectors on a scale at which products neither overflow nor vanish. It changes no cosine."""
    if type(space)._powers is Space._powers or not space._has_counts or whole(x):
        return x
    if not jnp.iscomplexobj(x):
        return rescaled(x)
    size = jnp.maximum(abs(x.real), abs(x.imag)).max(-1, keepdims=True) + 1e-37
    return lax.complex(x.real / size, x.imag / size)  # Far faster than complex division.


def _odds(space: Space, queries: Vectors, signal: Any, top: Array) -> Callable[[Array], Array]:
    """The likelihood of a combination with some cosine, over that of one with the cosine `top`.

    A query is taken for a product on any positive scale, with white noise. With n real numbers and
    an expected cosine s, the log likelihood of a cosine c is n s c / (1 - s²). Where s is not known
    it is summed out under a flat prior, which leaves (1 - c²)^(-n/2) Φ(c √n).
    """
    n = jax.eval_shape(lambda x: space._coordinates(space._linear(x)), queries).shape[-1]

    def odds(cosines: Array) -> Array:
        if signal is not None:
            ratio = jnp.exp(n * signal / jnp.maximum(1 - signal**2, 1e-6) * (cosines - top))
            return jnp.where(cosines > -2, ratio, 0).astype(jnp.float32)
        # Far below 0, where Φ underflows, the likelihood hardly changes.
        own, best = (jnp.maximum(c, -min(4 / n**0.5, 0.9)) for c in (cosines, top))
        rest = (1 - own**2 + 1e-6) / (1 - best**2 + 1e-6)
        ratio = jnp.exp(-n / 2 * jnp.log(rest)) * erfc(-own * (n / 2) ** 0.5)
        return jnp.where(cosines > -2, ratio / erfc(-best * (n / 2) ** 0.5), 0)

    return odds
