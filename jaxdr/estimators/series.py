"""Time series as vectors."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from jaxdr.core import InputError, checks
from jaxdr.estimators.base import Collection, listed
from jaxdr.estimators.tables import TableEncoder

_FITTED_SERIES, _FITTED_WINDOWS = 1024, 64


class SeriesEncoder(Collection):
    """Encode each time series as the mean of the Fourier features of its windows.

    So series may differ in length, and are similar if they hold similar shapes at any times. Where
    the time of a shape matters and the lengths are equal, take them as rows of a table instead.

    Args:
        dim: The dimension of the vectors.
        window: The steps in a window. No series may be shorter.
        bandwidth: The width of the Gaussian kernel between windows, relative to the data's.
        random_state: Seeds the vectors.

    Example:
        >>> series = [np.sin(np.arange(30)), np.sin(np.arange(50) / 3)]  # or (steps, channels)
        >>> SeriesEncoder(512).fit_transform(series).shape
        (2, 512)
    """

    def __init__(
        self, dim: int = 4096, *, window: int = 8, bandwidth: float = 1.0, random_state: Any = None
    ) -> None:
        self.dim = dim
        self.window = window
        self.bandwidth = bandwidth
        self.random_state = random_state

    def _checked(self, owner: BaseEstimator, X: Any, reset: bool) -> np.ndarray:
        every = listed("series", np.asarray(X) if hasattr(X, "columns") else X)
        window = checks.count("window", self.window)
        channels = None if reset else self.channels_
        for i, given in enumerate(every):
            checks.finite(f"series {i}", x := np.asarray(checks.real(f"series {i}", given)))
            every[i] = x = x[:, None] if x.ndim == 1 else x
            channels = channels or (x.shape[-1] if x.ndim else 1)
            if x.shape[1:] != (channels,) or len(x) < window:
                raise InputError(
                    f"series {i} must have shape (steps, {channels}) with at least window={window} "
                    f"steps, not {x.shape}"
                )
        return every

    def _fit(self, X: np.ndarray, weights: np.ndarray | None) -> None:
        rng = np.random.default_rng(0)
        some = map(self._windows, rng.permutation(X)[:_FITTED_SERIES])
        rows = [x[rng.permutation(len(x))[:_FITTED_WINDOWS]] for x in some]
        table = TableEncoder(self.dim, bandwidth=self.bandwidth, random_state=self.random_state)
        self.table_ = table.fit(np.concatenate(rows))
        self.space_, self.channels_ = table.space_, X[0].shape[1]

    def _vectors(self, X: np.ndarray, size: int) -> np.ndarray:
        """The windows of all series are cut into blocks of one size, which share a program."""
        counts = np.array([len(x) - self.window + 1 for x in X])
        owners = np.repeat(np.arange(len(X)), counts)
        starts = np.arange(len(owners)) + owners * (self.window - 1)
        windows, block = self._windows(np.concatenate([*X])), 256
        sums = np.zeros((size, self.space_.dim), np.float32)
        for first in range(0, len(owners), block):
            own, rows = owners[first : first + block], windows[starts[first : first + block]]
            vectors = np.asarray(self.table_._vectors(rows, block))[: len(own)]
            series, edges = np.unique(own, return_index=True)
            for i, part in zip(series, np.split(vectors, edges[1:]), strict=True):
                sums[i] += part.sum(0) / counts[i]
        return sums

    def _windows(self, x: np.ndarray) -> np.ndarray:
        """A view, with a row for each window."""
        channels = x.shape[1]
        view = np.lib.stride_tricks.sliding_window_view(x.ravel(), self.window * channels)
        return view[::channels]
