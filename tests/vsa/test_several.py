"""Several points from one spatial vector."""

import jax
import numpy as np
import pytest

from jaxdr import vsa
from jaxdr.core import InputError, Status
from jaxdr.vsa import encoders

KEY = jax.random.key(0)
LINE_SPACE = vsa.FHRR(256)


@pytest.fixture(scope="module")
def line():
    return encoders.fractional_power(KEY, LINE_SPACE)


def waves(encoder, points, weights):
    points = np.reshape(points, (len(weights), -1)).astype(float)
    return np.array(weights) @ np.exp(1j * points @ np.asarray(encoder.frequencies, float))


def decode(line, *vectors, low=0, **options):
    """Rows of one shape, so that the tests share a program."""
    rows = np.zeros((64, 256), np.complex64)
    rows[: len(vectors)] = vectors
    found = line.decode_several(rows, low, low + 20, 3, **options)
    return jax.tree.map(lambda x: np.asarray(x)[: len(vectors)], found)


def test_near_points_do_not_bias_each_other(line):
    vector = waves(line, [5.0, 5.7], [2.0, 1.0])
    found = decode(line, vector, 1e-20 * vector)
    np.testing.assert_allclose(found.points, [[5.0, 5.7, np.nan]] * 2, atol=1e-3)
    np.testing.assert_allclose(found.weights, [[2, 1, 0], [2e-20, 1e-20, 0]], rtol=1e-2)
    assert found.found.tolist() == [[True, True, False]] * 2
    np.testing.assert_allclose(found.similarity, 1, atol=1e-5)


def test_each_row_has_its_own_count_and_status(line):
    points, weights = [0.0, 20.0, 7.0, 13.0], [4.0, 3.0, 2.0, 1.0]
    vectors = [waves(line, points[:n], weights[:n]) for n in (1, 2, 3, 4)]
    found = decode(line, *vectors, np.zeros(256), np.full(256, np.nan))
    assert found.count.tolist() == [1, 2, 3, 3, 0, 0]
    expected = [Status.CONVERGED] * 3 + [Status.LIMIT, Status.CONVERGED, Status.NON_FINITE]
    assert found.status.tolist() == expected
    np.testing.assert_allclose(found.points[2:4], [points[:3]] * 2, atol=0.05)


def test_noise_adds_no_points_beyond_the_false_alarm_rate(line):
    noise = np.exp(2j * np.pi * np.random.default_rng(0).random((64, 256)))
    vector = waves(line, [4.0, 12.0], [1.5, 1.0])
    # At a rate of 0.01, four or more of 64 have a probability of 0.004.
    assert (decode(line, *noise, false_alarm=0.01).count > 0).sum() < 4
    found = decode(line, *(vector + noise), false_alarm=0.01)
    assert (found.count != 2).sum() < 4
    np.testing.assert_allclose(found.points[:, :2], [[4.0, 12.0]] * 64, atol=0.25)


def test_false_alarm_decides_on_a_faint_point(line):
    vector = waves(line, [4.0], [0.35]) + np.exp(2j * np.pi * np.random.default_rng(1).random(256))
    counts = [decode(line, vector, false_alarm=rate).count[0] for rate in (0.01, 1e-30)]
    assert counts == [1, 0]


def test_far_points_keep_their_differences(line):
    found = decode(line, waves(line, [1e9 + 3, 1e9 + 4.5], [2.0, 1.0]), low=1e9)
    np.testing.assert_allclose(found.points[0, :2] - 1e9, [3, 4.5], atol=1e-3)


@pytest.mark.parametrize("form", ["hrr", "features", "laplace"])
def test_a_plane_under_jit(form):
    points, weights = [[1.0, -1.0], [1.5, -0.4], [-2.0, 2.0]], [3.0, 2.0, 1.0]
    if form == "hrr":
        plane = encoders.fractional_power(KEY, vsa.HRR(512), 2)
        vector = np.fft.irfft(waves(plane, points, weights))
    elif form == "features":
        plane = encoders.fourier_features(KEY, vsa.HRR(512), 2)
        vector = np.concatenate([(z := waves(plane, points, weights)).real, z.imag]) / 16
    else:
        plane = encoders.fractional_power(KEY, vsa.FHRR(512), 2, kernel="laplace")
        vector = waves(plane, points, weights)
    found = jax.jit(lambda code, x: code.decode_several(x, -3, 3, 4, steps=16))(plane, vector)
    np.testing.assert_allclose(found.points, [*points, [np.nan] * 2], atol=1e-3)
    np.testing.assert_allclose(found.weights, [*weights, 0], atol=1e-2)


def test_a_gradient_and_bad_arguments_are_refused(line):
    def loss(x):
        return line.decode_several(line.encode(x), 0, 20, 3).points[0]

    with pytest.raises(InputError, match="no gradient"):
        jax.eval_shape(jax.grad(loss), 1.0)
    with pytest.raises(InputError, match="max_points"):
        line.decode_several(np.ones(256), 0, 1, max_points=0)
    with pytest.raises(InputError, match="low must be below high"):
        line.decode_several(np.ones(256), 1, 0)
