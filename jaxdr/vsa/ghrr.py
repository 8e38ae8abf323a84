"""Generalized holographic reduced representations."""

import dataclasses
from typing import ClassVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, PRNGKeyArray

from jaxdr.core import checks
from jaxdr.core.errors import InputError
from jaxdr.vsa.fhrr import cancelled, redraw
from jaxdr.vsa.space import Space, Vectors
from jaxdr.vsa.sums import floats

Matrices = Complex[Array, "... matrices order order"]


@dataclasses.dataclass(frozen=True)
class GHRR(Space):
    """A row of small unitary matrices, bound by multiplying them. With order 1 it is FHRR.

    Binding is associative and exactly invertible from either side, but not commutative:
    `bind(a, b)` and `bind(b, a)` have a similarity of about 1 / order².

    Attributes:
        order: The side of each matrix. `dim` counts all elements, so order² divides it.

    Example:
        >>> space = GHRR(1024, order=4)
        >>> a, b = space.random(jax.random.key(0), 2)
        >>> round(float(space.similarity(space.unbind_left(space.bind(a, b), a), b)), 4)
        1.0

    References:
        Yeung, Zou and Imani (2024), Generalized holographic reduced representations.
    """

    order: int = 4

    is_complex: ClassVar[bool] = True
    is_commutative: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "order", checks.count("order", self.order, most=64))
        if self.dim % self.block:
            raise InputError(f"dim must be a multiple of order² = {self.block}, not {self.dim}")

    @property
    def block(self) -> int:
        return self.order**2

    def _random(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Vectors:
        def orthonormalize(i: Array, rows: Matrices) -> Matrices:
            row = rows[..., i, None, :]
            row = row / jnp.linalg.norm(row, axis=-1, keepdims=True)
            place = jnp.arange(self.order)[:, None]
            along = (rows * row.conj()).sum(-1, keepdims=True) * row
            return jnp.where(place == i, row, jnp.where(place > i, rows - along, rows))

        # Gram-Schmidt on Gaussian rows gives matrices that are uniform over the unitary group.
        rows = self._split(jax.random.normal(key, shape, jnp.complex64))
        return self._join(jax.lax.fori_loop(0, self.order, orthonormalize, rows))

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        left, right = self._split(floats(a)), self._split(b)
        terms = (left[..., :, k, None] * right[..., None, k, :] for k in range(self.order))
        return self._join(sum(terms))  # type: ignore[arg-type]

    def _inverse(self, x: Vectors) -> Vectors:
        return self._join(self._split(x).mT.conj())

    def _identity(self) -> Vectors:
        return jnp.tile(jnp.eye(self.order, dtype=jnp.complex64).ravel(), self.dim // self.block)

    def _normalize(self, x: Vectors, key: PRNGKeyArray | None) -> Vectors:
        empty = jnp.repeat(self._split(cancelled(floats(x))).all((-2, -1)), self.block, -1)
        left, _, right = jnp.linalg.svd(self._split(redraw(x, empty, key)))
        return self._bind(self._join(left), self._join(right))

    def _split(self, x: Vectors) -> Matrices:
        return x.reshape(*x.shape[:-1], self.dim // self.block, self.order, self.order)

    def _join(self, matrices: Matrices) -> Vectors:
        return matrices.reshape(*matrices.shape[:-3], self.dim)
