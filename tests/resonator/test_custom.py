"""Methods from hooks, against loops in NumPy, and the kernels against their float statements."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxdr import InputError, Status, pytree, resonator, vsa, with_settings
from jaxdr.resonator import Custom

SWEEPS = 4


def problems(dim, items, count, phasors=False, seed=0):
    random = np.random.default_rng(seed)
    angles = [random.uniform(-np.pi, np.pi, (size, dim)) for size in items]
    books = [np.exp(1j * a) if phasors else np.sign(a).astype(int) for a in angles]
    truth = random.integers(items, size=(count, len(items)))
    queries = np.prod([book[i] for book, i in zip(books, truth.T, strict=True)], 0)
    return (vsa.FHRR if phasors else vsa.MAP)(dim), books, queries, truth


def sparse(key, similarities, threshold=0.03, noise=0.03):
    return jax.nn.relu(
        similarities + noise * jax.random.normal(key, similarities.shape) - threshold
    )


def floats_only(method):
    """The same method without its kernel."""
    return pytree(type("Plain", (type(method),), {"_on_signs": lambda *_: None}))(**vars(method))


@pytest.mark.parametrize("phasors", [False, True])
def test_every_hook_takes_its_place_in_the_sweep(key, phasors):
    space, books, (query,), _ = problems(203, [9, 12, 7], 1, phasors)
    tilt = np.linspace(0.5, 1.5, 203)

    def activation(key, similarities, state, sweep, size):
        weights = similarities - 0.3 * state + sweep / size.dim
        return weights, weights

    method = Custom(
        device=lambda key, book: (book * tilt, book + 0.25),
        similarity=lambda key, book, unbound: (book.conj() @ unbound).real ** 3 / 1e4,
        activation=activation,
        projection=lambda key, book, weights, others: weights @ book + 0.01 * others,
        saturation=lambda key, x: x / (0.1 + jnp.abs(x)),
        start=lambda key, book: jnp.arange(len(book)) + 1.0,
        state=lambda key, book: jnp.zeros(len(book)),
        searches=False,
    )
    path = resonator.trace(key, space, books, query, method=method, max_steps=SWEEPS)

    def saturate(x):
        return x / (0.1 + abs(x))

    estimates = [saturate(np.arange(1, len(book) + 1) @ (book * tilt)) for book in books]
    states = [0, 0, 0]
    for sweep in range(SWEEPS):
        for f, book in enumerate(books):
            others = np.prod(estimates[:f] + estimates[f + 1 :], 0)
            seen = ((book * tilt).conj() @ (query * others.conj())).real ** 3 / 1e4
            states[f] = seen - 0.3 * states[f] + sweep / (203 * (1 + phasors))
            estimates[f] = saturate(states[f] @ (book + 0.25) + 0.01 * others)
            np.testing.assert_allclose(
                path.similarities[f][sweep], seen, atol=0.02 * abs(seen).max()
            )


def test_packing_changes_nothing(key):
    space, books, queries, _ = problems(333, [20, 17, 23], 6)
    queries[:, :40] = 0

    def counts(key, similarities, others):
        return jnp.round(jax.nn.relu(similarities) * 1e3 / 7) + (others[0] > 0)

    def cosine(key, book, unbound):
        return book @ unbound / np.float32(293 * 333) ** 0.5

    packed, plain = (
        resonator.trace(key, space, books, queries, method=method, max_steps=SWEEPS).similarities
        for method in (Custom(activation=counts), Custom(activation=counts, similarity=cosine))
    )
    np.testing.assert_allclose(packed[0][:, :2], plain[0][:, :2], atol=1e-6)


@pytest.mark.parametrize("phasors", [False, True])
def test_it_solves_alike_in_a_call_a_trace_and_by_hand(key, phasors):
    space, books, queries, truth = problems(1024, [30, 25, 20], 8, phasors)
    options = {"method": Custom(activation=sparse), "max_steps": 200}
    result = resonator.factorize(key, space, books, queries, **options)
    np.testing.assert_array_equal(result.indices, truth)
    assert result.found.all()
    assert resonator.trace(key, space, books, queries[0], **options).result.steps == result.steps[0]
    network = resonator.Network(space, books, **options)
    state = network.init(key, queries[0])
    while state.status == Status.RUNNING:
        state = network.step(state)
    assert (state.steps, *network.result(state).indices) == (result.steps[0], *truth[0])


def test_noise_is_fresh_for_each_query_sweep_and_factor_and_the_device_is_drawn_once(key):
    space, books, queries, _ = problems(64, [400, 400], 3)

    def path(**hooks):
        method = Custom(projection=lambda key, book, w: book[0], **hooks)
        run = resonator.trace(
            key, space, books, queries, method=method, max_steps=2, false_alarm=0.1
        )
        return np.stack(run.similarities).reshape(-1, 400)

    fresh = path(similarity=lambda key, book, u: jax.random.normal(key, (400,)))
    assert abs(np.corrcoef(fresh) - np.eye(12)).max() < 5 / 400**0.5
    stored = path(
        device=lambda key, book: jax.random.normal(key, book.shape),
        similarity=lambda key, book, u: book[:, 0] + 0 * jax.random.poisson(key, 1.0),
    )
    assert len(np.unique(stored, axis=0)) == 2


def test_its_numbers_are_traced(key, compiles):
    space, books, queries, _ = problems(1024, [30, 25, 20], 8)

    def found(threshold):
        method = with_settings(Custom(activation=sparse), threshold=threshold)
        return resonator.factorize(key, space, books, queries, method=method, max_steps=200).found

    assert found(0.03).all()
    with compiles() as seen:
        hopeless = found(2.0)
    assert (seen, np.any(hopeless)) == ([], False)
    assert jax.vmap(found)(jnp.array([0.03, 2.0])).sum(1).tolist() == [8, 0]


def test_a_hook_that_gives_nan_ends_its_query(key):
    space, books, queries, _ = problems(256, [50, 50], 2)
    method = Custom(activation=lambda key, x: jnp.sqrt(x))
    result = resonator.factorize(key, space, books, queries, method=method)
    assert (result.status == Status.NON_FINITE).all()


@pytest.mark.parametrize(
    ("hooks", "message"),
    [
        ({"activation": "relu"}, "activation must be a function"),
        ({"activation": jax.nn.relu}, "activation is given a key and 1 more"),
        ({"activation": lambda key, x, gain: x}, "need defaults"),
        ({"activation": lambda key, x: x.max()}, r"activation must give .* shape \(5,\), not \(\)"),
        ({"activation": lambda key, x: None}, "not NoneType"),
        ({"device": lambda key, x: x.T}, r"device must give .* \(5, 64\)"),
        ({"saturation": lambda key, x: 1j * x}, "saturation must give real"),
        ({"state": lambda key, x: 0.0}, "activation is given a key and 2 more"),
        ({"state": lambda key, x: 0.0, "activation": lambda key, x, s: x}, r"\(weights, state\)"),
        (
            {"state": lambda key, x: 0, "activation": lambda key, x, s: (x, s / 2)},
            "float32 for a state of int32",
        ),
    ],
)
def test_a_faulty_hook_is_named(key, hooks, message):
    space, books, queries, _ = problems(64, [5, 5], 1)
    with pytest.raises(InputError, match=message):
        resonator.factorize(key, space, books, queries, method=Custom(**hooks))


@pytest.mark.parametrize(
    "method", [resonator.SelfInhibition(noise=0), resonator.Stochastic(noise=0)]
)
def test_a_kernel_follows_its_float_statement_sweep_by_sweep(key, method):
    space, books, queries, _ = problems(2048, [48, 48], 32)
    packed, plain = (
        resonator.trace(key, space, books, queries, method=each, max_steps=2).similarities
        for each in (method, floats_only(method))
    )
    # The kernel rounds a graded estimate to five levels, which keeps 0.95 of its correlation.
    for a, b in zip(packed, plain, strict=True):
        for sweep in range(2):
            assert np.corrcoef(np.ravel(a[:, sweep]), np.ravel(b[:, sweep]))[0, 1] > 0.85


@pytest.mark.parametrize("method", [resonator.SelfInhibition(), resonator.Stochastic()])
def test_a_kernel_takes_about_as_many_sweeps_as_its_float_statement(key, method):
    space, books, queries, truth = problems(512, [40, 40, 40], 256)
    packed, plain = (
        resonator.factorize(key, space, books, queries, method=each)
        for each in (method, floats_only(method))
    )
    for result in (packed, plain):
        assert (result.indices == truth).all(1).mean() >= 0.98
    # Sweeps are about exponential, so the ratio of two means of 256 has a spread of 9%.
    assert 0.7 < packed.steps.mean() / plain.steps.mean() < 1.6
