"""The resonator that finds one object: template ⊙ colour ⊙ H^x ⊙ V^y.

Templates and positions have the same value in all the elements of a vector that share a frequency.
So the network keeps one number for each frequency, 1,624 in place of 20,000 for 56 × 56 pixels, and
a projection onto a position codebook is a Fourier transform along one axis.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Complex, Float

from jaxdr._kernels.phases import unit_modulus
from jaxdr.core import Status, dot, driver, noise, pytree, static
from jaxdr.resonator.scenes import poses
from jaxdr.resonator.scenes.coding import at_origin
from jaxdr.resonator.scenes.search import Propose, Search, Similarities, peak
from jaxdr.resonator.scenes.world import Model

Spectrum = Complex[Array, "rows half"]

# First weights are uniform numbers to this power, so that each network starts on a few items.
_START_POWER = 30
_TURN = 2 * np.pi / poses.ANGLES


class State(NamedTuple):
    """One network: its input, its estimates, and each factor's last similarities."""

    colour: Float[Array, " channels"]
    shape: Spectrum  # the template, turned and scaled
    y: Complex[Array, " rows"]
    warp: tuple[Array, ...]  # the angle and the scale, in the log-polar stage
    similarities: Similarities


@pytree
class Resonator(Search):
    """A resonator with sparse, graded estimates, run from several random starts at once.

    Each factor in turn unbinds the others and weighs its items by a power of their positive
    similarities. The scene and the templates are sharpened alike, which takes most of the
    correlation out of letters and out of neighbouring positions.

    Where the model lets objects turn or grow, the network is hierarchical. The scene, with colour
    and position unbound, is resampled in log-polar coordinates. A second resonator factorizes that
    into template, angle and scale, and sends their binding back as the first one's shape.

    Attributes:
        restarts: Networks in one search; by default 8, or 32 if hierarchical.
        sweeps: Sweeps of each.
        power: The power of the similarities. With a low one all restarts end alike.

    References:
        Renner et al. (2024), Neuromorphic visual scene understanding with resonator networks.
    """

    restarts: int | None = static(default=None, least=1, most=4096)
    sweeps: int = static(default=4, least=1, most=10_000)
    power: int = static(default=12, least=1, most=64)

    def emphasis(self, frequency: np.ndarray) -> np.ndarray:
        """The filter on scene and templates, by spatial frequency in cycles per pixel."""
        return (frequency + 0.01) ** 0.25

    def whiten(self, rows: Float[Array, "items pixels"]) -> Array:
        """The clean-up codebook of the templates."""
        return rows / jnp.linalg.norm(rows, axis=1, keepdims=True)

    def weigh(self, similarities: Array) -> Array:
        """The weight of each item in an estimate."""
        shares = similarities / jnp.maximum(similarities.max(), 1e-30)
        # The cut-off keeps subnormal numbers, which are slow, out of the estimates.
        return jnp.where(shares > 1e-6 ** (1 / self.power), shares, 0) ** self.power

    def saturate(self, estimate: Array) -> Array:
        """An estimate, from the weighted sum of its items."""
        return estimate

    def proposer(self, model: Model, record: bool) -> Propose:
        restarts = self.restarts or (32 if model.warps else 8)
        plane = _Plane(self, model.shape)
        emphasis = np.float32(self.emphasis(np.hypot(*plane.frequencies)))
        images = jnp.fft.irfft2(jnp.fft.rfft2(at_origin(model)) * emphasis, model.shape)
        shapes = (_turning if model.warps else _upright)(self, model, images)

        def propose(residual: Array, seed: Array) -> tuple[Array, Similarities]:
            network = _dynamics(model, plane, shapes, jnp.fft.rfft2(residual) * emphasis)
            seeds = noise.words(seed, restarts)
            if not record:
                return driver.settle(network, seeds, self.sweeps).value, {}
            outcome, path = driver.trace(network, seeds, self.sweeps, lambda s: s.similarities)
            return outcome.value, {name: scores[:, 1:] for name, scores in path.items()}

        return propose


@pytree
class ClassicResonator(Resonator):
    """The published network: templates whitened by SVD, linear weights, estimates of modulus 1.

    The colour estimate keeps its modulus, so that elements of one frequency stay alike.
    """

    restarts: int | None = static(default=1, least=1, most=4096)
    sweeps: int = static(default=50, least=1, most=10_000)

    def emphasis(self, frequency: np.ndarray) -> np.ndarray:
        return np.ones_like(frequency)

    def whiten(self, rows: Float[Array, "items pixels"]) -> Array:
        u, values, vt = jnp.linalg.svd(rows, full_matrices=False)
        return dot(u * (values > 1e-4 * values[0]), vt)

    def weigh(self, similarities: Array) -> Array:
        # Factors can change sign in pairs; this keeps the strongest item of each positive.
        return similarities / _nonzero(similarities[jnp.abs(similarities).argmax()])

    def saturate(self, estimate: Array) -> Array:
        return unit_modulus(estimate)


