import pytest

from jaxdr import InputError
from jaxdr.data import corpora
from jaxdr.data.grammars import Grammar
from jaxdr.networks.raam import forest


def test_tarzan_has_the_published_counts():
    sentences = corpora.TARZAN.sentences()
    rows = [sentence.split() for sentence in sentences]
    assert (len(sentences), sum(row[0] == row[2] for row in rows if len(row) == 3)) == (341, 28)
    assert [len(corpora.TARZAN.members(kind)) for kind in ("NOUN", "VERB")] == [15, 11]
    assert {word for row in rows for word in row} == set(corpora.TARZAN.words)
    assert {text for pair in corpora.chase_and_flee() for text in pair} <= set(sentences)
    assert not {"tarzan chase bigfoot", "bigfoot exist", "berries chase meat"} & set(sentences)


def test_recursion_is_bounded_by_depth():
    # Binary trees of height below n: t(n) = 1 + t(n - 1)^2.
    grammar = Grammar.parse("T -> x | T T")
    assert [len(grammar.trees(depth)) for depth in range(1, 6)] == [1, 2, 5, 26, 677]
    assert len(grammar.sentences(4)) == 8
    assert set(grammar.sample(0, 500, depth=3)) == set(grammar.trees(3))
    assert grammar.sample(1, 9) == grammar.sample(1, 9) != grammar.sample(2, 9)


def test_the_seven_trees_are_phrases_of_the_grammar():
    phrases = {
        forest.write(tree)
        for kind in corpora.PHRASES.rules
        for tree in corpora.PHRASES.trees(5, kind)
    }
    assert set(corpora.POLLACK_TREES) <= phrases


@pytest.mark.parametrize(
    ("text", "depth", "message"),
    [
        ("S -> a\nS a", 9, "line 2: a rule is written"),
        ("S -> a |", 9, "no empty choice"),
        ("# nothing", 9, "no rule"),
        ("S -> S a", 9, "never ends"),
        ("T -> x | T T", 200, "over 1,000,000"),
        ("\n".join(f"S{i} -> S{i + 1} S{i + 1}" for i in range(60)), 99, "past 4,096 words"),
    ],
    ids=range(6),
)
def test_bad_grammars(text, depth, message):
    with pytest.raises(InputError, match=message):
        Grammar.parse(text).sentences(depth)
