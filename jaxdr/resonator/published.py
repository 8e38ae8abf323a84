"""The published resonators. Each replaces a few hooks of the classic network."""

from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtri
from jaxtyping import Array

from jaxdr._kernels import phases, resonators
from jaxdr.core import InputError, bounded, driver, noise, pytree, static
from jaxdr.core.arrays import as_real, from_planar, gather
from jaxdr.resonator.method import (
    Codebook,
    Method,
    Size,
    Vector,
    Weights,
    cosine,
    dot_product,
    identity,
    uniform,
)


def outer_product(rows: Codebook) -> Codebook:
    """Project with X Xᵀ."""
    return rows


def least_squares(rows: Codebook) -> Codebook:
    """Project with X X⁺, which undoes the correlations between items."""
    with jax.default_matmul_precision("highest"):
        return jnp.linalg.pinv(rows @ rows.T, hermitian=True, rtol=1e-5) @ rows


@pytree
class Classic(Method):
    """The original network: estimate = sign(X Xᵀ u), where u is the query unbound by the others.

    It starts from the sum of each codebook and ends at a fixed point or in a cycle. Items are read
    out by absolute similarity, because factors can change sign in pairs.

    Args:
        weights: `outer_product` or `least_squares`.
        synchronous: Update all factors at once, not in turn.

    Example:
        >>> method = Classic(least_squares, synchronous=True)

    References:
        Kent, Frady, Sommer and Olshausen (2020), Resonator networks, 2.
    """

    weights: Callable[[Codebook], Codebook] = static(default=outer_product)
    synchronous: bool = static(default=False)
    similarity = staticmethod(dot_product)
    searches = False
    _lanes: ClassVar[int] = 16

    def __post_init__(self) -> None:
        if not callable(self.weights):
            raise InputError(
                f"weights must be outer_product or least_squares, not {self.weights!r}"
            )

    def device(self, key: Array, codebook: Codebook) -> tuple[Codebook, Codebook]:
        rows = self.weights(as_real(codebook))
        return codebook, from_planar(rows) if jnp.iscomplexobj(codebook) else rows


@pytree
class Stochastic(Method):
    """The classic network, with noise on the similarities and the weak ones set to zero.

    With z a similarity in standard deviations of chance, its weight is z + noise if that is above
    Φ⁻¹(1 - active / items), and else 0. On signs it runs in integers.

    Args:
        active: How many items pass the threshold by chance; by default √dim / 4, from 2 up to
            24 / (factors - 1).
        noise: The standard deviation of the noise.

    Example:
        >>> method = Stochastic(active=7, noise=0.25)

    References:
        Langenegger et al. (2023), In-memory factorization of holographic perceptual
        representations.
    """

    active: float | None = bounded(None, 1e-3, float("inf"))
    noise: float = bounded(0.22, 0, 8)

    def activation(self, key: Array, cosines: Weights, size: Size) -> Weights:
        z = cosines * size.dim**0.5 + self.noise * jax.random.normal(key, cosines.shape, "f")
        return jnp.where(z > self._threshold(len(z), size), z, 0)

    def _threshold(self, items: int, size: Size) -> Array:
        usual = max(2, min(size.dim**0.5 / 4, 24 / max(len(size.items) - 1, 1)))
        return -ndtri(jnp.minimum((usual if self.active is None else self.active) / items, 0.5))

    def _on_signs(self, codebook: Array, size: Size) -> resonators.Layer:
        return resonators.stochastic(codebook, self._threshold(len(codebook), size), self.noise)


@pytree
class Attention(Method):
    """Weigh the items by a softmax: estimate = X softmax(β Xᵀ u / dim).

    Attributes:
        beta: The inverse temperature. By default 0.3 √(dim · combinations of the other factors),
            at least 100: just enough for the search to leave the mean of all items.

    References:
        Yeung, Poduval and Imani (2024), Self-attention based semantic decomposition in vector
        symbolic architectures.
    """

    beta: float | None = bounded(None, 0, 1e30)
    similarity = staticmethod(dot_product)
    saturation = staticmethod(identity)
    start = staticmethod(uniform)

    def activation(self, key: Array, dots: Weights, codebook: Codebook, size: Size) -> Weights:
        usual = max(0.3 * (size.dim * size.search_space / len(dots)) ** 0.5, 100)
        return jax.nn.softmax(
            (usual if self.beta is None else self.beta) * dots / codebook.shape[1]
        )


