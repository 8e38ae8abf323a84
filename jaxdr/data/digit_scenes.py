"""Pictures of one to three handwritten digits, each with a colour and a place."""

from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxdr.core import ArrayLike, InputError, checks
from jaxdr.data import digits
from jaxdr.data.labelled import read_labelled
from jaxdr.resonator.scenes.world import COLOURS

__all__ = ["FACTORS", "Handwriting", "Scenes", "draw", "handwriting"]

FACTORS = {
    "digit": tuple("0123456789"),
    "colour": tuple(COLOURS),
    "row": ("top", "middle", "bottom"),
    "column": ("left", "centre", "right"),
}
"""The names of each factor's items."""
SIZES = tuple(map(len, FACTORS.values()))
MOST = 3
_PLACES, _MNIST = 9, 28


class Handwriting(NamedTuple):
    """Square images of single digits, from 0 (paper) to 1 (ink), and the digit of each."""

    images: Float[Array, "examples side side"]
    labels: Int[Array, " examples"]


class Scenes(NamedTuple):
    """Pictures, the `FACTORS` of three objects in each, and which of those are present."""

    images: Float[Array, "scenes height width 3"]
    indices: Int[Array, "scenes objects factors"]
    present: Bool[Array, "scenes objects"]


def handwriting(path: str | Path | None = None) -> tuple[Handwriting, Handwriting]:
    """Digits to train on, and the last quarter of the file to test on.

    Args:
        path: MNIST's images, as published or as a table with labels, of which the middle 24×24
            pixels are halved. By default the 8×8 digits that ship with scikit-learn.
    """
    if path is None:
        images, labels = digits.load_digits(8)
    else:
        rows, names, _ = read_labelled(path)
        if rows.shape[1] != _MNIST**2 or {*names} != {*FACTORS["digit"]}:
            raise InputError(
                f"{path}: must hold images of 28×28 pixels with the labels 0 to 9, not rows of "
                f"{rows.shape[1]} with {len({*names})} different labels"
            )
        middle = rows.reshape(-1, _MNIST, _MNIST)[:, 2:-2, 2:-2].reshape(-1, 12, 2, 12, 2)
        images, labels = np.float32(middle.mean((2, 4)) / rows.max()), names.astype(int)
    cut = len(labels) * 3 // 4
    return Handwriting(images[:cut], labels[:cut]), Handwriting(images[cut:], labels[cut:])  # type: ignore[arg-type]


def draw(
    key: PRNGKeyArray,
    source: Handwriting,
    count: int,
    allowed: Bool[ArrayLike, "digits colours rows columns"] | None = None,
    *,
    distortion: float = 0.0,
) -> Scenes:
    """Draw scenes. Digits lie in different places of a 3×3 grid, and neighbours may touch.

    Args:
        key: Draws the scenes.
        source: The digits to use.
        count: The number of scenes.
        allowed: The combinations that may occur, by default all. Each place must have one.
        distortion: Digits are stretched, slanted and moved at random by about this share.

    Example:
        >>> draw(key, handwriting()[0], 5).images.shape
        (5, 26, 26, 3)
    """
    allowed = np.ones(SIZES, bool) if allowed is None else checks.array("allowed", allowed)
    if allowed.shape != SIZES:
        raise InputError(f"allowed must have shape {SIZES}, not {allowed.shape}")
    return _draw(checks.key(key), source, allowed, distortion, checks.count("count", count))


@jax.jit(static_argnums=4)
def _draw(key: Array, source: Handwriting, allowed: Array, distortion: float, count: int) -> Scenes:
    side, allowed = source.images.shape[-1], allowed.reshape(*SIZES[:2], _PLACES).astype(bool)
    slack = side // 4
    draws = jax.random.uniform(key, (10, count, MOST))

    def below(i: int, limit: Any) -> Array:
        return (draws[i] * limit).astype(jnp.int32)

    def weighted(i: int, weights: Array) -> Array:
        totals = weights.cumsum(-1)
        return (totals <= below(i, totals[..., -1])[..., None]).sum(-1)

    # Each next place is one of those that are left.
    first, second, third = below(0, _PLACES - np.arange(MOST)).T
    third += third >= second
    places = jnp.stack([first, second + (second >= first), third + (third >= first)], -1)
    sizes = jnp.bincount(source.labels, length=SIZES[0])
    choices = (allowed & (sizes > 0)[:, None, None]).reshape(-1, _PLACES).T
    digit, colour = jnp.divmod(weighted(1, choices[places]), SIZES[1])
    example = jnp.argsort(source.labels)[(sizes.cumsum() - sizes)[digit] + below(2, sizes[digit])]
    present = np.arange(MOST) <= below(3, MOST)[:, :1]
    row, column = jnp.divmod(places, 3)

    def moved(lines: Array, corner: Array, stretch: Array, offset: Array) -> Array:
        """Linear interpolation along the last axis, onto the whole picture."""
        spots = np.arange(3 * side + slack) - corner[..., None] - (side - 1) / 2
        spots = (
            (spots * (1 + stretch[..., None]))[..., None, :] + offset[..., None] + (side - 1) / 2
        )
        weights = jnp.maximum(1 - jnp.abs(spots[..., None] - np.arange(side)), 0)
        return (weights * lines[..., None, :]).sum(-1)

    wide, tall, slant, lift = distortion * (2 * draws[6:] - 1)
    slant = 2 * slant[..., None] * (np.arange(side) - (side - 1) / 2)
    ink = moved(source.images[example], side * column + below(4, slack + 1), wide, slant)
    ink = moved(ink.mT, side * row + below(5, slack + 1), tall, side / 2 * lift[..., None]).mT
    colours = jnp.float32([*COLOURS.values()])[colour] * present[..., None]
    images = (ink[..., None] * colours[:, :, None, None]).max(1)
    return Scenes(images, jnp.stack([digit, colour, row, column], -1), jnp.asarray(present))
