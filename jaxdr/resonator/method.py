"""What a resonator method is: plain float functions that update one factor from the others."""

import dataclasses
import math
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Inexact, PRNGKeyArray

from jaxdr._kernels import phases
from jaxdr._kernels.resonators import Layer
from jaxdr.core import dot, pytree, static
from jaxdr.core.arrays import as_real, from_planar
from jaxdr.core.pytrees import hook

Codebook = Inexact[Array, "items dim"]
Vector = Inexact[Array, " dim"]
Weights = Float[Array, " items"]


class Size(NamedTuple):
    """The size of a problem, from which settings follow.

    Attributes:
        dim: Real numbers in a vector; a phasor has two.
        items: The number of items in each codebook.
        block: The length of a block in sparse block codes, and else 0.
    """

    dim: int
    items: tuple[int, ...]
    block: int = 0

    @property
    def search_space(self) -> int:
        """The number of combinations."""
        return math.prod(self.items)

    @property
    def room(self) -> float:
        """How many items each estimate can superpose before crosstalk matches the signal."""
        return self.dim ** (1 / max(len(self.items) - 1, 1))


def dot_product(key: PRNGKeyArray, codebook: Codebook, unbound: Vector) -> Weights:
    """The real part of X† u."""
    return dot(as_real(unbound), as_real(codebook).T)


def cosine(key: PRNGKeyArray, codebook: Codebook, unbound: Vector) -> Weights:
    """`dot_product` over the lengths of u and of an exact item."""
    squares = (as_real(unbound) ** 2).sum() * len(unbound)
    return dot_product(key, codebook, unbound) / jnp.sqrt(jnp.maximum(squares, 1e-37))


def weighted_sum(key: PRNGKeyArray, codebook: Codebook, weights: Weights) -> Vector:
    """X w."""
    total = dot(weights.real, as_real(codebook))
    total = from_planar(total) if jnp.iscomplexobj(codebook) else total
    return (
        total + 1j * weighted_sum(key, codebook, weights.imag)
        if jnp.iscomplexobj(weights)
        else total
    )


def sign(key: PRNGKeyArray, estimate: Vector) -> Vector:
    """The sign or the phase of each element. That of 0 is +1."""
    return (
        phases.nearest(estimate) if jnp.iscomplexobj(estimate) else jnp.where(estimate < 0, -1.0, 1)
    )


def identity(key: PRNGKeyArray, x: Array) -> Array:
    """No change."""
    return x


def ones(key: PRNGKeyArray, codebook: Codebook) -> Weights:
    """A weight of 1 for each item."""
    return jnp.ones(len(codebook), jnp.float32)


def uniform(key: PRNGKeyArray, codebook: Codebook) -> Weights:
    """Equal weights that sum to 1."""
    return ones(key, codebook) / len(codebook)


class Method:
    """The hooks of `Custom`, for a subclass to replace. Subclasses are pytrees."""

    similarity: Callable = staticmethod(cosine)
    activation: Callable = staticmethod(identity)
    projection: Callable = staticmethod(weighted_sum)
    saturation: Callable = staticmethod(sign)
    device: Callable = staticmethod(identity)
    start: Callable = staticmethod(ones)
    state: Callable | None = None
    searches: bool = True
    synchronous: bool = False
    _checked: ClassVar[bool] = False  # Whether a final check improves the network's guess.
    _lanes: ClassVar[int] = 32

    def _on_signs(self, codebook: Array, size: Size) -> Layer | None:
        """The same rule in integers, if there is a kernel for it."""
        return None


@pytree
class Custom(Method):
    """Your own resonator, from plain functions of one query and one factor.

    With X the factor's codebook and u the query unbound by the other estimates, a sweep sets

        estimate = saturation(projection(X, activation(similarity(X, u))))

    Vectors are float32 signs, or complex64 in a space of phasors. Each hook takes a fresh PRNG key
    first. Its parameters with defaults are the method's settings, which `with_settings` changes
    and a sweep can vary. It gets any further parameter that is called `size` (a `Size`), or in a
    sweep `codebook`, `others` (the product of the other estimates) or `sweep` (its number).

    Args:
        similarity: `(key, codebook, unbound) -> a number for each item`; by default the cosines.
        activation: `(key, similarities) -> weights`. With `state` it is
            `(key, similarities, state) -> (weights, state)`.
        projection: `(key, codebook, weights) -> vector`; by default the weighted sum.
        saturation: `(key, vector) -> estimate`; by default the sign or the phase.
        device: `(key, codebook) -> the codebook as it is stored`, with noise or few bits. It runs
            once in a call. A pair gives the similarity and the projection a copy each.
        start: `(key, codebook) -> the first weights`; by default ones.
        state: `(key, codebook) -> what the activation keeps between sweeps`, any pytree.
        searches: End once the leading items of the exact codebooks bind to the query. With False,
            end at a fixed point or in a cycle.
        synchronous: Update all factors from the last sweep's estimates, not in turn.

    Example:
        >>> def sparse(key, similarities, threshold=0.03):
        ...     noisy = similarities + 0.01 * jax.random.normal(key, similarities.shape)
        ...     return jnp.where(noisy > threshold, noisy, 0)
        >>> space = vsa.MAP(1024)
        >>> books, queries, truth = resonator.random_problems(key, space, [100, 100, 100], 4)
        >>> mine = Custom(activation=sparse)
        >>> result = resonator.factorize(key, space, books, queries, method=mine)
        >>> bool((result.indices == truth).all())
        True
    """

    _: dataclasses.KW_ONLY
    similarity: Callable = hook(cosine)
    activation: Callable = hook(identity)
    projection: Callable = hook(weighted_sum)
    saturation: Callable = hook(sign)
    device: Callable = hook(identity)
    start: Callable = hook(ones)
    state: Callable | None = hook(None)
    searches: bool = static(default=True)
    synchronous: bool = static(default=False)
