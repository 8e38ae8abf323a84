"""The route for signs and bits without noise: a system of linear equations over GF(2)."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool

from jaxdr._batching import pausable
from jaxdr._kernels import exhaustive
from jaxdr.core import driver
from jaxdr.resonator import arguments
from jaxdr.resonator.arguments import Setup
from jaxdr.resonator.verdict import Factorization, decided
from jaxdr.vsa.space import Vectors


@pausable
def solve(queries: Vectors, setup: Setup) -> driver.Loop:
    """Reduce the codebooks once, and solve for every query."""
    space, books, items = setup.space, setup.books, arguments.items(setup.books)
    owners = np.repeat(np.eye(len(items), dtype=bool), items, 0)
    # The last equations say that an odd number of items comes from each codebook.
    rows = jnp.hstack([space.embed(jnp.concatenate([*books])) < 0, owners])
    targets = jnp.hstack([space.embed(queries) < 0, jnp.ones((len(queries), len(items)), bool)])
    loop = exhaustive.reduce(rows)

    def finish(state: Any) -> Factorization:
        pivots, recipes = loop.finish(state)
        chosen = _times(targets[:, pivots], recipes)
        parts = jnp.split(chosen, np.cumsum(items[:-1], dtype=int), axis=1)
        indices = jnp.stack([part.argmax(1).astype(jnp.int32) for part in parts], 1)
        solved = (_times(chosen, rows) == targets).all(1)
        single = chosen.sum(1) == len(items)
        result = decided(setup, queries, indices, single | ~solved)
        return result._replace(found=result.found & solved)

    return loop._replace(finish=finish)


def _times(a: Bool[Array, "rows inner"], b: Bool[Array, "inner columns"]) -> Array:
    sums = jnp.dot(a.astype(jnp.int8), b.astype(jnp.int8), preferred_element_type=jnp.int32)
    return sums & 1 == 1
