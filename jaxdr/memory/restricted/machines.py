"""A restricted machine, its recall, and Gibbs sampling."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import sigmoid, softplus
from jax.scipy.special import logit
from jaxtyping import Array, Float, PRNGKeyArray

from jaxdr import memory
from jaxdr.core import batches, checks, driver, noise
from jaxdr.core.errors import InputError
from jaxdr.core.linalg import dot
from jaxdr.core.status import Status
from jaxdr.memory import interface, states
from jaxdr.memory.interface import Memory, pytree

# How much a cue's squared errors count against a grey value.
_DOUBT = 0.3


@pytree
class Machine(Memory):
    """E = -vᵀ W h - aᵀ v - bᵀ h, over units of 0 and 1. A grey value is the probability of a 1.

    Recall is mean-field inference of the pattern of which the cue is a noisy copy. The cue stays on
    as evidence, and how noisy it is, is inferred too. An unknown unit is 0.5. The answer is bits,
    unless the machine has learned grey values.

    Attributes:
        weights: W.
        visible_biases: a.
        hidden_biases: b.
        chains: The visible states that the Markov chains of `learn` ended in.
    """

    weights: Float[Array, "visible hidden"]
    visible_biases: Float[Array, " visible"]
    hidden_biases: Float[Array, " hidden"]
    chains: Float[Array, "chains visible"] | None = None

    binary = True
    tolerance = 1e-3
    max_steps: ClassVar[int] = 500

    @property
    def units(self) -> int:
        return self.weights.shape[-2]

    @property
    def weight_count(self) -> int:
        return self.units * self.weights.shape[-1]

    def hidden(self, visible: Any) -> Float[Array, "... hidden"]:
        """The probability that each hidden unit is on."""
        return sigmoid(self._up(self.check(visible)))

    def visible(self, hidden: Any) -> Float[Array, "... visible"]:
        """The probability that each visible unit is on."""
        return self._turned().hidden(hidden)

    def free_energy(self, visible: Any) -> Float[Array, "..."]:
        """Minus the log probability of a visible state, but for `log_partition`."""
        return self._free_energy(self.check(visible))

    def unrestricted(self) -> "memory.boltzmann.Machine":
        """The same distribution as a general machine."""
        visible, hidden = self.weights.shape
        above = jnp.pad(self.weights, ((0, hidden), (visible, 0)))
        layer = jnp.arange(visible + hidden) < visible
        biases = jnp.concatenate([self.visible_biases, self.hidden_biases])
        return memory.boltzmann.Machine(above + above.T, biases, layer != layer[:, None], visible)

    def sample(self, key: PRNGKeyArray, count: int, sweeps: Any) -> Float[Array, "count all"]:
        """What `boltzmann.sample` gives."""
        start_key, run_key, hidden_key = jax.random.split(key, 3)
        if self.chains is None:
            starts = states.random_patterns(start_key, count, self.units, binary=True)
        else:
            starts = jnp.resize(jax.random.permutation(start_key, self.chains), (count, self.units))
        visible = gibbs(run_key, self, starts, sweeps)
        return jnp.hstack([visible, jax.random.bernoulli(hidden_key, self.hidden(visible))])

    def check(self, cues: Any) -> Any:
        cues = super().check(cues)
        # Noise may take a unit out of the range, but not the mean of them all.
        if checks.is_concrete(cues) and cues.size and not _in_range(np.asarray(cues)):
            raise InputError("cues must lie from 0 to 1, as the patterns do; scale them alike")
        return cues

    def blank(self, cue: Array) -> Any:
        return (cue == 0.5).all() | ~_in_range(cue)

    def start(self, cue: Array) -> tuple[Array, ...]:
        cue, means = cue.clip(0, 1), self._means()
        return self._observed(logit(means), cue, jnp.float32(0.25))

    def step(self, state: tuple[Array, ...], seed: Array) -> tuple[Array, ...]:
        visible, _, cue, flips = state
        return self._observed(self._turned()._up(sigmoid(self._up(visible))), cue, flips)

    def output(self, state: tuple[Array, ...]) -> Array:
        return jnp.where(self._grey(), state[1], state[0].round())

    def _observed(self, fields: Array, cue: Array, flips: Array) -> tuple[Array, ...]:
        """Weigh the cue against the hidden units' fields, and estimate its share of flips anew."""
        expected, signs = sigmoid(fields), 2 * cue - 1
        bits = sigmoid(fields - signs * logit(flips))
        flips = jnp.average(jnp.abs(bits - cue.round()), weights=jnp.abs(signs) + 1e-20)
        # A grey value is believed as far as its own spread outweighs the cue's errors, there and
        # on average.
        errors, spread = (cue - expected) * (signs != 0), expected * (1 - expected) + 1e-6
        variance = (errors**2 + (errors**2).sum() / jnp.maximum((signs != 0).sum(), 1)) / 2
        grey = expected + errors * spread / (spread + _DOUBT * variance)
        is_grey = self._grey()
        flips = jnp.where(is_grey, 0.25, flips.clip(0.02, 0.45))
        return jnp.where(is_grey, grey, bits), expected, cue, flips

    def _up(self, visible: Array) -> Array:
        return dot(visible, self.weights) + self.hidden_biases

    def _turned(self) -> "Machine":
        return Machine(self.weights.T, self.hidden_biases, self.visible_biases)

    def _free_energy(self, visible: Array) -> Array:
        return -dot(visible, self.visible_biases) - softplus(self._up(visible)).sum(-1)

    def _grey(self) -> Any:
        return False if self.chains is None else has_grey(self.chains)

    def _means(self) -> Array:
        return jnp.full(self.units, 0.5, "f") if self.chains is None else unit_means(self.chains)


