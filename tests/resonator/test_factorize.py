import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxdr import InputError, Status, resonator, vsa
from jaxdr.core.errors import InputWarning

SPACE = vsa.MAP(1024)
QUERIES = 32


@pytest.fixture(scope="module")
def problems():
    return resonator.random_problems(jax.random.key(1), SPACE, [100] * 3, QUERIES)


def assert_solved(result, indices):
    np.testing.assert_array_equal(result.indices, indices)
    assert result.found.all()
    assert (result.status == Status.CONVERGED).all()


def assert_same(a, b):
    for field in ("indices", "found", "steps", "status"):
        np.testing.assert_array_equal(getattr(a, field), getattr(b, field))


@pytest.mark.parametrize("flipped", [0.0, 0.2, 0.3])
@pytest.mark.optimized
def test_noisy_queries_need_no_extra_argument(key, problems, flipped):
    queries = SPACE.flip(key, problems.queries, flipped)
    result = resonator.factorize(key, SPACE, problems.codebooks, queries)
    assert_solved(result, problems.indices)
    agreement = (np.asarray(queries) * np.asarray(problems.queries)).mean(-1)
    np.testing.assert_allclose(result.similarity, agreement, atol=1e-6)


@pytest.mark.optimized
def test_random_queries_are_not_found(key, problems):
    result = resonator.factorize(key, SPACE, problems.codebooks, SPACE.random(key, QUERIES))
    assert not result.found.any()
    assert (result.status == Status.LIMIT).all()
    assert (result.steps == resonator.default_max_steps([100] * 3)).all()
    assert ((result.indices >= 0) & (result.indices < 100)).all()


def test_a_query_with_one_unknown_factor_is_not_found(key, problems):
    books = problems.codebooks
    queries = SPACE.bind(books[0, 3], books[1, 4], SPACE.random(key, QUERIES))
    assert not resonator.factorize(key, SPACE, books, queries, max_steps=200).found.any()


def test_bad_queries_spoil_no_others_and_real_values_are_accepted(key, problems):
    queries = np.asarray(problems.queries) + 0.7 * np.random.default_rng(0).normal(size=(32, 1024))
    queries[0, 5], queries[1], queries[2, 0] = np.nan, 0, np.inf
    queries[3] *= 1e30
    queries[4] *= 1e-30
    result = resonator.factorize(key, SPACE, problems.codebooks, queries)
    assert result.status[:3].tolist() == [Status.NON_FINITE] * 3
    assert not result.found[:3].any()
    assert (result.indices[:3] >= 0).all()
    assert_solved(jax.tree.map(lambda x: x[3:], result), problems.indices[3:])


def test_a_superposition_gives_one_of_its_products(key, problems):
    queries = problems.queries + jnp.roll(problems.queries, 1, 0)
    result = resonator.factorize(key, SPACE, problems.codebooks, queries)
    either = [(result.indices == jnp.roll(problems.indices, n, 0)).all(-1) for n in (0, 1)]
    assert (result.found & (either[0] | either[1])).all()


def test_tied_products_do_not_take_turns_for_ever(key):
    space = vsa.MAP(10_000)
    books, products, _ = resonator.random_problems(key, space, [100, 127], 4 * 300)
    queries = space.bundle(products.reshape(300, 4, -1))
    assert resonator.factorize(key, space, books, queries, max_steps=100).found.all()


def biased(random):
    return np.where(random.random((3, 100, 1024)) < 0.8, 1, -1)


def levels(random):
    """Neighbouring items differ in five elements."""
    flipped = np.argsort(random.random((3, 1, 1024))) < 5 * np.arange(100)[:, None]
    return random.choice([-1, 1], (3, 1, 1024)) * np.where(flipped, -1, 1)


def clusters(random):
    centres = np.repeat(random.choice([-1, 1], (3, 10, 1024)), 10, axis=1)
    return centres * np.where(random.random(centres.shape) < 0.1, -1, 1)


@pytest.mark.parametrize("flipped", [0.0, 0.1])
@pytest.mark.parametrize("make", [biased, levels, clusters])
def test_correlated_codebooks_give_the_truth_and_not_a_neighbour(key, problems, make, flipped):
    books = make(np.random.default_rng(0)).astype(np.int8)
    clean = resonator.compose(SPACE, books, problems.indices)
    queries = SPACE.flip(key, clean, flipped)
    result = resonator.factorize(key, SPACE, books, queries)
    assert result.found.all()
    assert (result.similarity >= SPACE.paired_similarity(queries, clean) - 1e-6).all()


@pytest.mark.parametrize("method", ["self-inhibition", "stochastic"])
def test_results_do_not_depend_on_lanes_or_on_the_batch(key, problems, method):
    def solve(rows, **options):
        return resonator.factorize(
            key, SPACE, problems.codebooks, problems.queries[rows], method=method, **options
        )

    whole = solve(slice(None))
    assert_solved(whole, problems.indices)
    assert_same(solve(slice(7, 10), first_query=7, lanes=2), jax.tree.map(lambda x: x[7:10], whole))


def test_the_key_changes_the_path(key, problems):
    a, b = (resonator.factorize(k, SPACE, *problems[:2]) for k in jax.random.split(key))
    assert (a.steps != b.steps).any()


def test_a_repeated_call_compiles_nothing(key, problems, compiles):
    resonator.factorize(key, SPACE, *problems[:2])
    other = resonator.random_problems(key, SPACE, [100] * 3, QUERIES, noise=0.1)
    with compiles() as seen:
        resonator.factorize(key, SPACE, *other[:2], max_steps=77, false_alarm=1e-3)
    assert seen == []


