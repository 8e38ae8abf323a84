import jax
import numpy as np
import pytest

from jaxdr import InputError, Status, plot, resonator, vsa


def sign(x):
    return np.where(x < 0, -1, 1)


def classic_by_hand(books, query, sweeps, synchronous):
    """Kent et al.'s network, straight from its definition."""
    estimates = sign(books.sum(1))
    for _ in range(sweeps):
        old = estimates.copy()
        for f, book in enumerate(books):
            others = np.delete(old if synchronous else estimates, f, 0).prod(0)
            estimates[f] = sign(book.T @ (book @ (query * others)))
    return estimates, (estimates == old).all(), np.einsum("fmn,fn->fm", books, estimates)


@pytest.mark.parametrize(("synchronous", "items"), [(False, [12] * 3), (True, [60] * 2)])
def test_classic_equals_its_definition_bit_for_bit(key, synchronous, items):
    space = vsa.MAP(200)
    books, queries, truth = resonator.random_problems(key, space, items, 100)
    method = resonator.Classic(synchronous=synchronous)
    result = resonator.factorize(key, space, books, queries, method=method, max_steps=60)
    books, negated = np.asarray(books, int), 0
    for query, indices, steps, status in zip(queries, result.indices, *result[3:], strict=True):
        _, rested, overlaps = classic_by_hand(books, np.asarray(query), int(steps), synchronous)
        assert indices.tolist() == np.abs(overlaps).argmax(1).tolist()
        assert rested == (status == Status.CONVERGED)
        negated += rested and (overlaps[range(len(items)), indices] < 0).sum() == 2
    right = (result.indices == truth).all(-1)
    np.testing.assert_array_equal(result.found, right)
    assert right.any()
    if synchronous:
        assert (result.status == Status.CYCLE).any()
    else:
        assert negated


def levels():
    """Three codebooks of 50 levels, and 24 products of them."""
    random = np.random.default_rng(0)
    flipped = np.argsort(random.random((3, 1, 1024))) < 10 * np.arange(50)[:, None]
    books = random.choice([-1, 1], (3, 1, 1024)) * np.where(flipped, -1, 1)
    truth = random.integers(50, size=(24, 3))
    return books.astype(np.int8), books[range(3), truth].prod(1).astype(np.int8), truth


def test_a_published_method_gives_its_own_answer_and_steps(key):
    books, queries, truth = levels()
    result = jax.device_get(
        resonator.factorize(key, vsa.MAP(1024), books, queries, method="classic")
    )
    for query, indices, steps, status in zip(queries, result.indices, *result[3:], strict=True):
        _, rested, overlaps = classic_by_hand(books.astype(float), query, steps, False)
        assert indices.tolist() == np.abs(overlaps).argmax(1).tolist()
        assert rested == (status == Status.CONVERGED)
        assert not classic_by_hand(books.astype(float), query, steps - 1, False)[1]
    wrong = (result.indices != truth).any(1)
    assert wrong.mean() > 0.5
    assert not result.found[wrong].any()


def test_the_final_check_counts_within_max_steps(key):
    books, queries, truth = levels()
    right = []
    for limit in (1, 2, 60):
        result = resonator.factorize(key, vsa.MAP(1024), books, queries, max_steps=limit)
        right.append((result.indices == truth).all(1))
        assert (result.steps <= limit).all()
        assert not (result.found & ~right[-1]).any()
    assert not right[0].all()
    assert right[2].all()


def test_a_wrong_fixed_point_is_converged_but_not_found(key):
    space = vsa.MAP(200)
    books, queries, truth = resonator.random_problems(key, space, [150] * 2, 64)
    result = resonator.factorize(key, space, books, queries, method="classic")
    stuck = (result.status == Status.CONVERGED) & (result.indices != truth).any(-1)
    assert stuck.any()
    assert not result.found[stuck].any()


def test_least_squares_weights_are_the_pseudoinverse():
    rows = sign(np.random.default_rng(0).normal(size=(6, 40))).astype(np.float32)
    rows[5] = rows[0]
    np.testing.assert_allclose(resonator.least_squares(rows), np.linalg.pinv(rows).T, atol=1e-5)


OTHERS = [name for name in resonator.METHODS if not name.endswith("synchronous")][3:]


@pytest.mark.parametrize(
    ("method", "space"),
    [(name, vsa.MAP) for name in OTHERS if name != "residue"]
    + [(name, vsa.FHRR) for name in ("classic", "stochastic", "attention", "residue")],
)
def test_each_method_solves_problems_well_within_its_capacity(key, method, space):
    books, queries, truth = resonator.random_problems(key, space(1024), [8] * 3, 16)
    result = resonator.factorize(key, space(1024), books, queries, method=method)
    np.testing.assert_array_equal(result.indices, truth)
    assert result.found.all()
    assert (result.status == Status.CONVERGED).all()


