"""Whole powers, by binding again and again."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxdr.core import checks
from jaxdr.core.errors import InputError
from jaxdr.vsa.sums import saturated, spoil

if TYPE_CHECKING:
    from jaxdr.vsa.space import Space, Vectors


def whole_power(space: "Space", x: "Vectors", exponent: Array) -> "Vectors":
    """`bind(x, x, ...)`; of the inverse for a negative exponent, and the identity for 0."""
    if not checks.is_concrete(exponent):
        counts = exponent.astype(jnp.int32)
        return spoil(_repeat(space, x, counts, None), (counts != exponent)[..., 0])
    values = np.asarray(exponent, float)
    if (values % 1 != 0).any():
        raise InputError(f"{type(space).__name__} has no fractional powers; use FHRR or HRR")
    checks.within("exponent", values, -checks.MAX_COUNT, checks.MAX_COUNT)
    if (values == 0).any():
        space.identity()  # These raise where there is none.
    if (values < 0).any():
        space.inverse(x)
    length = int(np.abs(values).max(initial=0)).bit_length()
    power = _repeat(space, x, values.astype(np.int32), length)
    return whole_power(space, x.astype(float), exponent) if saturated(power) else power


@jax.jit(static_argnums=(0, 3))
def _repeat(space: "Space", x: "Vectors", exponent: Array, length: int | None) -> "Vectors":
    """`length` is the number of binary digits of the exponents, if it is known."""
    counts = jnp.abs(exponent)
    x = jnp.where(exponent < 0, _or_nan(space._inverse, x), x)
    while (grown := jax.eval_shape(space._bind, x, x).dtype) != x.dtype:
        x = x.astype(grown)

    def square(i: Array, power: "Vectors") -> "Vectors":
        digits = counts >> (last - i)
        twice = jnp.where(digits > 1, space._bind(power, power), power)
        return jnp.where((digits > 1) & (digits % 2 == 1), space._bind(twice, x), twice)

    def extend(i: Array, power: "Vectors") -> "Vectors":
        return jnp.where(i < counts, space._bind(power, x), power)

    if space.is_commutative:
        last = 30 if length is None else length - 1
        power = jax.lax.fori_loop(1, last + 1, square, x)
    else:  # Binding may not be associative.
        power = jax.lax.fori_loop(
            1, counts.max(initial=0) if length is None else 2**length - 1, extend, x
        )
    return jnp.where(exponent == 0, _or_nan(space._identity), power)


def _or_nan(method: Callable[..., Array], *args: Array) -> Array | float:
    try:
        return method(*args)
    except InputError:
        return jnp.nan
