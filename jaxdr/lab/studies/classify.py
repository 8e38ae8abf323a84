"""Accuracy of the learners on scikit-learn's digits, or on a file of features and labels."""

import functools
from pathlib import Path
from typing import Annotated, Any

import jax
import numpy as np
import pydantic
from jaxtyping import PRNGKeyArray
from sklearn import datasets, pipeline, preprocessing, svm

from jaxdr.core import InputError
from jaxdr.data.files import checksum
from jaxdr.data.labelled import read_labelled
from jaxdr.estimators import HDClassifier
from jaxdr.lab.trials import SIGNED, Count, study


@study(
    gaussian=("accuracy", "svm"),
    ranges={"lead_over_svm": SIGNED},
    methods=("dim", "learner", "encoder"),
    files=("data",),
    traceable=False,
)
def trial(
    key: PRNGKeyArray,
    dim: Count,
    learner: str = "ridge",
    encoder: str = "fourier",
    data: str | None = None,
    label: str | int | None = None,
    held_out: Annotated[float, pydantic.Field(gt=0, lt=1)] = 0.25,
    variable: str | None = None,
    header: bool | None = None,
    index: bool | None = None,
    transpose: bool | None = None,
) -> dict[str, float]:
    """Learn from a random part of the rows and score on the rest, beside a kernel machine.

    `label` and the last four parameters say how to read `data`, as for `read_labelled`.
    """
    seed = int(jax.random.randint(key, (), 0, 2**31 - 1))
    source = data, data and checksum(Path(data)), label, variable, header, index, bool(transpose)
    train, test = _split(source, seed, float(held_out))
    model = HDClassifier(dim, encoder=encoder, learner=learner, random_state=seed)
    accuracy, reference = model.fit(*train).score(*test), _reference(source, seed, float(held_out))
    return {"accuracy": accuracy, "svm": reference, "lead_over_svm": accuracy - reference}


@functools.lru_cache(1)
def _examples(data: str | None, contents: str | None, *how: Any) -> tuple[np.ndarray, np.ndarray]:
    """Kept for one file while the checksum of its `contents` stays the same."""
    if data is None:
        return datasets.load_digits(return_X_y=True)
    label, variable, header, index, transpose = how
    features, labels, _ = read_labelled(
        data, label, variable=variable, header=header, index=index, transpose=transpose
    )
    classes, numbers = np.unique(labels, return_inverse=True)
    if not 2 <= len(classes) <= len(labels) / 2:
        raise InputError(
            f"{data}: its {len(labels)} rows have {len(classes)} different labels; there must be "
            "two classes or more, and two rows for a class on average"
        )
    return features, numbers


def _split(source: tuple, seed: int, held_out: float) -> list[tuple[np.ndarray, np.ndarray]]:
    """Hold rows out at random, but keep one of each class to learn from."""
    features, labels = _examples(*source)
    order = np.random.RandomState(seed).permutation(len(labels))
    spare = np.delete(order, np.unique(labels[order], return_index=True)[1])
    tested = np.isin(np.arange(len(labels)), spare[: max(round(held_out * len(labels)), 1)])
    return [(features[rows], labels[rows]) for rows in (~tested, tested)]


@functools.lru_cache(1024)
def _reference(source: tuple, seed: int, held_out: float) -> float:
    """A support vector machine with a Gaussian kernel, on at most 10,000 of the rows."""
    (features, labels), test = _split(source, seed, held_out)
    rows = np.random.RandomState(seed).permutation(len(labels))[:10_000]
    machine = pipeline.make_pipeline(preprocessing.MinMaxScaler(), svm.SVC())
    return machine.fit(features[rows], labels[rows]).score(*test)
