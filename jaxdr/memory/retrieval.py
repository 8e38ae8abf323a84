"""How a modern Hopfield network turns scores into weights: softmax, or sparsely."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxdr.core import ArrayLike, InputError, bounded, checks, driver, pytree
from jaxdr.core.arrays import floats
from jaxdr.core.variants import Variants

__all__ = ["RETRIEVALS", "Entmax", "sparsemax"]

type Retrieval = Callable[[Array], Array]
"""A function from scores to weights that sum to 1 along the last axis."""

_ROUNDING, _MOST_STEPS = 3e-7, 64


@pytree
class Entmax:
    """The weights p = max((α - 1) z - τ, 0)^(1 / (α - 1)) of scores z, with τ such that Σ p = 1.

    A score that leads all others by 1 / (α - 1) gets the whole weight, so retrieval is exact.

    Attributes:
        alpha: 2 is sparsemax, and near 1 it is softmax.

    Example:
        >>> [round(p, 3) for p in Entmax()([1.0, 0.0, -2.0]).tolist()]
        [0.831, 0.169, 0.0]

    References:
        Peters, Niculae and Martins (2019), Sparse sequence-to-sequence models. Santos, Niculae,
        McNamee and Martins (2024), Sparse and structured Hopfield networks.
    """

    alpha: float = bounded(1.5, 1.01, 2, traced=False)

    def __call__(self, scores: ArrayLike) -> Float[Array, "... patterns"]:
        scores = checks.real("scores", scores)
        if not scores.ndim or not scores.shape[-1]:
            raise InputError(f"scores must have shape (..., patterns), not {scores.shape}")
        return _entmax(floats(jnp.asarray(scores)), float(self.alpha))


def sparsemax(scores: ArrayLike) -> Float[Array, "... patterns"]:
    """The weights that are nearest to the scores. It is `Entmax(2)`.

    Example:
        >>> sparsemax([1.0, 0.5, -1.0]).tolist()
        [0.75, 0.25, 0.0]

    References:
        Martins and Astudillo (2016), From softmax to sparsemax.
    """
    return Entmax(2)(scores)


@jax.custom_jvp
def _softmax(scores: Array) -> Array:
    return jax.nn.softmax(scores)


@_softmax.defjvp
def _softmax_tangent(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    """It needs the weights alone, where JAX's own keeps the exponentials too."""
    weights = _softmax(*primals)
    return weights, weights * (tangents[0] - (weights * tangents[0]).sum(-1, keepdims=True))


RETRIEVALS = Variants[Retrieval](
    "retrieval", {"softmax": _softmax, "entmax": Entmax(), "sparsemax": sparsemax}
)


@functools.partial(jax.custom_jvp, nondiff_argnums=(1,))
@jax.jit(static_argnums=1)
def _entmax(scores: Array, alpha: float) -> Array:
    """Newton's method on ‖max(x - τ, 0)‖ = 1 in the norm of this order. It needs no sort.

    The norm is convex in τ and falls, so from below the steps never overshoot.
    """
    x, order = (alpha - 1) * (scores - scores.max(-1, keepdims=True)), 1 / (alpha - 1)

    def step(tau: Array, _: Array) -> tuple[Array, Array]:
        excess = jnp.maximum(x - tau, 0)
        total, slope = (_power(excess, n).sum(-1, keepdims=True) for n in (order, order - 1))
        change = total * (1 - total ** (1 - alpha)) / slope
        return tau + change, driver.status_of(converged=~(change > _ROUNDING).any())

    tau = driver.until(step, jnp.full_like(x[..., :1], -1), _MOST_STEPS).value
    weights = _power(jnp.maximum(x - tau, 0), order)
    return weights / weights.sum(-1, keepdims=True)


@_entmax.defjvp
def _entmax_tangent(alpha: float, primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    weights = _entmax(*primals, alpha)
    slopes = jnp.where(weights > 0, _power(jnp.where(weights > 0, weights, 1), 2 - alpha), 0)
    change = slopes * tangents[0]
    return weights, change - slopes / slopes.sum(-1, keepdims=True) * change.sum(-1, keepdims=True)


def _power(x: Array, exponent: float) -> Array:
    """Of numbers that are not negative, with 0 for 0. The usual exponents need no logarithm."""
    if exponent == 0:
        return (x > 0).astype(x.dtype)
    return jnp.sqrt(x) if exponent == 0.5 else x ** (exponent if exponent % 1 else int(exponent))
