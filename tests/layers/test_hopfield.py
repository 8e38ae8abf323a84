"""Hopfield layers and sparse retrieval against their equations, on real digits."""

import jax.numpy as jnp
import numpy as np
import pytest
from differences import check_gradient, moved
from flax import nnx
from scipy import optimize, special
from sklearn import datasets

from jaxdr import InputError, layers
from jaxdr.memory import retrieval

IMAGES, LABELS = datasets.load_digits(return_X_y=True)
IMAGES = np.float32(IMAGES / 16)


def entmax(scores, alpha):
    """The definition, with the threshold from a root finder."""

    def weights(tau):
        return np.maximum((alpha - 1) * (scores - scores.max()) - tau, 0) ** (1 / (alpha - 1))

    return weights(optimize.brentq(lambda tau: weights(tau).sum() - 1, -1.1, 0, xtol=1e-14))


WEIGH = {
    "softmax": special.softmax,
    "entmax": lambda z: entmax(z, 1.5),
    "sparsemax": lambda z: entmax(z, 2),
}


def statement(layer, kind, queries, stored, values=None):
    """One set, one query and one head at a time."""

    def norm(x):
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)

    def heads(x, linear):
        bias = 0 if linear.bias is None else np.asarray(linear.bias[...])
        return np.split(np.float64(x) @ np.asarray(linear.kernel[...]) + bias, layer.heads, 1)

    stored = norm(stored)
    maps = heads(norm(queries), layer.query), heads(stored, layer.key)
    maps += (heads(stored if values is None else values, layer.value),)
    outputs = []
    for beta, states, keys, own in zip(np.asarray(layer.beta), *maps, strict=True):
        for _ in range(layer.steps):
            weights = np.array([WEIGH[kind](beta * keys @ state) for state in states])
            states = weights @ keys
        outputs.append(weights @ own)
    return np.hstack(outputs) @ np.asarray(layer.out.kernel[...]) + np.asarray(layer.out.bias[...])


@pytest.mark.parametrize("alpha", [1.05, 1.25, 1.5, 2])
def test_entmax_is_its_definition(alpha):
    scores = np.float32([[1e-3], [0.1], [1], [1e4]]) * (IMAGES[:4] @ IMAGES[:300].T)
    scores[1, ::2], scores[2, :150] = -np.inf, scores[2].max()
    expected = [entmax(np.float64(row), alpha) for row in scores]
    np.testing.assert_allclose(retrieval.Entmax(alpha)(scores), expected, atol=2e-6)


def test_retrievals_have_gradients():
    scores = jnp.asarray(IMAGES[:4] @ IMAGES[:30].T / 4)
    forms = [*retrieval.RETRIEVALS.values(), retrieval.Entmax(1.2)]
    assert check_gradient(lambda t: [f(moved(scores, t)) for f in forms], step=3e-4)


@pytest.mark.parametrize(("kind", "steps"), [("softmax", 1), ("entmax", 2), ("sparsemax", 6)])
def test_association_with_heads_masks_and_values(kind, steps):
    layer = layers.HopfieldAssociation(
        8, heads=2, head_dim=5, stored_features=64, value_features=10, out_features=3,
        beta=[0.1, 0.4], steps=steps, retrieval=kind, rngs=nnx.Rngs(0),
    )  # fmt: skip
    queries, stored = IMAGES[:2].reshape(2, 8, 8), IMAGES[2:26].reshape(2, 12, 64).copy()
    values, lengths = np.eye(10)[LABELS[2:26]].reshape(2, 12, 10), [12, 7]
    stored[1, 7:] = values[1, 7:] = np.nan
    mask = np.arange(12) < np.array(lengths)[:, None]
    found = nnx.jit(lambda layer: layer(queries, stored, values, mask=mask))(layer)
    for i, n in enumerate(lengths):
        expected = statement(layer, kind, queries[i], stored[i, :n], values[i, :n])
        np.testing.assert_allclose(found[i], expected, atol=1e-4)


