"""Figures of associative memories: pictures before and after, energies, and phases."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import patheffects, ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from jaxdr.core import InputError
from jaxdr.plot.look import COLOURS, axes, text
from jaxdr.theory import hopfield as theory

_MAX_LANDSCAPE_UNITS = 12
_MOST_NAMED = 16
_OUTLINE = [patheffects.withStroke(linewidth=3.5, foreground="white")]


def pictures(
    rows: Mapping[str, Any],
    shape: tuple[int, int],
    captions: Sequence[str] = (),
    *,
    ax: Axes | None = None,
) -> Axes:
    """Show rows of states as images, such as cues above what was recalled from them.

    Args:
        rows: The states of each row, by its name. -1 is black, +1 white and 0 grey.
        shape: The height and width of one image.
        captions: A text above each column.
        ax: Where to draw.
    """
    ax, (height, width) = axes(ax), shape
    gap, columns = max(1, max(shape) // 12), max(map(len, rows.values()))
    sheet = np.full((len(rows), height + gap, columns, width + gap), np.nan, np.float32)
    for row, (name, states) in zip(sheet, rows.items(), strict=True):
        if np.size(states) != len(states) * height * width:
            raise InputError(f"{name}: shape {np.shape(states)} is no row of {shape} images")
        row[:height, : len(states), :width] = np.reshape(states, (-1, *shape)).swapaxes(0, 1)
    sheet = np.pad(sheet.reshape(len(rows) * (height + gap), -1), (gap, 0), constant_values=np.nan)
    greys = mpl.colormaps["gray"].with_extremes(bad=COLOURS[5])
    ax.imshow(sheet, greys, vmin=-1, vmax=1, interpolation="nearest")
    ax.set_yticks(gap + (height - 1) / 2 + (height + gap) * np.arange(len(rows)), map(text, rows))
    centres = gap + (width - 1) / 2 + (width + gap) * np.arange(len(captions))
    ax.set_xticks(centres, map(text, captions), fontsize=8)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.spines[:].set_visible(False)
    ax.grid(False)
    return ax


def descent(path: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the energy, sweep by sweep, of each cue in what `hopfield.trace` returns."""
    ax, energy = axes(ax), np.asarray(path.energy)
    rows = energy.reshape(-1, energy.shape[-1])
    for values, steps in zip(rows, np.ravel(path.result.steps), strict=True):
        ax.plot(values[: steps + 1], "o-", color=COLOURS[0], alpha=max(0.2, len(rows) ** -0.5))
    return _against_sweeps(ax, "energy")


def overlaps(path: Any, *, ax: Axes | None = None) -> Axes:
    """Draw one cue's overlap with every stored pattern, sweep by sweep, and mark the strongest."""
    values = np.asarray(path.overlaps)
    if values.ndim != 2 or not values.size:
        raise InputError("trace one cue, in a network with stored patterns, to draw its overlaps")
    ax, values = axes(ax), values[: int(path.result.steps) + 1]
    best = int(np.abs(values[-1]).argmax())
    ax.plot(values, color=COLOURS[7], linewidth=0.8)
    ax.plot(values[:, best], "o-", color=COLOURS[1], label=f"pattern {best}")
    ax.legend()
    return _against_sweeps(ax, "overlap")


def landscape(found: Any, *, ax: Axes | None = None) -> Axes:
    """Draw every state of a small network at its energy, joined to the state one sweep later.

    Args:
        found: What `analysis.attractors` returns, for up to 12 units. Each basin gets a colour.
        ax: Where to draw.
    """
    units = found.states.shape[1]
    if units > _MAX_LANDSCAPE_UNITS:
        raise InputError(f"a landscape is drawn for {_MAX_LANDSCAPE_UNITS} units at most: {units}")
    roots = (found.states > 0) @ 2 ** np.arange(units)[::-1]
    points = np.stack([_places(found, roots), found.landscape], -1)
    ax, colours = axes(ax), np.array(COLOURS[:6])[found.basin % 6]
    ways = np.stack([points, points[found.successor]], 1)
    ax.add_collection(LineCollection(list(ways), colors=colours, linewidths=0.6, alpha=0.4))
    ax.scatter(points[:, 0], points[:, 1], s=8, c=colours, linewidths=0)
    ax.scatter(points[roots, 0], points[roots, 1], s=45, c=colours[roots], edgecolors="k", zorder=3)
    names = [
        "".join("●" if on else "○" for on in state > 0) + " (cycle)" * int(period > 1)
        for state, period in zip(found.states, found.periods, strict=True)
    ]
    named = len(roots) <= _MOST_NAMED
    ax.set_xticks(points[roots, 0][: len(roots) * named], names[: len(roots) * named])
    ax.tick_params("x", labelrotation=90, labelsize=8, labelfontfamily="monospace")
    ax.set(
        xlabel="states, by the attractor that they reach (● is a unit that is on)", ylabel="energy"
    )
    return ax


def phases(*, ax: Axes | None = None) -> Axes:
    """Draw the phase boundaries of Hebb's rule, by load and temperature, over what is on `ax`."""
    ax = axes(ax)
    fresh, right = not ax.has_data(), ax.get_xlim()[1] if ax.has_data() else 0.16
    temperatures, loads = np.linspace(0, 1, 41), np.linspace(0, right**0.5, 41) ** 2
    lines: dict[str, Any] = {
        "retrieval ends": ([*map(theory.critical_load, temperatures)], temperatures),
        "freezing ends": (loads, [*map(theory.glass_temperature, loads)]),
    }
    for (name, line), style in zip(lines.items(), ("-", "--"), strict=True):
        look: dict[str, Any] = {"color": COLOURS[1], "linestyle": style, "label": f"theory: {name}"}
        ax.plot(*line, scalex=fresh, scaley=fresh, path_effects=_OUTLINE, **look)
    ax.set(xlabel="load (patterns per unit)", ylabel="temperature")
    ax.legend()
    return ax


def _against_sweeps(ax: Axes, name: str) -> Axes:
    ax.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    ax.set(xlabel="sweep", ylabel=name)
    return ax


def _places(found: Any, roots: np.ndarray) -> np.ndarray:
    """A place for each state: amid those that flow into it, with the basins side by side."""
    children: list[list[int]] = [[] for _ in found.successor]
    for state in np.setdiff1d(np.arange(len(children)), roots):
        children[found.successor[state]].append(state)
    places, free = np.zeros(len(children)), 0.0
    for root in roots:
        # Each state is visited twice, before and after its children.
        pending: list[tuple[int, float | None]] = [(root, None)]
        while pending:
            state, left = pending.pop()
            if left is None:
                pending += [(state, free), *((child, None) for child in children[state])]
                free += 1
            else:
                places[state] = (left + free) / 2
        free += len(children) / 40
    return places
