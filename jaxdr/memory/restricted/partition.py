"""The partition function, which turns free energies into probabilities."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.nn import logsumexp, sigmoid, softplus
from jax.scipy.special import logit
from jaxtyping import Array, Float, PRNGKeyArray

from jaxdr.core import checks, driver, launch, noise, printing
from jaxdr.core.linalg import dot
from jaxdr.core.status import Status
from jaxdr.memory import interface, states
from jaxdr.memory.restricted.machines import Machine, draw

_STATES_AT_ONCE = 4096
_GROUPS = 8


@printing.readable()
class Estimate(NamedTuple):
    """A number, and the standard deviation of its estimate, which is 0 if it is exact."""

    value: Float[Array, ""]
    error: Float[Array, ""]


def log_partition(
    key: PRNGKeyArray, model: Machine, *, chains: int = 64, sweeps: Any = 1000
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
    key, each = checks.key(key), -(-checks.count("chains", chains) // _GROUPS)
    if min(model.weights.shape) <= states.MAX_ENUMERATED:
        return Estimate(_enumerated(model), jnp.float32(0))
    return _estimated(key, model, interface.step_limit(sweeps), each=each)


@jax.jit
def _enumerated(model: Machine) -> Array:
    smaller = min(model, model._turned(), key=lambda side: side.units)
    every = states.every_state(smaller.units)
    return logsumexp(-jax.lax.map(smaller._free_energy, every, batch_size=_STATES_AT_ONCE))


@launch.compiled("each")
def _estimated(key: PRNGKeyArray, model: Machine, sweeps: Array, *, each: int) -> Estimate:
    seed, turned = jax.random.bits(key, dtype=jnp.uint32), model._turned()
    base = logit(model._means())

    def anneal(state: tuple, step: Array) -> tuple:
        visible, weights = state
        fields, last, beta = model._up(visible), step / sweeps, (step + 1) / sweeps
        weights += (softplus(beta * fields) - softplus(last * fields)).sum(-1)
        weights += dot(visible, model.visible_biases - base) / sweeps
        hidden = draw(noise.fold(seed, 2 * step), sigmoid(beta * fields))
        mean = sigmoid(beta * turned._up(hidden) + (1 - beta) * base)
        return (draw(noise.fold(seed, 2 * step + 1), mean), weights), Status.RUNNING

    starts = draw(noise.fold(seed, -1), jnp.tile(sigmoid(base), (_GROUPS * each, 1)))
    first = jnp.full(len(starts), softplus(base).sum() + turned.units * np.log(2), jnp.float32)
    dynamics = driver.Dynamics(lambda state: (state, Status.RUNNING), anneal)
    samples = [driver.run(dynamics, (starts, first), sweeps).value[1]]
    if model.chains is not None:
        fields = model._up(model.chains)
        hidden = draw(noise.fold(seed, -2), jnp.tile(sigmoid(fields), (_GROUPS * each, 1)))
        proposal = logsumexp(dot(hidden, fields.T) - softplus(fields).sum(-1), -1, 1 / len(fields))
        samples.append(-turned._free_energy(hidden) - proposal)

    def estimates(groups: int) -> Array:
        means = [logsumexp(x.reshape(groups, -1), -1, groups / len(x)) for x in samples]
        return jnp.stack(means).max(0)

    return Estimate(estimates(1)[0], estimates(_GROUPS).std(ddof=1))
