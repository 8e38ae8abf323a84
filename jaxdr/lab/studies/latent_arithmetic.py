"""Analogies in a code that was learned without labels, scored on combinations held out."""

import functools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import jax
import numpy as np
import pydantic
import xarray as xr
from jaxtyping import PRNGKeyArray
from scipy import stats
from sklearn import decomposition

from jaxdr import plot
from jaxdr.core import InputError, noise
from jaxdr.core.names import choose
from jaxdr.data import glyphs
from jaxdr.data.images import read_images
from jaxdr.geometry import combinations, directions, latents
from jaxdr.lab import statistics
from jaxdr.lab.trials import SIGNED, SIZE, Count, NonNegative, study

# Turn images into codes, and codes into images.
Coder = tuple[Callable[[Any], Any], Callable[[Any], Any]]

_LABELS = {
    "exact": "analogies that land on the target",
    "parallelism": "cosine between offsets",
    "best_unit": "variance explained, best unit",
    "best_turned_unit": "the same, after a random rotation",
}
_EPOCHS, _PAIRS, _HELD_OUT = 250, 8, 0.15
_SHIFTS = ((0, 0), (0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5))


@functools.cache
def _glyphs() -> tuple[np.ndarray, np.ndarray]:
    drawn = [glyphs.styled(shift=shift) for shift in _SHIFTS]
    return np.stack([images for images, _ in drawn]), drawn[0].factors


