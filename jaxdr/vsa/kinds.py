"""What a sample of a codebook shows of its kind, and the tests of a match that follow from it."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import ndtri
from jaxtyping import Array, Float

from jaxdr.core import ArrayLike, dot
from jaxdr.core.arrays import rescaled, unit
from jaxdr.theory.chance import EXACT
from jaxdr.vsa.space import Space

# In standard deviations of a chance similarity: few samples of random vectors have such a pair.
_RELATED = 4.5
# A value between two points of a grid leaves up to this share of its similarity to the others.
_OFF_GRID = 0.15
_TINY = 1e-30

Pair = Float[Array, "2 width"]  # a query and an item, at length 1


class Kind:
    """A sample of embedded items, of shape (..., items, width), in NumPy or in JAX.

    Attributes:
        variance: That of the similarity of the space's random vectors.
        planes: How many parts of an embedded vector have a mean of their own.
        rows: The sample, at length 1.
        cosines: Their similarities.
        fresh: The rows that are neither zero nor repeats.
        pairs: The pairs of those that count. A few related items do not make a kind.
        count: Their number, unordered.
        shared: Their mean similarity.
        random: Whether the rows are centred, dense and uncorrelated, as far as can be seen.
    """

    def __init__(self, space: Space, rows: Any, independent: Any = True) -> None:
        """`independent` masks the pairs that are as unrelated as a query and an item."""
        size, width = rows.shape[-2:]
        self.variance = space.chance(1, math.exp(-2)) ** 2 / 4  # It is two standard deviations.
        self.planes = 2 if width == 2 * space.dim else 1
        self.rows = rows = unit(rescaled(rows))
        self.cosines = cosines = (np.matmul if isinstance(rows, np.ndarray) else dot)(rows, rows.mT)
        earlier = np.tri(size, k=-1, dtype=bool)
        self.fresh = ((cosines > EXACT) & ~earlier.T).sum(-1) == 1
        pairs = (
            self.fresh[..., None] & self.fresh[..., None, :] & (earlier | earlier.T) & independent
        )
        related = pairs & (cosines**2 > _RELATED**2 * self.variance)
        few = related.sum((-2, -1)) < self.fresh.sum(-1)
        self.pairs = pairs & ~(related & few[..., None, None])
        self.count = self.pairs.sum((-2, -1)) / 2
        self.shared = self.mean(cosines)

        count, squares = self.count + (self.count == 0), rows * rows
        bias = (rows.reshape(*rows.shape[:-1], self.planes, -1).sum(-1) ** 2).sum(-1) / width
        kurtosis = width * (squares * squares).sum(-1)
        odd = (bias > 12 * self.variance) | (kurtosis > 4.5 * space.block)
        self.random = (
            (3 * odd.sum(-1) <= size)
            & (self.shared <= 3.7 * (self.variance / count) ** 0.5)
            & (self.mean(cosines**2) <= self.variance * _scatter(count))
        )

    def mean(self, values: ArrayLike) -> Any:
        """The mean over the pairs."""
        return (values * self.pairs).sum((-2, -1)) / (2 * self.count + _TINY)

    def judge(self, surprise: Array, least: Any = -1) -> Callable[[Array, Array], Array]:
        """A test of `(query, item)`, both embedded.

        Args:
            surprise: log(candidates / false alarm rate).
            least: A similarity that unrelated queries are known to reach.
        """
        rarity, variance = self._correlation_test()
        is_copy = self._residual_test(needed=variance * surprise > 0.4)  # A correlation of 0.74.

        def passes(query: Array, item: Array) -> Array:
            pair = unit(rescaled(jnp.stack([query, item])))
            distance = ((pair[0] - pair[1]) ** 2).sum() / 2
            equal = distance <= (1 - EXACT) * (1 - self.shared)
            beyond = (self.random | (rarity(pair) >= surprise)) & (1 - distance >= least)
            return equal | beyond | ((variance > 4 * self.variance) & is_copy(pair, 1 - distance))

        return passes

    def _correlation_test(self) -> tuple[Callable[[Pair], Array], Array]:
        """How rare a match is once what all items share is taken out, and their variance then."""

        def centre(x: Array) -> Array:
            planes = x.reshape(len(x), self.planes, -1)
            return unit((planes - planes.mean(-1, keepdims=True)).reshape(x.shape))

        def apart(x: Array, mean: Array) -> Array:
            mean = unit(mean) * (self.count > 0)
            return unit(x - (x * mean).sum(-1, keepdims=True) * mean)

        rows, freedom = centre(self.rows) * self.fresh[:, None], jnp.maximum(self.count - 1, 1)
        residuals = apart(rows, rows.sum(0))
        correlations = dot(residuals, residuals.T)
        correlations = (correlations - self.mean(correlations)) * self.pairs
        # Clusters give a heavier tail than the variance implies: the third closest pair shows it.
        third = lax.top_k(jnp.pad(_gaussian(jnp.abs(correlations)).ravel(), (0, 6)), 6)[0][-1]
        tail = (third / ndtri(1.5 / jnp.maximum(self.count, 10))) ** 2
        variance = jnp.maximum(self.mean(correlations**2) * self.count / freedom, tail)
        # About Student's allowance for an estimate. Uncapped, a few items would find nothing.
        allowed = variance * jnp.minimum(1 + 25 / freedom, 2)
        variance = jnp.where(variance > self.variance * _scatter(freedom), allowed, self.variance)

        def rarity(pair: Pair) -> Array:
            pair = centre(pair)
            # With the item in it once, the mean leaves an unrelated query's correlation unbiased.
            mean = rows.sum(0) + (dot(rows, pair[1]).max() < EXACT) * pair[1]
            return _rarity(apart(pair, mean), variance)

        return rarity, variance

    def _residual_test(self, needed: Array) -> Callable[[Pair, Array], Array]:
        """Whether the item explains all the query's resemblance to the codebook.

        This finds noisy copies of items that are similar on purpose, such as levels, among which
        no correlation stands out. It is trusted only if the items seldom come near passing for each
        other. Where it is `needed`, they need only fall well short of this query.
        """
        cosines, spread, size = self.cosines, 1 - self.shared, self.fresh.sum()
        related, floor = _RELATED * self.variance**0.5, jnp.where(needed, 0.7, 1)
        most = math.sqrt(2 * math.log(100 * len(cosines)) * self.variance)

        def excess(similarity: Array, of_query: Array, of_item: Array) -> Array:
            """Similarities to the rows, less the item's share of them, over what noise allows."""
            noise = most * jnp.sqrt(jnp.maximum((1 - similarity**2) * (1 - of_item**2), _TINY))
            allowed = jnp.maximum(noise, _OFF_GRID * similarity * spread)
            return jnp.abs(of_query - similarity * of_item) / allowed

        def odds(similarity: Array) -> Array:
            return jnp.maximum(similarity, _TINY) * lax.rsqrt(jnp.maximum(1 - similarity**2, 1e-7))

        relatives = (self.pairs & (cosines > related)).sum(-1)
        apart = self.pairs & (cosines > related) & (1 - cosines > spread / 2) & (relatives > 1)
        excesses = excess(cosines[..., None], cosines[:, None], cosines) * self.pairs[:, None]
        excesses = jnp.where(apart, excesses.max(-1), jnp.inf)

        def is_copy(pair: Pair, similarity: Array) -> Array:
            of_query, of_item = dot(pair, self.rows.T)
            own = excess(similarity, of_query, of_item).max()
            # Noise that made a pair as faint as this match would hide part of its excess.
            faint = jnp.clip(odds(similarity) / odds(cosines), 1e-3, 0.7)
            mistaken = (excesses * faint <= 1.4 * jnp.maximum(own, floor)).any(-1).sum()
            witnessed = ((of_item > related) & (of_item < EXACT)).any()
            return (own <= 1) & witnessed & (relatives.sum() >= size) & (5 * mistaken <= size)

        return is_copy


