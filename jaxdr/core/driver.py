"""The one loop driver. Models say what a step is; only this module repeats it."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int, PyTree

from jaxdr.core import printing
from jaxdr.core.status import Status

LONGEST_CYCLE = 32


def _whole(state: PyTree) -> PyTree:
    return state


class Dynamics(NamedTuple):
    """A dynamical model, written for one problem; the driver maps it over a batch.

    Attributes:
        init: `problem -> (state, status)`. Any status but RUNNING ends the loop at step 0.
        step: `(state, steps so far) -> (state, status)`.
        readout: `state -> value`, the part of the last state that is kept.
    """

    init: Callable[[PyTree], tuple[PyTree, Any]]
    step: Callable[[PyTree, Int[Array, ""]], tuple[PyTree, Any]]
    readout: Callable[[PyTree], PyTree] = _whole


class Outcome(NamedTuple):
    """A state or its readout, with the steps taken to reach it and the loop's status."""

    value: PyTree
    steps: Int[Array, "..."]
    status: Int[Array, "..."]


@printing.readable()
class Trajectory(NamedTuple):
    """A result with the record of each step. Fields that a model does not have are None.

    After a problem has ended its last record repeats.

    Attributes:
        result: What the call without a record gives, with the same key and `max_steps`.
        states: A memory's state. The first is the start.
        energy: A Hopfield network's energy in those states.
        overlaps: Their overlaps with the stored patterns.
        similarities: For each factor of a resonator, every item's cosine with the query once the
            other estimates are unbound from it. For a scene, a dict with an axis for the objects.
        values: For each factor of a scene, what its items stand for: indices, pixels, degrees or
            scales. NaN is for those beyond the model's range.
    """

    result: Any
    states: Any = None
    energy: Any = None
    overlaps: Any = None
    similarities: Any = None
    values: Any = None


class Loop(NamedTuple):
    """A computation that can pause, so that Python can interrupt it.

    Attributes:
        start: The first state.
        advance: `(state, steps) -> (state, whether work is left)`. It takes about so many steps of
            a bounded cost, or with None all that are left. No result depends on the pauses.
        finish: `state -> result`.
    """

    start: PyTree
    advance: Callable[[PyTree, Any], tuple[PyTree, Array]]
    finish: Callable[[PyTree], PyTree]

    def whole(self) -> Any:
        """The result, without a pause."""
        return self.finish(self.advance(self.start, None)[0])


def loop(more: Callable, step: Callable, start: PyTree, finish: Callable = _whole) -> Loop:
    """`while more(state): state = step(state)`, as a loop that can pause."""

    def advance(state: PyTree, steps: Any) -> tuple[PyTree, Array]:
        state, _ = spend(more, step, state, steps)
        return state, more(state)

    return Loop(start, advance, finish)


def spend(more: Callable, step: Callable, state: PyTree, steps: Any) -> tuple[PyTree, Any]:
    """`lax.while_loop` for at most so many steps, or with None any. Gives those left too."""
    return lax.while_loop(
        lambda x: more(x[0]) & lasts(x[1]),
        lambda x: (step(x[0]), None if steps is None else x[1] - 1),
        (state, steps),
    )


def lasts(steps: Any) -> Any:
    """Whether a `Loop` may take another step before it pauses."""
    return True if steps is None else steps > 0


def settle(
    dynamics: Dynamics, problems: PyTree, max_steps: int | Array, lanes: int | None = None
) -> Outcome:
    """Run each problem until it ends, a few at a time.

    A plain `vmap` of a loop runs every problem as long as the slowest. Here `lanes` problems
    advance together and a lane that ends takes the next problem. No result depends on `lanes`.

    Args:
        dynamics: The model.
        problems: A pytree whose leaves share their first axis, one entry for each problem.
        max_steps: Steps after which a problem ends with LIMIT. It may be traced.
        lanes: Problems in flight; all of them by default.

    Example:
        >>> halve = Dynamics(
        ...     init=lambda n: (n, Status.RUNNING),
        ...     step=lambda n, _: (n // 2, status_of(converged=n // 2 == 1)),
        ... )
        >>> settle(halve, jnp.array([2, 64, 1024]), max_steps=8, lanes=2).steps.tolist()
        [1, 6, 8]
    """
    return settling(dynamics, problems, max_steps, lanes).whole()


