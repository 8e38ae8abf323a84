"""The one exception that jaxdr raises for bad input, and its one warning."""

import difflib
from collections.abc import Iterable, Mapping
from typing import TypeVar

T = TypeVar("T")


class InputError(ValueError):
    """An argument, file or config that cannot be used. The message names it and the cause."""


class InputWarning(UserWarning):
    """Tells what jaxdr made of a file, a folder or a setting. Commands print it as a note."""


def unknown(what: str, name: object, valid: Iterable[str]) -> InputError:
    """Make the error for a misspelt name, with the nearest match and the valid names."""
    names = list(valid)
    close = difflib.get_close_matches(str(name), names, n=1)
    hint = f" (did you mean {close[0]!r}?)" if close else ""
    return InputError(f"unknown {what} {name!r}{hint}; choose from: {', '.join(names)}")


def choose(what: str, name: str, options: Mapping[str, T]) -> T:
    """Turn a name into its value, ignoring letter case and hyphens against underscores.

    Example:
        >>> choose("order", "In_Turn", {"in-turn": 1, "at-once": 2})
        1
    """
    for option, value in options.items():
        if _plain(option) == _plain(name):
            return value
    raise unknown(what, name, options)


def _plain(name: object) -> str:
    return str(name).lower().replace("_", "-")
