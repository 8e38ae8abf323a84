"""Arrays that are known to hold a space's random vectors, because they were just drawn.

Under `jit` that cannot be read from their values, and knowing it spares the compiling of the tests
for other kinds of codebook.
"""

import weakref
from collections.abc import Hashable
from typing import Any

from jaxtyping import Array

_arrays = weakref.WeakValueDictionary[tuple, Array]()


def mark(space: Hashable, vectors: Array) -> Array:
    """Note that these vectors were drawn at random, and return them."""
    _arrays[space, id(vectors)] = vectors
    return vectors


def is_marked(space: Hashable, vectors: Any) -> bool:
    """Whether this very array was given to `mark`."""
    return (space, id(vectors)) in _arrays
