"""The self-inhibiting resonator, jaxdr's default."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int

from jaxdr.core import bits, checks, noise, pytrees
from jaxdr.resonator.algebra import ROWS, UNIT, Algebra, best_in_columns, isqrt, real_items, take
from jaxdr.resonator.method import Layer, Method, Size


class _Memory(NamedTuple):
    sweeps: Int[Array, ""]
    indices: Int[Array, " groups"]  # the last sweep's winners
    weights: Int[Array, " groups"]
    fatigue: Int[Array, "rows groups"]  # from the sweeps before it


def _favourite(memory: _Memory) -> Array:
    return jnp.where(memory.weights == memory.weights.max(), memory.indices, -1).max()


@pytrees.register
@dataclasses.dataclass(frozen=True)
class SelfInhibition(Method):
    """A stochastic sparse resonator whose estimates are graded and whose active items tire.

    With z an item's similarity in standard deviations of chance, and w its last weight:

        fatigue = 0.9 fatigue + w
        drive = z - inhibition (3 w + 1.1 fatigue)
        w = max(drive + noise - (top drive - window), 0) for each group's winner, at length 1
        estimate = Σ w item

    An active item shapes the other estimates, which then favour it in return. Inhibition cancels
    that echo and moves the search on to items that it has not tried. Items compete in fixed groups,
    so an estimate is a sum of a few rows, not a product with the whole codebook.

    The settings follow from `Size.room`. A search that lasts longer than a clean query would need
    is taken to have a noisy one, which leaves less room, so the settings shrink as it goes on.

    Attributes:
        window: How far below the top drive an item is still active; by default 1.9 + 0.05 room,
            at most 5.
        inhibition: By default 0.4 room^0.3, from 0.55 to 1.6.
        noise: In standard deviations of a chance similarity.
        groups: The most items that are active at once; by default 16, 32 or 64, by room.
    """

    window: float | None = None
    inhibition: float | None = None
    noise: float = 0.1
    groups: int | None = dataclasses.field(default=None, metadata={"static": True})

    checked: ClassVar[bool] = True
    lanes: ClassVar[int] = 8
    ranges: ClassVar = {
        "window": (0.01, 8),
        "inhibition": (0, 8),
        "noise": (0, 8),
        "groups": (1, 256),
    }

    def layer(self, algebra: Algebra, vectors: Array, size: Size) -> Layer:
        items = len(vectors)
        usual = 16 if size.room <= 48 else 32 if size.room <= 128 else 64
        groups = min(items, usual if self.groups is None else checks.count("groups", self.groups))
        book = algebra.book(vectors, math.lcm(groups, ROWS) if groups < items else groups)
        rows = jnp.arange(len(book[0]), dtype=jnp.int32).reshape(-1, groups)
        # The length of the weights, such that their sum fits in int8.
        length = int(120 / groups**0.5)
        schedule = self._schedule(size, length)
        jitter = jnp.round(self.noise * UNIT / noise.BINOMIAL_STD).astype(jnp.int32)

        def update(query: Any, others: Sequence[Array], last: _Memory, seed: Array) -> tuple:
            window, echo, tiring = bits.fence(take(schedule, 32 - lax.clz(last.sweeps)))
            scores = algebra.scores(book, query, others, length)
            was = jnp.where(rows == last.indices, last.weights, 0)
            fatigue = bits.fence((last.fatigue * 230 >> 8) + tiring * was)
            drive = real_items(scores, items).reshape(rows.shape) - (echo * was + fatigue >> 4)
            best, indices = best_in_columns(bits.fence(drive))
            best += jitter * noise.binomial(seed, groups)
            excess = jnp.maximum(best - best.max() + window, 0)
            gain = (length << 16) // jnp.maximum(isqrt((excess * excess).sum(dtype=jnp.int32)), 1)
            indices, weights = bits.fence(indices), bits.fence(excess * gain + (1 << 15) >> 16)
            memory = _Memory(last.sweeps + 1, indices, weights, fatigue)
            return algebra.blend(book, indices, weights), memory, scores

        estimate = algebra.graded(algebra.dense(vectors).sum(0) * (length / items**0.5))
        rested = _Memory(jnp.int32(0), rows[0], jnp.zeros_like(rows[0]), jnp.zeros_like(rows))
        return Layer(book, (estimate, rested), update, favourite=_favourite)

    def _schedule(self, size: Size, length: int) -> Int[Array, "33 3"]:
        """The window and the two gains of inhibition, in fixed point, for up to 2^i sweeps."""
        # A query of similarity s takes about 1 / s² as long, and has the room of s² dim elements.
        clean = 10 + 4 * math.exp(
            math.log(size.search_space) - math.log(max(size.items) * size.dim)
        )
        strength = np.minimum(clean / 2.0 ** (np.arange(33) - 1), 1).clip(50 / size.dim, 1)
        room = size.room * strength ** (1 / max(len(size.items) - 1, 1))
        window = np.minimum(1.9 + 0.05 * room, 5) if self.window is None else self.window
        usual = np.clip(0.4 * room**0.3, 0.55, 1.6)
        gain = (usual if self.inhibition is None else self.inhibition) * (16 * UNIT / length)
        columns = [jnp.broadcast_to(x, room.shape) for x in (window * UNIT, 3 * gain, 1.1 * gain)]
        return jnp.round(jnp.stack(columns, 1)).astype(jnp.int32)
