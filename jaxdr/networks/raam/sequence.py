"""The sequential RAAM: a stack of words in one vector."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jaxdr.core import InputError, checks, dot, driver
from jaxdr.networks.raam import forest, stacks
from jaxdr.networks.raam.network import RAAM, TANH, Rule, Units, orthogonal
from jaxdr.networks.raam.stacks import Sequences
from jaxdr.networks.raam.vocabulary import PAD

# Inside this module a batch of codes has a column for each, which trains a fifth faster than rows.
Codes = Float[Array, "hidden batch"]

_UNROLLED = 3


class SequenceRAAM(RAAM):
    """A network that pushes a word on a stack's code, and pops it off again.

    push(stack, word) = f(W stack + E[word]) and pop(code) = (f(V code + c), U code + d). The empty
    stack is the end marker pushed on zeros, so decoding ends when the marker is popped. W starts
    orthogonal and V as its transpose, so that pop roughly undoes push from the start.
    """

    def __init__(
        self, key: PRNGKeyArray, words: Iterable[str], hidden: int, units: Units = TANH
    ) -> None:
        super().__init__(words, hidden, units)
        keys = jax.random.split(checks.key(key))
        turn = orthogonal(keys[0], hidden, hidden)
        table = jax.random.normal(keys[1], (hidden, self.end + 1), jnp.float32) / hidden**0.5
        self.encoder, self.word_input = nnx.Param(turn), nnx.Param(table)
        self.decoder, self.word_output = nnx.Param(turn.T), nnx.Param(table.T)
        self.decoder_bias = nnx.Param(jnp.zeros((hidden, 1), jnp.float32))
        self.word_bias = nnx.Param(jnp.zeros((self.end + 1, 1), jnp.float32))

    @property
    def end(self) -> int:
        """The symbol of the end marker."""
        return len(self.words)

    def empty(self) -> Float[Array, "hidden 1"]:
        """The code of the empty stack."""
        return self.units.squash(self.word_input[...][:, self.end :])

    def push(self, below: Codes, symbols: Int[Array, " batch"]) -> Codes:
        """Add a word to each stack. The end marker and padding give the empty stack."""
        is_word = self._is_word(symbols)
        words = jnp.take(
            self.word_input[...], jnp.where(is_word, symbols, self.end), 1, mode="clip"
        )
        return self.units.squash(is_word * _times(self.encoder[...], below) + words)

    def top(self, codes: Codes) -> Float[Array, "symbols batch"]:
        """The net input of each symbol's unit."""
        return _times(self.word_output[...], codes) + self.word_bias[...]

    def rest(self, codes: Codes) -> Codes:
        """The stacks without their top words."""
        return self.units.squash(_times(self.decoder[...], codes) + self.decoder_bias[...])

    def error(self, batch: Int[Array, "batch longest+1"], rule: Rule) -> tuple[Array, Array]:
        def push(below: Codes, symbols: Array) -> tuple[Codes, Codes]:
            return self.push(rule.hold(below), symbols), below

        def pop(state: tuple, symbols: Array, below: Codes) -> tuple[tuple, Codes]:
            code, misses = state
            rest = self.rest(code)
            miss = jnp.where(self._is_word(symbols), rest - rule.hold(below), 0)
            return (rule.source(below, rest), misses + miss**2), code

        # The deepest words all lie on the empty stack, which is one column.
        symbols, empty = batch.T, self.empty()
        upper, deepest = symbols[:-2], symbols[-2]
        whole, below = _scan(push, push(empty, deepest)[0], upper, reverse=True)
        state, codes = _scan(pop, (whole, jnp.zeros_like(whole)), upper, below)
        (last, misses), code = pop(state, deepest, empty)

        codes = jnp.hstack([_side_by_side(codes), code, jnp.broadcast_to(last, code.shape)])
        target = jax.nn.one_hot(symbols.ravel(), self.end + 1, dtype=codes.dtype, axis=0)
        words = jnp.sum(self.units.error(self.top(codes), target, 0) * (symbols.ravel() != PAD))
        return words / len(batch), misses.sum() / len(batch)

    def encode(self, data: Sequences) -> Float[Array, "sequences hidden"]:
        return self._read_in(data.symbols)[0].T

    def prefixes(self, data: Sequences) -> Float[Array, "sequences longest hidden"]:
        """The code after each word. Past a sequence's end it stays the same."""
        return self._read_in(data.symbols)[1].transpose(2, 0, 1)

    def decoding(self, max_depth: int, max_nodes: int) -> tuple[driver.Dynamics, int]:
        def init(code: Array) -> tuple:
            state = code, jnp.full(max_depth, PAD, jnp.int32), jnp.ones((), code.dtype)
            return state, driver.status_of(non_finite=~jnp.isfinite(code).all())

        def step(state: tuple, popped: Array) -> tuple:
            code, symbols, confidence = state
            symbol, activity = self.winner(self.top(code[:, None])[:, 0])
            ended = symbol == self.end
            symbols = jnp.where((jnp.arange(max_depth) == popped) & ~ended, symbol, symbols)
            state = self.rest(code[:, None])[:, 0], symbols, jnp.minimum(confidence, activity)
            return state, driver.status_of(ended, non_finite=jnp.isnan(activity))

        def readout(state: tuple) -> tuple:
            return stacks.backwards(state[1]), state[2]

        return driver.Dynamics(init, step, readout), max_depth + 1

    def read(self, items: Any, places: Sequence[str] | None = None) -> Sequences:
        if isinstance(items, forest.Trees):
            raise InputError("this model is for sequences, not for trees")
        if isinstance(items, Sequences):
            if items.words == self.words:
                return items
            items = items.tolist()
        return stacks.sequences(items, self.words, places=places)

    def write(self, symbols: Int[Array, "rows longest"]) -> list[str]:
        return stacks.written(symbols, self.words)

    def _read_in(self, symbols: Int[Array, "batch longest"]) -> tuple[Codes, Array]:
        def step(below: Codes, symbols: Array) -> tuple[Codes, Codes]:
            code = jnp.where(symbols == PAD, below, self.push(below, symbols))
            return code, code

        empty = jnp.broadcast_to(self.empty(), (self.hidden, len(symbols)))
        return lax.scan(step, empty, symbols.T)

    def _is_word(self, symbols: Array) -> Array:
        return (symbols != PAD) & (symbols != self.end)


