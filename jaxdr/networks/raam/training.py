"""Training a RAAM, through the shared loop."""

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import optax
from jax.tree_util import Partial
from jaxtyping import Array, PRNGKeyArray, PyTree

from jaxdr import train as loop
from jaxdr._batching import batched, each, lanes
from jaxdr.core import InputError, checks
from jaxdr.core.pytrees import traceable
from jaxdr.networks.raam import stacks
from jaxdr.networks.raam.forest import BATCH, FULL_BATCH, Trees
from jaxdr.networks.raam.network import RAAM, RULES, TANH, THROUGH_STRUCTURE, UNITS, Rule, Units
from jaxdr.networks.raam.sequence import SequenceRAAM
from jaxdr.networks.raam.stacks import Sequences
from jaxdr.networks.raam.tree import TreeRAAM

HIDDEN, RATE = 64, 0.01
UPDATES, LEAST_EPOCHS = 2000, 30


def train(
    key: PRNGKeyArray, data: Sequences | Trees, hidden: int = HIDDEN, **options: Any
) -> loop.Fit:
    """Train a new network to encode and decode these structures. It works under `jit` and `vmap`.

    The loss is the error of every decoded symbol plus the squared error of every decoded code.
    Adam minimizes it, at a learning rate that falls to 0.

    Args:
        key: Draws the weights and shuffles the batches.
        data: From `raam.sequences` or `raam.trees`.
        hidden: The length of a code.
        **options: Any of these:
            `rule`, THROUGH_STRUCTURE (the default) or MOVING_TARGET;
            `units`, TANH (the default) or LOGISTIC;
            `epochs`, by default enough for 2,000 updates and at least 30;
            `rate`, the first learning rate: by default 0.01, and less for codes longer than 64;
            `batch_size`, by default all of up to 256 structures and otherwise 64;
            `optimizer`, any that `jaxdr.train.fit` takes, in place of Adam and `rate`.

    Returns:
        The `model`, and a `history` of the `loss` and its two parts, `symbols` and `codes`.

    Example:
        >>> data = raam.sequences(["jane see tarzan", "tarzan swing"])
        >>> model = raam.train(key, data, hidden=8).model
        >>> raam.spell(model, raam.decode(model, raam.encode(model, data)))
        ['jane see tarzan', 'tarzan swing']

    References:
        Pollack (1990), Recursive distributed representations.
    """
    arguments, settings = _plan(key, data, hidden, **options)
    return loop.fit(*arguments, **settings)


def train_in_stretches(
    key: PRNGKeyArray, data: Sequences | Trees, hidden: int = HIDDEN, **options: Any
) -> Iterator[tuple[float, loop.Fit]]:
    """Do what `train` does, and yield the share done and the fit so far, 20 times or more."""
    arguments, settings = _plan(key, data, hidden, **options)
    for done in loop.stretches(*arguments, **settings):
        yield int(done.checkpoint.epoch) / settings["epochs"], done


def train_seeds(
    keys: PRNGKeyArray, data: Sequences | Trees, hidden: int = HIDDEN, **options: Any
) -> loop.Fit:
    """Do what `train` does for each key, under `vmap` and on all cores.

    Every array of the result has a first axis over the keys: map functions of the model with
    `jax.vmap`, or take one model with `jax.tree.map(lambda x: x[i], fit.model)`.
    """
    if not isinstance(keys, jax.Array) or jax.random.key_data(keys).ndim != 2 or not len(keys):
        raise InputError("keys must be a row of PRNG keys, such as jax.random.split(key, 64)")
    data = _batched(data, options.get("batch_size"))
    if isinstance(data, Trees):
        options.pop("batch_size", None)
    _check_rate(options.get("rate"))
    one = traceable("train", train, hidden=hidden, **options)
    return _train_seeds(jax.random.key_data(keys), one, data, work=2**30)


@batched
def _train_seeds(seeds: Array, one: Callable, data: Sequences | Trees) -> loop.Fit:
    return each(lambda seed: one(jax.random.wrap_key_data(seed), data), seeds, at_once=lanes(16))


def _plan(
    key: PRNGKeyArray,
    data: Sequences | Trees,
    hidden: int,
    *,
    rule: Rule | str = THROUGH_STRUCTURE,
    units: Units | str = TANH,
    epochs: int | None = None,
    rate: float | Array | None = None,
    batch_size: int | None = None,
    optimizer: Any = None,
) -> tuple[tuple, dict[str, Any]]:
    """The arguments and the settings of the training loop."""
    rule = RULES.resolve(rule)
    units = UNITS.resolve(units)
    data = _batched(data, batch_size)
    hidden = checks.count("hidden", hidden)
    key, model, examples = _begin(checks.key(key), data, hidden=hidden, units=units)
    if isinstance(data, Trees):
        batches, size = len(examples.parent), 1
    else:
        size = batch_size or (FULL_BATCH if len(data) <= FULL_BATCH else BATCH)
        batches = -(-len(data) // size)
    if epochs is None:
        epochs = max(-(-UPDATES // batches), LEAST_EPOCHS)
    _check_rate(rate)
    if optimizer is None:
        rate = RATE * min(1, HIDDEN / hidden) if rate is None else rate
        updates = float(checks.count("epochs", epochs) * batches)
        optimizer = Partial(_flattened, loop.annealed_adam(rate, updates))
    settings = {
        "optimizer": optimizer,
        "epochs": epochs,
        "batch_size": size if batches > 1 else None,
    }
    return (key, model, _loss(rule), examples), settings


@jax.jit(static_argnames=("hidden", "units"))
def _begin(key: Array, data: Sequences | Trees, hidden: int, units: Units) -> tuple:
    """The key for the loop, an untrained network, and the examples in the form that it takes."""
    weights, order = jax.random.split(key)
    if isinstance(data, Trees):
        return order, TreeRAAM(weights, data.words, hidden, data.arity, units), data.levels
    model = SequenceRAAM(weights, data.words, hidden, units)
    return order, model, stacks.stacked(data.symbols, model.end)


def _flattened(make: Partial) -> optax.GradientTransformation:
    """The same optimizer on one long vector, which vectorizes where short rows do not."""
    return optax.flatten(make())


def _batched(data: Sequences | Trees, batch_size: int | None) -> Sequences | Trees:
    if not isinstance(data, Sequences | Trees) or not len(data):
        raise InputError("data must come from raam.sequences or raam.trees, and not be empty")
    if batch_size is None:
        return data
    checks.count("batch_size", batch_size)
    return data.batched(batch_size) if isinstance(data, Trees) else data


def _check_rate(rate: Any) -> None:
    if rate is not None and checks.is_concrete(rate) and not 0 < rate < math.inf:
        raise InputError(f"rate must be above 0 and finite, not {rate}")


@functools.cache
def _loss(rule: Rule) -> Any:
    """One function for each rule, so that the loop knows it again."""

    def loss(key: Array, model: RAAM, batch: PyTree) -> tuple[Array, dict[str, Array]]:
        symbols, codes = model.error(batch, rule)
        return symbols + codes, {"symbols": symbols, "codes": codes}

    return loss
