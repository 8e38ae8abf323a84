"""Each model against its own definition."""

import jax
import numpy as np
import pytest

from jaxdr import memory
from jaxdr.core.errors import InputError
from jaxdr.memory import analysis, associators, continuous, dense, hopfield, sparse
from jaxdr.theory import associators as theory

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)
PATTERNS = RNG.choice(np.array([-1, 1], np.int8), (3, 48))
CUES = PATTERNS * np.where(np.arange(48) < 3, -1, 1).astype(np.float32)
X, Y = RNG.normal(size=(6, 16)), RNG.normal(size=(6, 4))


@pytest.mark.parametrize("name", ["graded", "sparse-distributed", "softmax"])
def test_models_map_over_memories(name):
    def run(patterns):
        return memory.store(KEY, name, patterns).recall(KEY, CUES).state

    states = jax.jit(jax.vmap(run))(np.stack([PATTERNS, PATTERNS[:1].repeat(3, 0)]))
    np.testing.assert_array_equal(np.sign(states[0]), PATTERNS)
    np.testing.assert_array_equal(np.sign(states[1, 0]), PATTERNS[0])


def test_only_memories_of_pairs_take_targets():
    with pytest.raises(InputError, match="stores no targets; these do: convolution"):
        memory.store(KEY, "hopfield", PATTERNS, PATTERNS)
    with pytest.raises(InputError, match="3 inputs but 2 targets"):
        memory.store(KEY, "bidirectional", PATTERNS, PATTERNS[:2])


@pytest.mark.parametrize(
    "make",
    [
        lambda: continuous.graded(hopfield.store(PATTERNS), gain=3.0, bias=0.1),
        lambda: continuous.brain_state(hopfield.store(PATTERNS)),
        lambda: continuous.newhop(PATTERNS),
        lambda: dense.softmax(PATTERNS, 0.05),
    ],
)
def test_the_energy_of_a_continuous_network_falls(make):
    net, starts = make(), np.random.default_rng(1).uniform(-0.5, 0.5, (4, 48))
    energies = np.asarray(net.energy(net.trace(KEY, starts, max_steps=60).states))
    assert (np.diff(energies) < 1e-4).all()
    assert (energies[:, -1] < energies[:, 0] - 0.1).all()


def test_graded_units_solve_their_equation_and_forget_at_a_low_gain():
    net = hopfield.store(PATTERNS)
    v = np.asarray(continuous.graded(net, gain=2.0).recall(KEY, CUES).state)
    np.testing.assert_allclose(v, np.tanh(2 * v @ net.weights), atol=1e-4)
    assert (v * PATTERNS > 0.9).all()
    assert np.abs(continuous.graded(net, gain=0.5).recall(KEY, CUES).state).max() < 1e-4


def test_pulses_carry_the_graded_activity_on_average():
    net = continuous.pulsed([[0, 0], [1, 0]], bias=[0.5, 0], gain=1.0, dt=0.05)
    potentials = np.arctanh(net.recall(KEY, np.zeros((1000, 2))).state[:, 1]).astype(float)
    assert potentials.mean() == pytest.approx(np.tanh(0.5), abs=4 * potentials.std() / 1000**0.5)
    assert potentials.std() == pytest.approx(((1 - np.tanh(0.5) ** 2) * 0.05 / 1.95) ** 0.5, 0.1)


def test_interactive_activation_follows_its_rule():
    weights, cue = np.array([[0, -1, 1], [-1, 0, 0], [1, 0, 0]]), np.array([0.5, 0.1, 0])
    a, wanted = np.full(3, -0.1), []
    for _ in range(20):
        net = 0.1 * weights @ np.maximum(a, 0) + 0.4 * cue
        a = a + np.where(net > 0, net * (1 - a), net * (a + 0.2)) - 0.1 * (a + 0.1)
        wanted.append(a)
    path = continuous.interactive(weights).trace(KEY, cue, max_steps=20)
    np.testing.assert_allclose(path.states[1:], wanted, atol=1e-6)


def test_linear_rules():
    orthogonal = 3 * np.linalg.qr(X.T)[0].T
    for rule, inputs in [("correlation", orthogonal), ("pseudo-inverse", X), ("delta", X)]:
        stored = associators.linear(inputs, Y, rule)
        np.testing.assert_allclose(stored.weights, (np.linalg.pinv(inputs) @ Y).T, atol=1e-5)
        np.testing.assert_allclose(stored.recall(KEY, inputs).state, Y, atol=1e-4)
    assert np.abs(associators.linear(X, Y, "correlation").recall(KEY, X).state - Y).max() > 0.1


