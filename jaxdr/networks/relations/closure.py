"""The local closed-world assumption, which stands in for the false facts that nobody lists.

Where an agent has been taught some patients of a relationship, any other is unlikely, unless it
follows from the types.
"""

import jax.numpy as jnp
from jax.scipy.special import logit
from jaxtyping import Array, Bool, Float

from jaxdr.core import dot, driver
from jaxdr.networks.relations.wiring import Modules, Triples, Wiring, exact

# The highest estimates of a fact that was left out: if it follows from the types, and if not.
INHERITED, OMITTED = 0.9, 0.35
# Crosstalk is corrected until no fact is more than so far above its ceiling, in log odds.
_ALLOWED, _ROUNDS = 0.3, 12


def close(
    wiring: Wiring,
    lineage: Bool[Array, "names names"],
    prior: Array,
    triples: Triples,
    wanted: Float[Array, " facts"],
    used: Bool[Array, " facts"],
) -> Wiring:
    """The wiring in which teaching the facts leaves the omitted ones under their ceilings.

    Crosstalk apart, two facts overlap by the product of the overlaps of their names. So all the
    omitted facts take one solution over the pairs of agent and relationship, and one over names.
    """
    overlaps, (agents, relationships, patients) = wiring.overlaps(), triples.T

    def among(table: Array) -> Array:
        return table[agents][:, agents] * table[relationships][:, relationships] * used

    pairs, same = among(overlaps) * used[:, None], among(jnp.eye(len(overlaps), dtype="f"))
    amounts = exact(pairs * overlaps[patients][:, patients], wanted * used)
    expected = dot(pairs * amounts, overlaps[patients])

    # A fact holds of the patient's instances, unless the agent is one: then of the patient's types.
    true = used & (wanted > -logit(prior))
    covered = jnp.where(lineage[agents, patients, None], lineage[patients], lineage.T[patients])
    inherited = dot(among(lineage) * true, covered) > 0
    high, low = (jnp.maximum(logit(p) - logit(prior), 1e-3) for p in (INHERITED, OMITTED))
    # The others keep their order, so that what a relative has is still the likeliest of them.
    ceiling = jnp.where(inherited, high, low * jnp.tanh(jnp.maximum(expected / low, 1) / 2))
    first = true & ~(jnp.tril(same, -1) * true).any(-1)
    omitted = first[:, None] & (dot(same, patients[:, None] == jnp.arange(len(overlaps))) == 0)

    def excess(evidence: Array) -> Array:
        return jnp.maximum(evidence - ceiling, 0) * omitted

    over_pairs = exact(pairs * jnp.outer(first, first), jnp.eye(len(pairs), dtype="f"))
    over_names = exact(overlaps, jnp.eye(len(overlaps), dtype="f"))

    def correction(excess: Array) -> Array:
        return -dot(dot(over_pairs, excess), over_names)

    blends = correction(excess(expected))
    # With far more omitted facts than weights, correcting one would only disturb the others.
    if isinstance(wiring, Modules) and omitted.size <= 2 * len(wiring.weights):
        by_pair, by_name = wiring.factors(triples)
        activity = by_pair * by_name[patients] * used[:, None]
        inverse = exact(dot(activity, activity.T), jnp.eye(len(activity), dtype="f"))

        def measured(blends: Array, weights: Array | int, wanted: Array | int) -> Array:
            weights += (by_pair * dot(blends, by_name)).sum(0)
            weights += dot(dot(inverse, wanted - dot(activity, weights)), activity)
            return dot(by_pair * weights, by_name.T)

        def step(state: tuple, _: Array) -> tuple:
            blends, evidence = state
            over = excess(evidence)
            change = correction(over)
            moved = measured(change, 0, 0)
            # The step that does most for the facts that are over.
            size = -(over * moved).sum() / jnp.square(moved * (over > 0)).sum()
            return judged((blends + size * change, evidence + size * moved))

        def judged(state: tuple) -> tuple:
            return state, driver.status_of(converged=excess(state[1]).max() <= _ALLOWED)

        start = blends, measured(blends, wiring.weights - wiring.closure, wanted * used)
        blends, _ = driver.run(driver.Dynamics(judged, step), start, _ROUNDS).value
    return wiring.closed(triples, blends)
