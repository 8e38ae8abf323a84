"""Cheap noise for inner loops, where Threefry would cost more than the model itself."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from jaxdr.core import checks

_GOLDEN = np.uint32(0x9E3779B9)
BINOMIAL_STD = 8**0.5
# Two numbers keep their distance in a round with a probability of at most a half.
_SWAPS = 32


def seeds(key: PRNGKeyArray, numbers: Int[Array, " problems"]) -> UInt32[Array, " problems"]:
    """One seed for each problem, from `fold_in(key, number)` and nothing else."""
    return jax.vmap(lambda i: jax.random.key_data(jax.random.fold_in(key, i))[-1])(numbers)


def fold(seed: UInt32[Array, "..."], number: int | Array) -> UInt32[Array, "..."]:
    """Derive the seed for a step, a factor or a unit."""
    return _mix(seed + _GOLDEN * (jnp.asarray(number).astype(jnp.uint32) + np.uint32(1)))


def words(seed: UInt32[Array, ""], size: int) -> UInt32[Array, " size"]:
    """Random words. Word i does not depend on `size`, so padding changes nothing."""
    return fold(seed, jnp.arange(size))


def uniform(seed: UInt32[Array, ""], size: int) -> Float[Array, " size"]:
    """Uniform numbers strictly between 0 and 1."""
    return ((words(seed, size) >> 9).astype(jnp.float32) + 0.5) / 2**23


def binomial(seed: UInt32[Array, ""], size: int) -> Int[Array, " size"]:
    """Nearly Gaussian whole numbers: 32 coin flips each, with mean 0 and `BINOMIAL_STD`."""
    return lax.population_count(words(seed, size)).astype(jnp.int32) - 16


def permutation(seed: UInt32[Array, ""], size: int) -> Int[Array, " size"]:
    """The numbers below `size` in a random order, without the sorts that are slow on a CPU.

    Each round pairs every number x with (pivot - x) mod size, and swaps half of the pairs.

    References:
        Hoang, Morris and Rogaway (2012), An enciphering scheme based on a card shuffle.
    """

    def swap(i: Array, x: Array) -> Array:
        own = fold(seed, i)
        partner = (own % np.uint32(size)).astype(jnp.int32) - x
        partner += jnp.where(partner < 0, size, 0)
        return jnp.where(fold(own, jnp.maximum(x, partner)) & 1, partner, x)

    return lax.fori_loop(0, _SWAPS, swap, jnp.arange(size, dtype=jnp.int32))


def _mix(x: Array) -> Array:
    # The shifts and multipliers of MurmurHash3's finalizer.
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


def generator(key: PRNGKeyArray) -> np.random.Generator:
    """NumPy's generator, seeded by a key, for draws whose number is not known beforehand."""
    data = checks.concrete("key", jax.random.key_data(checks.key(key)))
    return np.random.default_rng(np.asarray(data))
