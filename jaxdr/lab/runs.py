"""The ways to carry out a plan: in memory, in a run folder by one process or many, or dry."""

import functools
import time
from collections.abc import Callable
from pathlib import Path

import xarray as xr

from jaxdr.core.errors import InputError
from jaxdr.lab import folder, placement, references, reporting
from jaxdr.lab.engine import Work
from jaxdr.lab.forecast import forecast
from jaxdr.lab.hosts import Team
from jaxdr.lab.placement import Place, Request
from jaxdr.lab.plans import Plan
from jaxdr.lab.progress import Progress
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
        references.check(plan, work.store)
        work.run()
    return _finish(assemble(plan, work.store), _failed(work), work)


def dry(plan: Plan, request: Request | None, progress: bool) -> xr.Dataset:
    """Forecast what is left to do in the plan's folder, or all of it if it has none."""
    start = time.perf_counter()
    place = request and placement.choose(Record.of(plan), request)
    with Progress(progress) as bars:
        work = Work(plan, place.store if place else Store(), bars)
    found = forecast(work, time.perf_counter() - start)
    references.check(plan, work.store)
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
                reporting.write(where, plan.config, results)
            team.send("written", failed)
        else:
            where = _follow(team, plan, record)
            failed, results = team.receive("written"), folder.load(where)
    return _finish(results.assign_attrs(folder=str(where)), failed, work)


def _lead(team: Team, plan: Plan, place: Place, begin: Callable[[], None], progress: bool) -> Work:
    store, check_inputs = place.store, place.record.watch_inputs()

    @functools.cache
    def open_folder() -> None:
        references.check(plan, store)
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
    references.check(plan, store)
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
