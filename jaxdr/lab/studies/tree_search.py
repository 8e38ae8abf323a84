"""How often random trees are searched and decoded right, with fresh vectors in every trial."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxdr import vsa
from jaxdr.lab.trials import Count, study
from jaxdr.resonator.trees import decode, find, random_paths
from jaxdr.vsa.trees import encode


@study(
    methods=("method", "levels", "max_steps"),
    axes={"whole": ("tree",), "located": ("tree",), "steps": ("tree",)},
    samples=("tree",),
    traceable=False,
)
def trial(
    key: PRNGKeyArray,
    dim: Count,
    depth: Count = 6,
    leaves: Count = 16,
    symbols: Count = 100,
    normalized: bool = False,
    space: str = "map",
    levels: Count | None = None,
    method: str = "self-inhibition",
    max_steps: Count | None = None,
    trees: Count = 32,
) -> dict[str, np.ndarray]:
    """Decode binary trees: `whole` needs every leaf and no other, `located` one leaf's path."""
    vector_key, shape_key, symbol_key, tie_key, search_key = jax.random.split(key, 5)
    algebra = vsa.space_named(space, dim)
    branches, items = jnp.split(algebra.random(vector_key, 2 + symbols), [2])
    shapes = [random_paths(each, depth, leaves) for each in jax.random.split(shape_key, trees)]
    chosen = np.asarray(jax.random.randint(symbol_key, (trees, leaves), 0, symbols))
    truth = [dict(zip(*tree, strict=True)) for tree in zip(shapes, chosen.tolist(), strict=True)]
    vectors = jnp.stack(
        [encode(algebra, branches, [*t], items[np.array([*t.values()])]) for t in truth]
    )
    if normalized:
        vectors = algebra.normalize(vectors, tie_key).astype(vectors.dtype)

    options: dict = {"depth": depth, "levels": levels, "method": method, "max_steps": max_steps}
    decoded = decode(
        search_key, algebra, branches, items, tree=vectors, max_leaves=2 * leaves, **options
    )
    sought = chosen[np.arange(trees), np.arange(trees) % leaves]
    place = find(search_key, algebra, vectors, branches, items[sought], **options)
    paths = (tuple(b for b in path if b >= 0) for path in place.path.tolist())
    held = [tree.get(path) for tree, path in zip(truth, paths, strict=True)]
    return {
        "whole": np.array([decoded.as_dict(i) == tree for i, tree in enumerate(truth)]),
        "located": np.asarray(place.found) & (np.array(held) == sought),
        "steps": np.asarray(decoded.steps),
    }
