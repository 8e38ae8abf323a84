"""Full binary trees in vectors of one length: learned codes against designed ones."""

import functools
import itertools
from collections.abc import Callable
from typing import Annotated

import jax
import jax.numpy as jnp
import pydantic
from jaxtyping import Array, Int, PRNGKeyArray

from jaxdr import vsa
from jaxdr.core import InputError
from jaxdr.core.names import choose
from jaxdr.lab.trials import Count, study
from jaxdr.networks import raam

Leaves = Int[Array, "trees leaves"]

TAUGHT, BATCH, TESTED = 512, 16, 128


def _forest(leaves: Leaves, words: int) -> raam.Trees:
    """Full trees with these leaves. Shapes must be concrete, so blanks are filled in."""
    blanks = [*map(str, range(leaves.size))]
    nodes: list = blanks
    while len(nodes) > len(leaves):
        nodes = list(zip(nodes[::2], nodes[1::2], strict=True))
    forest = raam.trees(nodes, blanks).batched(BATCH)
    return forest.reworded(leaves.ravel(), [*map(str, range(words))])


def _learned(
    rule: raam.Rule, key: Array, leaves: Leaves, dim: int, words: int, epochs: int
) -> Array:
    keys, width = jax.random.split(key), leaves.shape[1]
    taught = _forest(jax.random.randint(keys[0], (TAUGHT, width), 0, words), words)
    model = raam.train(keys[1], taught, dim, rule=rule, epochs=epochs).model
    codes = raam.encode(model, _forest(leaves, words))
    # Breadth first, a full tree ends with its leaves. A wrong shape moves them, and they are lost.
    return raam.decode(model, codes, max_nodes=width - 1).symbols[:, -width:]


def _designed(
    space: vsa.Space, branches: Array, items: Array, leaves: Leaves, cancel: bool = False
) -> Array:
    """Encode, then read every leaf by its path: on its own, or cancelling the others' noise."""
    depth = leaves.shape[1].bit_length() - 1
    paths = list(itertools.product(range(2), repeat=depth))
    codes = vsa.trees.encode(space, branches, paths, items[leaves])
    if cancel:
        return vsa.trees.decode(space, branches, items, tree=codes, depth=depth).match.index[
            :, -len(paths) :
        ]
    read = jnp.stack([vsa.trees.query(space, codes, branches, path) for path in paths], 1)
    return space.similarity(read, items).argmax(-1)


def _hrr(cancel: bool, key: Array, leaves: Leaves, dim: int, words: int, epochs: int) -> Array:
    """Unitary vectors, which unbind exactly at any depth."""
    space = vsa.HRR(dim)
    vectors = space.unitary(space.random(key, 2 + words))
    return _designed(space, vectors[:2], vectors[2:], leaves, cancel)


def _tensor(key: Array, leaves: Leaves, dim: int, words: int, epochs: int) -> Array:
    """Each level doubles the length, so each leaf gets dim / 2^depth numbers."""
    if dim < leaves.shape[1]:
        raise InputError(f"a tensor product of {leaves.shape[1]} leaves does not fit in dim {dim}")
    space = vsa.TensorProduct(dim // leaves.shape[1], role_dim=2)
    # Unit vectors of one number are all +1 or -1; their rounding errors must not tell them apart.
    return _designed(space, jnp.eye(2), space.random(key, words).round(4), leaves)


METHODS: dict[str, Callable[[Array, Leaves, int, int, int], Array]] = {
    "raam": functools.partial(_learned, raam.THROUGH_STRUCTURE),
    "raam-moving-target": functools.partial(_learned, raam.MOVING_TARGET),
    "hrr": functools.partial(_hrr, False),
    "hrr-cancelling": functools.partial(_hrr, True),
    "tensor-product": _tensor,
}


@study(
    methods=("method", "epochs"),
    axes={"leaves_right": ("tree", "leaf"), "trees_right": ("tree",)},
    samples=("tree", "leaf"),
    theory=lambda words: {"chance": 1 / words},
    batch_size=2,
)
def trial(
    key: PRNGKeyArray,
    method: str,
    depth: Annotated[int, pydantic.Field(ge=1, le=8)],
    dim: Count = 32,
    words: Count = 8,
    epochs: Count = 60,
) -> dict[str, Array]:
    """Encode random trees and read their leaves back. A RAAM first trains on 512 other draws."""
    tree_key, method_key = jax.random.split(key)
    leaves = jax.random.randint(tree_key, (TESTED, 2**depth), 0, words)
    right = choose("method", method, METHODS)(method_key, leaves, dim, words, epochs) == leaves
    return {"leaves_right": right, "trees_right": right.all(1)}
