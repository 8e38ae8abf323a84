"""Vectors and rows that jaxdr did not draw, against NumPy's float64: right, or refused."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import scipy.linalg
import scipy.sparse
from jax.random import key as new_key
from sklearn.datasets import load_digits, make_circles

from jaxdr import vsa
from jaxdr.core.errors import InputError
from jaxdr.estimators import HDClassifier
from jaxdr.vsa import classify, encoders

DIM, KEY = 16, new_key(0)
rng = np.random.default_rng(0)
NORMAL, DIGITS = rng.normal(size=(4, DIM)), load_digits()


class Tensor:
    """Like PyTorch's with a gradient, it gives its values only when forced."""

    dtype, resolve_conj = "torch.float64", None

    def __init__(self, values):
        self.numpy = lambda force=False: values if force else None


# Each has its values in float64, and the form in which they are given.
INPUTS = {
    "biased": (np.abs(NORMAL), Tensor),
    "sparse": (NORMAL * (rng.random((4, DIM)) < 0.4), scipy.sparse.csr_matrix),
    "shifted": (NORMAL + 100, pd.DataFrame),
    "large": (NORMAL * 1e12, np.asarray),
    "small": (NORMAL * 1e-12, np.asarray),
    "bfloat16": (np.round(30 * NORMAL), lambda x: jnp.asarray(x, jnp.bfloat16)),
    "digits": (DIGITS.data[:4, 18:34], lambda x: x.tolist()),
    "int8": (rng.choice([-128.0, -20, 3, 127], (4, DIM)), np.int8),
    "uint8": (rng.choice([0.0, 9, 255], (4, DIM)), np.uint8),
    "int32": (rng.choice([-(2.0**31) + 128, 7, 2**30], (4, DIM)), np.int32),
    "int64": (rng.choice([-(2.0**40), 2**32], (4, DIM)), np.int64),
}


def convolve(a, b):
    return scipy.linalg.circulant(a) @ b


def hartley(x):
    return (np.fft.fft(x).real - np.fft.fft(x).imag) / DIM**0.5


def square(x):
    return x.reshape(4, 4)


SIGNS = vsa.MBAT(DIM)._signs()
BINDINGS = {
    "map": np.multiply,
    "map-i": np.multiply,
    "map-c": np.multiply,
    "fhrr": np.multiply,
    "bsc": lambda a, b: a * (1 - b) + b * (1 - a),
    "hrr": convolve,
    "vtb": lambda a, b: 2 * (square(a) @ square(b).T).ravel(),
    "mbat": lambda a, b: hartley(np.sign(b) * hartley(SIGNS * a)),
    "sparse": lambda a, b: np.concatenate([*map(convolve, square(a), square(b))]),
    "ghrr": lambda a, b: (square(a) @ square(b)).ravel(),
    "tensor": lambda a, b: np.outer(a, b).ravel(),
}


def assert_close(actual, expected, size=None, name=""):
    size = np.abs(expected).max() if size is None else size
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5 * size, err_msg=name)


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


@pytest.mark.parametrize("name", BINDINGS)
def test_operations_follow_their_definitions(name):
    space, centre = vsa.space_named(name, DIM), 0.5 * (name == "bsc")
    for kind, (x, form) in INPUTS.items():
        if kind == "uint8" and isinstance(space, vsa.MAP):
            with pytest.raises(InputError, match="astype"):
                space.bundle(form(x))
            form = lambda x: np.uint8(x).astype(int)  # noqa: E731
        if kind in ("int8", "uint8") and name == "bsc":
            continue  # Bytes that are no bits have a test of their own.
        given, y, size = form(x), x[::-1], np.abs(x).max() + centre
        assert_close(space.bind(given, form(y)), [*map(BINDINGS[name], x, y)], name=kind)
        assert_close(space.subtract(given, form(y)), x - y + centre, size, kind)
        if name in ("map", "map-i", "bsc", "sparse", "hrr"):  # The others add as HRR does.
            assert_close(space.bundle(given), (x - centre).sum(0) + centre, size, kind)
            assert_close(space.negate(given), 2 * centre - x, size, kind)
            z = x - centre
            z -= x.reshape(4, 4, 4).mean(-1).repeat(4, -1) * (name == "sparse")
            assert_close(space.similarity(given, given), unit(z) @ unit(z).T, 5, kind)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int32, np.uint32])
