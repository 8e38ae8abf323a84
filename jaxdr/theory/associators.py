"""Capacities of linear, Willshaw, sparse distributed and dense memories."""

import math

import numpy as np
from scipy import special

WILLSHAW_LIMIT = math.log(2)
"""The most bits that a Willshaw net holds in each weight, as it grows."""


def bit_information(on: float, false_on: float, false_off: float = 0.0) -> float:
    """The bits that a recalled unit tells of one that is on with the probability `on`."""

    def entropy(p: float) -> float:
        return float(special.entr(p) + special.entr(1 - p)) / math.log(2)

    recalled = on * (1 - false_off) + (1 - on) * false_on
    return entropy(recalled) - on * entropy(false_off) - (1 - on) * entropy(false_on)


def correlation_bits(units: int, pairs: int) -> float:
    """The bits in each weight of a one-shot linear associator of ±1 patterns, read by sign.

    With many pairs it nears 1 / (π ln 2) = 0.459.
    """
    error = float(special.ndtr(-math.sqrt(units / (pairs - 1)))) if pairs > 1 else 0.0
    return pairs / units * bit_information(0.5, error, error)


def willshaw_false_rate(units: int, active: int, pairs: int) -> float:
    """The probability that an output fires wrongly, with `active` units on in each pattern.

    The output was a target in a binomial number of the other pairs. Given that number, its weights
    are taken to be independent.
    """
    share, uses = active / units, np.arange(pairs)
    ways = special.gammaln(pairs) - special.gammaln(uses + 1) - special.gammaln(pairs - uses)
    probabilities = np.exp(ways + special.xlogy(uses, share) + special.xlog1py(uses[::-1], -share))
    return float(probabilities @ (1 - (1 - share) ** uses) ** active)


def willshaw_bits(units: int, active: int, pairs: int) -> float:
    """The bits in each weight of a square Willshaw net. It stays below `WILLSHAW_LIMIT`."""
    false_rate = willshaw_false_rate(units, active, pairs)
    return pairs / units * bit_information(active / units, false_rate)


def active_share(units: int, radius: int) -> float:
    """The share of a sparse distributed memory's locations within `radius` bits of an address.

    Example:
        >>> round(active_share(1000, 451), 5)
        0.00107
    """
    return float(special.bdtr(radius, units, 0.5))


def best_radius(units: int, locations: int, pairs: int) -> int:
    """The least radius that activates the share (2 locations pairs)^(-1/3).

    Of M locations a share p is read, and each of T other pairs shares a Poisson number M p² of
    them. The ratio of signal to noise, (M p)² / T (M p² + M² p⁴ + M p / T), is best near there.
    """
    shares = special.bdtr(np.arange(units + 1), units, 0.5)
    return int(np.searchsorted(shares, (2 * locations * pairs) ** (-1 / 3)))


def dense_capacity(units: int, degree: int) -> float:
    """The patterns that a polynomial memory recalls without error: Nⁿ⁻¹ / (2 (2n-3)!! ln N).

    References:
        Krotov and Hopfield (2016), Dense associative memory for pattern recognition.
    """
    growth = math.prod(units / odd for odd in range(1, 2 * degree - 2, 2))
    return growth / (2 * math.log(units))
