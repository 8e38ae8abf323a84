"""Memories of pairs: an input recalls its target. Without targets, each input is its own."""

from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxdr import train, vsa
from jaxdr._kernels import sweeps
from jaxdr.core import ArrayLike, InputError, dot, pytree, static
from jaxdr.core.variants import Variants
from jaxdr.memory import states
from jaxdr.memory.interface import Memory, SpinMemory
from jaxdr.memory.states import Patterns

__all__ = [
    "LINEAR_RULES",
    "Bidirectional",
    "Convolution",
    "DeltaRule",
    "IteratedLinear",
    "Linear",
    "Summed",
    "bidirectional",
    "convolution",
    "correlation",
    "linear",
    "pseudo_inverse",
    "summed",
]


Map = Float[Array, "outputs units"]
LinearRule = Callable[[Patterns, Patterns], Map]


def correlation(inputs: Patterns, targets: Patterns) -> Map:
    """Hebb's rule in one shot: W = Σ y xᵀ / |x|². It is exact only for orthogonal inputs."""
    return dot(targets.T, _reciprocal(inputs))


@jax.jit
def pseudo_inverse(inputs: Patterns, targets: Patterns) -> Map:
    """W = Y X⁺: exact for linearly independent inputs, and the least-squares fit otherwise.

    References:
        Kohonen (1977), Associative memory: a system-theoretical approach.
    """
    # Rows or columns far smaller than the others would be taken for rounding. Scaling up those of
    # which there are fewer leaves the solution as it is, if they are independent.
    lengths = _length(inputs, int(len(inputs) <= inputs.shape[1]))
    scales = jnp.where(lengths < 1e-3 * lengths.max(), lengths.max() / lengths, 1)
    with jax.default_matmul_precision("highest"):
        return dot(jnp.linalg.pinv(inputs * scales, rtol=1e-5) * scales.T, targets).T


@pytree
class DeltaRule:
    """Correct the error again and again, ΔW ∝ Σ (y - W x) xᵀ, which nears the pseudo-inverse.

    The step is the longest that does not overshoot. The more alike the inputs, the more epochs it
    takes.
    """

    epochs: int = static(default=1000, least=1)

    def __call__(self, inputs: Patterns, targets: Patterns) -> Map:
        blank = jnp.zeros((targets.shape[1], inputs.shape[1]), jnp.float32)
        curvature = jnp.linalg.norm(inputs, 2) ** 2
        optimizer = train.sgd(1 / jnp.where(curvature > 0, curvature, 1))
        # The loss draws nothing, so the key has no effect.
        key, pairs = jax.random.key(0), (inputs, targets)
        return train.fit(key, blank, _error, pairs, optimizer=optimizer, epochs=self.epochs).model


LINEAR_RULES = Variants[LinearRule]("rule", {
    "pseudo-inverse": pseudo_inverse,
    "correlation": correlation,
    "delta": DeltaRule(),
})  # fmt: skip


@pytree
class Linear(Memory):
    """The output is W x. Made by `linear`."""

    weights: Float[Array, "outputs units"]

    def output(self, state: Any) -> Array:
        return dot(self.weights, state)


@pytree
class IteratedLinear(Linear):
    """The output is fed back, at the length of the cue, until its direction holds."""

    max_steps: ClassVar[int] = 1000
    tolerance = 1e-6

    def start(self, cue: Array) -> tuple[Array, Array]:
        return cue / _length(cue), _length(cue) * cue.any()

    def step(self, state: tuple[Array, Array], seed: Array) -> tuple[Array, Array]:
        new = dot(self.weights, state[0])
        return new / _length(new), state[1]

    def output(self, state: tuple[Array, Array]) -> Array:
        return state[0] * state[1]


@pytree
class _OneVector(Memory):
    total: Float[Array, " units"]

    @property
    def weight_count(self) -> int:
        return self.units


@pytree
class Summed(_OneVector):
    """One vector, the sum of the patterns. Made by `summed`."""

    def familiarity(self, cues: ArrayLike) -> Float[Array, "..."]:
        """About 1 for a stored pattern and 0 for a new one, give or take √(patterns / units)."""
        cues = jnp.asarray(self.check(cues), jnp.float32)
        return dot(_reciprocal(cues), self.total)

    def output(self, state: Array) -> Array:
        return self.familiarity(state) * self.total


@pytree
class Convolution(_OneVector):
    """One vector, the sum of each input convolved with its target. Made by `convolution`."""

    def output(self, state: Array) -> Array:
        return vsa.HRR(self.units).unbind(self.total, _reciprocal(state))


