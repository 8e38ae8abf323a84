"""Scenes against template matching by FFT, and trees against reading every path."""

import jax
import jax.numpy as jnp
import numpy as np
import scipy.fft

from benchmarks.timing import header, race, row
from jaxdr import vsa
from jaxdr._batching import cores
from jaxdr.data import glyphs
from jaxdr.resonator import scenes, trees
from jaxdr.vsa import trees as tables

KEY = jax.random.key(11)


def scipy_matching(images, count):
    """Plain matching pursuit at whole pixels, told the number of objects; batched over scenes."""
    scene, shape = np.arange(len(images)), images.shape[1:3]
    letters = np.pad(glyphs.letters(), [(0, 0), *((0, side - 32) for side in shape)])
    letters = np.roll(letters, (-16, -16), (1, 2))
    letters /= np.linalg.norm(letters, axis=(1, 2), keepdims=True)
    hues = np.float32([*scenes.COLOURS.values()])
    hues /= np.linalg.norm(hues, axis=1, keepdims=True)
    filters, left, found = scipy.fft.rfft2(letters).conj(), np.moveaxis(images, -1, 1).copy(), []
    for _ in range(count):
        spectra = scipy.fft.rfft2(left)[:, :, None] * filters
        planes = scipy.fft.irfft2(spectra, shape, workers=cores())
        scores = (hues @ planes.reshape(len(scene), 3, -1)).reshape(len(scene), -1)
        best = scores.argmax(1)
        colour, letter, y, x = np.unravel_index(best, (len(hues), len(letters), *shape))
        for i in scene:
            ink = np.roll(letters[letter[i]], (y[i], x[i]), (0, 1))
            left[i] -= scores[i, best[i]] * hues[colour[i], :, None, None] * ink
        found.append((letter, colour, x, y))
    return scenes.Objects(*np.stack(found, -1))


def scene_rows(name, count, objects, methods, **options):
    model = scenes.model(KEY, glyphs.letters(), **options)
    truth = scenes.random_objects(KEY, model, (count, objects))
    images = scenes.render(model, truth)

    def side(method):
        if method == "SciPy":
            return lambda: scipy_matching(np.asarray(images), objects)
        vectors = lambda: scenes.encode(model, images)  # noqa: E731
        return lambda: scenes.factorize(KEY, model, vectors(), method=method).objects

    for method, timing in zip(methods, race(*map(side, methods)), strict=True):
        right = float(scenes.recovered(model, truth, timing.result).mean())
        row(name, method, 1e3 * timing.seconds / count, right, timing.compile)


def tree_row(dim, depth, count):
    space = vsa.MAP(dim)
    branches, items = jnp.split(space.random(KEY, 102), [2])
    symbols = np.random.default_rng(0).integers(100, size=(count, 16))
    shapes = [trees.random_paths(key, depth, 16) for key in jax.random.split(KEY, count)]
    pairs = [*zip(shapes, symbols, strict=True)]
    vectors = jnp.stack([tables.encode(space, branches, p, items[s]) for p, s in pairs])
    ours, reading = race(
        lambda: trees.decode(KEY, space, branches, items, tree=vectors, depth=depth),
        lambda: tables.decode(space, branches, items, tree=vectors, depth=depth),
        repeats=1,
    )
    truth = [dict(zip(paths, chosen.tolist(), strict=True)) for paths, chosen in pairs]
    read = (jax.tree.map(lambda x, i=i: x[i], reading.result).as_dict() for i in range(count))
    row(
        dim,
        depth,
        1e3 * ours.seconds / count,
        np.mean([ours.result.as_dict(i) == tree for i, tree in enumerate(truth)]),
        1e3 * reading.seconds / count,
        np.mean([found == tree for found, tree in zip(read, truth, strict=True)]),
    )


def main():
    header("scenes", "method", "ms per scene", "objects right", "compile, s")
    every = "resonator", "template-matching", "SciPy"
    scene_rows("3 letters, 56 × 56", 128, 3, every)
    scene_rows("6 letters, 128 × 128", 16, 6, every, shape=(128, 128))
    scene_rows("1 letter, turned and scaled", 64, 1, every[:1], max_angle=89, max_scale=1.4)
    print()
    header("N", "depth", "resonator, ms per tree", "whole", "every path, ms per tree", "whole")
    tree_row(2000, 6, 64)
    tree_row(10_000, 6, 32)
    tree_row(10_000, 11, 4)
