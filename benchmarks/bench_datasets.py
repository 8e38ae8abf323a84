"""Real data from file to accuracy, beside the recipes of torchhd's examples.

Every run is a new process with no cache of compiled programs. Its time starts after the imports.
`JAXDR_DATA` names a folder with Isolet.mat, languages/ and mutag/; Fashion-MNIST is there too, in
fashion-mnist/, or where Debian's dataset-fashion-mnist puts it. A set that is absent is skipped.
"""

import csv
import gzip
import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from scipy import io
from sklearn.model_selection import StratifiedKFold

DATA = Path(os.environ.get("JAXDR_DATA", "data"))
FASHION = DATA / "fashion-mnist"
FASHION = FASHION if FASHION.exists() else Path("/usr/share/datasets/fashion-mnist")
DIM = 10_000  # In all of torchhd's examples.


def fashion():
    def read(name, skip):
        return np.frombuffer(gzip.decompress((FASHION / name).read_bytes()), np.uint8, offset=skip)

    def part(name):
        images = read(f"{name}-images-idx3-ubyte.gz", 16).reshape(-1, 784)
        return images, read(f"{name}-labels-idx1-ubyte.gz", 8).astype(int)

    return [(part("train"), part("t10k"))]


def isolet():
    """A quarter of each letter's examples is the test set."""
    stored = io.loadmat(DATA / "Isolet.mat")
    rows, labels = stored["X"], stored["Y"].ravel().astype(int) - 1
    pair = next(StratifiedKFold(4, shuffle=True, random_state=0).split(rows, labels))
    return [[(rows[own], labels[own]) for own in pair]]


def languages():
    def part(name):
        with (DATA / "languages" / f"{name}.tsv").open(encoding="utf-8") as file:
            names, texts = zip(*[*csv.reader(file, delimiter="\t")][1:], strict=True)
        return texts, np.unique(names, return_inverse=True)[1]

    return [(part("train"), part("test"))]


def mutag(seed=0):
    """Ten folds. The graphs have no labels on their nodes, since torchhd's recipe takes none."""

    def read(name):
        return np.loadtxt(DATA / "mutag" / f"MUTAG_{name}.txt", int, delimiter=",")

    edges, owners, labels = read("A") - 1, read("graph_indicator") - 1, read("graph_labels") > 0
    graphs = [edges[owners[edges[:, 0]] == i] - np.argmax(owners == i) for i in range(len(labels))]
    folds = StratifiedKFold(10, shuffle=True, random_state=seed).split(graphs, labels)
    return [[([graphs[i] for i in own], labels[own].astype(int)) for own in pair] for pair in folds]


def million():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1_010_000, 10))
    labels = (np.sin(2 * rows[:, 0]) + rows[:, 1] * rows[:, 2] > 0).astype(int)
    return [((rows[:-10_000], labels[:-10_000]), (rows[-10_000:], labels[-10_000:]))]


def ours(name, **options):
    from jaxdr.estimators import GraphEncoder, HDClassifier, TextEncoder

    encoder = {"languages": TextEncoder(), "mutag": GraphEncoder()}.get(name, "fourier")

    def accuracy(known, new):
        return HDClassifier(encoder=encoder, random_state=0, **options).fit(*known).score(*new)

    return accuracy


def theirs(name, batch):
    """The encoder of the example for this set, and one pass of centroids."""
    import torch
    import torchhd
    from torchhd import embeddings

    torch.manual_seed(0)
    torch.set_grad_enabled(False)

    def sinusoid(rows):
        waves = embeddings.Sinusoid(rows.shape[1], DIM)
        return lambda x: waves(torch.tensor(x) / 255).sign()

    def record(rows):
        keys, levels = embeddings.Random(rows.shape[1], DIM), embeddings.Level(100, DIM, low=-1)
        return lambda x: torchhd.multiset(torchhd.bind(keys.weight, levels(torch.tensor(x)))).sign()

    def trigrams(texts):
        letters = embeddings.Random(28, DIM, padding_idx=0)

        def encode(texts):
            codes = np.array([text[:128].encode() for text in texts], "S128").view(np.uint8)
            tokens = np.where(codes == 32, 27, codes % 32).reshape(len(texts), 128)
            return torchhd.ngrams(letters(torch.tensor(tokens).long()), 3).sign()

        return encode

    def graphhd(graphs):
        ranks = embeddings.Random(32, DIM)

        def one(edges):
            edges, count = torch.tensor(edges).T, edges.max() + 1
            shares = 0.85 / torch.bincount(edges[1])[edges[1]]
            walk = torch.sparse_coo_tensor(edges, shares, (count, count), check_invariants=False)
            rank = torch.full((count,), 1 / count)
            for _ in range(100):
                rank, before = walk @ rank + 0.15 / count, rank
                if (rank - before).abs().sum() < count * 1e-6:
                    break
            ends = ranks(rank.argsort().argsort()[edges[:, edges[0] < edges[1]]])
            return torchhd.multiset(torchhd.bind(*ends))

        return lambda graphs: torch.stack([one(edges) for edges in graphs])

    recipe = {"fashion": sinusoid, "isolet": record, "languages": trigrams, "mutag": graphhd}[name]

    def accuracy(known, new):
        encode, model = recipe(known[0]), torchhd.models.Centroid(DIM, int(known[1].max()) + 1)

        def batches(x, y):
            for i in range(0, len(y), batch):
                yield encode(x[i : i + batch]), torch.tensor(y[i : i + batch])

        for vectors, labels in batches(*known):
            model.add(vectors, labels)
        model.normalize()
        return sum(int((model(x, dot=True).argmax(1) == y).sum()) for x, y in batches(*new)) / len(
            new[1]
        )

    return accuracy


def measure(side, name, options):
    accuracy = {"ours": ours, "theirs": theirs}[side](name, **options)
    start = time.perf_counter()
    mean = np.mean([accuracy(*pair) for pair in globals()[name]()])
    return time.perf_counter() - start, float(mean), peak()


def peak():
    """In GB, on Linux. `getrusage` would count the memory of the process that started this one."""
    status = Path("/proc/self/status")
    return (
        int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1.024e-6
        if status.exists()
        else None
    )


def apart(side, name, **options):
    command = [sys.executable, "-m", __spec__.name, side, name, json.dumps(options)]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": ""}
    return json.loads(
        subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout
    )


def main():
    from benchmarks.timing import header, row

    # The examples take one row at a time. Only the matrix product of Fashion-MNIST gains from more.
    cases = [("mutag", DATA / "mutag", 1), ("isolet", DATA / "Isolet.mat", 1)]
    cases += [
        ("languages", DATA / "languages", 1),
        ("fashion", FASHION, 1),
        ("fashion", FASHION, 256),
    ]
    header("data", "s", "right", "GB", "torchhd's batch", "s", "right", "GB", "ratio")
    for name, path, batch in cases:
        if path.exists():
            own, peer = apart("ours", name), apart("theirs", name, batch=batch)
            row(name, *own, batch, *peer, peer[0] / own[0])
        else:
            row(name, f"skipped: no {path}")
    print()
    header("data", "dimension", "s", "right", "GB")
    for name, dim in [("fashion", 512), ("fashion", 10_000)] * FASHION.exists() + [
        ("million", 4096)
    ]:
        row(name, dim, *apart("ours", name, dim=dim))


if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:3], json.loads(sys.argv[3]))))
