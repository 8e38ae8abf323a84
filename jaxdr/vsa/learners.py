"""Ways to learn a prototype for each class. Each is a small value that `classify.fit` calls."""

from typing import Any, ClassVar, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jaxdr import train
from jaxdr._kernels import gram
from jaxdr.core import InputError, bounded, dot, driver, gradients, pytree, static
from jaxdr.core.arrays import pad, unit_length
from jaxdr.core.pytrees import hook
from jaxdr.core.variants import Variants

__all__ = [
    "LEARNERS",
    "Adaptive",
    "Batch",
    "Centroid",
    "Gradient",
    "Learner",
    "Pruned",
    "Quantized",
    "Retraining",
    "Ridge",
    "Streaming",
]


Examples = Float[Array, "examples width"]
Targets = Float[Array, "examples classes"]
Weights = Float[Array, "classes width"]
# The sums of examples, and the prototypes that follow from them, in columns: a faster product.
_Sums = tuple[Weights, Float[Array, "width classes"]]

# Scores of unit vectors lie within ±1; this scales them so that the softmax can be sure.
_BINARY_SHARPNESS = 30.0
_WIDEST = 2**16  # Its Gram matrix takes 10 GB.
_NO_GRADIENT = "this learner has no gradient to its examples; Ridge and Centroid have one"


class Learner(Protocol):
    """Anything hashable that turns examples into weights, whose products with them are scores.

    Examples have unit length and targets are one-hot. Both are zero for an example left out.
    If it has a true attribute `binary`, the examples come without what the classes have in common,
    since weights that are signs could not cancel it.
    """

    def __call__(self, key: PRNGKeyArray, examples: Examples, targets: Targets) -> Weights:
        """Learn the weights."""


class Batch(NamedTuple):
    """Some examples, as a `Streaming` learner gets them.

    Attributes:
        examples: Rows of length 1.
        targets: One-hot classes.
        weights: How often each example counts; 0 for padding.
        fresh: Whether they are seen for the first time.
        pace: The share of the learning rate to use. It falls to 0 over a stream of known length.
    """

    examples: Examples
    targets: Targets
    weights: Float[Array, " examples"]
    fresh: Any = True
    pace: Any = 1.0

    @property
    def weighted(self) -> Targets:
        """The targets times their weights."""
        return self.targets * self.weights[:, None]


class Streaming:
    """A learner that can go on batch by batch, in a state whose size ignores their number."""

    def start(self, key: PRNGKeyArray, batch: Batch) -> PyTree:
        """The state after learning all that it can from a first batch."""
        raise NotImplementedError

    def update(self, key: PRNGKeyArray, state: PyTree, batch: Batch) -> PyTree:
        """The state after one pass over a further batch."""
        raise NotImplementedError

    def weights(self, state: PyTree) -> Weights:
        """The weights of a state."""
        raise NotImplementedError

    def __call__(self, key: PRNGKeyArray, examples: Examples, targets: Targets) -> Weights:
        return self.weights(self.start(key, Batch(examples, targets, jnp.ones(len(examples)))))


@pytree
class Whole(Streaming):
    """A learner that needs all its examples at once. Its state is its weights."""

    learner: Learner = hook()

    def start(self, key: PRNGKeyArray, batch: Batch) -> Weights:
        return self.learner(key, batch.examples, batch.weighted)

    def update(self, key: PRNGKeyArray, state: Weights, batch: Batch) -> Weights:
        raise InputError("to learn batch by batch, a learner must be a vsa.learners.Streaming")

    def weights(self, state: Weights) -> Weights:
        return state


@pytree
class Centroid(Streaming):
    """Each class is the bundle of its examples, in one pass. Any batches give the same model."""

    def start(self, key: PRNGKeyArray, batch: Batch) -> Weights:
        return _sums(batch.weighted, batch.examples)

    def update(self, key: PRNGKeyArray, state: Weights, batch: Batch) -> Weights:
        return state + self.start(key, batch)

    def weights(self, state: Weights) -> Weights:
        return unit_length(state)


