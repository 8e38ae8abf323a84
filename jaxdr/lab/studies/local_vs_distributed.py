"""Learners of equal size name the factors of combinations that they never saw together."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic
import xarray as xr
from jaxtyping import PRNGKeyArray
from sklearn import decomposition

from jaxdr import plot
from jaxdr._batching import one_thread
from jaxdr.core import InputError, noise
from jaxdr.core.names import choose
from jaxdr.data import glyphs
from jaxdr.data.labelled import read_labelled
from jaxdr.geometry import combinations, learners
from jaxdr.geometry.combinations import Examples
from jaxdr.lab import statistics
from jaxdr.lab.trials import Count, study

_DRAWN = 3000
_TESTED = 400


@functools.cache
def _shifted_glyphs() -> Examples:
    steps = (-0.25, 0, 0.25)
    drawn = [glyphs.styled(side=16, shift=(x, y)) for x in steps for y in steps]
    images, factors = map(np.concatenate, zip(*drawn, strict=True))
    return Examples(images.reshape(len(images), -1), factors)


TASKS = {
    "half-spaces": lambda key: combinations.half_spaces(key, _DRAWN),
    "phrases": lambda key: combinations.phrases(key, _DRAWN),
    "glyphs": lambda key: _shifted_glyphs(),
}


def _read(data: str, label: str | int | None, **layout: Any) -> Examples:
    """A table in which a label is the values of the factors, with spaces between them."""
    features, labels, _ = read_labelled(Path(data), label, **layout)
    factors = [text.split() for text in labels]
    if odd := [row for row in factors if len(row) != len(factors[0])]:
        raise InputError(
            f"{data}: each label needs a word for each factor, but {' '.join(odd[0])!r} and "
            f"{labels[0]!r} differ in their number of words"
        )
    return Examples(features, np.array(factors))


def _scores(fitted: learners.Fitted, examples: Examples, seen: Any, unseen: Any) -> dict[str, Any]:
    (points, factors), tested, few = examples, np.append(seen, unseen), unseen[:100]
    on_seen, on_unseen = np.split(fitted.predict(points[tested]) == factors[tested], [len(seen)])
    return {
        "seen": on_seen.all(1).mean() if len(seen) else np.nan,
        "unseen": on_unseen.all(1).mean(),
        "unseen_factors": on_unseen.mean(),
        "similarity": combinations.similarity(fitted.code(points[few]), factors[few]),
    }


def _draw(results: xr.Dataset) -> Iterator[tuple[str, Any]]:
    table, fixed = statistics.summary(results), json.loads(results.attrs["params"])
    table = table.assign(**{k: fixed[k] for k in ("task", "learner", "budget") if k in fixed})
    tasks = table.groupby("task", sort=False)
    for metric, name in {"unseen": "never seen", "seen": "seen in training"}.items():
        figure, axes = plot.panels(tasks.ngroups, share=True)
        for ax, (task, rows) in zip(axes, tasks, strict=True):
            plot.bars(rows, plot.Columns("learner", metric), ["budget"], ax=ax)
            ax.set(title=plot.text(task), xlabel="", ylim=(0, 1.35), yticks=np.linspace(0, 1, 5))
            ax.set_ylabel("examples with every factor right")
            ax.tick_params("x", rotation=50)
        figure.set_figheight(4.6)
        yield f"New examples of combinations {name}. The budget counts parameters.", figure


@study(
    gaussian=("seen", "unseen", "unseen_factors", "similarity", "budget_used"),
    methods=("learner", "budget"),
    files=("data",),
    traceable=False,
    draw=_draw,
)
def trial(
    key: PRNGKeyArray,
    learner: str = "distributed",
    budget: Count = 1000,
    task: str = "half-spaces",
    data: str | None = None,
    label: str | int | None = None,
    examples: Annotated[int, pydantic.Field(ge=4)] = 600,
    components: Count = 32,
    held_out: Annotated[float, pydantic.Field(gt=0, lt=1)] = 0.25,
    variable: str | None = None,
    header: bool | None = None,
    index: bool | None = None,
) -> dict[str, Any]:
    """Score new examples of the combinations that were `seen` in training, and `unseen` ones.

    An example is right if all its factors are. Inputs are cut down to at most `components`
    principal components of the training examples. `data` takes the place of `task`;
    `label` and the last three parameters say how to read it, as for `read_labelled`.
    """
    if data is None:
        points, factors = choose("task", task, TASKS)(key)
    else:
        points, factors = _read(data, label, variable=variable, header=header, index=index)
    order = noise.generator(key).permutation(len(points))
    points, factors = points[order], factors[order]
    held, number = combinations.hold_out(key, factors, held_out), combinations.numbers(factors)
    taught, spare = np.split(np.flatnonzero(~held), [min(examples, round(0.8 * (~held).sum()))])
    seen, unseen = spare[np.isin(number[spare], number[taught])], np.flatnonzero(held)
    # These problems are too small for the threads of BLAS and OpenMP, which would only spin.
    with one_thread(None):
        if points.shape[1] > components:
            axes = decomposition.PCA(min(components, len(taught)), svd_solver="covariance_eigh")
            points = axes.fit(points[taught]).transform(points)
        fitted = learners.fit(key, learner, points[taught], factors[taught], budget)
        scores = _scores(fitted, Examples(points, factors), seen[:_TESTED], unseen[:_TESTED])
    return scores | {"budget_used": fitted.parameters / budget}
