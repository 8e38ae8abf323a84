"""A network of relations with its names: distributed, or local for contrast."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jaxdr.core import checks
from jaxdr.core.errors import InputError
from jaxdr.memory.interface import pytree, static
from jaxdr.networks import naming, relations
from jaxdr.networks.printing import Tabular
from jaxdr.networks.relations import wiring
from jaxdr.networks.relations.lexicon import ROLES, Fact, lexicon, read_facts
from jaxdr.networks.relations.wiring import Gate, Modules, Wiring

MAX_HIDDEN = 2**16
MAX_CONNECTIONS = 2**27
# With fewer units in the fourth group for each fact, crosstalk outranks facts that were taught.
LEAST_HIDDEN_PER_FACT = 32


@pytree
class Network(Tabular):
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


def distributed(
    key: PRNGKeyArray,
    types: Any = None,
    facts: Any = (),
    *,
    vectors: Any = None,
    prior: Any = 0.2,
    size: int = 1024,
    hidden: int | None = None,
    gate: Gate = wiring.three_way,
    closed: bool = True,
) -> Network:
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
        >>> types = {"chimp": "ape", "gorilla": "ape"}
        >>> net = distributed(jax.random.key(0), types, [("ape", "likes", "figs")])
        >>> relations.complete(net, ("gorilla", "likes", None)).name
        'figs'
    """
    known = read_facts(facts)
    words, room = lexicon(types, vectors, known), None
    if hidden is None:
        hidden = min(max(2**14, 64 << (len(known) - 1).bit_length()), MAX_HIDDEN)
        room = hidden // LEAST_HIDDEN_PER_FACT
    if not callable(gate):
        raise InputError(f"gate must be relations.three_way or pairwise, not {gate!r}")
    if checks.count("hidden", hidden, 1, MAX_HIDDEN) * len(words.parts) > MAX_CONNECTIONS:
        raise InputError(
            f"{len(words.parts):,} names times {hidden:,} hidden units is past the limit of "
            f"{MAX_CONNECTIONS:,}"
        )
    wired = wiring.modules(
        checks.key(key), words.shares, words.groups(), size=checks.count("size", size, 1, 2**16),
        hidden=hidden, gate=gate,
    )  # fmt: skip
    lineage = words.lineage if closed and gate is wiring.three_way else None
    net = Network(wired, _prior(prior), lineage, words.names, words.parts, room=room)
    return relations.learn(net, known)


def local(
    types: Any = None, facts: Any = (), *, spread: Any = 0.9, prior: Any = 0.2, closed: bool = True
) -> Network:
    """One unit for each name, with a connection for each fact and a link to each of its types.

    Activation spreads along the links, keeping the share `spread` at each step. At 0 nothing
    generalizes. The other arguments are those of `distributed`.

    References:
        Collins and Loftus (1975), A spreading-activation theory of semantic processing.
    """
    checks.within("spread", spread, 0, 0.99)
    known = read_facts(facts)
    words = lexicon(types, None, known)
    wired = wiring.spreading(words.links, spread)
    lineage = words.lineage if closed else None
    return relations.learn(Network(wired, _prior(prior), lineage, words.names, words.parts), known)


def check_network(net: Any) -> Network:
    """Accept one network."""
    if not isinstance(net, Network):
        raise InputError(f"net must come from relations.distributed or local, not {type(net)}")
    if net.wiring.weights.ndim != 1:
        raise InputError("net is a batch of networks; map over it with jax.vmap")
    return net


def _prior(prior: Any) -> Array:
    checks.within("prior", prior, 0.05, 0.95)
    return jnp.asarray(prior, jnp.float32)
