import itertools

import jax
import numpy as np
import pytest

from jaxdr import Status, train
from jaxdr.core.errors import InputError
from jaxdr.memory import boltzmann

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)
UPPER, BIASES = np.triu(RNG.normal(size=(5, 5)), 1), RNG.normal(size=5) / 2
WEIGHTS = UPPER + UPPER.T
EVERY = np.array(list(itertools.product([0, 1], repeat=5)))
DATA = np.array([[1, 0, 1], [0, 1, 1]])


def distribution(weights, biases):
    chances = np.exp(((EVERY @ weights / 2 + biases) * EVERY).sum(-1))
    return chances / chances.sum()


def agrees(samples, chances):
    rows = EVERY[: len(chances), -samples.shape[1] :]
    seen = (np.asarray(samples)[:, None] == rows).all(-1).mean(0)
    return (np.abs(seen - chances) < 4 * np.sqrt(chances / len(samples))).all()


@pytest.fixture(scope="module")
def model():
    return boltzmann.from_weights(WEIGHTS, BIASES, visible=3)


def test_enumeration(model):
    table = distribution(WEIGHTS, BIASES).reshape(8, 4)
    np.testing.assert_allclose(np.exp(boltzmann.log_probabilities(model)), table, 1e-5)
    np.testing.assert_allclose(
        boltzmann.log_likelihood(model, DATA), np.log(table[[5, 3]].sum(-1)), 1e-5
    )
    np.testing.assert_array_equal(boltzmann.codes(model, EVERY[:8, 2:]), table.argmax(-1))
    with pytest.raises(InputError, match="20 units at most, not 21"):
        boltzmann.log_probabilities(boltzmann.from_weights(np.zeros((21, 21))))


def test_gibbs_sampling_gives_the_exact_distribution(model):
    assert agrees(boltzmann.sample(KEY, model, 10_000, sweeps=20), distribution(WEIGHTS, BIASES))


@pytest.mark.parametrize(
    ("phases", "error"),
    [
        (boltzmann.exact, 1e-5),
        (boltzmann.Annealed(chains=1000), 0.015),
        (boltzmann.Probed(chains=2000), 0.015),
    ],
)
def test_a_step_of_learning_is_the_difference_of_the_two_phases(model, phases, error):
    free = distribution(WEIGHTS, BIASES)
    given = [free * (EVERY[:, :3] == row).all(-1) for row in DATA]
    excess = np.mean([each / each.sum() for each in given], 0) - free
    after = boltzmann.learn(KEY, model, DATA, phases=phases, epochs=1, optimizer=train.sgd(1.0))
    together = (EVERY.T * excess) @ EVERY * (1 - np.eye(5))
    np.testing.assert_allclose(after.model.weights - WEIGHTS, together, atol=error)
    np.testing.assert_allclose(after.model.biases - BIASES, excess @ EVERY, atol=error)


def test_inputs_stay_clamped_in_the_free_phase(model):
    chances = distribution(WEIGHTS, BIASES)

    def mean_given(units):
        given = [chances * (EVERY[:, :units] == row[:units]).all(-1) for row in DATA]
        return np.mean([each / each.sum() for each in given], 0) @ EVERY

    phases = boltzmann.Annealed(chains=1000, inputs=1)
    after = boltzmann.learn(KEY, model, DATA, phases=phases, epochs=1, optimizer=train.sgd(1.0))
    wanted = mean_given(3) - mean_given(1)
    np.testing.assert_allclose(after.model.biases - BIASES, wanted, atol=0.015)


def test_encoders_are_learned_over_seeds_and_complete_their_patterns():
    def run(key):
        start_key, learn_key = jax.random.split(key)
        return boltzmann.learn(learn_key, *boltzmann.encoder(start_key, 4, 3)).model

    models = jax.jit(jax.vmap(run))(jax.random.split(KEY, 2))
    patterns = np.tile(np.eye(4, dtype=np.int8), 2)
    assert (models.weights[0] != models.weights[1]).any()
    assert not models.weights[:, :4, 4:8].any()
    for seed in range(2):
        model = jax.tree.map(lambda x, seed=seed: x[seed], models)
        assert len(set(boltzmann.codes(model, patterns).tolist())) == 4
        out = boltzmann.complete(KEY, model, np.where(np.arange(8) < 4, patterns, 0.5))
        np.testing.assert_array_equal(out.state[:, :8], patterns)
        assert set(out.status.tolist()) == {Status.CONVERGED}
