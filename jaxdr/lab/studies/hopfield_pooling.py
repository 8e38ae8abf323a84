"""Tell the bags of bit patterns that hold a signal from those that do not, by pooling each bag."""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import jax
import jax.numpy as jnp
import optax
import pydantic
from flax import nnx
from jaxtyping import Array, PRNGKeyArray

from jaxdr import layers, train
from jaxdr.core import InputError
from jaxdr.core.names import choose
from jaxdr.lab.trials import Count, study
from jaxdr.memory import states

_BATCH, _RATE = 32, 0.01
# The number of rectifiers that each member goes through, and the bias that they start with.
_ENCODERS = {"none": (0, 0.0), "dense": (64, 0.0), "sparse": (128, -1.5)}


def _hopfield(width: int, rngs: nnx.Rngs, retrieval: str = "softmax") -> nnx.Module:
    return layers.HopfieldPooling(
        width, heads=8, head_dim=4, out_features=1, beta=0.25, retrieval=retrieval,
        layer_norm=False, rngs=rngs,
    )  # fmt: skip


def _reduction(width: int, rngs: nnx.Rngs, reduce: Callable) -> nnx.Module:
    return nnx.Sequential(partial(reduce, axis=-2), nnx.Linear(width, 1, rngs=rngs))


_POOLINGS: dict[str, Callable] = {
    "hopfield": _hopfield,
    "hopfield-sparsemax": partial(_hopfield, retrieval="sparsemax"),
    "mean": partial(_reduction, reduce=jnp.mean),
    "max": partial(_reduction, reduce=jnp.max),
}


def _bags(key: PRNGKeyArray, bags: int, members: int, bits: int, signals: int) -> tuple:
    """Every second bag holds one signal, which no other member is. No pattern is all zeros."""
    order_key, member_key, signal_key = jax.random.split(key, 3)
    patterns = jax.random.permutation(order_key, 2 * states.every_state(bits)[1:] - 1.0)
    chosen = jax.random.randint(member_key, (bags, members), signals, len(patterns))
    positive, signal = jnp.arange(bags) % 2, jax.random.randint(signal_key, (bags,), 0, signals)
    # No pooling can tell where in its bag a member is.
    return patterns[chosen.at[:, 0].set(jnp.where(positive, signal, chosen[:, 0]))], positive


def _loss(key: PRNGKeyArray, pool: Callable, batch: tuple[Array, Array]) -> Array:
    return optax.sigmoid_binary_cross_entropy(pool(batch[0])[:, 0], batch[1]).mean()


@study(methods=("pooling", "encoder", "epochs"), gaussian=("accuracy", "training_accuracy"))
def trial(
    key: PRNGKeyArray,
    pooling: str = "hopfield",
    encoder: str = "dense",
    members: Count = 16,
    bags: Annotated[int, pydantic.Field(ge=8, lt=2**31)] = 2048,
    bits: Annotated[int, pydantic.Field(ge=2, le=states.MAX_ENUMERATED)] = 8,
    signals: Count = 8,
    epochs: Count = 50,
) -> dict[str, Array]:
    """Learn from three quarters of the `bags`, and test on the rest.

    The `encoder` comes before the pooling: "dense", "sparse", which starts mostly off, or "none".
    """
    if signals >= 2**bits - 1:
        raise InputError(f"{bits} bits leave room for {2**bits - 2} signals, not {signals}")
    bag_key, weight_key, train_key = jax.random.split(key, 3)
    rows, positive = _bags(bag_key, bags, members, bits, signals)
    rngs, (width, bias) = nnx.Rngs(weight_key), choose("encoder", encoder, _ENCODERS)
    pool, cut = choose("pooling", pooling, _POOLINGS)(width or bits, rngs), bags * 3 // 4
    if width:
        first = nnx.Linear(bits, width, bias_init=nnx.initializers.constant(bias), rngs=rngs)
        pool = nnx.Sequential(first, nnx.relu, pool)
    pool = train.fit(
        train_key, pool, _loss, (rows[:cut], positive[:cut]), epochs=epochs, batch_size=_BATCH,
        optimizer=train.annealed_adam(_RATE, epochs * -(-cut // _BATCH)),
    ).model  # fmt: skip
    right = (pool(rows)[:, 0] > 0) == positive
    return {"accuracy": right[cut:].mean(), "training_accuracy": right[:cut].mean()}
