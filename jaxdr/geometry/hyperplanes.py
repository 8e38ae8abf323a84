"""Count the regions of hyperplanes w·x + b = 0 without listing them.

A new hyperplane adds a region for each part into which the earlier ones cut it. That is the same
question in one dimension less, and on a line it is answered by sorting. All the questions of one
dimension are worked on together. Each number carries a bound on its error, which decides whether
hyperplanes are parallel or meet in one place.

References:
    Zaslavsky (1975), Facing up to arrangements.
"""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import PRNGKeyArray
from numpy.polynomial import chebyshev
from scipy import linalg, special

from jaxdr.core import ArrayLike, InputError, checks, noise
from jaxdr.geometry import inputs, ragged
from jaxdr.theory.regions import general_position

__all__ = ["count", "random", "spread"]


MAX_REGIONS = 2**28
ROUNDING = 8 * float(np.finfo(np.float64).eps)

_MAX_VERTICES = 2**16
_ROWS_AT_ONCE = 2**14
# Near misses that chance would produce less often than this are taken as meant.
_CHANCE = 1e-3


class _Arrangements(NamedTuple):
    """Arrangements laid end to end. A column is a hyperplane: its weights, then its bias."""

    values: np.ndarray
    errors: np.ndarray
    sizes: np.ndarray


def count(weights: ArrayLike, biases: ArrayLike = 0.0, *, rounding: float | None = None) -> int:
    """The number of regions, and so of different codes, that threshold features make.

    Hyperplanes may be parallel, concurrent or repeated. A row of zero weights cuts nothing.

    Args:
        weights: A row for each hyperplane.
        biases: One for each hyperplane, or one for all.
        rounding: The relative error of the numbers. Hyperplanes that are parallel or concurrent
            to within it count as such. By default, `rounding_of` chooses.

    Example:
        >>> count([[1, 0], [0, 1], [1, 1]], [0, 0, -1]), count([[1, 0], [0, 1], [1, 1]])
        (7, 6)
    """
    if rounding is None:
        return _judged(weights, biases)[0]
    checks.within("rounding", rounding, 0, 0.01)
    return _count(*inputs.affine(weights, biases), max(rounding, ROUNDING))


def rounding_of(weights: ArrayLike, biases: ArrayLike = 0.0) -> float:
    """The relative error that `count` allows these numbers by default.

    It is that of float64. But in float32, hyperplanes that were meant to meet miss each other
    slightly, and among many random ones a few nearly meet by chance. So the coarser rounding of
    float32 is used if it merges more regions than chance would explain.
    """
    return ROUNDING if _precision(weights, biases) == ROUNDING else _judged(weights, biases)[1]


