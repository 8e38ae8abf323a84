"""Indices that are refused, not clamped, when they are out of range."""

from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from jaxdr.core import InputError, checks
from jaxdr.core.arrays import whole
from jaxdr.vsa.space import Space, Vectors


def indices_below(name: str, indices: Any, count: int) -> Any:
    """Accept whole numbers; concrete ones must lie from 0 to `count` - 1."""
    indices = checks.array(name, indices)
    if not indices.size:
        return np.zeros(indices.shape, np.int32)
    if indices.dtype.kind not in "iu":
        raise InputError(f"{name} must be whole numbers, not {indices.dtype}")
    if checks.is_concrete(indices):
        values = np.asarray(indices)
        for value in (values.min(), values.max()):
            if not 0 <= value < count:
                raise InputError(f"{name} must be from 0 to {count - 1}, not {value}")
    return indices


def index_rows(name: str, rows: Any, counts: Sequence[int]) -> Any:
    """Accept a table of indices, whose columns stay below `counts`."""
    rows = checks.array(name, rows)
    rows = rows.reshape(0, len(counts)) if rows.shape == (0,) else rows
    if rows.ndim < 2 or rows.shape[-1] != len(counts):
        raise InputError(f"{name} must have shape (..., {name}, {len(counts)}), not {rows.shape}")
    values = np.asarray(rows) if checks.is_concrete(rows) else rows
    for column, count in enumerate(counts):
        indices_below(f"column {column} of {name}", values[..., column], count)
    return rows if rows.size else rows.astype(np.int32)


def take(space: Space, codebook: Vectors, indices: Int[Array, "..."]) -> Vectors:
    """The rows of a codebook. Plain indexing in JAX would clamp an index past the end.

    Here it is an error. Under `jit`, where nothing can be raised, its row is NaN, or for integer
    vectors zero, and matches no item.

    Example:
        >>> from jaxdr.vsa import MAP
        >>> take(MAP(2), [[1, 1], [1, -1]], [1]).tolist()
        [[1, -1]]
    """
    codebook = jnp.asarray(space.check_stack("codebook", codebook))
    indices = indices_below("indices", indices, len(codebook))
    fill = 0 if whole(codebook) else jnp.nan
    return codebook.at[indices].get(mode="fill", fill_value=fill, wrap_negative_indices=False)
