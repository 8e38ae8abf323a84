"""The space that a code covers."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxdr.core import InputError, checks, pytree, static

MAX_DIMS = 6
# Within so many sides of 0, float32 still tells 10,000 places apart along a side.
_FARTHEST = 1000


@pytree
class Box:
    """A range in each dimension. A periodic one, such as an angle, ends where it began.

    A box too far from 0 for float32, such as one of times, measures `low`, `high` and the points of
    its methods from `origin`. `check` and `absolute` convert a user's points to these and back.
    """

    low: Float[Array, " dims"]
    high: Float[Array, " dims"]
    periodic: tuple[bool, ...] = static()
    origin: tuple[float, ...] = static(default=(0.0,))

    @property
    def dims(self) -> int:
        """The number of dimensions."""
        return len(self.periodic)

    @property
    def sides(self) -> Float[Array, " dims"]:
        """The length of each range."""
        return self.high - self.low

    def holds(self, points: Array) -> Bool[Array, "..."]:
        """Whether each point is finite and inside."""
        inside = (points >= self.low) & (points <= self.high) | np.array(self.periodic)
        return (inside & jnp.isfinite(points)).all(-1)

    def confine(self, points: Array) -> Array:
        """Wrap points round the periodic dimensions, and stop them at the ends of the others."""
        wrapped = jnp.where(
            np.array(self.periodic), self.low + (points - self.low) % self.sides, points
        )
        return jnp.clip(wrapped, self.low, self.high)

    def shortest(self, difference: Array, dim: int) -> Array:
        """A difference along one dimension, the short way round if that is periodic."""
        if not self.periodic[dim]:
            return difference
        side = self.sides[dim]
        return difference - side * jnp.rint(difference * (1 / side))

    def distance(self, a: Any, b: Any) -> Float[Array, "..."]:
        """The Euclidean distance between points, which broadcast."""
        gap = jnp.subtract(self.relative(a, "a"), self.relative(b, "b"))
        return jnp.sqrt(sum(self.shortest(gap[..., i], i) ** 2 for i in range(self.dims)))

    def check(self, points: Any, name: str = "points", rows: bool = False) -> Any:
        """Accept points inside, with `rows` in rows. A point with NaN is one that is missing."""
        points = self.relative(points, name)
        if rows and points.ndim < 2:
            raise InputError(
                f"{name} must have shape (..., count, {self.dims}), not {points.shape}"
            )
        if all(map(checks.is_concrete, (points, self.low, self.high))):
            values, low, high = map(np.asarray, (points, self.low, self.high))
            for dim in np.flatnonzero(~np.array(self.periodic)):
                column = values[..., dim]
                if (outside := column[(column < low[dim]) | (column > high[dim])]).size:
                    origin = np.broadcast_to(self.origin, self.dims)[dim]
                    ends = origin + np.array([low[dim], high[dim], outside[0]], float)
                    first, last, at = (f"{x:.{15 if origin else 6}g}" for x in ends)
                    raise InputError(
                        f"{name} must lie from {first} to {last} in dimension {dim}, "
                        f"but one is at {at}; give the code a wider low and high"
                    )
        return points

    def relative(self, points: Any, name: str) -> Any:
        """Points in float32, from `origin`. Under `jit`, those that it has blurred become NaN."""
        points = checks.real(name, checks.vectors(name, points, self.dims))
        if not any(self.origin) and not any(self.periodic):
            return points.astype(np.float32, copy=False)
        known = all(map(checks.is_concrete, (points, self.low, self.high)))
        xp: Any = np if known else jnp
        dtype = points.dtype if points.dtype.kind == "f" else float
        points, sides = xp.asarray(points, float), xp.asarray(self.high) - xp.asarray(self.low)
        eps = max(np.finfo(dtype).eps, np.finfo(points.dtype).eps)
        blurred = (eps * abs(points) > sides / _FARTHEST) & xp.isfinite(points)
        if known and blurred.any():
            raise InputError(
                f"{name} are too large for {np.dtype(dtype)} to place them in the box; "
                "give them as NumPy's float64, or subtract an offset before they are rounded"
            )
        points = points - np.array(self.origin)
        turns = xp.where(
            np.array(self.periodic), xp.trunc((points - xp.asarray(self.low)) / sides), 0
        )
        return xp.where(blurred, np.nan, points - turns * sides).astype(np.float32)

    def absolute(self, points: Array) -> Any:
        """Undo `relative`: in NumPy's float64, if the box is far from 0."""
        if not any(self.origin):
            return points
        return (np.asarray(points) if checks.is_concrete(points) else points) + np.array(
            self.origin
        )


def box(dims: int, low: Any, high: Any, periodic: Any) -> Box:
    """Check the ranges that a code is asked to cover."""
    dims = checks.count("dims", dims, 1, MAX_DIMS)
    low, high = per_dimension("low", low, dims), per_dimension("high", high, dims)
    wraps = per_dimension("periodic", periodic, dims)
    checks.two_valued("periodic", wraps, 0, 1, "it is a mask, not a list of dimensions")
    origin = np.zeros(1)
    if checks.is_concrete(low) and checks.is_concrete(high):
        if (high <= low).any():
            raise InputError(f"high must be above low, not {high} and {low}")
        if (far := np.abs(low) > _FARTHEST * (high - low)).any():
            origin = np.where(far, low, 0)
    low, high = ((x - origin).astype(np.float32) for x in (low, high))
    return Box(low, high, tuple(bool(x) for x in wraps), tuple(origin.tolist()))


def per_dimension(name: str, values: Any, dims: int) -> Any:
    """Accept one finite number, or one for each dimension."""
    checks.finite(name, values := checks.one_or_each(name, values, dims))
    return values
