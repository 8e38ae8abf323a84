"""The tree RAAM: k codes compressed into one."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxdr.core import InputError, Status, checks, dot, driver
from jaxdr.networks.raam import forest, stacks
from jaxdr.networks.raam.forest import Levels, Trees
from jaxdr.networks.raam.network import RAAM, TANH, THROUGH_STRUCTURE, Rule, Units, orthogonal
from jaxdr.networks.raam.vocabulary import PAD

Code = Float[Array, "... hidden"]
Children = Float[Array, "... arity hidden"]


class _Queue(NamedTuple):
    """A tree being decoded breadth first: the codes and depths of the inner nodes found so far."""

    codes: Array
    depths: Array
    found: Array
    symbols: Array
    confidence: Array


class TreeRAAM(RAAM):
    """A kn-n-kn network: it compresses k codes of length n into one, and recovers them.

    compress(children) = f(children W + b) and expand(code) = f(code V + c). Each word has a learned
    code, and so has a missing child. The terminal test is learned too: one more layer says whether
    a decoded child is a word, missing, or an inner node to be expanded in its turn.
    """

    def __init__(
        self, key: PRNGKeyArray, words: Iterable[str], hidden: int, arity: int, units: Units = TANH
    ) -> None:
        super().__init__(words, hidden, units)
        self.arity = checks.count("arity", arity, most=forest.MAX_ARITY)
        keys = jax.random.split(checks.key(key))
        turn = orthogonal(keys[0], arity * hidden, hidden)
        table = jax.random.normal(keys[1], (self.inner + 1, hidden), jnp.float32) / hidden**0.5
        self.encoder, self.decoder = nnx.Param(turn), nnx.Param(turn.T)
        self.encoder_bias = nnx.Param(jnp.zeros(hidden, jnp.float32))
        self.decoder_bias = nnx.Param(jnp.zeros(arity * hidden, jnp.float32))
        self.word_input, self.word_output = nnx.Param(table[:-1]), nnx.Param(table.T)
        self.word_bias = nnx.Param(jnp.zeros(self.inner + 1, jnp.float32))

    @property
    def inner(self) -> int:
        """The symbol of an inner node."""
        return len(self.words) + 1

    def terminals(self) -> Float[Array, "words+1 hidden"]:
        """The code of each word, and last that of a missing child."""
        return self.units.squash(self.word_input[...])

    def compress(self, children: Children) -> Code:
        """The code of a node with these children."""
        joined = children.reshape(*children.shape[:-2], -1)
        return self.units.squash(dot(joined, self.encoder[...]) + self.encoder_bias[...])

    def expand(self, code: Code) -> Children:
        """The codes of a node's children."""
        joined = self.units.squash(dot(code, self.decoder[...]) + self.decoder_bias[...])
        return joined.reshape(*code.shape[:-1], self.arity, self.hidden)

    def label(self, code: Code) -> Float[Array, "... symbols"]:
        """The terminal test: the net input of each symbol's unit."""
        return dot(code, self.word_output[...]) + self.word_bias[...]

    def error(self, batch: Levels, rule: Rule) -> tuple[Array, Array]:
        levels = Levels(batch.children[0], batch.parent[0])
        codes, children = self._climb(levels.children, rule)

        def descend(above: Children, level: tuple) -> tuple[Children, Children]:
            encoded, parent = level
            decoded = above.reshape(-1, self.hidden).at[parent].get(mode="clip")
            code = jnp.where(parent[:, None] == PAD, encoded, rule.source(encoded, decoded))
            return (self.expand(code),) * 2

        _, decoded = lax.scan(descend, jnp.zeros_like(children[0]), (codes, levels.parent))
        present = levels.children[..., None] != PAD
        symbols = jnp.minimum(levels.children, self.inner)
        target = jax.nn.one_hot(symbols, self.inner + 1, dtype=codes.dtype)
        words = jnp.sum(self.units.error(self.label(decoded), target, -1) * present)
        # Targets are fixed under any rule, or on deep trees the encoder makes all codes alike.
        parts = jnp.sum((decoded - lax.stop_gradient(children)) ** 2 * present)
        trees = jnp.sum(present[..., 0, 0] & (levels.parent == PAD))
        return words / trees, parts / trees

    def encode(self, data: Trees) -> Float[Array, "trees hidden"]:
        codes = lax.map(
            lambda batch: self._climb(batch, THROUGH_STRUCTURE)[0], data.levels.children
        )
        return codes[*data.roots.T]

    def decoding(self, max_depth: int, max_nodes: int) -> tuple[driver.Dynamics, int]:
        def init(code: Array) -> tuple:
            finite = jnp.isfinite(code).all()
            symbols = jnp.full(1 + self.arity * max_nodes, PAD, jnp.int32)
            queue = _Queue(
                codes=jnp.zeros((max_nodes, self.hidden), code.dtype).at[0].set(code),
                depths=jnp.ones(max_nodes, jnp.int32),
                found=jnp.int32(1),
                symbols=symbols.at[0].set(self.inner),
                confidence=jnp.ones((), code.dtype),
            )
            return queue, driver.status_of(non_finite=~finite)

        def step(queue: _Queue, node: Array) -> tuple:
            children = self.expand(queue.codes[node])
            symbols, activity = self.winner(self.label(children))
            inner = symbols == self.inner
            places = jnp.where(inner, queue.found + jnp.cumsum(inner) - 1, max_nodes)
            queue = _Queue(
                queue.codes.at[places].set(children, mode="drop"),
                queue.depths.at[places].set(queue.depths[node] + 1, mode="drop"),
                queue.found + inner.sum(dtype=jnp.int32),
                lax.dynamic_update_slice(queue.symbols, symbols, [1 + self.arity * node]),
                jnp.minimum(queue.confidence, activity.min()),
            )
            status = driver.status_of(queue.found == node + 1, non_finite=jnp.isnan(activity).any())
            too_deep = (status == Status.RUNNING) & (queue.depths[node + 1] > max_depth)
            return queue, jnp.where(too_deep, int(Status.LIMIT), status)

        return driver.Dynamics(init, step, lambda q: (q.symbols, q.confidence)), max_nodes

    def read(self, items: Any, places: Sequence[str] | None = None) -> Trees:
        if isinstance(items, stacks.Sequences):
            raise InputError("this model is for trees, not for sequences")
        if isinstance(items, Trees):
            if (items.words, items.arity) == (self.words, self.arity):
                return items
            items = items.tolist()
        return forest.trees(items, self.words, self.arity, places=places)

    def write(self, symbols: Int[Array, "rows nodes"]) -> list[str]:
        return forest.written(symbols, self.words, self.arity)

    def _climb(self, levels: Int[Array, "levels slots arity"], rule: Rule) -> tuple[Code, Children]:
        """Encode from the lowest level up. Gives every node's code and its children's."""
        terminals = self.terminals()

        def step(below: Code, symbols: Array) -> tuple[Code, tuple[Code, Children]]:
            children = jnp.concatenate([terminals, rule.hold(below)]).at[symbols].get(mode="clip")
            code = self.compress(children)
            return code, (code, children)

        nothing = jnp.zeros((levels.shape[1], self.hidden), terminals.dtype)
        return lax.scan(step, nothing, levels, reverse=True)[1]
