"""How a resonator's factors converge."""

from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from jaxdr.core import InputError
from jaxdr.plot.look import COLOURS, axes


def trajectory(path: Any, factor: int = 0, *, ax: Axes | None = None) -> Axes:
    """Show the similarity of each item of one factor, sweep by sweep, and mark the answer.

    Args:
        path: What `resonator.trace` returns for one query.
        factor: Which factor to show.
        ax: Where to draw.
    """
    similarities = np.asarray(path.similarities[factor])
    if similarities.ndim != 2:
        raise InputError("the trajectory is of a batch of queries; trace one query to draw it")
    ax, steps = axes(ax), max(int(path.result.steps), 1)
    shown = similarities[:steps].T
    extent = (0.5, shown.shape[1] + 0.5, -0.5, len(shown) - 0.5)
    image = ax.imshow(
        shown, "RdBu_r", vmin=-1, vmax=1, aspect="auto", origin="lower", extent=extent,
        interpolation="nearest",
    )  # fmt: skip
    ax.figure.colorbar(image, ax=ax, label="similarity")
    answer = int(path.result.indices[factor])
    ax.plot(extent[1], answer, "<", color=COLOURS[6], clip_on=False, markersize=7)
    ax.set(xlabel="sweep", ylabel="item", title=f"factor {factor}: item {answer}")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(ticker.MaxNLocator(6, integer=True))
    ax.grid(False)
    return ax
