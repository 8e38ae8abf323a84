"""Spaces of residues, which bind by adding."""

import dataclasses
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxdr._kernels import bits, ties
from jaxdr._kernels.phases import from_phases
from jaxdr.core import InputError, checks
from jaxdr.core.arrays import floats, planar, whole
from jaxdr.theory.chance import chance_similarity
from jaxdr.vsa.space import Space, Vectors

# Sums of roots of unity that differ by less than this are equal but for rounding.
_ROUNDING = 1e-3


@dataclasses.dataclass(frozen=True)
class CGR(Space):
    """Vectors of residues, bound by adding. Similarity is the mean cosine of their differences.

    Residues bundle as roots of unity do. Until it is normalized, a bundle is complex: the real
    part is the mean residue and the imaginary part its weight less 1. An atomic vector that is
    cast to complex, as by stacking it with bundles, so keeps its meaning.

    Attributes:
        modulus: Elements are from 0 to `modulus` - 1.

    Example:
        >>> space = CGR(3, modulus=8)
        >>> space.bind([1, 5, 7], [2, 5, 1]).tolist()
        [3, 2, 0]
        >>> space.normalize(space.add([1, 5, 7], [3, 5, 1])).tolist()
        [2, 5, 0]

    References:
        Yu, Zhang, Zhang and De Sa (2022), Understanding hyperdimensional computing for parallel
        single-pass learning.
    """

    modulus: int = 16

    _has_counts: ClassVar[bool] = False
    _is_discrete: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "modulus", checks.count("modulus", self.modulus, 2, 2**14))

    @property
    def dtype(self) -> Any:
        """The smallest type that holds the sum of two residues."""
        return jnp.int8 if self.modulus <= 64 else jnp.int16

    def _random(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Vectors:
        return jax.random.randint(key, shape, 0, self.modulus).astype(self.dtype)

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        residues = self._wrapped(self._residues(a) + self._residues(b))
        if jnp.iscomplexobj(a) or jnp.iscomplexobj(b):
            return _polar(residues, _weights(a) * _weights(b))
        return residues

    def _powers(self, a: Vectors, b: Vectors) -> tuple[Array, Array]:
        return self._lengths(a, b)

    def _inverse(self, x: Vectors) -> Vectors:
        return self._moved(x, -self._residues(x))

    def _negate(self, x: Vectors) -> Vectors:
        half = self.modulus / 2 if self.modulus % 2 else self.modulus // 2
        return self._moved(x, self._residues(x) + half)

    def _identity(self) -> Vectors:
        return jnp.zeros(self.dim, self.dtype)

    def _linear(self, x: Vectors) -> Vectors:
        roots = from_phases(floats(self._residues(x)) * (2 * jnp.pi / self.modulus))
        return roots * _weights(x) if jnp.iscomplexobj(x) else roots

    def _from_linear(self, x: Vectors) -> Vectors:
        weights = jnp.where(jnp.abs(x) < _ROUNDING, 0, jnp.abs(x))
        # Where terms cancel the angle has no derivative, and must not give NaN.
        angles = jnp.angle(jnp.where(weights == 0, 1, x))
        return _polar(angles * (self.modulus / (2 * jnp.pi)) % self.modulus, weights)

    def _normalize(self, x: Vectors, key: PRNGKeyArray | None) -> Vectors:
        if whole(x):
            return self._wrapped(self._residues(x))
        # Few sums of roots of unity lie near these steps, where rounding would show.
        steps = jnp.floor(x.real + 0.287) % self.modulus
        lots = ties.uniform(jnp.where(_weights(x) > 0, steps + 1, 0), key)
        nearest = jnp.round(x.real + jnp.where(lots < 0.5, -_ROUNDING, _ROUNDING))
        residues = jnp.where(_weights(x) > 0, nearest, jnp.floor(lots * self.modulus))
        return jnp.where(jnp.isfinite(x), residues % self.modulus, -1).astype(self.dtype)

    def _check_atoms(self, name: str, x: Any) -> None:
        super()._check_atoms(name, x)
        if checks.is_concrete(x) and not np.isin(np.asarray(x), range(self.modulus)).all():
            raise InputError(f"{name} must hold whole numbers from 0 to {self.modulus - 1}")

    def _chance(self, candidates: int, false_alarm: float) -> float:
        # From four residues on, an element counts as two real numbers, as a phasor does.
        numbers = int(self.dim * min(2, math.log2(self.modulus)))
        return chance_similarity(numbers, candidates, false_alarm)

    def check(self, name: str, x: Any) -> Any:
        x = checks.vectors(name, x, self.dim)
        narrow = checks.narrow(name, x)
        return x % self.modulus if whole(x) and not whole(narrow) else narrow

    def embed(self, x: Vectors) -> Vectors:
        return planar(self._linear(x))

    def phasors(self, x: Vectors) -> Vectors:
        return self._linear(x).astype(jnp.complex64)

    def _residues(self, x: Vectors) -> Array:
        """Residues in a type that holds the sum of two, and their negatives."""
        if not whole(x):
            return x.real
        return (x if x.dtype.itemsize == 1 else x % self.modulus).astype(jnp.int16)

    def _wrapped(self, residues: Array) -> Array:
        if whole(residues) and self.modulus.bit_count() == 1:
            return (residues & self.modulus - 1).astype(self.dtype)
        return (residues % self.modulus).astype(self.dtype if whole(residues) else residues.dtype)

    def _moved(self, x: Vectors, residues: Array) -> Vectors:
        residues = self._wrapped(residues)
        return _polar(residues, _weights(x)) if jnp.iscomplexobj(x) else residues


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
    _powers = CGR._powers

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.modulus % 2 or self.modulus > 256:
            raise InputError(
                f"MCR needs an even modulus of at most 256, not {self.modulus}; CGR takes any"
            )

    def embed(self, x: Vectors) -> Vectors:
        # Each cut through the circle gives a sign. Residues d apart differ in d of the signs.
        half = self.modulus // 2
        residues = self._wrapped(self._residues(x))
        if whole(x):
            signs = bits.half_circles(residues, half, self.dtype)
        else:
            # Between two residues the signs are interpolated.
            cuts = jnp.arange(half, dtype=self.dtype)[:, None]
            distance = jnp.abs(
                (residues[..., None, :] - cuts + (half - 1) / 2) % self.modulus - half
            )
            signs = jnp.clip(2 * distance - half, -1, 1) * (1 + jnp.imag(x))[..., None, :]
        return signs.reshape(*x.shape[:-1], half * self.dim)


def _weights(x: Array) -> Array:
    return 1 + floats(jnp.imag(x))


def _polar(residues: Array, weights: Array) -> Array:
    return jax.lax.complex(*jnp.broadcast_arrays(floats(residues), weights - 1))
