"""Tables of numbers, with the titles, header and row names that programs and people give them."""

import contextlib
import csv
import io
import re
import statistics
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxdr.core import InputError
from jaxdr.data import files
from jaxdr.data.rows import ADORNED, MISSING, Rows, is_numeric, number

if TYPE_CHECKING:
    import pandas as pd

ROW_NAMES = re.compile(
    r"(?i)|index|idx|unnamed: 0|nr|row|name|word|item|factor|query|cue|pattern|sample"
    r"|(.*[\W_]|.*(?-i:[a-z](?=I)))?id|id[\W_].*"
)
_RUN = 8  # So many numbers in a row do not rise by accident.
_DECIMALS_OR_COLUMNS = (
    "the comma may mark decimals or part two columns; add a header: a for one, or a,b for two"
)


class Table(Rows):
    """The rows of data in a file, as `values`, and their `header`, which may be empty."""

    def __init__(self, path: Path, sheet: str | None, header: bool | None, pairs: bool) -> None:
        """Read a file. With `pairs`, a row such as 1,5 is known to be two numbers."""
        super().__init__(path, sheet)
        top, self.header = self._heading(header)
        # Rows of empty cells space out a sheet under a title, or pad its end. Others lack values.
        end = len(self.texts) if self.header[:1] == ["0"] else self.filled[-1] + 1
        titled = self.filled[0] < top - bool(self.header)
        body = [row for row in self.filled if row >= top] if titled else [*range(top, end)]
        if not body:
            raise InputError(f"{path}: holds no row of numbers")
        span, padded = self.lines[-1] + 1 - self.lines[0], self.texts[top].endswith(self.mark)
        self.plain = len(body) + bool(self.header) == span and not padded
        self.lines = [self.lines[row] for row in body]
        self.texts = [self.texts[row].rstrip(self.mark + " ") for row in body]
        if self.mark == "," and len(self.header) < 2 and not pairs and _may_be_decimals(self.texts):
            if not self.header:
                raise self.fault(0, _DECIMALS_OR_COLUMNS)
            self.mark = ";"
        width = max(len(self.cells(0)), len(self.header))
        if len(self.header) == width - 1 > 0 and self._starts_with_names(width):
            self.header = ["", *self.header]  # R gives its row names no header.
        elif 0 < len(self.header) < width:
            self.header, self.plain = [], False
        self.names = self.header or [f"position {i}" for i in range(width)]
        self.values, self.unparsed = self._parse()
        self.text_columns = [i for i, cells in self.unparsed.items() if _is_text(cells)]
        if self.header and re.match(r"(?i)\W*(grand )?(totals?|sum)\b", self.texts[-1]):
            raise self.fault(-1, "looks like a row of totals; delete it, or name it otherwise")

    def words(self, column: int) -> list[str]:
        """The cells of a column as they are written."""
        return ["".join(cells[column : column + 1]).strip(" ") for cells in self.split()]

    def is_whole(self, column: int) -> bool:
        """Whether a column is written as whole numbers."""
        cells = ("".join(row[column : column + 1]) for row in self.split())
        return all(cell.strip().removeprefix("-").isdecimal() for cell in cells)

    def classes(self, column: int) -> list[str]:
        """A column of names that repeat. Two that are nearly alike are more likely a slip."""
        names = [unicodedata.normalize("NFC", word.strip()) for word in self.words(column)]
        spellings: dict[str, str] = {}
        for name in dict.fromkeys(names):
            plain = unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
            if not name or MISSING.fullmatch(name):
                advice = name and f"; if {name} is a class, rename it"
                cause = f"has no value for {self.names[column]!r}{advice}"
                raise self.fault(names.index(name), cause)
            if len(plain) > 1 and (first := spellings.setdefault(plain, name)) != name:
                cause = f"{first!r} and {name!r} differ only in letter case or form"
                raise self.fault(names.index(name), f"{cause}; spell them alike, or rename one")
        return names

    def data_columns(self, index: bool | None, label: int | None = None, dim: int = 0) -> list[int]:
        """The columns of numbers, but for the label and row numbers. `dim` of them are expected."""
        columns = [i for i in range(len(self.names)) if i != label and i not in self.text_columns]
        if index is None and re.fullmatch(r'"\d+"[^"]+', self.texts[0]):
            index = True  # R quotes row numbers, and no other numbers.
        if index is not None or (len(columns) == dim and not self.header):
            return [i for i in columns if i or not index or len(columns) == dim]
        # In the header factor,item,0,1,2 the numbers head the data.
        first = next((i for i, name in enumerate(self.header) if number(name) in (0, 1)), 0)
        ids = [i for i in columns if i < first or ROW_NAMES.fullmatch(self.names[i] or "?" * i)]
        if not ids and 1 < len(columns) != dim and not self.names[0].isdigit():
            count, start = len(self.texts), self.values[0, 0]
            if self.header and label is not None:  # In sorted data they give the class away.
                rising = {*np.flatnonzero((self.values[1:] > self.values[:-1]).all(0))}
                ids = [i for i in columns if count >= _RUN and i in rising and self.is_whole(i)]
            elif count > 2 and start in (0, 1) and columns[0] == 0 and self._counts(start):
                if len(columns) != dim + 1:
                    raise self.fault(0, "starts with what may be row numbers; set the option index")
                ids = [0]
        return [i for i in columns if i not in ids]

    def others(self, columns: list[int]) -> list[int]:
        """The columns that are not among these."""
        return sorted({*range(len(self.names))} - {*columns})

    def numbers(self, columns: list[int], label: int | None = None) -> np.ndarray:
        """Columns as an array, with a note of what was read unless that is the whole file."""
        if not columns:
            raise InputError(f"{self.path}: has no column of numbers")
        bits = self._bits(columns)
        values = np.array(bits, float) if bits else self._values(columns)
        others = [self.names[i] or f"position {i}" for i in self.others(columns) if i != label]
        left = ", ".join(map(repr, others))
        returned = label is not None and "0" not in self.header  # The header, as features' names.
        if left or bits or not self.plain or (self.header and not returned):
            files.note(
                f"{self.path}: read {len(values):,} rows of {values.shape[1]:,} numbers from lines "
                f"{self.lines[0]} to {self.lines[-1]}, with {'a' if self.header else 'no'} header"
                + (left and f"; left out the row names or text in {left}")
            )
        return np.ascontiguousarray(values)

    def _starts_with_names(self, width: int) -> bool:
        names = self.words(0)
        if self.texts[0][:1] == '"' or names == [str(i + 1) for i in range(len(names))]:
            return True
        distinct = {name for name in names if name.isdecimal() or not is_numeric(name)}
        return width > 2 and len(distinct) == len(names)

    def _counts(self, start: float) -> bool:
        return (self.values[:, 0] == start + np.arange(len(self.texts))).all() and self.is_whole(0)

    def _values(self, columns: list[int]) -> np.ndarray:
        values = self.values[:, columns] if len(columns) < len(self.names) else self.values
        if texts := {at: self.unparsed[i] for at, i in enumerate(columns) if i in self.unparsed}:
            commas = [c for cells in texts.values() for c in cells if "," in c and number(c)]
            grouped = all(re.fullmatch(r" *[-+]?[1-9]\d{0,2},\d{3}", cell) for cell in commas)
            points = (
                "." in "".join(row[i] for i in columns if i < len(row)) for row in self.split()
            )
            if commas and (grouped or any(points)):
                raise InputError(
                    f"{self.path}: the comma in {commas[0]!r} may mark decimals or thousands; save "
                    "the numbers with one decimal mark, a point, and without thousands separators"
                )
            parsed = np.array([[*map(number, cells)] for cells in texts.values()], complex).T
            values = values.astype(complex)
            values[:, [*texts]] = parsed
            values = values if parsed.imag.any() else values.real
        for row, at in np.argwhere(~np.isfinite(values))[:1]:
            cell, name = self.words(columns[at])[row], self.names[columns[at]]
            cause = f"{cell!r} is not a number" if cell else f"has no value for {name!r}"
            if number(cell) is not None:
                cause = f"{cell!r} is not a finite number; NaN and infinity are refused"
            elif ADORNED.fullmatch(cell):
                cause += "; save it without thousands separators or units"
            elif row == 0 and not self.header:
                cause += "; if this line is a header, set the option header"
            raise self.fault(int(row), cause)
        return values

    def _bits(self, columns: list[int]) -> list[list[str]]:
        """The digits of each row, if the cells are strings of bits such as 0101."""
        first, least = dict(enumerate(self.cells(0))), 2 if len(columns) == 1 else 4
        if not all(re.fullmatch(f"[01]{{{least},}}", first.get(i, "")) for i in columns):
            return []
        rows = ["".join(cells) for cells in zip(*map(self.words, columns), strict=True)]
        if not any(re.match("0[01]", row) for row in rows) and min(map(len, rows)) < 4:
            return []
        for at, row in enumerate(rows):
            if not re.fullmatch(f"[01]{{{len(rows[0])}}}", row):
                raise self.fault(at, f"is not {len(rows[0])} bits, as line {self.lines[0]} is")
        return [*map(list, rows)]

    def _heading(self, header: bool | None) -> tuple[int, list[str]]:
        """The first row of data, and the cells of the header above it."""
        last = [self.cells(row) for row in self.filled[:-6:-1]]
        width, top, names = statistics.mode(map(len, last)), 0, list[str]()
        for row in self.filled:
            cells = self.cells(row)
            title = len(cells) < width and not is_numeric(cells[0]) and is_numeric(last[0][0])
            bare_name = len(cells) == 1 < width == len(names)
            if width > 2 and cells == [str(len(self.filled) - 1), str(width - 1)]:
                cells = []  # As word2vec starts.
            elif bare_name or (any(map(is_numeric, cells)) and not title):
                named = len(names) >= max(width - 1, 1)
                if not named and header is not False and (header or self._numbered(row)):
                    return row + 1, cells
                break
            # Of group names, column names and units, the column names fill most cells.
            top, names = row + 1, max(names, cells, key=lambda cells: sum(map(bool, cells)))
        return top, names if header is not False and len(names) >= width - 1 else []

    def _numbered(self, row: int) -> bool:
        """Whether a row such as word,0,1,2 is a header."""
        cells, below = self.cells(row), [i for i in self.filled[: row + 6] if i > row][:5]
        run = {i: x for i, cell in enumerate(cells) if isinstance(x := number(cell), float)}
        if not below or not run or not all(x >= 0 and x.is_integer() for x in run.values()):
            return False
        steps, start, named = {*np.diff([*run.values()])}, min(run.values()), 0 not in run
        if min(steps, default=0) > 0 and ROW_NAMES.fullmatch(cells[0] or "?" * (start > 1)):
            return True
        if steps - {1} or (start and not steps) or not all(cells[i].isdecimal() for i in run):
            return False
        if len(run) > 2 and self.cells(below[0]) == [f"{x + len(run):.0f}" for x in run.values()]:
            return False  # The count goes on.
        values = {other[i] for other in map(self.cells, below) for i in run if i < len(other)}
        signs = values in ({"1", "-1"}, {"1", "0"}) and not values >= {cells[i] for i in run}
        unlike = signs or not any(value.lstrip("-").isdecimal() for value in values)
        if steps and (named or not start) and (unlike or len(run) >= _RUN):
            return True
        if unlike or (not start and (steps or (named and len(cells) == 2))):
            raise self.fault(row, "may be column numbers or data; set the option header")
        return False

    def _parse(self) -> tuple[np.ndarray, dict[int, list[str]]]:
        """Every cell as a float, but for the columns that hold anything else: those as text."""
        shape = len(self.texts), len(self.names)
        files.within_limit(self.path, shape[0] * shape[1], files.MAX_TEXT_BYTES)
        if shape[0] < max(shape[1], 1000):  # pandas is slow to import, and slow for each column.
            names = [i for i, cell in enumerate(self.cells(0)) if number(cell) is None]
            with contextlib.suppress(ValueError):
                values = np.loadtxt(
                    self.texts, converters=dict.fromkeys(names, len), comments=None, ndmin=2,
                    delimiter=self.mark.strip(" ") or None,
                    quotechar=None if self.dialect.get("quoting") == csv.QUOTE_NONE else '"',
                )  # fmt: skip
                if values.shape == shape:
                    return values, {i: self.words(i) for i in names}
        import pandas as pd

        options = {"names": range(shape[1]), "sep": self.mark, "low_memory": False, **self.dialect}
        text = io.BytesIO("\n".join([*self.texts, ""]).encode())
        try:
            frame = pd.read_csv(text, na_filter=False, skip_blank_lines=False, **options)
        except pd.errors.ParserError:
            width, row = max((len(cells), -row) for row, cells in enumerate(self.split()))
            cause = f"has {width} values, but line {self.lines[0]} has {shape[1]}"
            raise self.fault(-row, cause) from None
        kinds = enumerate(frame.dtypes)
        texts = {i: [*map(str, frame[i])] for i, dtype in kinds if dtype.kind not in "biuf"}
        frame[[*texts]] = 0
        return frame.to_numpy(float), texts


