"""A network of relations, and the arrays of its two kinds, which turn three names into log odds."""

import abc
import dataclasses
from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, Int8, PRNGKeyArray

from jaxdr.core import checks, dot, noise, pytree, static
from jaxdr.core.printing import Tabular
from jaxdr.networks import naming
from jaxdr.networks.relations.lexicon import ROLES, Fact

Triples = Int[Array, "triples 3"]
Gate = Callable[[Array, Array, Array], Array]
Rule = Callable[[Float[Array, "facts facts"], Float[Array, " facts"]], Float[Array, " facts"]]

# Where facts cannot all hold, this share of the diagonal makes the solution a least-squares one.
_RIDGE = 1e-4


def exact(overlaps: Array, errors: Array) -> Array:
    """Where the delta rule ends: the least change of the weights that removes every error."""
    diagonal = jnp.diagonal(overlaps)
    return jnp.linalg.solve(overlaps + jnp.diag(_RIDGE * diagonal + (diagonal == 0)), errors)


def three_way(agent: Array, relationship: Array, patient: Array) -> Array:
    """A fourth group whose units multiply their inputs, so the relationship gates the others."""
    return agent * relationship * patient


def pairwise(agent: Array, relationship: Array, patient: Array) -> Array:
    """Connections between two modules at a time, as there are without a fourth group."""
    pairs = [agent * relationship, relationship * patient, patient * agent]
    kind = jnp.arange(agent.shape[-1]) % 3
    return jnp.select([kind == 0, kind == 1, kind == 2], pairs)


@pytree
class Wiring(abc.ABC):
    """Evidence is linear in the weights, and in the pattern that any one role holds.

    Attributes:
        shares: How much of each part each name has.
        weights: What has been learned.
    """

    shares: Float[Array, "names parts"]
    weights: Float[Array, " weights"]

    @abc.abstractmethod
    def activity(self, triples: Triples) -> Float[Array, "triples weights"]:
        """What each weight is multiplied by."""

    @abc.abstractmethod
    def by_part(self, triples: Triples) -> tuple[Array, Float[Array, "triples parts"]]:
        """The evidence with one role left empty, as -1, and what each part there would add."""

    @abc.abstractmethod
    def taught(self, triples: Triples, wanted: Array, used: Bool[Array, "..."], rule: Rule) -> Self:
        """With weights that give the `wanted` evidence for the triples that are `used`."""

    @abc.abstractmethod
    def overlaps(self) -> Float[Array, "names names"]:
        """How much of what is stored with one name reaches another, crosstalk apart."""

    @abc.abstractmethod
    def closed(self, triples: Triples, patients: Float[Array, "triples names"]) -> Self:
        """With these blends of patients stored for the triples' pairs, in place of the last."""

    def rehearsing(self) -> Self:
        """The wiring to start from when every earlier fact is taught again."""
        return self

    def evidence(self, triples: Triples) -> Float[Array, " triples"]:
        """How far learning has moved the log odds of each triple."""
        return dot(self.activity(triples), self.weights)


@pytree
class Modules(Wiring):
    """Three modules and a fourth group, whose units read one random unit in each of their groups.

    Attributes:
        subpatterns: The ±1 of each part, on its group of units.
        groups: That group.
        inputs: What each part gives each unit of the fourth group, from each module.
        closure: The part of the weights that `closed` gave.
        gate: How such a unit combines its three inputs.
    """

    subpatterns: Int8[Array, "parts size"]
    groups: Int[Array, " parts"]
    inputs: Int8[Array, "3 parts weights"]
    closure: Float[Array, " weights"]
    gate: Gate = static()

    def activity(self, triples: Triples) -> Array:
        return self._gated(self._received(triples))

    def by_part(self, triples: Triples) -> tuple[Array, Array]:
        empty = (triples < 0).T[..., None]
        received = jnp.where(empty, 0, self._received(triples))
        base, back = jax.vjp(lambda x: (self._gated(x) * self.weights).sum(-1), received)
        (fields,) = back(jnp.ones_like(base))
        return base, dot(fields * empty, self.inputs.mT).sum(0)

    def taught(self, triples: Triples, wanted: Array, used: Array, rule: Rule) -> Self:
        activity = self.activity(triples) * used[:, None]
        amounts = rule(dot(activity, activity.T), (wanted - dot(activity, self.weights)) * used)
        return dataclasses.replace(self, weights=self.weights + dot(amounts, activity))

    def overlaps(self) -> Array:
        return dot(self.shares, self.shares.T)

    def closed(self, triples: Triples, patients: Array) -> Self:
        by_pair, by_name = self.factors(triples)
        closure = (by_pair * dot(patients, by_name)).sum(0)
        weights = self.weights - self.closure + closure
        return dataclasses.replace(self, weights=weights, closure=closure)

    def factors(self, triples: Triples) -> tuple[Array, Array]:
        """Under `three_way`, activity is a row for the triple's pair times one for the patient."""
        agent, relationship, _ = self._received(triples)
        return self._gated((agent, relationship, 1)), dot(self.shares, self.inputs[2])

    def _received(self, triples: Triples) -> Float[Array, "3 triples weights"]:
        if len(self.shares) < len(triples):
            return dot(self.shares, self.inputs)[jnp.arange(3)[:, None], triples.T]
        return dot(self.shares[triples.T], self.inputs)

    def _gated(self, received: Any) -> Array:
        return self.gate(*received) / len(self.weights) ** 0.5


