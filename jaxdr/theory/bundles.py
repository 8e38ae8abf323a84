"""How well items are read back from a bundle, and the dimension that it takes.

An item's similarity to the bundle and those of all the others are taken as independent Gaussians.
The predictions are for plain readout; decoding with interference cancellation needs less.

References:
    Frady, Kleyko and Sommer (2018), A theory of sequence indexing and working memory in recurrent
    neural networks.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

_HEIGHTS = np.linspace(-14, 9, 461)
_WEIGHTS = np.exp(-(_HEIGHTS**2) / 2) / np.exp(-(_HEIGHTS**2) / 2).sum()


def _majority(items: int) -> float:
    """The squared similarity of a majority of signs to each of them, times their number."""
    half = items // 2
    log_tie = math.lgamma(2 * half + 1) - 2 * math.lgamma(half + 1) - 2 * half * math.log(2)
    return items * math.exp(2 * log_tie)


def _clipped(items: int) -> float:
    """The share of the signal's power that is left when a sum of uniform terms is clipped to ±1."""
    edge = math.sqrt(3 / items)
    inside = math.erf(edge / math.sqrt(2))
    tails = edge**2 * (1 - inside) - edge * math.sqrt(2 / math.pi) * math.exp(-(edge**2) / 2)
    return inside**2 / (inside + tails)


class Algebra(NamedTuple):
    """What the theory knows of a space.

    Attributes:
        numbers: The real numbers that an element is worth.
        kept: The share of the signal's power that `normalize` keeps, given the number of items.
        blur: The noise that an inexact unbinding adds, counted in further items.
        uneven: The relative variance of an item's power over the modes that binding multiplies.
            By so much an item picks up more noise from the terms that hold that same item.
        fitting: The least dimension that the space accepts, from a given one up.
    """

    numbers: float = 1.0
    kept: Callable[[int], float] = lambda items: 1.0
    blur: float = 0.0
    uneven: float = 0.0
    fitting: Callable[[int], int] = lambda dim: dim


SIGNS = Algebra(kept=_majority)
PHASES = Algebra(2.0, lambda items: math.pi / 4)

# Sparse block codes are missing: their similarities are far from Gaussian. For residues, the 16
# of the default modulus are meant.
ALGEBRAS = {
    "map": SIGNS,
    "bsc": SIGNS,
    "map-i": Algebra(),
    "map-c": Algebra(kept=_clipped, blur=2.0, uneven=0.8),
    "hlb": SIGNS,
    "hrr": Algebra(blur=2.0, uneven=1.0),
    "vtb": Algebra(blur=1.0, uneven=1.0, fitting=lambda dim: (math.isqrt(dim - 1) + 1) ** 2),
    "mbat": Algebra(),
    "fhrr": PHASES,
    "cgr": Algebra(2.0, lambda items: 0.77),
    "mcr": Algebra(1.9, lambda items: 0.77),
    "ghrr": Algebra(2.0, lambda items: 0.72, fitting=lambda dim: -(-dim // 16) * 16),
}


def cleanup_error(dim: float, codebook: int, similarity: float) -> float:
    """The probability that cleanup picks a wrong item.

    Args:
        dim: Real numbers in a vector; a phasor has two.
        codebook: The number of unrelated items, the right one among them.
        similarity: The query's expected similarity to the right item, such as 1 - 2 (flip rate).

    Example:
        >>> round(cleanup_error(1000, 1000, 0.15), 3)
        0.077
    """
    heights = similarity * math.sqrt(dim) + _HEIGHTS * math.sqrt(1 - similarity**2)
    return float(-np.expm1((codebook - 1) * special.log_ndtr(heights)) @ _WEIGHTS)


def readout_error(sensitivity: float, items: int, codebook: int) -> float:
    """The probability that one position of a sequence, or field of a record, is read wrongly."""
    return float(-np.expm1((codebook - 1) * special.log_ndtr(_HEIGHTS + sensitivity)) @ _WEIGHTS)


def membership_error(sensitivity: float, items: int, codebook: int) -> float:
    """The probability that a member of a set is not among the `items` nearest to it."""
    # It is out if the strangers that rank above it outnumber the members that rank below it.
    below = special.ndtr(_HEIGHTS)[:, None]
    spread = min(4 * math.isqrt(items) + 4, items)
    counts = np.round(below * (items - 1)).astype(int) + np.arange(-spread - 1, spread + 1)
    within = special.bdtr(np.clip(counts, 0, items - 1), items - 1, below) * (counts >= 0)
    strangers = codebook - items
    above = special.ndtr(-_HEIGHTS - sensitivity)[:, None]
    outnumbered = special.bdtrc(np.clip(counts[:, 1:], 0, strangers), strangers, above)
    return float((np.diff(within) * outnumbered).sum(-1) @ _WEIGHTS)


_Error = Callable[[float, int, int], float]
STRUCTURES: dict[str, _Error] = {
    "sequence": readout_error,
    "record": readout_error,
    "set": membership_error,
}


def bundle_accuracy(
    dim: int,
    items: int,
    codebook: int,
    algebra: Algebra = SIGNS,
    *,
    normalized: bool = False,
    error: _Error = readout_error,
) -> float:
    """The share of a bundle's items that are read back right.

    Args:
        dim: The dimension.
        items: The items in the bundle.
        codebook: The items that each could be.
        algebra: An entry of `ALGEBRAS`.
        normalized: Whether the bundle has been through `normalize`.
        error: `readout_error` for a sequence or record, `membership_error` for a set.

    Example:
        >>> round(bundle_accuracy(1000, items=100, codebook=27), 3)
        0.854
    """
    power = _power(items, codebook, algebra, normalized)
    return 1 - error(math.sqrt(dim * power), items, codebook)


def dimension_for(
    items: int,
    codebook: int,
    accuracy: float = 0.99,
    algebra: Algebra = SIGNS,
    *,
    normalized: bool = False,
    error: _Error = readout_error,
) -> int:
    """The least dimension at which `bundle_accuracy` is `accuracy` or more.

    Example:
        >>> dimension_for(items=100, codebook=27, accuracy=0.99)
        2148
    """
    if not 0 < accuracy < 1:
        raise ValueError(f"accuracy must lie between 0 and 1, not {accuracy}")

    def excess(sensitivity: float) -> float:
        return error(sensitivity, items, codebook) - (1 - accuracy)

    needed = optimize.brentq(excess, 0, 30, xtol=1e-7) if excess(0) > 0 else 0
    dim = math.ceil(needed**2 / _power(items, codebook, algebra, normalized))
    return algebra.fitting(max(dim, 1))


def _power(items: int, codebook: int, algebra: Algebra, normalized: bool) -> float:
    """The squared sensitivity that each dimension brings."""
    noise = items * (1 + algebra.uneven / codebook) + algebra.blur
    return algebra.numbers * (algebra.kept(items) if normalized else 1) / noise
