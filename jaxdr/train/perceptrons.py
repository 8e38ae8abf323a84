"""The one small multilayer network. It is a plain pytree, so it needs no flax."""

from collections.abc import Callable
from typing import Any, ClassVar

import jax
from jaxtyping import Array, Float

from jaxdr.core import ArrayLike, checks, dot, pytree


@pytree
class Perceptron:
    """Layers of activation(W x + b), and a last layer that is linear. `train.fit` can train it.

    Attributes:
        layers: The weights, with a row for each unit, and the biases of each layer.
    """

    layers: tuple[tuple[Any, Any], ...]
    activation: ClassVar[Callable] = staticmethod(jax.nn.relu)

    @property
    def inputs(self) -> int:
        """The length of an input."""
        return self.layers[0][0].shape[-1]

    @property
    def widths(self) -> list[int]:
        """The number of units in each hidden layer."""
        return [biases.shape[-1] for _, biases in self.layers[:-1]]

    @property
    def parameters(self) -> int:
        """The number of weights and biases."""
        return sum(weights.size + biases.size for weights, biases in self.layers)

    def __call__(self, points: Any) -> Float[Array, "... outputs"]:
        """The outputs, in float32."""
        weights, biases = self.layers[-1]
        return dot(self.features(points), weights.T) + biases

    def features(self, points: ArrayLike) -> Float[Array, "... units"]:
        """The activities of the last hidden layer."""
        state = checks.vectors("points", points, self.inputs)
        for weights, biases in self.layers[:-1]:
            state = self.activation(dot(state, weights.T) + biases)
        return state
