"""What the studies of Hopfield networks share."""

import math
from typing import Annotated, Any

import jax.numpy as jnp
import pydantic
from jaxtyping import Array, PRNGKeyArray

from jaxdr import memory
from jaxdr.core import InputError
from jaxdr.memory import hopfield

Units = Annotated[int, pydantic.Field(ge=2, lt=2**31)]
Load = Annotated[float, pydantic.Field(gt=0, le=4)]


def loaded(
    key: PRNGKeyArray, units: int, load: Any, max_load: float, cues: int, rule: Any = hopfield.hebb
) -> tuple["hopfield.Hopfield", Array]:
    """A network of random patterns, and `cues` of them, with repeats if it has fewer.

    Patterns are drawn up to `max_load`, so that all loads share one compiled program.
    """
    patterns = memory.random_patterns(key, math.ceil(max_load * units), units)
    count = jnp.clip(jnp.round(load * units).astype(int), 1, len(patterns))
    return hopfield.store(patterns, rule, count=count), patterns[jnp.arange(cues) % count]


def check_load(load: float, max_load: float) -> None:
    """Refuse a load for which too few patterns are drawn. A theory calls it: trials trace it."""
    if load > max_load:
        raise InputError(f"load {load} is above max_load {max_load}; raise max_load too")
