"""What small networks can do with RAAM codes without decoding them."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import xarray as xr
from jaxtyping import Array, PRNGKeyArray
from matplotlib.figure import Figure

from jaxdr import plot
from jaxdr.core.names import choose
from jaxdr.data import corpora
from jaxdr.lab.studies import _raam, _tarzan
from jaxdr.lab.studies._raam import SENTENCES
from jaxdr.lab.trials import Count, study
from jaxdr.networks import raam

# Trains a RAAM on some data, with so many hidden units.
Learn = Callable[[Any, int], raam.RAAM]
Scores = dict[str, Array]

AGGRESSIVE, HUMAN = (_raam.is_a(kind)[SENTENCES.symbols].any(1) for kind in ("AGGRESSIVE", "HUMAN"))
REFLEXIVE = SENTENCES.symbols[:, 0] == SENTENCES.symbols[:, 2]
PUBLISHED = {
    "known": {"aggressive": 0.88, "aggressive-and-human": 0.84, "parallel": 0.81, "chase-flee": 1},
    "new": {"aggressive": 0.85, "aggressive-and-human": 0.85, "chase-flee": 0.75},
}


def _scores(right: Array, taught: int, known: int) -> Scores:
    """Split by what was seen: by both networks, by the RAAM alone, by neither."""
    parts = jnp.split(right, [taught, taught + known])
    return {n: part.mean() for n, part in zip(("taught", "known", "new"), parts, strict=True)}


def _detect(key: PRNGKeyArray, codes: Array, labels: Array, taught: int, known: int) -> Scores:
    detector = raam.train_detector(key, codes[:taught], labels[:taught])
    right = detector(codes) == labels
    baseline = raam.commoner_class(labels[:taught], labels[taught:]).mean()
    gain = right[taught:].mean() - baseline
    return _scores(right, taught, known) | {"commoner_class": baseline, "gain": gain}


def _feature(feature: np.ndarray, keys: PRNGKeyArray, learn: Learn) -> Scores:
    order = jax.random.permutation(keys[0], len(SENTENCES))[:200]
    codes = raam.encode(learn(SENTENCES[order[:100]], 30), SENTENCES[order])
    return _detect(keys[1], codes, jnp.asarray(feature)[order], 50, 50)


def _reflexive(keys: PRNGKeyArray, learn: Learn) -> Scores:
    """All 28 reflexive sentences and 40 others; the detector sees half of each."""
    others = ~REFLEXIVE & (SENTENCES.symbols[:, 2] >= 0)
    same, other = _raam.draw_from(keys[0], REFLEXIVE), _raam.draw_from(keys[2], others)
    order = jnp.concatenate([same[:14], other[:20], same[14:], other[20:40]])
    codes = raam.encode(learn(SENTENCES[order], 15), SENTENCES[order])
    scores = _detect(keys[1], codes, jnp.asarray(REFLEXIVE)[order], 34, 34)
    return {name: score for name, score in scores.items() if name != "new"}


def _parallel(keys: PRNGKeyArray, learn: Learn) -> Scores:
    data = SENTENCES[jax.random.permutation(keys[0], len(SENTENCES))[:200]]
    codes = raam.encode(learn(data[:100], 30), data)
    decoder = raam.train_parallel_decoder(keys[1], codes[:50], data[:50])
    decoded = decoder(codes)
    right = decoded == data.symbols
    _, same_type = _tarzan.wrong_words(decoded[50:100], data.symbols[50:100])
    return _scores(right.all(1), 50, 50) | {
        "known_places": right[50:100].mean(),
        "errors_of_same_type": same_type.sum() / (~right[50:100]).sum(),
    }


def _transform(key: PRNGKeyArray, model: raam.RAAM, before: Any, after: Any, taught: int) -> Array:
    codes, targets = raam.encode(model, before), raam.encode(model, after)
    transformation = raam.train_transformation(key, codes[:taught], targets[:taught])
    return raam.matches(model, transformation(codes), after)


def _chase_flee(keys: PRNGKeyArray, learn: Learn) -> Scores:
    """The RAAM learns 20 pairs and 110 other sentences, and the transformation 16 of the pairs."""
    texts = SENTENCES.tolist()
    pairs = np.array([[texts.index(text) for text in pair] for pair in corpora.chase_and_flee()])
    others = _raam.draw_from(keys[2], ~np.isin(np.arange(len(texts)), pairs))[:110]
    chosen = jax.random.permutation(keys[0], pairs)[:24]
    model = learn(SENTENCES[jnp.concatenate([chosen[:20].ravel(), others])], 30)
    right = _transform(keys[1], model, SENTENCES[chosen[:, 0]], SENTENCES[chosen[:, 1]], 16)
    return _scores(right, 16, 4)


def _active_passive(keys: PRNGKeyArray, learn: Learn) -> Scores:
    """The RAAM learns 80 of the 125 pairs, and the transformation 40 of those."""
    active, passive = zip(*corpora.active_and_passive(), strict=True)
    words = raam.trees(passive).words
    triples = jax.random.permutation(keys[0], np.searchsorted(words, np.array(active)))

    def trees(pairs: int, *forms: str) -> raam.Trees:
        # Shapes must be concrete, so the trees are made of blanks, which the drawn words fill.
        texts = [form.format(3 * i, 3 * i + 1, 3 * i + 2) for form in forms for i in range(pairs)]
        blanks = raam.trees(texts, [*map(str, range(3 * pairs)), "is", "by"], arity=3)
        numbers = jnp.append(triples[:pairs], np.searchsorted(words, ["is", "by"]))
        return blanks.reworded(numbers, words)

    before, after = "({0} {1} {2})", "({2} (is {1}) (by {0}))"
    model = learn(trees(80, before, after), 13)
    return _scores(_transform(keys[1], model, trees(125, before), trees(125, after), 40), 40, 40)


TASKS: dict[str, Callable[[PRNGKeyArray, Learn], Scores]] = {
    "aggressive": functools.partial(_feature, AGGRESSIVE),
    "aggressive-and-human": functools.partial(_feature, AGGRESSIVE & HUMAN),
    "reflexive": _reflexive,
    "parallel": _parallel,
    "chase-flee": _chase_flee,
    "active-passive": _active_passive,
}


def _draw(results: xr.Dataset) -> Iterator[tuple[str, Figure]]:
    cells = _raam.cells(results)
    titles = {"known": "sentences that only the RAAM learned", "new": "sentences new to both"}
    titles = {metric: title for metric, title in titles.items() if results[metric].notnull().any()}
    figure, axes = plot.panels(len(titles))
    for ax, (metric, title) in zip(axes, titles.items(), strict=True):
        rows = [(cell["task"].item(), cell["set_up"].item(), cell[metric]) for cell in cells]
        rows += [
            (cell["task"].item(), "commoner class", cell["commoner_class"])
            for cell in cells
            if cell[metric].notnull().any()
            if cell["set_up"] == cells[0]["set_up"]
        ]
        _raam.spread(ax, rows, PUBLISHED[metric])
        ax.set_title(title)
    plot.legend(figure)
    figure.set_size_inches(10, 5)
    yield "Each task on sentences that its network was not taught, a dot for each seed.", figure


@study(methods=("set_up", "epochs"), batch_size=_raam.SEEDS_AT_ONCE, draw=_draw)
def trial(
    key: PRNGKeyArray, task: str, set_up: _raam.SetUp = "default", epochs: Count = 2000
) -> Scores:
    """Train a RAAM, then a network on its codes. The metrics say which of them saw a sentence."""
    keys = jax.random.split(key, 4)

    def learn(data: Any, hidden: int) -> raam.RAAM:
        return raam.train(keys[3], data, hidden, epochs=epochs, **_raam.SET_UPS[set_up]).model

    # Claims and figures may name any metric, whichever tasks run.
    names = "taught", "known", "new", "commoner_class", "gain", "errors_of_same_type"
    absent = dict.fromkeys(names, jnp.array(np.nan))
    return absent | choose("task", task, TASKS)(keys, learn)
