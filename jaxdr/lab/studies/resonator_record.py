"""Sweeps to solution, beside the fewest that have been published."""

from typing import Any

import numpy as np
from jaxtyping import PRNGKeyArray

from jaxdr.core.checks import MAX_COUNT
from jaxdr.lab.studies import resonator_capacity
from jaxdr.lab.trials import Count, study

# Karunaratne et al. (2024): mean sweeps by factors and dimension, and by items. The search spaces
# are 1e6, 1e7, 1e8, 1e9 and 4.6e9.
PUBLISHED: dict[tuple[int, int], dict[int, float]] = {
    (2, 1000): {1000: 22.5, 3162: 48, 10_000: 136, 31_623: 663},
    (3, 1500): {100: 167, 215: 284, 464: 1355, 1000: 27_561},
    (4, 2000): {32: 169, 56: 862, 100: 8658, 178: 52_691, 261: 372_222},
}


def _published(dim: int, items: int, factors: int) -> dict[str, float]:
    sweeps = PUBLISHED.get((factors, dim), {}).get(items, np.nan)
    return {"search_space": float(items) ** factors, "published": sweeps}


@study(
    methods=("method", "queries"),
    axes={"solved": ("query",), "steps": ("query",)},
    theory=_published,
)
def trial(
    key: PRNGKeyArray,
    dim: Count,
    items: Count,
    factors: Count,
    method: str = "self-inhibition",
    queries: Count = 100,
) -> dict[str, Any]:
    """Factorize clean queries within the published budget of M^(F-1) / F sweeps."""
    budget = min(max(items ** (factors - 1) // factors, 1), MAX_COUNT)
    metrics = resonator_capacity.trial(
        key, dim=dim, items=items, factors=factors, method=method, queries=queries, max_steps=budget
    )
    return {name: metrics[name] for name in ("solved", "steps")}
