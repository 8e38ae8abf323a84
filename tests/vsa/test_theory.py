import jax
import numpy as np
import pytest
from scipy import stats

from jaxdr import theory, vsa
from jaxdr.lab.studies import bundle_capacity
from jaxdr.theory import bundles

rng = np.random.default_rng(0)


def test_the_probability_that_no_item_beats_a_similarity():
    assert theory.probability_below(0.2, 2025, 1e18) == pytest.approx(0.951, abs=5e-4)
    # On a sphere in three dimensions the cosine is uniform.
    cosines = np.array([-2, -1, -0.5, 0.3, 1, 2])
    expected = np.clip((1 + cosines) / 2, 0, 1) ** 4
    np.testing.assert_allclose(theory.probability_below(cosines, 3, 4), expected)
    items = np.random.default_rng(1).normal(size=(4000, 30, 12))
    below = ((items[..., 0] / np.linalg.norm(items, axis=-1)).max(1) < 0.6).mean()
    assert below == pytest.approx(theory.probability_below(0.6, 12, 30), abs=4 * 0.5 / 4000**0.5)
    with pytest.raises(ValueError, match="dim must be at least 2"):
        theory.probability_below(0.2, 1)


def test_known_values():
    assert bundles.bundle_accuracy(1000, 100, 27) == pytest.approx(0.854, abs=5e-4)
    needed = [bundles.dimension_for(1000, size) / 1000 for size in (27, 100, 1000)]
    assert needed == pytest.approx([21.47, 25.73, 32.86], abs=0.01)
    assert bundles.readout_error(2.0, 1, 2) == pytest.approx(stats.norm.sf(2**0.5))
    assert bundles.membership_error(3.0, 1, 50) == pytest.approx(bundles.readout_error(3.0, 1, 50))
    assert bundles.SIGNS.kept(3) == pytest.approx(3 * 0.5**2)


@pytest.mark.parametrize(("items", "codebook"), [(15, 200), (150, 200)])
def test_membership_against_gaussian_scores(items, codebook):
    scores = rng.normal(size=(4000, codebook)) + 2.5 * (np.arange(codebook) < items)
    missed = (np.argsort(-scores)[:, :items] >= items).mean()
    assert missed == pytest.approx(bundles.membership_error(2.5, items, codebook), rel=0.03)


def test_cleanup_error_against_flipped_signs():
    book = rng.choice([-1.0, 1.0], (200, 1000))
    which = np.arange(5000) % 200
    queries = book[which] * np.where(rng.random((5000, 1000)) < 0.44, -1, 1)
    wrong = ((queries @ book.T).argmax(1) != which).mean()
    assert wrong == pytest.approx(bundles.cleanup_error(1000, 200, 0.12), abs=0.02)


@pytest.mark.parametrize("name", ["map", "fhrr"])
def test_the_size_given_reaches_the_accuracy_and_is_not_wasteful(name, cli, key):
    for flags, metric in (([], "raw"), (["--normalized"], "normalized")):
        status, out, _ = cli("size", 20, 50, "--accuracy", 0.95, "--space", name, *flags)
        assert status == 0

        def accuracy(key, dim=int(out), metric=metric):
            return bundle_capacity.trial(key, dim=dim, items=20, codebook=50, space=name)[metric]

        shares = np.asarray(jax.jit(jax.vmap(accuracy))(jax.random.split(key, 200)))
        assert 0.95 - 3 * stats.sem(shares) < shares.mean() < 0.99


def test_whole_sets_and_bad_requests(cli):
    assert cli("size", 10, 100, "--whole")[1] == cli("size", 10, 100, "--accuracy", 0.999)[1]
    dim = int(cli("size", 15, 1000, "--structure", "set", "--normalized")[1])
    assert dim == pytest.approx(793, rel=0.15)  # Schlegel, Neubert and Protzel (2022)
    for args, cause in (
        (["--accuracy", 99], "share"),
        (["--space", "sparse"], "choose from"),
        (["--structure", "set"], "larger codebook"),
    ):
        status, out, err = cli("size", 10, 10, *args)
        assert (status, out) == (2, "")
        assert cause in err


def test_every_dimension_given_makes_a_space():
    for name, algebra in bundles.ALGEBRAS.items():
        dim = bundles.dimension_for(7, 30, algebra=algebra)
        assert vsa.space_named(name, dim).dim == dim
