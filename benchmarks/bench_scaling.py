"""The public functions at a usual size and at ten times it, cold and warm.

A case is flagged if a repeated call compiles anything, or if its time grows much faster than its
job. Give words to run only the cases that hold one: `python -m benchmarks.bench_scaling decode`.
"""

import sys
from functools import partial

import jax
import numpy as np

from benchmarks.timing import header, race, row
from jaxdr import memory, resonator, train, vsa
from jaxdr.memory import analysis, hopfield, restricted
from jaxdr.networks import raam
from jaxdr.resonator import exact, scenes, superposition
from jaxdr.vsa import automata, classify, encoders, graphs, records, sequences, sets, trees

# Leaving the processor's caches, and touching fresh pages, can cost this factor and no fault.
SLACK = 3
KEY = jax.random.key(0)
MAP, HRR, FHRR = vsa.MAP(2000), vsa.HRR(2000), vsa.FHRR(2000)
rng = np.random.default_rng(0)


def signs(*shape):
    return jax.device_put(rng.choice(np.int8([-1, 1]), shape))


def items(*shape):
    return signs(*shape, MAP.dim)


def reals(*shape):
    return jax.device_put(rng.standard_normal(shape, np.float32))


def below(count, *shape):
    return rng.integers(count, size=shape)


def decoding_records(count, fields, values=50):
    keys, book = items(fields), items(values)
    bundles = records.encode(MAP, keys, book[below(values, count, fields)])
    return partial(records.decode, MAP, keys, book, record=bundles)


def decoding_sequence(dim):
    space, book, length = vsa.MAP(dim), signs(26, dim), dim // 8
    sequence = sequences.encode(space, book[below(26, length)])
    return partial(sequences.decode, space, book, sequence=sequence, length=length)


def decoding_graph(count):
    nodes = items(count)
    return partial(graphs.decode, MAP, nodes, graph=graphs.encode(MAP, nodes, below(count, 60, 2)))


def running_automaton(steps):
    states, symbols = items(8), items(3)
    table = [(*place, below(8)) for place in np.ndindex(8, 3)]
    machine = automata.encode(MAP, states, symbols, table)
    return partial(automata.run, MAP, machine, states, symbols, 0, below(3, steps))


def fitting(learner, count):
    labels = below(10, count)
    examples = MAP.flip(KEY, items(10)[labels], 0.3)
    return partial(classify.fit, KEY, MAP, examples, labels, 10, learner=learner)


def factorizing(function, count, dim=1000):
    space, books = vsa.MAP(dim), signs(3, 20, dim)
    return partial(function, space, books, resonator.compose(space, books, below(20, count, 3)))


def seeing(count):
    world = scenes.model(KEY, rng.random((4, 7, 7)) < 0.5, shape=(24, 24))
    images = scenes.render(world, scenes.random_objects(KEY, world, (count, 1)))
    return partial(scenes.factorize, KEY, world, scenes.encode(world, images))


