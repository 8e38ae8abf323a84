"""Search trees by factorization, without reading every path.

The trees are those of `vsa.trees.encode`. A leaf is the product of its symbol and one vector for
each level: a branch, or the identity once the path has ended. So a path is a factorization, and a
tree is a superposition of them.

References:
    Frady, Kent, Olshausen and Sommer (2020), Resonator networks, 1.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

from jaxdr.core import InputError, checks, noise, printing
from jaxdr.core.gradients import no_gradient
from jaxdr.resonator import answer, arguments, solve, superposition
from jaxdr.resonator.method import Method
from jaxdr.vsa import chance
from jaxdr.vsa.algebra import broadcast
from jaxdr.vsa.cancellation import codebook_first
from jaxdr.vsa.space import Space, Vectors, mark_drawn
from jaxdr.vsa.trees import MAX_DEPTH, MAX_PATHS, Branches

# By default a factor takes as many levels as keep its codebook within this many paths.
_USUAL_PATHS = 512


@printing.readable()
class Location(NamedTuple):
    """Where each leaf is.

    Attributes:
        path: The best guess for the branches from the root, with -1 after the last.
        similarity: The similarity of the tree to the leaf at that path.
        found: Whether that is beyond chance for so many paths.
        steps: Rounds or sweeps.
        status: How the loop ended, as a `Status`.
    """

    path: Int[Array, "... depth"]
    similarity: Float[Array, "..."]
    found: Bool[Array, "..."]
    steps: Int[Array, "..."]
    status: Int[Array, "..."]


@printing.readable()
class Tree(NamedTuple):
    """The leaves of each tree.

    Attributes:
        paths: For each leaf the branches from the root, with -1 after the last.
        symbols: The index of its symbol.
        found: Which places hold a leaf; the others mean nothing.
        unexplained: The share of the tree's energy that is left: 0 if it is clean and whole.
        steps: Rounds and sweeps, in all searches.
        status: How the loop ended, as a `Status`: LIMIT if there may be more than `max_leaves`.
    """

    paths: Int[Array, "... leaves depth"]
    symbols: Int[Array, "... leaves"]
    found: Bool[Array, "... leaves"]
    unexplained: Float[Array, "..."]
    steps: Int[Array, "..."]
    status: Int[Array, "..."]

    def as_dict(self, *index: int) -> dict[tuple[int, ...], int]:
        """The symbol at each path, from left to right. `index` picks one tree of a batch."""
        if len(index) != self.found.ndim - 1:
            raise InputError(
                f"the trees have the batch shape {self.found.shape[:-1]}; "
                "give as_dict an index for each axis"
            )
        paths, symbols, found = (np.asarray(field)[index] for field in self[:3])
        leaves = zip(paths[found].tolist(), symbols[found].tolist(), strict=True)
        # Should two share a path, the heavier comes last and stays.
        named = {tuple(b for b in path if b >= 0): symbol for path, symbol in [*leaves][::-1]}
        return dict(sorted(named.items()))


@no_gradient("compare vsa.trees.query of a path with the items")
def find(
    key: PRNGKeyArray,
    space: Space,
    tree: Vectors,
    branches: Branches,
    leaf: Vectors,
    depth: int,
    *,
    levels: int | None = None,
    method: Method | str | None = None,
    max_steps: int | None = None,
    false_alarm: float = 1e-6,
) -> Location:
    """Find the path to a leaf: unbind it from the tree, and factorize what is left.

    Args:
        key: Seeds the search.
        space: Any space that `resonator.factorize` takes.
        tree: Trees from `vsa.trees.encode`, raw, normalized or noisy.
        branches: A vector for each child of a node.
        leaf: The vectors to look for. Their leading axes broadcast with those of the trees. Of a
            leaf that occurs twice, one path is given.
        depth: The length of the longest path to consider.
        levels: The most levels in one factor. With 1, each codebook holds the
            branches and the identity. By default, as many as keep a codebook within 512 paths.
        method: A resonator, to search with it in place of the routes of `jaxdr.factorize`.
        max_steps: Its most sweeps for one leaf. This too makes a resonator search.
        false_alarm: The largest probability that a leaf is found in a tree that lacks it.

    Returns:
        Each leaf's `path`, and whether it is `found`.

    Example:
        >>> space = vsa.MAP(1024)
        >>> branches, items = space.random(key, 2), space.random(jax.random.key(1), 9)
        >>> tree = vsa.trees.encode(space, branches, [(0,), (1, 0), (1, 1)], items[4:7])
        >>> find(jax.random.key(2), space, tree, branches, items[5], depth=3).path.tolist()
        [1, 0, -1]
    """
    books, tables = codebooks(space, branches, depth, levels)
    tree, leaf = space.check("tree", tree), space.check("leaf", leaf)
    broadcast(tree.shape[:-1], leaf.shape[:-1])
    problem = key, space, books, space.unbind(tree, leaf)
    result: Any
    if method is None and max_steps is None:
        result = answer.factorize(*problem, runners_up=0, false_alarm=false_alarm)
    else:
        result = solve.factorize(
            *problem, method=method, max_steps=max_steps, false_alarm=false_alarm
        )
    path, valid = _paths(tables, result.indices)
    return Location(path, result.similarity, result.found & valid, result.steps, result.status)


@codebook_first("tree")
@no_gradient("compare vsa.trees.query of a path with the items")
def decode(
    key: PRNGKeyArray,
    space: Space,
    branches: Branches,
    codebook: Shaped[Array, "items dim"],
    tree: Vectors,
    depth: int,
    *,
    max_leaves: int = 32,
    levels: int | None = None,
    method: Method | str | None = None,
    max_steps: int | None = None,
    false_alarm: float = 1e-6,
) -> Tree:
    """Find every leaf of trees of unknown shape, with its symbol and its path.

    Args:
        key: Seeds the searches.
        space: Any space that `resonator.factorize` takes.
        branches: A vector for each child of a node.
        codebook: The symbols.
        tree: Shape (..., dim). A batch of rows is passed by name.
        depth: The length of the longest path.
        max_leaves: The most leaves of one tree.
        levels: The most levels in one factor, as for `find`.
        method: A resonator, as for `find`.
        max_steps: Its most sweeps for one leaf.
        false_alarm: The largest probability that something is found by chance.

    Returns:
        The `paths` and `symbols` of the leaves; `as_dict` pairs those that were found.

    Example:
        >>> space = vsa.MAP(1024)
        >>> branches, items = space.random(key, 2), space.random(jax.random.key(1), 9)
        >>> tree = vsa.trees.encode(space, branches, [(0,), (1, 0), (1, 1)], items[4:7])
        >>> decode(jax.random.key(2), space, branches, items, tree, depth=3).as_dict()
        {(0,): 4, (1, 0): 5, (1, 1): 6}
    """
    books, tables = codebooks(space, branches, depth, levels)
    symbols = space.check_codebook("codebook", codebook, atomic=True)
    products = superposition.factorize(
        key, space, [symbols, *books], space.check("tree", tree), method=method,
        max_steps=max_steps, false_alarm=false_alarm,
        max_products=checks.count("max_leaves", max_leaves, most=superposition.MAX_PRODUCTS),
    )  # fmt: skip
    return _leaves(tables, products)


def codebooks(
    space: Space, branches: Branches, depth: int, levels: int | None = None
) -> tuple[list[Array], list[np.ndarray]]:
    """The factors of a path: a codebook for each run of levels, and the branches of its rows."""
    (branches,) = arguments.codebooks(space, [branches])
    depth, arity = checks.count("depth", depth, most=MAX_DEPTH), len(branches)
    if levels is None:
        levels = max(n for n in range(1, depth + 1) if n == 1 or _size(arity, n) <= _USUAL_PATHS)
    runs = np.array_split(np.arange(depth), -(-depth // checks.count("levels", levels)))
    if _size(arity, len(runs[0])) > MAX_PATHS or len(runs) >= arguments.MAX_FACTORS:
        raise InputError(
            f"depth {depth} in runs of {levels} levels needs {len(runs)} codebooks of "
            f"{_size(arity, len(runs[0])):,} paths; the limits are {arguments.MAX_FACTORS - 1} "
            f"and {MAX_PATHS:,}, so change levels"
        )
    books = [_book(space, branches, int(run[0]), len(run)) for run in runs]
    # Paths share their branches, so a sample of them can look correlated when these are random.
    if chance.looks_random(space, "branches", branches, arguments.searched) is True:
        books = [mark_drawn(space, book) for book in books]
    return books, [_table(arity, len(run)) for run in runs]


def random_paths(
    key: PRNGKeyArray, depth: int, leaves: int, arity: int = 2
) -> list[tuple[int, ...]]:
    """The paths of a random tree with exactly this depth, in which every inner node is full.

    One random path is grown to the depth; then random leaves above it split until there are enough.
    The paths are Python tuples, so the key must be concrete.
    """
    depth, arity = checks.count("depth", depth, most=MAX_DEPTH), checks.count("arity", arity, 2)
    fewest, most = 1 + depth * (arity - 1), min(arity**depth, MAX_PATHS)
    if not fewest <= checks.count("leaves", leaves) <= most or (leaves - 1) % (arity - 1):
        raise InputError(
            f"a full tree of depth {depth} with {arity} branches has from {fewest} to {most:,} "
            f"leaves, in steps of {arity - 1}; not {leaves}"
        )
    generator = noise.generator(key)
    deepest: list[tuple[int, ...]] = []
    others: list[tuple[int, ...]] = [()]
    while len(deepest) + len(others) < leaves:
        first = 0 if deepest else max(len(others) - arity, 0)
        parent = others.pop(generator.integers(first, len(others)))
        (deepest if len(parent) + 1 == depth else others).extend((*parent, b) for b in range(arity))
    return sorted(deepest + others)


def _size(arity: int, levels: int) -> int:
    return sum(arity**length for length in range(levels + 1))


def _table(arity: int, levels: int) -> np.ndarray:
    """All paths of up to so many levels, the shorter first, as rows with -1 after the end."""
    blocks = []
    for length in range(levels + 1):
        rows = np.indices((arity,) * length).reshape(length, arity**length).T
        blocks.append(np.pad(rows, ((0, 0), (0, levels - length)), constant_values=-1))
    return np.concatenate(blocks).astype(np.int32)


@jax.jit(static_argnums=(0, 2, 3))
def _book(space: Space, branches: Branches, first: int, levels: int) -> Array:
    """The vectors of the rows of `_table`, for paths that start at level `first`."""
    blocks = [space.identity()[None].astype(branches.dtype)]
    for level in range(first, first + levels):
        longer = space.bind(blocks[-1][:, None], space.protect(branches, level))
        blocks.append(longer.reshape(-1, space.dim))
    return jnp.concatenate(blocks)


@jax.jit
def _paths(tables: list[Array], indices: Int[Array, "... factors"]) -> tuple[Array, Array]:
    """The whole paths, and whether each stays ended once it has."""
    paths = jnp.concatenate([table[indices[..., f]] for f, table in enumerate(tables)], -1)
    return paths, ~((paths[..., :-1] < 0) & (paths[..., 1:] >= 0)).any(-1)


@jax.jit
def _leaves(tables: list[Array], products: superposition.Products) -> Tree:
    paths, valid = _paths(tables, products.indices[..., 1:])
    # Leaves weigh alike. Normalizing a tree adds faint products of several of them.
    heavy = products.weights > products.weights[..., :1] / 3
    return Tree(paths, products.indices[..., 0], products.found & valid & heavy, *products[3:])
