"""What every memory is: a pytree that turns cues into recalled states."""

import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray, PyTree, Shaped

from jaxdr._batching import batched, lanes, numbered
from jaxdr.core import ArrayLike, Status, adjoint, checks, driver, gradients, noise, printing
from jaxdr.core.driver import Trajectory
from jaxdr.memory import states

MAX_STEPS = 100


@printing.readable()
class Recall(NamedTuple):
    """Where each cue ended.

    Attributes:
        state: What was recalled.
        steps: The steps or sweeps taken, with the last one, which changed nothing.
        status: How the loop ended, as a `Status`. It does not say that the state is a pattern.
    """

    state: Shaped[Array, "... units"]
    steps: Int[Array, "..."]
    status: Int[Array, "..."]


class Memory:
    """A stored set of patterns. It is a pytree, so `vmap` maps over memories.

    A model says what a state is: `start` makes one of a cue, `step` is repeated until it changes
    nothing, and `output` reads it. A model that answers in one pass writes `output` alone.

    Attributes:
        binary: Whether the model's patterns are 0 and 1.
        max_steps: The default limit on steps.
        tolerance: The largest change of a float that counts as none.
        noisy: Whether steps are random. Such a model runs until its steps are spent.
    """

    binary: bool = False
    max_steps: ClassVar[int] = MAX_STEPS
    tolerance: float = 0.0
    noisy: ClassVar[bool] = False

    @property
    def units(self) -> int:
        """The length of a cue: by default that of a row of the first field."""
        return jax.tree.leaves(self)[0].shape[-1]

    @property
    def weight_count(self) -> int:
        """The numbers that hold what is stored. A symmetric pair of weights is one."""
        return math.prod(jax.tree.leaves(self)[0].shape[-2:])

    def check(self, cues: Any) -> Any:
        """Accept a batch of cues."""
        cues = states.check_cues(cues, self.units)
        return states.check_alphabet("cues", cues, binary=True) if self.binary else cues

    def valid(self) -> Any:
        """False if the patterns would have been refused, but for `jit`. Its floats are then NaN."""
        firsts = [jnp.ravel(leaf)[:1] for leaf in jax.tree.leaves(self)]
        return ~jnp.array([jnp.isnan(x).any() for x in firsts]).any()

    def start(self, cue: Array) -> PyTree:
        """The first state, from a cue of float32."""
        return cue

    def step(self, state: PyTree, seed: Array) -> PyTree:
        """The next state; `seed` is fresh in each step, for `core.noise`."""
        return state

    def output(self, state: PyTree) -> Array:
        """What a state recalls."""
        return state

    def blank(self, cue: Array) -> Any:
        """Whether a cue says nothing. It ends as NON_FINITE, like one that holds NaN."""
        return False

    def _guarded[T](self, cues: Array, result: T) -> T:
        """The result of a recall from these cues, refusing any gradient that is of no use."""
        if not gradients.is_float(jax.tree.leaves(result)[0]):
            gradients.refuse_at_once(states.NO_GRADIENT, (self, cues))
        return result

    def recall(
        self, key: PRNGKeyArray, cues: ArrayLike, *, max_steps: int | Array | None = None
    ) -> Recall:
        """Recall from a cue, or any batch of them, of shape (..., units).

        A continuous memory has gradients, to the cues and to itself. They are those of all
        `max_steps` steps, and take memory that does not depend on their number.

        Args:
            key: Draws any noise. Cue i uses `fold_in(key, i)`.
            cues: Noisy or partial patterns.
            max_steps: The most steps; by default the model's own limit.

        Returns:
            Each cue's last `state`, its `steps` and its `status`.

        Example:
            >>> memory.dense.softmax([[1.0, 0], [0, 1]]).recall(key, [0.2, 0.7]).state.tolist()
            [0.0, 1.0]
        """
        limit = checks.steps(self.max_steps if max_steps is None else max_steps)
        cues, work = self.check(cues), work_of(self.weight_count)
        return self._guarded(cues, _recall(numbered(cues), checks.key(key), self, limit, work=work))

    def trace(
        self, key: PRNGKeyArray, cues: ArrayLike, *, max_steps: int | None = None
    ) -> Trajectory:
        """Recall, and record every step in a `Trajectory`."""
        steps = checks.count("max_steps", self.max_steps if max_steps is None else max_steps)
        cues = self.check(cues)
        return self._guarded(cues, _trace(numbered(cues), checks.key(key), self, steps=steps))


