"""Relations learned from true facts alone, after Rogers and McClelland's living things."""

import itertools

import jax
import numpy as np
import pytest

from jaxdr.networks import relations

KEY = jax.random.key(0)
TYPES = {
    **{"pine": "tree", "oak": "tree", "rose": "flower", "daisy": "flower"},
    **{"robin": "bird", "canary": "bird", "sunfish": "fish", "salmon": "fish"},
    **{"tree": "plant", "flower": "plant", "bird": "animal", "fish": "animal"},
    **{"plant": "living thing", "animal": "living thing"},
}
ITEMS = list(TYPES)[:8]
TRAITS = {
    "living thing": "is living, can grow",
    "plant": "has roots",
    "animal": "can move, has skin",
    "tree": "is big, has bark, has branches",
    "flower": "is pretty, has petals, has leaves",
    "bird": "can fly, has wings, has feathers",
    "fish": "can swim, has scales, has gills",
    "pine": "is green",
    "oak": "has leaves",
    "rose": "is red",
    "daisy": "is yellow",
    "robin": "is red",
    "canary": "is yellow, can sing",
    "sunfish": "is yellow",
    "salmon": "is red",
}


def above(name):
    return [TYPES[name], *above(TYPES[name])] if name in TYPES else []


FACTS = [(item, "ISA", kind) for item in ITEMS for kind in above(item)] + [
    (item, *trait.split())
    for item in ITEMS
    for owner in (item, *above(item))
    for trait in TRAITS[owner].split(", ")
]
MAKERS = {
    "distributed": lambda *args, **options: relations.distributed(KEY, *args, **options),
    "local": relations.local,
}


@pytest.mark.parametrize("make", MAKERS)
def test_taught_facts_come_first_and_false_ones_stay_under_a_half(make):
    net = MAKERS[make](TYPES, FACTS)
    asked = list(itertools.product(ITEMS, ["ISA", "is", "can", "has"], net.names))
    believed = np.asarray(relations.estimate(net, asked).probability)
    taught = np.array([fact in FACTS for fact in asked])
    assert believed[taught].min() > 0.94
    assert believed[~taught].max() < 0.5
    best = relations.complete(net, ("salmon", "ISA", None)).table()["patient"]
    assert set(best) == {"fish", "animal", "living thing"}


def test_types_are_still_inherited_and_a_new_fact_still_spreads_to_relatives():
    types = TYPES | dict.fromkeys(["hop", "eats"])
    later = [("bird", "can", "hop"), ("robin", "eats", "flower"), ("salmon", "can", "sing")]
    net = relations.learn(relations.distributed(KEY, types, FACTS), later)

    def belief(*facts):
        return relations.estimate(net, list(facts)).probability

    assert belief(("canary", "can", "hop"), ("robin", "eats", "daisy")).min() > 0.8
    assert belief(("salmon", "can", "hop"), ("robin", "eats", "oak")).max() < 0.5
    sunfish, oak = belief(("sunfish", "can", "sing"), ("oak", "can", "sing"))
    assert sunfish > oak + 0.03


def test_in_an_open_world_a_list_rules_nothing_out():
    types = {"chimp": "ape", "gorilla": "ape"}
    facts = [("chimp", "likes", "onions"), ("gorilla", "likes", "figs")]
    opened, closed = (
        relations.estimate(
            relations.local(types, facts, closed=closed), ("gorilla", "likes", "onions")
        ).probability
        for closed in (False, True)
    )
    assert opened > 0.5 > closed > 0.25
