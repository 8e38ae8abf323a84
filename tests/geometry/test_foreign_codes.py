"""The tools that take a user's codes, on codes that jaxdr did not draw, against NumPy."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.datasets import load_digits

from jaxdr.core.errors import InputError
from jaxdr.geometry import combinations, directions, latents, learners, readout

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)
GRID = np.array(list(itertools.product(range(12), range(2), range(2))))
ADDITIVE = sum(RNG.integers(0, 20, (12, 16))[column] for column in GRID.T)
CODES = ADDITIVE + RNG.integers(0, 10, ADDITIVE.shape) * 1.0
DIGITS = load_digits()


class Tensor:
    """As much of a PyTorch tensor that carries a gradient as jaxdr may rely on."""

    dtype = "torch.float64"

    def __init__(self, values):
        self.values = values

    def resolve_conj(self):
        return self

    def numpy(self, force=False):
        assert force
        return self.values


FORMS = {
    "shifted": lambda x: x + 1e10,
    "tiny": lambda x: x * 2.0**-80,
    "huge": lambda x: x * 2.0**80,
    "uint8": lambda x: x.astype(np.uint8),
    "bfloat16": lambda x: x.astype(jnp.bfloat16),
    "sparse": sparse.csr_array,
    "tensor": Tensor,
}


def adjusted_r_squared(codes, column):
    basis = np.eye(column.max() + 1)[column]
    left = ((codes - basis @ np.linalg.lstsq(basis, codes)[0]) ** 2).sum(0)
    return (1 - left / (len(codes) - basis.shape[1]) / codes.var(0, ddof=1)).clip(0)


def mean_cosine(codes, factor):
    cube = np.moveaxis(codes.reshape(12, 2, 2, -1), factor, 0)
    cosines = []
    for old, new in itertools.combinations(cube.reshape(len(cube), -1, codes.shape[1]), 2):
        offsets = (new - old) / np.linalg.norm(new - old, axis=1, keepdims=True)
        cosines += [a @ b for a, b in itertools.combinations(offsets, 2)]
    return np.mean(cosines)


@pytest.mark.parametrize("form", FORMS)
def test_no_score_depends_on_the_origin_the_scale_or_the_kind_of_array(form):
    codes = FORMS[form](CODES)
    wanted = [adjusted_r_squared(CODES, column) for column in GRID.T]
    np.testing.assert_allclose(directions.explained(codes, GRID).T, wanted, atol=1e-9)
    wanted = [mean_cosine(CODES, factor) for factor in range(3)]
    np.testing.assert_allclose(directions.parallelism(codes, GRID), wanted)

    i, j = np.triu_indices(len(GRID), 1)
    wanted = stats.spearmanr(((CODES[i] - CODES[j]) ** 2).sum(1), (GRID[i] != GRID[j]).sum(1))
    assert combinations.similarity(codes, GRID) == pytest.approx(wanted.statistic, abs=1e-6)

    found = directions.analogies(KEY, GRID, combinations.hold_out(KEY, GRID))
    nearest = []
    for (a,), (b,), c in zip(*found[:3], strict=True):
        apart = ((CODES[a] - CODES[b] + CODES[c] - CODES) ** 2).sum(1)
        nearest.append(min(set(range(len(GRID))) - {a, b, c}, key=apart.__getitem__))
    scored = directions.retrieved(found.solve(codes), codes, GRID, found)
    np.testing.assert_array_equal(scored, GRID[nearest] == GRID[found.target])

    assert readout.separable(codes, GRID[:, 1])
    assert not readout.separable(FORMS[form](ADDITIVE * 1.0), GRID[:, 1] ^ GRID[:, 2])


def test_a_continuous_factor_explains_what_depends_on_it_and_no_noise():
    angle, noise = RNG.uniform(0, 6, 1000), RNG.normal(size=1000)
    codes = np.column_stack(
        [angle, np.sin(angle), angle / angle.std() + noise, noise, 0 * noise + 0.1]
    )
    for factor in (angle, angle.round(1), (1e6 * angle).astype(int), angle.astype(str)):
        shares = directions.explained(codes, factor)[:, 0]
        np.testing.assert_allclose(shares, [1, 1, 0.5, 0, 0], atol=0.04)


def test_many_names_explain_no_noise_and_a_name_for_each_example_says_nothing():
    noise, names = RNG.normal(size=(1000, 20)), np.char.add("id", np.arange(1000).astype(str))
    assert directions.explained(noise, names[np.arange(1000) // 2]).mean() < 0.04
    assert np.isnan(directions.explained(noise, names)).all()


def test_analogies_leave_their_inputs_out():
    # As between words, each pair is close and shares only a part of its offset with the others.
    pairs, shared = RNG.normal(size=(12, 1, 100)), RNG.normal(size=(2, 100)) / 10
    codes = (pairs + shared + RNG.normal(size=(12, 2, 100)) / 4).reshape(24, 100)
    factors = np.array(list(itertools.product(range(12), range(2))))
    found = directions.analogies(KEY, factors, np.arange(24) % 6 == 1)
    twice = np.tile(codes, (2, 1)), np.tile(factors, (2, 1))
    assert directions.retrieved(found.solve(codes), *twice, found).all()


def test_similarity_sees_all_of_a_sorted_table_and_no_order_in_rounding():
    factors = np.array(list(itertools.product(range(2), range(2), range(600))))
    assert combinations.similarity(factors[:, :2], factors) > 0.9
    assert combinations.similarity(np.linalg.qr(RNG.normal(size=(48, 48)))[0], GRID) == 0


def test_a_column_in_other_units_does_not_drown_the_others():
    points = np.column_stack([DIGITS.data[:600], RNG.normal(size=600) * 1e5])
    fitted = learners.fit(KEY, "nearest-neighbours", points[:400], DIGITS.target[:400], 30_000)
    assert (fitted.predict(points[400:])[:, 0] == DIGITS.target[400:600]).mean() > 0.8


def test_images_on_another_scale_are_not_encoded():
    model = latents.Autoencoder(None, None, (8, 8))
    with pytest.raises(InputError, match=r"np.interp\(images, \[0.0, 16.0\]"):
        model.encode(DIGITS.images)
