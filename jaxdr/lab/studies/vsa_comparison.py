"""The dimension that each space needs to give a set back: Schlegel, Neubert and Protzel (2022)."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, PRNGKeyArray

from jaxdr import plot, vsa
from jaxdr.core import InputError
from jaxdr.lab.trials import Count, study

ERROR = 0.01
# For 15 items out of 1,000.
PUBLISHED = {
    "sparse": 325, "fhrr": 333, "map-i": 473, "mbat": 478, "vtb": 503, "hrr": 514,
    "map-c": 637, "bsc": 752, "map": 793,
}  # fmt: skip


def _needed(space: str, results: xr.Dataset) -> float:
    """Where the error passes 1%, between the two nearest dimensions. It falls exponentially."""
    if set(results["error"].dims) != {"space", "dim", "trial"}:
        return np.nan
    errors = results["error"].sel(space=space).mean("trial").sortby("dim")
    dims, logs = errors["dim"].values, np.log(np.maximum(errors.values, 1e-6) / ERROR)
    crossings = np.flatnonzero((logs[:-1] > 0) & (logs[1:] <= 0))
    if not len(crossings):
        return np.nan
    i = crossings[-1]
    return dims[i] + (dims[i + 1] - dims[i]) * logs[i] / (logs[i] - logs[i + 1])


def _on_grid(space: str, results: xr.Dataset) -> float:
    """The next square of an even number: the paper's own program tries only those."""
    return (2 * np.ceil(np.sqrt(_needed(space, results)) / 2)) ** 2


def _draw(results: xr.Dataset) -> Iterator[tuple[str, Any]]:
    needed = np.array([float(results[f"dim_{space}"]) for space in PUBLISHED])
    if np.isfinite(needed).any():
        figure, (ax,) = plot.panels()
        published = np.array([*PUBLISHED.values()])
        ax.bar([*PUBLISHED], needed, color=plot.COLOURS[5], label="measured")
        grid = [float(results[f"grid_{space}"]) for space in PUBLISHED]
        ax.plot([*PUBLISHED], grid, "_", ms=30, color=plot.COLOURS[0], label="on the paper's grid")
        ax.errorbar(
            [*PUBLISHED], published, 0.15 * published, fmt="o", color="black", capsize=4,
            label="published for 15 of 1,000 items, ±15%",
        )  # fmt: skip
        ax.set(xlabel="space", ylabel="dimension for 99% of the members")
        ax.legend()
        yield "The dimension that each space needs, beside the published one.", figure


_FINDINGS = {
    f"{name}_{space}": functools.partial(finding, space)
    for name, finding in (("dim", _needed), ("grid", _on_grid))
    for space in PUBLISHED
}


@study(gaussian=("error",), findings=_FINDINGS, draw=_draw)
def trial(
    key: PRNGKeyArray, space: str, dim: Count, items: Count = 15, codebook: Count = 1000
) -> dict[str, Array]:
    """Cut a codebook into sets, and count the members that are not among the nearest items."""
    if items > codebook:
        raise InputError(f"a set of {items} items needs a larger codebook than {codebook}")
    book_key, tie_key = jax.random.split(key)
    algebra, sets = vsa.space_named(space, dim), codebook // items
    book = algebra.random(book_key, codebook)
    bundles = algebra.bundle(book[: sets * items].reshape(sets, items, dim))
    # As in the paper, sparse codes are bundled by a logical or, and are not thinned.
    sparse = isinstance(algebra, vsa.SparseBlocks)
    bundles = jnp.minimum(bundles, 1) if sparse else algebra.normalize(bundles, tie_key)
    _, nearest = jax.lax.top_k(algebra.similarity(bundles, book), items)
    return {"error": (nearest // items != jnp.arange(sets)[:, None]).mean()}
