"""A network that learns the meanings of words through shared hidden units, and damage to these."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float, Int8, PRNGKeyArray

from jaxdr._batching import compiled
from jaxdr.core import ArrayLike, InputError, Scalar, checks, pytree
from jaxdr.memory import boltzmann
from jaxdr.memory.boltzmann import Machine
from jaxdr.memory.states import mirrored
from jaxdr.networks.words.lexicons import Lexicon, check_lexicon
from jaxdr.networks.words.rules import BOLTZMANN, RULES, Rule
from jaxdr.train import Fit, Optimizer, sgd

MAX_UNITS = 8192


@pytree
class Reader:
    """Graphemes and sememes, joined only through hidden units. Made by `train`.

    Attributes:
        machine: The weights, with the units in the order graphemes, sememes, hidden.
        lexicon: The words that it was first taught.
        rule: How it reads and learns.
    """

    machine: boltzmann.Machine
    lexicon: Lexicon
    rule: Rule


def train(
    key: PRNGKeyArray,
    lexicon: Any,
    hidden: int | None = None,
    *,
    rule: Rule | str = BOLTZMANN,
    epochs: int = 2000,
    optimizer: Optimizer | None = None,
    record: bool = False,
) -> Fit:
    """Teach a new network the meanings of some words.

    Args:
        key: Draws the first weights and the samples.
        lexicon: A `Lexicon`, or a dict from each word to its features.
        hidden: The number of hidden units; by default one for each word, and at least 20.
        rule: `BOLTZMANN` or `BACKPROPAGATION`.
        epochs: Updates, each from all the words.
        optimizer: By default Adam, with a rate that falls from 0.1.
        record: Read every word before each update, and keep in `history["right"]` whether its
            whole meaning came out.

    Returns:
        A `train.Fit` whose `model` is a `Reader`.
    """
    lexicon = check_lexicon(lexicon)
    rule = RULES.resolve(rule)
    hidden = max(len(lexicon), 20) if hidden is None else checks.count("hidden", hidden)
    sizes = [lexicon.forms.shape[1], lexicon.meanings.shape[1], hidden]
    checks.count("the number of graphemes, sememes and hidden units", sum(sizes), 3, MAX_UNITS)
    start_key, learn_key = jax.random.split(checks.key(key))
    layer = np.repeat(np.arange(3), sizes)
    linked = np.array([[0, 0, 1], [0, rule.lateral, 1], [1, 1, 0]], bool)[layer][:, layer]
    machine = boltzmann.machine(start_key, sum(sizes[:2]), hidden, connections=linked, scale=0.1)
    net = Reader(machine, lexicon, rule)
    if optimizer is None:
        optimizer = boltzmann.falling_rate(0.1, epochs, len(lexicon), None)
    return retrain(learn_key, net, epochs=epochs, optimizer=optimizer, record=record)


def retrain(
    key: PRNGKeyArray,
    net: Reader,
    lexicon: Lexicon | None = None,
    *,
    epochs: int = 100,
    optimizer: Optimizer | None = None,
    record: bool = False,
) -> Fit:
    """Go on teaching a network all of its words, or a part such as `net.lexicon[:18]`.

    The options are those of `train`, but the default is gradient descent at a rate of 0.5. `record`
    reads all of `net.lexicon`, whatever is taught.
    """
    taught = check_network(net).lexicon if lexicon is None else _same_units(net, lexicon)
    learn_key, read_key = jax.random.split(checks.key(key))
    done = boltzmann.learn(
        learn_key,
        net.machine,
        jnp.concatenate([taught.forms, taught.meanings], -1),
        phases=Partial(_loss, net.rule, net.lexicon),
        epochs=epochs,
        optimizer=sgd(0.5) if optimizer is None else optimizer,
        observe=Partial(_observe, read_key, net.rule, net.lexicon) if record else None,
    )
    return done._replace(model=dataclasses.replace(net, machine=done.model))


def read(key: PRNGKeyArray, net: Reader, words: Any) -> Int8[Array, "... sememes"]:
    """The meaning of a word, of a list of words, or of any batch of forms.

    `net.lexicon.describe` gives the names of its features.
    """
    lexicon = check_network(net).lexicon
    listed = isinstance(words, list | tuple) and any(isinstance(word, str) for word in words)
    forms = lexicon.spell(words) if listed or isinstance(words, str) else words
    forms = checks.vectors("forms", forms, lexicon.forms.shape[1])
    checks.two_valued("forms", forms, 0, 1)
    return _read(checks.key(key), net, forms)


def accuracy(key: PRNGKeyArray, net: Reader, repeats: int = 50) -> Float[Array, " words"]:
    """For each word, the share of `repeats` readings that give every one of its sememes right."""
    return _accuracy(checks.key(key), check_network(net), repeats=checks.count("repeats", repeats))


def check_network(net: Any) -> Reader:
    """Accept one."""
    return checks.made("net", net, Reader, "the .model of words.train")


def blur(key: PRNGKeyArray, net: Reader, size: Scalar = 1.0) -> Reader:
    """Add uniform noise to the hidden units' weights, up to `size` times their mean magnitude."""
    checks.within("size", size, 0, 1e6)
    machine = _blur(checks.key(key), check_network(net).machine, size)
    return dataclasses.replace(net, machine=machine)


