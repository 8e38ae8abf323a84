"""Texts as vectors."""

import re
import unicodedata
import zlib
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from jaxdr import vsa
from jaxdr.core import InputError, checks
from jaxdr.core.names import choose
from jaxdr.estimators.base import Collection, key_of, listed
from jaxdr.vsa import encoders, streams


def _characters(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


def _words(text: str) -> np.ndarray:
    return np.array([zlib.crc32(word.encode()) for word in re.findall(r"\w+", text)], int)


# The numbers of a text's symbols, how many vectors they share, and the usual length of an n-gram.
_UNITS = {"characters": (_characters, 509, 3), "words": (_words, 16_381, 1)}


class TextEncoder(Collection):
    """Encode each text as the bundle of its n-grams. A text that has none gives zero.

    Symbols are hashed to their vectors, so there is no vocabulary to fit and none is unknown.

    Args:
        dim: The dimension of the vectors.
        n: The symbols in an n-gram; by default three characters, or one word.
        unit: `"characters"` or `"words"`.
        lowercase: Whether letter case is ignored.
        space: A name in `vsa.SPACES`.
        random_state: Seeds the vectors.

    Example:
        >>> TextEncoder(512).fit_transform(["the cat sat", "le chat"]).shape
        (2, 512)

    References:
        Joshi, Halseth and Kanerva (2016), Language geometry using random indexing.
    """

    def __init__(
        self,
        dim: int = 4096,
        *,
        n: int | None = None,
        unit: str = "characters",
        lowercase: bool = True,
        space: str = "map",
        random_state: Any = None,
    ) -> None:
        self.dim = dim
        self.n = n
        self.unit = unit
        self.lowercase = lowercase
        self.space = space
        self.random_state = random_state

    def _checked(self, owner: BaseEstimator, X: Any, reset: bool) -> np.ndarray:
        if getattr(X, "ndim", 1) == 2:
            if X.shape[1] != 1:
                raise InputError(f"X must be one column of texts, not of shape {X.shape}")
            X = np.asarray(X)[:, 0]
        texts = listed("texts", X)
        for i, text in enumerate(texts):
            if not isinstance(text, str):
                raise InputError(f"X must hold texts, but example {i} is {text!r:.40}")
        return texts

    def _fit(self, X: np.ndarray, weights: np.ndarray | None) -> None:
        _, symbols, usual = choose("unit", self.unit, _UNITS)
        self.n_ = checks.count("n", usual if self.n is None else self.n)
        self.space_ = vsa.space_named(self.space, self.dim)
        self.codebook_ = self.space_.random(key_of(self.random_state), symbols)

    def _vectors(self, X: np.ndarray, size: int) -> Any:
        numbers, symbols, _ = choose("unit", self.unit, _UNITS)
        texts = (unicodedata.normalize("NFC", x.casefold() if self.lowercase else x) for x in X)
        tokens = [numbers(text) % symbols for text in texts]
        vectors = encoders.token_ngrams(self.space_, self.codebook_, tokens, self.n_)
        return streams.lengthened(vectors, size)
