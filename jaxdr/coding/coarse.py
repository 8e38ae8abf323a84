"""Coarse codes: each unit responds to a large round zone, and the zones overlap.

References:
    Hinton (1984), Distributed representations.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxdr.coding import fitting
from jaxdr.coding.box import Box, box, per_dimension
from jaxdr.coding.codes import MAX_UNITS, Code
from jaxdr.core import checks, pytrees
from jaxdr.core.errors import InputError, choose

Profile = Callable[[Array], Array]


def hard(squared: Array) -> Array:
    """On within one radius of the centre, and off beyond. `squared` is (distance / radius)²."""
    return squared <= 1


def gaussian(squared: Array) -> Array:
    """1 at the centre, and a half at one radius."""
    return jnp.exp2(-squared)


PROFILES: dict[str, Profile] = {"hard": hard, "gaussian": gaussian}


@pytrees.register
@dataclasses.dataclass(frozen=True, eq=False)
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
    profile: Profile = dataclasses.field(metadata={"static": True})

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
        return fitting.locate(self, activity)

    def search(self, activity: Array, most: int) -> tuple[Array, Array, Array]:
        return fitting.search(self, activity, most)


def zones(
    key: PRNGKeyArray,
    count: int,
    radius: Any,
    dims: int = 2,
    *,
    profile: Profile | str = hard,
    low: Any = 0.0,
    high: Any = 1.0,
    periodic: Any = False,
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

    Example:
        >>> from jaxdr import coding
        >>> code = zones(jax.random.key(0), 1000, 0.2)
        >>> found = coding.decode(code, coding.encode(code, [0.3, 0.6]))
        >>> bool(code.box.distance(found.point, [0.3, 0.6]) < 0.01)
        True
    """
    space = box(dims, low, high, periodic)
    radius, count = _radius(radius, space), checks.count("count", count, 1, MAX_UNITS)
    places = _scatter(checks.key(key), space, radius, count)
    return Zones(space, places, radius, _profile(profile))


def from_centres(
    centres: Any,
    radius: Any,
    *,
    profile: Profile | str = hard,
    low: Any = 0.0,
    high: Any = 1.0,
    periodic: Any = False,
) -> Zones:
    """Zones at your own centres, a row for each. The other arguments are those of `zones`."""
    centres = checks.array("centres", centres)
    if centres.ndim != 2 or not centres.size or centres.dtype.kind == "c":
        raise InputError(f"centres must be real, of shape (zones, dims), not {centres.shape}")
    checks.finite("centres", centres)
    space = box(centres.shape[1], low, high, periodic)
    places = jnp.asarray(space.relative(centres, "centres").T)
    return Zones(space, places, _radius(radius, space), _profile(profile))


def _profile(profile: Any) -> Profile:
    return profile if callable(profile) else choose("profile", profile, PROFILES)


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
