"""A restricted machine: its recall, Gibbs sampling, and its partition function."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import logsumexp, sigmoid, softplus
from jax.scipy.special import logit
from jaxtyping import Array, Float, PRNGKeyArray

from jaxdr import memory
from jaxdr._batching import batched, compiled, each, numbered
from jaxdr.core import ArrayLike, InputError, Scalar, checks, dot, driver, noise, printing, pytree
from jaxdr.core.gradients import no_gradient
from jaxdr.memory import states
from jaxdr.memory.interface import Memory

# How much a cue's squared errors count against a grey value.
_DOUBT = 0.3

_GROUPS = 8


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

    def hidden(self, visible: ArrayLike) -> Float[Array, "... hidden"]:
        """The probability that each hidden unit is on."""
        return sigmoid(self._up(self.check(visible)))

    def visible(self, hidden: ArrayLike) -> Float[Array, "... visible"]:
        """The probability that each visible unit is on."""
        return self._turned().hidden(hidden)

    def free_energy(self, visible: ArrayLike) -> Float[Array, "..."]:
        """Minus the log probability of a visible state, but for `log_partition`."""
        return self._free_energy(self.check(visible))

    def unrestricted(self) -> "memory.boltzmann.Machine":
        """The same distribution as a general machine."""
        visible, hidden = self.weights.shape
        above = jnp.pad(self.weights, ((0, hidden), (visible, 0)))
        layer = jnp.arange(visible + hidden) < visible
        biases = jnp.concatenate([self.visible_biases, self.hidden_biases])
        return memory.boltzmann.Machine(above + above.T, biases, layer != layer[:, None], visible)

    def sample(
        self, key: PRNGKeyArray, count: int, sweeps: int | Array
    ) -> Float[Array, "count all"]:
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


def machine(
    key: PRNGKeyArray, visible: int, hidden: int, *, scale: Scalar | None = None
) -> Machine:
    """An untrained machine, with Gaussian weights of size `scale`: by default 1 / √visible.

    Args:
        key: Draws the weights.
        visible: The number of visible units.
        hidden: That of hidden ones.
        scale: The weights' standard deviation.

    Returns:
        A machine, for `learn`.

    Example:
        >>> machine(key, 12, 6).weights.shape
        (12, 6)
    """
    shape = checks.count("visible", visible), checks.count("hidden", hidden)
    return _machine(checks.key(key), visible**-0.5 if scale is None else scale, shape)


@no_gradient("use the machine's free_energy, or boltzmann.log_likelihood")
def gibbs(
    key: PRNGKeyArray, model: Machine, starts: ArrayLike, sweeps: int | Array = 100
) -> Float[Array, "... visible"]:
    """Sample all the hidden units and then all the visible ones, `sweeps` times from each start.

    In a machine of grey values, the visible units keep their probabilities.
    """
    starts = model.check(starts)
    checks.finite("starts", starts)
    return _gibbs(numbered(starts), checks.key(key), model, checks.steps(sweeps, "sweeps"))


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

    def sweep(visible: Array, step: Array) -> Array:
        hidden = draw(noise.fold(seed, 2 * step), sigmoid(model._up(visible)))
        mean = sigmoid(model._turned()._up(hidden))
        return jnp.where(grey, mean, draw(noise.fold(seed, 2 * step + 1), mean))

    return driver.repeat(sweep, starts, sweeps)


@printing.readable()
class Estimate(NamedTuple):
    """A number, and the standard deviation of its estimate, which is 0 if it is exact."""

    value: Float[Array, ""]
    error: Float[Array, ""]


@no_gradient("use the machine's free_energy, or boltzmann.log_likelihood")
def log_partition(
    key: PRNGKeyArray, model: Machine, *, chains: int = 64, sweeps: int | Array = 1000
) -> Estimate:
    """Log Z, such that a pattern has the log probability `-model.free_energy(pattern) - value`.

    It is exact if either layer has at most 20 units. Otherwise it is the larger of two estimates,
    each of which errs low when it misses a minimum: annealed importance sampling from independent
    units, and importance sampling around the chains that the machine learned with.

    Args:
        key: Draws the samples.
        model: The machine.
        chains: Runs of annealing; a multiple of 8 is used.
        sweeps: Temperatures in each run.

    Returns:
        The `value`, and as its `error` the spread of the estimates from eighths of the samples.

    References:
        Salakhutdinov and Murray (2008), On the quantitative analysis of deep belief networks.
    """
    key, runs = checks.key(key), -(-checks.count("chains", chains) // _GROUPS)
    if min(model.weights.shape) <= states.MAX_ENUMERATED:
        return Estimate(_enumerated(model), jnp.float32(0))
    return _estimated(key, model, checks.steps(sweeps, "sweeps"), runs=runs)


@jax.jit
def _enumerated(model: Machine) -> Array:
    smaller = min(model, model._turned(), key=lambda side: side.units)
    every = states.every_state(smaller.units)
    return logsumexp(-each(smaller._free_energy, every, at_once=4096))


@compiled
def _estimated(key: PRNGKeyArray, model: Machine, sweeps: Array, *, runs: int) -> Estimate:
    seed, turned = jax.random.bits(key, dtype=jnp.uint32), model._turned()
    base = logit(model._means())

    def anneal(state: tuple, step: Array) -> tuple:
        visible, weights = state
        fields, last, beta = model._up(visible), step / sweeps, (step + 1) / sweeps
        weights += (softplus(beta * fields) - softplus(last * fields)).sum(-1)
        weights += dot(visible, model.visible_biases - base) / sweeps
        hidden = draw(noise.fold(seed, 2 * step), sigmoid(beta * fields))
        mean = sigmoid(beta * turned._up(hidden) + (1 - beta) * base)
        return draw(noise.fold(seed, 2 * step + 1), mean), weights

    starts = draw(noise.fold(seed, -1), jnp.tile(sigmoid(base), (_GROUPS * runs, 1)))
    first = jnp.full(len(starts), softplus(base).sum() + turned.units * np.log(2), jnp.float32)
    samples = [driver.repeat(anneal, (starts, first), sweeps)[1]]
    if model.chains is not None:
        fields = model._up(model.chains)
        hidden = draw(noise.fold(seed, -2), jnp.tile(sigmoid(fields), (_GROUPS * runs, 1)))
        proposal = logsumexp(dot(hidden, fields.T) - softplus(fields).sum(-1), -1, 1 / len(fields))
        samples.append(-turned._free_energy(hidden) - proposal)

    def estimates(groups: int) -> Array:
        means = [logsumexp(x.reshape(groups, -1), -1, groups / len(x)) for x in samples]
        return jnp.stack(means).max(0)

    return Estimate(estimates(1)[0], estimates(_GROUPS).std(ddof=1))


@jax.jit(static_argnums=2)
def _machine(key: PRNGKeyArray, scale: Array, shape: tuple[int, int]) -> Machine:
    weights = scale * jax.random.normal(key, shape, jnp.float32)
    return Machine(weights, *(jnp.zeros(size, jnp.float32) for size in shape))


def _in_range(values: Any) -> Any:
    return ~(abs(values.mean(dtype=np.float32) - 0.5) > 1)


@batched
def _gibbs(problems: tuple, key: PRNGKeyArray, model: Machine, sweeps: Array) -> Array:
    starts, seeds = problems[0].astype(jnp.float32), noise.seeds(key, problems[1])
    return jax.vmap(lambda s, x: run_chains(model, s, x, sweeps, model._grey()))(seeds, starts)
