"""What a linear associator can learn in one shot, by iteration, and not at all."""

from collections.abc import Callable
from typing import Annotated, Literal

import jax
import jax.numpy as jnp
import pydantic
from jaxtyping import Array, PRNGKeyArray
from scipy.linalg import hadamard

from jaxdr import memory
from jaxdr.core import dot
from jaxdr.core.names import choose
from jaxdr.lab.trials import Count, Fraction, study
from jaxdr.memory import associators

MAX_LOAD, REDUNDANCY = 2, 4
RULES: dict[str, "associators.LinearRule"] = {
    "one shot": associators.correlation,
    "30 epochs": associators.DeltaRule(30),
    "3,000 epochs": associators.DeltaRule(3000),
}


def _orthogonal(key: PRNGKeyArray, rows: Array) -> Array:
    """As many orthogonal rows as there can be, and then the random ones."""
    units = rows.shape[1]
    return rows.at[:units].set(hadamard(units, rows.dtype) * rows[0])


def _similar(key: PRNGKeyArray, rows: Array) -> Array:
    return memory.flip(key, jnp.broadcast_to(rows[0], rows.shape), 0.2)


def _recoded(key: PRNGKeyArray, rows: Array) -> Array:
    """The answers of more threshold units, with random weights."""
    return jnp.sign(dot(rows, jax.random.normal(key, (rows.shape[1], REDUNDANCY * rows.shape[1]))))


INPUTS: dict[str, Callable[[PRNGKeyArray, Array], Array]] = {
    "orthogonal": _orthogonal,
    "random": lambda key, rows: rows,
    "similar": _similar,
    "recoded": _recoded,
}


@study(
    gaussian=("right_signs",),
    axes=dict.fromkeys(["exact", "right_signs"], ("learning",)),
    labels={"learning": [*RULES]},
)
def trial(
    key: PRNGKeyArray,
    inputs: str,
    load: Annotated[float, pydantic.Field(gt=0, le=MAX_LOAD)],
    units: Literal[8, 16, 32, 64, 128, 256, 512] = 32,
    outputs: Count = 16,
    tolerance: Fraction = 0.1,
) -> dict[str, Array]:
    """Store `load` pairs for each unit. A pair is `exact` if all outputs are within `tolerance`."""
    row_key, target_key, kind_key = jax.random.split(key, 3)
    rows = memory.random_patterns(row_key, MAX_LOAD * units, units)
    # Rows of zeros teach nothing, so all loads share a program.
    used = jnp.arange(len(rows)) < jnp.ceil(load * units)
    shown = choose("inputs", inputs, INPUTS)(kind_key, rows) * used[:, None]
    targets = memory.random_patterns(target_key, len(rows), outputs) * used[:, None]
    weights = jnp.stack([associators.linear(shown, targets, r).weights for r in RULES.values()])
    answers = dot(shown, weights.mT)
    return {
        "exact": (jnp.abs(answers - targets) <= tolerance).all(-1).sum(-1, where=used) / used.sum(),
        "right_signs": (answers * targets > 0).all(-1).sum(-1) / used.sum(),
    }
