"""A Boltzmann machine invents a code that passes one of several items through few hidden units."""

import math
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import optax
import pydantic
from jaxtyping import Array, PRNGKeyArray

from jaxdr.core.names import choose
from jaxdr.lab.trials import Count, study
from jaxdr.memory import boltzmann, restricted

# A code counts as found once it has lasted so long: tiny random weights can give one by chance.
_LASTING = 20
# Equal counts in the two phases leave rounding error as the gradient, which must not take a step.
_FIXED_STEP = optax.chain(
    optax.stateless_with_tree_map(lambda g, _: jnp.where(jnp.abs(g) < 1e-4, 0, g)),
    optax.sign_sgd(0.2),
)


def _observe(model: Any, patterns: Array) -> dict[str, Array]:
    codes = jnp.sort(boltzmann.codes(model, patterns))
    return {"codes": 1 + (jnp.diff(codes) > 0).sum(dtype=jnp.float32)}


def _original(key: PRNGKeyArray, model: Any, patterns: Array, **options: Any) -> Any:
    """Random probes, noisy clamping, and weights that start at 0 and move by a fixed step."""
    phases, blank = boltzmann.Probed(noise=(0.15, 0.05)), jnp.zeros_like(model.weights)
    model = boltzmann.Machine(blank, model.biases, model.connections, model.visible)
    return boltzmann.learn(key, model, patterns, phases=phases, optimizer=_FIXED_STEP, **options)


def _exact(key: PRNGKeyArray, model: Any, patterns: Array, **options: Any) -> Any:
    return boltzmann.learn(key, model, patterns, phases=boltzmann.exact, **options)


def _contrastive(key: PRNGKeyArray, model: Any, patterns: Array, **options: Any) -> Any:
    start_key, learn_key = jax.random.split(key)
    untrained = restricted.machine(start_key, model.visible, model.hidden)
    return restricted.learn(learn_key, untrained, patterns, chains=0, **options)


_METHODS = {"two-phase": _original, "exact-gradient": _exact, "contrastive": _contrastive}


def _theory(items: int) -> dict[str, float]:
    return {"best_log_likelihood": -math.log(items)}


@study(axes={"solved_by": ("cycle",)}, theory=_theory)
def trial(
    key: PRNGKeyArray,
    method: str = "two-phase",
    items: Annotated[int, pydantic.Field(ge=2, le=8)] = 4,
    hidden: Annotated[int, pydantic.Field(ge=1, le=4)] = 2,
    cycles: Count = 2000,
) -> dict[str, Array]:
    """A run is `solved` once each item has a code of its own.

    `cycles_taken` is when the codes come to last, and `cycles_to_first` when they first all differ.
    Both stop at the limit.
    """
    start_key, learn_key = jax.random.split(key)
    model, patterns = boltzmann.encoder(start_key, items, hidden)
    learn = choose("method", method, _METHODS)
    done = learn(learn_key, model, patterns, epochs=cycles + _LASTING, observe=_observe)
    count = jnp.cumsum(done.history["codes"] == items)
    solved_by = jnp.cumsum(count[_LASTING:] - count[:-_LASTING] == _LASTING) > 0
    return {
        "solved": solved_by[-1],
        "solved_by": solved_by,
        "cycles_taken": (~solved_by).sum(),
        "cycles_to_first": (count[:cycles] == 0).sum(),
        "log_likelihood": boltzmann.log_likelihood(done.model, patterns).mean(),
    }
