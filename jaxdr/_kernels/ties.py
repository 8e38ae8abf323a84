"""Random draws that decide ties, made from the contents of each bundle.

Two bundles that shared their draws would agree wherever both are tied, and so seem related. A
draw that depends on nothing but the bundle and the key is the same in any batch, with or without
`jit`.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Int8, PRNGKeyArray, UInt32

from jaxdr._kernels import bits
from jaxdr.core import noise
from jaxdr.core.arrays import pad, whole


def uniform(contents: Int[Array, "... dim"], key: PRNGKeyArray | None) -> Float[Array, "... dim"]:
    """A number between 0 and 1 for each element.

    `contents` must sum up a bundle so coarsely that neither its scale nor its rounding shows.
    """
    return noise.uniform(_seeds(contents, key), contents.shape[-1])


def signs(contents: Int[Array, "... dim"], key: PRNGKeyArray | None) -> Int8[Array, "... dim"]:
    """Like `uniform`, but +1 or -1."""
    dim = contents.shape[-1]
    words = bits.fence(noise.words(_seeds(contents, key), bits.words(dim)))
    return 1 - 2 * bits.unpack(words, dim).astype(jnp.int8)


def majority(votes: Array, key: PRNGKeyArray | None) -> Array:
    """The sign of each element, with fair ties. Floats stay floats, so NaN shows."""
    sides = bits.fence(jnp.sign(votes).astype(jnp.int8)) if whole(votes) else jnp.sign(votes)
    return jnp.where(sides == 0, signs(sides, key), sides)


def _seeds(contents: Int[Array, "... dim"], key: PRNGKeyArray | None) -> UInt32[Array, "... 1"]:
    """A universal hash of each vector: its product with fixed random words, modulo 2^32."""
    # NumPy keeps the stream of this generator the same in every version.
    words = np.random.RandomState(0x71E5).randint(-(2**31), 2**31, contents.shape[-1], np.int32)
    first, second = bits.totals(*jnp.split(pad(contents.astype(jnp.int32) * words, 2), 2, -1))
    salt = jnp.uint32(0) if key is None else jax.random.bits(key, (), jnp.uint32)
    return bits.fence(noise.fold(salt, first + second))[..., None]
