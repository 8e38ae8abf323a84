"""`train.fit` on complex parameters and on flax modules, against loops written by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from jaxdr import train

RNG = np.random.default_rng(0)
X = (50 + 10 * RNG.normal(size=(16, 3))).astype(np.float32)
Y = X @ np.float32([[0.1], [-0.2], [0.1]])
PHASORS = np.exp(2j * np.pi * RNG.random((2, 8))).astype(np.complex64)
SGD = optax.sgd(0.02, 0.5)


def binding_error(key, z, pair):
    return jnp.mean(jnp.abs(z * pair[0] - pair[1]) ** 2)


def test_complex_parameters_descend_as_their_real_and_imaginary_parts_do(key):
    start, z = np.ones(8, np.complex64), np.ones(8, complex)
    done = train.fit(key, start, binding_error, PHASORS, optimizer=train.sgd(1.0), epochs=5)
    for _ in range(5):
        z -= 2 * (z * PHASORS[0] - PHASORS[1]) * PHASORS[0].conj() / 8
    np.testing.assert_allclose(done.model, z, atol=1e-5)


@pytest.mark.parametrize(("optimizer", "epochs"), [(train.adam(0.1), 300), (optax.lbfgs(), 5)])
def test_an_fhrr_key_is_learned(key, optimizer, epochs):
    start = np.ones(8, np.complex64)
    done = train.fit(key, start, binding_error, PHASORS, optimizer=optimizer, epochs=epochs)
    np.testing.assert_allclose(done.model, PHASORS[1] / PHASORS[0], atol=1e-4)


class Stateful(nnx.Module):
    def __init__(self):
        rngs = nnx.Rngs(0)
        self.norm, self.drop = (
            nnx.BatchNorm(3, momentum=0.5, rngs=rngs),
            nnx.Dropout(0.3, rngs=rngs),
        )
        # Spectral normalization overwrites the kernel at each call.
        self.out = nnx.SpectralNorm(nnx.Linear(3, 1, rngs=rngs), rngs=rngs)
        self.calls = nnx.Variable(jnp.int32(0))

    def __call__(self, x):
        self.calls[...] += 1
        return self.out(self.drop(self.norm(x)))


def module_error(key, model, batch):
    return jnp.mean((model(batch[0]) - batch[1]) ** 2)


def numbers(model):
    def plain(x):
        return jax.random.key_data(x) if jnp.issubdtype(x.dtype, jax.dtypes.prng_key) else x

    return np.concatenate([np.ravel(plain(x)) for x in jax.tree.leaves(nnx.state(model))])


def test_state_and_random_streams_go_on_as_in_a_plain_nnx_loop(key):
    @nnx.jit
    def step(model, optimizer):
        loss, gradient = nnx.value_and_grad(lambda m: module_error(key, m, (X, Y)))(model)
        optimizer.update(model, gradient)
        return loss

    plain, first = Stateful(), Stateful()
    optimizer = nnx.Optimizer(plain, SGD, wrt=nnx.Param)
    losses = [step(plain, optimizer) for _ in range(12)]
    parts = list(
        train.stretches(key, first, module_error, (X, Y), optimizer=SGD, epochs=12, parts=2)
    )
    np.testing.assert_allclose(np.ravel([p.history["loss"] for p in parts]), losses, 1e-4)
    np.testing.assert_allclose(numbers(parts[-1].model), numbers(plain), 1e-4, 1e-5)
    np.testing.assert_allclose(parts[-1].model.norm.mean[...], X.mean(0), 1e-3)
    np.testing.assert_array_equal(numbers(first), numbers(Stateful()))


def test_modules_inside_a_pytree_keep_their_state_and_stay_shared(key):
    def error(key, model, batch):
        norm = model["norm"]
        norm.seen = nnx.Intermediate(batch[0])
        return jnp.mean((norm(batch[0]) @ model["weights"] - batch[1]) ** 2)

    norm = nnx.BatchNorm(3, momentum=0.5, rngs=nnx.Rngs(0))
    model = {"norm": norm, "same": norm, "weights": np.zeros((3, 1))}
    done = train.fit(key, model, error, (X, Y), optimizer=SGD, epochs=30, batch_size=16).model
    assert done["same"] is done["norm"]
    np.testing.assert_allclose(done["norm"].var[...], X.var(0), 1e-3)
    assert error(key, done, (X, Y)) < 0.05 * Y.var()
