"""Finite automata: the bundle of `bind(protect(next), state, symbol)` over the transitions."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, Shaped

from jaxdr.core import InputError
from jaxdr.vsa import cancellation, records
from jaxdr.vsa.cancellation import MAX_STEPS, codebook_first
from jaxdr.vsa.indexing import index_rows, indices_below, take
from jaxdr.vsa.nearest import Codebook, Match, cleanup, prepare
from jaxdr.vsa.space import Space, Vectors

__all__ = ["decode", "encode", "query", "run", "transition"]


States = Shaped[Array, "states dim"]
Symbols = Shaped[Array, "symbols dim"]


def encode(
    space: Space, states: States, symbols: Symbols, transitions: Int[Array, "... transitions 3"]
) -> Vectors:
    """The automaton whose transitions are rows of (state, symbol, next state)."""
    states, symbols = _codebooks(space, states, symbols)
    rows = index_rows("transitions", transitions, [len(states), len(symbols), len(states)])
    return _encode(space, states, symbols, rows)


def transition(space: Space, state: Vectors, symbol: Vectors, following: Vectors) -> Vectors:
    """The vector of one transition, to add to an automaton or subtract from it."""
    return space.bind(space.protect(following), state, symbol)


def query(space: Space, automaton: Vectors, state: Vectors, symbol: Vectors) -> Vectors:
    """A noisy copy of the next state; a set of them if the automaton is not deterministic."""
    return space.protect(space.unbind(automaton, state, symbol), -1)


def run(
    space: Space,
    automaton: Vectors,
    states: States,
    symbols: Symbols,
    start: int | Array,
    inputs: Int[Array, " length"],
    *,
    false_alarm: float = 1e-6,
) -> Match:
    """The state after each input symbol. From a missing transition on, none is found.

    Example:
        >>> space = vsa.MAP(1024)
        >>> states, symbols = space.random(key, (2, 2))
        >>> parity = encode(space, states, symbols, [(0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 0)])
        >>> run(space, parity, states, symbols, 0, [1, 0, 1, 1]).index.tolist()
        [1, 1, 0, 1]
    """
    states, symbols = _codebooks(space, states, symbols)
    automaton = space.check("automaton", automaton)
    start, inputs = (
        indices_below("start", start, len(states)),
        indices_below("inputs", inputs, len(symbols)),
    )
    if automaton.ndim != 1 or start.ndim or inputs.ndim != 1:
        raise InputError("run takes one automaton, one start and one row of inputs; use jax.vmap")
    book = prepare(space, states)
    return _run(space, automaton, states, book, symbols, start, inputs, false_alarm)


@codebook_first("automaton")
def decode(
    space: Space,
    states: States,
    symbols: Symbols,
    automaton: Vectors,
    *,
    max_steps: int = MAX_STEPS,
    false_alarm: float = 1e-6,
) -> Match:
    """Find the table of a deterministic automaton, of shape (..., states, symbols)."""
    states, symbols = _codebooks(space, states, symbols)
    pairs = jnp.repeat(states, len(symbols), 0), jnp.tile(symbols, (len(states), 1))
    match = cancellation.decode(
        space, records.LAYOUT, pairs, space.check("automaton", automaton), space.protect(states),
        exclusive=True, max_steps=max_steps, false_alarm=false_alarm,
        keys={"states": states, "symbols": symbols},
    )  # fmt: skip
    return jax.tree.map(lambda x: x.reshape(*x.shape[:-1], len(states), len(symbols)), match)


def _codebooks(space: Space, states: States, symbols: Symbols) -> tuple[States, Symbols]:
    return space.check_codebook("states", states), space.check_codebook("symbols", symbols)


@jax.jit(static_argnums=0)
def _encode(space: Space, states: States, symbols: Symbols, rows: Array) -> Vectors:
    parts = (take(space, book, rows[..., i]) for i, book in enumerate([states, symbols, states]))
    return space.bundle(transition(space, *parts))


@jax.jit(static_argnums=(0, 7))
def _run(
    space: Space,
    automaton: Vectors,
    states: States,
    book: Codebook,
    symbols: Symbols,
    start: Array,
    inputs: Array,
    false_alarm: float,
) -> Match:
    def read(carry: tuple[Array, Array], symbol: Array) -> tuple[tuple[Array, Array], Match]:
        state, alive = carry
        noisy = query(space, automaton, take(space, states, state), take(space, symbols, symbol))
        match = cleanup(space, book, noisy, false_alarm=false_alarm)
        return (match.index, alive & match.found), match._replace(found=alive & match.found)

    return jax.lax.scan(read, (start.astype(jnp.int32), jnp.array(True)), inputs)[1]
