"""One sweep, in which every unit is updated once: in some order, or all at the same time."""

import abc
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, PRNGKeyArray

from jaxdr._kernels import sweeps
from jaxdr._kernels.sweeps import Layout, threshold
from jaxdr.core import InputError, checks, dot, noise, pytree
from jaxdr.core.variants import Variants
from jaxdr.memory.hopfield.weights import Weights
from jaxdr.memory.states import Spins


class Update(abc.ABC):
    """An order of updates. One that is `random` differs from sweep to sweep, and has no cycles."""

    random: ClassVar[bool] = False

    def check(self, units: int) -> None:  # noqa: B027
        """Refuse a network that this order does not fit."""

    def layout(self, key: PRNGKeyArray, weights: Weights) -> Layout:
        """Arrange the weights."""
        weights = weights.arranged(None, 1)
        return Layout(weights, weights.own())

    @abc.abstractmethod
    def sweep(self, layout: Layout, spins: Spins, summary: Array, drive: Array, seed: Any) -> tuple:
        """The next state and its summary. `drive` is each unit's input from outside."""


@pytree
class FixedOrder(Update):
    """Update one unit at a time, in the same order in every sweep: by default 0, 1, 2, ..."""

    order: Any = None

    def check(self, units: int) -> None:
        if self.order is None:
            return
        order = checks.vectors("order", self.order, units)
        whole = order.ndim == 1 and order.dtype.kind in "iu"
        if not whole or (checks.is_concrete(order) and (np.sort(order) != np.arange(units)).any()):
            raise InputError(f"order must list each unit from 0 to {units - 1} once")

    def layout(self, key: PRNGKeyArray, weights: Weights) -> Layout:
        return sweeps.in_order(
            weights, None if self.order is None else jnp.asarray(self.order, "i")
        )

    def sweep(self, layout: Layout, spins: Spins, summary: Array, drive: Array, seed: Any) -> tuple:
        return sweeps.sweep(layout, spins, summary, drive)


@pytree
class RandomOrder(FixedOrder):
    """Update one unit at a time, in the order `jax.random.permutation(key, units)`."""

    def layout(self, key: PRNGKeyArray, weights: Weights) -> Layout:
        return FixedOrder(jax.random.permutation(key, weights.units)).layout(key, weights)


@pytree
class FreshOrder(Update):
    """Update one unit at a time, in a new order for each cue and each sweep.

    The cues share no matrix products, so this is many times slower than one order for all.
    """

    random: ClassVar[bool] = True

    def sweep(self, layout: Layout, spins: Spins, summary: Array, drive: Array, seed: Any) -> tuple:
        weights = layout.weights

        def visit(summary: Array, part: tuple) -> tuple:
            unit, old, outside = part
            row = weights.values[unit].astype(jnp.float32)
            new = threshold((row * summary).sum() + outside, old, weights.tie)
            return weights.absorb(summary, row[None], unit, (new - old)[None]), new

        new: Array
        order = jnp.argsort(noise.words(seed, len(spins)))
        outside = drive - layout.own * spins
        summary, new = lax.scan(visit, summary, (order, spins[order], outside[order]))
        return spins.at[order].set(new), summary


@pytree
class Synchronous(Update):
    """Update all units from the last state. The energy can rise, and two states can alternate."""

    def sweep(self, layout: Layout, spins: Spins, summary: Array, drive: Array, seed: Any) -> tuple:
        weights = layout.weights
        fields = dot(summary, weights.values.T) - layout.own * spins + drive
        new = threshold(fields, spins, weights.tie)
        return new, weights.summary(new)


random_order = RandomOrder()
fixed_order = FixedOrder()
fresh_order = FreshOrder()
synchronous = Synchronous()

UPDATES = Variants[Update]("update", {
    "random-order": random_order,
    "fixed-order": fixed_order,
    "fresh-order": fresh_order,
    "synchronous": synchronous,
}, Update)  # fmt: skip
