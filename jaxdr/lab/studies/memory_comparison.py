"""Every memory on one task, scored by the information that it holds in each weight."""

import math
from collections.abc import Iterator
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import pydantic
from jaxtyping import Array, PRNGKeyArray

from jaxdr import memory, plot
from jaxdr.core.names import choose
from jaxdr.lab import statistics
from jaxdr.lab.trials import SIZE, Count, study
from jaxdr.memory import analysis
from jaxdr.theory import associators as theory


def _active(model: str, half: int) -> int | None:
    """Willshaw's net gets the sparse patterns that it is made for."""
    kind = memory.MODELS.resolve(model)
    return round(math.log2(half)) if kind.binary and kind.pairs else None


def _theory(model: str, half: int, patterns: int) -> dict[str, float]:
    if active := _active(model, half):
        return {"predicted_bits": theory.willshaw_bits(half, active, patterns)}
    linear = model == "correlation"
    return {"predicted_bits": theory.correlation_bits(half, patterns) if linear else math.nan}


def _draw(results: Any) -> Iterator[tuple[str, Any]]:
    table = statistics.summary(results)
    if "model" not in table:
        return
    best = table.loc[table.groupby("model")["bits_per_weight"].idxmax()]
    best = best.sort_values("bits_per_weight", ascending=False)
    figure, (ax,) = plot.panels()
    plot.bars(best, plot.Columns("model", "bits_per_weight", theory="predicted_bits"), ax=ax)
    yield "Each model at the best of the numbers of patterns tried.", figure


@study(
    gaussian=("right",),
    ranges={"bits_per_weight": SIZE},
    methods=("model",),
    theory=_theory,
    draw=_draw,
)
def trial(
    key: PRNGKeyArray,
    model: str,
    patterns: Count,
    half: Annotated[int, pydantic.Field(ge=2, le=2**14)] = 64,
) -> dict[str, Array]:
    """Recall the second half of each random pattern from its first half.

    A memory of pairs maps one half to the other. Any other stores the whole, and is cued with the
    second half unknown.
    """
    pattern_key, store_key, recall_key = jax.random.split(key, 3)
    kind, active = choose("model", model, memory.MODELS), _active(model, half)
    drawn = memory.random_patterns(
        pattern_key, 2 * patterns, half, active=active, binary=kind.binary
    )
    first, second = jnp.split(drawn, 2)
    if kind.pairs:
        stored, cues = kind.build(store_key, first, second), first
    else:
        stored = kind.build(store_key, jnp.hstack([first, second]))
        cues = jnp.hstack([first, jnp.full(second.shape, 0.5 if kind.binary else 0)])
    recalled = stored.recall(recall_key, cues).state[:, -half:]
    bits = analysis.information(recalled, second) * second.size
    return {
        "bits_per_weight": bits / stored.weight_count,
        "right": ((recalled > 0) == (second > 0)).mean(),
    }