def _scan(step: Callable, state: Any, *rows: Any, reverse: bool = False) -> tuple[Any, Any]:
    """`lax.scan`, but for a few steps a plain loop, whose outputs cost nothing to stack."""
    if not 0 < len(rows[0]) <= _UNROLLED:
        return lax.scan(lambda state, row: step(state, *row), state, rows, reverse=reverse)
    outputs = [None] * len(rows[0])
    for i in range(len(outputs))[:: -1 if reverse else 1]:
        state, outputs[i] = step(state, *(row[i] for row in rows))
    return state, outputs


def _side_by_side(codes: Any) -> Codes:
    if isinstance(codes, list):
        return jnp.hstack(codes)
    return codes.swapaxes(0, 1).reshape(codes.shape[1], -1)


@jax.custom_jvp
def _times(weights: Array, codes: Codes) -> Array:
    return dot(weights, codes)


@_times.defjvp
def _times_jvp(values: tuple, changes: tuple) -> tuple[Array, Array]:
    # Backpropagation multiplies by the transposed weights. On a CPU that is twice as fast when they
    # are really transposed first, which XLA would optimize away.
    (weights, codes), (new_weights, new_codes) = values, changes
    turned = lax.optimization_barrier(weights.T)
    through = jnp.einsum("ji,jb->ib", turned, new_codes, precision="highest")
    return dot(weights, codes), dot(new_weights, codes) + through
