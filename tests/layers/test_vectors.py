"""Learned codebooks, roles, powers and products."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from differences import check_gradient, moved
from flax import nnx
from scipy import special
from sklearn import datasets

import jaxdr
from jaxdr import InputError, layers, train, vsa

IMAGES, LABELS = datasets.load_digits(return_X_y=True)
IMAGES = np.float32(IMAGES / 8 - 1)


@pytest.mark.parametrize("name", vsa.SPACES)
def test_an_embedding_learns_and_stays_in_its_space(name, key):
    """In a user's own loop, where nothing conjugates the gradient of a complex parameter."""
    space = vsa.space_named(name, 64)
    layer, targets = layers.Embedding(space, 3, rngs=nnx.Rngs(1)), space.random(key, 3)
    optimizer = nnx.Optimizer(layer, optax.adam(0.01), wrt=nnx.Param)

    @nnx.jit
    def step(layer, optimizer):
        gradient = nnx.grad(lambda x: -space.paired_similarity(x([0, 1]), targets[:2]).sum())(layer)
        optimizer.update(layer, gradient)

    untouched = layer.vectors[2]
    for _ in range(150):
        step(layer, optimizer)
    vectors = np.asarray(layer.vectors)
    space.check_codebook("items", vectors, atomic=True)
    np.testing.assert_allclose(space.normalize(vectors), vectors, atol=1e-5)
    assert space.paired_similarity(vectors, targets)[:2].min() > 0.8  # It starts near 0.
    np.testing.assert_allclose(vectors[2], untouched, atol=1e-6)


def test_an_embedding_starts_from_a_vocabulary_and_refuses_other_indices():
    space, signs = vsa.MAP(64), np.where(IMAGES[:3] > 0, 1, -1)
    layer = layers.Embedding(space, vsa.Vocabulary(space, ["a", "c", "b"], signs))
    np.testing.assert_array_equal(layer.codebook["c"], signs[1])
    with pytest.raises(InputError, match="from 0 to 2"):
        layer([3])
    for indices in ([3], [-1], [3, -1, 4]):
        assert np.isnan(jax.jit(lambda i: layer(i))(jnp.array(indices))).all()


def test_roles_bind_by_the_spaces_equation():
    fillers, mask = IMAGES[:6].reshape(2, 3, 64).copy(), np.array([[1, 1, 1], [1, 0, 1]], bool)
    kept = np.where(mask[..., None], fillers, 0)
    fillers[~mask] = np.nan
    layer = layers.RoleBinding(vsa.HRR(64), IMAGES[6:9])
    roles = IMAGES[6:9] / np.linalg.norm(IMAGES[6:9], axis=1, keepdims=True)
    expected = np.fft.irfft((np.fft.rfft(kept) * np.fft.rfft(roles)).sum(1))
    np.testing.assert_allclose(layer(fillers, mask), expected, atol=1e-4)
    layer = layers.RoleBinding(vsa.TensorProduct(64, 5), 3, rngs=nnx.Rngs(0))
    expected = np.einsum("brd,rk->bdk", kept, layer.roles.vectors).reshape(2, -1)
    np.testing.assert_allclose(layer(fillers, mask), expected, atol=1e-5)
    assert layer.unbind(expected).shape == (2, 3, 64)


@pytest.mark.parametrize("space", [vsa.FHRR(64), vsa.HRR(64)], ids=repr)
def test_powers_learn_which_feature_matters_and_still_add(space, key):
    points = np.float32(np.random.default_rng(0).normal(size=(64, 2)) * 1000)
    wanted = np.exp(-((points[:, 0] / 500) ** 2) / 2)

    def loss(key, layer, points):
        return ((space.similarity(layer(points), layer(jnp.zeros(2))) - wanted) ** 2).mean()

    layer = layers.PowerEncoding(space, points, learn_frequencies=False, rngs=nnx.Rngs(0))
    layer = train.fit(key, layer, loss, points, optimizer=train.adam(0.05), epochs=200).model
    rates = np.asarray(layer.encoder.frequencies).std(1)
    assert 1 / rates[0] == pytest.approx(500, rel=0.15)
    assert rates[1] < rates[0] / 10
    both = space.bind(layer(points[0]), layer(points[1]))
    np.testing.assert_allclose(both, layer(points[0] + points[1]), atol=1e-4)


SIZES = (3, 4, 2)
EVERY = np.array([*itertools.product(*map(range, SIZES))])


