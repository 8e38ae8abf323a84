"""Decode zones, by moving points until their code matches an activity.

The mean of m active centres misses a point by about r / √m, but the code pins it down to about
r / m. Least squares on the whole activity gets that far. Hard zones have no slope to follow, so
their edges are blurred at first, and sharpened step by step.
"""

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.sparse.linalg import cg
from jaxtyping import Array, Bool, Float

from jaxdr.coding.codes import mismatch, together
from jaxdr.core import bits, driver, noise
from jaxdr.core.linalg import dot
from jaxdr.core.status import Status

if TYPE_CHECKING:
    from jaxdr.coding.coarse import Zones

_SEEDS = 16
_WIDEST_EDGE, _WIDE_STEPS, _HARD_STEPS = 0.25, 6, 28
_NEAR_ZONES, _ROUNDS = 256, 4
_GRADED_STEPS = 12
_LONGEST_MOVE = 0.5


class _Scene(NamedTuple):
    points: Float[Array, "most dims"]
    used: Bool[Array, " most"]
    error: Float[Array, ""]


def locate(code: "Zones", activity: Array) -> Float[Array, " dims"]:
    """The one point that best explains an activity."""
    start, used = _seed(code, activity)[None], jnp.ones(1, bool)
    if code.graded or code.units <= 2 * _NEAR_ZONES:
        return _fit(code, activity, start, used)[0]

    # Only the zones whose borders pass near the point matter. They are chosen anew in each round.
    edges = _edges(code, activity.sum()).reshape(_ROUNDS, -1)

    def fit_to_near_zones(point: Array, turn: Array) -> Array:
        near = _near_borders(code, point[0], 2 * edges[turn, 0])
        part = dataclasses.replace(code, places=code.places[:, near])
        return _descend(part, activity[near], point, used, edges[turn])

    return _repeat(fit_to_near_zones, start, _ROUNDS)[0]


def search(code: "Zones", activity: Array, most: int) -> tuple[Array, Array, Array]:
    """Add a point where most is unexplained and fit them all again, for as long as that helps."""

    def step(old: _Scene, _: Array) -> tuple[_Scene, Array]:
        vacant = old.used.argmin()
        rest = activity - together(_own(code, old.points, old.used))
        used = old.used.at[vacant].set(True)
        points = _fit(code, activity, old.points.at[vacant].set(_seed(code, rest)), used)
        new, worth = _without_the_idlest(code, activity, points, used)
        better = new.error < old.error - jnp.where(new.used.sum() > old.used.sum(), worth, 0)
        scene = driver.select(better, new, old)
        status = driver.status_of(converged=~better | (scene.error <= 1e-6))
        full = scene.used.all() & (status == Status.RUNNING)
        return scene, jnp.where(full, int(Status.LIMIT), status)

    empty = _Scene(
        jnp.tile(code.box.low, (most, 1)), jnp.zeros(most, bool), jnp.square(activity).sum()
    )
    dynamics = driver.Dynamics(lambda scene: (scene, driver.status_of(scene.error == 0)), step)
    scene, _, status = driver.run(dynamics, empty, 2 * most)
    return scene.points, scene.used, status


def _own(code: "Zones", points: Array, used: Array) -> Float[Array, "most units"]:
    return code.respond(points).astype(jnp.float32) * used[:, None]


def _others_silent(own: Array) -> Array:
    """For each point, the product of 1 - a over the other points."""
    silent = jnp.maximum(1 - own, 1e-4)
    return silent.prod(0) / silent if len(own) > 1 else jnp.ones_like(own)


def _without_the_idlest(
    code: "Zones", activity: Array, points: Array, used: Array
) -> tuple[_Scene, Array]:
    """Drop the point that explains least, if that is under the worth of a point, also returned."""
    own = _own(code, points, used)
    error = mismatch(activity, together(own))
    without = jnp.where(used, mismatch(activity, 1 - _others_silent(own)), jnp.inf)
    # A point must explain a share of a typical point's activity, and more than noise would.
    size = jnp.square(own).sum() / used.sum()
    worth = 0.03 * size + 3 * jnp.sqrt(size * error / code.units)
    idle = without.min() - error <= worth
    kept = used.at[without.argmin()].set(~idle)
    return _Scene(points, kept, jnp.where(idle, without.min(), error)), worth


