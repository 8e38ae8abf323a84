"""What a memory comes up with: for a description, over many runs, and unasked."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Int8, PRNGKeyArray

from jaxdr.core import InputError, Status, checks, dot, pytree, static
from jaxdr.core.printing import Tabular, column, named
from jaxdr.networks.inference import landscapes
from jaxdr.networks.inference.items import Items, check_memory, listed
from jaxdr.networks.inference.landscapes import Found, Landscape, Search

THOROUGH = Search()
LOOSE = Search(evidence=0.1, hot=0.15, cold=0.08, sweeps=10, tries=1)


@pytree
class Recollection(Tabular):
    """The pattern that the memory built for each description.

    Attributes:
        state: All units, with the features first.
        item: The stored item that is nearest.
        genuine: Whether the state is that item exactly. If not, it is a confabulation.
        fit: The features of the description that the state has, less the denied ones that it has.
        energy: How much it violates the weights; 0 for a stored item.
        status: How the last descent ended. CONVERGED says that the state is stable.
    """

    state: Int8[Array, "... units"]
    item: Int[Array, "..."]
    genuine: Bool[Array, "..."]
    fit: Float[Array, "..."]
    energy: Float[Array, "..."]
    status: Int[Array, "..."]
    names: tuple[str, ...] = static()
    features: tuple[str, ...] = static()

    @property
    def name(self) -> Any:
        """The name of `item`; for a batch, a list."""
        return named(self.item, self.names)

    def table(self) -> dict[str, list]:
        return {
            "nearest item": column(self.item, self.names),
            "genuine": column(self.genuine),
            "fit": column(self.fit),
            "energy": column(self.energy),
            "features": listed(self.state, self.features),
        }


@pytree
class Tally(Tabular):
    """How well each item fits a description, and the share of runs that ended on it."""

    fit: Float[Array, " items"]
    share: Float[Array, " items"]
    names: tuple[str, ...] = static()

    def table(self) -> dict[str, list]:
        order = np.argsort(-np.asarray(self.share), -1, kind="stable")
        fit, share = (np.take_along_axis(np.asarray(x), order, -1) for x in (self.fit, self.share))
        return {"item": column(order, self.names), "fit": column(fit), "share": column(share)}


def recall(
    key: PRNGKeyArray, memory: Items, descriptions: Any, *, search: Search = THOROUGH
) -> Recollection:
    """Settle on the item that fits a description best, though parts of it may be wrong.

    Args:
        key: Draws the noise, which decides among items that fit equally well.
        memory: The memory.
        descriptions: A list of features, or a dict in which False denies one; a list of such
            descriptions; or an array (..., features) of weights, with 0 for not mentioned.
        search: The settings of the annealing.

    Example:
        >>> from jaxdr.data import knowledge
        >>> from jaxdr.networks import inference
        >>> memory = inference.store(key, knowledge.ANIMALS)
        >>> recall(key, memory, ["flies", "nocturnal", "fur", "lays eggs", "milk"]).name
        'bat'
    """
    weights = check_memory(memory).describe(descriptions)
    return _named(memory, landscapes.search(key, memory.landscape, weights, search))


def tally(
    key: PRNGKeyArray, memory: Items, description: Any, *, runs: int = 1000, search: Search = LOOSE
) -> Tally:
    """Recall many times under weak evidence: the better an item fits, the more often it comes."""
    weights = check_memory(memory).describe(description)
    if weights.ndim != 1:
        raise InputError("tally takes one description; map over several with jax.vmap")
    copies = jnp.broadcast_to(weights, (checks.count("runs", runs), len(weights)))
    found = landscapes.search(key, memory.landscape, copies, search)
    fit, share = _count(memory.landscape, weights, found)
    return Tally(fit, share, memory.names)


def confabulations(key: PRNGKeyArray, memory: Items, *, runs: int = 1000) -> Recollection:
    """The stable patterns that were never stored and that random starts find, commonest first.

    Their number depends on the values, so this does not run under `jit`.
    """
    nothing = np.zeros((checks.count("runs", runs), len(check_memory(memory).features)), "f")
    found = jax.device_get(landscapes.search(key, memory.landscape, nothing, LOOSE))
    _, first, times = np.unique(found.state, axis=0, return_index=True, return_counts=True)
    first = first[np.argsort(-times, kind="stable")]
    novel = first[~found.genuine[first] & (found.status[first] == Status.CONVERGED)]
    return _named(memory, Found(*(x[novel] for x in found)))


def _named(memory: Items, found: Found) -> Recollection:
    return Recollection(*found, memory.names, memory.features)


@jax.jit
def _count(landscape: Landscape, weights: Array, found: Found) -> tuple[Array, Array]:
    fit = dot(landscape.patterns[:, : landscape.visible], weights)
    return fit, jnp.zeros_like(fit).at[found.item].add(found.genuine / len(found.item))
