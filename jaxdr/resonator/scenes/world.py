"""What scenes are made of, and the random vectors that encode them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, Int, PRNGKeyArray

from jaxdr._kernels import linalg
from jaxdr.core import ArrayLike, InputError, checks, pytree, static
from jaxdr.vsa.fhrr import FHRR

COLOURS = {
    "red": (1, 0, 0),
    "green": (0, 1, 0),
    "blue": (0, 0, 1),
    "cyan": (0, 1, 1),
    "magenta": (1, 0, 1),
    "yellow": (1, 1, 0),
    "white": (1, 1, 1),
}
MAX_SIDE = 512
MAX_TEMPLATES = 1024
MAX_TEMPLATE_PIXELS = 2**25
MAX_DIM = 2**23
# The published dimension and the pixels of its images.
_DIM, _PIXELS = 20_000, 56 * 56
_RIDGE = 1e-3


@pytree
class Model:
    """The objects that a scene may hold, and its code. `model` makes one.

    Attributes:
        templates: The shapes, padded so that pixel (side // 2, side // 2) is an object's position.
        colours: A row of channel values for each colour.
        channels: The FHRR vector of each colour channel.
        frequencies: For each element, the root of unity in the vertical and the horizontal vector.
        duals: What each element adds to its frequency of each channel, in least squares.
        blind: For each frequency, the projection onto the colours that no element measures.
        shape: The height and width of an image.
        max_angle: Objects turn by up to this many degrees either way.
        max_scale: They grow or shrink by up to this factor.
    """

    templates: Float[Array, "templates side side"]
    colours: Float[Array, "colours channels"]
    channels: Complex[Array, "channels dim"]
    frequencies: Int[Array, "2 dim"]
    duals: Complex[Array, "dim channels"]
    blind: Complex[Array, "channels channels height half"]
    shape: tuple[int, int] = static()
    max_angle: float = static()
    max_scale: float = static()

    @property
    def space(self) -> FHRR:
        """The space of the scene vectors."""
        return FHRR(self.channels.shape[-1])

    @property
    def warps(self) -> bool:
        """Whether objects turn or change size."""
        return self.max_angle > 0 or self.max_scale > 1

    @property
    def combinations(self) -> int:
        """Templates times colours times whole-pixel positions."""
        return len(self.templates) * len(self.colours) * math.prod(self.shape)


def model(
    key: PRNGKeyArray,
    templates: ArrayLike | Mapping[str, ArrayLike],
    *,
    shape: Sequence[int] = (56, 56),
    dim: int | None = None,
    colours: ArrayLike | None = None,
    max_angle: float = 0.0,
    max_scale: float = 1.0,
) -> Model:
    """Set up scenes of the given templates, and draw their code.

    Args:
        key: Seeds the code.
        templates: Grey images, 0 for the background and up to 1 for ink: an array of shape
            (templates, height, width), or a list or dict of images of any sizes.
        shape: The height and width of a scene. Objects wrap around its edges.
        dim: Elements in a scene vector; by default 20,000 for every 56 × 56 pixels.
        colours: A row of channel values from 0 to 1 for each colour; by default `COLOURS`.
        max_angle: Objects turn by up to this many degrees either way, at most 180.
        max_scale: Objects grow or shrink by up to this factor, at most 2.

    Returns:
        A model, for `render`, `encode` and `factorize`.

    Example:
        >>> model(key, [[[1.0]]], shape=(8, 8), dim=512).space
        FHRR(dim=512)
    """
    if np.shape(shape) != (2,):
        raise InputError(f"shape must be (height, width), not {shape!r}")
    height, width = (checks.count("a scene's side", side, 8, MAX_SIDE) for side in shape)
    dim = max(_DIM * height * width // _PIXELS, 1) if dim is None else dim
    checks.within("max_angle", max_angle, 0, 180)
    checks.within("max_scale", max_scale, 1, 2)
    warps = max_angle > 0 or max_scale > 1
    stack = _stack(templates, (height, width), max_scale if warps else None)
    palette = _palette(list(COLOURS.values()) if colours is None else colours)
    if len(stack) * max(height * width, stack[0].size) > MAX_TEMPLATE_PIXELS:
        raise InputError(
            f"{len(stack):,} templates in scenes of {height} × {width} pixels are too many: "
            f"templates times pixels may be at most {MAX_TEMPLATE_PIXELS:,}"
        )
    sizes = checks.count("dim", dim, most=MAX_DIM), palette.shape[1], (height, width)
    channels, frequencies, duals, blind = _code(checks.key(key), *sizes)
    return Model(
        jnp.asarray(stack), jnp.asarray(palette), channels, frequencies, duals, blind,
        (height, width), float(max_angle), float(max_scale),
    )  # fmt: skip


def check(value: Any) -> Model:
    """Accept a model."""
    return checks.made("model", value, Model, "scenes.model")


def _stack(templates: Any, shape: tuple[int, int], scale: float | None) -> np.ndarray:
    """The templates on squares of one size, with room to turn and grow if `scale` is given."""
    if (
        not hasattr(templates, "__len__")
        or isinstance(templates, str)
        or not 1 <= len(templates) <= MAX_TEMPLATES
    ):
        raise InputError(f"templates must be from 1 to {MAX_TEMPLATES:,} images")
    named = templates.items() if isinstance(templates, Mapping) else enumerate(templates)
    inks = [_ink(f"template {name!r}", template, shape) for name, template in named]
    if scale is None:
        half = max(max(-offsets.min(), offsets.max() + 1) for offsets, _ in inks)
    else:
        half = math.ceil(scale * max(np.hypot(*offsets).max() + 1 for offsets, _ in inks)) + 1
    stack = np.zeros((len(inks), 2 * half, 2 * half), np.float32)
    for square, (offsets, values) in zip(stack, inks, strict=True):
        square[tuple(offsets + half)] = values
    return stack


def _ink(name: str, template: Any, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Where a template has ink, counted from its centre, and how much."""
    image = np.asarray(checks.array(name, template))
    if image.ndim != 2 or image.dtype.kind == "c":
        raise InputError(f"{name} must be a grey image of shape (height, width), not {image.shape}")
    if not ((image >= 0) & (image <= 1)).all():
        raise InputError(f"{name} must hold values from 0 to 1; divide 8-bit images by 255")
    if not image.any():
        raise InputError(f"{name} is blank")
    places = np.nonzero(image)
    if (np.ptp(places, 1) >= shape).any() or max(image.shape) > MAX_SIDE:
        raise InputError(f"{name} of shape {image.shape} is larger than the scene, {shape}")
    return np.array(places) - np.array(image.shape)[:, None] // 2, image[places]


def _palette(colours: Any) -> np.ndarray:
    palette = np.asarray(checks.array("colours", colours), np.float32)
    if palette.ndim != 2 or not 1 <= len(palette) <= 256 or not 1 <= palette.shape[1] <= 4:
        raise InputError(
            f"colours must have up to 256 rows of 1 to 4 channels, not the shape {palette.shape}"
        )
    if not ((palette >= 0) & (palette <= 1)).all() or not palette.any(1).all():
        raise InputError("colours must hold values from 0 to 1, and none may be black")
    hues = palette / np.linalg.norm(palette, axis=1, keepdims=True)
    if len(twins := np.argwhere(np.triu(hues @ hues.T > 1 - 1e-5, 1))):
        raise InputError(
            "colours {} and {} differ only in brightness, which is fitted for each object; "
            "keep one".format(*twins[0])
        )
    return palette


@jax.jit(static_argnums=(1, 2, 3))
def _code(
    key: PRNGKeyArray, dim: int, count: int, shape: tuple[int, int]
) -> tuple[Array, Array, Array, Array]:
    channel_key, frequency_key = jax.random.split(key)
    channels = FHRR(dim).random(channel_key, count)
    rows, columns = frequencies = jax.random.randint(
        frequency_key, (2, dim), 0, jnp.array(shape)[:, None], jnp.int32
    )
    # Element n measures Σ_c channels[c, n] spectrum[c] at its frequency. Images are real, so the
    # elements at the opposite frequency measure the same numbers.
    outer = channels.T.conj()[:, :, None] * channels.T[:, None, :]
    gram = jnp.zeros((*shape, count, count), jnp.complex64).at[rows, columns].add(outer)
    gram += jnp.roll(gram[::-1, ::-1], (1, 1), (0, 1)).conj()
    inverse = linalg.inverse(gram + _RIDGE * jnp.eye(count, dtype=jnp.complex64))
    duals = (inverse[rows, columns] * channels.T.conj()[:, None, :]).sum(-1)
    blind = _RIDGE * inverse[:, : shape[1] // 2 + 1]
    return channels, frequencies, duals, blind.transpose(2, 3, 0, 1)
