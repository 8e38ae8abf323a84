"""Whether factors are directions in a code, and whether single units stand for them.

The factors only score a code. They play no part in learning it.

References:
    Radford, Metz and Chintala (2015), Unsupervised representation learning with deep convolutional
    generative adversarial networks.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import PRNGKeyArray
from scipy.spatial import distance

from jaxdr.core import ArrayLike, InputError, checks, noise, printing
from jaxdr.core.errors import InputWarning
from jaxdr.geometry import combinations, inputs


@printing.readable()
class Analogies(NamedTuple):
    """Numbers of examples such that a - b + c should be the target.

    Attributes:
        a: With the target's value of the factor; shape (analogies, pairs).
        b: Each the same as its `a`, but with the value that `c` has.
        c: The same as the target, but for the factor.
        target: A held-out example.
        factor: The column of the factor that changes.
    """

    a: np.ndarray
    b: np.ndarray
    c: np.ndarray
    target: np.ndarray
    factor: np.ndarray

    def solve(self, codes: ArrayLike) -> np.ndarray:
        """The mean of a - b over the pairs, plus c. The codes may have any shape."""
        codes = np.asarray(checks.array("codes", codes))
        codes = codes.astype(np.result_type(codes, np.float32))
        if len(codes) <= (last := max(part.max() for part in self[:4])):
            raise InputError(f"the analogies use example {last}, but there are {len(codes)} codes")
        return (codes[self.a] - codes[self.b]).mean(1) + codes[self.c]


def analogies(
    key: PRNGKeyArray, factors: ArrayLike, held_out: ArrayLike, pairs: int = 1
) -> Analogies:
    """An analogy for each held-out example and each factor, made of training examples only.

    Args:
        key: Chooses among the examples that would do.
        factors: A row of numbers or names for each example.
        held_out: Which examples training did not see, as from `combinations.hold_out`.
        pairs: The number of differences a - b to average. They repeat if there are fewer.
    """
    table, draw = inputs.numbered_factors(factors)[0], noise.generator(key)
    held_out, pairs = checks.vectors("held_out", held_out, len(table)), checks.count("pairs", pairs)
    checks.two_valued("held_out", held_out, 0, 1)
    found = []
    for factor, column in enumerate(table.T):
        context, known = _grid(table, factor, draw.permutation(np.flatnonzero(held_out == 0)))
        for target in np.flatnonzero(held_out):
            new, here = column[target], known[context[target]]
            both = (known >= 0) & (known[:, [new]] >= 0) & (here >= 0)
            both[:, new] = both[context[target]] = False
            if both.any():
                old = draw.choice(np.flatnonzero(both.any(0)))
                chosen = np.resize(draw.permutation(np.flatnonzero(both[:, old])), pairs)
                found.append((known[chosen, new], known[chosen, old], here[old], target, factor))
    if not found:
        raise InputError("no held-out example completes a square of three training examples")
    return Analogies(*map(np.array, zip(*found, strict=True)))


def retrieved(
    guesses: ArrayLike, examples: ArrayLike, factors: ArrayLike, analogies: Any
) -> np.ndarray:
    """For each guess and factor, whether the nearest example has the target's value.

    The analogy's own a, b and c are left out, as is usual: a - b + c is mostly nearest to one.

    Args:
        guesses: An answer to each analogy, of the shape of an example.
        examples: All the codes, or all the images.
        factors: A row of numbers or names for each example.
        analogies: The `Analogies`. Given only their `target`, nothing can be left out.
    """
    guesses, examples = _rows("guesses", guesses), _rows("examples", examples)
    table = inputs.numbered_factors(factors, len(examples))[0]
    checks.vectors("guesses", guesses, examples.shape[1])
    distances = distance.cdist(guesses, examples, "sqeuclidean")
    if not isinstance(analogies, Analogies):
        message = "pass the analogies in place of their target, so that a, b and c are left out"
        warnings.warn(message, InputWarning, stacklevel=2)
        return table[distances.argmin(1)] == table[analogies]
    if len(guesses) != len(analogies.target):
        raise InputError(f"there are {len(analogies.target)} analogies but {len(guesses)} guesses")
    # Other examples of the same combinations are left out with them.
    combination = combinations.numbers(table)
    for given in np.column_stack(analogies[:3]).T:
        distances[combination[given, None] == combination] = np.inf
    return table[distances.argmin(1)] == table[analogies.target]


def parallelism(codes: ArrayLike, factors: ArrayLike) -> np.ndarray:
    """For each factor, the mean cosine between the offsets that one change of it makes.

    It is 1 if changing a value moves every code the same way, whatever the other factors are, and
    NaN if no change occurs twice.
    """
    codes = inputs.real("codes", codes, "examples", "units")
    table, cosines = inputs.numbered_factors(factors, len(codes))[0], []
    for factor in range(table.shape[1]):
        known, total, count = _grid(table, factor, np.arange(len(table)))[1], 0.0, 0
        shared = (known >= 0).T.astype(float) @ (known >= 0)
        for old, new in np.argwhere(np.triu(shared > 1, 1)):
            both = known[(known[:, old] >= 0) & (known[:, new] >= 0)]
            offsets = codes[both[:, new]] - codes[both[:, old]]
            offsets /= np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-300
            total += (offsets.sum(0) ** 2).sum() - (offsets**2).sum()
            count += len(both) * (len(both) - 1)
        cosines.append(total / count if count else np.nan)
    return np.array(cosines)


def explained(codes: ArrayLike, factors: ArrayLike) -> np.ndarray:
    """The share of each unit's variance that each factor explains: shape (units, factors).

    A unit that stands for one factor alone has 1 there and 0 elsewhere. This is the adjusted R²,
    so noise has about 0 however many values a factor takes. A factor is continuous, and is fitted
    by a linear spline, if its numbers are not all whole or there are under four examples for each.
    Where every example has a name of its own, the share is NaN.
    """
    codes = inputs.real("codes", codes, "examples", "units")
    # Without the first step, rounding would leave a constant unit some variance.
    codes = codes - codes[0] - (codes - codes[0]).mean(0)
    table, values = inputs.numbered_factors(factors, len(codes))
    total, shares = (codes**2).sum(0), []
    for column, levels in zip(table.T, values, strict=True):
        fitted, freedom = _fitted(codes, column, levels)
        left = ((codes - fitted) ** 2).sum(0) * (len(codes) - 1) / (len(codes) - freedom or np.nan)
        shares.append(np.maximum(total - left, 0) / np.where(total > 0, total, 1))
    return np.transpose(shares)


def _fitted(codes: np.ndarray, column: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, int]:
    """What one factor predicts of the codes, and the parameters that this takes."""
    knots = min(len(levels), max(round(len(codes) ** (1 / 3)), 4))
    try:
        numbers = levels.astype(float)
        continuous = (numbers % 1).any() or 4 * len(levels) > len(codes)
    except ValueError, TypeError:
        continuous = False
    if continuous and knots < len(levels):
        places = np.quantile(numbers, np.linspace(0, 1, knots))
        basis = np.transpose([np.interp(numbers[column], places, row) for row in np.eye(knots)])
        return basis @ np.linalg.lstsq(basis, codes)[0], knots
    sums = np.zeros((len(levels), codes.shape[1]))
    np.add.at(sums, column, codes)
    return (sums / np.bincount(column)[:, None])[column], len(levels)


def _rows(name: str, values: Any) -> np.ndarray:
    values = checks.array(name, values)
    return inputs.real(name, values.reshape(*values.shape[:1], -1), "examples", "units")


def _grid(table: np.ndarray, factor: int, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Number the settings of the other factors; find an example, or -1, of each and each value."""
    context = combinations.numbers(np.where(np.arange(table.shape[1]) == factor, 0, table))
    known = np.full((context.max() + 1, table[:, factor].max() + 1), -1)
    known[context[rows], table[rows, factor]] = rows
    return context, known
