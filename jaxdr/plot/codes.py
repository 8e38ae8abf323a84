"""Learned codes: how they cluster, and what single units say."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.cluster import hierarchy

from jaxdr.core import ArrayLike, InputError
from jaxdr.networks import raam
from jaxdr.plot.look import COLOURS, axes, text

_GREY = "#565E67"
_INCHES_FOR_A_LABEL = 0.15


def dendrogram(
    codes: ArrayLike,
    labels: Sequence[str],
    groups: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the average-linkage clustering of some codes.

    Args:
        codes: A row for each item. Rows of NaN, as of words that never occurred, are left out.
        labels: The name of each item.
        groups: A class for each item, which colours its label.
        ax: Where to draw; by default a figure tall enough for the labels.
    """
    codes, labels, groups = _known(codes, labels, groups)
    if ax is None:
        ax = axes()
        ax.figure.set_figheight(max(3.8, 1 + _INCHES_FOR_A_LABEL * len(labels)))  # type: ignore[union-attr]
    drawn = hierarchy.dendrogram(
        raam.cluster(codes), labels=labels, orientation="right", ax=ax,
        link_color_func=lambda _: _GREY, leaf_font_size=8, leaf_rotation=0,
    )  # fmt: skip
    ax.collections[-1].set_linewidth(1)
    ax.grid(False, axis="y")
    ax.set_xlabel("mean distance between clusters")
    _colour_labels(ax, [groups[leaf] for leaf in drawn["leaves"]])
    return ax


def unit_activity(
    codes: ArrayLike,
    labels: Sequence[str],
    separation: raam.Separation,
    groups: Sequence[str] | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw each item's activity of the unit that `raam.best_unit` found, and its threshold."""
    codes, labels, groups = _known(codes, labels, groups)
    ax, activity = axes(ax), codes[:, int(separation.unit)]
    order = np.argsort(activity)
    colours = _colours(groups)
    ax.scatter(activity[order], range(len(order)), c=[colours[groups[i]] for i in order], s=18)
    ax.axvline(float(separation.threshold), color=_GREY, linestyle=":")
    ax.set_yticks(range(len(order)), [labels[i] for i in order], fontsize=8)
    ax.set_xlabel(f"activity of unit {int(separation.unit)} (dotted: threshold)")
    _colour_labels(ax, [groups[i] for i in order])
    return ax


def _known(
    codes: Any, labels: Sequence[str], groups: Sequence[str] | None
) -> tuple[np.ndarray, list[str], list[str]]:
    codes = np.asarray(codes, float)
    groups = [""] * len(labels) if groups is None else groups
    if codes.ndim != 2 or not len(codes) == len(labels) == len(groups):
        raise InputError(
            f"codes of shape {codes.shape} need a row for each of {len(labels)} labels "
            f"and {len(groups)} groups"
        )
    rows = np.flatnonzero(~np.isnan(codes).all(1)).tolist()
    return codes[rows], [text(labels[i]) for i in rows], [text(groups[i]) for i in rows]


def _colours(groups: Sequence[str]) -> dict[str, str]:
    names = sorted(set(groups))
    return {name: COLOURS[i % len(COLOURS)] if name else "k" for i, name in enumerate(names)}


def _colour_labels(ax: Axes, groups: Sequence[str]) -> None:
    colours = _colours(groups)
    for label, group in zip(ax.get_yticklabels(), groups, strict=True):
        label.set_color(colours[group])
    if named := {name: colour for name, colour in colours.items() if name}:
        marks = [Line2D([], [], color=c, marker="s", linestyle="") for c in named.values()]
        ax.legend(marks, named, loc="lower right")
