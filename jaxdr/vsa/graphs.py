"""Graphs: the bundle of `bind(protect(target), source)` over the edges."""

import functools
from collections.abc import Callable, Sequence

import jax.numpy as jnp
from jaxtyping import Array, Int, Shaped

from jaxdr._batching import compiled
from jaxdr.core.arrays import ArrayLike, row
from jaxdr.vsa import cancellation, ragged, records, sets
from jaxdr.vsa.cancellation import MAX_STEPS, Members, codebook_first
from jaxdr.vsa.indexing import index_rows, take
from jaxdr.vsa.space import Space, Vectors

__all__ = ["decode", "edge", "encode", "predecessors", "query", "successors"]


Nodes = Shaped[Array, "nodes dim"]


def encode(
    space: Space,
    nodes: Nodes,
    edges: Int[Array, "... edges 2"] | Sequence[ArrayLike],
    *,
    directed: bool = True,
) -> Vectors:
    """The graph whose edges are rows of (source, target). An undirected edge goes both ways.

    Args:
        space: The space of the vectors.
        nodes: A vector for each node.
        edges: Indices of `nodes`, of shape (..., edges, 2), or a list of graphs of any sizes.
        directed: Whether an edge goes one way only.

    Returns:
        Σ bind(protect(target), source), not normalized.

    Example:
        >>> space = vsa.MAP(256)
        >>> items = space.random(key, 8)
        >>> bool(query(space, encode(space, items, [(0, 1), (1, 2)]), items[1], items[2]).found)
        True
    """
    nodes = space.check_codebook("nodes", nodes)
    if ragged.is_list(edges, 2):
        examples = ragged.indices("edges", edges, len(nodes), (2,))
        return ragged.bundle(space, _DIRECTED if directed else _UNDIRECTED, examples, nodes)
    edges = index_rows("edges", edges, [len(nodes)] * 2)
    return _encode(nodes, edges, space=space, directed=directed)


def edge(space: Space, source: Vectors, target: Vectors) -> Vectors:
    """The vector of one edge, to add to a graph or subtract from it."""
    return space.bind(space.protect(target), source)


def query(
    space: Space, graph: Vectors, source: Vectors, target: Vectors, *, false_alarm: float = 1e-6
) -> Members:
    """Ask whether a graph has an edge."""
    return sets.query(space, graph, edge(space, source, target), false_alarm=false_alarm)


def successors(space: Space, graph: Vectors, node: Vectors) -> Vectors:
    """A noisy set of the nodes that edges from `node` lead to."""
    return space.protect(space.unbind(graph, node), -1)


def predecessors(space: Space, graph: Vectors, node: Vectors) -> Vectors:
    """A noisy set of the nodes with an edge to `node`."""
    return space.unbind_left(graph, space.protect(node))


@codebook_first("graph")
def decode(
    space: Space,
    nodes: Nodes,
    graph: Vectors,
    *,
    max_steps: int = MAX_STEPS,
    false_alarm: float = 1e-6,
) -> Members:
    """Find all the edges, cancelling interference: `found` is the adjacency matrix.

    Args:
        space: The space of the vectors.
        nodes: A vector for each node.
        graph: Shape (..., dim). A batch of rows is passed by name.
        max_steps: The most rounds of cancellation; 0 gives the plain readout.
        false_alarm: The largest probability that something is found by chance.

    Returns:
        `similarity` and `found`, of shape (..., sources, targets).

    Example:
        >>> space = vsa.MAP(256)
        >>> nodes = space.random(key, 5)
        >>> graph = encode(space, nodes, [(0, 1), (1, 2), (4, 1)])
        >>> jax.numpy.argwhere(decode(space, nodes, graph).found).tolist()
        [[0, 1], [1, 2], [4, 1]]
    """
    nodes = space.check_codebook("nodes", nodes)
    return cancellation.decode(
        space, records.LAYOUT, (nodes,), space.check("graph", graph), space.protect(nodes),
        exclusive=False, max_steps=max_steps, false_alarm=false_alarm, together=True,
        keys={"nodes": nodes},
    )  # fmt: skip


@compiled
def _encode(nodes: Nodes, edges: Array, *, space: Space, directed: bool) -> Vectors:
    targets = functools.partial(take, space, space.protect(nodes))
    term = functools.partial(_term, space, nodes, targets)
    if not edges.shape[-2]:
        return space.bundle(term(edges, True))
    return space._bundle_terms(lambda i: term(row(edges, i), directed), edges.shape[-2])


def _term(
    space: Space, nodes: Nodes, targets: Callable[[Array], Vectors], ends: Array, directed: bool
) -> Vectors:
    """The vector of an edge. `targets` looks up protected nodes."""

    def joined(source: Array, target: Array) -> Vectors:
        return space.bind(targets(target), take(space, nodes, source))

    source, target = jnp.unstack(ends, axis=-1)
    if directed:
        return joined(source, target)
    # A loop is its own reverse.
    back = jnp.where((source != target)[..., None], space._linear(joined(target, source)), 0)
    return space.add(joined(source, target), space._from_linear(back))


def _step(space: Space, nodes: Nodes, window: int, directed: bool = True) -> ragged.Step:
    term = functools.partial(_term, space, nodes, ragged.protected(space, nodes, 1))
    return lambda edges, position, left: space._linear(term(edges[0], directed))


_DIRECTED = ragged.Terms(_step, factors=2)
_UNDIRECTED = ragged.Terms(functools.partial(_step, directed=False), factors=2)
