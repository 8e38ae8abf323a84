"""`data.save` and `data.load`. Run as a script, this file is the new process that loads."""

import dataclasses
import importlib
import json
import pkgutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import safetensors.numpy
from flax import nnx
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from sklearn import datasets
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import jaxdr
from jaxdr import InputError, coding, data, estimators, layers, memory, train, vsa
from jaxdr.core import Status, pytree
from jaxdr.core.variants import with_settings
from jaxdr.data import archive, objects, registry
from jaxdr.geometry import beliefs, circuits, latents, readout, rectifiers, sum_products
from jaxdr.memory import boltzmann, hopfield, restricted
from jaxdr.networks import concepts, inference, raam, relations, roles, words
from jaxdr.resonator import scenes
from jaxdr.vsa import classify, encoders, learners

FIXTURES = Path(__file__).parents[1] / "fixtures"
K = jax.random.key(7)
X = np.random.default_rng(0).choice(np.int8([-1, 1]), (6, 64))
REAL, BITS, LABELS = np.float32(X[:, :4]) / 2, X[:, :4] > 0, np.arange(6) % 2
POINTS = 0.5 + REAL[:, :2] / 2
MAP, FHRR = vsa.MAP(64), vsa.FHRR(64)
ITEMS = {"bat": ["flies", "fur"], "hen": ["flies", "eggs"], "cat": ["fur"]}
TYPES, FACT = {"chimp": "ape", "gorilla": "ape"}, ("ape", "likes", "figs")
FAMILY = [{"child": "Ann", "mother": "Bo"}, {"child": "Bo", "mother": "Cy"}]
SENTENCES, TREES = ["a b c", "b a"], ["((a b) c)", "(b a)"]


def patterns(name):
    return X[:, :16] > 0 if memory.MODELS[name].binary else X[:, :16]


def layer(cls, *args, **options):
    return lambda k: cls(*args, rngs=nnx.Rngs(k), **options)


def each(family, names, make, use):
    return {f"{family} {name}": (partial(make, name), partial(use, name)) for name in names}


def squared(key, model, rows):
    return jnp.mean(model(rows) ** 2)


def descend(k, model, **options):
    return train.fit(k, model, squared, REAL, optimizer=optax.adam(0.1), epochs=2, **options)


def resumed(fit):
    return descend(K, fit.model, resume=fit.checkpoint).history


def estimator(k):
    state = np.random.RandomState(int(jax.random.bits(k)))
    return estimators.HDClassifier(dim=64, random_state=state)


