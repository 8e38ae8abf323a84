"""Networks of units with continuous activity.

Where a function takes `weights`, they are a matrix whose row i feeds unit i, or a Hopfield network
of ±1 units, which brings its thresholds too. So every storage rule serves these models.
"""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax.scipy.special import xlogy
from jaxtyping import Array, Float

from jaxdr.core import ArrayLike, InputError, Scalar, checks, dot, gradients, noise, pytree, static
from jaxdr.memory import states
from jaxdr.memory.hopfield.network import Hopfield, check_square
from jaxdr.memory.hopfield.rules import basis
from jaxdr.memory.interface import Memory

# A cue of ±1 would be an endless potential.
_STRONGEST_CUE = 0.999


@pytree
class _Coupled(Memory):
    weights: Float[Array, "units units"]
    bias: Float[Array, " units"]

    max_steps: ClassVar[int] = 1000
    tolerance = 1e-6

    @property
    def weight_count(self) -> int:
        return self.units * (self.units + 1) // 2

    def _inputs(self, activity: Array) -> Array:
        return dot(activity, self.weights.T) + self.bias

    def _quadratic(self, state: Any) -> tuple[Array, Array]:
        """A checked state, and its -½ vᵀ W v - bᵀ v."""
        v = jnp.asarray(states.check_cues(state, self.units, "states"), jnp.float32)
        return v, -(v * (self._inputs(v) + self.bias)).sum(-1) / 2


@pytree
class Graded(_Coupled):
    """Sigmoid units: du/dt = -u + W v + b, with v = tanh(gain u). Made by `graded`."""

    gain: Float[Array, ""]
    dt: Float[Array, ""]

    def start(self, cue: Array) -> Array:
        return jnp.arctanh(jnp.clip(cue, -_STRONGEST_CUE, _STRONGEST_CUE)) / self.gain

    def step(self, state: Array, seed: Array) -> Array:
        return state + self.dt * (self._inputs(self._signal(state, seed)) - state)

    def output(self, state: Array) -> Array:
        return jnp.tanh(self.gain * state)

    def energy(self, state: ArrayLike) -> Float[Array, "..."]:
        """E = -½ vᵀ W v - bᵀ v + Σ ∫ artanh(v) dv / gain, which falls if W is symmetric."""
        v, quadratic = self._quadratic(state)
        return quadratic + (xlogy(1 + v, 1 + v) + xlogy(1 - v, 1 - v)).sum(-1) / (2 * self.gain)

    def _signal(self, state: Array, seed: Array) -> Array:
        return self.output(state)


@pytree
class Pulsed(Graded):
    """Graded units that send only pulses of ±1, with the mean v. Made by `pulsed`."""

    max_steps: ClassVar[int] = 200
    noisy: ClassVar[bool] = True

    def _guarded[T](self, cues: Array, result: T) -> T:
        message = "random pulses have no gradient; use memory.continuous.graded, their mean"
        return gradients.refuse(message, (self, cues), result)

    def _signal(self, state: Array, seed: Array) -> Array:
        return jnp.where(2 * noise.uniform(seed, self.units) - 1 < self.output(state), 1, -1)


@pytree
class Saturating(_Coupled):
    """Linear units in a box: y ← clip(W y + b, -1, 1). Made by `brain_state` and `newhop`."""

    tolerance: float = static(default=1e-5)

    def step(self, state: Array, seed: Array) -> Array:
        return jnp.clip(self._inputs(state), -1, 1)

    def energy(self, state: ArrayLike) -> Float[Array, "..."]:
        """E = -½ yᵀ (W - I) y - bᵀ y, which falls if W is symmetric with no eigenvalue below -1."""
        y, quadratic = self._quadratic(state)
        return quadratic + (y * y).sum(-1) / 2


@pytree
class Interactive(_Coupled):
    """Units that input drives towards a ceiling or a floor. Made by `interactive`."""

    floor: Float[Array, ""]
    rest: Float[Array, ""]
    decay: Float[Array, ""]
    rate: Float[Array, ""]
    cue_strength: Float[Array, ""]
    signed: bool = static(default=False)

    def start(self, cue: Array) -> tuple[Array, Array]:
        return jnp.full_like(cue, self.rest), self.cue_strength * cue

    def step(self, state: tuple[Array, Array], seed: Array) -> tuple[Array, Array]:
        a, outside = state
        net = self.rate * self._inputs(a if self.signed else jnp.maximum(a, 0)) + outside
        room = jnp.where(net > 0, 1 - a, a - self.floor)
        return jnp.clip(a + net * room - self.decay * (a - self.rest), self.floor, 1), outside

    def output(self, state: tuple[Array, Array]) -> Array:
        return state[0]


def graded(
    weights: ArrayLike | Hopfield,
    *,
    bias: ArrayLike = 0.0,
    gain: Scalar = 10.0,
    dt: Scalar | None = None,
) -> Graded:
    """Hopfield's network of sigmoid units. A cue is their first output, from -1 to 1.

    Args:
        weights: A matrix or a Hopfield network.
        bias: A constant input: one number, or one for each unit.
        gain: The slope of the sigmoid. At a high gain the minima are those of threshold units; at
            one below 1 over the largest eigenvalue of the weights, only one minimum is left.
        dt: The length of an Euler step; by default short enough not to overshoot.

    References:
        Hopfield (1984), Neurons with graded response have collective computational properties like
        those of two-state neurons.
    """
    w, b = _couplings(weights, bias)
    checks.within("gain", gain, 1e-6, 1e6)
    if dt is None:
        dt = 0.5 / (1 + gain * jnp.maximum(-jnp.linalg.eigvalsh(w)[0], 0))
    checks.within("dt", dt, 0, 1)
    return Graded(w, b, jnp.float32(gain), jnp.float32(dt))


