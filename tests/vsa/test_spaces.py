"""Each space against its definition, and the faults that are particular to it."""

import jax
import numpy as np
import pytest

from jaxdr import vsa
from jaxdr._kernels.phases import from_phases
from jaxdr.core.errors import InputError

rng = np.random.default_rng(0)


@pytest.mark.parametrize(
    "space", [vsa.MAP(4096), vsa.BSC(4096), vsa.SparseBlocks(8192, 4), vsa.MCR(4096)], ids=repr
)
def test_ties_are_fair_reproducible_and_blind_to_order(space, key):
    pair = np.asarray(space.random(key, 2))
    first, again, other = (
        np.asarray(space.normalize(space.bundle(vectors), jax.random.key(seed)))
        for vectors, seed in ((pair, 1), (pair[::-1], 1), (pair, 2))
    )
    np.testing.assert_array_equal(first, again)
    assert (first != other).any()
    space.check_codebook("result", first[None], atomic=True)  # So no 0 among signs.
    left, right = np.asarray(space.similarity(first, pair))
    assert abs(left - right) < 0.08
    assert first.mean() == pytest.approx(pair.mean(), abs=0.07 * pair.std())


@pytest.mark.parametrize("count", [200, 70_000])
def test_int8_bundles_do_not_overflow(count):
    ones = np.ones((count, 4), np.int8)
    assert vsa.MAP(4).bundle(ones).tolist() == [count] * 4
    assert vsa.MAP(4).bundle(ones, ones[:, 0]).tolist() == [count] * 4
    assert vsa.BSC(4).normalize(vsa.BSC(4).bundle(ones)).tolist() == [1] * 4
    assert vsa.SparseBlocks(4).bundle(ones * np.int8([1, 0, 0, 1])).tolist() == [count, 0, 0, count]
    assert vsa.CGR(4).normalize(vsa.CGR(4).bundle(7 * ones)).tolist() == [7] * 4


@pytest.mark.parametrize("dim", [15, 16])
def test_hrr_binds_three_as_two_convolutions(dim):
    a, b, c = rng.normal(size=(3, dim))

    def convolve(x, y):
        return sum(x[i] * np.roll(y, i) for i in range(dim))

    np.testing.assert_allclose(vsa.HRR(dim).bind(a, b, c), convolve(convolve(a, b), c), atol=1e-4)


def test_hrr_unbinding_stays_bounded_with_a_tiny_coefficient():
    space, (a, b) = vsa.HRR(16), rng.normal(size=(2, 16)) / 4
    weak = np.fft.irfft(np.fft.rfft(b) * np.where(np.arange(9) == 3, 1e-9, 1))
    assert np.linalg.norm(space.unbind(a, weak)) < 5
    assert np.isfinite(space.exact_inverse(weak)).all()
    np.testing.assert_allclose(space.bind(a, b, space.exact_inverse(b)), a, atol=1e-4)


def test_vtb_is_its_block_matrix_at_dimension_2025():
    space, (a, b) = vsa.VTB(2025), rng.normal(size=(2, 2025)) / 45
    matrix = np.kron(np.eye(45), 45**0.5 * b.reshape(45, 45))
    bound = space.bind(a, b)
    np.testing.assert_allclose(bound, matrix @ a, atol=1e-5)
    assert abs(space.similarity(space.unbind(bound, a), b)) < 0.1  # The wrong side gives nothing.


def test_ghrr_multiplies_unitary_matrices(key):
    space = vsa.GHRR(18, order=3)
    a, b = np.asarray(space.random(key, 2))
    product = a.reshape(2, 3, 3) @ b.reshape(2, 3, 3)
    np.testing.assert_allclose(space.bind(a, b), product.ravel(), atol=1e-5)
    for matrices in (product, np.reshape(space.normalize(a + b), (2, 3, 3))):
        np.testing.assert_allclose(matrices @ matrices.conj().mT, [np.eye(3)] * 2, atol=1e-5)


def test_residues_against_their_definitions():
    a, b = rng.integers(16, size=(2, 50))
    apart = np.minimum((a - b) % 16, (b - a) % 16)
    assert vsa.MCR(50).similarity(a, b) == pytest.approx(1 - apart.mean() / 4, abs=1e-6)
    assert vsa.MCR(50).similarity(a + 0j, b * 1.0) == pytest.approx(1 - apart.mean() / 4, abs=1e-6)
    assert vsa.CGR(50).similarity(a, b) == pytest.approx(np.cos(apart * np.pi / 8).mean(), abs=1e-6)
    assert vsa.CGR(1, modulus=100).bind(np.int8([99]), np.int8([98])).tolist() == [97]


def test_tensor_products_unbind_independent_roles_exactly():
    space = vsa.TensorProduct(5, role_dim=3)
    roles, fillers = rng.normal(size=(3, 3)), rng.normal(size=(3, 5))
    record = vsa.records.encode(space, roles, fillers)
    np.testing.assert_allclose(record, (fillers.T @ roles).ravel(), atol=1e-5)
    np.testing.assert_allclose(space.unbind(record, space.duals(roles)), fillers, atol=1e-3)
    with pytest.raises(InputError, match="cannot be compared or added"):
        space.add(record, fillers[0])


