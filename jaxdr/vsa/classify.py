"""Classification by prototypes, as pure functions. `jaxdr.estimators` has scikit-learn's face."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, Shaped

from jaxdr._batching import is_traced
from jaxdr.core import InputError, checks, dot
from jaxdr.core.arrays import unit_length
from jaxdr.vsa import streams
from jaxdr.vsa.indexing import indices_below
from jaxdr.vsa.learners import Learner, streaming
from jaxdr.vsa.space import Space, Vectors, check_space
from jaxdr.vsa.streams import Classifier, Learning, Rows

__all__ = ["Classifier", "Learning", "fit", "predict", "scores", "start", "update"]

type Labels = Int[ArrayLike, " examples"]
type Weights = Float[ArrayLike, " examples"] | None


def fit(
    key: PRNGKeyArray,
    space: Space,
    vectors: Shaped[Array, "examples dim"] | Iterable[tuple],
    labels: Labels | None = None,
    classes: int | None = None,
    *,
    learner: Learner | str = "ridge",
    mask: Bool[ArrayLike, " examples"] | None = None,
    weights: Weights = None,
    progress: Callable[[int], None] | None = None,
) -> Classifier:
    """Learn to tell classes apart, in memory that does not grow with the number of examples.

    Args:
        key: Orders the examples, for the learners that go through them.
        space: The space of the vectors.
        vectors: The encoded examples; a large array or memory map is read a batch at a time. Or,
            without `labels`, batches of `(vectors, labels)` or `(vectors, labels, weights)`, of any
            sizes. An iterator is read once, and any other iterable in each of a learner's epochs.
        labels: The class of each, from 0 to `classes` - 1.
        classes: The number of classes.
        learner: One of `vsa.learners`, or a name in `LEARNERS`.
        mask: The examples to learn from, by default all. Folds of one shape share a compile.
        weights: How often each example counts.
        progress: Called with the number of examples of each batch that is done, as a bar's
            `update` can be.

    Returns:
        A classifier, for `predict` and `scores`.

    Example:
        >>> space, labels = vsa.MAP(256), jnp.arange(30) % 3
        >>> kinds = space.random(key, 3)
        >>> noisy = space.flip(jax.random.key(1), kinds[labels], 0.3)
        >>> predict(fit(jax.random.key(2), space, noisy, labels, 3), kinds).tolist()
        [0, 1, 2]
    """
    check_space(space)
    key, classes, learner = checks.key(key), checks.count("classes", classes), streaming(learner)
    size, tick = streams.batch_size(space), progress or (lambda count: None)
    if labels is None:
        if hasattr(vectors, "shape") or mask is not None or weights is not None:
            raise InputError("give labels, or batches of (vectors, labels) and no mask or weights")

        def batches(epoch: int) -> Iterator[Rows]:
            return streams.regrouped((_batch(space, classes, part) for part in vectors), size)

        options = {"once": isinstance(vectors, Iterator), "progress": tick}
        return streams.learn(key, space, learner, classes, batches, **options).model  # type: ignore[arg-type]
    vectors = checks.array("vectors", vectors)
    if is_traced() or streams.at_once(learner, vectors.size // space.dim, space):
        rows = _rows(space, classes, vectors, labels, weights, mask)
        model = streams.fit(key, space, learner, classes, rows)
        tick(len(vectors))
        return model
    space.check_rows("vectors", vectors[:1])
    known, counts = map(np.asarray, _labelled(len(vectors), classes, labels, weights, mask))

    def parts(epoch: int) -> Iterator[Rows]:
        for own in streams.shuffled(key, epoch, np.flatnonzero(counts), size):
            part = space.check("vectors", vectors[own])
            yield streams.padded(Rows(part, known[own], counts[own]), size)

    total = int(np.count_nonzero(counts))
    return streams.learn(key, space, learner, classes, parts, total=total, progress=tick).model


def start(
    key: PRNGKeyArray,
    space: Space,
    vectors: Shaped[Array, "examples dim"],
    labels: Labels,
    classes: int,
    *,
    learner: Learner | str = "ridge",
    weights: Weights = None,
) -> Learning:
    """Learn from a first batch, and keep what `update` needs. The arguments are those of `fit`.

    Example:
        >>> learning = start(key, vsa.HRR(2), [[1.0, 0.0]], [0], 2)
        >>> learning = update(key, learning, [[0.0, 1.0]], [1])
        >>> predict(learning.model, [[0.9, 0.2], [0.2, 0.9]]).tolist()
        [0, 1]
    """
    check_space(space)
    rows = _rows(space, checks.count("classes", classes), vectors, labels, weights)
    return streams.start(checks.key(key), space, streaming(learner), classes, rows)


def update(
    key: PRNGKeyArray,
    learning: Learning,
    vectors: Shaped[Array, "examples dim"],
    labels: Labels,
    *,
    weights: Weights = None,
) -> Learning:
    """Learn from one more batch. Batches of one shape share a compile."""
    checks.made("learning", learning, Learning, "classify.start")
    rows = _rows(learning.space, len(learning.counts), vectors, labels, weights)
    return streams.update(checks.key(key), learning, rows)


def scores(model: Classifier, vectors: Vectors) -> Float[Array, "... classes"]:
    """How well each vector fits each class. They are NaN for a vector that holds NaN."""
    return _scores(model, model.space.check("vectors", vectors))


def predict(model: Classifier, vectors: Vectors) -> Int[Array, "..."]:
    """The class that fits each vector best.

    Args:
        model: From `fit`.
        vectors: Shape (..., dim).

    Returns:
        The number of each vector's class.

    Example:
        >>> predict(fit(key, vsa.HRR(2), jnp.eye(2), [0, 1], 2), [0.2, 0.9]).tolist()
        1
    """
    vectors = model.space.check("vectors", vectors)
    best, finite = _predict(model, vectors)
    checks.finite("vectors", vectors, finite)
    return best


def _batch(space: Space, classes: int, part: Any) -> Rows:
    if not isinstance(part, tuple | list) or len(part) not in (2, 3):
        raise InputError("a batch must be (vectors, labels) or (vectors, labels, weights)")
    return _rows(space, classes, *part)


def _rows(
    space: Space, classes: int, vectors: Any, labels: Any, weights: Any = None, mask: Any = None
) -> Rows:
    vectors = space.check_rows("vectors", vectors)
    return Rows(vectors, *_labelled(len(vectors), classes, labels, weights, mask))


def _labelled(count: int, classes: int, labels: Any, weights: Any, mask: Any) -> tuple[Any, Any]:
    """Accept labels, and give each its weight."""
    known, everything = indices_below("labels", labels, classes), np.ones(count, np.float32)
    used = everything if mask is None else checks.array("mask", mask) != 0
    times = everything if weights is None else checks.real("weights", weights)
    for name, values in (("labels", known), ("mask", used), ("weights", times)):
        if values.shape != (count,):
            raise InputError(f"{name} must have shape ({count},), not {values.shape}")
    if weights is not None and checks.is_concrete(times):
        streams.check_weights(np.asarray(times))
    return known.astype(np.int32), (used * times).astype(np.float32)


@jax.jit
def _scores(model: Classifier, vectors: Vectors) -> Array:
    return dot(unit_length(model.space.embed(vectors)), model.weights.T) + model.bias


@jax.jit
def _predict(model: Classifier, vectors: Vectors) -> tuple[Array, Array]:
    fits = _scores(model, vectors)
    return fits.argmax(-1), ~jnp.isnan(fits).any()
