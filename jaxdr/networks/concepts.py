"""New concepts by small changes to many weights, with the harm to the old ones on record.

A concept is a stable pattern of an `inference.Items`. The delta rule lowers |Q (v - m)|² for the
patterns v that it is shown. No unit is set aside, and no step is the one that creates the concept.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.tree_util import Partial
from jaxtyping import Array, Bool, Float, Int, Int8, PRNGKeyArray

from jaxdr import train
from jaxdr._batching import compiled
from jaxdr.core import ArrayLike, InputError, Scalar, checks, dot, pytree, static
from jaxdr.core.names import distinct
from jaxdr.core.printing import Tabular, column
from jaxdr.memory import states
from jaxdr.networks import naming
from jaxdr.networks.inference import landscapes
from jaxdr.networks.inference.items import Items, check_memory
from jaxdr.networks.inference.landscapes import Landscape

__all__ = ["Growth", "add", "learn", "recruit", "split"]


# With fewer hidden units than this for each item, recall ends in blends.
_LEAST_HIDDEN_PER_ITEM = 5


@pytree
class Growth(Tabular):
    """A memory after learning, and the state of every concept before each step.

    Attributes:
        memory: The memory with the new concepts.
        margin: For each of `names`, the least rise in energy from flipping one unit. The concept
            is stable while this is above 0.
        energy: How much each violates the weights.
        reached: For each new concept, the one nearest to where the network settles from it.
        distance: The units in which that end state differs from the new concept.
        names: The old concepts, with any that was split, and then the new ones.
        parent: The concept that was split.
    """

    memory: Items
    margin: Float[Array, "steps concepts"]
    energy: Float[Array, "steps concepts"]
    reached: Int[Array, "steps new"]
    distance: Int[Array, "steps new"]
    names: tuple[str, ...] = static()
    parent: str | None = static(default=None)

    @property
    def old(self) -> np.ndarray:
        """The places in `names` of the concepts that were to stay as they are."""
        old = self.names[: -self.reached.shape[-1]]
        return np.array([place for place, name in enumerate(old) if name != self.parent], int)

    def table(self) -> dict[str, list]:
        *_, steps, new = self.reached.shape
        shown = np.unique(np.geomspace(1, steps, 12).round().astype(int) - 1)
        margin, reached, distance = (
            np.asarray(x)[..., shown, :].reshape(-1, x.shape[-1])
            for x in (self.margin, self.reached, self.distance)
        )
        columns: dict[str, list] = {"step": np.resize(shown, len(margin)).tolist()}
        for i, name in enumerate(self.names[-new:]):
            ends = zip(column(reached[:, i], self.names), distance[:, i], strict=True)
            columns[f"{name} settles on"] = [
                f"nearly {end}" if end == name and apart else end for end, apart in ends
            ]
        if self.parent is not None:
            columns[f"{self.parent} margin"] = column(margin[:, self.names.index(self.parent)])
        old = margin[:, self.old]
        weakest = old.min(-1, initial=np.inf).tolist()
        return columns | {"old lost": (old <= 0).sum(-1).tolist(), "weakest old margin": weakest}


def add(
    key: PRNGKeyArray,
    memory: Items,
    items: Mapping[Any, Any],
    *,
    steps: int = 200,
    rate: Scalar = 0.1,
    rehearse: bool = True,
) -> Growth:
    """Make new patterns stable, each with a hidden code of its own.

    Args:
        key: Draws the codes.
        memory: The memory as it is.
        items: The features of each new concept, as for `inference.store`. They may be new too.
        steps: Presentations of the patterns.
        rate: About the share of a pattern's energy that one presentation removes.
        rehearse: Whether the old concepts are shown too, which undoes the harm to them.
    """
    return _grow(key, memory, items, None, 1.0, steps, rate, rehearse)


def split(
    key: PRNGKeyArray,
    memory: Items,
    parent: str,
    children: Mapping[Any, Any],
    *,
    difference: Scalar = 0.25,
    steps: int = 200,
    rate: Scalar = 0.1,
    rehearse: bool = True,
) -> Growth:
    """Differentiate one concept into several. At first each of them settles back on the parent.

    Args:
        key: Draws the changes to the parent's code.
        memory: The memory as it is.
        parent: The concept to split. It is shown no more, and is no item of the new memory.
        children: For each, the features that it has beside the parent's. In a dict, False takes
            one of the parent's away.
        difference: The share of the parent's active hidden units that each child moves elsewhere.
        steps: Presentations of the patterns.
        rate: About the share of a pattern's energy that one presentation removes.
        rehearse: Whether the other old concepts are shown too.
    """
    checks.within("difference", difference, 0, 1)
    return _grow(key, memory, children, str(parent), difference, steps, rate, rehearse)


def learn(
    landscape: Landscape,
    patterns: Array,
    shown: Bool[Array, " patterns"],
    steps: int,
    rate: Scalar,
    observe: Callable[[Landscape], dict[str, Array]] | None = None,
) -> "train.Fit":
    """The delta rule on the patterns that are `shown`, with `observe` before each step."""
    away = (patterns - landscape.mean) * shown[:, None]
    # However many patterns pull the same way, a step must not overshoot.
    longest = jnp.maximum(jnp.square(away).sum(-1).max(), rate * jnp.linalg.norm(away, 2) ** 2)
    loss = Partial(_violation, landscape, None if observe is None else Partial(observe))
    # The loss draws nothing, so the key has no effect.
    done = train.fit(
        jax.random.key(0), landscape.penalties, loss, away,
        optimizer=train.sgd(rate / jnp.maximum(longest, 1e-6)), epochs=steps,
    )  # fmt: skip
    return done._replace(model=dataclasses.replace(landscape, penalties=done.model))


def variant(key: PRNGKeyArray, code: Array, difference: Scalar) -> Int8[Array, " hidden"]:
    """A code with a share of its active units moved to places where it has none."""
    on, draws = code > 0, jax.random.uniform(key, code.shape)
    rank = jnp.argsort(jnp.argsort(draws - on))
    count, moved = on.sum(), jnp.round(difference * on.sum())
    return ((rank >= moved) & (rank < count + moved)).astype(jnp.int8)


def recruit(examples: ArrayLike, vigilance: ArrayLike) -> Bool[Array, " examples"]:
    """The localist way: which rows of 0 and 1, taken in turn, are given a unit of their own.

    One is if it differs from every example that has a unit in more than `vigilance` features.

    Example:
        >>> recruit([[1, 1, 0, 0], [1, 1, 1, 0], [0, 1, 1, 1]], vigilance=1).tolist()
        [True, False, True]
    """
    checks.within("vigilance", vigilance, 0, np.inf)
    return _recruit(states.check_two_valued(examples, True, "examples"), vigilance)


def _grow(
    key: PRNGKeyArray, memory: Items, items: Any, parent: str | None, difference: Any,
    steps: int, rate: Any, rehearse: bool,
) -> Growth:  # fmt: skip
    checks.within("rate", rate, 0, 1)
    items = naming.table("the new concepts", items, check_memory(memory).features)
    new = naming.present("the new concepts", items)
    names = distinct("the old and new concepts", [*check_memory(memory).names, *new])
    _check_room(len(new), len(names) - (parent is not None), memory.landscape.hidden)
    said = list(items.values())
    features = tuple(dict.fromkeys([*memory.features, *(f for each in said for f in each)]))
    has, mentioned = (
        naming.marks("feature", rows, features) for rows in (list(new.values()), said)
    )
    source = None if parent is None else naming.places("concept", [parent], memory.names)[0]
    kept = np.flatnonzero([name != parent for name in names])
    shown = np.isin(np.arange(len(names)), kept if rehearse else kept[-len(new) :])
    landscape, history = _learn_new(
        checks.key(key), memory.landscape, has, mentioned, source, difference, shown, kept, rate,
        steps=checks.count("steps", steps),
    )  # fmt: skip
    grown = Items(landscape, tuple(names[i] for i in kept), features)
    return Growth(grown, **history, names=names, parent=parent)


def _check_room(new: int, items: int, hidden: int) -> None:
    if not new:
        raise InputError("give at least one new concept")
    if 0 < hidden < _LEAST_HIDDEN_PER_ITEM * items:
        raise InputError(
            f"{hidden} hidden units are too few for {items} concepts; "
            f"store the memory with hidden={landscapes.HIDDEN_PER_ITEM * items}"
        )


@compiled
def _learn_new(
    key: PRNGKeyArray, landscape: Landscape, has: Array, mentioned: Array, source: Any,
    difference: Array, shown: Array, kept: Array, rate: Array, *, steps: int,
) -> tuple[Landscape, dict[str, Array]]:  # fmt: skip
    landscape = _widened(landscape, has.shape[1])
    first, visible = landscape.patterns[0 if source is None else source], landscape.visible
    keys, code = jax.random.split(key, len(has)), first[visible:]
    if source is None:
        codes = jax.vmap(jax.random.permutation, (0, None))(keys, code)
    else:
        codes = jax.vmap(variant, (0, None, None))(keys, code, difference)
        has = jnp.where(mentioned, has, first[:visible])
    new = jnp.hstack([has, codes])
    landscape = dataclasses.replace(landscape, patterns=jnp.vstack([landscape.patterns, new]))
    done = learn(landscape, landscape.patterns, shown, steps, rate, Partial(_observe, new))
    history = {name: values for name, values in done.history.items() if name != "loss"}
    return dataclasses.replace(done.model, patterns=landscape.patterns[kept]), history


def _widened(landscape: Landscape, visible: int) -> Landscape:
    """With further visible units, which no item has and no weight reaches."""
    units = visible + landscape.hidden
    old = np.r_[: landscape.visible, visible:units]
    return Landscape(
        jnp.eye(units).at[np.ix_(old, old)].set(landscape.penalties),
        jnp.zeros(units).at[old].set(landscape.mean),
        jnp.zeros((len(landscape.patterns), units), jnp.int8).at[:, old].set(landscape.patterns),
        visible,
    )


def _violation(
    landscape: Landscape, observe: Any, key: PRNGKeyArray, penalties: Array, away: Array
) -> tuple[Array, dict[str, Array]]:
    now = dataclasses.replace(landscape, penalties=lax.stop_gradient(penalties))
    # Through the symmetric part, the gradient is symmetric too.
    errors = dot(away, (penalties + penalties.T) / 2)
    return jnp.square(errors).sum() / 2, {} if observe is None else observe(now)


def _observe(new: Array, landscape: Landscape) -> dict[str, Array]:
    ends = landscapes.settle(landscape, new).state
    return {
        "margin": landscape.margin(landscape.patterns),
        "energy": landscape.energy(landscape.patterns),
        "reached": landscape.nearest(ends)[0],
        "distance": (ends != new).sum(-1),
    }


@jax.jit
def _recruit(examples: Array, vigilance: Array) -> Array:
    def decide(units: Array, place: Array) -> tuple[Array, None]:
        near = (examples != examples[place]).sum(-1) <= vigilance
        return units.at[place].set(~(near & units).any()), None

    return lax.scan(decide, jnp.zeros(len(examples), bool), jnp.arange(len(examples)))[0]
