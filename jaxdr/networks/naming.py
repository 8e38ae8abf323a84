"""Names and features as people write them, and their places in arrays."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxdr.core import InputError
from jaxdr.core.names import Rows, distinct

_ANSWERS = dict.fromkeys(["1", "1.0", "true", "yes", "y"], True)
_ANSWERS |= dict.fromkeys(["0", "0.0", "false", "no", "n"], False)


def features(described: Any, flags: Container[str] = ()) -> dict[str, bool]:
    """Whether each feature that a description mentions is present.

    A description is one name, several, or a mapping. In a mapping, True and False say whether the
    key is a feature, as 1 and 0 or "yes" and "no" do for a key in `flags`. None says nothing, and
    any other value makes the feature "key=value".

    Example:
        >>> features({"flies": 0, "legs": 2, "eats": ["fish", "krill"]}, ["flies"])
        {'flies': False, 'legs=2': True, 'eats=fish': True, 'eats=krill': True}
    """
    if not isinstance(described, Mapping):
        return dict.fromkeys(_several(described), True)
    found: dict[str, bool] = {}
    for name, value in described.items():
        answer = _ANSWERS.get(str(value).lower())
        if isinstance(value, bool | np.bool_) or (str(name) in flags and answer is not None):
            found[str(name)] = bool(answer)
        elif not is_missing(value):
            found |= {f"{name}={each}": True for each in _several(value)}
    return found


def table(what: str, items: Any, known: Iterable[str] = ()) -> dict[str, dict[str, bool]]:
    """The `features` of each item of a mapping, or of each row of a DataFrame.

    A key is a flag if all its values are yes or no, and no `known` feature is "key=value".
    """
    if hasattr(items, "to_dict") and hasattr(items, "columns"):
        items = dict(zip(distinct(what, items.index), items.to_dict("records"), strict=True))
    if not isinstance(items, Mapping):
        raise InputError(f"{what} must be a dict from names to lists, not {type(items).__name__}")
    cells = [cell for row in items.values() if isinstance(row, Mapping) for cell in row.items()]
    flags = {str(key) for key, _ in cells} - {name.rpartition("=")[0] for name in known}
    flags -= {str(k) for k, v in cells if str(v).lower() not in _ANSWERS and not is_missing(v)}
    rows = (features(row, flags) for row in items.values())
    return dict(zip(distinct(what, items), rows, strict=True))


def present(what: str, items: Any) -> dict[str, list[str]]:
    """The features that each item of a `table` has."""
    return {name: [f for f, has in row.items() if has] for name, row in table(what, items).items()}


def places(what: str, names: Iterable[Any], valid: Sequence[str]) -> np.ndarray:
    """Where each name stands in `valid`."""
    return np.fromiter(map(Rows(what, valid).__getitem__, map(str, names)), np.int32)


def marks(what: str, rows: Sequence[Iterable[str]], valid: Sequence[str]) -> np.ndarray:
    """A row of 0 and 1 for each list of names, with a column for each of `valid`."""
    lists = [list(row) for row in rows]
    marked = np.zeros((len(lists), len(valid)), np.int8)
    owners = np.repeat(np.arange(len(lists)), [len(row) for row in lists])
    marked[owners, places(what, (name for row in lists for name in row), valid)] = 1
    return marked


def is_missing(value: Any) -> bool:
    """Whether a value is None, or the NaN that a table has in an empty cell."""
    return not isinstance(value, str) and str(value) in ("None", "nan", "<NA>")


def _several(value: Any) -> list[str]:
    if isinstance(value, str) or not isinstance(value, Iterable):
        # One empty cell makes a column of whole numbers floats.
        whole = isinstance(value, float) and value.is_integer()
        return [] if value is None else [str(int(value) if whole else value)]
    names = [str(each) for each in value]
    # The order of a set changes from one process to the next, and with it every result.
    return sorted(names) if isinstance(value, set | frozenset) else names
