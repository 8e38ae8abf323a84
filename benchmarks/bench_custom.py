"""`resonator.Custom` with a threshold and noise, beside the same rule in batched PyTorch.

Both stop a query when its leading items bind to it, and both take it out of the batch then.
"""

import statistics

import jax
import numpy as np
import torch

from benchmarks.baselines.torch_resonator import start, sweep
from benchmarks.timing import header, race, row
from jaxdr import resonator, vsa, with_settings

# Dimension, factors, items, queries.
CASES = [
    (1024, 3, 100, 256),
    (1500, 3, 100, 256),
    (1024, 3, 256, 64),
    (2048, 4, 40, 64),
    (3000, 2, 1500, 64),
    (700, 3, 60, 1024),
    (1024, 3, 100, 1),
]
LIMIT = 5000


def sparse(key, similarities, threshold=0.03, noise=0.01):
    noisy = similarities + noise * jax.random.normal(key, similarities.shape)
    return jax.numpy.where(noisy > threshold, noisy, 0)


def four_bits(key, codebook):
    return (
        jax.numpy.round(7 * (codebook + 0.1 * jax.random.normal(key, codebook.shape)).clip(-1, 1))
        / 7
    )


@torch.inference_mode()
def peer(books, stored, queries, threshold, noise):
    torch.manual_seed(0)
    factors, _, dim = books.shape
    scaled, running = (stored / dim).mT.contiguous(), torch.arange(len(queries))
    estimates, residual = start(stored, queries)
    indices, steps = torch.zeros(len(queries), factors, dtype=torch.long), torch.zeros(len(queries))
    for step in range(1, LIMIT + 1):
        residual, peaks = sweep(stored, scaled, estimates, residual, threshold, noise)
        guess = queries.clone()
        for book, peak in zip(books, peaks, strict=True):
            guess *= book[peak.indices]
        if (done := (guess.mean(1) > 0.5) | (step == LIMIT)).any():
            indices[running[done]] = torch.stack([peak.indices for peak in peaks], 1)[done]
            steps[running[done]] = step
            running, residual, queries = running[~done], residual[~done], queries[~done]
            estimates = [estimate[~done] for estimate in estimates]
            if not len(running):
                break
    return indices, steps


def compare(dim, factors, items, count, device):
    key, space = jax.random.key(0), vsa.MAP(dim)
    books, queries, truth = resonator.random_problems(key, space, [items] * factors, count)
    threshold = statistics.NormalDist().inv_cdf(1 - max(8 / items, 0.02)) / dim**0.5
    hooks = {"activation": sparse} | ({"device": four_bits} if device else {})
    method = with_settings(resonator.Custom(**hooks), threshold=threshold, noise=0.25 / dim**0.5)
    stored = four_bits(key, books) if device else books
    tensors = [torch.tensor(np.array(x), dtype=torch.float32) for x in (books, stored, queries)]

    def ours():
        result = resonator.factorize(key, space, books, queries, method=method, max_steps=LIMIT)
        return result.indices, result.steps

    timings, cells = race(ours, lambda: peer(*tensors, threshold, 0.25 / dim**0.5)), []
    for timing in timings:
        indices, steps = map(np.asarray, timing.result)
        solved = (indices == np.asarray(truth)).all(1).mean()
        cells += [1e3 * timing.seconds / count, round(steps.mean()), f"{solved:.1%}"]
    ratio = timings[1].seconds / timings[0].seconds
    for_a_sweep = ratio * cells[1] / cells[4]
    row(dim, factors, items, count, "4 bits" if device else "exact", *cells, ratio, for_a_sweep)


def main():
    columns = ("ms a query", "sweeps", "solved")
    theirs = (f"PyTorch {name}" for name in columns)
    header("N", "F", "M", "batch", "codebooks", *columns, *theirs, "ratio", "for a sweep")
    for case in CASES:
        compare(*case, device=False)
    for case in CASES[:3]:
        compare(*case, device=True)
