"""What several commands share."""

import contextlib
import csv
import glob
import os
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import platformdirs
import typer

from jaxdr.core import InputError

Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed of the random numbers.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that are in the way.")]


def cache_programs() -> None:
    """Keep compiled programs in the user's cache folder, unless JAX is told otherwise."""
    import jax

    _heal_cache_on_warnings()
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    folder = platformdirs.user_cache_path("jaxdr")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Whoever can write a cached program can run code as this user.
        folder.chmod(0o700)
        if hasattr(os, "getuid") and folder.stat().st_uid != os.getuid():
            return
    except OSError:
        return
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
    jax.config.update("jax_compilation_cache_max_size", 2**30)


def _heal_cache_on_warnings() -> None:
    """JAX warns of an entry that a kill or a full disk cut short, and never replaces it."""
    import jax

    def healing(message: Warning | str, *details: Any) -> None:
        fault = re.match(
            r"Error (\w+) persistent compilation cache entry for '(.*?)'", str(message)
        )
        if fault and (folder := jax.config.values["jax_compilation_cache_dir"]):
            with contextlib.suppress(OSError):
                if fault[1] == "reading" and "Timeout" not in str(message):
                    for entry in Path(folder).glob(f"{glob.escape(fault[2])}-*-cache"):
                        entry.unlink(missing_ok=True)
                    return
                if "-atime" in str(message):  # An entry without its time of use blocks all writes.
                    for entry in Path(folder).glob("*-cache"):
                        entry.with_name(entry.name.removesuffix("cache") + "atime").touch()
                    return
        show(message, *details)

    show = warnings.showwarning
    if show.__name__ != healing.__name__:
        warnings.showwarning = healing  # type: ignore[assignment]


def duration(seconds: float) -> str:
    """A rough length of time."""
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 1 else "<1 s"


def print_csv(header: Sequence[str] | None, rows: Iterable[Sequence[Any]]) -> None:
    """Write CSV to standard output, with labels that a spreadsheet keeps as text."""
    from jaxdr.data.tables import as_text

    writer = csv.writer(sys.stdout, lineterminator="\n")
    if header is not None:
        writer.writerow(header)
    writer.writerows([as_text(cell) for cell in row] for row in rows)
    sys.stdout.flush()


def _option(text: str) -> typer.models.OptionInfo:
    return typer.Option(help=text, show_default=False)


Header = Annotated[bool | None, _option("Whether the tables start with a header.")]
Index = Annotated[bool | None, _option("Whether the tables' first column numbers the rows.")]
Transpose = Annotated[bool | None, _option("Whether the vectors are in columns.")]
Variable = Annotated[str | None, _option("The array or sheet to read, if there are several.")]
SecondHeader = Annotated[bool | None, _option("The same for the second file, if it differs.")]
SecondVariable = Annotated[str | None, _option("The same for the second file.")]
Column = Annotated[str | None, _option("The table's column to read: its name, or position from 0.")]


def column_of(text: str | None) -> str | int | None:
    """An option that names a column, or gives its position."""
    return int(text) if text and text.removeprefix("-").isdecimal() else text


@contextlib.contextmanager
def flags(prefix: str = "") -> Iterator[None]:
    """Name a reader's options as the command does. A second file's own ones have a `prefix`."""

    def flag(match: re.Match[str]) -> str:
        name = prefix * (match[1] in ("header", "variable")) + match[1]
        return f"--{name} or --no-{name}" if match[1] in ("header", "index") else f"--{name}"

    try:
        yield
    except InputError as error:
        raise InputError(re.sub(r"the option (\w+)", flag, str(error))) from error
