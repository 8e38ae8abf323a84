"""How many bits a dimension carries when a sequence is read plainly, and with cancellation."""

import math
from typing import Annotated

import jax
import jax.numpy as jnp
import pydantic
from jax.scipy.special import xlogy
from jaxtyping import Array, PRNGKeyArray

from jaxdr import vsa
from jaxdr.lab.trials import SIZE, Count, NonNegative, study


@study(
    gaussian=("plain",),
    ranges=dict.fromkeys(["plain_bits", "cancelled_bits"], SIZE),
    static=("load",),
)
def trial(
    key: PRNGKeyArray,
    dim: Count,
    codebook: Annotated[int, pydantic.Field(ge=2, lt=2**31)],
    load: NonNegative,
    space: str = "map",
) -> dict[str, Array]:
    """Store `load` bits for each dimension, and measure the information that comes back."""
    book_key, text_key = jax.random.split(key)
    algebra, length = vsa.space_named(space, dim), max(round(load * dim / math.log2(codebook)), 1)
    book = algebra.random(book_key, codebook)
    text = jax.random.randint(text_key, (length,), 0, codebook)
    sequence = vsa.sequences.encode(algebra, book[text])

    def bits(right: Array) -> Array:
        """The mutual information, if mistakes are spread evenly over the other items."""
        nats = xlogy(right, right) + xlogy(1 - right, (1 - right) / (codebook - 1))
        return (math.log(codebook) + nats) / math.log(2) * length / dim

    noisy = jax.vmap(vsa.sequences.query, (None, None, 0))(algebra, sequence, jnp.arange(length))
    plain = (algebra.similarity(noisy, book).argmax(-1) == text).mean()
    cancelled = (
        vsa.sequences.decode(algebra, book, sequence=sequence, length=length).index == text
    ).mean()
    return {
        "plain": plain,
        "cancelled": cancelled,
        "plain_bits": bits(plain),
        "cancelled_bits": bits(cancelled),
    }
