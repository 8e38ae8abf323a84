"""Where elimination, exhaustive search and the resonator are each the fastest."""

import math

import jax

from benchmarks.timing import header, race, row
from jaxdr import resonator, vsa
from jaxdr.resonator import costs, exact

KEY = jax.random.key(12)
# N, F, M, queries, and the shares of flipped bits.
CASES = [
    (1024, 3, 32, 256, (0, 0.1, 0.3)),
    (1024, 3, 100, 128, (0, 0.1, 0.3)),
    (1024, 3, 256, 64, (0, 0.1, 0.2)),
    (2048, 4, 56, 64, (0, 0.1)),
    (4096, 3, 512, 32, (0, 0.1, 0.2)),
    (4096, 2, 4096, 64, (0, 0.1)),
]


def case(dim, factors, items, count, noise):
    space = vsa.MAP(dim)
    books, queries, truth = resonator.random_problems(KEY, space, [items] * factors, count, noise)
    routes = {
        "resonator": lambda: resonator.factorize(KEY, space, books, queries),
        "search": lambda: exact.search(KEY, space, books, queries),
    }
    if not noise and factors * items <= costs.most_unknowns(space):
        routes["elimination"] = lambda: exact.eliminate(space, books, queries)
    cells, seconds = [], {}
    for name, timing in zip(routes, race(*routes.values(), repeats=1), strict=True):
        solved = float((timing.result.indices == truth).all(-1).mean())
        seconds[name] = timing.seconds if solved >= 0.98 else math.inf
        time = f"{1e3 * timing.seconds / count:.2g}"
        cells.append(f"{float(time):g}" + ("" if solved == 1 else f" ({solved:.0%} solved)"))
    blank = [""] * (3 - len(cells))
    row(dim, factors, items, f"{noise:.0%}", count, *cells, *blank, min(seconds, key=seconds.get))


def main():
    names = "resonator, ms", "search, ms", "elimination, ms", "fastest"
    header("N", "F", "M", "flipped", "queries", *names)
    for *size, noises in CASES:
        for noise in noises:
            case(*size, noise)
