"""Ways to learn a prototype for each class. Each is a small value that `classify.fit` calls."""

from typing import ClassVar, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from jaxdr import train
from jaxdr.core import bounded, dot, driver, gradients, pytree, static
from jaxdr.core.arrays import pad, unit_length
from jaxdr.core.pytrees import hook
from jaxdr.core.variants import Variants

__all__ = [
    "LEARNERS",
    "Adaptive",
    "Centroid",
    "Gradient",
    "Learner",
    "Pruned",
    "Quantized",
    "Retraining",
    "Ridge",
]


Examples = Float[Array, "examples width"]
Targets = Float[Array, "examples classes"]
Weights = Float[Array, "classes width"]
# The sums of examples, and the prototypes that follow from them, in columns: a faster product.
_Sums = tuple[Weights, Float[Array, "width classes"]]

# Scores of unit vectors lie within ±1; this scales them so that the softmax can be sure.
_BINARY_SHARPNESS = 30.0
# A symmetric product is made in blocks of rows, so that nearly half of it can be left out.
_BLOCK, _MOST_BLOCKS = 256, 6
_NO_GRADIENT = "this learner has no gradient to its examples; Ridge and Centroid have one"


class Learner(Protocol):
    """Anything hashable that turns examples into weights, whose products with them are scores.

    Examples have unit length and targets are one-hot. Both are zero for an example left out.
    If it has a true attribute `binary`, the examples come without what the classes have in common,
    since weights that are signs could not cancel it.
    """

    def __call__(self, key: PRNGKeyArray, examples: Examples, targets: Targets) -> Weights:
        """Learn the weights."""


@pytree
class Centroid:
    """Each class is the bundle of its examples, in one pass."""

    def __call__(self, key: PRNGKeyArray, examples: Examples, targets: Targets) -> Weights:
        return unit_length(_sums(targets, examples))


@pytree
class Retraining:
    """Start from centroids, then correct them by the examples that they misjudge.

    Such an example is added to its own class and taken from the one guessed.
    It stops after an epoch without a mistake.

    Attributes:
        epochs: The most passes over the examples.
        rate: The weight of a correction, where an example in a centroid has 1.
        batch_size: Examples that are judged between corrections.

    References:
        Imani et al. (2019), AdaptHD: adaptive efficient training for brain-inspired
        hyperdimensional computing.
    """

    epochs: int = static(default=20, least=1)
    rate: float = bounded(1.0, 1e-30, 1e30)
    batch_size: int = static(default=32, least=1)

    def __call__(self, key: PRNGKeyArray, examples: Examples, targets: Targets) -> Weights:
        order = jax.random.permutation(key, len(examples))
        batches = pad(order, self.batch_size, -1).reshape(-1, self.batch_size)

        def correct(state: _Sums, rows: Array) -> tuple[_Sums, Array]:
            x, wanted = examples[rows], jnp.where(rows[:, None] >= 0, targets[rows], 0)
            similarities = dot(x, state[1])
            guessed = jax.nn.one_hot(similarities.argmax(-1), targets.shape[1])
            errors = wanted - guessed * wanted.sum(-1, keepdims=True)
            amounts = self.rate * errors * self.surprise(similarities)
            new = jax.lax.cond(
                errors.any(), lambda: judged(state[0] + _sums(amounts, x)), lambda: state
            )
            return new, errors.any()

        def judged(sums: Weights) -> _Sums:
            return sums, self.prototypes(sums).T

        def epoch(state: _Sums, _: Array) -> tuple[_Sums, Array]:
            state, mistakes = jax.lax.scan(correct, state, batches)
            return state, driver.status_of(converged=~mistakes.any())

        last = driver.until(epoch, judged(_sums(targets, examples)), self.epochs).value
        return gradients.refuse(_NO_GRADIENT, examples, last[1].T)

    def prototypes(self, sums: Weights) -> Weights:
        """The weights that judge."""
        return sums * jax.lax.rsqrt(jnp.maximum((sums**2).sum(-1, keepdims=True), 1e-30))

    def surprise(self, similarities: Targets) -> Array | float:
        """How much of a misjudged example each of the two classes is corrected by."""
        return 1.0


@pytree
class Adaptive(Retraining):
    """Retraining that corrects a class the less, the more similar the example already is to it.

    References:
        Hernández-Cano, Matsumoto, Ping and Imani (2021), OnlineHD: robust, efficient, and
        single-pass online learning using hyperdimensional system.
    """

    rate: float = bounded(4.0, 1e-30, 1e30)

    def surprise(self, similarities: Targets) -> Array:
        return 1 - similarities


@pytree
class Quantized(Retraining):
    """Retraining that judges by the signs of its sums, so a prototype takes one bit an element.

    References:
        Imani et al. (2019), QuantHD: a quantization framework for hyperdimensional computing.
    """

    binary: ClassVar[bool] = True

    def prototypes(self, sums: Weights) -> Weights:
        return _signs(sums)


