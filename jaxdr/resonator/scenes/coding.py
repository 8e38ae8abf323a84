"""Images as FHRR vectors, in which a shift of the image is a binding."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from jaxdr.core import ArrayLike, InputError, checks, dot, printing
from jaxdr.resonator.scenes import world
from jaxdr.resonator.scenes.world import Model

# 8-bit images reach far beyond this, and noisy ones from 0 to 1 do not.
_BRIGHTEST = 16


@printing.readable()
class Codebooks(NamedTuple):
    """The factors of an upright object: its vector is the binding of one row of each."""

    template: Complex[Array, "templates dim"]
    colour: Complex[Array, "colours dim"]
    x: Complex[Array, "width dim"]
    y: Complex[Array, "height dim"]


def encode(model: Model, images: ArrayLike) -> Complex[Array, "... dim"]:
    """The vector Σ I(x, y, c) C_c ⊙ H^x ⊙ V^y of each image.

    H and V hold random roots of unity, so each element is a Fourier coefficient of the image, with
    the channels mixed by C. One FFT gives them all.

    Args:
        model: The code.
        images: Shape (..., height, width, channels), from 0 for the background to 1, give or take
            noise.

    Returns:
        A vector of `model.space` for each image.

    Example:
        >>> dot = resonator.scenes.model(key, [[[1.0]]], shape=(8, 8), dim=512)
        >>> encode(dot, jnp.zeros((2, 8, 8, 3))).shape
        (2, 512)

    References:
        Frady, Kent, Olshausen and Sommer (2020), Resonator networks, 1.
    """
    images = checks.array("images", images)
    wanted = (*world.check(model).shape, len(model.channels))
    if images.shape[-3:] != wanted or images.dtype.kind == "c":
        raise InputError(
            "images must be real, of shape (..., {}, {}, {}), ".format(*wanted)
            + f"not {images.dtype} of shape {images.shape}"
        )
    if checks.is_concrete(images):
        values = np.asarray(images)
        if np.max(values, where=np.isfinite(values), initial=0) > _BRIGHTEST:
            raise InputError("images must hold values from 0 to 1; divide 8-bit images by 255")
    return _encode(model, images)


def decode(model: Model, vectors: Complex[Array, "... dim"]) -> Array:
    """The image that gives each vector, in least squares. What the code does not measure is 0."""
    return _decode(model, world.check(model).space.check("vectors", vectors))


def codebooks(model: Model) -> Codebooks:
    """The vectors of the templates at the origin, of the colours, and of whole-pixel shifts."""
    return _codebooks(world.check(model))


def unmeasured(model: Model, planes: Float[Array, "channels height width"]) -> Array:
    """The part of an image that leaves no trace in its vector."""
    return jnp.fft.irfft2((model.blind * jnp.fft.rfft2(planes)).sum(1), model.shape)


def at_origin(model: Model) -> Float[Array, "templates height width"]:
    """Each template as a scene, with its centre on pixel (0, 0)."""
    side = model.templates.shape[-1]
    rows, columns = ((np.arange(side) - side // 2) % size for size in model.shape)
    blank = jnp.zeros((len(model.templates), *model.shape), jnp.float32)
    return blank.at[:, rows[:, None], columns].add(model.templates)


@jax.jit
def _encode(model: Model, images: Any) -> Array:
    spectra = jnp.fft.fft2(images.astype(jnp.float32), axes=(-3, -2))
    rows, columns = model.frequencies
    samples = spectra[..., rows, columns, :]
    return functools.reduce(jnp.add, (samples[..., c] * x for c, x in enumerate(model.channels)))


@jax.jit
def _decode(model: Model, vectors: Array) -> Array:
    rows, columns = model.frequencies
    spectra = jnp.zeros((*vectors.shape[:-1], *model.shape, len(model.channels)), jnp.complex64)
    shares = vectors.astype(jnp.complex64)[..., None] * model.duals
    return 2 * jnp.fft.ifft2(spectra.at[..., rows, columns, :].add(shares), axes=(-3, -2)).real


@jax.jit
def _codebooks(model: Model) -> Codebooks:
    rows, columns = model.frequencies
    y, x = (
        jnp.exp(-2j * jnp.pi * (jnp.arange(size)[:, None] * roots % size) / size)
        for size, roots in zip(model.shape, model.frequencies, strict=True)
    )
    colour = dot(model.colours, model.channels)
    return Codebooks(jnp.fft.fft2(at_origin(model))[:, rows, columns], colour, x, y)
