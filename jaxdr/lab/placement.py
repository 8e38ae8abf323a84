"""Where a run goes: choosing its folder, and claiming it without losing what is there."""

import contextlib
import dataclasses
import itertools
import json
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import filelock
import pydantic

from jaxdr.core import InputError
from jaxdr.core.errors import InputWarning
from jaxdr.data.files import write_atomically
from jaxdr.lab import config as configs
from jaxdr.lab import environment
from jaxdr.lab.folder import CHUNKS, CLAIMS, CONFIG, ENVIRONMENT, REPORT, RESULTS, SUMMARY
from jaxdr.lab.record import Record
from jaxdr.lab.store import Store
from jaxdr.lab.trials import digest

RECORD, EARLIER, LOCK = f"{CHUNKS}/record.json", "earlier", ".lock"
_DERIVED = (RESULTS, SUMMARY, CLAIMS, REPORT)
_PARTIAL = ".*." + "[0-9a-f]" * 32


@dataclasses.dataclass(frozen=True)
class Request:
    """What the user asked for.

    Attributes:
        out: The run folder.
        usual: Without `out`, the first of USUAL, USUAL-2, ... that fits is taken.
        resume: Trust stored trials that cannot be shown to be up to date.
        force: Start afresh in the folder if what is there cannot be continued.
    """

    out: Path | None
    usual: Path = Path()
    resume: bool = False
    force: bool = False


@dataclasses.dataclass(frozen=True)
class Place:
    """A folder for a run.

    Attributes:
        folder: The folder.
        record: The run's record. It has the name of the run there if it goes on from that.
        found: The record that was there.
    """

    folder: Path
    record: Record
    found: Record | None = None

    @property
    def store(self) -> Store:
        """The run's trials."""
        return Store(self.folder / CHUNKS, self.record.places)

    @contextlib.contextmanager
    def claim(self, config: configs.Config) -> Iterator[Callable[[], None]]:
        """Yield the function that creates, locks and labels the folder: the first write."""
        lock = filelock.FileLock(self.folder / LOCK, blocking=False, thread_local=False)

        def acquire() -> None:
            try:
                lock.acquire()
            except filelock.Timeout:
                # Where the file system has no locks, the file itself is one, and outlives a kill.
                raise InputError(
                    f"{self.folder}: another process is running there; if none is, on any host, "
                    f"remove {self.folder / LOCK}"
                ) from None
            if _read(self.folder) != self.found:
                raise InputError(f"{self.folder}: another process has just run there; try again")

        def begin() -> None:
            self.folder.mkdir(parents=True, exist_ok=True)
            acquire()
            self._label(config)

        try:
            if self.found:
                acquire()
            yield begin
        finally:
            lock.release(force=True)

    def _label(self, config: configs.Config) -> None:
        folder, found = self.folder, self.found
        if not found or found.run != self.record.run:
            self._set_aside([*_DERIVED, "report-figure-*", CONFIG, ENVIRONMENT, CHUNKS])
        elif found != self.record:
            # Until the run ends, these would describe another config. Chunks keep their numbers.
            for stale in _DERIVED:
                (folder / stale).unlink(missing_ok=True)
        for partial in [*folder.glob(_PARTIAL), *(folder / CHUNKS).rglob(_PARTIAL)]:
            partial.unlink(missing_ok=True)
        outdated = not _says(folder / CONFIG, config)
        if outdated and found and (folder / CONFIG).is_file():
            edited = digest((folder / CONFIG).read_text("utf-8", "replace")) != found.config
            self._set_aside([CONFIG] if edited else [])

        (folder / CHUNKS).mkdir(exist_ok=True)
        write_atomically(folder / RECORD, self.record.model_dump_json(indent=2) + "\n")
        write_atomically(folder / ENVIRONMENT, json.dumps(environment.describe(), indent=2) + "\n")
        if outdated:
            write_atomically(folder / CONFIG, config.toml())

    def _set_aside(self, patterns: Iterable[str]) -> None:
        paths = [path for pattern in patterns for path in self.folder.glob(pattern)]
        if paths:
            numbered = (self.folder / EARLIER / str(n) for n in itertools.count(1))
            target = next(path for path in numbered if not path.exists())
            target.mkdir(parents=True)
            for path in paths:
                path.rename(target / path.name)
            what = "the earlier run" if len(paths) > 1 else f"your {paths[0].name}"
            warnings.warn(f"{what} is kept in {target}", InputWarning, stacklevel=2)


def choose(record: Record, request: Request) -> Place:
    """Find the folder in which a new run starts, or the one whose run it resumes or extends."""
    out, unproven = request.out, record.doubt and not request.resume
    advice = (
        f"{record.doubt}, so its stored trials cannot be shown to be up to date; if they are, "
        "use them with --resume (resume=True)"
    )
    if out is None and not request.force:
        numbered = (Path(f"{request.usual}-{n}") for n in itertools.count(2))
        fitting = None
        for folder in itertools.chain([request.usual], numbered):
            if _vacant(folder):
                break
            if not _obstacle(record, folder, found := _read(folder)):
                fitting = _going_on(folder, record, found)
                if not record.doubt:  # Otherwise each start made a folder, and the last counts.
                    break
        if fitting and unproven:
            warnings.warn(f"{fitting.folder} is not reused: {advice}", InputWarning, stacklevel=2)
        return fitting if fitting and not unproven else Place(folder, record)

    folder = out or request.usual
    if folder.is_file():
        raise InputError(f"{folder}: it is a file; choose another folder")
    found = _read(folder)
    obstacle = None if _vacant(folder) else _obstacle(record, folder, found)
    if not obstacle and not unproven:
        return _going_on(folder, record, found)
    if found and not obstacle and not (folder / RESULTS).exists():
        obstacle = f"the run there is not finished, and {advice}"
    if obstacle and not request.force:
        raise InputError(
            f"{folder}: {obstacle}; choose another folder, or start afresh there with --force "
            "(force=True)"
        )
    if found and not obstacle and not request.force:
        warnings.warn(f"{folder} is run afresh: {advice}", InputWarning, stacklevel=2)
    return Place(folder, record, found)


def _going_on(folder: Path, record: Record, found: Record | None) -> Place:
    return Place(folder, record.model_copy(update={"run": (found or record).run}), found)


def _read(folder: Path) -> Record | None:
    try:
        return Record.model_validate_json((folder / RECORD).read_bytes())
    except FileNotFoundError, NotADirectoryError, pydantic.ValidationError:
        return None


def _says(path: Path, config: configs.Config) -> bool:
    try:
        return configs.read(path) == config
    except InputError:
        return False


def _vacant(folder: Path) -> bool:
    """Whether there is nothing, or only what a kill before the first write would leave."""
    held = (path for path in folder.glob("[!.]*") if path.name != EARLIER)
    return not folder.is_file() and all(
        path.name == CHUNKS and path.is_dir() and not any(path.glob("[!.]*")) for path in held
    )


def _obstacle(record: Record, folder: Path, found: Record | None) -> str | None:
    """Why a run is known not to be a continuation of what a folder holds."""
    if found is None:
        if (folder / ENVIRONMENT).is_file():
            return f"the run there is of an older release, or its {RECORD} is lost or damaged"
        return "it holds other files"
    if changed := record.change_from(found):
        return f"{changed} has changed since the run there"
    if not found.cells.keys() <= record.cells.keys():
        return "the run there has other parameters, or cells that this config lacks"
    if found.trials > record.trials:
        return f"the run there has more trials ({found.trials})"
    return None
