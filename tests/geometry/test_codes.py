import itertools

import jax
import numpy as np
import pytest
from PIL import Image

from jaxdr import lab
from jaxdr.core.errors import InputError
from jaxdr.data import glyphs
from jaxdr.geometry import combinations, directions, latents, learners, readout
from jaxdr.theory import regions as theory

KEY = jax.random.key(0)
POINTS, FACTORS = combinations.phrases(KEY, 400, factors=3, values=3, synonyms=1)
NAMES = np.array(["red", "green", "blue"])[FACTORS]
HELD = combinations.hold_out(KEY, NAMES)
GRID = np.array([*itertools.product(range(4), range(3), range(2))])


def test_held_out_combinations_are_unseen_but_their_values_are_not():
    held = combinations.hold_out(KEY, NAMES, 0.99)
    for marks in HELD, held:
        assert not {*map(tuple, NAMES[marks])} & {*map(tuple, NAMES[~marks])}
        assert all(len(set(column)) == 3 for column in NAMES[~marks].T)
    assert len({*map(tuple, NAMES[HELD])}) == 7


@pytest.mark.parametrize("name", learners.LEARNERS)
def test_every_learner_masters_what_it_saw_within_its_budget(name):
    fitted = learners.fit(KEY, name, POINTS[~HELD], NAMES[~HELD], 4000)
    assert (fitted.predict(POINTS[~HELD]) == NAMES[~HELD]).all()
    assert fitted.parameters <= 4000
    assert len(fitted.code(POINTS)) == len(POINTS)
    with pytest.raises(InputError, match="needs a budget of"):
        learners.fit(KEY, name, POINTS, NAMES, 3)


@pytest.mark.parametrize("name", sorted(set(learners.LEARNERS) - {"distributed"}))
def test_a_tight_budget_is_mostly_spent(name):
    points, factors = combinations.half_spaces(KEY, 300, factors=4, dim=6)
    assert 240 < learners.fit(KEY, name, points, factors, 300).parameters <= 300


def test_only_the_distributed_code_names_new_combinations(compiles):
    def unseen(name):
        fitted = learners.fit(KEY, name, POINTS[~HELD], NAMES[~HELD], 4000)
        return (fitted.predict(POINTS[HELD]) == NAMES[HELD]).all(1).mean()

    assert unseen("k-means") == unseen("decision-tree") == 0
    assert unseen("distributed") > 0.9
    with compiles() as seen:
        unseen("distributed")
    assert seen == []


def test_an_n_gram_backs_off_to_the_longest_known_suffix():
    points = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 1], [0, 1, 1], [0, 0, 1]])
    fitted = learners.fit(KEY, "n-gram", points, list("abccd"), 100)
    assert fitted.predict([[1, 1, 1], [1, 0, 1], [1, 0, 0]])[:, 0].tolist() == list("cdb")


def test_similarity_tells_attributes_from_symbols():
    attributes = np.hstack([np.eye(4)[column] for column in GRID.T])
    assert combinations.similarity(attributes, GRID) == pytest.approx(1)
    assert combinations.similarity(np.eye(len(GRID)), GRID) == 0


def test_a_readout_gives_the_known_numbers_of_labellings():
    def separable(points):
        every = itertools.product((0, 1), repeat=len(points))
        return sum(readout.separable(points, labels) for labels in every)

    assert separable([*itertools.product((0, 1), repeat=3)]) == 104
    assert separable(np.random.default_rng(0).normal(size=(6, 2))) == 64 * theory.separable_share(
        6, 2
    )
    assert 16 * 8 < theory.vc_bound(8, 16) < 2 * 161 * np.log2(np.e * 17)


def test_learned_thresholds_give_exclusive_or():
    points, labels = np.array([[10, 10], [10, 30], [30, 10], [30, 30]]), [0, 1, 1, 0]
    assert readout.fit_thresholds(KEY, points, labels, 8)(points).tolist() == labels


