"""One small call of every public function that JAX can trace.

`CALLS[name](KEY, X)` makes it, and both arguments may be traced. In the table an entry is
`lambda f, k, x`, given the function that it is listed under, the key, and six rows of 64 signs. A
word after the name tells several calls of one function apart.
"""

import pkgutil
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

import jaxdr
from jaxdr import coding, memory, resonator, train, vsa
from jaxdr.geometry import beliefs, circuits
from jaxdr.memory import boltzmann, hopfield, restricted
from jaxdr.networks import inference, raam, relations, roles, words
from jaxdr.networks.inference import landscapes
from jaxdr.resonator import scenes
from jaxdr.vsa import classify, encoders, learners

KEY = jax.random.key(0)
X = np.random.default_rng(0).choice(np.int8([-1, 1]), (6, 64))

HOST_ONLY = {
    "vsa": "space_named space_of",
    "resonator": "default_max_steps",
    "resonator.trees": "random_paths",
    "memory.analysis": "attractors",
    "memory.hopfield": "annealing rule_named",
    "networks.raam": "cluster cluster_exceptions sequences spell train_in_stretches trees",
    "networks.concepts": "recruit",
    "networks.inference": "confabulations rules",
    "networks.words": "from_patterns lexicon random_lexicon",
    "geometry.beliefs": "divergence parameters",
    "geometry.circuits": "deep from_layers least_errors matrix rank shallow",
    "geometry.combinations": "half_spaces hold_out numbers phrases similarity",
    "geometry.directions": "analogies explained parallelism retrieved",
    "geometry.folding": "folded one_layer sawtooth",
    "geometry.hyperplanes": "count random spread",
    "geometry.learners": "decision_tree distributed fit gaussian_kernel gaussian_mixture k_means "
    "mixture_of_experts n_gram nearest_neighbours",
    "geometry.readout": "separable",
    "geometry.rectifiers": "from_layers",
    "geometry.regions": "of_hyperplanes of_network of_prototypes",
    "geometry.sum_products": "monomials network",
    "train": "stretches",
}

MAP, FHRR = vsa.MAP(64), vsa.FHRR(64)
LABELS = np.arange(6) % 2
PATHS = [(0,), (1, 0)]
SENTENCES, TREES = raam.sequences(["a b c", "b a"]), raam.trees(["((a b) c)", "(b a)"])
TEMPLATES = np.stack([np.eye(4), np.tri(4)])
ITEMS = {"bat": ["flies", "fur"], "hen": ["flies", "eggs"], "cat": ["fur"]}
TYPES, FACT = {"chimp": "ape", "gorilla": "ape"}, ("ape", "likes", "figs")
FAMILY = [{"child": "Ann", "mother": "Bo"}, {"child": "Bo", "mother": "Cy"}]
LEXICON = words.lexicon(ITEMS)
CIRCUIT = circuits.deep(KEY, 4, 2, 2)


def noisy(key, similarities):
    return jax.nn.relu(similarities + 0.1 * jax.random.normal(key, similarities.shape))


def books(x):
    return x.reshape(2, 3, 64)


def bits(x):
    return x[:, :4] > 0


def weights(x):
    return jnp.float32(x.T) @ jnp.float32(x) * (1 - np.eye(64, dtype="f")) / 64


def hebb(x):
    return hopfield.store(x, hopfield.hebb)


def classifier(k, x):
    return classify.fit(k, MAP, x, LABELS, 2, learner="centroid")


def world(k, **options):
    return scenes.model(k, TEMPLATES, shape=(8, 8), dim=256, **options)


def objects(k):
    return scenes.random_objects(k, world(k), (2, 1))


def scene(k):
    return vsa.FHRR(256).random(k, 2)


def machine(k):
    return boltzmann.machine(k, 4, 2)


def sequence_raam(k):
    return raam.SequenceRAAM(k, SENTENCES.words, 64)


def tree_raam(k):
    return raam.TreeRAAM(k, TREES.words, 64, 2)


def points(x):
    return 0.5 + x[:, :2] / 4


def zones(k, **options):
    return coding.zones(k, 64, 0.3, **options)


def decodings(code, x):
    activity = coding.encode(code, points(x))
    return coding.decode(code, activity), coding.decode_several(code, activity)


