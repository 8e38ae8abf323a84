"""What a memory recalled, and how well."""

import enum
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import entr
from jaxtyping import Array, Float, Int, Int8, PRNGKeyArray

from jaxdr._batching import batched, each
from jaxdr.core import ArrayLike, InputError, Scalar, checks, dot, printing
from jaxdr.memory import hopfield, states
from jaxdr.memory.hopfield.network import check_network, overlap_of
from jaxdr.memory.hopfield.settling import resolve_update
from jaxdr.memory.hopfield.updates import Update
from jaxdr.memory.interface import Memory

_LARGEST_MIXTURE = 7


class Kind(enum.IntEnum):
    """What a state is: a stored pattern, its negation, the majority of several, or none of them."""

    STORED = 0
    NEGATED = 1
    MIXTURE = 2
    OTHER = 3


@printing.readable(kind=Kind)
class Labels(NamedTuple):
    """The `Kind` of each state, the pattern that it or its negation is nearest, and the overlap."""

    kind: Int[Array, "..."]
    pattern: Int[Array, "..."]
    overlap: Float[Array, "..."]


@printing.readable()
class Basins(NamedTuple):
    """How much noise each pattern survives.

    Attributes:
        radius: The largest share of flipped units up to which enough cues come back; NaN for a
            pattern that is not recalled even from itself.
        flipped: The shares that were tried.
        recalled: The share of cues that came back, at each of those.
    """

    radius: Float[Array, " patterns"]
    flipped: Float[Array, " levels"]
    recalled: Float[Array, "patterns levels"]


@printing.readable()
class Attractors(NamedTuple):
    """Where every state of a small network ends, lowest energy first.

    Attributes:
        states: Each fixed point, and one state of each cycle.
        periods: 1 for a fixed point, or the length of the cycle.
        sizes: The number of states that end there.
        energies: The energy of each of `states`.
        basin: For every state, counted up in binary, the attractor that it reaches.
        successor: For every state, the state one sweep later.
        landscape: The energy of every state.
    """

    states: Int8[np.ndarray, "attractors units"]
    periods: Int[np.ndarray, " attractors"]
    sizes: Int[np.ndarray, " attractors"]
    energies: Float[np.ndarray, " attractors"]
    basin: Int[np.ndarray, " states"]
    successor: Int[np.ndarray, " states"]
    landscape: Float[np.ndarray, " states"]


def label(
    stored: "ArrayLike | hopfield.Hopfield", state: ArrayLike, *, tolerance: Scalar = 0.0
) -> Labels:
    """Say what each end state is.

    A mixture is the majority of 3, 5 or 7 patterns, each with either sign. The patterns tried are
    those that overlap the state most, and those that weigh most in a least-squares fit of it.

    Args:
        stored: A Hopfield network, or rows of ±1.
        state: Any batch of states. Continuous ones count by their signs.
        tolerance: The share of units that may be wrong. A state never counts as a pattern if it is
            more than a quarter of the way to another, as a blank is among sparse patterns.

    Returns:
        Each state's `kind`, its nearest `pattern`, and the `overlap` with it.

    Example:
        >>> found = label([[1, 1, -1, -1], [1, -1, 1, -1]], [-1, 1, -1, 1])
        >>> Kind(int(found.kind)).name, int(found.pattern)
        ('NEGATED', 1)
    """
    checks.within("tolerance", tolerance, 0, 0.5)
    if isinstance(stored, hopfield.Hopfield):
        spins, binary = check_network(stored).spins, stored.binary
        if not len(spins):
            raise InputError("the network has no stored patterns; pass the patterns themselves")
    else:
        spins, binary = states.check_two_valued(stored, False), False
    state = states.check_cues(state, spins.shape[1], "states")
    state = states.check_alphabet("states", state, binary)
    return _label(states.to_spins(state, binary), spins, tolerance)


def basins(
    key: PRNGKeyArray,
    memory: Memory,
    patterns: ArrayLike,
    *,
    cues: int = 16,
    levels: int = 26,
    success: Scalar = 0.9,
    tolerance: Scalar = 0.0,
) -> Basins:
    """Measure the basin of each pattern in any memory, by flipping up to half of its units.

    Args:
        key: Draws the cues.
        memory: A memory whose patterns recall themselves.
        patterns: The patterns to try.
        cues: Cues for each pattern at each level of noise.
        levels: Levels of noise, evenly from 0 to 0.5.
        success: The share of cues that must come back.
        tolerance: The share of units that may be wrong in one that came back.
    """
    patterns = states.check_two_valued(patterns, memory.binary)
    checks.vectors("patterns", patterns, memory.units)
    checks.within("success", success, 0, 1)
    checks.within("tolerance", tolerance, 0, 0.5)
    sizes = checks.count("cues", cues), checks.count("levels", levels, least=2)
    return _basins(checks.key(key), memory, patterns, success, tolerance, *sizes)


