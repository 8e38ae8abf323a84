"""What every code of points is: encode one point or several, and decode them again."""

import abc
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Shaped

from jaxdr._batching import batched, fitting
from jaxdr.coding.box import Box
from jaxdr.core import ArrayLike, Status, checks, printing
from jaxdr.core.gradients import is_float, no_gradient, refuse_at_once

MAX_UNITS = 2**24
MAX_POINTS = 64


@printing.readable()
class Decoded(NamedTuple):
    """The one point that best explains each activity.

    Attributes:
        point: NaN where the activity held NaN, or no unit was on.
        mismatch: The squared difference between the activity and the point's own code. With
            units that are on or off, it is the number that differ.
    """

    point: Float[Array, "... dims"]
    mismatch: Float[Array, "..."]


@printing.readable()
class Found(NamedTuple):
    """The points that together explain each activity.

    Attributes:
        points: The first `count` rows, in no special order; the others are NaN.
        count: How many were found.
        mismatch: As in `Decoded`.
        status: CONVERGED, LIMIT if there may be more than `max_points`, or NON_FINITE.
    """

    points: Float[Array, "... max_points dims"]
    count: Int[Array, "..."]  # type: ignore[assignment]
    mismatch: Float[Array, "..."]
    status: Int[Array, "..."]


class Code(abc.ABC):
    """Units that each respond to a part of a box. It is a pytree, so `vmap` maps over codes."""

    box: Box

    @property
    @abc.abstractmethod
    def units(self) -> int:
        """The length of an activity."""

    @property
    @abc.abstractmethod
    def grain(self) -> Float[Array, " dims"]:
        """The size of a unit's field along each dimension."""

    @property
    def graded(self) -> bool:
        """Whether activities lie between 0 and 1, and are not just on or off."""
        return False

    @property
    @abc.abstractmethod
    def flips_at_a_border(self) -> int:
        """The units that change when a lone point crosses one border."""

    @abc.abstractmethod
    def respond(self, points: Array) -> Shaped[Array, "... units"]:
        """The activity for each point of the box."""

    @abc.abstractmethod
    def locate(self, activity: Array) -> Float[Array, " dims"]:
        """The one point that best explains an activity."""

    @abc.abstractmethod
    def search(self, activity: Array, most: int) -> tuple[Array, Bool[Array, " most"], Array]:
        """The points that explain an activity, which of them are in use, and the status."""


def encode(code: Code, points: ArrayLike) -> Shaped[Array, "... units"]:
    """The activity for each point of shape (..., dims): booleans, or floats for graded zones.

    Args:
        code: From `zones`, `separate` or `cells`.
        points: Inside the code's box. One with NaN turns no unit on.

    Returns:
        Shape (..., units).

    Example:
        >>> encode(coding.from_centres([[0.2], [0.5], [0.8]], 0.2), [0.35]).tolist()
        [True, True, False]
    """
    return _smooth(points, _encode(code, check_code(code).box.check(points)))


def encode_several(code: Code, points: ArrayLike) -> Shaped[Array, "... units"]:
    """One activity for all of (..., count, dims) points. Rows of NaN pad a scene that has fewer.

    A unit is on if any point turns it on. Graded activities combine as 1 - Π (1 - a).
    A point outside the box is an error; under `jit`, no unit of its scene is on.
    """
    return _smooth(points, _encode_several(code, check_code(code).box.check(points, rows=True)))


@no_gradient("compare the activity with coding.encode of a point, in Gaussian zones")
def decode(code: Code, activity: ArrayLike) -> Decoded:
    """Find the point whose code is nearest to each activity of shape (..., units).

    Args:
        code: The code that gave it.
        activity: Booleans, or floats from 0 to 1.

    Returns:
        The `point`, and the squared `mismatch` of its code.

    Example:
        >>> code = coding.zones(key, 2000, 0.1)
        >>> [round(x, 1) for x in decode(code, encode(code, [0.3, 0.6])).point.tolist()]
        [0.3, 0.6]
    """
    decoded = _in_batches(_decode, code, activity)
    return decoded._replace(point=code.box.absolute(decoded.point))


@no_gradient("compare the activity with coding.encode of a point, in Gaussian zones")
def decode_several(code: Code, activity: ArrayLike, max_points: int = 8) -> Found:
    """Find the points that each activity holds, without being told how many.

    Separate groups of units give every combination of their coordinates, ghosts included.

    Args:
        code: The code that gave it.
        activity: Shape (..., units).
        max_points: The most points in one activity.

    Returns:
        The `points`, padded with NaN, their `count`, the `mismatch` and a `status`.

    Example:
        >>> code = coding.zones(key, 2000, 0.1)
        >>> int(decode_several(code, encode_several(code, [[0.2, 0.2], [0.7, 0.8]])).count)
        2
    """
    most = checks.count("max_points", max_points, 1, MAX_POINTS)
    found = _in_batches(_decode_several, code, activity, most=most)
    return found._replace(points=code.box.absolute(found.points))


def check_code(code: Any) -> Code:
    """Accept one."""
    return checks.made("code", code, Code, "zones, separate or cells")


def _smooth(points: ArrayLike, activity: Array) -> Array:
    if not is_float(activity):
        refuse_at_once("hard zones have no gradient; use profile=coding.gaussian", points)
    return activity


def together(activities: Array) -> Array:
    """Combine the activities along the axis before the last."""
    return activities.any(-2) if activities.dtype == bool else 1 - (1 - activities).prod(-2)


def mismatch(activity: Array, other: Array) -> Float[Array, "..."]:
    """The squared difference."""
    return jnp.square(activity.astype(jnp.float32) - other).sum(-1)


def _in_batches(function: Any, code: Code, activity: Any, **options: int) -> Any:
    activity = checks.real("activity", checks.vectors("activity", activity, check_code(code).units))
    if activity.dtype.kind in "iu":
        checks.two_valued("activity", activity, 0, 1, "pass x > 0")
    size = code.units * options.get("most", 1)
    return function(activity, code, work=256 * size, at_once=fitting(size), **options)


@jax.jit
def _encode(code: Code, points: Array) -> Array:
    activity = code.respond(points)
    return jnp.where(code.box.holds(points)[..., None], activity, jnp.zeros_like(activity))


@jax.jit
def _encode_several(code: Code, points: Array) -> Array:
    activity = together(_encode(code, points))
    sound = (code.box.holds(points) | jnp.isnan(points).any(-1)).all(-1, keepdims=True)
    return jnp.where(sound, activity, jnp.zeros_like(activity))


@batched
def _decode(rows: Array, code: Code) -> Decoded:
    def one(activity: Array) -> Decoded:
        activity = activity.astype(jnp.float32)
        readable = jnp.isfinite(activity).all() & (activity > 0).any()
        point = jnp.where(readable, code.locate(activity), jnp.nan)
        return Decoded(point, mismatch(activity, _encode(code, point)))

    return jax.vmap(one)(rows)


@batched
def _decode_several(rows: Array, code: Code, *, most: int) -> Found:
    def one(activity: Array) -> Found:
        activity = activity.astype(jnp.float32)
        finite = jnp.isfinite(activity).all()
        points, used, status = code.search(jnp.where(finite, activity, 0), most)
        points = jnp.where(used[:, None], points, jnp.nan)[jnp.argsort(~used)]
        left = mismatch(activity, _encode_several(code, points))
        return Found(points, used.sum(), left, jnp.where(finite, status, int(Status.NON_FINITE)))

    return jax.vmap(one)(rows)