def pulsed(
    weights: ArrayLike | Hopfield, *, bias: ArrayLike = 0.0, gain: Scalar = 10.0, dt: Scalar = 0.1
) -> Pulsed:
    """The network of `graded`, whose units signal by random pulses and average what they receive.

    It never comes to rest, so a recall ends with LIMIT.
    """
    net = graded(weights, bias=bias, gain=gain, dt=dt)
    return Pulsed(net.weights, net.bias, net.gain, net.dt)


def brain_state(
    weights: ArrayLike | Hopfield, *, feedback: Scalar = 0.3, decay: Scalar = 1.0
) -> Saturating:
    """Brain-state-in-a-box: x ← clip(decay x + feedback W x), until a corner holds it.

    References:
        Anderson, Silverstein, Ritz and Jones (1977), Distinctive features, categorical perception,
        and probability learning.
    """
    w, b = _couplings(weights, 0.0)
    checks.within("feedback", feedback, 0, 1e6)
    checks.within("decay", decay, 0, 1)
    return Saturating(decay * jnp.eye(len(w), dtype=w.dtype) + feedback * w, feedback * b)


def newhop(
    patterns: ArrayLike, *, step: float = 0.15, tau: float = 10.0, tolerance: float = 1e-5
) -> Saturating:
    """The design of Li, Michel and Porod, which MATLAB's `newhop` uses.

    The state grows by exp(step) along the differences between patterns, and shrinks by
    exp(-tau step) across them. Patterns at the corners of the box are fixed points. A recall ends
    when no unit moves by more than `tolerance`. Under a finer one, rounding leads it off saddles.

    Example:
        >>> net = newhop(2 * jnp.eye(4) - 1)
        >>> net.recall(key, [1, 0, 0, 0]).state.tolist()
        [1.0, -1.0, -1.0, -1.0]

    References:
        Li, Michel and Porod (1989), Analysis and synthesis of a class of neural networks: linear
        systems operating on a closed hypercube.
    """
    patterns = states.check_graded(patterns, -1)
    checks.within("step", step, 1e-6, 10)
    checks.within("tau", tau, 1e-6, 1e6)
    checks.within("tolerance", tolerance, 0, 1)
    weights, bias, load = _newhop(patterns, step, tau)
    states.warn_if_overfull(load, *patterns.shape)
    return Saturating(weights, bias, tolerance=float(tolerance))


def interactive(
    weights: ArrayLike | Hopfield,
    *,
    floor: Scalar = -0.2,
    rest: Scalar = -0.1,
    decay: Scalar = 0.1,
    rate: Scalar = 0.1,
    cue_strength: Scalar = 0.4,
    signed: bool = False,
) -> Interactive:
    """Interactive activation. Units start at rest, and the cue is an input that stays on.

    With net = rate W a + cue_strength cue, a unit changes by net (1 - a) if net is positive and by
    net (a - floor) if not, less decay (a - rest). Only activity above 0 is sent, unless `signed`.
    For distributed patterns of ±1, use `interactive_memory`.

    References:
        McClelland and Rumelhart (1981), An interactive activation model of context effects in
        letter perception.
    """
    checks.within("floor", floor, -math.inf, 0)
    checks.within("rest", rest, floor if checks.is_concrete(floor) else -math.inf, 1)
    for name, value in (("decay", decay), ("rate", rate), ("cue_strength", cue_strength)):
        checks.within(name, value, 0, 1)
    w, b = _couplings(weights, 0.0)
    return Interactive(w, b, *map(jnp.float32, (floor, rest, decay, rate, cue_strength)), signed)  # type: ignore[call-arg, arg-type]


def interactive_memory(weights: ArrayLike | Hopfield) -> Interactive:
    """Interactive activation from -1 to 1, with a cue so weak that the weights can overrule it."""
    return interactive(weights, floor=-1, rest=0, rate=0.5, cue_strength=0.02, signed=True)


def _couplings(weights: Any, bias: Any) -> tuple[Array, Array]:
    own: Any = 0.0
    if isinstance(weights, Hopfield):
        if weights.binary:
            raise InputError(
                "these units lie from -1 to 1; store 2 * patterns - 1.0 in the network"
            )
        weights, own = weights.weights, -weights.thresholds
    w = jnp.asarray(check_square(weights), jnp.float32)
    return w, states.per_unit("bias", bias, len(w)) + own


@jax.jit
def _newhop(patterns: Array, step: Array, tau: Array) -> tuple[Array, Array, Array]:
    x = patterns.astype(jnp.float32)
    directions = basis(x - x[-1])
    along = dot(directions.T, directions)
    across, shrink = jnp.eye(len(along), dtype=x.dtype) - along, jnp.exp(-tau * step)
    bias = (1 + 1 / tau) * (1 - shrink) * dot(across, x[-1])
    return jnp.exp(step) * along + shrink * across, bias, states.load_of(along, x)
