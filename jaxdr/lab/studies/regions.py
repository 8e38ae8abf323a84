"""The regions that threshold features make, counted in two ways, beside those of prototypes."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import PRNGKeyArray

from jaxdr import plot
from jaxdr.core.names import choose
from jaxdr.geometry import hyperplanes, regions
from jaxdr.lab.trials import Count, study
from jaxdr.theory import regions as theory


class Arrangement(NamedTuple):
    """How to make some hyperplanes of random ones, and the regions that they should have."""

    make: Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]
    expected: Callable[[int, int], int]


def _families(planes: int, dim: int) -> int:
    """Features with k values each describe the product of their k."""
    return int(np.prod(np.bincount(np.arange(planes) % dim) + 1))


ARRANGEMENTS = {
    "random": Arrangement(lambda w, b: (w, b), theory.general_position),
    "concurrent": Arrangement(lambda w, b: (w, -w @ w[0]), theory.concurrent),
    "grid": Arrangement(lambda w, b: (w[np.arange(len(w)) % w.shape[1]], b), _families),
    "parallel": Arrangement(lambda w, b: (np.outer(w[:, 0], w[0]), b), lambda n, _: n + 1),
}


def _theory(planes: int, dim: int, arrangement: str) -> dict[str, int]:
    return {"formula": choose("arrangement", arrangement, ARRANGEMENTS).expected(planes, dim)}


def _draw(results: Any) -> Iterator[tuple[str, Any]]:
    draw = np.random.default_rng(results.attrs["seed"])
    figure, axes = plot.panels(6)
    for column, units in enumerate((3, 6, 12)):
        above = plot.regions.features(*hyperplanes.spread(units, 2), box=(0, 1), ax=axes[column])
        below = plot.regions.prototypes(draw.random((units, 2)), box=(0, 1), ax=axes[3 + column])
        above.set_title(f"{units} threshold features: {above.get_title()}")
        below.set_title(f"{units} prototypes: {below.get_title()}")
    yield "The same number of units, as threshold features and as prototypes.", figure


@study(
    methods=("arrangement",),
    traceable=False,
    theory=_theory,
    findings={"hundred_in_ten": lambda _: theory.general_position(100, 10)},
    draw=_draw,
)
def trial(
    key: PRNGKeyArray, planes: Count = 6, dim: Count = 2, arrangement: str = "random"
) -> dict[str, Any]:
    """`exact` says that the count, the list and its different codes all equal the formula."""
    kind = choose("arrangement", arrangement, ARRANGEMENTS)
    weights, biases = hyperplanes.random(key, planes, dim)
    layer = kind.make(weights, biases)
    count, listed = hyperplanes.count(*layer), regions.of_hyperplanes(*layer)
    codes = np.unique(np.packbits(listed.points @ layer[0].T + layer[1] > 0, 1), axis=0)
    return {
        "threshold_features": count,
        "prototypes": len(regions.of_prototypes(weights)),
        "exact": count == len(listed) == len(codes) == kind.expected(planes, dim),
        "regions_per_parameter": count / (planes * (dim + 1)),
        "codes_used": count / 2**planes,
    }
