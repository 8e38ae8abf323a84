"""Accuracy of the learners on scikit-learn's digits, or on your features and labels."""

import functools
from pathlib import Path
from typing import Annotated, Any

import jax
import numpy as np
import pydantic
from jaxtyping import PRNGKeyArray
from sklearn import compose, datasets, impute, pipeline, preprocessing, svm

from jaxdr.core import InputError
from jaxdr.data.files import checksum
from jaxdr.data.labelled import Labelled, check_classes, read_labelled, read_like
from jaxdr.estimators import HDClassifier
from jaxdr.lab.trials import SIGNED, Count, study


@study(
    gaussian=("accuracy", "svm"),
    ranges={"lead_over_svm": SIGNED},
    methods=("dim", "learner", "encoder"),
    files=("data", "test"),
    traceable=False,
)
def trial(
    key: PRNGKeyArray,
    dim: Count,
    learner: str = "ridge",
    encoder: str = "fourier",
    data: str | None = None,
    test: str | None = None,
    openml: str | int | None = None,
    label: str | int | None = None,
    held_out: Annotated[float, pydantic.Field(gt=0, lt=1)] = 0.25,
    variable: str | None = None,
    header: bool | None = None,
    index: bool | None = None,
    transpose: bool | None = None,
) -> dict[str, float]:
    """Learn from a random part of the rows and score on the rest, beside a kernel machine.

    With a `test` file it learns from all of `data`. `label` and the last four parameters say how to
    read both, as for `read_labelled`. `openml` is the name or number of a data set to fetch.
    """
    if (data and openml) or (test and not data):
        raise InputError("give data, with or without test, or else openml")
    seed = int(jax.random.randint(key, (), 0, 2**31 - 1))
    how = {"variable": variable, "header": header, "index": index, "transpose": bool(transpose)}
    files = tuple((path, checksum(Path(path))) for path in (data, test) if path)
    source = files, openml, label, tuple(how.items())
    known, new = _split(source, seed, float(held_out))
    model = HDClassifier(dim, encoder=encoder, learner=learner, random_state=seed)
    accuracy, reference = model.fit(*known).score(*new), _reference(source, seed, float(held_out))
    return {"accuracy": accuracy, "svm": reference, "lead_over_svm": accuracy - reference}


@functools.lru_cache(1)
def _examples(files: tuple, openml: Any, label: Any, how: tuple) -> list[tuple[np.ndarray, ...]]:
    """One set or two, kept while the checksums of the files stay the same."""
    if openml is not None:
        return [check_classes(f"OpenML's {openml}", _fetched(openml))[:2]]
    if not files:
        return [datasets.load_digits(return_X_y=True)]
    (path, _), *others = files
    known = check_classes(path, read_labelled(path, label, **dict(how)))
    return [known[:2], *(read_like(x, known.names, label, **dict(how))[:2] for x, _ in others)]


def _fetched(name: str | int) -> Labelled:
    """Categories become columns of 0 and 1, and a missing number its column's median."""
    try:
        found = datasets.fetch_openml(**{"data_id" if isinstance(name, int) else "name": name})
    except (OSError, ValueError) as error:
        raise InputError(f"cannot fetch {name} from OpenML: {error}") from None
    if np.ndim(found.target) != 1:
        raise InputError(f"OpenML's {name} has no single column of labels")
    features = found.data.toarray() if hasattr(found.data, "toarray") else found.data
    if hasattr(features, "columns"):
        features = compose.make_column_transformer(
            (
                preprocessing.OneHotEncoder(sparse_output=False, max_categories=64),
                compose.make_column_selector(dtype_exclude="number"),
            ),
            remainder=impute.SimpleImputer(strategy="median"),
        ).fit_transform(features)
    return Labelled(features, np.asarray(found.target, str), [])


def _split(source: tuple, seed: int, held_out: float) -> list[tuple[np.ndarray, ...]]:
    """Without a test set hold rows out at random, but keep one of each class to learn from."""
    if len(sets := _examples(*source)) == 2:
        return sets
    features, labels = sets[0]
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
