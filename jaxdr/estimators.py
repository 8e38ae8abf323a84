"""The scikit-learn face of jaxdr."""

from collections.abc import Callable
from typing import Any, Self

import jax
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxdr import vsa
from jaxdr.core import ArrayLike, checks
from jaxdr.core.names import choose
from jaxdr.vsa import classify, encoders
from jaxdr.vsa.learners import Learner

_ROWS = 1024
_FEATURES = 16
# In widths of a feature's range: beyond this a value is an outlier, such as a code for missing.
_FARTHEST = 256


def _fourier(key: Any, space: vsa.Space, features: int, model: "HDClassifier") -> Any:
    # At a bandwidth of 1, two typical rows have a similarity of 1 / e.
    bandwidth = model.bandwidth * max(model.spread_, 1e-6)
    return encoders.fourier_features(key, space, features, bandwidth=bandwidth)


def _levels(key: Any, space: vsa.Space, features: int, model: "HDClassifier") -> Any:
    return encoders.record(key, encoders.levels(key, space, model.levels, -1, 1), features)


def _projection(key: Any, space: vsa.Space, features: int, model: "HDClassifier") -> Any:
    # With weights of one size, a few features would give only a few different elements.
    basis_key, size_key = jax.random.split(key)
    basis = space._linear(space.random(basis_key, features))
    basis = space._from_linear(basis * jax.random.normal(size_key, basis.shape))
    return encoders.Projection(basis, space)


# Each encoder, and the space that it has by default.
_ENCODERS: dict[str, tuple[Callable[..., Any], str]] = {
    "fourier": (_fourier, "hrr"),
    "levels": (_levels, "map"),
    "projection": (_projection, "map"),
}


class HDClassifier(ClassifierMixin, BaseEstimator):
    """Encode rows as vectors, and classify them by a prototype for each class.

    Each feature is scaled to the range that it has in training, far outliers aside, so units do not
    matter. For the `"levels"` encoder, other values are clipped to that range.

    Args:
        dim: The dimension of the vectors.
        encoder: `"fourier"` features, a record of `"levels"`, or a random `"projection"`.
        learner: A name in `vsa.learners.LEARNERS`, or a learner such as `Adaptive(epochs=50)`.
        space: A name in `vsa.SPACES`; by default HRR for Fourier features and else MAP.
        bandwidth: The width of the Fourier features' Gaussian kernel, relative to the data's.
        levels: The number of levels of each feature, for that encoder.
        random_state: Seeds the encoder and the order of the examples.

    Example:
        >>> rows, kinds = [[0, 0], [0, 1], [1, 0], [1, 1]], ["same", "other", "other", "same"]
        >>> HDClassifier(random_state=0).fit(rows, kinds).predict([[0.9, 0.1]]).tolist()
        ['other']
    """

    def __init__(
        self,
        dim: int = 4096,
        *,
        encoder: str = "fourier",
        learner: Learner | str = "ridge",
        space: str | None = None,
        bandwidth: float = 1.0,
        levels: int = 32,
        random_state: Any = None,
    ) -> None:
        self.dim = dim
        self.encoder = encoder
        self.learner = learner
        self.space = space
        self.bandwidth = bandwidth
        self.levels = levels
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Learn from rows and their labels."""
        return self._fit(*validate_data(self, _dense(X), y, dtype=np.float64))

    def _fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        check_classification_targets(y)
        checks.within("bandwidth", self.bandwidth, 1e-6, 1e6)
        draw, usual = choose("encoder", self.encoder, _ENCODERS)
        space = vsa.space_named(self.space or usual, self.dim)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        encoder_key, learner_key = jax.random.split(jax.random.key(seed))

        self.classes_, labels = np.unique(y, return_inverse=True)
        low, high = _range(X / 2)
        # A feature that never varied says nothing, whatever its later values.
        self.centre_, self.radius_ = low + high, np.where(high > low, high - low, np.inf)
        self.spread_ = float(np.sqrt(self._scaled(X, 1).var(0).sum()))
        rows = self._prepared(X, _roomy(len(X)))
        self.encoder_ = draw(encoder_key, space, rows.shape[1], self)
        self.model_ = classify.fit(
            learner_key, space, self._encoded(rows), np.resize(labels, len(rows)),
            len(self.classes_), learner=self.learner, mask=np.arange(len(rows)) < len(X),
        )  # fmt: skip
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Each row's score for each class; with two classes, the second's lead."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label of each row."""
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _scores(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, _dense(X), dtype=np.float64, reset=False)
        size = min(_roomy(len(X)), _ROWS)
        parts = [
            classify.scores(self.model_, self._encoded(self._prepared(X[i : i + size], size)))
            for i in range(0, len(X), size)
        ]
        return np.concatenate(parts, dtype=np.float64)[: len(X)]

    def _prepared(self, X: np.ndarray, rows: int) -> np.ndarray:
        """Scaled rows, padded so that data of similar shapes share compiled programs."""
        draw, features = choose("encoder", self.encoder, _ENCODERS)[0], X.shape[1]
        # An odd number of fields has no ties, and a constant moves a projection's planes off 0.
        columns = features | 1 if draw is _levels else features + (draw is _projection)
        columns += 0 if draw is _levels else -columns % _FEATURES
        prepared = np.zeros((rows, columns), np.float32)
        prepared[: len(X), :features] = self._scaled(X, 1 if draw is _levels else _FARTHEST)
        if draw is _projection:
            prepared[:, features] = self.spread_
        return prepared

    def _scaled(self, X: np.ndarray, limit: float) -> np.ndarray:
        return np.clip((X - self.centre_) / self.radius_, -limit, limit)

    def _encoded(self, rows: np.ndarray) -> Any:
        vectors = self.encoder_.encode(rows)
        # Without a nonlinearity, a record or a projection could only be a linear model.
        linear = not isinstance(self.encoder_, encoders.FourierFeatures)
        return self.encoder_.space.normalize(vectors) if linear else vectors


def _range(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least and greatest value of each feature, without its outliers."""
    low, high = np.quantile(X[:: len(X) // 256 + 1], [0.05, 0.95], 0, method="nearest")
    usual = (np.abs(X - low) / _FARTHEST <= high - low) | (high == low)
    return X.min(0, where=usual, initial=np.inf), X.max(0, where=usual, initial=-np.inf)


def _dense(X: Any) -> Any:
    """Sparse arrays and tensors as NumPy's. The rest is for scikit-learn, which knows tables."""
    foreign = any(hasattr(X, name) for name in ("todense", "resolve_conj", "__dlpack__"))
    return checks.array("X", X) if foreign and not isinstance(X, np.ndarray) else X


def _roomy(rows: int) -> int:
    """A number of rows that is at least 128, and at most an eighth more than needed above that."""
    step = max(2 ** (rows.bit_length() - 4), 128)
    return int(-(-rows // step) * step)
