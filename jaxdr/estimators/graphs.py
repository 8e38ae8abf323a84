"""Graphs as vectors."""

import zlib
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from jaxdr import vsa
from jaxdr.core import InputError, checks
from jaxdr.estimators.base import Collection, key_of, listed
from jaxdr.vsa import graphs, streams

_COLOURS, _MOST_NODES = 1021, 2**24


class GraphEncoder(Collection):
    """Encode each undirected graph as the bundle of its edges, between coloured nodes.

    A node's first colour is its label and degree. Each round hashes a colour together with those of
    the neighbours, as Weisfeiler and Leman do, and adds the edges again. So the numbering of the
    nodes does not matter. Each node also counts once, as a loop.

    A graph is an array of edges of shape (edges, 2) or a sparse adjacency matrix, alone or in a
    tuple with a label for each node.

    Args:
        dim: The dimension of the vectors.
        rounds: How far a colour looks beyond the first neighbours.
        space: A name in `vsa.SPACES`.
        random_state: Seeds the vectors.

    Example:
        >>> water, ring = ([(0, 1), (0, 2)], ["O", "H", "H"]), [(0, 1), (1, 2), (2, 0)]
        >>> GraphEncoder(512).fit_transform([water, ring]).shape
        (2, 512)

    References:
        Shervashidze, Schweitzer, van Leeuwen, Mehlhorn and Borgwardt (2011), Weisfeiler-Lehman
        graph kernels.
    """

    def __init__(
        self, dim: int = 4096, *, rounds: int = 1, space: str = "map", random_state: Any = None
    ) -> None:
        self.dim = dim
        self.rounds = rounds
        self.space = space
        self.random_state = random_state

    def _checked(self, owner: BaseEstimator, X: Any, reset: bool) -> np.ndarray:
        every = listed("graphs", X)
        for i, graph in enumerate(every):
            every[i] = _graph(f"graph {i}", graph)
        return every

    def _fit(self, X: np.ndarray, weights: np.ndarray | None) -> None:
        checks.count("rounds", self.rounds, 0, 100)
        self.space_ = vsa.space_named(self.space, self.dim)
        self.codebook_ = self.space_.random(key_of(self.random_state), _COLOURS)

    def _vectors(self, X: np.ndarray, size: int) -> Any:
        coloured = [_coloured(edges, labels, self.rounds) for edges, labels in X]
        return streams.lengthened(graphs.encode(self.space_, self.codebook_, coloured), size)


def _graph(name: str, graph: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each edge once, and a number for each node's label."""
    labelled = isinstance(graph, tuple) and len(graph) == 2 and np.shape(graph[0]) != (2,)
    edges, labels = graph if labelled else (graph, None)
    nodes = 0
    if sparse.issparse(edges):
        nodes, edges = edges.shape[0], np.column_stack(edges.nonzero())
    edges = np.asarray(checks.array(name, edges))
    edges = edges if edges.size else np.zeros((0, 2), int)
    if edges.ndim != 2 or edges.shape[1] != 2 or edges.dtype.kind not in "iu":
        raise InputError(
            f"{name} must be whole numbers of shape (edges, 2), not {edges.dtype} of shape "
            f"{edges.shape}; give an adjacency matrix as scipy.sparse.csr_array"
        )
    limit = _MOST_NODES if labels is None else len(labels)
    if edges.size and not 0 <= edges.min() <= edges.max() < limit:
        raise InputError(f"{name} must number its nodes from 0 to {limit - 1:,}")
    if labels is None and not nodes:  # Only the nodes that have edges are known.
        names, places = np.unique(edges, return_inverse=True)
        nodes, edges = len(names), places.reshape(-1, 2)
    labels = [""] * nodes if labels is None else np.asarray(labels).tolist()
    numbers = np.array([zlib.crc32(str(label).encode()) for label in labels], np.uint64)
    pairs = np.unique(np.sort(edges, 1).astype(int) @ [len(labels), 1])
    return np.column_stack(np.divmod(pairs, max(len(labels), 1))), numbers


def _coloured(edges: np.ndarray, labels: np.ndarray, rounds: int) -> np.ndarray:
    """The edges and a loop for each node, as pairs of colours, in every round."""
    loops = np.arange(len(labels)).repeat(2).reshape(-1, 2)
    colours, seen, every = labels, np.ones_like(labels), []
    for _ in range(rounds + 1):
        around = np.zeros_like(colours)
        np.add.at(around, edges, seen[edges[:, ::-1]])
        colours = seen = _mixed(_mixed(colours) + around)
        every.append(np.sort((colours % _COLOURS)[np.concatenate([edges, loops])], 1))
    return np.concatenate(every).astype(np.int32)


def _mixed(x: np.ndarray) -> np.ndarray:
    x = (x + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (x ^ x >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9) >> np.uint64(7)
