"""Fit one object to an image, given the others, allowing for the clipping of their sum."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxdr._kernels import linalg
from jaxdr.core import dot, driver
from jaxdr.resonator.scenes import poses
from jaxdr.resonator.scenes.poses import Pose
from jaxdr.resonator.scenes.world import Model

Planes = Float[Array, "channels height width"]

_NEWTON_STEPS = 3
# The furthest that one step moves a pose.
_TRUST = (0.7, 0.7, 0.1, 0.08)
_BRIGHTEST = 1.5
# The squared cosine of two inks in the same pose.
_ALIKE = 0.9


class Placed(NamedTuple):
    """One object. A brightness of 0 stands for none."""

    template: Int[Array, ""]
    colour: Int[Array, ""]
    pose: Pose
    brightness: Float[Array, ""]


def error(image: Planes, light: Planes) -> Float[Array, ""]:
    """The squared error that is left by a sum of objects."""
    return ((image - jnp.clip(light, 0, 1)) ** 2).sum()


def identify(model: Model, image: Planes, others: Planes, pose: Pose) -> tuple[Placed, Array]:
    """The unwhitened template and colour that lower the error most at a pose, and by how much.

    An object shows only as far as the others leave room below 1, which weighs each pixel.
    """
    room = 1 - jnp.clip(others, 0, 1)
    planes = jnp.concatenate([room * (image - 1 + room), room**2])
    seen, visible = jnp.split(poses.cut(model, planes, pose).reshape(len(planes), -1), 2)
    rows = model.templates.reshape(len(model.templates), -1)
    with jax.default_matmul_precision("highest"):
        dots = model.colours @ (seen @ rows.T)
        squares = jnp.maximum(model.colours**2 @ (visible @ (rows**2).T), 1e-6)
    brightness = jnp.clip(dots / squares, 0, _brightest(model))
    gains = brightness * (2 * dots - brightness * squares)
    colour, template = jnp.divmod(gains.argmax().astype(jnp.int32), len(rows))
    return Placed(template, colour, pose, brightness[colour, template]), gains[colour, template]


def refine(model: Model, image: Planes, others: Planes, fit: Placed) -> Placed:
    """Move an object's pose and brightness to the nearest least error, by Gauss-Newton steps."""
    free = 4 if model.warps else 2
    template, colour = model.templates[fit.template], model.colours[fit.colour][:, None, None]
    trust = jnp.array([0.5, *_TRUST[:free]])

    def step(fit: Placed, _: Array) -> Placed:
        ink, along = jax.linearize(lambda pose: poses.place(model, template, pose), fit.pose)
        gradients = jax.vmap(along)(jnp.eye(4, dtype=jnp.float32)[:free])
        basis = jnp.concatenate([ink[None], fit.brightness * gradients]).reshape(free + 1, -1)
        light = others + fit.brightness * colour * ink
        # A clipped pixel does not answer to a small change.
        response = jnp.where((light > 1) | (light < 0), 0, colour)
        weights = functools.reduce(jnp.add, response**2).ravel()
        misfit = functools.reduce(jnp.add, response * (image - jnp.clip(light, 0, 1))).ravel()
        change = jnp.clip(linalg.gauss_newton(basis, weights, misfit, 1e-2), -trust, trust)
        return fit._replace(
            pose=poses.confine(model, fit.pose.at[:free].add(change[1:])),
            brightness=jnp.clip(fit.brightness + change[0], 0, _brightest(model)),
        )

    return driver.repeat(step, fit, _NEWTON_STEPS)


def join_twins(model: Model, fits: Placed, inks: Float[Array, "objects height width"]) -> Placed:
    """Make one object, of the nearest colour, out of those that have one template and one pose.

    A colour that the model lacks is fitted as a mixture: orange as red and yellow.
    """
    rows = inks.reshape(len(inks), -1)
    dots = dot(rows, rows.T)
    twins = dots**2 > _ALIKE * jnp.outer(jnp.diag(dots), jnp.diag(dots))
    twins &= (fits.template == fits.template[:, None]) & (fits.brightness > 0)
    light = ((twins * fits.brightness)[..., None] * model.colours[fits.colour]).sum(1)
    along = (light[:, None] * model.colours).sum(-1)
    brightness = along / (model.colours**2).sum(-1)
    colour = (along * brightness).argmax(1).astype(jnp.int32)
    first = twins.argmax(1) == jnp.arange(len(inks))
    brightness = jnp.where(first, brightness[jnp.arange(len(inks)), colour], 0)
    return fits._replace(colour=colour, brightness=brightness)


def _brightest(model: Model) -> Array:
    return _BRIGHTEST / (model.templates.max((1, 2)).min() * model.colours.max(1).min())