class _Book:
    """A codebook of spectra, whose similarities and sums are products of real matrices."""

    def __init__(self, rule: Resonator, items: Array, allowed: Array | int = 1) -> None:
        self.rule, self.allowed, self.shape = rule, allowed, items.shape[1:]
        self.rows = jnp.concatenate([items.real, items.imag], 1).reshape(len(items), -1)

    def update(self, unbound: Array) -> tuple[Array, Array]:
        """The new estimate, and the similarities."""
        planar = jnp.concatenate([unbound.real, unbound.imag]).ravel()
        similarities = dot(planar, self.rows.T)
        return self._sum(self.rule.weigh(similarities * self.allowed)), similarities

    def random(self, seed: Array) -> Array:
        """A first estimate."""
        draws = noise.uniform(seed, len(self.rows)) * self.allowed
        return self._sum(
            jnp.where(draws > 0.6 * draws.max(), draws / draws.max(), 0) ** _START_POWER
        )

    def _sum(self, weights: Array) -> Array:
        parts = dot(weights, self.rows).reshape(2, *self.shape)
        return self.rule.saturate(jax.lax.complex(*parts))


class _Plane:
    """Two factors that shift an image along its rows and its columns, by up to `reach` steps."""

    def __init__(
        self,
        rule: Resonator,
        shape: tuple[int, int],
        reach: tuple[float, float] = (np.inf, np.inf),
    ) -> None:
        down, across = np.fft.fftfreq(shape[0]), np.fft.rfftfreq(shape[1])
        self.frequencies = down[:, None], across
        # Half of a real image's spectrum is kept, so most columns count twice.
        self.counts = np.float32(np.where((across == 0) | (across == 0.5), 1, 2))

        def book(size: int, frequencies: np.ndarray, most: float) -> _Book:
            shifts = _steps(size)
            powers = jnp.asarray(np.exp(-2j * np.pi * shifts[:, None] * frequencies), jnp.complex64)
            allowed = jnp.asarray(np.abs(shifts) <= most + 0.5, jnp.float32)
            return _Book(rule, powers, allowed)

        self.down, self.across = book(shape[0], down, reach[0]), book(shape[1], across, reach[1])

    def update(self, unbound: Spectrum, down: Array) -> tuple[Array, Array, tuple[Array, Array]]:
        """Both new estimates, and their similarities: first across, then down."""
        across, columns = self.across.update((unbound * down.conj()[:, None]).sum(0))
        down, rows = self.down.update((unbound * across.conj()).sum(1))
        return across, down, (columns, rows)

    def read(self, columns: Array, rows: Array) -> list[Array]:
        """The shifts that the similarities stand for, between the items."""

        def shift(book: _Book, scores: Array) -> Array:
            place = peak(scores, book.rule.weigh(scores * book.allowed).argmax())
            return (place + len(scores) / 2) % len(scores) - len(scores) / 2

        return [shift(self.across, columns), shift(self.down, rows)]


class _Shapes(NamedTuple):
    """The stage that cleans up an object's shape.

    Attributes:
        start: `seed -> (shape, warp)`.
        update: `(centred scene, warp) -> (shape, warp, similarities)`.
        read: `similarities -> [angle, logarithm of the scale]`.
    """

    start: Callable[[Array], tuple[Spectrum, tuple]]
    update: Callable[[Spectrum, tuple], tuple[Spectrum, tuple, Similarities]]
    read: Callable[[Similarities], list]


def item_values(model: Model) -> dict[str, np.ndarray]:
    """What the items of each factor stand for; NaN for those beyond the model's range."""
    values = {
        "template": np.arange(len(model.templates)),
        "colour": np.arange(len(model.colours)),
        "x": np.arange(model.shape[1]),
        "y": np.arange(model.shape[0]),
    }
    if not model.warps:
        return values
    rings, turns = (
        np.where(np.abs(_steps(size)) <= most + 0.5, _steps(size), np.nan)
        for size, most in zip((poses.RINGS, poses.ANGLES), _reach(model), strict=True)
    )
    return values | {
        "angle": np.degrees(turns * _TURN),
        "scale": np.exp(rings * poses.RING_STEP),
    }


