import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxdr import Status, memory
from jaxdr.core.errors import InputError
from jaxdr.memory import hopfield

# Two blocks, the second of them padded.
UNITS, PATTERNS, CUES = 71, 8, 6
KEY = jax.random.key(0)
seeds = st.integers(0, 2**31 - 1)


def signs(seed, *shape):
    return np.random.default_rng(seed).choice(np.array([-1, 1], np.int8), shape)


def hebb_matrix(patterns):
    weights = patterns.T.astype(int) @ patterns
    return weights - np.diag(np.diag(weights))


def unit_by_unit(weights, thresholds, cue, order, clamped=None, low=-1):
    """The definition: the state after each sweep, and the energy after each update."""
    state, sweeps, energies = cue.astype(float), [], []
    while len(sweeps) < 100:
        before = state.copy()
        for unit in order:
            if clamped is None or not clamped[unit]:
                field = weights[unit] @ state - thresholds[unit]
                state[unit] = low if field < 0 or (field == 0 and state[unit] == low) else 1
            energies.append(state @ (thresholds - weights @ state / 2))
        sweeps.append(state.copy())
        if (state == before).all():
            break
    return sweeps, energies


@given(seeds)
def test_settling_equals_the_loop_over_units_and_never_raises_the_energy(seed):
    patterns, cues, key = signs(seed, PATTERNS, UNITS), signs(seed + 1, CUES, UNITS), KEY
    key = jax.random.fold_in(key, seed)
    net, order = (
        hopfield.store(patterns, hopfield.hebb),
        jax.random.permutation(key, UNITS).tolist(),
    )
    result, path = hopfield.settle(key, net, cues), hopfield.trace(key, net, cues)
    for i, cue in enumerate(cues):
        sweeps, energies = unit_by_unit(hebb_matrix(patterns), np.zeros(UNITS), cue, order)
        np.testing.assert_array_equal(np.asarray(result.state)[i], sweeps[-1])
        np.testing.assert_array_equal(np.asarray(path.states)[i, 1 : len(sweeps) + 1], sweeps)
        assert result.steps.tolist()[i] == len(sweeps)
        np.testing.assert_allclose(np.asarray(path.energy)[i, -1], energies[-1] / UNITS, 1e-5)
    assert (np.diff(path.energy) <= 0).all()
    assert set(result.status.tolist()) == {Status.CONVERGED}
    jax.tree.map(np.testing.assert_array_equal, path.result, result)
    np.testing.assert_allclose(path.overlaps[:, 0], cues @ patterns.T / UNITS, 1e-6)


@pytest.mark.parametrize("binary", [False, True])
@given(seed=seeds)
def test_thresholds_clamps_and_unknown_units_equal_the_loop_too(binary, seed):
    rng, low = np.random.default_rng(seed), 0 if binary else -1
    upper = np.triu(rng.integers(-2, 3, (UNITS, UNITS)), 1)
    weights, thresholds = upper + upper.T, rng.integers(-3, 4, UNITS)
    cues, order = rng.choice([low, 1], (CUES, UNITS)), rng.permutation(UNITS)
    known, clamped = rng.random((CUES, UNITS)) < 0.7, rng.random(UNITS) < 0.2
    net = hopfield.from_weights(weights, thresholds, binary=binary)
    update = hopfield.FixedOrder(order)
    ends = hopfield.settle(KEY, net, cues, update=update, known=known, clamped=clamped).state
    for cue, mask, end in zip(cues, known, np.asarray(ends), strict=True):
        start = np.where(mask, cue, (low + 1) / 2)
        sweeps, energies = unit_by_unit(weights, thresholds, start, order, clamped & mask, low)
        np.testing.assert_array_equal(end, sweeps[-1])
        assert hopfield.energy(net, end) == energies[-1]
        np.testing.assert_array_equal(hopfield.fields(net, end), weights @ end - thresholds)


@given(seeds)
def test_float_weights_equal_the_loop(seed):
    patterns, cues = signs(seed, PATTERNS, UNITS), signs(seed + 1, CUES, UNITS)
    weights = np.linalg.pinv(patterns) @ patterns * (1 - np.eye(UNITS))
    ends = hopfield.settle(KEY, hopfield.store(patterns), cues).state
    order = jax.random.permutation(KEY, UNITS).tolist()
    wanted = [unit_by_unit(weights, np.zeros(UNITS), cue, order)[0][-1] for cue in cues]
    np.testing.assert_array_equal(ends, wanted)