def belief(k):
    return beliefs.stack([restricted.machine(k, 4, 3), restricted.machine(k, 3, 2)])


def animals(k):
    return inference.store(k, ITEMS)


def landscape(k, x):
    return landscapes.store(k, bits(x))


def apes(k):
    return relations.distributed(k, TYPES, [FACT], size=16)


def reader(k):
    return words.train(k, LEXICON, epochs=1).model


def squared_error(key, slope, rows):
    return jnp.mean((slope * rows - 1) ** 2)


def descend(k, x, optimizer, fit=train.fit):
    return fit(k, 0.0, squared_error, x, optimizer=optimizer, epochs=2, batch_size=2)


def round_trip(encoder, values, **options):
    return encoder.decode(encoder.encode(values), **options)


def operations(name, f, k, x):
    """Every operation of one space, and the searches that depend on its kind."""
    space = vsa.space_named(name, 64)
    a = space.random(k, 3)
    b = space.roles(k, 3) if name == "tensor" else a
    bound, total = space.bind(a, b), space.bundle(a, jnp.ones(3))
    return (
        *(space.unbind(bound, b), space.unbind_left(bound, a), space.normalize(total, k)),
        *(space.subtract(space.add(total, a[0]), a[1]), space.negate(a), space.permute(a)),
        *(space.shuffle(a), space.protect(a), space.flip(k, a, 0.1), space.similarity(a, a)),
        *(space.paired_similarity(a, a), vsa.cleanup(space, a, total)),
        name in ("hrr", "fhrr") and space.power(space.unitary(a) if name == "hrr" else a, 0.5),
    )


def recall(name, f, k, x):
    patterns = x > 0 if memory.MODELS[name].binary else x
    return f(k, name, patterns).recall(k, patterns)


def each(function, names, call):
    """An entry for each variant, whose name comes before the usual arguments of `call`."""
    return {f"{function} {name}": partial(call, name) for name in names}


