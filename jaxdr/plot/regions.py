"""Regions of the plane, as a figure or behind a slider."""

import dataclasses
import importlib.resources
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from matplotlib import colors
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection

from jaxdr.core import ArrayLike, InputError, checks
from jaxdr.geometry import hyperplanes, inputs, regions
from jaxdr.plot.look import COLOURS, axes

__all__ = ["draw", "features", "prototypes", "slider"]


MAX_SLIDER_UNITS = 48

_INK = "#30363D"
_TINTS = [
    colors.to_hex(tuple(1 - strength * (1 - np.array(colors.to_rgb(colour)))))
    for colour in COLOURS[:6]
    for strength in (0.2, 0.4, 0.6)
]


@dataclasses.dataclass(frozen=True, repr=False)
class Page:
    """HTML that needs no other file. A notebook shows it, and `save` writes it."""

    html: str

    def _repr_html_(self) -> str:
        return self.html

    def save(self, path: str | Path) -> None:
        """Write it as a page for a browser."""
        head = '<!doctype html>\n<meta charset="utf-8">\n<title>Regions</title>\n'
        Path(path).write_text(head + self.html, encoding="utf-8")


def draw(found: regions.Regions, *, ax: Axes | None = None) -> Axes:
    """Colour the regions of two inputs within a box. The title gives their number."""
    polygons, ax = found.polygons(), axes(ax)
    width = float(np.clip(8 / len(found) ** 0.5, 0.1, 0.9))
    ax.add_collection(PolyCollection(polygons, fc=_colours(found), ec=_INK, linewidths=width))
    (left, bottom), (right, top) = _ends(found)
    ax.set(xlim=(left, right), ylim=(bottom, top), xlabel="input 1", ylabel="input 2")
    ax.set(title=_counted(found), box_aspect=1)
    ax.grid(False)
    return ax


def features(
    weights: ArrayLike, biases: ArrayLike = 0.0, *, box: ArrayLike = (-1, 1), ax: Axes | None = None
) -> Axes:
    """Draw the regions of threshold features, with an arrow to the side on which each is on."""
    found = regions.of_hyperplanes(weights, biases, box=box)
    ax = draw(found, ax=ax)
    for tail, head in _arrows(found, *inputs.affine(weights, biases)):
        ax.annotate("", head, tail, arrowprops={"arrowstyle": "->", "shrinkA": 0, "color": _INK})
    return ax


def prototypes(points: ArrayLike, *, box: ArrayLike = (-1, 1), ax: Axes | None = None) -> Axes:
    """Draw prototypes, and the region that is nearest to each."""
    ax = draw(regions.of_prototypes(points, box=box), ax=ax)
    ax.plot(*np.transpose(points), "o", color=_INK)
    return ax


def slider(
    weights: ArrayLike,
    biases: ArrayLike,
    points: ArrayLike,
    *,
    box: ArrayLike = (-1, 1),
    start: int = 6,
) -> Page:
    """The first n threshold features beside the first n prototypes, with a slider for n.

    Pointing at a region shows its code. Only regions within the box are counted.

    Args:
        weights: A row of two weights for each feature.
        biases: One for each feature.
        points: A prototype for each feature.
        box: `(low, high)`, the part of the plane to show.
        start: Where the slider stands at first.
    """
    rounding = hyperplanes.rounding_of(weights, biases)
    weights, biases = inputs.affine(weights, biases)
    points = inputs.real("points", points, "units", "inputs")
    if points.shape != weights.shape:
        raise InputError(f"points must have the weights' shape {weights.shape}, not {points.shape}")
    frames = []
    for n in range(1, checks.count("the number of units", len(points), most=MAX_SLIDER_UNITS) + 1):
        cut = regions.of_hyperplanes(weights[:n], biases[:n], box=box, rounding=rounding)
        near, most = regions.of_prototypes(points[:n], box=box), hyperplanes.general_position(n, 2)
        distributed = f"Threshold features: {_counted(cut)}, of at most {most}"
        frames.append(
            [
                _panel(distributed, cut, arrows=_arrows(cut, weights[:n], biases[:n])),
                _panel(f"Prototypes: {_counted(near)}", near, dots=points[:n]),
            ]
        )
    template = importlib.resources.files("jaxdr.plot").joinpath("slider.html").read_text("utf-8")
    start = min(checks.count("start", start), len(frames))
    return Page(jinja2.Template(template, autoescape=True).render(frames=frames, start=start))


def _panel(
    title: str, found: regions.Regions, arrows: Any = (), dots: Any = ()
) -> Mapping[str, Any]:
    polygons, (low, high) = found.polygons(), _ends(found)

    def placed(points: Any) -> list:
        x, y = (1000 * (np.reshape(points, (-1, 2)) - low) / (high - low)).T
        return np.column_stack([x, 1000 - y]).round(1).ravel().tolist()

    codes = ["".join("01"[on] for on in code) for code in found.codes.tolist()]
    shapes = zip(map(placed, polygons), _colours(found), codes, strict=True)
    marks = {"arrows": [*map(placed, arrows)], "dots": [*map(placed, dots)]}
    return {"title": title, "shapes": list(shapes), **marks}


def _arrows(found: regions.Regions, weights: np.ndarray, biases: np.ndarray) -> list[np.ndarray]:
    """For each line that crosses the box, the two ends of an arrow near the box's edge."""
    low, high = _ends(found)
    centre, half, arrows = (low + high) / 2, (high - low) / 2, []
    for normal, offset in zip(
        *hyperplanes.normalized(weights * half, weights @ centre + biases), strict=True
    ):
        if abs(offset) < 0.9:
            tail = -offset * normal + (0.81 - offset**2) ** 0.5 * np.array([-normal[1], normal[0]])
            arrows.append(centre + half * np.array([tail, tail + 0.1 * normal]))
    return arrows


def _colours(found: regions.Regions) -> list[str]:
    """Each unit that is on moves the colour along, so regions that differ in one unit differ."""
    steps = 1 + 7 * np.arange(found.codes.shape[1]) % (len(_TINTS) - 1)
    return [_TINTS[place] for place in found.codes @ steps % len(_TINTS)]


def _ends(found: regions.Regions) -> tuple[np.ndarray, np.ndarray]:
    return found.corners[:, :2].min(0), found.corners[:, :2].max(0)


def _counted(found: regions.Regions) -> str:
    return f"{len(found):,} region{'s' * (len(found) != 1)}"
