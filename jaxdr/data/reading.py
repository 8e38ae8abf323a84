"""An object from the tree and tensors that `jaxdr.data.writing` made of it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxdr.core import InputError
from jaxdr.data import objects, registry, tensors
from jaxdr.data.archive import Archive
from jaxdr.data.writing import COLLECTIONS, MAX_DEPTH, title_of


def read(path: str | Path, contents: Archive, like: Any = None) -> Any:
    """Build the object. Classes and functions come from the registry or from `like`."""
    try:
        return _Reader(contents.arrays, like).thing(
            contents.metadata["tree"], like, contents.kind, 0
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{path}: damaged: {cause[:200]}") from error


class _Reader:
    """One walk over a file's tree, and over `like` beside it."""

    def __init__(self, arrays: dict[str, np.ndarray], like: Any) -> None:
        self.arrays, self.root = arrays, like
        self.shared: dict[int, Any] = {}

    def thing(self, node: Any, like: Any, place: str, depth: int) -> Any:
        """The object that `node` describes."""
        if depth > MAX_DEPTH:
            raise ValueError(f"it is over {MAX_DEPTH} levels deep")
        if isinstance(node, list):
            return self._each(node, like, place, depth + 1)
        if not isinstance(node, dict):
            return node
        thing = self._tagged(node, like, place, depth + 1)
        if "number" in node:
            self.shared[node["number"]] = thing
        return thing

    def _each(self, nodes: list, like: Any, place: str, depth: int) -> list:
        return [
            node if type(node) is str else self.thing(node, _item(like, i), f"{place}[{i}]", depth)
            for i, node in enumerate(nodes)
        ]

    def _tagged(self, node: dict, like: Any, place: str, depth: int) -> Any:
        match node:
            case {"array": str(name)}:
                # Each tensor is used once, so a small file cannot unpack to a great size.
                return tensors.restored(self.arrays.pop(name), node)
            case {"same": int(number)}:
                return self.shared[number]
            case {"name": str(name)}:
                return _registered(name)
            case {"class": str(name), "fields": dict()}:
                fields = self._fields(node, like, place, depth)
                return objects.assembled(_registered(name), fields, node.get("data", []))
            case {"own": str(title), "fields": dict()}:
                like = self._match(title, like, place, lambda x: type(x).__name__)
                return _own(like, self._fields(node, like, place, depth), node, place)
            case {"code": str(title)}:
                return self._match(title, like, place, title_of)
            case {"collection": str(kind), "items": list(items)}:
                return COLLECTIONS[kind](self._each(items, like, place, depth))
            case {"keys": list(keys), "values": list(values)}:
                pairs = zip(self._each(keys, None, place, depth), values, strict=True)
                return {
                    k: self.thing(v, _item(like, k), f"{place}[{k!r}]", depth) for k, v in pairs
                }
            case {"objects": list(items), "shape": list(shape)}:
                array = np.fromiter(self._each(items, None, place, depth), object).reshape(shape)
                return array.astype("T") if node.get("texts") else array
            case {"float": str(text)}:
                return float(text)
            case {"complex": [str(real), str(imaginary)]}:
                return complex(float(real), float(imaginary))
            case {"dtype": str(name)}:
                return tensors.dtype_named(name)
            case {"random": state}:
                return _generator(self.thing(state, None, place, depth))
        raise ValueError(f"{place} is nothing that jaxdr writes")

    def _fields(self, node: dict, like: Any, place: str, depth: int) -> dict[str, Any]:
        given = _parts(like)
        return {
            name: self.thing(field, given.get(name), f"{place}.{name}", depth)
            for name, field in node["fields"].items()
        }

    def _match(self, title: str, like: Any, place: str, name: Any) -> Any:
        """The user's code: from the same place in `like`, or `like` itself, as for a space."""
        for candidate in (like, self.root):
            if candidate is not None and name(candidate) == title:
                return candidate
        advice = "pass like= an object that holds it there, such as the model before training"
        if isinstance(like, type) and like.__name__ == title:
            advice = "like= must hold an instance, not the class"
        elif like is not None:
            advice = f"like= has {name(like)} there"
        raise InputError(f"{place} needs {title[:80]}, which is not part of jaxdr; {advice}")


def _own(like: Any, fields: dict[str, Any], node: dict, place: str) -> Any:
    cls = type(like)
    if objects.is_space(cls):
        if fields != objects.parts(like):
            raise InputError(f"it was saved in {cls.__name__} with {fields}, not in {like}")
        return like
    if objects.is_variable(cls):
        return like.replace(fields["value"])
    if odd := _parts(like).keys() - fields.keys():
        raise InputError(f"{place} was saved without {', '.join(sorted(odd))}, which like= has")
    return objects.assembled(cls, fields, node.get("data", []))


def _registered(name: str) -> Any:
    if (found := registry.named(name)) is None:
        raise InputError(f"holds {name[:80]!r}, which this jaxdr does not know; try a newer one")
    return found


def _generator(state: tuple) -> np.random.RandomState:
    # NumPy does not check the position, and would read beyond the state.
    if not isinstance(state, tuple) or not 0 <= state[2] <= 624:
        raise ValueError("a random generator's state is out of range")
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


def _parts(like: Any) -> dict[str, Any]:
    cls = type(like)
    whole = objects.is_record(cls) or objects.is_variable(cls)
    return objects.parts(like) if whole or hasattr(like, "__dict__") else {}


def _item(like: Any, key: Any) -> Any:
    if isinstance(like, Mapping):
        return like.get(key)
    if isinstance(like, Sequence) and isinstance(key, int) and 0 <= key < len(like):
        return like[key]
    return None