def settling(units, count):
    patterns = signs(units // 20, units)
    cues = memory.flip(KEY, patterns[below(len(patterns), count)], 0.1)
    return partial(hopfield.settle, KEY, hopfield.store(patterns), cues)


def recalling(name, count):
    patterns = signs(8, 200) > 0 if memory.MODELS[name].binary else signs(8, 200)
    return partial(memory.store(KEY, name, patterns).recall, KEY, patterns[below(8, count)])


def sentences(count, length=5):
    return raam.sequences([[f"w{i}" for i in words] for words in below(20, count, length)])


def squared_error(key, weights, batch):
    return ((batch @ weights - 1) ** 2).mean()


# The call and what grows in it: (usual size, power of the size that the job needs, size -> call).
CASES = {
    "Space.random: vectors": (200, 1, lambda n: partial(MAP.random, KEY, n)),
    "Space.bind, HRR: vectors": (100, 1, lambda n: partial(HRR.bind, *reals(2, n, 2000))),
    "Space.bundle: items": (500, 1, lambda n: partial(MAP.bundle, items(n))),
    "Space.bundle, weighted: items": (500, 1, lambda n: partial(MAP.bundle, items(n), reals(n))),
    "Space.normalize: vectors": (200, 1, lambda n: partial(HRR.normalize, reals(n, 2000))),
    "Space.flip: vectors": (200, 1, lambda n: partial(MAP.flip, KEY, items(n), 0.1)),
    "Space.shuffle: vectors": (200, 1, lambda n: partial(MAP.shuffle, items(n))),
    "Space.similarity: items": (1000, 1, lambda n: partial(MAP.similarity, items(), items(n))),
    "cleanup: items": (1000, 1, lambda n: partial(vsa.cleanup, MAP, items(n), items(50))),
    "cleanup, HRR: items": (
        1000, 1, lambda n: partial(vsa.cleanup, HRR, reals(n, 2000), reals(2000))
    ),
    "top_k: k": (10, 1, lambda n: partial(vsa.top_k, MAP, items(2000), items(50), n)),
    "prepare: items": (1000, 1, lambda n: partial(vsa.prepare, MAP, items(n))),
    "records.encode, HRR: fields": (
        50, 1, lambda n: partial(records.encode, HRR, *reals(2, n, 2000))
    ),
    "records.decode: records": (20, 1, lambda n: decoding_records(n, 100)),
    "records.decode: items": (100, 1, lambda n: decoding_records(4, 100, n)),
    "sequences.encode: length": (100, 1, lambda n: partial(sequences.encode, MAP, items(8, n))),
    "sequences.decode: length and dim": (400, 2, decoding_sequence),
    "sets.decode: items": (
        300, 1, lambda n: partial(sets.decode, MAP, x := items(n), MAP.bundle(x[:150]))
    ),
    "graphs.decode: nodes": (30, 2, decoding_graph),
    "trees.encode: leaves": (
        50, 1, lambda n: partial(trees.encode, MAP, items(2), below(2, n, 12).tolist(), items(n))
    ),
    "automata.run: steps": (100, 1, running_automaton),
    "ngrams: length": (200, 1, lambda n: partial(encoders.ngrams, MAP, items(n))),
    "token_ngrams: length": (
        2000, 1, lambda n: partial(encoders.token_ngrams, MAP, items(27), below(27, n))
    ),
    "levels: levels": (50, 1, lambda n: partial(encoders.levels, KEY, MAP, n)),
    "record encoder: features": (
        50, 1, lambda n: partial(
            encoders.record(KEY, encoders.levels(KEY, MAP, 16), n).encode, rng.random((100, n))
        ),
    ),
    "fractional_power: features": (
        50, 1, lambda n: partial(encoders.fractional_power, KEY, FHRR, n)
    ),
    "classify.fit, ridge: examples": (150, 2, partial(fitting, "ridge")),
    "classify.fit, adaptive: examples": (150, 1, partial(fitting, "adaptive")),
    "factorize: queries": (100, 1, partial(factorizing, partial(resonator.factorize, KEY))),
    "factorize: dim": (1000, 1, partial(factorizing, partial(resonator.factorize, KEY), 50)),
    "superposition.factorize: queries": (
        20, 1, partial(factorizing, partial(superposition.factorize, KEY))
    ),
    "exact.eliminate: queries": (100, 1, partial(factorizing, exact.eliminate)),
    "scenes.factorize: scenes": (4, 1, seeing),
    "memory.flip: patterns": (100, 1, lambda n: partial(memory.flip, KEY, signs(n, 500), 0.1)),
    "memory.random_patterns, sparse: patterns": (
        100, 1, lambda n: partial(memory.random_patterns, KEY, n, 500, active=20)
    ),
    "hopfield.store: patterns": (40, 2, lambda n: partial(hopfield.store, signs(n, 1000))),
    "hopfield.storkey: patterns": (20, 1, lambda n: partial(hopfield.storkey, signs(n, 300))),
    "hopfield.settle: cues": (100, 1, partial(settling, 500)),
    "hopfield.settle: units and patterns": (300, 2, lambda n: settling(n, 50)),
    "analysis.label: states": (
        100, 1, lambda n: partial(analysis.label, hopfield.store(signs(20, 500)), signs(n, 500))
    ),
    **{
        f"recall, {name}: cues": (100, 1, partial(recalling, name))
        for name in ("softmax", "polynomial", "graded", "willshaw", "sparse-distributed")
    },
    "restricted.learn: examples": (
        200, 1, lambda n: partial(
            restricted.learn, KEY, restricted.machine(KEY, 64, 32), signs(n, 64) > 0, epochs=5
        ),
    ),
    "raam.train: sentences": (300, 1, lambda n: partial(raam.train, KEY, sentences(n), epochs=2)),
    "raam.train: length": (5, 1, lambda n: partial(raam.train, KEY, sentences(100, n), epochs=5)),
    "raam.recalled: sentences": (
        300, 1, lambda n: partial(
            raam.recalled, raam.SequenceRAAM(KEY, (data := sentences(n)).words, 64), data
        ),
    ),
    "train.fit: examples": (
        2000, 1, lambda n: partial(
            train.fit, KEY, reals(100), squared_error, reals(n, 100),
            optimizer=train.adam(0.01), epochs=5, batch_size=50,
        ),
    ),
}  # fmt: skip


def measure(call, compiles):
    """A call's `Timing`, and the number of programs that its last repetition compiled."""

    def counted():
        compiles.clear()
        return call()

    return race(counted, repeats=1, least=0.02)[0], len(compiles)


def main(words=("",)):
    compiles = []

    def listen(event, duration, **details):
        if event.endswith("backend_compile_duration"):
            compiles.append(duration)

    jax.monitoring.register_event_duration_secs_listener(listen)
    header("call: what grows", "size", "cold s", "warm ms", "10× cold s", "10× warm ms", "growth",
           "needed", "flags")  # fmt: skip
    for name, (size, power, make) in CASES.items():
        if not any(word in name for word in words):
            continue
        (usual, first), (large, second) = (measure(make(n), compiles) for n in (size, 10 * size))
        growth = large.seconds / usual.seconds
        flags = {
            "RECOMPILES": first or second,
            "GROWS": growth > SLACK * 10**power,
            "COMPILE GROWS": large.compile > SLACK * max(usual.compile, 0.5),
        }
        times = usual.first, 1e3 * usual.seconds, large.first, 1e3 * large.seconds
        row(name, size, *times, growth, 10**power, ", ".join(filter(flags.get, flags)))
    jax.monitoring.unregister_event_duration_listener(listen)


if __name__ == "__main__":
    main(sys.argv[1:] or [""])