def settling(
    dynamics: Dynamics, problems: PyTree, max_steps: int | Array, lanes: int | None = None
) -> Loop:
    """`settle` as a loop that can pause. A step advances every lane."""
    total = len(jax.tree.leaves(problems)[0])
    lanes = total if lanes is None else min(lanes, total)
    start_all = jax.vmap(lambda problem: start(dynamics, problem, max_steps))
    advance_all = jax.vmap(lambda lane: _advance(dynamics, lane, max_steps))

    def read(pool: Outcome) -> Outcome:
        return pool._replace(value=jax.vmap(dynamics.readout)(pool.value))

    def blank(shapes: PyTree, rows: int) -> PyTree:
        return jax.tree.map(lambda x: jnp.zeros((rows, *x.shape[1:]), x.dtype), shapes)

    def serve(carry: tuple) -> tuple:
        (pool, owners, vacant, issued, results), steps = carry
        if lanes < total:
            owners = jnp.where(vacant, issued + jnp.cumsum(vacant, dtype=jnp.int32) - 1, owners)
            issued += vacant.sum(dtype=jnp.int32)
            taken = jax.tree.map(lambda x: x.at[owners].get(mode="clip"), problems)
            pool = select(vacant, start_all(taken), pool)
        else:
            owners = jnp.where(vacant, total, owners)

        # A lane without a problem keeps stepping unread: masking it would cost more.
        def ended(pool: Outcome) -> Array:
            return (pool.status != Status.RUNNING) & (owners < total)

        # Under `vmap` this also runs for a batch that is done, with no lane to wait for.
        busy = (owners < total).any()
        pool, steps = spend(lambda pool: busy & ~ended(pool).any(), advance_all, pool, steps)
        vacant = ended(pool)
        rows = jnp.where(vacant, owners, total)
        results = jax.tree.map(lambda x, new: x.at[rows].set(new, mode="drop"), results, read(pool))
        return (pool, owners, vacant, issued, results), steps

    def work_left(carry: tuple) -> Array:
        _, owners, vacant, issued, _ = carry
        return (issued < total) | ((owners < total) & ~vacant).any()

    def proceed(carry: tuple, steps: Any) -> tuple[tuple, Array]:
        carry, _ = lax.while_loop(lambda x: work_left(x[0]) & lasts(x[1]), serve, (carry, steps))
        return carry, work_left(carry)

    shapes = jax.eval_shape(start_all, problems)
    results = blank(jax.eval_shape(read, shapes), total)
    if total == 0:
        return Loop(results, lambda results, _: (results, jnp.array(False)), _whole)
    owners = jnp.arange(lanes, dtype=jnp.int32)
    if lanes < total:
        first = blank(shapes, lanes), owners, jnp.ones(lanes, bool), jnp.int32(0)
    else:
        first = start_all(problems), owners, jnp.zeros(lanes, bool), jnp.int32(total)
    return Loop((*first, results), proceed, lambda carry: carry[-1])


def trace(
    dynamics: Dynamics,
    problems: PyTree,
    steps: int,
    observe: Callable[[PyTree], PyTree] = _whole,
) -> tuple[Outcome, PyTree]:
    """Run every problem for a fixed number of steps, and record the trajectory.

    A problem that ends stays as it is, so the outcome equals that of `settle`.

    Returns:
        The outcome, and `observe(state)` with leaves of shape (problems, steps + 1, ...). The
        first record is of the initial state.
    """

    def one(problem: PyTree) -> tuple[Outcome, PyTree]:
        def record(lane: Outcome, _: None) -> tuple[Outcome, PyTree]:
            return advance(dynamics, lane, steps), observe(lane.value)

        # The extra pass records the last state; the limit keeps it from stepping.
        last, records = lax.scan(record, start(dynamics, problem, steps), length=steps + 1)
        return last._replace(value=dynamics.readout(last.value)), records

    return jax.vmap(one)(problems)


def run(
    dynamics: Dynamics, problem: PyTree, max_steps: int | Array, *, bounded: bool = False
) -> Outcome:
    """Run one problem until it ends. Without `vmap`, a step's own loops and branches stay cheap.

    With `bounded` the loop has `max_steps` passes, which must be static, and skips those after the
    end. The outcome is the same, and `grad` works.
    """
    lane, step = start(dynamics, problem, max_steps), lambda x: _advance(dynamics, x, max_steps)
    if bounded:
        lane = repeat(lambda x, _: lax.cond(_running(x), step, _whole, x), lane, max_steps)
    else:
        lane = lax.while_loop(_running, step, lane)
    return lane._replace(value=dynamics.readout(lane.value))


