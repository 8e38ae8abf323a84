"""Make a network of patterns and a rule."""

import dataclasses
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, PRNGKeyArray

from jaxdr.core import ArrayLike, InputError, checks
from jaxdr.core.names import choose
from jaxdr.core.pytrees import traceable
from jaxdr.core.variants import Variants
from jaxdr.memory import states
from jaxdr.memory.hopfield.network import Hopfield, check_network
from jaxdr.memory.hopfield.rules import (
    ErrorCorrecting,
    ProbabilityFlow,
    Unlearning,
    covariance,
    hebb,
    projection,
    storkey,
)
from jaxdr.memory.hopfield.weights import Weights, matrix

Rule = Callable[[states.Patterns], Any]

_PROBES = 16

RULES = Variants[Rule]("rule", {
    "projection": projection,
    "hebb": hebb,
    "covariance": covariance,
    "storkey": storkey,
    "error-correcting": ErrorCorrecting(),
    "probability-flow": ProbabilityFlow(),
})  # fmt: skip


def rule_named(name: str, key: PRNGKeyArray) -> Rule:
    """One of `RULES`, or "unlearning", which needs the key."""
    return choose("rule", name, RULES | {"unlearning": Unlearning(key)})


def store(
    patterns: ArrayLike,
    rule: Rule | str = projection,
    *,
    binary: bool = False,
    thresholds: ArrayLike | None = None,
    count: int | Array | None = None,
) -> Hopfield:
    """Make a network in which the patterns are minima of the energy.

    Args:
        patterns: A row of -1 and +1 for each pattern.
        rule: `projection`, which stores correlated patterns too; `hebb`, `covariance`, `storkey`,
            `ErrorCorrecting(margin)`, `ProbabilityFlow()` or `Unlearning(key)`; or your own
            function from rows of ±1 to a matrix.
        binary: Whether the patterns and the units are 0 and 1. The weights are those of 2x - 1.
        thresholds: One number, or one for each unit. By default the rule's own, under which a
            network of 0 and 1 behaves exactly as one of ±1.
        count: Store only the first so many rows. It may be traced, so that a sweep over the load
            compiles once. The other rows of `net.spins` are zero.

    Returns:
        The network. If it is so overfull that it has no weights left, or under `jit` was given
        other values than the units have, every recall from it is NON_FINITE.

    Example:
        >>> (3 * store([[1, -1, 1], [-1, 1, -1]], hebb).weights).round().tolist()
        [[0.0, -2.0, 2.0], [-2.0, 0.0, -2.0], [2.0, -2.0, 0.0]]
    """
    patterns = states.check_two_valued(patterns, binary)
    if count is not None:
        checks.within("count", count, 1, len(patterns))
    rule = traceable("rule", RULES.resolve(rule))
    net, load = _store(patterns, rule, count, binary)
    states.warn_if_overfull(load, *patterns.shape)
    return net if thresholds is None else net.with_thresholds(thresholds)


def add(net: Hopfield, patterns: ArrayLike) -> Hopfield:
    """The network that stores these patterns too: its rule is applied to the old and the new."""
    if check_network(net).rule is None:
        raise InputError("net has weights that no rule made; store all the patterns afresh")
    rows = checks.vectors("patterns", patterns, net.units)
    rows = states.check_two_valued(rows[None] if rows.ndim == 1 else rows, net.binary)
    every = jnp.concatenate([net.spins / 2 + 0.5 if net.binary else net.spins, rows])
    larger, load = _store(every, net.rule, None, net.binary)
    states.warn_if_overfull(load, *every.shape)
    return larger.with_thresholds(net.thresholds) if net.thresholds_given else larger


@jax.jit(static_argnums=3)
def _store(patterns: Array, rule: Rule, count: Any, binary: bool) -> tuple[Hopfield, Any]:
    spins, units = states.to_spins(patterns, binary), patterns.shape[1]
    if count is not None:
        spins = jnp.where(jnp.arange(len(spins))[:, None] < count, spins, 0)
    weights = rule(spins)
    if not isinstance(weights, Weights):
        weights = matrix(checks.shape("the rule", weights, (units, units)))
    valid, load = ~jnp.isnan(patterns[-1, 0]) & spins[0].any(), None
    weights = dataclasses.replace(weights, divisor=states.or_nan(weights.divisor, valid))
    if 2 * len(spins) > units:
        load = _load(weights, spins, getattr(rule, "func", None) is projection)
        valid &= load < 1
    return Hopfield(weights, spins, rule, binary, usable=valid), load


def _load(weights: Weights, spins: Array, projected: bool) -> Array:
    """1 if the patterns give no field to any unit that tells them apart.

    Short of that, a projection's fields are 1 less its diagonal. Other rules lose their patterns
    when they are overfull, which `stable` shows.
    """
    some, varies = spins[:_PROBES], (spins * spins[0] < 0).any(0)
    sizes = jnp.abs(weights.inputs(some) + weights.bias)
    empty = varies.any() & ((sizes <= weights.tie) | ~varies).all()
    return jnp.where(
        empty, 1, jnp.nan_to_num(1 - sizes.mean(where=varies & (some != 0))) * projected
    )
