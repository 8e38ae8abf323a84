"""Memories in which few units are active: Willshaw's net and Kanerva's."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int8, PRNGKeyArray

from jaxdr._batching import each
from jaxdr._kernels import sweeps
from jaxdr.core import ArrayLike, Scalar, checks, dot, pytree, static
from jaxdr.memory import states
from jaxdr.memory.interface import Memory, SpinMemory
from jaxdr.theory import associators as theory


@pytree
class Willshaw(Memory):
    """Switches that are on where an input and its target were both on. Made by `willshaw`."""

    weights: Bool[Array, "outputs units"]
    share: Any = None

    binary = True

    def valid(self) -> Any:
        return self.weights.any()

    def blank(self, cue: Array) -> Any:
        return ~(cue > 0.5).any()

    def output(self, state: Array) -> Array:
        active = state > 0.5
        sums = dot(self.weights, active)
        # The allowance keeps 0.6 of 5 units from rounding to more than 3.
        needed = sums.max() if self.share is None else self.share * active.sum() * (1 - 1e-6)
        return ((sums >= needed) & (sums > 0)).astype(jnp.int8)


@pytree
class Distributed(SpinMemory):
    """Counters at random addresses. Made by `distributed`.

    Attributes:
        addresses: The address of each location.
        counters: The sum of the targets that were written there.
        radius: A location is active if its address differs from the cue in at most so many bits.
        iterated: Whether what is read becomes the next address.
    """

    addresses: Int8[Array, "locations units"]
    counters: Float[Array, "locations outputs"]
    radius: Any
    iterated: bool = static(default=True)

    @property
    def weight_count(self) -> int:
        return self.counters.shape[-2] * self.counters.shape[-1]

    def active(self, cues: ArrayLike) -> Bool[Array, "... locations"]:
        """The locations near each cue. Unknown bits leave their number about the same."""
        return _near(states.to_spins(self.check(cues), False), self.addresses, self.radius)

    def step(self, state: Array, seed: Array) -> Array:
        return sweeps.threshold(self._read(state), state) if self.iterated else state

    def output(self, state: Array) -> Array:
        if self.iterated:
            return state
        return sweeps.threshold(self._read(state), jnp.zeros(self.counters.shape[1], jnp.int8))

    def _read(self, address: Array) -> Array:
        return dot(_near(address, self.addresses, self.radius), self.counters)


def willshaw(
    inputs: ArrayLike, targets: ArrayLike | None = None, *, share: Scalar | None = None
) -> Willshaw:
    """Store pairs of sparse 0/1 patterns in weights of one bit, and recall in one pass.

    Args:
        inputs: A row for each pair, best with about log2(units) units on.
        targets: A row for each pair; by default the inputs.
        share: An output fires if this share of the cue's active units reach it; Willshaw's is 1. By
            default those that most reach fire. That is the same for a stored cue or a part of one,
            and also recalls from a cue with stray units.

    References:
        Willshaw, Buneman and Longuet-Higgins (1969), Non-holographic associative memory.
    """
    inputs, targets = states.check_two_valued_pairs(inputs, targets, binary=True)
    if share is not None:
        checks.within("share", share, 0, 1)
    return Willshaw(dot(targets.T, inputs) > 0, share)


def distributed(
    key: PRNGKeyArray,
    inputs: ArrayLike,
    targets: ArrayLike | None = None,
    *,
    locations: int | None = None,
    radius: ArrayLike | None = None,
) -> Distributed:
    """Kanerva's sparse distributed memory of ±1 patterns, which should be close to random.

    A target is added to every location near its input, and is read as the majority of the locations
    near the cue. Without targets, reading is repeated until the address holds.

    Args:
        key: Draws the addresses.
        inputs: A row for each pair.
        targets: A row for each pair; by default the inputs.
        locations: By default 100 for each pair, and at least 2,000.
        radius: In bits; by default the one that makes the crosstalk least.

    References:
        Kanerva (1988), Sparse distributed memory.
    """
    iterated = targets is None
    inputs, targets = states.check_two_valued_pairs(inputs, targets, binary=False)
    pairs, units = inputs.shape
    count = max(100 * pairs, 2000) if locations is None else checks.count("locations", locations)
    radius = theory.best_radius(units, count, pairs) if radius is None else radius
    checks.within("radius", radius, 0, units)
    addresses = states.random_patterns(key, count, units)
    return Distributed(addresses, _write(addresses, inputs, targets, radius), radius, iterated)


def _near(spins: Array, addresses: Array, radius: Any) -> Array:
    units, known = spins.shape[-1], (spins != 0).sum(-1, keepdims=True)
    agreement = jnp.inner(spins, addresses, preferred_element_type=jnp.int32)
    # Chance agreements spread as the square root of the number of known bits.
    return agreement >= (units - 2 * radius) * jnp.where(known < units, jnp.sqrt(known / units), 1)


@jax.jit
def _write(addresses: Array, inputs: Array, targets: Array, radius: Array) -> Array:
    def location(address: Array) -> Array:
        return dot(_near(address, inputs.astype(jnp.int8), radius), targets)

    return each(location, addresses, at_once=4096)
