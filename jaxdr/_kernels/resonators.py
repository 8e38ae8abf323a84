"""Resonators on packed signs. All is in integers, so a search takes the same path anywhere."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PyTree, UInt32

from jaxdr._kernels import bits, maxima, sparse
from jaxdr.core import noise
from jaxdr.core.arrays import gather, pad

# Scores are cosines in units of their standard deviation under chance, times this.
_UNIT = 256
# Codebooks are padded to a multiple of this many rows, which fills a vector register.
_ROWS = 16
# A product of graded estimates is rounded to 0, ±1 or ±3 at these multiples of its typical size.
# That keeps nine tenths of its signal-to-noise ratio, where its sign alone keeps four.
_LEVELS = (0.4, 1.5)
# One estimate is Gaussian. Nine levels so many standard deviations apart keep 97% of that ratio.
_STEP = 0.534


class Reading(NamedTuple):
    """What one factor saw in a sweep.

    Attributes:
        cosines: Each item's similarity.
        leader: The item with the best of them.
        favourite: The item that weighs most in the estimate, if that may be another.
        finite: Whether the weights were.
    """

    cosines: Float[Array, " items"]
    leader: Int[Array, ""]
    favourite: Int[Array, ""] | None = None
    finite: Any = True


class Layer(NamedTuple):
    """One factor of a network.

    Attributes:
        start: Its first estimate, and whatever else it keeps between sweeps.
        update: `(query, other estimates, state, seed, sweep) -> (estimate, state, Reading)`.
    """

    start: tuple[Array, PyTree]
    update: Callable[..., tuple[Array, PyTree, Reading]]


class Query(NamedTuple):
    """A query as packed bits: where it is negative and where it is not zero."""

    negative: UInt32[Array, " words"]
    present: UInt32[Array, " words"]
    size: Int[Array, ""]  # its non-zero elements
    norm: Float[Array, ""]  # its length times that of an item

    def signs(self, dim: int) -> Float[Array, " dim"]:
        """The query as -1, 0 and +1."""
        return (bits.unpack(self.present, dim) * (1 - 2 * bits.unpack(self.negative, dim))).astype(
            "f"
        )

    def dots(self, table: UInt32[Array, "words rows"], others: Sequence[Array]) -> Array:
        """Each item's dot product with the query, once packed estimates are unbound from it."""
        unbound = bits.fence(functools.reduce(operator.xor, others, self.negative))
        return self.size - 2 * bits.hamming(unbound, table, self.present)

    def match(self, items: Sequence[Array]) -> Float[Array, ""]:
        """The cosine of the query and a product of packed items."""
        wrong = bits.count(functools.reduce(operator.xor, items, self.negative) & self.present)
        return (self.size - 2 * wrong) / self.norm


def query(vector: Array) -> Query:
    """Keep the signs of a query, and leave out its zeros."""
    present = bits.pack(vector != 0)
    count = jnp.maximum(bits.count(present), 1)
    return Query(bits.pack(vector < 0), present, count, jnp.sqrt(count * float(len(vector))))


def packed(codebook: Array, rows: int = _ROWS) -> UInt32[Array, "rows words"]:
    """A codebook of signs as bits, padded to a multiple of `rows`."""
    return bits.pack(_negative(codebook, rows))


def stochastic(codebook: Array, threshold: Array, spread: Any) -> Layer:
    """`resonator.Stochastic`. Its noise is binomial over 32 coins: near Gaussian, and cheaper."""
    table, rows = packed(codebook).T, pad(pad(codebook.astype(jnp.float32)), _ROWS, axis=0)
    threshold, jitter = jnp.round(_UNIT * threshold).astype(jnp.int32), _jitter(spread)

    def update(query: Query, others: Sequence[Array], state: None, seed: Array, _: Array) -> tuple:
        scores = _standard(query.dots(table, others), query.size)
        noisy = scores + jitter * noise.binomial(seed, len(scores))
        sums = sparse.weighted_sum(jnp.where(noisy > threshold, noisy, 0), rows)
        return bits.pack(sums < 0), state, _reading(query, scores, len(codebook))

    return Layer((bits.pack(rows.sum(0) < 0), None), update)


def self_inhibition(
    codebook: Array, groups: int, parts: int, schedule: Sequence[Any], spread: Any
) -> Layer:
    """`resonator.SelfInhibition`, given the parts that cover its codebook and its `_schedule`.

    Estimates are int8, so a sweep is a few population counts and a sum of a few rows.
    """
    items, jitter = len(codebook), _jitter(spread)
    negative = _negative(codebook, math.lcm(groups, _ROWS) if groups < items else groups)
    masks, table = -negative.astype(jnp.int8), bits.pack(negative).T
    rows = jnp.arange(len(masks), dtype=jnp.int32).reshape(-1, groups)
    length = int(120 / groups**0.5)  # of the weights, such that their sum fits in int8
    gain = schedule[1] * (16 * _UNIT / length)
    shares = 256 * (1 - schedule[2]) ** 0.5, 256 * length * (schedule[2] * parts / items) ** 0.5
    settings = jnp.stack([schedule[0] * _UNIT, 3 * gain, schedule[3] * gain, *shares], 1)
    settings, signs = jnp.round(settings).astype("i"), pad(codebook)
    if parts:
        covers = pad(signs, parts, axis=0).reshape(-1, parts, signs.shape[1]).sum(0, jnp.int16)

    def update(
        query: Query, others: Sequence[Array], state: tuple, seed: Array, sweep: Array
    ) -> tuple:
        window, echo, tiring, kept, added = bits.fence(gather(settings, 32 - lax.clz(sweep)))
        scores, (winners, weights, fatigue) = _graded_scores(table, query, others, length), state
        was = jnp.where(rows == winners, weights, 0)
        fatigue = bits.fence((fatigue * 230 >> 8) + tiring * was)
        drive = _real_items(scores, items).reshape(rows.shape) - (echo * was + fatigue >> 4)
        top, places = maxima.best(bits.fence(drive), 0)
        top += jitter * noise.binomial(seed, groups)
        excess = jnp.maximum(top - top.max() + window, 0)
        scale = (length << 16) // jnp.maximum(_isqrt((excess * excess).sum(dtype=jnp.int32)), 1)
        winners = bits.fence(places * groups + rows[0])
        weights = bits.fence(excess * scale + (1 << 15) >> 16)
        favourite = jnp.where(weights == weights.max(), winners, -1).max()
        reading = _reading(query, scores, items)._replace(favourite=favourite)
        estimate = _blend(masks, winners, weights)
        if parts:
            mixed = kept * estimate + added * gather(covers, sweep % parts) + 128 >> 8
            estimate = bits.fence(mixed.clip(-127, 127).astype(jnp.int8))
        return estimate, (winners, weights, fatigue), reading

    sums = signs.astype(jnp.float32).sum(0) * (length / items**0.5)
    estimate = jnp.clip(jnp.round(sums), -127, 127).astype(jnp.int8)
    return Layer((estimate, (rows[0], jnp.zeros_like(rows[0]), jnp.zeros_like(rows))), update)