# For each kind: how to make one from a key, and what to compute with it.
KINDS = {
    **each("vocabulary", vsa.SPACES,
           lambda n, k: vsa.Vocabulary.random(k, vsa.space_named(n, 64), ITEMS),
           lambda n, m: m.space.similarity(m["hen"], m.vectors)),
    **each("classifier", learners.LEARNERS,
           lambda n, k: classify.fit(k, MAP, X, LABELS, 2, learner=n),
           lambda n, m: classify.scores(m, X)),
    **each("memory", memory.MODELS,
           lambda n, k: memory.store(k, n, patterns(n)), lambda n, m: m.recall(K, patterns(n))),
    **each("hopfield", [*hopfield.RULES, "unlearning"],
           lambda n, k: hopfield.store(X[:3], hopfield.rule_named(n, k)),
           lambda n, m: hopfield.energy(hopfield.add(m, X[3:]), X)),
    **each("zones", ["hard", "gaussian"],
           lambda n, k: coding.zones(k, 16, 0.3, profile=n), lambda n, m: coding.encode(m, POINTS)),
    **each("reader", words.RULES,
           lambda n, k: words.train(k, words.lexicon(ITEMS), rule=n, epochs=1),
           lambda n, m: words.read(K, m.model, "bat")),
    **each("raam", raam.UNITS,
           lambda n, k: raam.train(k, raam.sequences(SENTENCES), 4, units=n, epochs=2),
           lambda n, m: raam.encode(m.model, SENTENCES)),
    "trees": (lambda k: raam.train(k, raam.trees(TREES), 4, epochs=2).model,
              lambda m: raam.encode(m, TREES)),
    "seeds": (lambda k: raam.train_seeds(jax.random.split(k), raam.trees(TREES), 4, epochs=2),
              lambda m: raam.encode(jax.tree.map(lambda x: x[1], m.model), TREES)),
    "detector": (lambda k: raam.train_detector(k, REAL, LABELS, epochs=2), lambda m: m(REAL)),
    "codebook": (lambda k: vsa.prepare(MAP, MAP.random(k, 9)), lambda m: vsa.cleanup(MAP, m, X)),
    "levels": (lambda k: encoders.circular(k, MAP, 8), lambda m: m.encode(REAL)),
    "record": (lambda k: encoders.record(k, encoders.levels(k, MAP, 8), 4),
               lambda m: m.encode(BITS)),
    "projection": (lambda k: encoders.projection(k, MAP, 4), lambda m: m.encode(REAL)),
    "power": (lambda k: encoders.fractional_power(k, FHRR), lambda m: m.encode(REAL)),
    "fourier": (lambda k: encoders.fourier_features(k, vsa.HRR(64), 4), lambda m: m.encode(REAL)),
    "residues": (lambda k: encoders.residues(k, FHRR, [3, 5]), lambda m: m.encode(LABELS)),
    "grid": (lambda k: coding.cells(4), lambda m: coding.encode(m, POINTS)),
    "boltzmann": (lambda k: boltzmann.learn(k, boltzmann.machine(k, 4, 2), BITS, epochs=2),
                  lambda m: boltzmann.log_likelihood(m.model, BITS)),
    "restricted": (lambda k: restricted.learn(k, restricted.machine(k, 4, 2), BITS, epochs=2),
                   lambda m: restricted.gibbs(K, m.model, BITS)),
    "beliefs": (lambda k: beliefs.stack([restricted.machine(k, 4, 3), restricted.machine(k, 3, 2)]),
                lambda m: beliefs.log_likelihood(m, BITS)),
    "circuit": (lambda k: circuits.deep(k, 4, 2, 2), lambda m: m(X[:4, :2])),
    "autoencoder": (lambda k: latents.learn(k, X.reshape(6, 8, 8) > 0, epochs=2),
                    lambda m: m.model.sample(K, 2)),
    "thresholds": (lambda k: readout.fit_thresholds(k, POINTS, LABELS, 2, epochs=2), tuple),
    "sum-product": (lambda k: sum_products.alternating(4), lambda m: m(BITS)),
    "scenes": (lambda k: scenes.model(k, np.stack([np.eye(4), np.tri(4)]), shape=(8, 8), dim=256),
               lambda m: scenes.encode(m, jnp.ones((8, 8, 3)))),
    "items": (lambda k: inference.store(k, ITEMS), lambda m: inference.recall(K, m, ["fur"])),
    "concepts": (lambda k: concepts.add(k, inference.store(k, ITEMS), {"emu": ["eggs"]}, steps=2),
                 lambda m: inference.recall(K, m.memory, ["eggs"])),
    "relations": (lambda k: relations.distributed(k, TYPES, [FACT], size=16),
                  lambda m: relations.estimate(m, FACT)),
    "local": (lambda k: relations.local(TYPES, [FACT]), lambda m: relations.estimate(m, FACT)),
    "roles": (lambda k: roles.store(k, FAMILY), lambda m: roles.ask(K, m, {"child": "Ann"})),
    "embedding": (layer(layers.Embedding, FHRR, 5), lambda m: m(LABELS)),
    "binding": (layer(layers.RoleBinding, MAP, 6), lambda m: m(X)),
    "place": (layer(layers.PowerEncoding, FHRR, 4), lambda m: m(REAL)),
    "product": (layer(layers.Product, 4, MAP, [3, 4]), lambda m: m(REAL)),
    "products": (layer(layers.ProductSum, 4, MAP, [3, 4]), lambda m: m(REAL)),
    "association": (layer(layers.HopfieldAssociation, 4, dropout=0.5), lambda m: m(REAL)),
    "pooling": (layer(layers.HopfieldPooling, 4, retrieval="entmax"), lambda m: m(REAL)),
    "lookup": (layer(layers.HopfieldLookup, 4, REAL, retrieval="sparsemax"), lambda m: m(REAL)),
    "fit": (lambda k: descend(k, rectifiers.random(k, [4, 3, 1])), resumed),
    "layer fit": (lambda k: descend(k, layer(layers.HopfieldPooling, 4)(k)), resumed),
    "estimator": (lambda k: estimator(k).fit(REAL, np.array(["no", "yes"], object)[LABELS]),
                  lambda m: (m.decision_function(REAL), m.predict(REAL).astype(str))),
    "pipeline": (lambda k: make_pipeline(estimator(k)).fit(REAL, LABELS),
                 lambda m: m.predict(REAL)),
    "regressor": (lambda k: estimators.HDRegressor(64).fit(REAL, REAL),
                  lambda m: m.partial_fit(REAL, -REAL).predict(REAL)),
    "learning": (lambda k: classify.start(k, MAP, X, LABELS, 2),
                 lambda m: classify.update(K, m, X, LABELS).model),
    "texts": (lambda k: estimators.HDClassifier(encoder=estimators.TextEncoder(64)).fit(
                  SENTENCES, range(len(SENTENCES))), lambda m: m.predict_proba(SENTENCES)),
    "graphs": (lambda k: make_pipeline(estimators.GraphEncoder(64), estimators.HDRegressor(
                   encoder="precomputed")).fit([[(0, 1)], [(0, 1), (1, 2)]], [1, 2]),
               lambda m: m.predict([[(0, 2), (1, 2)]])),
    "series": (lambda k: estimators.SeriesEncoder(64).fit(X), lambda m: m.transform(X)),
}  # fmt: skip
QUICK = ["vocabulary fhrr", "classifier centroid", "memory softmax", "association"]


