"""Rectifier networks whose regions multiply with depth, and what one layer needs to equal them.

References:
    Montúfar, Pascanu, Cho and Bengio (2014), On the number of linear regions of deep neural
    networks; Telgarsky (2016), Benefits of depth in neural networks.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxdr.core import ArrayLike, InputError, checks
from jaxdr.geometry import hyperplanes, regions
from jaxdr.geometry.rectifiers import Rectifier


def sawtooth(layers: int) -> Rectifier:
    """A function with 2^layers straight pieces between 0 and 1, from two units in each layer.

    Example:
        >>> len(regions.of_network(sawtooth(5), box=(0, 1)))
        32
    """
    return _after_folds(
        1, [2] * checks.count("layers", layers, most=64), [(np.eye(1), np.zeros(1))]
    )


def folded(dim: int, widths: Sequence[int]) -> Rectifier:
    """A network with `theory.regions.folded(dim, widths)` regions in the box from 0 to 1.

    Each layer but the last folds the box onto itself, so the last layer's hyperplanes appear in
    every fold. A folding layer uses the largest multiple of `dim` within its width.
    """
    dim = checks.count("dim", dim)
    if not len(widths):
        raise InputError("widths must name at least one layer")
    *folding, last = (checks.count("each width", width, least=dim) for width in widths)
    output = (-1.0) ** np.arange(last)[None], np.zeros(1)
    return _after_folds(
        dim, [width // dim for width in folding], [hyperplanes.spread(last, dim), output]
    )


def one_layer(network: Any, box: ArrayLike) -> Rectifier:
    """The network of one hidden layer that equals a network of one input on an interval.

    It has a unit for the first slope, and one for each place where the slope changes.
    """
    pieces = regions.of_network(network, box=box)
    if pieces.dim != 1 or pieces.maps is None:
        raise InputError(f"the network must have one input, not {pieces.dim}")
    order = np.argsort(pieces.points[:, 0])
    starts = pieces.corners[:, 0].reshape(-1, 2).min(1)[order]
    slopes, offsets = np.moveaxis(pieces.maps[order], -1, 0)
    bends = np.diff(slopes, axis=0, prepend=0)
    kept = (np.abs(bends) > regions.TOLERANCE * np.abs(slopes).max(0)).any(1)
    kept[0] = True
    hidden = np.ones((kept.sum(), 1)), -starts[kept]
    return Rectifier((hidden, (bends[kept].T, offsets[0] + slopes[0] * starts[0])))


def _after_folds(dim: int, folds: Sequence[int], rest: Sequence[tuple]) -> Rectifier:
    """Zigzag each coordinate so many times in each layer, and pass the result to more layers."""
    layers, mix = [], np.eye(dim)
    for times in folds:
        layers.append(
            (times * np.repeat(mix, times, 0), -np.tile(np.arange(times, dtype=float), dim))
        )
        turns = np.append(1, 2 * (-1) ** np.arange(1, times))
        mix = np.kron(np.eye(dim), turns)
    (weights, biases), *later = rest
    return Rectifier((*layers, (weights @ mix, biases), *later))
