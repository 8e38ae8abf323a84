"""Sparse block codes."""

import dataclasses
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Int, PRNGKeyArray

from jaxdr._kernels import ties
from jaxdr._kernels.sums import product, saturate
from jaxdr.core import InputError, checks
from jaxdr.core.arrays import floats, whole
from jaxdr.theory.tails import skewed_chance
from jaxdr.vsa.hrr import convolve, involution, spectrum
from jaxdr.vsa.indexing import indices_below
from jaxdr.vsa.space import Space, Vectors


@dataclasses.dataclass(frozen=True)
class SparseBlocks(Space):
    """Vectors with a single 1 in each block, bound by circular convolution within blocks.

    So the places of the ones add. Similarity is the cosine once each block's mean is taken off:
    unrelated vectors have 0, and a full bundle does not resemble everything.

    Attributes:
        block_size: The length of a block; by default the divisor of `dim` nearest to its root.

    Example:
        >>> space = SparseBlocks(8, block_size=4)
        >>> bound = space.bind(space.from_indices([1, 3]), space.from_indices([2, 2]))
        >>> bound.tolist(), space.indices(bound).tolist()
        ([0, 0, 0, 1, 0, 1, 0, 0], [3, 1])

    References:
        Laiho, Poikonen, Kanerva and Lehtonen (2015), High-dimensional computing with sparse
        vectors.
    """

    block_size: int = 0

    _is_discrete: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        size = self.block_size or _middle_divisor(self.dim)
        object.__setattr__(self, "block_size", checks.count("block_size", size, least=2))
        if self.dim % size:
            raise InputError(f"dim must be a multiple of block_size {size}, not {self.dim}")

    @property
    def block(self) -> int:
        return self.block_size

    @property
    def blocks(self) -> int:
        """The number of blocks."""
        return self.dim // self.block_size

    def from_indices(self, indices: Int[Array, "... blocks"]) -> Vectors:
        """The vectors with their ones at these places."""
        indices = checks.vectors("indices", indices, self.blocks)
        places = indices_below("indices", indices, self.block_size)
        return self._join(jax.nn.one_hot(places, self.block_size, dtype=jnp.int8))

    def indices(self, x: Vectors) -> Int[Array, "... blocks"]:
        """The place of the largest element of each block: a compact form of atomic vectors."""
        return self._split(jnp.asarray(self.check("x", x))).argmax(-1)

    def _random(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Vectors:
        places = jax.random.randint(key, (*shape[:-1], self.blocks), 0, self.block_size)
        return self.from_indices(places)

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        bound = self._join(convolve(self._split(a), self._split(b)))
        return _counts(jnp.round(bound), a, b) if whole(a) and whole(b) else bound

    def _powers(self, a: Vectors, b: Vectors) -> tuple[Array, Array]:
        return self._lengths(a, b)

    def _inverse(self, x: Vectors) -> Vectors:
        return self._join(involution(self._split(x)))

    def _identity(self) -> Vectors:
        return self.from_indices(jnp.zeros(self.blocks, jnp.int32))

    def _negate(self, x: Vectors) -> Vectors:
        return product(x, jnp.int8(-1))

    def _normalize(self, x: Vectors, key: PRNGKeyArray | None) -> Vectors:
        counts = self._split(x)
        best = counts == counts.max(-1, keepdims=True)
        lots = self._split(ties.uniform(self._join(best), key))
        atoms = self.from_indices(jnp.where(best, lots, -1).argmax(-1))
        return atoms if whole(x) else jnp.where(jnp.isnan(x), x, atoms)

    def _check_atoms(self, name: str, x: Any) -> None:
        super()._check_atoms(name, x)
        checks.two_valued(name, x, 0, 1, "use space.from_indices for the places of the ones")
        if checks.is_concrete(x) and (self._split(np.asarray(x)).sum(-1) != 1).any():
            raise InputError(f"{name} must have a single 1 in each block of {self.block_size}")

    def _chance(self, candidates: int, false_alarm: float) -> float:
        # A block's variance is 1 / (size - 1) in `similarity`, and at most this among phasors.
        variance = (self.block_size + 2) / self.block_size**2
        return skewed_chance(self.blocks, variance, candidates, false_alarm)

    def _coordinates(self, linear: Vectors) -> Vectors:
        return self.embed(linear)

    def embed(self, x: Vectors) -> Vectors:
        counts = self._split(floats(x))
        return self._join(counts - counts.mean(-1, keepdims=True))

    def phasors(self, x: Vectors) -> Complex[Array, "... bins"]:
        return self._join(spectrum(self._split(x))[..., 1:]).astype(jnp.complex64)

    def _split(self, x: Any) -> Any:
        return x.reshape(*x.shape[:-1], self.blocks, self.block_size)

    def _join(self, x: Array) -> Array:
        return x.reshape(*x.shape[:-2], self.blocks * x.shape[-1])


def _counts(bound: Array, a: Array, b: Array) -> Array:
    """Binding with an atomic vector keeps the type of integers. Two bundles give floats."""
    dtype = jnp.result_type(a, b)
    kept = jnp.int8 in (a.dtype, b.dtype) and dtype in (a.dtype, b.dtype)
    return saturate(bound, dtype) if kept else bound


def _middle_divisor(dim: int) -> int:
    size = next(size for size in range(math.isqrt(dim), 0, -1) if dim % size == 0)
    if size == 1:
        raise InputError(f"dimension {dim} cannot be cut into blocks; use a square, or block_size")
    return size
