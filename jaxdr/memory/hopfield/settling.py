"""Let a Hopfield network run from its cues."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt32

from jaxdr._batching import batched, compiled, lanes, numbered
from jaxdr._kernels.sweeps import Layout
from jaxdr.core import ArrayLike, InputError, Scalar, Status, checks, driver, gradients, noise
from jaxdr.core.driver import Trajectory
from jaxdr.memory import interface, states
from jaxdr.memory.hopfield.network import Hopfield, check_network, energy_of, overlaps_of
from jaxdr.memory.hopfield.updates import UPDATES, Update, random_order
from jaxdr.memory.hopfield.weights import Weights
from jaxdr.memory.interface import Recall


class _Cues(NamedTuple):
    values: Array
    numbers: Any
    known: Bool[Array, "cues units"] | None
    clamped: Bool[Array, "cues units"] | None


class _Lane(NamedTuple):
    spins: states.Spins
    summary: Array
    anchor: states.Spins
    held: Bool[Array, " units"] | None
    seed: UInt32[Array, ""] | None


def settle(
    key: PRNGKeyArray,
    net: Hopfield,
    cues: ArrayLike,
    *,
    update: Update | str = random_order,
    max_steps: int | Array | None = None,
    temperature: ArrayLike | None = None,
    known: ArrayLike | None = None,
    clamped: ArrayLike | None = None,
) -> Recall:
    """Update the units until a whole sweep changes nothing.

    A unit turns on if its field is positive and off if it is negative. At a field of zero it stays
    as it is, or turns on if it was unknown.

    Args:
        key: Decides the order and the noise.
        net: The network.
        cues: Shape (..., units). Values are rounded to the nearer of a unit's two, and halfway
            between them means unknown. A cue with NaN, or with nothing known, is NON_FINITE.
        update: `random_order`, `fixed_order`, `FixedOrder(order)`, `fresh_order` or `synchronous`.
        max_steps: The most sweeps; by default 100 more than a schedule of temperatures takes.
        temperature: Makes a unit take each value with its Boltzmann probability. One number, or
            one for each sweep, of which the last holds from then on. Above 0 nothing converges.
        known: A mask of the units that the cue gives. The others start with no value.
        clamped: A mask of the units that keep the cue's value throughout.

    Returns:
        Each cue's last `state`, its sweeps as `steps`, and its `status`.

    Example:
        >>> from jaxdr.memory import hopfield
        >>> net = hopfield.store([[1, 1, 1, -1, -1, -1], [1, -1, 1, -1, 1, -1]])
        >>> out = settle(key, net, [1, 1, 0, -1, -1, 0])
        >>> out.state.tolist(), Status(int(out.status)).name
        ([1, 1, 1, -1, -1, -1], 'CONVERGED')

    References:
        Hopfield (1982), Neural networks and physical systems with emergent collective computational
        abilities.
    """
    update, schedule = resolve_update(update, net), _schedule(temperature)
    problems, limit = (
        _problems(net, cues, known, clamped),
        checks.steps(_sweeps(max_steps, schedule)),
    )
    gradients.refuse_at_once(states.NO_GRADIENT, (net, problems))
    layout = _layout(checks.key(key), net.synapses, update)
    return _settle(
        problems, key, layout, net.valid(), update, schedule, limit,
        binary=net.binary, work=interface.work_of(net.synapses.values.size),
    )  # fmt: skip


def trace(
    key: PRNGKeyArray,
    net: Hopfield,
    cues: ArrayLike,
    *,
    update: Update | str = random_order,
    max_steps: int | None = None,
    temperature: ArrayLike | None = None,
    known: ArrayLike | None = None,
    clamped: ArrayLike | None = None,
) -> Trajectory:
    """Settle, and record every sweep. The arguments are `settle`'s.

    Args:
        key: Decides the order and the noise.
        net: The network.
        cues: Shape (..., units).
        update: The order of updates.
        max_steps: The sweeps that are recorded.
        temperature: One number, or one for each sweep.
        known: A mask of the units that the cue gives.
        clamped: A mask of the units that keep the cue's value.

    Returns:
        The `result`, and the `states`, `energy` and `overlaps` after each sweep, the cue's first.

    Example:
        >>> net = memory.hopfield.store([[1, 1, -1, -1]])
        >>> trace(key, net, [1, 1, 1, -1], max_steps=1).overlaps.tolist()
        [[0.5], [1.0]]
    """
    update, schedule = resolve_update(update, net), _schedule(temperature)
    steps = checks.count("max_steps", _sweeps(max_steps, schedule))
    problems = _problems(net, cues, known, clamped)
    gradients.refuse_at_once(states.NO_GRADIENT, (net, problems))
    return _trace(problems, checks.key(key), net, update, schedule, steps=steps)


def annealing(start: Scalar, end: Scalar, sweeps: int) -> Float[Array, " sweeps"]:
    """Temperatures that fall by equal ratios from `start` to `end`, and then to 0."""
    for name, value in (("start", start), ("end", end)):
        checks.within(name, value, 1e-30, 1e30)
    return jnp.append(jnp.geomspace(start, end, checks.count("sweeps", sweeps)), 0)


def resolve_update(update: Any, net: Hopfield) -> Update:
    """The order that a name stands for, checked against the network."""
    chosen = UPDATES.resolve(update)
    chosen.check(check_network(net).units)
    return chosen


def _schedule(temperature: Any) -> Any:
    if temperature is None:
        return None
    schedule = checks.array("temperature", temperature)
    if schedule.ndim > 1 or not schedule.size:
        raise InputError(f"temperature must be a number or a row of them, not {schedule.shape}")
    checks.within("temperature", schedule, 0, 1e30)
    return schedule.astype(np.float32).reshape(-1)


def _sweeps(max_steps: Any, schedule: Any) -> Any:
    scheduled = 0 if schedule is None else len(schedule) - 1
    return interface.MAX_STEPS + scheduled if max_steps is None else max_steps


def _problems(net: Hopfield, cues: Any, known: Any, clamped: Any) -> _Cues:
    # With a mask, 0 beside 1 is plausible even for units of ±1.
    cues = states.check_cues(cues, net.units)
    cues = net.check(cues) if known is None or net.binary or cues.dtype == bool else cues

    def mask(name: str, values: Any) -> Any:
        if values is None:
            return None
        values = checks.mask(name, values, net.units)
        library = jnp if isinstance(values, jax.Array) else np
        try:
            return library.broadcast_to(values, cues.shape)
        except ValueError:
            raise InputError(f"{name} has shape {values.shape}, cues {cues.shape}") from None

    return _Cues(*numbered(cues), mask("known", known), mask("clamped", clamped))


def _starts(
    key: PRNGKeyArray, cues: _Cues, layout: Layout, valid: Any, random: bool, binary: bool
) -> tuple[_Lane, Array]:
    """The first state of every cue, and its status. Lanes then refill by copying alone."""
    values = cues.values
    if cues.known is not None:
        values = jnp.where(cues.known, values, 0.5 if binary else 0)
    spins = states.to_spins(values, binary) * valid
    bad = ~jnp.isfinite(values).all(-1) | ~spins.any(-1)
    held = None if cues.clamped is None else layout.enter(cues.clamped & (spins != 0), False)
    spins, seeds = layout.enter(spins, 1), noise.seeds(key, cues.numbers) if random else None
    lanes = _Lane(spins, layout.weights.summary(spins), spins, held, seeds)
    return lanes, driver.status_of(non_finite=bad)


def _dynamics(layout: Layout, update: Update, schedule: Any, binary: bool) -> driver.Dynamics:
    weights = layout.weights

    def step(lane: _Lane, sweep: Array) -> tuple:
        drive, seed = weights.bias, None if lane.seed is None else noise.fold(lane.seed, sweep)
        if schedule is not None:
            heat = schedule[jnp.minimum(sweep, len(schedule) - 1)]
            drive += _thermal(seed, heat * weights.divisor, weights.units, binary)
        if lane.held is not None:
            drive = jnp.where(lane.held, lane.spins * jnp.inf, drive)
        spins, summary = update.sweep(layout, lane.spins, lane.summary, drive, seed)
        anchor, status = driver.watch(lane.spins, spins, lane.anchor, sweep)
        if update.random:
            status = jnp.where(status == Status.CYCLE, int(Status.RUNNING), status)
        if schedule is not None:
            # Until the noise is over for good, a state that comes back proves nothing.
            ahead = jnp.arange(len(schedule)) >= jnp.minimum(sweep, len(schedule) - 1)
            hot = (ahead & (schedule > 0)).any()
            anchor, status = driver.select(hot, (spins, int(Status.RUNNING)), (anchor, status))
        return lane._replace(spins=spins, summary=summary, anchor=anchor), status

    return driver.Dynamics(lambda start: start, step, lambda lane: lane.spins)


def _thermal(seed: Any, temperature: Array, units: int, binary: bool) -> Array:
    """Logistic noise, under which a threshold unit turns on with probability σ(energy gap / T)."""
    draws = noise.uniform(noise.fold(seed, -1), units)
    # A field h on spins is a gap of 2h between -1 and +1, and of h/2 between 0 and 1.
    return (2 if binary else 0.5) * temperature * jnp.log(draws / (1 - draws))


@compiled
def _layout(key: PRNGKeyArray, weights: Weights, update: Update) -> Layout:
    return update.layout(key, weights)


@batched
def _settle(
    problems: _Cues,
    key: Array,
    layout: Layout,
    valid: Any,
    update: Update,
    schedule: Any,
    max_steps: Array,
    *,
    binary: bool,
) -> Recall:
    starts = _starts(key, problems, layout, valid, update.random or schedule is not None, binary)
    model = _dynamics(layout, update, schedule, binary)
    spins, steps, status = driver.settle(model, starts, max_steps, lanes(32, 4096))
    spins = layout.leave(spins, problems.values.shape[-1])
    return Recall(states.from_spins(spins, binary), steps, status)


@batched
def _trace(
    problems: _Cues, key: PRNGKeyArray, net: Hopfield, update: Update, schedule: Any, *, steps: int
) -> Trajectory:
    layout = update.layout(key, net.synapses)
    random = update.random or schedule is not None
    starts = _starts(key, problems, layout, net.valid(), random, net.binary)
    model = _dynamics(layout, update, schedule, net.binary)
    outcome, records = driver.trace(model, starts, steps, model.readout)
    spins = layout.leave(records, net.units)
    path, values = states.from_spins(spins, net.binary), (spins + 1) / 2 if net.binary else spins
    result = Recall(path[:, -1], outcome.steps, outcome.status)
    return Trajectory(result, path, energy_of(net, values), overlaps_of(net, values))
