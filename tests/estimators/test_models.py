import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets, kernel_ridge, model_selection, pipeline
from sklearn.frozen import FrozenEstimator
from sklearn.utils.estimator_checks import check_estimator

from jaxdr import InputError, InputWarning
from jaxdr.estimators import HDClassifier, HDRegressor, TableEncoder
from jaxdr.vsa import streams

X, Y = datasets.load_digits(return_X_y=True)


@pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.SkipTestWarning", "ignore::jaxdr.InputWarning"
)
@pytest.mark.parametrize("model", [HDClassifier(256), HDRegressor(256), TableEncoder(64)], ids=repr)
def test_scikit_learns_checks(model):
    assert sum(result["status"] == "passed" for result in check_estimator(model)) > 40


def test_fit_partial_fit_a_stream_and_a_pipeline_give_one_model(monkeypatch):
    encoder = TableEncoder(256, random_state=0).fit(X)
    frozen = FrozenEstimator(encoder)
    expected = HDClassifier(encoder=frozen).fit(X, Y).decision_function(X[:50])
    parts = HDClassifier(encoder=frozen)
    for own in np.split(np.argsort(Y), [100, 500, 1000]):
        parts.partial_fit(X[own], Y[own], classes=range(10))
    piped = pipeline.make_pipeline(frozen, HDClassifier(encoder="precomputed")).fit(X, Y)
    monkeypatch.setattr(streams, "AT_ONCE", 2**14)
    monkeypatch.setattr(streams, "_IN_A_BATCH", 2**17)
    streamed = HDClassifier(encoder=frozen).fit(sparse.csr_array(X), Y)
    for model in (parts, piped, streamed, streamed.compact()):
        np.testing.assert_allclose(model.decision_function(X[:50]), expected, atol=2e-3)


@pytest.mark.parametrize("how", ["ridge", "centroid", "stream", "partial"])
def test_probabilities_are_calibrated(how, monkeypatch):
    """Noise makes a fifth of the digits hard. Confidence must follow accuracy within 0.07."""
    rng = np.random.default_rng(0)
    rows, labels = np.tile(X, (3, 1)) + 8 * rng.normal(size=(3 * len(Y), 64)), np.tile(Y, 3)
    known = np.tile(np.arange(len(Y)) % 2 == 0, 3)
    model = HDClassifier(256, learner="centroid" if how == "centroid" else "ridge", random_state=0)
    if how == "stream":
        monkeypatch.setattr(streams, "AT_ONCE", 2**14)
        monkeypatch.setattr(streams, "_IN_A_BATCH", 2**17)
    for own in np.array_split(np.flatnonzero(known), 8 if how == "partial" else 1):
        model.partial_fit(rows[own], labels[own], classes=range(10))
    shares = model.predict_proba(rows[~known])
    confidence, right = shares.max(1), shares.argmax(1) == labels[~known]
    thirds = np.array_split(np.argsort(confidence), 3)
    assert right[thirds[0]].mean() < right[thirds[2]].mean() - 0.3
    assert max(abs(confidence[own].mean() - right[own].mean()) for own in thirds) < 0.07


def test_the_regressor_nears_kernel_ridge_regression():
    rows, values = datasets.load_diabetes(return_X_y=True, scaled=False)
    both = np.column_stack([values, 1e6 + values / 1000])
    found = HDRegressor(random_state=0).fit(rows[:300], both[:300]).predict(rows[300:])
    scaled = rows / np.ptp(rows[:300], axis=0)
    exact = kernel_ridge.KernelRidge(0.3, kernel="rbf", gamma=0.5 / scaled[:300].var(0).sum())
    mean = values[:300].mean()
    expected = exact.fit(scaled[:300], values[:300] - mean).predict(scaled[300:]) + mean
    assert np.std(found[:, 0] - expected) < 0.15 * np.std(expected)
    np.testing.assert_allclose(1000 * (found[:, 1] - 1e6), found[:, 0], atol=0.1)


def test_a_failed_call_loses_nothing():
    model = HDClassifier(256, random_state=0).fit(X[:100], Y[:100])
    before = model.predict_proba(X[:20])
    with pytest.raises(InputError, match="label 11"):
        model.partial_fit(X[:2], [1, 11])
    with pytest.raises(InputError, match="not negative"):
        model.fit(X[:2, :5], ["a", "b"], [1, -1])
    with pytest.raises(InputError, match="compact"):
        model.compact().partial_fit(X[:2], Y[:2])
    np.testing.assert_array_equal(model.predict_proba(X[:20]), before)
    with pytest.warns(InputWarning, match="did not vary in the first batch"):
        model.partial_fit(X[:2] + 1, Y[:2])


def test_a_grid_search_with_several_jobs():
    grid = {"bandwidth": [0.01, 1.0]}
    search = model_selection.GridSearchCV(HDClassifier(256, random_state=0), grid, cv=2, n_jobs=2)
    assert search.fit(X[:500], Y[:500]).best_params_ == {"bandwidth": 1.0}
    assert search.score(X[500:], Y[500:]) > 0.85
