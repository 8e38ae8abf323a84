import itertools

import jax
import numpy as np
import pandas as pd
import pytest

from jaxdr import Status
from jaxdr.core.errors import InputError
from jaxdr.data.knowledge import ANIMALS, FAMILY
from jaxdr.memory import hopfield
from jaxdr.networks import concepts, inference, roles
from jaxdr.plot import knowledge

KEY = jax.random.key(0)
BREEDS = {"terrier": ["small", "digs"], "husky": {"large": True, "barks": False}}


@pytest.fixture(scope="module")
def animals():
    return inference.store(KEY, ANIMALS)


@pytest.fixture(scope="module")
def grown(animals):
    return concepts.split(KEY, animals, "dog", BREEDS, rehearse=False)


def test_the_energy_is_the_squared_distance_from_the_items_span_plus_inhibition(animals):
    land = animals.landscape
    items = np.asarray(land.patterns, float)
    states = np.vstack([items[:3], np.random.default_rng(0).random((5, items.shape[1])) < 0.3])
    span = (items[1:] - items[0]).T
    residual = (states - items[0]).T - span @ np.linalg.lstsq(span, (states - items[0]).T)[0]
    active = items[0, land.visible :].sum()
    excess = states[:, land.visible :].sum(-1) - active
    expected = np.square(residual).sum(0) / 2 + 3 * excess**2 / (2 * active)
    np.testing.assert_allclose(land.energy(states), expected, atol=2e-3)
    offset = hopfield.energy(land.network(), states) - expected
    np.testing.assert_allclose(offset, offset[0], atol=1e-2)
    neighbours = np.abs(items[0] - np.eye(items.shape[1]))
    assert land.margin(items[0]) == pytest.approx(float(land.energy(neighbours).min()), abs=1e-3)


def test_recall_finds_what_an_exhaustive_search_finds_and_a_bad_row_stays_alone(animals, compiles):
    weights = np.random.default_rng(0).choice([0, 1, -1], (40, 32), p=[0.8, 0.15, 0.05]).astype("f")
    weights[7, 0] = np.nan
    has = np.array([[f in own for f in animals.features] for own in ANIMALS.values()])
    found = inference.recall(KEY, animals, weights)
    good = np.arange(40) != 7
    assert np.array_equal(found.genuine, good)
    assert found.status[7] == Status.NON_FINITE
    fits = weights[good] @ has.T
    assert np.array_equal(fits[np.arange(39), found.item[good]], fits.max(-1))

    described = [[*own[:-1], "horns"] for own in ANIMALS.values()] + list(ANIMALS.values())
    with compiles() as seen:
        assert inference.recall(KEY, animals, described).name[20:] == list(ANIMALS)
        counted = inference.tally(KEY, animals, ["beak", "fur"], runs=40, search=inference.Search())
    assert "jit(_search)" not in seen
    assert counted.table()["item"][0] == "platypus"
    assert counted.share.max() == pytest.approx(1)


def test_lists_dicts_and_arrays_describe_the_same_memory():
    listed = inference.store(KEY, {"hen": ["flies", "legs=2"], "<cat>": "legs=4"}, hidden=0)
    keyed = {"hen": {"flies": True, "legs": 2}, "<cat>": {"flies": False, "legs": 4, "x": None}}
    labels = {"names": listed.names, "features": listed.features}
    array = inference.store(KEY, np.array([[1, 1, 0], [0, 0, 1]], np.int8), hidden=0, **labels)
    assert listed.table() == inference.store(KEY, keyed, hidden=0).table() == array.table()
    assert listed.describe({"flies": False, "legs": 4}).tolist() == [-1, 0, 1]
    assert listed.describe(np.array(["flies"])).tolist() == listed.describe("flies").tolist()
    assert "&lt;cat&gt;" in listed._repr_html_()
    assert pd.DataFrame(listed.table()).shape == (2, 2)
    weights = inference.rules(listed, "flies").table()
    assert dict(zip(weights["other"], np.sign(weights["weight"]), strict=True)) == {
        "legs=2": 1,
        "legs=4": -1,
    }


def test_without_hidden_units_the_missing_combination_is_confabulated():
    bodies, coats = (["wings", "beak"], ["legs", "paws"]), (["white", "arctic"], ["brown", "woods"])
    *stored, missing = (body + coat for body, coat in itertools.product(bodies, coats))
    memory = inference.store(KEY, dict(enumerate(stored)), hidden=0)
    found = inference.confabulations(KEY, memory, runs=200)
    deep = [row for row, e in zip(found.table()["features"], found.energy, strict=True) if e < 1e-4]
    assert [set(row.split(", ")) for row in deep] == [set(missing)]


def test_a_split_follows_the_delta_rule(animals):
    land = animals.landscape
    new = np.roll(np.asarray(land.patterns[:2]), 1, axis=1)
    penalties, away = np.asarray(land.penalties, float), new[0] - np.asarray(land.mean)
    for _ in range(3):
        change = np.outer(penalties @ away, away)
        penalties -= 0.5 * (change + change.T) / 2 / (away @ away)
    learned = concepts.learn(land, new, np.array([True, False]), 3, 0.5).model
    np.testing.assert_allclose(learned.penalties, penalties, atol=1e-5)


