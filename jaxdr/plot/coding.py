"""The units that some points turn on."""

import itertools
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.colors import to_rgba
from matplotlib.patches import Ellipse, Patch, Rectangle

from jaxdr import coding
from jaxdr.core import ArrayLike, InputError
from jaxdr.plot.look import COLOURS, axes


def fields(code: "coding.Code", points: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw a point or several in the plane, the fields of their active units, and any ghosts.

    A graded zone is drawn if its activity is a half or more.
    """
    points = np.atleast_2d(points)
    if code.box.dims != 2 or points.ndim != 2:
        raise InputError("fields draws one scene of points, with a code of two dimensions")
    ax, (low, high) = axes(ax), np.array([code.box.low, code.box.high])
    active = np.flatnonzero(np.asarray(coding.encode_several(code, points)) >= 0.5)
    shapes = _zones(code, active) if isinstance(code, coding.Zones) else _boxes(code, active)  # type: ignore[arg-type]
    fill = to_rgba(COLOURS[0], min(0.25, len(points) / max(len(active), 1)))
    look: dict[str, Any] = {"facecolor": fill, "edgecolor": to_rgba(COLOURS[0], 0.6)}
    ax.add_collection(PatchCollection(shapes, linewidth=0.5, **look))
    entries: dict[str, Any] = {"field of an active unit": Patch(**look)}
    (entries["point"],) = ax.plot(*points.T, "o", color="k")
    if not code.graded and (ghosts := coding.ghosts(code, points)).count:
        false = np.asarray(ghosts.points)[np.asarray(ghosts.seen)]
        (entries["ghost"],) = ax.plot(*false.T, "X", color=COLOURS[1], markersize=7)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), xlabel="x", ylabel="y")
    ax.set_box_aspect(1)
    ax.grid(False)
    ax.legend(entries.values(), entries, loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _zones(code: "coding.Zones", active: np.ndarray) -> list[Patch]:
    turns = itertools.product(*[(-1, 0, 1) if wraps else (0,) for wraps in code.box.periodic])
    shifts = np.array(list(turns)) * np.asarray(code.box.sides)
    centres = (np.asarray(code.centres)[active, None] + shifts).reshape(-1, 2)
    return [Ellipse(centre, *(2 * np.asarray(code.radius))) for centre in centres]


def _boxes(code: "coding.Grid", active: np.ndarray) -> list[Patch]:
    low, sides, grain = map(np.asarray, (code.box.low, code.box.sides, code.grain))
    pairs = np.stack(np.divmod(active, code.bins), -1)
    if code.groups == 1:
        return [Rectangle(low + pair * grain, *grain) for pair in pairs]
    across = np.eye(2, dtype=bool)
    return [
        Rectangle(low + across[dim] * place * grain, *np.where(across[dim], grain, sides))
        for dim, place in pairs
    ]
