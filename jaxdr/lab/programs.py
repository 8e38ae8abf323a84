"""A study's trial as compiled programs: one for each set of static parameters."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, PartitionSpec

from jaxdr import _batching
from jaxdr.core import InputError
from jaxdr.lab import tracing
from jaxdr.lab.config import Cell
from jaxdr.lab.machine import Machine
from jaxdr.lab.trials import Study, digest

Metrics = dict[str, np.ndarray]


def trial_key(identity: Any, number: Any) -> jax.Array:
    """A trial's key, from its cell's `identity` and its number."""
    seed, high, low = identity
    return functools.reduce(jax.random.fold_in, (high, low, number), jax.random.key(seed))


def identity(study: Study, seed: int, cell: Cell) -> np.ndarray:
    """The seed and a hash of the problem: not of the method, a file's path or the cell's place."""
    problem = {
        k: v for k, v in cell.items() if k not in (*study.methods, *study.files) and "." not in k
    }
    return np.array([seed, *divmod(int(digest(problem), 16), 2**32)], np.uint32)


def split(study: Study, cell: Cell) -> tuple[Cell, Cell]:
    """A cell's static and traced parameters."""
    traced = {
        name: value
        for name, value in cell.items()
        if study.traceable and isinstance(value, float) and name not in study.static
    }
    return {name: value for name, value in cell.items() if name not in traced}, traced


def as_traced(name: str, value: float) -> np.floating:
    """A parameter as JAX's kind of float, unless that would make it zero or infinite."""
    limits = np.finfo(jax.dtypes.canonicalize_dtype(float))
    if 0 < abs(value) < float(limits.tiny) or float(limits.max) < abs(value) < np.inf:
        raise InputError(
            f"parameter {name}: {value} is beyond the range of {limits.dtype}; set "
            "JAX_ENABLE_X64=1, or name it in @lab.study(static=[...])"
        )
    return limits.dtype.type(value)


