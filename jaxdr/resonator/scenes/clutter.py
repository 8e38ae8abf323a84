"""What an object must explain when the rest of the image is not white noise.

Enough faint letters can tile a photograph, a grey background or the edges of a letter in another
font, and each explains more than white noise would. But each also leaves much around it
unexplained, and fits little better there than anywhere else.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxdr.core import dot
from jaxdr.resonator.scenes.fitting import Planes

Image = Float[Array, "height width"]

# An object must explain this many times what it leaves within `_REACH` pixels of its ink,
_GAIN, _REACH = 1.5, 3
# and this share of its own energy, which it does not if others hide it.
_VISIBLE = 0.4
# The median of the square of a standard normal number.
_MEDIAN_SQUARE = 0.455
_BLOCKS_ON_A_SIDE, _SAMPLES_ON_A_SIDE = 7, 24


class Clutter(NamedTuple):
    """What an image holds beside its objects.

    Attributes:
        seen: Whether it is more than white noise.
        background: The level of each channel.
        noise: The variance of the part that is white.
    """

    seen: Bool[Array, ""]
    background: Float[Array, "channels 1 1"]
    noise: Float[Array, ""]


def none(image: Planes) -> Clutter:
    """No clutter."""
    return Clutter(jnp.bool(False), jnp.zeros_like(image[:, :1, :1]), jnp.float32(0))


def measure(image: Planes, residual: Planes, cost: Array, seen: Array) -> Clutter:
    """The clutter in what objects leave of an image. They `cost` so many variances of the residual.

    Neighbouring pixels are unrelated in white noise, and in little else. But objects may also have
    soaked up a background, which would explain the image as well as they do.
    """
    error, flat = (residual**2).sum(), image.var((1, 2)).sum() * image[0].size
    neighbours = jnp.stack([jnp.roll(residual, 1, axis) for axis in (1, 2)])
    related = abs((residual * neighbours).sum((1, 2, 3))).max()
    seen |= (related > 5 * error / image.size**0.5) | (flat < error * (1 + cost / image.size))
    noise = _typical(((residual - neighbours) ** 2).mean(1)).min() / 2
    background = jnp.where(seen, _typical(residual), 0)[:, None, None]
    return Clutter(seen, background, noise)


def misfit(clutter: Clutter, ink: Image, residual: Planes) -> Float[Array, ""]:
    """The price of an object, from what is left around some ink, less noise."""
    down, across = (jnp.asarray(_apart(size) <= _REACH) for size in ink.shape)
    near = dot(dot(down, ink > 0.2 * ink.max()), across) > 0
    numbers = near.sum() * len(residual)
    white = clutter.noise * (numbers + 4 * jnp.sqrt(2 * numbers))
    return _GAIN * ((near * residual**2).sum() - white)


def price(
    clutter: Clutter, ink: Image, colour: Array, residual: Planes, surprise: Array
) -> Float[Array, ""]:
    """The error that an object must explain, given its channels and the residual that it leaves."""
    # What the object would explain by chance, at a typical place.
    grey = (colour[:, None, None] * residual).sum(0)
    dots = jnp.fft.irfft2(jnp.fft.rfft2(grey) * jnp.fft.rfft2(ink).conj(), ink.shape)
    rows, columns = (-(-size // _SAMPLES_ON_A_SIDE) for size in ink.shape)
    energy = jnp.maximum((ink**2).sum() * (colour**2).sum(), 1e-9)
    chance = jnp.median(dots[::rows, ::columns] ** 2) / _MEDIAN_SQUARE / energy
    return jnp.stack([misfit(clutter, ink, residual), surprise * chance, _VISIBLE * energy]).max()


def _typical(images: Float[Array, "count height width"]) -> Float[Array, " count"]:
    """The median of the means of blocks: an object sways few blocks, and noise no mean."""
    blocks = _BLOCKS_ON_A_SIDE
    rows, columns = (size // blocks for size in images.shape[1:])
    tiles = images[:, : blocks * rows, : blocks * columns].reshape(
        -1, blocks, rows, blocks, columns
    )
    return jnp.median(tiles.mean((2, 4)), (1, 2))


def _apart(size: int) -> np.ndarray:
    """The distance between any two places round a cycle."""
    steps = (np.arange(size)[:, None] - np.arange(size)) % size
    return np.minimum(steps, size - steps)
