"""What every memory is: a pytree that turns cues into recalled states."""

import abc
import dataclasses
from typing import Any, ClassVar, NamedTuple, TypeVar, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, PRNGKeyArray, PyTree, Shaped

from jaxdr.core import batches, checks, cycles, driver, launch, noise, printing, pytrees
from jaxdr.core.errors import InputError
from jaxdr.core.status import Status
from jaxdr.memory import states

T = TypeVar("T")

CPU_LANES = 32
ACCELERATOR_LANES = 4096
MAX_STEPS = 100

# Fewer multiplications in a step than this are done before another core has woken.
_WORK_FOR_A_CORE = 2**21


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


@printing.readable()
class Trajectory(NamedTuple):
    """A recall, and its state after each step. The first is the start."""

    result: Recall
    states: Shaped[Array, "... steps units"]


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
def pytree(cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass whose fields JAX traces."""
    return pytrees.register(dataclasses.dataclass(frozen=True, eq=False)(cls))


def static(**options: Any) -> Any:
    """A dataclass field that is part of a pytree's structure, and so is never traced."""
    return dataclasses.field(metadata={"static": True}, **options)


def as_pytree(name: str, function: Any) -> Any:
    """Accept a function, or a callable pytree of settings, in a form that `jit` can take."""
    if isinstance(function, type):
        raise InputError(f"{name} must be a value such as {function.__name__}(), not its class")
    if not callable(function):
        raise InputError(f"{name} must be a function, not {function!r}")
    if dataclasses.is_dataclass(function) and hasattr(function, "check"):
        function.check()
    return jax.tree_util.Partial(function) if jax.tree_util.all_leaves([function]) else function


class Memory(abc.ABC):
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
    @abc.abstractmethod
    def units(self) -> int:
        """The length of a cue."""

    @property
    @abc.abstractmethod
    def weight_count(self) -> int:
        """The numbers that hold what is stored. A symmetric pair of weights is one."""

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

    def recall(self, key: PRNGKeyArray, cues: Any, *, max_steps: Any = None) -> Recall:
        """Recall from a cue, or any batch of them, of shape (..., units)."""
        batch, problems = batches.numbered(self.check(cues))
        limit = step_limit(self.max_steps if max_steps is None else max_steps)
        results = launch.over_cores(
            _recall,
            problems,
            checks.key(key),
            self,
            limit,
            least=cues_for_a_core(self.weight_count),
        )
        return batches.shaped(results, batch)

    def trace(self, key: PRNGKeyArray, cues: Any, *, max_steps: int | None = None) -> Any:
        """Recall, and record every step in a `Trajectory`."""
        batch, problems = batches.numbered(self.check(cues))
        steps = checks.count("max_steps", self.max_steps if max_steps is None else max_steps)
        return batches.shaped(_trace(problems, checks.key(key), self, steps=steps), batch)


class SpinMemory(Memory):
    """A memory whose cues are ±1, with 0 for an unknown unit."""

    def check(self, cues: Any) -> Any:
        return states.check_alphabet("cues", super().check(cues), binary=False)

    def start(self, cue: Array) -> PyTree:
        return states.to_spins(cue, binary=False)

    def blank(self, cue: Array) -> Any:
        return ~cue.any()


def step_limit(max_steps: Any) -> Any:
    """Accept a number of steps, which may be traced."""
    if isinstance(max_steps, jax.Array) and not checks.is_concrete(max_steps):
        return max_steps
    plain = max_steps.tolist() if isinstance(max_steps, jax.Array) else max_steps
    return np.int32(checks.count("max_steps", plain))


def lanes() -> int:
    """The cues that advance together."""
    return CPU_LANES if launch.on_cpu() else ACCELERATOR_LANES


def cues_for_a_core(weights: int) -> int:
    """The fewest cues that are worth a core of their own."""
    return max(8, _WORK_FOR_A_CORE // max(weights, 1))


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
        anchor, status = cycles.watch(old, new, anchor, steps, memory.tolerance)
        finite = jnp.array([jnp.isfinite(x).all() for x in jax.tree.leaves(new)]).all()
        status = driver.status_of() if memory.noisy else status
        return (new, anchor, seed), jnp.where(finite, status, int(Status.NON_FINITE))

    return driver.Dynamics(init, step, lambda lane: memory.output(lane[0]))


def _result(outcome: driver.Outcome) -> Recall:
    state, steps, status = outcome
    return Recall(
        state, steps, jnp.where(jnp.isfinite(state).all(-1), status, int(Status.NON_FINITE))
    )


@launch.compiled()
def _recall(problems: tuple, key: PRNGKeyArray, memory: Memory, max_steps: Array) -> Recall:
    cues, numbers = problems
    seeded = cues, noise.seeds(key, numbers)
    return _result(driver.settle(_dynamics(memory), seeded, max_steps, lanes()))


@launch.compiled("steps")
def _trace(problems: tuple, key: PRNGKeyArray, memory: Memory, *, steps: int) -> Trajectory:
    cues, numbers = problems
    model = _dynamics(memory)
    outcome, records = driver.trace(model, (cues, noise.seeds(key, numbers)), steps, model.readout)
    return Trajectory(_result(outcome), records)
