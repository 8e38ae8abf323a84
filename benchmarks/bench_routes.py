"""`jaxdr.factorize` beside the resonator and beside each single route, and sums of products."""

import functools
import math
import os
import resource
import signal
import threading
import time

import jax
import numpy as np

import jaxdr
from benchmarks.timing import header, race, row
from jaxdr import resonator, vsa
from jaxdr.resonator import exact, superposition

KEY = jax.random.key(0)
# The space, N, F, M and queries; then the same four numbers for the resonator.
LARGE = [
    ("map", 1024, 3, 256, 256, (1024, 3, 256, 256)),
    ("map", 2048, 4, 128, 64, (2048, 4, 128, 64)),
    ("map", 2048, 4, 320, 8, (2048, 4, 320, 8)),
    ("map", 1024, 4, 1024, 100, (2048, 4, 128, 64)),
    ("map", 1024, 4, 3163, 10, (2048, 4, 320, 8)),
    ("fhrr", 1024, 3, 465, 16, (1024, 3, 465, 16)),
    ("fhrr", 1024, 4, 100, 16, (1024, 4, 100, 16)),
    # No setting was chosen on these.
    ("map", 3000, 5, 41, 24, (3000, 5, 41, 24)),
    ("map", 777, 3, 350, 50, (777, 3, 350, 50)),
    ("fhrr", 1500, 2, 10_000, 8, (1500, 2, 10_000, 8)),
]
# N, F, M, queries, and the shares of flipped bits.
ANY = [
    (1024, 2, 5, 1, (0.1,)),
    (1024, 3, 32, 1, (0, 0.1, 0.3)),
    (1024, 3, 32, 256, (0, 0.1, 0.3)),
    (1024, 3, 256, 1, (0, 0.1, 0.3)),
    (1024, 3, 256, 64, (0, 0.2, 0.3)),
    (2048, 4, 56, 64, (0, 0.1, 0.3)),
    (4096, 2, 4096, 64, (0, 0.1, 0.3)),
    (10_000, 3, 64, 32, (0.3, 0.45)),
    (600, 5, 9, 10, (0.05, 0.25)),
]


@functools.cache
def problem(name, dim, factors, items, count, noise=0.1, seed=0):
    """Signs are flipped. Phases get Gaussian noise that moves as many across a random line."""
    rng = np.random.default_rng(seed)
    phases = rng.uniform(-np.pi, np.pi, (factors, items, dim))
    books = np.int8(np.sign(phases)) if name == "map" else np.complex64(np.exp(1j * phases))
    truth = rng.integers(items, size=(count, factors))
    queries = np.prod([books[f, truth[:, f]] for f in range(factors)], 0, books.dtype)
    if name == "map":
        queries = np.where(rng.random(queries.shape) < noise, -queries, queries)
    else:
        queries *= np.exp(1j * noise * np.pi**1.5 / 2**0.5 * rng.normal(size=queries.shape))
    return (vsa.space_named(name, dim), *jax.device_put((books, queries))), truth


@functools.cache
def timed(function, *size):
    """Milliseconds for a query, how many are right, and the seconds to compile."""
    arguments, truth = problem(*size)
    (timing,) = race(lambda: function(KEY, *arguments), repeats=1 if size[3] > 300 else 3)
    right = (timing.result.indices == truth).all(1).sum()
    return 1e3 * timing.seconds / len(truth), f"{right} of {len(truth)}", timing.compile


def large():
    names = "ms", "right", "compile s", "resonator at", "ms", "right", "ratio", "peak so far, GB"
    header("space", "N", "F", "M", "combinations", *names)
    for name, *size, peer in LARGE:
        ours, theirs = timed(jaxdr.factorize, name, *size), timed(resonator.factorize, name, *peer)
        where = "the same" if list(peer) == size else str(peer[:3])
        total = f"{size[2] ** size[1]:.1e}"
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
        row(name, *size[:3], total, *ours, where, *theirs[:2], theirs[0] / ours[0], peak)
    print()