def assert_same(a, b):
    """Equal in type, structure and every bit."""
    assert type(a) is type(b)
    if isinstance(a, jax.Array) and jnp.issubdtype(a.dtype, jax.dtypes.prng_key):
        assert a.dtype == b.dtype
        assert_same(jax.random.key_data(a), jax.random.key_data(b))
    elif isinstance(a, jax.Array | np.ndarray | np.generic):
        assert (a.dtype, a.shape) == (b.dtype, b.shape)
        assert a.tolist() == b.tolist() if a.dtype.kind in "OT" else a.tobytes() == b.tobytes()
    elif isinstance(a, np.random.RandomState):
        assert_same(a.get_state(), b.get_state())
    elif hasattr(a, "get_params"):
        assert_same(vars(a), vars(b))
    elif type(a) is dict:
        assert_same([*a.items()], [*b.items()])
    elif type(a) in (list, tuple):
        for x, y in zip(a, b, strict=True):
            assert_same(x, y)
    elif jax.tree_util.all_leaves([a]):
        assert a == b or repr(a) == repr(b)
    else:
        assert jax.tree.structure(a) == jax.tree.structure(b)
        assert_same(jax.tree.leaves(a), jax.tree.leaves(b))


def outputs(name, model):
    return [np.asarray(x) for x in jax.tree.leaves(KINDS[name][1](model))]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "thing.safetensors"


def again(path, thing):
    data.save(path, thing)
    return data.load(path)


@pytest.mark.parametrize("names", [QUICK, KINDS], ids=["some", "all"])
def test_models_give_the_same_outputs_in_a_new_process(names, tmp_path):
    expected = {}
    for name, key in zip(names, jax.random.split(K, len(names)), strict=True):
        model = KINDS[name][0](key)
        assert_same(again(tmp_path / f"{name}.safetensors", model), model)
        expected[name] = outputs(name, model)
    subprocess.run([sys.executable, "-P", __file__, tmp_path], check=True)
    for name, wanted in expected.items():
        with np.load(tmp_path / f"{name}.npz") as found:
            assert wanted, name
            assert_same([*found.values()], wanted)


DTYPES = (
    arrays.boolean_dtypes()
    | arrays.integer_dtypes(endianness="=")
    | arrays.floating_dtypes(endianness="=")
    | arrays.complex_number_dtypes(endianness="=")
    | arrays.unicode_string_dtypes(endianness="=")
    | arrays.datetime64_dtypes(endianness="=")
)
LEAVES = arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0, max_side=12))
LEAVES |= st.none() | st.integers() | st.floats() | st.complex_numbers() | st.text()


def test_nests_of_arrays_and_numbers_come_back_bit_for_bit(path):
    def nests(inner):
        keys = st.text() | st.integers()
        return st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(keys, inner)

    @given(st.recursive(LEAVES, nests, max_leaves=12))
    def check(thing):
        assert_same(again(path, thing), thing)

    check()