def machine(key: PRNGKeyArray, visible: int, hidden: int, *, scale: Any = None) -> Machine:
    """An untrained machine, with Gaussian weights of size `scale`: by default 1 / √visible."""
    shape = checks.count("visible", visible), checks.count("hidden", hidden)
    return _machine(checks.key(key), visible**-0.5 if scale is None else scale, shape)


def gibbs(
    key: PRNGKeyArray, model: Machine, starts: Any, sweeps: Any = 100
) -> Float[Array, "... visible"]:
    """Sample all the hidden units and then all the visible ones, `sweeps` times from each start.

    In a machine of grey values, the visible units keep their probabilities.
    """
    starts = model.check(starts)
    checks.finite("starts", starts)
    batch, problems = batches.numbered(starts)
    ends = _gibbs(problems, checks.key(key), model, interface.step_limit(sweeps))
    return batches.shaped(ends, batch)


def has_grey(rows: Array) -> Array:
    """Whether any value is between 0 and 1."""
    return (rows != rows.round()).any()


def unit_means(rows: Array) -> Array:
    """The share of 1s in each unit, kept off 0 and 1."""
    return (rows.sum(0) + 0.1) / (len(rows) + 0.2)


def draw(seed: Array, probabilities: Array) -> Array:
    """Bits, as floats."""
    draws = noise.uniform(seed, probabilities.size).reshape(probabilities.shape)
    return (draws < probabilities).astype(jnp.float32)


def run_chains(model: Machine, seed: Array, starts: Array, sweeps: Array, grey: Any) -> Array:
    """`gibbs` with one seed, and unchecked."""

    def sweep(visible: Array, step: Array) -> tuple:
        hidden = draw(noise.fold(seed, 2 * step), sigmoid(model._up(visible)))
        mean = sigmoid(model._turned()._up(hidden))
        return jnp.where(grey, mean, draw(noise.fold(seed, 2 * step + 1), mean)), Status.RUNNING

    return driver.run(driver.Dynamics(lambda x: (x, Status.RUNNING), sweep), starts, sweeps).value


@jax.jit(static_argnums=2)
def _machine(key: PRNGKeyArray, scale: Array, shape: tuple[int, int]) -> Machine:
    weights = scale * jax.random.normal(key, shape, jnp.float32)
    return Machine(weights, *(jnp.zeros(size, jnp.float32) for size in shape))


def _in_range(values: Any) -> Any:
    return ~(abs(values.mean(dtype=np.float32) - 0.5) > 1)


@jax.jit
def _gibbs(problems: tuple, key: PRNGKeyArray, model: Machine, sweeps: Array) -> Array:
    starts, seeds = problems[0].astype(jnp.float32), noise.seeds(key, problems[1])
    return jax.vmap(run_chains, (None, 0, 0, None, None))(
        model, seeds, starts, sweeps, model._grey()
    )
