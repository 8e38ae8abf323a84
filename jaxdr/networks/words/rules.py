"""Two ways to run and to teach the same three layers of weights."""

import abc
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int8, PRNGKeyArray

from jaxdr.core import dot, pytree
from jaxdr.core.variants import Variants
from jaxdr.memory import boltzmann
from jaxdr.memory.boltzmann import Machine
from jaxdr.memory.states import Patterns

# Reading anneals more slowly than learning. A faster one freezes in other words' meanings.
_LEARNING = np.geomspace(4, 1, 12, dtype=np.float32)
_READING = np.array([*np.geomspace(6, 1, 60), 0], np.float32)


class Rule(abc.ABC):
    """How a network reads and learns. Its units come in the order graphemes, sememes, hidden.

    Attributes:
        lateral: Whether the sememes are connected to each other.
    """

    lateral: ClassVar[bool]

    @abc.abstractmethod
    def read(self, key: PRNGKeyArray, model: Machine, forms: Array) -> Int8[Array, "... sememes"]:
        """The meanings that some forms bring about."""

    @abc.abstractmethod
    def loss(self, graphemes: int, key: PRNGKeyArray, model: Machine, words: Patterns) -> Array:
        """What learning minimizes, for rows that hold a form and then its meaning."""


@pytree
class Boltzmann(Rule):
    """Stochastic units that anneal to a meaning, and learn in two phases with the form clamped.

    References:
        Hinton and Sejnowski (1986), Learning and relearning in Boltzmann machines.
    """

    lateral: ClassVar[bool] = True

    def read(self, key: PRNGKeyArray, model: Machine, forms: Array) -> Array:
        graphemes = forms.shape[-1]
        unknown = jnp.full((*forms.shape[:-1], model.visible - graphemes), 0.5, jnp.float32)
        cues = jnp.concatenate([forms, unknown], -1)
        settled = boltzmann.complete(key, model, cues, temperature=_READING)
        return settled.state[..., graphemes : model.visible]

    def loss(self, graphemes: int, key: PRNGKeyArray, model: Machine, words: Patterns) -> Array:
        return boltzmann.Annealed(_LEARNING, sweeps=3, chains=1, inputs=graphemes)(
            key, model, words
        )


@pytree
class Backpropagation(Rule):
    """Logistic units, one pass from form to meaning, and the cross-entropy as the loss."""

    lateral: ClassVar[bool] = False

    def read(self, key: PRNGKeyArray, model: Machine, forms: Array) -> Array:
        return (_forward(model, forms) > 0).astype(jnp.int8)

    def loss(self, graphemes: int, key: PRNGKeyArray, model: Machine, words: Patterns) -> Array:
        forms, meanings = jnp.split(words.astype(jnp.float32), [graphemes], -1)
        return optax.sigmoid_binary_cross_entropy(_forward(model, forms), meanings).sum(-1).mean()


def _forward(model: Machine, forms: Array) -> Float[Array, "... sememes"]:
    sememes, hidden = slice(forms.shape[-1], model.visible), slice(model.visible, None)
    inputs = dot(forms, model.weights[: forms.shape[-1], hidden]) + model.biases[hidden]
    return dot(jax.nn.sigmoid(inputs), model.weights[hidden, sememes]) + model.biases[sememes]


BOLTZMANN = Boltzmann()
BACKPROPAGATION = Backpropagation()
RULES = Variants[Rule]("rule", {"boltzmann": BOLTZMANN, "backpropagation": BACKPROPAGATION}, Rule)
