"""Factorize a weighted sum of several products, one product at a time."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

from jaxdr._batching import batched, compiled, lanes, numbered, until
from jaxdr.core import Status, checks, driver, noise, printing
from jaxdr.core.arrays import floats
from jaxdr.core.gradients import no_gradient
from jaxdr.resonator import arguments, routes, solve
from jaxdr.resonator.arguments import Codebooks, Setup
from jaxdr.resonator.method import Method
from jaxdr.resonator.review import likeness, review, sampled, values
from jaxdr.resonator.routes import Request
from jaxdr.resonator.verdict import Factorization, bind
from jaxdr.vsa import elementwise
from jaxdr.vsa.chance import Chance
from jaxdr.vsa.space import Space, Vectors

__all__ = ["Products", "factorize"]


MAX_PRODUCTS = 1024
# A network can circle among products that are equally strong, so its sweeps go to several starts.
_ATTEMPTS = 4
# Less than this share of a query's energy is rounding error.
_NOTHING = 1e-8


@printing.readable()
class Products(NamedTuple):
    """The products in each query, the heaviest first.

    Attributes:
        indices: The factors of each product; they mean nothing where it is not found.
        weights: How often the query holds it, by least squares; 0 where it is not found.
        found: Whether it matches the query, less the other products, beyond chance.
        unexplained: The share of the query's energy that is left.
        steps: Rounds and sweeps, in all searches.
        status: How the loop ended, as a `Status`: LIMIT if there may be more than `max_products`.
    """

    indices: Int[Array, "... products factors"]
    weights: Float[Array, "... products"]
    found: Bool[Array, "... products"]
    unexplained: Float[Array, "..."]
    steps: Int[Array, "..."]
    status: Int[Array, "..."]


class _Fit(NamedTuple):
    """One query's products so far, in the space's linear form. Empty places hold zeros."""

    indices: Int[Array, "products factors"]
    products: Shaped[Array, "products dim"]
    inverse: Float[Array, "products products"]  # of their Gram matrix
    dots: Float[Array, " products"]
    weights: Float[Array, " products"]
    residual: Shaped[Array, " dim"]


class _State(NamedTuple):
    targets: Shaped[Array, "queries dim"]  # in the linear form, divided by `scale`
    scale: Float[Array, " queries"]
    fits: _Fit
    left: Vectors  # the residuals as vectors of the space
    count: Int[Array, " queries"]  # type: ignore[assignment]
    attempts: Int[Array, " queries"]  # left for the next product
    active: Bool[Array, " queries"]
    steps: Int[Array, " queries"]
    turn: Any


@no_gradient(arguments.TO_TRAIN)
def factorize(
    key: PRNGKeyArray,
    space: Space,
    codebooks: Codebooks,
    queries: Vectors,
    *,
    max_products: int = 16,
    method: Method | str | None = None,
    max_steps: int | Array | None = None,
    max_seconds: float = routes.MAX_SECONDS,
    false_alarm: float = 1e-6,
) -> Products:
    """Find the products whose sum, with positive weights, is each query, however many there are.

    The routes of `jaxdr.factorize` find one product. The weights of all that are known are fitted
    by least squares, and the search runs again on what is left, until that is nothing or holds no
    product. A query may be noisy or normalized. The other products are noise to each search, so K
    equal products need about K times the dimension that one needs.

    Args:
        key: Seeds the searches.
        space: Any space; with `method` or `max_steps`, one that `resonator.factorize` takes.
        codebooks: Shape (factors, items, dim), or a sequence of codebooks of different sizes.
        queries: Shape (..., dim).
        max_products: The most products in one query.
        method: A resonator, as for `resonator.factorize`, to search with it alone.
        max_steps: Its most sweeps for one product. This too makes a resonator search alone.
        max_seconds: Otherwise the most time for one product, as for `jaxdr.factorize`.
        false_alarm: The largest probability that one search finds a product in an unrelated query.

    Returns:
        The `indices`, `weights` and `found` of each product, and the share that is `unexplained`.

    Example:
        >>> space = vsa.MAP(2048)
        >>> books = space.random(key, (3, 20))
        >>> products = resonator.compose(space, books, [[1, 2, 3], [4, 5, 6]])
        >>> result = factorize(jax.random.key(1), space, books, space.bundle(products, [1, 3]))
        >>> result.indices[result.found].tolist(), result.weights[:2].round(2).tolist()
        ([[4, 5, 6], [1, 2, 3]], [3.0, 1.0])
    """
    network = method is not None or max_steps is not None
    setup, bar = arguments.prepare(space, codebooks, false_alarm, method, max_steps, network)
    places = checks.count("max_products", max_products, most=MAX_PRODUCTS)
    queries, asked = elementwise.check_vectors(space, "queries", queries), None
    if network:
        setup = setup._replace(max_steps=(setup.max_steps - 1) // _ATTEMPTS + 1)
    else:
        asked = routes.request(setup, bar, queries, None, max_seconds, sums=True)
    # Queries take their turns together, so that each search has a batch.
    return _factorize(
        numbered(queries), checks.key(key), setup, bar, places=places, asked=asked,
        work=setup.work, at_once=lanes(64), long=True,
    )  # fmt: skip


@batched
def _factorize(
    rows: tuple, key: Array, setup: Setup, bar: Chance, *, places: int, asked: Request | None
) -> Products:
    attempts = 1 if asked else _ATTEMPTS

    def search(state: _State) -> Factorization:
        if asked:
            own = routes.follow((state.left, rows[1]), state.active, key, setup, bar, None, asked)
            return Factorization(*own.ranking[:2], own.found, own.steps, own.status)
        seen = _dithered(state, rows[1], key, setup)
        result = solve.settle((seen, rows[1]), key, setup, state.turn, lanes=None)
        if bar.doubt is None:
            return result
        reviewed = review(setup, bar, state.left, result)
        return jax.tree.map(functools.partial(routes.where, bar.doubt), reviewed, result)

    def step(state: _State) -> _State:
        return _absorb(state, search(state), setup, attempts=attempts)

    state = _start(rows[0], setup, places=places, attempts=attempts)
    if len(rows[1]):
        state = until(lambda state: routes.on_host(state.active).any(), step, state)
    return _products(state, setup, bar)


@compiled
def _start(queries: Vectors, setup: Setup, *, places: int, attempts: int) -> _State:
    space, given = setup.space, floats(setup.space._linear(queries))
    scale = jnp.abs(given).max(-1)
    usable = jnp.isfinite(scale) & (scale > 0)
    targets = jnp.where(usable[:, None], given / scale[:, None], 0)
    indices = jnp.zeros((len(targets), places, len(setup.books)), jnp.int32)
    blank, zero = jnp.zeros((len(targets), places, places), targets.real.dtype), indices[:, 0, 0]
    products = jnp.zeros_like(jax.eval_shape(functools.partial(_linear, setup), indices))
    fits = _Fit(indices, products, blank, blank[:, 0], blank[:, 0], targets)
    left, tries = space._from_linear(targets), zero + attempts * usable
    return _State(targets, jnp.where(usable, scale, 0), fits, left, zero, tries, usable, zero, 0)


@compiled
def _absorb(state: _State, result: Factorization, setup: Setup, *, attempts: int) -> _State:
    """Add the products that are new, and say which queries go on."""
    space, fits, count, active = setup.space, state.fits, state.count, state.active
    places, indices = fits.indices.shape[1], result.indices.reshape(len(count), -1)
    known = (fits.indices == indices[:, None]).all(-1) & (jnp.arange(places) < count[:, None])
    new = active & result.found & ~known.any(-1)
    products = jnp.where(new[:, None], _linear(setup, indices), 0)
    fits = jax.vmap(functools.partial(_add, space))(fits, count, state.targets, indices, products)
    unexplained = _energy(space, fits.residual) > _NOTHING * _energy(space, state.targets)
    tries = jnp.where(new, attempts, state.attempts - active) * unexplained
    going = (tries > 0) & (count + new < places)
    return state._replace(
        fits=fits, left=space._from_linear(fits.residual), count=count + new, attempts=tries,
        active=going, steps=state.steps + active * result.steps, turn=state.turn + 1,
    )  # fmt: skip


@compiled
def _products(state: _State, setup: Setup, bar: Chance) -> Products:
    space, fits = setup.space, state.fits
    left, energy = _energy(space, fits.residual), _energy(space, state.targets)
    indices, weights = jax.vmap(_rank, (0, 0, 0, None))(fits, left, energy, bar.level)
    ended = driver.status_of(True, non_finite=state.scale == 0)
    if bar.doubt is not None and arguments.has_phasors(space):
        # Among very similar products, two that swap a factor sum alike.
        sample = values(space, jnp.stack(sampled([*setup.books])[0]))
        confusable = bar.doubt & (likeness(sample) > 0.5)
        weights = jnp.where((confusable & (left > _NOTHING * energy))[:, None], 0, weights)
    weights = jnp.where(weights > 0, weights * state.scale[:, None], 0)
    status = jnp.where(state.attempts, int(Status.LIMIT), ended)
    return Products(indices, weights, weights > 0, left / energy, state.steps, status)


@compiled
def _dithered(state: _State, numbers: Array, key: Array, setup: Setup) -> Vectors:
    """What a network is shown of the queries that are active."""
    space, residuals = setup.space, jnp.where(state.active[:, None], state.fits.residual, 0)
    if jax.eval_shape(space.phasors, state.left).dtype.kind != "c":
        residuals = jax.vmap(_dither)(~noise.fold(noise.seeds(key, numbers), state.turn), residuals)
    return space._from_linear(residuals)


def _linear(setup: Setup, indices: Array) -> Array:
    return setup.space._linear(bind(setup.space, setup.books, indices))


def _energy(space: Space, linear: Array) -> Array:
    return (space._coordinates(linear) ** 2).sum(-1)


def _dither(seed: Array, residual: Float[Array, " dim"]) -> Array:
    """Set small elements to zero at random, so that the signs alone are nearly linear in the rest.

    A resonator on signs reads no magnitudes. Taking a product out of a normalized bundle changes no
    sign, so it would find that product again.
    """
    sizes = jnp.abs(residual)
    full = jnp.minimum(sizes.max(), 2 * jnp.sqrt((sizes**2).mean()))
    return jnp.where(noise.uniform(seed, len(residual)) * full < sizes, jnp.sign(residual), 0)


def _add(
    space: Space, fit: _Fit, place: Array, target: Array, indices: Array, product: Array
) -> _Fit:
    """Put a product in its place and fit all weights again. A zero product changes nothing."""
    products = fit.products.at[place].set(product.astype(fit.products.dtype))
    rows, new = space._coordinates(floats(products)), space._coordinates(floats(product))
    with jax.default_matmul_precision("highest"):
        # The inverse of the Gram matrix gains a row and a column, through the Schur complement.
        here = jnp.arange(len(rows)) == place
        overlaps = jnp.where(here, 0, rows @ new)
        shares = fit.inverse @ overlaps - here
        novel = new @ new - overlaps @ shares
        inverse = fit.inverse + jnp.outer(shares, shares) / jnp.where(
            novel > 1e-4 * (new @ new), novel, jnp.inf
        )
        dots = fit.dots.at[place].set(new @ space._coordinates(target))
        weights = inverse @ dots
        residual = target - weights @ floats(products)
    return _Fit(fit.indices.at[place].set(indices), products, inverse, dots, weights, residual)


def _rank(fit: _Fit, left: Array, energy: Array, chance: Array) -> tuple[Array, Array]:
    """Indices and weights, the heaviest first, with a weight of 0 for what may be chance."""
    # The energy that would be left unexplained without each product.
    own = fit.weights**2 / jnp.maximum(jnp.diag(fit.inverse), 1e-30)
    found = (fit.weights > 0) & (own > _NOTHING * energy) & (own >= chance**2 * (own + left))
    weights = jnp.where(found, fit.weights, 0)
    order = jnp.argsort(-weights, stable=True)
    return fit.indices[order], weights[order]
