"""How many objects of random scenes of letters are found, with a fresh code in every trial."""

from collections.abc import Iterator
from typing import Annotated, Any

import jax
import numpy as np
import pandas as pd
import pydantic
import xarray as xr
from jaxtyping import Array, PRNGKeyArray

from jaxdr import plot
from jaxdr.data import glyphs
from jaxdr.lab import statistics
from jaxdr.lab.trials import Count, NonNegative, study
from jaxdr.resonator import scenes as library

_OVERLAPS = np.array([0, 0.01, 0.1, 0.2, 0.3, 0.45, 0.6, 1.01])
_FEWEST = 10


def _against_overlap(results: xr.Dataset) -> Iterator[tuple[str, Any]]:
    """Pool the upright objects of all cells that differ only in their number of objects."""
    rows = statistics.table(results[["recovered", "overlap"]]).dropna(subset="overlap")
    rows = rows[rows.get("max_angle", 0 * rows.overlap) == 0]
    rows = rows[rows.get("max_scale", 0 * rows.overlap + 1) == 1]
    if rows.empty:
        return
    rows = rows.assign(bin=np.digitize(rows.overlap, _OVERLAPS), all="all")
    line = "method" if "method" in rows else "all"
    groups = [*rows.groupby("noise")][::2][:2] if "noise" in rows else [(None, rows)]
    figure, axes = plot.panels(len(groups), share=True)
    for ax, (noise, part) in zip(axes, groups, strict=True):
        points = []
        for (name, _), objects in part.groupby([line, "bin"], sort=False):
            if len(objects) < min(_FEWEST, len(part) // 20):
                continue
            right = xr.DataArray(objects.recovered.to_numpy(float), dims="trial")
            found = statistics.estimate(right)
            values = {key: float(value) for key, value in found.items()}
            points.append({line: name, "overlap": objects.overlap.mean(), **values})
        table = pd.DataFrame(points)
        plot.curves(table, plot.Columns("overlap", "mean", "low", "high"), dash=line, ax=ax)
        ax.set(xlabel="share of the object's ink on other objects", ylabel="objects right")
        ax.set_title("" if noise is None else plot.describe({"noise": noise}))
    plot.legend(figure)
    yield (
        "Objects right, by how much of their ink lies on others. Rare overlaps are left out.",
        figure,
    )


@study(
    methods=("method", "patience"),
    static=("max_angle", "max_scale"),
    axes={
        "recovered": ("scene", "object"),
        "overlap": ("scene", "object"),
        "counted": ("scene",),
        "searches": ("scene",),
    },
    samples=("scene", "object"),
    draw=_against_overlap,
)
def trial(
    key: PRNGKeyArray,
    dim: Count = 20_000,
    objects: Annotated[int, pydantic.Field(ge=1, le=100)] = 3,
    noise: NonNegative = 0.0,
    max_angle: NonNegative = 0.0,
    max_scale: NonNegative = 1.0,
    method: str = "resonator",
    patience: int = 2,
    scenes: Count = 25,
) -> dict[str, Array]:
    """Factorize scenes with Gaussian `noise` on each pixel, not told how many objects they hold."""
    code_key, object_key, noise_key, search_key = jax.random.split(key, 4)
    model = library.model(
        code_key, glyphs.letters(), dim=dim, max_angle=max_angle, max_scale=max_scale
    )
    truth = library.random_objects(object_key, model, (scenes, objects))
    images = library.render(model, truth)
    vectors = library.encode(model, images + noise * jax.random.normal(noise_key, images.shape))
    found = library.factorize(
        search_key,
        model,
        vectors,
        method=method,
        patience=patience,
        max_objects=max(objects + 4, 10),
    )
    return {
        "recovered": library.recovered(model, truth, found.objects),
        "counted": found.count == objects,
        "searches": found.steps,
        "overlap": library.overlap(model, truth),
    }