def test_a_fresh_order_descends_to_fixed_points_and_differs_between_cues():
    net = hopfield.store(signs(0, PATTERNS, UNITS), hopfield.hebb)
    path = hopfield.trace(KEY, net, np.tile(signs(1, UNITS), (CUES, 1)), update="fresh-order")
    assert (np.diff(path.energy) <= 0).all()
    assert hopfield.stable(net, path.result.state).all()
    assert len(np.unique(path.states[:, 1], axis=0)) == CUES


def test_synchronous_updates_follow_the_matrix_and_report_a_two_cycle():
    patterns, cues = signs(0, PATTERNS, UNITS), signs(1, CUES, UNITS)
    net, fields = hopfield.store(patterns, hopfield.hebb), cues @ hebb_matrix(patterns)
    first = hopfield.settle(KEY, net, cues, update=hopfield.synchronous, max_steps=1)
    np.testing.assert_array_equal(first.state, np.where(fields == 0, cues, np.sign(fields)))
    assert set(first.status.tolist()) == {Status.LIMIT}
    pair = hopfield.from_weights([[0, 1], [1, 0]])
    out = hopfield.settle(KEY, pair, [[1, -1], [1, 1]], update=hopfield.synchronous)
    assert out.status.tolist() == [Status.CYCLE, Status.CONVERGED]
    assert out.steps[0] < 5


def test_asymmetric_weights_cycle_under_asynchronous_updates():
    with pytest.raises(InputError, match="not symmetric"):
        hopfield.from_weights([[0, 1], [-1, 0]])
    chase = hopfield.from_weights([[0, 1], [-1, 0]], symmetric=False)
    assert hopfield.settle(KEY, chase, [1, 1], update="fixed-order").status == Status.CYCLE


@pytest.mark.parametrize("binary", [False, True])
def test_stochastic_units_follow_boltzmanns_distribution(binary):
    weights, thresholds = np.array([[0, 1, -0.5], [1, 0, 0.7], [-0.5, 0.7, 0]]), [0.3, -0.2, 0.1]
    every = np.array(list(itertools.product([0 if binary else -1, 1], repeat=3)))
    chances = np.exp(-(every * (thresholds - every @ weights / 2)).sum(-1) / 1.5)
    chances, count = chances / chances.sum(), 8000
    net = hopfield.from_weights(weights, thresholds, binary=binary)
    out = hopfield.settle(KEY, net, np.ones((count, 3)), temperature=1.5, max_steps=30)
    seen = (np.asarray(out.state)[:, None] == every).all(-1).mean(0)
    assert (np.abs(seen - chances) < 4 * np.sqrt(chances * (1 - chances) / count)).all()
    assert set(out.status.tolist()) == {Status.LIMIT}


def test_annealing_leaves_a_mixture_and_then_converges():
    patterns = signs(0, 3, 500)
    net, mixture = hopfield.store(patterns, hopfield.hebb), np.sign(patterns.sum(0))
    assert hopfield.stable(net, mixture)
    out = hopfield.settle(KEY, net, mixture, temperature=hopfield.annealing(0.8, 0.4, 150))
    assert out.status == Status.CONVERGED
    assert 150 < out.steps < 155
    assert hopfield.overlaps(net, out.state).max() == 1


def test_results_do_not_depend_on_the_batch_on_jit_or_on_vmap(compiles):
    patterns, cues = signs(0, 2, PATTERNS, UNITS), signs(1, 2000, UNITS)
    nets = [hopfield.store(each, hopfield.hebb) for each in patterns]
    many = hopfield.settle(KEY, nets[0], cues)
    with compiles() as seen:
        again = hopfield.settle(KEY, hopfield.store(patterns[0], hopfield.hebb), cues, max_steps=99)
    assert not seen
    jax.tree.map(np.testing.assert_array_equal, many, again)

    def run(patterns, cues):
        return hopfield.settle(KEY, hopfield.store(patterns, hopfield.hebb), cues).state

    mapped = jax.jit(jax.vmap(run, (0, None)))(patterns, cues[-CUES:].reshape(2, 3, UNITS))
    np.testing.assert_array_equal(mapped[0].reshape(CUES, UNITS), many.state[-CUES:])
    np.testing.assert_array_equal(mapped[1].reshape(CUES, UNITS), run(patterns[1], cues[-CUES:]))
    with pytest.raises(InputError, match=r"jax\.vmap"):
        hopfield.settle(KEY, jax.tree.map(lambda *x: jnp.stack(x), *nets), cues)