def test_an_iterated_linear_memory_ends_at_the_first_principal_direction():
    end = associators.linear(X, rule="correlation", iterated=True).recall(KEY, X[0]).state
    first = np.linalg.svd(X / np.linalg.norm(X, axis=1, keepdims=True))[2][0]
    assert abs(end @ first) == pytest.approx(np.linalg.norm(X[0]), 1e-4)


def test_one_vector_memories():
    np.testing.assert_allclose(
        associators.summed(X).familiarity(X), X @ X.sum(0) / (X * X).sum(1), 1e-4
    )
    targets = X[::-1]
    total = sum(x[k] * np.roll(y, k) for x, y in zip(X, targets, strict=True) for k in range(16))
    wanted = [X[0] @ np.roll(total, -k) / (X[0] @ X[0]) for k in range(16)]
    recalled = associators.convolution(X, targets).recall(KEY, X[0]).state
    np.testing.assert_allclose(recalled, wanted, atol=1e-5)


def test_a_bidirectional_memory_recalls_both_ways():
    targets = PATTERNS[::-1, 8:38]
    stored = associators.bidirectional(PATTERNS, targets)
    np.testing.assert_array_equal(stored.recall(KEY, CUES).state, targets)
    np.testing.assert_array_equal(stored.reversed().recall(KEY, targets).state, PATTERNS)
    assert (stored.energy(PATTERNS, targets) < stored.energy(CUES, targets)).all()


def test_willshaws_net_misses_nothing_and_errs_as_theory_says():
    drawn = np.asarray(memory.random_patterns(KEY, 1400, 256, active=8, binary=True))
    inputs, targets = drawn[:700], drawn[700:]
    recalled = np.asarray(sparse.willshaw(inputs, targets).recall(KEY, inputs).state)
    switches = inputs.T.astype(float) @ targets > 0
    np.testing.assert_array_equal(recalled, inputs.astype(float) @ switches == 8)
    np.testing.assert_array_equal(
        sparse.willshaw(inputs, targets, share=1).recall(KEY, inputs).state, recalled
    )
    assert recalled[targets == 1].all()
    false_rate = theory.willshaw_false_rate(256, 8, 700)
    assert recalled[targets == 0].mean() == pytest.approx(false_rate, 0.2)
    bits = analysis.information(recalled, targets) * 700 / 256
    assert bits == pytest.approx(theory.willshaw_bits(256, 8, 700), 0.03)


def test_a_sparse_distributed_memory_writes_and_reads_within_its_radius():
    targets = PATTERNS[::-1, :10]
    stored = sparse.distributed(KEY, PATTERNS, targets, locations=5000, radius=18)
    near = (PATTERNS[:, None] != np.asarray(stored.addresses)).sum(-1) <= 18
    np.testing.assert_array_equal(stored.active(PATTERNS), near)
    np.testing.assert_array_equal(stored.counters, near.T.astype(int) @ targets)
    np.testing.assert_array_equal(stored.recall(KEY, CUES).state, targets)
    share = theory.active_share(48, 18)
    assert near.mean() == pytest.approx(share, abs=4 * (share / near.size) ** 0.5)


@pytest.mark.parametrize(("degree", "rectified"), [(2, False), (3, True)])
def test_a_polynomial_memory_gives_each_unit_its_lower_energy(degree, rectified):
    patterns, cues = np.random.default_rng(2).choice([-1, 1], (2, 30, 20))

    def height(states):
        sums = states @ patterns.T
        return ((np.maximum(sums, 0) if rectified else sums) ** degree).sum(-1)

    flipped = cues[:, None] * (1 - 2 * np.eye(20, dtype=int))
    wanted = np.where(height(flipped) > height(cues)[:, None], -cues, cues)
    stored = dense.polynomial(patterns, degree, rectified=rectified)
    np.testing.assert_array_equal(stored.recall(KEY, cues, max_steps=1).state, wanted)
    np.testing.assert_allclose(stored.energy(cues), -height(cues) / 20**degree, 1e-5)


def test_one_softmax_step_by_dot_products_is_attention():
    weights = np.exp(0.3 * X[:2] @ X.T)
    weights /= weights.sum(-1, keepdims=True)
    stored = dense.softmax(X, 0.3, euclidean=False)
    np.testing.assert_allclose(stored.attention(X[:2]), weights, atol=1e-6)
    np.testing.assert_allclose(stored.recall(KEY, X[:2], max_steps=1).state, weights @ X, atol=1e-5)
