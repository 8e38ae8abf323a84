"""Every model by name, with its default settings, for configs and comparisons."""

import functools
from collections.abc import Callable
from typing import Any

import jax
from jaxtyping import PRNGKeyArray

from jaxdr.core import ArrayLike, InputError, checks, pytree, static
from jaxdr.core.pytrees import hook
from jaxdr.core.variants import Variants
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


@pytree
class Model:
    """How to make one kind of memory.

    Attributes:
        build: `build(key, patterns)`, with `targets` as well if the model stores pairs.
        pairs: Whether it can store pairs.
        binary: Whether its patterns are 0 and 1.
    """

    pairs: bool = static()
    binary: bool = static()
    build: Callable[..., Memory] = hook()


def _plain(make: Callable, pairs: bool = False, binary: bool = False, **options: Any) -> Model:
    build = functools.wraps(make)(lambda key, *patterns, **own: make(*patterns, **options | own))
    return Model(pairs, binary, build)


def _projected(make: Callable) -> Model:
    return _plain(functools.wraps(make)(lambda rows, **own: make(hopfield.store(rows), **own)))


def _trained(family: Any, hidden: Callable[[int, int], int], **options: Any) -> Model:
    @functools.wraps(family.learn)
    def build(key: PRNGKeyArray, patterns: Any, **own: Any) -> Memory:
        count, units = states.check_patterns(patterns).shape
        start_key, learn_key = jax.random.split(key)
        untrained = family.machine(start_key, units, hidden(count, units))
        return family.learn(learn_key, untrained, patterns, **options | own).model

    return Model(False, True, build)


MODELS = Variants[Model]("model", {
    "hopfield": _plain(hopfield.store),
    "hopfield-hebb": _plain(hopfield.store, rule=hopfield.hebb),
    "graded": _projected(continuous.graded),
    "pulsed": _projected(continuous.pulsed),
    "interactive": _projected(continuous.interactive_memory),
    "brain-state": _projected(continuous.brain_state),
    "newhop": _plain(continuous.newhop),
    "summed": _plain(associators.summed),
    "convolution": _plain(associators.convolution, pairs=True),
    "correlation": _plain(associators.linear, rule=associators.correlation, pairs=True),
    "pseudo-inverse": _plain(associators.linear, pairs=True),
    "bidirectional": _plain(associators.bidirectional, pairs=True),
    "willshaw": _plain(sparse.willshaw, pairs=True, binary=True),
    "sparse-distributed": Model(True, False, sparse.distributed),
    "polynomial": _plain(dense.polynomial),
    "softmax": _plain(dense.softmax),
    "boltzmann": _trained(boltzmann, lambda count, units: -(-units // 8), epochs=300),
    "restricted": _trained(restricted, lambda count, units: min(4 * count, 256)),
}, Model)  # fmt: skip


def store(
    key: PRNGKeyArray, model: str, patterns: ArrayLike, targets: ArrayLike | None = None
) -> Memory:
    """Store patterns in one of the `MODELS`. Its own module has all of its options.

    Args:
        key: Draws what the model needs.
        model: A name in `MODELS`.
        patterns: A row for each.
        targets: What each pattern is to recall, in a memory of pairs.

    Returns:
        A memory, with `recall` and `trace`.

    Example:
        >>> memory = store(key, "softmax", [[1, 1, -1], [-1, 1, 1]])
        >>> memory.recall(key, [1, 0, 0]).state.tolist()
        [1.0, 1.0, -1.0]
    """
    key, chosen = checks.key(key), MODELS.resolve(model)
    if targets is None:
        return chosen.build(key, patterns)
    if not chosen.pairs:
        able = ", ".join(name for name, each in MODELS.items() if each.pairs)
        raise InputError(f"the model {model} stores no targets; these do: {able}")
    return chosen.build(key, patterns, targets)
