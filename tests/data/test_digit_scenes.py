import gzip
import struct

import numpy as np
import pytest
from sklearn import datasets

from jaxdr import InputError
from jaxdr.data import digit_scenes, read_labelled
from jaxdr.lab import environment


def test_scenes_show_their_objects_and_only_allowed_ones(key):
    source = digit_scenes.handwriting()[1]
    allowed = np.random.default_rng(0).random(digit_scenes.SIZES) < 0.2
    images, indices, present = map(np.asarray, digit_scenes.draw(key, source, 300, allowed))
    assert allowed[*indices.T].all()
    assert {len({*map(tuple, scene[:, 2:])}) for scene in indices} == {3}
    assert np.bincount(present.sum(1))[1:].min() > 70
    colours = np.array([*digit_scenes.COLOURS.values()])
    alone = present.sum(1) == 1
    for image, (digit, colour, row, column) in zip(images[alone], indices[alone, 0], strict=True):
        np.testing.assert_array_equal(image.any((0, 1)), colours[colour])
        windows = np.lib.stride_tricks.sliding_window_view(image.max(-1), (8, 8))
        near = windows[8 * row : 8 * row + 3, 8 * column : 8 * column + 3].reshape(9, 1, 8, 8)
        assert np.abs(near - source.images[source.labels == digit]).max((2, 3)).min() < 1e-5


def test_mnists_labels_are_found_beside_its_images(tmp_path):
    digits = datasets.load_digits()
    pixels = np.pad(digits.images[:40].repeat(3, 1).repeat(3, 2), ((0, 0), (2, 2), (2, 2)))
    images, labels = (tmp_path / f"t10k-{n}-ubyte.gz" for n in ("images-idx3", "labels-idx1"))
    header = struct.pack(">4i", 2051, 40, 28, 28)
    images.write_bytes(gzip.compress(header + np.uint8(15 * pixels).tobytes()))
    with pytest.raises(InputError, match="labels"):
        read_labelled(images)
    header = struct.pack(">2i", 2049, 40)
    labels.write_bytes(gzip.compress(header + np.uint8(digits.target[:40]).tobytes()))
    known, new = digit_scenes.handwriting(images)
    assert [*known.labels, *new.labels] == digits.target[:40].tolist()
    np.testing.assert_allclose(new.images[:, ::3, ::3], digits.images[30:40, ::2, ::2] / 16)
    assert labels in environment.contents(images)
