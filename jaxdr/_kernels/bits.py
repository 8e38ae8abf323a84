"""Vectors of bits packed into 32-bit words, and similarities by population count."""

import functools
import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int, Int8, PRNGKeyArray, Shaped, UInt32

from jaxdr.core.arrays import gather, pad

WORD = 32
BLOCK = 16
BLOCKS_AT_ONCE = 8

# Whole stretches of this length fill the vector registers, and are packed on their own.
_STRETCH = 512
# The bit that holds each 32nd part of a vector.
_SHIFTS = np.arange(WORD, dtype=np.uint32).reshape(4, 8).T.ravel()


def words(dim: int) -> int:
    """The number of words that hold `dim` bits."""
    return -(-dim // WORD)


def fence(x: Array) -> Array:
    """Return `x`, but keep XLA from computing them again at each use.

    XLA's CPU backend copies cheap operations into the loops that use them, which can stop those
    from vectorizing, and it drops `lax.optimization_barrier` first. It never copies a division.
    This one is by a 1 that XLA cannot see and LLVM can, so it costs nothing. No gradient passes.
    """
    if x.dtype.kind == "f":
        return fence(x.view(f"i{x.dtype.itemsize}")).view(x.dtype)
    return lax.div(x, (x | 1) & 1)


def totals(*terms: Array, axes: int = 1) -> list[Int[Array, "..."]]:
    """The sums of two or more arrays of integers or booleans over their last `axes` axes.

    For one long sum XLA's CPU backend first writes out the widened terms. Several at once it adds
    in registers, up to fifty times faster.
    """
    wide = jnp.broadcast_arrays(*(x.astype(jnp.int32) for x in terms))
    over = tuple(range(wide[0].ndim - axes, wide[0].ndim))
    return lax.reduce([*wide], [np.int32(0)] * len(wide), lambda a, b: [*map(lax.add, a, b)], over)


def pack(bits: Bool[Array, "... dim"]) -> UInt32[Array, "... words"]:
    """Pack the last axis, padded with zeros.

    A word holds elements that lie `words` apart, so packing is a few shifts of whole slices,
    which vectorize.

    Example:
        >>> pack(jnp.ones((10, 10_000), bool)).nbytes
        12520
    """
    *batch, dim = bits.shape
    planes = pad(bits).reshape(*batch, 8, 4 * words(dim)).astype(jnp.uint8)
    return _gathered(planes << jnp.arange(8, dtype=jnp.uint8)[:, None])[0]


def unpack(packed: UInt32[Array, "... words"], dim: int) -> Bool[Array, "... dim"]:
    """Undo `pack`."""
    *batch, width = packed.shape
    planes = (packed[..., None, :] >> _SHIFTS[:, None]) & 1
    return planes.reshape(*batch, WORD * width)[..., :dim].astype(bool)


def at(columns: UInt32[Array, "words items"], places: Int[Array, "..."]) -> UInt32[Array, "..."]:
    """Some elements of packed vectors, as 0 or 1, with the items on the last axis."""
    plane, word = jnp.divmod(places, len(columns))
    return (
        fence(gather(columns, fence(word))) >> fence(gather(jnp.array(_SHIFTS), plane))[..., None]
        & 1
    )


def signed_sum(packed: UInt32[Array, "... words"], values: Array) -> Array:
    """The sum of floats, each negated where its bit is set. They fill the words."""
    planes = values.reshape(*values.shape[:-1], WORD, -1)
    flips = fence(packed[..., None, :] >> _SHIFTS[:, None] << WORD - 1)
    return lax.bitcast_convert_type(planes.view(jnp.uint32) ^ flips, jnp.float32).sum((-2, -1))


def places(mask: Bool[Array, " size"], spare: int = 0) -> Int[Array, " padded"]:
    """Where a mask is true, in order, followed by its size: `spare` more numbers than that."""
    size = len(mask)
    ranks = jnp.where(mask, jnp.cumsum(mask, dtype=jnp.int32) - 1, size + spare)
    blank = jnp.full(size + spare, size, jnp.int32)
    return blank.at[ranks].set(jnp.arange(size, dtype=jnp.int32), mode="drop")


def count(packed: UInt32[Array, "... words"]) -> Int[Array, "..."]:
    """The number of set bits."""
    return lax.population_count(packed).astype(jnp.int32).sum(-1, dtype=jnp.int32)


def hamming(
    packed: UInt32[Array, "... words"],
    table: UInt32[Array, "words items"],
    mask: UInt32[Array, "... words"] | None = None,
) -> Int[Array, "... items"]:
    """Count the bits, of those in `mask`, in which a vector differs from each column of `table`.

    With the items on the last axis and the words summed in short blocks, LLVM unrolls a block and
    keeps the counts in vector registers. One sum over all words is many times slower on a CPU.
    """

    def blocks(first: int | Array, count: int, size: int) -> Array:
        def part(x: Array) -> Array:
            chosen = lax.dynamic_slice_in_dim(x, first, count * size, x.ndim - 2)
            return chosen.reshape(*x.shape[:-2], count, size, x.shape[-1])

        differing = part(packed[..., None]) ^ part(table)
        if mask is not None:
            differing &= part(mask[..., None])
        sums = lax.population_count(differing).sum(-2, dtype=jnp.uint32).astype(jnp.int32)
        return functools.reduce(operator.add, [sums[..., i, :] for i in range(count)])

    span = BLOCK * BLOCKS_AT_ONCE
    rounds = len(table) // span if len(table) >= 2 * span else 0
    whole, rest = divmod(len(table) - rounds * span, BLOCK)
    total = jnp.zeros((*packed.shape[:-1], table.shape[1]), jnp.int32)
    if rounds:
        total = lax.fori_loop(
            0, rounds, lambda i, total: total + blocks(i * span, BLOCKS_AT_ONCE, BLOCK), total
        )
    if whole:
        total += blocks(rounds * span, whole, BLOCK)
    return total + blocks(len(table) - rest, 1, rest) if rest else total


def random_signs(key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
    """Fair draws of +1 and -1 as int8, using all 32 bits of each random word."""
    drawn = jax.random.bits(key, (*shape[:-1], words(shape[-1])), jnp.uint32)
    return 1 - 2 * unpack(drawn, shape[-1]).astype(jnp.int8)


def half_circles(residues: Array, half: int, dtype: Any) -> Int8[Array, "... half dim"]:
    """For each cut through a circle of 2 * `half` residues, the side on which each one lies."""
    residues, cuts = fence(residues[..., None, :]), jnp.arange(half, dtype=dtype)[:, None]
    return jnp.where((residues > cuts) & (residues <= cuts + half), -1, 1).astype(jnp.int8)


def pack_signs(x: Shaped[Array, "vectors width"]) -> tuple[UInt32[Array, "vectors words"], Array]:
    """A bit for each negative element, and from the same pass whether all are +1 or -1."""

    def stretch(start: int, stop: int) -> tuple[Array, Array]:
        planes = _filled(x, start, stop).reshape(len(x), 8, 4 * words(stop - start))
        codes = jnp.where(planes == -1, np.uint16(1) << np.arange(8, dtype=np.uint16)[:, None], 256)
        return _gathered(jnp.where(planes == 1, 0, codes))

    packed, others = zip(*(stretch(*part) for part in _parts(x.shape[1])), strict=True)
    return jnp.concatenate(packed, 1), functools.reduce(jnp.maximum, others) == 0


def _gathered(planes: Array) -> tuple[Array, Array]:
    """Words from eight planes that each have one bit of a byte, and the most that lay beyond it."""
    octets = planes.sum(-2, dtype=planes.dtype).reshape(
        *planes.shape[:-2], 4, planes.shape[-1] // 4
    )
    quarters = [octets[..., q, :].astype(jnp.uint32) for q in range(4)]
    packed = functools.reduce(operator.or_, [part << 8 * q for q, part in enumerate(quarters)])
    return fence(packed), (functools.reduce(operator.or_, quarters) >> 8).astype("f").max(initial=0)


def unpack_signs(
    packed: UInt32[Array, "vectors words"], width: int
) -> Int8[Array, "vectors width"]:
    """The signs that `pack_signs` was given."""
    parts = []
    for a, b in _parts(width):
        own = packed[:, a // WORD : words(b)]
        parts.append(unpack(own, WORD * own.shape[1])[:, a - b :])
    return 1 - 2 * jnp.concatenate(parts, 1).astype(jnp.int8)


def _parts(width: int) -> list[tuple[int, int]]:
    cut = width // _STRETCH * _STRETCH
    return [(a, b) for a, b in [(0, cut), (cut, width)] if a < b]


def _filled(x: Array, start: int, stop: int) -> Array:
    """The columns from `start` to `stop`, after as many ones as fill whole words."""
    spare = (start - stop) % WORD
    if spare > start:
        return jnp.pad(x[:, start:stop], ((0, 0), (spare, 0)), constant_values=1)
    # Padding stops XLA from vectorizing, and masking the columns before does not.
    return jnp.where(jnp.arange(-spare, stop - start) < 0, 1, x[:, start - spare : stop])