def test_vmap_over_codebooks_equals_a_loop(key):
    space, keys = vsa.MAP(250), jax.random.split(key, 2)

    def solve(key):
        books, queries, _ = resonator.random_problems(key, space, [20, 20], 12)
        return resonator.factorize(key, space, books, queries.reshape(3, 4, -1))

    mapped = jax.jit(jax.vmap(solve))(keys)
    assert mapped.indices.shape == (2, 3, 4, 2)
    assert mapped.found.all()
    assert_same(jax.tree.map(lambda x: x[1], mapped), solve(keys[1]))


@pytest.mark.parametrize("method", ["self-inhibition", "classic", "stochastic"])
def test_codebooks_of_different_sizes_one_item_and_a_repeated_row(key, method):
    space = vsa.MAP(1000)
    books, queries, indices = resonator.random_problems(key, space, [17, 1, 5], 16)
    books = [books[0], books[1], jnp.concatenate([books[2], books[2][:1]])]
    # Padding is all ones, which the second query is too.
    strangers = jnp.stack([space.random(key), jnp.ones(1000, jnp.int8)])
    result = resonator.factorize(key, space, books, jnp.vstack([queries, strangers]), method=method)
    np.testing.assert_array_equal(result.indices[:16], indices)
    assert result.found.tolist() == [True] * 16 + [False] * 2
    assert (result.indices < jnp.array([17, 1, 6])).all()


@pytest.mark.parametrize("items", [[40], [3] * 6])
def test_one_factor_and_many(key, items):
    problems = resonator.random_problems(key, SPACE, items, 3)
    assert_solved(resonator.factorize(key, SPACE, *problems[:2]), problems.indices)


def test_no_queries(key, problems):
    result = resonator.factorize(key, SPACE, problems.codebooks, problems.queries[:0])
    assert result.indices.shape == (0, 3)


@pytest.mark.parametrize("name", [name for name in vsa.SPACES if name != "map"])
def test_every_commutative_space_factorizes_and_the_others_are_refused(key, name):
    space = vsa.space_named(name, 1024)
    books = space.random(key, (2, 24))
    if not space.is_commutative:
        with pytest.raises(InputError, match=f"{type(space).__name__} cannot be factorized"):
            resonator.factorize(key, space, books, books[0, 0])
        return
    # Eight products of the codebooks, then eight whose second factor is not in them.
    partners = jnp.concatenate([books[1, 8:16], space.random(jax.random.key(9), 8)])
    result = resonator.factorize(key, space, books, space.bind(books[0, :16], partners))
    assert result.indices[:8].tolist() == [[i, 8 + i] for i in range(8)]
    assert result.found.tolist() == [True] * 8 + [False] * 8
    np.testing.assert_allclose(result.similarity[:8], 1, atol=1e-4)


def test_hrr_products_that_share_all_factors_but_one_are_not_found(key):
    space = vsa.HRR(512)
    books, strangers = space.random(key, (4, 6)), space.random(jax.random.key(9), 200)
    queries = space.bind(books[0, 0], books[1, 1], books[2, 2], strangers)
    assert not resonator.factorize(key, space, books, queries, max_steps=50).found.any()


def test_an_exact_match_ends_a_search_that_cannot_be_sure(key):
    space = vsa.SparseBlocks(512, block_size=128)
    books, queries, truth = resonator.random_problems(key, space, [100, 100], 2)
    with pytest.warns(InputWarning, match="nothing can be found.*or false_alarm=") as said:
        result = resonator.factorize(key, space, books, queries)
    assert (result.status == Status.CONVERGED).all()
    assert not result.found.any()
    advised = float(str(said[0].message).rpartition("=")[2])
    assert_solved(resonator.factorize(key, space, books, queries, false_alarm=advised), truth)


ONES = np.ones((2, 3, 1024))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"codebooks": ONES[0]}, r"shape \(factors, items, 1024\)"),
        ({"codebooks": ONES[:, :0]}, "codebook 0 is empty"),
        ({"codebooks": []}, "from 1 to 32 codebooks"),
        ({"codebooks": ONES * 0}, "only -1 and 1.*BSC"),
        ({"codebooks": [ONES[0], ONES[0] * np.nan]}, "codebook 1 holds NaN"),
        ({"queries": np.ones(1)}, r"queries must have shape \(..., 1024\)"),
        ({"queries": ONES * 1j}, "complex"),
        ({"method": "clasic"}, "did you mean 'classic'"),
        ({"max_steps": 0}, "max_steps must be from 1"),
        ({"false_alarm": 2}, "false_alarm"),
        ({"key": 0}, "PRNG key"),
        ({"space": "map"}, "must be a space"),
    ],
)
def test_bad_arguments_are_named(key, arguments, message):
    good = {"key": key, "space": SPACE, "codebooks": ONES, "queries": ONES[0]}
    with pytest.raises(InputError, match=message):
        resonator.factorize(**good | arguments)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: resonator.SelfInhibition(window=0), "window"),
        (lambda: resonator.SelfInhibition(groups=1000), "groups"),
        (lambda: resonator.Stochastic(noise=-1), "noise"),
        (lambda: resonator.Classic("least-squares"), "weights"),
    ],
)
def test_bad_settings_are_named(key, make, message):
    with pytest.raises(InputError, match=message):
        resonator.factorize(key, SPACE, ONES, ONES[0], method=make())


def test_compose_refuses_an_index_past_the_codebook():
    with pytest.raises(InputError, match="index of factor 1"):
        resonator.compose(SPACE, ONES, [0, 3])
