"""A tree RAAM on seven parse trees: what it recalls, and which other phrases it can hold."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from jaxtyping import Array, PRNGKeyArray
from matplotlib.figure import Figure

from jaxdr import plot
from jaxdr.data import corpora
from jaxdr.lab.studies import _raam
from jaxdr.lab.trials import Count, study
from jaxdr.networks import raam
from jaxdr.networks.raam import forest
from jaxdr.plot import codes as plot_codes


def _subtrees(tree: forest.Tree | str) -> list[forest.Tree]:
    return [] if isinstance(tree, str) else [tree, *(t for part in tree for t in _subtrees(part))]


def _phrases(trees: list[forest.Tree]) -> list[str]:
    return list(dict.fromkeys(forest.write(t) for tree in trees for t in _subtrees(tree)))


TAUGHT = raam.trees(corpora.POLLACK_TREES)
PARTS = _phrases([tree for _, tree in forest.parse("\n".join(corpora.POLLACK_TREES))])
NEW = [phrase for phrase in _phrases(corpora.PHRASES.trees(depth=4)) if phrase not in PARTS]
KINDS = {
    "noun phrase": "NP",
    "verb phrase": "VP",
    "prepositional phrase": "PP",
    "adjective phrase": "AP",
    "sentence": "S",
}


def _draw(results: xr.Dataset) -> Iterator[tuple[str, Figure]]:
    cells = _raam.cells(results)
    figure, (ax,) = plot.panels()
    measures = {"training": "the seven trees", "parts": "their subtrees", "new": "new phrases"}
    rows = [
        (label, plot.describe({k: cell[k].item() for k in ("set_up", "hidden")}), cell[metric])
        for metric, label in measures.items()
        for cell in cells
    ]
    _raam.spread(ax, rows, {})
    plot.legend(figure)
    yield "Trees that come back exactly from their codes, a dot for each seed.", figure

    kinds = {
        forest.write(tree): kind
        for kind, symbol in KINDS.items()
        for tree in corpora.PHRASES.trees(depth=5, start=symbol)
    }
    figure, (ax,) = plot.panels()
    codes = cells[0]["codes"].isel(trial=0).dropna("unit")
    plot_codes.dendrogram(codes, PARTS, [kinds[part] for part in PARTS], ax=ax)
    plot.legend(figure)
    yield f"The codes of the subtrees ({cells[0]['set_up'].item()}, first seed).", figure


@study(
    methods=("set_up", "epochs"),
    axes={"training": ("tree",), "parts": ("part",), "new": ("phrase",), "codes": ("part", "unit")},
    labels={"tree": corpora.POLLACK_TREES, "part": PARTS, "phrase": NEW},
    samples=("tree", "part", "phrase"),
    batch_size=10,
    draw=_draw,
)
def trial(
    key: PRNGKeyArray, hidden: Count = 10, set_up: _raam.SetUp = "default", epochs: Count = 2000
) -> dict[str, Array]:
    """Train on the seven trees. New phrases are the grammar's others, up to four levels deep."""
    model = raam.train(key, TAUGHT, hidden, epochs=epochs, **_raam.SET_UPS[set_up]).model
    tested = model.read(PARTS + NEW)
    codes = raam.encode(model, tested)
    right = raam.matches(model, codes, tested, confidence=_raam.CONFIDENCE)
    return {
        "training": right[np.array([PARTS.index(tree) for tree in corpora.POLLACK_TREES])],
        "parts": right[: len(PARTS)],
        "new": right[len(PARTS) :],
        "codes": codes[: len(PARTS)],
    }
