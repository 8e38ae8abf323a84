"""Coarse codes, the binding problem and word-set units."""

import math

from scipy import special


def ball_volume(dims: int, radius: float) -> float:
    """The volume of a zone. Times the density of centres, it is the zones that a point turns on."""
    return math.pi ** (dims / 2) / math.gamma(dims / 2 + 1) * radius**dims


def accuracy(dims: int, radius: float, density: float) -> float:
    """The changes of code in a unit of path, with `density` centres in a unit of volume.

    A path enters and leaves each zone whose centre lies in the tube of one radius around it. That
    gives 4 ρ r in two dimensions and 2 π ρ r² in three.

    Example:
        >>> round(accuracy(2, 0.1, 1000))
        400
    """
    return 2 * density * ball_volume(dims - 1, radius)


def crowded_accuracy(dims: int, radius: float, density: float, points: int) -> float:
    """`accuracy` for one of several points in a periodic unit box: the others hold zones on."""
    return accuracy(dims, radius, density) * (1 - ball_volume(dims, radius)) ** (points - 1)


def best_radius(dims: int, points: int) -> float:
    """Where `crowded_accuracy` peaks, for two points or more: a zone fills (k - 1) / (k m - 1)."""
    return ((dims - 1) / (dims * points - 1) / ball_volume(dims, 1)) ** (1 / dims)


def overlap(dims: int, radius: float, distance: float) -> float:
    """The share of a point's zones that also hold a second point."""
    return float(special.betainc((dims + 1) / 2, 0.5, max(1 - (distance / (2 * radius)) ** 2, 0)))


def resolution(dims: int, radius: float) -> float:
    """The distance at which `overlap` is a half: 0.81 r in two dimensions."""
    return 2 * radius * math.sqrt(1 - special.betaincinv((dims + 1) / 2, 0.5, 0.5))


def ghosts(points: int, dims: int = 2) -> int:
    """The false points of a code with a group for each dimension, if no two share an interval."""
    return points**dims - points


def false_sememe(units_per_word: int, words_per_unit: int, density: float) -> float:
    """The probability that all the units of a word support a sememe that it lacks.

    It takes the other words of those units to be all different, as in a large lexicon.

    Example:
        >>> round(false_sememe(5, 5, 0.2), 4)
        0.0717
    """
    return (1 - (1 - density) ** (words_per_unit - 1)) ** units_per_word
