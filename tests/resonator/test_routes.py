"""`jaxdr.factorize` against brute force, on vectors that NumPy made."""

import dataclasses
import functools

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import special

import jaxdr
from jaxdr import InputError, Route, Status, _batching, vsa
from jaxdr._kernels import hashing, rates
from jaxdr.resonator import arguments, costs, exhaustive, hashed, routes

KEY, DIM, SIZES = jax.random.key(0), 64, (5, 3, 7)


@dataclasses.dataclass(frozen=True)
class Own(vsa.Space):
    """A user's space, whose binding is not linear."""

    def _random(self, key, shape):
        return jax.random.normal(key, shape)

    def _bind(self, a, b):
        return jax.numpy.tanh(a + 2 * b)

    def _inverse(self, x):
        return -x

    def _normalize(self, x, key):
        return x


SPACES = {name: vsa.space_named(name, 4 if name == "tensor" else DIM) for name in vsa.SPACES}
SPACES["own"] = Own(DIM)


def learned(rng, space, count):
    """Items that share a component. Real ones differ in length too."""
    shape = (count, space.dim)
    values = rng.normal(size=shape) + rng.uniform(0, 1.5) * rng.normal(size=space.dim)
    if isinstance(space, vsa.MAP | vsa.BSC):
        return np.int8(values < 0 if isinstance(space, vsa.BSC) else np.sign(values))
    if isinstance(space, vsa.CGR):
        return np.int8(np.round(3 * values) % space.modulus)
    if isinstance(space, vsa.SparseBlocks):
        blocks = values.reshape(count, space.blocks, -1)
        return np.int8(blocks == blocks.max(-1, keepdims=True)).reshape(shape)
    values = values + 1j * rng.normal(size=shape) if space.is_complex else values
    return values * 10 ** rng.uniform(-1, 1, (count, 1))


def all_products(space, books):
    grid = np.indices([len(book) for book in books]).reshape(len(books), -1)
    return grid.T, np.asarray(space.bind(*(book[i] for book, i in zip(books, grid, strict=True))))


def noisy(rng, space, products, level):
    linear = np.asarray(space._linear(products)) * 1.0
    noise = rng.normal(size=linear.shape) + np.iscomplexobj(linear) * 1j * rng.normal(
        size=linear.shape
    )
    noise = noise if np.iscomplexobj(linear) else noise.real
    size = np.sqrt((abs(linear) ** 2).mean(-1, keepdims=True))
    return np.asarray(space._from_linear(linear + level * size * noise))


def cosines(space, queries, products):
    a, b = (np.asarray(space.embed(x), float) for x in (queries, products))
    return a @ b.T / np.outer(np.linalg.norm(a, axis=1), np.linalg.norm(b, axis=1))


@pytest.mark.filterwarnings("ignore:nothing can be found")
@pytest.mark.parametrize("name", SPACES)
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32), level=st.floats(0, 6))
def test_small_problems_equal_brute_force(name, seed, level):
    space, rng = SPACES[name], np.random.default_rng(seed)
    books = [learned(rng, space, size) for size in SIZES]
    grid, products = all_products(space, books)
    queries = noisy(rng, space, products[rng.integers(len(grid), size=2)], level)
    setup, bar = arguments.prepare(space, books, 1e-6, networks=False)
    expected = cosines(space, queries, products)
    # One program, whichever way the codebooks look.
    tiling = costs.Tiling(() if name in ("own", "hlb") else (2,), lanes=2, rows=4)
    ranking = exhaustive.search(
        queries, np.ones(2, bool), space, setup.books, None, tiling=tiling, best=3
    )
    plan = routes.request(setup, bar, queries, None, 30).plan(2)
    assert [stage.route for stage in plan] == [Route.EXHAUSTIVE]
    places = np.ravel_multi_index(np.moveaxis(ranking.indices, -1, 0), SIZES)
    for found in (ranking.similarities, np.take_along_axis(expected, places, 1)):
        np.testing.assert_allclose(found, -np.sort(-expected)[:, :3], atol=2e-5)


@pytest.mark.parametrize("name", ["map-c", "vtb"])
def test_learned_codebooks_on_any_scale_give_answers_and_no_strangers(name):
    space, rng = vsa.space_named(name, 1024), np.random.default_rng(0)
    books, others = ([1e-9 * learned(rng, space, n) for n in (12, 9, 20)] for _ in range(2))
    (grid, products), strangers = all_products(space, books), all_products(space, others)[1]
    products, strangers = np.float64(products), np.float64(strangers)
    truth = rng.integers(len(grid), size=6)
    queries = np.vstack([noisy(rng, space, 1e20 * products[truth], 0.3), strangers[truth]])
    answer = jaxdr.factorize(KEY, space, books, queries)
    expected = cosines(space, queries, products)
    np.testing.assert_array_equal(answer.indices, grid[expected.argmax(1)])
    np.testing.assert_array_equal(answer.runners_up, grid[np.argsort(-expected)[:, 1:3]])
    top = -np.sort(-expected)[:, :3]
    np.testing.assert_allclose(answer.margins, top[:, :1] - top[:, 1:], atol=1e-5)
    assert answer.status.tolist() == [Status.CONVERGED] * 6 + [Status.COMPLETED] * 6