@pytree
class BlockCodes(Method):
    """The factorizer for sparse block codes, whose estimates are blocks that each sum to 1.

    An item's similarity is 1 - ‖u - item‖∞, which is the least value of u at the item's ones. Those
    under a threshold are set to zero. If none is left, items drawn at random get equal weights. A
    winner above `sure` is kept alone. In other spaces the similarity is the cosine.

    Attributes:
        threshold: By default just under 1 over the number of products of drawn items. In other
            spaces it counts standard deviations of a chance similarity, by default 3.5.
        drawn: How many items are drawn. By default so many that the threshold is passed
            by chance 4 / blocks times as often, or in other spaces half of `Size.room`.
        sure: The similarity from which a winner is kept alone.

    References:
        Hersche et al. (2024), Factorizers for distributed sparse block codes.
    """

    threshold: float | None = bounded(None, 0, 1e6)
    drawn: float | None = bounded(None, 0, 1e30)
    sure: float = bounded(0.9, 0, 1)
    saturation = staticmethod(identity)
    start = staticmethod(uniform)
    _lanes: ClassVar[int] = 8

    def similarity(self, key: Array, codebook: Codebook, unbound: Vector, size: Size) -> Weights:
        if not size.block:
            return cosine(key, codebook, unbound)
        # Vectors come as each block's spectrum without its sum. The first bin tells a one's place.
        spectra = jnp.pad(unbound.reshape(-1, size.block // 2), ((0, 0), (1, 0)), constant_values=1)
        places = jnp.round(-size.block * phases.turns(codebook[:, :: size.block // 2].T))
        places = (places + size.block * (places < 0)).astype(jnp.int32)
        # Positive floats are ordered as their bits, of which XLA finds the least much sooner.
        blocks = jnp.maximum(jnp.fft.irfft(spectra, size.block), 0).view(jnp.int32)
        return jax.vmap(gather)(blocks, places).min(0).view(jnp.float32)

    def activation(self, key: Array, similarities: Weights, size: Size) -> Weights:
        threshold, count = self._settings(len(similarities), size)
        drawn, top = _drawn(key, len(similarities), count), similarities.max()
        passed = (similarities > threshold) & ((top < self.sure) | (similarities == top))
        weights = jnp.where(passed.any(), jnp.where(passed, similarities, 0), drawn)
        return weights / weights.sum()

    def _settings(self, items: int, size: Size) -> tuple[Any, Any]:
        unit, threshold, drawn = size.dim**-0.5, 3.5, min(size.room, items) / 2
        if size.block:
            counts, blocks = np.arange(1.0, items + 1), size.dim // (size.block // 2 * 2)
            products = counts ** max(len(size.items) - 1, 1)
            # The chance that those products put something on all the ones of an item.
            hit = (-np.expm1(-products / size.block)) ** blocks
            # Under a threshold that a flat block passes, a search can rest and never draw again.
            fits = (items * hit * blocks <= 4 * counts) & (products <= 0.97 * size.block)
            few = max(fits.cumprod().sum() - 1, 0)
            unit, threshold, drawn = 1, 0.98 / products[few], counts[few]
        threshold = threshold if self.threshold is None else self.threshold
        return unit * threshold, drawn if self.drawn is None else self.drawn


@pytree
class Residue(Method):
    """The classic network with complex coefficients, X X†, as used to decode residue numbers.

    Factors can then turn by any phases that cancel, so items are read out by modulus.

    References:
        Kymn et al. (2023), Computing with residue numbers in high-dimensional representation.
    """

    def similarity(self, key: Array, codebook: Codebook, unbound: Vector) -> Array:
        if not jnp.iscomplexobj(codebook):
            raise InputError("the residue method needs a space of phasors, such as FHRR")
        return cosine(key, codebook, unbound) + 1j * cosine(key, codebook, -1j * unbound)


def _drawn(key: Array, items: int, count: Any) -> Array:
    """A mask of so many items, at least one: those with the least lots, found by bisection."""
    lots = (noise.words(jax.random.bits(key, dtype=jnp.uint32), items) >> 8).astype(jnp.int32)

    def refine(level: Array, done: Array) -> Array:
        higher = level + (jnp.int32(2**23) >> jnp.int32(done))
        return jnp.where((lots < higher).sum() < count, higher, level)

    return lots <= jnp.maximum(driver.repeat(refine, jnp.int32(0), 24), lots.min())
