"""Small networks that work on codes directly, without decoding them."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jaxdr import train
from jaxdr.core import ArrayLike, InputError, checks, pytree, static
from jaxdr.networks.raam.analysis import labelled
from jaxdr.networks.raam.network import MAX_HIDDEN
from jaxdr.networks.raam.stacks import Sequences
from jaxdr.networks.raam.vocabulary import PAD
from jaxdr.train.perceptrons import Perceptron

Codes = Float[Array, "... hidden"]


@pytree
class Probe(Perceptron):
    """A network from codes to an array of any shape, with one hidden layer of tanh units."""

    shape: tuple[int, ...] = static()
    activation = staticmethod(jnp.tanh)

    def net(self, codes: Codes) -> Array:
        """The net input of the output units."""
        net = Perceptron.__call__(self, checks.vectors("codes", codes, self.inputs))
        return net.reshape(net.shape[:-1] + self.shape)

    def error(self, codes: Codes, targets: Array) -> Float[Array, "examples ..."]:
        """What training makes small: here the squared error."""
        return (self.net(codes) - targets) ** 2


@pytree
class Detector(Probe):
    """Called on codes, it says whether each has a feature."""

    def __call__(self, codes: Codes) -> Bool[Array, "..."]:
        return self.net(codes) > 0

    def error(self, codes: Codes, targets: Array) -> Array:
        return optax.sigmoid_binary_cross_entropy(self.net(codes), targets)


@pytree
class ParallelDecoder(Probe):
    """Called on codes, it gives all their words at once, laid out as `Sequences.symbols`."""

    def __call__(self, codes: Codes) -> Int[Array, "... longest"]:
        # Each place has a unit for "no word", before those of the words.
        return self.net(codes).argmax(-1) + PAD

    def error(self, codes: Codes, targets: Array) -> Array:
        return optax.softmax_cross_entropy_with_integer_labels(self.net(codes), targets - PAD)


@pytree
class Transformation(Probe):
    """Called on codes, it gives the codes of the transformed structures."""

    def __call__(self, codes: Codes) -> Codes:
        return self.net(codes)


def train_detector(key: PRNGKeyArray, codes: Codes, labels: ArrayLike, **options: Any) -> Detector:
    """Train a network to tell the codes that have a feature from those that do not.

    Args:
        key: Draws the weights.
        codes: A row for each example.
        labels: True where the example has the feature.
        **options: `hidden` units (by default twice the length of a code), `epochs` (500), Adam's
            first `rate` (0.02) and the `decay` of the weights (0.0001).
    """
    codes, labels = labelled(codes, labels)
    return _train(Detector, key, codes, labels.astype("f4"), (), **options)


def train_parallel_decoder(
    key: PRNGKeyArray, codes: Codes, data: Sequences, **options: Any
) -> ParallelDecoder:
    """Train a network to read every word of a sequence at once. Options as in `train_detector`."""
    if not isinstance(data, Sequences):
        raise InputError("data must come from raam.sequences")
    shape = (data.symbols.shape[1], len(data.words) + 1)
    return _train(ParallelDecoder, key, codes, data.symbols, shape, **options)


def train_transformation(
    key: PRNGKeyArray, codes: Codes, targets: Codes, **options: Any
) -> Transformation:
    """Train a network to turn each code into its target. Options as in `train_detector`."""
    targets = checks.array("targets", targets)
    checks.finite("targets", targets)
    return _train(Transformation, key, codes, targets, targets.shape[1:], **options)


def commoner_class(taught: ArrayLike, tested: ArrayLike) -> Bool[Array, "..."]:
    """The baseline of a detector: where the label that is commoner among `taught` is right.

    Example:
        >>> commoner_class([True, True, False], [True, False]).tolist()
        [True, False]
    """
    return jnp.asarray(tested, bool) == (jnp.asarray(taught, bool).mean() > 0.5)


def _train[P: Probe](
    kind: type[P],
    key: PRNGKeyArray,
    codes: Any,
    targets: Any,
    shape: tuple[int, ...],
    *,
    hidden: int | None = None,
    epochs: int = 500,
    rate: float = 0.02,
    decay: float = 1e-4,
) -> P:
    codes = checks.array("codes", codes)
    if codes.ndim != 2 or codes.shape[:1] != targets.shape[:1] or not codes.size:
        raise InputError(
            f"codes must have a row for each example, and there must be some: the shapes of the "
            f"codes and their targets are {codes.shape} and {targets.shape}"
        )
    checks.finite("codes", codes)
    checks.within("rate", rate, 0, 1)
    checks.within("decay", decay, 0, 1)
    width = codes.shape[1]
    hidden = 2 * width if hidden is None else checks.count("hidden", hidden, most=MAX_HIDDEN)
    probe = _begin(kind, checks.key(key), width, hidden, shape)
    loss, optimizer = Partial(_loss, decay=decay), train.annealed_adam(rate, epochs)
    return train.fit(key, probe, loss, (codes, targets), optimizer=optimizer, epochs=epochs).model


@jax.jit(static_argnums=(0, 2, 3, 4))
def _begin[P: Probe](
    kind: type[P], key: Array, inputs: int, hidden: int, shape: tuple[int, ...]
) -> P:
    draw, sizes = (
        jax.nn.initializers.lecun_normal(dtype=jnp.float32),
        (inputs, hidden, math.prod(shape)),
    )
    weights = (draw(own, sizes[i : i + 2]).T for i, own in enumerate(jax.random.split(key)))
    return kind(tuple((w, jnp.zeros_like(w[:, 0])) for w in weights), shape)


def _loss(key: Array, probe: Probe, batch: tuple[Array, Array], decay: Array) -> Array:
    size = sum((weights**2).sum() for weights, _ in probe.layers)
    return probe.error(*batch).sum() / len(batch[0]) + decay * size