def until(step: Callable, state: PyTree, max_steps: int | Array) -> Outcome:
    """`run`, for a model that is only a step."""
    return run(Dynamics(lambda x: (x, Status.RUNNING), step), state, max_steps)


def repeat(step: Callable[[PyTree, Array], PyTree], state: PyTree, count: int | Array) -> PyTree:
    """Apply `step(state, steps so far)` so many times. With a static count `grad` works."""
    return lax.fori_loop(0, count, lambda done, state: step(state, done), state)


def start(dynamics: Dynamics, problem: PyTree, max_steps: int | Array) -> Outcome:
    """Set up one problem, to be stepped by hand with `advance`."""
    state, status = dynamics.init(problem)
    return _lane(state, jnp.int32(0), status, max_steps)


def advance(dynamics: Dynamics, lane: Outcome, max_steps: int | Array) -> Outcome:
    """Take one step of one problem, unless it has ended."""
    return select(_running(lane), _advance(dynamics, lane, max_steps), lane)


def _running(lane: Outcome) -> Array:
    return lane.status == Status.RUNNING


def status_of(converged: Any = False, cycle: Any = False, non_finite: Any = False) -> Array:
    """Turn a step's findings into a status: NON_FINITE first, then CONVERGED, then CYCLE."""
    status = jnp.where(cycle, int(Status.CYCLE), int(Status.RUNNING))
    status = jnp.where(converged, int(Status.CONVERGED), status)
    return jnp.where(non_finite, int(Status.NON_FINITE), status).astype(jnp.int32)


def select(mask: Bool[Array, "..."], yes: PyTree, no: PyTree) -> PyTree:
    """Choose between two pytrees by a mask over their leading axes."""

    def leaf(a: Array, b: Array) -> Array:
        return jnp.where(jnp.expand_dims(mask, range(jnp.ndim(mask), jnp.ndim(a))), a, b)

    return jax.tree.map(leaf, yes, no)


def watch(
    old: PyTree, new: PyTree, anchor: PyTree, step: Int[Array, ""], tolerance: float = 0.0
) -> tuple[PyTree, Int[Array, ""]]:
    """Judge one step: CONVERGED if it changed nothing, CYCLE if it met the anchor again.

    The anchor is one earlier state. It moves up after steps 1, 2, 4, ..., 32 and then every 32
    steps (Brent's method), which finds every cycle of up to 32 steps.

    Args:
        old: The state before the step.
        new: The state after it.
        anchor: What the last call returned; at first, the initial state.
        step: The number of steps before this one.
        tolerance: The largest difference between floats that counts as none.

    Returns:
        The next anchor and the status.
    """
    converged = _same(new, old, tolerance)
    # A slow oscillating approach to a fixed point comes within the tolerance of the anchor first,
    # so a cycle must also take steps that are well above the tolerance.
    cycle = _same(new, anchor, tolerance)
    if tolerance:
        cycle &= ~_same(new, old, 100 * tolerance)
    taken = step + 1
    move = (taken & step == 0) | (taken % LONGEST_CYCLE == 0)
    return select(move, new, anchor), status_of(converged, cycle)


def _same(a: PyTree, b: PyTree, tolerance: float = 0.0) -> Array:
    """Whether two states are equal: exactly in integers, within `tolerance` in floats."""

    def leaf(x: Array, y: Array) -> Array:
        inexact = jnp.issubdtype(x.dtype, jnp.inexact)
        return jnp.all(jnp.abs(x - y) <= tolerance if inexact else x == y)

    return functools.reduce(jnp.logical_and, jax.tree.leaves(jax.tree.map(leaf, a, b)))


def _advance(dynamics: Dynamics, lane: Outcome, max_steps: int | Array) -> Outcome:
    state, status = dynamics.step(lane.value, lane.steps)
    return _lane(state, lane.steps + 1, status, max_steps)


def _lane(state: PyTree, steps: Array, status: Any, max_steps: int | Array) -> Outcome:
    status = jnp.asarray(status, jnp.int32)
    spent = (status == Status.RUNNING) & (steps >= max_steps)
    return Outcome(state, steps, jnp.where(spent, int(Status.LIMIT), status))
