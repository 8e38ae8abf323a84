import jax
import numpy as np
import pytest

from jaxdr import vsa
from jaxdr.core.errors import InputError
from jaxdr.data import archive
from jaxdr.data.vocabularies import load_vocabulary, save_vocabulary

NAMES = ["hue", "red", "size", "größe", "=1+1", "absent"]


@pytest.fixture(scope="module")
def words():
    return vsa.Vocabulary.random(jax.random.key(0), vsa.MAP(512), NAMES)


def test_symbols_go_in_and_labels_come_out(words):
    apple = words.record({"hue": "red", "size": words["größe"]})
    read = words.read_record(apple, ["hue", "size", "=1+1"])
    assert [label.name for label in read.values()] == ["red", "größe", None]
    spelled = words.read_sequence(vsa.sequences.encode(words.space, words[["red", "hue"]]), 3)
    assert [label.name for label in spelled] == ["red", "hue", None]
    assert repr(read["=1+1"]).startswith("absent")
    assert repr(words.lookup(words["absent"])).startswith("'absent' (similarity 1.00, margin")
    assert words.read_set(words.set(["size", "hue"])) == ["hue", "size"]
    assert [label.name for label in words.lookup(words[NAMES[:2]])] == NAMES[:2]
    more = words.extended({"apple": apple}).without("hue")
    assert [label.name for label in more.top(apple, 2)] == ["apple", None]
    assert "apple" not in words


def test_a_codebook_can_be_prepared_inside_jit(words):
    found = jax.jit(lambda x: vsa.cleanup(words.space, vsa.prepare(words.space, words.vectors), x))
    assert found(words["size"]).index == 2


def test_a_vector_depends_on_its_name_alone(words):
    other = vsa.Vocabulary.random(jax.random.key(0), words.space, NAMES[::-1])
    np.testing.assert_array_equal(other[NAMES], words.vectors)


@pytest.mark.parametrize(
    "kind", [vsa.BSC(8), vsa.GHRR(8, 2), vsa.MCR(8, 4), vsa.MAPI(8, 3)], ids=repr
)
def test_files_keep_names_vectors_and_space(kind, tmp_path):
    vectors = np.eye(6, 8, dtype=np.complex64 if kind.is_complex else np.int8)
    save_vocabulary(tmp_path / "v.safetensors", vsa.Vocabulary(kind, NAMES, vectors))
    loaded = load_vocabulary(tmp_path / "v.safetensors")
    assert (loaded.space, list(loaded), loaded.vectors.dtype) == (kind, NAMES, vectors.dtype)
    np.testing.assert_array_equal(loaded.vectors, vectors)


def test_own_spaces_and_damaged_files(own, tmp_path):
    path = tmp_path / "v.safetensors"
    save_vocabulary(path, vsa.Vocabulary(own, ["a"], np.ones((1, 256))))
    assert load_vocabulary(path, own).space == own
    with pytest.raises(InputError, match="pass it as space="):
        load_vocabulary(path)
    with pytest.raises(InputError, match="was saved in Own"):
        load_vocabulary(path, vsa.HRR(256))
    archive.save(path, "vocabulary", {"vectors": np.ones((1, 2))}, {"names": 3, "space": {}})
    with pytest.raises(InputError, match="damaged"):
        load_vocabulary(path)


def test_bad_names_are_refused(words):
    with pytest.raises(InputError, match="did you mean 'size'"):
        words["sise"]
    with pytest.raises(InputError, match="'red' comes twice"):
        words.extended({"red": words["hue"]})
    with pytest.raises(InputError, match="list of strings"):
        vsa.Vocabulary.random(jax.random.key(0), words.space, "abc")