@pytest.mark.parametrize(("method", "space"), [("als", vsa.FHRR), ("residue", vsa.MAP)])
def test_a_method_refuses_a_space_that_it_is_not_for(key, method, space):
    books = space(64).random(key, (2, 3))
    with pytest.raises(InputError, match="such as"):
        resonator.factorize(key, space(64), books, books[0, 0], method=method)


@pytest.mark.optimized
def test_self_inhibition_takes_under_half_the_published_sweeps(key):
    space = vsa.MAP(2000)
    books, queries, truth = resonator.random_problems(key, space, [56] * 4, 200)
    result = resonator.factorize(key, space, books, queries)
    np.testing.assert_array_equal(result.indices, truth)
    assert result.steps.mean() * (1 + 3 / 200**0.5) < 862 / 2


@pytest.mark.optimized
@pytest.mark.parametrize("space", [vsa.MAP(1000), vsa.FHRR(500)])
def test_two_factors_take_under_two_thirds_of_the_published_sweeps(key, space):
    """The kernel, and the float statement on as many real numbers."""
    rng = np.random.default_rng(0)
    books, truth = np.exp(2j * np.pi * rng.random((2, 1000, space.dim))), rng.permutation(400)
    books, truth = books if space.is_complex else np.sign(books.real), truth.reshape(200, 2)
    result = resonator.factorize(key, space, books, books[0, truth[:, 0]] * books[1, truth[:, 1]])
    np.testing.assert_array_equal(result.indices, truth)
    assert result.steps.mean() * (1 + 3 / 200**0.5) < 22.5 * 0.65


@pytest.mark.filterwarnings("ignore:nothing can be found")
@pytest.mark.parametrize("length", [16, 15])
def test_block_codes_follow_the_authors_rule(key, length):
    """With a threshold that something always passes, so that nothing is drawn."""
    places = np.random.default_rng(0).integers(length, size=(2, 40, 4))
    books, space = np.eye(length)[places], vsa.SparseBlocks(4 * length, block_size=length)
    query = np.eye(length)[(places[0, 3] + places[1, 8]) % length]
    estimates, expected = [*books.mean(1)], []
    for f in (0, 1):
        unbound = [
            np.roll(x[::-1], 1 + q.argmax()) for x, q in zip(estimates[1 - f], query, strict=True)
        ]
        expected.append(1 - np.abs(unbound - books[f]).max((1, 2)))
        weights = np.where(expected[-1] > 0.03, expected[-1], 0)
        estimates[f] = np.tensordot(weights / weights.sum(), books[f], 1)
    path = resonator.trace(
        key, space, books.reshape(2, 40, -1), query.ravel(), max_steps=1,
        method=resonator.BlockCodes(threshold=0.03),
    )  # fmt: skip
    np.testing.assert_allclose(np.concatenate(path.similarities), expected, atol=1e-5)
    with pytest.raises(InputError, match="threshold must be from 0 to 1"):
        resonator.factorize(
            key, space, books.reshape(2, 40, -1), query.ravel(), method=resonator.BlockCodes(3.5)
        )


def test_settings_can_be_traced(key):
    space = vsa.MAP(256)
    books, queries, _ = resonator.random_problems(key, space, [30] * 3, 8)

    def solved(inhibition):
        method = resonator.SelfInhibition(inhibition=inhibition)
        return resonator.factorize(key, space, books, queries, method=method).found.sum()

    without, usual = jax.vmap(solved)(np.array([0.0, 0.9]))
    assert without < usual == 8


@pytest.mark.parametrize("method", ["self-inhibition", "classic"])
def test_tracing_and_stepping_by_hand_follow_factorize(key, method):
    space = vsa.MAP(512)
    books, (query,), (truth,) = resonator.random_problems(key, space, [20, 20], 1)
    options = {"method": method, "max_steps": 40}
    result = resonator.factorize(key, space, books, query, **options)
    path = resonator.trace(key, space, books, query, **options)
    network = resonator.Network(space, books, **options)
    state, seen = network.init(key, query), []
    while state.status == Status.RUNNING:
        state = network.step(state)
        seen.append(state.similarities[1])

    assert result.indices.tolist() == truth.tolist()
    for other in (path.result, network.result(state), network.result(network.step(state))):
        jax.tree.map(np.testing.assert_array_equal, other, result)
    assert path.similarities[1].shape == (40, 20)
    np.testing.assert_allclose(path.similarities[1][: len(seen)], seen, atol=1e-6)
    assert np.abs(seen[-1]).argmax() == truth[1]
    assert plot.trajectory(path, 1).images[0].get_array().shape == (20, len(seen))
