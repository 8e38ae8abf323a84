"""How many fields a record holds before plain readout fails, against the theory."""

import jax
import numpy as np
import xarray as xr
from jaxtyping import Array, PRNGKeyArray

from jaxdr import vsa
from jaxdr.core.names import choose
from jaxdr.lab.trials import Count, study
from jaxdr.theory import bundles


def _theory(dim: int, items: int, codebook: int, space: str) -> dict[str, float]:
    algebra = choose("space for this theory", space, bundles.ALGEBRAS)
    return {
        f"{name}_theory": bundles.bundle_accuracy(dim, items, codebook, algebra, normalized=flag)
        for name, flag in (("raw", False), ("normalized", True))
    }


def _worst_miss(results: xr.Dataset) -> float:
    """The largest distance of a cell's mean from the theory, in standard errors."""
    misses = []
    for name in ("raw", "normalized"):
        measured, expected = results[name], results[f"{name}_theory"]
        # Trials without a mistake have no spread, but the theory's rare mistakes would.
        binomial = expected * (1 - expected) / results["fields"]
        variance = np.maximum(measured.var("trial"), binomial + 1e-12) / results.sizes["trial"]
        misses.append(float((abs(measured.mean("trial") - expected) / variance**0.5).max()))
    return max(misses)


@study(
    gaussian=("raw", "normalized"),
    theory=lambda dim, items, codebook, space: (
        _theory(dim, items, codebook, space) | {"fields": items}
    ),
    findings={"worst_miss": _worst_miss},
)
def trial(
    key: PRNGKeyArray, dim: Count, items: Count, codebook: Count = 27, space: str = "map"
) -> dict[str, Array]:
    """The share of a record's values that are read back, before and after it is normalized."""
    draw_key, choice_key, tie_key = jax.random.split(key, 3)
    algebra = vsa.space_named(space, dim)
    vectors = algebra.random(draw_key, items + codebook)
    keys, values = vectors[:items], vectors[items:]
    chosen = jax.random.randint(choice_key, (items,), 0, codebook)
    record = vsa.records.encode(algebra, keys, values[chosen])

    def accuracy(record: Array) -> Array:
        read = algebra.similarity(vsa.records.query(algebra, record, keys), values)
        return (read.argmax(-1) == chosen).mean()

    return {"raw": accuracy(record), "normalized": accuracy(algebra.normalize(record, tie_key))}
