"""What a way of looking for one object is, and template matching by FFT: the baseline."""

import abc
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt32

from jaxdr.core import InputError, pytree, static
from jaxdr.resonator.scenes.coding import at_origin
from jaxdr.resonator.scenes.world import Model

Similarities = dict[str, Array]
Propose = Callable[
    [Float[Array, "channels height width"], UInt32[Array, ""]],
    tuple[Float[Array, "proposals 4"], Similarities],
]


class Search(abc.ABC):
    """A way to propose poses for an object. It is hashable, and its settings are static."""

    @abc.abstractmethod
    def proposer(self, model: Model, record: bool) -> Propose:
        """Set up `(residual, seed) -> (poses, similarities)`.

        With `record`, the similarities of each factor have the shape (proposals, sweeps, items).
        """


def peak(scores: Float[Array, " items"], index: Array) -> Float[Array, ""]:
    """The place of a maximum between the items of a cycle, from a parabola through three."""
    before, top, after = (scores[(index + step) % len(scores)] for step in (-1, 0, 1))
    bend = before - 2 * top + after
    return index + jnp.clip((before - after) / jnp.where(bend == 0, jnp.inf, 2 * bend), -0.5, 0.5)


@pytree
class TemplateMatching(Search):
    """Correlate the residual with every template, in every colour, at every position.

    Attributes:
        proposals: How many of the best templates each propose their best position.
    """

    proposals: int = static(default=4, least=1)

    def proposer(self, model: Model, record: bool) -> Propose:
        if model.warps:
            raise InputError("template matching does not turn or scale objects; use the resonator")
        if record:
            raise InputError("template matching has no sweeps to record; use the resonator")
        images = at_origin(model)
        filters = jnp.fft.rfft2(images / jnp.linalg.norm(images, axis=(1, 2), keepdims=True)).conj()
        hues = model.colours / jnp.linalg.norm(model.colours, axis=1, keepdims=True)

        def summit(scores: Array) -> Array:
            y = scores.max(1).argmax()
            x = scores[y].argmax()
            return jnp.array([peak(scores[y], x), peak(scores[:, x], y), 0, 0], jnp.float32)

        def propose(residual: Array, seed: Array) -> tuple[Array, Similarities]:
            planes = jnp.fft.irfft2(jnp.fft.rfft2(residual)[:, None] * filters, model.shape)
            scores = jnp.full(planes.shape[1:], -jnp.inf, jnp.float32)
            for hue in hues:
                scores = jnp.maximum(scores, sum(map(jnp.multiply, hue, planes)))
            _, best = jax.lax.top_k(scores.max((1, 2)), min(self.proposals, len(filters)))
            return jax.vmap(summit)(scores[best]), {}

        return propose
