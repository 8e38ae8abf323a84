"""Boltzmann machines: stochastic Hopfield networks of 0/1 units, some of them hidden, that learn.

The functions here take a restricted machine too.

References:
    Ackley, Hinton and Sejnowski (1985), A learning algorithm for Boltzmann machines.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

from jaxdr import train
from jaxdr.core import (
    ArrayLike,
    Scalar,
    Status,
    bounded,
    checks,
    dot,
    driver,
    noise,
    pytree,
    static,
)
from jaxdr.core.driver import Trajectory
from jaxdr.core.pytrees import traceable
from jaxdr.core.variants import Variants
from jaxdr.memory import hopfield, restricted, states
from jaxdr.memory.hopfield.network import check_square
from jaxdr.memory.hopfield.weights import hollow
from jaxdr.memory.interface import Memory, Recall
from jaxdr.memory.states import Patterns

__all__ = [
    "PHASES",
    "Annealed",
    "Machine",
    "Probed",
    "codes",
    "complete",
    "encoder",
    "exact",
    "from_weights",
    "learn",
    "log_likelihood",
    "log_probabilities",
    "machine",
    "sample",
]


_COOLING = np.array([*np.geomspace(4, 0.25, 40), 0], np.float32)


@pytree
class Machine(Memory):
    """A state s has the probability exp(-E) / Z, with E = -½ sᵀ W s - bᵀ s.

    Attributes:
        weights: Symmetric, with a zero diagonal. The visible units come first.
        biases: One for each unit.
        connections: The weights that learning may change; the others stay zero.
        visible: The number of visible units.
    """

    weights: Float[Array, "all all"]
    biases: Float[Array, " all"]
    connections: Bool[Array, "all all"]
    visible: int = static()

    binary = True

    @property
    def units(self) -> int:
        return self.visible

    @property
    def hidden(self) -> int:
        """The number of hidden units."""
        return self.biases.shape[-1] - self.visible

    @property
    def weight_count(self) -> int:
        total = self.visible + self.hidden
        return total * (total - 1) // 2

    def network(self) -> "hopfield.Hopfield":
        """The Hopfield network of all the units, which samples the machine at temperature 1."""
        return hopfield.from_weights(self.weights, -self.biases, binary=True)

    def energy(self, state: ArrayLike) -> Float[Array, "..."]:
        """The energy of states of all the units."""
        s = states.check_cues(state, self.visible + self.hidden, "states")
        s = states.check_alphabet("states", s, binary=True)
        return -(s * (dot(s, self.weights) / 2 + self.biases)).sum(-1)

    def recall(
        self, key: PRNGKeyArray, cues: ArrayLike, *, max_steps: int | Array | None = None
    ) -> Recall:
        """Let `complete` fill in the other units, then release the cue and settle without noise."""
        start = complete(key, self, cues)
        end = self.network().recall(key, _or_nan(start), max_steps=max_steps)
        return end._replace(state=end.state[..., : self.visible])

    def trace(
        self, key: PRNGKeyArray, cues: ArrayLike, *, max_steps: int | None = None
    ) -> Trajectory:
        """Recall, and record the visible units from the release on."""
        start = complete(key, self, cues)
        path = self.network().trace(key, _or_nan(start), max_steps=max_steps)
        visible = path.states[..., : self.visible]
        return Trajectory(path.result._replace(state=visible[..., -1, :]), visible)


AnyMachine = Machine | restricted.Machine


def machine(
    key: PRNGKeyArray,
    visible: int,
    hidden: int = 0,
    *,
    connections: ArrayLike | None = None,
    scale: Scalar = 0.01,
) -> Machine:
    """An untrained machine, with Gaussian weights of size `scale` where a symmetric mask allows."""
    total = checks.count("visible", visible) + checks.count("hidden", hidden, least=0)
    mask = np.ones((total, total), bool) if connections is None else connections
    mask = checks.vectors(
        "connections", check_square(mask, symmetric=True, name="connections"), total
    )
    mask = hollow(jnp.asarray(mask)) != 0
    upper = scale * jax.random.normal(checks.key(key), mask.shape, jnp.float32)
    return Machine(_symmetric(upper, mask), jnp.zeros(total, jnp.float32), mask, int(visible))


def from_weights(
    weights: ArrayLike, biases: ArrayLike = 0.0, visible: int | None = None
) -> Machine:
    """A machine with the given weights, whose first `visible` units are visible; by default all."""
    net = hopfield.from_weights(check_square(weights, symmetric=True), binary=True)
    visible = net.units if visible is None else checks.count("visible", visible, 1, net.units)
    biases = states.per_unit("biases", biases, net.units)
    return Machine(net.weights, biases, ~jnp.eye(net.units, dtype=bool), visible)


def encoder(key: PRNGKeyArray, items: int = 4, hidden: int = 2) -> tuple[Machine, Patterns]:
    """The encoder problem: a machine, and the patterns to teach it.

    Two groups of `items` visible units always have the same one unit on. They are connected only
    through the hidden units, which have to invent a code.
    """
    sizes = [checks.count("items", items), items, checks.count("hidden", hidden)]
    group = np.repeat(np.arange(3), sizes)
    linked = np.array([[1, 0, 1], [0, 1, 1], [1, 1, 0]], bool)[group][:, group]
    patterns = jnp.tile(jnp.eye(items, dtype=jnp.int8), 2)
    return machine(key, 2 * items, hidden, connections=linked), patterns


def sample(
    key: PRNGKeyArray,
    model: AnyMachine,
    count: int,
    *,
    sweeps: int = 100,
    temperature: ArrayLike | None = None,
) -> Shaped[Array, "count all"]:
    """Gibbs sampling: the states of `count` chains after `sweeps`, with the visible units first.

    Chains start at random, or in a trained restricted machine from those that it learned with.
    `temperature` is a number or a schedule, as in `hopfield.settle`; by default 1.
    """
    start_key, run_key = jax.random.split(checks.key(key))
    if isinstance(model, restricted.Machine) and temperature is None:
        return model.sample(key, checks.count("count", count), sweeps)
    net, heat = _general(model).network(), 1.0 if temperature is None else temperature
    starts = states.random_patterns(start_key, count, net.units, binary=True)
    return net.recall(run_key, starts, temperature=heat, max_steps=sweeps).state


def complete(
    key: PRNGKeyArray, model: AnyMachine, cues: ArrayLike, *, temperature: ArrayLike | None = None
) -> Recall:
    """Clamp the visible units that a cue gives, and fill in the hidden ones and any at 0.5.

    By default a general machine anneals from a temperature of 4, and a restricted one recalls.

    Returns:
        States of all the units.
    """
    cues = jnp.asarray(model.check(cues), jnp.float32)
    if isinstance(model, restricted.Machine) and temperature is None:
        end = model.recall(key, cues)
        visible = jnp.where(cues == 0.5, end.state, cues)
        return end._replace(state=jnp.concatenate([visible, model.hidden(visible).round()], -1))
    model, heat = _general(model), _COOLING if temperature is None else temperature
    whole = jnp.concatenate([cues, jnp.full((*cues.shape[:-1], model.hidden), 0.5, "f")], -1)
    return model.network().recall(key, whole, temperature=heat, clamped=whole != 0.5)


@jax.jit
def log_probabilities(model: AnyMachine) -> Float[Array, "visible_states hidden_states"]:
    """The exact distribution, for up to 20 units. States count up in binary along each axis."""
    model = _general(model)
    energies = model.energy(states.every_state(model.visible + model.hidden))
    return jax.nn.log_softmax(-energies).reshape(2**model.visible, 2**model.hidden)


def log_likelihood(model: AnyMachine, patterns: ArrayLike) -> Float[Array, " patterns"]:
    """The log probability of each visible pattern: exact, for up to 20 units in all.

    A restricted machine may have any size. With more than 20 units in each layer this is an
    estimate, from a fixed key, whose error `restricted.log_partition` gives. For grey values it is
    a lower bound on the mean over bits that are drawn with those probabilities.
    """
    if isinstance(model, restricted.Machine):
        energies = model.free_energy(states.check_graded(patterns, 0))
        return -energies - restricted.log_partition(jax.random.key(0), model).value
    patterns = check_data(model, patterns)
    found = jax.nn.logsumexp(log_probabilities(model), -1)[states.state_number(patterns)]
    return states.or_nan(found, ~jnp.isnan(patterns[0, 0]))


def codes(model: AnyMachine, patterns: ArrayLike) -> Int[Array, " patterns"]:
    """The likeliest hidden state for each pattern, as a binary number of up to 20 bits."""
    model = _general(model)
    split, hidden = model.visible, states.every_state(model.hidden)
    inputs = dot(check_data(model, patterns), model.weights[:split, split:]) + model.biases[split:]
    among = (hidden * dot(hidden, model.weights[split:, split:])).sum(-1) / 2
    return (dot(inputs, hidden.T) + among).argmax(-1)


def exact(key: PRNGKeyArray, model: Machine, patterns: Patterns) -> Array:
    """Exact negative log-likelihood, by enumeration."""
    return -log_likelihood(model, patterns).mean()


@pytree
class Annealed:
    """The gradient of the likelihood by simulated annealing: with a pattern clamped, and free.

    The value is the mean energy when clamped less the mean energy when free. Its gradient along a
    weight is minus the difference in how often the two units are on together. The defaults are
    those of Ackley, Hinton and Sejnowski, with their temperature of 10 taken as 1.

    Attributes:
        schedule: The temperature of each sweep from a random start; the last one holds.
        sweeps: Further sweeps, each of which is counted.
        chains: Runs for each pattern, in each phase.
        noise: The probabilities that clamping turns a 1 off and a 0 on, which keeps the weights
            small. The paper's are (0.15, 0.05).
        inputs: So many of the first units stay clamped in the free phase too. The machine then
            learns the other visible units given these.
    """

    schedule: ArrayLike = bounded((2.0, 2.0, 1.5, 1.5, 1.2, 1.2, 1.0, 1.0, 1.0, 1.0), 0, 1e30)
    sweeps: int = static(default=10, least=1)
    chains: int = static(default=2, least=1)
    noise: ArrayLike = bounded((0.0, 0.0), 0, 1)
    inputs: int = static(default=0, least=0)

    def __call__(self, key: PRNGKeyArray, model: Machine, patterns: Patterns) -> Array:
        start_key, noise_key, run_key = jax.random.split(key, 3)
        shown = jnp.tile(jnp.asarray(patterns) > 0, (self.chains, 1))
        off, on = checks.vectors("noise", self.noise, 2)
        shown ^= jax.random.bernoulli(noise_key, jnp.where(shown, off, on))
        starts = jax.random.bernoulli(start_key, shape=(2, len(shown), len(model.biases)))
        inputs = checks.count("inputs", self.inputs, 0, model.visible - 1)
        held = np.arange(len(model.biases)) < np.reshape([model.visible, inputs], (2, 1, 1))
        starts = jnp.where(held, jnp.pad(shown, ((0, 0), (0, model.hidden))), starts)
        path = self._path(run_key, jax.lax.stop_gradient(model), starts, held)
        clamped, free = model.energy(path[:, :, -self.sweeps :]).mean((1, 2))
        return clamped - free

    def _path(self, key: PRNGKeyArray, model: Machine, starts: Array, held: np.ndarray) -> Array:
        """The state after each sweep, in which the units take turns."""
        return hopfield.trace(
            key,
            model.network(),
            starts,
            update=hopfield.fixed_order,
            temperature=jnp.asarray(self.schedule),
            max_steps=len(jnp.asarray(self.schedule)) + self.sweeps,
            clamped=held,
        ).states


@pytree
class Probed(Annealed):
    """`Annealed` as the paper ran it, and slower: each probe picks a free unit at random.

    A sweep is as many probes as there are free units, so it may miss some and repeat others.
    """

    def _path(self, key: PRNGKeyArray, model: Machine, starts: Array, held: np.ndarray) -> Array:
        schedule, total = jnp.asarray(self.schedule), len(model.biases)
        # The chains lie along the last axis, where they vectorize. Held units are the first ones.
        first = np.broadcast_to(held, starts.shape).sum(-1, dtype="i").reshape(-1)
        seed = jax.random.bits(key, dtype=jnp.uint32)

        def probe(state: Array, draws: tuple) -> tuple[Array, None]:
            unit, bar = draws
            on = dot(model.weights, state) + model.biases[:, None] > bar
            return jnp.where(np.arange(total)[:, None] == unit, on, state), None

        def sweep(state: Array, done: Array) -> tuple[Array, Status]:
            draws = noise.uniform(noise.fold(seed, done), 2 * starts.size).reshape(2, total, -1)
            units = first + (draws[0] * (total - first)).astype(jnp.int32)
            units = jnp.where(np.arange(total)[:, None] < total - first, units, -1)
            heat = schedule[jnp.minimum(done, len(schedule) - 1)]
            bars = heat * jnp.log(draws[1] / (1 - draws[1]))
            return jax.lax.scan(probe, state, (units, bars))[0], Status.RUNNING

        dynamics = driver.Dynamics(lambda state: (state, Status.RUNNING), sweep)
        chains = starts.reshape(1, -1, total).mT.astype(jnp.float32)
        _, path = driver.trace(dynamics, chains, len(schedule) + self.sweeps)
        return jnp.moveaxis(path[0], -1, 0).reshape(*starts.shape[:2], -1, total)


PHASES = Variants[Callable]("phases", {"annealed": Annealed(), "probed": Probed(), "exact": exact})


def learn(
    key: PRNGKeyArray,
    model: AnyMachine,
    patterns: ArrayLike,
    *,
    phases: Callable[[PRNGKeyArray, Machine, Patterns], Array] | str | None = None,
    epochs: int = 1000,
    optimizer: "train.Optimizer | None" = None,
    batch_size: int | None = None,
    observe: Callable[[Machine, Patterns], dict[str, Array]] | None = None,
) -> "train.Fit":
    """Make the patterns likely: raise each weight by how much more its units agree when clamped.

    Args:
        key: Draws the samples.
        model: The machine to start from.
        patterns: Rows of 0 and 1 for the visible units.
        phases: `Annealed()`, the default, `Probed()` or `exact`, or such a name in lower case.
        epochs: Passes over the patterns.
        optimizer: By default Adam, with a rate that falls from 0.1, or 6 / units if less.
        batch_size: Patterns in an update; by default all.
        observe: `observe(machine, patterns)` gives arrays for the history.

    Returns:
        A `train.Fit` whose `model` is the trained machine.
    """
    model, patterns = _general(model), check_data(model, patterns)
    if optimizer is None:
        rate = min(0.1, 6 / len(model.biases))
        optimizer = falling_rate(rate, epochs, len(patterns), batch_size)
    watcher = None if observe is None else traceable("observe", observe)
    loss = Partial(_loss, model, traceable("phases", PHASES.resolve(phases)), watcher)
    done = train.fit(
        key, (jnp.triu(model.weights), model.biases), loss, patterns,
        optimizer=optimizer, epochs=epochs, batch_size=batch_size,
    )  # fmt: skip
    valid = ~jnp.isnan(patterns[0, 0])
    return done._replace(model=_with(model, [states.or_nan(x, valid) for x in done.model]))


def check_data(model: Memory, patterns: Any) -> Any:
    """Accept rows of 0 and 1 for a machine's visible units."""
    return checks.vectors("patterns", states.check_two_valued(patterns, binary=True), model.units)


