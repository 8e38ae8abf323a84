"""A memory of named items with named features."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float, Int, PRNGKeyArray

from jaxdr.core import ArrayLike, InputError, checks, pytree, static
from jaxdr.core.names import distinct
from jaxdr.core.printing import Tabular, column
from jaxdr.memory import states
from jaxdr.networks import naming
from jaxdr.networks.inference import landscapes
from jaxdr.networks.inference.landscapes import Landscape


@pytree
class Items(Tabular):
    """Items as stable patterns over one set of units. Made by `store`.

    Attributes:
        landscape: The arrays; `landscape.network()` is the Hopfield network.
        names: The items, in the order of `landscape.patterns`.
        features: The visible units.
    """

    landscape: Landscape
    names: tuple[str, ...] = static()
    features: tuple[str, ...] = static()

    def describe(self, descriptions: Any) -> Any:
        """Descriptions as weights: 1 for a feature, -1 for one denied, 0 for one not mentioned."""
        if isinstance(descriptions, str | Mapping | set | frozenset):
            return self._weights([descriptions])[0]
        if _is_numeric(descriptions):
            return states.check_cues(descriptions, len(self.features), "descriptions")
        if not isinstance(descriptions, Iterable):
            raise InputError(f"a description is a list or a dict of features, not {descriptions!r}")
        listed = list(descriptions)
        single = all(isinstance(each, str) for each in listed)
        return self._weights([listed])[0] if single else self._weights(listed)

    def table(self) -> dict[str, list]:
        features = listed(self.landscape.patterns, self.features)
        return {"item": list(self.names) * (len(features) // len(self.names)), "features": features}

    def _weights(self, descriptions: Sequence[Any]) -> np.ndarray:
        flags = set(self.features)
        said = [naming.features(each, flags) for each in descriptions]
        if not all(said):
            raise InputError("a description must mention at least one feature")
        mentioned = naming.marks("feature", said, self.features)
        denied = [[name for name, has in each.items() if not has] for each in said]
        return (mentioned - 2 * naming.marks("feature", denied, self.features)).astype(np.float32)


@pytree
class Rules(Tabular):
    """Pairs of features, and the weight with which each suggests the other or rules it out."""

    pairs: Int[np.ndarray, "rules 2"]
    weight: Float[np.ndarray, " rules"]
    features: tuple[str, ...] = static()

    def table(self) -> dict[str, list]:
        first, second = (column(self.pairs[..., side], self.features) for side in (0, 1))
        return {"feature": first, "other": second, "weight": column(self.weight)}


def store(
    key: PRNGKeyArray,
    items: Any,
    *,
    hidden: int | None = None,
    names: Sequence[Any] | None = None,
    features: Sequence[Any] | None = None,
) -> Items:
    """Make each item a stable pattern of a Hopfield network.

    Args:
        key: Draws the hidden codes.
        items: A dict from each name to its features, as a list or as a dict such as
            `{"flies": True, "legs": 2}`. Or a DataFrame, or a row of 0 and 1 for each item. A
            key or column whose values are all 0 and 1, or "yes" and "no", is one feature.
        hidden: Units for micro-features that have no name; by default 8 for each item, and at
            least 256. With 0 only the features are left, and the memory confabulates freely.
        names: The names of the rows of an array; by default their numbers.
        features: The names of its columns.

    Example:
        >>> store(key, {"bat": ["flies", "fur"], "hen": {"legs": 2}})
        item  features
        bat   flies, fur
        hen   legs=2
    """
    if isinstance(items, Mapping) or (hasattr(items, "columns") and names is features is None):
        if names is not None or features is not None:
            raise InputError("names and features label an array; a dict of items has its own")
        said = naming.table("items", items)
        names, features = list(said), list(dict.fromkeys(f for row in said.values() for f in row))
        if not features:
            raise InputError("items must hold at least one item with a feature")
        items = naming.marks("feature", list(naming.present("items", said).values()), features)
    rows, columns = states.check_patterns(items, "items").shape
    labels = _labels("names", names, rows), _labels("features", features, columns)
    return Items(landscapes.store(key, items, hidden), *labels)


def rules(memory: Items, feature: str | None = None, *, count: int = 10) -> Rules:
    """The strongest weights between features, or between one `feature` and the others.

    That one value of a key rules out its others, as "legs=2" does "legs=4", is left out.
    """
    size = len(check_memory(memory).features)
    pairs = np.stack(np.triu_indices(size, 1), -1)
    if feature is not None:
        (place,) = naming.places("feature", [feature], memory.features)
        pairs = np.array([(place, other) for other in range(size) if other != place], int)
    first, second = pairs.reshape(-1, 2).T
    weight = -np.asarray(checks.concrete("memory", memory.landscape.penalties))[first, second]
    keys = np.array([name.rpartition("=")[0] for name in memory.features])
    obvious = (keys[first] == keys[second]) & (keys[first] != "") & (weight < 0)
    order = np.argsort(-np.abs(weight), kind="stable")
    strongest = order[~obvious[order]][: checks.count("count", count)]
    return Rules(pairs.reshape(-1, 2)[strongest], weight[strongest], memory.features)


def check_memory(memory: Any) -> Items:
    """Accept one."""
    return checks.made("memory", memory, Items, "inference.store", lambda x: x.landscape.mean)


def listed(state: ArrayLike, features: Sequence[str]) -> list[str]:
    """The features that are on in each state, as text."""
    rows = np.asarray(state)[..., : len(features)].reshape(-1, len(features))
    return [", ".join(column(np.flatnonzero(row), features)) for row in rows]


def _labels(what: str, names: Sequence[Any] | None, count: int) -> tuple[str, ...]:
    labels = distinct(what, range(count) if names is None else names)
    if len(labels) != count:
        raise InputError(f"{what} has {len(labels)} entries, but the array has {count}")
    return labels


def _is_numeric(values: Any) -> bool:
    while isinstance(values, list | tuple) and values:
        values = values[0]
    kind = getattr(getattr(values, "dtype", None), "kind", "")
    return isinstance(values, int | float) or (hasattr(values, "dtype") and kind not in ("U", "O"))
