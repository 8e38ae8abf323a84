"""The objects of a scene, their picture, and found ones against the truth."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxdr.core import InputError, checks, printing
from jaxdr.resonator.scenes import poses, world
from jaxdr.resonator.scenes.world import Model


@printing.readable()
class Objects(NamedTuple):
    """The objects of each scene. The fields broadcast to the shape (..., objects).

    Attributes:
        template: The index of its template.
        colour: The index of its colour.
        x: The column of the template's centre, in pixels.
        y: Its row, from the top.
        angle: Degrees anticlockwise.
        scale: Its size as a multiple of the template's.
        brightness: A factor on its colour.
        present: False for a place that holds no object; its other fields mean nothing.
    """

    template: Array
    colour: Array
    x: Array
    y: Array
    angle: ArrayLike = 0.0
    scale: ArrayLike = 1.0
    brightness: ArrayLike = 1.0
    present: ArrayLike = True


def random_objects(key: PRNGKeyArray, model: Model, shape: int | Sequence[int]) -> Objects:
    """Draw objects independently and uniformly, so they may overlap. `shape` is (..., objects)."""
    sizes = shape if isinstance(shape, Sequence) else (shape,)
    sizes = tuple(checks.count("shape", size, least=0) for size in sizes)
    return _random_objects(checks.key(key), world.check(model), sizes)


def render(model: Model, objects: Objects) -> Float[Array, "... height width channels"]:
    """Add up the objects on black, and clip to the range from 0 to 1.

    Args:
        model: What scenes are made of.
        objects: Fields of shape (..., objects).

    Returns:
        An image for each scene.

    Example:
        >>> dot = world.model(key, [[[1.0]]], shape=(8, 8))
        >>> render(dot, Objects(template=[0], colour=[3], x=[5], y=[2]))[2, 5].round(3).tolist()
        [0.0, 1.0, 1.0]
    """
    return _render(model, check(model, objects))


def check(model: Model, objects: Objects) -> Objects:
    """Accept objects that this model can draw, and give all their fields one shape."""
    if not isinstance(objects, Objects):
        raise InputError(f"objects must be scenes.Objects, not {type(objects).__name__}")
    given = Objects(*(checks.array(*field) for field in objects._asdict().items()))
    for name, items in (("template", world.check(model).templates), ("colour", model.colours)):
        if getattr(given, name).dtype.kind not in "iu":
            raise InputError(f"an object's {name} must be an index, not {getattr(objects, name)}")
        checks.within(f"an object's {name}", getattr(given, name), 0, len(items) - 1)
    for name in ("x", "y", "brightness"):
        checks.finite(name, getattr(given, name))
    angle, scale = model.max_angle + 1e-3, model.max_scale + 1e-3
    checks.within("an angle, given the model's max_angle,", given.angle, -angle, angle)
    checks.within("a scale, given the model's max_scale,", given.scale, round(1 / scale, 4), scale)
    shapes = [np.shape(field) for field in given]
    try:
        shape = np.broadcast_shapes((1,), *shapes)
    except ValueError:
        raise InputError(f"the fields of the objects have shapes {shapes}: not one") from None
    return Objects(*(jnp.broadcast_to(field, shape) for field in given))


def inks(model: Model, objects: Objects) -> Float[Array, "... objects height width"]:
    """Each object alone and without its colour."""
    pose = jnp.stack([objects.x, objects.y, jnp.radians(objects.angle), jnp.log(objects.scale)], -1)
    flat = objects.template.ravel(), pose.reshape(-1, 4).astype(jnp.float32)
    images = jax.vmap(lambda i, pose: poses.place(model, model.templates[i], pose))(*flat)
    weights = jnp.where(objects.present, objects.brightness, 0).astype(jnp.float32)
    return images.reshape(*weights.shape, *model.shape) * weights[..., None, None]


def recovered(
    model: Model,
    truth: Objects,
    found: Objects,
    *,
    pixels: float = 1.0,
    degrees: float = 10.0,
    ratio: float = 1.1,
) -> Bool[Array, "... objects"]:
    """For each true object, whether one was found with its template and colour, near its pose.

    Args:
        model: The model of both.
        truth: The objects that were drawn.
        found: The objects that were found. Each vouches only for the nearest one that it matches.
        pixels: The largest distance between positions, measured around the edges.
        degrees: The largest difference of angles.
        ratio: The largest ratio of scales.
    """
    return _recovered(model, check(model, truth), check(model, found), pixels, degrees, ratio)


def overlap(model: Model, objects: Objects) -> Float[Array, "... objects"]:
    """The share of each object's ink that lies on the ink of others, whatever their colours."""
    return _overlap(model, check(model, objects))


@jax.jit
def _recovered(
    model: Model, truth: Objects, found: Objects, pixels: float, degrees: float, ratio: float
) -> Array:
    a = Objects(*(jnp.expand_dims(field, -1) for field in truth))
    b = Objects(*(jnp.expand_dims(field, -2) for field in found))

    def around(difference: Array, period: int) -> Array:
        return jnp.abs((difference + period / 2) % period - period / 2)

    distance = jnp.hypot(around(a.x - b.x, model.shape[1]), around(a.y - b.y, model.shape[0]))
    same = (a.template == b.template) & (a.colour == b.colour) & a.present & b.present
    same &= (distance <= pixels) & (around(jnp.subtract(a.angle, b.angle), 360) <= degrees)
    same &= jnp.abs(jnp.log(jnp.divide(a.scale, b.scale))) <= jnp.log(ratio)
    nearest = jnp.where(same, distance, jnp.inf).argmin(-2, keepdims=True)
    return (same & (nearest == jnp.arange(same.shape[-2])[:, None])).any(-1)


@jax.jit
def _overlap(model: Model, objects: Objects) -> Array:
    ink = inks(model, objects)
    # The cut-off leaves out the faint ripples of a fractional shift.
    ink = jnp.where(ink > 0.1, jnp.minimum(ink, 1), 0)
    others = jnp.minimum(ink.sum(-3, keepdims=True) - ink, 1)
    return (ink * others).sum((-2, -1)) / jnp.maximum(ink.sum((-2, -1)), 1e-9)


@jax.jit
def _render(model: Model, objects: Objects) -> Array:
    colours = model.colours[objects.colour][..., None, None, :]
    return jnp.clip((inks(model, objects)[..., None] * colours).sum(-4), 0, 1)


@jax.jit(static_argnums=2)
def _random_objects(key: PRNGKeyArray, model: Model, shape: tuple[int, ...]) -> Objects:
    template_key, colour_key, pose_key = jax.random.split(key, 3)
    x, y, turn, growth = jax.random.uniform(pose_key, (4, *shape), jnp.float32)
    return Objects(
        jax.random.randint(template_key, shape, 0, len(model.templates), jnp.int32),
        jax.random.randint(colour_key, shape, 0, len(model.colours), jnp.int32),
        x * model.shape[1] - 0.5,
        y * model.shape[0] - 0.5,
        (2 * turn - 1) * model.max_angle,
        jnp.exp((2 * growth - 1) * math.log(model.max_scale)),
        jnp.ones(shape, jnp.float32),
        jnp.ones(shape, bool),
    )
