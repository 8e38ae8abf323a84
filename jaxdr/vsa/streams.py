"""Learning batch by batch, for `vsa.classify` and the estimators. Arguments are not checked."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jaxdr._batching import compiled, is_traced
from jaxdr.core import InputError, checks, dot, pytree, static
from jaxdr.core.arrays import rescale, unit_length
from jaxdr.vsa.learners import Batch, Ridge, Streaming, can_stream, is_binary
from jaxdr.vsa.space import Space

# Up to so many elements are learned in one piece, which takes about 0.4 GB.
AT_ONCE = 2**25
_IN_A_BATCH = 2**23
# Beyond this width a Gram matrix is solved in parts, since one program would hold it twice more.
_WIDE = 4096
# The share of the learning rate for a stream whose end is not known.
_STEADY = 0.25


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


@pytree
class Learning:
    """What has been learned from the batches so far.

    Attributes:
        learner: How it learns.
        state: The learner's own.
        counts: The weight of each class's examples.
        common: What the classes of the first batch share, which a binary learner does not see.
    """

    learner: Streaming
    state: PyTree
    counts: Float[Array, " classes"]
    common: Float[Array, " width"]
    space: Space = static()

    @property
    def model(self) -> Classifier:
        """The classifier as it now is. For `Ridge` this solves its equations."""
        if self.common.size > _WIDE and _holds_gram(self):
            return _classifier(self)
        return _model(self, largest=self.common.size**2)


class Rows(NamedTuple):
    """Vectors with their weights. `targets` are classes, or for regression rows of numbers."""

    vectors: Any
    targets: Any
    weights: Any


def fit(
    key: PRNGKeyArray, space: Space, learner: Streaming, outputs: int, rows: Rows
) -> Classifier:
    """The model of one batch, in one program."""
    return _checked(rows, _fit, key, space, learner, outputs=outputs)


def start(
    key: PRNGKeyArray, space: Space, learner: Streaming, outputs: int, rows: Rows
) -> Learning:
    """Learn from a first batch."""
    return _checked(rows, _start, key, space, learner, outputs=outputs)


def update(
    key: PRNGKeyArray,
    learning: Learning,
    rows: Rows,
    fresh: bool = True,
    pace: float = _STEADY,
    spent: bool = False,
) -> Learning:
    """Learn from a further batch. A `learning` that is `spent` may be overwritten."""
    args = key, learning, np.bool(fresh), np.float32(pace)
    if spent and _holds_gram(learning) and not is_traced():
        return _checked(rows, lambda *args, largest: _overwriting(*args), *args)
    return _checked(rows, _update, *args)


def learn(
    key: PRNGKeyArray,
    space: Space,
    learner: Streaming,
    outputs: int,
    batches: Callable[[int], Iterable[Rows]],
    *,
    total: int = 0,
    once: bool = False,
    progress: Callable[[int], None],
) -> Learning:
    """Learn from `batches(epoch)`, in each of the learner's epochs or else `once`.

    `total` is the number of examples in an epoch, if it is known.
    """
    learning, epochs, seen = None, 1 if once else epochs_of(learner), 0
    for epoch in range(epochs):
        for rows in batches(epoch):
            own = jax.random.fold_in(key, seen % 2**32)
            pace = (1 + math.cos(math.pi * seen / (epochs * total))) / 2 if total else _STEADY
            if learning is None:
                learning = start(own, space, learner, outputs, rows)
            else:
                learning = update(own, learning, rows, epoch == 0, pace, spent=True)
            seen += (count := int(np.count_nonzero(rows.weights)))
            progress(count)
        total = total or seen
    if learning is None:
        raise InputError("there are no examples to learn from")
    return learning


def at_once(learner: Streaming, count: int, space: Space) -> bool:
    """Whether so many examples are better learned in one piece."""
    # They may well be smaller than the Gram matrix of their elements.
    few = isinstance(getattr(learner, "learner", learner), Ridge) and 2 * count < space.dim
    return count * space.dim <= AT_ONCE or few or not can_stream(learner)


def epochs_of(learner: Streaming) -> int:
    """The passes that a learner takes over a stream."""
    return getattr(learner, "epochs", 1)


def batch_size(space: Space) -> int:
    """The rows of a batch: enough for fast matrix products, in little memory."""
    return int(np.clip(2 ** round(math.log2(_IN_A_BATCH / space.dim)), 64, 4096))


def shuffled(key: PRNGKeyArray, epoch: int, numbers: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """Batches of these numbers at random. Each is sorted, so that a file is read forwards."""
    order = np.random.default_rng([epoch, *jax.random.key_data(key).tolist()]).permutation(numbers)
    return (np.sort(order[first : first + size]) for first in range(0, len(order), size))


def padded(rows: Rows, size: int) -> Rows:
    """So many rows, of which the new ones weigh nothing."""
    return Rows(*(lengthened(x, size) for x in rows))


def lengthened(x: Any, size: int) -> Any:
    """So many rows, of which the new ones are zero."""
    return x if len(x) == size else np.pad(x, [(0, size - len(x))] + [(0, 0)] * (x.ndim - 1))


def regrouped(batches: Iterable[Rows], size: int) -> Iterator[Rows]:
    """The same rows in batches of one size."""
    held: list[Rows] = []
    count = 0
    for rows in batches:
        first = 0
        while first < len(rows.weights):
            # Copies, since a loader may fill the same buffers again.
            held.append(Rows(*(np.asarray(x)[first : first + size - count].copy() for x in rows)))
            first, count = first + size - count, count + len(held[-1].weights)
            if count == size:
                yield Rows(*map(np.concatenate, zip(*held, strict=True)))
                held, count = [], 0
    if held:
        yield padded(Rows(*map(np.concatenate, zip(*held, strict=True))), size)


def check_weights(weights: np.ndarray) -> None:
    """Refuse weights that are negative or not finite."""
    if not (good := (weights >= 0) & (weights < 1e30)).all():
        raise InputError(f"weights must be finite and not negative, not {weights[~good][0]}")


def _checked(rows: Rows, program: Callable, *args: Any, **static: Any) -> Any:
    result, finite = program(rows, *args, largest=rows.vectors.size, **static)
    checks.finite("vectors", rows.vectors, finite)
    return result


def _batch(space: Space, rows: Rows, outputs: int) -> tuple[Batch, Array]:
    """The examples at length 1, and whether all were finite."""
    vectors, used = space.embed(rows.vectors), rows.weights[:, None] > 0
    finite = jnp.isfinite((rescale(vectors) ** 2).sum(-1)).all()  # `unit_length` has this sum too.
    targets = rows.targets if rows.targets.ndim == 2 else jax.nn.one_hot(rows.targets, outputs)
    return Batch(jnp.where(used, unit_length(vectors), 0), targets, rows.weights), finite


def _counts(rows: Rows, batch: Batch) -> Array:
    """In regression every example counts for every output."""
    return (batch.weighted if rows.targets.ndim == 1 else batch.weights[:, None]).sum(0)


def _centred(learner: Streaming, batch: Batch, common: Array) -> Batch:
    if not is_binary(learner):
        return batch
    examples = unit_length(batch.examples - common)
    return batch._replace(examples=jnp.where(batch.weights[:, None] > 0, examples, 0))


@compiled
def _start(
    rows: Rows, key: Array, space: Space, learner: Streaming, *, outputs: int
) -> tuple[Learning, Array]:
    batch, finite = _batch(space, rows, outputs)
    counts, common = jnp.zeros(outputs) + _counts(rows, batch), jnp.zeros(batch.examples.shape[1])
    if is_binary(learner):
        shares = dot(batch.weighted, 1 / jnp.where(counts > 0, counts, 1)) / (counts > 0).sum()
        common = dot(shares, batch.examples)
    state = learner.start(key, _centred(learner, batch, common))
    return Learning(learner, state, counts, common, space), finite


@compiled
def _update(rows: Rows, key: Array, old: Learning, fresh: Array, pace: Array) -> tuple:
    batch, finite = _batch(old.space, rows, len(old.counts))
    batch = _centred(old.learner, batch, old.common)._replace(fresh=fresh, pace=pace)
    state = old.learner.update(key, old.state, batch)
    counts = old.counts + fresh * _counts(rows, batch)
    return Learning(old.learner, state, counts, old.common, old.space), finite


def _holds_gram(learning: Learning) -> bool:
    return isinstance(learning.learner, Ridge) and isinstance(learning.state[0], list)


def _classifier(learning: Learning) -> Classifier:
    weights = learning.learner.weights(learning.state)
    bias = jnp.where(learning.counts > 0, -dot(weights, learning.common), -jnp.inf)
    return Classifier(weights, bias, learning.space)


_model = compiled(_classifier)
_overwriting = jax.jit(_update, donate_argnums=2)


@compiled
def _fit(rows: Rows, key: Array, space: Space, learner: Streaming, *, outputs: int) -> tuple:
    learning, finite = _start(rows, key, space, learner, outputs=outputs)
    return learning.model, finite
