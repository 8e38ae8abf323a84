"""Numbers as one of a few levels, whose vectors are the more similar the nearer they are."""

import dataclasses
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

from jaxdr.core import InputError, checks, gradients, printing, pytree, static
from jaxdr.core.arrays import floats, spoil
from jaxdr.vsa.blocks import SparseBlocks
from jaxdr.vsa.elementwise import BSC, HLB, MAP, MAPC
from jaxdr.vsa.fhrr import FHRR
from jaxdr.vsa.indexing import take
from jaxdr.vsa.modular import CGR
from jaxdr.vsa.nearest import Match, cleanup
from jaxdr.vsa.space import Space, Vectors

NO_GRADIENT = "a decoded value has no gradient; use the similarity to the code of a value"


@printing.readable()
class Decoded(NamedTuple):
    """The value that each vector most likely encodes.

    Attributes:
        value: The best guess, whether or not it was found.
        similarity: The similarity of its code to the vector.
        found: Whether that is beyond chance for a search of this size.
    """

    value: Shaped[Array, "..."]
    similarity: Float[Array, "..."]
    found: Bool[Array, "..."]


@pytree
class Levels:
    """A vector for each of evenly spaced values from `low` to `high`.

    A value outside that range is an error, and so is NaN. Under `jit` its vector is NaN, or zero
    in MAP and block codes. With `clip` it takes the nearest level, and only NaN is refused. If
    `periodic`, `high` is `low` again and values wrap.
    """

    vectors: Shaped[Array, "levels dim"]
    space: Space = static()
    low: float = static()
    high: float = static()
    periodic: bool = static()
    clip: bool = static(default=False)

    @property
    def values(self) -> Float[np.ndarray, " levels"]:
        """The value of each level: float32, or float64 where that would blur them."""
        values = np.linspace(self.low, self.high, len(self.vectors), not self.periodic)
        return values if self._blurred() else values.astype(np.float32)

    def index(self, values: Float[Array, "..."]) -> Int[Array, "..."]:
        """The nearest level. Under `jit` it is -1 for a value that has none."""
        return _index(*self._checked(values))

    def encode(self, values: Float[Array, "..."]) -> Vectors:
        """The vector of each value's nearest level."""
        scale, values = self._checked(values)
        # In the other spaces integer zeros would be an atomic vector.
        sound = checks.is_concrete(values) or isinstance(self.space, MAP | SparseBlocks)
        vectors = _encode(scale, values)
        return stepped(values, vectors if sound else spoil(vectors, _index(scale, values) < 0))

    def decode(self, vectors: Vectors, *, false_alarm: float = 1e-6) -> Decoded:
        """The value of the most similar level."""
        return self._decoded(cleanup(self.space, self.vectors, vectors, false_alarm=false_alarm))

    def _decoded(self, match: Match) -> Decoded:
        """The values of the levels that a search has matched."""
        precise = self._blurred() and checks.is_concrete(match.index)
        values = self.values if precise else jnp.asarray(self.values)
        return searched(Decoded(values[match.index], match.similarity, match.found))

    def _checked(self, values: Any) -> tuple["Levels", Any]:
        """Accept values that have a level. Both are moved to where float32 tells levels apart."""
        if self.clip and checks.is_concrete(values := checks.real("values", values)):
            values = np.asarray(values).clip(self.low, self.high)
        values = real_numbers("values", values)
        if not checks.is_concrete(values) or not values.size:
            return self, values
        host = np.asarray(values)
        ends = np.array([host.min(), host.max()], float)
        size, span = np.abs(ends).max(), self.high - self.low
        precise = self._blurred(size if self.periodic else 0)
        dtype = np.float64 if precise and host.dtype != np.float32 else np.float32
        with np.errstate(over="ignore"):
            outside = (ends.astype(dtype) < dtype(self.low)) | (
                ends.astype(dtype) > dtype(self.high)
            )
        if outside.any() and not self.periodic:
            raise InputError(
                f"values must be from {self.low} to {self.high}, not {ends[outside][0]:.15g}"
            )
        if not precise:
            return self, host.astype(float) if size > checks.MAX_COUNT else values
        check_resolution("values", host.dtype, size / span * (len(self.vectors) - 1))
        shares = (host.astype(float) - self.low) / span
        shares = shares % 1 if self.periodic else shares.clip(0, 1)
        return dataclasses.replace(self, low=0.0, high=1.0), shares

    def _blurred(self, size: float = 0) -> bool:
        """Whether float32 could be off by a thousandth of a level, for values up to `size`."""
        step = (self.high - self.low) / len(self.vectors)
        return max(size, -self.low, self.high) > 2**13 * step or not 1e-30 < step < 1e30