def _graded_scores(table: Array, query: Query, others: Sequence[Array], size: int) -> Array:
    """Each item's score against the query unbound by graded estimates of typical `size`."""
    if len(others) == 1:
        return _fine_scores(table, query, others[0], size)
    product = jnp.ones(bits.WORD * len(table), jnp.int16) if not others else others[0]
    product, typical = product.astype(jnp.int16), float(size if others else 1)
    for i, other in enumerate(others[1:]):
        if i:  # Make room for another factor.
            shift = round(typical / size).bit_length() - 1
            product = jnp.clip((product + (1 << shift >> 1)) >> shift, -255, 255)
            typical /= 1 << shift
        product, typical = product * other, typical * size
    negative = bits.fence(bits.pack(product < 0) ^ query.negative)
    weak, strong = (
        bits.fence(bits.pack(jnp.abs(product) > int(level * typical)) & query.present)
        for level in _LEVELS
    )
    weak_count, strong_count = bits.count(weak), bits.count(strong)
    wrong = bits.hamming(negative, table, weak) + 2 * bits.hamming(negative, table, strong)
    return _standard(weak_count + 2 * strong_count - 2 * wrong, weak_count + 8 * strong_count)


def _fine_scores(table: Array, query: Query, estimate: Array, size: int) -> Array:
    """The same for one estimate, in nine levels: two digits of balanced ternary."""
    levels = jnp.minimum(jnp.abs(jnp.int32(estimate)) * round(256 / _STEP / size) + 128 >> 8, 4)
    digits = (levels % 3 > 0, (estimate < 0) ^ (levels == 2)), (levels > 1, estimate < 0)
    (ones, own), (threes, signs) = (
        (bits.fence(bits.pack(mask) & query.present), bits.fence(bits.pack(low) ^ query.negative))
        for mask, low in digits
    )
    wrong = bits.hamming(own, table, ones) + 3 * bits.hamming(signs, table, threes)
    both = bits.count(ones & threes) - 2 * bits.count(ones & threes & (own ^ signs))
    ones, threes = bits.count(ones), bits.count(threes)
    return _standard(ones + 3 * threes - 2 * wrong, ones + 9 * threes + 6 * both)


def _blend(masks: Array, indices: Int[Array, " few"], weights: Int[Array, " few"]) -> Array:
    """The weighted sum of a few items, each given as -1 where it is negative and else 0."""
    weights = weights.astype(jnp.int8)
    blocks = [slice(i, i + bits.BLOCK) for i in range(0, len(indices), bits.BLOCK)]
    negative = sum((gather(masks, indices[b]) & weights[b, None]).sum(0, "i1") for b in blocks)
    return bits.fence(weights.sum(dtype=jnp.int8) - 2 * negative)


def _reading(query: Query, scores: Int[Array, " rows"], items: int) -> Reading:
    groups = math.gcd(len(scores), _ROWS)
    top, places = maxima.best(_real_items(scores, items).reshape(-1, groups), 0)
    indices = places * groups + jnp.arange(groups, dtype=jnp.int32)
    cosines = (scores[:items] / (_UNIT * jnp.sqrt(query.size))).astype(jnp.float32)
    return Reading(cosines, jnp.where(top == top.max(), indices, items - 1).min())


def _negative(codebook: Array, rows: int) -> Array:
    return pad(pad(codebook < 0, value=False), rows, False, axis=0)


def _real_items(scores: Int[Array, " rows"], items: int) -> Int[Array, " rows"]:
    """Make the padding lose every comparison."""
    is_item = jnp.arange(len(scores)) < items
    return jnp.where(is_item, scores, -(2**30)) if items < len(scores) else scores


def _jitter(spread: Any) -> Array:
    return jnp.round(spread * _UNIT / noise.BINOMIAL_STD).astype(jnp.int32)


def _standard(dots: Array, variance: Array) -> Array:
    return bits.fence(dots * (_UNIT * 4096 // _isqrt(16 * jnp.maximum(variance, 1))) >> 10)


def _isqrt(x: Array) -> Array:
    """The whole part of a square root, which unlike a float is the same however XLA fuses it."""
    return jnp.sqrt(x.astype(jnp.float32)).astype(jnp.int32)
