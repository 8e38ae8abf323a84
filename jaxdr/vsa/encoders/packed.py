"""N-grams of signs or bits, bound 32 elements at a time and counted 8 at a time."""

import functools
import operator

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, UInt32

from jaxdr._kernels.bits import WORD, fence
from jaxdr.core import checks
from jaxdr.core.arrays import gather
from jaxdr.vsa.elementwise import BSC, MAP
from jaxdr.vsa.ragged import Step
from jaxdr.vsa.space import Space, Vectors

STRIDE = 15  # A counter of four bits holds so many.
_MOST_ELEMENTS = 2**24
_REGISTER = 256  # Whole registers of bits leave the loops no remainder.
_NIBBLES = np.uint32(0x11111111)
# The bit that holds each 32nd part of a vector: eight counters from each of four shifts.
_SHIFTS = np.arange(WORD, dtype=np.uint32).reshape(8, 4).T


def books(space: Space, codebook: Vectors, n: int) -> UInt32[np.ndarray, "n symbols words"] | None:
    """The codebook as bits, protected for each place of an n-gram. None if it is not for this."""
    if type(space) not in (MAP, BSC) or not checks.is_concrete(codebook):
        return None
    if codebook.dtype != np.int8 or n * codebook.size > _MOST_ELEMENTS:
        return None
    values, (off, on) = np.asarray(codebook), (0, 1) if isinstance(space, BSC) else (1, -1)
    if not ((bits := values == on) | (values == off)).all():
        return None
    planes = np.zeros((n, len(bits), -(-space.dim // _REGISTER) * _REGISTER), np.uint8)
    for j in range(n):
        planes[j, :, : space.dim] = np.roll(bits, n - 1 - j, -1)
    parts = planes.reshape(n, len(bits), WORD, -1)
    return np.einsum("nspw,p->nsw", parts, np.uint32(1) << _SHIFTS.ravel())


def step(space: Space, packed: UInt32[Array, "n symbols words"], n: int) -> Step:
    """The sum of the next `STRIDE` n-grams as signs, or of those that are left."""

    def add(tokens: Array, position: Array, left: Array) -> Vectors:
        factors = (gather(packed[j], tokens[j : j + STRIDE]) for j in range(n))
        grams = functools.reduce(operator.xor, factors)
        grams = fence(jnp.where(jnp.arange(STRIDE)[:, None] < left, grams, 0))
        ones = (
            grams[i] >> jnp.arange(4, dtype=jnp.uint32)[:, None] & _NIBBLES for i in range(STRIDE)
        )
        counters = fence(functools.reduce(operator.add, ones))
        counts = counters[:, None] >> 4 * jnp.arange(8, dtype=jnp.uint32)[:, None] & 15
        sums = jnp.minimum(left, STRIDE) - 2 * counts.astype(jnp.int32)
        return sums.astype(jnp.int8)

    return add