def levels(
    key: PRNGKeyArray,
    space: Space,
    count: int = 100,
    low: float = 0.0,
    high: float = 1.0,
    *,
    reach: float = 1.0,
    clip: bool = False,
) -> Levels:
    """Levels whose similarity falls in a straight line, to 0 at the share `reach` of the range.

    Args:
        key: Draws the vectors.
        space: The space of the vectors.
        count: The number of levels.
        low: The first level's value.
        high: The last one's.
        reach: From 1 / (count - 1) to 1.
        clip: Whether a value outside the range takes the nearest level, or is an error.

    Returns:
        An encoder, with `encode` and `decode`.

    Example:
        >>> scale = levels(key, vsa.MAP(1024), 41, low=-10, high=30)
        >>> float(scale.decode(scale.encode(21.3)).value)
        21.0
    """
    count, (low, high) = checks.count("count", count, least=2), _range(low, high)
    checks.within("reach", reach, 1 / (count - 1), 1)
    places = np.arange(count) / ((count - 1) * reach)
    vectors = _blends(checks.key(key), space, places, math.ceil(1 / reach) + 1)
    return Levels(vectors, space, low, high, False, bool(clip))


def circular(
    key: PRNGKeyArray, space: Space, count: int = 100, low: float = 0.0, high: float = 2 * math.pi
) -> Levels:
    """Levels round a circle, such as angles or hours. Opposite ones are unrelated.

    Args:
        key: Draws the vectors.
        space: The space of the vectors.
        count: The number of levels.
        low: The first level's value.
        high: The value that is `low` again.

    Returns:
        An encoder, with `encode` and `decode`.

    Example:
        >>> hours = circular(key, vsa.MAP(1024), 24, 0, 24)
        >>> float(hours.decode(hours.encode(25)).value)
        1.0
    """
    count, (low, high) = checks.count("count", count, least=2), _range(low, high)
    vectors = _blends(checks.key(key), space, 2 * np.arange(count) / count, 2)
    return Levels(vectors, space, low, high, True)


def thermometer(
    space: Space, count: int = 100, low: float = 0.0, high: float = 1.0, *, clip: bool = False
) -> Levels:
    """Levels that turn ever more of the first elements of the identity into their opposites.

    The arguments are those of `levels`.

    Example:
        >>> thermometer(BSC(4), 5).encode(0.5).tolist()
        [1, 1, 0, 0]
    """
    if not isinstance(space, MAP | BSC | MAPC | HLB | FHRR | CGR):
        raise InputError(f"{type(space).__name__} has no thermometer code; use levels")
    count, (low, high) = checks.count("count", count, 2, space.dim + 1), _range(low, high)
    filled = np.arange(space.dim) < np.arange(count)[:, None] * space.dim // (count - 1)
    empty = space.identity()
    vectors = jnp.where(filled, space.negate(empty), empty)
    return Levels(vectors, space, low, high, False, bool(clip))


def searched(best: Decoded) -> Decoded:
    """The result of a search, in which only the similarity has a gradient."""
    return best._replace(value=gradients.refuse(NO_GRADIENT, best.similarity, best.value))


def stepped(values: Array, vectors: Vectors) -> Vectors:
    """Vectors that are a step function of these values, and so refuse them a gradient."""
    message = "levels have no gradient to the values; use fractional_power or fourier_features"
    if not gradients.is_float(vectors):
        gradients.refuse_at_once(message, values)
    return gradients.refuse(message, values, vectors)


def real_numbers(name: str, values: Any) -> Any:
    """Accept finite real numbers."""
    checks.finite(name, values := checks.real(name, values))
    return values


def check_resolution(name: str, dtype: Any, steps: float) -> None:
    """Refuse numbers so many of an encoder's steps from 0 that their type has rounded them."""
    if steps * np.finfo(dtype if dtype.kind == "f" else float).eps > 1:
        wider = "give them as NumPy's float64, or " if dtype == np.float32 else ""
        raise InputError(
            f"{name} are too large for {dtype} to tell near ones apart; {wider}subtract an origin "
            "before they are rounded"
        )


def _range(low: float, high: float) -> tuple[float, float]:
    if not -math.inf < float(low) < float(high) < math.inf:
        raise InputError(f"low must be below high and both finite, not {low} and {high}")
    return float(low), float(high)


@jax.jit(static_argnums=(1, 3))
def _blends(key: PRNGKeyArray, space: Space, places: Array, anchors: int) -> Vectors:
    """Vectors between random anchors: each block moves on to the next anchor at its own place."""
    anchor_key, order_key = jax.random.split(key)
    blocks = space.dim // space.block
    offsets = (jax.random.permutation(order_key, blocks) + 0.5) / blocks
    chosen = (places[:, None] + jnp.repeat(offsets, space.block)).astype(int) % anchors
    return jnp.take_along_axis(space.random(anchor_key, anchors), chosen, 0)


@jax.jit
def _encode(scale: Levels, values: Array) -> Vectors:
    return take(scale.space, scale.vectors, _index(scale, values))


@jax.jit
def _index(scale: Levels, values: Array) -> Array:
    values, count = floats(values), len(scale.vectors)
    if scale.clip:
        values = values.clip(scale.low, scale.high)
    density = (count if scale.periodic else count - 1) / (scale.high - scale.low)
    place = jnp.round((values - scale.low) * density) % count
    inside = scale.periodic | ((values >= scale.low) & (values <= scale.high))
    resolved = (
        jnp.maximum(jnp.abs(values), abs(scale.low)) * density * jnp.finfo(values.dtype).eps <= 1
    )
    return jnp.where(inside & resolved, place, -1).astype(jnp.int32)
