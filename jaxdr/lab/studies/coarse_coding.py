"""Larger zones make a more accurate code, until points come close or crowd."""

import dataclasses
import functools
import math
from collections.abc import Iterator
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
import xarray as xr
from jaxtyping import Array, PRNGKeyArray

from jaxdr import coding, plot
from jaxdr.lab.trials import SIZE, Count, NonNegative, study
from jaxdr.plot.coding import fields
from jaxdr.theory import coding as theory

Dims = Annotated[int, pydantic.Field(ge=1, le=6)]
Radius = Annotated[float, pydantic.Field(gt=0, lt=0.5)]


def _theory(dims: int, radius: float, zones: int, crowd: int) -> dict[str, float]:
    return {
        "predicted_accuracy": theory.accuracy(dims, radius, zones),
        "predicted_crowded": theory.crowded_accuracy(dims, radius, zones, crowd),
        "predicted_resolution": theory.resolution(dims, radius),
    }


def _mean(results: xr.Dataset, metric: str, dims: int) -> xr.DataArray:
    """A metric against the radius."""
    return results[metric].sel(dims=dims).mean("trial").sortby("radius")


def _exponent(metric: str, dims: int, results: xr.Dataset) -> float:
    """The slope on logarithmic axes. The error of a count's logarithm is 1 / √count."""
    counts = _mean(results, "accuracy", dims)
    values = _mean(results, metric, dims).where(counts > 0).dropna("radius")
    if values.ndim != 1 or len(values) < 2:
        return math.nan
    weights = np.sqrt((counts * values["radius"]).values)
    return np.polyfit(np.log(values["radius"]), np.log(values), 1, w=weights)[0]


def _constant(dims: int, results: xr.Dataset) -> float:
    """Accuracy over ρ r^(k-1), at the radius where that is furthest from the theory."""
    ratios = _mean(results, "accuracy", dims) / results["predicted_accuracy"].sel(dims=dims)
    return ratios.values.flat[abs(ratios.values - 1).argmax()] * theory.accuracy(dims, 1, 1)


def _zones_exponent(results: xr.Dataset) -> float:
    return math.log(results["accuracy"].sum() / results["accuracy_of_a_quarter"].sum(), 4)


def _resolution_exponent(results: xr.Dataset) -> float:
    """From a radius of a third on, two points share zones round the back of the box as well."""
    return _exponent("resolution", 2, results.sortby("radius").sel(radius=slice(1 / 3)))


def _best_radius(results: xr.Dataset) -> float:
    crowded = _mean(results, "crowded", 2)
    return float(crowded.idxmax("radius")) if crowded.ndim == 1 else math.nan


def _draw(results: Any) -> Iterator[tuple[str, Any]]:
    figure, axes = plot.panels(2)
    for ax, radius in zip(axes, (0.08, 0.25), strict=True):
        code = coding.zones(jax.random.key(0), 150, radius, periodic=True)
        fields(code, [0.5, 0.5], ax=ax).set_title(f"150 zones of radius {radius}")
    plot.legend(figure)
    yield "The zones that one point turns on. Larger ones overlap in a smaller place.", figure


def _error(key: PRNGKeyArray, code: "coding.Zones", points: Array, noise: Any) -> Array:
    """The mean distance of decoded points. Where no zone is on, the guess is the middle."""
    activity = coding.encode(code, points)
    if code.graded:
        activity += noise * jax.random.normal(key, activity.shape)
    guesses = jnp.nan_to_num(coding.decode(code, activity).point, nan=0.5)
    return code.box.distance(guesses, points).mean()


@study(
    ranges=dict.fromkeys(["hard_error", "graded_error", "resolution"], SIZE),
    theory=_theory,
    findings={
        **{f"exponent_{k}": functools.partial(_exponent, "accuracy", k) for k in range(1, 7)},
        **{f"constant_{k}": functools.partial(_constant, k) for k in (2, 3)},
        "exponent_in_zones": _zones_exponent,
        "error_exponent_3": functools.partial(_exponent, "hard_error", 3),
        "resolution_exponent_2": _resolution_exponent,
        "best_radius_2": _best_radius,
    },
    draw=_draw,
)
def trial(
    key: PRNGKeyArray,
    dims: Dims,
    radius: Radius,
    zones: Annotated[int, pydantic.Field(ge=4, le=2**24)] = 4000,
    crowd: Annotated[int, pydantic.Field(ge=2, lt=2**31)] = 6,
    noise: NonNegative = 0.1,
    walks: Count = 32,
    decoded: Annotated[int, pydantic.Field(ge=0, lt=2**31)] = 8,
) -> dict[str, Array]:
    """Walk through random zones in a periodic unit box, alone and in a crowd, and decode points.

    `noise` is added to the activities of graded zones only.
    """
    zones_key, walk_key, point_key, noise_key = jax.random.split(key, 4)
    code = coding.zones(zones_key, zones, radius, dims, periodic=True)
    quarter = dataclasses.replace(code, places=code.places[:, : zones // 4])
    points = jax.random.uniform(point_key, (decoded, dims))
    graded = dataclasses.replace(code, profile=coding.gaussian)
    return {
        "accuracy": coding.accuracy(walk_key, code, walks=walks),
        "accuracy_of_a_quarter": coding.accuracy(walk_key, quarter, walks=walks),
        "crowded": coding.accuracy(walk_key, code, others=crowd - 1, walks=walks),
        "resolution": coding.resolution(walk_key, code, walks=walks),
        **{
            name: _error(noise_key, each, points, noise) if decoded else jnp.array(jnp.nan)
            for name, each in (("hard_error", code), ("graded_error", graded))
        },
    }
