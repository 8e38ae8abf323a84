"""What the encoders share as scikit-learn's transformers."""

from collections.abc import Iterator
from typing import Any, Self

import jax
import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from jaxdr import vsa
from jaxdr.core import InputError
from jaxdr.vsa import streams


class Encoder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Turns examples into vectors, a batch at a time.

    Attributes:
        space_: The space of the vectors.
    """

    space_: vsa.Space

    def fit(self, X: Any, y: Any = None) -> Self:
        """Draw the vectors, and take from the examples any scales that are needed."""
        self._fit(self._checked(self, X, reset=True), None)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """A row of float32 for each example, as `space_.embed` gives it."""
        check_is_fitted(self)
        X = self._checked(self, X, reset=False)
        result = np.empty((X.shape[0], self._n_features_out), np.float32)
        for place, vectors in self._batches(X):
            result[place] = np.asarray(self.space_.embed(vectors))[: len(result[place])]
        return result

    @property
    def _n_features_out(self) -> int:
        vector = jax.ShapeDtypeStruct((self.space_.dim,), np.float32)
        return jax.eval_shape(self.space_.embed, vector).shape[-1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _checked(self, owner: BaseEstimator, X: Any, reset: bool) -> Any:
        """Accept examples for `owner`, in a form with a `shape` that an array can index."""
        raise NotImplementedError

    def _fit(self, X: Any, weights: np.ndarray | None) -> None:
        raise NotImplementedError

    def _vectors(self, X: Any, size: int) -> Any:
        """The vectors of some examples, and after them any finite ones up to `size`."""
        raise NotImplementedError

    def _review(self, X: Any) -> None:
        """Warn of what later examples have, and those that it was fitted on did not."""

    def _batches(self, X: Any) -> Iterator[tuple[slice, Any]]:
        size = min(roomy(X.shape[0]), streams.batch_size(self.space_))
        for first in range(0, X.shape[0], size):
            yield slice(first, first + size), self._vectors(X[first : first + size], size)


class Collection(Encoder):
    """An encoder of examples that are no rows of numbers."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


def listed(name: str, X: Any) -> np.ndarray:
    """Examples of any kind as an array of objects."""
    if isinstance(X, str | bytes | dict) or not hasattr(X, "__iter__"):
        raise InputError(f"X must be a list of {name}, not one {type(X).__name__}")
    examples = np.fromiter(X, object)
    if not len(examples):
        raise InputError(f"X holds no {name}")
    return examples


def key_of(random_state: Any) -> Any:
    """A key from what scikit-learn takes for a seed."""
    return jax.random.key(check_random_state(random_state).randint(2**31 - 1))


def roomy(rows: int) -> int:
    """A number of rows that is at least 128, and at most an eighth more than needed above that."""
    step = max(2 ** (rows.bit_length() - 4), 128)
    return int(-(-rows // step) * step)
