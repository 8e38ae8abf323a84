"""Modular composite representations."""

import dataclasses
from typing import ClassVar

import jax.numpy as jnp

from jaxdr.core import bits
from jaxdr.core.errors import InputError
from jaxdr.vsa.cgr import CGR
from jaxdr.vsa.space import Vectors
from jaxdr.vsa.sums import whole


@dataclasses.dataclass(frozen=True)
class MCR(CGR):
    """The residues of `CGR`, compared by their distance round the circle, which needs no cosine.

    Similarity is 1 - 4 (mean distance) / modulus. The modulus is even, and at most 256.

    Example:
        >>> float(MCR(2, modulus=16).similarity([0, 15], [2, 1]))
        0.5

    References:
        Snaider and Franklin (2014), Modular composite representation.
    """

    has_signs: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.modulus % 2 or self.modulus > 256:
            raise InputError(
                f"MCR needs an even modulus of at most 256, not {self.modulus}; CGR takes any"
            )

    def embed(self, x: Vectors) -> Vectors:
        # Each cut through the circle gives a sign. Residues d apart differ in d of the signs.
        half = self.modulus // 2
        residues = self._wrapped(self._residues(x))[..., None, :]
        cuts = jnp.arange(half, dtype=self.dtype)[:, None]
        if whole(x):
            residues = bits.fence(residues)
            signs = jnp.where((residues > cuts) & (residues <= cuts + half), -1, 1).astype(jnp.int8)
        else:
            # Between two residues the signs are interpolated.
            distance = jnp.abs((residues - cuts + (half - 1) / 2) % self.modulus - half)
            signs = jnp.clip(2 * distance - half, -1, 1) * (1 + jnp.imag(x))[..., None, :]
        return signs.reshape(*x.shape[:-1], half * self.dim)
