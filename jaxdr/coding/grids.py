"""Codes whose units do not overlap: an interval of one dimension each, or a cell of them all."""

import math

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxdr.coding.box import Box, box
from jaxdr.coding.codes import MAX_UNITS, Code
from jaxdr.core import ArrayLike, Status, checks, pytree, static


@pytree
class Grid(Code):
    """Groups of units, of which a point turns on one in each. Made by `separate` and `cells`.

    Attributes:
        box: The space.
        bins: The intervals that each dimension is cut into.
        groups: 1 if a unit stands for a cell, or the number of dimensions if for an interval.
    """

    box: Box
    bins: int = static()
    groups: int = static()

    @property
    def units(self) -> int:
        return self.groups * math.prod(self._shape)

    @property
    def grain(self) -> Array:
        return self.box.sides / self.bins

    @property
    def flips_at_a_border(self) -> int:
        return 2

    def respond(self, points: Array) -> Array:
        places = ((self.box.confine(points) - self.box.low) / self.grain).astype(jnp.int32)
        by_group = places.reshape(*points.shape[:-1], self.groups, len(self._shape))
        active = jnp.ravel_multi_index(jnp.unstack(by_group, axis=-1), self._shape, mode="clip")
        on = active[..., None] == jnp.arange(self.units // self.groups)
        return on.reshape(*points.shape[:-1], self.units)

    def locate(self, activity: Array) -> Array:
        return self._middle(activity.reshape(self.groups, -1).argmax(-1))

    def search(self, activity: Array, most: int) -> tuple[Array, Array, Array]:
        on = activity.reshape(self.groups, -1) > 0.5
        counts, ranks, active = on.sum(-1), jnp.arange(most), []
        # Combination i takes its unit in each group from the digits of i, in a mixed base.
        for units, count in zip(on, jnp.maximum(counts, 1), strict=True):
            active.append(jnp.flatnonzero(units, size=most)[ranks % count])
            ranks //= count
        total = counts.astype(jnp.float32).prod()
        status = jnp.where(total > most, int(Status.LIMIT), int(Status.CONVERGED))
        return self._middle(jnp.stack(active, -1)), jnp.arange(most) < total, status

    @property
    def _shape(self) -> tuple[int, ...]:
        return (self.bins,) * (self.box.dims // self.groups)

    def _middle(self, active: Array) -> Array:
        """The middle of the cell that a unit of each group picks out."""
        places = jnp.stack(jnp.unravel_index(active, self._shape), -1)
        places = places.reshape(*active.shape[:-1], self.box.dims)
        return self.box.low + (places + np.float32(0.5)) * self.grain


def separate(
    bins: int,
    dims: int = 2,
    *,
    low: ArrayLike = 0.0,
    high: ArrayLike = 1.0,
    periodic: ArrayLike = False,
) -> Grid:
    """A group of `bins` units for each dimension. It does not say which x goes with which y."""
    return _checked(Grid(box(dims, low, high, periodic), checks.count("bins", bins), int(dims)))


def cells(
    bins: int,
    dims: int = 2,
    *,
    low: ArrayLike = 0.0,
    high: ArrayLike = 1.0,
    periodic: ArrayLike = False,
) -> Grid:
    """The local conjunctive code: a unit for each of `bins ** dims` cells."""
    return _checked(Grid(box(dims, low, high, periodic), checks.count("bins", bins), 1))


def _checked(code: Grid) -> Grid:
    checks.count("the number of units", code.units, 1, MAX_UNITS)
    return code