def random(key: PRNGKeyArray, planes: int, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """The weights and biases of hyperplanes through random points between -½ and ½."""
    shape = checks.count("planes", planes, least=0), checks.count("dim", dim)
    draw = noise.generator(key)
    weights = draw.normal(size=shape)
    return weights, -(weights * draw.uniform(-0.5, 0.5, shape)).sum(1)


def spread(planes: int, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """Hyperplanes in general position that have all their vertices inside the box from 0 to 1.

    A point is the lower coefficients of a polynomial of degree `dim`, and a hyperplane holds the
    polynomials with a given root. No polynomial has more than `dim` roots.
    """
    planes = checks.count("planes", planes, least=checks.count("dim", dim))
    if math.comb(planes, dim) > _MAX_VERTICES:
        raise InputError(
            f"{planes} hyperplanes in {dim} dimensions have too many vertices to place"
        )
    roots = np.linspace(-1, 1, planes)
    vertices = np.array([chebyshev.chebfromroots(r) for r in itertools.combinations(roots, dim)])
    low, span = vertices.min(0)[:-1], np.ptp(vertices, axis=0)[:-1]
    room = np.where(span > 0, span / 6, 1)
    values = chebyshev.chebvander(roots, dim)
    weights = values[:, :-1]
    return weights * (span + 2 * room), weights @ (low - room) + values[:, -1] * vertices[0, -1]


def normalized(weights: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hyperplanes with weights of length 1, less the rows that have none."""
    lengths = np.hypot.reduce(np.abs(weights), 1)
    real = lengths > 0
    return weights[real] / lengths[real, None], biases[real] / lengths[real]


def typical(distances: np.ndarray) -> float:
    """The median distance of hyperplanes from the origin, among those that miss it."""
    distances = np.abs(distances)
    missing = distances[distances > 1e-14 * distances.max(initial=0)]
    return float(np.median(missing)) if len(missing) else 1.0


def independent(vectors: np.ndarray, rounding: float) -> np.ndarray:
    """The numbers of well-conditioned columns that span all the columns."""
    triangle, order = linalg.qr(vectors, mode="r", pivoting=True)
    lengths = np.abs(np.diag(triangle))
    return order[: (lengths > 4 * rounding * lengths.max(initial=0)).sum()]


def _precision(*arrays: Any) -> float:
    single = any(checks.array("weights and biases", x).dtype == np.float32 for x in arrays)
    return 2 * float(np.finfo(np.float32).eps) if single else ROUNDING


def _judged(weights: Any, biases: Any) -> tuple[int, float]:
    """The count and the rounding that `rounding_of` describes."""
    planes, coarse = inputs.affine(weights, biases), _precision(weights, biases)
    few = _count(*planes, coarse)
    if coarse == ROUNDING or few == general_position(*planes[0].shape):
        return few, ROUNDING
    many = _count(*planes, ROUNDING)
    # Any rank + 1 hyperplanes may nearly meet, and error bounds triple with each elimination.
    rank = int(np.linalg.matrix_rank(planes[0]))
    by_chance = math.comb(len(planes[0]) + 1, rank + 1) * coarse * 3.0**rank
    meant = many > few and special.pdtrc(many - few - 1, by_chance) < _CHANCE
    return (few, coarse) if meant else (many, ROUNDING)


def _count(weights: np.ndarray, biases: np.ndarray, rounding: float) -> int:
    weights, biases = normalized(weights, biases)
    weights = weights[:, independent(weights, rounding)]
    planes, dim = weights.shape
    if planes == dim:
        return 2**dim
    if general_position(planes, dim) > MAX_REGIONS:
        raise InputError(
            f"{planes} hyperplanes in {dim} dimensions can make more than {MAX_REGIONS:,} regions, "
            "too many to count; theory.regions.general_position gives the bound"
        )
    values = np.vstack([weights.T, biases])
    errors = np.full(values.shape, rounding)
    errors[-1] *= np.abs(biases) + typical(biases)
    return _regions(_Arrangements(values, errors, np.array([planes])))


def _regions(these: _Arrangements) -> int:
    """The regions of all these arrangements together."""
    if len(these.values) == 2:
        return len(these.sizes) + _distinct_points(these)
    earlier = ragged.ranges(0, these.sizes)
    pivots = np.flatnonzero(earlier)
    # An arrangement starts as one region, and its first hyperplane, which nothing cuts, adds one.
    total = len(these.sizes) + len(earlier) - len(pivots)
    for part in ragged.chunks(earlier[pivots], _ROWS_AT_ONCE) if len(pivots) else ():
        total += _regions(_restrict(these, pivots[part], earlier[pivots[part]]))
    return total


def _restrict(these: _Arrangements, pivots: np.ndarray, sizes: np.ndarray) -> _Arrangements:
    """The arrangement that the hyperplanes before each pivot make within it."""
    values, errors, _ = these
    solved = np.abs(values[:-1, pivots]).argmax(0)
    others = np.arange(len(values) - 1)[:, None]
    # The coordinate to be eliminated comes first.
    order = np.vstack([solved, others + (others >= solved)]) * values.shape[1]
    pivot, pivot_error = values.take(order + pivots), errors.take(order + pivots)
    slope = pivot[1:] / pivot[0]
    slope_error = (pivot_error[1:] + np.abs(slope) * pivot_error[0]) / np.abs(pivot[0])

    places = np.repeat(order, sizes, 1) + ragged.ranges(pivots - sizes, sizes)
    row, error, slope = values.take(places), errors.take(places), np.repeat(slope, sizes, 1)
    values = row[1:] - row[0] * slope
    errors = (
        error[1:] + error[0] * np.abs(slope) + np.abs(row[0]) * np.repeat(slope_error, sizes, 1)
    )
    zero = np.abs(values) <= errors
    if not zero.any():
        return _Arrangements(values, errors, sizes)

    # A parallel hyperplane misses the pivot. If it is the same hyperplane, the pivot adds nothing.
    values[zero] = 0
    parallel, owner = zero[:-1].all(0), ragged.owners(sizes)
    new = np.bincount(owner[parallel & zero[-1]], minlength=len(sizes)) == 0
    kept = ~parallel & new[owner]
    sizes = np.bincount(owner[kept], minlength=len(sizes))[new]
    return _Arrangements(values.compress(kept, 1), errors.compress(kept, 1), sizes)


def _distinct_points(lines: _Arrangements) -> int:
    """The points on all the lines; those whose ranges of error overlap are one."""
    (weight, bias), (weight_error, bias_error), sizes = lines
    points = bias / weight
    reach = (bias_error + np.abs(points) * weight_error) / np.abs(weight)
    filled = np.arange(sizes.max(initial=0)) < sizes[:, None]
    low, high = ends = np.full((2, *filled.shape), np.nan)
    low[filled], high[filled] = points - reach, points + reach
    ends.sort()
    return int(np.count_nonzero(sizes) + np.count_nonzero(low[:, 1:] > high[:, :-1]))
