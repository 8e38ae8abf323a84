"""Dense associative memories, whose energy is so steep in the overlaps that they hold far more."""

from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int8

from jaxdr._kernels import sweeps
from jaxdr.core import ArrayLike, InputError, Scalar, checks, dot, gradients, pytree, static
from jaxdr.memory import states
from jaxdr.memory.interface import Memory, SpinMemory

# Overlaps are scaled so that the largest is at least a half, whose power must stay a float32.
_MAX_DEGREE = 100


@pytree
class Polynomial(SpinMemory):
    """All units at once take the value with the lower energy. Made by `polynomial`."""

    patterns: Int8[Array, "patterns units"]
    degree: int = static()
    rectified: bool = static()

    def energy(self, state: ArrayLike) -> Float[Array, "..."]:
        """E = -Σ F(m), over the overlaps m with the patterns, which lie from -1 to 1."""
        return -self._power(dot(self.check(state), self.patterns.T) / self.units).sum(-1)

    def valid(self) -> Any:
        return self.patterns[0, 0] != 0

    def step(self, state: Array, seed: Array) -> Array:
        sums = dot(self.patterns, state)
        scale = _power_of_two(jnp.maximum(sums, 0 if self.rectified else -sums).max() + 2)
        below, at, above = (self._power((sums + shift) / scale) for shift in (-2, 0, 2))
        # A flip costs `loss` with each pattern that the unit agrees with, and earns `gain` with
        # each of the others. Their mean acts along the pattern, and their difference on the unit.
        loss, gain = at - below, above - at
        fields = dot(loss + gain, self.patterns) + (loss - gain).sum() * state
        return sweeps.threshold(fields, state)

    def _power(self, x: Array) -> Array:
        return (jnp.maximum(x, 0) if self.rectified else x) ** self.degree


@pytree
class Softmax(Memory):
    """The state becomes a weighted mean of the patterns. Made by `softmax`.

    `patterns`, and the state between steps, are divided by `scale`, a power of two. So squares
    cannot overflow, and the tolerance is relative to the patterns' size.
    """

    patterns: Float[Array, "patterns units"]
    scale: Float[Array, ""]
    beta: Any = None
    euclidean: bool = static(default=True)

    tolerance = 1e-6

    def attention(self, cues: ArrayLike) -> Float[Array, "... patterns"]:
        """The weight that each cue gives each pattern."""
        cues = jnp.asarray(self.check(cues), jnp.float32)
        return self._guarded(cues, self._attention(self.start(cues)))

    def energy(self, state: ArrayLike) -> Float[Array, "..."]:
        """What each step lowers: ½ |s|² - log Σ exp(β score) / β, with the maximum for no β."""
        s = self.start(jnp.asarray(self.check(state), jnp.float32))
        scores, centred = self._scores(s)
        best = scores.max(-1)
        if self.beta is not None:
            best += jax.nn.logsumexp(self._logits(scores), -1) / (self.beta * self.scale**2)
        return self.scale**2 * ((centred * centred).sum(-1) / 2 - best)

    def start(self, cue: Array) -> Array:
        return cue / self.scale

    def step(self, state: Array, seed: Array) -> Array:
        return dot(self._attention(state), self.patterns)

    def output(self, state: Array) -> Array:
        return state * self.scale

    def _guarded[T](self, cues: Array, result: T) -> T:
        message = (
            "without a beta, a softmax memory picks one pattern and has no gradient to its cues; "
            "give it a beta, and recall with a small max_steps"
        )
        return gradients.refuse(message, cues, result) if self.beta is None else result

    def _scores(self, state: Array) -> tuple[Array, Array]:
        if not self.euclidean:
            return dot(state, self.patterns.T), state
        # Distances are the same from any origin, and lose the fewest digits from the middle.
        # A mean would follow an outlier, so it is the pattern of median length among a few.
        few = self.patterns[:: len(self.patterns) // 16 + 1]
        middle = few[jnp.argsort((few**2).sum(-1))[len(few) // 2]]
        rows, state = self.patterns - middle, state - middle
        return dot(state, rows.T) - (rows * rows).sum(-1) / 2, state

    def _logits(self, scores: Array) -> Array:
        behind = scores - scores.max(-1, keepdims=True)
        return jnp.minimum(self.beta * self.scale**2, jnp.finfo(jnp.float32).max) * behind

    def _attention(self, state: Array) -> Array:
        scores, _ = self._scores(state)
        if self.beta is None:
            return jax.nn.one_hot(scores.argmax(-1), scores.shape[-1], dtype=jnp.float32)
        return jax.nn.softmax(self._logits(scores))


def polynomial(patterns: ArrayLike, degree: int = 64, *, rectified: bool = True) -> Polynomial:
    """Store ±1 patterns under the energy -Σ F(overlap), with F(m) = m^degree.

    Args:
        patterns: A row for each.
        degree: Degree 2, not rectified, is Hebb's rule. Each degree more multiplies the capacity by
            about the number of units. The default tells strongly correlated patterns apart.
        rectified: Whether F is 0 for a negative overlap, so that negated patterns are not stored.

    Returns:
        A memory, with `recall`, `trace` and `energy`.

    Example:
        >>> polynomial([[1, 1, 1, -1], [-1, 1, 1, 1]]).recall(key, [1, 0, 1, -1]).state.tolist()
        [1, 1, 1, -1]

    References:
        Krotov and Hopfield (2016), Dense associative memory for pattern recognition.
    """
    patterns = states.check_two_valued(patterns, False)
    degree = checks.count("degree", degree, 2, _MAX_DEGREE)
    return Polynomial(states.to_spins(jnp.asarray(patterns), False), degree, bool(rectified))


def softmax(patterns: ArrayLike, beta: Scalar | None = None, *, euclidean: bool = True) -> Softmax:
    """The modern Hopfield network: a state becomes Σ p x, where p ∝ exp(β score) of pattern x.

    Args:
        patterns: A row for each, used as given.
        beta: The sharpness. A small one recalls means of similar patterns. The default is the limit
            of a large one, which recalls the best pattern exactly and has no gradient to the cue.
        euclidean: Score a pattern by -½ |x - s|². False scores by x·s, as in the paper and in
            attention, under which a long pattern can capture the cues of a shorter one.

    Returns:
        A memory, with `recall`, `trace` and `energy`.

    Example:
        >>> softmax([[1.0, 1.0], [9.0, 9.0]]).recall(key, [2, 1]).state.tolist()
        [1.0, 1.0]

    References:
        Ramsauer et al. (2021), Hopfield networks is all you need.
    """
    patterns = jnp.asarray(states.check_patterns(patterns), jnp.float32)
    if beta is not None and checks.is_concrete(beta) and not beta > 0:
        raise InputError(f"beta must be above 0, not {beta}")
    scale = _power_of_two(jax.lax.stop_gradient(jnp.abs(patterns).max()))
    return Softmax(patterns / scale, scale, beta, bool(euclidean))


def _power_of_two(x: Array) -> Array:
    """The least one above x. Dividing by it is exact."""
    return jnp.ldexp(jnp.float32(1), jnp.clip(jnp.frexp(x)[1], -120, 120))
