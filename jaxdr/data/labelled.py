"""Numeric features with a label for each example, from a table or from arrays."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxdr.core import InputError
from jaxdr.core.names import unknown
from jaxdr.data import arrays, files, formats
from jaxdr.data.tables import ROW_NAMES, Table

LABEL_NAMES = ("label", "labels", "class", "target")
_FEW_ROWS = 8  # In fewer, no class need repeat.


class Labelled(NamedTuple):
    """A row of features and a label for each example, and the features' names."""

    features: np.ndarray
    labels: np.ndarray
    names: list[str]


def read_labelled(
    path: str | Path,
    label: str | int | None = None,
    *,
    variable: str | None = None,
    header: bool | None = None,
    index: bool | None = None,
    transpose: bool = False,
) -> Labelled:
    r"""Read a table with a column of labels, or a file with a matrix and a vector of labels.

    Columns of text and those that number the rows are left out, with an `InputWarning`. Labels are
    text: "1" and "01" are two classes. MNIST's labels are found beside its file of images.

    Args:
        path: The file.
        label: The name of the labels' column or array, or the column's position, from 0 or from
            -1. By default it is the column called label, class or target, or else the only one
            that looks like classes.
        variable: The sheet, or the array of features, if the file holds several.
        header: As for `read_array`.
        index: Whether the first column numbers the rows. False keeps every column of numbers.
        transpose: Whether a matrix has its examples in columns.

    Returns:
        The features, the labels, and the names of the features.

    Example:
        >>> _ = Path("table.csv").write_text("size,label\n2.5,cat\n1.5,hen\n")
        >>> read_labelled("table.csv").labels.tolist()
        ['cat', 'hen']
    """
    path, names = Path(path), []
    if formats.is_binary(path):
        features, labels = arrays.read_examples(path, label, variable, transpose)
    elif transpose:
        raise InputError(f"{path}: a table with labels must have a row for each example")
    else:
        table = Table(path, variable, header, pairs=True)
        column = _guess(table) if label is None else _position(table, label)
        columns, labels = table.data_columns(index, column), table.classes(column)
        features, names = table.numbers(columns, column), [table.names[i] for i in columns]
    if np.iscomplexobj(features):
        raise InputError(f"{path}: holds complex numbers; features must be real")
    if len(names) != features.shape[1]:
        names = unnamed(features.shape[1])
    # Bytes, as of images, would take eight times their size in float64.
    features = features.astype(np.promote_types(features.dtype, np.float32), copy=False)
    return Labelled(features, np.array(labels, object), names)


def read_features(
    path: Path,
    names: list[str],
    variable: str | None = None,
    header: bool | None = None,
    index: bool | None = None,
    transpose: bool = False,
) -> np.ndarray:
    """Rows with the features that `read_labelled` has named, with or without their labels."""
    if formats.is_binary(path):
        rows = arrays.read_matrix(path, variable, transpose, len(names))
    elif transpose:
        raise InputError(f"{path}: a table must have a row for each example")
    else:
        table = Table(path, variable, header, pairs=len(names) > 1)
        rows = table.numbers(_columns(table, names, index))
    if rows.shape[1] != len(names) or np.iscomplexobj(rows):
        raise InputError(f"{path}: needs {len(names):,} real features, not {rows.shape[1]:,}")
    return rows


def read_like(path: str | Path, names: list[str], label: str | int | None, **how: Any) -> Labelled:
    """More labelled examples, with their features in the order of these names."""
    features, labels, own = read_labelled(path, label, **how)
    if own != names and not (_made_up(own) or _made_up(names)):
        features = read_features(Path(path), names, **how)
    if features.shape[1] != len(names):
        raise InputError(f"{path}: needs {len(names):,} features, not {features.shape[1]:,}")
    return Labelled(features, labels, names)


def check_classes(origin: object, examples: Labelled) -> Labelled:
    """Refuse labels that are no classes, as a column of measurements is not."""
    classes, rows = len({*examples.labels}), len(examples.labels)
    if not 2 <= classes <= rows / 2:
        raise InputError(
            f"{origin}: its {rows} rows have {classes} different labels; there must be two classes "
            "or more, and two rows for a class on average"
        )
    return examples


def unnamed(count: int) -> list[str]:
    """Names for the features of an array."""
    return [f"feature {i}" for i in range(count)]


def _made_up(names: list[str]) -> bool:
    return all(re.fullmatch(r"(position|feature) \d+", name) for name in names)


def _columns(table: Table, names: list[str], index: bool | None) -> list[int]:
    """By name where both tables have a header, and else by position."""
    made_up = _made_up(names)
    if table.header and not made_up and len({*map(str.lower, names)}) == len(names):
        return [_position(table, name) for name in names]
    if len(columns := table.data_columns(index, dim=len(names))) == len(names):
        return columns
    # The labels may be there too, where they were in training.
    if names[0].startswith("position") and len(table.names) == len(names) + 1 and made_up:
        places = [int(name.split()[1]) for name in names]
        return places if max(places) < len(table.names) else columns
    return columns


def _position(table: Table, label: str | int) -> int:
    if isinstance(label, str):
        found = [i for i, name in enumerate(table.header) if name.lower() == label.strip().lower()]
        if len(found) == 1:
            return found[0]
        if table.header and not found:
            raise unknown(f"column in {table.path}:", label, table.header)
    elif -len(table.names) <= label < len(table.names):
        return label % len(table.names)
    raise InputError(
        f"{table.path}: no single column is {label!r}; give the option label as a position, "
        f"a whole number from 0 to {len(table.names) - 1}"
        + ("" if table.header else ", or set the option header if the table has one")
    )


def _guess(table: Table) -> int:
    names, rows = [name.lower() for name in table.names], len(table.texts)
    words = [i for i in table.text_columns if all(table.unparsed[i])]
    if "y" in names and not {"x", "z"} & {*names}:  # Beside those it is a coordinate.
        words.append(names.index("y"))
    ends = [i for i in (0, len(names) - 1) if not table.header and table.is_whole(i)]
    few = {i for i in (*words, *ends) if 1 < len({*table.words(i)}) <= 0.75 * rows}
    found = (
        {i for i, name in enumerate(names) if name in LABEL_NAMES}
        or few.intersection(words)
        or few
        or {i for i in words if rows < _FEW_ROWS and not ROW_NAMES.fullmatch(names[i])}
    )
    if len(found) != 1:
        raise InputError(
            f"{table.path}: cannot tell which column holds the labels; give its name, or its "
            "position from 0, as the option label"
        )
    if not table.header:
        files.note(f"{table.path}: took the labels from position {min(found)}")
    return min(found)
