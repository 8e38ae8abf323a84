"""Probabilities from scores, by a temperature that is fitted on examples held out."""

import numpy as np
from scipy import optimize, special

# Of a temperature in logarithms, relative to the size of the scores.
_RANGE = (-9.0, 5.0)


def temperature(scores: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """The T at which softmax(scores / T) makes the labels likeliest (Guo et al. 2017).

    As in Platt's method, one example's worth of doubt keeps a perfect score from giving certainty.
    """
    usable = np.isfinite(scores[np.arange(len(labels)), labels])
    scores, labels, weights = scores[usable], labels[usable], weights[usable]
    known = np.isfinite(scores)
    behind = np.where(known, scores - scores.max(1, keepdims=True), 0)
    if not behind.any():
        return 1.0
    doubt, size = 2 / (len(labels) + 2), -behind[known].mean()
    own = behind[np.arange(len(labels)), labels]
    wanted = (1 - doubt) * own + doubt * behind.mean(1, where=known)

    def loss(log: float) -> float:
        scale = np.exp(-log) / size
        total = np.log(np.exp(scale * behind).sum(1, where=known))
        return np.average(total - scale * wanted, weights=weights)

    return float(size * np.exp(optimize.minimize_scalar(loss, bounds=_RANGE).x))


def probabilities(scores: np.ndarray, temperature: float) -> np.ndarray:
    """A row of probabilities for each row of scores."""
    return special.softmax(scores / temperature, 1)
