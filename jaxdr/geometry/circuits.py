"""Convolutional arithmetic circuits: 1×1 convolutions, with products for pooling.

A circuit is a tensor with an axis for each patch. Laid out as a matrix, odd patches against even
ones, its rank is a lower bound on the channels that a circuit of one layer needs to equal it.

References:
    Cohen, Sharir and Shashua (2016), On the expressive power of deep learning: a tensor analysis.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from jaxdr.core import InputError, checks, noise, pytree
from jaxdr.geometry import inputs

_MAX_ENTRIES = 2**20
_MAX_WORKING_ENTRIES = 2**26

_PRIME = 2**31 - 1


@pytree
class Circuit:
    """Each layer mixes the channels at each place, then multiplies neighbouring places together.

    Attributes:
        layers: Weights of shape (places, channels out, channels in). The number of places in the
            next layer sets how many are pooled. The last layer has one place and one channel out.
    """

    layers: tuple[Any, ...]

    @property
    def parameters(self) -> int:
        """The number of weights."""
        return sum(layer.size for layer in self.layers)

    def __call__(self, features: Any) -> Float[Array, "..."]:
        """The score of each input, of shape (..., patches, features)."""
        features, (patches, _, size) = checks.array("features", features), self.layers[0].shape
        if features.shape[-2:] != (patches, size):
            raise InputError(f"features must end in shape {patches, size}, not {features.shape}")
        return _score(self, features)


def from_layers(layers: Sequence[Any]) -> Circuit:
    """Check weights of your own; see `Circuit`."""
    checked = [inputs.real(f"layer {i}", x, "places", "out", "in") for i, x in enumerate(layers)]
    if not checked or checked[-1].shape[:2] != (1, 1):
        raise InputError("the last layer must have shape (1, 1, channels)")
    for i in range(1, len(checked)):
        (before, channels, _), (places, _, size) = checked[i - 1].shape, checked[i].shape
        if not before or not places or before % places or channels != size:
            raise InputError(
                f"layer {i} needs {channels} channels in and a number of places that divides "
                f"{before}, not shape {checked[i].shape}"
            )
    return Circuit(tuple(checked))


def deep(key: PRNGKeyArray, patches: int, features: int, channels: int) -> Circuit:
    """Gaussian weights, and pooling of pairs: a hierarchical Tucker decomposition."""
    levels = checks.count("patches", patches, least=2).bit_length()
    if patches != 2 ** (levels - 1):
        raise InputError(f"patches must be a power of 2, not {patches}")
    return _random(key, [patches >> level for level in range(levels)], features, channels)


def shallow(key: PRNGKeyArray, patches: int, features: int, channels: int) -> Circuit:
    """Gaussian weights, and one pooling of all the patches: a CP decomposition."""
    return _random(key, [checks.count("patches", patches), 1], features, channels)


def matrix(circuit: Circuit) -> np.ndarray:
    """The circuit's scores for all one-hot inputs: odd patches in rows, even ones in columns."""
    return _matricized(from_layers(circuit.layers).layers, lambda x: x)


def rank(circuit: Circuit) -> int:
    """The rank of `matrix(circuit)`, with no threshold on small singular values.

    Floats are fractions, so the work is done in whole numbers modulo a prime. The result is never
    too high, and is too low only if the prime, 2³¹ - 1, happens to divide a determinant.

    Example:
        >>> rank(deep(key, 8, 3, 3)), rank(shallow(key, 8, 3, 20))
        (81, 20)
    """
    layers = [_residues(layer) for layer in from_layers(circuit.layers).layers]
    rest, found = _matricized(layers, lambda x: x % _PRIME), 0
    while rest.any():
        row, column = np.unravel_index(rest.argmax(), rest.shape)
        pivot = rest[row] * pow(int(rest[row, column]), -1, _PRIME) % _PRIME
        rest = (rest - np.outer(rest[:, column], pivot)) % _PRIME
        rest, found = np.delete(np.delete(rest, row, 0), column, 1), found + 1
    return found


def least_errors(circuit: Circuit) -> np.ndarray:
    """At index z, a relative error in the tensor that no shallow circuit of z channels can beat.

    By the Eckart-Young theorem, it is the length of the singular values past the first z.
    """
    squares = np.linalg.svdvals(matrix(circuit)) ** 2
    tails = np.append(np.cumsum(squares[::-1])[::-1], 0)
    return np.sqrt(tails / (tails[0] or 1))


def _random(key: Any, places: Sequence[int], features: int, channels: int) -> Circuit:
    sizes = [checks.count("features", features)]
    sizes += [checks.count("channels", channels)] * (len(places) - 1) + [1]
    draw, shapes = noise.generator(key), zip(places, sizes[1:], sizes, strict=False)
    return Circuit(tuple(draw.normal(size=shape) / math.sqrt(shape[2]) for shape in shapes))


def _matricized(layers: Sequence[np.ndarray], reduce: Callable[[Any], Any]) -> np.ndarray:
    patches, _, features = layers[0].shape
    entries = features**patches
    if entries > _MAX_ENTRIES or entries * layers[-1].shape[2] > _MAX_WORKING_ENTRIES:
        raise InputError(
            f"{patches} patches of {features} features make too large a tensor; the limits are "
            f"{_MAX_ENTRIES:,} entries, and {_MAX_WORKING_ENTRIES:,} over the last layer's channels"
        )
    tensors = layers[0]
    for layer in layers[1:]:
        pooled, *others = tensors.reshape(len(layer), -1, *tensors.shape[1:]).swapaxes(0, 1)
        for other in others:
            pooled = reduce(pooled[..., None] * other[:, :, None]).reshape(*other.shape[:2], -1)
        terms = (reduce(layer[..., [i]] * pooled[:, [i]]) for i in range(layer.shape[2]))
        tensors = reduce(sum(terms))
    order = [*range(0, patches, 2), *range(1, patches, 2)]
    return (
        tensors.reshape([features] * patches)
        .transpose(order)
        .reshape(-1, features ** (patches // 2))
    )


def _residues(values: np.ndarray) -> np.ndarray:
    """Floats as the whole numbers that they equal modulo the prime, under which 2³¹ is 1."""
    fractions, exponents = np.frexp(values)
    digits = np.ldexp(fractions, 53).astype(np.int64) % _PRIME
    return (digits << (exponents - 53) % 31) % _PRIME


@jax.jit
def _score(circuit: Circuit, state: Array) -> Array:
    for layer in circuit.layers:
        state = state.reshape(*state.shape[:-2], len(layer), -1, state.shape[-1]).prod(-2)
        state = jnp.einsum("poi,...pi->...po", layer, state, precision="highest")
    return state[..., 0, 0]
