"""The hashed route: when a search may end, and what its rounds rule out."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, PRNGKeyArray

from jaxdr._batching import pausable
from jaxdr._kernels import hashing
from jaxdr._kernels.hashing import Best, Layout
from jaxdr._kernels.phases import unit_modulus
from jaxdr.core import driver, noise
from jaxdr.core.arrays import floats
from jaxdr.resonator import costs
from jaxdr.resonator.arguments import Setup, items
from jaxdr.resonator.review import values
from jaxdr.resonator.verdict import Factorization, ended, usable
from jaxdr.theory.chance import EXACT
from jaxdr.vsa.space import Space, Vectors

# Below this cosine, phases are most often on the wrong side if some are opposite and the rest near.
_BEND = 0.689


class Budget(NamedTuple):
    """When the search for a query ends.

    Attributes:
        seconds: The most that it may cost.
        building: The cost of a table, which the queries that read it share.
        looking: The cost of one query's round.
        surprise: A match beyond chance ends it once a better one would have been missed with a
            probability of exp(-surprise).
    """

    seconds: Any
    building: float
    looking: float
    surprise: Any


@pausable
def search(
    queries: Vectors,
    due: Bool[Array, " queries"],
    key: PRNGKeyArray,
    setup: Setup,
    budget: Budget,
    *,
    layout: Layout,
    proves: bool = False,
) -> driver.Loop:
    """Search until a product is beyond chance. `steps` counts the rounds.

    With `proves` only signs or phases count, and CONVERGED says that `surprise` was reached. The
    rounds then count half, and they prove nothing once two products are beyond chance, since
    similar products take each other's slots.
    """
    space, books = setup.space, [*map(setup.space.phasors, setup.books)]
    kind = jnp.complex64 if any(map(jnp.iscomplexobj, books)) else jnp.float32
    targets = values(space, queries).astype(kind)
    targets = unit_modulus(floats(space.phasors(queries))) if proves else targets
    present = (targets != 0).mean(-1, jnp.float32)
    chances = jnp.float32(costs.success(items(setup.books), layout) / (1 + proves))
    seconds = jnp.broadcast_to(budget.seconds, len(queries))

    def standing(best: Best, ids: Array) -> tuple[Array, Array]:
        """Whether the search has its answer, and whether more rounds could give it."""
        cosine, share = best.cosine * present[ids] ** 0.5, present[ids]
        wrong = _wrong_sides(cosine) if jnp.iscomplexobj(targets) else 1 - (share + cosine) / 2
        place = jnp.ceil(wrong / costs.NOISE[1]).astype(jnp.int32)
        rate = jnp.where(place < len(chances), chances.at[place].get(mode="clip"), 0)
        spent = best.tables * budget.building + best.rounds * budget.looking
        beyond = best.cosine >= setup.level
        settled = beyond & (best.rounds * rate >= budget.surprise)
        hopeful = spent < seconds[ids]
        if proves:
            alone = best.second < setup.level
            within = best.rounds * rate * seconds[ids] >= budget.surprise * spent
            settled, hopeful = settled & alone, hopeful & alone & (within | ~beyond)
        return settled | (cosine >= share * (1 - 1e-7 if proves else EXACT)), hopeful

    def goes_on(best: Best, ids: Array) -> Array:
        settled, hopeful = standing(best, ids)
        return ~settled & hopeful

    def finish(state: Any) -> Factorization:
        best = loop.finish(state)
        settled = standing(best, jnp.arange(len(queries)))[0]
        status = ended(space, queries, settled)
        return Factorization(
            best.indices, best.cosine, best.cosine >= setup.level, best.rounds, status
        )

    due = due & usable(space, queries) & (seconds > 0)
    loop = hashing.search(noise.seeds(key, jnp.arange(1))[0], books, targets, due, layout, goes_on)
    return loop._replace(finish=finish)


@jax.jit(static_argnums=0)
def is_graded(space: Space, queries: Vectors, spread: float) -> Bool[Array, " queries"]:
    """Whether the sizes of the elements scatter by more than this share of their mean."""
    return jnp.abs(values(space, queries)).mean(-1) ** 2 * (1 + spread**2) < 1


def _wrong_sides(cosine: Array) -> Array:
    """The most phases, as a share, that a random line parts from their targets at this cosine."""
    bend = np.arccos(_BEND) / np.pi
    line = bend + (1 - bend) * (_BEND - cosine) / (1 + _BEND)
    # The hundredth is for the rounding of phases to bytes.
    return 0.01 + jnp.where(cosine < _BEND, line, jnp.arccos(jnp.minimum(cosine, 1)) / np.pi)
