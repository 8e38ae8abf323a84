"""The published resonators. Each replaces a few hooks of the classic network."""

from collections.abc import Callable
from typing import ClassVar

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri
from jaxtyping import Array

from jaxdr._kernels import resonators
from jaxdr.core import InputError, bounded, pytree, static
from jaxdr.core.arrays import as_real, from_planar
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
    """Keep the similarities above a threshold, and draw items at random when none is.

    This is the factorizer for sparse block codes in its dot-product form, not with the l∞
    similarity. It works in the other spaces too.

    Attributes:
        threshold: In standard deviations of a chance similarity.
        drawn: How many items are drawn, on average; by default half of `Size.room`.

    References:
        Hersche et al. (2023), Factorizers for distributed sparse block codes.
    """

    threshold: float = bounded(3.5, 0, 1e6)
    drawn: float | None = bounded(None, 0, 1e30)
    saturation = staticmethod(identity)
    start = staticmethod(uniform)

    def activation(self, key: Array, cosines: Weights, size: Size) -> Weights:
        share = (size.room / 2 if self.drawn is None else self.drawn) / len(cosines)
        draws = jax.random.uniform(key, cosines.shape, "f")
        drawn = draws <= jnp.maximum(jnp.minimum(share, 0.5), draws.min())
        passed = cosines * size.dim**0.5 > self.threshold
        weights = jnp.where(passed.any(), jnp.where(passed, cosines, 0), drawn)
        return weights / weights.sum()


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
