"""Words, each with a form and a meaning."""

import dataclasses
import string
from collections.abc import Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int8, PRNGKeyArray

from jaxdr.core import ArrayLike, InputError, Scalar, checks, pytree, static
from jaxdr.core.names import unknown
from jaxdr.memory import states


@pytree
class Lexicon:
    """A row of 0 and 1 for the form of each word, and one for its meaning.

    Attributes:
        forms: The grapheme units.
        meanings: The sememe units, one for each feature of meaning.
        graphemes: The position and the letter of each grapheme unit, if they have names.
        sememes: The name of each sememe, if they have names.
    """

    forms: Int8[Array, "words graphemes"]
    meanings: Int8[Array, "words sememes"]
    graphemes: tuple[tuple[int, str], ...] = static(default=())
    sememes: tuple[str, ...] = static(default=())

    def __len__(self) -> int:
        return self.forms.shape[-2]

    # Iterating would otherwise index past the last word.
    __iter__ = None

    def __getitem__(self, rows: Any) -> "Lexicon":
        """Some of the words, by a slice, their numbers or a mask, over the same units."""
        if not isinstance(rows, slice):
            rows = checks.array("word numbers", rows).reshape(-1)
            if rows.dtype != bool:
                checks.within("word numbers", rows, -len(self), len(self) - 1)
        return dataclasses.replace(self, forms=self.forms[rows], meanings=self.meanings[rows])

    @property
    def words(self) -> list[str]:
        """The spelling of each word."""
        letters = np.array([letter for _, letter in self._named(self.graphemes)], object)
        return ["".join(letters[form > 0]) for form in np.asarray(self.forms)]

    def spell(self, words: str | Iterable[str]) -> np.ndarray:
        """The form of a word, or of several. New words may be spelled with known letters."""
        if isinstance(words, str):
            return self.spell([words])[0]
        units = {grapheme: unit for unit, grapheme in enumerate(self._named(self.graphemes))}
        words = list(words)
        forms = np.zeros((len(words), len(units)), np.int8)
        for form, word in zip(forms, words, strict=True):
            for place, letter in enumerate(_text("a word", word)):
                if (place, letter) not in units:
                    letters = [known for at, known in units if at == place]
                    if not letters:
                        raise InputError(f"{word!r} is longer than any word of the lexicon")
                    raise unknown(f"letter {place + 1} of {word!r}:", letter, letters)
                form[units[place, letter]] = 1
        return forms

    def describe(self, meanings: ArrayLike) -> list:
        """The names of the sememes that are on, for a meaning or any batch of them."""
        names = self._named(self.sememes)
        meanings = np.asarray(checks.vectors("meanings", meanings, len(names)))
        if meanings.ndim > 1:
            return [self.describe(meaning) for meaning in meanings]
        return [names[unit] for unit in np.flatnonzero(meanings)]

    @staticmethod
    def _named(names: tuple) -> tuple:
        if not names:
            raise InputError("this lexicon was made from patterns, and its units have no names")
        return names


def lexicon(entries: Mapping[str, Iterable[str]]) -> Lexicon:
    """A lexicon of your own words, with a grapheme unit for each letter in each position.

    Example:
        >>> pets = lexicon({"cat": ["furry", "purrs"], "cod": ["swims"]})
        >>> pets.forms.tolist(), pets.describe(pets.meanings[0])
        ([[1, 1, 0, 0, 1], [1, 0, 1, 1, 0]], ['furry', 'purrs'])
    """
    if not isinstance(entries, Mapping) or not entries:
        raise InputError('entries must be a dict such as {"cat": ["furry", "pet"]}, and not empty')
    features = [_features(_text("a word", word), given) for word, given in entries.items()]
    graphemes = tuple(sorted({grapheme for word in entries for grapheme in enumerate(word)}))
    sememes = tuple(dict.fromkeys(name for names in features for name in names))
    if not sememes:
        raise InputError("no word has a feature of meaning")
    meanings = np.array([[name in own for name in sememes] for own in map(set, features)], np.int8)
    blank = Lexicon(jnp.zeros(0), jnp.asarray(meanings), graphemes, sememes)
    return dataclasses.replace(blank, forms=jnp.asarray(blank.spell(entries)))


def from_patterns(forms: ArrayLike, meanings: ArrayLike) -> Lexicon:
    """A lexicon of any two sets of 0/1 rows. No two words may have the same form."""
    forms = states.check_two_valued(forms, True, "forms")
    meanings = states.check_two_valued(meanings, True, "meanings")
    if len(forms) != len(meanings):
        raise InputError(f"there are {len(forms)} forms but {len(meanings)} meanings")
    if checks.is_concrete(forms) and len(np.unique(np.asarray(forms), axis=0)) < len(forms):
        raise InputError("two words have the same form, so no network can tell them apart")
    return Lexicon(jnp.asarray(forms, jnp.int8), jnp.asarray(meanings, jnp.int8))


def random_lexicon(
    key: PRNGKeyArray,
    words: int = 20,
    sememes: int = 30,
    density: Scalar = 0.2,
    *,
    letters: int = 10,
    length: int = 3,
) -> Lexicon:
    """Different random strings, each of which has each sememe with the probability `density`."""
    letters = checks.count("letters", letters, 2, 26)
    strings = letters ** checks.count("length", length, 1, int(np.log(2**20) / np.log(letters)))
    shape = checks.count("words", words, 1, strings), checks.count("sememes", sememes)
    checks.within("density", density, 0, 1)
    form_key, meaning_key = jax.random.split(checks.key(key))
    numbers = jax.random.choice(form_key, strings, (words,), replace=False)
    spelled = jnp.stack(jnp.unravel_index(numbers, (letters,) * length), -1)
    return Lexicon(
        jax.nn.one_hot(spelled, letters, dtype=jnp.int8).reshape(words, -1),
        jax.random.bernoulli(meaning_key, density, shape).astype(jnp.int8),
        tuple((at, letter) for at in range(length) for letter in string.ascii_lowercase[:letters]),
        tuple(f"sememe {number}" for number in range(sememes)),
    )


def check_lexicon(value: Any) -> Lexicon:
    """Accept a lexicon with a word or more, or the dict that `lexicon` takes."""
    value = value if isinstance(value, Lexicon) else lexicon(value)
    if not len(value):
        raise InputError("the lexicon has no words")
    return value


def _features(word: str, given: Any) -> list[str]:
    if isinstance(given, str | Mapping) or not isinstance(given, Iterable):
        raise InputError(f"the meaning of {word!r} must be a list of features, not {given!r}")
    names = [_text(f"a feature of {word!r}", name) for name in given]
    # The order of a set differs from one process to the next, and would reorder the units.
    return sorted(names) if isinstance(given, set | frozenset) else names


def _text(what: str, value: Any) -> str:
    if not isinstance(value, str) or not value:
        raise InputError(f"{what} must be text that is not empty, not {value!r}")
    return value
