"""A network turns a picture of coloured digits into one vector, and factorization reads it."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from flax import nnx
from jaxtyping import Array, PRNGKeyArray

from jaxdr import layers, plot, resonator, train, vsa
from jaxdr.core.names import choose
from jaxdr.data import digit_scenes
from jaxdr.data.digit_scenes import FACTORS, SIZES, Handwriting, Scenes
from jaxdr.lab.trials import SIGNED, Count, study
from jaxdr.resonator.answer import factorize

_HELD_OUT, _DISTORTION, _BATCH, _RATE = 0.25, 0.1, 32, 0.01
_EDGES, _SHAPES, _HUES = 16, 64, 8
_MOST_PRODUCTS, _SHOWN = 6, 8
_TESTS = ("new_handwriting", "new_combinations", "new_pairs")
_COMBINATIONS = np.indices(SIZES).reshape(len(SIZES), -1).T


class Network(nnx.Module):
    """Features for 6×6 slots: two convolutions see brightness alone, and a third sees colour.

    The slots are half a digit apart, and know their coordinates but nothing of the grid of places.
    """

    def __init__(self, side: int, head: layers.ProductSum, rngs: nnx.Rngs) -> None:
        self.stride, self.head = side // 4, head
        self.edges = nnx.Linear((2 * self.stride) ** 2, _EDGES, rngs=rngs)
        self.shapes = nnx.Linear(36 * _EDGES, _SHAPES, rngs=rngs)
        self.placed = nnx.Linear(_SHAPES + 2, _SHAPES, rngs=rngs)
        self.hues = nnx.Linear(3 * (2 * self.stride) ** 2, _HUES, rngs=rngs)

    def __call__(self, images: Array) -> Array:
        stride, low = self.stride, self.stride // 2
        x = nnx.relu(self.edges(_patches(images.max(-1, keepdims=True), stride, 2, stride)))
        x = nnx.relu(self.shapes(_patches(x, 2, 3, 1)))
        places = jnp.broadcast_to(np.moveaxis(np.indices((6, 6)), 0, -1) - 2.5, (len(x), 6, 6, 2))
        x = nnx.relu(self.placed(jnp.concatenate([x, places], -1)))
        middle = images[:, low : low - stride, low : low - stride]
        hues = nnx.relu(self.hues(_patches(middle, 2 * stride, 1, 0)))
        return jax.lax.collapse(jnp.concatenate([x, hues], -1), 1, 3)


def _patches(x: Array, stride: int, reach: int, pad: int) -> Array:
    """Windows of `reach` strides. A linear map of them is a convolution, and faster on a CPU."""
    x = jnp.pad(x, ((0, 0), (pad, pad), (pad, pad), (0, 0)))
    size = x.shape[1] // stride
    x = jax.lax.collapse(x.reshape(len(x), size, stride, size, stride, -1).swapaxes(2, 3), 3)
    kept = size - reach + 1
    return jnp.concatenate(
        [x[:, i : i + kept, j : j + kept] for i, j in np.ndindex(reach, reach)], -1
    )


def _loss(key: PRNGKeyArray, net: Network, given: tuple[Handwriting, Array]) -> Array:
    source, allowed = given
    images, indices, present = digit_scenes.draw(
        key, source, _BATCH, allowed, distortion=_DISTORTION
    )
    if len(net.head.sizes) == 1:
        indices = jnp.ravel_multi_index(jnp.unstack(indices, axis=-1), SIZES, "clip")[..., None]
    return net.head.loss(net(images), indices, present).mean()


@jax.jit(static_argnames=("space", "joint", "side"))
def _untrained(key: PRNGKeyArray, space: vsa.Space, joint: bool, side: int) -> tuple[Network, list]:
    book_key, weight_key = jax.random.split(key)
    books = jnp.split(space.random(book_key, sum(SIZES)), np.cumsum(SIZES[:-1]))
    factors = [resonator.compose(space, books, jnp.asarray(_COMBINATIONS))] if joint else books
    rngs = nnx.Rngs(weight_key)
    return Network(side, layers.ProductSum(_SHAPES + _HUES, space, factors, rngs=rngs), rngs), books


@jax.jit
def _vectors(net: Network, images: Array) -> Array:
    return jax.lax.map(lambda image: net.head(net(image[None]))[0], images, batch_size=50)


def _held(scenes: Scenes, indices: np.ndarray) -> Any:
    """For each scene, which of its objects is which of some combinations."""
    return (scenes.indices[:, :, None] == indices[:, None]).all(-1) & scenes.present[..., None]


def _draw(results: xr.Dataset) -> Iterator[tuple[str, Any]]:
    shown = results[["picture", "truth", "read", "weight"]]
    own = {"picture_number", "y", "x", "channel", "object", "product", "factor"}
    first = shown.isel(dict.fromkeys({*shown.dims} - own, 0))
    figure, axes = plot.panels(_SHOWN, columns=_SHOWN // 2)
    figure.set_size_inches(10.8, 4.4)
    for i, ax in enumerate(axes):
        one = first.isel(picture_number=i)
        ax.imshow(np.nan_to_num(one.picture.to_numpy()).clip(0, 1), interpolation="nearest")
        truth = {tuple(row) for row in one.truth.to_numpy().tolist()}
        products = zip(one.read.to_numpy().tolist(), one.weight.to_numpy(), strict=True)
        for line, (row, weight) in enumerate(pair for pair in products if pair[1] >= 0.1):
            digit, colour, *place = (n[int(j)] for n, j in zip(FACTORS.values(), row, strict=True))
            ink = "black" if tuple(row) in truth else plot.COLOURS[1]
            ax.text(
                1.04, 0.98 - 0.2 * line, f"{colour} {digit}: {weight:.2f}\n{' '.join(place)}",
                transform=ax.transAxes, va="top", fontsize=8, color=ink,
            )  # fmt: skip
        ax.set_axis_off()
    yield (
        "The first test pictures of the first trial, with new handwriting in new combinations. "
        "Beside each are the products read from its vector, with weights of 0.1 or more. Those in "
        "orange are not in the picture.",
        figure,
    )


_MEASURES = (*_TESTS, "lost_on_combinations", "counted", "factorized")


@study(
    methods=("output", "steps", "dim", "space"),
    files=("data",),
    traceable=False,
    gaussian=_MEASURES,
    ranges={"lost_on_combinations": SIGNED},
    axes={
        "picture": ("picture_number", "y", "x", "channel"),
        "truth": ("picture_number", "object", "factor"),
        "read": ("picture_number", "product", "factor"),
        "weight": ("picture_number", "product"),
    },
    draw=_draw,
)
def trial(
    key: PRNGKeyArray,
    output: str = "product",
    steps: Count = 2000,
    dim: Count = 1024,
    space: str = "map",
    scenes: Count = 500,
    data: str | None = None,
) -> dict[str, Any]:
    """Train without some combinations, and test on so many `scenes` of each kind.

    The `output` layer has a softmax for each factor of the "product", or one "softmax" over all the
    combinations. Either gives one vector, from which as many objects are read as its weights add up
    to. `data` is a file of MNIST's images.
    """
    joint = choose("output", output, {"product": False, "softmax": True})
    known, new = digit_scenes.handwriting(data)
    split_key, net_key, train_key, test_key = jax.random.split(key, 4)
    rng = np.random.default_rng(jax.random.key_data(split_key).tolist())
    # Each digit loses one colour altogether. Of the other combinations a share is held out.
    pairs = np.broadcast_to(
        (rng.permutation(SIZES[0])[:, None] % SIZES[1] == np.arange(SIZES[1]))[..., None, None],
        SIZES,
    )
    combinations = (rng.random(SIZES) < _HELD_OUT) & ~pairs
    seen, algebra = ~(pairs | combinations), vsa.space_named(space, dim)
    net, books = _untrained(net_key, algebra, joint, known.images.shape[-1])
    optimizer = train.annealed_adam(_RATE, steps)
    net = train.fit(train_key, net, _loss, (known, seen), optimizer=optimizer, epochs=steps).model

    metrics, count = {}, max(scenes, _SHOWN)
    for name, allowed in zip(_TESTS, (seen, combinations, pairs), strict=True):
        tests = digit_scenes.draw(test_key, new, count, allowed)
        vectors, tests = _vectors(net, tests.images), jax.device_get(tests)
        found = jax.device_get(
            resonator.superposition.factorize(
                test_key, algebra, books, vectors, max_products=_MOST_PRODUCTS
            )
        )
        objects = found.weights.sum(-1, keepdims=True).round()
        taken = found.found & (np.arange(_MOST_PRODUCTS) < objects)
        right = (_held(tests, found.indices) & taken[:, None]).any(-1)
        metrics[name] = right.sum() / tests.present.sum()
        if allowed is seen:
            best = np.asarray(factorize(test_key, algebra, books, vectors).indices)
            metrics["factorized"] = _held(tests, best[:, None]).any((1, 2)).mean()
            metrics["counted"] = (objects[:, 0] == tests.present.sum(-1)).mean()
        if allowed is combinations:
            truth = np.where(tests.present[..., None], tests.indices, -1)
            shown = tests.images, truth, found.indices, found.weights
    metrics["lost_on_combinations"] = metrics["new_handwriting"] - metrics["new_combinations"]
    names = "picture", "truth", "read", "weight"
    return metrics | {name: x[:_SHOWN] for name, x in zip(names, shown, strict=True)}
