"""How each kind of object is taken apart into named parts, and put together from them."""

import dataclasses
import enum
import functools
import sys
from typing import Any

# Flax's own records in a module and a variable, which belong to the process and not the model.
_DATA, _TRACE = "_pytree__nodes", "_pytree__state"
_MODES = ("hijax", "ref", "eager_sharding")


def derives(cls: type, module: str, name: str) -> bool:
    """`issubclass` with no import: whoever has such a class has imported its module."""
    return module in sys.modules and issubclass(cls, getattr(sys.modules[module], name))


def is_module(cls: type) -> bool:
    """Whether a class is a flax module, or another flax object with attributes."""
    return derives(cls, "flax.nnx", "Pytree")


def is_variable(cls: type) -> bool:
    """Whether a class is `nnx.Param` or another flax variable."""
    return derives(cls, "flax.nnx", "Variable")


def is_space(cls: type) -> bool:
    """Whether a class is a `vsa.Space`."""
    return derives(cls, "jaxdr.vsa.space", "Space")


def is_record(cls: type) -> bool:
    """Whether a class lists its fields, as dataclasses and named tuples do."""
    return dataclasses.is_dataclass(cls) or (issubclass(cls, tuple) and hasattr(cls, "_fields"))


def parts(thing: Any) -> dict[str, Any]:
    """All that an object is made of. Caches are left out."""
    cls = type(thing)
    if is_module(cls):
        return {name: x for name, x in vars(thing).items() if name not in (_DATA, _TRACE)}
    if is_variable(cls):
        notes = {name: x for name, x in thing.get_metadata().items() if name not in _MODES}
        return {"value": thing.get_raw_value(), **notes}
    if derives(cls, "flax.nnx", "State"):
        return {"items": dict(thing.raw_mapping)}
    if dataclasses.is_dataclass(cls):
        return {field.name: getattr(thing, field.name) for field in dataclasses.fields(cls)}
    if isinstance(thing, tuple):
        return dict(zip(cls._fields, thing, strict=True))
    if isinstance(thing, enum.Enum):
        return {"value": thing.value}
    if isinstance(thing, functools.partial):
        return {"func": thing.func, "args": thing.args, "keywords": thing.keywords}
    return dict(vars(thing))


def traced(module: Any) -> list[str]:
    """The attributes of a flax module that are data, and not static."""
    return [name for name in parts(module) if getattr(module, _DATA).get(name)]


def assembled(cls: Any, fields: dict[str, Any], data: list[str]) -> Any:
    """Undo `parts`. `data` is what `traced` gave, for a module."""
    if is_module(cls):
        return _module(cls, fields, data)
    if derives(cls, "flax.nnx", "State"):
        return cls(fields["items"])
    if dataclasses.is_dataclass(cls):
        return _dataclass(cls, fields)
    if is_variable(cls) or issubclass(cls, tuple | enum.Enum):
        return cls(**fields)
    if issubclass(cls, functools.partial):
        return cls(fields["func"], *fields["args"], **fields["keywords"])
    if not derives(cls, "sklearn.base", "BaseEstimator"):
        raise TypeError(f"a {cls.__name__} has no parts")
    estimator = object.__new__(cls)
    vars(estimator).update(fields)
    return estimator


def _module(cls: Any, fields: dict[str, Any], data: list[str]) -> Any:
    from flax import nnx

    # Its `__init__` would draw new weights, from arguments that it has not kept.
    module, blank = object.__new__(cls), vars(nnx.Module())
    kinds = dict(blank[_DATA]) | dict(getattr(cls, _DATA)) | {name: name in data for name in fields}
    vars(module).update(blank | fields | {_DATA: type(blank[_DATA])(kinds)})
    return module


def _dataclass(cls: Any, fields: dict[str, Any]) -> Any:
    known = {field.name: field for field in dataclasses.fields(cls)}
    defaults = {n: f.default for n, f in known.items() if f.default is not dataclasses.MISSING}
    fields = defaults | fields
    if fields.keys() != known.keys():
        odd = ", ".join(sorted(fields.keys() ^ known.keys()))
        raise TypeError(f"its {cls.__name__} has the wrong fields: {odd}")
    if hasattr(cls, "__post_init__"):
        return cls(**{name: x for name, x in fields.items() if known[name].init})
    # As JAX does it: `__init__` may copy arrays, or refuse a stack of models from `vmap`.
    thing = object.__new__(cls)
    for name, value in fields.items():
        check = known[name].metadata.get("check")
        if check and known[name].metadata.get("static") and value is not None:
            check(name, value)
        object.__setattr__(thing, name, value)
    return thing
