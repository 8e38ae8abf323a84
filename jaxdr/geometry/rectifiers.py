"""Networks of rectified linear units."""

import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxdr.core import ArrayLike, InputError, checks, pytree
from jaxdr.geometry import inputs
from jaxdr.train.perceptrons import Perceptron


@pytree
class Rectifier(Perceptron):
    """Layers of max(0, W x + b), and a last layer that is linear. `train.fit` can train it."""

    def through(self, points: ArrayLike) -> "Rectifier":
        """The network on the line through two points, the plane through three, and so on.

        In its new coordinates the first point is the origin and the others are at 1 along an axis.
        """
        points = inputs.real("points", points, "points", "inputs")
        if points.shape[1] != self.inputs or len(points) < 2:
            raise InputError(f"points must be 2 or more rows of {self.inputs}, not {points.shape}")
        weights, biases = inputs.affine(*self.layers[0])
        first = weights @ (points[1:] - points[0]).T, weights @ points[0] + biases
        return Rectifier((first, *self.layers[1:]))


def from_layers(layers: Sequence[tuple[Any, Any]]) -> Rectifier:
    """A network from the (weights, biases) of each layer, the linear output layer included.

    Weights have a row for each unit, as in PyTorch; transpose those of Flax and scikit-learn.
    """
    if not len(layers) or any(not isinstance(x, tuple | list) or len(x) != 2 for x in layers):
        raise InputError("layers must be a list with a pair (weights, biases) for each layer")
    checked = [inputs.affine(w, b, f" of layer {i}") for i, (w, b) in enumerate(layers)]
    for i, ((before, _), (after, _)) in enumerate(itertools.pairwise(checked)):
        if after.shape[1] != len(before):
            raise InputError(
                f"layer {i} has {len(before)} units, but the weights of layer {i + 1} have shape "
                f"{after.shape}; weights need a row for each unit and a column for each input"
            )
    return Rectifier(tuple(checked))


def random(key: PRNGKeyArray, sizes: Sequence[int], *, bias: ArrayLike = 0.1) -> Rectifier:
    """An untrained network, with Gaussian weights of variance 2 / inputs.

    Args:
        key: Draws the weights.
        sizes: The numbers of inputs, of units in each hidden layer, and of outputs.
        bias: The standard deviation of the biases.
    """
    if len(sizes) < 2:
        raise InputError(f"sizes must hold the numbers of inputs and of outputs, not {sizes}")
    return _random(checks.key(key), tuple(checks.count("each size", n) for n in sizes), bias)


@jax.jit(static_argnums=1)
def _random(key: PRNGKeyArray, sizes: tuple[int, ...], bias: Any) -> Rectifier:
    shapes = [(units, before + 1) for before, units in itertools.pairwise(sizes)]
    ends = np.cumsum([rows * columns for rows, columns in shapes])
    # One draw compiles several times faster than one for each array.
    parts = jnp.split(jax.random.normal(key, (ends[-1],), jnp.float32), ends[:-1])
    blocks = map(jnp.reshape, parts, shapes)
    return Rectifier(
        tuple((b[:, 1:] * (2 / (b.shape[1] - 1)) ** 0.5, bias * b[:, 0]) for b in blocks)
    )
