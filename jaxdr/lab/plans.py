"""A config's cells, and the programs that run them."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxdr.lab import machine, programs, tracing
from jaxdr.lab.config import Cell, Config
from jaxdr.lab.programs import Program
from jaxdr.lab.trials import Study, digest


@dataclasses.dataclass(frozen=True)
class Job:
    """One cell's work."""

    name: str
    cell: Cell
    identity: np.ndarray
    program: Program


class Plan:
    """A job for each cell of a config. Nothing is traced until it is needed.

    Args:
        study: The study.
        config: Its config, fitted to it.
        memory: A budget, in bytes or as text like "8GiB".
        compiled: Programs of the same study, so that a later plan compiles only what is new.
    """

    def __init__(
        self,
        study: Study,
        config: Config,
        memory: int | str | None = None,
        compiled: dict[str, Program] | None = None,
    ) -> None:
        self.study, self.config = study, config
        self.machine = here = machine.survey(study.traceable, memory)
        cells = study.cells(config)
        # A cell's trials are split so that every device, and with few cells every core, has some.
        parts = jax.process_count() * len(here.devices) * -(-here.workers // len(cells))
        most = -(-config.trials // parts)
        self.programs = {} if compiled is None else compiled
        self.jobs, watch = [], tracing.HostRandomness()
        values = {k: [*dict.fromkeys(c[k] for c in cells if k in c)] for k in set().union(*cells)}
        for cell in cells:
            static, traced = programs.split(study, cell)
            for name, value in traced.items():
                programs.as_traced(name, value)
            shape = digest([static, sorted(traced)])
            if shape not in self.programs:
                self.programs[shape] = Program(
                    study, cell, here, most, config.batch_size, watch, values
                )
            identity = programs.identity(study, config.seed, cell)
            self.jobs.append(Job(digest(cell), cell, identity, self.programs[shape]))

    @functools.cached_property
    def predictions(self) -> list[Mapping[str, Any]]:
        """The theory's values for each cell."""
        return [self.study.predict(job.cell) for job in self.jobs]

    @property
    def files(self) -> list[str]:
        """The input files that the cells name."""
        names = self.study.files
        return sorted({job.cell[name] for job in self.jobs for name in names if name in job.cell})

    @property
    def labels(self) -> dict[str, Any]:
        """The grid's coordinates, for xarray."""
        config = self.config
        labels: dict[str, Any] = dict(config.sweep)
        if config.cells:
            labels["cell"] = np.arange(len(config.cells))
            rows = [job.cell for job in self.jobs[:: len(self.jobs) // len(config.cells)]]
            for name in config.listed:
                gap = "" if any(isinstance(row.get(name), str) for row in rows) else np.nan
                labels[name] = ("cell", [row.get(name, gap) for row in rows])
        return labels

    def describe(self, index: int) -> str:
        """A cell's parameters that vary, or all of them if it is the only one."""
        cell = self.jobs[index].cell
        return ", ".join(f"{name}={cell.get(name)}" for name in self.config.varied or cell)
