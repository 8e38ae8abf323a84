import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from sklearn import datasets

from jaxdr import train
from jaxdr._batching import equations

IMAGES = np.float32(datasets.load_digits().images[:8, :, :7, None] / 16)


@jax.jit
def nested(x, kernel):
    return jax.lax.conv(x.transpose(0, 3, 1, 2), kernel, (1, 1), "SAME")


def loss(key, model, images):
    (first, second), kernel = model
    return (nested(second(nnx.relu(first(images))), kernel) ** 2).mean()


def test_convolutions_train_as_in_a_plain_step_but_in_the_fast_layout(key):
    rngs = nnx.Rngs(0)
    first = nnx.Conv(1, 4, (3, 2), 2, rngs=rngs)
    second = nnx.Conv(4, 6, (2, 2), feature_group_count=2, kernel_dilation=2, rngs=rngs)
    model = (first, second), jnp.linspace(-1, 2, 72).reshape(2, 6, 3, 2)

    def fit():
        return train.fit(key, model, loss, IMAGES, optimizer=train.sgd(0.1), epochs=1).model

    gradient = jax.jit(jax.grad(loss, 1))(key, model, IMAGES)
    for new, old, slope in zip(*map(jax.tree.leaves, (fit(), model, gradient)), strict=True):
        np.testing.assert_allclose(new, old - 0.1 * slope, atol=1e-5)
    found = [e.params.get("dimension_numbers") for e in equations(jax.make_jaxpr(fit)())]
    layouts = {x for x in found if isinstance(x, jax.lax.ConvDimensionNumbers)}
    assert layouts == {((0, 3, 1, 2), (3, 2, 0, 1), (0, 3, 1, 2))}