def attractors(net: "hopfield.Hopfield", *, update: Update | str = "fixed-order") -> Attractors:
    """Follow every state of a network of up to 20 units. It cannot run under `jit`.

    The fixed points are the same under every order of updates; the basins and cycles are not.
    """
    update = resolve_update(update, net)
    if update.random or update is hopfield.random_order:
        raise InputError("update must be fixed_order, FixedOrder(order) or synchronous, not random")
    every = states.from_spins(states.to_spins(states.every_state(net.units), True), net.binary)
    # These orders draw nothing, so the key has no effect.
    after = hopfield.settle(jax.random.key(0), net, every, update=update, max_steps=1).state
    successor, landscape = np.asarray(states.state_number(after)), hopfield.energy(net, every)

    # After k doublings, `ahead` is 2^k sweeps on and `least` the lowest state met on the way.
    ahead, least = successor, np.arange(len(every))
    for _ in range(net.units):
        ahead, least = ahead[ahead], np.minimum(least, least[ahead])
    ends, basin, sizes = np.unique(least[ahead], return_inverse=True, return_counts=True)
    periods, energies = np.bincount(basin[np.unique(ahead)]), np.asarray(landscape)[ends]
    order = np.argsort(energies, kind="stable")
    found = np.asarray(every)[ends][order], periods[order], sizes[order], energies[order]
    return Attractors(*found, np.argsort(order)[basin], successor, np.asarray(landscape))


def information(recalled: ArrayLike, wanted: ArrayLike) -> Float[Array, ""]:
    """The bits that one recalled unit tells of the right one, over two arrays of the same shape.

    A unit is on if it is above 0. Perfect recall of random ±1 patterns gives 1.
    """
    recalled, wanted = checks.array("recalled", recalled), checks.array("wanted", wanted)
    if recalled.shape != wanted.shape:
        raise InputError(f"recalled has shape {recalled.shape}, but wanted has {wanted.shape}")
    return _information(recalled, wanted)


@jax.jit
def _information(recalled: Array, wanted: Array) -> Array:
    pairs = 2 * (recalled > 0) + (wanted > 0)
    joint = jnp.stack([(pairs == pair).mean() for pair in range(4)]).reshape(2, 2)
    return (entr(joint.sum(0)).sum() + entr(joint.sum(1)).sum() - entr(joint).sum()) / np.log(2)


@batched
def _label(rows: Array, patterns: Array, tolerance: Array) -> Labels:
    patterns, units = patterns.astype(jnp.int8), patterns.shape[1]
    gram = jnp.inner(patterns, patterns, preferred_element_type=jnp.int32).astype(jnp.float32)
    used = jnp.diagonal(gram) > 0
    apart = jnp.where((gram < units) & used, (units - gram) / 2, units).min(-1)
    allowed = tolerance * units * (1 + 1e-6)
    inverse = jnp.linalg.pinv(gram, rtol=1e-5, hermitian=True)
    most = min(len(patterns), _LARGEST_MIXTURE)

    def mixes(state: Array, scores: Array) -> Array:
        chosen = lax.top_k(jnp.abs(scores), most)[1]
        signed = jnp.sign(scores[chosen]).astype(jnp.int8)[:, None] * patterns[chosen]
        majorities = [jnp.sign(signed[:count].sum(0)) for count in range(3, most + 1, 2)]
        return jnp.array([(x != state).sum() <= allowed for x in majorities]).any()

    def one(state: Array) -> Labels:
        sums = jnp.inner(state, patterns, preferred_element_type=jnp.int32)
        best = (2 * jnp.abs(sums) + (sums > 0)).argmax()
        near = (units - jnp.abs(sums[best])) / 2 <= jnp.minimum(allowed, apart[best] / 4)
        mixture = (mixes(state, sums) | mixes(state, dot(inverse, sums))) & sums.any()
        kind = jnp.select([near & (sums[best] > 0), near, mixture], [0, 1, 2], int(Kind.OTHER))
        return Labels(kind, best, overlap_of(sums[best], units))

    return each(one, rows)


@jax.jit(static_argnums=(5, 6))
def _basins(
    key: PRNGKeyArray,
    memory: Memory,
    patterns: Array,
    success: Array,
    tolerance: Array,
    cues: int,
    levels: int,
) -> Basins:
    wanted = jnp.broadcast_to(patterns, (cues, *patterns.shape))

    def level(draw: tuple) -> Array:
        (noise_key, recall_key), share = draw
        noisy = states.flip(noise_key, wanted, share, binary=memory.binary)
        wrong = (memory.recall(recall_key, noisy).state > 0) != (wanted > 0)
        return (wrong.sum(-1) <= tolerance * memory.units * (1 + 1e-6)).sum(0)

    flipped = jnp.linspace(0, 0.5, levels)
    back = lax.map(level, (jax.random.split(key, (levels, 2)), flipped)).T
    passed = jnp.cumprod(back >= success * cues * (1 - 1e-6), -1, dtype=jnp.int32).sum(-1)
    return Basins(jnp.where(passed > 0, flipped[passed - 1], jnp.nan), flipped, back / cues)
