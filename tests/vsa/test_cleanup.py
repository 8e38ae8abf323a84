import jax
import numpy as np
import pytest

from jaxdr import resonator, vsa
from jaxdr.core.errors import InputError, InputWarning
from jaxdr.vsa import nearest

rng = np.random.default_rng(0)


def test_only_real_matches_are_found(space, key):
    drawn = np.array(space.random(key, 60))
    book, strangers = drawn[:20], drawn[20:]
    book[7] = book[3]
    kept = book.copy()
    zero = np.asarray(space.zero())
    queries = np.vstack([book[[0, 7, 19]], zero, zero + np.nan, strangers])
    match = jax.device_get(vsa.cleanup(space, book, queries))
    assert match.index[:3].tolist() == [0, 3, 19]
    assert match.found.tolist() == [True] * 3 + [False] * 42
    assert match.margin[1] == 0 < match.margin[0]
    assert ((match.index >= 0) & (match.index < 20)).all()
    np.testing.assert_array_equal(book, kept)
    with pytest.raises(InputError, match="empty"):
        vsa.cleanup(space, book[:0], queries)


@pytest.mark.parametrize(("dim", "dtype"), [(1000, np.int8), (33, np.float32)])
def test_tiles_bits_and_products_all_give_the_definition(dim, dtype):
    space = vsa.MAP(dim)
    book, signs = (rng.choice([-1, 1], (n, dim)).astype(dtype) for n in (701, 515))
    mixed = book.copy()
    mixed[600, -1] = 0  # One tile alone is not made of signs.
    packed = vsa.prepare(space, book)
    assert (packed.packed, vsa.prepare(space, mixed).packed) == (True, False)
    graded = signs * rng.integers(3, size=signs.shape).astype(dtype)
    for given, rows, queries in (
        (mixed, mixed, signs),
        (packed, book, signs),
        (packed, book, graded),
        (mixed, mixed, graded[:1]),
    ):
        a, b = queries.astype(float), rows.astype(float)
        cosines = a @ b.T / np.sqrt(np.outer((a**2).sum(1), (b**2).sum(1)))
        order = np.argsort(-cosines, 1, kind="stable")[:, :3]
        best = np.take_along_axis(cosines, order, 1)
        match = vsa.top_k(space, given, queries, 2)
        np.testing.assert_array_equal(match.index, order[:, :2])
        np.testing.assert_allclose(match.similarity, best[:, :2], atol=1e-6)
        np.testing.assert_allclose(match.margin, -np.diff(best), atol=1e-6)


def test_one_item_many_items_and_no_queries(key):
    space = vsa.BSC(100)
    book = np.asarray(space.random(key, 6))
    assert tuple(vsa.cleanup(space, book[:1], book[0])) == (0, 1, 1, True)
    assert sorted(vsa.top_k(space, book, book[2], 6).index.tolist()) == list(range(6))
    assert vsa.cleanup(space, book, book[:0]).index.shape == (0,)
    inside = jax.jit(jax.vmap(lambda b, q: vsa.cleanup(space, b, q).index, (None, 0)))
    assert inside(vsa.prepare(space, book), book).tolist() == list(range(6))


def test_false_alarms_stay_within_the_stated_rate(key):
    space = vsa.MAP(256)
    vectors = np.asarray(space.random(key, 4050))
    found = vsa.cleanup(space, vectors[:50], vectors[50:], false_alarm=0.1).found
    assert 0 < found.mean() <= 0.1


@pytest.mark.parametrize("packed", [False, True])
def test_a_million_items_need_little_memory(packed):
    space, shape = vsa.MAP(1024), jax.ShapeDtypeStruct
    table = shape((32, 10**6), np.uint32) if packed else shape((10**6, 1024), np.int8)
    search = jax.jit(lambda book, queries: nearest.cleanup(space, book, queries))
    program = search.lower(vsa.Codebook(table, space, 1024, packed), shape((5000, 1024), np.int8))
    assert program.compile().memory_analysis().temp_size_in_bytes < 2**25


def test_a_repeated_call_compiles_nothing(key, compiles):
    space = vsa.BSC(100)
    book = np.asarray(space.random(key, 6))
    vsa.cleanup(space, book[:1], book[0])
    with compiles() as seen:
        vsa.cleanup(space, book[1:2], book[2], false_alarm=0.01)
    assert not seen


def test_bad_codebooks_are_refused():
    space = vsa.HRR(2)
    with pytest.warns(InputWarning, match="nothing can be found.*use longer vectors$"):
        assert not vsa.cleanup(space, [[1.0, 0], [0, 1]], [1.0, 0]).found
    with pytest.raises(InputError, match=r"NaN or infinity, first at index \(1, 0\)"):
        vsa.cleanup(space, [[1.0, 0], [np.nan, 0]], [1.0, 0])
    with pytest.raises(InputError, match="prepared for"):
        vsa.cleanup(vsa.MAPC(2), vsa.prepare(space, [[1.0, 0]]), [1.0, 0])
    with pytest.raises(InputError, match="k must be"):
        vsa.top_k(space, [[1.0, 0]], [1.0, 0], 2)


@pytest.mark.parametrize("name", ["map-c", "sparse", "mcr"])
def test_further_commutative_spaces_factorize(name, key):
    space = vsa.space_named(name, 1024)
    drawn = np.asarray(space.random(key, 22))
    books = drawn[:21].reshape(3, 7, -1)
    queries = np.stack([space.bind(books[0, 1], books[1, 6], books[2, 3]), drawn[21]])
    result = resonator.factorize(key, space, books, queries, max_steps=50)
    assert (result.indices[0].tolist(), result.found.tolist()) == ([1, 6, 3], [True, False])
