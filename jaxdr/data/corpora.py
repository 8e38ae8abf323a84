"""The small languages on which RAAMs were first studied."""

import itertools

from jaxdr.data.grammars import Grammar
from jaxdr.networks.raam.forest import Tree

TARZAN = Grammar.parse("""
    S -> ANIMATE flee AGGRESSIVE | AGGRESSIVE kill ANIMATE | AGGRESSIVE chase ANIMATE
    S -> ANIMATE squish SQUISHABLE | ANIMATE eat EDIBLE | ANIMATE smell EDIBLE
    S -> ANIMATE see ANIMATE | ANIMATE smell ANIMATE | ANIMATE see
    S -> MOBILE move | REAL exist | SWINGER swing | HUNTER hunt | AGGRESSIVE hunt
    AGGRESSIVE -> cheetah | rhino | bigfoot | junglebeast
    HUMAN -> tarzan | jane | boy
    ANIMATE -> AGGRESSIVE | HUMAN | chimp
    SQUISHABLE -> banana | berries
    EDIBLE -> SQUISHABLE | coconut | meat
    THING -> jeep | tree | rock
    MOBILE -> ANIMATE | jeep
    REAL -> cheetah | rhino | HUMAN | chimp | EDIBLE | THING
    SWINGER -> tarzan | chimp
    HUNTER -> jane
    NOUN -> ANIMATE | EDIBLE | THING
    VERB -> flee | kill | chase | squish | eat | see | smell | move | exist | swing | hunt
""")
"""A reconstruction of Blank, Meeden and Marshall's grammar: 15 nouns, 11 verbs, 341 sentences."""

PHRASES = Grammar.parse("""
    S -> NP VP | NP V
    NP -> D AP | D N | NP PP
    VP -> V NP | V PP
    PP -> P NP
    AP -> A AP | A N
""")
"""A recursive grammar over five parts of speech, whose phrases include `POLLACK_TREES`."""

POLLACK_TREES = (
    "(D (A (A (A N))))",
    "((D N) (P (D N)))",
    "(V (D N))",
    "(P (D (A N)))",
    "((D N) V)",
    "((D N) (V (D (A N))))",
    "((D (A N)) (V (P (D N))))",
)
"""The seven training trees attributed to Pollack (1990); not checked against the paper."""


def chase_and_flee() -> list[tuple[str, str]]:
    """The 32 pairs of Tarzan sentences "X chase Y" and "Y flee X"."""
    pairs = itertools.product(TARZAN.members("AGGRESSIVE"), TARZAN.members("ANIMATE"))
    return [(f"{x} chase {y}", f"{y} flee {x}") for x, y in pairs]


def active_and_passive() -> list[tuple[Tree, Tree]]:
    """125 pairs of trees (X verb Y) and (Y (is verb) (by X)), in the manner of Chalmers (1990)."""
    nouns = ("tarzan", "jane", "boy", "chimp", "cheetah")
    verbs = ("see", "smell", "chase", "flee", "hunt")
    return [
        ((x, verb, y), (y, ("is", verb), ("by", x)))
        for x, verb, y in itertools.product(nouns, verbs, nouns)
    ]