@pytree
class Gradient:
    """Minimize the cross-entropy with Adam.

    Attributes:
        epochs: Passes over the examples.
        rate: Adam's first learning rate, for weights of about 1. It falls to 0.
        batch_size: Examples in an update.
        binary: Learn signs, one bit an element, by passing gradients straight through them.

    References:
        Duan, Liu, Ren and Xu (2022), LeHDC: learning-based hyperdimensional computing classifier.
    """

    epochs: int = static(default=30, least=1)
    rate: float = bounded(0.3, 1e-30, 1e30)
    batch_size: int = static(default=64, least=1)
    binary: bool = static(default=False)

    def __call__(self, key: PRNGKeyArray, examples: Examples, targets: Targets) -> Weights:
        batches = -(-len(examples) // self.batch_size)
        centroids = Centroid()(key, examples, targets)
        weights = train.fit(
            key,
            (centroids - centroids.mean(0)) * examples.shape[1] ** 0.5,
            _binary_loss if self.binary else _loss,
            (examples, targets),
            optimizer=train.annealed_adam(self.rate, self.epochs * batches),
            epochs=self.epochs,
            batch_size=self.batch_size,
        ).model
        return gradients.refuse(_NO_GRADIENT, weights, _signs(weights)) if self.binary else weights


@pytree
class Ridge:
    """Regularized least squares, solved exactly. Time grows as the cube of examples or of width.

    Attributes:
        penalty: The weight of the squared length of the prototypes.

    References:
        Kleyko, Kheffache, Frady, Wiklund and Osipov (2021), Density encoding enables
        resource-efficient randomly connected neural networks.
    """

    penalty: float = bounded(0.03, 1e-4, 1e30)

    def __call__(self, key: PRNGKeyArray, examples: Examples, targets: Targets) -> Weights:
        def solve(blocks: list[Array], right: Array) -> Array:
            gram = _lower_gram(blocks) + self.penalty * jnp.eye(len(right))
            factor = jax.lax.linalg.cholesky(gram, symmetrize_input=False)
            return jax.scipy.linalg.cho_solve((factor, True), right)

        if len(examples) >= examples.shape[1]:
            return solve(_blocks(examples.T), _sums(examples, targets)).T
        blocks = _blocks(examples)
        return jnp.stack(list(map(_sums, _blocks(solve(blocks, targets)), blocks))).sum(0)


@pytree
class Pruned:
    """Keep the elements in which the prototypes differ most, and learn again on those alone.

    Attributes:
        learner: How to learn, both times.
        keep: The share of the elements that stay; the weights of the others are zero.

    References:
        Imani et al. (2019), SparseHD: algorithm-hardware co-optimization for efficient
        high-dimensional computing.
    """

    learner: Learner = hook(Ridge())
    keep: float = bounded(0.125, 1e-9, 1, traced=False)

    @property
    def binary(self) -> bool:
        """Whether the weights that stay are signs."""
        return is_binary(self.learner)

    def __call__(self, key: PRNGKeyArray, examples: Examples, targets: Targets) -> Weights:
        weights = self.learner(key, examples, targets)
        _, kept = jax.lax.top_k(weights.var(0), max(round(self.keep * examples.shape[1]), 1))
        again = self.learner(key, unit_length(examples[:, kept]), targets)
        return jnp.zeros_like(weights).at[:, kept].set(again)


LEARNERS = Variants[Learner]("learner", {
    "centroid": Centroid(),
    "retraining": Retraining(),
    "adaptive": Adaptive(),
    "quantized": Quantized(),
    "gradient": Gradient(),
    "binary-gradient": Gradient(binary=True),
    "ridge": Ridge(),
    "pruned": Pruned(),
})  # fmt: skip


def is_binary(learner: Learner) -> bool:
    """Whether a learner's weights are signs."""
    return getattr(getattr(learner, "func", learner), "binary", False)


def _sums(amounts: Array, examples: Array) -> Array:
    return dot(amounts.T, examples)


def _scores(weights: Array, examples: Array) -> Array:
    return dot(examples, weights.T)


def _blocks(rows: Array) -> list[Array]:
    return jnp.array_split(rows, min(-(-len(rows) // _BLOCK), _MOST_BLOCKS))


def _lower_gram(blocks: list[Array]) -> Array:
    """The products of all the rows with each other, less the blocks above the diagonal."""
    return jnp.block(
        [
            [_scores(b, a) if j <= i else jnp.zeros((len(a), len(b))) for j, b in enumerate(blocks)]
            for i, a in enumerate(blocks)
        ]
    )


def _signs(weights: Weights) -> Weights:
    return jnp.where(weights < 0, -1.0, 1.0) / weights.shape[1] ** 0.5


def _loss(key: PRNGKeyArray, weights: Weights, batch: tuple[Examples, Targets]) -> Array:
    examples, targets = batch
    return -(targets * jax.nn.log_softmax(_scores(weights, examples))).sum(-1).mean()


def _binary_loss(key: PRNGKeyArray, weights: Weights, batch: tuple[Examples, Targets]) -> Array:
    signs = _signs(weights) * _BINARY_SHARPNESS
    return _loss(key, gradients.straight_through(signs, weights), batch)
