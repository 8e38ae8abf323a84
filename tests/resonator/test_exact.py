import functools

import jax
import numpy as np
import pytest

from jaxdr import Status, resonator, vsa
from jaxdr.core.errors import InputError
from jaxdr.resonator import exact

SPACE, ITEMS, QUERIES = vsa.MAP(1000), (9, 20, 13), 16


def best_dots(books, queries):
    """The largest dot product of each query with any product, by NumPy."""
    products = functools.reduce(
        lambda a, b: (a[:, None] * b).reshape(-1, a.shape[-1]), map(np.float32, books)
    )
    return (np.float32(queries) @ products.T).max(1)


def dots(books, queries, result):
    return (np.float32(queries) * resonator.compose(SPACE, books, result.indices)).sum(1)


def test_elimination_solves_a_search_space_of_1e15(key):
    space = vsa.BSC(1001)
    books, queries, truth = resonator.random_problems(key, space, [140] * 7, 8)
    result = exact.eliminate(space, books, queries.reshape(2, 4, -1))
    np.testing.assert_array_equal(result.indices, truth.reshape(2, 4, 7))
    assert result.found.all()
    assert (result.similarity == 1).all()


def test_elimination_finds_nothing_but_exact_products(key):
    books, queries, truth = resonator.random_problems(key, SPACE, ITEMS, QUERIES)
    queries = np.array(queries, np.float32)
    queries[0, 999] *= -1
    queries[1], queries[2], queries[3] = np.nan, 0, SPACE.random(key)
    queries[4] = books[0][0] * books[0][1] * books[0][2] * books[1][0] * books[2][0]
    result = exact.eliminate(SPACE, books, queries)
    assert result.found.tolist() == [False] * 5 + [True] * 11
    ends = Status.CONVERGED, Status.NON_FINITE, Status.NON_FINITE, Status.CONVERGED, Status.LIMIT
    assert result.status[:5].tolist() == [*ends]
    np.testing.assert_array_equal(result.indices[5:], truth[5:])


def test_repeated_items(key):
    books, _, truth = resonator.random_problems(key, SPACE, ITEMS, QUERIES)
    books = [book.at[5:].set(book[2]) for book in books]
    queries = resonator.compose(SPACE, books, truth).astype(np.float32)
    for result in exact.eliminate(SPACE, books, queries), exact.search(key, SPACE, books, queries):
        assert result.found.all()
        np.testing.assert_array_equal(resonator.compose(SPACE, books, result.indices), queries)


@pytest.mark.parametrize("noise", [0, 0.05, 0.2, 0.35, 0.45, 0.5])
@pytest.mark.parametrize("alike", [0, 0.8])
def test_search_gives_the_best_of_all_combinations(key, noise, alike):
    rng = np.random.default_rng(0)
    books, _, truth = resonator.random_problems(key, SPACE, ITEMS, QUERIES)
    books = [np.where(rng.random(book.shape) < alike, book[0], book) for book in books]
    queries = np.float32(resonator.compose(SPACE, books, truth))
    queries *= np.where(rng.random(queries.shape) < noise, -1, rng.random(queries.shape) > noise)
    result = exact.search(key, SPACE, books, queries)
    np.testing.assert_array_equal(dots(books, queries, result), best_dots(books, queries))
    if noise <= 0.2 or noise == 0.5:
        assert (result.found == (noise <= 0.2)).all()


def test_search_is_not_misled_by_the_first_elements(key, compiles):
    books, queries, truth = resonator.random_problems(key, SPACE, ITEMS, QUERIES)
    queries = np.array(queries, np.float32)
    queries[:, :400] = np.roll(queries, 1, 0)[:, :400]
    queries[0], queries[1] = np.nan, 0
    result = exact.search(key, SPACE, books, queries)
    np.testing.assert_array_equal(result.indices[2:], truth[2:])
    assert result.found.tolist() == [False] * 2 + [True] * 14
    assert (result.status[:2] == Status.NON_FINITE).all()
    with compiles() as seen:
        unpruned = exact.search(key, SPACE, books, queries, miss=0)
    assert not seen
    np.testing.assert_array_equal(unpruned.indices[2:], truth[2:])