@pytree
class Retraining(Streaming):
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

    def start(self, key: PRNGKeyArray, batch: Batch) -> Weights:
        return self._corrected(key, _sums(batch.weighted, batch.examples), batch, self.epochs)

    def update(self, key: PRNGKeyArray, state: Weights, batch: Batch) -> Weights:
        sums = state + _sums(batch.fresh * batch.weighted, batch.examples)
        return self._corrected(key, sums, batch, 1)

    def weights(self, state: Weights) -> Weights:
        return gradients.refuse(_NO_GRADIENT, state, self.prototypes(state))

    def _corrected(self, key: PRNGKeyArray, sums: Weights, batch: Batch, epochs: int) -> Weights:
        examples, targets = batch.examples, batch.weighted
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

        last = driver.until(epoch, judged(sums), epochs).value
        return gradients.refuse(_NO_GRADIENT, examples, last[0])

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
class Gradient(Streaming):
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

    def start(self, key: PRNGKeyArray, batch: Batch) -> Weights:
        centroids = unit_length(_sums(batch.weighted, batch.examples))
        first = (centroids - centroids.mean(0)) * batch.examples.shape[1] ** 0.5
        return self._trained(key, first, batch, self.epochs)

    def update(self, key: PRNGKeyArray, state: Weights, batch: Batch) -> Weights:
        return self._trained(key, state, batch, 1)

    def weights(self, state: Weights) -> Weights:
        return gradients.refuse(_NO_GRADIENT, state, _signs(state)) if self.binary else state

    def _trained(self, key: PRNGKeyArray, weights: Weights, batch: Batch, epochs: int) -> Weights:
        updates = epochs * -(-len(batch.examples) // self.batch_size)
        return train.fit(
            key,
            weights,
            _binary_loss if self.binary else _loss,
            (batch.examples, batch.weighted),
            optimizer=train.annealed_adam(self.rate * batch.pace, updates),
            epochs=epochs,
            batch_size=self.batch_size,
        ).model


@pytree
class Ridge(Streaming):
    """Regularized least squares, solved exactly. Any batches give the same model, but for rounding.

    With more examples than elements it keeps half of their Gram matrix: 2.3 width² bytes.

    Attributes:
        penalty: The weight of the squared length of the prototypes.

    References:
        Kleyko, Kheffache, Frady, Wiklund and Osipov (2021), Density encoding enables
        resource-efficient randomly connected neural networks.
    """

    penalty: float = bounded(0.03, 1e-4, 1e30)

    def start(self, key: PRNGKeyArray, batch: Batch) -> tuple:
        """The examples themselves while they are fewer than their elements; else their moments."""
        roots = jnp.sqrt(batch.weights)[:, None]
        x, y = roots * batch.examples, roots * batch.targets
        return (x, y) if len(x) < x.shape[1] else _moments((x, y))

    def update(self, key: PRNGKeyArray, state: tuple, batch: Batch) -> tuple:
        return jax.tree.map(jnp.add, _moments(state), _moments(self.start(key, batch)))

    def weights(self, state: tuple) -> Weights:
        x, y = state
        if isinstance(x, list):
            return gram.solve(x, self.penalty, y).T
        return _sums(gram.solve(gram.panels(x), self.penalty, y), x)


@pytree
class Pruned(Streaming):
    """Keep the elements in which the prototypes differ most, and learn again on those alone.

    In a stream, the first batch decides which stay.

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

    @property
    def epochs(self) -> int:
        """The passes that its learner takes."""
        return getattr(self.learner, "epochs", 1)

    def start(self, key: PRNGKeyArray, batch: Batch) -> tuple:
        inner, width = streaming(self.learner), batch.examples.shape[1]
        weights = inner.weights(inner.start(key, batch))
        _, kept = jax.lax.top_k(weights.var(0), max(round(self.keep * width), 1))
        return jnp.zeros_like(weights), kept, inner.start(key, _narrowed(batch, kept))

    def update(self, key: PRNGKeyArray, state: tuple, batch: Batch) -> tuple:
        blank, kept, own = state
        return blank, kept, streaming(self.learner).update(key, own, _narrowed(batch, kept))

    def weights(self, state: tuple) -> Weights:
        blank, kept, own = state
        return blank.at[:, kept].set(streaming(self.learner).weights(own))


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
    learner = learner.learner if isinstance(learner, Whole) else learner
    return getattr(getattr(learner, "func", learner), "binary", False)


def streaming(learner: Any) -> Streaming:
    """Any learner, or its name, as one with a state."""
    learner = LEARNERS.resolve(learner)
    return learner if type(learner).__call__ is Streaming.__call__ else Whole(learner)


def can_stream(learner: Any) -> bool:
    """Whether a learner can take a second batch."""
    learner = streaming(learner)
    return (
        can_stream(learner.learner) if isinstance(learner, Pruned) else type(learner) is not Whole
    )


def _sums(amounts: Array, examples: Array) -> Array:
    return dot(amounts.T, examples)


def _scores(weights: Array, examples: Array) -> Array:
    return dot(examples, weights.T)


def _moments(state: tuple) -> tuple[gram.Panels, Array]:
    x, y = state
    if isinstance(x, list):
        return state
    if x.shape[1] > _WIDEST:
        raise InputError(
            f"Ridge keeps a Gram matrix for at most {_WIDEST:,} elements, not {x.shape[1]:,}; "
            'lower the dimension, or take a learner such as "adaptive"'
        )
    return gram.panels(x.T), _sums(x, y)


def _narrowed(batch: Batch, kept: Array) -> Batch:
    return batch._replace(examples=unit_length(batch.examples[:, kept]))


def _signs(weights: Weights) -> Weights:
    return jnp.where(weights < 0, -1.0, 1.0) / weights.shape[1] ** 0.5


def _loss(key: PRNGKeyArray, weights: Weights, batch: tuple[Examples, Targets]) -> Array:
    examples, targets = batch
    return -(targets * jax.nn.log_softmax(_scores(weights, examples))).sum(-1).mean()


def _binary_loss(key: PRNGKeyArray, weights: Weights, batch: tuple[Examples, Targets]) -> Array:
    signs = _signs(weights) * _BINARY_SHARPNESS
    return _loss(key, gradients.straight_through(signs, weights), batch)
