"""Ties, integers, powers and large coordinates: nothing goes wrong in silence."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from sklearn.datasets import load_digits

from jaxdr import _batching, resonator, vsa
from jaxdr.core.errors import InputError
from jaxdr.vsa import encoders

KEY = jax.random.key(0)
TIME = 1.7e9
rng = np.random.default_rng(0)


def signs(*shape):
    return rng.choice([-1, 1], shape)


# Pairs of these tie in a quarter of their elements or more.
TIED = {
    vsa.MAP(2048): lambda: signs(6, 2, 2048),
    vsa.BSC(2048): lambda: signs(6, 2, 2048) > 0,
    vsa.FHRR(2048): lambda: np.exp(1j * np.pi * rng.integers(2, size=(6, 2, 2048))),
    vsa.GHRR(2048, 1): lambda: 1j ** rng.integers(4, size=(6, 2, 2048)),
    vsa.CGR(2048, 4): lambda: rng.integers(4, size=(6, 2, 2048)),
    vsa.SparseBlocks(4096, 2): lambda: np.eye(2, dtype=int)[signs(6, 2, 2048) // 2].reshape(
        6, 2, -1
    ),
}


@pytest.mark.parametrize(
    ("space", "key"), [*((space, None) for space in TIED), (vsa.MAP(2048), KEY)], ids=repr
)
def test_ties_leave_different_bundles_unrelated(space, key):
    pairs = TIED[space]()
    pairs[5] = pairs[0, ::-1]  # Neither the order of the terms nor the place in the batch counts.
    atoms = np.asarray(space.normalize(space.bundle(pairs), key))
    np.testing.assert_array_equal(atoms[5], atoms[0])
    similarities = np.asarray(space.similarity(atoms, atoms))[np.triu_indices(5, 1)]
    assert abs(similarities.mean()) < 4 / (10 * 2048) ** 0.5
    one = jax.jit(lambda a, b: space.normalize(space.add(a, b), key))(*pairs[2])
    np.testing.assert_allclose(one, atoms[2], atol=1e-6)


def test_invalid_bundles_do_not_become_atomic_vectors():
    for space in (vsa.BSC(2), vsa.CGR(2)):
        assert space.normalize([np.nan, 1.0]).tolist() == [-1, 1]


def test_a_product_of_ten_bundles():
    space, bundles = vsa.MAPI(64), signs(10, 100, 64).sum(1) * 9
    expected = bundles.astype(object).prod(0).astype(float)
    for bind in (space.bind, jax.jit(space.bind), jax.jit(vsa.MAP(64).bind)):
        np.testing.assert_allclose(bind(*bundles), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("call", "operands", "expected"),
    [
        ("bind", np.int8([20, 20]), 400),
        ("unbind", np.int8([-128, -1]), 128),
        ("bind", [np.int8(20), np.int8(20), np.int32(3)], 1200),
        ("bind", [np.int32(2**30), np.int8(-4)], -(2**32)),
        ("bind", [np.int32(2**24 + 1), np.int8(-1)], -(2**24) - 1),
        ("negate", np.int8([-128]), 128),
        ("negate", np.int32([-(2**31)]), 2**31),
        ("subtract", np.int8([127, -128]), 255),
        ("add", np.int32([2**30, 2**30, 2**30]), 3 * 2**30),
        ("add", np.int32([2**24, 1]), 2**24 + 1),
    ],
)
def test_no_integer_wraps(call, operands, expected):
    call, vectors = getattr(vsa.MAP(1), call), [jnp.asarray([x]) for x in operands]
    assert call(*vectors).item() == expected
    traced = jax.jit(call)(*vectors)
    top = np.iinfo(traced.dtype).max if traced.dtype.kind == "i" else np.inf
    assert traced.item() == np.clip(expected, -top, top)


def test_integers_in_sums_and_encoders():
    space, twenties = vsa.MAP(4), np.full((3, 4), 20, np.int8)
    assert jax.jit(vsa.MAPI(4).bind)(*twenties).tolist() == [8000] * 4
    assert jax.jit(space.bundle)(twenties, np.int32([2**30, 0, 0])).tolist() == [20 * 2**30] * 4
    assert space.bundle(twenties, np.int8([[100, 100, 100]])).tolist() == [[6000] * 4]
    assert encoders.ngram(space, twenties).tolist() == [8000] * 4
    assert encoders.ngrams(space, twenties, 2).tolist() == [800] * 4
    assert encoders.token_ngrams(space, twenties, [0, 1, 2]).tolist() == [8000] * 4
    assert space.permute([1, 2, 3, 4], 2**40 + 1).tolist() == [4, 1, 2, 3]
    blocks = vsa.SparseBlocks(12, 4)
    shifted = jax.jit(blocks.permute)(np.arange(12), np.int8(100))
    np.testing.assert_array_equal(shifted, np.roll(np.arange(12), 400))


def test_loops_can_carry_atomic_vectors_and_bundles():
    space, atoms = vsa.MAP(8), np.int8(signs(5, 8))

    def step(carry, x):
        return (space.bind(carry[0], x), space.add(space.bind(carry[1], x), x)), None

    (product, _), _ = jax.lax.scan(step, (space.identity(), space.zero()), atoms)
    np.testing.assert_array_equal(product, atoms.prod(0))


def test_unitary_vectors_have_no_bias():
    space = vsa.HRR(256)
    keys, values, others = np.asarray(space.unitary(rng.normal(size=(3, 40, 256, 256))))
    np.testing.assert_allclose(np.abs(np.fft.rfft(keys)), 1, atol=1e-4)
    spectra = np.fft.rfft(keys)
    read = np.fft.irfft((spectra * np.fft.rfft(values)).sum(1, keepdims=True) * spectra.conj())
    assert (read * values).sum(-1).mean() == pytest.approx(1, abs=0.06)
    assert (read * others).sum(-1).mean() == pytest.approx(0, abs=0.06)
    half = space.power(keys[0], 0.5)
    assert space.paired_similarity(space.bind(half, half), keys[0]).min() > 1 - 4.01 / 256


@pytest.mark.parametrize("name", ["map-i", "bsc", "map-c", "vtb", "mbat", "sparse", "cgr", "ghrr"])
def test_whole_powers_are_repeated_bindings(name):
    space = vsa.space_named(name, 16)
    x = rng.integers(*{"bsc": (0, 2), "cgr": (0, 16)}.get(name, (-3, 4)), 16)
    expected = jax.jit(lambda x: [*itertools.accumulate([x] * 6, space.bind)])(x * 1.0)
    np.testing.assert_allclose(
        space.power(x, np.arange(1, 7)),
        expected,
        rtol=1e-3,
        atol=1e-2,
    )


def test_powers_of_zero_and_below_and_under_jit():
    space, x, exponents = vsa.CGR(4, 11), np.int8([1, 2, 7, 10]), np.array([0, -3, 10**9])
    for power in (space.power, jax.jit(space.power)):
        np.testing.assert_array_equal(power(x, exponents), exponents[:, None] * x % 11)
    assert np.isnan(jax.jit(space.power)(x, 0.5)).all()
    assert vsa.MAP(1).power(np.int8([20]), 3).item() == 8000
    assert vsa.TensorProduct(2).power([1, 2], 2).tolist() == [1, 2, 2, 4]
    with pytest.raises(InputError, match="no identity"):
        vsa.MBAT(2).power([1, 2], 0)


@pytest.mark.parametrize(
    ("draw", "space"),
    [(encoders.fractional_power, vsa.FHRR(512)), (encoders.fourier_features, vsa.HRR(512))],
)
def test_waves_keep_the_differences_of_large_times(draw, space):
    encoder, gaps = draw(KEY, space), np.array([0, 1, 50])
    for times in (TIME + gaps, int(TIME) + gaps, jnp.asarray(int(TIME) + gaps), 10**14 + gaps):
        vectors = np.asarray(encoder.encode(times))
        np.testing.assert_allclose(
            space.similarity(vectors[0], vectors), np.exp(-(gaps**2) / 2), atol=0.12
        )
    decoded = encoder.decode(encoder.encode(TIME + gaps + 0.25), TIME - 5, TIME + 60)
    np.testing.assert_allclose(decoded.value - TIME, gaps + 0.25, atol=0.01)
    assert np.isnan(jax.jit(encoder.encode)(TIME + gaps)).all()
    with pytest.raises(InputError, match="float64"):
        encoder.encode(np.float32(TIME + gaps))


def test_periods_and_exponents_keep_them_too():
    space, gaps = vsa.FHRR(512), np.array([0, 1, 50])
    minute = encoders.fractional_power(KEY, space, period=60)
    np.testing.assert_allclose(minute.encode(TIME + gaps), minute.encode(20 + gaps), atol=1e-4)
    phases = np.float64(
        np.angle(
            base := np.asarray(space.random(KEY)),
        )
    )
    powers = np.asarray(space.power(base, TIME + gaps))
    np.testing.assert_allclose(powers / powers[0], np.exp(1j * gaps[:, None] * phases), atol=1e-4)
    assert np.isnan(jax.jit(space.power)(base, TIME + gaps)).all()


def test_levels_keep_the_differences_of_large_times():
    space, gaps = vsa.MAP(256), np.array([0, 1, 50])
    scale = encoders.levels(KEY, space, 51, TIME, TIME + 50)
    np.testing.assert_array_equal(scale.decode(scale.encode(TIME + gaps)).value, TIME + gaps)
    assert jax.jit(scale.index)(TIME + gaps).tolist() == [-1] * 3
    with pytest.raises(InputError, match="not 1700000051"):
        scale.encode(TIME + 51)
    clock = encoders.circular(KEY, space, 60, 0, 60)
    assert clock.index(TIME + gaps).tolist() == [20, 21, 10]


@pytest.mark.parametrize("space", [vsa.MAP(256), vsa.BSC(256)], ids=repr)
def test_input_out_of_range_gives_nan_under_jit(space):
    record = encoders.record(KEY, encoders.levels(KEY, space, 9), 3)
    rows, book = np.array([[0.2, 0.5, 1.0], [0.2, 0.5, 1.01]]), record.levels.vectors
    cases = [
        (record.encode, rows),
        (lambda tokens: encoders.token_ngrams(space, book, tokens, 2), [[0, 1, 8], [0, 1, 9]]),
        (record.levels.encode, rows[:, 2])
        if isinstance(space, vsa.BSC)
        else (encoders.residues(KEY, vsa.FHRR(256), [2, 3]).encode, [5, 6]),
    ]
    for encode, values in cases:
        good, bad = np.asarray(jax.jit(encode)(np.array(values)))
        np.testing.assert_allclose(good, encode(values[0]), atol=1e-6)
        assert np.isnan(bad).all()
        with pytest.raises(InputError, match="must be from 0"):
            encode(values)


@pytest.mark.parametrize("kernel", ["gaussian", "laplace"])
def test_default_fourier_features_suit_many_features(kernel):
    rows, labels = load_digits(return_X_y=True)
    rows = np.kron(rows[:400].reshape(-1, 8, 8) / 16, np.ones((2, 2))).reshape(-1, 256)
    vectors = np.asarray(
        encoders.fourier_features(KEY, vsa.HRR(512), 256, kernel=kernel).encode(rows)
    )
    means = np.stack([vectors[:200][labels[:200] == digit].mean(0) for digit in range(10)])
    guesses = (vectors[200:] @ means.T / np.linalg.norm(means, axis=1)).argmax(1)
    assert (guesses == labels[200:400]).mean() > 0.75


def test_a_short_period_has_a_default_bandwidth_to_match():
    space = vsa.FHRR(512)
    first, opposite = encoders.fractional_power(KEY, space, period=1).encode([0, 0.5])
    assert abs(space.similarity(first, opposite)) < 0.1


def test_equal_queries_have_one_answer_in_float64(monkeypatch):
    monkeypatch.setattr(_batching, "cores", lambda: 2)
    space = vsa.FHRR(64)
    books = np.exp(2j * np.pi * rng.random((2, 5, 64)))
    with jax.enable_x64(True):
        queries = np.tile(books[0, 1] * books[1, 3] + 0.3 * signs(64), (4, 1))
        result = resonator.factorize(KEY, space, books, queries)
    assert result.indices.tolist() == [[1, 3]] * 4
    assert len(set(result.similarity.tolist())) == 1
