"""What stored trials depend on.

A cell's trials are stored under a hash of all that, so after a change they are not found. The
record beside them serves to choose a folder, and to say what has changed.
"""

import inspect
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import pydantic

from jaxdr.core import InputError
from jaxdr.core.names import plain
from jaxdr.core.variants import Variants
from jaxdr.data.files import checksum
from jaxdr.lab import environment, tracing
from jaxdr.lab.plans import Plan
from jaxdr.lab.programs import Program
from jaxdr.lab.trials import built_in, digest


class Record(pydantic.BaseModel):
    """The contents of chunks/record.json.

    Attributes:
        run: Drawn at random for a new run. Only a run that takes it over finds the trials.
        conditions: What all cells depend on, by its name in messages.
        inputs: The hash of each input file.
        cells: For each cell, the hash of all that it depends on; None if its trace failed.
        trials: Trials in each cell.
        config: The hash of config.toml as it was written.
        doubt: Why the hashes may miss a change, if they may.
    """

    run: str
    conditions: dict[str, Any]
    inputs: dict[str, str]
    cells: dict[str, str | None]
    trials: int
    config: str
    doubt: str | None

    @classmethod
    def of(cls, plan: Plan) -> Self:
        """Describe a new run. A study that is not jaxdr's own is known by its traced programs."""
        study, config = plan.study, plan.config
        programs: dict[Program, str | None] = {}
        doubt = None
        if not _is_jaxdrs_own(plan):
            programs, doubt = _fingerprints(plan)
        conditions = environment.conditions() | {"the study": config.study, "the seed": config.seed}
        if doubt:
            conditions["the study's code"] = _source(plan)
        inputs = {file: _hash(Path(file)) for file in plan.files}

        shared, cells = digest(conditions), {}
        for job in plan.jobs:
            files = [inputs[job.cell[name]] for name in study.files if name in job.cell]
            program = programs.get(job.program, "its source")
            whole = [shared, job.name, job.identity.tolist(), program, files]
            cells[job.name] = program and digest(whole)
        return cls(
            run=uuid.uuid4().hex,
            conditions=conditions,
            inputs=inputs,
            cells=cells,
            trials=config.trials,
            config=digest(config.toml()),
            doubt=doubt,
        )

    @property
    def places(self) -> dict[str, str]:
        """The name under which each cell's trials are stored."""
        return {cell: digest([self.run, depends]) for cell, depends in self.cells.items()}

    def change_from(self, old: Self) -> str | None:
        """What is known to differ from another run, in the cells that both have."""
        for words in self.conditions | old.conditions:
            if self.conditions.get(words) != old.conditions.get(words):
                return words
        for file, known in old.inputs.items():
            if self.inputs.get(file, known) != known:
                return f"the file {file}"
        if any(known and self.cells.get(cell, known) != known for cell, known in old.cells.items()):
            return "the study's code, or what it reads,"
        return None

    def watch_inputs(self) -> Callable[[], None]:
        """A function that raises once an input file is no longer the recorded one."""
        seen: dict[str, list[tuple[int, int]]] = {}

        def check() -> None:
            for file, known in self.inputs.items():
                stats = map(Path.stat, environment.contents(Path(file)))
                stamps = [(each.st_ctime_ns, each.st_size) for each in stats]
                if stamps != seen.get(file) and _hash(Path(file)) != known:
                    raise InputError(f"{file}: changed during the run")
                seen[file] = stamps

        return check


def _is_jaxdrs_own(plan: Plan) -> bool:
    """Whether jaxdr's source is all the code that runs: users can add to its tables of names."""
    if plan.config.study not in built_in() or not environment.runs_its_sources():
        return False
    names = {plain(x) for job in plan.jobs for x in job.cell.values() if isinstance(x, str)}
    return names.isdisjoint(map(plain, Variants.users_own()))


def _fingerprints(plan: Plan) -> tuple[dict[Program, str | None], str | None]:
    """The hash of each program, and the reason if they do not tell everything."""
    if not plan.study.traceable:
        return {}, "the study is not traced"
    failures = [error for program in plan.programs.values() if (error := program.failure)]
    if len(failures) == len(plan.programs):
        raise failures[0]
    hashes = {
        p: None if p.failure else tracing.fingerprint(p.traced) for p in plan.programs.values()
    }
    opaque = any(not p.failure and tracing.opaque(p.traced) for p in plan.programs.values())
    return hashes, "the study calls code outside its traced program" if opaque else None


def _source(plan: Plan) -> str | None:
    """A hash of the study's file, or of its function if the source can be had."""
    file = Path(plan.config.study.rpartition(":")[0])
    try:
        return checksum(file) if file.is_file() else digest(inspect.getsource(plan.study.trial))
    except OSError, TypeError:
        return None


def _hash(path: Path) -> str:
    return digest(
        [(str(p.relative_to(path, walk_up=True)), checksum(p)) for p in environment.contents(path)]
    )
