import jax
import numpy as np
import pytest

from jaxdr import InputError
from jaxdr.networks import words
from jaxdr.theory import coding as theory

KEY = jax.random.key(0)
ENTRIES = {
    "cat": ["animal", "furry", "pet"],
    "cot": ["furniture", "soft"],
    "cod": ["animal", "swims"],
    "coat": ["furry", "soft"],
    "dog": ["animal", "furry", "pet", "swims"],
    "do": [],
}


@pytest.fixture(scope="module")
def net():
    return words.train(KEY, ENTRIES, epochs=500).model


def test_a_lexicon_gives_back_its_entries():
    lexicon = words.lexicon(ENTRIES)
    assert lexicon.words == list(ENTRIES)
    assert list(map(set, lexicon.describe(lexicon.meanings))) == list(map(set, ENTRIES.values()))
    assert lexicon[[4, 0]].words == ["dog", "cat"]


def test_random_words_all_differ():
    lexicon = words.random_lexicon(KEY, 1000)
    assert len(set(lexicon.words)) == 1000
    assert lexicon.meanings.mean() == pytest.approx(0.2, abs=0.01)


def test_word_sets_follow_their_definition_and_their_theory():
    lexicon, sets = words.random_lexicon(KEY, 1000), np.asarray(words.word_sets(KEY, 1000, 5, 5))
    assert {*sets.sum(0), *sets.sum(1)} == {5}
    read, has = np.asarray(words.supported(sets, lexicon)), np.asarray(lexicon.meanings) > 0
    for word in range(20):
        supports = [has[sets[:, unit]].any(0) for unit in np.flatnonzero(sets[word])]
        np.testing.assert_array_equal(read[word], np.all(supports, 0))
    assert read[has].all()
    assert read[~has].mean() == pytest.approx(theory.false_sememe(5, 5, 0.2), abs=0.015)


def test_the_boltzmann_machine_learns_own_words(net):
    # A reading is a random anneal, which ends on another word now and then.
    reads = [
        net.lexicon.describe(words.read(k, net, [*ENTRIES])) for k in jax.random.split(KEY, 20)
    ]
    for place, meaning in enumerate(ENTRIES.values()):
        assert sum(set(read[place]) == set(meaning) for read in reads) >= 15
    graphemes = len(net.lexicon.graphemes)
    assert not net.machine.weights[:graphemes, : net.machine.visible].any()


def test_noise_is_uniform_on_the_hidden_weights_alone(net):
    weights, split = np.asarray(net.machine.weights), net.machine.visible
    change = np.asarray(words.blur(KEY, net, 0.5).machine.weights) - weights
    np.testing.assert_array_equal(change, change.T)
    assert not change[:split, :split].any()
    assert not change[split:, split:].any()
    ratio = abs(change[split:, :split]) / abs(weights[split:, :split]).mean()
    assert (ratio.max(), ratio.mean()) == pytest.approx((0.5, 0.25), abs=0.03)


def test_retraining_repairs_damage_but_not_removed_units(compiles):
    net = words.train(KEY, ENTRIES, rule="backpropagation", epochs=300, record=True).model
    damaged = words.remove_units(words.blur(KEY, net, 3.0), np.arange(20) < 10)
    done = words.retrain(KEY, damaged, epochs=300, record=True)
    assert done.history["right"][0].mean() < 0.9
    assert done.history["right"][-1].all()
    assert not done.model.machine.weights[net.machine.visible :][:10].any()
    with compiles() as seen:
        words.retrain(KEY, done.model, epochs=300, record=True)
    assert not seen


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda net: words.read(KEY, net, "cut"), "letter 2 of 'cut': 'u'; choose from: a, o"),
        (lambda net: words.read(KEY, net, "coats"), "'coats' is longer than any word"),
        (lambda net: words.lexicon({"cat": "furry"}), "must be a list of features"),
        (lambda net: words.lexicon({}), "not empty"),
        (lambda net: words.from_patterns([[1], [1]], [[0], [1]]), "same form"),
        (lambda net: words.retrain(KEY, net, {"cat": ["pet"]}), "other graphemes or sememes"),
        (lambda net: words.remove_units(net, [3]), r"shape \(..., 20\)"),
        (lambda net: net.lexicon[6], "word numbers"),
        (lambda net: words.supported([[1]], ENTRIES), "1 rows, but the lexicon has 6"),
    ],
)
def test_bad_input(net, call, message):
    with pytest.raises(InputError, match=message):
        call(net)
