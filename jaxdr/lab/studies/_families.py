"""What deep and shallow models reach or need, in four families of models."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import PRNGKeyArray

from jaxdr.core import InputError, checks, noise
from jaxdr.data import digits
from jaxdr.geometry import beliefs, circuits, folding, regions, sum_products

Scores = dict[str, float]

_WIDTH = 4
_SIDE = 5
_PATTERNS = 248


def _folding(key: PRNGKeyArray, layers: int) -> Scores:
    """Regions in the unit square, from four units in each layer or all of them in one."""
    built = folding.folded(2, [_WIDTH] * layers), folding.folded(2, [_WIDTH * layers])
    deep, shallow = (len(regions.of_network(network, box=(0, 1))) for network in built)
    draw = noise.generator(key)
    drawn = [(draw.normal(size=w.shape), draw.normal(size=b.shape)) for w, b in built[0].layers]
    return {"deep": deep, "shallow": shallow, "other": len(regions.of_network(drawn))}


def _sawtooth(key: PRNGKeyArray, layers: int) -> Scores:
    network = folding.sawtooth(layers)
    flat = folding.one_layer(network, (0, 1))
    pieces = len(regions.of_network(network, box=(0, 1)))
    return {"deep": sum(network.widths), "shallow": flat.widths[0], "pieces": pieces}


@functools.cache
def _alternating(size: int) -> Scores:
    network = sum_products.alternating(size)
    return {"deep": network.units, "shallow": len(sum_products.monomials(network))}


@functools.cache
def _parity(bits: int) -> Scores:
    levels = checks.count("size", bits, least=2, most=16).bit_length() - 1
    if bits != 2**levels:
        raise InputError(f"the size of parity must be a power of 2, not {bits}")
    tree = sum_products.parity([2] * levels)
    return {"deep": tree.units, "shallow": len(sum_products.monomials(tree))}


@functools.cache
def _parity_by_depth(layers: int) -> Scores:
    """The parity of 256 bits, with its eight halvings shared among so many product layers."""
    halvings = np.bincount(np.arange(8) % checks.count("size", layers, least=2, most=8))
    return {"deep": sum_products.parity((2**halvings).tolist()).units}


def _spanning_trees(key: PRNGKeyArray, nodes: int) -> Scores:
    """A tractable network has a product for each unit of rank across some split of its inputs."""
    edges = np.array([*itertools.combinations(np.eye(checks.count("nodes", nodes, 3, 6)), 2)])
    ends, count = (edges[:, 0] - edges[:, 1])[:, 1:], len(edges)
    is_tree = np.zeros([2] * count)
    for chosen in itertools.combinations(range(count), nodes - 1):
        is_tree[tuple(np.isin(range(count), chosen) * 1)] = (
            abs(np.linalg.det(ends[list(chosen)])) > 0.5
        )
    split = is_tree.transpose(*noise.generator(key).permutation(count))
    return {"other": int(np.linalg.matrix_rank(split.reshape(2 ** (count // 2), -1)))}


def _circuit(channels: int, key: PRNGKeyArray, patches: int) -> Scores:
    circuit = circuits.deep(key, patches, channels, channels)
    matrix = circuits.matrix(circuit)
    return {
        "deep": channels,
        "shallow": circuits.rank(circuit),
        "other": int((circuits.least_errors(circuit) > 1e-3).sum()),
        "float64_rank": np.linalg.matrix_rank(matrix),
        "float32_rank": np.linalg.matrix_rank(matrix.astype(np.float32)),
    }


def _stripes() -> np.ndarray:
    """Every square in which whole rows are on."""
    rows = np.array([*itertools.product((0, 1), repeat=_SIDE)])
    return np.repeat(rows[:, :, None], _SIDE, 2)


def _bars(_: np.random.Generator) -> np.ndarray:
    return np.unique(np.concatenate([_stripes(), _stripes().swapaxes(1, 2)]), axis=0)


def _even_stripes(_: np.random.Generator) -> np.ndarray:
    return _stripes()[_stripes()[:, :, 0].sum(1) % 2 == 0]


def _digits(draw: np.random.Generator) -> np.ndarray:
    images = digits.load_digits(2 * _SIDE)[0]
    return draw.permutation(images.reshape(-1, _SIDE, 2, _SIDE, 2).mean((2, 4)) > 0.4)


def _belief(source: Callable[[Any], np.ndarray], key: PRNGKeyArray, units: int) -> Scores:
    """One machine, and a network that gives up two of its units to pay for a second layer."""
    pixels, first = _SIDE**2, checks.count("size", units, least=3, most=16) - 2
    patterns = np.resize(source(noise.generator(key)), (_PATTERNS, pixels)).astype(np.int8)
    budget = beliefs.parameters([pixels, units])
    second = (budget - beliefs.parameters([pixels, first])) // (first + 1)
    scores = {"parameters": float(budget)}
    for name, hidden in {"deep": [first, second], "shallow": [units]}.items():
        greedy = beliefs.pretrain(key, patterns, hidden, epochs=500)
        refined = beliefs.refine(key, greedy, patterns).model
        scores[f"greedy_{name}"] = beliefs.divergence(greedy, patterns)
        scores[name] = beliefs.divergence(refined, patterns)
    return scores | {"gain": scores["shallow"] - scores["deep"]}


FAMILIES: dict[str, Callable[[PRNGKeyArray, int], Scores]] = {
    "folding": _folding,
    "sawtooth": _sawtooth,
    "sum-product": lambda _, size: _alternating(size),
    "parity": lambda _, size: _parity(size),
    "parity-by-depth": lambda _, size: _parity_by_depth(size),
    "spanning-trees": _spanning_trees,
    "circuit-2": functools.partial(_circuit, 2),
    "circuit-3": functools.partial(_circuit, 3),
    "belief-bars": functools.partial(_belief, _bars),
    "belief-parity": functools.partial(_belief, _even_stripes),
    "belief-digits": functools.partial(_belief, _digits),
}