@pytest.mark.parametrize("space", [vsa.FHRR(64), vsa.HRR(64), vsa.HRR(63)], ids=repr)
def test_fractional_powers_add(space, key):
    x = space.random(key)
    x = x if space.is_complex else space.unitary(x, positive=True)
    half, p, q, both = np.asarray(space.power(x, np.array([0.5, 1.7, -4.4, -2.7])))
    assert np.iscomplexobj(half) == space.is_complex
    np.testing.assert_allclose(
        space.bind(np.stack([half, p]), np.stack([half, q])), [x, both], atol=2e-5
    )


def test_fhrr_pair_from_a_bundle_of_ten(key):
    space = vsa.FHRR(10_000)
    keys, values = np.asarray(space.random(key, (2, 10)))
    record = vsa.records.encode(space, keys, values)
    for bundle, expected in ((record, 0.316), (space.normalize(record), 0.282)):
        cosine = space.paired_similarity(space.unbind(bundle, keys), values).mean()
        assert cosine == pytest.approx(expected, abs=0.008)


def test_the_polynomial_cosine_is_accurate():
    phases = np.linspace(-7, 7, 1001, dtype=np.float32)
    np.testing.assert_allclose(jax.jit(from_phases)(phases), np.exp(1j * phases), atol=1e-6)


def test_similarity_survives_huge_and_tiny_values():
    rows = np.float32([[3e30, 4e30], [3e-30, 4e-30], [0, 0]])
    np.testing.assert_allclose(vsa.HRR(2).similarity(rows, [1.0, 0]), [0.6, 0.6, 0], atol=1e-6)
    np.testing.assert_allclose(vsa.HRR(2).normalize(rows), [[0.6, 0.8]] * 2 + [[0, 0]], atol=1e-6)


@pytest.mark.parametrize("shapes", [((), (2, 3)), ((4,), (1,)), ((4,), (2, 3))], ids=str)
def test_similarity_of_bytes_is_the_cosine(shapes):
    a, b = (rng.integers(-128, 128, (*shape, 33), np.int8) for shape in shapes)
    x, y = (v / np.linalg.norm(v.astype(float), axis=-1, keepdims=True) for v in (a, b))
    np.testing.assert_allclose(vsa.MAP(33).similarity(a, b), np.inner(x, y), atol=1e-6)
    assert vsa.MAP(33).similarity(a, b).shape == shapes[0] + shapes[1]


def test_booleans_are_bits_and_never_signs():
    a, b = np.array([[True, True, False, False], [True, False, False, False]])
    assert vsa.BSC(4).similarity(a, b) == 0.5
    assert vsa.BSC(4).bind(a, b).tolist() == [False, True, False, False]
    with pytest.raises(InputError, match="use BSC"):
        vsa.MAP(4).bind(a, b)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: vsa.VTB(1000), "961 or 1024"),
        (lambda: vsa.SparseBlocks(101), "cannot be cut"),
        (lambda: vsa.SparseBlocks(100, 8), "multiple of block_size"),
        (lambda: vsa.SparseBlocks(4).from_indices([0, 2]), "from 0 to 1"),
        (lambda: vsa.GHRR(100), "multiple of order"),
        (lambda: vsa.MCR(8, 5), "even modulus"),
        (lambda: vsa.MAP(0), "dim"),
        (lambda: vsa.MBAT(2).inverse([1.0, 2.0]), "unbind"),
        (lambda: vsa.MAP(2).power([1, 1], 0.5), "no fractional powers"),
        (lambda: vsa.HRR(2).power([-1.0, 0.0], 0.5), "unitary"),
        (lambda: vsa.MAP(2).permute([1, 1], 0.5), "whole number"),
        (lambda: vsa.MAP(2).bundle([1, 1]), "stack"),
        (lambda: vsa.MAP(2).bind(np.ones((2, 2)), np.ones((3, 2))), "do not broadcast"),
        (lambda: vsa.take(vsa.MAP(2), [[1, 1]], 1), "from 0 to 0"),
        (lambda: vsa.take(vsa.MAP(2), [[1, 1]], -1), "from 0 to 0"),
        (lambda: vsa.space_named("hrrr", 4), "did you mean 'hrr'"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_hlb_draws_two_gaussians_and_unbinds_by_dividing(key):
    space = vsa.HLB(400)
    atoms = np.asarray(space.random(key, 100))
    assert np.abs(atoms).mean() == pytest.approx(1, abs=1e-3)
    assert np.abs(atoms).std() == pytest.approx(1 / 20, rel=0.02)
    assert (atoms > 0).mean() == pytest.approx(0.5, abs=0.01)
    a, b = rng.normal(size=(2, 400))
    np.testing.assert_allclose(space.bind(a, b), a * b, rtol=1e-6)
    np.testing.assert_allclose(space.unbind(a, b), a / b, rtol=1e-6)
    assert not space.unbind(a, 0 * b).any()
