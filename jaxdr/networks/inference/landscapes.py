"""An energy in which every stored item lies equally deep, so that the description alone decides.

An item is a pattern v of 0 and 1: its visible features, then a sparse code over hidden units. With
m the mean pattern and P the projection on the span of all v - m,

    E(v) = ½ (v - m)ᵀ Q (v - m),   Q = I - P + γ h hᵀ,

where h marks the hidden units. The last term holds their activity constant, without which a blend
of many sparse codes would fade to nothing. E is 0 at every item and negative nowhere. A description
c gives the units the input P c, which lowers each item's energy by its fit c · v and a constant.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Int8, PRNGKeyArray

from jaxdr._batching import batched, numbered
from jaxdr.core import InputError, Status, bounded, checks, dot, printing, pytree, static
from jaxdr.memory import hopfield, states
from jaxdr.memory.hopfield.rules import basis
from jaxdr.memory.hopfield.weights import hollow
from jaxdr.memory.interface import Recall, work_of

__all__ = ["Landscape", "Search", "sample", "search", "settle", "store"]


MAX_UNITS = 10_000
HIDDEN_PER_ITEM = 8

# γ times the number of active hidden units.
_INHIBITION = 3.0
# What one feature of fit is worth in choosing among tries: less than one unit out of place.
_WORTH_OF_FIT = 0.25


@pytree
class Landscape:
    """The arrays of a memory. Made by `store`.

    Attributes:
        penalties: Q. Its negative, off the diagonal, holds the weights.
        mean: m.
        patterns: The items. Only naming an end state reads them; the search does not.
        visible: The number of visible units, which come first.
    """

    penalties: Float[Array, "units units"]
    mean: Float[Array, " units"]
    patterns: Int8[Array, "items units"]
    visible: int = static()

    @property
    def hidden(self) -> int:
        """The number of hidden units."""
        return self.mean.shape[-1] - self.visible

    def network(self) -> "hopfield.Hopfield":
        """The Hopfield network that has this energy, but for a constant."""
        q = self.penalties
        return hopfield.from_weights(
            hollow(-q), jnp.diagonal(q) / 2 - dot(q, self.mean), binary=True
        )

    def energy(self, state: Array) -> Float[Array, "..."]:
        """How much states violate the weights."""
        away = state - self.mean
        return (away * dot(away, self.penalties)).sum(-1) / 2

    def margin(self, state: Array) -> Float[Array, "..."]:
        """The least rise in energy from flipping one unit. A state is stable if it is above 0."""
        gradient = dot(state - self.mean, self.penalties)
        return ((1 - 2.0 * state) * gradient + jnp.diagonal(self.penalties) / 2).min(-1)

    def inputs(self, description: Array) -> Float[Array, "... units"]:
        """What a description gives each unit."""
        return dot(description, (jnp.eye(len(self.mean)) - self.penalties)[: self.visible])

    def nearest(self, state: Array) -> tuple[Int[Array, "..."], Int[Array, "..."]]:
        """The item nearest each state, and the number of units in which they differ."""
        apart = self.patterns.sum(-1) + dot(state, 1 - 2 * self.patterns.T)
        return apart.argmin(-1), apart.min(-1).astype(jnp.int32)


@pytree
class Search:
    """Simulated annealing with restarts. The state of lowest energy is kept.

    The description is an input during the annealing, and is removed for a last descent.

    Attributes:
        evidence: The largest input from the description. Flipping a unit of an item costs about ½.
        hot: The first temperature.
        cold: The last.
        sweeps: The sweeps from one to the other.
        tries: Independent runs for each description.
    """

    evidence: float = bounded(0.35, 0, 1e6)
    hot: float = bounded(0.16, 1e-6, 1e6)
    cold: float = bounded(0.08, 1e-6, 1e6)
    sweeps: int = static(default=6, least=1)
    tries: int = static(default=16, least=1)


@printing.readable()
class Found(NamedTuple):
    """Where searches ended. `inference.Recollection` describes the fields."""

    state: Int8[Array, "... units"]
    item: Int[Array, "..."]
    genuine: Bool[Array, "..."]
    fit: Float[Array, "..."]
    energy: Float[Array, "..."]
    status: Int[Array, "..."]


def store(key: PRNGKeyArray, features: Any, hidden: int | None = None) -> Landscape:
    """Give each row of 0 and 1 a random code over `hidden` units, and make it a minimum."""
    features = states.check_two_valued(features, binary=True, name="features")
    items, visible = features.shape
    if hidden is None:
        hidden = max(256, -(-HIDDEN_PER_ITEM * items // 64) * 64)
    if checks.count("hidden", hidden, least=0) + visible > MAX_UNITS:
        raise InputError(
            f"{items:,} items need {visible:,} visible and {hidden:,} hidden units, "
            f"but the limit is {MAX_UNITS:,} units in all"
        )
    return _store(checks.key(key), features, hidden)


def search(key: PRNGKeyArray, landscape: Landscape, descriptions: Any, method: Search) -> Found:
    """Find the deepest state under each description, a row of weights for the visible units."""
    if not isinstance(method, Search):
        raise InputError(f"search must be like inference.Search(tries=8), not {method!r}")
    problems = numbered(states.check_cues(descriptions, landscape.visible, "descriptions"))
    work = work_of(landscape.penalties.size * method.tries)
    return _search(problems, checks.key(key), landscape, method, work=work)


def sample(
    key: PRNGKeyArray, landscape: Landscape, inputs: Array, temperatures: Array, runs: int
) -> Int8[Array, "runs units"]:
    """Run stochastic units from random states, for one sweep at each temperature.

    After enough sweeps at T a state has a probability in proportion to exp((inputs · v - E) / T).
    """
    start_key, run_key = jax.random.split(key)
    net = landscape.network()
    starts = jax.random.bernoulli(start_key, landscape.mean, (runs, net.units))
    return hopfield.settle(
        run_key, net.with_thresholds(net.thresholds - inputs), starts,
        update=hopfield.fixed_order, temperature=temperatures, max_steps=len(temperatures),
    ).state  # fmt: skip


def settle(landscape: Landscape, starts: Array) -> Recall:
    """Go downhill with no description and no noise."""
    # In a fixed order nothing is drawn, so the key has no effect.
    key = jax.random.key(0)
    return hopfield.settle(key, landscape.network(), starts, update=hopfield.fixed_order)


@jax.jit(static_argnums=2)
def _store(key: PRNGKeyArray, features: Array, hidden: int) -> Landscape:
    items, visible = features.shape
    patterns, inhibition = features.astype(jnp.int8), 0.0
    if hidden:
        # Sparser codes are told apart more surely, but each unit should serve several items.
        active = max(1, round(hidden / max(4, min(items / 4, 2 * items**0.5))))
        codes = states.random_patterns(key, items, hidden, active=active, binary=True)
        patterns, inhibition = jnp.hstack([patterns, codes]), _INHIBITION / active
    mean = patterns.mean(0, dtype=jnp.float32)
    # Differences from one item span the same space as those from the mean, without rounding.
    span, h = basis(patterns - patterns[0]), jnp.arange(visible + hidden) >= visible
    penalties = jnp.eye(len(h)) - dot(span.T, span) + inhibition * jnp.outer(h, h)
    return Landscape(states.or_nan(penalties, ~jnp.isnan(features[0, 0])), mean, patterns, visible)


@batched
def _search(problems: tuple, key: PRNGKeyArray, landscape: Landscape, method: Search) -> Found:
    descriptions, numbers = problems
    finite = jnp.isfinite(descriptions).all(-1)
    descriptions = jnp.where(finite[:, None], descriptions, 0).astype(jnp.float32)
    cooling = jnp.geomspace(method.hot, method.cold, method.sweeps)

    def anneal(description: Array, number: Array) -> Array:
        inputs = landscape.inputs(description / _largest(description))
        deciding = inputs[landscape.visible :] if landscape.hidden else inputs
        # Below this the description tells no items apart, and what is left is rounding.
        largest = jnp.maximum(jnp.abs(deciding).max(), 1e-4)
        own = jax.random.fold_in(key, number)
        return sample(own, landscape, method.evidence * inputs / largest, cooling, method.tries)

    ends = settle(landscape, jax.vmap(anneal)(descriptions, numbers))
    fit = (ends.state[..., : landscape.visible] * descriptions[:, None]).sum(-1)
    energy = landscape.energy(ends.state)
    best = (energy - _WORTH_OF_FIT * fit / _largest(descriptions)).argmin(-1)
    state, fit, energy, status = (
        x[jnp.arange(len(best)), best] for x in (ends.state, fit, energy, ends.status)
    )
    item, apart = landscape.nearest(state)
    status = jnp.where(finite, status, int(Status.NON_FINITE))
    return Found(state, item, finite & (apart == 0) & ~jnp.isnan(energy), fit, energy, status)


def _largest(descriptions: Array) -> Array:
    largest = jnp.abs(descriptions).max(-1, keepdims=True)
    return jnp.where(largest > 0, largest, 1)
