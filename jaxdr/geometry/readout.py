"""What a linear readout of a code can and cannot learn."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from scipy import optimize

from jaxdr import train
from jaxdr.core import ArrayLike, InputError, checks, dot, printing
from jaxdr.geometry import inputs, rectifiers


@printing.readable()
class ThresholdNetwork(NamedTuple):
    """A layer of threshold features, valued -1 and 1, and one threshold unit that reads them."""

    weights: Float[Array, "units inputs"]
    biases: Float[Array, " units"]
    readout: Float[Array, " units"]
    offset: Float[Array, ""]

    def __call__(self, points: Any) -> Bool[Array, "..."]:
        """The class of each point."""
        points = checks.vectors("points", points, self.weights.shape[-1])
        return _output(self, points, lambda fields: jnp.where(fields > 0, 1.0, -1.0)) > 0


def separable(codes: ArrayLike, labels: ArrayLike) -> bool:
    """Whether some linear readout gives every code its label, of 0 or 1. A linear program decides.

    Example:
        >>> square = [[0, 0], [0, 1], [1, 0], [1, 1]]
        >>> separable(square, [0, 0, 0, 1]), separable(square, [0, 1, 1, 0])
        (True, False)
    """
    rows = _signed(codes, labels)
    found = optimize.linprog(
        np.zeros(rows.shape[1]), -rows, -np.ones(len(rows)), bounds=(None, None)
    )
    if found.status not in (0, 2):
        raise InputError(f"the linear program for these codes failed: {found.message}")
    return found.status == 0


def fit_thresholds(
    key: PRNGKeyArray,
    points: ArrayLike,
    labels: ArrayLike,
    units: int,
    *,
    weights: ArrayLike | None = None,
    epochs: int = 1500,
) -> ThresholdNetwork:
    """Learn both the hyperplanes and the readout, with smooth units that harden into thresholds.

    This is a search: a labelling that it fits is within the network's capacity, and one that it
    misses may be too.

    Args:
        key: Draws the first weights.
        points: A row for each example.
        labels: 0 or 1 for each example.
        units: The number of threshold features.
        weights: How much each example counts; 0 leaves it out.
        epochs: Updates, each on all the examples.
    """
    points, labels = _examples(points, labels)
    weights = jnp.ones(len(points)) if weights is None else weights
    weights = checks.vectors("weights", weights, len(points))
    centre, scale = inputs.standard(points)
    hidden, (readout, offset) = rectifiers.random(key, [points.shape[1], units, 1], bias=1.0).layers
    w, b, readout, offset = train.fit(
        key, ThresholdNetwork(*hidden, readout[0], offset[0]), jax.tree_util.Partial(_loss, epochs),
        ((points - centre) / scale, 2.0 * labels - 1, weights),
        optimizer=train.annealed_adam(0.1, epochs), epochs=epochs, carry=jnp.float32(0),
    ).model  # fmt: skip
    return ThresholdNetwork(w / scale, b - (w * (centre / scale)).sum(1), readout, offset)


def _output(network: ThresholdNetwork, points: Any, unit: Any) -> Array:
    fields = dot(points, network.weights.T) + network.biases
    return dot(unit(fields), network.readout) + network.offset


def _loss(epochs: Any, key: Any, network: ThresholdNetwork, batch: tuple, done: Array) -> tuple:
    points, signs, weights = batch
    gain = 100.0 ** ((done / epochs) ** 2)
    margins = signs * _output(network, points, lambda fields: jnp.tanh(gain * fields))
    fit = (weights * jax.nn.softplus(-margins)).sum() / weights.sum()
    # Without decay the readout grows until it can use the slopes of units that are half on.
    return fit + 1e-3 * (network.readout**2).sum(), {}, done + 1


def _examples(points: Any, labels: Any) -> tuple[Any, Any]:
    points, labels = checks.array("points", points), checks.array("labels", labels)
    if points.ndim != 2 or not points.size or labels.shape != points.shape[:1]:
        raise InputError(
            f"there must be a label for each row, not shapes {points.shape} and {labels.shape}"
        )
    checks.finite("points", points)
    checks.two_valued("labels", labels, 0, 1)
    return points, labels


def _signed(codes: Any, labels: Any) -> np.ndarray:
    """Each code with a 1 for the offset, negated where its label is 0."""
    codes, labels = _examples(inputs.real("codes", codes, "examples", "units"), labels)
    spans = np.ptp(codes, axis=0)
    codes = (codes - codes.min(0)) / np.where(spans > 0, spans, 1)
    return np.column_stack([codes, np.ones(len(codes))]) * (2.0 * np.asarray(labels) - 1)[:, None]