def remove_units(net: Reader, removed: ArrayLike) -> Reader:
    """Cut off the hidden units in a mask. Retraining does not connect them again."""
    removed = checks.mask("removed", removed, check_network(net).machine.hidden)
    return dataclasses.replace(net, machine=_remove(net.machine, removed))


@jax.jit
def _blur(key: PRNGKeyArray, machine: Machine, size: Array) -> Machine:
    hidden = jnp.arange(len(machine.biases)) >= machine.visible
    hit = machine.connections & (hidden | hidden[:, None])
    typical = jnp.abs(machine.weights).sum(where=hit) / jnp.maximum(hit.sum(), 1)
    draws = mirrored(jax.random.uniform(key, hit.shape, jnp.float32, -1, 1))
    return dataclasses.replace(machine, weights=machine.weights + size * typical * draws * hit)


@jax.jit
def _remove(machine: Machine, removed: Array) -> Machine:
    kept = jnp.pad(removed.reshape(machine.hidden), (machine.visible, 0)) == 0
    connections = machine.connections & kept & kept[:, None]
    return dataclasses.replace(
        machine, weights=machine.weights * connections, connections=connections
    )


def _same_units(net: Reader, lexicon: Any) -> Lexicon:
    def units(of: Lexicon) -> tuple:
        return of.forms.shape[1], of.meanings.shape[1], of.graphemes, of.sememes

    lexicon = check_lexicon(lexicon)
    if units(lexicon) != units(check_network(net).lexicon):
        raise InputError(
            "the lexicon has other graphemes or sememes than the network; make one lexicon of all "
            "the words, and teach parts of it such as lexicon[:18]"
        )
    return lexicon


def _loss(rule: Rule, lexicon: Lexicon, key: Array, model: Any, words: Array) -> Array:
    return rule.loss(lexicon.forms.shape[1], key, model, words)


def _observe(key: Array, rule: Rule, lexicon: Lexicon, model: Any, _: Array) -> dict[str, Array]:
    return {"right": _accuracy(key, Reader(model, lexicon, rule), repeats=1)}


@compiled
def _read(key: PRNGKeyArray, net: Reader, forms: Array) -> Array:
    return net.rule.read(key, net.machine, forms.astype(jnp.float32))


@compiled
def _accuracy(key: PRNGKeyArray, net: Reader, *, repeats: int) -> Array:
    forms = jnp.tile(net.lexicon.forms, (repeats, 1, 1))
    return (_read(key, net, forms) == net.lexicon.meanings).all(-1).sum(0) / repeats
