"""The self-inhibiting resonator, jaxdr's default. On signs a kernel does the same in integers."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxdr._kernels import maxima, resonators
from jaxdr.core import bounded, pytree, static
from jaxdr.core.arrays import pad
from jaxdr.resonator.method import Codebook, Method, Size, Weights, identity

# What `_schedule` gives while a codebook is covered in order.
_COVERING = np.array([[3], [1.1], [0.62], [0.3]])


@pytree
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

    With two large codebooks it pays to try the items in order. Until each has had its turn, 62% of
    an estimate's energy goes to the next dim / 20 of them, and the settings are fixed.

    The settings follow from `Size.room`. A search that lasts longer than a clean query would need
    is taken to have a noisy one, which leaves less room, so the settings shrink as it goes on.

    Args:
        window: How far below the top drive an item is still active; by default 1.9 + 0.05 room,
            at most 5.
        inhibition: By default 0.4 room^0.3, from 0.55 to 1.6.
        noise: In standard deviations of a chance similarity.
        groups: The most items that are active at once; by default 16, 32 or 64, by room.

    Example:
        >>> method = SelfInhibition(noise=0.2)
    """

    window: float | None = bounded(None, 0.01, 8)
    inhibition: float | None = bounded(None, 0, 8)
    noise: float = bounded(0.1, 0, 8)
    groups: int | None = static(default=None, least=1, most=256)
    saturation = staticmethod(identity)
    _checked: ClassVar[bool] = True
    _lanes: ClassVar[int] = 8

    def start(self, key: Array, codebook: Codebook) -> Weights:
        return jnp.full(len(codebook), len(codebook) ** -0.5, jnp.float32)

    def state(self, key: Array, codebook: Codebook) -> tuple[Weights, Weights]:
        return (jnp.zeros(len(codebook), jnp.float32),) * 2

    def activation(
        self, key: Array, cosines: Weights, state: tuple, size: Size, sweep: Array
    ) -> tuple:
        (w, fatigue), parts = state, _parts(len(cosines), size)
        schedule = jnp.stack(self._schedule(size, parts), 1, dtype="f")
        window, inhibition, cover, tiring = schedule[32 - jax.lax.clz(sweep)]
        fatigue = 0.9 * fatigue + w
        drive = cosines * size.dim**0.5 - inhibition * (3 * w + tiring * fatigue)
        groups = self._groups(len(w), size)
        table = pad(drive, groups, -jnp.inf).reshape(-1, groups)
        top, winners = maxima.best(table, 0)
        top += self.noise * jax.random.normal(key, top.shape, "f")
        excess = jnp.maximum(top - (top.max() - window), 0)
        w = jnp.where(jnp.arange(len(table))[:, None] == winners, excess, 0).ravel()[: len(w)]
        w /= jnp.linalg.norm(excess)
        if not parts:
            return w, (w, fatigue)
        part = jnp.arange(len(w)) % parts == sweep % parts
        return (1 - cover) ** 0.5 * w + (cover * parts / len(w)) ** 0.5 * part, (w, fatigue)

    def _groups(self, items: int, size: Size) -> int:
        wide = 2048 if _parts(items, size) else 128
        usual = 16 if size.room <= 48 else 32 if size.room <= wide else 64
        return min(items, self.groups or usual)

    def _schedule(self, size: Size, parts: int) -> list[Any]:
        """The window, the inhibition, the cover and the weight of fatigue, for up to 2^i sweeps."""
        # A query of similarity s takes about 1 / s² as long, and has the room of s² dim elements.
        load = math.exp(math.log(size.search_space) - math.log(max(size.items) * size.dim))
        strength = np.minimum((10 + 4 * load) / 2.0 ** (np.arange(33) - 1), 1).clip(
            50 / size.dim, 1
        )
        room = size.room * strength ** (1 / max(len(size.items) - 1, 1))
        usual: Any = np.minimum(1.9 + 0.05 * room, 5), np.clip(0.4 * room**0.3, 0.55, 1.6)
        covering = 2.0 ** (np.arange(33) - 1) < parts
        usual = np.where(covering, _COVERING, np.broadcast_arrays(*usual, 0, 1.1))
        given = zip(usual, (self.window, self.inhibition, None, None), strict=True)
        return [default if own is None else own + 0 * room for default, own in given]

    def _on_signs(self, codebook: Array, size: Size) -> resonators.Layer:
        groups, parts = self._groups(len(codebook), size), _parts(len(codebook), size)
        schedule = self._schedule(size, parts)
        return resonators.self_inhibition(codebook, groups, parts, schedule, self.noise)


def _parts(items: int, size: Size) -> int:
    """The parts of dim / 20 items that cover a codebook; 0 where that does not pay."""
    parts = min(-(-20 * items // size.dim), items)
    return parts if len(size.items) == 2 and parts > 4 else 0
