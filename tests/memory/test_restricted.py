"""The restricted machine against enumeration, and with its defaults on handwritten digits."""

import itertools

import jax
import numpy as np
import pytest
from scipy.special import expit, logsumexp
from sklearn.datasets import load_digits
from sklearn.neural_network import BernoulliRBM

from jaxdr import Status
from jaxdr.core.errors import InputError
from jaxdr.data import digits
from jaxdr.memory import boltzmann, restricted

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)
GREY = RNG.permutation(load_digits().data / 16)
BITS = (GREY > 0.5) * 1.0


def every(units):
    return np.array(list(itertools.product([0, 1], repeat=units)))


def random_machine(visible, hidden):
    shapes = (visible, hidden), visible, hidden
    return restricted.Machine(
        *(np.random.default_rng(1).normal(size=s).astype("f") for s in shapes)
    )


def learned(patterns, hidden):
    return restricted.learn(KEY, restricted.machine(KEY, patterns.shape[1], hidden), patterns).model


def flipped(patterns, share=0.1):
    return np.where(np.random.default_rng(1).random(patterns.shape) < share, 1 - patterns, patterns)


def half_known(patterns):
    return np.where(np.arange(patterns.shape[1]) < patterns.shape[1] // 2, patterns, 0.5)


def test_likelihoods_and_samples_agree_with_enumeration():
    model, v, h = random_machine(3, 2), every(3), every(2)
    joint = v @ model.weights @ h.T + (v @ model.visible_biases)[:, None] + h @ model.hidden_biases
    joint = np.exp(joint - logsumexp(joint))
    np.testing.assert_allclose(np.exp(boltzmann.log_likelihood(model, v)), joint.sum(1), 1e-5)
    np.testing.assert_allclose(np.exp(boltzmann.log_probabilities(model)), joint, 1e-5)
    samples = np.asarray(boltzmann.sample(KEY, model, 10_000, sweeps=20))
    seen = (samples[:, None] == every(5)).all(-1).mean(0)
    assert (np.abs(seen - joint.ravel()) < 4 * np.sqrt(joint.ravel() / len(samples))).all()


def test_the_estimate_of_log_z_is_within_its_error():
    # Eight machines side by side are too large to enumerate, but their Z is one's to the eighth.
    one, v = random_machine(8, 4), every(8)
    log_z = logsumexp(
        v @ one.visible_biases + np.logaddexp(0, v @ one.weights + one.hidden_biases).sum(1)
    )
    biases = np.tile(one.visible_biases, 8), np.tile(one.hidden_biases, 8)
    many = restricted.Machine(np.kron(np.eye(8, dtype="f"), one.weights), *biases)
    estimate = restricted.log_partition(KEY, many)
    assert abs(estimate.value - 8 * log_z) < 2 * estimate.error < 1


@pytest.mark.parametrize("grey", [False, True])
@pytest.mark.optimized
def test_ten_digits_are_recalled_completed_sampled_and_likely(grey):
    patterns = digits.load_digits()[0][:10].reshape(10, -1).astype(float)
    patterns = patterns if grey else patterns.round()
    model = learned(patterns, 40)
    out = model.recall(KEY, flipped(patterns))
    assert (out.status == Status.CONVERGED).all()
    assert np.abs(out.state - patterns).mean() < (0.02 if grey else 0.001)
    whole = np.asarray(boltzmann.complete(KEY, model, half_known(patterns)).state)
    assert np.abs(whole[:, :1024] - patterns).mean() < (0.02 if grey else 0.001)
    apart = np.abs(np.asarray(boltzmann.sample(KEY, model, 40))[:, None, :1024] - patterns).mean(-1)
    assert np.median(apart.min(1)) < 0.02
    assert len(set(apart.argmin(1))) >= 8
    # No machine can do better than a tenth for each, less the entropy of the grey values.
    p = patterns.clip(1e-9, 1 - 1e-9)
    best = (p * np.log(p) + (1 - p) * np.log(1 - p)).sum(1).mean() - np.log(10)
    assert best - 20 < boltzmann.log_likelihood(model, patterns).mean() < best + 1


def test_new_digits_are_mended_better_than_by_scikit_learn():
    wanted, cues = BITS[1500:], flipped(BITS[1500:])
    peer = BernoulliRBM(64, learning_rate=0.03, n_iter=20, random_state=0).fit(BITS[:1500])
    theirs = expit(peer.transform(cues) @ peer.components_ + peer.intercept_visible_) > 0.5
    ours = learned(BITS[:1500], 64).recall(KEY, cues).state
    assert (ours == wanted).mean() > max((theirs == wanted).mean(), 0.93)


def test_new_grey_digits_are_mended_and_other_scales_are_refused():
    model, wanted = learned(GREY[:1500], 64), GREY[1500:]
    noisy = wanted + 0.25 * np.random.default_rng(2).normal(size=wanted.shape)
    assert np.square(model.recall(KEY, noisy).state - wanted).mean() < 0.25**2 / 2
    with pytest.raises(InputError, match="scale them alike"):
        model.recall(KEY, 16 * wanted)
    with pytest.raises(InputError, match=r"np.interp\(x, \[0.0, 16.0\], \[0, 1\]\)"):
        learned(16 * wanted, 64)
