"""Rows of numbers as vectors."""

import warnings
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from jaxdr import vsa
from jaxdr.core import checks
from jaxdr.core.errors import InputWarning
from jaxdr.core.names import choose
from jaxdr.estimators.base import Encoder, key_of
from jaxdr.vsa import encoders, streams

# Each kind, and the space that it has by default.
KINDS = {"fourier": "hrr", "levels": "map", "projection": "map"}
_FEATURES, _IN_A_BLOCK = 16, 2**22
# In widths of a feature's range: beyond this a value is an outlier, such as a code for missing.
_FARTHEST = 256


class _Table(Encoder):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _checked(self, owner: BaseEstimator, X: Any, reset: bool) -> Any:
        """Sparse arrays and memory maps stay as they are."""
        tensor = hasattr(X, "resolve_conj") or hasattr(X, "__dlpack__")
        X = checks.array("X", X) if tensor and not isinstance(X, np.ndarray) else X
        return validate_data(owner, X, accept_sparse="csr", reset=reset)


class Precomputed(_Table):
    """Rows that are vectors already."""

    def _fit(self, X: Any, weights: np.ndarray | None) -> None:
        self.space_ = vsa.HRR(X.shape[1])

    def _vectors(self, X: Any, size: int) -> np.ndarray:
        return streams.lengthened(checks.narrow("X", _dense(X)), size)


class TableEncoder(_Table):
    """Encode rows of numbers, dense or sparse.

    Each feature is scaled to the range that it has in `fit`, far outliers aside, so units do not
    matter. For `"levels"`, other values are clipped to that range.

    Args:
        dim: The dimension of the vectors.
        kind: `"fourier"` features, a record of `"levels"`, or a random `"projection"`.
        space: A name in `vsa.SPACES`; by default HRR for Fourier features and else MAP.
        bandwidth: The width of the Fourier features' Gaussian kernel, relative to the data's.
        levels: The number of levels of each feature, for that kind.
        random_state: Seeds the vectors.

    Example:
        >>> TableEncoder(512).fit_transform([[0, 5], [1, 7], [3, 2]]).shape
        (3, 512)
    """

    def __init__(
        self,
        dim: int = 4096,
        *,
        kind: str = "fourier",
        space: str | None = None,
        bandwidth: float = 1.0,
        levels: int = 32,
        random_state: Any = None,
    ) -> None:
        self.dim = dim
        self.kind = kind
        self.space = space
        self.bandwidth = bandwidth
        self.levels = levels
        self.random_state = random_state

    def _fit(self, X: Any, weights: np.ndarray | None) -> None:
        checks.within("bandwidth", self.bandwidth, 1e-6, 1e6)
        usual = choose("encoder", self.kind, KINDS)
        self.space_ = space = vsa.space_named(self.space or usual, self.dim)
        self.n_features_in_, key = X.shape[1], key_of(self.random_state)
        low, high = _half_range(X)
        # A feature that never varied says nothing, whatever its later values.
        self.centre_, self.radius_ = low + high, np.where(high > low, high - low, np.inf)
        some = _sample(X, max(_IN_A_BLOCK // X.shape[1], 256))
        scaled, own = self._scaled(X[some], 1), None if weights is None else weights[some]
        squares = (scaled - np.average(scaled, 0, own)) ** 2
        self.spread_ = float(np.sqrt(np.average(squares.sum(1), 0, own)))
        features = self._columns
        if self.kind == "fourier":
            # At a bandwidth of 1, two typical rows have a similarity of 1 / e.
            bandwidth = self.bandwidth * max(self.spread_, 1e-6)
            self.encoder_: Any = encoders.fourier_features(
                key, space, features, bandwidth=bandwidth
            )
        elif self.kind == "levels":
            scale = encoders.levels(key, space, self.levels, -1, 1)
            self.encoder_ = encoders.record(key, scale, features)
        else:
            # With weights of one size, a few features would give only a few different elements.
            basis_key, size_key = jax.random.split(key)
            basis = space._linear(space.random(basis_key, features))
            basis = space._from_linear(basis * jax.random.normal(size_key, basis.shape))
            self.encoder_ = encoders.Projection(basis, space)

    @property
    def _columns(self) -> int:
        """Features are padded, so that data of similar shapes share compiled programs."""
        # An odd number of fields has no ties, and a constant moves a projection's planes off 0.
        if self.kind == "levels":
            return self.n_features_in_ | 1
        return -(-(self.n_features_in_ + (self.kind == "projection")) // _FEATURES) * _FEATURES

    def _vectors(self, X: Any, size: int) -> Any:
        rows, (count, features) = np.zeros((size, self._columns), np.float32), X.shape
        for place, block in _blocks(X):
            scaled = self._scaled(block, 1 if self.kind == "levels" else _FARTHEST)
            rows[:count][place, :features] = scaled
        if self.kind == "projection":
            rows[:, features] = self.spread_
        vectors = self.encoder_.encode(rows)
        # Without a nonlinearity, a record or a projection could only be a linear model.
        return vectors if self.kind == "fourier" else self.space_.normalize(vectors)

    def _scaled(self, X: Any, limit: float) -> np.ndarray:
        scaled = _dense(X) - self.centre_
        return np.clip(np.divide(scaled, self.radius_, out=scaled), -limit, limit, out=scaled)

    def _review(self, X: Any) -> None:
        unused = np.flatnonzero(np.isinf(self.radius_))
        if (_dense(X[:, unused]) != self.centre_[unused]).any():
            warnings.warn(
                "some features did not vary in the first batch, and are ignored though they do "
                "now; start with a batch that is typical of the data",
                InputWarning,
                stacklevel=2,
            )


def _half_range(X: Any) -> tuple[np.ndarray, np.ndarray]:
    """Half the least and half the greatest value of each feature, without its outliers."""
    some = _dense(X[_sample(X, 256)]) / np.float64(2)
    low, high = np.quantile(some, [0.05, 0.95], 0, method="nearest")
    least, most = np.full((2, X.shape[1]), [[np.inf], [-np.inf]])
    for _, block in _blocks(X):
        ends = np.stack([block.min(0), block.max(0)]) / np.float64(2)
        # Outliers are rare, and looking at every value for them is slow.
        odd = ((np.abs(ends - low) / _FARTHEST > high - low) & (high > low)).any(0)
        halves = block[:, odd] / np.float64(2)
        usual = np.abs(halves - low[odd]) / _FARTHEST <= (high - low)[odd]
        ends[0, odd] = halves.min(0, where=usual, initial=np.inf)
        ends[1, odd] = halves.max(0, where=usual, initial=-np.inf)
        least, most = np.minimum(least, ends[0]), np.maximum(most, ends[1])
    return least, most


def _sample(X: Any, most: int) -> Any:
    """Up to so many rows. They are drawn, since a stride could follow a period of the data."""
    count = X.shape[0]
    if count <= most:
        return slice(None)
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def _blocks(X: Any) -> Iterator[tuple[slice, np.ndarray]]:
    size = max(_IN_A_BLOCK // 16 // X.shape[1], 16)
    places = (slice(first, first + size) for first in range(0, X.shape[0], size))
    return ((place, _dense(X[place])) for place in places)


def _dense(X: Any) -> np.ndarray:
    return X.toarray() if sparse.issparse(X) else X
