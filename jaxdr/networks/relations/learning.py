"""Making a network, and teaching it facts: by changing the weights, or the pattern of a name."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logit
from jaxtyping import Array, PRNGKeyArray

from jaxdr import train
from jaxdr.core import ArrayLike, InputError, Scalar, bounded, checks, dot, pytree, static
from jaxdr.core.gradients import no_gradient
from jaxdr.core.pytrees import traceable
from jaxdr.core.variants import Variants
from jaxdr.networks import naming
from jaxdr.networks.relations import closure
from jaxdr.networks.relations.lexicon import Fact, lexicon, read_facts, read_triples
from jaxdr.networks.relations.wiring import (
    Gate,
    Modules,
    Relations,
    Rule,
    Triples,
    Wiring,
    check_network,
    exact,
    modules,
    pairwise,
    spreading,
    three_way,
)

MAX_HIDDEN = 2**16
MAX_CONNECTIONS = 2**27
# With fewer units in the fourth group for each fact, crosstalk outranks facts that were taught.
LEAST_HIDDEN_PER_FACT = 32

MAX_FACTS = MAX_HIDDEN // LEAST_HIDDEN_PER_FACT
CONFIDENCE = 0.95
"""The estimate that a true fact is taught to have. A false one is taught 1 less this."""


def distributed(
    key: PRNGKeyArray,
    types: Any = None,
    facts: Any = (),
    *,
    vectors: Mapping[str, ArrayLike] | None = None,
    prior: Scalar = 0.2,
    size: int = 1024,
    hidden: int | None = None,
    gate: Gate | str = three_way,
    closed: bool = True,
) -> Relations:
    """Agent, relationship and patient modules, joined by a fourth group.

    A name's pattern is a sub-pattern of its own beside those of all its types. So what is learned
    of a type holds for its instances, and what is learned of one instance partly for the others.

    Args:
        key: Draws the patterns and the connections.
        types: A dict from each name to the types or features that it has. They may have types
            in turn. A name that will first be met in `learn` needs an entry, if only an empty one.
        facts: What to learn at once, as for `learn`.
        vectors: A dict from names to vectors of your own. Their directions set the similarity.
        prior: The estimate for a fact about which nothing is known.
        size: The units of a sub-pattern. Unrelated ones overlap by about 1 / √size.
        hidden: The units of the fourth group; by default 64 or more for each fact, from 16,384 to
            65,536.
        gate: `three_way`, or `pairwise` for a network without a fourth group.
        closed: Whether the patients taught for an agent and a relationship are taken to be all that
            they have, but for those that follow from the types. It needs `three_way`.

    Example:
        >>> from jaxdr.networks import relations
        >>> types = {"chimp": "ape", "gorilla": "ape"}
        >>> net = distributed(key, types, [("ape", "likes", "figs")])
        >>> relations.complete(net, ("gorilla", "likes", None)).name
        'figs'
    """
    known = read_facts(facts)
    words, room = lexicon(types, vectors, known), None
    if hidden is None:
        hidden = min(max(2**14, 64 << (len(known) - 1).bit_length()), MAX_HIDDEN)
        room = hidden // LEAST_HIDDEN_PER_FACT
    gate = GATES.resolve(gate)
    if checks.count("hidden", hidden, 1, MAX_HIDDEN) * len(words.parts) > MAX_CONNECTIONS:
        raise InputError(
            f"{len(words.parts):,} names times {hidden:,} hidden units is past the limit of "
            f"{MAX_CONNECTIONS:,}"
        )
    wired = modules(
        checks.key(key), words.shares, words.groups(), size=checks.count("size", size, 1, 2**16),
        hidden=hidden, gate=gate,
    )  # fmt: skip
    lineage = words.lineage if closed and gate is three_way else None
    net = Relations(wired, _prior(prior), lineage, words.names, words.parts, room=room)
    return learn(net, known)


def local(
    types: Any = None,
    facts: Any = (),
    *,
    spread: Scalar = 0.9,
    prior: Scalar = 0.2,
    closed: bool = True,
) -> Relations:
    """One unit for each name, with a connection for each fact and a link to each of its types.

    Activation spreads along the links, keeping the share `spread` at each step. At 0 nothing
    generalizes. The other arguments are those of `distributed`.

    References:
        Collins and Loftus (1975), A spreading-activation theory of semantic processing.
    """
    checks.within("spread", spread, 0, 0.99)
    known = read_facts(facts)
    words = lexicon(types, None, known)
    wired = spreading(words.links, spread)
    lineage = words.lineage if closed else None
    return learn(Relations(wired, _prior(prior), lineage, words.names, words.parts), known)


@pytree
class Gradual:
    """The delta rule itself: in each epoch every fact moves the weights of its active units.

    Attributes:
        epochs: Passes over the facts.
        rate: The step, as a share of the longest that does not overshoot.
    """

    epochs: int = static(default=100, least=1)
    rate: float = bounded(1.0, 0, 1)

    def __call__(self, overlaps: Array, errors: Array) -> Array:
        optimizer = train.sgd(self.rate / jnp.maximum(jnp.linalg.norm(overlaps, 2), 1e-6))
        # The loss draws nothing, so the key has no effect.
        return train.fit(
            jax.random.key(0), jnp.zeros_like(errors), _potential, (overlaps, errors),
            optimizer=optimizer, epochs=self.epochs,
        ).model  # fmt: skip


RULES = Variants[Rule]("rule", {"exact": exact, "gradual": Gradual()})
GATES = Variants[Gate]("gate", {"three-way": three_way, "pairwise": pairwise})


@no_gradient("minimize a loss on relations.estimate with train.fit")
def learn(
    net: Relations, facts: Any, *, rehearse: bool = True, rule: Rule | str = exact
) -> Relations:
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
        net.wiring,
        net.prior,
        net.lineage,
        *lesson,
        traceable("rule", RULES.resolve(rule)),
        bool(rehearse),
    )
    return dataclasses.replace(net, wiring=wired, taught=tuple(every.items()))


def adapt(net: Relations, name: str, facts: Any, *, rule: Rule | str = exact) -> Relations:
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
    wired = _adapt(
        net.wiring, net.prior, place, triples, truths, used, traceable("rule", RULES.resolve(rule))
    )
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
    gradients = wiring.by_part(jnp.where(triples == place, -1, triples))[1] * used[:, None]
    errors = (wanted(truths, prior) - wiring.evidence(triples)) * used
    change = dot(rule(dot(gradients, gradients.T), errors), gradients)
    return dataclasses.replace(wiring, shares=wiring.shares.at[place].add(change))


def _potential(key: PRNGKeyArray, amounts: Array, lesson: tuple[Array, Array]) -> Array:
    """Its gradient is the error of each fact, after each has added its amount to the weights."""
    overlaps, errors = lesson
    return dot(amounts, dot(overlaps, amounts) / 2 - errors)


def _prior(prior: Any) -> Array:
    checks.within("prior", prior, 0.05, 0.95)
    return jnp.asarray(prior, jnp.float32)
