"""Several points from one bundle of waves, z = Σ weight exp(i ω · point).

Points are added one at a time where the residual peaks, and after each all are refined together.
Then those that the others make needless are dropped.

References:
    Mamandipoor, Ramasamy and Madhow (2016), Newtonized orthogonal matching pursuit: frequency
    estimation over the continuum.
"""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Complex, Float, Int

from jaxdr._batching import batched, each
from jaxdr._kernels.phases import from_phases
from jaxdr.core import Status, dot, driver, printing
from jaxdr.core.arrays import planar, squared

MAX_POINTS = 64
# What explains less of a vector's squared length could be rounding error.
_LEAST_SHARE = 1e-6
_MAX_STEPS, _TAPERED_STEPS = 64, 12


@printing.readable()
class Points(NamedTuple):
    """The points that together explain each vector.

    Attributes:
        points: The first `count` rows, the heaviest first; the others are NaN.
        weights: How often each point's vector is in the bundle; 0 for the others.
        found: Whether a row is a point, which explains more than chance would.
        count: How many were found.
        similarity: Of the vector to the bundle of these points.
        status: CONVERGED, LIMIT if there are more than `max_points`, or NON_FINITE.
    """

    points: Float[Array, "... max_points features"]
    weights: Float[Array, "... max_points"]
    found: Bool[Array, "... max_points"]
    count: Int[Array, "..."]  # type: ignore[assignment]
    similarity: Float[Array, "..."]
    status: Int[Array, "..."]


class Search(NamedTuple):
    """Where points are sought. All are relative to an origin, whose waves have these `phases`.

    Attributes:
        level: The similarity that an unrelated vector stays below, in all of the range.
    """

    phases: Float[Array, " bins"] | float
    grid: Float[Array, "size features"]
    spacing: Float[Array, " features"]
    low: Float[Array, " features"]
    high: Float[Array, " features"]
    level: float


class _Fit(NamedTuple):
    points: Float[Array, "slots features"]
    weights: Float[Array, " slots"]
    used: Bool[Array, " slots"]
    left: Float[Array, ""]  # The share of the squared length that is unexplained.


@batched
def find(
    spectra: Complex[Array, "rows bins"], rates: Array, search: Search, *, most: int
) -> Points:
    """The points in each row, for waves of these frequencies."""
    rates, search = jax.tree.map(lambda x: jnp.asarray(x, jnp.float32), (rates, search))
    spectra = spectra.astype(jnp.complex64) * from_phases(-search.phases)
    book = planar(_waves(search.grid, rates))
    return each(functools.partial(_find, rates, search, book, most), spectra, at_once=1)


def _waves(points: Array, rates: Array) -> Array:
    return from_phases(dot(points, rates))


def _residual(z: Array, waves: Array, weights: Array) -> Array:
    return z - (weights[:, None] * waves).sum(0)