def test_odd_values_come_back(path):
    state = np.random.RandomState(3)
    state.normal()
    things = [
        *(K, jax.random.split(jax.random.key(1, impl="rbg"), 3), jnp.array([-jnp.inf, 1j])),
        *(jnp.asarray(X, jnp.bfloat16), jnp.arange(3, dtype=jnp.bfloat16), X.T, X[::2, ::-1]),
        *(np.float32(X) * 0, np.where(X > 0, np.nan, -np.inf), np.zeros((9, 9), np.uint64) - 1),
        *(np.float64(2), np.bool(True), np.str_("é"), np.str_(""), np.array(["a", "bc"], "T")),
        *(np.array([["a", None], [(1, 2), "b"]], object), state, {1, 2}, Status.LIMIT),
        *(np.dtype("f4"), np.float32, jnp.float32, with_settings(learners.Ridge(), penalty=2.0)),
        *(encoders.GAUSSIAN, [*jaxdr.resonator.METHODS.values()], [*learners.LEARNERS.values()]),
    ]
    assert_same(again(path, things), things)
    assert again(path, jnp.asarray(0.5)).weak_type
    with jax.enable_x64():
        data.save(path, jnp.array([0.1]))
    assert data.load(path).tolist() == [0.1]


@pytest.mark.parametrize("dtype", ["bool", "int8", "float32", "float64", "complex64"])
def test_two_values_take_a_bit_each(path, dtype):
    bits = np.random.default_rng(0).random((301, 1001)) < 0.5
    bits[:200] = False
    values = bits if dtype == "bool" else np.where(bits, 1, -1).astype(dtype)
    assert_same(again(path, values), values)
    assert path.stat().st_size < values.size / 8 + 500
    values[-1, -1] = 3
    assert_same(again(path, values), values)


def test_every_public_model_class_is_in_the_table():
    # These hold closures, or the state of a computation under way.
    passing = {"memory.names.Model", "resonator.solve.Network", "resonator.solve.Sweep"}
    passing |= {"train.modules.Rest", "networks.raam.network.RAAM"}
    listed = [registry.named(name) for name in registry.TABLE]
    missing = set()
    for found in pkgutil.walk_packages(jaxdr.__path__, "jaxdr."):
        if found.name.split(".")[1] in ("cli", "lab", "plot", "__main__") or "._" in found.name:
            continue
        for name, cls in vars(importlib.import_module(found.name)).items():
            if not isinstance(cls, type) or cls.__module__ != found.name or name.startswith("_"):
                continue
            is_pytree = "pytree.<locals>" in getattr(cls.__hash__, "__qualname__", "")
            wanted = is_pytree or objects.is_module(cls) or cls in vsa.SPACES.values()
            if wanted and not any(cls is x for x in listed):
                missing.add(f"{found.name.removeprefix('jaxdr.')}.{name}")
    assert missing == passing, "add each new class to jaxdr/data/registry.py"


def test_loading_a_classifier_imports_no_flax_or_sklearn():
    script = "import sys; from jaxdr import data; data.load(sys.argv[1]); print(*sys.modules)"
    command = [sys.executable, "-c", script, FIXTURES / "format-3/classifier.safetensors"]
    loaded = {*subprocess.check_output(command, text=True).split()}
    assert loaded & {"flax", "sklearn", "pandas", "jaxdr.vsa.streams"} == {"jaxdr.vsa.streams"}


@dataclasses.dataclass(frozen=True)
class Mine(vsa.MAP):
    pass


class Net(nnx.Module):
    def __init__(self, seed, activation=jax.nn.softplus):
        rngs = nnx.Rngs(seed)
        self.stack = nnx.List([nnx.Linear(4, 4, rngs=rngs), nnx.BatchNorm(4, rngs=rngs)])
        self.head = layers.Product(4, Mine(64), [3, 4], rngs=rngs)
        self.activation, self.tied = activation, self.stack[0].kernel

    def __call__(self, x):
        return self.head(self.activation(self.stack[1](self.stack[0](x))))


@pytree
class Scaled:
    gain: jax.Array


def clipped(patterns):
    return jnp.sign(patterns.T @ patterns) * (1 - jnp.eye(patterns.shape[1]))


