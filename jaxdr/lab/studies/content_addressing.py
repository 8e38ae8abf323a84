"""Memory as inference: best-fit recall, recall in proportion to fit, confabulation and damage."""

import itertools
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
import xarray as xr
from jaxtyping import Array, PRNGKeyArray

from jaxdr import memory
from jaxdr.core.names import choose
from jaxdr.data import knowledge
from jaxdr.lab.trials import SIZE, Count, Fraction, study
from jaxdr.memory import hopfield
from jaxdr.networks import inference
from jaxdr.networks.inference import landscapes

FEATURES, HAD, GIVEN, MOST_WRONG = 64, 16, 5, 4
DESCRIPTION = ("swims", "sea", "fur", "eats fish")
FITS = np.arange(len(DESCRIPTION) + 1)
# The log odds that one more fitting feature is worth, and a temperature at which chains mix.
STRENGTH, TEMPERATURE = 0.5, 0.12


def _recall(key: PRNGKeyArray, items: int, queries: int, **_: Any) -> dict[str, Array]:
    """Describe random items by five features that they have and some that they lack."""
    item_key, target_key, order_key, store_key, recall_key = jax.random.split(key, 5)
    has = memory.random_patterns(item_key, items, FEATURES, active=HAD, binary=True)
    targets = jax.random.randint(target_key, (MOST_WRONG + 1, queries), 0, items)
    draws = jax.random.uniform(order_key, (*targets.shape, FEATURES))
    rank = jnp.argsort(jnp.argsort(draws - has[targets]))
    said = (rank < GIVEN) | (rank >= FEATURES - np.arange(MOST_WRONG + 1)[:, None, None])
    found = inference.recall(recall_key, inference.store(store_key, has), said)
    fits = (said[..., None, :] & (has > 0)).sum(-1)

    def share_of_target(chosen: Array) -> Array:
        among = jnp.take_along_axis(chosen, targets[..., None], -1)[..., 0]
        return among / jnp.maximum(chosen.sum(-1), 1)

    return {
        "network": found.genuine & (found.item == targets),
        "exhaustive_search": share_of_target(fits == fits.max(-1, keepdims=True)),
        "exact_filter": share_of_target(fits == said.sum(-1, keepdims=True)),
        "best_fit": found.genuine & (found.fit == fits.max(-1)),
    }


def _frequency(key: PRNGKeyArray, runs: int, **_: Any) -> dict[str, Array]:
    """How often each animal is recalled under weak evidence, by its fit."""
    store_key, recall_key = jax.random.split(key)
    animals = inference.store(store_key, knowledge.ANIMALS)
    counted = inference.tally(recall_key, animals, DESCRIPTION, runs=runs)
    level = counted.fit == FITS[:, None]
    share = (level * counted.share).sum(-1) / level.sum(-1)
    return {"share_per_item": share, "rises_with_fit": (jnp.diff(share) > 0).all()}


def _equilibrium(key: PRNGKeyArray, runs: int, **_: Any) -> dict[str, Array]:
    """Five items with fits from 0 to 4, in a network small enough to reach equilibrium."""
    item_key, run_key = jax.random.split(key)
    cued = np.tri(len(FITS), len(DESCRIPTION), -1, np.int8)
    has = jnp.hstack([cued, memory.random_patterns(item_key, len(FITS), 8, binary=True)])
    landscape = landscapes.store(item_key, has, hidden=0)
    inputs = TEMPERATURE * STRENGTH * landscape.inputs(jnp.arange(has.shape[1]) < len(DESCRIPTION))
    ends = landscapes.sample(run_key, landscape, inputs, jnp.full(400, TEMPERATURE), runs)
    counts = (ends[:, None] == has).all(-1).sum(0)
    return {"equilibrium_share": counts / counts.sum()}


def _confabulation(key: PRNGKeyArray, hidden: int, **_: Any) -> dict[str, Array]:
    """Items combine one of three bundles of features in each of three respects. 9 of 27 exist."""
    store_key, scramble_key, recall_key = jax.random.split(key, 3)
    choices = np.array(list(itertools.product(range(3), repeat=3)))
    every = np.repeat(np.eye(3, dtype=np.int8)[choices].reshape(27, 9), 4, axis=1)
    exists = choices.sum(-1) % 3 == 0
    scrambled = jax.random.permutation(scramble_key, every[~exists], 1, independent=True)
    said = jnp.vstack([every[exists], every[~exists], scrambled])
    found = inference.recall(
        recall_key, inference.store(store_key, every[exists], hidden=hidden), said
    )
    echoed = (found.state[:, : every.shape[1]] == said).all(-1)
    return {
        "stored": echoed[:9].mean(),
        "plausible_but_never_stored": echoed[9:27].mean(),
        "scrambled": echoed[27:].mean(),
        "energy_gap": jnp.abs(found.energy[9:27] - found.energy[:9].mean()).max(),
    }


def _damage(key: PRNGKeyArray, cut: float, **_: Any) -> dict[str, Array]:
    """Cut connections at random, and settle from each animal."""
    store_key, cut_key, order_key = jax.random.split(key, 3)
    landscape = inference.store(store_key, knowledge.ANIMALS).landscape
    damaged = hopfield.cut_weights(cut_key, landscape.network(), cut)
    ends = hopfield.settle(order_key, damaged, landscape.patterns).state
    return {"kept": (landscape.nearest(ends)[0] == jnp.arange(len(ends))).mean()}


_PARTS: dict[str, Any] = {
    "recall": _recall,
    "frequency": _frequency,
    "equilibrium": _equilibrium,
    "confabulation": _confabulation,
    "damage": _damage,
}


def _theory() -> dict[str, np.ndarray]:
    odds = np.exp(STRENGTH * FITS)
    return {"boltzmann": odds / odds.sum()}


def _slope(results: xr.Dataset) -> float:
    shares = results["equilibrium_share"]
    return np.polyfit(FITS, np.log(shares.mean([d for d in shares.dims if d != "fit"])), 1)[0]


@study(
    gaussian=("share_per_item", "equilibrium_share"),
    ranges={"energy_gap": SIZE},
    axes=dict.fromkeys(
        ["network", "exhaustive_search", "exact_filter", "best_fit"], ("wrong", "query")
    )
    | dict.fromkeys(["share_per_item", "equilibrium_share", "boltzmann"], ("fit",)),
    theory=_theory,
    findings={"log_odds_per_feature": _slope},
)
def trial(
    key: PRNGKeyArray,
    part: str = "recall",
    items: Count = 64,
    queries: Count = 8,
    runs: Count = 512,
    hidden: Annotated[int, pydantic.Field(ge=0)] = 0,
    cut: Fraction = 0.0,
) -> dict[str, Array]:
    """Run one part; each reads only the parameters that it names."""
    run = choose("part", part, _PARTS)
    return run(key, items=items, queries=queries, runs=runs, hidden=hidden, cut=cut)