def joint(layer, features):
    """The probability and the product of every combination, and the last logit."""
    logits = features @ np.asarray(layer.linear.kernel[...]) + np.asarray(layer.linear.bias[...])
    parts = zip(np.split(logits, np.cumsum(SIZES), -1), EVERY.T, strict=False)
    shares = np.prod([special.softmax(part, -1)[..., i] for part, i in parts], 0)
    rows = [np.asarray(book)[i] for book, i in zip(layer.codebooks, EVERY.T, strict=True)]
    return shares, np.prod(rows, 0), logits[..., -1]


def test_a_product_is_the_mean_over_all_combinations():
    layer = layers.Product(64, vsa.FHRR(32), SIZES, rngs=nnx.Rngs(0))
    shares, products, _ = joint(layer, IMAGES[:3])
    np.testing.assert_allclose(layer(IMAGES[:3]), shares @ products, atol=1e-5)
    loss = layer.loss(IMAGES[:3], EVERY[[5, 0, 23]])
    np.testing.assert_allclose(loss, -np.log(shares[[0, 1, 2], [5, 0, 23]]), rtol=1e-5)
    first = shares.reshape(3, *SIZES).sum((2, 3))
    np.testing.assert_allclose(layer.probabilities(IMAGES[:3])[0], first, atol=1e-6)


def test_a_sum_of_products_has_a_poisson_loss():
    layer = layers.ProductSum(64, vsa.MAP(32), SIZES, rngs=nnx.Rngs(0))
    slots = IMAGES[:10].reshape(2, 5, 64)
    shares, products, last = joint(layer, slots)
    counts = (special.expit(last - 3)[..., None] * shares).sum(1)
    np.testing.assert_allclose(layer(slots), counts @ products, atol=1e-5)
    indices, mask = EVERY[[[4, 9], [7, 0]]], np.array([[1, 1], [1, 0]], bool)
    indices[1, 1] = -1
    expected = counts.sum(1) - np.log([counts[0, 4] * counts[0, 9], counts[1, 7]])
    np.testing.assert_allclose(layer.loss(slots, indices, mask), expected, rtol=1e-5)
    with pytest.raises(InputError, match="from 0 to 2, not -1"):
        layer.loss(slots, indices)
    with pytest.raises(InputError, match="batch"):
        layer.loss(slots, indices[0])


def test_nothing_in_a_product_grows_with_the_combinations():
    layer = layers.Product(16, vsa.MAP(64), [1000] * 6, rngs=nnx.Rngs(0))
    assert sum(x.size for x in jax.tree.leaves(nnx.state(layer, nnx.Param))) == 17 * 6000
    assert layer.loss(np.zeros(16), [999] * 6) == pytest.approx(np.log(1e18))


@pytest.mark.parametrize("name", vsa.SPACES)
def test_a_product_is_read_by_factorize(name, key):
    """Real digits, in ink or inverted; training shows no inverted 3."""
    space = vsa.space_named(name, 16 if name == "tensor" else 256)
    inverted = (np.arange(len(LABELS)) // 10 % 2 == 1)[:, None]
    features = np.hstack([IMAGES, 2.0 * inverted - 1]).astype("f")
    truth = np.column_stack([LABELS, inverted])
    new = (truth == [3, 1]).all(1)

    def loss(key, layer, batch):
        return layer.loss(*batch).mean()

    layer = layers.Product(65, space, [10, 2], rngs=nnx.Rngs(0))
    examples = features[~new], truth[~new]
    layer = train.fit(key, layer, loss, examples, optimizer=train.adam(0.05), epochs=60).model
    answer = jaxdr.factorize(key, space, layer.codebooks, layer(features[new]))
    assert (answer.indices == truth[new]).all(1).mean() > 0.5  # Chance is 0.05.


def test_layers_have_gradients():
    space, rngs = vsa.FHRR(16), nnx.Rngs(0)
    book = layers.Embedding(space, 4, rngs=rngs)
    graph, state = nnx.split([
        layers.PowerEncoding(space, 8, rngs=rngs),
        layers.RoleBinding(space, 8, rngs=rngs),
        layers.ProductSum(8, space, [book, 3], rngs=rngs),
    ])  # fmt: skip

    def outputs(t):
        own, x = moved((state, jnp.asarray(IMAGES[0].reshape(8, 8))), t)
        powers, roles, products = nnx.merge(graph, own)
        return roles(powers(x)), products(x), products.loss(x, [[1, 2]])

    assert check_gradient(outputs, step=1e-3)