class SpinMemory(Memory):
    """A memory whose cues are ±1, with 0 for an unknown unit."""

    def check(self, cues: Any) -> Any:
        return states.check_alphabet("cues", super().check(cues), binary=False)

    def start(self, cue: Array) -> PyTree:
        return states.to_spins(cue, binary=False)

    def blank(self, cue: Array) -> Any:
        return ~cue.any()


def work_of(weights: int) -> int:
    """The multiplications of a recall, but so few that at least 8 cues share each weight's load."""
    return min(4 * weights, 2**20)


def _dynamics(memory: Memory) -> driver.Dynamics:
    valid = memory.valid()

    def init(problem: tuple) -> tuple:
        cue, seed = states.or_nan(problem[0], valid).astype(jnp.float32), problem[1]
        state = memory.start(cue)
        bad = ~jnp.isfinite(cue).all() | memory.blank(cue)
        return (state, state, seed), driver.status_of(non_finite=bad)

    def step(lane: tuple, steps: Array) -> tuple:
        old, anchor, seed = lane
        new = memory.step(old, noise.fold(seed, steps))
        anchor, status = driver.watch(old, new, anchor, steps, memory.tolerance)
        finite = jnp.array([jnp.isfinite(x).all() for x in jax.tree.leaves(new)]).all()
        status = driver.status_of() if memory.noisy else status
        return (new, anchor, seed), jnp.where(finite, status, int(Status.NON_FINITE))

    return driver.Dynamics(init, step, lambda lane: memory.output(lane[0]))


def _result(outcome: driver.Outcome) -> Recall:
    state, steps, status = outcome
    return Recall(
        state, steps, jnp.where(jnp.isfinite(state).all(-1), status, int(Status.NON_FINITE))
    )


@batched
def _recall(problems: tuple, key: PRNGKeyArray, memory: Memory, max_steps: Array) -> Recall:
    cues, numbers = problems
    return _settled(memory, cues.astype(jnp.float32), noise.seeds(key, numbers), max_steps)


def _settle(memory: Memory, cues: Array, seeds: Array, max_steps: Array) -> Recall:
    return _result(driver.settle(_dynamics(memory), (cues, seeds), max_steps, lanes(32, 4096)))


def _forward(*problem: Any) -> tuple[Recall, tuple]:
    result = _settle(*problem)
    return result, (*problem, result.steps, result.status)


def _backward(saved: tuple, cotangent: Recall) -> tuple:
    memory, cues, seeds, max_steps, steps, status = saved
    if not gradients.is_float(cotangent.state):
        return None, None, None, None
    model = adjoint.Recurrence(
        lambda own, cues: jax.vmap(own.start)(cues),
        lambda own, state, steps: jax.vmap(own.step)(state, noise.fold(seeds, steps)),
        lambda own, state: jax.vmap(own.output)(state),
    )
    # A bad cue has no gradient, and must not spoil that of the weights.
    usable = cues, steps, cotangent.state
    cues, steps, incoming = driver.select(
        status != Status.NON_FINITE, usable, jax.tree.map(jnp.zeros_like, usable)
    )
    resting = status == Status.CONVERGED
    return *adjoint.gradients(model, memory, cues, steps, resting, max_steps, incoming), None, None


_settled = jax.custom_vjp(_settle)
_settled.defvjp(_forward, _backward)


@batched
def _trace(problems: tuple, key: PRNGKeyArray, memory: Memory, *, steps: int) -> Trajectory:
    cues, numbers = problems
    model = _dynamics(memory)
    outcome, records = driver.trace(model, (cues, noise.seeds(key, numbers)), steps, model.readout)
    return Trajectory(_result(outcome), records)