def test_a_bad_cue_does_not_spoil_its_batch():
    patterns = signs(0, PATTERNS, UNITS)
    cues = patterns[:3].astype(np.float32)
    cues[0, 5], cues[1] = np.nan, 0
    out = hopfield.settle(KEY, hopfield.store(patterns), cues)
    assert out.status.tolist() == [Status.NON_FINITE, Status.NON_FINITE, Status.CONVERGED]
    np.testing.assert_array_equal(out.state[2], patterns[2])


def test_a_hebb_network_of_100000_units_needs_under_2_gb():
    def run(patterns, cues):
        return hopfield.settle(KEY, hopfield.store(patterns, hopfield.hebb), cues)

    shapes = (jax.ShapeDtypeStruct((rows, 100_000), np.int8) for rows in (1000, 64))
    use = jax.jit(run).lower(*shapes).compile().memory_analysis()
    assert use.temp_size_in_bytes + use.argument_size_in_bytes + use.output_size_in_bytes < 1.5e9
    with pytest.raises(InputError, match="whole weight matrix"):
        hopfield.store(np.ones((1, 100_000), np.int8), hopfield.storkey)


def test_damage():
    net = hopfield.store(signs(0, 9, 200), hopfield.hebb)
    before, off = np.asarray(net.weights), ~np.eye(200, dtype=bool)
    cut = np.asarray(hopfield.cut_weights(KEY, net, 0.3).weights)
    blurred = np.asarray(hopfield.blur_weights(KEY, net, 0.5).weights)
    for weights in (cut, blurred):
        np.testing.assert_allclose(weights, weights.T * off, rtol=0, atol=1e-7)
    assert ((cut == before) | (cut == 0)).all()
    assert (cut[off] == 0).mean() == pytest.approx(0.3, abs=0.013)
    assert np.linalg.norm(blurred - before) / np.linalg.norm(before) == pytest.approx(0.5, abs=0.01)
    kept = np.arange(200) >= 50
    for whole, weights in ((net, before), (hopfield.cut_weights(KEY, net, 0.3), cut)):
        smaller = hopfield.remove_units(whole, ~kept)
        np.testing.assert_array_equal(smaller.weights, weights * np.outer(kept, kept))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cues": np.ones(1)}, r"cues must have shape \(\.\.\., 3\)"),
        ({"cues": np.ones(3) * 1j}, "must be real"),
        ({"max_steps": 0}, "max_steps must be from 1"),
        ({"max_steps": 2.5}, "whole number"),
        ({"temperature": -1.0}, "temperature must be from 0"),
        ({"temperature": np.ones((2, 2))}, "a number or a row"),
        ({"clamped": [0, 1, 2]}, "a mask, not a list"),
        ({"known": np.ones((2, 3), bool)}, "known has shape"),
        ({"update": hopfield.FixedOrder([0, 1, 1])}, "each unit from 0 to 2 once"),
        ({"net": np.eye(3)}, "must come from hopfield.store"),
        ({"key": 0}, "PRNG key"),
    ],
)
def test_bad_arguments_are_named(options, message):
    good = {"key": KEY, "net": hopfield.store([[1, -1, 1]], "hebb"), "cues": np.ones(3)}
    with pytest.raises(InputError, match=message):
        hopfield.settle(**good | options)


def test_random_patterns_and_flips():
    sparse = memory.random_patterns(KEY, 20, 50, active=5, binary=True)
    assert set(sparse.sum(-1).tolist()) == {5}
    changed = np.asarray(memory.flip(KEY, sparse, 0.3, binary=True) != sparse)
    assert set(changed.sum(-1)) == {15}
    assert len(np.unique(changed, axis=0)) == 20
