"""Hashed search: the products of some factors meet the query, unbound by the others, in a table.

A round picks a few places. The signs there, or the half-planes of the phases, are the address of
each product of the `left` factors. The query is unbound by each product of the other factors and
looked up, which finds the answer if no noise fell on those places. What is looked up is screened on
32 more places, and the best of each `GROUP` is compared on many. When few queries are left, each is
also looked up with one bit of the address flipped.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from jaxdr._kernels import bits, maxima, phases
from jaxdr.core import checks, driver, noise
from jaxdr.core.arrays import gather, pad

GROUP = 256

_LANES = 16
_PLACE_BITS = 24
# With its own places, a query takes each from among so many of its largest elements at most.
_DEEPEST = 12


class Layout(NamedTuple):
    """How a search is laid out. Factors are given by their numbers.

    Attributes:
        left: The factors in the table.
        sampled: How many items of the first of them a round takes, if the table cannot hold all.
        width: The bits of an address.
        inner: The factors whose products a round lists once.
        outer: The rest, whose products are made `rows` at a time.
        rows: See `outer`.
        lanes: The queries that are looked up together.
        own: Whether each query has its own table, on the places where it is largest.
    """

    left: tuple[int, ...]
    sampled: int
    width: int
    inner: tuple[int, ...]
    outer: tuple[int, ...]
    rows: int
    lanes: int
    own: bool

    def sizes(self, items: Sequence[int]) -> tuple[int, int, int]:
        """The numbers of left, inner and outer products in a round."""
        sides = self.left[1:], self.inner, self.outer
        left, inner, outer = (math.prod(items[f] for f in side) for side in sides)
        return self.sampled * left, inner, outer


class Best(NamedTuple):
    """Each query's best combination so far.

    `second` is the best lower cosine that was seen, and `tables` the query's share of all that were
    built for it.
    """

    cosine: Float[Array, " queries"]
    second: Float[Array, " queries"]
    indices: Int[Array, "queries factors"]
    rounds: Int[Array, " queries"]
    tables: Float[Array, " queries"]
    pending: Bool[Array, " queries"]


class _Signs:
    """Signs as bits, which bind by exclusive or. A code is one word for 32 places."""

    bind = unbind = staticmethod(operator.xor)
    head = 32  # Words that are enough to rank candidates.

    def __init__(self, queries: Array, graded: bool) -> None:
        self.queries, self.present = self.pack(queries), bits.pack(queries != 0)
        self.values = pad(queries.astype(jnp.float32)) if graded else None
        squares = (queries**2).sum(-1) if graded else bits.count(self.present)
        self.norms = jnp.sqrt(squares * float(queries.shape[-1]))

    @staticmethod
    def pack(vectors: Array) -> Array:
        return bits.pack(vectors < 0)

    @staticmethod
    def codes(columns: Array, places: Array) -> UInt32[Array, "2 items"]:
        shifts = jnp.arange(bits.WORD, dtype=jnp.uint32)[:, None]
        return (bits.at(columns, places) << shifts).sum(1, jnp.uint32)

    @staticmethod
    def word(code: Sequence[Array]) -> Array:
        return code[0]

    @staticmethod
    def flips(mask: Array) -> Array:
        return jnp.stack([mask, 0 * mask])

    def distances(self, ids: Array, products: Array) -> Array:
        query, present = (
            gather(x, ids)[:, None, : products.shape[-1]] for x in (self.queries, self.present)
        )
        return bits.count((products ^ query) & present)

    def cosines(self, ids: Array, products: Array) -> Array:
        if self.values is None:
            wrong = self.distances(ids, products[:, None])[:, 0]
            dots = bits.count(gather(self.present, ids)) - 2 * wrong
        else:
            dots = bits.signed_sum(bits.fence(products), gather(self.values, ids))
        return dots / gather(self.norms, ids)


class _Phases:
    """Phases as bytes, which bind by adding. A code is eight words for 32 places.

    Four bytes are added as one word. A carry from one into the next is a little more noise.
    """

    bind, unbind = staticmethod(operator.add), staticmethod(operator.sub)
    head = 256

    def __init__(self, queries: Array, graded: bool) -> None:
        self.queries, sizes = self.pack(queries), jnp.abs(queries)
        self.weights = sizes * lax.rsqrt((sizes**2).sum(-1, keepdims=True) * sizes.shape[-1])

    @staticmethod
    def pack(vectors: Array) -> Array:
        return jnp.floor(256 * phases.turns(vectors) + 0.5).astype(jnp.int32).astype(jnp.uint8)

    @staticmethod
    def codes(columns: Array, places: Array) -> UInt32[Array, "16 items"]:
        shifts = jnp.arange(0, bits.WORD, 8, dtype=jnp.uint32)[:, None, None]
        chosen = bits.fence(gather(columns, places.reshape(2, 4, 8))).astype(jnp.uint32)
        return (chosen << shifts).sum(1, jnp.uint32).reshape(16, -1)

    @staticmethod
    def word(code: Sequence[Array]) -> Array:
        halves = ((code[i] & np.uint32(0x80808080)) >> 7 - i for i in range(8))
        return functools.reduce(operator.or_, halves)

    @staticmethod
    def flips(mask: Array) -> Array:
        shifts = jnp.arange(8, dtype=jnp.uint32)[:, None]
        return pad((mask >> shifts & np.uint32(0x01010101)) << 7, 16, axis=0)

    def distances(self, ids: Array, products: Array) -> Array:
        apart = products - gather(self.queries, ids)[:, None, : products.shape[-1]]
        return jnp.minimum(apart, 0 - apart).sum(-1, jnp.int32)

    def cosines(self, ids: Array, products: Array) -> Array:
        apart = (products - gather(self.queries, ids)).astype(jnp.float32) * (2 * np.pi / 256)
        return (gather(self.weights, ids) * phases.cos(apart)).sum(-1)


class _Round(NamedTuple):
    """What a round shares. A code has the words of an address, then those of a screen."""

    places: Int[Array, "2 32"]
    codes: Array  # of every item
    offset: Array  # bound to both sides, so that no phase keeps to the edge of a half-plane
    first: Int[Array, ""]  # the first of the sampled items
    order: Int[Array, ""]  # decides who wins a slot or a tie
    table: Int[Array, " slots"]
    screens: list[Array]  # of the entries, or of two sides whose products those are
    inner: Array


def search(
    seed: Array,
    books: Sequence[Array],
    queries: Array,
    due: Bool[Array, " queries"],
    layout: Layout,
    goes_on: Callable[[Best, Array], Array],
) -> driver.Loop:
    """Rounds for each query that is due, while `goes_on(best, its number)`. Gives a `Best`.

    Codebooks and queries are real, and then the codebooks count by their signs, or complex. Round r
    depends on the seed and r alone, and with `own` on the query.
    """
    items, (total, dim) = [len(book) for book in books], queries.shape
    form: Any = (_Phases if jnp.iscomplexobj(queries) else _Signs)(queries, layout.own)
    rows, starts = jnp.concatenate([*map(form.pack, books)]), np.cumsum([0, *items[:-1]])
    columns, heads = rows.T, rows[:, : form.head]
    entries, inner, outer = layout.sizes(items)
    left = [layout.sampled, *(items[f] for f in layout.left[1:])]
    groups = -(-inner // GROUP)
    spread = (groups, -(-inner // (groups * _LANES)), _LANES)
    tiles, slots = -(-outer // layout.rows), np.uint32(2**layout.width - 1)
    spare = 2 ** (entries - 1).bit_length() - 1
    # Where a table is read less often than written, screens are fetched only when they are read.
    eager = inner * outer * (1 if layout.own else total) >= 4 * entries
    shuffled = noise.permutation(seed, dim)
    if layout.own:
        most = min(dim, max(_DEEPEST * layout.width, layout.width + 2 * bits.WORD))
        pools = gather(shuffled, lax.top_k(jnp.abs(queries)[:, shuffled], most)[1])

    def products(codes: Sequence[Array], start: Array) -> Array:
        for code in codes:
            start = bits.fence(form.bind(start[..., None], code[:, None])).reshape(len(code), -1)
        return start

    def meet(operation: Callable, a: Array, b: Array) -> list[Array]:
        """The address and the screen of each pair of codes."""
        words = [
            operation(x.reshape(x.shape + (1,) * y.ndim), y) for x, y in zip(a, b, strict=True)
        ]
        return [slot(words[: len(words) // 2]), form.word(words[len(words) // 2 :])]

    def slot(words: Sequence[Array]) -> Array:
        return (form.word(words) & slots).astype(jnp.int32)

    def build(number: Array, pool: Array) -> _Round:
        draws = noise.words(noise.fold(~seed, number), 64)
        places = _places(draws, pool, layout.width, 32 - lax.clz(number + 1) if layout.own else dim)
        codes = bits.fence(form.codes(columns, places))
        own = [codes[..., a : a + n] for a, n in zip(starts, items, strict=True)]
        offset = draws[32 : 32 + len(codes), None]
        first, size = jnp.int32(0), items[layout.left[0]]
        if layout.sampled < size:
            first = number % -(-size // layout.sampled) * layout.sampled
            taken = (first + jnp.arange(layout.sampled, dtype=jnp.int32)) % size
            own[layout.left[0]] = own[layout.left[0]][..., taken]
        *most, last = (own[f] for f in layout.left)
        firsts = products(most, offset)
        addresses, screens = (bits.fence(x).ravel() for x in meet(form.bind, firsts, last))
        order = (draws[-1] >> 1).astype(jnp.int32)
        empty = jnp.zeros(2**layout.width, jnp.int32)
        table = empty.at[addresses].max(
            jnp.arange(entries, dtype=jnp.int32) ^ order & spare,
            mode="promise_in_bounds",
            wrap_negative_indices=False,
        )
        if eager:
            parts: Any = [gather(screens, entry(table, order))]
        else:  # The screen of a product of signs is cheaper to bind than to store.
            parts = [firsts[1], last[1]] if len(codes) == 2 else [screens]
        listed = products([own[f] for f in layout.inner], 0 * offset)
        listed = bits.fence(pad(listed, math.prod(spread))).reshape(-1, *spread)
        return _Round(places, codes, offset, first, order, table, parts, listed)

    def entry(held: Array, order: Array) -> Array:
        return jnp.minimum(held ^ order & spare, entries - 1)

    def look_up(now: _Round, ids: Array, tile: Array, flips: Any = None) -> tuple[Array, Array]:
        """The best combination in one tile of outer products, and its cosine, for each query.

        `flips` has the bits of each lane's addresses that are taken to be wrong.
        """
        numbers = (tile * layout.rows + jnp.arange(layout.rows, dtype=jnp.int32)) % outer
        chosen = digits(numbers[:, None], layout.outer, items)
        sought = form.bind(form.codes(gather(form.queries, ids).T, now.places), now.offset)
        sought = sought if flips is None else sought ^ form.flips(flips)
        sought = jnp.broadcast_to(sought[..., None], (*sought.shape, layout.rows))
        for f in layout.outer:
            sought = form.unbind(sought, now.codes[:, None, int(starts[f]) + chosen[f][:, 0]])
        sought = bits.fence(sought)

        addresses, screens = meet(form.unbind, sought, now.inner)
        if len(sought) > 2:
            addresses = bits.fence(addresses)
        held = addresses if eager else bits.fence(entry(gather(now.table, addresses), now.order))
        sizes = [*map(len, now.screens)]
        numbered = digits(held, (0, 1), sizes) if len(sizes) > 1 else {0: held}
        stored = (gather(now.screens[i], number) for i, number in numbered.items())
        wrong = lax.population_count(functools.reduce(operator.xor, stored, screens))
        ties = now.order & 2**_PLACE_BITS - 1
        places = jnp.arange(math.prod(spread), dtype=jnp.int32).reshape(spread) ^ ties
        ranks = wrong.astype(jnp.int32) << _PLACE_BITS | places
        winners = bits.fence(bits.fence(ranks.min(-2)).min(-1) & 2**_PLACE_BITS - 1 ^ ties)

        if len(sought) > 2:
            listed = addresses.reshape(*winners.shape[:2], -1)
            addresses = jnp.take_along_axis(listed, winners, -1, mode="promise_in_bounds")
        else:
            listed = gather(now.inner[0].ravel(), winners)
            addresses = slot([form.unbind(sought[0, ..., None], listed)])
        entries = entry(gather(now.table, addresses), now.order)
        chosen |= digits(winners % inner, layout.inner, items)
        chosen |= digits(entries, layout.left, dict(zip(layout.left, left, strict=True)))
        chosen[layout.left[0]] = (chosen[layout.left[0]] + now.first) % items[layout.left[0]]
        each = [jnp.broadcast_to(chosen[f], winners.shape) for f in range(len(items))]
        indices = bits.fence(jnp.stack(each, -1).reshape(len(ids), -1, len(items)))

        def bound(table: Array, indices: Array) -> Array:
            factors = (gather(table, int(a) + indices[..., f]) for f, a in enumerate(starts))
            return functools.reduce(form.bind, factors)

        if indices.shape[1] > 1:
            nearest = maxima.best(-form.distances(ids, bound(heads, indices)))[1]
            indices = jnp.take_along_axis(indices, nearest[:, None, None], 1, mode="clip")
        return indices[:, 0], form.cosines(ids, bound(rows, indices[:, 0])).astype(jnp.float32)

    def play(carry: tuple) -> tuple:
        """One round for the queries that have had the fewest, or as much of it as `steps` allow."""
        best, tile, steps = carry
        number = jnp.where(best.pending, best.rounds, checks.MAX_COUNT).min()
        waiting = best.pending & (best.rounds == number)
        queue, count = bits.places(waiting, layout.lanes), waiting.sum(dtype=jnp.int32)
        readers = 1 if layout.own else count + (best.rounds > number).sum(dtype=jnp.int32)
        shared = None if layout.own else build(number, shuffled)

        def serve(carry: tuple) -> tuple:
            served, best, tile, steps = carry
            targets = lax.dynamic_slice_in_dim(queue, served, layout.lanes)
            ids, flips = jnp.minimum(targets, total - 1), None
            if shared is not None and layout.lanes > 1:
                # Idle lanes take the same queries again, each with another bit flipped.
                copy, lane = jnp.divmod(jnp.arange(layout.lanes, dtype=jnp.int32), count - served)
                ids, flips = gather(ids, lane), (1 << copy >> 1).astype(jnp.uint32) & slots
            if shared is None:
                own = jax.vmap(build, (None, 0))(number, gather(pools, ids))

            def advance(state: tuple) -> tuple:
                tile, (cosine, second, indices) = state
                if shared is None:
                    seen = jax.vmap(look_up, (0, 0, None))(own, ids[:, None], tile)
                    found, new = seen[0][:, 0], seen[1][:, 0]
                else:
                    found, new = look_up(shared, ids, tile, flips)
                lower = jnp.where(new == cosine, second, jnp.minimum(new, cosine))
                indices = driver.select(new > cosine, found, indices)
                return tile + 1, (jnp.maximum(cosine, new), jnp.maximum(second, lower), indices)

            state = tile, tuple(gather(field, ids) for field in best[:3])
            (tile, seen), steps = driver.spend(lambda x: x[0] < tiles, advance, state, steps)
            seen, ended = seen if flips is None else _pooled(ids, *seen), tile == tiles
            rounds = jnp.full(layout.lanes, number + ended)
            tables = gather(best.tables, ids) + (ended / readers).astype(jnp.float32)
            new = Best(*seen, rounds, tables, ended)  # type: ignore[call-arg]
            new = new._replace(pending=~ended | goes_on(new, ids))
            best = jax.tree.map(lambda x, y: x.at[targets].set(y, mode="drop"), best, new)
            return served + layout.lanes, best, jnp.where(ended, 0, tile), steps

        _, best, tile, steps = lax.while_loop(
            lambda x: (x[0] < count) & driver.lasts(x[3]), serve, (0, best, tile, steps)
        )
        building = 0 if layout.own else 4 * entries // (layout.lanes * layout.rows * inner)
        return best, tile, None if steps is None else steps - building

    def advance(state: tuple, steps: Any) -> tuple[tuple, Array]:
        best, tile, _ = lax.while_loop(
            lambda x: x[0].pending.any() & driver.lasts(x[2]), play, (*state, steps)
        )
        return (best, tile), best.pending.any()

    low, zeros = jnp.full(total, -2, jnp.float32), jnp.zeros((total, len(items)), jnp.int32)
    start = Best(low, low, zeros, zeros[:, 0], low + 2, due)
    return driver.Loop((start, jnp.int32(0)), advance, lambda state: state[0])


def _pooled(ids: Array, cosine: Array, second: Array, indices: Array) -> tuple:
    """For each lane, the best of all lanes that have the same query."""
    same = ids[:, None] == ids
    top, lane = maxima.best(jnp.where(same, cosine, -3))
    lower = jnp.where(same, jnp.where(cosine == top[:, None], second, cosine), -3)
    return top, lower.max(1), gather(indices, lane)


def _places(draws: Array, pool: Array, width: int, depth: Any) -> Int[Array, "2 32"]:
    """The places of an address and of a screen, all different if the pool has enough.

    The pool is read as rows of `width`. An address takes one place from the first `depth` rows of
    each column, and the screen those that follow.
    """
    turns, columns = np.divmod(np.arange(bits.WORD, dtype=np.int32), width)
    depth = jnp.clip(depth, 1, max(len(pool) // width, 1))
    rows = (draws[columns] >> 1).astype(jnp.int32) % depth
    others = (rows + 1 + turns) % jnp.maximum(depth, 2 + turns[-1])
    return bits.fence(gather(pool, (jnp.stack([rows, others]) * width + columns) % len(pool)))


def digits(numbers: Any, factors: Sequence[int], items: Any) -> dict[int, Array]:
    """The item of each factor in the products with these numbers."""
    digits = {}
    for f in reversed(factors):
        size = jnp.int32(items[f])
        numbers, digits[f] = lax.div(numbers, size), lax.rem(numbers, size)
    return digits
