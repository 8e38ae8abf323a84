"""A sweep of threshold units in a fixed order, in a few matrix products for each block of units.

One product gives a block's fields. Each unit then corrects its field for the flips of the units
before it, again and again until no decision changes. The first unit is right at once and each round
settles at least one more, so the result is that of a loop over the units, bit for bit.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxdr.core import dot
from jaxdr.core.arrays import pad

BLOCK = 64
# Rows of int8 become floats in a product, which for all blocks at once would take four times more.
_BLOCKS_AT_ONCE = 128


class Layout(NamedTuple):
    """Weights, arranged once for all the sweeps of all the cues.

    Attributes:
        weights: A `hopfield.Weights`, with the units in the order of their updates.
        own: The `own` term of each unit.
        earlier: For each block, the weights from each of its units to the later ones.
        order: The unit in each place, unless that is 0, 1, 2, ...
        places: The place of each unit.
    """

    weights: Any
    own: Float[Array, " units"]
    earlier: Float[Array, "blocks block block"] | None = None
    order: Int[Array, " units"] | None = None
    places: Int[Array, " units"] | None = None

    def enter(self, values: Array, filling: Any) -> Array:
        """Put a value for each unit in its place."""
        placed = values if self.order is None else jnp.take(values, self.order, -1, mode="clip")
        return pad(placed, self.weights.units, filling)

    def leave(self, values: Array, units: int) -> Array:
        """Undo `enter`."""
        if self.places is None:
            return values[..., :units]
        return jnp.take(values, self.places, -1, mode="clip")


def threshold(fields: Array, old: Array, tie: Any = 0) -> Array:
    """Take the sign of the field. At a tie a unit stays as it is, and an unknown one turns on."""
    on = jnp.where(old < 0, fields > tie, fields >= -tie)
    return jnp.where(on, 1, -1).astype(old.dtype)


def in_order(weights: Any, order: Array | None) -> Layout:
    """Arrange weights for `sweep`."""
    block = -(-weights.units // -(-weights.units // BLOCK))
    weights = weights.arranged(order, block)
    among = lax.map(
        lambda part: weights.among(*part), _blocks(weights, block), batch_size=_BLOCKS_AT_ONCE
    )
    own = jnp.diagonal(among, axis1=1, axis2=2).reshape(-1)
    places = None if order is None else order.at[order].set(jnp.arange(len(order), dtype="i"))
    return Layout(weights, own, jnp.triu(among.mT, 1), order, places)


def sweep(layout: Layout, spins: Array, summary: Array, drive: Array) -> tuple[Array, Array]:
    """The next state and its summary."""
    weights, earlier = layout.weights, jnp.asarray(layout.earlier)
    block = earlier.shape[-1]

    def visit(summary: Array, part: tuple) -> tuple:
        rows, first, earlier, old, outside = part
        rows, old = rows.astype(jnp.float32), old.astype(jnp.float32)
        fields = dot(summary, rows.T) + outside

        def correct(guess: tuple) -> tuple:
            change = threshold(fields + dot(guess[0], earlier), old, weights.tie) - old
            return change, (change != guess[0]).any()

        change = threshold(fields, old, weights.tie) - old
        change, _ = lax.while_loop(lambda guess: guess[1], correct, (change, change.any()))
        return weights.absorb(summary, rows, first, change), (old + change).astype(jnp.int8)

    new: Array
    by_block = (x.reshape(-1, block) for x in (spins, drive - layout.own * spins))
    summary, new = lax.scan(visit, summary, (*_blocks(weights, block), earlier, *by_block))
    return new.reshape(-1), summary


def _blocks(weights: Any, block: int) -> tuple[Array, Array]:
    """The rows of each block, and its first unit."""
    firsts = jnp.arange(0, weights.units, block, dtype=jnp.int32)
    return weights.values.reshape(len(firsts), block, -1), firsts
