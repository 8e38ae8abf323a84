"""Trees: the bundle of their leaves, each bound to the branches on the way to it.

A leaf is `bind(value, protect(branches[path[0]], 0), protect(branches[path[1]], 1), ...)`.
"""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Shaped

from jaxdr.core import InputError, checks, printing
from jaxdr.vsa import cancellation
from jaxdr.vsa.cancellation import MAX_STEPS, Layout, codebook_first
from jaxdr.vsa.indexing import indices_below
from jaxdr.vsa.nearest import Match
from jaxdr.vsa.space import Space, Vectors
from jaxdr.vsa.tensor import TensorProduct

__all__ = ["Leaves", "decode", "encode", "query"]


Path = Sequence[int]
Branches = Shaped[Array, "arity dim"]

MAX_DEPTH = 256
MAX_PATHS = 2**14


@printing.readable()
class Leaves(NamedTuple):
    """What a tree holds at each of `paths`: `match` has a last axis for them."""

    paths: tuple[tuple[int, ...], ...]
    match: Match

    def as_dict(self) -> dict[tuple[int, ...], int]:
        """The index of the item at each path where one was found, for a single tree."""
        if self.match.index.ndim != 1:
            raise InputError("as_dict is for a single tree; for a batch use paths and match")
        rows = zip(self.paths, self.match.index.tolist(), self.match.found.tolist(), strict=True)
        return {path: index for path, index, found in rows if found}


jax.tree_util.register_pytree_node(
    Leaves, lambda x: ((x.match,), x.paths), lambda paths, x: Leaves(paths, *x)
)


def encode(
    space: Space, branches: Branches, paths: Sequence[Path], leaves: Shaped[Array, "... leaves dim"]
) -> Vectors:
    """The tree with a leaf at the end of each path.

    Args:
        space: The space of the vectors. With tensor products, all paths have one length.
        branches: A vector for each child of a node: two for left and right.
        paths: For each leaf, the branches taken from the root, as indices.
        leaves: The vector at each leaf.

    Returns:
        The bundle of the leaves, each bound to the branches on its path.

    Example:
        >>> space = vsa.MAP(256)
        >>> items = space.random(key, 8)
        >>> encode(space, items[:2], [(0,), (1, 0), (1, 1)], items[2:5]).shape
        (256,)
    """
    branches = space.check_codebook("branches", branches)
    leaves = space.check_stack("leaves", leaves)
    if len(paths) != leaves.shape[-2]:
        raise InputError(f"there are {len(paths)} paths but {leaves.shape[-2]} leaves")
    if len(set(map(len, paths))) > 1 and isinstance(space, TensorProduct):
        raise InputError("with tensor products all paths must have the same length")
    return _write(space, (branches, _padded(paths, len(branches))), leaves)


def query(space: Space, tree: Vectors, branches: Branches, path: Path) -> Vectors:
    """A noisy copy of the leaf at the end of a path."""
    branches = space.check_codebook("branches", branches)
    slots = branches, _padded([path], len(branches))
    return _read(space, slots, space.check("tree", tree))[..., 0, :]


@codebook_first("tree")
def decode(
    space: Space,
    branches: Branches,
    codebook: Shaped[Array, "items dim"],
    tree: Vectors,
    depth: int,
    *,
    max_steps: int = MAX_STEPS,
    false_alarm: float = 1e-6,
) -> Leaves:
    """Find all the leaves down to `depth`, cancelling interference.

    It reads every path, of which there may be `MAX_PATHS`. `resonator.trees` finds the leaves of
    deeper trees by factorization.

    Args:
        space: The space of the vectors.
        branches: A vector for each child of a node.
        codebook: The possible leaves.
        tree: Shape (..., dim). A batch of rows is passed by name.
        depth: The length of the longest path.
        max_steps: The most rounds of cancellation; 0 gives the plain readout.
        false_alarm: The largest probability that something is found by chance.

    Returns:
        Every path with its `Match`; `as_dict` gives the leaves that were found.

    Example:
        >>> space = vsa.MAP(256)
        >>> branches, items = space.random(key, 2), space.random(jax.random.key(1), 9)
        >>> tree = encode(space, branches, [(0,), (1, 0), (1, 1)], items[4:7])
        >>> decode(space, branches, items, tree, depth=3).as_dict()
        {(0,): 4, (1, 0): 5, (1, 1): 6}
    """
    branches = space.check_codebook("branches", branches)
    depth, arity = checks.count("depth", depth, most=MAX_DEPTH), len(branches)
    lengths = [depth] if isinstance(space, TensorProduct) else range(depth + 1)
    if sum(arity**length for length in lengths) > MAX_PATHS:
        raise InputError(
            f"depth {depth} with {arity} branches makes more than {MAX_PATHS:,} paths; "
            "resonator.trees decodes deep trees"
        )
    paths = tuple(path for n in lengths for path in itertools.product(range(arity), repeat=n))
    table = _padded(paths, arity)
    match = cancellation.decode(
        space, _LAYOUT, (branches, table), space.check("tree", tree), codebook,
        exclusive=True, max_steps=max_steps, false_alarm=false_alarm, together=True,
        keys={"branches": branches},
    )  # fmt: skip
    return Leaves(paths, match)


def _padded(paths: Any, arity: int) -> np.ndarray:
    """Paths as rows of equal length, with -1 after the end."""
    depth = checks.count("the length of a path", max(map(len, paths), default=0), 0, MAX_DEPTH)
    steps = indices_below("a path", [branch for path in paths for branch in path], arity)
    table = np.full((len(paths), depth), -1, np.int32)
    table[np.arange(depth) < np.array([len(path) for path in paths])[:, None]] = steps
    return table


@jax.jit(static_argnums=0)
def _write(space: Space, slots: tuple[Branches, Array], leaves: Vectors) -> Vectors:
    _, paths = slots
    for depth in range(paths.shape[1]):
        moved = space.bind(leaves, _key(space, slots, depth))
        leaves = _where_going(paths[:, depth], moved, leaves)
    return space.bundle(leaves)


@jax.jit(static_argnums=0)
def _read(space: Space, slots: tuple[Branches, Array], tree: Vectors) -> Vectors:
    _, paths = slots
    leaves = jnp.broadcast_to(tree[..., None, :], (*tree.shape[:-1], len(paths), tree.shape[-1]))
    for depth in reversed(range(paths.shape[1])):
        moved = space.unbind(leaves, _key(space, slots, depth))
        leaves = _where_going(paths[:, depth], moved, leaves)
    return leaves


def _key(space: Space, slots: tuple[Branches, Array], depth: int) -> Vectors:
    branches, paths = slots
    return space.protect(branches, depth)[paths[:, depth]]


def _where_going(branch: Array, moved: Vectors, ended: Vectors) -> Vectors:
    same = moved.shape[-1] == ended.shape[-1]
    return jnp.where(branch[:, None] >= 0, moved, ended) if same else moved


_LAYOUT = Layout(_write, _read)
