"""What a resonator method is: how one factor's estimate follows from the others."""

import abc
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from jaxtyping import Array, PyTree

from jaxdr.resonator.algebra import Algebra


class Size(NamedTuple):
    """The size of a problem, from which settings follow.

    Attributes:
        dim: Real numbers in a vector; a phasor has two.
        items: The number of items in each codebook.
    """

    dim: int
    items: tuple[int, ...]

    @property
    def search_space(self) -> int:
        """The number of combinations."""
        return math.prod(self.items)

    @property
    def room(self) -> float:
        """How many items each estimate can superpose before crosstalk matches the signal."""
        return self.dim ** (1 / max(len(self.items) - 1, 1))


class Layer(NamedTuple):
    """One factor of a network.

    Attributes:
        book: Its codebook, as the algebra prepared it.
        start: Its first estimate, and its memory: whatever else it keeps between sweeps.
        update: `(query, other estimates, memory, seed) -> (estimate, memory, scores)`.
        overlaps: `estimate -> its dot product with each item`, for a method that comes to rest
            with estimates in a form of its own.
        favourite: `memory -> the item that weighs most in the estimate`, for a method in which that
            need not be the item with the best score.
    """

    book: Any
    start: tuple[Array, PyTree]
    update: Callable[[Any, Sequence[Array], PyTree, Array], tuple[Array, PyTree, Array]]
    overlaps: Callable[[Array], Array] | None = None
    favourite: Callable[[PyTree], Array] | None = None


class Method(abc.ABC):
    """A rule for updating one factor. Methods are pytrees, so their numbers can be traced.

    Attributes:
        searches: True if the network never comes to rest, and ends once its best guess binds to
            the query. False if it ends at a fixed point or in a cycle.
        checked: Whether a final check improves the network's guess. A published method has none.
        lanes: Queries that one CPU core advances together.
        ranges: The least and the greatest value of each setting.
        synchronous: Whether all factors are updated from the estimates of the last sweep.
    """

    searches: ClassVar[bool] = True
    checked: ClassVar[bool] = False
    lanes: ClassVar[int] = 32
    ranges: ClassVar[Mapping[str, tuple[float, float]]] = {}
    synchronous: bool = False

    @abc.abstractmethod
    def layer(self, algebra: Algebra, vectors: Array, size: Size) -> Layer:
        """Set up the factor whose codebook, as signs or phasors, is `vectors`."""
