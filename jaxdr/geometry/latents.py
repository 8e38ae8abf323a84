"""A generative model of images that is trained without labels: a variational autoencoder.

References:
    Kingma and Welling (2014), Auto-encoding variational Bayes.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax.tree_util import Partial
from jaxtyping import Array, Float, PRNGKeyArray

from jaxdr import train
from jaxdr.core import ArrayLike, InputError, Scalar, checks, pytree, static
from jaxdr.geometry import rectifiers
from jaxdr.geometry.rectifiers import Rectifier


@pytree
class Autoencoder:
    """Gaussian latent units, from which a rectifier network gives each pixel's probability of ink.

    Attributes:
        encoder: Gives the mean and the log variance of each latent unit.
        decoder: Gives the log odds of each pixel.
        shape: The shape of one image.
    """

    encoder: Rectifier
    decoder: Rectifier
    shape: tuple[int, ...] = static()

    @property
    def units(self) -> int:
        """The number of latent units."""
        return self.decoder.inputs

    def encode(self, images: ArrayLike) -> Float[Array, "... units"]:
        """The likeliest code of each image."""
        images = _shades(checks.array("images", images), 1)
        if images.shape[-len(self.shape) :] != self.shape:
            raise InputError(f"images must end in the shape {self.shape}, not {images.shape}")
        return _encode(self, images)

    def decode(self, codes: ArrayLike) -> Float[Array, "..."]:
        """The mean image of each code."""
        return _decode(self, checks.vectors("codes", codes, self.units))

    def sample(self, key: PRNGKeyArray, count: int) -> Float[Array, "count ..."]:
        """New images, from codes drawn from the prior."""
        shape = checks.count("count", count), self.units
        return self.decode(jax.random.normal(checks.key(key), shape))


def learn(
    key: PRNGKeyArray,
    images: ArrayLike,
    *,
    units: int = 12,
    hidden: Sequence[int] = (128, 128),
    beta: Scalar = 1.0,
    epochs: int = 600,
    batch_size: int | None = 128,
    rate: Scalar = 0.0015,
) -> "train.Fit":
    """Train an autoencoder. The result's `model` is an `Autoencoder`.

    Args:
        key: Draws the weights, the batches and the noise.
        images: Images of any one shape, along the first axis, with values from 0 to 1.
        units: The number of latent units.
        hidden: The widths of the encoder's hidden layers, which the decoder has in reverse.
            With none, the model is linear in the log odds.
        beta: The weight of the prior. At 1 the loss is the evidence bound; more blurs images.
        epochs: Passes over the images.
        batch_size: Images in an update.
        rate: The first rate of Adam, which falls to 0.
    """
    images = checks.array("images", images)
    if images.ndim < 2 or not images.size:
        raise InputError(f"images must have shape (images, ...), not {images.shape}")
    checks.finite("images", images)
    images = _shades(images, 0)
    checks.within("beta", beta, 0, 1e6)
    checks.within("rate", rate, 0, 1)
    units, rows = checks.count("units", units), jnp.asarray(images, "f").reshape(len(images), -1)
    keys, pixels = jax.random.split(checks.key(key), 3), rows.shape[1]
    model = Autoencoder(
        rectifiers.random(keys[0], [pixels, *hidden, 2 * units], bias=0.0),
        rectifiers.random(keys[1], [units, *hidden[::-1], pixels], bias=0.0),
        images.shape[1:],
    )
    model = _at_the_mean(model, rows.mean(0))
    size = len(rows) if batch_size is None else checks.count("batch_size", batch_size)
    batches = math.ceil(len(rows) / size)
    return train.fit(
        keys[2], model, Partial(_negative_elbo, beta), rows,
        optimizer=train.annealed_adam(rate, checks.count("epochs", epochs) * batches),
        epochs=epochs, batch_size=math.ceil(len(rows) / batches),
    )  # fmt: skip


def _shades(images: Any, noise: float) -> Any:
    """Accept values from 0 to 1, or by `noise` beyond."""
    if checks.is_concrete(images) and images.size:
        least, most = float(images.min()), float(images.max())
        if least < -noise or most > 1 + noise:
            raise InputError(
                f"images must be from 0 to 1, not from {least:g} to {most:g}; "
                f"pass np.interp(images, [{least!r}, {most!r}], [0, 1])"
            )
    return images


@jax.jit
def _at_the_mean(model: Autoencoder, mean: Array) -> Autoencoder:
    """Start from the mean image and little noise, or units fall out of use in the first updates."""
    (*encoding, (weights, _)), (*decoding, (back, _)) = model.encoder.layers, model.decoder.layers
    quiet = weights, jnp.repeat(jnp.array([0.0, -4.0]), model.units)
    plain = back / 10, jax.scipy.special.logit(mean.clip(0.01, 0.99))
    return Autoencoder(Rectifier((*encoding, quiet)), Rectifier((*decoding, plain)), model.shape)


def _negative_elbo(beta: Any, key: PRNGKeyArray, model: Autoencoder, rows: Array) -> tuple:
    mean, log_variance = jnp.split(model.encoder(rows), 2, -1)
    codes = mean + jnp.exp(log_variance / 2) * jax.random.normal(key, mean.shape)
    misfit = optax.sigmoid_binary_cross_entropy(model.decoder(codes), rows).sum(-1).mean()
    divergence = (mean**2 + jnp.exp(log_variance) - 1 - log_variance).sum(-1).mean() / 2
    return misfit + beta * divergence, {"misfit": misfit, "divergence": divergence}


@jax.jit
def _encode(model: Autoencoder, images: Array) -> Array:
    rows = images.reshape(*images.shape[: -len(model.shape)], model.encoder.inputs)
    return model.encoder(rows)[..., : model.units]


@jax.jit
def _decode(model: Autoencoder, codes: Array) -> Array:
    return jax.nn.sigmoid(model.decoder(codes)).reshape(*codes.shape[:-1], *model.shape)
