"""The one training loop, and optimizers whose settings are traced.

`optax.adam(0.01)` makes new functions at each call, which `jit` cannot tell from a different
optimizer. An optimizer factory, `jax.tree_util.Partial(optax.adam, 0.01)`, is a pytree: its
function is static and its numbers are leaves, so a new learning rate needs no new compile.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jax.tree_util import Partial
from jax.typing import ArrayLike
from jaxtyping import Array, Float, Int, PRNGKeyArray, PyTree

from jaxdr._batching import compiled
from jaxdr._kernels.convolutions import channels_last
from jaxdr.core import InputError, Status, checks, printing
from jaxdr.core.pytrees import Bound, traceable
from jaxdr.train import modules

History = dict[str, Float[Array, "epochs ..."]]

type Optimizer = optax.GradientTransformation | Partial


class Checkpoint(NamedTuple):
    """What training needs, beside the model, to go on where it stopped."""

    optimizer: optax.OptState
    epoch: Int[Array, ""]
    carry: PyTree


@printing.readable()
class Fit(NamedTuple):
    """A trained model and how it got there.

    Attributes:
        model: A new model; the one passed in is unchanged.
        history: `"loss"` and each metric, with a row for each epoch of this call: the mean over
            the epoch's batches, each measured before its update.
        status: COMPLETED when all epochs ran, NON_FINITE when the parameters diverged.
        checkpoint: Pass it as `resume`, with this model and the same key, to go on.
    """

    model: Any
    history: History
    status: Int[Array, ""]
    checkpoint: Checkpoint


def fit(
    key: PRNGKeyArray,
    model: PyTree,
    loss: Callable[..., Any],
    data: PyTree,
    *,
    optimizer: Optimizer,
    epochs: int,
    batch_size: int | None = None,
    carry: PyTree = None,
    resume: Checkpoint | None = None,
) -> Fit:
    """Minimize a loss with an optax optimizer, all epochs in one compiled program.

    It works under `jit`, and under `vmap` over keys, models, data and the numbers in a `Partial`.
    A repeated call compiles nothing, provided that `loss` and `optimizer` are the same objects or
    `jax.tree_util.Partial`s of the same functions: a fresh `lambda` is a new program.

    Args:
        key: Shuffles the batches and gives the loss a fresh key at each update.
        model: A `flax.nnx.Module`, or a pytree of modules and of real or complex arrays. A module's
            `nnx.Param`s are trained, and its other variables, such as batch statistics and random
            streams, go on from update to update as the loss leaves them.
        loss: `loss(key, model, batch)` gives a scalar, or `(scalar, metrics)` with a dict of
            arrays. Bind settings with `Partial(loss, temperature=t)`, which traces them.
        data: Any pytree, passed whole as the batch. With `batch_size`, its leaves share their
            first axis.
        optimizer: Any optax optimizer, or a factory such as `train.adam(0.01)`.
        epochs: Passes over the data.
        batch_size: Examples in an update, shuffled anew each epoch. A short last batch is filled
            from the epoch's first. By default each epoch is one update on all the data.
        carry: State that is not learned but lasts between updates, such as persistent Markov
            chains. Then `loss(key, model, batch, carry)` gives `(scalar, metrics, carry)`.
        resume: The checkpoint of an earlier fit. The two calls then equal one long one.

    Returns:
        The trained model, the history of the loss, a status and a checkpoint.

    Example:
        >>> def squared_error(key, slope, batch):
        ...     x, y = batch
        ...     return jnp.mean((slope * x - y) ** 2)
        >>> x = jnp.arange(4.0)
        >>> done = train.fit(
        ...     key, 0.0, squared_error, (x, 3 * x),
        ...     optimizer=train.sgd(0.1), epochs=20,
        ... )
        >>> round(float(done.model), 3), done.history["loss"].shape
        (3.0, (20,))
    """
    key, epochs = checks.key(key), checks.count("epochs", epochs)
    if batch_size is not None:
        batch_size = min(checks.count("batch_size", batch_size), _examples(data))
    params, rest = modules.split(model)
    share = batch_size / _examples(data) if batch_size else 1
    sizes = [
        *map(jnp.size, jax.tree.leaves(params)),
        *(share * jnp.size(x) for x in jax.tree.leaves(data)),
    ]
    parts, history, status, checkpoint = _minimize(
        key, params, rest, traceable("loss", loss), data, factory(optimizer), carry, resume,
        epochs=epochs, batch_size=batch_size, largest=max(sizes),
    )  # fmt: skip
    return Fit(modules.merge(*parts), history, status, checkpoint)


def stretches(
    key: Array,
    model: Any,
    loss: Callable[..., Any],
    data: PyTree,
    *,
    epochs: int,
    parts: int = 20,
    **options: Any,
) -> Iterator[Fit]:
    """Do what `fit` does in `parts` or more equal segments, which share one compiled program.

    Use it to show progress, to score on held-out data, or to stop early.

    Yields:
        The fit after each segment, with that segment's history. `checkpoint.epoch` counts the
        epochs done, and the last model is the one that `fit` gives.
    """
    longest = max(checks.count("epochs", epochs) // checks.count("parts", parts), 1)
    length = next(n for n in range(longest, 0, -1) if epochs % n == 0)
    if options.get("resume") is None:
        params, _ = modules.split(model)
        moments = factory(options["optimizer"])().init(params)
        options["resume"] = Checkpoint(moments, jnp.int32(0), options.pop("carry", None))
    for _ in range(epochs // length):
        done = jax.block_until_ready(fit(key, model, loss, data, epochs=length, **options))
        model, options["resume"] = done.model, done.checkpoint
        yield done


def sgd(rate: ArrayLike, momentum: ArrayLike | None = None) -> Partial:
    """Gradient descent, with momentum if it is given."""
    return Partial(optax.sgd, rate, momentum)


def adam(rate: ArrayLike) -> Partial:
    """Adam at a constant rate."""
    return Partial(optax.adam, rate)


def annealed_adam(rate: ArrayLike, updates: ArrayLike) -> Partial:
    """Adam whose rate falls to 0 along half a cosine, over `updates` (epochs times batches)."""
    return Partial(_annealed_adam, rate, updates)


def factory(optimizer: Optimizer) -> Callable[[], optax.GradientTransformation]:
    """Accept an optimizer or a factory of one, as a factory that `jit` can take."""
    if not isinstance(optimizer, optax.GradientTransformation | Partial | Bound):
        raise InputError(f"optimizer must be like train.adam(0.01) or optax's, not {optimizer!r}")
    return optimizer if callable(optimizer) else traceable("optimizer", _given, optimizer=optimizer)


def _given(optimizer: optax.GradientTransformation) -> optax.GradientTransformation:
    return optimizer


def _annealed_adam(rate: float, updates: float) -> optax.GradientTransformation:
    # optax wants a concrete length, so the schedule runs over the fraction done.
    schedule = optax.cosine_decay_schedule(rate, decay_steps=1)
    return optax.adam(lambda count: schedule(count / updates))


@compiled
def _minimize(
    key: Array,
    params: PyTree,
    rest: modules.Rest | None,
    loss: Callable,
    data: PyTree,
    make: Callable,
    carry: PyTree,
    resume: Checkpoint | None,
    *,
    epochs: int,
    batch_size: int | None,
) -> tuple[PyTree, History, Array, Checkpoint]:
    optimizer = optax.with_extra_args_support(make())

    def objective(params: PyTree, rest: Any, key: Array, batch: PyTree, carry: PyTree) -> tuple:
        model = modules.merge(params, rest)
        if carry is None:
            out = loss(key, model, batch)
            value, metrics = out if isinstance(out, tuple) else (out, {})
        else:
            value, metrics, carry = loss(key, model, batch, carry)
        return value, (modules.changed(params, rest, model), {**metrics, "loss": value}, carry)

    def update(state: tuple, key: Array, batch: PyTree) -> tuple:
        (params, rest), at = state
        given = rest, key, batch, at.carry
        gradient, ((params, rest), metrics, carry) = channels_last(
            jax.grad(objective, has_aux=True), params, *given
        )
        # For a complex parameter, the loss rises fastest along the conjugate of JAX's gradient.
        gradient = jax.tree.map(jnp.conj, gradient)
        change, moments = optimizer.update(
            gradient, at.optimizer, params,
            value=metrics["loss"], grad=gradient, value_fn=lambda x: objective(x, *given)[0],
        )  # fmt: skip
        parts = optax.apply_updates(params, change), rest
        return (parts, Checkpoint(moments, at.epoch, carry)), metrics

    def minibatch(state: tuple, draw: tuple) -> tuple:
        key, rows = draw
        return update(state, key, jax.tree.map(lambda x: x[rows], data))

    def epoch(state: tuple, _: None) -> tuple:
        own = jax.random.fold_in(key, state[1].epoch)
        if batch_size is None:
            (parts, at), metrics = update(state, own, data)
        else:
            draws = _shuffle(own, _examples(data), batch_size)
            (parts, at), metrics = lax.scan(minibatch, state, draws)
            metrics = jax.tree.map(lambda x: x.mean(axis=0), metrics)
        return (parts, at._replace(epoch=at.epoch + 1)), metrics

    first = Checkpoint(optimizer.init(params), jnp.int32(0), carry) if resume is None else resume
    history: History
    (parts, last), history = lax.scan(epoch, ((params, rest), first), length=epochs)
    finite = jnp.array([jnp.isfinite(x).all() for x in jax.tree.leaves(parts[0])]).all()
    return parts, history, jnp.where(finite, int(Status.COMPLETED), int(Status.NON_FINITE)), last


def _shuffle(key: Array, examples: int, batch_size: int) -> tuple[Array, Array]:
    """A key and the rows for each batch of an epoch."""
    batches = -(-examples // batch_size)
    keys = jax.random.split(key, batches + 1)
    return keys[1:], jnp.resize(jax.random.permutation(keys[0], examples), (batches, batch_size))


def _examples(data: PyTree) -> int:
    shapes = [jnp.shape(x) for x in jax.tree.leaves(data)]
    lengths = {shape[0] if shape else 0 for shape in shapes}
    if len(lengths) != 1 or 0 in lengths:
        raise InputError(
            f"to be cut into batches, data must share a first axis that is not empty: {shapes}"
        )
    return lengths.pop()