TABLE = {
    "vsa": {
        **each("Space", vsa.SPACES, operations),
        "cleanup": lambda f, k, x: f(MAP, x, x),
        "prepare": lambda f, k, x: vsa.cleanup(MAP, f(MAP, x), x),
        "soft_cleanup": lambda f, k, x: f(MAP, x, x, temperature=0.5),
        "take": lambda f, k, x: f(MAP, x, LABELS),
        "top_k": lambda f, k, x: f(MAP, x, x, 2),
    },
    "vsa.automata": {
        "decode": lambda f, k, x: f(MAP, x[:3], x[3:], x[0]),
        "encode": lambda f, k, x: f(MAP, x[:3], x[3:], [[0, 1, 2]]),
        "query": lambda f, k, x: f(MAP, *x[:3]),
        "run": lambda f, k, x: f(MAP, x[0], x[:3], x[3:], 0, LABELS),
        "transition": lambda f, k, x: f(MAP, *x[:3]),
    },
    "vsa.classify": {
        **each("fit", learners.LEARNERS, lambda n, f, k, x: f(k, MAP, x, LABELS, 2, learner=n)),
        "predict": lambda f, k, x: f(classifier(k, x), x),
        "scores": lambda f, k, x: f(classifier(k, x), x),
        "start": lambda f, k, x: f(k, MAP, x, LABELS, 2).state,
        "update": lambda f, k, x: f(k, classify.start(k, MAP, x, LABELS, 2), x, LABELS).model,
    },
    "vsa.encoders": {
        "circular": lambda f, k, x: round_trip(f(k, MAP, 8), x[0]),
        "fourier_features": lambda f, k, x: f(k, vsa.HRR(64), 64).encode(x),
        "fractional_power": lambda f, k, x: round_trip(f(k, FHRR), x[0], low=0, high=1, steps=9),
        "levels": lambda f, k, x: round_trip(f(k, MAP, 8), x[0] > 0),
        "ngram": lambda f, k, x: f(MAP, x),
        "ngrams": lambda f, k, x: f(MAP, x),
        "projection": lambda f, k, x: round_trip(f(k, MAP, 4), x[:, :4]),
        "record": lambda f, k, x: round_trip(f(k, encoders.levels(k, MAP, 8), 4), bits(x)),
        "residues": lambda f, k, x: round_trip(f(k, FHRR, [3, 5]), x[0] + 1),
        "thermometer": lambda f, k, x: round_trip(f(MAP, 8), x[0] > 0),
        "token_ngrams": lambda f, k, x: f(MAP, x, LABELS),
    },
    "vsa.graphs": {
        "decode": lambda f, k, x: f(MAP, x, x[0]),
        "edge": lambda f, k, x: f(MAP, x[0], x[1]),
        "encode": lambda f, k, x: f(MAP, x, [[0, 1]]),
        "predecessors": lambda f, k, x: f(MAP, x[0], x[1]),
        "query": lambda f, k, x: f(MAP, *x[:3]),
        "successors": lambda f, k, x: f(MAP, x[0], x[1]),
    },
    "vsa.records": {
        "decode": lambda f, k, x: f(MAP, x[:2], x, record=x),
        "encode": lambda f, k, x: f(MAP, x, x),
        "query": lambda f, k, x: f(MAP, x[0], x[1]),
        "replace": lambda f, k, x: f(MAP, *x[:4]),
    },
    "vsa.sequences": {
        "concatenate": lambda f, k, x: f(MAP, x[0], 1, x[1]),
        "decode": lambda f, k, x: f(MAP, x, x[0], 3),
        "encode": lambda f, k, x: f(MAP, x),
        "pop": lambda f, k, x: f(MAP, x, x[0]),
        "push": lambda f, k, x: f(MAP, x[0], x[1]),
        "query": lambda f, k, x: f(MAP, x[0], 1),
        "replace": lambda f, k, x: f(MAP, x[0], 1, x[1], x[2]),
    },
    "vsa.sets": {
        "decode": lambda f, k, x: f(MAP, x, x[0]),
        "encode": lambda f, k, x: f(MAP, x),
        "query": lambda f, k, x: f(MAP, x[0], x),
    },
    "vsa.trees": {
        "decode": lambda f, k, x: f(MAP, x[:2], x, x[0], depth=2),
        "encode": lambda f, k, x: f(MAP, x[:2], PATHS, x[2:4]),
        "query": lambda f, k, x: f(MAP, x[0], x[:2], PATHS[1]),
    },
    "resonator": {
        "compose": lambda f, k, x: f(MAP, books(x), [0, 1]),
        "factorize": lambda f, k, x: f(k, MAP, books(x), x),
        "factorize phasors": lambda f, k, x: f(k, FHRR, books(x) * 1j, x * 1j),
        **each(
            "factorize",
            sorted({*resonator.METHODS} - {"self-inhibition", "residue"}),
            lambda name, f, k, x: f(k, MAP, books(x), x, method=name),
        ),
        "factorize residue": lambda f, k, x: f(k, FHRR, books(x) * 1j, x * 1j, method="residue"),
        "factorize custom": lambda f, k, x: f(
            k, MAP, books(x), x, method=resonator.Custom(activation=noisy)
        ),
        "least_squares": lambda f, k, x: f(jnp.float32(x)),
        "outer_product": lambda f, k, x: f(jnp.float32(x)),
        "random_problems": lambda f, k, x: f(k, MAP, [3, 4], 2, noise=0.1),
        "trace": lambda f, k, x: f(k, MAP, books(x), x, max_steps=3),
    },
    "resonator.exact": {
        "eliminate": lambda f, k, x: f(MAP, books(x), x),
        "search": lambda f, k, x: f(k, MAP, books(x), x),
    },
    "resonator.scenes": {
        "codebooks": lambda f, k, x: f(world(k)),
        "decode": lambda f, k, x: f(world(k), scene(k)),
        "encode": lambda f, k, x: f(world(k), jnp.ones((8, 8, 3))),
        **each("factorize", scenes.METHODS, lambda n, f, k, x: f(k, world(k), scene(k), method=n)),
        "factorize turned": lambda f, k, x: f(k, world(k, max_angle=30), scene(k)),
        "model": lambda f, k, x: f(k, TEMPLATES, shape=(8, 8), dim=256),
        "overlap": lambda f, k, x: f(world(k), objects(k)),
        "random_objects": lambda f, k, x: f(k, world(k), (2, 1)),
        "recovered": lambda f, k, x: f(world(k), objects(k), objects(k)),
        "render": lambda f, k, x: f(world(k), objects(k)),
        "trace": lambda f, k, x: f(k, world(k), scene(k)),
    },
    "resonator.superposition": {"factorize": lambda f, k, x: f(k, MAP, books(x), x)},
    "resonator.trees": {
        "codebooks": lambda f, k, x: f(MAP, x[:2], 2)[0],
        "decode": lambda f, k, x: f(k, MAP, x[:2], x, x[0], depth=2),
        "find": lambda f, k, x: f(k, MAP, x[0], x[:2], x[2], depth=2),
    },
    "memory": {
        "flip": lambda f, k, x: f(k, x, 0.1),
        "random_patterns": lambda f, k, x: f(k, 6, 64, active=8),
        **each("store", memory.MODELS, recall),
    },
    "memory.analysis": {
        "basins": lambda f, k, x: f(k, hebb(x), x, cues=2, levels=3),
        "information": lambda f, k, x: f(x, x),
        "label": lambda f, k, x: f(hebb(x), x),
    },
    "memory.associators": {
        "bidirectional": lambda f, k, x: f(x, x[:, :8]),
        "convolution": lambda f, k, x: f(x),
        "correlation": lambda f, k, x: f(jnp.float32(x), jnp.float32(x)),
        "linear": lambda f, k, x: f(x, iterated=True).trace(k, x, max_steps=2),
        "linear delta": lambda f, k, x: f(x, rule=memory.associators.DeltaRule()),
        "pseudo_inverse": lambda f, k, x: f(jnp.float32(x), jnp.float32(x)),
        "summed": lambda f, k, x: f(x).familiarity(x),
    },
    "memory.boltzmann": {
        "codes": lambda f, k, x: f(machine(k), bits(x)),
        "complete": lambda f, k, x: f(k, machine(k), bits(x)),
        "encoder": lambda f, k, x: f(k),
        "exact": lambda f, k, x: f(k, machine(k), jnp.float32(bits(x))),
        "from_weights": lambda f, k, x: f(weights(x)),
        "learn": lambda f, k, x: f(k, machine(k), bits(x), phases=boltzmann.exact, epochs=2),
        "log_likelihood": lambda f, k, x: f(machine(k), bits(x)),
        "log_probabilities": lambda f, k, x: f(machine(k)),
        "machine": lambda f, k, x: f(k, 4, 2),
        "sample": lambda f, k, x: f(k, machine(k), 2),
    },
    "memory.continuous": {
        "brain_state": lambda f, k, x: f(weights(x)).energy(x),
        "graded": lambda f, k, x: f(weights(x)).energy(x / 2),
        "interactive": lambda f, k, x: f(weights(x)),
        "interactive_memory": lambda f, k, x: f(weights(x)),
        "newhop": lambda f, k, x: f(x),
        "pulsed": lambda f, k, x: f(weights(x)),
    },
    "memory.dense": {
        "polynomial": lambda f, k, x: f(x).energy(x),
        "softmax": lambda f, k, x: f(x).energy(x),
    },
    "memory.hopfield": {
        "add": lambda f, k, x: f(hebb(x), x),
        "blur_weights": lambda f, k, x: f(k, hebb(x), 0.1),
        "covariance": lambda f, k, x: f(x),
        "cut_weights": lambda f, k, x: f(k, hebb(x), 0.1),
        "energy": lambda f, k, x: f(hebb(x), x),
        "fields": lambda f, k, x: f(hebb(x), x),
        "from_weights": lambda f, k, x: f(weights(x)),
        "hebb": lambda f, k, x: f(x),
        "overlaps": lambda f, k, x: f(hebb(x), x),
        "projection": lambda f, k, x: f(x).inputs(x),
        "remove_units": lambda f, k, x: f(hebb(x), x[0] > 0),
        "settle": lambda f, k, x: f(k, hebb(x), x),
        "settle warm": lambda f, k, x: f(k, hebb(x), x, temperature=0.5),
        **each("settle", hopfield.UPDATES, lambda name, f, k, x: f(k, hebb(x), x, update=name)),
        "stable": lambda f, k, x: f(hebb(x)),
        **each(
            "store",
            [*hopfield.RULES, "unlearning"],
            lambda name, f, k, x: f(x, hopfield.rule_named(name, k)),
        ),
        "storkey": lambda f, k, x: f(x),
        "trace": lambda f, k, x: f(k, hebb(x), x, max_steps=2),
    },
    "memory.retrieval": {"sparsemax": lambda f, k, x: f(x / 4)},
    "memory.restricted": {
        "gibbs": lambda f, k, x: f(k, restricted.machine(k, 4, 2), bits(x)),
        "learn": lambda f, k, x: f(k, restricted.machine(k, 4, 2), bits(x), chains=2, epochs=2),
        "log_partition": lambda f, k, x: f(k, restricted.machine(k, 21, 21), chains=8, sweeps=2),
        "machine": lambda f, k, x: f(k, 4, 2),
    },
    "memory.sparse": {
        "distributed": lambda f, k, x: f(k, x),
        "willshaw": lambda f, k, x: f(x > 0),
    },
    "coding": {
        "accuracy": lambda f, k, x: f(k, zones(k), others=1, walks=2),
        "cells": lambda f, k, x: decodings(f(4), x),
        "changes": lambda f, k, x: f(zones(k), points(x)),
        "decode": lambda f, k, x: f(zones(k), x > 0),
        "decode_several": lambda f, k, x: f(zones(k), x > 0),
        "encode": lambda f, k, x: f(zones(k), points(x)),
        "encode_several": lambda f, k, x: f(zones(k), points(x)),
        "from_centres": lambda f, k, x: f(points(x), 0.3),
        "gaussian": lambda f, k, x: decodings(zones(k, profile=f), x),
        "ghosts": lambda f, k, x: f(zones(k), points(x)),
        "hard": lambda f, k, x: f(points(x)),
        "resolution": lambda f, k, x: f(k, zones(k), walks=2),
        "separate": lambda f, k, x: decodings(f(4), x),
        "zones": lambda f, k, x: f(k, 8, 0.3, periodic=True),
    },
    "geometry.beliefs": {
        "log_likelihood": lambda f, k, x: f(belief(k), bits(x)),
        "pretrain": lambda f, k, x: f(k, bits(x), [3, 2], epochs=2),
        "refine": lambda f, k, x: f(k, belief(k), bits(x), epochs=2),
        "stack": lambda f, k, x: f([restricted.machine(k, 4, 3)]),
    },
    "geometry.circuits": {"Circuit": lambda f, k, x: CIRCUIT(x[:4, :2])},
    "geometry.latents": {
        "learn": lambda f, k, x: f(k, x.reshape(6, 8, 8) > 0, epochs=2).model.sample(k, 2),
    },
    "geometry.readout": {"fit_thresholds": lambda f, k, x: f(k, points(x), LABELS, 2, epochs=2)},
    "geometry.rectifiers": {
        "random": lambda f, k, x: f(k, [2, 3, 1])(points(x)),
    },
    "geometry.sum_products": {
        "alternating": lambda f, k, x: f(4)(bits(x)),
        "parity": lambda f, k, x: f([2, 2]).probability(bits(x)),
    },
    "networks.concepts": {
        "add": lambda f, k, x: f(k, animals(k), {"emu": ["eggs"]}, steps=2),
        "learn": lambda f, k, x: f(own := landscape(k, x), own.patterns, x[:, 0] > 0, 2, 0.1),
        "split": lambda f, k, x: f(k, animals(k), "cat", {"tom": ["fur"]}, steps=2),
        "variant": lambda f, k, x: f(k, x[0] > 0, 0.25),
    },
    "networks.inference": {
        "recall": lambda f, k, x: f(k, animals(k), ["fur"]),
        "store": lambda f, k, x: f(k, bits(x)),
        "tally": lambda f, k, x: f(k, animals(k), ["fur"], runs=4),
    },
    "networks.inference.landscapes": {
        "sample": lambda f, k, x: f(k, own := landscape(k, x), own.mean, jnp.ones(2), 2),
        "search": lambda f, k, x: f(k, landscape(k, x), x[:, :4], inference.Search()),
        "settle": lambda f, k, x: f(own := landscape(k, x), own.patterns),
        "store": lambda f, k, x: f(k, bits(x)),
    },
    "networks.relations": {
        "adapt": lambda f, k, x: f(apes(k), "chimp", [("chimp", "likes", "figs")]),
        "complete": lambda f, k, x: f(apes(k), ("chimp", "likes", None)),
        "distributed": lambda f, k, x: f(k, TYPES, [FACT], size=16),
        "estimate": lambda f, k, x: f(apes(k), FACT),
        "exact": lambda f, k, x: f(weights(x), jnp.float32(x[0])),
        "explain": lambda f, k, x: f(apes(k), FACT),
        "learn": lambda f, k, x: f(apes(k), [FACT], rule=relations.Gradual()),
        "local": lambda f, k, x: relations.estimate(f(TYPES, [FACT]), FACT),
        "pairwise": lambda f, k, x: f(*jnp.float32(x[:3])),
        "three_way": lambda f, k, x: f(*jnp.float32(x[:3])),
    },
    "networks.roles": {
        "ask": lambda f, k, x: f(k, roles.store(k, FAMILY), {"child": "Ann"}),
        "follow": lambda f, k, x: f(k, roles.store(k, FAMILY), "Ann", [("child", "mother")]),
        "separate": lambda f, k, x: f(k, 2),
        "shared": lambda f, k, x: f(k, 2),
        "store": lambda f, k, x: f(k, FAMILY),
        "superposed": lambda f, k, x: f(k, 2),
    },
    "networks.words": {
        "accuracy": lambda f, k, x: f(k, reader(k), 2),
        "blur": lambda f, k, x: f(k, reader(k)),
        "read": lambda f, k, x: f(k, reader(k), "bat"),
        "remove_units": lambda f, k, x: f(words.train(k, LEXICON, 4, epochs=1).model, bits(x)[0]),
        "retrain": lambda f, k, x: f(k, reader(k), epochs=2, record=True),
        "supported": lambda f, k, x: f(bits(x)[:3], LEXICON),
        **each("train", words.RULES, lambda n, f, k, x: f(k, LEXICON, rule=n, epochs=2)),
        "word_sets": lambda f, k, x: f(k, 6, 2, 2),
    },
    "networks.raam": {
        "best_unit": lambda f, k, x: f(x, LABELS),
        "commoner_class": lambda f, k, x: f(x[0] > 0, x[1] > 0),
        "decode": lambda f, k, x: f(sequence_raam(k), x),
        "decode trees": lambda f, k, x: f(tree_raam(k), x),
        "encode": lambda f, k, x: f(sequence_raam(k), SENTENCES),
        "matches": lambda f, k, x: f(sequence_raam(k), x[:2], SENTENCES),
        "recalled": lambda f, k, x: f(tree_raam(k), TREES),
        "train": lambda f, k, x: f(k, SENTENCES, 4, epochs=2),
        "train trees": lambda f, k, x: f(k, TREES, 4, epochs=2),
        "train_detector": lambda f, k, x: f(k, x, LABELS, epochs=2),
        "train_parallel_decoder": lambda f, k, x: f(k, x[:2], SENTENCES, epochs=2),
        "train_seeds": lambda f, k, x: f(jax.random.split(k), SENTENCES, 4, epochs=2),
        "train_transformation": lambda f, k, x: f(k, x, x, epochs=2),
        "word_codes": lambda f, k, x: f(sequence_raam(k), SENTENCES),
    },
    "train": {
        "adam": lambda f, k, x: descend(k, x, f(0.1)),
        "annealed_adam": lambda f, k, x: descend(k, x, f(0.1, 6)),
        "fit": lambda f, k, x: descend(k, x, train.sgd(0.1), fit=f),
        "sgd": lambda f, k, x: descend(k, x, f(0.1, 0.9)),
    },
}

CALLS = {
    f"{module}.{name}": partial(call, pkgutil.resolve_name(f"jaxdr.{module}:{name.split()[0]}"))
    for module, calls in TABLE.items()
    for name, call in calls.items()
}
CALLS["factorize"] = partial(lambda f, k, x: f(k, MAP, books(x), x), jaxdr.factorize)
CALLS["factorize hashed"] = partial(
    lambda f, k, x: f(k, MAP, books(x), x[:3] * x[3:], route="hashed").indices, jaxdr.factorize
)