def test_a_network_of_ones_own_takes_its_code_from_like(path):
    net, untrained = Net(0), Net(1)
    net(REAL)
    net.eval()
    data.save(path, net)
    loaded = data.load(path, like=untrained)
    assert_same(loaded, net)
    assert_same(loaded(REAL), net(REAL))
    assert loaded.tied is loaded.stack[0].kernel
    assert_same(untrained, Net(1))
    with pytest.raises(InputError, match=r"needs Net.*pass like="):
        data.load(path)
    with pytest.raises(InputError, match="an instance, not the class"):
        data.load(path, like=Net)
    with pytest.raises(InputError, match=r"Net\.activation needs softplus.*like= has relu"):
        data.load(path, like=Net(1, jax.nn.relu))
    untrained.more = nnx.Param(1.0)
    with pytest.raises(InputError, match="saved without more"):
        data.load(path, like=untrained)


def test_a_space_of_ones_own_is_given_as_like(path):
    codebook = vsa.prepare(Mine(64), X)
    data.save(path, [codebook])
    assert_same(data.load(path, like=Mine(64)), [codebook])
    with pytest.raises(InputError, match=r"saved in Mine with \{'dim': 64\}"):
        data.load(path, like=Mine(32))


def test_a_vocabulary_finds_a_space_that_was_added_to_the_names(path, monkeypatch):
    monkeypatch.setitem(vsa.SPACES, "mine", Mine)
    data.save_vocabulary(path, vsa.Vocabulary(Mine(64), ["a"], X[:1]))
    assert data.load_vocabulary(path).space == Mine(64)


def test_skipped_code_comes_from_like(path):
    thing = {"net": hopfield.store(X, clipped), "gain": Scaled(jnp.ones(2))}
    data.save(path, thing, skip_code=True)
    like = {"net": hopfield.store(X[:1], clipped), "gain": Scaled(None)}
    assert_same(data.load(path, like=like), thing)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: {"net": hopfield.store(X, clipped)}, r"\['net'\]\.rule.*clipped.*skip_code=True"),
        (lambda: (1, Scaled(X)), r"tuple\[1\]: .*class Scaled.*skip_code=True"),
        (lambda: make_pipeline(StandardScaler()), r"steps\[0\]\[1\]: .*hold a StandardScaler"),
        (lambda: np.zeros(2, "i4,f4"), "cannot hold an array of"),
        (lambda: np.ma.masked_less(X, 0), "cannot hold a MaskedArray"),
        (lambda: (loop := []).append(loop) or loop, "holds itself"),
    ],
)
def test_what_cannot_be_saved_is_named_and_nothing_is_written(path, make, message):
    data.save(path, "older")
    with pytest.raises(InputError, match=message):
        data.save(path, make())
    assert (data.load(path), [*path.parent.iterdir()]) == ("older", [path])


def test_mistaken_calls(path):
    with pytest.raises(InputError, match="the path comes first"):
        data.save(X, path)
    with pytest.raises(InputError, match="outside jit"):
        jax.jit(partial(data.save, path))(X)
    data.save(path, MAP)
    with pytest.raises(InputError, match="holds a MAP, not a vocabulary"):
        data.load_vocabulary(path)
    model = raam.SequenceRAAM(K, ["a"], 2)
    model.encoder[...] *= np.nan
    with pytest.raises(InputError, match="'encoder' holds NaN"):
        data.save_raam(path, model)
    data.save(path, model)
    with pytest.raises(InputError, match="'encoder' holds NaN"):
        data.load_raam(path)


def test_every_cut_and_every_flipped_byte_is_caught(path):
    data.save(path, {"signs": X, "reals": REAL, "space": MAP})
    whole = path.read_bytes()
    for i in range(len(whole)):
        flipped = whole[:i] + bytes([whole[i] ^ 1 << i % 8]) + whole[i + 1 :]
        for contents in (whole[:i], flipped):
            path.write_bytes(contents)
            with pytest.raises(InputError, match=rf"{path.name}: .*(damaged|upgrade)"):
                data.load(path)


def framed(header):
    return len(header).to_bytes(8, "little") + header.encode()


FOREIGN = {
    "text": b"a,b\n1,2\n",
    "other tensors": safetensors.numpy.save({"a": X}),
    "endless header": b"\xff" * 16,
    "deep header": framed("[" * 10**6),
    "deep metadata": framed(json.dumps({"__metadata__": {"jaxdr": "[" * 10**6}})),
    "huge shape": framed(
        json.dumps({"a": {"dtype": "U8", "shape": [2**60], "data_offsets": [0, 2**60]}})
    ),
}


