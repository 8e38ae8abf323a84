import numpy as np
import pytest
import safetensors.numpy

from jaxdr.core.errors import InputError
from jaxdr.data import archive


@pytest.fixture
def path(tmp_path):
    return tmp_path / "thing.safetensors"


def test_round_trip(path):
    arrays = {
        "turned": np.arange(6, dtype=np.float32).reshape(2, 3).T,
        "phasors": np.exp(1j * np.arange(3)).astype(np.complex64),
        "bits": np.array([True, False]),
        "big-endian": np.arange(3, dtype=">i4"),
        "scalar": np.int8(3),
        "empty": np.zeros((0, 4)),
    }
    archive.save(path, "thing", arrays, {"words": ["é", "=1"]})
    loaded = archive.load(path, "thing")
    assert (loaded.metadata, loaded.version) == ({"words": ["é", "=1"]}, 3)
    by_the_library = safetensors.numpy.load_file(path)
    for name, values in arrays.items():
        np.testing.assert_array_equal(by_the_library[name], values)
        np.testing.assert_array_equal(loaded.arrays[name], values)
        assert loaded.arrays[name].shape == values.shape
        assert loaded.arrays[name].dtype.name == values.dtype.name


@pytest.mark.parametrize(
    ("version", "message"), [(3, "holds a thing, not a model"), (4, "format 4.*upgrade")]
)
def test_other_contents_are_refused(path, version, message):
    archive.save(path, "thing", {"a": np.ones(1)}, {}, version=version)
    with pytest.raises(InputError, match=message):
        archive.load(path, "model")


def test_missing_damaged_and_foreign_files(path):
    with pytest.raises(InputError, match="no such file"):
        archive.load(path, "thing")
    archive.save(path, "thing", {"a": np.ones(9)}, {})
    for contents in (path.read_bytes()[:-4], b"", safetensors.numpy.save({"a": np.ones(1)})):
        path.write_bytes(contents)
        with pytest.raises(InputError, match="not a thing saved by jaxdr"):
            archive.load(path, "thing")