def test_pooling_and_lookup_are_associations_with_learned_rows():
    pool = layers.HopfieldPooling(64, 2, heads=2, steps=2, rngs=nnx.Rngs(0))
    lookup = layers.HopfieldLookup(64, 9, heads=4, retrieval="entmax", rngs=nnx.Rngs(1))
    bags = IMAGES[:30].reshape(3, 10, 64)
    pooled, looked = nnx.jit(lambda *both: [layer(bags) for layer in both])(pool, lookup)
    queries, patterns, values = (
        np.asarray(x[...]) for x in (pool.queries, lookup.patterns, lookup.values)
    )
    for i, bag in enumerate(bags):
        expected = statement(pool.association, "softmax", queries, bag).ravel()
        np.testing.assert_allclose(pooled[i], expected, atol=1e-4)
        expected = statement(lookup.association, "entmax", bag, patterns, values)
        np.testing.assert_allclose(looked[i], expected, atol=1e-4)


def test_layers_have_gradients_and_padding_spoils_none():
    options = {"heads": 2, "steps": 2, "learn_beta": True, "rngs": nnx.Rngs(0)}
    made = layers.HopfieldPooling(8, **options), layers.HopfieldAssociation(8, **options)
    graph, state = nnx.split(made)
    rows, mask = jnp.asarray(IMAGES[:3].reshape(3, 8, 8)), np.arange(8) < [[8], [5], [0]]

    def outputs(t):
        own, x = moved((state, rows), t)
        return [
            layer(jnp.where(mask[..., None], x, jnp.nan), mask=mask)
            for layer in nnx.merge(graph, own)
        ]

    assert check_gradient(outputs, step=5e-4)


def test_a_query_sees_only_its_pairs():
    layer, rows = layers.HopfieldAssociation(64, project=False), IMAGES[:4]
    weights = layer.attention(rows, pairs=np.tri(4, k=-1, dtype=bool))[0]
    assert not np.triu(weights).any()
    np.testing.assert_allclose(weights[3, :3], special.softmax(rows[:3] @ rows[3] / 8), atol=1e-6)


def test_sparse_lookup_in_examples_is_the_nearest_neighbour():
    unit = IMAGES[:300] / np.linalg.norm(IMAGES[:300], axis=1, keepdims=True)
    lookup = layers.HopfieldLookup(
        64, unit[:200], np.eye(10)[LABELS[:200]], beta=1e6, retrieval="sparsemax", project=False
    )
    nearest = (unit[200:] @ unit[:200].T).argmax(1)
    np.testing.assert_array_equal(lookup(unit[200:]), np.eye(10)[LABELS[nearest]])
    only = lookup.attention(unit[200:], mask=LABELS[:200] == 3)
    assert set(LABELS[only[:, 0].argmax(-1)]) == {3}


def test_dropout_ends_with_eval():
    pool = layers.HopfieldPooling(64, dropout=0.5, rngs=nnx.Rngs(0))
    assert (pool(IMAGES[:20]) != pool(IMAGES[:20])).any()
    pool.eval()
    expected = statement(pool.association, "softmax", np.asarray(pool.queries[...]), IMAGES[:20])
    np.testing.assert_allclose(pool(IMAGES[:20]), expected[0], atol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: layers.HopfieldAssociation(8), "rngs"),
        (lambda: layers.HopfieldAssociation(8, heads=3, project=False), "divide"),
        (lambda: layers.HopfieldAssociation(8, beta=-1, project=False), "beta"),
        (lambda: layers.HopfieldAssociation(8, retrieval="sparse"), "sparsemax"),
        (lambda: layers.HopfieldAssociation(8, project=False)(np.ones(8)), "queries must"),
        (lambda: layers.HopfieldAssociation(2, project=False)(np.eye(2), mask=[0, 2]), "mask"),
        (lambda: layers.HopfieldLookup(2, np.eye(2), np.eye(3), project=False), "2 inputs"),
        (lambda: retrieval.Entmax(3), "alpha"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
