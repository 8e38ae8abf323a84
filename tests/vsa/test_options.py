"""Sparse random vectors, and levels that clip."""

import jax
import numpy as np
import pytest

from jaxdr import vsa
from jaxdr.core import InputError
from jaxdr.vsa import chance, encoders

KEY = jax.random.key(0)


@pytest.mark.parametrize(("kind", "mean"), [(vsa.BSC, 1), (vsa.MAP, 0), (vsa.MAPC, 0)])
def test_sparsity_is_the_share_of_zeros(kind, mean, compiles):
    space = kind(1000)
    vectors = np.asarray(space.random(KEY, 100, sparsity=0.9))
    assert vectors.dtype == jax.eval_shape(space.random, KEY).dtype
    assert abs((vectors == 0).mean() - 0.9) < 4 * (0.9 * 0.1 / vectors.size) ** 0.5
    assert abs(vectors[vectors != 0].mean() - mean) < 4 / 10_000**0.5
    with compiles() as seen:
        full, empty = (np.asarray(space.random(KEY, 100, sparsity=x)) for x in (0.0, 1.0))
    assert full.all()
    assert not empty.any()
    assert not seen


def test_sparse_bits_are_not_taken_for_random_ones():
    space = vsa.BSC(1000)
    items = space.random(KEY, 100, sparsity=0.9)
    assert chance.looks_random(space, "items", items) is False
    queries = np.concatenate([items[:2], np.random.default_rng(0).random((8, 1000)) < 0.1])
    assert vsa.cleanup(space, items, queries).found.tolist() == [True] * 2 + [False] * 8


def test_a_sparsity_without_meaning_is_refused():
    with pytest.raises(InputError, match="FHRR has no vectors of a given sparsity"):
        vsa.FHRR(8).random(KEY, sparsity=0.5)
    for sparsity in (1.5, np.nan, [0.1, 0.2]):
        with pytest.raises(InputError, match="sparsity must be"):
            vsa.BSC(8).random(KEY, sparsity=sparsity)


def test_clipped_values_take_the_nearest_level():
    scale = encoders.thermometer(vsa.BSC(4), 5, -0.1, 0.3, clip=True)
    values = np.array([-np.inf, -7, 0.1, 0.31, 1e30, np.inf])
    expected = np.arange(4) < np.array([0, 0, 2, 4, 4, 4])[:, None]
    np.testing.assert_array_equal(scale.encode(values), expected)
    traced = jax.jit(encoders.Levels.encode)(scale, np.append(values, np.nan))
    np.testing.assert_array_equal(traced, [*expected, [np.nan] * 4])
    with pytest.raises(InputError, match="NaN"):
        scale.encode([0.0, np.nan])
    with pytest.raises(InputError, match="values must be from"):
        encoders.thermometer(vsa.BSC(4), 5).encode(2.0)


def test_a_record_clips_through_its_levels():
    table = encoders.record(KEY, encoders.levels(KEY, vsa.MAP(32), 5, clip=True), 3)
    expected = (np.asarray(table.levels.vectors)[[0, 2, 4]] * np.asarray(table.keys)).sum(0)
    np.testing.assert_array_equal(table.encode([-3, 0.5, 9]), expected)
    traced = jax.jit(table.encode)(np.array([[-3, 0.5, 9], [0, np.nan, 0]]))
    np.testing.assert_array_equal(traced, [expected, [np.nan] * 32])


def test_clipping_keeps_large_values_apart():
    scale = encoders.thermometer(vsa.BSC(4), 5, 10**12, 10**12 + 4, clip=True)
    assert scale.index([0, 10**12 + 1, 10**15]).tolist() == [0, 1, 4]