@pytree
class Spreading(Wiring):
    """A unit for each name, and a connection for each fact among the three units that it names.

    A part is a unit, and `shares` is the activation that spreads to it from a name.

    Attributes:
        pairs: The agent and the relationship of each connection.
        patients: How much of each patient it has: for a taught fact, all of one.
    """

    pairs: Int[Array, "weights 2"]
    patients: Float[Array, "weights names"]

    def activity(self, triples: Triples) -> Array:
        return self._reaching(triples).prod(0)

    def by_part(self, triples: Triples) -> tuple[Array, Array]:
        empty = (triples < 0).T[..., None]
        passed = jnp.where(empty, 1, self._reaching(triples)).prod(0) * self.weights
        ends = jnp.vstack([jax.nn.one_hot(self.pairs.T, len(self.shares)), self.patients[None]])
        return jnp.zeros(len(triples)), dot(passed * empty, ends).sum(0)

    def taught(self, triples: Triples, wanted: Array, used: Array, rule: Rule) -> Self:
        among = self.shares[triples.T[:, :, None], triples.T[:, None]].prod(0)
        weights = rule(among * jnp.outer(used, used), (wanted - self.evidence(triples)) * used)
        return self._with(triples, jax.nn.one_hot(triples[:, 2], len(self.shares)), weights)

    def overlaps(self) -> Array:
        return self.shares

    def closed(self, triples: Triples, patients: Array) -> Self:
        return self._with(triples, patients, jnp.ones(len(triples), jnp.float32))

    def rehearsing(self) -> Self:
        return type(self)(self.shares, self.weights[:0], self.pairs[:0], self.patients[:0])

    def _with(self, triples: Triples, patients: Array, weights: Array) -> Self:
        old, new = (self.weights, self.pairs, self.patients), (weights, triples[:, :2], patients)
        return type(self)(self.shares, *map(jnp.concatenate, zip(old, new, strict=True)))

    def _reaching(self, triples: Triples) -> Float[Array, "3 triples weights"]:
        pairs = self.shares[triples.T[:2, :, None], self.pairs.T[:, None]]
        return jnp.vstack([pairs, dot(self.shares[triples[:, 2]], self.patients.T)[None]])


@jax.jit(static_argnames=("size", "hidden", "gate"))
def modules(
    key: PRNGKeyArray, shares: Array, groups: Array, *, size: int, hidden: int, gate: Gate
) -> Modules:
    """Draw the sub-patterns and the fourth group's connections. The weights start at 0."""
    pattern_key, seed_key = jax.random.split(key)
    subpatterns = jax.random.rademacher(pattern_key, (len(groups), size), jnp.int8)

    def received(seed: Array, subpattern: Array, group: Array) -> Array:
        draws = noise.words(noise.fold(seed, group), hidden)
        read = subpattern.at[(draws >> 1) % size].get(mode="promise_in_bounds")
        return jnp.where(draws & 1, read, -read)

    from_module = jax.vmap(received, (None, 0, 0))
    seeds = noise.seeds(seed_key, jnp.arange(3))
    inputs = jax.vmap(from_module, (0, None, None))(seeds, subpatterns, groups)
    blank = jnp.zeros(hidden, jnp.float32)
    return Modules(shares, blank, subpatterns, groups, inputs, blank, gate)


@jax.jit
def spreading(links: Array, spread: Array) -> Spreading:
    """Let activation run up and down the links until it is steady: Σ (spread · links)ⁿ."""
    both = (links | links.T).astype(jnp.float32)
    degree = jnp.maximum(both.sum(-1), 1)
    steady = jnp.linalg.inv(
        jnp.eye(len(both)) - spread * both / jnp.sqrt(jnp.outer(degree, degree))
    )
    own = jnp.sqrt(jnp.diagonal(steady))
    blank = jnp.zeros(0, jnp.float32), jnp.zeros((0, 2), jnp.int32), steady[:0]
    return Spreading(steady / jnp.outer(own, own), *blank)


@pytree
class Relations(Tabular):
    """Made by `distributed` or `local`. It prints as the facts that it was taught.

    Attributes:
        wiring: The arrays.
        prior: The estimate for a fact about which nothing is known.
        lineage: Which names are types of which, or None in an open world.
        names: Instances, types and relationships alike.
        parts: What their patterns consist of.
        taught: The facts with their truths, kept for rehearsal. Answers never read them.
        room: The most facts that the default size of the fourth group holds well.
    """

    wiring: Wiring
    prior: Float[Array, ""]
    lineage: Bool[Array | np.ndarray, "names names"] | None
    names: tuple[str, ...] = static()
    parts: tuple[str, ...] = static()
    taught: tuple[tuple[Fact, float], ...] = static(default=())
    room: int | None = static(default=None)

    def pattern(self, name: str) -> Float[Array, "..."]:
        """The activity of a module that holds a name. In a local network, that of every unit."""
        (place,) = naming.places("name", [name], check_network(self).names)
        wired = self.wiring
        if not isinstance(wired, Modules):
            return wired.shares[place]
        parts = wired.shares[place][:, None] * wired.subpatterns
        return jax.ops.segment_sum(parts, wired.groups, int(jnp.max(wired.groups)) + 1)

    def table(self) -> dict[str, list]:
        columns = {role: [fact[i] for fact, _ in self.taught] for i, role in enumerate(ROLES)}
        return {**columns, "truth": [truth for _, truth in self.taught]}


def check_network(net: Any) -> Relations:
    """Accept one."""
    return checks.made(
        "net", net, Relations, "relations.distributed or local", lambda x: x.wiring.weights
    )
