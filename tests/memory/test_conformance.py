"""Every memory on patterns that jaxdr did not draw: right, visibly not recalled, or refused."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_digits

from jaxdr import Status, memory
from jaxdr.core.errors import InputError
from jaxdr.memory import analysis, associators, continuous, dense, hopfield

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)
SHAPE = 4, 64
GREY = load_digits().data[[0, 1, 4, 7]]
BITS = {
    "random": RNG.random(SHAPE) < 0.5,
    "blocks": np.eye(4, 8, dtype=bool).repeat(8, 1),
    "biased": RNG.random(SHAPE) < 0.8,
    "sparse": RNG.random(SHAPE) < 0.15,
    "correlated": (RNG.random(64) < 0.5) ^ (RNG.random(SHAPE) < 0.15),
    "duplicated": (RNG.random(SHAPE) < 0.5)[[0, 0, 0, 1]],
    "digits": GREY >= 8,
}
FLIPS = np.arange(64) % 32 == np.arange(4)[:, None]
REAL = ("summed", "convolution", "correlation", "pseudo-inverse", "softmax")
# Sums of outer products or counters, which are made for one kind of pattern.
NARROW = dict.fromkeys(["hopfield-hebb", "correlation", "bidirectional"], "random")
NARROW |= {"sparse-distributed": "random", "willshaw": "blocks"}


class Tensor:
    """As much of a PyTorch tensor that carries a gradient as jaxdr may rely on."""

    def __init__(self, values):
        self.values, self.dtype, self.shape = values, "torch.float64", values.shape

    def resolve_conj(self):
        return self

    def numpy(self, force=False):
        assert force
        return self.values


def values(name, bits):
    return np.where(bits, 1.0, 0.0 if memory.MODELS[name].binary else -1.0)


def recalled(name, patterns, cues):
    return memory.store(KEY, name, patterns).recall(KEY, cues)


@pytest.mark.parametrize("name", memory.MODELS)
def test_a_cue_ends_on_its_own_pattern_or_on_none(name):
    for kind, bits in BITS.items():
        out = recalled(name, values(name, bits), values(name, bits ^ FLIPS))
        ends = np.asarray(out.state) > 0
        right, stored = (ends == bits).all(-1), (ends[:, None] == bits).all(-1).any(-1)
        if name in ("summed", "convolution"):
            assert kind != "random" or (ends == bits).mean() > 0.6
        else:
            assert (right if NARROW.get(name, kind) == kind else right | ~stored).all(), kind


@pytest.mark.parametrize("name", memory.MODELS)
def test_any_array_will_do_and_a_bad_cue_is_set_aside(name, compiles):
    bits = BITS[NARROW.get(name, "random")]
    patterns, cues = values(name, bits), values(name, bits ^ FLIPS)
    cues[3, 0] = np.nan
    stored = memory.store(KEY, name, patterns)
    out = stored.recall(KEY, cues)
    ending = Status.LIMIT if stored.noisy else Status.CONVERGED
    assert out.status.tolist() == [ending] * 3 + [Status.NON_FINITE]
    with compiles() as seen:
        stored.recall(KEY, cues, max_steps=7)
    assert not seen
    for form in (sparse.csr_array, Tensor, lambda x: x.astype(jnp.bfloat16)):
        np.testing.assert_array_equal(recalled(name, form(patterns), form(cues)).state, out.state)
    with pytest.raises(InputError, match="must have shape"):
        stored.recall(KEY, cues[:, :1])


@pytest.mark.parametrize("name", [name for name in memory.MODELS if name not in REAL])
def test_other_values_are_refused_with_advice_that_works(name):
    bits, binary = BITS[NARROW.get(name, "digits")], memory.MODELS[name].binary
    other = 2.0 * bits - 1 if binary else bits.astype(np.uint8)
    for x in (other, 255 * bits.astype(np.uint8), bits + 100.0, 7.0 * bits - 2):
        with pytest.raises(InputError) as refusal:
            memory.store(KEY, name, x)
        advice = re.search(r"pass (.*?)(, or |$)", str(refusal.value))[1]
        np.testing.assert_array_equal(eval(advice, {"np": np, "x": x}), values(name, bits))


@pytest.mark.parametrize(
    "name",
    [
        "hopfield-hebb",
        "brain-state",
        "newhop",
        "polynomial",
        "bidirectional",
        "sparse-distributed",
        "willshaw",
    ],
)
def test_patterns_that_would_be_refused_recall_nothing_under_jit(name):
    bits = BITS[NARROW.get(name, "random")]
    good = values(name, bits).astype(np.int8)
    bad = (2 * good - 1 if memory.MODELS[name].binary else bits).astype(np.int8)
    run = jax.jit(lambda patterns: recalled(name, patterns, good))
    np.testing.assert_array_equal(run(good).state, good)
    assert (run(bad).status == Status.NON_FINITE).all()


def test_cues_and_weights_in_the_wrong_alphabet_show_under_jit():
    @jax.jit
    def run(patterns, cues):
        net = hopfield.store(patterns, "hebb")
        return net.recall(KEY, cues), net.weights, hopfield.stable(net)

    bits = BITS["random"].astype(np.int8)
    out, weights, stable = run(bits, 2 * bits - 1)
    assert np.isnan(weights).all()
    assert not stable.any()
    assert not out.state.any()
    assert (run(2 * bits - 1, bits)[0].status == Status.NON_FINITE).all()


X, Y = RNG.normal(size=(2, *SHAPE))


@pytest.mark.parametrize(
    "x",
    [
        X + 1000,
        X * 1e-25,
        X * 1e25,
        (X * 1e12).astype(np.int64),
        X[0] + X / 20,
        X * (RNG.random(SHAPE) < 0.1),
        GREY,
    ],
    ids=["shifted", "tiny", "huge", "int64", "correlated", "sparse", "digits"],
)
def test_memories_of_real_vectors_agree_with_numpy(x):
    def agrees(memory, cues, wanted):
        ends = np.asarray(memory.recall(KEY, cues).state, float)
        errors = np.linalg.norm(ends - wanted, axis=1) / np.linalg.norm(wanted, axis=1)
        return (errors < 1e-3).all()

    exact = x.astype(float)
    cues = exact + 0.1 * np.abs(exact[0] - exact[1]).mean() * Y
    assert agrees(dense.softmax(x), cues, exact)
    assert agrees(associators.linear(x, Y), x, Y)
    overlaps = exact @ exact.T / (exact**2).sum(1)
    assert agrees(associators.linear(x, Y, "correlation"), x, overlaps @ Y)
    assert agrees(associators.summed(x), x, np.outer(overlaps.sum(0), exact.sum(0)))


def test_one_vast_row_or_column_does_not_drown_the_others():
    x = X * np.array([[1], [1], [1], [1e7]])
    np.testing.assert_allclose(dense.softmax(x).recall(KEY, x + Y / 10).state, x, 1e-5)
    np.testing.assert_allclose(associators.linear(x, Y).recall(KEY, x).state[:3], Y[:3], atol=1e-4)
    inputs = X.T * [1e7, 1, 1, 1]
    wanted = np.linalg.lstsq(inputs, Y.T)[0].T
    np.testing.assert_allclose(associators.linear(inputs, Y.T).weights, wanted, 1e-3)


def test_what_float32_or_an_integer_cannot_hold_is_refused_or_widened():
    with pytest.raises(InputError, match="subtract their mean"):
        dense.softmax(X + 1e9)
    with pytest.raises(InputError, match="unsigned"):
        memory.flip(KEY, np.ones(4, np.uint8), 0.5)
    assert hopfield.from_weights(2**32 * np.array([[0, 1], [1, 0]])).weights[0, 1] == 2.0**32


def test_an_overfull_memory_says_so_and_names_no_cue():
    letters = np.random.default_rng(0).choice([-1, 1], (26, 25))
    with pytest.warns(UserWarning, match="overfull: 26 patterns on 25 units"):
        net = hopfield.store(letters)
    out = net.recall(KEY, letters)
    assert (out.status == Status.NON_FINITE).all()
    assert (analysis.label(net, out.state).kind == analysis.Kind.OTHER).all()
    for store in (associators.linear, continuous.newhop):
        with pytest.warns(UserWarning, match="overfull"):
            store(letters)


@pytest.mark.filterwarnings("error")
def test_repeats_do_not_fill_a_memory():
    letters = np.random.default_rng(0).choice([-1, 1], (4, 25))[np.arange(26) % 4]
    cues = letters * np.where(np.arange(25) == 0, -1, 1)
    np.testing.assert_array_equal(hopfield.store(letters).recall(KEY, cues).state, letters)
