"""Context-free grammars: all their sentences and trees, or a random sample."""

import dataclasses
import itertools
import math
import random
from collections.abc import Mapping
from pathlib import Path

from jaxdr.core import InputError
from jaxdr.data import files
from jaxdr.networks.raam.forest import MAX_DEPTH, Tree, leaves

MAX_STRUCTURES = 10**6
MAX_WORDS = 4096


@dataclasses.dataclass(frozen=True)
class Grammar:
    """Rules that rewrite a symbol as one of several rows of symbols.

    A symbol without a rule is a word, and the first rule's symbol is the start. `depth` counts the
    rules on the way from the start to a word, and bounds a recursive grammar. In a tree, a row of
    one symbol adds no brackets.

    Example:
        >>> grammar = Grammar.parse("S -> N swims | N sees N \\n N -> ann | bo")
        >>> len(grammar.sentences()), grammar.sentences()[2], grammar.members("N")
        (6, 'ann sees ann', ('ann', 'bo'))
    """  # noqa: D301

    rules: Mapping[str, tuple[tuple[str, ...], ...]]

    @classmethod
    def parse(cls, text: str, origin: str = "line") -> "Grammar":
        """Read lines such as `NP -> D N | NP PP`. Lines that start with # are comments."""
        rules: dict[str, tuple[tuple[str, ...], ...]] = {}
        for number, line in enumerate(text.split("\n"), 1):
            if not line.strip() or line.lstrip().startswith("#"):
                continue
            head, _, body = line.replace("→", "->").partition("->")
            rows = tuple(tuple(row.split()) for row in body.split("|"))
            if len(head.split()) != 1 or not all(rows) or "->" in body or {*"()"} & {*line}:
                raise InputError(
                    f"{origin} {number}: a rule is written NAME -> symbols | symbols, "
                    "with no empty choice and no brackets"
                )
            rules[head.strip()] = rules.get(head.strip(), ()) + rows
        if not rules:
            raise InputError(f"{origin} 1: the grammar has no rule")
        return cls(rules)

    @classmethod
    def read(cls, path: str | Path) -> "Grammar":
        """Parse a file."""
        return cls.parse(files.read_text(Path(path)), f"{path}, line")

    @property
    def words(self) -> tuple[str, ...]:
        """Every word, sorted."""
        symbols = {symbol for rows in self.rules.values() for row in rows for symbol in row}
        return tuple(sorted(symbols - set(self.rules)))

    def members(self, symbol: str, depth: int = 10) -> tuple[str, ...]:
        """The words or phrases that a symbol stands for, such as the nouns."""
        phrases = (" ".join(leaves(tree)) for tree in self._derive(symbol, depth))
        return tuple(dict.fromkeys(phrases))

    def sentences(self, depth: int = 10) -> list[str]:
        """Every sentence, once, in the order of the rules."""
        return list(self.members(self._start, depth))

    def trees(self, depth: int = 10, start: str | None = None) -> list[Tree]:
        """Every parse tree, once: of a sentence, or of the symbol `start`."""
        return list(dict.fromkeys(map(_bracketed, self._derive(start or self._start, depth))))

    def sample(self, seed: int, count: int, depth: int = 10) -> list[Tree]:
        """Draw trees, with repeats, choosing evenly among the rows that can end within `depth`."""
        draw, sizes = random.Random(seed), self._sizes(self._start, depth)

        def grow(symbol: str, left: int) -> Tree | str:
            if symbol not in self.rules:
                if next(words) == MAX_WORDS:
                    raise InputError(f"a tree grew past {MAX_WORDS:,} words; lower the depth")
                return symbol
            row = draw.choice([row for row in self.rules[symbol] if _size(row, sizes[left - 1])])
            return _joined(tuple(grow(part, left - 1) for part in row))

        trees = []
        for _ in range(count):
            words = itertools.count()
            trees.append(_bracketed(grow(self._start, depth)))
        return trees

    @property
    def _start(self) -> str:
        return next(iter(self.rules))

    def _sizes(self, symbol: str, depth: int) -> list[dict[str, int]]:
        """How many derivations each symbol has within each depth, counted just past the limit."""
        if symbol not in self.rules:
            raise InputError(f"the grammar has no rule for {symbol!r}")
        if not 1 <= depth <= MAX_DEPTH:
            raise InputError(f"depth must be from 1 to {MAX_DEPTH}, not {depth}")
        sizes = [dict.fromkeys(self.rules, 0)]
        for _ in range(depth):
            totals = {s: sum(_size(r, sizes[-1]) for r in rows) for s, rows in self.rules.items()}
            sizes.append({s: min(total, MAX_STRUCTURES + 1) for s, total in totals.items()})
        if not sizes[-1][symbol]:
            raise InputError(f"{symbol} never ends in words within depth {depth}")
        return sizes

    def _derive(self, symbol: str, depth: int) -> list[Tree | str]:
        sizes = self._sizes(symbol, depth)
        if sizes[-1][symbol] > MAX_STRUCTURES:
            raise InputError(
                f"{symbol} has over {MAX_STRUCTURES:,} derivations within depth {depth}; "
                "lower the depth, or draw a sample"
            )
        # Each tree comes with its number of words: one derivation can double at every rule.
        known: dict[tuple[str, int], list[tuple[Tree | str, int]]] = {}

        def derive(symbol: str, left: int) -> list[tuple[Tree | str, int]]:
            if symbol not in self.rules:
                return [(symbol, 1)]
            if (symbol, left) not in known:
                known[symbol, left] = [
                    (_joined(tuple(tree for tree, _ in parts)), sum(n for _, n in parts))
                    for row in self.rules[symbol]
                    if _size(row, sizes[left - 1])
                    for parts in itertools.product(*[derive(part, left - 1) for part in row])
                ]
            return known[symbol, left]

        if max(words for _, words in derive(symbol, depth)) > MAX_WORDS:
            raise InputError(f"a tree grew past {MAX_WORDS:,} words; lower the depth")
        return [tree for tree, _ in derive(symbol, depth)]


def _size(row: tuple[str, ...], sizes: Mapping[str, int]) -> int:
    return math.prod(sizes.get(symbol, 1) for symbol in row)


def _joined(parts: Tree) -> Tree | str:
    return parts[0] if len(parts) == 1 else parts


def _bracketed(tree: Tree | str) -> Tree:
    return (tree,) if isinstance(tree, str) else tree