def test_children_settle_on_the_parent_and_then_on_themselves(grown):
    table = grown.table()
    assert table["terrier settles on"][0] == table["husky settles on"][0] == "dog"
    assert (table["terrier settles on"][-1], table["husky settles on"][-1]) == ("terrier", "husky")
    assert set(table["old lost"]) == {0}
    features = dict(zip(*grown.memory.table().values(), strict=True))
    assert "dog" not in features
    assert set(features["husky"].split(", ")) == {*ANIMALS["dog"], "large"} - {"barks"}
    assert set(features["terrier"].split(", ")) == {*ANIMALS["dog"], "small", "digs"}
    land = grown.memory.landscape
    assert hopfield.stable(land.network(), land.patterns).all()
    labels = [text.get_text() for text in knowledge.growth(grown).get_legend().texts]
    assert labels == ["other concepts", "dog", "terrier", "husky"]


def test_rehearsal_ends_with_every_concept_at_zero_energy(animals):
    added = concepts.add(KEY, animals, {"kiwi": ["beak", "digs"], "moa": ["beak", "large"]})
    assert added.energy[0, -2:].min() > 10
    assert np.abs(added.energy[-1]).max() < 0.02


def test_a_variant_moves_the_share_of_units_that_it_is_told_to():
    code = (np.arange(64) < 16).astype(np.int8)
    moved = np.asarray(concepts.variant(KEY, code, 0.25))
    assert (moved.sum(), (moved & code).sum()) == (16, 12)


def test_role_specific_units_follow_a_family_tree():
    net = roles.store(KEY, FAMILY)
    path = [("child", "father"), ("child", "mother"), ("child", "father")]
    assert roles.follow(KEY, net, "John", path)["father"] == [
        "Henry II",
        "Geoffrey of Anjou",
        "Henry I",
    ]
    assert roles.ask(KEY, net, {"father": "John"})["child"] == "Henry III"
    assert roles.follow(KEY, net, "Henry I", path).found.tolist() == [True, False, False]
    tuples = [tuple(family.values()) for family in FAMILY]
    same = roles.store(KEY, tuples, roles=("child", "father", "mother"))
    assert np.array_equal(same.landscape.patterns, net.landscape.patterns)


@pytest.mark.parametrize(("layout", "differ"), [(roles.superposed, True), (roles.shared, False)])
def test_only_role_specific_units_tell_who_plays_which_role(layout, differ):
    net = roles.store(KEY, FAMILY, layout=layout)
    pair = [{"child": "John", "father": "Adela"}, {"child": "Adela", "father": "John"}]
    patterns = net.encode(pair)
    assert (patterns[0] != patterns[1]).any() == differ
    assert np.array_equal(net.decode(patterns), net.read(pair)) == differ


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: inference.recall(KEY, m, ["swimms"]), "did you mean 'swims'"),
        (lambda m: inference.recall(KEY, m, []), "at least one feature"),
        (lambda m: inference.recall(KEY, m, np.ones(3)), r"shape \(\.\.\., 32\)"),
        (lambda m: inference.recall(KEY, ANIMALS, ["fur"]), "inference.store"),
        (lambda m: inference.recall(KEY, m, "fur", search=inference.Search(tries=0)), "tries"),
        (lambda m: inference.store(KEY, {}), "at least one item"),
        (lambda m: inference.store(KEY, {1: "a", "1": "b"}), "comes twice"),
        (lambda m: inference.store(KEY, [[1, -1]]), "only 0 and 1"),
        (lambda m: inference.store(KEY, [[1, 0]], features=["a"]), "features has 1"),
        (lambda m: inference.store(KEY, np.eye(2000)), "limit is 10,000 units"),
        (lambda m: concepts.split(KEY, m, "dogs", BREEDS), "did you mean 'dog'"),
        (lambda m: concepts.add(KEY, m, {"cat": "fur"}), "'cat' comes twice"),
        (lambda m: concepts.add(KEY, m, dict.fromkeys(range(40), "fur")), "hidden=480"),
        (lambda m: roles.store(KEY, [("a", "b")]), "dict from roles to names"),
        (lambda m: roles.store(KEY, [{"child": ["a", "b"]}]), "one name in each"),
    ],
)
def test_bad_input_is_named(animals, call, message):
    with pytest.raises(InputError, match=message):
        call(animals)


@pytest.mark.parametrize(("no", "yes"), [(0, 1), (0.0, 1.0), ("no", "Yes")])
def test_columns_of_0_and_1_are_no_and_yes(no, yes):
    columns = {"hair": [yes, no, no], "eggs": [no, yes, yes], "legs": [4, 0, 1]}
    frame = pd.DataFrame(columns, ["cat", "cod", "snail"])
    for items in (frame, frame.to_dict("index")):
        memory = inference.store(KEY, items, hidden=0)
        assert memory.table()["features"] == ["hair, legs=4", "eggs, legs=0", "eggs, legs=1"]
    assert memory.describe({"hair": no, "eggs": yes, "legs": 0}).tolist() == [-1, 1, 0, 1, 0]
    rules = inference.rules(memory).table()
    assert not any(
        "=" in a and "=" in b for a, b in zip(rules["feature"], rules["other"], strict=True)
    )