def calibration_error(probabilities, truth):
    sure, right = probabilities.max(1), probabilities.argmax(1) == truth
    bins = np.minimum(10 * sure, 9).astype(int)
    return abs(np.bincount(bins, sure - right)).sum() / len(sure)


@pytest.mark.parametrize("name", ["map", "fhrr"])
def test_probabilities_are_calibrated(name):
    space, rng, count = vsa.space_named(name, 256), np.random.default_rng(1), 3000
    books = [np.exp(2j * np.pi * rng.random((n, 256))) for n in (6, 9)]
    books = books if space.is_complex else [np.sign(book.real) for book in books]
    grid, products = all_products(space, books)
    truth, numbers = rng.integers(len(grid), size=count), 256 * (1 + space.is_complex)
    # The signal in standard deviations of chance: anything from none to plain, then a known one.
    for z, known in (rng.uniform(0.01, 6, (count, 1)), False), (1, True), (3, True):
        queries = noisy(rng, space, products[truth], 16 / z)
        signal = z / (numbers + z**2) ** 0.5 if known else None
        answer = jaxdr.factorize(KEY, space, books, queries, signal=signal, route="exhaustive")
        for f, probabilities in enumerate(answer.probabilities):
            assert calibration_error(np.asarray(probabilities), grid[truth, f]) < 0.05
    posterior = special.softmax(
        numbers * signal / (1 - signal**2) * cosines(space, queries, products), 1
    ).reshape(count, 6, 9)
    np.testing.assert_allclose(answer.probabilities[1], posterior.sum(1), atol=1e-4)


def large(rng, name, sizes, count, dim=512):
    """Codebooks, the true indices and their products."""
    truth = np.stack([rng.integers(size, size=count) for size in sizes], 1)
    phases = [np.exp(2j * np.pi * rng.random((size, dim))) for size in sizes]
    books = phases if name == "fhrr" else [np.int8(np.sign(x.real)) for x in phases]
    return books, truth, np.prod([book[i] for book, i in zip(books, truth.T, strict=True)], 0)


@pytest.mark.parametrize("kind", ["flips", "bits", "graded", "phases"])
def test_hashed_search_solves_unequal_codebooks_and_each_query_ends_in_its_own_way(kind):
    rng, name = np.random.default_rng(2), {"bits": "bsc", "phases": "fhrr"}.get(kind, "map")
    books, truth, queries = large(rng, name, (40, 333, 7, 101), 12)
    if kind == "phases":
        queries = queries * np.exp(0.5j * rng.normal(size=queries.shape))
    elif kind == "graded":
        queries = 1e-9 * (queries + 1.2 * rng.normal(size=queries.shape))
    else:
        queries = queries * np.where(rng.random(queries.shape) < 0.12, -1.0, 1)
    queries[0], queries[1], queries[2] = np.nan, 0, queries[2, ::-1]
    if kind == "bits":
        books, queries = [book < 0 for book in books], (1 - queries) / 2
    space = vsa.space_named(name, 512)
    answer = jaxdr.factorize(KEY, space, books, queries.reshape(3, 4, 512), max_seconds=0.05)
    np.testing.assert_array_equal(answer.indices.reshape(12, 4)[3:], truth[3:])
    ends = [Status.NON_FINITE] * 2 + [Status.LIMIT] + [Status.CONVERGED] * 9
    assert answer.status.ravel().tolist() == ends
    assert answer.found.ravel().tolist() == [False] * 3 + [True] * 9
    assert (answer.route[answer.found] == Route.HASHED).all()
    assert ((answer.runners_up != answer.indices[..., None, :]).sum(-1)[answer.found] == 1).all()
    sure = answer.probabilities[1].reshape(12, -1)
    assert np.isnan(sure[:3]).all()
    assert (sure[np.arange(3, 12), truth[3:, 1]] > 0.999).all()


