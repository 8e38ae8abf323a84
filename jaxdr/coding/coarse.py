"""Coarse codes: each unit responds to a large round zone, and the zones overlap.

References:
    Hinton (1984), Distributed representations.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxdr._kernels import maxima
from jaxdr._kernels.linalg import gauss_newton
from jaxdr.coding.box import Box, box, per_dimension
from jaxdr.coding.codes import MAX_UNITS, Code, mismatch, together
from jaxdr.core import ArrayLike, InputError, Status, checks, driver, noise, pytree, static
from jaxdr.core.arrays import pad
from jaxdr.core.variants import Variants

Profile = Callable[[Array], Array]


_SEEDS = 16
_WIDEST_EDGE, _WIDE_STEPS, _HARD_STEPS = 0.25, 6, 28
_NEAR_ZONES, _ROUNDS = 256, 4
_GRADED_STEPS = 12
_LONGEST_MOVE = 0.5


def hard(squared: Array) -> Array:
    """On within one radius of the centre, and off beyond. `squared` is (distance / radius)²."""
    return squared <= 1


def gaussian(squared: Array) -> Array:
    """1 at the centre, and a half at one radius."""
    return jnp.exp2(-squared)


PROFILES = Variants[Profile]("profile", {"hard": hard, "gaussian": gaussian})


@pytree
class Zones(Code):
    """Made by `zones` and `from_centres`.

    Attributes:
        box: The space.
        places: The centres, in columns.
        radius: In each dimension.
        profile: The activity, as a function of (distance / radius)².
    """

    box: Box
    places: Float[Array, "dims units"]
    radius: Float[Array, " dims"]
    profile: Profile = static()

    @property
    def centres(self) -> Float[Array, "units dims"]:
        """The centre of each zone."""
        return self.box.absolute(self.places.mT)

    @property
    def units(self) -> int:
        return self.places.shape[-1]

    @property
    def grain(self) -> Array:
        return jnp.minimum(self.radius, self.box.sides)

    @property
    def graded(self) -> bool:
        return self.profile is not hard

    @property
    def flips_at_a_border(self) -> int:
        return 1

    def offsets(self, points: Array) -> list[Float[Array, "... units"]]:
        """How far the points are from each centre along each dimension, in radii."""
        return [
            self.box.shortest(points[..., i, None] - self.places[i], i) * (1 / self.radius[i])
            for i in range(self.box.dims)
        ]

    def squared(self, points: Array) -> Float[Array, "... units"]:
        """The squared distances from the centres, in radii."""
        first, *rest = (offset * offset for offset in self.offsets(points))
        return sum(rest, first)

    def respond(self, points: Array) -> Array:
        return self.profile(self.squared(points))

    def locate(self, activity: Array) -> Array:
        return _locate(self, activity)

    def search(self, activity: Array, most: int) -> tuple[Array, Array, Array]:
        return _search(self, activity, most)


def zones(
    key: PRNGKeyArray,
    count: int,
    radius: ArrayLike,
    dims: int = 2,
    *,
    profile: Profile | str = hard,
    low: ArrayLike = 0.0,
    high: ArrayLike = 1.0,
    periodic: ArrayLike = False,
) -> Zones:
    """Scatter zones at random over a box and one radius beyond it, so its edges are coded as well.

    Args:
        key: Draws the centres.
        count: The number of zones.
        radius: In the points' own units. Like `low`, `high` and `periodic`, it is one value or
            one for each dimension.
        dims: From 1 to 6.
        profile: `hard`, `gaussian`, or any smooth function of (distance / radius)² that falls from
            at most 1 to 0.
        low: Where the box begins.
        high: Where it ends.
        periodic: Whether a dimension wraps round, as an angle does.

    Returns:
        A code, for `encode` and `decode`.

    Example:
        >>> code = zones(key, 1000, 0.2)
        >>> found = coding.decode(code, coding.encode(code, [0.3, 0.6]))
        >>> bool(code.box.distance(found.point, [0.3, 0.6]) < 0.01)
        True
    """
    space = box(dims, low, high, periodic)
    radius, count = _radius(radius, space), checks.count("count", count, 1, MAX_UNITS)
    places = _scatter(checks.key(key), space, radius, count)
    return Zones(space, places, radius, _profile(profile))


def from_centres(
    centres: ArrayLike,
    radius: ArrayLike,
    *,
    profile: Profile | str = hard,
    low: ArrayLike = 0.0,
    high: ArrayLike = 1.0,
    periodic: ArrayLike = False,
) -> Zones:
    """Zones at your own centres, a row for each. The other arguments are those of `zones`."""
    centres = checks.array("centres", centres)
    if centres.ndim != 2 or not centres.size or centres.dtype.kind == "c":
        raise InputError(f"centres must be real, of shape (zones, dims), not {centres.shape}")
    checks.finite("centres", centres)
    space = box(centres.shape[1], low, high, periodic)
    places = jnp.asarray(space.relative(centres, "centres").T)
    return Zones(space, places, _radius(radius, space), _profile(profile))


class _Scene(NamedTuple):
    points: Float[Array, "most dims"]
    used: Bool[Array, " most"]
    error: Float[Array, ""]


def _locate(code: Zones, activity: Array) -> Float[Array, " dims"]:
    """Least squares on the whole activity. Hard zones have no gradient, so their edges are blurred.

    The mean of m active centres misses a point by about r / √m, but the code pins it down to r / m.
    """
    start, used = _seed(code, activity)[None], jnp.ones(1, bool)
    if code.graded or code.units <= 2 * _NEAR_ZONES:
        return _fit(code, activity, start, used)[0]

    # Only the zones whose borders pass near the point matter. They are chosen anew in each round.
    edges = _edges(code, activity.sum()).reshape(_ROUNDS, -1)

    def fit_to_near_zones(point: Array, turn: Array) -> Array:
        near = _near_borders(code, point[0], 2 * edges[turn, 0])
        part = dataclasses.replace(code, places=code.places[:, near])
        return _minimize(part, activity[near], point, used, edges[turn])

    return driver.repeat(fit_to_near_zones, start, _ROUNDS)[0]


def _search(code: Zones, activity: Array, most: int) -> tuple[Array, Array, Array]:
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


def _own(code: Zones, points: Array, used: Array) -> Float[Array, "most units"]:
    return code.respond(points).astype(jnp.float32) * used[:, None]


def _others_silent(own: Array) -> Array:
    """For each point, the product of 1 - a over the other points."""
    silent = jnp.maximum(1 - own, 1e-4)
    return silent.prod(0) / silent if len(own) > 1 else jnp.ones_like(own)


def _without_the_idlest(
    code: Zones, activity: Array, points: Array, used: Array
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


def _seed(code: Zones, activity: Array) -> Float[Array, " dims"]:
    """Of the centres of some active zones, the one that has most activity around it."""
    strength, zones = lax.top_k(activity, min(_SEEDS, code.units))
    seeds = code.places.mT[zones]
    around = jnp.where(code.squared(seeds) <= 1, jnp.maximum(activity, 0), 0).sum(-1)
    return code.box.confine(seeds[(around * strength).argmax()])


def _near_borders(code: Zones, point: Array, reach: Array) -> Array:
    """Zones whose borders are the nearest, or if too many are within reach, a fair sample of those.

    Each of some interleaved groups gives its best, which is far quicker than a sort.
    """
    gap = jnp.abs(code.squared(point) - 1)
    rank = jnp.where(gap < reach, reach * noise.uniform(jnp.uint32(0), code.units), gap)
    rank = pad(rank, _NEAR_ZONES, jnp.inf).reshape(-1, _NEAR_ZONES)
    return maxima.best(-rank, 0)[1] * _NEAR_ZONES + np.arange(_NEAR_ZONES, dtype="i")


def _edges(code: Zones, active: Array) -> Float[Array, " steps"]:
    """The blur at each step. The last is narrower than the gaps between the borders at a point."""
    last = 0.1 / (code.box.dims * jnp.maximum(active, 1))
    done = np.linspace(0, 1, _HARD_STEPS - _WIDE_STEPS, dtype=np.float32)
    return _WIDEST_EDGE * (last / _WIDEST_EDGE) ** np.pad(done, (_WIDE_STEPS, 0))


def _fit(code: Zones, activity: Array, points: Array, used: Array) -> Array:
    edges = None if code.graded else _edges(code, activity.sum() / used.sum())
    return _minimize(code, activity, points, used, edges)


def _minimize(
    code: Zones, activity: Array, points: Array, used: Array, edges: Array | None
) -> Array:
    """Damped Gauss-Newton steps on the squared error of the activity, one for each blur."""

    def step(points: Array, number: Array) -> Array:
        squared = code.squared(points)
        if edges is None:
            own, derivative = jax.jvp(code.profile, (squared,), (jnp.ones_like(squared),))
            gain, damping = 1.0, jnp.float32(1e-3)
        else:
            sharpness = 1 / edges[number]
            own = (1 + jnp.tanh((1 - squared) * (sharpness / 2))) / 2
            # A hard edge answers a move 3/2 times as strongly as its blurred model.
            derivative, gain, damping = -sharpness * own * (1 - own), 1.5, 0.03 * sharpness**2
        own *= used[:, None]
        pull = 2 * derivative * used[:, None] * _others_silent(own)
        jacobian = jnp.stack([pull * x for x in code.offsets(points)], 1).reshape(-1, code.units)
        move = gauss_newton(jacobian, gain, activity - together(own), damping).reshape(points.shape)
        move /= jnp.maximum(jnp.linalg.norm(move, axis=-1, keepdims=True) / _LONGEST_MOVE, 1)
        return code.box.confine(points + move * code.radius)

    return driver.repeat(step, points, _GRADED_STEPS if edges is None else len(edges))


def _profile(profile: Any) -> Profile:
    return PROFILES.resolve(profile)


def _radius(radius: Any, space: Box) -> Any:
    radius = per_dimension("radius", radius, space.dims).astype(np.float32)
    checks.within("radius", radius, 1e-30, 1e30)
    known = checks.is_concrete(radius) and checks.is_concrete(space.sides)
    if known and (2 * radius >= space.sides)[np.array(space.periodic)].any():
        raise InputError(
            f"radius must be under half of a periodic side, not {radius} of {space.sides}"
        )
    return radius


@jax.jit(static_argnums=3)
def _scatter(key: PRNGKeyArray, space: Box, radius: Array, count: int) -> Array:
    margin = jnp.where(np.array(space.periodic), 0, radius)
    first, last = space.low - margin, space.high + margin
    return jax.random.uniform(key, (count, space.dims), jnp.float32, first, last).T
