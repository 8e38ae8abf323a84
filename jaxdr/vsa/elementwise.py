"""Spaces of real vectors that bind element by element: kinds of MAP, HLB and spatter codes."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from jaxdr._kernels.bits import random_signs
from jaxdr._kernels.sums import product, saturate, widen
from jaxdr._kernels.ties import majority
from jaxdr.core import InputError, checks
from jaxdr.core.arrays import floats, whole
from jaxdr.vsa.space import Space, Vectors


@dataclasses.dataclass(frozen=True)
class MAP(Space):
    """Vectors of +1 and -1, bound by multiplying. Every vector is its own inverse.

    Atomic vectors are int8. `bundle` and `similarity` widen as they add; a bare `a @ b` does not.
    Under `jit` a product of int8 is int8, and stops at ±127: for counts in int8 use `MAPI`.

    Example:
        >>> space = MAP(1024)
        >>> a, b = space.random(key, 2)
        >>> float(space.similarity(space.unbind(space.bind(a, b), b), a))
        1.0

    References:
        Gayler (1998), Multiplicative binding, representation operators and analogy.
    """

    has_signs: ClassVar[bool] = True
    _is_discrete: ClassVar[bool] = True

    def _random(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Vectors:
        return random_signs(key, shape)

    def _sparse(self, key: PRNGKeyArray, chosen: Array) -> Vectors:
        return jnp.where(chosen, self._random(key, chosen.shape), 0)

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        wide = product(a, b)
        if whole(a) and whole(b) and jnp.int8 in (a.dtype, b.dtype):
            return saturate(wide, jnp.result_type(a, b), a * b)
        return wide

    def _negate(self, x: Vectors) -> Vectors:
        return self._bind(x, jnp.int8(-1))

    def _powers(self, a: Vectors, b: Vectors) -> tuple[Array, Array]:
        return self._lengths(a, b)

    def _inverse(self, x: Vectors) -> Vectors:
        return x

    def _identity(self) -> Vectors:
        return jnp.ones(self.dim, jnp.int8)

    def _normalize(self, x: Vectors, key: PRNGKeyArray | None) -> Vectors:
        return majority(x, key)

    def _check_atoms(self, name: str, x: Any) -> None:
        super()._check_atoms(name, x)
        checks.two_valued(name, x, -1, 1, "use BSC for 0 and 1, and MAPC or HRR for real values")

    def check(self, name: str, x: Any) -> Any:
        x = super().check(name, x)
        if x.dtype.kind in "bu":
            raise InputError(
                f"{name} is {x.dtype}, which cannot hold -1; "
                "use BSC for bits, or astype(int) for counts"
            )
        return x

    def phasors(self, x: Vectors) -> Vectors:
        return x


@dataclasses.dataclass(frozen=True)
class MAPI(MAP):
    """Integer MAP. Atomic vectors are those of MAP, but `normalize` takes no majority.

    A product has a type that is wide enough for any values: int16 for two atomic vectors, and a
    float for a bundle.

    Attributes:
        limit: `normalize` clips counts to this size, as a counter of few bits would.

    Example:
        >>> MAPI(4, limit=3).normalize([5, -1, 0, -9]).tolist()
        [3, -1, 0, -3]

    References:
        Schlegel, Neubert and Protzel (2022), A comparison of vector symbolic architectures.
    """

    limit: int = checks.MAX_COUNT

    _is_discrete: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "limit", checks.count("limit", self.limit))

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        return product(a, b)

    _powers = MAP._powers

    def _normalize(self, x: Vectors, key: PRNGKeyArray | None) -> Vectors:
        return (
            widen(x) if self.limit == checks.MAX_COUNT else widen(x).clip(-self.limit, self.limit)
        )


@dataclasses.dataclass(frozen=True)
class MAPC(Space):
    """Continuous MAP: elements are uniform from -1 to 1, and `normalize` clips to that range.

    A vector is roughly its own inverse, with a similarity of about 0.75 after one unbinding.

    Example:
        >>> MAPC(3).normalize([0.5, -2.0, 3.0]).tolist()
        [0.5, -1.0, 1.0]

    References:
        Gayler (1998), Multiplicative binding, representation operators and analogy.
    """

    def _random(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Vectors:
        return jax.random.uniform(key, shape, jnp.float32, -1, 1)

    def _sparse(self, key: PRNGKeyArray, chosen: Array) -> Vectors:
        return jnp.where(chosen, self._random(key, chosen.shape), 0)

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        return floats(a) * b

    def _powers(self, a: Vectors, b: Vectors) -> tuple[Array, Array]:
        return floats(a) ** 2, floats(b) ** 2

    def _inverse(self, x: Vectors) -> Vectors:
        return x

    def _identity(self) -> Vectors:
        return jnp.ones(self.dim, jnp.float32)

    def _normalize(self, x: Vectors, key: PRNGKeyArray | None) -> Vectors:
        return jnp.clip(x, -1.0, 1.0)

    def phasors(self, x: Vectors) -> Vectors:
        # The sizes of a product crowd into a few elements; its signs weigh all equally.
        return _signs(x)


@dataclasses.dataclass(frozen=True)
class HLB(Space):
    """Hadamard-derived linear binding: multiply to bind, and divide to unbind, which is exact.

    Elements are +1 or -1 plus Gaussian noise of variance 1 / dim, so no division is by a small
    number. The inverse of 0 is 0, and `normalize` gives signs.

    Example:
        >>> space = HLB(2)
        >>> space.unbind(space.bind([1.5, -1.0], [0.5, -2.0]), [0.5, -2.0]).tolist()
        [1.5, -1.0]

    References:
        Alam, Oberle, Raff, Biderman, Oates and Holt (2024), A Walsh Hadamard derived linear vector
        symbolic architecture.
    """

    _is_discrete: ClassVar[bool] = True

    def _random(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Vectors:
        sign_key, noise_key = jax.random.split(key)
        noise = jax.random.normal(noise_key, shape, jnp.float32) / self.dim**0.5
        return random_signs(sign_key, shape) + noise

    def _inverse(self, x: Vectors) -> Vectors:
        return (x != 0) / jnp.where(x == 0, 1, floats(x))

    def _normalize(self, x: Vectors, key: PRNGKeyArray | None) -> Vectors:
        return floats(majority(x, key))

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        return floats(a) * b

    def _identity(self) -> Vectors:
        return jnp.ones(self.dim, jnp.float32)

    def phasors(self, x: Vectors) -> Vectors:
        return _signs(x)


@dataclasses.dataclass(frozen=True)
class BSC(Space):
    """Vectors of 0 and 1, bound by exclusive or.

    This is MAP under x -> 1 - 2x. So similarity is 1 - 2 * (share of differing bits), and a bundle
    is ½ + Σ(x - ½): above ½ where ones are in the majority. It can be bound, bundled again and
    compared before it is normalized.

    Example:
        >>> space = BSC(4)
        >>> space.bind([0, 0, 1, 1], [0, 1, 0, 1]).tolist()
        [0, 1, 1, 0]

    References:
        Kanerva (1996), Binary spatter-coding of ordered K-tuples.
    """

    has_signs: ClassVar[bool] = True
    _has_counts: ClassVar[bool] = False
    _is_discrete: ClassVar[bool] = True

    def _random(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Vectors:
        return (random_signs(key, shape) < 0).astype(jnp.int8)

    def _sparse(self, key: PRNGKeyArray, chosen: Array) -> Vectors:
        return chosen.astype(jnp.int8)

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        if a.dtype.itemsize == b.dtype.itemsize == 1:
            return a ^ b
        return floats(a) + b - 2 * floats(a) * b

    def _powers(self, a: Vectors, b: Vectors) -> tuple[Array, Array]:
        return self._lengths(a, b)

    def _inverse(self, x: Vectors) -> Vectors:
        return x

    def _identity(self) -> Vectors:
        return jnp.zeros(self.dim, jnp.int8)

    def _linear(self, x: Vectors) -> Vectors:
        return 1 - 2 * (x.astype(jnp.int16) if x.dtype.itemsize == 1 else floats(x))

    def _from_linear(self, x: Vectors) -> Vectors:
        return (1 - x) / 2

    def _normalize(self, x: Vectors, key: PRNGKeyArray | None) -> Vectors:
        signs = majority((x < 0.5).astype(jnp.int8) - (x > 0.5), key)
        return jnp.where(jnp.isnan(x), -1, signs < 0).astype(jnp.int8)  # No bit is -1.

    def _negate(self, x: Vectors) -> Vectors:
        return self._bind(x, jnp.bool(True))

    def _check_atoms(self, name: str, x: Any) -> None:
        super()._check_atoms(name, x)
        checks.two_valued(name, x, 0, 1, "use MAP for +1 and -1")

    def check(self, name: str, x: Any) -> Any:
        x = super().check(name, x)
        # Bytes are taken for bits, and are not read here if they lie on a device.
        if not isinstance(x, np.ndarray) or x.dtype.kind not in "iu":
            return x
        if x.view(f"u{x.itemsize}").max(initial=0) <= 1:
            return x.astype(np.int8, copy=False)
        if x.dtype.kind == "u":
            raise InputError(f"{name} must hold bits, but has {x.max()}; give x > 0 for a mask")
        return x.astype(np.float32)

    def embed(self, x: Vectors) -> Vectors:
        return saturate(self._linear(x), jnp.int8) if x.dtype.itemsize == 1 else self._linear(x)

    def phasors(self, x: Vectors) -> Vectors:
        return self.embed(x)


def check_vectors(space: Space, name: str, x: Any) -> Any:
    """As `space.check`, and then `refuse_misread`."""
    return refuse_misread(space, name, space.check(name, x))


def refuse_misread(space: Space, name: str, x: Any) -> Any:
    """Refuse concrete vectors that are all in the other space's alphabet."""
    if space.has_signs and checks.is_concrete(x):
        values = np.asarray(x)
        # The first few elements nearly always settle it.
        if {*values.flat[:32].tolist()} <= {1, _foreign(space)} and misread(space, values):
            held, wanted, other, change = (
                ("0 and 1", "+1 and -1", "BSC", "1 - 2 * x")
                if isinstance(space, MAP)
                else ("+1 and -1", "0 and 1", "MAP", "(1 - x) // 2")
            )
            raise InputError(
                f"{name} holds only {held}, but {type(space).__name__} is for {wanted}; "
                f"use vsa.{other}({space.dim}), or convert with {change}"
            )
    return x


def misread(space: Space, x: Any) -> Any:
    """Whether all of `x` is in the wrong alphabet. A bundle holds other values too."""
    if not isinstance(space, MAP | BSC):
        return np.False_
    if not checks.is_concrete(x):
        x = x[..., :32, :]  # XLA would write out a mask of all the rows.
    ones, wrong = x == 1, x == np.int32(_foreign(space))
    return (ones | wrong).all() & (ones.any(-1) & wrong.any(-1)).any()


def _signs(x: Array) -> Array:
    return jnp.where(jnp.isfinite(x), jnp.sign(x), jnp.nan)


def _foreign(space: Space) -> int:
    return 0 if isinstance(space, MAP) else -1
