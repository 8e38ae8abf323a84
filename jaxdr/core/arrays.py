"""Small operations on arrays that every model needs."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy.typing as npt
from jax import lax
from jaxtyping import Array

type ArrayLike = Array | npt.ArrayLike
"""An array of JAX, NumPy, PyTorch, SciPy or pandas, or nested lists."""
type Scalar = float | Array
"""A number, which may be traced."""


def dot(a: Array, b: Array) -> Array:
    """`a @ b` in full float32 or complex64, where an accelerator would round the factors.

    It is exact for whole numbers below 2^24, so integers and booleans cannot overflow.

    Example:
        >>> float(dot(jnp.ones(1000, jnp.int8), jnp.ones(1000, jnp.int8)))
        1000.0
    """
    dtype = jnp.complex64 if jnp.iscomplexobj(a) or jnp.iscomplexobj(b) else jnp.float32
    return jnp.matmul(a.astype(dtype), b.astype(dtype), precision="highest")


def pad(x: Array, multiple: int = 32, value: float = 0, axis: int = -1) -> Array:
    """Lengthen an axis to a multiple of `multiple`."""
    widths = [(0, 0)] * x.ndim
    widths[axis] = (0, -x.shape[axis] % multiple)
    return jnp.pad(x, widths, constant_values=value) if widths[axis][1] else x


def spoil(vectors: Array, invalid: Array) -> Array:
    """NaN in place of the `invalid` vectors, for input that was traced and so went unchecked."""
    return jnp.where(invalid[..., None], jnp.nan, floats(vectors))


def whole(x: Array) -> bool:
    """Whether `x` holds integers or booleans."""
    return not jnp.issubdtype(x.dtype, jnp.inexact)


def floats(x: Array) -> Array:
    """The same values as float32, unless they are complex or wider already."""
    return x.astype(jnp.promote_types(x.dtype, jnp.float32))


def row(x: Array, i: Array) -> Array:
    """`x[..., i, :]` for a traced index in range. An axis of length 1 broadcasts."""
    return lax.dynamic_index_in_dim(x, i, x.ndim - 2, False, allow_negative_indices=False)


def planar(x: Array) -> Array:
    """Real parts followed by imaginary parts."""
    return jnp.concatenate([jnp.real(x), jnp.imag(x)], axis=-1)


def from_planar(x: Array) -> Array:
    """Undo `planar`."""
    return lax.complex(*jnp.split(x, 2, -1))


def as_real(x: Array) -> Array:
    """Complex vectors in their `planar` form, and real ones as they are."""
    return planar(x) if jnp.iscomplexobj(x) else x


def squared(x: Array) -> Array:
    """The squared size of each element."""
    return floats(x.real) ** 2 + floats(x.imag) ** 2 if jnp.iscomplexobj(x) else floats(x) ** 2


def unit_length(x: Array) -> Array:
    """Vectors scaled to length 1; a zero vector stays zero."""
    square = (rescale(x) ** 2).sum(-1, keepdims=True)
    # Halving both sides is exact, and keeps XLA from writing out the rescaled vectors for two uses.
    return rescale(x, 0.5) / (0.5 * jnp.sqrt(jnp.where(square == 0, 1, square)))


def rescale(x: Array, size: float = 1.0) -> Array:
    """Floats scaled by a power of two, exactly, so that their squares cannot overflow or vanish."""
    if whole(x):
        return size * floats(x)
    x = floats(x)
    _, exponent = jnp.frexp(jax.lax.stop_gradient(jnp.abs(x).max(-1, keepdims=True)))
    return x * jnp.ldexp(jnp.asarray(size, x.dtype), -jnp.clip(exponent, -120, 120))


def rescaled(x: Any) -> Any:
    """Vectors whose largest element has size 1."""
    return x / (abs(x).max(-1, keepdims=True) + 1e-37)


def unit(x: Any) -> Any:
    """Vectors of moderate size, at length 1. Rounding error stays small."""
    return x / ((abs(x) ** 2).sum(-1, keepdims=True) + 1e-13) ** 0.5


def gather(rows: Array, indices: Array) -> Array:
    """Rows by indices that are known to be in range."""
    return rows.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)
