"""Holographic reduced representations, and what all spaces of Gaussian vectors share."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, PRNGKeyArray

from jaxdr._kernels.phases import unit_modulus
from jaxdr.core import InputError, checks
from jaxdr.core.arrays import floats, squared, unit_length
from jaxdr.vsa.fhrr import is_large, nearest_phasors, principal_power
from jaxdr.vsa.space import Space, Vectors


@dataclasses.dataclass(frozen=True)
class Gaussian(Space):
    """Elements are drawn with variance 1 / dim, and a bundle is normalized to length 1."""

    def _random(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Vectors:
        return jax.random.normal(key, shape, jnp.float32) / self.dim**0.5

    def _normalize(self, x: Vectors, key: PRNGKeyArray | None) -> Vectors:
        return unit_length(x)


@dataclasses.dataclass(frozen=True)
class HRR(Gaussian):
    """Gaussian vectors of about unit length, bound by circular convolution.

    The inverse is the involution x[-i]. It is approximate, with a similarity of about 0.71 after
    one unbinding, but stays bounded where the exact inverse would divide by a tiny coefficient.
    For `unitary` vectors it is exact.

    Example:
        >>> HRR(3).bind([1.0, 2.0, 3.0], [0.0, 1.0, 0.0]).round(4).tolist()
        [3.0, 1.0, 2.0]

    References:
        Plate (1995), Holographic reduced representations.
    """

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        return convolve(a, b)

    def _powers(self, a: Vectors, b: Vectors) -> tuple[Array, Array]:
        counts = jnp.where(self._real_bins(), 1, 2)  # The other bins have a mirror image.
        return squared(spectrum(a)) * counts / self.dim, squared(spectrum(b))

    def _inverse(self, x: Vectors) -> Vectors:
        return involution(x)

    def _identity(self) -> Vectors:
        return jax.nn.one_hot(0, self.dim, dtype=jnp.float32)

    def _power(self, x: Vectors, exponent: Array) -> Vectors:
        return (_real_power if is_large(exponent) else _compiled_power)(self, x, exponent)

    def power(self, x: Vectors, exponent: float | Array) -> Vectors:
        """Bind `x` to itself a real number of times.

        A vector whose sum or alternating sum is negative has no real root. That is an error, or
        NaN under `jit`. Of a `unitary` vector those two Fourier coefficients are taken as +1, which
        costs a similarity of at most 4 / dim; with `positive=True` its roots are exact.
        """
        result = super().power(x, exponent)
        if checks.is_concrete(result) and jnp.isnan(result).any():
            checks.finite("x", self.check("x", x))
            raise InputError(
                f"x has no real power {exponent}: its sum or alternating sum is negative, or the "
                "power is beyond float32; use space.unitary(x, positive=True) as the base"
            )
        return result

    def unitary(self, x: Vectors, *, positive: bool = False) -> Vectors:
        """The nearest vector that keeps lengths when bound, and unbinds exactly.

        With `positive` its sum and alternating sum are +1, so it has exact real roots. Any two such
        vectors have a mean dot product of 2 / dim, which adds up in a large bundle.
        """
        return _unitary(self, self.check("x", x), positive)

    def exact_inverse(self, x: Vectors) -> Vectors:
        """The pseudo-inverse. It undoes binding exactly, but magnifies noise."""
        bins = spectrum(self.check("x", x))
        lost = jnp.abs(bins) <= 1e-6 * jnp.abs(bins).max(-1, keepdims=True)
        return jnp.fft.irfft(jnp.where(lost, 0, 1 / jnp.where(lost, 1, bins)), self.dim)

    def protect(self, x: Vectors, times: int = 1) -> Vectors:
        # A rotation is a convolution, so it would move freely among the factors of a product.
        return self.shuffle(x, times)

    def phasors(self, x: Vectors) -> Complex[Array, "... bins"]:
        # A product of several Gaussian spectra has most of its energy in a few bins. Phases alone
        # weigh all bins equally, so chance similarities are as small as in FHRR.
        return unit_modulus(spectrum(x)).astype(jnp.complex64)

    def _real_bins(self) -> Array:
        return 2 * jnp.arange(self.dim // 2 + 1) % self.dim == 0


def _real_power(space: HRR, x: Vectors, exponent: Array) -> Vectors:
    bins = spectrum(x)
    rootless = (exponent % 1 != 0) & space._real_bins() & (bins.real < 0)
    unitary = (jnp.abs(jnp.abs(bins) - 1) < 1e-3).all(-1, keepdims=True) & (space.dim >= 16)
    powers = jnp.where(rootless, jnp.where(unitary, 1, jnp.nan), principal_power(bins, exponent))
    return jnp.fft.irfft(powers, space.dim)


_compiled_power = jax.jit(_real_power, static_argnums=0)


@jax.jit(static_argnums=(0, 2))
def _unitary(space: HRR, x: Vectors, positive: bool) -> Vectors:
    bins = nearest_phasors(spectrum(x), None)
    signs = 1 if positive else jnp.sign(bins.real)
    return jnp.fft.irfft(jnp.where(space._real_bins(), signs, bins), space.dim)


def spectrum(x: Array) -> Array:
    """The Fourier transform of real vectors, without its mirrored half."""
    return jnp.fft.rfft(floats(x))


def convolve(a: Array, b: Array) -> Array:
    """Circular convolution along the last axis."""
    return jnp.fft.irfft(spectrum(a) * spectrum(b), a.shape[-1])


def involution(x: Array) -> Array:
    """x[-i] along the last axis: convolving with it correlates with x."""
    return jnp.roll(jnp.flip(x, -1), 1, -1)
