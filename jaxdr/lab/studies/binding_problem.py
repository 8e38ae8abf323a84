"""Separate groups of units for x and y cannot say which goes with which; conjunctive units can."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import jax
import jax.numpy as jnp
import pydantic
from jaxtyping import Array, PRNGKeyArray

from jaxdr import coding, plot
from jaxdr.lab.trials import SIZE, study
from jaxdr.plot.coding import fields
from jaxdr.theory import coding as theory

MOST, LINES, WIDER = 8, 16, 3


def _code(key: PRNGKeyArray, name: str, units: int, radius: Any) -> "coding.Code":
    if name == "separate":
        return coding.separate(units // 2)
    if name == "cells":
        return coding.cells(math.isqrt(units))
    return coding.zones(key, units, radius * (WIDER if name == "wide-zones" else 1), periodic=True)


def _scene(key: PRNGKeyArray, count: Any) -> Array:
    """Points in the middle halves of different rows and columns of a lattice, padded with NaN."""
    line_key, jitter_key = jax.random.split(key)
    lines = jax.random.permutation(line_key, jnp.tile(jnp.arange(LINES), (2, 1)).T, 0, True)
    points = (lines[:MOST] + jax.random.uniform(jitter_key, (MOST, 2), float, 0.25, 0.75)) / LINES
    return jnp.where(jnp.arange(MOST)[:, None] < count, points, jnp.nan)


def _theory(code: str, points: float) -> dict[str, float]:
    return {
        "predicted_ghosts": theory.ghosts(math.ceil(points)) if code == "separate" else math.nan
    }


def _draw(results: Any) -> Iterator[tuple[str, Any]]:
    figure, axes = plot.panels(3)
    for ax, name in zip(axes, ("separate", "cells", "zones"), strict=True):
        code = _code(jax.random.key(0), name, 100, 0.13)
        fields(code, [[0.21, 0.75], [0.55, 0.23], [0.81, 0.57]], ax=ax).set_title(name)
    plot.legend(figure)
    yield "Three points in three codes of 100 units each.", figure


@study(ranges={"error": SIZE}, methods=("code",), theory=_theory, draw=_draw)
def trial(
    key: PRNGKeyArray,
    code: Literal["separate", "cells", "zones", "wide-zones"],
    points: Annotated[float, pydantic.Field(ge=1, le=MOST)],
    units: Annotated[int, pydantic.Field(ge=4, le=2**20)] = 1024,
    radius: Annotated[float, pydantic.Field(gt=0, lt=0.5 / WIDER)] = 0.08,
) -> dict[str, Array]:
    """Encode some points at once, count the ghosts, and decode the points again.

    A scene is `decoded` if as many points come back, and one lies within half a row of each true
    one. The count of `points` is a float so that all counts share a program.
    """
    code_key, scene_key = jax.random.split(key)
    made, scene = _code(code_key, code, units, radius), _scene(scene_key, points)
    count, ghosts = jnp.ceil(points), coding.ghosts(made, scene).count
    found = coding.decode_several(made, coding.encode_several(made, scene), MOST + 1)
    misses = jnp.nanmin(made.box.distance(scene[:, None], found.points), -1)
    return {
        "ghosts": ghosts,
        "ghost_share": ghosts / jnp.maximum(count * (count - 1), 1),
        "decoded": (found.count == count) & ((misses < 0.5 / LINES).sum() == count),
        "error": jnp.nanmean(misses),
    }
