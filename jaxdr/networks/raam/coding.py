"""From structures to codes and back."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jaxdr._batching import batched, compiled, lanes
from jaxdr.core import ArrayLike, InputError, Status, checks, driver
from jaxdr.core.gradients import no_gradient
from jaxdr.networks.raam.forest import MAX_NODES, Levels, Trees
from jaxdr.networks.raam.network import RAAM, Decoded
from jaxdr.networks.raam.stacks import Sequences
from jaxdr.networks.raam.vocabulary import UNFINISHED, bucket, widened

Structures = Sequences | Trees | Sequence[str | Sequence]


def encode(model: RAAM, items: Structures) -> Float[Array, "structures hidden"]:
    """The code of each structure.

    Args:
        model: A trained network.
        items: `Sequences` or `Trees`, or a list of what `raam.sequences` or `raam.trees` takes.

    Returns:
        A row of `model.hidden` numbers for each structure.

    Example:
        >>> model = raam.train(key, raam.sequences(["a b", "b"]), hidden=8).model
        >>> encode(model, ["b a"]).shape
        (1, 8)
    """
    return _encode(model, _bucketed(model.read(items)))


@no_gradient("compare the code with raam.encode of a structure")
def decode(model: RAAM, codes: ArrayLike, *, max_depth: int = 64, max_nodes: int = 64) -> Decoded:
    """Take codes apart, without being told their shapes, until every branch ends.

    Args:
        model: A trained network.
        codes: Any batch of codes.
        max_depth: The most words in a sequence, or levels of brackets in a tree.
        max_nodes: The most inner nodes in a tree.

    Returns:
        The `symbols`, which `spell` turns into text, a `confidence` and a `status`.

    Example:
        >>> model = raam.train(key, raam.sequences(["a b", "b"]), hidden=8).model
        >>> spell(model, decode(model, encode(model, ["a b"])))
        ['a b']
    """
    codes = checks.real("codes", checks.vectors("codes", codes, model.hidden))
    limits = {"max_depth": max_depth, "max_nodes": max_nodes}
    limits = {name: checks.count(name, value, most=MAX_NODES) for name, value in limits.items()}
    return _decode(codes, model, work=4 * model.hidden**2, **limits)


def spell(model: RAAM, decoded: Decoded) -> list[str]:
    """Decoded structures as text, in one flat list. "..." stands for what was not decoded."""
    texts = model.write(decoded.symbols.reshape(-1, decoded.symbols.shape[-1]))
    ended = np.ravel(decoded.status) == Status.CONVERGED
    return [
        text if done or UNFINISHED in text else f"{UNFINISHED} {text}".strip()
        for text, done in zip(texts, ended, strict=True)
    ]


def matches(
    model: RAAM, codes: ArrayLike, items: Any, *, confidence: float = 0.0
) -> Bool[Array, " n"]:
    """Whether each code decodes to its structure exactly, and ends there.

    Args:
        model: A trained network.
        codes: A code for each structure.
        items: The structures, as for `encode`.
        confidence: The least activity that every winning unit needs. The classic test has 0.5.
    """
    data = model.read(items)
    codes = checks.vectors("codes", codes, model.hidden)
    if codes.shape[:-1] != (len(data),):
        raise InputError(f"codes must have shape {len(data), model.hidden}, not {codes.shape}")
    # With room for the largest structure, a code that reaches the limit is wrong anyway.
    room = bucket(data.symbols.shape[1] // (data.arity if isinstance(data, Trees) else 1))
    decoded = decode(model, codes, max_depth=room, max_nodes=room)
    return _same(decoded, widened(data.symbols, decoded.symbols.shape[1:]), confidence)


def recalled(
    model: RAAM, items: Structures, *, confidence: float = 0.0
) -> Bool[Array, " structures"]:
    """Whether each structure comes back from its own code. See `matches`.

    Args:
        model: A trained network.
        items: The structures, as for `encode`.
        confidence: The least activity that every winning unit needs.

    Returns:
        True for each structure that decodes exactly.

    Example:
        >>> model = raam.train(key, raam.sequences(["a b", "b"]), hidden=8).model
        >>> recalled(model, ["a b", "b"]).tolist()
        [True, True]
    """
    data = model.read(items)
    return matches(model, encode(model, data), data, confidence=confidence)


def _bucketed(data: Sequences | Trees) -> Sequences | Trees:
    """Pad what encoding reads to round sizes, so that a new shape seldom needs a new program."""
    if isinstance(data, Sequences):
        return Sequences(widened(data.symbols, [bucket(data.symbols.shape[1])]), data.words)
    children = data.levels.children
    if len(children) == 1:
        children = widened(children, [*map(bucket, children.shape[1:3]), data.arity])
    return dataclasses.replace(data, symbols=None, levels=Levels(children, None))


@compiled
def _encode(model: RAAM, data: Sequences | Trees) -> Array:
    return model.encode(data)


@batched
def _decode(codes: Array, model: RAAM, *, max_depth: int, max_nodes: int) -> Decoded:
    dynamics, steps = model.decoding(max_depth, max_nodes)
    (symbols, confidence), _, status = driver.settle(dynamics, codes.astype("f4"), steps, lanes())
    return Decoded(symbols, jnp.where(status == Status.NON_FINITE, 0, confidence), status)


@jax.jit
def _same(decoded: Decoded, symbols: Array, confidence: float) -> Array:
    ended = (decoded.status == Status.CONVERGED) & (decoded.confidence >= confidence)
    return ended & (decoded.symbols == symbols).all(-1)
