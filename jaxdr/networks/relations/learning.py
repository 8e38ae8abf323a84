"""Learning facts: by changing the weights, or by changing the pattern of a name."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logit
from jaxtyping import Array, PRNGKeyArray

from jaxdr import train
from jaxdr.core import checks
from jaxdr.core.errors import InputError
from jaxdr.core.linalg import dot
from jaxdr.memory.interface import as_pytree, pytree, static
from jaxdr.networks import naming
from jaxdr.networks.relations import closure
from jaxdr.networks.relations.lexicon import Fact, read_facts, read_triples
from jaxdr.networks.relations.networks import (
    LEAST_HIDDEN_PER_FACT,
    MAX_HIDDEN,
    Network,
    check_network,
)
from jaxdr.networks.relations.wiring import Modules, Rule, Triples, Wiring, exact

MAX_FACTS = MAX_HIDDEN // LEAST_HIDDEN_PER_FACT
CONFIDENCE = 0.95
"""The estimate that a true fact is taught to have. A false one is taught 1 less this."""


@pytree
class Gradual:
    """The delta rule itself: in each epoch every fact moves the weights of its active units.

    Attributes:
        epochs: Passes over the facts.
        rate: The step, as a share of the longest that does not overshoot.
    """

    epochs: int = static(default=100)
    rate: Any = 1.0

    def check(self) -> None:
        """Refuse settings that make no sense."""
        checks.count("epochs", self.epochs)
        checks.within("rate", self.rate, 0, 1)

    def __call__(self, overlaps: Array, errors: Array) -> Array:
        optimizer = train.sgd(self.rate / jnp.maximum(jnp.linalg.norm(overlaps, 2), 1e-6))
        # The loss draws nothing, so the key has no effect.
        return train.fit(
            jax.random.key(0), jnp.zeros_like(errors), _potential, (overlaps, errors),
            optimizer=optimizer, epochs=self.epochs,
        ).model  # fmt: skip


def learn(net: Network, facts: Any, *, rehearse: bool = True, rule: Rule = exact) -> Network:
    """Change the weights until the facts hold.

    Args:
        net: The network, which is left as it is.
        facts: A tuple (agent, relationship, patient), or a list or array of them. A fourth entry
            gives the truth: True, False or a probability. Or a dict from tuples to truths.
        rehearse: Whether earlier facts are taught again, so that they still hold. A fact that is
            given anew takes its new truth.
        rule: `exact`, or `Gradual(epochs)`.
    """
    new, old = read_facts(facts), dict(check_network(net).taught)
    if not new:
        return net
    every = old | new
    if len(every) > (net.room or MAX_FACTS):
        larger = f"; make the network with hidden={LEAST_HIDDEN_PER_FACT * len(every)} or more"
        raise InputError(
            f"the network holds {net.room or MAX_FACTS:,} facts, not {len(every):,}"
            + (larger if len(every) <= MAX_FACTS else "")
        )
    lesson = _lesson(every if rehearse else new, net.names)
    wired = _learn(
        net.wiring, net.prior, net.lineage, *lesson, as_pytree("rule", rule), bool(rehearse)
    )
    return dataclasses.replace(net, wiring=wired, taught=tuple(every.items()))


def adapt(net: Network, name: str, facts: Any, *, rule: Rule = exact) -> Network:
    """Leave the weights alone, and change the pattern of one name until the facts hold.

    The name comes to share the parts for which the weights already say these things, and so shares
    in what is learned of them later. Facts that hold for no other name belong in `learn`.
    """
    if not isinstance(check_network(net).wiring, Modules):
        raise InputError("a local network has no patterns to adapt")
    (place,) = naming.places("name", [name], net.names)
    triples, truths, used = _lesson(read_facts(facts), net.names)
    if not used.any() or ((triples[used] == place).sum(-1) != 1).any():
        raise InputError(f"give one or more facts, each of which names {name!r} once")
    wired = _adapt(net.wiring, net.prior, place, triples, truths, used, as_pytree("rule", rule))
    return dataclasses.replace(net, wiring=wired)


def wanted(truths: Array, prior: Array) -> Array:
    """The evidence that takes an estimate from the prior to the truth."""
    return logit(jnp.clip(truths, 1 - CONFIDENCE, CONFIDENCE)) - logit(prior)


def _lesson(facts: dict[Fact, float], names: tuple[str, ...]) -> tuple[Any, Any, Any]:
    """Triples, truths and a mask, padded so that most numbers of facts share a program."""
    count = len(facts)
    step = max(16, 2 ** (count.bit_length() - 2))
    spare = -count % step
    triples = np.pad(read_triples(list(facts), names, 0), ((0, spare), (0, 0)))
    truths = np.pad(np.array(list(facts.values()), np.float32), (0, spare))
    return triples, truths, np.arange(count + spare) < count


@jax.jit(static_argnums=7)
def _learn(
    wiring: Wiring, prior: Array, lineage: Array | None, triples: Triples, truths: Array,
    used: Array, rule: Rule, rehearse: bool,
) -> Wiring:  # fmt: skip
    lesson = triples, wanted(truths, prior), used
    if rehearse:
        wiring = wiring.rehearsing()
        if lineage is not None:
            wiring = closure.close(wiring, lineage, prior, *lesson)
    return wiring.taught(*lesson, rule)


@jax.jit
def _adapt(
    wiring: Modules, prior: Array, place: Array, triples: Triples, truths: Array, used: Array,
    rule: Rule,
) -> Modules:  # fmt: skip
    slopes = wiring.by_part(jnp.where(triples == place, -1, triples))[1] * used[:, None]
    errors = (wanted(truths, prior) - wiring.evidence(triples)) * used
    change = dot(rule(dot(slopes, slopes.T), errors), slopes)
    return dataclasses.replace(wiring, shares=wiring.shares.at[place].add(change))


def _potential(key: PRNGKeyArray, amounts: Array, lesson: tuple[Array, Array]) -> Array:
    """Its slope is the error of each fact, after each has added its amount to the weights."""
    overlaps, errors = lesson
    return dot(amounts, dot(overlaps, amounts) / 2 - errors)
