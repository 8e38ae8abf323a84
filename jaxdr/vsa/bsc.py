"""Binary spatter codes."""

import dataclasses
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxdr.core import checks
from jaxdr.core.errors import InputError
from jaxdr.vsa.map import majority, random_signs
from jaxdr.vsa.space import Space, Vectors
from jaxdr.vsa.sums import floats, saturate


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

    def _random(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Vectors:
        return (random_signs(key, shape) < 0).astype(jnp.int8)

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        if a.dtype.itemsize == b.dtype.itemsize == 1:
            return a ^ b
        return floats(a) + b - 2 * floats(a) * b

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
