"""A resonator network as `init` and `step` for the driver, and the two ways in which it ends."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PyTree

from jaxdr._kernels import bits, maxima, phases, resonators
from jaxdr._kernels.resonators import Reading
from jaxdr.core import Status, dot, driver, noise
from jaxdr.core.arrays import as_real, gather, rescale
from jaxdr.resonator.arguments import Setup, default_max_steps, is_graded
from jaxdr.resonator.layers import layer
from jaxdr.resonator.method import Size
from jaxdr.theory.chance import EXACT
from jaxdr.vsa.blocks import SparseBlocks

# Float estimates that move less than this are at rest, and so are similarities that move less than
# this share of a standard deviation of chance.
_ESTIMATE_TOLERANCE, _SIMILARITY_TOLERANCE = 1e-3, 0.006
_SAMPLED_ITEMS = 16
_STEPS_FOR_THE_CHECK = 16


class State(NamedTuple):
    """One query's network.

    Attributes:
        query: The query, packed or as real and imaginary parts.
        seed: The seed of its noise.
        estimates: Each factor's estimate, in its layer's own form.
        states: What else each factor keeps.
        watch: What the stopping rule remembers.
        similarities: If recorded, each item's cosine with the unbound query in the last sweep.
    """

    query: PyTree
    seed: Array
    estimates: tuple[Array, ...]
    states: tuple[PyTree, ...]
    watch: PyTree
    similarities: tuple[Array, ...] | None


class _Best(NamedTuple):
    indices: Int[Array, " factors"]
    cosine: Float[Array, ""]
    sweep: Int[Array, ""]


# What it remembers at first, `(state, readings, sweep) -> (remembered, status)`, and its answer.
_Ending = tuple[PyTree, Callable[..., tuple[PyTree, Array]], Callable[[PyTree], Array]]


def dynamics(key: Array, setup: Setup, record: bool = False) -> driver.Dynamics:
    """The network for a `ready` setup. A problem is (query, seed), and the readout the indices."""
    method, books, is_complex = setup.method, setup.phasors, jnp.iscomplexobj(setup.phasors[0])
    block = setup.space.block if isinstance(setup.space, SparseBlocks) else 0
    size = Size(books[0].shape[-1] * (2 if is_complex else 1), tuple(map(len, books)), block)
    keys = jax.random.split(jax.random.fold_in(key, 2**32 - 1), len(books))  # No query has it.
    layers = [layer(own, method, book, size) for own, book in zip(keys, books, strict=True)]
    estimates, states = zip(*(each.start for each in layers), strict=True)
    first, judge, answer = _on_match(setup, size) if method.searches else _at_rest(books, estimates)

    def init(problem: tuple[Array, Array]) -> tuple[State, Array]:
        vector = setup.space.phasors(problem[0])
        usable = jnp.isfinite(vector).all() & (vector != 0).any()
        query = (_unit_power if is_complex else resonators.query)(jnp.where(usable, vector, 0))
        blank = tuple(jnp.zeros(items, jnp.float32) for items in size.items) if record else None
        state = State(query, problem[1], estimates, states, first, blank)
        return state, driver.status_of(non_finite=~usable)

    def step(old: State, sweep: Array) -> tuple[State, Array]:
        estimates, states, readings = [*old.estimates], [*old.states], []
        for f, each in enumerate(layers):
            known = old.estimates if method.synchronous else estimates
            others, seed = (
                [*known[:f], *known[f + 1 :]],
                noise.fold(old.seed, sweep * len(books) + f),
            )
            estimates[f], states[f], seen = each.update(old.query, others, states[f], seed, sweep)
            readings.append(seen)
        cosines = tuple(seen.cosines for seen in readings) if record else None
        new = old._replace(estimates=(*estimates,), states=(*states,), similarities=cosines)
        watch, status = judge(new, readings, sweep)
        finite = jnp.array([seen.finite for seen in readings]).all()
        return new._replace(watch=watch), jnp.where(finite, status, jnp.int32(Status.NON_FINITE))

    return driver.Dynamics(init, step, lambda state: answer(state.watch))


def _on_match(setup: Setup, size: Size) -> _Ending:
    """End once the leading items bind to the query, and answer with the best that were seen.

    A guess beyond chance may still be owed to correlated items. Unless it is beyond those too, the
    search goes on until many sweeps have brought no better one. An exact match ends it even where
    that is not beyond chance. A few sweeps are left to a final check that will have work to do.
    """
    is_complex, level = jnp.iscomplexobj(setup.phasors[0]), setup.level
    books = [(as_real if is_complex else resonators.packed)(book) for book in setup.phasors]
    certain = jnp.minimum(level + _two_wrong(setup.phasors), EXACT)
    patience = default_max_steps(size.items) // 4
    last = setup.max_steps - jnp.minimum(setup.max_steps // 2, _STEPS_FOR_THE_CHECK)

    def better(best: _Best, query: Any, indices: Sequence[Array], sweep: Array) -> _Best:
        guess = [*map(gather, books, indices)]
        cosine = (
            jnp.split(phases.unbind(query, guess), 2)[0].mean()
            if is_complex
            else query.match(guess)
        )
        return driver.select(cosine > best.cosine, _Best(jnp.stack(indices), cosine, sweep), best)

    def judge(state: State, readings: Sequence[Any], sweep: Array) -> tuple:
        best = better(state.watch, state.query, [seen.leader for seen in readings], sweep)
        # In a superposition the best scores can belong to different products in every sweep. The
        # last factor's is a reply to the estimates, so it also goes with their favourites.
        if favourites := [seen.favourite for seen in readings[:-1] if seen.favourite is not None]:
            best = better(best, state.query, [*favourites, readings[-1].leader], sweep)
        tired = (best.cosine >= level) & (sweep - best.sweep >= patience)
        status = driver.status_of(converged=(best.cosine >= certain) | tired)
        due = (sweep + 1 >= last) & (is_graded(setup.space) | (best.cosine >= level))
        stop = due & (status == Status.RUNNING) & setup.method._checked
        return best, jnp.where(stop, jnp.int32(Status.LIMIT), status)

    nothing = _Best(jnp.zeros(len(books), jnp.int32), jnp.float32(-2), jnp.int32(0))
    return nothing, judge, lambda best: best.indices


def _at_rest(books: Sequence[Array], estimates: tuple[Array, ...]) -> _Ending:
    """End at a fixed point or in a cycle, and answer by absolute similarity.

    Real estimates are watched themselves. Phasors follow from their similarities, which are fewer.
    """
    is_complex, dim = jnp.iscomplexobj(books[0]), books[0].shape[-1]
    tolerance = _SIMILARITY_TOLERANCE / (2 * dim) ** 0.5 if is_complex else _ESTIMATE_TOLERANCE
    packs = estimates[0].dtype == jnp.uint32
    tables = [resonators.packed(book).T if packs else book for book in books]

    def judge(state: State, readings: Sequence[Reading], sweep: Array) -> tuple:
        now = tuple(seen.cosines for seen in readings) if is_complex else state.estimates
        anchor, status = driver.watch(state.watch[0], now, state.watch[1], sweep, tolerance)
        return (now, anchor), status

    def item(book: Array, table: Array, last: Array) -> Array:
        if not is_complex:
            last = dim - 2 * bits.hamming(last, table)[: len(book)] if packs else dot(book, last)
        return maxima.best(jnp.abs(last).astype(jnp.float32))[1]

    first = tuple(jnp.zeros(len(book), jnp.float32) for book in books) if is_complex else estimates
    return (first, first), judge, lambda watch: jnp.stack([*map(item, books, tables, watch[0])])


def _unit_power(vector: Array) -> Array:
    parts = rescale(as_real(vector).astype(jnp.float32))
    return parts * jax.lax.rsqrt(jnp.maximum(jnp.mean(parts**2) * 2, 1e-30))


def _two_wrong(books: Sequence[Array]) -> Array:
    """About the largest cosine between two products that differ in two factors.

    A guess beyond that has at most one factor wrong, which the final check puts right.
    """
    coherences = []
    for book in books:
        rows = as_real(book)
        cosines = dot(rows[:: -(-len(rows) // _SAMPLED_ITEMS)], rows.T) / book.shape[-1]
        coherences.append(jnp.where(cosines < 0.9999, cosines, 0).max(initial=0))
    pairs = [a * b for i, a in enumerate(coherences) for b in coherences[:i]]
    return jnp.array(pairs, jnp.float32).max(initial=0)
