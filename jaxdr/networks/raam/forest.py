"""Trees of any shapes: as bracketed text, and as arrays that a network takes a level at a time."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Int
from numpy.lib.stride_tricks import sliding_window_view

from jaxdr.core import ArrayLike, InputError, checks, pytree, static
from jaxdr.networks.raam import vocabulary
from jaxdr.networks.raam.vocabulary import PAD

Tree = tuple["Tree | str", ...]

MAX_DEPTH = 200

_TOKEN = re.compile(r"[()]|[^\s()]+")

MAX_ARITY = 64
MAX_NODES = 4096
FULL_BATCH, BATCH = 256, 64

_EMPTY, _INNER = object(), object()


def parse(text: str, origin: str = "line") -> Iterator[tuple[int, Tree]]:
    """Yield each tree in a text, with the line where it starts. A tree may go on in indented lines.

    Example:
        >>> list(parse("((D N) V)"))
        [(1, (('D', 'N'), 'V'))]
    """
    unclosed: list[list] = []
    start = 0
    for number, line in enumerate(text.split("\n"), 1):
        # Were it to go on in any line, a missing bracket and a later extra one would cancel.
        if unclosed and line[:1].strip():
            break
        for token in (match[0] for match in _TOKEN.finditer(line)):
            if token == "(":
                start = start if unclosed else number
                unclosed.append([])
                if len(unclosed) > MAX_DEPTH:
                    raise InputError(f"{origin} {number}: nested more than {MAX_DEPTH} deep")
            elif not unclosed:
                fault = "closes no bracket" if token == ")" else "stands outside all brackets"
                raise InputError(f"{origin} {number}: {token!r} {fault}")
            elif token != ")":
                unclosed[-1].append(token)
            elif not (node := tuple(unclosed.pop())):
                raise InputError(f"{origin} {number}: a pair of brackets is empty")
            elif unclosed:
                unclosed[-1].append(node)
            else:
                yield start, node
    if unclosed:
        raise InputError(
            f"{origin} {start}: a '(' is never closed (a tree may go on only in indented lines)"
        )


def write(tree: Tree | str) -> str:
    """A tree as bracketed text."""
    return tree if isinstance(tree, str) else f"({' '.join(map(write, tree))})"


def leaves(tree: Tree | str) -> tuple[str, ...]:
    """The words of a tree, from left to right."""
    return (tree,) if isinstance(tree, str) else tuple(w for part in tree for w in leaves(part))


class Levels(NamedTuple):
    """The inner nodes of batches of trees, placed so that a node's children are one level down.

    Attributes:
        children: Each child's symbol. An inner child has the inner marker plus its slot in the
            level below. A slot without a node has -1.
        parent: The node's place among the children of the level above; -1 for a root.
    """

    children: Int[Any, "batches levels slots arity"]
    parent: Int[Any, "batches levels slots"]


@pytree
class Trees:
    """Trees with words at their leaves. Index it with a slice or a concrete array to take some.

    Attributes:
        symbols: Each tree breadth first, then -1 to the end of the row. With V words, V marks a
            missing child and V + 1 an inner node. The j-th inner node's children start at
            1 + j * arity.
        levels: The same trees, laid out for training and encoding.
        roots: The batch, level and slot of each tree's root.
        words: The vocabulary.
        arity: The most children that a node may have.
    """

    symbols: Int[Any, "trees nodes"]
    levels: Levels
    roots: Int[Any, "trees 3"]
    words: tuple[str, ...] = static()
    arity: int = static()

    def __len__(self) -> int:
        return len(self.symbols)

    def __getitem__(self, which: Any) -> "Trees":
        symbols = np.asarray(self.symbols)[which].reshape(-1, self.symbols.shape[-1])
        if not len(symbols):
            raise InputError("there must be at least one tree")
        return _arranged(symbols, self.words, self.arity, None)

    def batched(self, batch_size: int) -> "Trees":
        """The same trees, dealt in turn into batches of at most this size."""
        size = checks.count("batch_size", batch_size)
        return _arranged(np.asarray(self.symbols), self.words, self.arity, size)

    def reworded(self, numbers: ArrayLike, words: Sequence[str]) -> "Trees":
        """The same shapes, with word i replaced by `words[numbers[i]]`. `numbers` may be traced."""
        if checks.array("numbers", numbers).shape != (len(self.words),):
            raise InputError(f"numbers must have one entry for each of {len(self.words)} words")
        checks.within("numbers", numbers, 0, len(words) - 1)
        symbols, children = (
            vocabulary.renumbered(x, numbers, words) for x in (self.symbols, self.levels.children)
        )
        levels = Levels(children, self.levels.parent)
        return Trees(symbols, levels, self.roots, vocabulary.checked(words), self.arity)

    def tolist(self) -> list[str]:
        """The trees as bracketed text."""
        return written(self.symbols, self.words, self.arity)


def trees(
    items: Iterable[str | Sequence],
    words: Iterable[str] | None = None,
    arity: int | None = None,
    *,
    places: Sequence[str] | None = None,
) -> Trees:
    """Number the words of some trees, and lay their nodes out by level.

    Args:
        items: Each a bracketed string, or nested lists or tuples of words.
        words: The vocabulary; by default the words that occur, sorted.
        arity: The most children that a node may have; by default the most that one has.
        places: What a message calls each item, such as its file and line.

    Returns:
        The data, for `train` and `encode`.

    Example:
        >>> trees(["((D N) V)", ("V", ("D", "N"))]).tolist()
        ['((D N) V)', '(V (D N))']
    """
    items, places = vocabulary.listed("tree", items, places)
    most = MAX_ARITY if arity is None else checks.count("arity", arity, most=MAX_ARITY)
    nodes = [_inner_nodes(item, place, most) for item, place in zip(items, places, strict=True)]
    arity = arity or max(len(node) for tree in nodes for node in tree)
    rows = [
        [_INNER, *(child for node in tree for child in (*node, *[_EMPTY] * (arity - len(node))))]
        for tree in nodes
    ]
    symbols, words = vocabulary.numbered(rows, places, words, (_EMPTY, _INNER))
    return _arranged(symbols, words, arity, None)


def written(symbols: Any, words: Sequence[str], arity: int) -> list[str]:
    """Rows of symbols as bracketed text. An inner node that was never opened is written "..."."""
    texts = []
    for row in np.asarray(symbols).tolist():
        parts = [words[s] if 0 <= s < len(words) else "" for s in row]
        inner = [place for place, symbol in enumerate(row) if symbol == len(words) + 1]
        for j, place in reversed(list(enumerate(inner))):
            below = slice(1 + j * arity, 1 + (j + 1) * arity)
            opened = row[below] and row[below][0] != PAD
            children = " ".join(filter(None, parts[below]))
            parts[place] = f"({children})" if opened else vocabulary.UNFINISHED
        texts.append(parts[0])
    return texts


def _inner_nodes(item: Any, place: str, arity: int) -> list[list]:
    """The children of each inner node, breadth first, with a marker for those that are inner."""
    level: list[Tree] = [item]
    if isinstance(item, str):
        level = [tree for _, tree in parse(item, f"{place}, line")]
        if len(level) != 1:
            raise InputError(f"{place}: holds {len(level)} trees; it must hold one")
    nodes = []
    for _ in range(MAX_DEPTH):
        for node in level:
            if not isinstance(node, list | tuple):
                raise InputError(f"{place}: {node!r} is neither a word nor a list")
            if not 1 <= len(node) <= arity:
                raise InputError(f"{place}: a node has {len(node)} children, not 1 to {arity}")
            nodes.append([child if isinstance(child, str) else _INNER for child in node])
        level = [child for node in level for child in node if not isinstance(child, str)]
        if len(nodes) + len(level) > MAX_NODES:
            raise InputError(f"{place}: has more than {MAX_NODES:,} inner nodes")
        if not level:
            return nodes
    raise InputError(f"{place}: nested more than {MAX_DEPTH} deep")


def _arranged(symbols: np.ndarray, words: tuple[str, ...], arity: int, size: int | None) -> Trees:
    """Give every inner node a batch, a level and a slot."""
    inner = len(words) + 1
    batches = -(-len(symbols) // (size or (FULL_BATCH if len(symbols) <= FULL_BATCH else BATCH)))
    widths = _widths(symbols == inner, arity)
    top, first = _packed(widths, batches)

    # A row for each inner node: tree by tree, breadth first.
    tree, depth = np.divmod(np.repeat(np.arange(widths.size), widths.ravel()), widths.shape[1])
    earlier = (widths.cumsum() - widths.ravel()).reshape(widths.shape)
    node = np.arange(len(tree))
    slot = first[tree, depth] + node - earlier[tree, depth]
    place = np.stack([tree % batches, top[tree] + depth, slot])
    rank = node - earlier[tree, 0]
    children = symbols[tree[:, None], 1 + arity * rank[:, None] + np.arange(arity)]

    # In this order, the n-th child that is an inner node is the n-th node that is no root.
    above, branch = np.nonzero(children == inner)
    children[above, branch] += slot[depth > 0]
    shape = (batches, widths.shape[1], slot.max() + 1)
    levels = Levels(np.full((*shape, arity), PAD, np.int32), np.full(shape, PAD, np.int32))
    levels.children[*place] = children
    levels.parent[*place[:, depth > 0]] = slot[above] * arity + branch
    return Trees(symbols, levels, place[:, depth == 0].T.astype(np.int32), words, arity)


def _widths(inner: np.ndarray, arity: int) -> Int[np.ndarray, "trees depth"]:
    """How many inner nodes each tree has at each depth."""
    counts, rows = inner.cumsum(1, dtype=np.int32), np.arange(len(inner))
    ends = [np.zeros(len(inner), np.int32)]
    while (ends[-1] < counts[:, -1]).any():
        ends.append(counts[rows, arity * ends[-1]])
    return np.diff(np.stack(ends, 1))


def _packed(widths: np.ndarray, batches: int) -> tuple[np.ndarray, np.ndarray]:
    """The level of each tree's root, and its first slot at each depth.

    Were all roots in the top level, the deep levels would be mostly padding. So each tree, deepest
    first, goes where it makes its batch least wide.
    """
    depths = (widths > 0).sum(1)
    load = np.zeros((batches, widths.shape[1]), int)
    top, first = np.zeros(len(widths), int), np.zeros_like(widths)
    for tree in np.argsort(-depths, kind="stable"):
        own = widths[tree, : depths[tree]]
        windows = sliding_window_view(load[tree % batches], len(own), writeable=True)
        top[tree] = (windows + own).max(1).argmin()
        first[tree, : len(own)] = windows[top[tree]]
        windows[top[tree]] += own
    return top, first
