"""Tensor-product representations."""

import dataclasses
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxdr.core import InputError, checks
from jaxdr.core.arrays import floats, squared, unit_length
from jaxdr.vsa.hrr import Gaussian
from jaxdr.vsa.space import Vectors

MAX_LENGTH = 2**28


@dataclasses.dataclass(frozen=True)
class TensorProduct(Gaussian):
    """Unit vectors, bound by the outer product, which is kept flat.

    It is the one space whose vectors grow: each binding multiplies the length by that of the
    role. In return nothing is lost, and with orthonormal `roles`, or the `duals` of independent
    ones, a bundle unbinds without noise. Only vectors of one length can be added or compared.

    Attributes:
        dim: The length of a filler, which `random` draws.
        role_dim: The length of a role; by default `dim`.

    Example:
        >>> space = TensorProduct(3, role_dim=2)
        >>> left, right = jnp.eye(2)
        >>> pair = space.add(space.bind([1.0, 2, 3], left), space.bind([4.0, 5, 6], right))
        >>> pair.shape, space.unbind(pair, right).tolist()
        ((6,), [4.0, 5.0, 6.0])

    References:
        Smolensky (1990), Tensor product variable binding and the representation of symbolic
        structures in connectionist systems.
    """

    role_dim: int = 0

    is_commutative: ClassVar[bool] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        role_dim = checks.count("role_dim", self.role_dim or self.dim, least=2)
        object.__setattr__(self, "role_dim", role_dim)

    def roles(self, key: PRNGKeyArray, count: int) -> Float[Array, "count role_dim"]:
        """Draw orthonormal roles, at most `role_dim` of them."""
        count = checks.count("count", count, most=self.role_dim)
        return jax.random.orthogonal(checks.key(key), count, m=self.role_dim, dtype=jnp.float32)

    def duals(self, roles: Float[Array, "count role_dim"]) -> Float[Array, "count role_dim"]:
        """The vectors to unbind with, so that linearly independent roles do not interfere."""
        return jnp.linalg.pinv(floats(jnp.asarray(self.check_codebook("roles", roles)))).T

    def _random(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Vectors:
        return unit_length(super()._random(key, shape))

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        length = a.shape[-1] * b.shape[-1]
        if length > MAX_LENGTH:
            raise InputError(f"the product would have {length:,} elements; the limit is 2^28")
        outer = floats(a)[..., :, None] * b[..., None, :]
        return outer.reshape(*outer.shape[:-2], length)

    def _unbind(self, bound: Vectors, x: Vectors) -> Vectors:
        table = floats(bound).reshape(*bound.shape[:-1], self._rest(bound, x), x.shape[-1])
        return jnp.einsum("...ij,...j->...i", table, x, precision="highest")

    def _unbind_left(self, bound: Vectors, x: Vectors) -> Vectors:
        table = floats(bound).reshape(*bound.shape[:-1], x.shape[-1], self._rest(bound, x))
        return jnp.einsum("...ij,...i->...j", table, x, precision="highest")

    def _powers(self, a: Vectors, b: Vectors) -> tuple[Array, Array]:
        return squared(a).sum(-1, keepdims=True), squared(b).sum(-1, keepdims=True)

    def _inverse(self, x: Vectors) -> Vectors:
        raise InputError("in a tensor product no vector undoes binding; use unbind or unbind_left")

    def _power(self, x: Vectors, exponent: Array) -> Vectors:
        times = np.asarray(checks.concrete("the exponent of a tensor product", exponent))
        if times.shape != (1,) or times[0] not in range(1, 29):
            raise InputError(f"a tensor power needs one whole exponent from 1 to 28, not {times}")
        return self.bind(*[x] * int(times[0]))

    def check(self, name: str, x: Any) -> Any:
        x = checks.narrow(name, checks.array(name, x))
        if not x.ndim or not self._fits(x.shape[-1]):
            raise InputError(
                f"{name} must have shape (..., {self.dim}), or the length of a product of "
                f"fillers and roles of {self.role_dim}, not {x.shape}"
            )
        if x.dtype.kind == "c":
            raise InputError(f"{name} is complex, but tensor products here are real")
        return x

    def _fits(self, length: int) -> bool:
        factors = {self.dim, self.role_dim}
        return length in factors or any(
            1 < factor < length and length % factor == 0 and self._fits(length // factor)
            for factor in factors
        )

    def _rest(self, bound: Vectors, x: Vectors) -> int:
        rest, odd = divmod(bound.shape[-1], x.shape[-1])
        if odd or not self._fits(rest):
            raise InputError(f"a vector of length {bound.shape[-1]} binds none of {x.shape[-1]}")
        return rest
