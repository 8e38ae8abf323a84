"""An object as a tree of JSON and a set of tensors. `jaxdr.data.reading` is the way back."""

import enum
import math
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxdr.core import InputError
from jaxdr.data import archive, objects, registry, tensors

MAX_DEPTH = 100
COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset}
VOCABULARY, RAAM = "vocabulary", "RAAM model"

_KINDS = {"vsa.Vocabulary": VOCABULARY, "raam.SequenceRAAM": RAAM, "raam.TreeRAAM": RAAM}
_SKIP = "save with skip_code=True, and load with like= an object that holds it in the same place"


def write(path: str | Path, thing: Any, skip_code: bool = False) -> None:
    """Describe all of `thing`, and only then open the file."""
    writer, title = _Writer(skip_code), type(thing).__name__
    tree = writer.node(thing, title, 0, False)
    kind = _KINDS.get(writer.names.get(id(type(thing)), ""), title)
    archive.save(path, kind, writer.arrays, {"tree": tree})


def title_of(code: Any) -> str:
    """The name by which a user's function or class is matched with the one in `like`."""
    return getattr(code, "__name__", type(code).__name__)


class _Writer:
    """One walk over an object, which gathers its arrays."""

    def __init__(self, skip_code: bool) -> None:
        entries = registry.imported()
        self.names = {id(value): name for name, value in entries.items()}
        self.constants = {name: x for name, x in entries.items() if isinstance(x, tuple)}
        self.skip_code = skip_code
        self.arrays: dict[str, np.ndarray] = {}
        self.seen: dict[int, tuple[Any, dict[str, Any], int]] = {}

    def node(self, x: Any, place: str, depth: int, own: bool) -> Any:
        """The JSON for `x`. `own` says that it lies in a user's module, and so needs `like`."""
        if depth > MAX_DEPTH:
            raise InputError(
                f"cannot save {place[:60]}...: it holds itself, or is over {MAX_DEPTH} levels deep"
            )
        if id(x) in self.seen:
            _, first, number = self.seen[id(x)]
            first["number"] = number
            return {"same": number}
        if id(x) in self.names:
            return {"name": self.names[id(x)]}
        node = self._plain(x, place, depth + 1, own)
        if node is NotImplemented:
            node = self._object(x, place, depth + 1, own)
        # Tied weights must stay tied, and an array that is held twice is written once.
        cls = type(x)
        if (
            isinstance(x, jax.Array | np.ndarray)
            or objects.is_module(cls)
            or objects.is_variable(cls)
        ):
            self.seen[id(x)] = x, node, len(self.seen)
        return node

    def _plain(self, x: Any, place: str, depth: int, own: bool) -> Any:
        def each(items: Any) -> list:
            return [
                item if type(item) is str else self.node(item, f"{place}[{i}]", depth, own)
                for i, item in enumerate(items)
            ]

        match x:
            case jax.core.Tracer():
                raise InputError(f"cannot save {place}: it is traced; save outside jit and vmap")
            case enum.Enum() | np.ma.MaskedArray():
                return NotImplemented
            case np.ndarray() if x.dtype.kind in "OT":
                texts = {"texts": True} if x.dtype.kind == "T" else {}
                return {"objects": each(x.ravel().tolist()), "shape": x.shape, **texts}
            case jax.Array():
                return self._array(x, place)
            case np.ndarray() | np.generic() if tensors.dtype_name(np.asarray(x).dtype):
                return self._array(x, place)
            case None | bool() | int() | str():
                return x
            case float():
                return x if math.isfinite(x) else {"float": str(float(x))}
            case complex():
                return {"complex": [str(x.real), str(x.imag)]}
            case np.dtype() if name := tensors.dtype_name(x):
                return {"dtype": name}
            case np.random.RandomState() if x.get_state(False)["bit_generator"] == "MT19937":
                return {"random": self.node(x.get_state(), place, depth, own)}
            case list() if type(x) is list:
                return each(x)
            case dict() if type(x) is dict:
                values = [self.node(v, f"{place}[{k!r}]", depth, own) for k, v in x.items()]
                return {"keys": each(x), "values": values}
            case _ if type(x) in COLLECTIONS.values():
                return {"collection": type(x).__name__, "items": each(x)}
        return NotImplemented

    def _array(self, x: Any, place: str) -> dict[str, Any]:
        name = place if place not in self.arrays else f"{place}#{len(self.arrays)}"
        self.arrays[name], notes = tensors.stored(x)
        return {"array": name, **notes}

    def _object(self, x: Any, place: str, depth: int, own: bool) -> dict[str, Any]:
        cls = type(x)
        for name, constant in self.constants.items():
            if cls is type(constant) and x == constant:
                return {"name": name}
        flax = objects.is_module(cls) or objects.is_variable(cls)
        allowed = own or self.skip_code
        node: dict[str, Any]
        if id(cls) in self.names and not isinstance(x, np.generic):
            node = {"class": self.names[id(cls)]}
        elif flax or objects.is_space(cls) or (allowed and objects.is_record(cls)):
            node, own = {"own": cls.__name__}, True
        elif (own or (allowed and _is_code(x))) and _holds_no_arrays(x):
            return {"code": title_of(x)}
        else:
            raise InputError(f"cannot save {place}: {_obstacle(x)}")
        if objects.is_module(cls):
            node["data"] = objects.traced(x)
        fields = objects.parts(x).items()
        return node | {"fields": {k: self.node(v, f"{place}.{k}", depth, own) for k, v in fields}}


def _is_code(x: Any) -> bool:
    """Whether it is a function or a class. Other objects may have learned something."""
    return isinstance(x, type) or (callable(x) and hasattr(x, "__name__"))


def _holds_no_arrays(x: Any) -> bool:
    return not any(isinstance(leaf, jax.Array | np.ndarray) for leaf in jax.tree.leaves(x))


def _obstacle(x: Any) -> str:
    cls = type(x)
    if objects.derives(cls, "jaxdr.geometry.learners", "Fitted"):
        return "a fitted learner is made of functions; save its examples and key, and fit again"
    if _is_code(x):
        return f"a file holds no code, and {title_of(x)} is not one of jaxdr's variants; {_SKIP}"
    if objects.is_record(cls):
        return f"a file holds no code, and jaxdr does not know the class {cls.__name__}; {_SKIP}"
    what = f"an array of {x.dtype}" if cls is np.ndarray else f"a {cls.__name__}"
    return f"a file cannot hold {what}; leave it out, or save its numbers as plain arrays"
