"""Multiply-add-permute vectors."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from jaxdr.core import bits, checks
from jaxdr.core.errors import InputError
from jaxdr.vsa import ties
from jaxdr.vsa.space import Space, Vectors
from jaxdr.vsa.sums import product, saturate, whole


@dataclasses.dataclass(frozen=True)
class MAP(Space):
    """Vectors of +1 and -1, bound by multiplying. Every vector is its own inverse.

    Atomic vectors are int8. `bundle` and `similarity` widen as they add; a bare `a @ b` does not.
    Under `jit` a product of int8 is int8, and stops at ±127: for counts in int8 use `MAPI`.

    Example:
        >>> space = MAP(1024)
        >>> a, b = space.random(jax.random.key(0), 2)
        >>> float(space.similarity(space.unbind(space.bind(a, b), b), a))
        1.0

    References:
        Gayler (1998), Multiplicative binding, representation operators and analogy.
    """

    has_signs: ClassVar[bool] = True

    def _random(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Vectors:
        return random_signs(key, shape)

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        wide = product(a, b)
        if whole(a) and whole(b) and jnp.int8 in (a.dtype, b.dtype):
            return saturate(wide, jnp.result_type(a, b), a * b)
        return wide

    def _negate(self, x: Vectors) -> Vectors:
        return self._bind(x, jnp.int8(-1))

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


def random_signs(key: PRNGKeyArray, shape: tuple[int, ...]) -> Vectors:
    """Fair draws of +1 and -1 as int8, using all 32 bits of each random word."""
    words = jax.random.bits(key, (*shape[:-1], bits.words(shape[-1])), jnp.uint32)
    return 1 - 2 * bits.unpack(words, shape[-1]).astype(jnp.int8)


def majority(votes: Vectors, key: PRNGKeyArray | None) -> Vectors:
    """The sign of each element, with fair ties. Floats stay floats, so NaN shows."""
    signs = bits.fence(jnp.sign(votes).astype(jnp.int8)) if whole(votes) else jnp.sign(votes)
    return jnp.where(signs == 0, ties.signs(signs, key), signs)
