"""Facts and types as people write them, and the parts of which each name's pattern consists."""

import graphlib
import numbers
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxdr.core import ArrayLike, InputError, checks
from jaxdr.core.names import Rows, distinct
from jaxdr.networks import naming

MAX_PARTS = 4096
ROLES = ("agent", "relationship", "patient")

Fact = tuple[str, str, str]


class Lexicon(NamedTuple):
    """Every name, and what its pattern is made of.

    Attributes:
        names: Instances, types and relationships alike.
        parts: A sub-pattern for each name, and one for each element of the vectors.
        shares: How much of each part a name has: 1 of its own and of each of its types'. For a
            name without instances, its own part weighs at least as much as all the others.
        links: Which names are given as types of which.
        lineage: The same with the types of types, and with each name as its own.
    """

    names: tuple[str, ...]
    parts: tuple[str, ...]
    shares: np.ndarray
    links: np.ndarray
    lineage: np.ndarray

    def groups(self) -> np.ndarray:
        """A group of units for each part, such that no name has two parts in one group."""
        has = (self.shares != 0).astype(np.float32)
        together, groups = has.T @ has > 0, np.full(len(self.parts), -1)
        for part in np.argsort(-has.sum(0), kind="stable"):
            taken = groups[together[part] & (groups >= 0)]
            groups[part] = np.bincount(taken, minlength=len(self.parts) + 1).argmin()
        return groups


def lexicon(types: Any, vectors: Mapping[str, ArrayLike] | None, facts: Iterable[Fact]) -> Lexicon:
    """Gather the names. Each inherits the parts of its types, and of theirs in turn."""
    above = naming.present("types", {} if types is None else types)
    own = _vectors(vectors)
    mentioned = [*above, *(t for row in above.values() for t in row), *own]
    names = tuple(dict.fromkeys([*mentioned, *(name for fact in facts for name in fact)]))
    elements = max(map(len, own.values()), default=0)
    parts = (*names, *(f"element {i}" for i in range(elements)))
    if not 0 < len(parts) <= MAX_PARTS:
        raise InputError(f"there must be 1 to {MAX_PARTS:,} names and elements, not {len(parts):,}")
    links = naming.marks("type", [above.get(name, ()) for name in names], names)
    index = Rows("name", names)
    lineage = np.eye(len(names), dtype=bool)
    for name in _general_first(above):
        lineage[index[name]] |= lineage[links[index[name]] > 0].any(0)
    shares = np.pad(lineage.astype(np.float32), ((0, 0), (0, elements)))
    instances = np.flatnonzero(~links.any(0))
    shares[instances, instances] = _own_shares(lineage[instances], links[instances])
    if own:
        # A vector stands in for the name's own part.
        places = naming.places("name", own, names)
        shares[:, len(names) :] = lineage[:, places] @ np.stack(list(own.values()))
        shares[:, places] = 0
    return Lexicon(names, parts, shares, links, lineage)


def read_facts(facts: Any) -> dict[Fact, float]:
    """The truth of each fact, from 0 to 1."""
    if isinstance(facts, Mapping):
        rows = [(*_row(fact, 3), truth) for fact, truth in facts.items()]
    else:
        rows = [_row(fact, 3, 4) for fact in several(facts)[0]]
    found: dict[Fact, float] = {}
    for agent, relationship, patient, *rest in rows:
        fact, truth = (str(agent), str(relationship), str(patient)), rest[0] if rest else True
        if any(map(naming.is_missing, (agent, relationship, patient))):
            raise InputError(f"the fact {fact} lacks a name")
        if not isinstance(truth, numbers.Real | np.bool_) or not 0 <= float(truth) <= 1:
            raise InputError(f"{fact} must be True, False or a probability, not {truth!r}")
        if found.setdefault(fact, float(truth)) != float(truth):
            raise InputError(f"{fact} is given twice, with different truths")
    return found


def read_triples(triples: Any, names: tuple[str, ...], blanks: int) -> np.ndarray:
    """One triple or a list of them as places in `names`, with -1 for each None."""
    rows, single = several(triples)
    flat = [name for row in rows for name in _row(row, 3)]
    blank = np.array([name is None for name in flat], bool)
    if (wrong := blank.reshape(-1, 3).sum(-1) != blanks).any():
        wanted = "None in exactly one place" if blanks else "three names"
        raise InputError(f"{tuple(rows[wrong.argmax()])} must have {wanted}")
    places = np.full(len(flat), -1, np.int32)
    places[~blank] = naming.places("name", (name for name in flat if name is not None), names)
    return places if single else places.reshape(-1, 3)


def several(facts: Any) -> tuple[list, bool]:
    """One fact or many as a list, and whether it was one."""
    if isinstance(facts, str) or not np.iterable(facts):
        raise InputError(f"a fact is a tuple (agent, relationship, patient), not {facts!r}")
    rows = sorted(facts, key=str) if isinstance(facts, set | frozenset) else list(facts)
    single = bool(rows) and (isinstance(rows[0], str) or not np.iterable(rows[0]))
    return [rows] if single else rows, single


def _row(fact: Any, *lengths: int) -> tuple:
    row = tuple(fact) if np.iterable(fact) and not isinstance(fact, str | Mapping) else ()
    if len(row) not in lengths:
        raise InputError(f"a fact is a tuple (agent, relationship, patient), not {fact!r}")
    return row


def _own_shares(lineage: np.ndarray, links: np.ndarray) -> np.ndarray:
    """Large enough that what is known of many relatives seldom outranks an instance's own facts."""
    inherited, relatives = lineage.sum(-1) - 1, (links * links.sum(0)).max(-1)
    return np.sqrt(np.maximum(inherited * np.maximum(np.sqrt(relatives) / 2, 1), 1))


def _general_first(above: Mapping[str, list[str]]) -> list[str]:
    try:
        return list(graphlib.TopologicalSorter(above).static_order())
    except graphlib.CycleError as error:
        raise InputError(f"types go in a circle: {' < '.join(error.args[1][::-1])}") from None


def _vectors(vectors: Any) -> dict[str, np.ndarray]:
    if vectors is None:
        return {}
    if not isinstance(vectors, Mapping):
        raise InputError("vectors must be a dict; for an array, pass dict(zip(names, rows))")
    found: dict[str, np.ndarray] = {}
    for name, given in zip(distinct("vectors", vectors), vectors.values(), strict=True):
        vector = np.asarray(checks.array(f"the vector of {name}", given), float)
        checks.finite(f"the vector of {name}", vector)
        shape = next(iter(found.values()), vector).shape
        if vector.ndim != 1 or vector.shape != shape or not vector.any():
            raise InputError(f"the vector of {name} must be one row like the others, and not all 0")
        found[name] = vector / np.linalg.norm(vector)
    return found