def _steps(size: int) -> np.ndarray:
    """The shifts of a cycle: 0, 1, 2, ..., -2, -1."""
    return np.fft.fftfreq(size, 1 / size)


def _reach(model: Model) -> tuple[float, float]:
    """The most steps of scale and of angle."""
    return np.log(model.max_scale) / poses.RING_STEP, np.radians(model.max_angle) / _TURN


def _templates(rule: Resonator, images: Array) -> _Book:
    whitened = rule.whiten(images.reshape(len(images), -1)).reshape(images.shape)
    return _Book(rule, jnp.fft.rfft2(whitened))


def _upright(rule: Resonator, model: Model, images: Array) -> _Shapes:
    book, counts = _templates(rule, images), _Plane(rule, model.shape).counts

    def update(centred: Spectrum, warp: tuple) -> tuple[Spectrum, tuple, Similarities]:
        shape, similarities = book.update(centred * counts)
        return shape, warp, {"template": similarities}

    return _Shapes(lambda seed: (book.random(seed), ()), update, lambda _: [0.0, 0.0])


def _turning(rule: Resonator, model: Model, images: Array) -> _Shapes:
    grid = poses.LogPolar(model.shape, min(model.templates.shape[-1], *model.shape) / 2)
    size = poses.RINGS, poses.ANGLES
    plane = _Plane(rule, size, _reach(model))
    book = _templates(rule, jax.vmap(grid.forward)(images))

    def bind(template: Spectrum, angle: Array, scale: Array) -> Spectrum:
        rings = jnp.fft.irfft2(template * angle * scale[:, None], size)
        return jnp.fft.rfft2(grid.backward(rings))

    def start(seed: Array) -> tuple[Spectrum, tuple]:
        books = enumerate((book, plane.across, plane.down))
        template, *warp = (each.random(noise.fold(seed, f)) for f, each in books)
        return bind(template, *warp), (template, warp[1])

    def update(centred: Spectrum, warp: tuple) -> tuple[Spectrum, tuple, Similarities]:
        template, scale = warp
        rings = jnp.fft.rfft2(grid.forward(jnp.fft.irfft2(centred, model.shape))) * plane.counts
        angle, scale, (angles, scales) = plane.update(rings * template.conj(), scale)
        template, templates = book.update(rings * (angle * scale[:, None]).conj())
        similarities = {"template": templates, "angle": angles, "scale": scales}
        return bind(template, angle, scale), (template, scale), similarities

    def read(similarities: Similarities) -> list:
        angle, scale = plane.read(similarities["angle"], similarities["scale"])
        return [angle * _TURN, scale * poses.RING_STEP]

    return _Shapes(start, update, read)


def _dynamics(model: Model, plane: _Plane, shapes: _Shapes, scene: Array) -> driver.Dynamics:
    """The network on a scene's spectra. A problem is a seed, and the readout is a pose."""
    hues = model.colours / jnp.linalg.norm(model.colours, axis=1, keepdims=True)

    def init(seed: Array) -> tuple[State, Status]:
        colour = noise.uniform(noise.fold(seed, 0), len(scene)) ** 2
        shape, warp = shapes.start(noise.fold(seed, 1))
        state = State(colour, shape, plane.down.random(noise.fold(seed, 2)), warp, {})
        sizes = jax.eval_shape(step, state, 0)[0].similarities
        return state._replace(similarities=jax.tree.map(jnp.zeros_like, sizes)), Status.RUNNING

    def step(state: State, _: Array) -> tuple[State, Status]:
        grey = sum(map(jnp.multiply, state.colour, scene))
        x, y, (xs, ys) = plane.update(grey * plane.counts * state.shape.conj(), state.y)
        position = y[:, None] * x
        shape, warp, similarities = shapes.update(grey * position.conj(), state.warp)
        # The colours span the channels, so their whitened codebook projects onto everything.
        channels = (scene * (plane.counts * shape * position).conj()).real.sum((1, 2))
        colour = channels / _nonzero(jnp.linalg.norm(channels))
        similarities |= {"colour": (hues * colour).sum(1), "x": xs, "y": ys}
        return State(colour, shape, y, warp, similarities), Status.RUNNING

    def readout(state: State) -> Array:
        position = plane.read(state.similarities["x"], state.similarities["y"])
        return jnp.array([*position, *shapes.read(state.similarities)], jnp.float32)

    return driver.Dynamics(init, step, readout)


def _nonzero(x: Array) -> Array:
    return jnp.where(x == 0, 1, x)