class Program:
    """Runs batches of trials for all the cells that share their static parameters.

    Args:
        study: The study.
        cell: Any one of those cells.
        machine: Where it runs. A call gives each device a batch.
        most: The most trials that are worth putting in one batch.
        batch_size: Trials in a batch, if the user chose.
        watch: Refuses randomness that tracing would fix.
        values: All the values that each parameter has in the sweep.
    """

    def __init__(
        self,
        study: Study,
        cell: Cell,
        machine: Machine,
        most: int,
        batch_size: int | None,
        watch: tracing.HostRandomness,
        values: Mapping[str, list],
    ) -> None:
        self.study, self.machine, self._watch, self._values = study, machine, watch, values
        self.static, traced = split(study, cell)
        self._most, self._batch_size = most, batch_size or study.batch_size
        self._inputs = np.zeros(3, np.uint32), {name: as_traced(name, 0.0) for name in traced}
        self._one = jax.jit(self._trial)
        self.names: list[str] = []
        self.bytes = 0

    def _trial(self, identity: Any, traced: Cell, number: Any) -> dict[str, Any]:
        returned = self.study.run(trial_key(identity, number), self.static | traced, self._values)
        metrics = self.study.measured(returned, [*self.static, *traced])
        self.names = list(metrics)
        return metrics

    @functools.cached_property
    def _outcome(self) -> jax.stages.Traced | Exception:
        """Kept even if it is an error, so that the record and the engine see the same."""
        try:
            return self._watch.trace(lambda: self._one.trace(*self._inputs, np.uint32(0)))
        except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
            raise InputError(
                f"JAX cannot trace the study ({type(error).__name__}). Floats are traced: name "
                "those that Python must read in @lab.study(static=[...]), or use "
                "@lab.study(traceable=False)"
            ) from error
        except InputError:
            raise
        except Exception as error:
            return error

    @property
    def failure(self) -> Exception | None:
        """The error that the study raised as it was traced."""
        return self._outcome if isinstance(self._outcome, Exception) else None

    @property
    def traced(self) -> jax.stages.Traced:
        """One trial's program."""
        if isinstance(self._outcome, Exception):
            raise self._outcome
        return self._outcome

    @functools.cached_property
    def batch_size(self) -> int:
        """Trials under one `vmap`. `build` lowers it until the program fits."""
        if not self.study.traceable:
            return 1
        size = self._batch_size or _batching.trials_at_once(self.traced.jaxpr)
        batches = -(-self._most // size)
        return -(-self._most // batches)

    @functools.cached_property
    def devices(self) -> tuple[jax.Device, ...]:
        """The devices that share a call."""
        devices = self.machine.devices
        return (
            devices if len(devices) == 1 or _batching.can_shard(self.traced.jaxpr) else devices[:1]
        )

    @property
    def width(self) -> int:
        """Trials in one call."""
        return self.batch_size * len(self.devices)

    @property
    def result_bytes(self) -> int:
        """The size of one trial's metrics."""
        return sum(x.size * x.dtype.itemsize for x in self.traced.jaxpr.out_avals)

    @functools.cached_property
    def batched(self) -> Any:
        """One call: a jitted function of a cell's identity, its floats and the trial numbers."""

        def batch(identity: Any, traced: Cell, numbers: Any) -> dict[str, Any]:
            if len(numbers) == 1:
                return jax.tree.map(lambda x: x[None], self._one(identity, traced, numbers[0]))
            return jax.vmap(self._one, (None, None, 0))(identity, traced, numbers)

        sharded: Any = batch
        if len(self.devices) > 1:
            whole, shared = PartitionSpec(), PartitionSpec("trial")
            # Unchecked, since a study's loops need not say which of their values vary by device.
            sharded = jax.shard_map(
                batch,
                mesh=Mesh(np.array(self.devices), ("trial",)),
                in_specs=(whole, whole, shared),
                out_specs=shared,
                check_vma=False,
            )
        return jax.jit(sharded)

    @property
    def blanks(self) -> tuple:
        """Arguments of the shapes that `batched` takes."""
        return *self._inputs, np.zeros(self.width, np.uint32)

    @functools.cached_property
    def _staged(self) -> jax.stages.Traced:
        _ = self.traced
        return self.batched.trace(*self.blanks)

    @functools.cached_property
    def lowered(self) -> jax.stages.Lowered:
        """The program, ready to compile. Bad parameters raise here."""
        return self._staged.lower()

    @functools.cached_property
    def executable(self) -> jax.stages.Compiled:
        """The compiled program."""
        return _batching.build(self.lowered)

    def build(self) -> None:
        """Compile, with smaller batches until every worker can run one within the budget.

        `bytes` is then what a call takes on each device, by the compiler's own account.
        """
        room = self.machine.memory // self.machine.workers
        while True:
            used: Any = self.executable.memory_analysis()
            self.bytes = used.temp_size_in_bytes + used.output_size_in_bytes
            self.bytes += used.argument_size_in_bytes + used.generated_code_size_in_bytes
            if self.bytes <= room or self.batch_size == 1:
                return
            self.batch_size = max(
                min(self.batch_size * room // self.bytes, self.batch_size // 2), 1
            )
            self.release()

    def release(self) -> None:
        """Free the compiled program. The next call compiles it again."""
        for name in ("batched", "_staged", "lowered", "executable"):
            vars(self).pop(name, None)

    def __call__(self, identity: np.ndarray, cell: Cell, numbers: np.ndarray) -> Metrics:
        """Run the trials with these numbers: at most `width` of them."""
        if self.study.traceable:
            traced = {name: as_traced(name, cell[name]) for name in self._inputs[1]}
            with _batching.turn(self._staged.jaxpr):
                metrics = self.executable(identity, traced, np.resize(numbers, self.width))
                jax.block_until_ready(metrics)
            return {name: np.asarray(metrics[name])[: len(numbers)] for name in self.names}
        return {name: x[None] for name, x in self._trial(identity, {}, numbers[0]).items()}
