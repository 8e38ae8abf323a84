"""The one way to define a model, a method or any other set of settings."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, dataclass_transform

import jax
from jax.tree_util import Partial

from jaxdr.core import checks
from jaxdr.core.errors import InputError

_REQUIRED: Any = dataclasses.MISSING


def static(
    default: Any = _REQUIRED, *, least: int | None = None, most: int = checks.MAX_COUNT
) -> Any:
    """A field that is never traced, such as a size or a name. With `least` it is a whole number."""
    check = None if least is None else functools.partial(checks.count, least=least, most=most)
    return dataclasses.field(default=default, metadata={"static": True, "check": check})


def bounded(default: Any, low: float, high: float, *, traced: bool = True) -> Any:
    """A field of numbers from `low` to `high`."""
    check = functools.partial(checks.within, low=low, high=high)
    return dataclasses.field(default=default, metadata={"static": not traced, "check": check})


def hook(default: Any = _REQUIRED) -> Any:
    """A field that holds a function. Its settings count as those of the object."""
    return dataclasses.field(default=default, metadata={"check": traceable})


@dataclass_transform(frozen_default=True, field_specifiers=(static, dataclasses.field))
def pytree[T](cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass that `jit`, `vmap` and `grad` can take as an argument.

    Its fields are checked when it is made. Objects with equal fields are equal, but one that holds
    arrays equals only itself.

    Args:
        cls: A class with annotated fields. They are traced, unless they are `static`.

    Returns:
        The class, registered with JAX.

    Example:
        >>> @pytree
        ... class Line:
        ...     slope: float
        ...     name: str = static(default="first")
        >>> jax.tree.map(lambda x: 2 * x, Line(1.5))
        Line(slope=3.0, name='first')
    """
    made: Any = dataclasses.dataclass(frozen=True, eq=False)(cls)
    fields, plain_init = dataclasses.fields(made), made.__init__
    fixed = [field.name for field in fields if field.metadata.get("static")]
    traced = [field.name for field in fields if field.name not in fixed]
    tests = {field.name: field.metadata["check"] for field in fields if field.metadata.get("check")}

    @functools.wraps(plain_init)
    def init(self: T, *args: Any, **kwargs: Any) -> None:
        plain_init(self, *args, **kwargs)
        for name, test in tests.items():
            if (value := getattr(self, name)) is not None:
                vars(self)[name] = test(name, value)

    # With `register_dataclass` the class is no part of the structure, and now and then `jit` runs
    # the program of another class that has the same fields.
    def flatten(self: T) -> tuple[list, tuple]:
        return [getattr(self, n) for n in traced], (cls, *[getattr(self, n) for n in fixed])

    def flatten_with_keys(self: T) -> tuple[list, tuple]:
        leaves, structure = flatten(self)
        return [*zip(map(jax.tree_util.GetAttrKey, traced), leaves, strict=True)], structure

    def unflatten(structure: tuple, leaves: Any) -> T:
        self = object.__new__(cls)  # JAX puts stand-ins in the leaves, which no check would pass.
        vars(self).update(zip(fixed + traced, (*structure[1:], *leaves), strict=True))
        return self

    made.__init__, made.__hash__ = init, lambda self: hash(_identity(self))
    made.__eq__ = lambda self, other: (
        type(other) is type(self) and _identity(self) == _identity(other)
    )
    jax.tree_util.register_pytree_with_keys(cls, flatten_with_keys, unflatten, flatten)
    return cls


def _identity(value: Any) -> Any:
    leaves, structure = jax.tree.flatten(value)
    plain = all(isinstance(leaf, int | float | str) for leaf in leaves)
    return (structure, *leaves) if plain else id(value)


@pytree
class Bound:
    """A function with some keyword arguments. Floats and arrays among them are traced."""

    func: Callable = static()
    fixed: tuple[tuple[str, Any], ...] = static()
    numbers: dict[str, Any]

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(self.func)

    @property
    def keywords(self) -> dict[str, Any]:
        return dict(self.fixed) | self.numbers

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.func(*args, **self.keywords | kwargs)


def traceable(name: str, function: Any, /, **settings: Any) -> Any:
    """Accept a function, or a pytree that can be called, in a form that `jit` can take."""
    if not callable(function):
        raise InputError(f"{name} must be a function, not {function!r}")
    if isinstance(function, Bound | functools.partial) and not getattr(function, "args", ()):
        function, settings = function.func, function.keywords | settings
    if not settings and not jax.tree_util.all_leaves([function]):
        return function
    numbers = {
        k: v for k, v in settings.items() if isinstance(v, float | Partial) or hasattr(v, "shape")
    }
    return Bound(function, tuple(x for x in settings.items() if x[0] not in numbers), numbers)
