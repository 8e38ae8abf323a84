"""The first tier's documentation, and the grammar that all decoders share."""

import inspect
import pkgutil
import tomllib
import typing
from pathlib import Path

import numpy as np
import pytest

from jaxdr import InputError, resonator, vsa

TIERS = tomllib.loads((Path(__file__).parents[1] / "docs/essentials.toml").read_text())
METHODS = "random bind unbind bundle normalize similarity"
NAMES = [*" ".join(TIERS.values()).split(), *(f"vsa.Space.{name}" for name in METHODS.split())]


@pytest.mark.parametrize("name", NAMES)
def test_the_first_tier_is_documented_and_typed(name):
    value = pkgutil.resolve_name(f"jaxdr:{name}")
    text = inspect.getdoc(value)
    assert text
    if not inspect.isclass(value):
        signature = inspect.signature(value)
        assert "Args:" in text
        assert "Example:" in text
        assert "Returns:" in text or signature.return_annotation is None
        named = [p for p in signature.parameters.values() if p.kind != p.VAR_KEYWORD]
        assert [p.name for p in named if p.annotation is typing.Any] == []


SPACE = vsa.MAP(1024)
ROWS = np.random.default_rng(0).choice([-1, 1], (6, 1024))
WORDS = vsa.Vocabulary(SPACE, [*"abcdef"], ROWS)


@pytest.mark.parametrize(
    ("decode", "before", "after"),
    [
        (vsa.sets.decode, (), ()),
        (vsa.graphs.decode, (), ()),
        (vsa.sequences.pop, (), ()),
        (vsa.sequences.decode, (), (2,)),
        (vsa.records.decode, (ROWS[:2],), ()),
        (vsa.automata.decode, (ROWS[:2],), ()),
        (vsa.trees.decode, (ROWS[:2],), (2,)),
    ],
)
@pytest.mark.parametrize("bundles", [ROWS[0] + ROWS[1], np.sign(ROWS[:3] + ROWS[3:] + ROWS[0])])
def test_a_bundle_in_the_place_of_the_codebook_is_refused(decode, before, after, bundles):
    with pytest.raises(InputError, match=r"the order is \w+\(space, "):
        decode(SPACE, bundles, *before, ROWS, *after)


def test_a_vocabulary_is_a_codebook(key):
    pairs = np.stack([ROWS[1] + ROWS[4], ROWS[0] + ROWS[5]])
    assert np.argwhere(vsa.sets.decode(SPACE, WORDS, pairs).found)[:, 1].tolist() == [1, 4, 0, 5]
    assert vsa.top_k(SPACE, WORDS, ROWS[3], 1).index == 3
    assert vsa.take(SPACE, WORDS, 2).tolist() == ROWS[2].tolist()
    books = [WORDS.without(*"abc"), WORDS.without(*"def")]
    assert resonator.factorize(key, SPACE, books, ROWS[1] * ROWS[5]).indices.tolist() == [2, 1]
    with pytest.raises(InputError, match=r"vocabulary of MAP\(dim=1024\), not of HRR"):
        vsa.cleanup(vsa.HRR(1024), WORDS, ROWS[0])
