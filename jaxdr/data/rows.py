"""The rows and cells of a text table or a worksheet, whatever separates and quotes them."""

import csv
import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jaxdr.core import InputError
from jaxdr.data import files, workbooks

# Blanks, code fences and comments: not a label such as #ff0000, nor the word # and its embedding.
_SKIPPED = re.compile(r" *(```\w*|#+(?!( -?\d*\.\d+(e-\d+)?){3})(\s.*)?)?", re.DOTALL)
# A number with thousands separators, a currency, a unit or an accountant's minus.
ADORNED = re.compile(r"[-+($€£]*\d+([.,'\s]\d+)*([-%)]|\s[%€°\w/]{1,3})?")
MISSING = re.compile(r"NA|N/A|n/a|#N/A|<NA>|NaN|nan|NULL|#[A-Z/0]+[!?]")


class Rows:
    """The text of each row of a file, the line where it starts, and which rows hold anything."""

    def __init__(self, path: Path, sheet: str | None = None, marks: str = "\t;|, ") -> None:
        book = workbooks.is_workbook(path)
        text = workbooks.read_sheet(path, sheet) if book else files.read_text(path)
        rows = text.split("\n")
        self.path, self.mark = path, "\t" if book else _separator(rows, marks)
        self.dialect: dict[str, Any] = {"skipinitialspace": True}
        opening = rf'"(?:(?<![^\n{self.mark}]")|(?<=[{self.mark}] "))'
        inside = r'[^"\n]' if self.mark == " " else '[^"]'
        quoted = rf'{opening}(?:{inside}++|"")*+"(?= *(?![^\n{self.mark}]))'
        if re.search(opening, re.sub(quoted, "", text)):  # It is a word, or opens a quotation.
            self.dialect["quoting"] = csv.QUOTE_NONE
        elif '"' in text:
            rows = re.findall(rf'((?:[^"\n]++|{quoted}|")*+)\n', text + "\n")
        starts = itertools.accumulate((row.count("\n") + 1 for row in rows[:-1]), initial=1)
        kept = {i: row for i, row in zip(starts, rows, strict=True) if not _SKIPPED.fullmatch(row)}
        self.lines, self.texts = [*kept], [row.strip(" ") for row in kept.values()]
        self.filled = [i for i, row in enumerate(self.texts) if row.strip(f'{marks} "')]
        if not self.filled:
            raise InputError(f"{path}: the file is empty")

    def cells(self, row: int) -> list[str]:
        """The cells of a row, without the empty ones at its end."""
        cells = [*map(str.strip, next(self.split(row)))]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def split(self, start: int = 0) -> Iterator[list[str]]:
        """The cells of each row from `start` on, as they are written."""
        rows = map(self.texts.__getitem__, range(start, len(self.texts)))
        try:
            yield from csv.reader(rows, delimiter=self.mark, **self.dialect)
        except csv.Error as error:
            raise InputError(f"{self.path}: {error}") from None

    def fault(self, row: int, cause: str) -> InputError:
        """The error for a row."""
        return InputError(f"{self.path}, line {self.lines[row]}: {cause}")


def number(cell: str) -> float | complex | None:
    """Read a real or complex number, with a decimal point or comma, or true or false."""
    plain = cell.strip().replace(",", ".").replace("\N{MINUS SIGN}", "-").lower()
    try:
        return complex(plain.replace("i", "j")) if re.search(r"\d[ij]", plain) else float(plain)
    except ValueError:
        return {"true": 1.0, "false": 0.0}.get(plain)


def is_numeric(cell: str) -> bool:
    """Whether a cell is meant as a number, even a missing or an unreadable one."""
    return number(cell) is not None or bool(ADORNED.fullmatch(cell) or MISSING.fullmatch(cell))


def _separator(lines: list[str], marks: str) -> str:
    """Of the marks in most of the last lines, the one that puts most characters into numbers."""
    filled = (line[:4096] for line in reversed(lines) if not _SKIPPED.fullmatch(line.strip(marks)))
    last = [*itertools.islice(filled, 5)] or [""]

    def merit(mark: str) -> int:
        cells = [cell for line in last for cell in next(csv.reader([line], delimiter=mark), [])]
        numbers = [c for c in map(str.strip, cells) if is_numeric(c) and not re.search(" |,$", c)]
        # In "class 1,5" the space is part of a name.
        alone = mark == " " and len(numbers) <= sum(" " in line for line in last)
        return 0 if alone and '" ' not in last[0] else sum(map(len, numbers))

    common = [m for m in marks if m in last[0] and 2 * sum(m in line for line in last) >= len(last)]
    return max(common or ",", key=merit)