def _examples(folder: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Copies of some images, of which the first is scored, and the images' factors.

    They are glyphs at several shifts, or files whose names are their factors, such as red_car.png.
    """
    if folder is None:
        return _glyphs()
    names, images = read_images(folder)
    factors = [Path(name).stem.casefold().split("_") for name in names]
    if odd := [
        name for name, row in zip(names, factors, strict=True) if len(row) != len(factors[0])
    ]:
        raise InputError(
            f"{folder}: each name needs a part for each factor, as in red_car.png, but {odd[0]} "
            f"and {names[0]} differ in their number of parts"
        )
    return images[None], np.array(factors)


def _autoencoder(key: PRNGKeyArray, images: np.ndarray, **options: Any) -> Coder:
    model = latents.learn(key, images, **options).model
    return model.encode, model.decode


def _components(key: PRNGKeyArray, images: np.ndarray, units: int, **_: Any) -> Coder:
    model = decomposition.PCA(min(units, len(images), images[0].size), svd_solver="full")
    model.fit(_rows(images))
    return lambda x: model.transform(_rows(x)), model.inverse_transform


def _rows(images: Any) -> np.ndarray:
    return np.reshape(images, (len(images), -1))


CODES: dict[str, Callable[..., Coder]] = {
    "deep": _autoencoder,
    "linear": functools.partial(_autoencoder, hidden=(), rate=0.01),
    "principal-components": _components,
    "pixels": lambda *_, **__: (_rows, _rows),
}


def _low(values: xr.DataArray) -> float:
    """The low end of the 95% interval of a mean difference, which may have either sign."""
    return float(statistics.estimate(values.assign_attrs(range=SIGNED))["low"].min())


def _lead(metric: str, other: str) -> Callable[[xr.Dataset], float]:
    """How far the deep code is ahead of another, at least."""
    return lambda r: _low((r[metric].sel(code="deep") - r[metric].sel(code=other)).mean("factor"))


def _draw(results: xr.Dataset) -> Iterator[tuple[str, Any]]:
    fixed = json.loads(results.attrs["params"])
    # A report reads no file that a run folder names, so only the glyphs are pictured.
    own_images = "images" in fixed or "images" in results.coords
    if not own_images:
        yield from _one_model(jax.random.key(results.attrs["seed"]), fixed)
    figure, axes = plot.panels(len(_LABELS), columns=2)
    for ax, (metric, label) in zip(axes, _LABELS.items(), strict=True):
        table = statistics.table(statistics.estimate(results[metric]))
        if not own_images:
            table["factor"] = np.take(glyphs.FACTORS, table["factor"])
        varied = [name for name in table if name not in ("factor", "mean", "low", "high")]
        plot.bars(table, plot.Columns("factor", "mean", "low", "high"), varied, ax=ax)
        ax.set_ylabel(label)
    plot.legend(figure)
    yield "Each code, factor by factor.", figure


def _one_model(key: PRNGKeyArray, fixed: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    copies, factors = _glyphs()
    held = combinations.hold_out(key, factors, fixed.get("held_out", _HELD_OUT))
    options = {k: fixed[k] for k in ("units", "beta", "epochs") if k in fixed}
    options.setdefault("epochs", _EPOCHS)
    images, model = copies[0], latents.learn(key, np.concatenate(copies[:, ~held]), **options).model
    analogies = directions.analogies(key, factors, held, fixed.get("pairs", _PAIRS))
    figure, (ax,) = plot.panels()
    plot.latents.arithmetic(model, images, analogies, ax=ax)
    ax.set_xlabel(f"the factor that changes, from left to right: {', '.join(glyphs.FACTORS)}")
    figure.set_figheight(2.9)
    yield "Analogies of one model. Of the pairs a and b that are averaged, one is shown.", figure
    figure, (ax,) = plot.panels()
    plot.latents.units(model.encode(images), factors, glyphs.FACTORS, ax=ax)
    yield "What each unit of that model responds to.", figure


@study(
    gaussian=("exact", "all_exact", "parallelism", "best_unit", "best_turned_unit"),
    ranges={"error": SIZE, "alignment": SIGNED},
    methods=("code", "units", "beta", "epochs", "pairs"),
    files=("images",),
    traceable=False,
    axes=dict.fromkeys(_LABELS, ("factor",)),
    findings={
        "lead_over_pixels": _lead("exact", "pixels"),
        "lead_over_linear": _lead("exact", "linear"),
        "lead_over_components": _lead("exact", "principal-components"),
        "least_alignment": lambda r: _low(r["alignment"].sel(code="deep")),
        "parallelism_over_pixels": _lead("parallelism", "pixels"),
    },
    draw=_draw,
)
def trial(
    key: PRNGKeyArray,
    code: str = "deep",
    images: str | None = None,
    units: Count = 12,
    beta: NonNegative = 1.0,
    epochs: Count = _EPOCHS,
    pairs: Count = _PAIRS,
    held_out: Annotated[float, pydantic.Field(gt=0, lt=1)] = _HELD_OUT,
) -> dict[str, Any]:
    """An analogy is `exact` if, of all the images but its inputs, the target is nearest the answer.

    `error` is the answer's squared error over that of the image c, left as it is. `best_unit` is
    the largest share of a unit's variance that a factor explains, and `best_turned_unit` the same
    after a random rotation of the code. `alignment` is their mean difference.
    """
    copies, factors = _examples(images)
    held = combinations.hold_out(key, factors, held_out)
    analogies = directions.analogies(key, factors, held, pairs)
    learn = choose("code", code, CODES)
    encode, decode = learn(
        key, np.concatenate(copies[:, ~held]), units=units, beta=beta, epochs=epochs
    )
    codes, truth = np.asarray(encode(copies[0])), _rows(copies[0])
    answers = _rows(np.asarray(decode(analogies.solve(codes)))).clip(0, 1)
    exact = np.all(directions.retrieved(answers, truth, factors, analogies), axis=1)
    errors = [((x - truth[analogies.target]) ** 2).mean() for x in (answers, truth[analogies.c])]
    changed = analogies.factor == np.arange(factors.shape[1])[:, None]
    turn = stats.ortho_group.rvs(min(codes.shape[1], 512), random_state=noise.generator(key))
    best, turned = (
        directions.explained(x, factors).max(0) for x in (codes, codes[:, : len(turn)] @ turn)
    )
    return {
        "exact": [exact[rows].mean() if rows.any() else np.nan for rows in changed],
        "all_exact": exact.mean(),
        "error": errors[0] / errors[1],
        "parallelism": directions.parallelism(codes, factors),
        "best_unit": best,
        "best_turned_unit": turned,
        "alignment": (best - turned).mean(),
    }
