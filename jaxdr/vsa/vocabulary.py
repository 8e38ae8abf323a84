"""Named vectors, for work by hand: symbols go in and labels come out."""

import functools
import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, PRNGKeyArray, Shaped

from jaxdr.core import InputError, checks, pytree, static
from jaxdr.core.names import Rows, distinct
from jaxdr.vsa import records, sequences, sets
from jaxdr.vsa.nearest import Codebook, Match, cleanup, prepare, top_k
from jaxdr.vsa.space import Space, Vectors


class Label(NamedTuple):
    """What a vector is recognized as.

    Attributes:
        name: The symbol, or None if nothing matches beyond chance.
        similarity: That of the nearest symbol.
        margin: Its lead over the next.
        nearest: The nearest symbol, even if it does not match.
    """

    name: str | None
    similarity: float
    margin: float
    nearest: str

    def __bool__(self) -> bool:
        return self.name is not None

    def __repr__(self) -> str:
        figures = f"similarity {self.similarity:.2f}, margin {self.margin:.2f}"
        return f"{self.name!r} ({figures})" if self else f"absent (best {figures})"


@pytree
class Vocabulary:
    """Symbols and their vectors. It never changes; `extended` and `without` make new ones.

    Example:
        >>> words = Vocabulary.random(key, vsa.MAP(1024), ["hue", "red", "size"])
        >>> apple = words.record({"hue": "red"})
        >>> words.lookup(words.space.unbind(apple, words["hue"])).name
        'red'
        >>> words.lookup(words.space.unbind(apple, words["size"])).name is None
        True
    """

    space: Space
    names: tuple[str, ...] = static()
    vectors: Shaped[Array, "names dim"]

    def __init__(
        self, space: Space, names: Iterable[str], vectors: Shaped[ArrayLike, "names dim"]
    ) -> None:
        """Name vectors of your own, which are used as given."""
        names, vectors = _distinct(names), jnp.array(space.check_codebook("vectors", vectors))
        vars(self).update(space=space, names=names, vectors=vectors)
        if len(self.names) != len(self.vectors):
            raise InputError(f"there are {len(self.names)} names but {len(self.vectors)} vectors")

    @classmethod
    def random(cls, key: PRNGKeyArray, space: Space, names: Iterable[str]) -> "Vocabulary":
        """Draw a vector for each name. It depends on the key and that name, not on the others."""
        names = _distinct(names)
        digests = b"".join(hashlib.sha256(name.encode()).digest()[:8] for name in names)
        words = np.frombuffer(digests, "<u4").reshape(-1, 2)
        return cls(space, names, _draw(checks.key(key), space, words))

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __repr__(self) -> str:
        shown = ", ".join(map(repr, self.names[:8])) + (", ..." if len(self) > 8 else "")
        return f"Vocabulary({self.space}, {len(self):,} names: {shown})"

    def __getitem__(self, names: str | Iterable[str]) -> Vectors:
        """The vector of a name, or a stack of those of several."""
        if isinstance(names, str) or not isinstance(names, Iterable):
            return self.vectors[self.index(names)]
        return self.vectors[np.array([self.index(name) for name in names], np.int32)]

    def index(self, name: str) -> int:
        """The row of a name in `vectors`."""
        return self._places[name]

    def extended(self, more: "Mapping[str, Vectors] | Vocabulary") -> "Vocabulary":
        """A vocabulary with further names, such as those of structures."""
        rows = [self.space.check(f"the vector of {name!r}", more[name]) for name in more]
        if any(row.shape != self.vectors.shape[1:] for row in rows):
            raise InputError(f"each name needs one vector, of shape {self.vectors.shape[1:]}")
        return Vocabulary(self.space, [*self, *more], jnp.vstack([self.vectors, *rows]))

    def without(self, *names: str) -> "Vocabulary":
        """A vocabulary that lacks these names."""
        gone = set(map(self.index, names))
        kept = [name for place, name in enumerate(self) if place not in gone]
        return Vocabulary(self.space, kept, self[kept])

    def lookup(self, queries: Vectors, *, false_alarm: float = 1e-6) -> Any:
        """The `Label` of a vector, or nested lists of them for a batch."""
        return self._labels(cleanup(self.space, self._book, queries, false_alarm=false_alarm))

    def top(self, queries: Vectors, k: int = 5, *, false_alarm: float = 1e-6) -> list[Any]:
        """The labels of the `k` nearest symbols, the nearest first."""
        k = min(checks.count("k", k), len(self))
        return self._labels(top_k(self.space, self._book, queries, k, false_alarm=false_alarm))

    def set(self, names: Iterable[str]) -> Vectors:
        """The set of these symbols."""
        return sets.encode(self.space, self[list(names)])

    def sequence(self, names: Iterable[str]) -> Vectors:
        """The sequence of these symbols; of a string, that of its characters."""
        return sequences.encode(self.space, self[list(names)])

    def record(self, fields: Mapping[str, str | Vectors]) -> Vectors:
        """The record in which each key holds a symbol, or a vector such as another record."""
        values = [self[v] if isinstance(v, str) else v for v in fields.values()]
        terms = map(self.space.bind, values, self[list(fields)])
        return self.space.add(*terms) if fields else self.space.zero()

    def read_set(self, bundle: Vectors) -> list[str]:
        """The members of one set."""
        found = sets.decode(self.space, self.vectors, bundle=self._one(bundle)).found
        return [self.names[place] for place in np.flatnonzero(found)]

    def read_sequence(self, sequence: Vectors, length: int) -> list[Label]:
        """The first `length` symbols of one sequence."""
        return self._labels(
            sequences.decode(self.space, self.vectors, sequence=self._one(sequence), length=length)
        )

    def read_record(self, record: Vectors, keys: Sequence[str]) -> dict[str, Label]:
        """The values of these keys in one record."""
        match = records.decode(self.space, self[list(keys)], self.vectors, record=self._one(record))
        return dict(zip(keys, self._labels(match), strict=True))

    @property
    def _as_codebook(self) -> Vectors:
        return self.vectors

    @functools.cached_property
    def _places(self) -> Rows:
        return Rows("name", self.names)

    @functools.cached_property
    def _book(self) -> Codebook:
        return prepare(self.space, self.vectors)

    def _one(self, vector: Any) -> Any:
        vector = self.space.check("the vector", vector)
        if vector.ndim != 1:
            raise InputError(f"give one vector, not an array of shape {vector.shape}")
        return vector

    def _labels(self, match: Match) -> Any:
        def label(index: Any, similarity: Any, margin: Any, found: Any) -> Any:
            if isinstance(index, list):
                return list(map(label, index, similarity, margin, found))
            name = self.names[index]
            return Label(name if found else None, similarity, margin, name)

        return label(*(field.tolist() for field in match))


def _distinct(names: Iterable[str]) -> tuple[str, ...]:
    if isinstance(names, str):
        raise InputError("names must be a list of strings; for characters use list(text)")
    names = tuple(names)
    for name in (name for name in names if not isinstance(name, str)):
        raise InputError(f"a name must be a string, not {name!r}")
    return distinct("the names", names)


@jax.jit(static_argnums=1)
def _draw(key: PRNGKeyArray, space: Space, digests: Array) -> Vectors:
    def one(digest: Array) -> Vectors:
        return space.random(jax.random.fold_in(jax.random.fold_in(key, digest[0]), digest[1]))

    return jax.vmap(one)(digests)