@pytree
class Bidirectional(SpinMemory):
    """Two layers of threshold units that drive each other in turn. Made by `bidirectional`."""

    weights: Float[Array, "outputs units"]

    def reversed(self) -> "Bidirectional":
        """The same memory, cued from the other side."""
        return Bidirectional(self.weights.mT)

    def energy(self, inputs: ArrayLike, targets: ArrayLike) -> Float[Array, "..."]:
        """E = -yᵀ W x, which falls with each half step."""
        x, y = self.check(inputs), self.reversed().check(targets)
        return -(dot(x, self.weights.T) * y).sum(-1)

    def start(self, cue: Array) -> tuple[Array, Array]:
        return super().start(cue), jnp.zeros(len(self.weights), jnp.int8)

    def step(self, state: tuple[Array, Array], seed: Array) -> tuple[Array, Array]:
        x, y = state
        y = sweeps.threshold(dot(self.weights, x), y)
        return sweeps.threshold(dot(y, self.weights), x), y

    def output(self, state: tuple[Array, Array]) -> Array:
        return state[1]


def linear(
    inputs: ArrayLike,
    targets: ArrayLike | None = None,
    rule: LinearRule | str = pseudo_inverse,
    *,
    iterated: bool = False,
) -> Linear:
    """A linear associator of any real vectors.

    Args:
        inputs: A row for each pair.
        targets: A row for each pair; by default the inputs.
        rule: `pseudo_inverse`, `correlation` or `DeltaRule(epochs)`.
        iterated: Feed the output back. Under `correlation`, every cue then ends at the patterns'
            first principal direction, which shows why iterated memories need a nonlinearity.

    Example:
        >>> memory = linear([[1, 0], [1, 1]], [[2.0], [5.0]])
        >>> memory.recall(key, [1, 1]).state.round(3).tolist()
        [5.0]
    """
    own = targets is None
    inputs, targets = _floats(*states.check_pairs(inputs, targets))
    if iterated and inputs.shape != targets.shape:
        raise InputError(f"iterated needs targets of shape {inputs.shape}, not {targets.shape}")
    rule = LINEAR_RULES.resolve(rule)
    weights = rule(inputs, targets)
    if own and rule is not correlation and 2 * len(inputs) > len(weights):
        states.warn_if_overfull(states.load_of(weights, inputs), *inputs.shape)
    return (IteratedLinear if iterated else Linear)(weights)


def summed(patterns: ArrayLike) -> Summed:
    """Add the patterns up. The sum tells old from new, but recalls only their prototype.

    References:
        Anderson (1970), Two models for memory organization using interacting traces.
    """
    return Summed(jnp.sum(states.check_patterns(patterns), 0, dtype=jnp.float32))


def convolution(inputs: ArrayLike, targets: ArrayLike | None = None) -> Convolution:
    """A holographic memory of noise-like vectors. It recalls a noisy copy of the target.

    References:
        Murdock (1982), A theory for the storage and retrieval of item and associative information.
    """
    inputs, targets = _floats(*states.check_pairs(inputs, targets))
    if inputs.shape != targets.shape:
        raise InputError(f"targets must have the inputs' shape {inputs.shape}, not {targets.shape}")
    space = vsa.HRR(inputs.shape[1])
    return Convolution(space.bundle(space.bind(inputs, targets)))


def bidirectional(inputs: ArrayLike, targets: ArrayLike | None = None) -> Bidirectional:
    """Store pairs of ±1 patterns as W = Σ y xᵀ, for recall in either direction.

    References:
        Kosko (1988), Bidirectional associative memories.
    """
    inputs, targets = states.check_two_valued_pairs(inputs, targets, binary=False)
    return Bidirectional(dot(targets.T, inputs))


def _floats(*arrays: Any) -> list[Array]:
    return [jnp.asarray(x, jnp.float32) for x in arrays]


def _length(x: Array, axis: int = -1) -> Array:
    """The length of each vector, or 1 for a zero vector. No square overflows or vanishes."""
    largest = jnp.abs(x).max(axis, keepdims=True)
    largest = jnp.where(largest > 0, largest, 1)
    return largest * jnp.sqrt(jnp.maximum(jnp.square(x / largest).sum(axis, keepdims=True), 1))


@jax.jit
def _reciprocal(x: Array) -> Array:
    """The vector along x whose product with it is 1."""
    # Scaling by a power of two is exact, so ties between whole numbers stay ties.
    shift = -jnp.frexp(jnp.abs(x).max(-1, keepdims=True))[1]
    x = jnp.ldexp(x, shift)
    return jnp.ldexp(x / jnp.maximum((x * x).sum(-1, keepdims=True), 0.25), shift)


def _error(key: PRNGKeyArray, weights: Map, pairs: tuple[Patterns, Patterns]) -> Array:
    inputs, targets = pairs
    return jnp.square(dot(inputs, weights.T) - targets).sum() / 2
