"""The ways to carry out a plan: in memory, in a run folder by one process or many, or dry."""

import functools
import time
from collections.abc import Callable
from pathlib import Path

import xarray as xr

from jaxdr._progress import Progress
from jaxdr.core import InputError
from jaxdr.core.names import unknown
from jaxdr.lab import folder, placement, reports
from jaxdr.lab.claims import agrees
from jaxdr.lab.engine import Work
from jaxdr.lab.forecast import forecast
from jaxdr.lab.hosts import Team
from jaxdr.lab.placement import Place, Request
from jaxdr.lab.plans import Job, Plan
from jaxdr.lab.record import Record
from jaxdr.lab.results import assemble
from jaxdr.lab.store import Store


class CellsFailedError(RuntimeError):
    """Some cells raised an error. `results` holds the others, with NaN for these."""

    def __init__(self, message: str, results: xr.Dataset) -> None:
        super().__init__(message)
        self.results = results


def in_memory(plan: Plan, progress: bool) -> xr.Dataset:
    """Run every trial, and write nothing."""
    with Progress(progress) as bars:
        work = Work(plan, Store(), bars)
        _check_references(plan, work.store)
        work.run()
    return _finish(assemble(plan, work.store), _failed(work), work)


def dry(plan: Plan, request: Request | None, progress: bool) -> xr.Dataset:
    """Forecast what is left to do in the plan's folder, or all of it if it has none."""
    start = time.perf_counter()
    place = request and placement.choose(Record.of(plan), request)
    with Progress(progress) as bars:
        work = Work(plan, place.store if place else Store(), bars)
    found = forecast(work, time.perf_counter() - start)
    _check_references(plan, work.store)
    where = str(place.folder) if place else ""
    return _finish(found.assign_attrs(folder=where), _failed(work), work)


def in_folder(plan: Plan, request: Request, progress: bool) -> xr.Dataset:
    """Run, resume or extend a run folder. Of several processes, the first owns the folder."""
    work = None
    with Team() as team:
        record = Record.of(plan)
        if team.rank == 0:
            place = placement.choose(record, request)
            where = place.folder
            with place.claim(plan.config) as begin:
                try:
                    work = _lead(team, plan, place, begin, progress)
                except KeyboardInterrupt as interrupt:
                    if record.doubt:
                        interrupt.add_note("with --resume (resume=True)")
                    raise
                results, failed = assemble(plan, work.store), _failed(work)
                folder.save(where, results)
                reports.write(where, plan.config, results)
            team.send("written", failed)
        else:
            where = _follow(team, plan, record)
            failed, results = team.receive("written"), folder.load(where)
    return _finish(results.assign_attrs(folder=str(where)), failed, work)


def _check_references(plan: Plan, store: Store) -> None:
    """Refuse a claim or figure that names no metric, parameter or axis of the study.

    Cells may differ in their metrics, and those of a cell are known once it is traced or has run.
    """
    study, config = plan.study, plan.config
    derived = [*dict.fromkeys(name for each in plan.predictions for name in each), *study.findings]
    axes = [axis for names in study.axes.values() for axis in names]
    labels = [*dict.fromkeys([*study.parameters, *config.params, *config.varied, *axes])]

    def metrics(job: Job) -> list[str]:
        if not job.program.names:
            stored = next(store.chunks(job.name, config.trials), {})
            job.program.names = [name for name in stored if name != "trial"]
        return job.program.names

    def values(where: dict) -> tuple[list[str], list[bool]]:
        """The values of the cells meant, and for each cell whether its metrics are known."""
        names = [metrics(job) for job in plan.jobs if agrees(job.cell, where)]
        return [*dict.fromkeys(n for each in names for n in each), *derived], [*map(bool, names)]

    def require(what: str, names: list[str | None], valid: list[str]) -> None:
        for name in names:
            if name is not None and name not in valid:
                raise unknown(what, name, valid)

    for claim in config.claims:
        require("parameter in a claim", [*claim.where], labels)
        valid, known = values(claim.where)
        if any(known):
            require("metric in a claim", [claim.metric], valid)
    for figure in config.figures:
        named = [figure.dash, figure.panel, *figure.where, *figure.ignore]
        require("parameter in a figure", named, labels)
        valid, known = values(figure.where)
        if known and all(known):
            require("metric in a figure", [*figure.metrics, figure.theory], valid)
            require("x in a figure", [figure.x], labels + valid)


def _lead(team: Team, plan: Plan, place: Place, begin: Callable[[], None], progress: bool) -> Work:
    store, check_inputs = place.store, place.record.watch_inputs()

    @functools.cache
    def open_folder() -> None:
        _check_references(plan, store)
        begin()

    with Progress(progress) as bars:
        if team.size > 1:
            team.send("folder", [str(place.folder.resolve()), place.record.model_dump()])
            share = Work(plan, store, bars, (0, team.size))
            open_folder()
            team.send("open")
            share.run(team.check, check_inputs)
            for rank in range(1, team.size):
                team.receive("done", rank)
        # After a team this finds only trials that failed, and so meets their errors itself.
        work = Work(plan, store, bars)
        work.run(check_inputs, open_folder)
    open_folder()
    _check_references(plan, store)
    return work


def _follow(team: Team, plan: Plan, own: Record) -> Path:
    path, described = team.receive("folder")
    place = Place(Path(path), Record(**described))
    first = place.record
    changed = "the config" if own.config != first.config else own.change_from(first)
    if changed or own.cells != first.cells:
        raise InputError(f"{changed or 'the study'} differs between processes 0 and {team.rank}")
    work = Work(plan, place.store, Progress(False), (team.rank, team.size))
    team.receive("open")
    if not (place.folder / folder.CONFIG).is_file():
        raise InputError(f"{path}: process {team.rank} cannot see it; use a shared file system")
    work.run(team.check, own.watch_inputs())
    team.send("done")
    return place.folder


def _failed(work: Work) -> str:
    """The message for cells that failed, if any did."""
    lines = [
        f"  {work.plan.describe(index)}: {type(error).__name__}: {error}"
        for index, error in sorted(work.failures.items())[:10]
    ]
    head = f"{len(work.failures)} of {len(work.plan.jobs)} cells failed; the others are kept"
    return "\n".join([head, *lines]) if lines else ""


def _finish(results: xr.Dataset, failed: str, work: Work | None) -> xr.Dataset:
    if failed:
        cause = next(iter(work.failures.values())) if work else None
        raise CellsFailedError(failed, results) from cause
    return results
