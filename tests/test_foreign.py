"""Searches on vectors that jaxdr did not draw: the answer is right, not found, or refused.

Every kind has the same shapes and type, so that a space compiles once.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse, special

from jaxdr import InputError, resonator, vsa
from jaxdr.data.digits import digit_patterns
from jaxdr.resonator import exact, superposition

DIM, ITEMS, QUERIES = 1024, 20, 250
MAP, BSC, MAPC, HRR = (space(DIM) for space in (vsa.MAP, vsa.BSC, vsa.MAPC, vsa.HRR))
FIXED = np.random.default_rng(0).normal(size=(101, DIM))


def signs(share):
    return lambda rng, n: np.where(rng.random((n, DIM)) < share, 1, -1)


def normal(change):
    return lambda rng, n: change(rng.standard_normal((n, DIM), np.float32))


KINDS = {
    "70% of +1": (MAP, signs(0.7)),
    "90% of +1": (MAP, signs(0.9)),
    "biased by position": (MAP, signs(special.ndtr(FIXED[0]))),
    "5% of ones": (BSC, lambda rng, n: rng.random((n, DIM)) < 0.05),
    "uniform": (HRR, lambda rng, n: rng.random((n, DIM))),
    "relu": (MAPC, normal(lambda x: np.maximum(x, 0))),
    "sigmoid": (MAPC, normal(special.expit)),
    "shifted": (MAPC, normal(lambda x: x + 2 * FIXED[0])),
    "scaled": (MAPC, normal(lambda x: 1e-6 * (x + 1))),
    "sparse and centred": (MAPC, normal(lambda x: np.sign(x) * (abs(x) > 2.2))),
    "correlated": (MAPC, lambda rng, n: rng.normal(size=(n, 100)) @ FIXED[1:]),
}


def kinds(*spaces):
    return pytest.mark.parametrize(
        "kind", [k for k, (space, _) in KINDS.items() if space in spaces]
    )


def drawing(kind):
    (space, make), rng = KINDS[kind], np.random.default_rng(1)
    return space, rng, lambda n: make(rng, n).astype(np.float32)


def cosines(space, a, b):
    a, b = (1 - 2.0 * x if space is BSC else np.asarray(x, float) for x in (a, b))
    return a @ b.T / np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))


def products(space, books, indices):
    items = np.stack([book[i] for book, i in zip(books, np.transpose(indices), strict=True)])
    if space is HRR:
        return np.fft.irfft(np.fft.rfft(items.astype(float)).prod(0)).astype(np.float32)
    return items.sum(0) % 2 if space is BSC else items.prod(0)


def flipped(rng, x, share):
    return np.where(rng.random(x.shape) < share, -x, x)


@kinds(MAP, BSC, MAPC, HRR)
def test_strangers_of_the_same_kind_are_not_found_and_noisy_items_are(kind):
    space, rng, draw = drawing(kind)
    alarms, hits = 0, []
    for _ in range(4):
        book = draw(ITEMS)
        for _ in range(10 if kind in ("70% of +1", "5% of ones", "uniform") else 1):
            alarms += vsa.cleanup(space, book, draw(QUERIES)).found.sum()
        truth = rng.integers(ITEMS, size=QUERIES)
        noisy = np.where(rng.random((QUERIES, DIM)) < 0.1, draw(QUERIES), book[truth])
        match = jax.device_get(vsa.cleanup(space, book, noisy))
        np.testing.assert_array_equal(match.index, cosines(space, noisy, book).argmax(1))
        hits.append(match.found & (match.index == truth))
    assert alarms == 0
    assert np.mean(hits) >= 0.99


@pytest.mark.parametrize("distinct", [1, 2, 5])
@pytest.mark.parametrize("kind", ["70% of +1", "5% of ones", "uniform"])
def test_a_few_items_and_their_duplicates(kind, distinct):
    space, rng, draw = drawing(kind)
    book = np.resize(draw(distinct), (ITEMS, DIM))
    noisy = np.where(rng.random((QUERIES, DIM)) < 0.1, draw(QUERIES), book[-1])
    match = vsa.cleanup(space, book, noisy)
    assert match.found.all()
    assert (match.index == distinct - 1).all()
    assert not vsa.cleanup(space, book, draw(QUERIES)).found.any()


def test_codebooks_that_are_correlated_on_purpose():
    rng = np.random.default_rng(2)
    ends, places = signs(0.5)(rng, 2), np.linspace(0, 1, ITEMS)[:, None]
    levels = np.where(rng.random(DIM) < places, *ends).astype(np.float32)
    noisy = flipped(rng, levels[rng.integers(ITEMS, size=QUERIES)], 0.25)
    assert vsa.cleanup(MAP, levels, noisy).found.mean() >= 0.98

    def waves(x):
        return np.cos(5 * x * FIXED[0] + 10 * FIXED[1]).astype(np.float32)

    between = waves(rng.random((QUERIES, 1))) + 0.3 * rng.normal(size=(QUERIES, DIM))
    assert vsa.cleanup(MAPC, waves(places), between.astype(np.float32)).found.mean() >= 0.98


def test_real_digits():
    digits = digit_patterns(examples=49).astype(np.float32)
    book, rng = np.resize(digits[0, :5], (ITEMS, DIM)), np.random.default_rng(3)
    noisy = flipped(rng, book[np.arange(QUERIES) % 5], 0.1)
    assert vsa.cleanup(MAP, book, noisy).found.mean() >= 0.98
    blank = -np.ones((5, DIM), np.float32)
    found = vsa.cleanup(MAP, book, np.vstack([blank, *digits[:, 5:]])).found
    assert not found[:5].any()
    assert found.mean() <= 0.02


def test_short_embeddings_that_share_a_component_to_different_degrees():
    rng, space = np.random.default_rng(6), vsa.HRR(100)
    rows = rng.normal(size=(10_100, 100)) + rng.uniform(0.3, 1.5, (10_100, 1)) * FIXED[0, :100]
    book, strangers = rows[:100], rows[100:]
    assert not vsa.cleanup(space, book, strangers).found.any()
    assert vsa.cleanup(space, book, book + 0.3 * rng.normal(size=book.shape)).found.all()


def test_every_way_to_clean_up_agrees():
    _, rng, draw = drawing("90% of +1")
    book = draw(ITEMS)
    # From copies to strangers, so that some lie near the threshold.
    share = np.linspace(0, 1, QUERIES)[:, None]
    queries = np.where(rng.random((QUERIES, DIM)) < share, draw(QUERIES), book[3])
    found = np.asarray(vsa.cleanup(MAP, book, queries).found)
    assert 0.5 < found.mean() < 0.9
    words = vsa.Vocabulary(MAP, map(str, range(ITEMS)), book)
    np.testing.assert_array_equal([bool(label) for label in words.lookup(queries)], found)

    best = jax.jit(jax.vmap(lambda rows: vsa.top_k(MAP, rows, queries, 2).found))
    both = np.asarray(best(np.stack([book, signs(0.5)(rng, ITEMS).astype(np.float32)])))
    np.testing.assert_array_equal(both[0, :, 0], found)
    assert not both[0, :, 1].any()
    assert not both[1].any()


def test_a_numpy_codebook_may_change_between_calls():
    _, rng, draw = drawing("70% of +1")
    book, strangers = signs(0.5)(rng, ITEMS).astype(np.float32), draw(QUERIES)
    assert not vsa.cleanup(MAP, book, strangers).found.any()
    book[:] = draw(ITEMS)
    assert not vsa.cleanup(MAP, book, strangers).found.any()


class Tensor:
    """The part of a PyTorch tensor that is needed to read it."""

    dtype = "torch.float32"

    def __init__(self, values):
        self.numpy, self.resolve_conj = lambda force: values, None


@pytest.mark.parametrize(
    "convert",
    [np.float64, functools.partial(jnp.asarray, dtype="bfloat16"), sparse.csr_array, Tensor],
    ids=["float64", "bfloat16", "scipy", "torch"],
)
def test_other_libraries_arrays(key, convert):
    _, rng, draw = drawing("5% of ones")
    book = draw(ITEMS)
    match = vsa.cleanup(BSC, convert(book), convert(np.vstack([book, draw(QUERIES - ITEMS)])))
    assert match.index[match.found].tolist() == list(range(ITEMS))
    books, truth = [draw(ITEMS) for _ in range(3)], rng.integers(ITEMS, size=(3, 3))
    queries = convert(products(BSC, books, truth))
    result = resonator.factorize(key, BSC, [*map(convert, books)], queries)
    assert result.indices[result.found].tolist() == truth.tolist()


@pytest.mark.parametrize("space", [MAP, BSC])
def test_the_wrong_alphabet_is_refused_with_advice_that_works(key, space):
    bits = (np.random.default_rng(4).random((QUERIES, DIM)) < 0.5).astype(np.float32)
    wrong, right = (bits, 1 - 2 * bits) if space is MAP else (1 - 2 * bits, bits)
    for call in (
        lambda: vsa.cleanup(space, wrong[:ITEMS], right),
        lambda: vsa.top_k(space, right[:ITEMS], wrong, 2),
        lambda: vsa.prepare(space, wrong),
        lambda: vsa.Vocabulary(space, ["a", "b"], wrong[:2]).lookup(right),
        lambda: vsa.sets.query(space, right[0], wrong),
        lambda: vsa.records.decode(space, wrong[:3], right, record=right[0]),
        lambda: resonator.factorize(key, space, [right, right], wrong),
        lambda: exact.search(key, space, [right, right], wrong),
    ):
        with pytest.raises(InputError, match=r"holds only .*; use vsa\.") as error:
            call()
    advice = str(error.value)
    converted = eval(advice.partition("convert with ")[2], {"x": wrong})
    other = eval(advice.partition("use ")[2].partition(", or")[0], {"vsa": vsa})
    for each, rows in ((space, converted), (other, wrong)):
        match = vsa.cleanup(each, rows[:ITEMS], rows)
        assert match.index[match.found].tolist() == list(range(ITEMS))
    if space is MAP:
        assert not jax.jit(lambda x: vsa.cleanup(space, x, x).found)(wrong[:ITEMS]).any()


@kinds(MAP)
def test_structures_of_biased_items(kind):
    _, rng, draw = drawing(kind)
    book, truth = draw(ITEMS), np.stack([rng.permutation(ITEMS)[:4] for _ in range(6)])
    # Six structures of the codebook's items, then six of strangers.
    items = np.vstack([book[truth], draw(24).reshape(6, 4, DIM)])
    members = np.zeros((12, ITEMS), bool)
    np.put_along_axis(members[:6], truth, True, 1)
    np.testing.assert_array_equal(vsa.sets.decode(MAP, book, bundle=items.sum(1)).found, members)
    np.testing.assert_array_equal(vsa.sets.query(MAP, items.sum(1), book).found, members)

    held = np.full((12, 6), -1)
    held[:6, :4] = truth
    for keys, whole in ((signs(0.5)(rng, 6).astype(np.float32), True), (draw(6), False)):
        match = vsa.records.decode(MAP, keys, book, record=(items * keys[:4]).sum(1))
        assert (match.index == held)[match.found].all()
        assert not whole or match.found[:6, :4].all()


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "sparse and centred"])
def test_factorize_gives_the_factors_and_finds_no_strangers(key, kind):
    space, rng, draw = drawing(kind)
    books, others = ([draw(ITEMS) for _ in range(3)] for _ in range(2))
    truth = rng.integers(ITEMS, size=(3, 3))
    for sources, known in ((books, True), (others, False), ([*books[:2], others[2]], False)):
        queries = products(space, sources, truth)
        result = resonator.factorize(key, space, books, queries, max_steps=60)
        if known:
            assert result.indices[result.found].tolist() == truth.tolist()
        elif sources is others or kind != "correlated":
            assert not result.found.any()


def test_a_published_method_refuses_items_whose_signs_are_all_alike(key):
    _, _, draw = drawing("sigmoid")
    with pytest.raises(InputError, match=r"only the signs.*leave out method"):
        resonator.factorize(key, MAPC, [draw(3), draw(3)], draw(1), method="classic")


@pytest.mark.parametrize("space", [MAPC, HRR])
def test_noisy_products_of_learned_codebooks_are_found_by_their_values(key, space):
    """Like a network's output: items share a component, and noise buries the small elements."""
    rng, every = np.random.default_rng(5), np.indices((ITEMS,) * 3).reshape(3, -1).T
    books = [np.float32(rng.normal(size=(ITEMS, DIM)) + 0.5 * FIXED[f]) for f in range(3)]
    table, found = products(space, books, every), []
    for _ in range(8):
        clean = table[rng.integers(len(table), size=3)]
        noise = 1.8 * clean.std(1, keepdims=True) * rng.normal(size=clean.shape)
        result = resonator.factorize(key, space, books, np.float32(clean + noise), max_steps=60)
        best = every[cosines(space, clean + noise, table).argmax(1)]
        assert (result.indices == best)[result.found].all()
        found.append(result.found)
    assert np.mean(found) >= 0.85


@kinds(MAP)
def test_exact_search_sums_of_products_and_trees(key, kind):
    _, rng, draw = drawing(kind)
    books, others = ([draw(ITEMS) for _ in range(3)] for _ in range(2))
    truth = np.stack([rng.permutation(ITEMS)[:3] for _ in range(3)], 1)
    known, strangers = products(MAP, books, truth), products(MAP, others, truth)
    result = exact.search(key, MAP, books, np.vstack([flipped(rng, known, 0.05), strangers]))
    assert result.indices[result.found].tolist() == truth.tolist()

    sums = np.stack([known.sum(0), strangers.sum(0)])
    parts = superposition.factorize(key, MAP, books, sums, max_products=6, max_steps=200)
    assert sorted(parts.indices[parts.found].tolist()) == sorted(truth.tolist())

    branches, leaves, paths = draw(2), books[0][:3], [(0, 1), (1, 0)]
    tree = vsa.trees.encode(MAP, branches, paths, leaves[:2])
    place = resonator.trees.find(key, MAP, tree, branches, leaves, depth=2)
    assert not place.found[2]
    assert all(tuple(place.path[i].tolist()) == paths[i] for i in np.flatnonzero(place.found))
