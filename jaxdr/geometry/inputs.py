"""Arguments and random numbers for the code that works in NumPy, in double precision."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxdr.core import InputError, checks


def real(name: str, values: Any, *axes: str) -> np.ndarray:
    """Accept finite real numbers with the named axes, and give them as float64."""
    values = checks.concrete(name, checks.array(name, values))
    if values.ndim != len(axes) or 0 in values.shape[1:]:
        raise InputError(f"{name} must have shape ({', '.join(axes)}), not {values.shape}")
    if values.dtype.kind == "c":
        raise InputError(f"{name} must be real, not {values.dtype}")
    values = np.asarray(values).astype(np.float64)
    checks.finite(name, values)
    return values


def affine(weights: Any, biases: Any, name: str = "") -> tuple[np.ndarray, np.ndarray]:
    """Accept a row of weights for each unit, and one bias for each or for all."""
    weights = real(f"weights{name}", weights, "units", "inputs")
    biases = checks.array(f"biases{name}", biases)
    if biases.shape not in ((), weights.shape[:1]):
        raise InputError(
            f"weights{name} has a row for each of {len(weights)} units, so biases{name} must have "
            f"shape ({len(weights)},), not {biases.shape}"
        )
    return weights, real(f"biases{name}", biases * np.ones(len(weights)), "units")


def standard(points: Any) -> tuple[Any, Any]:
    """The centre of each column and its scale, which pixels and others of like range share.

    A column whose range is over ten times from the median one has units of its own.
    """
    library = np if checks.is_concrete(points) else jnp
    points = library.asarray(points, float)
    spans = library.ptp(points, axis=0)
    usual = library.sort(spans)[(len(spans) - 1 + (spans == 0).sum()) // 2]
    ratios = library.where(spans > 0, spans / (usual + (usual == 0)), 1)
    own = library.where((ratios > 10) | (ratios < 0.1), ratios, 1)
    shared = (points / own).var(0).mean() ** 0.5
    return points.mean(0), own * library.where(shared > 0, shared, 1)


def numbered_factors(factors: Any, rows: int | None = None) -> tuple[np.ndarray, list[np.ndarray]]:
    """Number the values in each column of a table of factors, which may be text.

    Returns:
        The numbers, of shape (examples, factors), and each factor's values in their order.
    """
    is_foreign = hasattr(factors, "resolve_conj") or hasattr(factors, "todense")
    table = np.asarray(checks.array("factors", factors) if is_foreign else factors)
    table = table[:, None] if table.ndim == 1 else table
    if table.ndim != 2 or not table.size or rows not in (None, len(table)):
        raise InputError(
            f"factors must have shape ({rows or 'examples'}, factors), not {np.shape(factors)}"
        )
    if table.dtype.kind == "f":
        checks.finite("factors", table)
    values, numbers = zip(
        *(np.unique(column, return_inverse=True) for column in table.T), strict=True
    )
    return np.stack(numbers, 1), list(values)
