"""Cleanup: the codebook items nearest to a noisy vector.

Queries meet the codebook in tiles, so memory does not grow with either. Where a tile holds only
signs, whatever their type, it is packed into bits and compared by population counts.
"""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, Shaped

from jaxdr.core import bits, checks, launch, printing, pytrees
from jaxdr.core.errors import InputError
from jaxdr.vsa import alphabets, chance, packing
from jaxdr.vsa.cosines import cosine
from jaxdr.vsa.kinds import Kind
from jaxdr.vsa.space import Space, Vectors, same_length
from jaxdr.vsa.sums import are_bytes

_QUERIES = 512
_TILE = 2**17
_FEWEST_ITEMS = 256
_MOST_ELEMENTS = 2**20
_WORK_FOR_A_CORE = 2**27

# The best similarities, their indices, and whether all the similarities seen were finite.
_Best = tuple[Array, Array, Any]
# Cuts a tile out where it is used, since one that is passed into a branch is copied.
_Tile = Callable[[], Array]


@printing.readable()
class Match(NamedTuple):
    """The best item for each query.

    Attributes:
        index: The best guess, whether or not it was found.
        similarity: Its similarity to the query.
        margin: Its lead over the next best item, or over 0 if there is none.
        found: Whether the similarity is beyond chance for a codebook of this size and kind.
    """

    index: Int[Array, "..."]  # type: ignore[assignment]
    similarity: Float[Array, "..."]
    margin: Float[Array, "..."]
    found: Bool[Array, "..."]


@pytrees.register
@dataclasses.dataclass(frozen=True)
class Codebook:
    """Items that `prepare` has checked, and packed if they are signs.

    Attributes:
        table: Bits of shape (words, items) if `packed`, else the items as they were given.
        space: The space of the items.
        length: The length of an item.
        packed: Whether the items are signs, kept as bits.
        random: Whether they are known to be like the space's random vectors; None if unknown.
    """

    table: Array
    space: Space = dataclasses.field(metadata={"static": True})
    length: int = dataclasses.field(metadata={"static": True})
    packed: bool = dataclasses.field(metadata={"static": True})
    random: bool | None = dataclasses.field(default=None, metadata={"static": True})

    def __len__(self) -> int:
        return self.table.shape[self.packed]

    @property
    def nbytes(self) -> int:
        """The memory that the items take."""
        return self.table.nbytes


