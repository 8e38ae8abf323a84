"""The classifier and the regressor: an encoder in front of a learner."""

import copy
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
)

from jaxdr._progress import Progress
from jaxdr.core import ArrayLike, InputError
from jaxdr.core.names import choose
from jaxdr.estimators import calibration
from jaxdr.estimators.base import Encoder, key_of, roomy
from jaxdr.estimators.tables import KINDS, Precomputed, TableEncoder
from jaxdr.vsa import classify, learners, streams
from jaxdr.vsa.learners import Learner, Streaming
from jaxdr.vsa.streams import Classifier, Learning, Rows

# Calibration wants this many scores, and takes them from up to so many folds.
_HELD_OUT, _FOLDS = 300, 5
_DIM = 4096


class _Model(BaseEstimator):
    """Learns from all the examples at once if they are few, and else from batches of them."""

    dim: int
    encoder: Encoder | str
    space: str | None
    bandwidth: float
    levels: int
    random_state: Any
    _solved: list[Classifier]

    @property
    def model_(self) -> Classifier:
        """The weights. After `partial_fit` they are worked out when they are first needed."""
        check_is_fitted(self)
        if not self._solved:
            self._solved.append(self.learning_.model)
        return self._solved[0]

    def compact(self) -> Self:
        """A copy that predicts the same, without `learning_`, which only `partial_fit` needs.

        That state can be large, and after a fit to few examples it holds their vectors.
        """
        small = copy.copy(self)
        small._solved, small.learning_ = [self.model_], None  # type: ignore[assignment]
        return small

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "learning_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        given = Precomputed() if isinstance(self.encoder, str) else self.encoder
        tags.input_tags = get_tags(given).input_tags
        return tags

    def _learner(self) -> Streaming:
        raise NotImplementedError

    def _targets(self, y: Any, first: bool, classes: Any) -> np.ndarray:
        """The numbers of the classes, or rows of numbers."""
        raise NotImplementedError

    def _begin(self, targets: np.ndarray, weights: np.ndarray) -> int:
        """Take what is needed from the first targets, and give the number of outputs."""
        raise NotImplementedError

    def _rows(self, X: Any, targets: np.ndarray, weights: np.ndarray, size: int) -> Rows:
        rest = (streams.lengthened(x, size) for x in (targets, weights.astype(np.float32)))
        return Rows(self.encoder_._vectors(X, size), *rest)

    def _calibrate(self, held: Iterator[tuple[Classifier, Rows]]) -> None:
        """Learn from pairs of a model and examples that it has not seen."""

    def _fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        """Nothing changes unless all goes well."""
        new = copy.copy(self)
        new._learn(X, y, sample_weight, classes)
        new._solved = [new.learning_.model]
        self.__dict__ = new.__dict__
        return self

    def _learn(self, X: Any, y: Any, sample_weight: Any, classes: Any) -> None:
        seeds, learner = check_random_state(self.random_state), self._learner()
        encoder = self.encoder_ = self._encoder(seeds.randint(2**31 - 1))
        frozen = isinstance(self.encoder, FrozenEstimator)
        X = encoder._checked(self, X, reset=True)
        if frozen:
            encoder._checked(encoder, X[:1], reset=False)
        targets = self._targets(y, True, classes)
        weights = _weights(X, targets, sample_weight)
        if isinstance(encoder, TableEncoder | Precomputed):
            X, targets, weights = _merged(X, targets, weights)
        if not frozen:
            encoder._fit(X, weights)
        outputs, space = self._begin(targets, weights), encoder.space_
        self._seed, self._seen = seeds.randint(2**31 - 1), len(weights)
        key, count = key_of(self._seed), len(weights)

        if streams.at_once(learner, count, space):
            rows = self._rows(X, targets, weights, roomy(count))
            folds = np.random.default_rng(self._seed).permutation(len(rows.weights)) % _FOLDS

            def fold(i: int) -> tuple[Classifier, Rows]:
                seen, unseen = (
                    rows._replace(weights=rows.weights * x) for x in (folds != i, folds == i)
                )
                return streams.start(key, space, learner, outputs, seen).model, unseen

            self._calibrate(map(fold, range(_FOLDS)))
            self.learning_: Learning = streams.start(key, space, learner, outputs, rows)
            return

        size = streams.batch_size(space)
        last = next(streams.shuffled(key, 0, np.arange(count), min(size, count // _FOLDS + 1)))
        others = np.setdiff1d(np.arange(count), last, assume_unique=True)

        def batch(own: np.ndarray) -> Rows:
            return self._rows(X[own], targets[own], weights[own], size)

        with Progress() as progress:
            bar = progress.task("learning, examples", streams.epochs_of(learner) * len(others))
            learning = streams.learn(
                key, space, learner, outputs,
                lambda epoch: map(batch, streams.shuffled(key, epoch, others, size)),
                total=len(others), progress=bar,
            )  # fmt: skip
        rows = batch(last)
        self._calibrate((learning.model, rows) for _ in range(1))
        self.learning_ = streams.update(key, learning, rows, spent=True)

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Self:
        if not self.__sklearn_is_fitted__():
            return self._fit(X, y, sample_weight, classes)
        if self.learning_ is None:
            raise InputError(
                "a compact model cannot go on learning; keep the one that it came from"
            )
        X = self.encoder_._checked(self, X, reset=False)
        targets = self._targets(y, False, classes)
        weights = _weights(X, targets, sample_weight)
        self.encoder_._review(X)
        learning, seen = self.learning_, self._seen
        size = min(2 ** (roomy(len(weights)) - 1).bit_length(), streams.batch_size(learning.space))
        for own in streams.shuffled(key_of(self._seed), seen, np.arange(len(weights)), size):
            rows = self._rows(X[own], targets[own], weights[own], size)
            # Scores sharpen as examples add up, so each doubling of those renews the calibration.
            if seen == self._seen and (seen + len(weights)).bit_length() > seen.bit_length():
                self._calibrate((self.model_, rows) for _ in range(1))
            learning = streams.update(key_of((self._seed + seen) % 2**32), learning, rows)
            seen += len(own)
        self.learning_, self._seen, self._solved = learning, seen, []
        return self

    def _encoder(self, seed: int) -> Encoder:
        if isinstance(self.encoder, str):
            choose("encoder", self.encoder, KINDS | {"precomputed": ""})
            if self.encoder == "precomputed":
                return Precomputed()
            options = {"space": self.space, "bandwidth": self.bandwidth, "levels": self.levels}
            return TableEncoder(self.dim, kind=self.encoder, random_state=seed, **options)  # type: ignore[arg-type]
        frozen = isinstance(self.encoder, FrozenEstimator)
        encoder = self.encoder.estimator if frozen else clone(self.encoder)  # type: ignore[attr-defined]
        if not isinstance(encoder, Encoder):
            raise InputError(
                f"encoder must be a name or one of jaxdr's, not {encoder!r}; put another "
                'transformer in a pipeline, before encoder="precomputed"'
            )
        if self.dim not in (_DIM, encoder.dim):  # type: ignore[attr-defined]
            raise InputError(f"dim={self.dim} would have no effect; give it to {encoder!r}")
        unseeded = not frozen and encoder.random_state is None  # type: ignore[attr-defined]
        return encoder.set_params(random_state=seed) if unseeded else encoder

    def _scores(self, X: Any) -> np.ndarray:
        model = self.model_
        X = self.encoder_._checked(self, X, reset=False)
        scores = np.empty((X.shape[0], len(model.bias)))
        for place, vectors in self.encoder_._batches(X):
            scores[place] = np.asarray(classify.scores(model, vectors))[: len(scores[place])]
        return scores


class HDClassifier(ClassifierMixin, _Model):
    """Encode examples as vectors, and classify them by a prototype for each class.

    Many examples are encoded and learned a batch at a time, so memory does not grow with them.

    Args:
        dim: The dimension of the vectors.
        encoder: A `kind` of `TableEncoder`; `"precomputed"` for rows that are vectors already; or
            an encoder such as `TextEncoder()`, which brings its own `dim` and other settings.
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
        dim: int = _DIM,
        *,
        encoder: Encoder | str = "fourier",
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

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from examples and their labels. `X` may be sparse, or a memory map."""
        return self._fit(X, y, sample_weight)

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn from one more batch. The first sets the features' scales, and needs `classes`."""
        if classes is None and not self.__sklearn_is_fitted__():
            raise InputError("classes must be passed on the first call to partial_fit")
        return self._partial_fit(X, y, sample_weight, classes)

    def decision_function(self, X: Any) -> np.ndarray:
        """Each example's score for each class; with two classes, the second's lead."""
        scores = self._scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> np.ndarray:
        """The label of each example."""
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class: a softmax that was calibrated on examples held out."""
        return calibration.probabilities(self._scores(X), self.temperature_)

    def _learner(self) -> Streaming:
        return learners.streaming(self.learner)

    def _targets(self, y: Any, first: bool, classes: Any) -> np.ndarray:
        y = column_or_1d(_given(self, y, None), warn=True)
        check_classification_targets(y)
        if first:
            self.classes_ = np.unique(y if classes is None else classes)
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise InputError(f"classes must stay as they were at first: {self.classes_}")
        names, places = np.unique(y, return_inverse=True)
        numbers = {name: i for i, name in enumerate(self.classes_.tolist())}
        if unknown := [name for name in names.tolist() if name not in numbers]:
            raise InputError(f"y has the label {unknown[0]!r}, which is none of {self.classes_}")
        return np.array([numbers[name] for name in names.tolist()], np.int32)[places]

    def _begin(self, targets: np.ndarray, weights: np.ndarray) -> int:
        self.temperature_ = 1.0
        return len(self.classes_)

    def _calibrate(self, held: Iterator[tuple[Classifier, Rows]]) -> None:
        parts = []
        for model, (vectors, labels, weights) in held:
            scores = np.asarray(classify.scores(model, vectors), float)
            parts.append([x[weights > 0] for x in (scores, labels, weights)])
            if sum(len(part[0]) for part in parts) >= _HELD_OUT:
                break
        self.temperature_ = calibration.temperature(*map(np.concatenate, zip(*parts, strict=True)))


class HDRegressor(RegressorMixin, _Model):
    """Encode examples as vectors, and predict one or several numbers by ridge regression.

    With Fourier features this nears kernel ridge regression, in memory that ignores the examples.

    Args:
        dim: The dimension of the vectors.
        encoder: As for `HDClassifier`, like the other arguments.
        penalty: The weight of the squared length of the weights, for vectors of length 1.
        space: A name in `vsa.SPACES`.
        bandwidth: The width of the Gaussian kernel, relative to the data's.
        levels: The number of levels of each feature, for that encoder.
        random_state: Seeds the encoder.

    Example:
        >>> x = np.linspace(-3, 3, 500)[:, None]
        >>> HDRegressor(random_state=0).fit(x, np.sin(x[:, 0])).predict([[1.6]]).round(1).tolist()
        [1.0]
    """

    def __init__(
        self,
        dim: int = _DIM,
        *,
        encoder: Encoder | str = "fourier",
        penalty: float = 0.3,
        space: str | None = None,
        bandwidth: float = 1.0,
        levels: int = 32,
        random_state: Any = None,
    ) -> None:
        self.dim = dim
        self.encoder = encoder
        self.penalty = penalty
        self.space = space
        self.bandwidth = bandwidth
        self.levels = levels
        self.random_state = random_state

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from examples, each with a number or a row of them."""
        return self._fit(X, y, sample_weight)

    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from one more batch. The first sets the scales of the features and the targets."""
        return self._partial_fit(X, y, sample_weight)

    def predict(self, X: Any) -> np.ndarray:
        """The numbers of each example."""
        return (self._scores(X) * self.scale_ + self.mean_).reshape(-1, *self._shape)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _learner(self) -> Streaming:
        return learners.Ridge(float(self.penalty))

    def _targets(self, y: Any, first: bool, classes: Any) -> np.ndarray:
        y = _given(self, y, np.float64)
        if first:
            self._shape = y.shape[1:]
        elif y.shape[1:] != self._shape:
            raise InputError(f"y must have shape {(len(y), *self._shape)} as at first: {y.shape}")
        return y.reshape(len(y), -1)

    def _begin(self, targets: np.ndarray, weights: np.ndarray) -> int:
        self.mean_ = np.average(targets, 0, weights)
        size = np.abs(targets - self.mean_).max(0)
        self.scale_ = np.where(size > 0, size, 1)
        return targets.shape[1]

    def _rows(self, X: Any, targets: np.ndarray, weights: np.ndarray, size: int) -> Rows:
        return super()._rows(X, np.float32((targets - self.mean_) / self.scale_), weights, size)  # type: ignore[arg-type]


def _given(model: BaseEstimator, y: Any, dtype: Any) -> np.ndarray:
    if y is None:
        raise InputError(
            f"{type(model).__name__} requires y to be passed, but the target y is None"
        )
    return check_array(y, dtype=dtype, ensure_2d=False, input_name="y")


def _weights(X: Any, targets: np.ndarray, sample_weight: Any) -> np.ndarray:
    check_consistent_length(X, targets)
    if sample_weight is None:
        return np.ones(len(targets))
    weights = np.asarray(sample_weight, float)
    if weights.shape not in ((), (len(targets),)):
        raise InputError(f"sample_weight must have shape ({len(targets)},), not {weights.shape}")
    streams.check_weights(weights := np.broadcast_to(weights, len(targets)))
    if not weights.any():
        raise InputError("sample_weight must have a weight that is not zero")
    return weights


def _merged(X: Any, targets: np.ndarray, weights: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
    """A table without rows of no weight. In a small one, equal rows become one heavier row.

    So a weight is exactly a repetition, and no row is calibrated on a copy of itself.
    """
    if not weights.all():
        X, targets, weights = (x[weights > 0] for x in (X, targets, weights))
    if X.shape[0] * X.shape[1] > 2**20:
        return X, targets, weights
    X = X.toarray() if sparse.issparse(X) else X
    rows = np.ascontiguousarray(np.column_stack([X, targets]), float)
    whole = rows.view(f"V{rows[0].nbytes}")[:, 0]
    _, firsts, places = np.unique(whole, return_index=True, return_inverse=True)
    return X[firsts], targets[firsts], np.bincount(places, weights)
