"""Convex cells, all cut at once by the double description method, without linear programs.

A cell is the cone over its corners. A point x is the corner (x, 1), and a direction in which the
cell has no end is the corner (x, 0), so unbounded cells need no special case. A plane cuts a cell
exactly when the cell has corners on both of its sides.

References:
    Fukuda and Prodon (1996), Double description method revisited.
"""

import itertools
from typing import NamedTuple

import numpy as np

from jaxdr.core import InputError
from jaxdr.geometry import ragged

MAX_CORNERS = 2**23
MAX_PAIRS = 2**29
MAX_BITS = 2**27
_PAIRS_AT_ONCE = 2**18


class Cones(NamedTuple):
    """Cells, with their corners laid end to end.

    Attributes:
        corners: Vectors of length 1.
        touches: For each corner, a bit for each wall of its cell that it lies on.
        sizes: The number of corners of each cell.
        walls: The number of walls that each cell has been given.
    """

    corners: np.ndarray
    touches: np.ndarray
    sizes: np.ndarray
    walls: np.ndarray

    def take(self, cells: np.ndarray) -> "Cones":
        """The cells with these numbers."""
        rows = ragged.ranges(ragged.starts(self.sizes)[cells], self.sizes[cells])
        corners, touches = self.corners.take(rows, 0), self.touches.take(rows, 0)
        return Cones(corners, touches, self.sizes[cells], self.walls[cells])


def cube(dim: int) -> Cones:
    """The one cell from -1 to 1 along each axis."""
    require(2**dim)
    high = _binary(dim)
    corners = np.column_stack([2.0 * high - 1, np.ones(len(high))])
    touches = (1 << (2 * np.arange(dim) + high)).sum(1).astype(np.uint64)
    return Cones(_unit(corners), touches[:, None], np.array([len(high)]), np.array([2 * dim]))


def orthants(planes: np.ndarray) -> Cones:
    """The cells that d independent planes, rows of weights and a bias, make of all d dimensions."""
    dim = len(planes)
    require(2**dim * (dim + 1))
    inverse = np.linalg.inv(planes[:, :-1])
    edges = np.block([[inverse.T, np.zeros((dim, 1))], [-inverse @ planes[:, -1], 1]])
    signs = np.column_stack([2 * _binary(dim) - 1, np.ones(2**dim)])
    corners = (signs[:, :, None] * _unit(edges)).reshape(-1, dim + 1)
    # The last wall is the one at infinity. Each corner lies on every wall but one.
    touches = np.tile(2 ** (dim + 1) - 1 - 2 ** np.arange(dim + 1), 2**dim).astype(np.uint64)
    return Cones(corners, touches[:, None], np.full(2**dim, dim + 1), np.full(2**dim, dim + 1))


def cut(
    cones: Cones, planes: np.ndarray, slack: np.ndarray
) -> tuple[Cones, np.ndarray, np.ndarray]:
    """Cut each cell by a plane of its own. A corner within `slack` of the plane lies on it.

    Returns:
        The new cells, the old cell that each came from, and whether it is on the positive side.
    """
    heights = np.einsum("ck,ck->c", cones.corners, np.repeat(planes, cones.sizes, 0))
    heights[np.abs(heights) <= np.repeat(slack, cones.sizes)] = 0
    firsts = ragged.starts(cones.sizes)
    positive = np.maximum.reduceat(heights, firsts) > 0
    crossed = positive & (np.minimum.reduceat(heights, firsts) < 0)
    whole, split = np.flatnonzero(~crossed), np.flatnonzero(crossed)
    if not len(split):
        return cones, whole, positive
    if cones.walls[split].max() == 64 * cones.touches.shape[1]:
        cones = cones._replace(touches=np.pad(cones.touches, ((0, 0), (0, 1))))
    halves = _halves(cones.take(split), heights[np.repeat(crossed, cones.sizes)])
    after = Cones(*map(np.concatenate, zip(cones.take(whole), *halves, strict=True)))
    require(len(after.corners))
    sides = np.concatenate([positive[whole], np.repeat([True, False], len(split))])
    return after, np.concatenate([whole, split, split]), sides


