"""Classification by prototypes, as pure functions. `jaxdr.estimators` has scikit-learn's face."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int, PRNGKeyArray, Shaped

from jaxdr._batching import compiled
from jaxdr.core import InputError, checks, dot, pytree, static
from jaxdr.core.arrays import rescale, unit_length
from jaxdr.core.pytrees import traceable
from jaxdr.vsa.indexing import indices_below
from jaxdr.vsa.learners import LEARNERS, Learner, is_binary
from jaxdr.vsa.space import Space, Vectors


@pytree
class Classifier:
    """A prototype for each class, in the space's `embed` form.

    Attributes:
        weights: The prototypes.
        bias: Added to each class's score; -inf for a class without examples.
    """

    weights: Float[Array, "classes width"]
    bias: Float[Array, " classes"]
    space: Space = static()


def fit(
    key: PRNGKeyArray,
    space: Space,
    vectors: Shaped[Array, "examples dim"],
    labels: Int[ArrayLike, " examples"],
    classes: int,
    *,
    learner: Learner | str = "ridge",
    mask: Bool[ArrayLike, " examples"] | None = None,
) -> Classifier:
    """Learn to tell classes apart.

    Args:
        key: Orders the examples, for the learners that go through them.
        space: The space of the vectors.
        vectors: The encoded examples.
        labels: The class of each, from 0 to `classes` - 1.
        classes: The number of classes.
        learner: One of `vsa.learners`, or a name in `LEARNERS`.
        mask: The examples to learn from, by default all. Folds of one shape share a compile.

    Returns:
        A classifier, for `predict` and `scores`.

    Example:
        >>> space, labels = vsa.MAP(256), jnp.arange(30) % 3
        >>> kinds = space.random(key, 3)
        >>> noisy = space.flip(jax.random.key(1), kinds[labels], 0.3)
        >>> predict(fit(jax.random.key(2), space, noisy, labels, 3), kinds).tolist()
        [0, 1, 2]
    """
    vectors, classes = space.check_rows("vectors", vectors), checks.count("classes", classes)
    known = indices_below("labels", labels, classes)
    used = known >= 0 if mask is None else checks.array("mask", mask)
    for name, values in (("labels", known), ("mask", used)):
        if values.shape != (len(vectors),):
            raise InputError(f"{name} must have shape ({len(vectors)},), not {values.shape}")
    learner = traceable("learner", LEARNERS.resolve(learner))
    model, finite = _fit(checks.key(key), space, learner, vectors, known, used, classes=classes)
    checks.finite("vectors", vectors, finite)
    return model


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


@compiled
def _fit(
    key: Array,
    space: Space,
    learner: Learner,
    vectors: Array,
    labels: Array,
    mask: Array,
    *,
    classes: int,
) -> tuple[Classifier, Array]:
    rows = space.embed(vectors)
    finite = jnp.isfinite((rescale(rows) ** 2).sum(-1)).all()  # `unit_length` has this sum too.
    examples = jnp.where(mask[:, None], unit_length(rows), 0)
    targets = jnp.where(mask[:, None], jax.nn.one_hot(labels, classes), 0)
    counts, common = targets.sum(0), jnp.zeros(examples.shape[1])
    if is_binary(learner):
        shares = targets @ (1 / jnp.maximum(counts, 1)) / (counts > 0).sum()
        common = dot(shares, examples)
        examples = jnp.where(mask[:, None], unit_length(examples - common), 0)
    weights = learner(key, examples, targets)
    bias = -dot(weights, common)
    return Classifier(weights, jnp.where(counts > 0, bias, -jnp.inf), space), finite


@jax.jit
def _scores(model: Classifier, vectors: Vectors) -> Array:
    return dot(unit_length(model.space.embed(vectors)), model.weights.T) + model.bias


@jax.jit
def _predict(model: Classifier, vectors: Vectors) -> tuple[Array, Array]:
    fits = _scores(model, vectors)
    return fits.argmax(-1), ~jnp.isnan(fits).any()