def _gaussian(correlation: Array) -> Array:
    """A correlation among 1 / variance dimensions has the tail of a Gaussian at this value."""
    return jnp.sqrt(-jnp.log1p(-(jnp.clip(correlation, 0, EXACT) ** 2)))


def _rarity(pair: Pair, variance: Array) -> Array:
    """Chernoff's exponent for the correlation of two centred vectors, were one shuffled.

    The cumulants of the sum are those of rare collisions: products of the vectors' own moments.
    So sparse vectors, whose correlation is a few large terms, get the heavy tail that they have.
    """
    value = _gaussian((pair[0] * pair[1]).sum())
    sizes = jnp.abs(pair).max(-1, keepdims=True) + 1e-7
    largest = sizes[0] * sizes[1]
    tilts = jnp.minimum(value / variance, 12 / largest) * np.geomspace(0.05, 1, 24, dtype="f")

    def add(k: Array, series: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        powers, weights, total = series
        moments = powers.sum(-1)
        total += moments[0] * moments[1] * weights
        return powers * (pair / sizes), weights * tilts * largest / (k + 1), total

    cumulants = lax.fori_loop(2, 28, add, (pair * pair, tilts**2 / 2, 0 * tilts))[2]
    return (tilts * value - variance * cumulants).max()


def _scatter(count: Any) -> Any:
    """The mean square of so many standard Gaussians stays below this (Laurent and Massart 2000)."""
    return 1 + 2 * (7 / count) ** 0.5 + 14 / count
