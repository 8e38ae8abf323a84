"""Sums and products in which no integer wraps.

A result widens, or becomes a float, wherever its type is free to change. Where a loop must be able
to carry it, it saturates, and a direct call is then repeated in floats.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from jaxdr._kernels import backend, bits
from jaxdr.core import checks
from jaxdr.core.arrays import floats, pad, rescale, whole


def widen(x: Array, terms: int = 1) -> Array:
    """The same values in int32 if a sum of so many of them must fit there, and else as floats."""
    if not whole(x):
        return floats(x)
    return x.astype(jnp.int32 if terms * _largest(x) <= 2**31 else float)


def product(a: Array, b: Array) -> Array:
    """`a * b`; of integers, in the narrowest of int16, int32 and float that must hold it."""
    if not (whole(a) and whole(b)):
        return a * b
    most = _largest(a) * _largest(b)
    dtype = jnp.int16 if most < 2**15 else jnp.int32 if most < 2**31 else float
    return a.astype(dtype) * b.astype(dtype)


def saturate(wide: Array, dtype: Any, wrapped: Array | None = None) -> Array:
    """Values in a narrower type of integers, whose limits stand for all that lies beyond them.

    Where `wide` is a float, and so is rounded, `wrapped` gives the digits that it lacks.
    """
    top = jnp.iinfo(dtype).max
    if whole(wide):
        return jnp.clip(wide, -top, top).astype(dtype)
    digits = wide.astype(dtype) if wrapped is None else wrapped
    limits = jnp.where(wide < 0, -top, top).astype(dtype)
    return jnp.where(jnp.abs(wide) < 0.9999 * top, digits, limits)


def saturated(x: Array) -> bool:
    """Whether integers are known to have reached the limits of their type."""
    if x.dtype.kind != "i" or not checks.is_concrete(x):
        return False
    values, top = np.asarray(x) if backend.on_cpu() else x, _largest(x) - 1
    return bool(values.min(initial=0) <= -top or values.max(initial=0) >= top)


def fetch(vectors: Array, places: np.ndarray) -> np.ndarray:
    """Some rows, without moving the rest off an accelerator."""
    if backend.on_cpu():
        return np.asarray(vectors).take(places, -2)
    with jax.core.eval_context():
        return np.asarray(vectors[..., places, :])


def add_up(term: Callable[[Array], Array], count: int, unroll: int) -> Array:
    """The sum of `term(i)` for i below `count`, which is at least 1, as `widen` has it.

    For `sum` over a long axis XLA's CPU backend first writes out every widened term. Here
    `unroll` terms at a time are made and added in registers, ten times faster or more.
    """

    def add(i: Array, total: Array) -> Array:
        return total + widen(term(i), count)

    first = jax.eval_shape(lambda: widen(term(jnp.int32(0)), count))
    return lax.fori_loop(0, count, add, jnp.zeros(first.shape, first.dtype), unroll=unroll)


def are_bytes(a: Array, b: Array) -> bool:
    """Whether both hold int8, in vectors so short that their dot products fit in int32."""
    return a.dtype == b.dtype == jnp.int8 and a.shape[-1] < 2**17


def byte_dots(*pairs: tuple[Array, Array]) -> list[Array]:
    """The dot products along the last axis of two or more pairs of int8 arrays, all broadcast."""
    return bits.totals(*(a.astype(jnp.int32) * b.astype(jnp.int32) for a, b in pairs))


def byte_squares(x: Array) -> Array:
    """The squared lengths of int8 vectors."""
    first, second = byte_dots(*((half, half) for half in jnp.split(pad(x, 2), 2, -1)))
    return first + second


def cosine(a: Array, b: Array, paired: bool = False) -> Array:
    """Cosines along the last axis, for all pairs or for counterparts."""
    small = are_bytes(a, b)
    if not small:
        a, b = rescale(a), rescale(b)
    against_b = a if paired else jnp.expand_dims(a, range(a.ndim - 1, a.ndim + b.ndim - 2))
    if small and (paired or a.shape[-1] in (a.size, b.size)):
        dots, *squares = byte_dots((against_b, b), (against_b, against_b), (b, b))
    else:
        squares = [byte_squares(x) if small else (x * x).sum(-1) for x in (against_b, b)]
        total = jnp.int32 if small else None
        dots = (
            (a * b).sum(-1)
            if paired
            else jnp.inner(a, b, precision="highest", preferred_element_type=total)
        )
    product = floats(squares[0]) * floats(squares[1])
    # The outer `where` keeps XLA from its rounded reciprocal root, so equal cosines stay equal.
    return dots / jnp.where(product == 0, 1, jnp.sqrt(jnp.where(product == 0, 1, product)))


def _largest(x: Array) -> int:
    """A bound on the size of integers of this type."""
    return 1 if x.dtype == bool else 1 << (8 * x.dtype.itemsize - (x.dtype.kind == "i"))
