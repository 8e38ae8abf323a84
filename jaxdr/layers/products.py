"""Output layers for products of factors. No part of them grows with the combinations."""

from collections.abc import Sequence
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from jaxdr.core import ArrayLike, InputError, checks
from jaxdr.layers.vectors import Embedding, Items, draw
from jaxdr.vsa import Vocabulary
from jaxdr.vsa.algebra import broadcast
from jaxdr.vsa.indexing import index_rows
from jaxdr.vsa.space import Space, Vectors

# Slots start nearly empty, since most will be.
_FIRST_COUNT = -3.0


class _Factors(nnx.Module):
    """A softmax over each codebook."""

    _extra: ClassVar[int] = 0

    def __init__(
        self, features: int, space: Space, factors: Sequence[Items | Embedding], *, rngs: nnx.Rngs
    ) -> None:
        if not isinstance(factors, Sequence) or not factors:
            raise InputError(f"factors must be a list of sizes or codebooks, not {factors!r}")
        rngs = nnx.Rngs(draw(rngs))
        self.factors = nnx.List(
            x if isinstance(x, Embedding) else Embedding(space, x, learn=False, rngs=rngs)
            for x in factors
        )
        if others := {book.space for book in self.factors} - {space}:
            raise InputError(f"a factor is an embedding of {others.pop()}, not of {space}")
        self.space, self.sizes = space, tuple(book.count for book in self.factors)
        outputs = sum(self.sizes) + self._extra
        self.linear = nnx.Linear(checks.count("features", features), outputs, rngs=rngs)

    @property
    def codebooks(self) -> list[Array | Vocabulary]:
        """What `jaxdr.factorize` needs to read the layer's vectors."""
        return [book.codebook for book in self.factors]

    def probabilities(self, features: ArrayLike) -> tuple[Float[Array, "... items"], ...]:
        """For each factor, the probability of each item."""
        return tuple(map(jnp.exp, self._outputs(features)[0]))

    def _outputs(self, features: ArrayLike) -> tuple[list[Array], Array]:
        """Each factor's log probabilities, and the extra outputs."""
        logits = self.linear(checks.vectors("features", features, self.linear.in_features))
        *parts, extra = jnp.split(logits, np.cumsum(self.sizes), -1)
        return [jax.nn.log_softmax(part) for part in parts], extra

    def _bound(self, logs: list[Array]) -> Vectors:
        pairs = zip(self.factors, logs, strict=True)
        return self.space.bind(*(self.space.bundle(x.vectors, jnp.exp(own)) for x, own in pairs))

    def _indices(self, indices: ArrayLike) -> Array:
        indices = checks.vectors("indices", indices, len(self.sizes))
        return index_rows("indices", indices[None], self.sizes)[0]


class Product(_Factors):
    """An output layer for one product of factors, such as a colour, a shape and a place.

    A linear map gives each factor a softmax p over its codebook. The output is the expected product
    bind(Σ p₁ items₁, Σ p₂ items₂, ...). Combinations that training never showed need no weights of
    their own, so the network can put them out too.

    Args:
        features: The length of an input.
        space: The space of the output.
        factors: For each factor its number of items, a codebook or a vocabulary, which stay fixed;
            or an `Embedding`, which a loss on the output vector can train.
        rngs: Draws the weights and codebooks.

    Example:
        >>> head = Product(32, vsa.MAP(1024), [100, 100, 100], rngs=nnx.Rngs(0))
        >>> head(jnp.zeros((5, 32))).shape, head.linear.kernel.shape
        ((5, 1024), (32, 300))
    """

    def __call__(self, features: Float[ArrayLike, "... features"]) -> Vectors:
        """The expected product, for `jaxdr.factorize` or further layers."""
        return self._bound(self._outputs(features)[0])

    def loss(
        self, features: Float[ArrayLike, "... features"], indices: Int[ArrayLike, "... factors"]
    ) -> Float[Array, "..."]:
        """Minus the log probability of each example's combination. It forms no vector."""
        logs, indices = self._outputs(features)[0], self._indices(indices)
        _same_batch(logs[0].shape[:-1], indices.shape[:-1])
        return -_log_probability(logs, indices[..., None, :])[..., 0]


class ProductSum(_Factors):
    """An output layer for a sum of products, such as the objects of a scene, in any order.

    The input has slots, such as the places of a feature map. Each gives a `Product` and a count g,
    and the output is Σ g product. So the weight of a combination in the output is the number of
    times that the network expects it, which `resonator.superposition.factorize` reads.

    The arguments are those of `Product`.

    Example:
        >>> head = ProductSum(32, vsa.MAP(1024), [10, 7, 9], rngs=nnx.Rngs(0))
        >>> slots = jnp.zeros((5, 16, 32))
        >>> head(slots).shape, head.loss(slots, jnp.zeros((5, 3, 3), int)).shape
        ((5, 1024), (5,))
    """

    _extra: ClassVar[int] = 1

    def __call__(self, features: Float[ArrayLike, "... slots features"]) -> Vectors:
        """The expected sum of products."""
        logs, counts = self._slots(features)
        return self.space.bundle(self._bound(logs), jnp.exp(counts))

    def counts(self, features: Float[ArrayLike, "... slots features"]) -> Float[Array, "... slots"]:
        """The expected number of objects in each slot."""
        return jnp.exp(self._slots(features)[1])

    def loss(
        self,
        features: Float[ArrayLike, "... slots features"],
        indices: Int[ArrayLike, "... objects factors"],
        mask: Bool[ArrayLike, "... objects"] | None = None,
    ) -> Float[Array, "..."]:
        """The Poisson loss of each scene: Σ g - Σ log (expected count of each true combination).

        No slot is matched with an object. Those where `mask` is false are padding, and their
        indices may be anything.
        """
        (logs, counts), indices = self._slots(features), checks.array("indices", indices)
        _same_batch(counts.shape[:-1], indices.shape[:-2] if indices.ndim > 1 else None)
        mask = True if mask is None else checks.mask("mask", mask, indices.shape[-2])
        broadcast(np.shape(mask), indices.shape[:-1])
        indices = self._indices(jnp.where(jnp.expand_dims(mask, -1), indices, 0))
        each = _log_probability(logs, indices[..., None, :, :]) + counts[..., None]
        return jnp.exp(counts).sum(-1) - jnp.where(mask, jax.nn.logsumexp(each, -2), 0).sum(-1)

    def _slots(self, features: ArrayLike) -> tuple[list[Array], Array]:
        """Each slot's log probabilities, and its log count."""
        logs, extra = self._outputs(features)
        if extra.ndim < 2:
            raise InputError("features must have shape (..., slots, features); see layers.Product")
        return logs, jax.nn.log_sigmoid(extra[..., 0] + _FIRST_COUNT)


def _log_probability(
    logs: list[Array], indices: Int[Array, "... combinations factors"]
) -> Float[Array, "... combinations"]:
    """Under `jit` it is NaN for an index out of range."""
    places = jnp.unstack(jnp.where(indices < 0, checks.MAX_COUNT, indices), axis=-1)
    pairs = zip(logs, places, strict=True)
    return jnp.stack([jnp.take_along_axis(own, i, -1, mode="fill") for own, i in pairs]).sum(0)


def _same_batch(features: tuple[int, ...], indices: tuple[int, ...] | None) -> None:
    if features != indices:
        raise InputError(f"the features are for a batch of shape {features}, the indices {indices}")