def require(corners: int = 0, pairs: int = 0, bits: int = 0) -> None:
    """Refuse a partition that is too large to list."""
    for size, most, what in (
        (corners, MAX_CORNERS, "corners in all"),
        (pairs, MAX_PAIRS, "pairs of corners across one unit"),
        (bits, MAX_BITS, "regions times units"),
    ):
        if size > most:
            raise InputError(
                f"too many regions to list: the limit is {most:,} {what}. Use fewer units, a "
                "smaller box, or a slice of the inputs with fewer dimensions"
            )


def _halves(cones: Cones, heights: np.ndarray) -> list[Cones]:
    """The positive and the negative parts of cells that are all crossed."""
    owner = ragged.owners(cones.sizes)
    top, bottom = _crossed_edges(cones, owner, heights)
    met = heights[top, None] * cones.corners[bottom] - heights[bottom, None] * cones.corners[top]
    corners = np.concatenate([cones.corners, _unit(met)])
    touches = np.concatenate([cones.touches, cones.touches[top] & cones.touches[bottom]])
    owner, heights = np.append(owner, owner[top]), np.append(heights, np.zeros(len(top)))

    on = np.flatnonzero(heights == 0)
    word, bit = np.divmod(cones.walls[owner[on]], 64)
    touches[on, word] |= np.uint64(1) << bit.astype(np.uint64)
    order = np.argsort(owner, kind="stable")
    return [
        Cones(
            corners.take(rows, 0), touches.take(rows, 0), np.bincount(owner[rows]), cones.walls + 1
        )
        for rows in (order[heights[order] >= 0], order[heights[order] <= 0])
    ]


def _crossed_edges(cones: Cones, owner: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """The corners at the two ends of each edge that passes through its cell's plane."""
    above, below = np.flatnonzero(heights > 0), np.flatnonzero(heights < 0)
    lows = np.bincount(owner[below])
    firsts, partners = ragged.starts(lows)[owner[above]], lows[owner[above]]
    require(pairs=int(partners.sum()))
    dim, edges = cones.corners.shape[1] - 1, []
    crowded = _bits(cones.touches) > dim
    for part in ragged.chunks(partners, _PAIRS_AT_ONCE):
        top = np.repeat(above[part], partners[part])
        bottom = below[ragged.ranges(firsts[part], partners[part])]
        near = _bits(cones.touches.take(top, 0) & cones.touches.take(bottom, 0)) >= dim - 1
        top, bottom = top[near], bottom[near]
        # Sharing enough walls makes an edge, unless both corners lie on more walls than they need.
        doubtful = np.flatnonzero(crowded[top] & crowded[bottom])
        others = _on_shared_walls(cones, owner, top[doubtful], bottom[doubtful]) > 2
        edges.append(np.delete([top, bottom], doubtful[others], 1))
    return np.concatenate(edges, 1)


def _on_shared_walls(cones: Cones, owner: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """How many corners of their cell lie on every wall that two corners share."""
    shared, counts = cones.touches[a] & cones.touches[b], np.zeros(len(a), int)
    firsts, sizes = ragged.starts(cones.sizes)[owner[a]], cones.sizes[owner[a]]
    for part in ragged.chunks(sizes, _PAIRS_AT_ONCE) if len(a) else ():
        others = cones.touches[ragged.ranges(firsts[part], sizes[part])]
        on_all = ~(np.repeat(shared[part], sizes[part], 0) & ~others).any(1)
        counts[part] = np.add.reduceat(on_all, ragged.starts(sizes[part]), dtype=int)
    return counts


def _bits(words: np.ndarray) -> np.ndarray:
    return sum(np.bitwise_count(word).astype(np.int16) for word in words.T)  # type: ignore[return-value]


def _binary(dim: int) -> np.ndarray:
    return np.array(list(itertools.product((0, 1), repeat=dim)), int).reshape(2**dim, dim)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.sqrt(np.einsum("ck,ck->c", vectors, vectors))[:, None]
