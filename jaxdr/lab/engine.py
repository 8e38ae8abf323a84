"""The one sweep engine: it runs the trials that a store does not have yet."""

import collections
import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from jaxdr._batching import cores, in_parallel
from jaxdr._progress import Progress
from jaxdr.core import InputError
from jaxdr.lab import machine
from jaxdr.lab.plans import Plan
from jaxdr.lab.programs import Metrics, Program
from jaxdr.lab.store import Store

# Trials are stored after a hundredth of the time so far, within these bounds: a kill loses little,
# and a week's run writes thousands of files, not millions.
CHUNK_SECONDS = 2.0
LONGEST_CHUNK_SECONDS = 60.0
# Each compiled program holds hundreds of memory maps, of which Linux allows a process 65,530.
RESIDENT_PROGRAMS = 32


class Work:
    """The trials that a store lacks, compiled and known to fit in memory.

    Args:
        plan: What to run.
        store: Where finished trials are, and new ones go.
        progress: Shows how far the work is.
        share: This process's number, and the number of processes that divide the trials.

    Attributes:
        missing: The numbers of the trials to run, by their cell's place in the plan.
        failures: The error of each cell that has failed. The other cells go on.
        programs: The programs that were compiled.
        workers: The threads that the memory budget allows.
    """

    def __init__(
        self, plan: Plan, store: Store, progress: Progress, share: tuple[int, int] = (0, 1)
    ) -> None:
        self.plan, self.store, self._progress = plan, store, progress
        self.missing: dict[int, np.ndarray] = {}
        self.failures: dict[int, Exception] = {}
        self._finished = collections.deque[tuple[int, np.ndarray, Metrics]]()
        rank, size = share
        self._total = -(-plan.config.trials * len(plan.jobs) // size)

        # Cells that share a program come together, so that it can be freed after them.
        self._cells: dict[Program, list[int]] = collections.defaultdict(list)
        for index, job in enumerate(plan.jobs):
            numbers = store.missing(job.name, plan.config.trials)
            numbers = numbers[(numbers + index) % size == rank] if size > 1 else numbers
            if len(numbers):
                self.missing[index] = numbers
                self._cells[job.program].append(index)
        self.programs = list(self._cells) if plan.study.traceable else []
        self._compile()
        largest = max((program.bytes for program in self.programs), default=0)
        self.workers = min(plan.machine.workers, plan.machine.memory // max(largest, 1))

    def run(self, *before_storing: Callable[[], None]) -> None:
        """Run the missing trials and store them, also those that are done at an interruption."""
        left = sum(map(len, self.missing.values()))
        advance = self._progress.task("trials", self._total, self._total - left)
        start = time.monotonic()

        def work(batch: tuple[int, np.ndarray]) -> None:
            if metrics := self.attempt(*batch):
                self._finished.append((*batch, metrics))
            advance(len(batch[1]))

        def waiting() -> float:
            self._flush(before_storing)
            return min(max((time.monotonic() - start) / 100, CHUNK_SECONDS), LONGEST_CHUNK_SECONDS)

        self.each(
            work, self._batches(), waiting=waiting, leaving=lambda: self._flush(before_storing)
        )
        self.raise_if_all_failed()

    def attempt(self, index: int, numbers: np.ndarray) -> Metrics | None:
        """Run one call's worth of a cell's trials, unless the cell fails."""
        job = self.plan.jobs[index]
        try:
            return None if index in self.failures else job.program(job.identity, job.cell, numbers)
        except Exception as error:
            self.failures[index] = error
            return None

    def raise_if_all_failed(self) -> None:
        """With no cell left to keep, the study's own error is the clearest report."""
        if len(self.failures) == len(self.plan.jobs):
            raise self.failures[0]

    def each(self, function: Callable[[Any], None], tasks: Iterable, **hooks: Any) -> None:
        """Do tasks in the workers' threads. One that is alone may spread calls over the cores."""
        alone = self.workers == 1 and not self.plan.study.traceable
        in_parallel(function, tasks, self.workers, alone=alone, **hooks)

    def _batches(self) -> Iterator[tuple[int, np.ndarray]]:
        recent = collections.deque[Program]()
        for program, cells in self._cells.items():
            recent.append(program)
            if len(recent) > RESIDENT_PROGRAMS:
                recent.popleft().release()
            for index in cells:
                numbers = self.missing[index]
                for first in (
                    () if index in self.failures else range(0, len(numbers), program.width)
                ):
                    yield index, numbers[first : first + program.width]

    def _flush(self, before_storing: Iterable[Callable[[], None]]) -> None:
        chunks = collections.defaultdict(list)
        for _ in range(len(self._finished)):
            index, numbers, metrics = self._finished.popleft()
            chunks[index].append((numbers, metrics))
        for step in before_storing if chunks else ():
            step()
        for index, batches in chunks.items():
            self.store.add(self.plan.jobs[index].name, batches)

    def _compile(self) -> None:
        """Compile every program. Bad input ends the run; any other error fails only its cells."""
        advance = self._progress.task("compiling", len(self.programs))

        @contextlib.contextmanager
        def guard(program: Program) -> Iterator[None]:
            try:
                yield
            except InputError:
                raise
            except Exception as error:
                self.failures |= dict.fromkeys(self._cells[program], error)

        def lowered() -> Iterator[tuple[int, Program]]:
            # Tracing holds Python's lock and compiling does not, so the two overlap.
            for place, program in enumerate(self.programs):
                with guard(program):
                    _ = program.lowered
                    yield place, program

        def build(task: tuple[int, Program]) -> None:
            with guard(task[1]):
                task[1].build()
            if task[0] >= RESIDENT_PROGRAMS:
                task[1].release()
            advance(1)

        in_parallel(build, lowered(), cores() + 1)
        self.programs = [p for p in self.programs if self._cells[p][0] not in self.failures]
        self._require_room()

    def _require_room(self) -> None:
        plan, here = self.plan, self.plan.machine
        for program in self.programs:
            if program.bytes > here.memory:
                raise InputError(
                    f"one trial of {plan.describe(self._cells[program][0]) or 'the study'} needs "
                    f"{machine.size(program.bytes)}, and the memory budget is "
                    f"{machine.size(here.memory)} on each device"
                )
        # Metrics are padded to the longest, and writing results.nc takes two more copies.
        each = max((program.result_bytes for program in self.programs), default=0)
        results = each * plan.config.trials * len(plan.jobs)
        if 3 * results > here.host_memory:
            raise InputError(
                f"the results would take {machine.size(results)}, and this machine can gather "
                f"{machine.size(here.host_memory // 3)}: run fewer trials, or return less"
            )