@pytest.mark.parametrize("name", ["map", "fhrr"])
def test_a_round_finds_what_the_model_says_however_often_it_pauses(name, monkeypatch):
    """With a table that holds part of a codebook, and several tiles for a query."""
    rng, sizes, count = np.random.default_rng(3), (60, 50, 300, 6), 300
    books, truth, queries = large(rng, name, sizes, count, 1024)
    queries = queries * np.where(rng.random(queries.shape) < 0.1, -1, 1)
    layout = hashing.Layout((0, 1), 30, 11, (2,), (3,), rows=4, lanes=16, own=False)
    setup = arguments.prepare(vsa.space_named(name, 1024), books, 1e-6)[0]
    search = functools.partial(
        hashed.search, setup.space.check("queries", queries), np.ones(count, bool), KEY, setup,
        hashed.Budget(1000.0, 0.0, 1.0, 0.0), layout=layout,
    )  # fmt: skip
    monkeypatch.setattr(_batching, "PAUSE", 0)
    paused = search()
    monkeypatch.undo()
    np.testing.assert_array_equal(paused.indices, truth)
    np.testing.assert_array_equal(paused.steps, search().steps)
    # The guarantee counts on half of the model's rate. The mean has an error of about 6%.
    assert 0.7 < 1 / paused.steps.mean() / costs.success(sizes, layout)[20] < 1.3


def test_each_route_can_be_asked_for_and_agrees_under_jit():
    books, truth, queries = large(np.random.default_rng(4), "map", (9, 30, 20), 4)
    for route in Route:
        answer = jaxdr.factorize(KEY, vsa.MAP(512), books, queries, route=route.name)
        np.testing.assert_array_equal(answer.indices, truth)
        assert (answer.route == route).all()
        assert (answer.similarity == 1).all()
    books, truth, queries = large(np.random.default_rng(4), "map", (90, 80, 70), 4)
    traced = jax.jit(lambda b, q: jaxdr.factorize(KEY, vsa.MAP(512), b, q))(books, queries)
    np.testing.assert_array_equal(traced.indices, truth)
    assert (traced.route == Route.HASHED).all()


def test_the_plan_follows_the_sizes_and_keeps_within_the_limit():
    def plan(space, items, doubt=False):
        problem = costs.Problem(space, items, 32, space.dim, space.dim, False, True, rates._CPU)
        stages = costs.plan(
            problem, space.chance(np.prod(items, dtype=float)), 30, doubt, None, False
        )
        assert sum({stage.route: stage.seconds for stage in stages[::-1]}.values()) <= 30.001
        return [*dict.fromkeys(stage.route.name for stage in stages)]

    assert plan(vsa.MAP(1024), (3163,) * 4) == ["HASHED"]
    assert plan(vsa.MAP(1024), (100,) * 9) == ["ELIMINATION"]
    assert plan(vsa.MAP(10_000), (64,) * 3) == ["HASHED", "RESONATOR", "EXHAUSTIVE"]
    assert plan(vsa.MAPC(1024), (64,) * 3, doubt=True) == ["EXHAUSTIVE"]
    assert plan(vsa.MAP(1024), (1000,) * 7) == []


def test_vocabularies_give_names():
    space = vsa.MAP(256)
    hues = vsa.Vocabulary.random(KEY, space, ["red", "green", "blue"])
    sizes = np.random.default_rng(5).choice([-1, 1], (2, 256))
    queries = np.stack([hues["green"] * sizes[1], sizes[0]])
    answer = jaxdr.factorize(KEY, space, [hues, sizes], queries, runners_up=9)
    assert answer.names == [("green", 1), None]
    assert len(answer.named(answer.runners_up)[0]) == 3
    assert "route: 2 EXHAUSTIVE" in repr(answer)
    assert jaxdr.factorize(KEY, space, [hues, sizes], queries[:0]).probabilities[0].shape == (0, 3)


@pytest.mark.parametrize(
    ("space", "factors", "options", "message"),
    [
        (vsa.MAP(256), 12, {}, r"1e24 combinations \(100 × 100 .* beyond every route"),
        (vsa.VTB(256), 6, {}, "1e12 combinations"),
        (vsa.VTB(256), 2, {"route": "hashed"}, "VTB has only the route 'exhaustive'"),
        (vsa.MAP(256), 3, {"route": "elimination"}, "at most 236 items"),
        (vsa.MAP(256), 2, {"route": "hash"}, "did you mean 'hashed'"),
        (vsa.MAP(256), 2, {"signal": 2}, "signal must be from 0 to 1"),
        (vsa.MAP(256), 2, {"max_seconds": 0}, "max_seconds must be"),
        (vsa.TensorProduct(256), 2, {}, "length 256, but the products 65,536"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_search(space, factors, options, message):
    book = np.random.default_rng(6).choice([-1, 1], (100, 256))
    with pytest.raises(InputError, match=message):
        jaxdr.factorize(KEY, space, [book] * factors, book[0], **options)
