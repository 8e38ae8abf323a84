"""What a code is worth, by counting: its accuracy, its resolution and its ghosts."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxdr._batching import batched, compiled
from jaxdr.coding.codes import Code, _encode, check_code
from jaxdr.core import ArrayLike, InputError, checks, dot, printing

MAX_COMBINATIONS = 4096
# A walk is three fields long. A step of it passes over under 0.1% of the borders unseen.
_STEPS, _STEPS_IN_A_FIELD = 48, 16


@printing.readable()
class Ghosts(NamedTuple):
    """Every combination of some points' coordinates, and which of them are ghosts.

    Attributes:
        points: The combinations.
        seen: Whether each is a ghost. Of ghosts that have the same code, only the first is marked.
    """

    points: Float[Array, "... combinations dims"]
    seen: Bool[Array, "... combinations"]

    @property
    def count(self) -> Int[Array, "..."]:  # type: ignore[override]
        """The number of ghosts."""
        return self.seen.sum(-1)


def changes(code: Code, path: Any, among: ArrayLike | None = None) -> Float[Array, "..."]:
    """Count how often the code changes as a point follows a path, by encoding each of its places.

    Args:
        code: One whose units are on or off.
        path: Shape (..., places, dims). Its steps must be much shorter than a unit's field. A step
            that crosses several zones' borders counts them all.
        among: Other points, of shape (..., count, dims), that are encoded at the same time.

    Example:
        >>> float(changes(coding.separate(10, dims=1), np.linspace([0], [1], 100)))
        9.0
    """
    space = _two_valued(code).box
    among = None if among is None else space.check(among, "among", rows=True)
    return _changes(code, space.check(path, "path", rows=True), among)


def accuracy(key: PRNGKeyArray, code: Code, *, others: int = 0, walks: int = 256) -> Array:
    """The changes of code in a unit of length, counted along random straight walks in the box.

    Args:
        key: Draws the walks.
        code: One whose units are on or off.
        others: Further points, at random places, that are encoded at the same time.
        walks: How many.
    """
    others, walks = checks.count("others", others, 0), checks.count("walks", walks)
    return _accuracy(checks.key(key), _two_valued(code), others=others, walks=walks)


def resolution(key: PRNGKeyArray, code: Code, *, walks: int = 256) -> Array:
    """The distance at which two points share half of their activity. Nearer ones blend together.

    It is NaN if points that far apart do not fit in the box, or if no walk met a zone.
    """
    return _resolution(checks.key(key), check_code(code), walks=checks.count("walks", walks))


def ghosts(code: Code, points: ArrayLike) -> Ghosts:
    """Find the false combinations of coordinates that the joint code of some points supports.

    A combination is a ghost if all of its units are on, and its code is not that of a true point.

    Args:
        code: One whose units are on or off.
        points: Shape (..., count, dims), with `count ** dims` at most 4,096.

    Example:
        >>> two = [[0.15, 0.25], [0.75, 0.85]]
        >>> int(ghosts(coding.separate(10), two).count), int(ghosts(coding.cells(10), two).count)
        (2, 0)
    """
    points = _two_valued(code).box.check(points, rows=True)
    checks.count("count ** dims", points.shape[-2] ** code.box.dims, 1, MAX_COMBINATIONS)
    found = _ghosts((points[..., 0], points), code)
    return found._replace(points=code.box.absolute(found.points))


def _two_valued(code: Code) -> Code:
    if check_code(code).graded:
        raise InputError("graded zones change all along a path; count with hard ones")
    return code


@compiled
def _changes(code: Code, path: Array, among: Array | None) -> Array:
    activity, present = _encode(code, path), code.box.holds(path)
    flipped = activity[..., 1:, :] != activity[..., :-1, :]
    if among is not None:
        flipped &= ~_encode(code, among).any(-2)[..., None, :]
    flips = flipped.sum(-1, dtype=jnp.int32) * (present[..., 1:] & present[..., :-1])
    return flips.sum(-1) / code.flips_at_a_border


def _anywhere(key: PRNGKeyArray, code: Code, *shape: int) -> Array:
    space = code.box
    return jax.random.uniform(key, (*shape, space.dims), jnp.float32, space.low, space.high)


def _over_walks(key: PRNGKeyArray, code: Code, walks: int, measure: Callable, *extra: Any) -> Any:
    """Sum `measure(path, stride, *extra)` over walks from random places in random directions."""
    start_key, heading_key = jax.random.split(key)
    headings = jax.random.normal(heading_key, (walks, code.box.dims), jnp.float32)
    steps = headings / jnp.linalg.norm(headings, axis=-1, keepdims=True)
    steps *= code.grain / _STEPS_IN_A_FIELD
    counted = np.arange(_STEPS + 1, dtype=np.float32)[:, None]
    paths = _anywhere(start_key, code, walks, 1) + counted * steps[:, None]
    each = paths, jnp.linalg.norm(steps, axis=-1), *extra
    results = jax.lax.map(lambda walk: measure(*walk), each)
    return jax.tree.map(lambda x: x.sum(0), results)


@compiled
def _accuracy(key: PRNGKeyArray, code: Code, *, others: int, walks: int) -> Array:
    def measure(path: Array, stride: Array, among: Array | None) -> tuple[Array, Array]:
        return _changes(code, path, among), stride * code.box.holds(path[1:]).sum()

    walk_key, others_key = jax.random.split(key)
    among = _anywhere(others_key, code, walks, others) if others else None
    counted, length = _over_walks(walk_key, code, walks, measure, among)
    return counted / length


@compiled
def _resolution(key: PRNGKeyArray, code: Code, *, walks: int) -> Array:
    def measure(path: Array, stride: Array) -> tuple[Array, Array, Array]:
        activity = _encode(code, path).astype(jnp.float32)
        first = activity[0].sum() * code.box.holds(path)
        return jnp.minimum(activity, activity[0]).sum(-1), first, stride

    shared, first, strides = _over_walks(key, code, walks, measure)
    overlap = shared / first
    after = (overlap <= 0.5).argmax()
    steps = after - (0.5 - overlap[after]) / (overlap[after - 1] - overlap[after])
    return jnp.where(after > 0, steps * strides / walks, jnp.nan)


@batched
def _ghosts(rows: tuple, code: Code) -> Ghosts:
    points = rows[1]
    _, count, dims = points.shape
    owners = np.indices((count,) * dims).reshape(dims, -1).T

    def one(points: Array) -> Ghosts:
        combined = points[owners, np.arange(dims)]
        activity = _encode(code, jnp.concatenate([points, combined]))
        supported = activity.any(-1) & (activity <= activity[:count].any(0)).all(-1)
        shared, sizes = dot(activity, activity.T), activity.sum(-1)
        repeats = jnp.tril((shared == sizes) & (shared == sizes[:, None]), -1).any(-1)
        return Ghosts(combined, (supported & ~repeats)[count:])

    return jax.lax.map(one, points)
