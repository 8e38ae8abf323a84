"""Tails of chance similarities, where a Gaussian is not close enough."""

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special

from jaxdr.theory.chance import EXACT


def probability_below(similarity: ArrayLike, dim: ArrayLike, candidates: ArrayLike = 1) -> Any:
    """The probability that no item of a random codebook is more similar than this to a query.

    It is exact for Gaussian vectors, whose directions are uniform: (1 - cosine) / 2 then follows
    Beta((dim - 1) / 2, (dim - 1) / 2). For signs and phasors it is an approximation, and
    `chance_similarity` a bound. The arguments broadcast.

    Args:
        similarity: A cosine, such as that of a noisy query with the right item.
        dim: Real numbers in a vector; a phasor has two.
        candidates: The number of unrelated items, which may be far beyond any integer type.

    Example:
        >>> round(float(probability_below(0.2, 2025, 1e18)), 3)
        0.951
    """
    cosine, dim, count = (np.asarray(x, float) for x in (similarity, dim, candidates))
    if not ((dim >= 2).all() and (count >= 0).all()):
        raise ValueError(f"dim must be at least 2 and candidates at least 0, not {dim} and {count}")
    beaten = special.betainc((dim - 1) / 2, (dim - 1) / 2, np.clip((1 - cosine) / 2, 0, 1))
    return np.exp(special.xlog1py(count, -beaten))


@functools.lru_cache(1024)
def skewed_chance(terms: int, variance: float, candidates: int, false_alarm: float) -> float:
    """The mean of independent terms that the best of `candidates` reaches at most so often.

    Each term has mean 0, this variance, and is at most 1, like the match of two sparse blocks.
    The heaviest such tail is binomial. The result is above 1 if even an exact match is too likely.

    Example:
        >>> round(skewed_chance(32, 1 / 31, 1000, 1e-6), 2)
        0.35

    References:
        Hoeffding (1963), Probability inequalities for sums of bounded random variables, theorem 3.
    """
    surprise = math.log(candidates) - math.log(false_alarm)
    rate = variance / (1 + variance)

    def excess(level: float) -> float:
        share = (level + variance) / (1 + variance)
        divergence = special.rel_entr(share, rate) + special.rel_entr(1 - share, 1 - rate)
        return terms * divergence - surprise

    if excess(1) < 0:
        return surprise / (surprise + excess(1))
    return min(optimize.brentq(excess, 0, 1), EXACT)
