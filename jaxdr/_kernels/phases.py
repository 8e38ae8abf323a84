"""Complex numbers of modulus 1."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array


@jax.custom_jvp
def from_phases(phases: Array) -> Array:
    """Complex numbers of modulus 1."""
    return jax.lax.complex(cos(phases), cos(phases, quarters=1))


@from_phases.defjvp
def _turned(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    waves, (change,) = from_phases(*primals), tangents
    return waves, jax.lax.complex(-waves.imag * change, waves.real * change)


def cos(phases: Array, quarters: int | Array = 0) -> Array:
    """The cosine of phases less so many quarter turns, to about 2e-7.

    XLA's own calls the C library for each element on a CPU. This polynomial vectorizes.
    """
    turns = phases / (2 * jnp.pi) - quarters / 4
    angle = 2 * jnp.pi * (0.25 - jnp.abs(turns - jnp.round(turns)))
    series = jnp.zeros_like(angle)
    for power in range(13, 0, -2):
        series = 1 / math.factorial(power) - angle * angle * series
    return angle * series


def turns(x: Array) -> Array:
    """The phase in turns, from -1/2 to 1/2, to about 3e-4. Unlike `jnp.angle` it vectorizes."""
    real, imaginary = jnp.abs(x.real), jnp.abs(x.imag)
    ratio = jnp.minimum(real, imaginary) / jnp.maximum(jnp.maximum(real, imaginary), 1e-37)
    eighth = ratio / 8 + ratio * (1 - ratio) * (0.0389 + 0.0106 * ratio)
    quarter = jnp.where(imaginary > real, 0.25 - eighth, eighth)
    half = jnp.where(x.real < 0, 0.5 - quarter, quarter)
    return jnp.where(x.imag < 0, -half, half)


def unit_modulus(x: Array) -> Array:
    """Keep only the phase of each element; zero stays zero."""
    return x / jnp.abs(jnp.where(x == 0, 1, x))


def nearest(x: Array) -> Array:
    """As `unit_modulus` for numbers of moderate size, but in real arithmetic; zero becomes 1."""
    square = x.real**2 + x.imag**2
    scale = jax.lax.rsqrt(jnp.where(square == 0, 1, square))
    return jax.lax.complex(jnp.where(square == 0, 1, x.real * scale), x.imag * scale)


def unbind(bound: Array, others: Sequence[Array]) -> Array:
    """Multiply by the conjugates of `others`. All are real parts followed by imaginary ones."""
    real, imaginary = jnp.split(bound, 2)
    for other in others:
        c, s = jnp.split(other, 2)
        real, imaginary = real * c + imaginary * s, imaginary * c - real * s
    return jnp.concatenate([real, imaginary])
