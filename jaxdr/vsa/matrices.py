"""Spaces that bind by multiplying matrices, so that the order matters."""

import dataclasses
import math
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float, PRNGKeyArray

from jaxdr.core import InputError, checks, dot, gradients
from jaxdr.core.arrays import floats
from jaxdr.vsa.fhrr import cancelled, redraw
from jaxdr.vsa.hrr import Gaussian
from jaxdr.vsa.space import Space, Vectors

Matrices = Complex[Array, "... matrices order order"]


@dataclasses.dataclass(frozen=True)
class VTB(Gaussian):
    """Gaussian vectors read as square matrices: `bind(a, b)` is dim^¼ A Bᵀ.

    Binding is neither commutative nor associative. `inverse` is the right inverse, the transpose.
    No vector undoes binding from the left, but `unbind_left` does. Both are approximate.

    Example:
        >>> VTB(4).inverse([1.0, 2.0, 3.0, 4.0]).tolist()
        [1.0, 3.0, 2.0, 4.0]

    References:
        Gosmann and Eliasmith (2019), Vector-derived transformation binding.
    """

    is_commutative: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.side**2 != self.dim:
            raise InputError(
                f"VTB needs a square dimension, such as {self.side**2} or "
                f"{(self.side + 1) ** 2}, not {self.dim}"
            )

    @property
    def side(self) -> int:
        """The number of rows of a vector's matrix."""
        return math.isqrt(self.dim)

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        return self._product("...ik,...jk->...ij", a, b)

    def _unbind(self, bound: Vectors, x: Vectors) -> Vectors:
        return self._product("...ik,...kj->...ij", bound, x)

    def _unbind_left(self, bound: Vectors, x: Vectors) -> Vectors:
        return self._product("...ki,...kj->...ij", bound, x)

    def _powers(self, a: Vectors, b: Vectors) -> tuple[Array, Array]:
        return self._unbind_left(a, a), self._unbind_left(b, b)

    def _inverse(self, x: Vectors) -> Vectors:
        return self._matrix(x).mT.reshape(x.shape)

    def _identity(self) -> Vectors:
        return jnp.eye(self.side, dtype=jnp.float32).ravel() / self.side**0.5

    def _matrix(self, x: Vectors) -> Array:
        return floats(x).reshape(*x.shape[:-1], self.side, self.side)

    def _product(self, axes: str, a: Vectors, b: Vectors) -> Vectors:
        product = jnp.einsum(axes, self._matrix(a), self._matrix(b), precision="highest")
        return self.side**0.5 * product.reshape(*product.shape[:-2], self.dim)


@dataclasses.dataclass(frozen=True)
class MBAT(Gaussian):
    """Gaussian vectors, where `bind(x, role)` multiplies x by the role's orthogonal matrix.

    The matrix is H diag(sign(role)) H D, for the Hartley transform H and fixed random signs D. It
    is never formed, so binding takes dim log(dim) steps, and a noisy role gives a similar matrix.
    `unbind` is exact. Binding distributes over bundles of x, and only roughly over those of roles.
    There is no gradient to a role.

    Example:
        >>> space = MBAT(64)
        >>> x, role = space.random(key, 2)
        >>> bool(jnp.allclose(space.matrix(role) @ x, space.bind(x, role), atol=1e-5))
        True

    References:
        Gallant and Okaywe (2013), Representing objects, relations, and sequences.
    """

    is_commutative: ClassVar[bool] = False

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        return _hartley(_sides(b) * _hartley(self._signs() * a))

    def _unbind(self, bound: Vectors, x: Vectors) -> Vectors:
        return self._signs() * _hartley(_sides(x) * _hartley(bound))

    def _unbind_left(self, bound: Vectors, x: Vectors) -> Vectors:
        return _hartley(bound) * _sides(_hartley(self._signs() * x))

    def _powers(self, a: Vectors, b: Vectors) -> tuple[Array, Array]:
        return _hartley(self._signs() * a) ** 2, floats(b != 0)

    def _inverse(self, x: Vectors) -> Vectors:
        raise InputError("in MBAT no vector undoes binding; use unbind or unbind_left")

    def matrix(self, role: Vectors) -> Float[Array, "... dim dim"]:
        """The matrix by which a role binds."""
        return self.bind(jnp.eye(self.dim), self.check("role", role)[..., None, :]).mT

    def _signs(self) -> np.ndarray:
        # NumPy keeps the stream of this generator the same in every version.
        return np.random.RandomState(0x3BA7).choice(np.array([-1, 1], np.float32), self.dim)


@dataclasses.dataclass(frozen=True)
class GHRR(Space):
    """A row of small unitary matrices, bound by multiplying them. With order 1 it is FHRR.

    Binding is associative and exactly invertible from either side, but not commutative:
    `bind(a, b)` and `bind(b, a)` have a similarity of about 1 / order².

    Attributes:
        order: The side of each matrix. `dim` counts all elements, so order² divides it.

    Example:
        >>> space = GHRR(1024, order=4)
        >>> a, b = space.random(key, 2)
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

    def _powers(self, a: Vectors, b: Vectors) -> tuple[Array, Array]:
        return self.embed(self._unbind_left(a, a)), self.embed(self._unbind(b, b))

    def _inverse(self, x: Vectors) -> Vectors:
        return self._join(self._split(x).mT.conj())

    def _identity(self) -> Vectors:
        return jnp.tile(jnp.eye(self.order, dtype=jnp.complex64).ravel(), self.dim // self.block)

    def _normalize(self, x: Vectors, key: PRNGKeyArray | None) -> Vectors:
        empty = jnp.repeat(self._split(cancelled(floats(x))).all((-2, -1)), self.block, -1)
        return self._join(_polar(self._split(redraw(x, empty, key))))

    def _split(self, x: Vectors) -> Matrices:
        return x.reshape(*x.shape[:-1], self.dim // self.block, self.order, self.order)

    def _join(self, matrices: Matrices) -> Vectors:
        return matrices.reshape(*matrices.shape[:-3], self.dim)


@jax.custom_jvp
def _polar(matrices: Matrices) -> Matrices:
    """The nearest unitary matrices."""
    left, _, right = jnp.linalg.svd(matrices)
    return dot(left, right)


@_polar.defjvp
def _polar_tangent(primals: tuple, tangents: tuple) -> tuple[Matrices, Matrices]:
    # The derivative of the SVD divides by differences of singular values, which are 0 here.
    left, values, right = jnp.linalg.svd(*primals)
    change = dot(dot(left.mT.conj(), *tangents), right.mT.conj())
    turn = (change - change.mT.conj()) / (values[..., None] + values[..., None, :])
    return dot(left, right), dot(dot(left, turn), right)


def _sides(x: Array) -> Array:
    message = "MBAT binds by the signs of a role, which have no gradient; use VTB, or a fixed role"
    return gradients.refuse(message, x, jnp.sign(x))


def _hartley(x: Array) -> Array:
    """An orthogonal transform that is its own inverse."""
    dim = x.shape[-1]
    bins = jnp.fft.rfft(floats(x), norm="ortho")
    mirrored = (bins.real + bins.imag)[..., 1 : (dim + 1) // 2]
    return jnp.concatenate([bins.real - bins.imag, jnp.flip(mirrored, -1)], -1)
