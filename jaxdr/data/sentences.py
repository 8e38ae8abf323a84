"""Files of sentences, one on each line, and files of bracketed trees."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from jaxdr.core import InputError
from jaxdr.core.names import unknown
from jaxdr.data import files, workbooks
from jaxdr.data.rows import Rows
from jaxdr.networks.raam import forest

_COMMENT = re.compile(r"^[ \t]*(#( .*)?|```\w*)$", re.MULTILINE)
_HEADERS = ("sentence", "sentences", "text", "tree", "trees")
_TOP_ROWS = 4


class Corpus(NamedTuple):
    """What a file holds, ready for `raam.sequences` or `raam.trees`.

    Attributes:
        items: Each a tuple of words, or nested tuples of words.
        places: The file and line of each, for messages.
        bracketed: Whether they are trees.
    """

    items: list[tuple]
    places: list[str]
    bracketed: bool


def read_corpus(
    path: str | Path,
    bracketed: bool | None = None,
    *,
    column: str | int | None = None,
    header: bool | None = None,
    variable: str | None = None,
) -> Corpus:
    """Read sentences or trees. Empty lines, and lines that start with "# ", are skipped.

    Words are separated by white space and are otherwise taken as written, letter case included.
    Of a table, the column headed "sentence", "text" or "tree" is read; without one, a row's cells
    are its words.

    Args:
        path: A text file, or a table in a .csv, .tsv or .xlsx file.
        bracketed: Whether it holds trees; by default, whether any line starts with a bracket.
        column: The table's column to read, by name or by position from 0.
        header: Whether the table starts with a header; by default, if it names that column.
        variable: The sheet of a workbook.
    """
    path = Path(path)
    table = files.suffix(path) in (".csv", ".tsv") or workbooks.is_workbook(path)
    text = "" if table else files.read_text(path)
    if table or column is not None or header or _is_header(text.partition("\n")[0].split("\t")):
        text = _column(Rows(path, variable, "\t;,"), column, header)
    text = _COMMENT.sub("", unicodedata.normalize("NFC", text))
    lines = text.split("\n")
    if bracketed is None:
        bracketed = any(line.lstrip().startswith("(") for line in lines)
    if bracketed:
        found = list(forest.parse(text, f"{path}, line"))
    else:
        found = [(i, tuple(line.split())) for i, line in enumerate(lines, 1) if line.split()]
    if not found:
        raise InputError(f"{path}: the file is empty")
    return Corpus([item for _, item in found], [f"{path}, line {i}" for i, _ in found], bracketed)


def _is_header(cells: list[str]) -> bool:
    return len(cells) > 1 and any(cell.strip().casefold() in _HEADERS for cell in cells)


def _column(table: Rows, column: str | int | None, header: bool | None) -> str:
    """A table's sentences as plain text, each on the line that it has in the file."""
    rows = {row: table.cells(row) for row in table.filled}
    width = max(map(len, rows.values()))
    phrases = any(" " in cell for cells in rows.values() for cell in cells)
    # Where each cell is a word, "text" is one too.
    wanted = _HEADERS if phrases or width < 3 else _HEADERS[:1]
    wanted = (column.casefold(),) if isinstance(column, str) else wanted
    top = [] if header is False else table.filled[:_TOP_ROWS]
    named = [
        (row, i) for row in top for i, cell in enumerate(rows[row]) if cell.casefold() in wanted
    ]
    if isinstance(column, str) and not named:
        raise unknown(f"column in {table.path}:", column, rows[table.filled[0]])
    head, place = named[0] if named else (top[0] if header else -1, None)
    place = column if isinstance(column, int) else place
    body = {row: cells for row, cells in rows.items() if row > head}
    if place is None:
        unclear = width > 1 and _has_fields([*body.values()], phrases)
    else:
        unclear, width = not -width <= place < width, len(rows[head]) if head >= 0 else width
    if unclear:
        raise InputError(
            f"{table.path}: has {width} columns; give the name of the sentences' column, or its "
            "position from 0, as the option column. To read whole lines, rename the file to .txt"
        )
    if place is not None:
        if wide := [row for row, cells in body.items() if len(cells) > width]:
            raise table.fault(wide[0], "has more cells than the header; put its text in quotes")
        body = {row: cells[place % width :][:1] for row, cells in body.items()}
    lines = {table.lines[row]: " ".join(cells) for row, cells in body.items() if any(cells)}
    if lines and (head >= 0 or place is not None):
        where = "" if place is None else f", in the column at position {place}"
        files.note(f"{table.path}: read {len(lines):,} rows from line {min(lines)} on{where}")
    last = max(lines, default=0)
    return "\n".join(lines.get(line, "").replace("\n", " ") for line in range(1, last + 1))


def _has_fields(rows: list[list[str]], phrases: bool) -> bool:
    """Whether rows start with their numbers, or set phrases in columns, and so are not words."""
    numbered = len(rows) > 1 and all(cells[0].isdecimal() for cells in rows[1:])
    return numbered or (phrases and len(rows) > 1 and all(len(cells) > 1 for cells in rows[1:]))
