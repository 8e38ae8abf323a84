"""The options that say how to read a file, and their names in messages."""

import contextlib
import re
from collections.abc import Iterator
from typing import Annotated

import typer

from jaxdr.core.errors import InputError


def _option(text: str) -> typer.models.OptionInfo:
    return typer.Option(help=text, show_default=False)


Header = Annotated[bool | None, _option("Whether the tables start with a header.")]
Index = Annotated[bool | None, _option("Whether the tables' first column numbers the rows.")]
Transpose = Annotated[bool | None, _option("Whether the vectors are in columns.")]
Variable = Annotated[str | None, _option("The array or sheet to read, if there are several.")]
SecondHeader = Annotated[bool | None, _option("The same for the second file, if it differs.")]
SecondVariable = Annotated[str | None, _option("The same for the second file.")]
Column = Annotated[str | None, _option("The table's column to read: its name, or position from 0.")]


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