def test_residues_of_any_integers(dtype):
    limits = np.iinfo(dtype)
    a, b = rng.integers(limits.min, limits.max, (2, DIM), endpoint=True)
    space, x, y = vsa.MCR(DIM, 10), jnp.asarray(dtype(a)), jnp.asarray(dtype(b))
    np.testing.assert_array_equal(space.unbind(x, y), (a - b) % 10)
    np.testing.assert_array_equal(space.normalize(space.bundle(x[None])), a % 10)
    np.testing.assert_array_equal(space.normalize(a + 10**15), a % 10)
    apart = np.minimum((a - b) % 10, (b - a) % 10)
    assert space.similarity(x, y) == pytest.approx(1 - apart.mean() / 2.5, abs=1e-6)


def test_bytes_that_are_no_bits():
    space, mask = vsa.BSC(2), np.uint8([255, 0])
    with pytest.raises(InputError, match="x > 0"):
        space.bind(mask, mask)
    assert space.bind(mask > 0, np.uint8([1, 1])).tolist() == [0, 1]
    counts = np.int8([100, -128])
    assert space.bind(counts, counts).tolist() == [-19_800, -33_024]
    assert space.add(counts, counts).tolist() == [199.5, -256.5]
    assert space.normalize(counts).tolist() == [1, 0]


@pytest.mark.parametrize("size", [1e-60, 1e60])
def test_vectors_beyond_float32_are_refused(size):
    space, x = vsa.HRR(DIM), NORMAL * size
    with pytest.raises(InputError, match="divide each vector by its largest element"):
        space.similarity(x, x)
    x /= x.max(1, keepdims=True)
    x[0, 0] = 1e-60  # One such element is merely 0.
    assert_close(space.similarity(x, x), unit(x) @ unit(x).T)


@pytest.mark.parametrize("kind", INPUTS)
def test_encoders_follow_their_definitions(kind):
    (x, form), space = INPUTS[kind], vsa.MAP(64)
    projection = encoders.projection(KEY, space, DIM)
    assert_close(projection.encode(form(x)), x @ np.asarray(projection.basis, float))

    # Bounds that no value is halfway between the levels of.
    low, high = x.min() - 0.013 * np.ptp(x), x.max() + 0.007 * np.ptp(x)
    scale = encoders.levels(KEY, space, 9, low, high)
    nearest = np.abs(x[..., None] - np.linspace(low, high, 9)).argmin(-1)
    np.testing.assert_array_equal(scale.index(form(x)), nearest)

    waves = encoders.fourier_features(KEY, vsa.HRR(64), form(x))
    phases = x @ np.asarray(waves.frequencies, float)
    assert np.std(phases - phases.mean(0)) == pytest.approx(1, abs=0.3)
    assert_close(waves.encode(form(x)), np.hstack([np.cos(phases), np.sin(phases)]) / 32**0.5, 5)


@pytest.mark.parametrize("kind", INPUTS)
def test_learners_follow_their_definitions(kind):
    (x, form), labels = INPUTS[kind], np.uint8([0, 1, 1, 0])
    rows, targets = unit(x), np.eye(2)[labels]
    ridge = np.linalg.solve(rows.T @ rows + 0.03 * np.eye(DIM), rows.T @ targets).T
    model = classify.fit(KEY, vsa.HRR(DIM), form(x), labels, 2)
    assert_close(classify.scores(model, form(x)), rows @ ridge.T, 10)


@pytest.mark.parametrize(
    "form",
    [
        scipy.sparse.csr_matrix,
        Tensor,
        np.uint8,
        lambda x: jnp.asarray(x, jnp.bfloat16),
        lambda x: x + 1.7e9,
        lambda x: x * 2.0 ** np.linspace(-200, 200, 64).round(),
    ],
)
def test_the_estimator_sees_through_forms_and_units(form):
    def scores(rows):
        return (
            HDClassifier(256, random_state=0).fit(rows, DIGITS.target[:100]).decision_function(rows)
        )

    assert_close(scores(form(DIGITS.data[:100])), scores(DIGITS.data[:100]), 5)


@pytest.mark.parametrize("encoder", ["levels", "projection"])
def test_the_estimator_copes_with_two_features_and_outliers(encoder):
    rows, labels = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    rows[0] = -9999
    model = HDClassifier(256, encoder=encoder, random_state=0).fit(rows[:100], labels[:100])
    assert model.score(rows[100:], labels[100:]) > 0.9