def falling_rate(rate: float, epochs: int, examples: int, batch_size: int | None) -> Any:
    """Adam with a rate that reaches 0 at the last update, which averages sampling noise away."""
    batches = 1 if batch_size is None else -(-examples // checks.count("batch_size", batch_size))
    return train.annealed_adam(rate, checks.count("epochs", epochs) * batches)


def _general(model: AnyMachine) -> Machine:
    return model.unrestricted() if isinstance(model, restricted.Machine) else model


def _loss(
    model: Machine, phases: Any, observe: Any, key: PRNGKeyArray, params: tuple, batch: Patterns
) -> tuple[Array, dict[str, Array]]:
    model = _with(model, params)
    seen = {} if observe is None else observe(jax.lax.stop_gradient(model), batch)
    return phases(key, model, batch), seen


def _with(model: Machine, params: Sequence[Array]) -> Machine:
    upper, biases = params
    return dataclasses.replace(model, weights=_symmetric(upper, model.connections), biases=biases)


def _symmetric(square: Array, connections: Array) -> Array:
    return states.mirrored(square) * connections


def _or_nan(start: Recall) -> Array:
    """States, with NaN for the cues that were refused, so that the next stage refuses them too."""
    return jnp.where((start.status == Status.NON_FINITE)[..., None], jnp.nan, start.state)
