"""Chimpanzees, gorillas and onions; inheritance; gating; and regular against arbitrary facts."""

import itertools
from functools import partial
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
import pydantic
from jaxtyping import Array, PRNGKeyArray

from jaxdr.core.names import choose
from jaxdr.data.knowledge import FACTS, TYPES
from jaxdr.lab.trials import Count, study
from jaxdr.networks import naming, relations

APES = ("chimpanzee", "gorilla", "gibbon", "orangutan")
ANIMALS = ("chimpanzee", "gorilla", "dog", "trout")
STAGES = ("at first", "chimpanzees\nlike onions", "gibbons and\norangutans\ndo not")
# An estimate rises or falls if it moves by more than the first, and barely moves below the second.
CLEARLY, BARELY = 0.1, 0.05

# In the report nothing is ruled out until a fact denies it.
_distributed = partial(relations.distributed, closed=False)
_local = partial(relations.local, closed=False)

_TRAITS = {
    ape: [" and ".join(pair) for pair in itertools.combinations(APES, 2) if ape in pair]
    for ape in APES
}
_MODELS: dict[str, Any] = {
    "distributed": lambda key, prior: _distributed(key, TYPES, FACTS, prior=prior),
    "local": lambda key, prior: _local(TYPES, FACTS, spread=0.0, prior=prior),
    "spreading": lambda key, prior: _local(TYPES, FACTS, prior=prior),
    # Each two apes share a trait, and no part of a pattern is common to three.
    "no-common-part": lambda key, prior: _distributed(key, TYPES | _TRAITS, FACTS, prior=prior),
}
_GATES = {"fourth-group": relations.three_way, "pairs-only": relations.pairwise}


def _onions(key: PRNGKeyArray, method: str, prior: float, **_: Any) -> dict[str, Array]:
    asked = [(animal, "likes", "onions") for animal in ANIMALS]
    first = choose("method", method, _MODELS)(key, prior)
    second = relations.learn(first, asked[0])
    quirk, general = (
        relations.learn(second, [(ape, "likes", "onions", liked) for ape in APES[2:]])
        for liked in (False, True)
    )
    estimates = jnp.stack(
        [relations.estimate(n, asked).probability for n in (first, second, quirk)]
    )
    gorilla, trout = estimates[:, 1], estimates[:, 3]
    rise, fall = gorilla[1] - gorilla[0], gorilla[1] - gorilla[2]
    shift = jnp.abs(trout - trout[0]).max()

    def own_share(net: relations.Relations) -> Array:
        evidence = relations.explain(net, asked[0]).evidence
        return evidence[net.parts.index("chimpanzee")] / evidence.sum()

    return {
        "estimate": estimates,
        "rise": rise,
        "rises_then_falls": (rise > CLEARLY) & (fall > CLEARLY),
        "unrelated_shift": shift,
        "unrelated_barely_moves": shift < BARELY,
        "left_above_start": gorilla[2] - gorilla[0],
        "further_rise": relations.estimate(general, asked).probability[1] - gorilla[1],
        "own_share": jnp.stack([own_share(net) for net in (second, quirk, general)]),
    }


def _types(key: PRNGKeyArray, **_: Any) -> dict[str, Array]:
    net = _distributed(key, TYPES | {"bonobo": []}, FACTS)

    def holds(*facts: tuple) -> Array:
        believed = relations.estimate(net, [fact[:3] for fact in facts]).probability > 0.5
        return (believed == np.array([fact[3] for fact in facts])).all()

    def bonobo(start: relations.Relations) -> Array:
        later = relations.learn(start, ("ape", "likes", "onions"))
        return relations.estimate(later, ("bonobo", "likes", "onions")).probability

    adapted = relations.adapt(net, "bonobo", [("bonobo", "has", "fur"), ("bonobo", "can", "climb")])
    house = ("lives in", "a house")
    return {
        "nested": holds(("gorilla", "has", "fur", True), ("gorilla", "has", "gills", False)),
        "exception": holds(("robin", "can", "fly", True), ("penguin", "can", "fly", False))
        & holds(("penguin", "has", "feathers", True), ("canary", "can", "fly", True)),
        "overlapping": holds(("dog", "has", "fur", True), ("dog", *house, True))
        & holds(("goldfish", *house, True), ("wolf", *house, False)),
        "gain_from_adapting": bonobo(adapted) - bonobo(net),
    }


def _gating(key: PRNGKeyArray, method: str, **_: Any) -> dict[str, Array]:
    """In a Latin square every two names occur together once, so pairs say nothing of the third."""
    facts = [(f"a{a}", f"r{r}", f"p{(a + r) % 6}") for a in range(6) for r in range(6)]
    net = _distributed(key, None, facts, gate=choose("method", method, _GATES))
    questions = [(*fact[:role], None, *fact[role + 1 :]) for role in range(3) for fact in facts]
    wanted = naming.places("name", [fact[role] for role in range(3) for fact in facts], net.names)
    answers = relations.complete(net, questions, top=1).answers[:, 0]
    return {"completed": (answers == wanted).reshape(3, -1).mean(-1)}


def _regularity(key: PRNGKeyArray, hidden: int, **_: Any) -> dict[str, Array]:
    """64 animals of 4 types like or dislike 8 foods, by type or at random. Half is taught."""
    net_key, truth_key, order_key = jax.random.split(key, 3)
    types = {f"a{i}": [f"type {i % 4}"] for i in range(64)}
    types |= {name: [] for name in (*(f"f{i}" for i in range(8)), "likes")}
    net = _distributed(net_key, types, hidden=hidden)
    facts = [name for a in range(64) for f in range(8) for name in (f"a{a}", "likes", f"f{f}")]
    triples = jnp.asarray(naming.places("name", facts, net.names).reshape(-1, 3))
    arbitrary = jax.random.rademacher(truth_key, (64, 8))
    taught, unseen = jax.random.permutation(order_key, len(triples)).reshape(2, -1)

    def score(truths: Array) -> tuple[Array, Array]:
        wired = net.wiring.taught(triples[taught], truths[taught], taught >= 0, relations.exact)
        right = wired.evidence(triples) * truths > 0
        return right[taught].mean(), right[unseen].mean()

    both = jnp.stack([jnp.tile(arbitrary[:4], (16, 1)), arbitrary]).reshape(2, -1)
    return dict(zip(("taught_right", "unseen_right"), jax.vmap(score)(both), strict=True))


_PARTS: dict[str, Any] = {
    "onions": _onions,
    "types": _types,
    "gating": _gating,
    "regularity": _regularity,
}


@study(
    axes={"estimate": ("stage", "animal"), "own_share": ("others",), "completed": ("role",)}
    | dict.fromkeys(["taught_right", "unseen_right"], ("facts",)),
    labels={
        "stage": STAGES,
        "animal": ANIMALS,
        "others": ("not known", "dislike them", "like them"),
        "role": ("agent", "relationship", "patient"),
        "facts": ("regular", "arbitrary"),
    },
)
def trial(
    key: PRNGKeyArray,
    part: str = "onions",
    method: str = "distributed",
    prior: Annotated[float, pydantic.Field(ge=0.05, le=0.95)] = 0.2,
    hidden: Count = 16384,
) -> dict[str, Array]:
    """Run one part; each reads only the parameters that it names."""
    return choose("part", part, _PARTS)(key, method=method, prior=prior, hidden=hidden)
