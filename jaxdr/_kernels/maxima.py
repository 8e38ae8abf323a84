"""The highest scores and their places. On a CPU `max` vectorizes, and `argmax` does not."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxdr.core.arrays import whole


def best(scores: Array, axis: int = -1) -> tuple[Array, Array]:
    """The highest score along an axis, and its place. Of equals the first wins."""
    size, axis = scores.shape[axis], axis % scores.ndim
    if whole(scores):  # The place rides in the low bits of the score.
        shift = (size - 1).bit_length()
        last, bound = (1 << shift) - 1, (1 << (30 - shift)) - 1
        places = lax.broadcasted_iota(jnp.int32, scores.shape, axis)
        top = (jnp.clip(scores, -bound, bound) << shift | (last - places)).max(axis)
        return top >> shift, last - (top & last)
    top, places = scores.max(axis, keepdims=True), lax.broadcasted_iota("f", scores.shape, axis)
    return top.squeeze(axis), jnp.where(scores == top, places, size - 1).min(axis).astype(jnp.int32)


def leaders(scores: Float[Array, "... items"], k: int) -> tuple[Array, Array]:
    """The `k` best, as `lax.top_k` gives them."""
    if k > 3:
        return lax.top_k(scores, k)
    found = []
    for _ in range(k):
        found.append(best(scores))
        scores = jnp.where(
            jnp.arange(scores.shape[-1]) == found[-1][1][..., None], -jnp.inf, scores
        )
    values, places = (jnp.stack(column, -1) for column in zip(*found, strict=True))
    return values, places
