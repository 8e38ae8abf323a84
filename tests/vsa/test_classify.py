import numpy as np
import pytest
from sklearn.datasets import load_digits

from jaxdr import vsa
from jaxdr._kernels import gram
from jaxdr.core.errors import InputError
from jaxdr.estimators import HDClassifier
from jaxdr.vsa import classify, learners

X, Y = load_digits(return_X_y=True)
rng = np.random.default_rng(0)


def accuracy(**options):
    model = HDClassifier(512, random_state=0, **options).fit(X[::2], Y[::2])
    return model.score(X[1::2], Y[1::2]), np.asarray(model.model_.weights)


@pytest.mark.parametrize("name", [name for name in learners.LEARNERS if name != "centroid"])
def test_learners_beat_centroids_on_digits(name):
    learner = learners.Pruned(keep=0.25) if name == "pruned" else learners.LEARNERS[name]
    score, weights = accuracy(learner=learner)
    assert score > accuracy(learner="centroid")[0] + 0.02
    assert (len(np.unique(weights)) == 2) == (name in ("quantized", "binary-gradient"))
    assert weights.any(0).sum() == (128 if name == "pruned" else 512)


@pytest.mark.parametrize("encoder", ["levels", "projection"])
def test_signs_learn_from_the_other_encoders(encoder):
    assert accuracy(encoder=encoder, learner="quantized")[0] > 0.85


@pytest.mark.parametrize("examples", [5, 20])
def test_ridge_and_centroids_against_their_definitions(examples, key, monkeypatch):
    monkeypatch.setattr(gram, "_COLUMNS", 3)
    space, labels = vsa.HRR(8), np.arange(examples + 1) % 2 * 2
    x = rng.normal(size=(examples + 1, 8))
    unit, targets = (x / np.linalg.norm(x, axis=1)[:, None])[1:], np.eye(3)[labels[1:]]
    ridge = np.linalg.solve(unit.T @ unit + 0.03 * np.eye(8), unit.T @ targets).T
    mask = np.arange(examples + 1) > 0
    model = classify.fit(key, space, x, labels, 3, mask=mask)
    np.testing.assert_allclose(model.weights, ridge, atol=1e-3)
    assert set(classify.predict(model, rng.normal(size=(50, 8))).tolist()) == {0, 2}
    model = classify.fit(key, space, x, labels, 3, mask=mask, learner="centroid")
    total = unit[labels[1:] == 0].sum(0)
    np.testing.assert_allclose(model.weights[0], total / np.linalg.norm(total), atol=1e-5)
    with pytest.raises(InputError, match="labels must be from 0 to 1"):
        classify.fit(key, space, x, labels, 2)
    x[0, 3] = np.inf
    for call in (
        lambda: classify.fit(key, space, x, labels, 3, mask=mask),
        lambda: classify.predict(model, x),
    ):
        with pytest.raises(InputError, match=r"infinity, first at index \(0, 3\)"):
            call()


def test_the_experiment_takes_a_users_table(cli, tmp_path):
    rows = [f"{x:.3f},{'high' if x > 0 else 'low'}" for x in np.r_[-2:-1:20j, 1:2:20j]]
    (tmp_path / "t.csv").write_text("\n".join(["x,side", *rows]))
    status, _, err = cli("run", "classify", "--quick", "--set", "data=t.csv", "--out", "r")
    assert (status, err) == (0, "")
    summary = np.genfromtxt(tmp_path / "r" / "summary.csv", delimiter=",", names=True)
    assert (summary["accuracy"] == 1).all()
