"""List the regions that hyperplanes, rectifier networks and prototypes make of their input."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxdr.core import ArrayLike, InputError, checks
from jaxdr.geometry import cones, hyperplanes, inputs, ragged, rectifiers

__all__ = ["Regions", "of_hyperplanes", "of_network", "of_prototypes"]


# A corner this near a plane, relative to the sizes of both, lies on it.
TOLERANCE = 1e-11


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Regions:
    """Convex regions, in the order of their codes. `len` counts them.

    Attributes:
        codes: Which units are on in each region; in a network, layer after layer.
        points: A point inside each region.
        bounded: Whether each region is finite.
        corners: Each region's corners, laid end to end, as rows (x, 1). A row (x, 0) is a direction
            in which the region has no end. Directions that no unit responds to are left out.
        sizes: The number of corners of each region.
        maps: For a network, the slopes and then the offset of each output in each region.
    """

    codes: np.ndarray
    points: np.ndarray
    bounded: np.ndarray
    corners: np.ndarray
    sizes: np.ndarray
    maps: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.sizes)

    def __repr__(self) -> str:
        return f"<{len(self):,} regions of {self.codes.shape[1]} units in {self.dim} dimensions>"

    @property
    def dim(self) -> int:
        """The number of inputs."""
        return self.points.shape[1]

    def polygons(self) -> list[np.ndarray]:
        """The corners of each region of the plane, anticlockwise."""
        if self.dim != 2 or not self.bounded.all():
            raise InputError(
                "only regions of two inputs within a box can be drawn: pass box=(low, high), "
                "and take a plane of a larger network with Rectifier.through"
            )
        owner = ragged.owners(self.sizes)
        x, y = (self.corners[:, :2] - self.points[owner]).T
        order = np.lexsort([np.arctan2(y, x), owner])
        return np.split(self.corners[order, :2], np.cumsum(self.sizes)[:-1])


def of_hyperplanes(
    weights: ArrayLike,
    biases: ArrayLike = 0.0,
    *,
    box: ArrayLike | None = None,
    rounding: float | None = None,
) -> Regions:
    """The regions of threshold features, each of which is on where w·x + b > 0.

    Args:
        weights: A row for each hyperplane.
        biases: One for each hyperplane, or one for all.
        box: `(low, high)`, numbers or one for each input. By default, all of the space.
        rounding: As in `hyperplanes.count`, which is faster if the number is all you need.

    Example:
        >>> of_hyperplanes([[1.0], [1.0]], [0, -1]).codes.astype(int).tolist()
        [[0, 0], [1, 0], [1, 1]]
    """
    layer = inputs.affine(weights, biases)
    countable = hyperplanes.general_position(*layer[0].shape) <= hyperplanes.MAX_REGIONS
    if rounding is None:
        rounding = hyperplanes.rounding_of(weights, biases) if countable else 0.0
    if box is None and countable:
        # Counting is quick, so a list that would be too long is refused before it is begun.
        rank = len(hyperplanes.independent(hyperplanes.normalized(*layer)[0], TOLERANCE))
        count = hyperplanes.count(*layer, rounding=rounding)
        cones.require(count * (rank + 1), bits=count * len(layer[0]))
    return _of_layers([layer], None, box, rounding)


def of_network(network: Any, *, box: ArrayLike | None = None, rounding: float = 0.0) -> Regions:
    """The regions in which the same units of a rectifier network are on.

    The network is linear in each. Neighbours have the same map if the unit between them has no
    effect on the output, and still count as two.

    Args:
        network: A `Rectifier`, or the layers that `rectifiers.from_layers` takes.
        box: `(low, high)`, numbers or one for each input. By default, all of the space.
        rounding: The relative error of the weights, if they are not to be taken as they are.
    """
    layers = network.layers if isinstance(network, rectifiers.Rectifier) else network
    *hidden, output = rectifiers.from_layers(layers).layers
    if not hidden:
        raise InputError("the network needs a hidden layer, and after it a linear output layer")
    return _of_layers(hidden, output, box, rounding)


def of_prototypes(prototypes: ArrayLike, *, box: ArrayLike | None = None) -> Regions:
    """The regions of a local code, in which only the unit of the nearest prototype is on.

    Args:
        prototypes: A row for each unit. Of equal ones, the first takes the region.
        box: `(low, high)`. By default it holds all the prototypes, with room to spare.
    """
    prototypes = inputs.real("prototypes", prototypes, "units", "inputs")
    units, dim = (
        checks.count("the number of prototypes", len(prototypes), most=4096),
        prototypes.shape[1],
    )
    if box is None:
        room = np.ptp(prototypes, axis=0).max() / 4 or 1.0
        box = prototypes.min(0) - room, prototypes.max(0) + room
    frame, owner = _box_frame(box, dim), np.unique(prototypes, axis=0, return_index=True)[1]
    cones.require(units * 2**dim)
    cells = cones.cube(dim).take(np.zeros_like(owner))
    for other in prototypes[owner]:
        apart, middle = prototypes[owner] - other, (prototypes[owner] + other) / 2
        planes = np.column_stack([apart, -(apart * middle).sum(1)]) @ frame
        cells, parent, nearer = cones.cut(cells, planes, TOLERANCE * _lengths(planes))
        kept = np.flatnonzero(nearer | ~apart.any(1)[parent])
        cells, owner = cells.take(kept), owner[parent[kept]]
    return _listed(cells, frame, owner[:, None] == np.arange(units), None)


def _of_layers(hidden: Sequence[tuple], output: tuple | None, box: Any, rounding: float) -> Regions:
    checks.within("rounding", rounding, 0, 0.01)
    tolerance, dim = max(TOLERANCE, 8 * rounding), hidden[0][0].shape[1]
    if box is None:
        frame, cells = _whole_space(hidden, tolerance)
    else:
        frame, cells = _box_frame(box, dim), cones.cube(dim)
    # Within each cell, a layer's input is a linear function of the corners' coordinates.
    maps, source = frame[None, :-1], np.zeros(len(cells.sizes), int)
    codes, units = np.zeros((len(source), 0), bool), sum(len(biases) for _, biases in hidden)
    for layer in hidden:
        planes = _apply(layer, maps, frame)
        slack = tolerance * (_lengths(maps) @ np.abs(layer[0]).T + np.abs(layer[1]))
        planes[_lengths(planes) <= slack] = 0
        cells, parent, on = _cut_by_layer(cells, planes, slack, source, units)
        codes, source = np.hstack([codes[parent], on]), source[parent]
        if output is not None:
            maps, source = planes[source] * on[:, :, None], np.arange(len(on))
    outputs = None if output is None else _apply(output, maps, frame) @ _inverse(frame)
    return _listed(cells, frame, codes, outputs)


def _cut_by_layer(
    cells: cones.Cones, planes: np.ndarray, slack: np.ndarray, source: np.ndarray, units: int
) -> tuple[cones.Cones, np.ndarray, np.ndarray]:
    """Cut by one unit after another. Gives the new cells, their parents, and their codes."""
    history: list[tuple[np.ndarray, np.ndarray]] = []
    for unit in range(planes.shape[1]):
        cells, parent, on = cones.cut(cells, planes[source, unit], slack[source, unit])
        cones.require(bits=len(parent) * units)
        source = source[parent]
        history.append((parent.astype(np.int32), on))
    ancestor, codes = np.arange(len(source)), np.empty((len(history), len(source)), bool)
    for code, (parent, on) in zip(codes[::-1], history[::-1], strict=True):
        code[:], ancestor = on[ancestor], parent[ancestor]
    return cells, ancestor, codes.T


def _box_frame(box: Any, dim: int) -> np.ndarray:
    """The matrix that takes (y, 1) in the cube from -1 to 1 to (x, 1) in the box."""
    try:
        low, high = (np.broadcast_to(np.asarray(end, float), dim) for end in box)
    except TypeError, ValueError:
        raise InputError(f"box must be (low, high), each one number or {dim}, not {box}") from None
    if not (np.isfinite(np.stack([low, high])).all() and (low < high).all()):
        raise InputError(f"box must be finite, with low below high, not {box}")
    return np.block([[np.diag(high - low) / 2, (low + high)[:, None] / 2], [np.zeros(dim), 1]])


def _whole_space(hidden: Sequence[tuple], tolerance: float) -> tuple[np.ndarray, cones.Cones]:
    """Coordinates in which the first layer is well conditioned, and cells that have corners."""
    weights, biases = hyperplanes.normalized(*hidden[0])
    scale = hyperplanes.typical(np.concatenate([hyperplanes.normalized(*x)[1] for x in hidden]))
    chosen = hyperplanes.independent(weights.T, tolerance)
    cones.require(2 ** len(chosen))
    axes = scale * np.linalg.pinv(weights[chosen])
    frame = np.block([[axes, np.zeros((len(axes), 1))], [np.zeros(len(chosen)), 1]])
    return frame, cones.orthants(np.column_stack([weights, biases])[chosen] @ frame)


def _apply(layer: tuple, maps: np.ndarray, frame: np.ndarray) -> np.ndarray:
    return layer[0] @ maps + np.outer(layer[1], frame[-1])


def _inverse(frame: np.ndarray) -> np.ndarray:
    axes = np.linalg.pinv(frame[:-1, :-1])
    return np.block([[axes, -axes @ frame[:-1, -1:]], [np.zeros(axes.shape[1]), 1]])


def _lengths(planes: np.ndarray) -> np.ndarray:
    return np.abs(planes).max(-1)


def _listed(cells: cones.Cones, frame: np.ndarray, codes: np.ndarray, maps: Any) -> Regions:
    order = np.lexsort([np.zeros(len(codes)), *np.packbits(codes, 1).T[::-1]])
    cells = cells.take(order)
    corners, firsts = cells.corners @ frame.T, ragged.starts(cells.sizes)
    inside, finite = np.add.reduceat(corners, firsts), corners[:, -1] > 0
    return Regions(
        codes[order],
        inside[:, :-1] / inside[:, -1:],
        np.logical_and.reduceat(finite, firsts) & (frame.shape[0] == frame.shape[1]),
        corners / np.where(finite, corners[:, -1], 1)[:, None],
        cells.sizes,
        None if maps is None else maps[order],
    )
