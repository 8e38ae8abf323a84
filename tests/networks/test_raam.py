import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from hypothesis import given
from hypothesis import strategies as st

from jaxdr import InputError, Status
from jaxdr.data import corpora
from jaxdr.networks import raam
from jaxdr.networks.raam import forest, stacks

SENTENCES = ["a b c", "b", "c c a b a a", "a b"]
TREES = ["((a b) c)", "(a)", "(a (b (c (a b c)) a) (c b))", "((a (b)) (c a))"]
TARZAN = raam.sequences(corpora.TARZAN.sentences())
RULES = pytest.mark.parametrize("rule", raam.RULES.values(), ids=raam.RULES)

any_tree = st.lists(
    st.recursive(st.sampled_from("abc"), lambda t: st.lists(t, min_size=1, max_size=3).map(tuple)),
    min_size=1,
    max_size=3,
).map(tuple)


def parsed(texts):
    return [tree for _, tree in forest.parse("\n".join(texts))]


def shaken(model):
    """Weights without the symmetries and zeros that they start with."""
    draw = np.random.default_rng(0)
    return jax.tree.map(lambda x: draw.normal(0, 0.4, x.shape).astype(np.float32), model)


def weights(model):
    return nnx.to_pure_dict(nnx.state(model))


@pytest.fixture(scope="module")
def sequence_model():
    return raam.train(jax.random.key(0), raam.sequences(SENTENCES), 12).model


@pytest.fixture(scope="module")
def tree_model():
    return raam.train(jax.random.key(0), raam.trees(TREES), 12).model


def wrong(net, symbol):
    return jax.nn.logsumexp(net) - net[symbol]


def sequence_loss(w, through, sentences):
    """The definition, a word at a time."""
    hold, total = (lambda x: x) if through else jax.lax.stop_gradient, 0
    for sentence in sentences:
        symbols = [3] + ["abc".index(word) for word in sentence.split()]
        codes = [jnp.zeros(5)]
        for symbol in symbols:
            codes.append(jnp.tanh(w["encoder"] @ hold(codes[-1]) + w["word_input"][:, symbol]))
        code = codes[-1]
        for i in reversed(range(len(symbols))):
            code = code if through else codes[i + 1]
            total += wrong(w["word_output"] @ code + w["word_bias"][:, 0], symbols[i])
            code = jnp.tanh(w["decoder"] @ code + w["decoder_bias"][:, 0])
            total += jnp.sum((code - hold(codes[i])) ** 2) if i else 0
    return total / len(sentences)


def tree_code(w, tree, hold=lambda x: x, xp=jnp):
    if not isinstance(tree, tuple):
        return xp.tanh(w["word_input"][["a", "b", "c", None].index(tree)])
    parts = [(tree_code(w, t, hold, xp), t) for t in (*tree, None, None)[:3]]
    joined = xp.concatenate([hold(code) if isinstance(t, tuple) else code for code, t in parts])
    return xp.tanh(joined @ w["encoder"] + w["encoder_bias"])


def tree_loss(w, through, trees):
    """The definition, by recursion."""
    hold = (lambda x: x) if through else jax.lax.stop_gradient

    def below(tree, code):
        total, children = 0, jnp.tanh(code @ w["decoder"] + w["decoder_bias"]).reshape(3, 5)
        for part, decoded in zip((*tree, None, None), children, strict=False):
            encoded, inner = tree_code(w, part, hold), isinstance(part, tuple)
            symbol = 4 if inner else ["a", "b", "c", None].index(part)
            total += wrong(decoded @ w["word_output"] + w["word_bias"], symbol)
            total += jnp.sum((decoded - jax.lax.stop_gradient(encoded)) ** 2)
            total += below(part, decoded if through else encoded) if inner else 0
        return total

    return sum(below(tree, tree_code(w, tree, hold)) for tree in parsed(trees)) / len(trees)