def _seed(code: "Zones", activity: Array) -> Float[Array, " dims"]:
    """Of the centres of some active zones, the one that has most activity around it."""
    strength, zones = lax.top_k(activity, min(_SEEDS, code.units))
    seeds = code.places.mT[zones]
    around = jnp.where(code.squared(seeds) <= 1, jnp.maximum(activity, 0), 0).sum(-1)
    return code.box.confine(seeds[(around * strength).argmax()])


def _near_borders(code: "Zones", point: Array, reach: Array) -> Array:
    """Zones whose borders are the nearest, or if too many are within reach, a fair sample of those.

    Each of some interleaved groups gives its best, which is far quicker than a sort.
    """
    gap = jnp.abs(code.squared(point) - 1)
    rank = jnp.where(gap < reach, reach * noise.uniform(jnp.uint32(0), code.units), gap)
    rank = bits.pad(rank, _NEAR_ZONES, jnp.inf).reshape(-1, _NEAR_ZONES)
    # Positive floats are in the order of their bits, the lowest of which can carry the row.
    rows, mask = np.arange(len(rank), dtype="i")[:, None], (1 << len(rank).bit_length()) - 1
    best = (lax.bitcast_convert_type(rank, jnp.int32) & ~mask | rows).min(0) & mask
    return best * _NEAR_ZONES + np.arange(_NEAR_ZONES, dtype="i")


def _edges(code: "Zones", active: Array) -> Float[Array, " steps"]:
    """The blur at each step. The last is narrower than the gaps between the borders at a point."""
    last = 0.1 / (code.box.dims * jnp.maximum(active, 1))
    done = np.linspace(0, 1, _HARD_STEPS - _WIDE_STEPS, dtype=np.float32)
    return _WIDEST_EDGE * (last / _WIDEST_EDGE) ** np.pad(done, (_WIDE_STEPS, 0))


def _fit(code: "Zones", activity: Array, points: Array, used: Array) -> Array:
    edges = None if code.graded else _edges(code, activity.sum() / used.sum())
    return _descend(code, activity, points, used, edges)


def _descend(
    code: "Zones", activity: Array, points: Array, used: Array, edges: Array | None
) -> Array:
    """Damped Gauss-Newton steps on the squared error of the activity, one for each blur."""

    def step(points: Array, number: Array) -> Array:
        squared = code.squared(points)
        if edges is None:
            own, slope = jax.jvp(code.profile, (squared,), (jnp.ones_like(squared),))
            gain, damping = 1.0, jnp.float32(1e-3)
        else:
            sharpness = 1 / edges[number]
            own = (1 + jnp.tanh((1 - squared) * (sharpness / 2))) / 2
            # A hard edge answers a move 3/2 times as strongly as its blurred model.
            slope, gain, damping = -sharpness * own * (1 - own), 1.5, 0.03 * sharpness**2
        own *= used[:, None]
        pull = 2 * slope * used[:, None] * _others_silent(own)
        jacobian = jnp.stack([pull * x for x in code.offsets(points)], 1).reshape(-1, code.units)
        curvature = gain * dot(jacobian, jacobian.T) + damping * np.eye(points.size, dtype="f")
        downhill = dot(jacobian, activity - together(own))
        move = cg(curvature, downhill, tol=1e-3, maxiter=points.size)[0].reshape(points.shape)
        move /= jnp.maximum(jnp.linalg.norm(move, axis=-1, keepdims=True) / _LONGEST_MOVE, 1)
        return code.box.confine(points + move * code.radius)

    return _repeat(step, points, _GRADED_STEPS if edges is None else len(edges))


def _repeat(step: Callable[[Array, Array], Array], start: Array, steps: int) -> Array:
    running = Status.RUNNING
    endless = driver.Dynamics(lambda x: (x, running), lambda x, done: (step(x, done), running))
    return driver.run(endless, start, steps).value
