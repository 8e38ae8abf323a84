"""From names to what they stand for. Importing this module loads no JAX."""

import collections
import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from jaxdr.core.errors import InputError

_MOST_LISTED = 60


def unknown(what: str, name: object, valid: Iterable[str]) -> InputError:
    """Make the error for a misspelt name, with the nearest match and, if few, the valid names."""
    names = list(valid)
    close = difflib.get_close_matches(str(name).lower(), names[:10_000], n=1)
    close = difflib.get_close_matches(str(name), names[:10_000], n=1) or close
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    listed = f"; choose from: {', '.join(names) or 'none'}" if len(names) <= _MOST_LISTED else ""
    return InputError(f"unknown {what} {name!r}{hint}{listed}")


def choose[T](what: str, name: Any, options: Mapping[str, T]) -> T:
    """Turn a name into its value, ignoring letter case and hyphens against underscores.

    Example:
        >>> choose("order", "In_Turn", {"in-turn": 1, "at-once": 2})
        1
    """
    for option, value in options.items():
        if plain(option) == plain(name):
            return name.configure(what, value, options) if hasattr(name, "configure") else value
    raise unknown(what, name, options)


def plain(name: object) -> str:
    """The form in which `choose` compares names."""
    return str(name).lower().replace("_", "-")


def distinct(what: str, names: Iterable[Any]) -> tuple[str, ...]:
    """Names as text, none of them twice."""
    counts = collections.Counter(map(str, names))
    for name, times in counts.items():
        if times > 1:
            raise InputError(
                f"{name!r} comes {'twice' if times == 2 else f'{times} times'} in {what}"
            )
    return tuple(counts)


class Rows(dict[Any, int]):
    """The row of each of some names. Asking for any other is an error that suggests one."""

    def __init__(self, what: str, names: Sequence[Any]) -> None:
        super().__init__(zip(names, range(len(names)), strict=True))
        self._what = what

    def __missing__(self, name: Any) -> int:
        raise unknown(self._what, name, (each for each in self if isinstance(each, str)))
