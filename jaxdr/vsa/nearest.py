"""Cleanup: the codebook items nearest to a noisy vector."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Shaped

from jaxdr._batching import batched, compiled, each
from jaxdr._kernels import bits, tiles
from jaxdr._kernels.sums import cosine
from jaxdr.core import InputError, Scalar, checks, printing, pytree, static
from jaxdr.core.arrays import floats
from jaxdr.vsa import chance, elementwise
from jaxdr.vsa.algebra import same_length
from jaxdr.vsa.kinds import Kind
from jaxdr.vsa.space import Space, Vectors, check_space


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


@pytree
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
    space: Space = static()
    length: int = static()
    packed: bool = static()
    random: bool | None = static(default=None)

    def __len__(self) -> int:
        return self.table.shape[self.packed]

    @property
    def nbytes(self) -> int:
        """The memory that the items take."""
        return self.table.nbytes

    def _embedded(self, rows: Any) -> Array:
        """Some items, as `space.embed` gives them."""
        if not self.packed:
            return self.space.embed(self.table[rows])
        item = jax.ShapeDtypeStruct((self.length,), jnp.int8)
        width = jax.eval_shape(self.space.embed, item).shape[-1]
        return bits.unpack_signs(jnp.moveaxis(self.table[:, rows], 0, -1), width)


@jax.ensure_compile_time_eval()
def prepare(space: Space, codebook: Shaped[Array, "items dim"]) -> Codebook:
    """Get a codebook ready for many calls of `cleanup` or `top_k`.

    Signs and bits take one bit an element. They are read a part at a time, so they may come from
    a memory-mapped file that is larger than memory.

    Args:
        space: The space of the vectors.
        codebook: The items, in rows.

    Returns:
        A checked codebook, packed if it holds signs or bits.

    Example:
        >>> from jaxdr.vsa import MAP
        >>> space = MAP(10_000)
        >>> prepare(space, space.random(key, 10)).nbytes
        12520
    """
    book = _as_codebook(space, codebook)
    if book is codebook:
        return book
    random = _looks_random(book) if checks.is_concrete(book.table) else None
    if space.has_signs and checks.is_concrete(book.table):
        rows, step, parts = np.asarray(book.table), max(2**24 // book.length, 1), []
        for first in range(0, len(rows), step):
            part, signs = tiles.pack(space, rows[first : first + step])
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

    `similarity` and `margin` have gradients. The choice has none: for that see `soft_cleanup`.

    Args:
        space: The space of the vectors.
        codebook: The items, used as given, or the result of `prepare`. Of equals the first wins.
        queries: Any batch of vectors. One that is zero or holds NaN is not found.
        false_alarm: The largest probability that an unrelated query is found: one that is
            independent of the items, and random or of the same kind as they are.

    Returns:
        Each query's best `index`, its `similarity` and `margin`, and whether it is `found`.

    Example:
        >>> from jaxdr.vsa import MAP
        >>> space = MAP(1024)
        >>> items = space.random(key, 11)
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
    """As `cleanup`, for the `k` best items. They lie along a last axis, the best first.

    Args:
        space: The space of the vectors.
        codebook: The items, or the result of `prepare`.
        queries: Any batch of vectors.
        k: The number of items for each query.
        false_alarm: The largest probability that something is found by chance.

    Returns:
        A `Match` whose fields have a last axis of length `k`.

    Example:
        >>> vsa.top_k(vsa.HRR(64), jnp.eye(64), jnp.arange(64.0), 2).index.tolist()
        [63, 62]
    """
    book = _as_codebook(space, codebook)
    return _match(book, queries, checks.count("k", k, most=len(book)), false_alarm)


def soft_cleanup(
    space: Space,
    codebook: Shaped[Array, "items dim"],
    queries: Vectors,
    *,
    temperature: Scalar = 0.05,
) -> Vectors:
    """The bundle of the items, weighted by softmax(similarity / temperature). It has gradients.

    Args:
        space: The space of the vectors.
        codebook: The items, in rows.
        queries: Any batch of vectors.
        temperature: An item that is less similar by this much weighs 1 / e as much.

    Returns:
        A vector for each query, which nears the best item as the temperature falls.

    Example:
        >>> blend = soft_cleanup(vsa.HRR(2), jnp.eye(2), [3.0, 4.0], temperature=0.2)
        >>> [round(x, 2) for x in blend.tolist()]
        [0.27, 0.73]
    """
    check_space(space)
    if isinstance(codebook, Codebook):
        raise InputError("soft_cleanup takes the items themselves, not the result of prepare")
    if np.ndim(checks.within("temperature", temperature, 1e-30, math.inf)):
        raise InputError("temperature must be one number; use jax.vmap for several")
    items = space.check_codebook("codebook", codebook)
    return _blend(space, items, elementwise.check_vectors(space, "queries", queries), temperature)


@jax.jit
def _blend(space: Space, items: Vectors, queries: Vectors, temperature: Scalar) -> Vectors:
    return space.bundle(items, jax.nn.softmax(space.similarity(queries, items) / temperature))


def _as_codebook(space: Space, codebook: Any) -> Codebook:
    check_space(space)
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
    work = min(
        len(book) * book.length / 16, 2**20
    )  # A core needs 8 queries, or it waits for items.
    match, finite = _search(queries, plain, level, k=k, work=work, at_once=tiles.QUERIES)
    random = _looks_random(book)
    elementwise.refuse_misread(space, "queries", queries)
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


@compiled
def _confirm(
    queries: Array, book: Codebook, index: Array, found: Array, bar: chance.Chance
) -> Array:
    """Which matches are beyond chance for the codebook's own kind."""
    space, batch, queries = book.space, queries.shape[:-1], queries.reshape(-1, book.length)

    def items(rows: Any) -> Array:
        if book.packed:
            return floats(book._embedded(rows))
        return chance.embed(space, book.table[rows])

    def test() -> Array:
        passes = Kind(space, items(chance.sample(len(book)))).judge(bar.surprise)

        def one(query: Array, best: Array) -> Array:
            return jax.vmap(passes, (None, 0))(chance.embed(space, query), items(best))

        best = index.reshape(len(queries), math.prod(index.shape[len(batch) :]))
        passed = found & each(one, queries, best).reshape(found.shape)
        return passed if book.packed else passed & ~elementwise.misread(space, book.table)

    return chance.in_doubt(bar.doubt & found.any(), test, found)


_nearest = jax.custom_jvp(tiles.scan, nondiff_argnums=(2,))


@_nearest.defjvp
def _nearest_tangent(k: int, primals: tuple, tangents: tuple) -> tuple[tuple, tuple]:
    """Only the best items have a gradient. The search, which may count bits, needs none."""
    _, indices, finite = found = _nearest(*primals, k)

    def similarities(book: Codebook, queries: Array) -> Array:
        rows, items = book.space.embed(queries)[:, None], book._embedded(indices)
        return cosine(floats(rows), floats(items), paired=True).astype(jnp.float32)

    none = (np.zeros(np.shape(x), jax.dtypes.float0) for x in (indices, finite))
    return found, (jax.jvp(similarities, primals, tangents)[1], *none)


@batched
def _search(queries: Array, book: Codebook, level: Array, *, k: int | None) -> tuple[Match, Array]:
    values, indices, finite = _nearest(book, queries, min((k or 1) + 1, len(book)))
    margins = values - jnp.pad(values[:, 1:], ((0, 0), (0, 1)))
    fields = (indices, values, margins, values >= level)
    return Match(*(x[:, :k] if k else x[:, 0] for x in fields)), jnp.full(len(queries), finite)
