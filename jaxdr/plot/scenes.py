"""Scenes, how their factors converge, and trees."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import patheffects, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from jaxdr.core import ArrayLike, InputError
from jaxdr.core.names import choose
from jaxdr.plot.look import COLOURS, axes, style, text

_MOST_NAMES = 32
_MOST_ROWS = 8
_ORDER = ("template", "colour", "x", "y", "angle", "scale")
_UNITS = {"x": "x (pixels)", "y": "y (pixels)", "angle": "angle (degrees)"}


def scene(
    image: ArrayLike,
    objects: Any = None,
    names: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Show an image, and mark the position of each object.

    Args:
        image: Shape (height, width, channels).
        objects: The `Objects` of this one scene.
        names: The name of each template; by default its index.
        ax: Where to draw.
    """
    image, ax = np.clip(np.asarray(image), 0, 1), axes(ax)
    if image.ndim != 3:
        raise InputError(f"image must have shape (height, width, channels), not {image.shape}")
    ax.imshow(image if image.shape[-1] == 3 else image.mean(-1), "gray", vmin=0, vmax=1)
    ax.set(xlabel="x (pixels)", ylabel="y (pixels)")
    ax.grid(False)
    if objects is None:
        return ax
    outline = [patheffects.withStroke(linewidth=2.5, foreground="black")]
    fields = np.broadcast_arrays(objects.template, objects.x, objects.y, objects.present)
    for template, x, y, present in zip(*fields, strict=True):
        if present:
            ax.plot(x, y, "+", color=COLOURS[4], markersize=8, path_effects=outline)
            ax.annotate(
                text(names[template] if names else template), (x, y), (5, 5),
                textcoords="offset points", color=COLOURS[4], path_effects=outline,
            )  # fmt: skip
    return ax


def convergence(
    path: Any,
    factor: str,
    index: int = 0,
    names: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Show one factor's similarities, sweep by sweep, as shares of each sweep's largest.

    Args:
        path: What `scenes.trace` returns for one scene.
        factor: A key of its similarities.
        index: Which object.
        names: The name of each item.
        ax: Where to draw. A triangle marks the final answer.
    """
    similarities = np.asarray(choose("factor", factor, path.similarities))
    if similarities.ndim != 3:
        raise InputError("the trajectory is of a batch of scenes; trace one scene to draw it")
    if not 0 <= index < int(path.result.count):
        raise InputError(f"there is no object {index}: the scene has {int(path.result.count)}")
    ax, values = axes(ax), np.asarray(path.values[factor])
    order = np.flatnonzero(np.isfinite(values))
    order = order[values[order].argsort()]
    shown = similarities[index][:, order]
    shown = shown / np.maximum(np.abs(shown).max(1, keepdims=True), 1e-30)
    ax.pcolormesh(
        _edges(values[order]),
        np.arange(len(shown) + 1) + 0.5,
        shown,
        cmap="RdBu_r",
        vmin=-1,
        vmax=1,
    )
    answer = getattr(path.result.objects, factor)[index]
    ax.plot(answer, len(shown) + 0.5, "^", color=COLOURS[6], clip_on=False, markersize=7)
    ax.set(xlabel=_UNITS.get(factor, factor), ylabel="sweep", ylim=(len(shown) + 0.5, 0.5))
    ax.yaxis.set_major_locator(ticker.MaxNLocator(5, integer=True))
    if names and len(names) <= _MOST_NAMES:
        turn = 90 if max(map(len, names)) > 2 else 0
        ax.set_xticks(range(len(names)), map(text, names), fontsize=8, rotation=turn)
    ax.grid(False)
    return ax


def overview(
    image: ArrayLike,
    path: Any,
    templates: Sequence[str] | None = None,
    colours: Sequence[str] | None = None,
) -> Figure:
    """A scene beside a row of converging factors for each of its first eight objects."""
    factors = [factor for factor in _ORDER if factor in path.similarities]
    rows = min(int(path.result.count), _MOST_ROWS)
    widths = [3.6, 3.2, *[1.7] * (len(factors) - 1)]
    with style():
        figure = Figure(figsize=(sum(widths) + 1, max(1.7 * rows + 0.4, 3.6)), layout="constrained")
        grid = figure.add_gridspec(max(rows, 1), len(widths), width_ratios=widths)
        scene(image, path.result.objects, templates, ax=figure.add_subplot(grid[:, 0]))
        for row in range(rows):
            for column, factor in enumerate(factors, 1):
                names = {"template": templates, "colour": colours}.get(factor)
                ax = convergence(path, factor, row, names, ax=figure.add_subplot(grid[row, column]))
                ax.set(ylabel=f"object {row}\nsweep" if column == 1 else "")
        if rows:
            label = "similarity / the sweep's largest"
            figure.colorbar(ax.collections[0], ax=figure.axes[1:], label=label, aspect=30)
    return figure


def tree(leaves: Mapping[tuple[int, ...], Any], *, ax: Axes | None = None) -> Axes:
    """Draw a tree from the label at each of its paths, as `Tree.as_dict` gives them."""
    ax, paths = axes(ax), sorted(leaves)
    below: dict[tuple[int, ...], list[int]] = {}
    for place, path in enumerate(paths):
        for length in range(len(path) + 1):
            below.setdefault(path[:length], []).append(place)
    for node in filter(None, below):
        ends = np.mean(below[node[:-1]]), np.mean(below[node])
        ax.plot(ends, (len(node) - 1, len(node)), color=COLOURS[7])
    box = {"boxstyle": "round", "facecolor": "white", "edgecolor": COLOURS[0]}
    for path in paths:
        label = text(leaves[path])
        ax.text(float(np.mean(below[path])), len(path), label, ha="center", va="center", bbox=box)
    depth = max(map(len, paths), default=0)
    ax.set(ylabel="depth", xticks=[], xlim=(-0.7, len(paths) - 0.3), ylim=(depth + 0.5, -0.3))
    ax.yaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    ax.spines["bottom"].set_visible(False)
    return ax


def _edges(centres: np.ndarray) -> np.ndarray:
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    padded = np.concatenate(
        [[2 * centres[0] - centres[1]], centres, [2 * centres[-1] - centres[-2]]]
    )
    return (padded[1:] + padded[:-1]) / 2
