"""Excel workbooks. Each sheet becomes tab-separated text, for the one table reader."""

import csv
import io
import zipfile
from pathlib import Path

from jaxdr.core import InputError
from jaxdr.core.names import unknown
from jaxdr.data import files


def is_workbook(path: Path) -> bool:
    """Whether a file is named as a workbook. One in a format that is not read is refused."""
    if files.suffix(path) in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{path}: this kind of spreadsheet is not read; save it as .xlsx or .csv")
    return files.suffix(path) in (".xlsx", ".xlsm")


def read_sheets(path: Path, name: str | None = None) -> dict[str, str]:
    """The sheet of that name, or else all that hold numbers, or else the longest."""
    import openpyxl

    source, texts, numeric = files.unpacked(path, files.MAX_TEXT_BYTES), {}, []
    with files.reading(path):
        with zipfile.ZipFile(source) as archive:
            size = sum(member.file_size for member in archive.infolist())
        files.within_limit(path, size, files.MAX_TEXT_BYTES)
        book, size = openpyxl.load_workbook(source, read_only=True, data_only=True), 0
        if name not in (None, *book.sheetnames):
            raise unknown(f"sheet in {path}:", name, book.sheetnames)
        for sheet in book.worksheets if name is None else [book[name]]:
            sheet.reset_dimensions()  # Some programs record them wrongly.
            writer = csv.writer(text := io.StringIO(), "excel-tab", lineterminator="\n")
            for row in sheet.iter_rows(values_only=True):
                # A few cells far apart unpack to many empty ones.
                size += writer.writerow(row if any(cell is not None for cell in row) else ())
                files.within_limit(path, size, files.MAX_TEXT_BYTES)
                if sheet.title not in numeric and any(isinstance(x, int | float) for x in row):
                    numeric.append(sheet.title)
            texts[sheet.title] = text.getvalue()
        book.close()
    kept = numeric or [max(texts, key=lambda title: len(texts[title]))]
    if left := [repr(title) for title, text in texts.items() if title not in kept and text.strip()]:
        files.note(f"{path}: left out the sheets {', '.join(left)}; the option variable names one")
    return {title: texts[title] for title in kept}


def read_sheet(path: Path, name: str | None = None) -> str:
    """The sheet of that name, or the only one that `read_sheets` finds."""
    sheets = read_sheets(path, name)
    if len(sheets) > 1:
        raise InputError(
            f"{path}: holds several tables ({', '.join(sheets)}); the option variable says which"
        )
    return next(iter(sheets.values()))