def csv_text(table: "pd.DataFrame") -> str:
    """A table as CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return table.map(as_text).rename(columns=as_text).to_csv(index=False, lineterminator="\n")


def as_text(value: Any) -> Any:
    """Keep a spreadsheet from running a text as a formula."""
    risky = isinstance(value, str) and value.lstrip(" ").startswith(
        ("=", "+", "-", "@", "\t", "\r")
    )
    return f"'{value}" if risky and not isinstance(number(value), float) else value


def _is_text(cells: list[str]) -> bool:
    """Whether most cells that hold anything are words. Among words, 2000 is a word too."""
    filled = [cell for cell in map(str.strip, cells) if cell]
    return 2 * sum(map(is_numeric, filled)) < len(filled)


def _may_be_decimals(rows: list[str]) -> bool:
    """Whether rows such as 1,5 can be single numbers. Bits, and 1,5 beside 2,30, are pairs."""
    if not all(re.fullmatch(r"-?\d+(,\d+)?([eE][-+]\d+)?", row) for row in rows):
        return False
    ends = {row.partition(",")[2] for row in rows}
    padded = len({*map(len, ends)}) > 1 and any(re.fullmatch(r"\d+0", end) for end in ends)
    return any(ends) and not padded and not {*rows} <= {"0,0", "0,1", "1,0", "1,1"}
