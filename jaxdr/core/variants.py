"""Variants: the methods, rules, learners and spaces that can be named, and their settings."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

from jaxdr.core import checks
from jaxdr.core.errors import InputError
from jaxdr.core.names import choose, unknown
from jaxdr.core.pytrees import Bound, traceable


class Variants[T](dict[str, T]):
    """A table of names, to which users can add. Its values are of one `kind`."""

    _tables: ClassVar[list["Variants"]] = []

    def __init__(self, what: str, entries: Mapping[str, T], kind: Any = Callable) -> None:
        super().__init__(entries)
        self._what, self._kind, self._shipped = what, kind, dict(entries)
        self._tables.append(self)

    def __getitem__(self, name: str) -> T:
        return (
            choose(self._what, name, self)
            if isinstance(name, Configured)
            else super().__getitem__(name)
        )

    def resolve(self, given: Any) -> T:
        """Accept a value or its name. None is the first entry."""
        if given is None or isinstance(given, str):
            return choose(self._what, next(iter(self)) if given is None else given, self)
        if isinstance(given, type):
            raise InputError(
                f"{self._what} must be a value such as {given.__name__}(), not its class"
            )
        if not isinstance(given, self._kind):
            raise unknown(self._what, given, self)
        return given

    @classmethod
    def users_own(cls) -> dict[str, Any]:
        """The entries, of all tables, that have been added or replaced."""
        return {k: v for t in cls._tables for k, v in t.items() if v is not t._shipped.get(k)}


def settings_of(variant: Any) -> list[str]:
    """The fields of an object that have defaults, or such parameters of a function."""
    if dataclasses.is_dataclass(variant) and not isinstance(variant, type | Bound):
        hooks = _hooks(variant)
        own = [f.name for f in dataclasses.fields(variant) if f.default is not dataclasses.MISSING]
        inner = [name for each in hooks.values() for name in settings_of(each)]
        return list(dict.fromkeys([*(name for name in own if name not in hooks), *inner]))
    parameters = inspect.signature(variant).parameters.values() if callable(variant) else ()
    return [p.name for p in parameters if p.default is not p.empty]


def with_settings[T](variant: T, /, **settings: Any) -> T:
    """A copy of a method, rule or learner with other settings. Floats may be traced.

    Args:
        variant: An object such as `resonator.Stochastic()`, or a function.
        **settings: Its fields, or the parameters with defaults of the functions that it holds.

    Returns:
        A variant of the same kind.

    Example:
        >>> with_settings(resonator.Stochastic(), noise=0.5)
        Stochastic(active=None, noise=0.5)
    """
    known = settings_of(variant)
    for name in settings.keys() - known:
        raise unknown("setting", name, known)
    if not dataclasses.is_dataclass(variant) or isinstance(variant, type | Bound):
        return traceable("variant", variant, **settings) if settings else variant
    changes = {name: _applied(each, settings) for name, each in _hooks(variant).items()}
    for field in dataclasses.fields(variant):
        if field.name in settings and field.name not in changes:
            changes[field.name] = value = settings[field.name]
            if field.metadata.get("static") and not checks.is_concrete(value):
                raise InputError(
                    f"the setting {field.name} cannot be traced: give a whole number if it is a "
                    "count, or in a sweep name it in @lab.study(static=[...])"
                )
    return dataclasses.replace(variant, **changes)


class Configured(str):
    """A name with settings, which `choose` gives to its value. A study need only pass it on.

    Attributes:
        settings: Those of one cell of a sweep. A variant takes the ones that it has.
        rivals: All the names that the parameter has in the sweep. One must have each setting.
        tried: All the values of each setting, which can be checked where its own is traced.
        used: Whether the name has been looked up.
    """

    settings: Mapping[str, Any]
    rivals: Sequence[str]
    tried: Mapping[str, Sequence[Any]]
    used = False

    def configure[T](self, what: str, variant: T, table: Mapping[str, T]) -> T:
        """The variant with the settings."""
        known = [n for rival in self.rivals for n in settings_of(choose(what, rival, table))]
        for name, values in self.tried.items():
            if name not in known:
                raise unknown(f"setting of {' or '.join(self.rivals)}:", name, dict.fromkeys(known))
            for value in values:
                _applied(variant, {name: value})
        self.used = True
        return _applied(variant, self.settings)

    def __eq__(self, other: object) -> bool:
        """No cache may take it for the same name with other settings."""
        return self is other if isinstance(other, Configured) else super().__eq__(other)

    __hash__ = str.__hash__

    def __deepcopy__(self, memo: dict) -> Self:
        return self


def _hooks(variant: Any) -> dict[str, Any]:
    fields = dataclasses.fields(variant)
    return {
        f.name: getattr(variant, f.name) for f in fields if f.metadata.get("check") is traceable
    }


def _applied[T](variant: T, settings: Mapping[str, Any]) -> T:
    known = settings_of(variant)
    own = {name: value for name, value in settings.items() if name in known}
    return with_settings(variant, **own) if own else variant
