"""Three ways to hold a red triangle and a green square without seeing a red square."""

from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from jaxtyping import Array, PRNGKeyArray

from jaxdr import coding, resonator, vsa
from jaxdr.lab.trials import SIZE, Count, study

CODES = ["a unit for each feature", "a unit for each conjunction", "binding"]


def _theory(features: int, values: int, dim: int) -> dict[str, list[int]]:
    grids = coding.separate(values, features), coding.cells(values, features)
    return {"units": [*(grid.units for grid in grids), dim]}


@study(
    gaussian=("likeness_to_features",),
    ranges={"search_share": SIZE},
    axes=dict.fromkeys(["ghosts", "units"], ("code",)),
    labels={"code": CODES},
    theory=_theory,
)
def trial(
    key: PRNGKeyArray,
    features: Annotated[int, pydantic.Field(ge=2, le=6)],
    values: Annotated[int, pydantic.Field(ge=2, lt=2**31)] = 6,
    dim: Count = 1024,
) -> dict[str, Array]:
    """Encode two objects that differ in every feature, and count false combinations.

    In the bound code a combination is seen if it is half as similar to the scene as a true one.
    `search_share` is the resonator's comparisons with codebook items, over all the conjunctions.
    """
    object_key, book_key, search_key = jax.random.split(key, 3)
    every = jnp.tile(jnp.arange(values), (features, 1)).T
    objects = jax.random.permutation(object_key, every, 0, independent=True)[:2]
    grids = coding.separate(values, features), coding.cells(values, features)
    local = [coding.ghosts(grid, (objects + 0.5) / values).count for grid in grids]

    space = vsa.MAP(dim)
    books = space.random(book_key, (features, values))
    bound = resonator.compose(space, books, objects)
    owners = np.indices((2,) * features).reshape(features, -1).T[1:-1]
    false = resonator.compose(space, books, objects[owners, np.arange(features)])
    scene = space.bundle(bound)
    seen = space.similarity(scene, false) > space.similarity(scene, bound).mean() / 2
    found = resonator.factorize(search_key, space, books, bound[0])
    own = books[np.arange(features), objects[0]]
    return {
        "ghosts": jnp.stack([*local, seen.sum()]),
        "likeness_to_features": jnp.abs(space.similarity(bound[0], own)).mean(),
        "factorized": (found.indices == objects[0]).all(),
        "search_share": found.steps * float(features * values) / float(values) ** features,
    }
