"""The size that one layer needs to do what a deep model does, in four families of models."""

import json
from collections.abc import Iterator
from typing import Any

import xarray as xr
from jaxtyping import PRNGKeyArray

from jaxdr import plot
from jaxdr.core.names import choose
from jaxdr.geometry import folding, regions
from jaxdr.lab import statistics
from jaxdr.lab.studies._families import FAMILIES, Scores
from jaxdr.lab.trials import Count, study

# A panel's title, the names of its axes, and what "other" is in it.
_DIVERGENCE = "hidden units of the one machine", "divergence from the data (nats)", ""
_PANELS = {
    "folding": ("Rectifiers: folded plane", "layers of 4 units", "regions", "deep, random weights"),
    "sawtooth": ("Rectifiers: sawtooth", "layers of the deep network", "units needed", ""),
    "sum-product": ("Sum-product polynomial", "inputs", "units needed", ""),
    "parity": ("Sum-product: even parity", "bits", "units needed", ""),
    "parity-by-depth": ("Sum-product: parity of 256 bits", "product layers", "units used", ""),
    "circuit-2": ("Circuit of 2 channels", "patches", "channels needed", "shallow, to 0.1%"),
    "belief-bars": ("Belief networks: bars and stripes", *_DIVERGENCE),
    "belief-parity": ("Belief networks: even stripes", *_DIVERGENCE),
    "belief-digits": ("Belief networks: digits", *_DIVERGENCE),
}


def _draw(results: xr.Dataset) -> Iterator[tuple[str, Any]]:
    figure, axes = plot.panels(2)
    for ax, widths in zip(axes, ([4, 4, 4], [12]), strict=True):
        plot.regions.draw(regions.of_network(folding.folded(2, widths), box=(0, 1)), ax=ax)
        ax.set_title(f"{' + '.join(map(str, widths))} units: {ax.get_title()}")
    yield "Twelve units. Two layers fold the square, and the third cuts every fold at once.", figure

    table, fixed = statistics.summary(results), json.loads(results.attrs["params"])
    families = dict(list(table.assign(**fixed).groupby("family")))
    if shown := [family for family in _PANELS if family in families]:
        figure, axes = plot.panels(len(shown))
        for ax, family in zip(axes, shown, strict=True):
            _panel(ax, families[family], *_PANELS[family])
        yield "Deep and shallow models side by side. Belief networks have equal parameters.", figure


def _panel(ax: Any, rows: Any, title: str, x: str, y: str, other: str) -> None:
    for metric, name in {"deep": "deep", "shallow": "shallow", "other": other}.items():
        if metric in rows and rows[metric].notna().any():
            ax.plot(rows["size"], rows[metric], "o-", label=name)
            ax.fill_between(rows["size"], rows[f"{metric}_low"], rows[f"{metric}_high"], alpha=0.18)
    plot.log_axes(ax, y=y != _DIVERGENCE[1])
    ticks = [size for size in rows["size"] if size > rows["size"].max() / 20]
    ax.set(title=title, xlabel=x, ylabel=y, xticks=ticks)
    ax.legend()


def _least_growth(results: xr.Dataset) -> float:
    """The smallest factor by which one more node raises the rank of the spanning trees."""
    table = statistics.summary(results)
    ranks = table[table["family"] == "spanning-trees"].set_index("size")["other"]
    return (ranks / ranks.rename(lambda nodes: nodes + 1)).min()


@study(traceable=False, findings={"spanning_tree_growth": _least_growth}, draw=_draw)
def trial(key: PRNGKeyArray, family: str, size: Count) -> Scores:
    """What a family's `deep` and `shallow` models reach or need; docs/depth.md says which."""
    return {k: float(v) for k, v in choose("family", family, FAMILIES)(key, size).items()}
