"""Move a template into a scene, and cut a patch of a scene back out.

A pose is (x, y, angle in radians, logarithm of the scale). A shift by a fraction of a pixel is what
a fractional power of the position vectors does: sinc interpolation, around the edges.
"""

import dataclasses
import functools

import jax.numpy as jnp
import numpy as np
from jax.scipy.ndimage import map_coordinates
from jaxtyping import Array, Float

from jaxdr.core import dot
from jaxdr.resonator.scenes.world import Model

Pose = Float[Array, "4"]

RINGS, ANGLES = 32, 48
# The logarithm of the ratio of one ring's radius to the last one's.
RING_STEP = 0.1
# The outermost rings stay empty, so that a change of scale does not wrap around.
_FILLED = 26


def place(model: Model, template: Float[Array, "side side"], pose: Pose) -> Array:
    """A template turned, scaled and shifted: an image of shape (height, width)."""
    down, across = _shifts(model, pose)
    shape = _warp(template, pose[2], pose[3]) if model.warps else template
    return dot(dot(down, shape), across.T)


def cut(model: Model, planes: Float[Array, "planes height width"], pose: Pose) -> Array:
    """The transpose of `place`: patches whose dot product with a template is the scene's."""
    down, across = _shifts(model, pose)
    strips = dot(planes, across)
    patches = jnp.einsum("pyj,yi->pij", strips, down, precision="highest")
    if not model.warps:
        return patches
    return jnp.stack([_warp(p, -pose[2], -pose[3]) for p in patches]) * jnp.exp(2 * pose[3])


def confine(model: Model, pose: Pose) -> Pose:
    """The same pose within the scene, and the nearest within the model's angles and scales."""
    most_angle, most_scale = np.radians(model.max_angle), np.log(model.max_scale)
    angle = (pose[2] + jnp.pi) % (2 * jnp.pi) - jnp.pi
    return jnp.stack(
        [
            (pose[0] + 0.5) % model.shape[1] - 0.5,
            (pose[1] + 0.5) % model.shape[0] - 0.5,
            jnp.clip(angle, -most_angle, most_angle),
            jnp.clip(pose[3], -most_scale, most_scale),
        ]
    ).astype(jnp.float32)


@dataclasses.dataclass(frozen=True)
class LogPolar:
    """Resampling between images of `shape`, whose origin is pixel (0, 0), and rings about it.

    Samples are weighted by their radius, so dot products are those of the images up to a factor.
    """

    shape: tuple[int, int]
    radius: float

    @functools.cached_property
    def _radii(self) -> np.ndarray:
        return self.radius * np.exp(RING_STEP * (np.arange(_FILLED) - _FILLED + 1))[:, None]

    def forward(self, image: Float[Array, "height width"]) -> Float[Array, "rings angles"]:
        """Sample an image on the rings."""
        angles = 2 * np.pi * np.arange(ANGLES) / ANGLES
        places = np.array([-self._radii * np.sin(angles), self._radii * np.cos(angles)], "f")
        rings = map_coordinates(image, list(places), 1, "wrap") * np.float32(self._radii)
        return jnp.pad(rings, ((0, RINGS - _FILLED), (0, 0)))

    def backward(self, rings: Float[Array, "rings angles"]) -> Float[Array, "height width"]:
        """Undo `forward`, within the radius."""
        y, x = np.meshgrid(*(np.fft.fftfreq(n, 1 / n) for n in self.shape), indexing="ij")
        radii = np.maximum(np.hypot(y, x), self._radii[0])
        ring = np.log(radii / self._radii[0]) / RING_STEP
        places = np.array([ring, np.arctan2(-y, x) * ANGLES / (2 * np.pi)], "f")
        weights = np.float32((radii <= self.radius) / radii)
        return map_coordinates(rings, list(places), 1, "wrap") * weights


def _shifts(model: Model, pose: Pose) -> tuple[Array, Array]:
    side = model.templates.shape[-1]

    def matrix(size: int, shift: Array) -> Array:
        angles = (2 * np.pi * np.fft.rfftfreq(size)).astype(np.float32)
        kernel = jnp.fft.irfft(jnp.exp(-1j * angles * shift), size)
        return kernel[(np.arange(size)[:, None] - np.arange(side) + side // 2) % size]

    return matrix(model.shape[0], pose[1]), matrix(model.shape[1], pose[0])


def _warp(image: Array, angle: Array, log_scale: Array) -> Array:
    """Turn a square anticlockwise about its centre, and enlarge it."""
    centre = len(image) // 2
    y, x = np.indices(image.shape, np.float32) - centre
    cos, sin = jnp.exp(-log_scale) * jnp.cos(angle), jnp.exp(-log_scale) * jnp.sin(angle)
    return map_coordinates(image, [centre + cos * y + sin * x, centre + cos * x - sin * y], 1)
