import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx
from jax.tree_util import Partial

from jaxdr import Status, train
from jaxdr.core.errors import InputError

X = np.random.default_rng(0).normal(size=(10, 3)).astype(np.float32)
Y = X @ np.float32([1, -2, 3])
ZERO = np.zeros(3, np.float32)


def squared_error(key, weights, batch):
    x, y = batch
    return jnp.mean((x @ weights - y) ** 2)


def noisy(key, weights, batch, scale):
    noise = jax.random.normal(key)
    return squared_error(key, weights + scale * noise, batch), {"noise": noise}


def test_equals_gradient_descent_by_hand(key):
    done = train.fit(key, ZERO, squared_error, (X, Y), optimizer=train.sgd(0.1), epochs=5)
    weights, losses = np.zeros(3), []
    for _ in range(5):
        losses.append(np.mean((X @ weights - Y) ** 2))
        weights = weights - 0.1 * 2 * X.T @ (X @ weights - Y) / len(X)
    np.testing.assert_allclose(done.model, weights, rtol=1e-5)
    np.testing.assert_allclose(done.history["loss"], losses, rtol=1e-5)
    assert (done.status, done.checkpoint.epoch) == (Status.COMPLETED, 5)


def test_a_new_rate_compiles_nothing_and_divergence_is_reported(key, compiles):
    train.fit(key, ZERO, squared_error, (X, Y), optimizer=train.sgd(0.1), epochs=5)
    with compiles() as seen:
        done = train.fit(key, ZERO, squared_error, (X, Y), optimizer=train.sgd(1e20), epochs=5)
    assert not seen
    assert done.status == Status.NON_FINITE


def test_annealed_adam_is_that_of_optax(key):
    ours, theirs = (
        train.fit(key, ZERO, squared_error, (X, Y), optimizer=optimizer, epochs=9).model
        for optimizer in (
            train.annealed_adam(0.1, 9),
            optax.adam(optax.cosine_decay_schedule(0.1, 9)),
        )
    )
    np.testing.assert_allclose(ours, theirs, rtol=1e-5)


def test_every_example_is_seen_in_every_epoch_in_a_new_order(key):
    def count(key, weight, rows):
        return weight**2, {"seen": jnp.bincount(rows, length=10)}

    done = train.fit(
        key, 1.0, count, jnp.arange(10), optimizer=train.sgd(0.1), epochs=6, batch_size=4
    )
    seen = np.rint(done.history["seen"] * 3)
    assert (np.sort(seen) == [1] * 8 + [2] * 2).all()
    assert len(np.unique(seen, axis=0)) > 1


def test_stretches_equal_one_fit_and_share_a_program(key, compiles):
    loss, options = Partial(noisy, scale=0.1), {"optimizer": train.adam(0.1), "batch_size": 4}
    whole = train.fit(key, ZERO, loss, (X, Y), epochs=12, **options)
    with compiles() as seen:
        parts = list(train.stretches(key, ZERO, loss, (X, Y), epochs=12, parts=4, **options))
    assert sum("minimize" in name for name in seen) == 1
    assert [part.checkpoint.epoch for part in parts] == [3, 6, 9, 12]
    np.testing.assert_allclose(parts[-1].model, whole.model, rtol=1e-6)
    noise = np.concatenate([part.history["noise"] for part in parts])
    np.testing.assert_allclose(noise, whole.history["noise"], rtol=1e-6)
    assert len(set(noise)) == 12


def test_carry_lasts_between_updates(key):
    def counting(key, weights, batch, calls):
        return squared_error(key, weights, batch), {}, calls + 1

    options = {"optimizer": train.sgd(0.1), "epochs": 3, "batch_size": 5, "carry": jnp.int32(0)}
    assert train.fit(key, ZERO, counting, (X, Y), **options).checkpoint.carry == 6


class Scaled(nnx.Module):
    def __init__(self, key):
        self.weights = nnx.Param(jax.random.normal(key, (3,)))
        self.scale = nnx.BatchStat(jnp.float32(2))


def module_error(key, model, batch):
    return squared_error(key, model.scale[...] * model.weights[...], batch)


def test_modules_train_their_params_alone_and_map_over_seeds(key, compiles):
    def one(key):
        return train.fit(key, Scaled(key), module_error, (X, Y), **options)

    options = {"optimizer": optax.sgd(0.05), "epochs": 200}
    keys = jax.random.split(key, 3)
    many, alone, first = jax.jit(jax.vmap(one))(keys), one(keys[1]), Scaled(key)
    np.testing.assert_allclose(many.model.weights[...], [[0.5, -1, 1.5]] * 3, atol=1e-3)
    np.testing.assert_allclose(many.history["loss"][1], alone.history["loss"], atol=1e-4)
    assert alone.model.scale[...] == 2
    with compiles() as seen:
        train.fit(key, first, module_error, (X, Y), **options)
    assert not seen
    np.testing.assert_array_equal(first.weights[...], Scaled(key).weights[...])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"epochs": 0}, "epochs must be"),
        ({"batch_size": 2, "data": (X, Y[:5])}, "share a first axis"),
        ({"model": np.zeros(3, int)}, "must be floats"),
        ({"optimizer": "adam"}, "optimizer must be"),
        ({"key": 0}, "PRNG key"),
    ],
)
def test_bad_arguments(key, change, message):
    good = {"key": key, "model": ZERO, "loss": squared_error, "data": (X, Y)}
    with pytest.raises(InputError, match=message):
        train.fit(**good | {"optimizer": train.sgd(0.1), "epochs": 1} | change)