@jax.ensure_compile_time_eval()
def prepare(space: Space, codebook: Shaped[Array, "items dim"]) -> Codebook:
    """Get a codebook ready for many calls of `cleanup` or `top_k`.

    Signs and bits take one bit an element. They are read a part at a time, so they may come from
    a memory-mapped file that is larger than memory.

    Example:
        >>> from jaxdr.vsa import MAP
        >>> space = MAP(10_000)
        >>> prepare(space, space.random(jax.random.key(0), 10)).nbytes
        12520
    """
    book = _as_codebook(space, codebook)
    if book is codebook:
        return book
    random = _looks_random(book) if checks.is_concrete(book.table) else None
    if space.has_signs and checks.is_concrete(book.table):
        rows, step, parts = np.asarray(book.table), max(2**24 // book.length, 1), []
        for first in range(0, len(rows), step):
            part, signs = _pack(space, rows[first : first + step])
            if not signs:
                break
            parts.append(np.asarray(part))
        else:
            return Codebook(jnp.asarray(np.concatenate(parts).T), space, book.length, True, random)
    table = jnp.array(space.check_codebook("codebook", book.table))
    return Codebook(table, space, book.length, False, random)


def cleanup(
    space: Space,
    codebook: Shaped[Array, "items dim"] | Codebook,
    queries: Vectors,
    *,
    false_alarm: float = 1e-6,
) -> Match:
    """Find the item most similar to each query, and say whether it is a real match.

    Args:
        space: The space of the vectors.
        codebook: The items, used as given, or the result of `prepare`. Of equals the first wins.
        queries: Any batch of vectors. One that is zero or holds NaN is not found.
        false_alarm: The largest chance that an unrelated query is found: one that is independent
            of the items, and random or of the same kind as they are.

    Example:
        >>> from jaxdr.vsa import MAP
        >>> space = MAP(1024)
        >>> items = space.random(jax.random.key(0), 11)
        >>> match = cleanup(space, items[:10], items[9:])
        >>> int(match.index[0]), match.found.tolist()
        (9, [True, False])
    """
    return _match(_as_codebook(space, codebook), queries, None, false_alarm)


def top_k(
    space: Space,
    codebook: Shaped[Array, "items dim"] | Codebook,
    queries: Vectors,
    k: int,
    *,
    false_alarm: float = 1e-6,
) -> Match:
    """As `cleanup`, for the `k` best items. They lie along a last axis, the best first."""
    book = _as_codebook(space, codebook)
    return _match(book, queries, checks.count("k", k, most=len(book)), false_alarm)


def leaders(scores: Float[Array, "... items"], k: int) -> tuple[Array, Array]:
    """The `k` highest scores and their places. Of equals the first wins."""
    if k > 3:
        return lax.top_k(scores, k)
    # On a CPU the maximum of floats is fast, and `argmax`, `top_k` and that of integers are not.
    places, last = jnp.arange(scores.shape[-1], dtype=jnp.float32), scores.shape[-1] - 1
    values, indices = [], []
    for _ in range(k):
        values.append(scores.max(-1, keepdims=True))
        indices.append(jnp.where(scores == values[-1], places, last).min(-1, keepdims=True))
        scores = jnp.where(places == indices[-1], -jnp.inf, scores)
    return jnp.concatenate(values, -1), jnp.concatenate(indices, -1).astype(jnp.int32)


def _as_codebook(space: Space, codebook: Any) -> Codebook:
    if not isinstance(space, Space):
        raise InputError(f"space must be a space such as vsa.MAP(1024), not {type(space).__name__}")
    if isinstance(codebook, Codebook):
        if codebook.space != space:
            raise InputError(f"the codebook was prepared for {codebook.space}, not for {space}")
        return codebook
    rows = space.check_rows("codebook", codebook)
    return Codebook(rows, space, rows.shape[-1], False)


def _match(book: Codebook, queries: Any, k: int | None, false_alarm: float) -> Match:
    space, queries = book.space, book.space.check("queries", queries)
    if queries.shape[-1] != book.length:
        same_length(queries, np.empty(book.length))
    # One program serves every kind of codebook, and runs while the kind is looked up.
    plain = book if book.random is None else Codebook(book.table, space, book.length, book.packed)
    level = space.chance(len(book), false_alarm)
    least = max(_WORK_FOR_A_CORE // (len(book) * book.length), 8)
    if queries.ndim == 2 and len(queries) >= 2 * least:
        match, finite = launch.over_cores(_search, queries, plain, level, least=least, k=k)
    else:
        match, finite = _search(queries, plain, level, k=k)
    random = _looks_random(book)
    alphabets.refuse(space, "queries", queries)
    checks.finite("codebook", book.table, finite)
    if random is True and level <= 1:
        return match
    bar = chance.of(space, len(book), false_alarm, [random])
    if bar.doubt is None:
        return match
    return match._replace(found=_confirm(queries, plain, match.index, match.found, bar))


def _looks_random(book: Codebook) -> Any:
    if book.random is None and not book.packed:
        return chance.looks_random(book.space, "codebook", book.table)
    return bool(book.random)


@launch.compiled()
def _confirm(
    queries: Array, book: Codebook, index: Array, found: Array, bar: chance.Chance
) -> Array:
    """Which matches are beyond chance for the codebook's own kind."""
    space, batch, queries = book.space, queries.shape[:-1], queries.reshape(-1, book.length)
    width = jax.eval_shape(space.embed, queries).shape[-1]

    def items(rows: Any) -> Array:
        if book.packed:
            return packing.unpack(book.table[:, rows].T, width).astype(jnp.float32)
        return chance.embed(space, book.table[rows])

    def test() -> Array:
        passes = Kind(space, items(chance.sample(len(book)))).judge(bar.surprise)

        def one(query: Array, best: Array) -> Array:
            return jax.vmap(passes, (None, 0))(chance.embed(space, query), items(best))

        best = index.reshape(len(queries), math.prod(index.shape[len(batch) :]))
        passed = found & chance.each(one, queries, best).reshape(found.shape)
        return passed if book.packed else passed & ~alphabets.misread(space, book.table)

    return chance.in_doubt(bar.doubt & found.any(), test, found)


@launch.compiled("k")
def _search(queries: Array, book: Codebook, level: Array, *, k: int | None) -> tuple[Match, Array]:
    batch, wanted = queries.shape[:-1], min((k or 1) + 1, len(book))
    count = math.prod(batch)
    parts = max(-(-count // _QUERIES), 1)
    size = -(-count // parts)
    rows = bits.pad(queries.reshape(count, book.length), parts, axis=0)
    values, indices, finite = lax.map(
        lambda part: _scan(book, part, wanted), rows.reshape(parts, size, book.length)
    )
    values, indices = (x.reshape(parts * size, wanted)[:count] for x in (values, indices))
    margins = values - jnp.pad(values[:, 1:], ((0, 0), (0, 1)))
    fields = (indices, values, margins, values >= level)
    shape = (*batch, k) if k else batch
    match = Match(*(field[:, : k or 1].reshape(shape) for field in fields))
    return match, jnp.broadcast_to(finite.all(), batch)


def _scan(book: Codebook, queries: Array, k: int) -> _Best:
    """The best `k` items for some queries."""
    space, total, count = book.space, len(book), max(len(queries), 1)
    embedded = space.embed(queries)
    width = embedded.shape[-1]

    def by_bits(tile: _Tile, skip: Array) -> _Best:
        dots = width - 2 * bits.hamming(packed, tile())
        values, indices = _best(dots.astype(jnp.float32), skip, k)
        # A true division, as in `cosine`: for a constant XLA would multiply by the reciprocal.
        return values / jnp.maximum(values, width), indices, np.True_

    def by_products(tile: _Tile, skip: Array) -> _Best:
        items = packing.unpack(tile().T, width) if book.packed else space.embed(tile())
        scores = cosine(embedded, items).astype(jnp.float32)
        return *_best(scores, skip, k), jnp.isfinite(scores).all()

    def by_either(tile: _Tile, skip: Array) -> _Best:
        rows, all_signs = _pack(space, tile())
        table = rows.T  # Inside the branch XLA would fuse this, and count three times slower.
        return lax.cond(
            signs & all_signs, lambda: by_bits(lambda: table, skip), lambda: by_products(tile, skip)
        )

    def over(search: Callable[[_Tile, Array], _Best], elements: int) -> _Best:
        size = max(min(_TILE // count, elements // width), _FEWEST_ITEMS, k)
        return _tiles(search, book, size, (len(queries), k))

    if not space.has_signs:
        return over(by_products, _MOST_ELEMENTS)
    if count == 1 and not book.packed and are_bytes(embedded, book.table):
        return over(by_products, total * width)  # This reads each item once, as packing would.
    packed, signs = _pack(space, queries)
    if not book.packed:
        return over(by_either, _MOST_ELEMENTS)
    # A tile of bits should stay in the cache from one query to the next, if there is a next.
    most = _MOST_ELEMENTS if count > 1 else total * width
    return lax.cond(signs, lambda: over(by_bits, most), lambda: over(by_products, _MOST_ELEMENTS))


def _best(scores: Array, skip: Array, k: int) -> tuple[Array, Array]:
    return leaders(jnp.where(jnp.arange(scores.shape[-1]) >= skip, scores, -jnp.inf), k)


def _tiles(
    search: Callable[[_Tile, Array], _Best], book: Codebook, most: int, shape: tuple[int, int]
) -> _Best:
    """Merge the results of `search(tile, items to skip)` over tiles of about `most` items."""
    total = len(book)
    tiles = -(-total // most)
    size = min(max(-(-total // (16 * tiles)) * 16, shape[1]), total)
    if size == total:
        return search(lambda: book.table, jnp.int32(0))

    def merge(i: Array, carry: _Best) -> _Best:
        first = jnp.minimum(i * size, total - size)  # The last tile overlaps the one before.
        tile = functools.partial(lax.dynamic_slice_in_dim, book.table, first, size, book.packed)
        values, indices, finite = search(tile, i * size - first)
        values, places = leaders(jnp.concatenate([carry[0], values], -1), shape[1])
        indices = jnp.concatenate([carry[1], first + indices], -1)
        return values, jnp.take_along_axis(indices, places, -1), carry[2] & finite

    start = jnp.full(shape, -jnp.inf, jnp.float32), jnp.zeros(shape, jnp.int32), np.True_
    return lax.fori_loop(0, -(-total // size), merge, start)


@jax.jit(static_argnums=0)
def _pack(space: Space, vectors: Vectors) -> tuple[Array, Array]:
    """The signs of vectors as bits, and whether that is all there is to them."""
    return packing.pack(space.embed(vectors))
