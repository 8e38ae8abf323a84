"""Questions to a network: how likely a fact is, what completes it, and where the knowledge lies."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.special import logit
from jaxtyping import Array, Float, Int

from jaxdr._batching import batched
from jaxdr.core import InputError, checks, dot, pytree, static
from jaxdr.core.printing import Tabular, column, named
from jaxdr.networks import naming
from jaxdr.networks.relations.lexicon import ROLES, read_triples
from jaxdr.networks.relations.wiring import Relations, Wiring, check_network


@pytree
class Estimates(Tabular):
    """Facts, as places in `names`, and the network's estimate that each is true."""

    triples: Int[np.ndarray | Array, "... 3"]
    probability: Float[Array, "..."]
    names: tuple[str, ...] = static()

    def table(self) -> dict[str, list]:
        triples = np.asarray(self.triples)
        columns = {role: column(triples[..., i], self.names) for i, role in enumerate(ROLES)}
        return columns | {"probability": column(self.probability)}


@pytree
class Completions(Estimates):
    """The likeliest facts for each question, best first. `answers` are the names filled in."""

    answers: Int[Array, "... top"] = dataclasses.field(kw_only=True)

    @property
    def name(self) -> Any:
        """The best answer; for a batch, a list."""
        return named(np.asarray(self.answers)[..., 0], self.names)


@pytree
class Explanation(Tabular):
    """What each part of a pattern adds to the log odds of a fact. It is 0 for parts not had."""

    evidence: Float[Array, " parts"]
    parts: tuple[str, ...] = static()

    def table(self) -> dict[str, list]:
        evidence = np.asarray(self.evidence)
        had = np.nonzero(evidence)
        return {"part": column(had[-1], self.parts), "evidence": column(evidence[had])}


def estimate(net: Relations, facts: Any) -> Estimates:
    """The probability of a tuple (agent, relationship, patient), or of each in a list."""
    triples = read_triples(facts, check_network(net).names, blanks=0)
    return Estimates(triples, _estimate(triples, net.wiring, net.prior, at_once=256), net.names)


def complete(net: Relations, questions: Any, *, top: int = 3) -> Completions:
    """Fill in the one role that is None, in a tuple or in each of a list.

    The two modules that are given drive the third through the fourth group, and every name is
    scored by how well its pattern agrees. An answer near `net.prior` means that none is known.
    """
    triples = read_triples(questions, check_network(net).names, blanks=1)
    top = min(checks.count("top", top), len(net.names))
    filled, probability, answers = _complete(triples, net.wiring, net.prior, top=top, at_once=256)
    return Completions(filled, probability, net.names, answers=answers)


def explain(net: Relations, fact: Any, role: str = "agent") -> Explanation:
    """Share the evidence for a fact among the parts of the pattern in one role."""
    triple = read_triples(fact, check_network(net).names, blanks=0)
    if triple.ndim != 1:
        raise InputError("explain takes one fact")
    (place,) = naming.places("role", [role], ROLES)
    return Explanation(_explain(net.wiring, triple, place), net.parts)


@batched
def _estimate(triples: Array, wiring: Wiring, prior: Array) -> Array:
    return jax.nn.sigmoid(logit(prior) + wiring.evidence(triples))


@batched
def _complete(triples: Array, wiring: Wiring, prior: Array, *, top: int) -> tuple:
    base, parts = wiring.by_part(triples)
    evidence, answers = lax.top_k(base[:, None] + dot(parts, wiring.shares.T), top)
    filled = jnp.where(triples[:, None] < 0, answers[..., None], triples[:, None])
    return filled, jax.nn.sigmoid(logit(prior) + evidence), answers


@jax.jit
def _explain(wiring: Wiring, triple: Array, role: Array) -> Array:
    return wiring.by_part(triple.at[role].set(-1)[None])[1][0] * wiring.shares[triple[role]]
