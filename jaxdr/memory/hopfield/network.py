"""A Hopfield network, what can be said of a state without running it, and damage to it."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int8, PRNGKeyArray

from jaxdr._kernels import sweeps
from jaxdr.core import ArrayLike, InputError, Scalar, checks, dot, pytree, static
from jaxdr.core.gradients import straight_through
from jaxdr.memory import hopfield, states
from jaxdr.memory.hopfield.weights import Matrix, Weights, matrix
from jaxdr.memory.interface import Memory, Recall
from jaxdr.memory.states import mirrored


@pytree
class Hopfield(Memory):
    """Threshold units, each connected to all the others. Made by `store` or `from_weights`.

    Attributes:
        synapses: The weights, in the form that the dynamics use.
        spins: The stored patterns as ±1. The dynamics do not need them; the analysis does.
        rule: What made the weights; None if they were given or have been changed.
        binary: Whether the units are 0 and 1, not -1 and +1.
        thresholds_given: Whether the thresholds were chosen by the caller, not by the rule.
        usable: False if the weights are NaN or have cancelled out. Every recall is then NON_FINITE.
    """

    synapses: Weights
    spins: Int8[Array, "patterns units"]
    rule: Any = None
    binary: bool = static(default=False)
    thresholds_given: bool = static(default=False)
    usable: Any = None

    @property
    def units(self) -> int:
        return self.synapses.units

    @property
    def weight_count(self) -> int:
        return self.units * (self.units - 1) // 2

    @property
    def patterns(self) -> Int8[Array, "patterns units"]:
        """The stored patterns, in the values of the units."""
        return states.from_spins(self.spins, self.binary)

    @property
    def weights(self) -> Float[Array, "units units"]:
        """The weight matrix, which is formed only when asked for."""
        return self.synapses.dense().values / self.synapses.divisor

    @property
    def thresholds(self) -> Float[Array, " units"]:
        """What each unit's input has to pass."""
        synapses = self.synapses
        # With s = 2v - 1, W v - θ is half of W s + (W 1 - 2θ).
        raw = (_row_sums(synapses) - synapses.bias) / 2 if self.binary else 0 - synapses.bias
        return raw / synapses.divisor

    def with_thresholds(self, thresholds: ArrayLike) -> "Hopfield":
        """The same weights with other thresholds: one number, or one for each unit."""
        raw = states.per_unit("thresholds", thresholds, self.units) * self.synapses.divisor
        bias = _row_sums(self.synapses) - 2 * raw if self.binary else -raw
        synapses = dataclasses.replace(self.synapses, bias=bias)
        return dataclasses.replace(self, synapses=synapses, thresholds_given=True)

    def check(self, cues: Any, name: str = "cues") -> Any:
        cues = states.check_cues(cues, self.units, name)
        return states.check_alphabet(name, cues, self.binary, ", or mark unknown units with known=")

    def valid(self) -> Any:
        return True if self.usable is None else self.usable

    def recall(self, key: PRNGKeyArray, cues: ArrayLike, **options: Any) -> Recall:
        """The same as `hopfield.settle`."""
        return hopfield.settle(key, self, cues, **options)

    def trace(self, key: PRNGKeyArray, cues: ArrayLike, **options: Any) -> Any:
        """The same as `hopfield.trace`."""
        return hopfield.trace(key, self, cues, **options)


def from_weights(
    weights: ArrayLike, thresholds: ArrayLike = 0.0, *, binary: bool = False, symmetric: bool = True
) -> Hopfield:
    """A network with the given weights, and no stored patterns.

    Args:
        weights: Row i holds the weights into unit i. The diagonal must be zero.
        thresholds: One number, or one for each unit.
        binary: Whether the units are 0 and 1.
        symmetric: False allows w_ij to differ from w_ji. Such a network has no energy that falls,
            and may never come to rest.

    Returns:
        A network, for `settle` and `energy`.

    Example:
        >>> float(energy(from_weights([[0, 1], [1, 0]]), [1, 1]))
        -1.0
    """
    weights = check_square(weights, symmetric, "pass symmetric=False if that is meant")
    if checks.is_concrete(weights) and np.diagonal(weights).any():
        raise InputError("weights must have a zero diagonal: a unit is not connected to itself")
    synapses = matrix(jnp.asarray(weights), exact=weights.dtype.kind in "biu")
    spins = jnp.zeros((0, len(weights)), jnp.int8)
    usable = jnp.isfinite(synapses.tie)
    return Hopfield(synapses, spins, binary=binary, usable=usable).with_thresholds(thresholds)


def check_square(
    weights: Any, symmetric: bool = False, fix: str = "use (w + w.T) / 2", name: str = "weights"
) -> Any:
    """Accept a finite square matrix."""
    weights = checks.array(name, weights)
    if weights.ndim != 2 or weights.shape[0] != weights.shape[1] or not weights.size:
        raise InputError(f"{name} must have shape (units, units), not {weights.shape}")
    checks.finite(name, weights)
    weights = states.check_cues(weights, len(weights), name)
    if symmetric and checks.is_concrete(weights):
        values = np.asarray(weights, np.float32)
        if np.abs(values - values.T).max() > 1e-5 * np.abs(values).max():
            raise InputError(f"{name} are not symmetric; {fix}")
    return weights


def check_network(net: Any) -> Hopfield:
    """Accept one."""
    return checks.made(
        "net", net, Hopfield, "hopfield.store or from_weights", lambda x: x.synapses.bias
    )


