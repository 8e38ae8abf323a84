"""Multiply-add-permute vectors with real elements."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import PRNGKeyArray

from jaxdr.vsa.space import Space, Vectors
from jaxdr.vsa.sums import floats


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

    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        return floats(a) * b

    def _inverse(self, x: Vectors) -> Vectors:
        return x

    def _identity(self) -> Vectors:
        return jnp.ones(self.dim, jnp.float32)

    def _normalize(self, x: Vectors, key: PRNGKeyArray | None) -> Vectors:
        return jnp.clip(x, -1.0, 1.0)

    def phasors(self, x: Vectors) -> Vectors:
        # The sizes of a product crowd into a few elements; its signs weigh all equally.
        return jnp.where(jnp.isfinite(x), jnp.sign(x), jnp.nan)
