"""How results print: a line for each field with large arrays summed up, or a table of names."""

import abc
import enum
import html
import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from jaxdr.core import checks
from jaxdr.core.status import Status

_MOST_NUMBERS = 12

MOST_ROWS = 40


def readable[T: type](**enums: type[enum.IntEnum]) -> Callable[[T], T]:
    """Decorate a `NamedTuple`. The field `status`, and those in `enums`, are shown by name.

    Example:
        >>> from typing import NamedTuple
        >>> @readable()
        ... class Result(NamedTuple):
        ...     steps: np.ndarray
        ...     status: np.ndarray
        >>> Result(np.arange(1, 21), np.array([1] * 19 + [3]))
        Result
          steps: shape (20,), from 1 to 20, mean 10.5
          status: 19 CONVERGED, 1 LIMIT
    """

    def show(result: Any) -> str:
        fields = {name: value for name, value in result._asdict().items() if value is not None}
        return _listing(type(result).__name__, fields, {"status": Status, **enums})

    def decorate(cls: T) -> T:
        cls.__repr__ = show  # type: ignore[method-assign, assignment]
        return cls

    return decorate


class Tabular(abc.ABC):
    """A result with a `table`, which `pandas.DataFrame` takes too."""

    @abc.abstractmethod
    def table(self) -> dict[str, list]:
        """A list of plain values for each column. Batch axes become rows."""

    def __init_subclass__(cls) -> None:
        # A dataclass writes a __repr__ of its own unless the class itself has one.
        cls.__repr__ = Tabular.__repr__  # type: ignore[method-assign]

    def __repr__(self) -> str:
        rows = _cells(self.table())
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _repr_html_(self) -> str:
        def line(tag: str, row: list[str]) -> str:
            cells = (f'<{tag} style="text-align:left">{html.escape(c)}</{tag}>' for c in row)
            return f"<tr>{''.join(cells)}</tr>"

        head, *body = _cells(self.table())
        return f"<table>{line('th', head)}{''.join(line('td', row) for row in body)}</table>"


def named(numbers: Any, names: Sequence[str]) -> Any:
    """The name for one number; for an array of them, nested lists of names."""
    return np.array(names, object)[np.asarray(numbers)[None]].tolist()[0]


def column(values: Any, names: Sequence[str] | None = None) -> list:
    """An array as a flat list, with `names` in place of their numbers."""
    flat = np.ravel(values).tolist()
    return flat if names is None else [names[i] for i in flat]


def _cells(table: dict[str, list]) -> list[list[str]]:
    rows = list(zip(*table.values(), strict=True))
    cells = [list(table), *([_text(value) for value in row] for row in rows[:MOST_ROWS])]
    if len(rows) > MOST_ROWS:
        cells.append([f"({len(rows) - MOST_ROWS:,} more)", *[""] * (len(table) - 1)])
    return cells


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{round(value, 3) + 0:g}"
    return "" if value is None else str(value)


def _listing(title: str, fields: Mapping, enums: Mapping[str, type[enum.IntEnum]]) -> str:
    lines = [f"{name}: {_value(value, enums.get(name))}" for name, value in fields.items()]
    return "\n".join([title, *(textwrap.indent(line, "  ") for line in lines)])


def _value(value: Any, names: type[enum.IntEnum] | None = None) -> str:
    if isinstance(value, jax.Array | np.ndarray | np.generic) and checks.is_concrete(value):
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        return "PRNG key" if is_key else _array(np.asarray(value), names)
    if isinstance(value, dict):
        return _listing("dict", value, {})
    if type(value) in (list, tuple):
        if len(value) > _MOST_NUMBERS:
            return f"{len(value):,} items"
        items = dict(enumerate(value))
        several = any(hasattr(item, "shape") for item in value)
        return _listing(type(value).__name__, items, {}) if several else repr(value)
    # A model or an optimizer's state would print all its weights.
    leaves = [leaf for leaf in jax.tree.leaves(value) if isinstance(leaf, jax.Array | np.ndarray)]
    if leaves and leaves[0] is not value and not _is_readable(value):
        return f"{type(value).__name__} of {sum(math.prod(x.shape) for x in leaves):,} numbers"
    return repr(value)


def _is_readable(value: Any) -> bool:
    return getattr(type(value).__repr__, "__module__", None) == __name__


def _array(values: np.ndarray, names: type[enum.IntEnum] | None) -> str:
    if names and values.size and np.isin(values, list(names)).all():
        if not values.ndim:
            return names(int(values)).name
        counts = zip(*np.unique(values, return_counts=True), strict=True)
        return ", ".join(f"{count:,} {names(int(code)).name}" for code, count in counts)
    if values.size <= _MOST_NUMBERS:
        formats: Any = {"int_kind": str, "float_kind": "{:.4g}".format, "bool": str}
        return " ".join(np.array2string(values, precision=3, formatter=formats).split())
    shape = f"shape {values.shape}"
    if values.dtype == bool:
        return f"{shape}, {values.sum():,} true"
    if values.dtype.kind not in "iuf":
        return f"{shape}, {values.dtype}"
    finite = values[np.isfinite(values)]
    gaps = f", {values.size - finite.size:,} not finite" if finite.size < values.size else ""
    if not finite.size:
        return shape + gaps
    form = ".4g" if values.dtype.kind == "f" else "d"
    span = f"from {finite.min():{form}} to {finite.max():{form}}"
    return f"{shape}, {span}, mean {finite.mean(dtype=float):.4g}{gaps}"
