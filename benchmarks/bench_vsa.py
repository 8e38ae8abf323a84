"""Cleanup, encoders, structures and primitives against torchhd and faiss, and their agreement."""

import warnings

import faiss
import jax
import numpy as np
import torch
import torchhd
from sklearn.datasets import load_digits
from torchhd import embeddings, models

from benchmarks.timing import header, race, row
from jaxdr import vsa
from jaxdr.vsa import classify, encoders, graphs, records, sequences

KEY = jax.random.key(0)
rng = np.random.default_rng(0)


def main():
    with torch.no_grad(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The norm of a vector")  # torchhd's, of empty classes
        for part in (agreement, cleanup, primitives, encoding):
            part()
            print()


def agreement():
    """The largest difference from torchhd on the same tensors, which go into jaxdr as they are."""
    header("space", "bind", "unbind", "similarity")
    blocks = vsa.SparseBlocks(1024 * 16, 16)
    spaces = {
        "MAP": vsa.MAP(1024), "BSC": vsa.BSC(1024), "HRR": vsa.HRR(1024), "FHRR": vsa.FHRR(1024),
        "VTB": vsa.VTB(1024), "MCR": vsa.MCR(1024), "CGR": vsa.CGR(1024), "BSBC": blocks,
    }  # fmt: skip
    for name, space in spaces.items():
        torch.manual_seed(0)
        options = {"block_size": 16} if name in ("MCR", "CGR", "BSBC") else {}
        a, b = (torchhd.random(8, 1024, name, **options) for _ in range(2))
        theirs = a.bind(b), a.bind(b.inverse()), torchhd.cos(a, b)
        if space is blocks:  # torchhd keeps the places of the ones, and counts chance matches.
            a, b = blocks.from_indices(a), blocks.from_indices(b)
            ours = (
                *map(blocks.indices, (space.bind(a, b), space.unbind(a, b))),
                (15 * space.similarity(a, b) + 1) / 16,
            )
        else:  # torchhd compares CGR vectors as it does those of MCR.
            metric = spaces["MCR"] if name == "CGR" else space
            ours = space.bind(a, b), space.unbind(a, b), metric.similarity(a, b)
        gaps = [
            float(np.abs(np.asarray(x, complex) - y.numpy(force=True)).max())
            for x, y in zip(ours, theirs, strict=True)
        ]
        row(name, *gaps)
        assert max(gaps) < 1e-5, f"{name} does not agree with torchhd"


def cleanup():
    """A peer's column says how many times longer it takes."""
    header(
        "dim", "items", "queries", "jaxdr ms", "torchhd cos", "torchhd dot", "dot, for float input",
        "prepared ms", "faiss",
    )  # fmt: skip
    for case in [
        (1024, 100, 1),
        (2000, 500, 64),
        (10_000, 1000, 1),
        (10_000, 1000, 256),
        (1024, 50_000, 512),
    ]:
        _cleanup_case(*case)


def _cleanup_case(dim, items, count):
    space = vsa.MAP(dim)
    book = space.random(KEY, items)
    queries = space.flip(KEY, book[rng.integers(items, size=count)], 0.3)
    prepared, floats = vsa.prepare(space, book), [x.astype("float32") for x in (book, queries)]
    their_book, their_queries = _torch(book), _torch(queries)
    index, packed = faiss.IndexBinaryFlat(dim), np.packbits(np.asarray(queries) < 0, 1)
    index.add(np.packbits(np.asarray(book) < 0, 1))
    cos, peer, ours, floating, flat, ready = _race(
        lambda: torchhd.cos(their_queries, their_book).max(-1).indices,
        # Among signs a dot product ranks as the cosine of `torchhd.cleanup` does, and is faster.
        lambda: torchhd.dot(their_queries, their_book).max(-1).indices,
        lambda: vsa.cleanup(space, book, queries).index,
        lambda: vsa.cleanup(space, *floats).index,
        lambda: index.search(packed, 2)[1][:, 0],
        lambda: vsa.cleanup(space, prepared, queries).index,
        same=True,
    )
    row(dim, items, count, ours, cos / ours, peer / ours, peer / floating, ready, flat / ready)


def primitives():
    header("space", "operation", "torchhd ms", "jaxdr ms", "ratio")
    for name in ("MAP", "BSC", "HRR", "FHRR", "VTB", "MCR"):
        _primitive_cases(name)


def _primitive_cases(name, count=1024, dim=4096):
    space = vsa.space_named(name, dim)
    a, b = space.random(KEY, (2, count))
    x, y = (_torch(v, name) for v in (a, b))
    groups, their_groups = a.reshape(32, -1, dim), x.reshape(32, -1, dim)
    # torchhd's similarity of residues holds every pair of elements, and its VTB a copy a block.
    some = 2 if name == "MCR" else 256
    few = 128 if name == "VTB" else count
    a_few, b_few, a_some, x_few, y_few, x_some = (
        a[:few],
        b[:few],
        a[:some],
        x[:few],
        y[:few],
        x[:some],
    )
    binary = name in ("BSC", "MCR")  # There torchhd's bundle is normalized.
    cases = {
        f"bind {few}": (lambda: x_few.bind(y_few), lambda: space.bind(a_few, b_few)),
        f"bundle 32 × {count // 32}": (
            their_groups.multibundle,
            lambda: space.normalize(space.bundle(groups)) if binary else space.bundle(groups),
        ),
        f"similarity {some} × {few}": (
            lambda: torchhd.cos(x_some, y_few),
            lambda: space.similarity(a_some, b_few),
        ),
    }
    for operation, sides in cases.items():
        peer, ours = _race(*sides)
        row(name, operation, peer, ours, peer / ours)


def encoding():
    header("work", "dim", "batch", "torchhd ms", "jaxdr ms", "ratio")
    for dim, batch in ((1000, 16), (10_000, 64)):
        for work, sides in _structures(dim, batch).items():
            peer, ours = _race(*sides)
            row(work, dim, batch, peer, ours, peer / ours)
    for dim in (1000, 10_000):
        for work, sides in _digits(dim).items():
            peer, ours = race(*sides)
            work += f" (accuracy {peer.result:.3f} and {ours.result:.3f})"
            row(
                work, dim, 1797, 1e3 * peer.seconds, 1e3 * ours.seconds, peer.seconds / ours.seconds
            )


def _structures(dim, batch, length=32):
    space = vsa.MAP(dim)
    keys, book = space.random(KEY, (2, length))
    tokens, edges = (
        rng.integers(length, size=(batch, length)),
        rng.integers(length, size=(batch, length, 2)),
    )
    items = book[tokens]
    t_keys, t_book, t_items = map(_torch, (keys, book, items))
    t_tokens, t_edges = torch.tensor(tokens), torch.tensor(edges)
    record, sequence = records.encode(space, keys, items), sequences.encode(space, items)
    t_record, t_sequence = _torch(record), _torch(sequence)

    def their_sequence():
        shifted = torch.stack([t_sequence.permute(-i) for i in range(length)], 1)
        return torchhd.cos(shifted, t_book).argmax(-1)

    return {
        "encode records": (
            lambda: torchhd.hash_table(t_keys, t_items),
            lambda: records.encode(space, keys, items),
        ),
        "encode sequences": (
            lambda: torchhd.bundle_sequence(t_items),
            lambda: sequences.encode(space, items),
        ),
        "encode trigrams": (
            lambda: torchhd.ngrams(t_book[t_tokens]),
            lambda: encoders.token_ngrams(space, book, tokens),
        ),
        "encode graphs": (
            lambda: torchhd.graph(t_book[t_edges.mT], directed=True),
            lambda: graphs.encode(space, book, edges),
        ),
        "decode records": (
            lambda: torchhd.cos(t_record[:, None].bind(t_keys), t_book).argmax(-1),
            lambda: records.decode(space, keys, book, record=record),
        ),
        "decode sequences": (
            their_sequence,
            lambda: sequences.decode(space, book, sequence=sequence, length=length),
        ),
    }


def _digits(dim):
    """From pixels to the test accuracy, on 1,200 digits to learn from and 597 to classify."""
    x, y = load_digits(return_X_y=True)
    x = (x / 16).astype(np.float32)
    t_x, t_y = torch.tensor(x), torch.tensor(y)

    def their_levels():
        keys, levels = torchhd.random(64, dim), embeddings.Level(17, dim)
        vectors = torch.cat(
            [torchhd.hash_table(keys, levels(part)).sign() for part in t_x.split(8)]
        )
        model = models.Centroid(dim, 10)
        model.add(vectors[:1200], t_y[:1200])
        return float((model(vectors[1200:]).argmax(1) == t_y[1200:]).float().mean())

    def their_waves():
        vectors, model = embeddings.Sinusoid(64, dim)(t_x), models.Centroid(dim, 10)
        for _ in range(20):
            for part, labels in zip(vectors[:1200].split(32), t_y[:1200].split(32), strict=True):
                model.add_online(part, labels)
        return float((model(vectors[1200:]).argmax(1) == t_y[1200:]).float().mean())

    def accuracy(space, encode, learner):
        model = classify.fit(KEY, space, encode(x[:1200]), y[:1200], 10, learner=learner)
        return float(np.mean(np.asarray(classify.predict(model, encode(x[1200:]))) == y[1200:]))

    def our_levels():
        space = vsa.MAP(dim)
        encoder = encoders.record(KEY, encoders.levels(KEY, space, 17), 64)
        return accuracy(space, lambda rows: space.normalize(encoder.encode(rows)), "centroid")

    def our_waves(learner):
        encoder = encoders.fourier_features(KEY, vsa.HRR(dim), 64, bandwidth=2.0)
        return accuracy(encoder.space, encoder.encode, learner)

    return {
        "digits: levels, centroids": (their_levels, our_levels),
        "digits: waves, 20 adaptive epochs": (their_waves, lambda: our_waves("adaptive")),
        "the same against the default learner": (their_waves, lambda: our_waves("ridge")),
    }


def _torch(vectors, name="MAP"):
    """The same vectors in torchhd's default type."""
    options = {"block_size": 16} if name == "MCR" else {}
    values = torch.tensor(np.array(vectors))
    tensor = torchhd.empty(values[..., 0].numel(), values.shape[-1], name, **options)
    return tensor.reshape(values.shape).copy_(values)


def _race(*sides, same=False):
    """Milliseconds of a call."""
    timings = race(*sides, least=0.03)
    assert not same or all(np.array_equal(t.result, timings[0].result) for t in timings)
    return [1e3 * timing.seconds for timing in timings]