@pytest.mark.parametrize("name", FOREIGN)
def test_foreign_files_are_refused(path, name):
    path.write_bytes(FOREIGN[name])
    with pytest.raises(InputError, match="not a file saved by jaxdr"):
        data.load(path)


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        ({"class": "this.d", "fields": {}}, "'this.d', which this jaxdr does not know"),
        ({"name": "estimators.np"}, "does not know"),
        ({"class": "jax.tanh", "fields": {}}, "damaged"),
        ({"class": "vsa.MAP", "fields": {"dim": -1}}, "dim"),
        ({"class": "vsa.MAP", "fields": {"size": 1}}, "wrong fields: dim, size"),
        ({"array": "b", "as": "jax"}, "lacks 'b'"),
        ({"array": "a", "as": "numpy", "dtype": "object", "shape": [1]}, "no array has the type"),
        ({"array": "a", "dtype": "int8", "shape": [10**12], "bits": [0, 1]}, "do not fit"),
        (json.loads("[" * 200 + "]" * 200), "levels deep"),
    ],
)
def test_nonsense_with_a_right_checksum_is_refused(path, tree, message):
    archive.save(path, "thing", {"a": np.zeros(8, np.uint8)}, {"tree": tree})
    with pytest.raises(InputError, match=message):
        data.load(path)


@pytest.mark.parametrize(
    "file", sorted(FIXTURES.glob("format-1/*.safetensors")), ids=lambda x: x.stem
)
def test_format_1_opens_and_saves_again(file, path):
    load, save = data.load_vocabulary, data.save_vocabulary
    if file.name.startswith("raam"):
        load, save = data.load_raam, data.save_raam
    old = load(file)
    assert_same(data.load(file), old)
    save(path, old)
    assert_same([load(path), data.load(path)], [old, old])
    assert_same(load(FIXTURES / "format-3" / file.name), old)


def test_format_3_opens_with_its_values():
    def stored(name):
        return data.load(FIXTURES / "format-3" / f"{name}.safetensors")

    signs = np.where(np.arange(128).reshape(2, 64) % [[2], [3]], 1, -1).astype(np.int8)
    plain = stored("plain")
    assert_same(plain["signs"], jnp.asarray(signs))
    assert_same(plain["key"], jax.random.wrap_key_data(np.uint32([1, 2])))
    assert_same(
        plain["rest"], (np.array([0.1, -np.inf]), np.array(["é", "no"]), [None, 1j, -np.inf])
    )
    model = stored("classifier")
    assert (model.space, model.bias.tolist()) == (MAP, [0.5, -np.inf])
    assert model.weights.tolist() == signs.tolist()
    net = stored("hopfield")
    assert hopfield.overlaps(hopfield.add(net, -signs[:1]), signs[0])[::2].tolist() == [1, -1]
    lookup = stored("layer")
    np.testing.assert_allclose(
        lookup(jnp.eye(2)), [[4.19923, -5.62496], [4.50251, -6.03121]], atol=1e-5
    )
    fit = stored("fit")
    assert (fit.status, fit.checkpoint.epoch) == (Status.COMPLETED, 2)
    np.testing.assert_allclose([fit.model, *fit.history["loss"]], [0.64, 1, 0.64], atol=1e-6)


def test_estimators_of_format_3_predict_and_go_on_learning():
    """They were fitted on the even rows of iris, and saved with their scores for the odd ones."""
    stored = data.load(FIXTURES / "format-3" / "estimators.safetensors")
    rows, kinds = datasets.load_iris(return_X_y=True)
    model = stored["classifier"]
    np.testing.assert_allclose(model.predict_proba(rows[1::2]), stored["probabilities"], atol=1e-3)
    assert model.partial_fit(rows[1::2], kinds[1::2]).score(rows, kinds) > 0.95
    for name, examples in (("texts", ["Ein Käse"]), ("graphs", [([(0, 1), (1, 2)], [*"HOH"])])):
        encoder, vectors = stored[name]
        np.testing.assert_array_equal(encoder.transform(examples), vectors)


if __name__ == "__main__":
    for file in Path(sys.argv[1]).glob("*.safetensors"):
        np.savez(file.with_suffix(".npz"), *outputs(file.stem, data.load(file)))