@RULES
@pytest.mark.parametrize("texts", [SENTENCES, SENTENCES[:2], ["a", "c"], TREES], ids=range(4))
def test_loss_and_gradient_follow_the_definition(key, texts, rule):
    if texts is TREES:
        model = shaken(jax.eval_shape(lambda: raam.TreeRAAM(key, "abc", 5, 3)))
        batch, definition = raam.trees(TREES).levels, tree_loss
    else:
        model = shaken(jax.eval_shape(lambda: raam.SequenceRAAM(key, "abc", 5)))
        batch, definition = stacks.stacked(raam.sequences(texts, "abc").symbols, 3), sequence_loss
    loss, slope = jax.jit(jax.value_and_grad(lambda m: sum(m.error(batch, rule))))(model)
    expected, slopes = jax.value_and_grad(definition)(
        weights(model), rule is raam.THROUGH_STRUCTURE, texts
    )
    np.testing.assert_allclose(loss, expected, rtol=1e-5)
    for name, values in weights(slope).items():
        np.testing.assert_allclose(values, slopes[name], atol=1e-4, err_msg=name)


@given(st.lists(any_tree, min_size=5, max_size=5))
def test_trees_of_any_shape_encode_as_by_recursion(tree_model, trees):
    w = jax.tree.map(np.asarray, weights(tree_model))
    expected = [tree_code(w, tree, xp=np) for tree in trees]
    np.testing.assert_allclose(raam.encode(tree_model, trees), expected, atol=1e-4)
    assert raam.trees(trees).tolist() == [forest.write(tree) for tree in trees]


def test_batches_change_no_code(tree_model):
    data = raam.trees(TREES)
    whole = raam.encode(tree_model, data)
    np.testing.assert_allclose(raam.encode(tree_model, data.batched(3)), whole, atol=1e-5)
    np.testing.assert_allclose(raam.encode(tree_model, data[::-1]), whole[::-1], atol=1e-5)


def test_reworded_trees():
    data = raam.trees(["(x (y z) x)", "(z)"]).reworded(np.array([1, 1, 0]), ["p", "q"])
    expected = raam.trees(["(q (q p) q)", "(p)"])
    np.testing.assert_array_equal(data.symbols, expected.symbols)
    np.testing.assert_array_equal(data.levels.children, expected.levels.children)


def test_the_layout_grows_linearly_and_is_mostly_nodes():
    trees = corpora.PHRASES.sample(0, 2400, depth=9)
    small, large = (raam.trees(trees[:n]).levels.children for n in (600, 2400))
    assert large.size < 5 * small.size
    assert (large >= 0).mean() > 0.5


@pytest.mark.parametrize(("model", "texts"), [("sequence_model", SENTENCES), ("tree_model", TREES)])
def test_decoding_finds_the_shape_and_a_bad_code_spoils_no_other(model, texts, request):
    model = request.getfixturevalue(model)
    codes = np.array(raam.encode(model, texts))
    assert raam.spell(model, raam.decode(model, codes)) == texts
    assert raam.recalled(model, texts, confidence=0.5).all()
    assert not raam.matches(model, codes[::-1], texts).any()
    assert not raam.matches(model, codes, texts, confidence=1.01).any()
    codes[1, 0] = np.nan
    decoded = raam.decode(model, codes.reshape(2, 2, -1))
    assert decoded.status.tolist() == [
        [Status.CONVERGED, Status.NON_FINITE],
        [Status.CONVERGED] * 2,
    ]
    assert raam.spell(model, decoded) == [texts[0], "...", *texts[2:]]


@pytest.mark.parametrize(
    ("model", "limit", "expected"),
    [
        ("sequence_model", {"max_depth": 3}, ["a b c", "b", "... b a a", "a b"]),
        ("tree_model", {"max_depth": 2}, [*TREES[:2], "(a (b ... a) (c b))", "((a ...) (c a))"]),
        ("tree_model", {"max_nodes": 2}, [*TREES[:2], "(a (b ... a) ...)", "((a ...) ...)"]),
    ],
)
def test_decoding_that_does_not_end_says_so(model, limit, expected, request):
    texts, model = TREES if "tree" in model else SENTENCES, request.getfixturevalue(model)
    decoded = raam.decode(model, raam.encode(model, texts), **limit)
    assert raam.spell(model, decoded) == expected
    assert (decoded.status == Status.LIMIT).tolist() == ["..." in text for text in expected]


