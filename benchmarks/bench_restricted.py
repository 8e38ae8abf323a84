"""The restricted machine's defaults against scikit-learn's BernoulliRBM at its best settings.

Both mend held-out digits with a tenth of their pixels flipped. It uses scikit-learn's digits, or
MNIST's with `python -m benchmarks.bench_restricted t10k-images-idx3-ubyte.gz`.
"""

import gzip
import itertools
import sys
import time
from pathlib import Path

import jax
import numpy as np
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.neural_network import BernoulliRBM

from benchmarks import timing
from jaxdr.memory import restricted

KEY = jax.random.key(0)


def digits(path):
    """Rows of bits to learn, a tenth more to mend, and their noisy copies."""
    if path is None:
        bits = load_digits().data > 8
    else:
        raw = Path(path).read_bytes()
        raw = gzip.decompress(raw) if str(path).endswith(".gz") else raw
        bits = np.frombuffer(raw, np.uint8, offset=16).reshape(-1, 784) > 127
    rng = np.random.default_rng(0)
    wanted, seen = np.split(rng.permutation(bits), [len(bits) // 10])
    return (x.astype(np.float32) for x in (seen, wanted, wanted ^ (rng.random(wanted.shape) < 0.1)))


def clocked(function):
    wall, processor = time.perf_counter(), time.process_time()
    result = jax.block_until_ready(function())
    return result, time.perf_counter() - wall, time.process_time() - processor


def main(path=None):
    seen, wanted, cues = digits(path)
    hidden, tried = 64 if path is None else 256, {}

    def right(states):
        return 100 * np.mean((np.asarray(states) > 0.5) == wanted).item()

    def ours():
        return restricted.learn(KEY, restricted.machine(KEY, seen.shape[1], hidden), seen).model

    def theirs(*settings):
        units, rate, batch, epochs = settings
        peer = BernoulliRBM(units, learning_rate=rate, batch_size=batch, n_iter=epochs)
        peer, *seconds = clocked(lambda: peer.set_params(random_state=0).fit(seen))
        # It has no recall, so it gets the best number of passes up and down.
        state, passes = cues, []
        for _ in range(4):
            state = expit(peer.transform(state) @ peer.components_ + peer.intercept_visible_)
            passes.append(right(state))
        weights = peer.components_.T, peer.intercept_visible_, peer.intercept_hidden_
        ours_on_it = restricted.Machine(*weights, seen[:48]).recall(KEY, cues).state
        tried[settings] = max(passes), seconds[0]
        timing.row("scikit-learn", *settings, max(passes), right(ours_on_it), *seconds)

    def best(count):
        return sorted(tried, key=tried.get, reverse=True)[:count]

    timing.header(
        "machine", "hidden", "rate", "batch", "epochs", "% right, up and down",
        "% right, by jaxdr's recall", "seconds", "processor seconds",
    )  # fmt: skip
    times = []
    for call in ("first call", "second call"):
        model, *seconds = clocked(ours)
        scores = right(model.visible(model.hidden(cues))), right(model.recall(KEY, cues).state)
        timing.row(f"jaxdr, {call}", hidden, "", "", "", *scores, *seconds)
        times.append(seconds[0])
    for rate, batch in itertools.product([0.003, 0.01, 0.03, 0.1], [10, 50]):
        theirs(hidden, rate, batch, 10)
    for _, rate, batch, _ in best(3):
        theirs(hidden, rate, batch, 40)
    ((_, *settings),) = best(1)
    for units in (hidden // 2, 2 * hidden):
        theirs(units, *settings)
    score, seconds = tried[best(1)[0]]
    print(
        f"\nscikit-learn's best is {score:.1f}% and jaxdr's {scores[1]:.1f}%, trained "
        f"{seconds / times[1]:.1f} times as fast, or {seconds / times[0]:.1f} with the compile."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
