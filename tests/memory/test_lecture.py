"""The worked examples of Pollastri's lecture on Hopfield networks, to the printed digit."""

import jax
import numpy as np
import pytest

from jaxdr import Status
from jaxdr.memory import continuous, hopfield

KEY = jax.random.key(0)
ONE_ON = 2 * np.eye(4) - 1
GRADED = [[1, 0.1, -1, -1], [-1, 1, -1, -1], [-1, -1, 1, -1], [0.3, -0.1, -0.5, 1]]


def printed(states, wanted):
    np.testing.assert_allclose(states, wanted, atol=5e-5, rtol=0)


def test_the_weights_of_two_patterns():
    net = hopfield.store([[1, -1, 1], [-1, 1, -1]], hopfield.hebb)
    np.testing.assert_allclose(net.weights, np.array([[0, -2, 2], [-2, 0, -2], [2, -2, 0]]) / 3)


def test_one_shot_learning_fails_on_four_orthogonal_patterns():
    with pytest.warns(UserWarning, match="overfull"):
        assert not hopfield.store(ONE_ON, hopfield.hebb).weights.any()


def test_newhop_reaches_the_first_pattern():
    path = continuous.newhop(ONE_ON).trace(KEY, [1.0, 0, 0, 0], max_steps=60)
    steps = [(0.4999, -0.6620), (0.5022, -0.8476), (0.6351, -0.9332), (0.8186, -1), (1, -1)]
    printed(path.states[1:6], [[first, rest, rest, rest] for first, rest in steps])
    assert path.result.status == Status.CONVERGED


def test_newhop_sticks_in_the_middle():
    path = continuous.newhop(ONE_ON).trace(KEY, [0.0, 0, 0, 0], max_steps=60)
    steps = [-0.4273, -0.5226, -0.5439, -0.5486, -0.55]
    printed(np.asarray(path.states)[[1, 2, 3, 4, 7]], np.outer(steps, np.ones(4)))


def test_newhop_on_graded_patterns_finds_a_plateau_and_a_spurious_minimum():
    net = continuous.newhop(GRADED)
    states = np.asarray(net.trace(KEY, [1.0, 0, 0, 0], max_steps=60).states)
    printed(states[1], [0.9957, -0.3693, -0.3693, -0.0028])
    printed(states[5], [1, -0.5332, -0.5332, -0.0040])
    printed(states[50], [1, -0.5348, -0.5348, -0.0040])
    printed(
        continuous.newhop(GRADED, tolerance=1e-6).recall(KEY, GRADED[3]).state, [1, 0.2032, -1, 1]
    )


def test_a_flip_changes_the_energy_by_twice_the_field():
    patterns = np.array([[1, 1, -1, 1], [-1, 1, 1, 1], [1, 1, -1, -1]])
    net, weights = hopfield.store(patterns, hopfield.hebb), patterns.T @ patterns / 4
    before, after = hopfield.energy(net, [[1, 1, 1, 1], [-1, 1, 1, 1]])
    assert after - before == pytest.approx(2 * weights[0, 1:].sum())
    assert after != before
