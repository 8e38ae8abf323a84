"""Examples that combine factors, and tests on combinations that training never saw."""

from typing import NamedTuple

import numpy as np
from jaxtyping import PRNGKeyArray
from scipy import stats
from scipy.spatial import distance

from jaxdr.core import ArrayLike, InputError, checks, noise, printing
from jaxdr.geometry import hyperplanes, inputs


@printing.readable()
class Examples(NamedTuple):
    """A row of inputs for each example, and the value of each of its factors."""

    inputs: np.ndarray
    factors: np.ndarray


def half_spaces(key: PRNGKeyArray, count: int, factors: int = 10, dim: int = 8) -> Examples:
    """Gaussian points, whose factors are the sides of random hyperplanes that they lie on."""
    weights, biases = hyperplanes.random(key, checks.count("factors", factors), dim)
    points = noise.generator(key).spawn(1)[0].normal(size=(checks.count("count", count), dim))
    return Examples(points, (points @ weights.T + biases > 0).astype(int))


def phrases(
    key: PRNGKeyArray, count: int, factors: int = 5, values: int = 3, synonyms: int = 2
) -> Examples:
    """Strings of one-hot words, a word for each factor. Several words have each meaning."""
    size = checks.count("values", values, least=2) * checks.count("synonyms", synonyms)
    shape = checks.count("count", count), checks.count("factors", factors)
    words = noise.generator(key).integers(size, size=shape)
    return Examples((words[..., None] == np.arange(size)).reshape(count, -1) * 1.0, words % values)


def numbers(factors: ArrayLike) -> np.ndarray:
    """A number for each example, the same for those that have the same combination."""
    return np.unique(inputs.numbered_factors(factors)[0], axis=0, return_inverse=True)[1].ravel()


def hold_out(key: PRNGKeyArray, factors: ArrayLike, share: float = 0.25) -> np.ndarray:
    """Mark the examples of a random share of the combinations.

    Every value of every factor stays among the unmarked examples.

    Args:
        key: Chooses the combinations.
        factors: A row of numbers or names for each example.
        share: The share of the combinations to mark, as far as that is possible.
    """
    checks.within("share", share, 0, 1)
    table = inputs.numbered_factors(factors)[0]
    rows, combination = np.unique(table, axis=0, return_inverse=True)
    values = rows + np.cumsum(np.append(0, rows.max(0)[:-1] + 1))
    left, held = np.bincount(values.ravel()), np.zeros(len(rows), bool)
    wanted = max(1, round(share * len(rows))) if share else 0
    for row in noise.generator(key).permutation(len(rows)):
        if wanted and left[values[row]].min() > 1:
            left[values[row]] -= 1
            held[row], wanted = True, wanted - 1
    if share and not held.any():
        raise InputError(
            "no combination can be held out: each has a value that occurs in no other. "
            "There must be two or more factors that vary separately"
        )
    return held[combination.ravel()]


def similarity(codes: ArrayLike, factors: ArrayLike) -> float:
    """The rank correlation of how near two codes are with how many factors they share.

    Only pairs of different combinations count, among up to 500 examples. Where all codes are
    equally far apart, as symbols are, it is 0.
    """
    codes = inputs.real("codes", codes, "examples", "units")
    table = inputs.numbered_factors(factors, len(codes))[0]
    # A table is often sorted, and its first rows all of a kind.
    some = np.random.default_rng(0).permutation(len(codes))[:500]
    distances, differing = distance.pdist(codes[some]), distance.pdist(table[some], "hamming")
    # Distances that are equal but for rounding must tie.
    distances = (distances / (distances.max(initial=0) or 1)).round(6)
    distances, differing = distances[differing > 0], differing[differing > 0]
    if len(np.unique(distances)) < 2 or len(np.unique(differing)) < 2:
        return 0.0
    return float(stats.spearmanr(distances, differing).statistic)
