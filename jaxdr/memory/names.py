"""Every model by name, with its default settings, for configs and comparisons."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
from jaxtyping import PRNGKeyArray

from jaxdr.core import checks
from jaxdr.core.errors import InputError, choose
from jaxdr.memory import (
    associators,
    boltzmann,
    continuous,
    dense,
    hopfield,
    restricted,
    sparse,
    states,
)
from jaxdr.memory.interface import Memory


class Model(NamedTuple):
    """How to make one kind of memory.

    Attributes:
        build: `build(key, patterns)`, with `targets` as well if the model stores pairs.
        pairs: Whether it can store pairs.
        binary: Whether its patterns are 0 and 1.
    """

    build: Callable[..., Memory]
    pairs: bool = False
    binary: bool = False


def _plain(make: Callable[..., Memory], **options: Any) -> Callable[..., Memory]:
    return lambda key, *patterns: make(*patterns, **options)


def _projected(make: Callable[[Any], Memory]) -> Callable[..., Memory]:
    return lambda key, patterns: make(hopfield.store(patterns))


def _trained(
    family: Any, hidden: Callable[[int, int], int], **options: Any
) -> Callable[..., Memory]:
    def build(key: PRNGKeyArray, patterns: Any) -> Memory:
        count, units = states.check_patterns(patterns).shape
        start_key, learn_key = jax.random.split(key)
        untrained = family.machine(start_key, units, hidden(count, units))
        return family.learn(learn_key, untrained, patterns, **options).model

    return build


MODELS: dict[str, Model] = {
    "hopfield": Model(_plain(hopfield.store)),
    "hopfield-hebb": Model(_plain(hopfield.store, rule=hopfield.hebb)),
    "graded": Model(_projected(continuous.graded)),
    "pulsed": Model(_projected(continuous.pulsed)),
    "interactive": Model(_projected(continuous.interactive_memory)),
    "brain-state": Model(_projected(continuous.brain_state)),
    "newhop": Model(_plain(continuous.newhop)),
    "summed": Model(_plain(associators.summed)),
    "convolution": Model(_plain(associators.convolution), pairs=True),
    "correlation": Model(_plain(associators.linear, rule=associators.correlation), pairs=True),
    "pseudo-inverse": Model(_plain(associators.linear), pairs=True),
    "bidirectional": Model(_plain(associators.bidirectional), pairs=True),
    "willshaw": Model(_plain(sparse.willshaw), pairs=True, binary=True),
    "sparse-distributed": Model(sparse.distributed, pairs=True),
    "polynomial": Model(_plain(dense.polynomial)),
    "softmax": Model(_plain(dense.softmax)),
    "boltzmann": Model(
        _trained(boltzmann, lambda count, units: -(-units // 8), epochs=300), binary=True
    ),
    "restricted": Model(
        _trained(restricted, lambda count, units: min(4 * count, 256)), binary=True
    ),
}


def store(key: PRNGKeyArray, model: str, patterns: Any, targets: Any = None) -> Memory:
    """Store patterns in one of the `MODELS`. Its own module has all of its options.

    Example:
        >>> key = jax.random.key(0)
        >>> memory = store(key, "softmax", [[1, 1, -1], [-1, 1, 1]])
        >>> memory.recall(key, [1, 0, 0]).state.tolist()
        [1.0, 1.0, -1.0]
    """
    key, chosen = checks.key(key), choose("model", model, MODELS)
    if targets is None:
        return chosen.build(key, patterns)
    if not chosen.pairs:
        able = ", ".join(name for name, each in MODELS.items() if each.pairs)
        raise InputError(f"the model {model} stores no targets; these do: {able}")
    return chosen.build(key, patterns, targets)
