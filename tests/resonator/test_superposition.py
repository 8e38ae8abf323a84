import numpy as np
import pytest

from jaxdr import Status, resonator, vsa
from jaxdr.core.errors import InputError
from jaxdr.resonator import superposition

QUERIES, PLACES = 6, 4


def problems(key, space, count):
    books = space.random(key, (3, 12))
    flat = np.random.default_rng(0).choice(12**3, (QUERIES, count), replace=False)
    truth = np.stack(np.unravel_index(flat, (12,) * 3), -1)
    return books, resonator.compose(space, books, truth), truth


def solve(key, space, books, queries, method=None):
    return superposition.factorize(key, space, books, queries, max_products=PLACES, method=method)


def as_sets(indices, found=None):
    found = np.ones(indices.shape[:2], bool) if found is None else np.asarray(found)
    return [set(map(tuple, np.asarray(i)[f].tolist())) for i, f in zip(indices, found, strict=True)]


@pytest.mark.parametrize("name", ["map", "bsc", "fhrr", "hrr", "ghrr"])
def test_products_and_weights_are_recovered(key, name):
    space = vsa.space_named(name, 2048)
    books, products, truth = problems(key, space, 3)
    result = solve(key, space, books, space.bundle(products, [5.0, 2.0, 0.25]))
    np.testing.assert_array_equal(result.indices[:, :3], truth)
    np.testing.assert_allclose(result.weights, [[5, 2, 0.25, 0]] * QUERIES, atol=1e-3)
    assert (result.status == Status.CONVERGED).all()
    assert result.unexplained.max() < 1e-6


@pytest.mark.parametrize("method", [None, "self-inhibition"])
@pytest.mark.parametrize("count", [2, 3])
def test_normalized_and_noisy_bundles(key, count, method):
    space = vsa.MAP(2048)
    books, products, truth = problems(key, space, count)
    queries = space.flip(key, space.normalize(space.bundle(products)), 0.05)
    result = solve(key, space, books, queries.astype(np.float32), method)
    assert as_sets(result.indices, result.found) == as_sets(truth)
    assert (result.status == Status.CONVERGED).all()


def test_each_query_ends_in_its_own_way(key, compiles):
    space = vsa.MAP(2048)
    books, products, truth = problems(key, space, 6)
    queries = np.array(space.bundle(products), np.float32)
    queries[1], queries[2], queries[3] = np.nan, 0, np.random.default_rng(1).normal(size=2048)
    queries[4], queries[5] = 1e30 * np.float32(products[4, 0]), products[5, :PLACES].sum(0)
    result = solve(key, space, books, queries)
    assert result.found.sum(1).tolist() == [PLACES, 0, 0, 0, 1, PLACES]
    ends = [Status.LIMIT, Status.NON_FINITE, Status.NON_FINITE] + [Status.CONVERGED] * 3
    assert result.status.tolist() == ends
    assert as_sets(result.indices)[0] < as_sets(truth)[0]
    np.testing.assert_allclose(result.weights[4, 0], 1e30, rtol=1e-4)
    with compiles() as seen:
        solve(key, space, books, queries[::-1])
    assert not seen


def test_a_resonators_result_does_not_depend_on_the_batch(key):
    space = vsa.MAP(2048)
    books, products, _ = problems(key, space, 3)
    queries = np.float32(space.bundle(products))
    few, many = (
        solve(key, space, books, np.tile(queries, (n, 1)), "self-inhibition") for n in (1, 13)
    )
    np.testing.assert_array_equal(many.steps[:QUERIES], few.steps)
    assert many.found.sum() == 13 * 3 * QUERIES


def test_ten_products_among_a_hundred_million(key):
    rng = np.random.default_rng(2)
    books, truth = rng.choice(np.int8([-1, 1]), (4, 100, 2048)), rng.integers(100, size=(2, 10, 4))
    sums = np.prod([books[f][truth[..., f]] for f in range(4)], 0).sum(1)
    result = superposition.factorize(key, vsa.MAP(2048), books, sums)
    assert as_sets(result.indices, result.found) == as_sets(truth)


def test_bad_limits_are_refused(key):
    space = vsa.MAP(64)
    with pytest.raises(InputError, match="max_products"):
        superposition.factorize(key, space, space.random(key, (2, 3)), np.ones(64), max_products=0)