def test_new_shapes_and_seeds_compile_nothing(sequence_model, tree_model, compiles):
    key = jax.random.key(1)
    raam.recalled(tree_model, ["(a b)"])
    raam.recalled(sequence_model, ["a"])
    with compiles() as seen:
        raam.recalled(tree_model, ["(a (b (c a) (b c)) (a))"])
        raam.recalled(sequence_model, ["a b c c b"])
        raam.train(key, raam.sequences(SENTENCES), 12, rate=0.02)
    assert not seen


def test_the_default_generalizes_to_new_tarzan_sentences(key):
    order = np.random.default_rng(0).permutation(len(TARZAN))
    taught, new = TARZAN[order[:100]], TARZAN[order[100:]]
    new = new[np.isin(new.symbols, taught.symbols).all(1)]
    fit = raam.train_seeds(jax.random.split(key, 4), taught, 30)
    assert jax.vmap(lambda model: raam.recalled(model, taught))(fit.model).all()
    assert jax.vmap(lambda model: raam.recalled(model, new))(fit.model).mean() > 0.95


def test_seeds_and_stretches_equal_single_trainings(key):
    data, keys = raam.trees(TREES), jax.random.split(key, 2)
    options = {"epochs": 20, "batch_size": 2, "units": "logistic", "rule": "moving-target"}
    many = raam.train_seeds(keys, data, 6, **options)
    *_, (share, last) = raam.train_in_stretches(keys[1], data, 6, **options)
    assert share == 1
    np.testing.assert_allclose(many.model.encoder[...][1], last.model.encoder[...], atol=1e-4)
    assert (many.history["loss"][:, -1] < many.history["loss"][:, 0]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: raam.sequences("a b"), "as a list"),
        (lambda: raam.sequences([]), "at least one"),
        (lambda: raam.sequences(["a", " "]), "sequence 1: has 0 words"),
        (lambda: raam.sequences(["a " * 2000]), "2,000 words"),
        (lambda: raam.sequences([["a", ["b"]]]), "use raam.trees"),
        (lambda: raam.sequences([[1, 2]]), "must be a string"),
        (lambda: raam.sequences(["jane Tarzan"], TARZAN.words), "'Tarzan'.*mean 'tarzan'"),
        (lambda: raam.trees(["(a b c)"], arity=2), "tree 0: a node has 3 children"),
        (lambda: raam.trees(["(a)", "(a (b)"]), "tree 1.*never closed"),
        (lambda: raam.trees([("a", 1)]), "neither a word nor a list"),
        (lambda: raam.trees(["(" * 10**6]), "more than 200 deep"),
        (lambda: raam.train(jax.random.key(0), SENTENCES), "must come from"),
        (lambda: raam.train(jax.random.key(0), TARZAN, rule="moving"), "moving-target"),
        (lambda: raam.train(jax.random.key(0), TARZAN, rate=-1), "rate must be"),
        (lambda: raam.train(jax.random.key(0), TARZAN, 0), "hidden must be"),
        (lambda: raam.train_seeds(jax.random.key(0), TARZAN), "row of PRNG keys"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_model_refuses_what_is_not_its_own(sequence_model, tree_model):
    with pytest.raises(InputError, match="for trees"):
        raam.encode(tree_model, TARZAN)
    with pytest.raises(InputError, match="unknown word"):
        raam.encode(sequence_model, TARZAN)
    with pytest.raises(InputError, match=r"shape \(\.\.\., 12\)"):
        raam.decode(sequence_model, np.zeros(11))
    # "b" is word 0 of this data, and word 1 of the model.
    assert sequence_model.read(raam.sequences(["b"])).symbols.tolist() == [[1]]


def test_a_word_code_is_the_mean_code_of_the_prefixes_that_it_ends(sequence_model):
    prefixes = raam.encode(sequence_model, ["a", "a b a", "a b", "b"])
    codes = raam.word_codes(sequence_model, ["a b a", "b"])
    np.testing.assert_allclose(codes[:2], prefixes.reshape(2, 2, -1).mean(1), atol=1e-5)
    assert np.isnan(codes[2]).all()