@pytest.mark.parametrize("pairs", [1, 5])
def test_analogies_are_exact_in_an_additive_code(pairs):
    held = combinations.hold_out(KEY, GRID)
    found = directions.analogies(KEY, GRID, held, pairs)
    assert held[found.target].all()
    assert not any(held[part].any() for part in (found.a, found.b, found.c))
    assert ((GRID[found.c] != GRID[found.target]) == np.eye(3)[found.factor]).all()
    draw = np.random.default_rng(0)
    codes = sum(draw.normal(size=(4, 6))[column] for column in GRID.T)
    np.testing.assert_allclose(found.solve(codes), codes[found.target], atol=1e-5)
    assert directions.retrieved(found.solve(codes), codes, GRID, found).all()
    with pytest.warns(UserWarning, match="pass the analogies"):
        assert not directions.retrieved(codes[found.c], codes, GRID, found.target).all(1).any()
    np.testing.assert_allclose(directions.parallelism(codes, GRID), 1)
    np.testing.assert_allclose(directions.parallelism(np.eye(24), GRID), 0, atol=1e-12)


def test_explained_variance_finds_the_unit_of_each_factor():
    codes = np.column_stack([GRID[:, 2], GRID[:, 0] ** 2, np.zeros(24)])
    expected = [[0, 0, 1], [1, 0, 0], [0, 0, 0]]
    np.testing.assert_allclose(directions.explained(codes, GRID), expected, atol=1e-12)


def test_styled_glyphs_differ_as_their_factors_say():
    images, factors = glyphs.styled("lo")
    ink = images.sum((1, 2))
    assert len(np.unique(images, axis=0)) == len(factors) == 24
    assert (ink[factors[:, 2] == "bold"] > ink[factors[:, 2] == "regular"]).all()
    moved = glyphs.styled("lo", shift=(1, 0)).images
    np.testing.assert_allclose(moved[:, :, 1:], images[:, :, :-1])


def test_an_autoencoder_learns_and_lowers(compiles):
    images = glyphs.styled("lox", side=12).images
    options = {"units": 6, "hidden": (32,), "epochs": 400, "rate": 0.01}
    model = latents.learn(KEY, images, beta=0.2, **options).model
    error = ((model.decode(model.encode(images)) - images) ** 2).mean()
    assert error < 0.2 * images.var(0).mean()
    assert model.sample(KEY, 2).shape == (2, 12, 12)
    with compiles() as seen:
        latents.learn(KEY, images, beta=2.0, **options)
    assert seen == []
    learn = jax.jit(lambda x: latents.learn(KEY, x, **options).model.encode(x))
    jax.export.export(learn, platforms=["cuda", "tpu"])(images)


def test_the_studies_take_a_users_table_and_images(tmp_path):
    header = ",".join([*(f"x{i}" for i in range(9)), "label"])
    rows = [",".join([*map(str, x), " ".join(y)]) for x, y in zip(POINTS, NAMES, strict=True)]
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]))
    changes = {"data": str(tmp_path / "a.csv"), "task": "own", "learner": "k-means"}
    results = lab.run("local-vs-distributed", out=tmp_path / "table", set=changes, quick=True)
    assert (results["seen"].item(), results["unseen"].item()) == (1, 0)

    (tmp_path / "images").mkdir()
    for row in GRID:
        pixels = np.eye(4, dtype=np.uint8)[row] * 255
        Image.fromarray(pixels).save(tmp_path / "images" / "{}_{}_{}.png".format(*row))
    changes = {"images": str(tmp_path / "images"), "code": "pixels"}
    results = lab.run("latent-arithmetic", out=tmp_path / "pictures", set=changes, quick=True)
    assert results["all_exact"].item() == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: learners.fit(KEY, "kmean", POINTS, NAMES, 100), "did you mean 'k-means'"),
        (lambda: learners.fit(KEY, "k-means", POINTS, NAMES[1:], 100), "factors must have shape"),
        (lambda: learners.fit(KEY, "k-means", POINTS, NAMES, 99).predict(POINTS[:, 1:]), "shape"),
        (lambda: combinations.hold_out(KEY, list("abc")), "two or more factors"),
        (lambda: readout.separable(np.eye(2), [-1, 1]), "only 0 and 1"),
        (lambda: latents.learn(KEY, np.full((3, 4, 4), 255)), "from 0 to 1"),
        (lambda: directions.analogies(KEY, GRID, np.zeros(24, bool)), "no held-out example"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
