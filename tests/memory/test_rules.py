import jax
import numpy as np
import pytest

from jaxdr import memory
from jaxdr.core.errors import InputError
from jaxdr.memory import hopfield

UNITS = 48
KEY = jax.random.key(0)
PATTERNS = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (40, UNITS))
FEW = PATTERNS[:8]
OFF = 1 - np.eye(UNITS)


def storkey(patterns):
    w = np.zeros((UNITS, UNITS))
    for x in patterns:
        h = np.array(
            [
                [sum(w[i, k] * x[k] for k in range(UNITS) if k not in (i, j)) for j in range(UNITS)]
                for i in range(UNITS)
            ]
        )
        w = OFF * (w + (np.outer(x, x) - x[:, None] * h.T - h * x) / UNITS)
    return w


def covariance(x):
    return (x - x.mean()).T @ (x - x.mean()) / (UNITS * (1 - x.mean() ** 2))


@pytest.mark.parametrize(
    ("rule", "formula"),
    [
        (hopfield.hebb, lambda x: x.T @ x / UNITS),
        (hopfield.covariance, covariance),
        (hopfield.storkey, storkey),
        (hopfield.projection, lambda x: np.linalg.pinv(x) @ x),
    ],
)
def test_one_shot_rules_equal_their_formulas_however_the_patterns_arrive(rule, formula):
    wanted = OFF * formula(FEW.astype(float))
    whole, padded = hopfield.store(FEW, rule), hopfield.store(PATTERNS, rule, count=len(FEW))
    grown = hopfield.add(hopfield.store(FEW[:-1], rule), FEW[-1])
    for net in (whole, padded, grown):
        np.testing.assert_allclose(net.weights, wanted, atol=2e-6)
    np.testing.assert_array_equal(grown.patterns, FEW)


@pytest.mark.filterwarnings("ignore:the memory is overfull")
def test_projection_holds_repeated_dependent_and_too_many_patterns():
    near = np.where(np.arange(UNITS) == 0, -FEW[0], FEW[0])
    dependent = np.stack([*FEW[:5], FEW[0], -FEW[1], near])
    for patterns in (dependent, np.concatenate([PATTERNS, np.roll(PATTERNS, 1, 1)])):
        assert hopfield.stable(hopfield.store(patterns)).all()


def test_the_covariance_rule_holds_sparse_patterns_that_hebbs_loses():
    sparse = memory.random_patterns(KEY, 60, 400, active=20, binary=True)
    assert hopfield.stable(hopfield.store(sparse, "covariance", binary=True)).mean() > 0.95
    assert not hopfield.stable(hopfield.store(sparse, "hebb", binary=True)).any()


@pytest.mark.parametrize("margin", [0.0, 0.8])
def test_error_correction_reaches_its_margin(margin):
    w = np.asarray(hopfield.store(PATTERNS, hopfield.ErrorCorrecting(margin), count=20).weights)
    np.testing.assert_array_equal(w, w.T * OFF)
    x = PATTERNS[:20]
    assert margin < (x * (x @ w) / np.linalg.norm(w, axis=0)).min() < margin + 0.3


def test_probability_flow_stores_far_more_than_hebbs_rule():
    net = hopfield.store(PATTERNS, hopfield.ProbabilityFlow())
    assert (PATTERNS * hopfield.fields(net, PATTERNS) > 0).all()
    np.testing.assert_array_equal(net.weights, net.weights.T * OFF)


def test_unlearning_makes_unstable_patterns_stable():
    before = hopfield.store(PATTERNS[:14], hopfield.hebb)
    after = hopfield.store(PATTERNS[:14], hopfield.rule_named("unlearning", KEY))
    assert hopfield.stable(before).mean() < 0.5 < 0.9 < hopfield.stable(after).mean()
    np.testing.assert_allclose(after.weights, after.weights.T * OFF, atol=1e-6)


def test_a_rule_may_be_any_function_to_a_matrix():
    net = hopfield.store(FEW, lambda x: jax.numpy.sign(x.T @ x))
    np.testing.assert_array_equal(net.weights, OFF * np.sign(FEW.T @ FEW))
    with pytest.raises(InputError, match=r"shape \(48, 48\), not \(8, 48\)"):
        hopfield.store(FEW, lambda x: x)
    with pytest.raises(InputError, match="not its class"):
        hopfield.store(FEW, hopfield.ErrorCorrecting)
    with pytest.raises(InputError, match="margin must be from 0"):
        hopfield.store(FEW, hopfield.ErrorCorrecting(-1))


def test_adding_keeps_given_thresholds_and_refuses_weights_without_a_rule():
    net = hopfield.store(FEW[:-1] > 0, hopfield.hebb, binary=True, thresholds=0.25)
    grown = hopfield.add(net, FEW[-1] > 0)
    np.testing.assert_allclose(grown.thresholds, 0.25, atol=1e-6)
    np.testing.assert_array_equal(grown.patterns, FEW > 0)
    with pytest.raises(InputError, match="no rule made"):
        hopfield.add(hopfield.cut_weights(KEY, grown, 0.5), FEW[0] > 0)
