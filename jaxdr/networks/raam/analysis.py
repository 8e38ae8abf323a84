"""What the codes say about words and sentences."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int
from scipy.cluster import hierarchy

from jaxdr.core import ArrayLike, InputError, checks, printing
from jaxdr.networks.raam.sequence import SequenceRAAM
from jaxdr.networks.raam.stacks import Sequences

# A JAX or NumPy array, or nested lists, of shape (items, hidden).
Rows = Any


@printing.readable()
class Separation(NamedTuple):
    """The one unit that best tells two classes apart.

    Attributes:
        unit: Its number.
        threshold: The activity that divides the classes.
        above: Whether the members lie above the threshold.
        wrong: Which items lie on the wrong side.
    """

    unit: Int[Array, ""]
    threshold: Float[Array, ""]
    above: Bool[Array, ""]
    wrong: Bool[Array, " items"]


def word_codes(model: SequenceRAAM, items: Any) -> Float[Array, "words hidden"]:
    """The composite code of each of `model.words`: the mean of the codes just after it was pushed.

    A word that never occurs has a row of NaN, which `best_unit` and `cluster_exceptions` leave out.
    """
    if not isinstance(model, SequenceRAAM):
        raise InputError("composite word codes need a sequential RAAM; see TreeRAAM.terminals")
    return _word_codes(model, model.read(items))


def best_unit(codes: Rows, members: ArrayLike) -> Separation:
    """Find the unit and threshold that misplace the fewest items, such as nouns among verbs.

    Among equals, the widest gap wins.

    Example:
        >>> codes = [[0.9, 0.1], [0.2, 0.2], [0.5, 0.8], [0.1, 0.9]]
        >>> found = best_unit(codes, [True, True, False, False])
        >>> int(found.unit), float(found.threshold), bool(found.above), int(found.wrong.sum())
        (1, 0.5, False, 0)
    """
    return _best_unit(*labelled(codes, members))


def cluster(codes: Rows) -> Float[np.ndarray, "items-1 4"]:
    """Cluster codes by average linkage of their Euclidean distances; SciPy's linkage matrix."""
    codes = np.asarray(checks.array("codes", codes), float)
    if codes.ndim != 2 or len(codes) < 2:
        raise InputError(f"codes must be two or more rows, not of shape {codes.shape}")
    checks.finite("codes", codes)
    return hierarchy.linkage(codes, "average")


def cluster_exceptions(codes: Rows, members: ArrayLike) -> int:
    """The fewest items misplaced when one cluster is taken to be one of the two classes."""
    codes, members = map(np.asarray, labelled(codes, members))
    known = ~np.isnan(codes).any(1)
    members = members[known]
    # The strangers and the members in every cluster, single items first.
    counts = [np.array([not member, member], int) for member in members]
    for left, right, *_ in cluster(codes[known]).astype(int):
        counts.append(counts[left] + counts[right])
    strangers, own = np.transpose(counts)
    wrong = strangers + members.sum() - own
    return int(np.minimum(wrong, len(members) - wrong).min())


def labelled(codes: ArrayLike, members: ArrayLike) -> tuple[Any, Any]:
    """Accept rows of codes, and true or false for each."""
    codes, members = checks.array("codes", codes), checks.array("labels", members)
    if codes.ndim != 2 or members.shape != codes.shape[:1] or len(codes) < 2:
        raise InputError(
            "codes and labels must have shapes (items, hidden) and (items,), with two items or "
            f"more, not {codes.shape} and {members.shape}"
        )
    checks.two_valued("labels", members, 0, 1)
    return codes.astype(np.float32), members.astype(bool)


@jax.jit
def _word_codes(model: SequenceRAAM, data: Sequences) -> Array:
    codes, symbols = model.prefixes(data).reshape(-1, model.hidden), data.symbols.ravel()
    totals = jax.ops.segment_sum(codes, symbols, len(model.words))
    return totals / jax.ops.segment_sum(jnp.ones_like(codes[:, :1]), symbols, len(model.words))


@jax.jit
def _best_unit(codes: Array, members: Array) -> Separation:
    known = ~jnp.isnan(codes).any(1)
    order = jnp.argsort(codes, axis=0)
    ranked = jnp.take_along_axis(codes, order, 0)
    gaps = jnp.diff(ranked, axis=0)
    # Errors of "members lie above" for a cut after each rank; the other way round has the rest.
    upward = (known & ~members).sum() + jnp.where(members, 1, -1)[order].cumsum(0)[:-1]
    errors = jnp.where(gaps > 0, jnp.minimum(upward, known.sum() - upward), len(codes))
    cut, unit = jnp.unravel_index(jnp.where(errors == errors.min(), gaps, -1).argmax(), gaps.shape)
    threshold = ranked[cut, unit] + gaps[cut, unit] / 2
    above = upward[cut, unit] == errors[cut, unit]
    wrong = known & (((codes[:, unit] > threshold) == above) != members)
    return Separation(unit, threshold, above, wrong)
