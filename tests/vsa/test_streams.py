"""Learning batch by batch, on real digits."""

import jax
import numpy as np
import pytest
from sklearn import datasets, linear_model

from jaxdr import InputError, vsa
from jaxdr._kernels import gram
from jaxdr.vsa import classify, learners, streams

X, Y = datasets.load_digits(return_X_y=True)
X = np.float32(X - X.mean(0))
UNIT, SPACE = X / np.linalg.norm(X, axis=1, keepdims=True), vsa.HRR(64)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(Y))


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(streams, "AT_ONCE", 2**14)
    monkeypatch.setattr(streams, "_IN_A_BATCH", 2**14)
    monkeypatch.setattr(streams, "_WIDE", 32)
    monkeypatch.setattr(gram, "_COLUMNS", 24)


def expected(name):
    if name == "ridge":
        ridge = linear_model.Ridge(0.03, fit_intercept=False)
        return ridge.fit(np.float64(UNIT), np.eye(10)[Y], WEIGHTS).coef_
    sums = (np.eye(10)[Y] * WEIGHTS[:, None]).T @ UNIT
    return sums / np.linalg.norm(sums, axis=1, keepdims=True)


@pytest.mark.parametrize("name", ["centroid", "ridge"])
def test_any_batches_give_the_same_model(name, key, tmp_path):
    np.save(tmp_path / "x.npy", X)
    mapped, seen = np.load(tmp_path / "x.npy", mmap_mode="r"), []
    parts = np.split(np.argsort(Y), [3, 4, 700, 1000])  # Sorted by class, and unequal.
    batches = ((X[own], Y[own], WEIGHTS[own]) for own in parts)
    learning = classify.start(key, SPACE, X[:7], Y[:7], 10, learner=name, weights=WEIGHTS[:7])
    for own in np.split(np.arange(7, len(Y)), 2):
        learning = classify.update(key, learning, X[own], Y[own], weights=WEIGHTS[own])
    for model in (
        learning.model,
        classify.fit(key, SPACE, batches, classes=10, learner=name),
        classify.fit(
            key, SPACE, mapped, Y, 10, learner=name, weights=WEIGHTS, progress=seen.append
        ),
    ):
        np.testing.assert_allclose(model.weights, expected(name), atol=2e-3)
    assert (sum(seen), max(seen)) == (np.count_nonzero(WEIGHTS), 256)


@pytest.mark.parametrize("name", learners.LEARNERS)
def test_each_learner_learns_from_a_stream(name, key, monkeypatch):
    """As well as from all at once, within three points."""
    learner = learners.Pruned(keep=0.7) if name == "pruned" else name
    order = np.argsort(Y[::2]) * 2

    def accuracy():
        model = classify.fit(key, SPACE, X[order], Y[order], 10, learner=learner)
        return (classify.predict(model, X[1::2]) == Y[1::2]).mean()

    streamed = accuracy()
    monkeypatch.setattr(streams, "AT_ONCE", 2**25)
    assert streamed > max(accuracy() - 0.03, 0.8)


def test_a_list_is_read_in_every_epoch_and_batches_of_any_size_share_programs(key, compiles):
    def fit(cuts):
        seen, parts = [], np.split(np.arange(600), cuts)
        options = {"classes": 10, "learner": learners.Retraining(epochs=3), "progress": seen.append}
        classify.fit(key, SPACE, [(X[own], Y[own]) for own in parts], **options)
        return sum(seen)

    assert fit([100]) == 1800
    with compiles() as seen:
        fit([1, 17, 400, 431])
    assert seen == []


def test_the_state_does_not_grow(key):
    first = classify.start(key, SPACE, X[:100], Y[:100], 10)
    later = classify.update(key, first, X[100:200], Y[100:200])
    assert [x.shape for x in jax.tree.leaves(later)] == [x.shape for x in jax.tree.leaves(first)]


def test_a_learner_without_a_state_takes_everything_at_once_and_no_second_batch(key):
    def own(key, examples, targets):
        return targets.T @ examples

    model = classify.fit(key, SPACE, X, Y, 10, learner=own)
    np.testing.assert_allclose(model.weights, np.eye(10)[Y].T @ UNIT, atol=1e-3)
    with pytest.raises(InputError, match="Streaming"):
        classify.fit(key, SPACE, [(X, Y)], classes=10, learner=own)


@pytest.mark.parametrize(
    ("batches", "message"),
    [
        ([], "no examples"),
        ([X], "a batch must be"),
        (X, "give labels"),
        ([(X, Y[:5])], "labels must have shape"),
        ([(X, Y, -WEIGHTS)], "not negative"),
        ([(X[:300], Y[:300]), (X[:5] * np.nan, Y[:5])], "NaN"),
    ],
)
def test_bad_batches_are_named(batches, message, key):
    with pytest.raises(InputError, match=message):
        classify.fit(key, SPACE, batches, classes=10, learner="centroid")


def test_a_few_long_vectors_need_no_gram_matrix_of_their_elements(key):
    space, rows = vsa.HRR(70_400), np.tile(X[:20], 1100)
    model = classify.fit(key, space, rows, Y[:20], 10)
    np.testing.assert_array_equal(classify.predict(model, rows), Y[:20])
    with pytest.raises(InputError, match="at most 65,536 elements"):
        classify.update(key, classify.start(key, space, rows, Y[:20], 10), rows, Y[:20])