def energy(net: Hopfield, state: ArrayLike) -> Float[Array, "..."]:
    """E = -½ Σ w_ij s_i s_j + Σ θ_i s_i, for a state or any batch of them.

    Args:
        net: The network.
        state: Shape (..., units).

    Returns:
        A number for each state. No update of one unit raises it.

    Example:
        >>> net = hopfield.store([[1, -1, 1]], hopfield.hebb)
        >>> float(energy(net, [1, -1, 1]))
        -1.0
    """
    return energy_of(net, _check_state(net, state))


def fields(net: Hopfield, state: ArrayLike) -> Float[Array, "... units"]:
    """Each unit's input less its threshold: the energy saved for each 1 that the unit rises."""
    return _fields(net, _check_state(net, state))


def overlaps(net: Hopfield, state: ArrayLike) -> Float[Array, "... patterns"]:
    """The agreement with each stored pattern: 1 for the pattern, -1 for its negation.

    Args:
        net: The network.
        state: Shape (..., units).

    Returns:
        m = Σ x_i s_i / N for each pattern x, along a last axis.

    Example:
        >>> net = memory.hopfield.store([[1, 1, -1, -1]])
        >>> overlaps(net, [1, 1, 1, -1]).tolist()
        [0.5]
    """
    return overlaps_of(net, _check_state(net, state))


def stable(net: Hopfield, state: ArrayLike | None = None) -> Bool[Array, "..."]:
    """Whether no unit would change. By default it is asked of each stored pattern.

    Args:
        net: The network.
        state: Shape (..., units).

    Returns:
        True for each state that is a fixed point.

    Example:
        >>> net = memory.hopfield.store([[1, 1, -1, -1]])
        >>> stable(net).tolist()
        [True]
    """
    return _stable(net, check_network(net).patterns if state is None else _check_state(net, state))


def overlap_of(sums: Array, units: int) -> Array:
    """Sums of products of spins, over their number."""
    # XLA divides by multiplying with the reciprocal, which can leave a whole match short of 1.
    exact = jnp.where(jnp.abs(sums) == units, jnp.sign(sums), sums / units)
    return straight_through(exact, sums / units)


def _check_state(net: Hopfield, state: Any) -> Any:
    state = states.check_cues(state, check_network(net).units, "states")
    return states.check_alphabet("states", state, net.binary)


def _row_sums(synapses: Weights) -> Array:
    return synapses.inputs(jnp.ones(synapses.units, jnp.int8))


@jax.jit
def energy_of(net: Hopfield, state: Array) -> Array:
    """`energy`, unchecked."""
    state = state.astype(jnp.float32)
    pairs = (state * net.synapses.inputs(state)).sum(-1)
    return dot(state, net.thresholds) - pairs / (2 * net.synapses.divisor)


@jax.jit
def _fields(net: Hopfield, state: Array) -> Array:
    return net.synapses.inputs(state) / net.synapses.divisor - net.thresholds


@jax.jit
def overlaps_of(net: Hopfield, state: Array) -> Array:
    """`overlaps`, unchecked."""
    signed = 2 * state.astype(jnp.float32) - 1 if net.binary else state
    return overlap_of(dot(signed, net.spins.T), net.units)


def cut_weights(key: PRNGKeyArray, net: Hopfield, rate: Scalar) -> Hopfield:
    """Cut each connection, in both directions, with probability `rate`."""
    checks.within("rate", rate, 0, 1)
    return _changed(net, _cut(checks.key(key), check_network(net).synapses, rate))


def blur_weights(key: PRNGKeyArray, net: Hopfield, size: Scalar) -> Hopfield:
    """Add Gaussian noise to each weight, `size` times as large as the weights' root mean square."""
    checks.within("size", size, 0, 1e6)
    return _changed(net, _blur(checks.key(key), check_network(net).synapses, size))


def remove_units(net: Hopfield, removed: Bool[Array, " units"]) -> Hopfield:
    """Cut off the units in a mask from the others. They stay as the cue leaves them."""
    removed = checks.mask("removed", removed, check_network(net).units)
    synapses, kept = net.synapses, ~removed.reshape(net.units)
    values = synapses.values * kept[:, None]
    values = values * kept if isinstance(synapses, Matrix) else values
    return _changed(net, dataclasses.replace(synapses, values=values, bias=synapses.bias * kept))


def _changed(net: Hopfield, synapses: Weights) -> Hopfield:
    damaged = dataclasses.replace(net, synapses=synapses, rule=None)
    return damaged.with_thresholds(net.thresholds) if net.thresholds_given else damaged


@jax.jit
def _cut(key: PRNGKeyArray, synapses: Weights, rate: Array) -> Matrix:
    whole = synapses.dense()
    kept = mirrored(jax.random.uniform(key, whole.values.shape)) >= rate
    return dataclasses.replace(whole, values=whole.values * kept)


@jax.jit
def _blur(key: PRNGKeyArray, synapses: Weights, size: Array) -> Matrix:
    whole, units = synapses.dense(), synapses.units
    typical = jnp.sqrt(jnp.square(whole.values).sum() / max(units * (units - 1), 1))
    draws = mirrored(jax.random.normal(key, whole.values.shape, jnp.float32))
    return dataclasses.replace(whole, values=whole.values + size * typical * draws)


@jax.jit
def _stable(net: Hopfield, state: Array) -> Array:
    spins, synapses = states.to_spins(state, net.binary), net.synapses
    new = sweeps.threshold(synapses.inputs(spins) + synapses.bias, spins, synapses.tie)
    return (new == spins).all(-1) & ~jnp.isnan(synapses.divisor)