@pytest.mark.parametrize("items", [[7], [1, 3], [3, 4, 2, 5, 3]])
def test_any_number_of_factors_under_jit(key, items):
    space = vsa.BSC(70)
    books, queries, truth = resonator.random_problems(key, space, items, 3)
    both = jax.jit(lambda b, q: (exact.search(key, space, b, q), exact.eliminate(space, b, q)))
    for result in both(books, queries):
        np.testing.assert_array_equal(result.indices, truth)


def test_what_cannot_be_searched_is_refused(key):
    books = np.ones((4, 400, 1000), np.int8)
    with pytest.raises(InputError, match="at most 980 items"):
        exact.eliminate(SPACE, books, books[0])
    with pytest.raises(InputError, match=r"1e26 combinations .* beyond every route"):
        exact.search(key, SPACE, [books[0]] * 10, books[0])
    with pytest.raises(InputError, match=r"takes MAP or BSC.*this is HRR"):
        exact.eliminate(vsa.HRR(1000), books, books[0])


@pytest.mark.parametrize("twins", ["none", "items", "pairs"])
def test_hashed_search_gives_the_best_even_among_near_twins(key, twins):
    """The codebooks pass for random ones, and are large enough for tables to pay."""
    rng, sizes = np.random.default_rng(3), (70, 90, 40)
    books = [rng.choice(np.int8([-1, 1]), (n, 1000)) for n in sizes]
    slightly = lambda x: np.where(rng.random(x.shape) < 0.01, -x, x)  # noqa: E731
    if twins == "items":
        books[0][1:4], books[1][1:4] = slightly(books[0][[0] * 3]), slightly(books[1][[0] * 3])
    elif twins == "pairs":
        books[0][1], books[1][1] = slightly(books[1][0]), slightly(books[0][0])
    queries = books[0][0] * books[1][0] * books[2][rng.integers(40, size=QUERIES)]
    queries = np.where(rng.random(queries.shape) < 0.01, -queries, queries)
    queries[::2] = np.where(rng.random(queries[::2].shape) < 0.1, -queries[::2], queries[::2])
    if twins != "none":  # Half way to a twin.
        between = books[0][0] * books[1][0] * books[0][1] * books[1][1]
        queries = np.where(rng.random(queries.shape) < 0.5, queries * between, queries)
    result = exact.search(key, SPACE, books, queries)
    pairs = np.float32(books[0][:, None] * books[1]).reshape(-1, 1000)
    best = [(pairs @ np.float32(query * books[2]).T).max() for query in queries]
    np.testing.assert_array_equal(dots(books, queries, result), best)
    assert (result.status == Status.CONVERGED).all()


def test_beyond_the_scan_a_search_says_whether_it_is_sure(key):
    rng = np.random.default_rng(4)
    books, truth = rng.choice(np.int8([-1, 1]), (4, 400, 1000)), rng.integers(400, size=(3, 4))
    queries = np.prod([books[f][truth[:, f]] for f in range(4)], 0)
    queries *= np.where(rng.random(queries.shape) < [[0], [0.02], [0.5]], -1, 1)
    result = exact.search(key, SPACE, books, queries, miss=1e-3, max_seconds=0.05)
    np.testing.assert_array_equal(result.indices[:2], truth[:2])
    assert result.status.tolist() == [Status.CONVERGED, Status.CONVERGED, Status.LIMIT]
    assert result.found.tolist() == [True, True, False]


def test_phases_are_searched_too(key):
    rng, sizes = np.random.default_rng(5), (30, 20, 25)
    books = [np.exp(2j * np.pi * rng.random((n, 256))) for n in sizes]
    products = functools.reduce(lambda a, b: (a[:, None] * b).reshape(-1, 256), books)
    noise = np.array([0.05, 0.3, 1, 2, 9])[:, None] * rng.normal(size=(5, 256))
    queries = products[rng.integers(len(products), size=5)] * np.exp(1j * noise)
    result = exact.search(key, vsa.FHRR(256), books, queries * rng.uniform(1, 9, 256))
    best = np.unravel_index((queries @ products.conj().T).real.argmax(1), sizes)
    np.testing.assert_array_equal(result.indices.T, best)
