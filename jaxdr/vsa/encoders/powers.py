"""Points as waves of random frequencies, so that similarity is a kernel of their distance."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from jaxdr._kernels.phases import cos, from_phases
from jaxdr.core import InputError, checks, driver, gradients, noise, pytree, static
from jaxdr.core.arrays import floats, from_planar, unit_length
from jaxdr.core.variants import Variants
from jaxdr.vsa.encoders import several
from jaxdr.vsa.encoders.scales import NO_GRADIENT, Decoded, check_resolution, real_numbers, searched
from jaxdr.vsa.fhrr import FAR_PHASE, FHRR, NEAR_PHASE
from jaxdr.vsa.hrr import HRR, Gaussian
from jaxdr.vsa.nearest import cleanup
from jaxdr.vsa.space import Space, Vectors

MAX_GRID_ELEMENTS = 2**27
_ZOOMS = 28


class Kernel(NamedTuple):
    """A kernel of bandwidth 1, and by Bochner's theorem the frequencies that give it.

    Attributes:
        quantile: The quantile function of the angular frequencies, which are symmetric about 0.
        profile: The similarity at a distance. In several dimensions the profiles multiply.
    """

    quantile: Callable[[Array], Array]
    profile: Callable[[Array], Array]

    def periodic_profile(self, distance: Array, period: float) -> Array:
        """The similarity once frequencies are rounded to the harmonics of a period."""
        images = jnp.asarray(distance)[..., None] + period * jnp.arange(-200, 201)
        return (self.profile(images) * jnp.sinc(images / period)).sum(-1)


GAUSSIAN = Kernel(jax.scipy.special.ndtri, lambda d: jnp.exp(-(d**2) / 2))
SINC = Kernel(lambda u: jnp.pi * (2 * u - 1), jnp.sinc)
LAPLACE = Kernel(lambda u: jnp.tan(jnp.pi * (u - 0.5)), lambda d: jnp.exp(-jnp.abs(d)))
CAUCHY = Kernel(
    lambda u: -jnp.sign(u - 0.5) * jnp.log1p(-jnp.abs(2 * u - 1)), lambda d: 1 / (1 + d**2)
)

KERNELS = Variants[Kernel](
    "kernel", {"gaussian": GAUSSIAN, "sinc": SINC, "laplace": LAPLACE, "cauchy": CAUCHY}, Kernel
)


@pytree
class FractionalPower:
    """A base vector for each feature, raised to the feature's value: binding adds points.

    Attributes:
        frequencies: The phases of the base vectors.
        space: FHRR or HRR.
        scalar: Whether a point is a bare number, without an axis of features.
        periods: After how much each feature repeats, exactly, which `frequencies` say only roughly.
    """

    frequencies: Float[Array, "features bins"]
    space: Space = static()
    scalar: bool = static()
    periods: tuple[float, ...] | float = static(default=math.inf)

    def encode(self, points: Float[ArrayLike, "... features"]) -> Vectors:
        """The vector of each point.

        Large coordinates, such as times, keep their differences if they are integers or NumPy's
        float64. Under `jit`, which rounds them to float32, a million bandwidths give NaN.
        """
        points = real_numbers("points", points)
        points = checks.vectors(
            "points", points[..., None] if self.scalar else points, len(self.frequencies)
        )
        if self._far(points):
            return _waves(self, self._exact_phases(np.asarray(points)))
        return _encode(
            self, checks.narrow("points", points) if points.dtype.kind in "iu" else points
        )

    def decode(
        self,
        vectors: Vectors,
        low: ArrayLike,
        high: ArrayLike,
        *,
        steps: int | None = None,
        false_alarm: float = 1e-6,
    ) -> Decoded:
        """The point from `low` to `high` whose vector is most similar: on a grid, then refined.

        Args:
            vectors: Any batch. A bundle gives its strongest point.
            low: The least value, of all features or of each.
            high: The greatest.
            steps: Grid points for each feature. By default they follow from the frequencies,
                which must then be concrete. The grid limits this to a few features.
            false_alarm: The largest probability that an unrelated vector is found.
        """
        vectors = self.space.check("vectors", vectors)
        search, origin = self._search(low, high, steps, false_alarm)
        best = searched(_decode(self, vectors, search))
        return best._replace(value=self._absolute(best.value, origin))

    def decode_several(
        self,
        vectors: Vectors,
        low: ArrayLike,
        high: ArrayLike,
        max_points: int = 8,
        *,
        steps: int | None = None,
        false_alarm: float = 1e-6,
    ) -> several.Points:
        """Find the points that each bundle holds with a positive weight, however many they are.

        They are refined together, so near ones do not bias each other. There is no gradient.
        The other arguments are those of `decode`.

        Example:
            >>> line = fractional_power(key, FHRR(512))
            >>> found = line.decode_several(line.encode([1.0, 1.0, 2.0]).sum(0), 0, 5, 3)
            >>> [round(x, 2) for x in found.points.tolist()], int(found.count)
            ([1.0, 2.0, nan], 2)
        """
        vectors = self.space.check("vectors", vectors)
        most = checks.count("max_points", max_points, 1, several.MAX_POINTS)
        search, origin = self._search(low, high, steps, false_alarm)
        spectra, rates = jax.lax.stop_gradient((self._spectra(vectors), self.frequencies))
        found = several.find(spectra, rates, search, work=2**10 * most * rates.size, most=most)
        points = found.points[..., 0] if self.scalar else found.points
        found = gradients.refuse(NO_GRADIENT, (self, vectors), found._replace(points=points))
        return found._replace(points=self._absolute(found.points, origin))

    def _search(
        self, low: ArrayLike, high: ArrayLike, steps: int | None, false_alarm: float
    ) -> tuple[several.Search, np.ndarray]:
        """The grid over a range, and the origin that it is relative to."""
        features = len(self.frequencies)
        low, high = (checks.one_or_each("low and high", bound, features) for bound in (low, high))
        if not (low < high).all():
            raise InputError(f"low must be below high, not {low} and {high}")
        counts = (
            self._steps(high - low)
            if steps is None
            else [checks.count("steps", steps, 2)] * features
        )
        if (size := math.prod(counts)) * self.space.dim > MAX_GRID_ELEMENTS:
            raise InputError(
                f"the grid would have more than {MAX_GRID_ELEMENTS // self.space.dim:,} points; "
                "narrow the range, or factorize with one codebook for each feature"
            )
        # Far from 0 the search is among the differences from `low`, which float32 can hold.
        far = self._far(np.stack([low, high]))
        origin, phases = (low, self._exact_phases(low)) if far else (0 * low, 0.0)
        low, high = low - origin, high - origin
        axes = map(np.linspace, low, high, counts)
        grid = np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(size, features)
        spacing = (high - low) / (np.array(counts) - 1)
        # Refining searches between the points of the grid too.
        level = self.space.chance(size * 4**features, false_alarm)
        return several.Search(phases, grid, spacing, low, high, level), origin  # type: ignore[arg-type]

    def _absolute(self, points: Array, origin: np.ndarray) -> Any:
        if not origin.any():
            return points
        own = np.asarray(points) if checks.is_concrete(points) else points
        return own + (origin[0] if self.scalar else origin)

    def _far(self, points: Any) -> bool:
        """Whether the phases of these points are known to be too large for float32."""
        if not (checks.is_concrete(points) and checks.is_concrete(self.frequencies)):
            return False
        values, rates = np.asarray(points), self._known_rates
        size = max(-float(values.min(initial=0)), float(values.max(initial=0)))
        return (
            size * math.hypot(*rates) > NEAR_PHASE
            and _reach(values, np.array(rates)).max() > NEAR_PHASE
        )

    @functools.cached_property
    def _known_rates(self) -> list[float]:
        return _rates(np.asarray(self.frequencies)).tolist()

    def _exact_phases(self, points: np.ndarray) -> np.ndarray:
        frequencies = np.asarray(self.frequencies, float)
        check_resolution("points", points.dtype, _reach(points, _rates(frequencies)).max())
        return np.fmod(points.astype(float), self.periods) @ frequencies % (2 * np.pi)

    def _steps(self, widths: np.ndarray) -> list[int]:
        if not checks.is_concrete(self.frequencies):
            raise InputError("give steps to decode with an encoder that is traced")
        typical = np.median(np.abs(np.asarray(self.frequencies)), -1)
        return [math.ceil(2 * turn) + 2 for turn in widths * typical]

    def _vectors(self, phases: Array) -> Vectors:
        waves = from_phases(phases)
        return waves if self.space.is_complex else jnp.fft.irfft(waves, self.space.dim)

    def _spectra(self, vectors: Vectors) -> Array:
        """The waves that vectors were made of."""
        return vectors if self.space.is_complex else jnp.fft.rfft(floats(vectors))


@pytree
class FourierFeatures(FractionalPower):
    """Random Fourier features: the cosines and then the sines of the waves, at unit length."""

    def _vectors(self, phases: Array) -> Vectors:
        waves = cos(phases[..., None, :], quarters=jnp.arange(2)[:, None])
        return waves.reshape(*phases.shape[:-1], self.space.dim) / phases.shape[-1] ** 0.5

    def _spectra(self, vectors: Vectors) -> Array:
        return from_planar(floats(vectors)) * (self.space.dim // 2) ** 0.5


def fractional_power(
    key: PRNGKeyArray,
    space: Space,
    features: int | Float[ArrayLike, "examples features"] | None = None,
    *,
    kernel: Kernel | str = GAUSSIAN,
    bandwidth: ArrayLike | None = None,
    period: ArrayLike | None = None,
) -> FractionalPower:
    """Draw a fractional power encoder.

    Args:
        key: Draws the frequencies. They are stratified, which lowers the kernel's error.
        space: FHRR or HRR.
        features: The length of a point, or examples of points in rows. By default a point is a
            bare number.
        kernel: A `Kernel`, or a name in `KERNELS`.
        bandwidth: The kernel's unit of distance, for all features or for each. By default it is
            the spread of the examples. Without any it suits features of about 1: it is 1 for up
            to three, and grows with more as distances do. It is never more than period / 2π.
        period: After this the code repeats, for all features or for each; `inf` for never.

    Returns:
        An encoder that gives x the vector exp(i ω · x), with `encode` and `decode`.

    Example:
        >>> plane = fractional_power(key, FHRR(512), 2)
        >>> moved = plane.space.bind(plane.encode([1.0, 2.0]), plane.encode([0.5, -3.0]))
        >>> [round(x, 3) for x in plane.decode(moved, -5, 5).value.tolist()]
        [1.5, -1.0]

    References:
        Frady, Kleyko, Kymn, Olshausen and Sommer (2021), Computing on functions using randomized
        vector representations.
    """
    if not isinstance(space, FHRR | HRR):
        raise InputError(f"{type(space).__name__} has no fractional powers; use FHRR or HRR")
    bins = space.dim if space.is_complex else (space.dim - 1) // 2
    frequencies, periods = _frequencies(key, features, bins, kernel, bandwidth, period)
    if not space.is_complex:  # The constant bin and the alternating one must stay real.
        frequencies = jnp.pad(frequencies, ((0, 0), (1, 1 - space.dim % 2)))
    return FractionalPower(frequencies, space, features is None, periods)


def fourier_features(
    key: PRNGKeyArray,
    space: Space,
    features: int | Float[ArrayLike, "examples features"] | None = None,
    *,
    kernel: Kernel | str = GAUSSIAN,
    bandwidth: ArrayLike | None = None,
    period: ArrayLike | None = None,
) -> FourierFeatures:
    """Draw random Fourier features. The defaults are those of `fractional_power`.

    Args:
        key: Draws the frequencies ω.
        space: One of real vectors of even dimension, such as HRR.
        features: The length of a point, or examples of points in rows.
        kernel: A `Kernel`, or its name.
        bandwidth: The kernel's unit of distance.
        period: After this the code repeats.

    Returns:
        An encoder that gives x the vector [cos(ω · x), sin(ω · x)], at length 1.

    Example:
        >>> code = fourier_features(key, vsa.HRR(4096))
        >>> round(float(code.encode(0.0) @ code.encode(1.0)), 2)  # exp(-1 / 2)
        0.61

    References:
        Rahimi and Recht (2007), Random features for large-scale kernel machines.
    """
    if not isinstance(space, Gaussian) or space.dim % 2:
        raise InputError(f"Fourier features need a space such as HRR, of even dim, not {space}")
    frequencies, periods = _frequencies(key, features, space.dim // 2, kernel, bandwidth, period)
    return FourierFeatures(frequencies, space, features is None, periods)


def _frequencies(
    key: PRNGKeyArray, features: Any, bins: int, kernel: Kernel | str, bandwidth: Any, period: Any
) -> tuple[Array, tuple[float, ...] | float]:
    kernel = KERNELS.resolve(kernel)
    features, usual = _usual_bandwidth(1 if features is None else features, kernel)
    if period is not None:
        checks.within("period", period, 1e-30, math.inf)
        period = checks.one_or_each("period", period, features)
        usual = (period / (2 * np.pi)).clip(max=usual)
    bandwidth = usual if bandwidth is None else bandwidth
    checks.within("bandwidth", bandwidth, 1e-30, 1e30)
    frequencies = _draw(checks.key(key), kernel, features, bins)
    frequencies /= checks.one_or_each("bandwidth", bandwidth, features)[:, None]
    if period is None:
        return frequencies, math.inf
    base = 2 * jnp.pi / jnp.asarray(period)[:, None]
    harmonics = jnp.where(base > 0, base * jnp.round(frequencies / base), frequencies)
    return harmonics, tuple(period.tolist()) if checks.is_concrete(period) else math.inf


def _usual_bandwidth(features: Any, kernel: Kernel) -> tuple[int, Any]:
    """The number of features, and a bandwidth at which typical points are somewhat similar."""
    order = 1 if kernel is LAPLACE else 2  # The norm in which the kernel measures distance.
    if np.isscalar(features):
        features = checks.count("features", features)
        return features, max(1, features / 3) ** (1 / order)
    examples = real_numbers("features", features)
    if examples.ndim != 2 or len(examples) < 2:
        raise InputError(
            f"features must be a number or two or more rows, not of shape {examples.shape}"
        )
    examples = np.asarray(examples, float) if checks.is_concrete(examples) else floats(examples)
    spread = (abs(examples - examples.mean(0)) ** order).mean(0).sum() ** (1 / order)
    return examples.shape[1], spread + (spread == 0)


@jax.jit(static_argnums=(1, 2, 3))
def _draw(key: PRNGKeyArray, kernel: Kernel, features: int, bins: int) -> Array:
    """For each feature, one frequency from each of `bins` equally likely strata."""
    order_key, place_key = jax.random.split(key)
    seeds = noise.seeds(order_key, jnp.arange(features))
    strata = jax.vmap(lambda seed: noise.permutation(seed, bins))(seeds)
    places = (strata + jax.random.uniform(place_key, strata.shape)) / bins
    return kernel.quantile(jnp.clip(places, 1e-6, 1 - 1e-6))


@jax.jit
def _encode(encoder: FractionalPower, points: Array, phases: Array | float = 0.0) -> Vectors:
    points = floats(points)
    limit = FAR_PHASE * jnp.finfo(jnp.float32).eps / jnp.finfo(points.dtype).eps
    lost = _reach(points, _rates(encoder.frequencies))[..., None] > limit
    points = jnp.where(lost, jnp.nan, points)
    return encoder._vectors(jnp.matmul(points, encoder.frequencies, precision="highest") + phases)


@jax.jit
def _waves(encoder: FractionalPower, phases: Array) -> Vectors:
    return encoder._vectors(phases)


def _rates(frequencies: Any) -> Any:
    """The typical frequency of each feature, from a sample of them."""
    return abs(frequencies[:, :32]).mean(-1)


def _reach(points: Any, rates: Any) -> Any:
    """The typical phase of each point."""
    return ((points * rates) ** 2).sum(-1) ** 0.5


@jax.jit
def _decode(encoder: FractionalPower, vectors: Vectors, search: several.Search) -> Decoded:
    phases, grid, spacing, low, high, level = search
    space, features = encoder.space, grid.shape[-1]
    targets = unit_length(space.embed(vectors))[..., None, :]

    def zoom(points: Array, i: Array) -> Array:
        move = spacing * 0.6 ** (i // features + 1) * (jnp.arange(features) == i % features)
        trials = jnp.clip(points[..., None, :] + jnp.float32([[0], [-1], [1]]) * move, low, high)
        # Near its peak a similarity is too flat for float32, but a distance is not.
        misses = jnp.square(unit_length(space.embed(_encode(encoder, trials, phases))) - targets)
        return jnp.take_along_axis(trials, misses.sum(-1).argmin(-1)[..., None, None], -2)[
            ..., 0, :
        ]

    start = grid[cleanup(space, _encode(encoder, grid, phases), vectors).index]
    points = driver.repeat(zoom, start, _ZOOMS * features)
    similarity = space.paired_similarity(_encode(encoder, points, phases), vectors)
    return Decoded(points[..., 0] if encoder.scalar else points, similarity, similarity >= level)