def any_size():
    header("N", "F", "M", "queries", "flipped", "ms", "best single route", "ms", "ratio")
    for *size, noises in ANY:
        for noise in noises:
            # One query's time is a matter of luck, so there are several problems.
            cases = [problem("map", *size, noise, seed) for seed in range(max(8 // size[3], 1))]
            sides = {
                "default": functools.partial(jaxdr.factorize, KEY),
                "hashed": functools.partial(jaxdr.factorize, KEY, route="hashed"),
                "resonator": functools.partial(resonator.factorize, KEY),
            }
            if not noise and size[1] * size[2] <= size[0] - 20:
                sides["elimination"] = exact.eliminate
            if size[2] ** size[1] * size[0] * size[3] < 3e10:
                sides["exhaustive"] = functools.partial(jaxdr.factorize, KEY, route="exhaustive")
            calls = (lambda f=f, c=cases: [f(*x) for x, _ in c] for f in sides.values())
            times = {}
            for name, timing in zip(sides, race(*calls, least=0.05), strict=True):
                right = [
                    (r.indices == c[1]).all(1) for r, c in zip(timing.result, cases, strict=True)
                ]
                fair = np.mean(right) >= 0.98
                times[name] = 1e3 * timing.seconds / np.size(right) if fair else math.inf
            ours = times.pop("default")
            best = min(times, key=times.get)
            row(*size, f"{noise:.0%}", ours, best, times[best], times[best] / ours)


def sums():
    """With `method`, the decoder is the resonator alone."""
    print()
    header("N", "F", "M", "products", "sums", "ms", "whole", "resonator, ms", "whole", "ratio")
    for dim, factors, items, terms, count in (2048, 4, 100, 10, 8), (3000, 3, 300, 6, 5):
        (space, books, products), truth = problem("map", dim, factors, items, terms * count, 0)
        queries = space.bundle(products.reshape(count, terms, dim))
        wanted = [set(map(tuple, each.tolist())) for each in truth.reshape(count, terms, factors)]
        decode = functools.partial(superposition.factorize, KEY, space, books, queries)
        cells = []
        for timing in race(decode, functools.partial(decode, method="self-inhibition"), repeats=1):
            pairs = zip(*jax.device_get((timing.result.indices, timing.result.found)), strict=True)
            got = [set(map(tuple, indices[found].tolist())) for indices, found in pairs]
            cells += [1e3 * timing.seconds / count, sum(map(set.__eq__, got, wanted))]
        row(dim, factors, items, terms, count, *cells, cells[2] / cells[0])


def interruptions():
    """From Ctrl-C until the call has ended and another has been answered."""
    print()
    header("call, on queries without an answer", "seconds after Ctrl-C")
    small = problem("map", 1024, 3, 32, 256)[0]
    cases = {
        "`jaxdr.factorize`, 1e14": (jaxdr.factorize, 1024, 4, 3163),
        "`resonator.factorize`, 1e10": (resonator.factorize, 2048, 4, 320),
        "`exact.search`, 1e10": (exact.search, 2048, 4, 320),
        "`superposition.factorize`, 1e12": (superposition.factorize, 1024, 4, 1024),
    }
    jaxdr.factorize(KEY, *small)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    for name, (function, *size) in cases.items():
        arguments = problem("map", *size, 256, 0.5)[0]
        threading.Timer(12, os.kill, (os.getpid(), signal.SIGINT)).start()
        begun = time.perf_counter()
        try:
            jax.block_until_ready(function(KEY, *arguments))
            time.sleep(12)
        except KeyboardInterrupt:
            jax.block_until_ready(jaxdr.factorize(KEY, *small))
            row(name, time.perf_counter() - begun - 12)


def main():
    large()
    any_size()
    sums()
    interruptions()
