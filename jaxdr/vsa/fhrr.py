"""Fourier holographic reduced representations."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxdr._kernels import ties
from jaxdr._kernels.phases import from_phases, unit_modulus
from jaxdr.core import checks
from jaxdr.core.arrays import floats, squared
from jaxdr.vsa.space import Space, Vectors

# Float32 has phases up to the first to 1e-4, and beyond the second it hardly has them at all.
NEAR_PHASE, FAR_PHASE = 2.0**10, 2.0**20
# A difference of this share of a modulus is rounding.
_ROUNDING = 1e-5


@dataclasses.dataclass(frozen=True)
class FHRR(Space):
    """Complex vectors of modulus 1, bound by multiplying, which adds their phases.

    Example:
        >>> space = FHRR(1024)
        >>> a, b = space.random(key, 2)
        >>> round(float(space.similarity(space.unbind(space.bind(a, b), b), a)), 4)
        1.0

    References:
        Plate (2003), Holographic reduced representation.
    """

    is_complex: ClassVar[bool] = True

    def _random(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Vectors:
        return from_phases(jax.random.uniform(key, shape, jnp.float32, -jnp.pi, jnp.pi))

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        return floats(a) * b

    def _powers(self, a: Vectors, b: Vectors) -> tuple[Array, Array]:
        return squared(a), squared(b)

    def _inverse(self, x: Vectors) -> Vectors:
        return jnp.conj(x)

    def _identity(self) -> Vectors:
        return jnp.ones(self.dim, jnp.complex64)

    def _power(self, x: Vectors, exponent: Array) -> Vectors:
        return (principal_power if is_large(exponent) else _compiled_power)(x, exponent)

    def _normalize(self, x: Vectors, key: PRNGKeyArray | None) -> Vectors:
        return nearest_phasors(x, key)

    def phasors(self, x: Vectors) -> Vectors:
        return x.astype(jnp.complex64)


def principal_power(x: Array, exponent: Array) -> Array:
    """Powers with the phase of `x` taken from -π to π, so that exponents always add.

    Large exponents are worked in NumPy's float64. Under `jit` those beyond float32 give NaN.
    """
    if is_large(exponent) and checks.is_concrete(x):
        base, exact = np.asarray(x, complex), np.asarray(exponent, float)
        moduli = np.where(np.abs(np.abs(base) - 1) < _ROUNDING, 1, np.abs(base))
        return jnp.asarray(moduli**exact * np.exp(1j * np.angle(base) * exact))
    x, times = floats(x), floats(exponent)
    unit = (jnp.abs(times) > NEAR_PHASE) & (jnp.abs(jnp.abs(x) - 1) < _ROUNDING)
    powers = jnp.where(unit, 1, jnp.abs(x)) ** times * from_phases(jnp.angle(x) * times)
    return jnp.where(jnp.abs(times) > FAR_PHASE, jnp.nan, powers)


def is_large(exponent: Array) -> bool:
    """Whether an exponent is known to be too large for phases in float32."""
    known = checks.is_concrete(exponent)
    return known and np.abs(np.asarray(exponent, float)).max(initial=0) > NEAR_PHASE


def nearest_phasors(x: Array, key: PRNGKeyArray | None) -> Array:
    """The phase of each element, and a random one where terms have cancelled."""
    x = x.astype(jnp.promote_types(x.dtype, jnp.complex64))
    tied = cancelled(x)
    return jax.lax.cond(
        tied.any(), lambda: unit_modulus(redraw(x, tied, key)), lambda: unit_modulus(x)
    )


def cancelled(x: Array) -> Array:
    """The elements that are zero, but for rounding."""
    sizes = jnp.abs(x.real) + jnp.abs(x.imag)
    typical = sizes.mean(-1, keepdims=True)
    return sizes <= jnp.where(jnp.isfinite(typical), _ROUNDING * typical, 0)


def redraw(x: Array, tied: Array, key: PRNGKeyArray | None) -> Array:
    """Put random phasors in place of the `tied` elements."""
    # No root of unity lies on the line between the two sides.
    sides = jnp.where(tied, 0, jnp.sign(x.real + 0.37 * x.imag))
    return jnp.where(tied, from_phases(2 * jnp.pi * ties.uniform(sides, key)), x)


_compiled_power = jax.jit(principal_power)
