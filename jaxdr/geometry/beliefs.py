"""Deep belief networks, small enough for their likelihood to be exact.

References:
    Hinton, Osindero and Teh (2006), A fast learning algorithm for deep belief nets.
"""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int8, PRNGKeyArray
from scipy import stats

from jaxdr import train
from jaxdr._batching import compiled
from jaxdr.core import ArrayLike, InputError, Scalar, checks, dot, pytree
from jaxdr.memory import boltzmann, restricted, states

# The most units whose states are listed: in one layer, and in two neighbours together.
_MAX_LAYER = 16
_MAX_PAIR = 24


@pytree
class BeliefNetwork:
    """A restricted Boltzmann machine on top, whose visible units drive the layers below it.

    With no layers below, it is that one machine.

    Attributes:
        below: From the data upward, the weights (units, units above) and biases of each layer.
        top: The machine.
    """

    below: tuple[tuple[Array, Array], ...]
    top: restricted.Machine

    @property
    def sizes(self) -> list[int]:
        """The number of units in each layer, from the data upward."""
        return [len(biases) for _, biases in self.below] + list(self.top.weights.shape)

    @property
    def parameters(self) -> int:
        """The number of weights and biases."""
        return parameters(self.sizes)


def parameters(sizes: Sequence[int]) -> int:
    """The weights and biases of a network with these layers, the visible one first."""
    return sum(sizes) + sum(a * b for a, b in itertools.pairwise(sizes))


def stack(machines: Sequence[restricted.Machine]) -> BeliefNetwork:
    """The network of machines that each model the hidden units of the one before."""
    if not machines or any(a.weights.shape[1] != b.units for a, b in itertools.pairwise(machines)):
        raise InputError("each machine needs a visible unit for each hidden unit of the one before")
    *lower, top = machines
    return BeliefNetwork(
        tuple((m.weights, m.visible_biases) for m in lower), dataclasses.replace(top, chains=None)
    )


def pretrain(
    key: PRNGKeyArray, patterns: ArrayLike, hidden: Sequence[int], *, epochs: int = 1000
) -> BeliefNetwork:
    """Learn greedily: each machine, with persistent chains, from samples of the one before.

    Args:
        key: Draws the weights and the samples.
        patterns: Rows of 0 and 1.
        hidden: The number of units in each hidden layer. One number gives one machine.
        epochs: Updates of each machine.
    """
    patterns, machines = _patterns(patterns), []
    keys, epochs = jax.random.split(checks.key(key), len(hidden)), checks.count("epochs", epochs)
    for own, units in zip(keys, hidden, strict=True):
        units = checks.count("each hidden layer", units)
        machine, patterns = _learn_layer(own, patterns, units=units, epochs=epochs)
        machines.append(machine)
    return stack(machines)


def refine(
    key: PRNGKeyArray,
    network: BeliefNetwork,
    patterns: ArrayLike,
    *,
    epochs: int = 1000,
    rate: Scalar = 0.1,
) -> "train.Fit":
    """Climb the exact likelihood, in all the layers at once."""
    patterns = _patterns(patterns, network)
    optimizer = train.annealed_adam(rate, epochs)
    return train.fit(key, network, _loss, patterns, optimizer=optimizer, epochs=epochs)


def log_likelihood(network: BeliefNetwork, patterns: ArrayLike) -> Float[Array, " patterns"]:
    """The exact log probability of each pattern, by summing over the hidden states."""
    return _log_likelihood(network, _patterns(patterns, network))


def divergence(network: BeliefNetwork, patterns: ArrayLike) -> float:
    """The Kullback-Leibler divergence from the patterns' own distribution, in nats: 0 at best."""
    fit = np.asarray(log_likelihood(network, patterns)).mean(dtype=float)
    counts = np.unique(checks.array("patterns", patterns), axis=0, return_counts=True)[1]
    return float(-fit - stats.entropy(counts))


def _patterns(patterns: Any, network: BeliefNetwork | None = None) -> Int8[Array, "patterns units"]:
    patterns = checks.array("patterns", patterns)
    if patterns.ndim != 2 or not patterns.size:
        raise InputError(f"patterns must have shape (patterns, units), not {patterns.shape}")
    checks.two_valued("patterns", patterns, 0, 1)
    if network is not None:
        checks.vectors("patterns", patterns, network.sizes[0])
        *_, visible, hidden = sizes = network.sizes
        pairs = [a + b for a, b in itertools.pairwise(sizes[1:-1])]
        alone = [*sizes[1:-1], min(visible, hidden)]
        if max(alone) > _MAX_LAYER or max(pairs, default=0) > _MAX_PAIR:
            raise InputError(
                f"layers of {sizes} units are too large for an exact likelihood: at most "
                f"{_MAX_LAYER} in a hidden layer below the top, or in one side of a lone machine, "
                f"and {_MAX_PAIR} in two such layers together"
            )
    return jnp.asarray(patterns, jnp.int8)


@compiled
def _learn_layer(key: PRNGKeyArray, patterns: Array, *, units: int, epochs: int) -> tuple:
    """A machine, and a sample of its hidden units for each pattern."""
    keys = jax.random.split(key, 3)
    untrained = restricted.machine(keys[0], patterns.shape[1], units)
    machine = restricted.learn(
        keys[1], untrained, patterns, sweeps=3, chains=128, epochs=epochs, batch_size=len(patterns)
    ).model
    return machine, jax.random.bernoulli(keys[2], machine.hidden(patterns)).astype(jnp.int8)


@jax.jit
def _log_likelihood(network: BeliefNetwork, patterns: Array) -> Array:
    top = network.top
    if not network.below:
        return boltzmann.log_likelihood(top, patterns)
    layers = [patterns, *map(states.every_state, network.sizes[1:-1])]
    log_chances = jax.nn.log_softmax(-top.free_energy(layers[-1]))
    for (weights, biases), (own, above) in reversed(
        list(zip(network.below, itertools.pairwise(layers), strict=True))
    ):
        fields = dot(above, weights.T) + biases
        joint = dot(own, fields.T) - jax.nn.softplus(fields).sum(1) + log_chances
        log_chances = jax.nn.logsumexp(joint, 1)
    return log_chances


def _loss(key: PRNGKeyArray, network: BeliefNetwork, patterns: Array) -> Array:
    return -_log_likelihood(network, patterns).mean()