def _find(rates: Array, search: Search, book: Array, most: int, z: Array) -> Points:
    (features, bins), finite = rates.shape, jnp.isfinite(z).all()
    peak = jnp.where(finite, jnp.abs(z).max(), 0)
    z = jnp.where(peak > 0, z / peak, 0)
    size = jnp.sqrt(squared(z).mean())
    z = jnp.where(peak > 0, z / size, 0)
    refine = jax.jit(functools.partial(_refine, z, rates, search))

    def needed(fewer: _Fit, more: _Fit) -> Array:
        """Whether one more point explains more than chance does, in the dimensions still free."""
        free = jnp.maximum(1 - fewer.used.sum() * (features + 1) / (2 * bins), 1e-6)
        by_chance = search.level**2 / free * fewer.left
        return fewer.left - more.left > jnp.maximum(by_chance, _LEAST_SHARE)

    def add(state: tuple[_Fit, Array]) -> tuple[_Fit, Array]:
        fit, slot = state[0], state[0].used.sum()
        scores = dot(book, planar(_residual(z, _waves(fit.points, rates), fit.weights))) / bins
        more = refine(
            fit.points.at[slot].set(search.grid[scores.argmax()]),
            fit.weights.at[slot].set(scores.max().clip(0)),
            fit.used.at[slot].set(True),
        )
        keep = needed(fit, more)
        return driver.select(keep, more, fit), keep & (slot < most) & (more.left > _LEAST_SHARE)

    def drop(state: tuple[_Fit, Array, Array]) -> tuple[_Fit, Array, Array]:
        fit, _, cut = state
        waves = planar(_waves(fit.points, rates)) * fit.used[:, None]
        inverse = jnp.linalg.inv(dot(waves, waves.T) / bins + 1e-5 * jnp.eye(most + 1, dtype="f"))
        # Without point i the least squares lose weight² / inverse[i, i].
        slot = jnp.where(fit.used, fit.weights**2 / inverse.diagonal(), jnp.inf).argmin()
        fewer = refine(fit.points, fit.weights.at[slot].set(0), fit.used.at[slot].set(False))
        real = needed(fewer, fit)
        go = ~real | fit.used.all()
        return driver.select(go, fewer, fit), go & fewer.used.any(), cut | (go & real)

    # The spare slot shows whether there are more points than were asked for.
    points = jnp.zeros((most + 1, features), jnp.float32)
    fit = _Fit(points, points[:, 0], jnp.zeros(most + 1, bool), jnp.float32(1))
    fit, _ = lax.while_loop(lambda state: state[1], add, (fit, peak > 0))
    start = fit, fit.used.sum() > 1, jnp.array(False)
    fit, _, cut = lax.while_loop(lambda state: state[1], drop, start)

    order = jnp.argsort(-fit.weights)[:most]
    found = fit.weights[order] > 0
    status = jnp.where(cut, int(Status.LIMIT), int(Status.CONVERGED))
    return Points(
        jnp.where(found[:, None], fit.points[order], jnp.nan),
        fit.weights[order] * size * peak,
        found,
        found.sum(),
        jnp.where(finite, jnp.sqrt((1 - fit.left).clip(0)) * found.any(), jnp.nan),
        jnp.where(finite, status, int(Status.NON_FINITE)),
    )


def _refine(
    z: Array, rates: Array, search: Search, points: Array, weights: Array, used: Array
) -> _Fit:
    """Least squares by Levenberg and Marquardt, with points in the range and weights from 0 up."""
    turns = rates * search.spacing[:, None]  # Moves are in units of the grid.
    low, high = jnp.append(search.low, 0), jnp.append(search.high, jnp.inf)

    def evaluate(x: Array) -> tuple[Array, Array]:
        waves = _waves(x[:, :-1], rates)
        return waves, _residual(z, waves, x[:, -1])

    def step(state: tuple) -> tuple:
        x, (waves, residual), damping, i, _ = state
        # The fastest waves of a heavy-tailed kernel would trap a point, so they count only later.
        taper = 1 / (
            1 + (turns**2).sum(0) * jnp.where(i < _TAPERED_STEPS, 0.25 ** i.astype("f"), 0)
        )
        slopes = 1j * x[:, -1, None, None] * turns * waves[:, None]
        jacobian = planar(jnp.concatenate([slopes, waves[:, None]], 1) * taper)
        descent = dot(jacobian, planar(residual * taper))
        free = used[:, None] & ~((x <= low) & (descent < 0)) & ~((x >= high) & (descent > 0))
        jacobian = (jacobian * free[..., None]).reshape(x.size, -1)
        normal = dot(jacobian, jacobian.T)
        normal += jnp.diag(damping * normal.diagonal() + 1e-9 * len(z))
        move = jnp.linalg.solve(normal, (descent * free).ravel()).reshape(x.shape)
        trial = jnp.clip(x + move * jnp.append(search.spacing, 1), low, high)
        outcome = evaluate(trial)
        before, after = (squared(r * taper).mean() for r in (residual, outcome[1]))
        better = after < before
        settled = (jnp.abs(before - after) < 1e-5 * before + 1e-12) & (i >= _TAPERED_STEPS)
        damping = jnp.where(better, damping / 5, damping * 8).clip(1e-6, 1e3)
        kept = driver.select(better, (trial, outcome), (x, (waves, residual)))
        return *kept, damping, i + 1, ~settled & (i + 1 < _MAX_STEPS)

    x = jnp.column_stack([points, weights])
    start = x, evaluate(x), jnp.float32(1e-2), jnp.int32(0), jnp.array(True)
    x, (_, residual), *_ = lax.while_loop(lambda state: state[-1], step, start)
    return _Fit(x[:, :-1], x[:, -1], used, squared(residual).mean())
