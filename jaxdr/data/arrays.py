"""Arrays, vectors and codebooks from any file that holds numbers."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxdr.core import InputError, checks
from jaxdr.core.names import unknown
from jaxdr.data import files, formats, workbooks
from jaxdr.data.tables import Table

_IN_COLUMNS = "if the vectors are in columns, set the option transpose"


def read_arrays(
    path: str | Path,
    *,
    variable: str | None = None,
    header: bool | None = None,
    index: bool | None = None,
) -> dict[str, np.ndarray]:
    """Every array of numbers in a file, by name and in stored order. NaN and infinity are refused.

    Args:
        path: The file.
        variable: The arrays or sheets to read, with commas between their names.
        header: As for `read_array`.
        index: As for `read_array`.
    """
    path = Path(path)
    if formats.is_binary(path):
        return _finite(path, _stored(path, variable, scalars=True))
    return {sheet: _one(path, None, sheet, header, index) for sheet in _sheets(path, variable)}


def read_array(
    path: str | Path,
    *,
    variable: str | None = None,
    header: bool | None = None,
    index: bool | None = None,
    transpose: bool = False,
) -> np.ndarray:
    r"""The one array in a file. If anything is left out, an `InputWarning` says what was read.

    Args:
        path: A table, a workbook, or a NumPy, MATLAB, HDF5, safetensors or IDX file.
        variable: Which array or sheet, if the file holds several.
        header: Whether a table starts with a header; by default, as it appears.
        index: Whether a table's first column numbers the rows; by default, as it appears.
        transpose: Whether to reverse the axes, for vectors that were saved as columns.

    Returns:
        The numbers, in the type that the file has.

    Raises:
        InputError: The file is damaged, lacks a value, or can be read in two ways.

    Example:
        >>> _ = Path("table.csv").write_text("1,-1\n-1,1\n")
        >>> read_array("table.csv").shape
        (2, 2)
    """
    values = _one(Path(path), None, variable, header, index)
    return values.T if transpose else values


def read_vectors(
    path: str | Path,
    dim: int | None = None,
    *,
    variable: str | None = None,
    header: bool | None = None,
    index: bool | None = None,
    transpose: bool = False,
) -> np.ndarray:
    """One vector or a row for each of several, as (vectors, dim). The options are `read_array`'s.

    Where only the columns have length `dim`, they are the vectors.
    """
    path = Path(path)
    values = _one(path, dim, variable, header, index)
    rows = np.atleast_2d(values.T if transpose else values)
    if rows.ndim == 2 and rows.shape[0] == dim != rows.shape[1]:
        rows = rows.T
        if len(rows) > 1 and not transpose:
            files.note(f"{path}: read its {len(rows):,} columns as the vectors")
    if rows.ndim != 2 or not rows.size or dim not in (None, rows.shape[1]):
        raise InputError(f"{path}: must have shape (vectors, {dim or 'dim'}), not {values.shape}")
    if files.suffix(path) == ".mat" and len(rows) > rows.shape[1] and not (dim or transpose):
        files.note(f"{path}: read {len(rows):,} vectors of {rows.shape[1]:,}; {_IN_COLUMNS}")
    return rows


def read_codebooks(
    path: str | Path | Sequence[str | Path],
    *,
    variable: str | None = None,
    header: bool | None = None,
    index: bool | None = None,
    transpose: bool = False,
) -> list[np.ndarray]:
    """An array of shape (items, dim) for each factor.

    A file holds one array of shape (factors, items, dim), or an array or sheet for each factor, or
    one table whose first column names each row's factor.

    Args:
        path: The file, or a file for each factor.
        variable: The arrays to read, in their order, with commas between them.
        header: As for `read_array`, like the next two.
        index: Whether a table's first column numbers the rows.
        transpose: Whether the vectors are in columns.

    Returns:
        The codebooks, for `resonator.factorize`.

    Example:
        >>> np.savez("books.npz", np.ones((2, 8)), np.ones((3, 8)))
        >>> [book.shape for book in read_codebooks("books.npz")]
        [(2, 8), (3, 8)]
    """
    paths = [Path(path)] if isinstance(path, str | Path) else [*map(Path, path)]
    if not paths:
        raise InputError("path lists no file")
    path = paths[0]
    if len(paths) > 1:
        arrays = [_one(each, None, variable, header, index) for each in paths]
    elif formats.is_binary(path):
        found = _finite(path, _stored(path, variable, scalars=False))
        if len(found) > 1 and not variable and files.suffix(path) != ".npz":
            files.note(
                f"{path}: the factors are {', '.join(found)}; the option variable orders them"
            )
        arrays = [*found.values()]
    elif len(sheets := _sheets(path, variable)) > 1:
        arrays = [_one(path, None, sheet, header, index) for sheet in sheets]
    else:
        arrays = _grouped(Table(path, sheets[0], header, pairs=True), index)
    arrays = [array.T if transpose else array for array in arrays]
    books = list(arrays[0]) if len(arrays) == 1 and arrays[0].ndim == 3 else arrays
    if (
        (len(arrays) == 1 and arrays[0].ndim != 3)
        or not books
        or any(b.ndim != 2 or not b.size or b.shape[1] != books[0].shape[1] for b in books)
    ):
        columns = len(books) > 1 and len({book.shape[:1] for book in books}) == 1
        raise InputError(
            f"{path}: codebooks must be one array of shape (factors, items, dim), a table whose "
            "first column names the factor, or an array, sheet or file of shape (items, dim) for "
            f"each factor, not {', '.join(str(array.shape) for array in arrays)}"
            + (f"; {_IN_COLUMNS}" if columns else "")
        )
    return books


def read_examples(
    path: Path, label: str | int | None, variable: str | None, transpose: bool
) -> tuple[np.ndarray, list[str]]:
    """A matrix of features, and as text its labels: another array, or one of its columns."""
    stored = (
        pair for p in (path, *formats.labels_beside(path)) for pair in formats.read(p).items()
    )
    variables = {name: x for name, x in stored if x.size > 1}
    vectors = {name: x.ravel() for name, x in variables.items() if x.size in x.shape}
    matrices = {name: x for name, x in variables.items() if name not in vectors}
    name, features = _only(path, _numbers(path, _named(path, variables, variable) or matrices))
    features = features.T if transpose else features
    features = features.reshape(len(features), -1)
    if isinstance(label, int) and -features.shape[1] <= label < features.shape[1]:
        features, labels = np.delete(features, label, 1), features[:, label]
    else:
        found = [k for k, x in vectors.items() if len(x) == len(features) and label in (None, k)]
        if len(found) != 1:
            shapes = ", ".join(f"{k} {x.shape}" for k, x in variables.items())
            raise InputError(
                f"{path}: holds {shapes}; give the option label the name of an array of "
                f"{len(features):,} labels, or the position of a column from 0; {_IN_COLUMNS}"
            )
        labels = vectors[found[0]]
        if len(variables) > 2 and not (label and variable):
            files.note(f"{path}: read {name} as the features and {found[0]} as the labels")
    if labels.dtype.kind == "f":
        checks.finite(f"{path}: the array of labels", labels)
        labels = labels.astype(int) if (labels == labels.round()).all() else labels
    return features, [word.strip() for word in labels.astype(str).tolist()]


def read_matrix(path: Path, variable: str | None, transpose: bool, width: int) -> np.ndarray:
    """The features of `read_examples`, in a file that need hold no labels."""
    variables = _stored(path, variable, scalars=False)
    fitting = {name: x for name, x in variables.items() if x.ndim > 1 and not x.size % width}
    wide = {name: x for name, x in fitting.items() if x.size not in x.shape}
    features = _only(path, wide or fitting or variables)[1]
    features = features.T if transpose else features
    return features.reshape(len(features), -1) if features.ndim > 1 else features[None]


def _named(path: Path, variables: dict[str, np.ndarray], names: str | None) -> dict[str, Any]:
    """The variables of these names, or their cells or fields."""
    chosen: dict[str, Any] = {}
    for name in map(str.strip, names.split(",") if names else []):
        parts = [part for part in variables if re.fullmatch(rf"{re.escape(name)}([.{{].*)?", part)]
        if not parts:
            raise unknown(f"variable in {path}:", name, variables)
        chosen |= {part: variables[part] for part in parts}
    return chosen


def _one(
    path: Path, dim: int | None, variable: str | None, header: bool | None, index: bool | None
) -> np.ndarray:
    if formats.is_binary(path):
        return _only(path, _stored(path, variable, scalars=False))[1]
    table = Table(path, variable, header, pairs=dim == 2)
    return table.numbers(table.data_columns(index, dim=dim or 0))


def _sheets(path: Path, variable: str | None) -> list[str]:
    if not workbooks.is_workbook(path):
        return [path.stem]
    return variable.split(",") if variable else [*workbooks.read_sheets(path)]


def _stored(path: Path, variable: str | None, scalars: bool) -> dict[str, np.ndarray]:
    """The arrays of a binary file, without the remarks and settings that were saved with them."""
    variables = formats.read(path)
    variables = _named(path, variables, variable) or variables
    arrays = _numbers(path, variables)
    if not scalars:
        arrays = {name: values for name, values in arrays.items() if values.size > 1} or arrays
    if left := [name for name in variables if name not in arrays]:
        files.note(f"{path}: read {', '.join(arrays)}; left out {', '.join(left)}")
    return arrays


def _numbers(path: Path, variables: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    numeric = {
        k: x for k, x in variables.items() if x.dtype.kind in "biufc" or "float" in x.dtype.name
    }
    if not numeric:
        raise InputError(f"{path}: holds no array of numbers")
    return {name: checks.array(name, values) for name, values in numeric.items()}


def _only(path: Path, arrays: dict[str, np.ndarray]) -> tuple[str, np.ndarray]:
    if len(arrays) > 1:
        names = ", ".join(arrays)
        raise InputError(f"{path}: holds several arrays ({names}); the option variable says which")
    return next(iter(_finite(path, arrays).items()))


def _finite(path: Path, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    for name, values in arrays.items():
        checks.finite(f"{path}: array {name!r}" if len(arrays) > 1 else f"{path}:", values)
    return arrays


def _grouped(table: Table, index: bool | None) -> list[np.ndarray]:
    """A table's rows, parted by the column called factor, or by its first names if they repeat."""
    columns = table.data_columns(index)
    rows = table.numbers(columns)
    others = [i for i in table.others(columns) if any(table.words(i))]
    others.sort(key=lambda i: table.names[i].lower() != "factor")
    if not others or len({*table.words(others[0])}) == len(rows):
        return [rows]
    names = np.array(table.classes(others[0]))
    factors = dict.fromkeys(names.tolist())
    files.note(f"{table.path}: the factors are {', '.join(factors)}")
    return [rows[names == factor] for factor in factors]
