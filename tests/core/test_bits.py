import jax
import numpy as np
import pytest
from scipy import stats

from jaxdr._kernels import bits
from jaxdr.core import noise


@pytest.mark.parametrize("dim", [1, 31, 512, 1500, 10_000])
def test_packed_kernels_equal_numpy(dim):
    random = np.random.default_rng(dim)
    vectors, masks, items = (random.random((rows, dim)) < 0.5 for rows in (3, 3, 5))

    @jax.jit
    def kernels(vectors, masks, items):
        packed, table = bits.pack(vectors), bits.pack(items).T
        masked = bits.hamming(packed, table, bits.pack(masks))
        return bits.unpack(packed, dim), bits.count(packed), bits.hamming(packed, table), masked

    differ = vectors[:, None] != items
    wanted = vectors, vectors.sum(-1), differ.sum(-1), (differ & masks[:, None]).sum(-1)
    for got, want in zip(kernels(vectors, masks, items), wanted, strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.uint32])
def test_the_fence_changes_no_value(dtype):
    values = np.array([np.iinfo(dtype).min, 0, 1, 2, np.iinfo(dtype).max], dtype)
    np.testing.assert_array_equal(jax.jit(bits.fence)(values), values)


def test_noise_has_its_distribution_and_no_memory(key):
    size = 100_000
    seed = noise.seeds(key, np.arange(1))[0]
    first, second = (np.asarray(noise.uniform(noise.fold(seed, t), size)) for t in (0, 1))
    assert stats.kstest(first, "uniform").pvalue > 1e-3
    for other in (second, np.roll(second, 1), np.roll(first, 1)):
        assert abs(np.corrcoef(first, other)[0, 1]) < 4 / size**0.5
    counts = np.asarray(noise.binomial(seed, size)) / noise.BINOMIAL_STD
    assert abs(counts.mean()) < 4 / size**0.5
    assert counts.std() == pytest.approx(1, abs=4 / (2 * size) ** 0.5)


@pytest.mark.parametrize("size", [1, 2, 5, 100])
def test_permutations_hold_each_number_once_and_favour_no_order(size):
    seeds = noise.seeds(jax.random.key(0), np.arange(6000))
    orders = np.asarray(jax.vmap(lambda seed: noise.permutation(seed, size))(seeds))
    assert (np.sort(orders) == np.arange(size)).all()
    if size > 1:
        gaps = (orders[:, 1] - orders[:, 0]) % size
        assert stats.chisquare(np.bincount(orders[:, 0])).pvalue > 1e-3
        assert size == 2 or stats.chisquare(np.bincount(gaps)[1:]).pvalue > 1e-3
