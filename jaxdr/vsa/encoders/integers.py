"""Whole numbers by their residues: binding adds them, and short codebooks cover a vast range."""

import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Int, PRNGKeyArray

from jaxdr._kernels.phases import from_phases
from jaxdr.core import InputError, checks, pytree, static
from jaxdr.core.arrays import spoil
from jaxdr.vsa.encoders.scales import Decoded
from jaxdr.vsa.fhrr import FHRR
from jaxdr.vsa.indexing import index_rows, indices_below
from jaxdr.vsa.space import Space, Vectors

MAX_MODULUS = 2**15
MAX_DECODED = 2**24


@pytree
class Residues:
    """A number is the binding, over the moduli, of a vector of roots of unity to that power.

    Attributes:
        harmonics: For each modulus m, the phases of its base vector in units of 2π / m.
    """

    harmonics: Int[Array, "moduli dim"]
    space: Space = static()
    moduli: tuple[int, ...] = static()

    @property
    def size(self) -> int:
        """Numbers run from 0 to `size` - 1, and sums wrap there."""
        return math.prod(self.moduli)

    @property
    def codebooks(self) -> list[Complex[Array, "modulus dim"]]:
        """The vectors of each modulus's residues, for `resonator.factorize`."""
        return [_waves(self, i, jnp.arange(m)) for i, m in enumerate(self.moduli)]

    def encode(self, numbers: Int[Array, "..."]) -> Vectors:
        """The vector of each number. One out of range is an error, or NaN under `jit`."""
        numbers = indices_below("numbers", numbers, self.size)
        vectors = _encode(self, numbers)
        if checks.is_concrete(numbers):
            return vectors
        return spoil(vectors, (numbers.astype(int) < 0) | (numbers.astype(int) >= self.size))

    def number(self, residues: Int[Array, "... moduli"]) -> Int[Array, "..."]:
        """The number with these residues, such as the indices that `factorize` gives."""
        residues = checks.vectors("residues", residues, len(self.moduli))
        index_rows("residues", residues[None], self.moduli)
        number, span = jnp.zeros(residues.shape[:-1], jnp.int32), 1
        for i, modulus in enumerate(self.moduli):
            digit = (residues[..., i] - number) % modulus * pow(span, -1, modulus) % modulus
            number, span = number + span * digit, span * modulus
        return jnp.where(((residues >= 0) & (residues < np.array(self.moduli))).all(-1), number, -1)

    def decode(self, vectors: Vectors, *, false_alarm: float = 1e-6) -> Decoded:
        """The most similar of all the numbers, which one Fourier transform of `size` compares."""
        if self.size > MAX_DECODED:
            raise InputError(
                f"decode tries at most {MAX_DECODED:,} numbers, not {self.size:,}; use "
                "encoder.number(resonator.factorize(key, space, encoder.codebooks, x).indices)"
            )
        level = self.space.chance(self.size, false_alarm)
        return _decode(self, self.space.check("vectors", vectors), level)


def residues(key: PRNGKeyArray, space: Space, moduli: Sequence[int]) -> Residues:
    """Draw a residue code in FHRR. The moduli share no factor, and their product is below 2^31.

    Example:
        >>> code = residues(key, FHRR(256), [9, 10, 11])
        >>> int(code.decode(code.space.bind(code.encode(500), code.encode(123))).value)
        623

    References:
        Kymn et al. (2023), Computing with residue numbers in high-dimensional representation.
    """
    if not isinstance(space, FHRR):
        raise InputError(f"residue codes need FHRR, not {type(space).__name__}")
    moduli = tuple(checks.count("a modulus", m, 2, MAX_MODULUS) for m in moduli)
    checks.count("the product of the moduli", math.prod(moduli), least=2)
    if math.lcm(*moduli) != math.prod(moduli):
        raise InputError(f"no two moduli may share a factor, but some of {moduli} do")
    shape, highs = (len(moduli), space.dim), jnp.array(moduli)[:, None]
    return Residues(jax.random.randint(checks.key(key), shape, 0, highs), space, moduli)


def _turns(code: Residues, i: int, numbers: Array) -> Array:
    modulus = code.moduli[i]
    return numbers.astype(jnp.int32)[..., None] % modulus * code.harmonics[i] % modulus / modulus


@jax.jit(static_argnums=1)
def _waves(code: Residues, i: int, numbers: Array) -> Vectors:
    return from_phases(2 * jnp.pi * _turns(code, i, numbers))


@jax.jit
def _encode(code: Residues, numbers: Array) -> Vectors:
    first, *rest = (_turns(code, i, numbers) for i in range(len(code.moduli)))
    return from_phases(2 * jnp.pi * sum(rest, first))


@jax.jit
def _decode(code: Residues, vectors: Vectors, level: Array) -> Decoded:
    # Element j of number x has the phase 2π x bins[j] / size.
    parts = (code.harmonics[i] * (code.size // m) for i, m in enumerate(code.moduli))
    bins = sum(parts) % code.size

    def best(vector: Vectors) -> Array:
        return jnp.fft.fft(jnp.zeros(code.size, jnp.complex64).at[bins].add(vector)).real.argmax()

    rows = vectors.reshape(-1, code.space.dim).astype(jnp.complex64)
    numbers = jax.lax.map(best, rows, batch_size=max(2**18 // code.size, 1))
    numbers = numbers.reshape(vectors.shape[:-1])
    similarity = code.space.paired_similarity(_encode(code, numbers), vectors)
    return Decoded(numbers, similarity, similarity >= level)
