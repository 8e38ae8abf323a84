"""Factorize a weighted sum of several products, one product at a time."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, Shaped

from jaxdr._batching import batched, lanes, numbered
from jaxdr.core import Status, checks, driver, noise, printing
from jaxdr.core.arrays import floats
from jaxdr.resonator import arguments
from jaxdr.resonator.arguments import Codebooks, Setup
from jaxdr.resonator.method import Method
from jaxdr.resonator.network import dynamics
from jaxdr.resonator.review import likeness, review, sampled, values
from jaxdr.resonator.verdict import Factorization, conclude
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
        steps: Sweeps over the codebooks, in all searches.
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
    fits: _Fit
    count: Int[Array, " queries"]  # type: ignore[assignment]
    attempts: Int[Array, " queries"]  # left for the next product
    steps: Int[Array, " queries"]


def factorize(
    key: PRNGKeyArray,
    space: Space,
    codebooks: Codebooks,
    queries: Vectors,
    *,
    max_products: int = 16,
    method: Method | str | None = None,
    max_steps: int | Array | None = None,
    false_alarm: float = 1e-6,
) -> Products:
    """Find the products whose sum, with positive weights, is each query, however many there are.

    A resonator finds one product. The weights of all that are known are fitted by least squares,
    and the resonator runs again on what is left, until that is nothing or holds no product. A query
    may be noisy or normalized. The other products are noise to each search, so K equal products
    need about K times the dimension that one needs.

    Args:
        key: Seeds the searches.
        space: Any space that `resonator.factorize` takes.
        codebooks: Shape (factors, items, dim), or a sequence of codebooks of different sizes.
        queries: Shape (..., dim).
        max_products: The most products in one query.
        method: The resonator, as for `resonator.factorize`.
        max_steps: The most sweeps in the search for one product.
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
    setup, bar = arguments.prepare(space, codebooks, false_alarm, method, max_steps)
    places = checks.count("max_products", max_products, most=MAX_PRODUCTS)
    problems = numbered(elementwise.check_vectors(space, "queries", queries))
    # Queries take their turns together, so that each search has a batch.
    return _factorize(
        problems, checks.key(key), setup, bar, places=places, work=setup.work, at_once=lanes()
    )


@batched
def _factorize(rows: tuple, key: Array, setup: Setup, bar: Chance, *, places: int) -> Products:
    space, books, sweeps = setup.space, setup.books, (setup.max_steps - 1) // _ATTEMPTS + 1
    setup = setup.ready()._replace(max_steps=sweeps)
    network, given = dynamics(key, setup), floats(space._linear(rows[0]))
    scale = jnp.abs(given).max(-1)
    usable = jnp.isfinite(scale) & (scale > 0)
    targets = jnp.where(usable[:, None], given / scale[:, None], 0)
    energy = _energy(space, targets)

    def bind(indices: Array) -> Array:
        return space._linear(space.bind(*(book[indices[..., f]] for f, book in enumerate(books))))

    def search(residuals: Array, turn: Array) -> Factorization:
        seeds, seen = noise.fold(noise.seeds(key, rows[1]), turn), residuals
        if not jnp.iscomplexobj(setup.phasors[0]):
            seen = jax.vmap(_dither)(~seeds, residuals)
        queries = space._from_linear(seen)
        outcome = driver.settle(network, (queries, seeds), sweeps, lanes(setup.method._lanes))
        result = conclude(setup, queries, outcome)
        if bar.doubt is None:
            return result
        return driver.select(
            bar.doubt, review(setup, bar, space._from_linear(residuals), result), result
        )

    def step(state: _State, turn: Array) -> tuple[_State, Array]:
        fits, count, attempts, steps = state
        active = (attempts > 0) & (count < places)
        result = search(jnp.where(active[:, None], fits.residual, 0), turn)
        known = (fits.indices == result.indices[:, None]).all(-1)
        new = active & result.found & ~(known & (jnp.arange(places) < count[:, None])).any(-1)
        products = jnp.where(new[:, None], bind(result.indices), 0)
        add = jax.vmap(functools.partial(_add, space))
        fits, count = add(fits, count, targets, result.indices, products), count + new
        attempts = jnp.where(new, _ATTEMPTS, attempts - active)
        attempts = jnp.where(_energy(space, fits.residual) > _NOTHING * energy, attempts, 0)
        state = _State(fits, count, attempts, steps + jnp.where(active, result.steps, 0))
        return state, driver.status_of(((attempts == 0) | (count == places)).all())

    indices = jnp.zeros((len(targets), places, len(books)), jnp.int32)
    blank, zero = jnp.zeros((len(targets), places, places), targets.real.dtype), indices[:, 0, 0]
    products = jnp.zeros_like(jax.eval_shape(bind, indices))
    fits = _Fit(indices, products, blank, blank[:, 0], blank[:, 0], targets)
    first = _State(fits, zero, jnp.where(usable, _ATTEMPTS, 0), zero)
    fits, _, attempts, steps = driver.until(step, first, _ATTEMPTS * places).value
    left = _energy(space, fits.residual)
    indices, weights = jax.vmap(_rank, (0, 0, 0, None))(fits, left, energy, bar.level)
    status = jnp.where(attempts, int(Status.LIMIT), driver.status_of(True, non_finite=~usable))
    if bar.doubt is not None:  # Among very similar products, two that swap a factor sum alike.
        confusable = bar.doubt & (likeness(values(space, sampled([*books])[0])) > 0.5)
        weights = jnp.where((confusable & (left > _NOTHING * energy))[:, None], 0, weights)
    weights = jnp.where(weights > 0, weights * scale[:, None], 0)
    return Products(indices, weights, weights > 0, left / energy, steps, status)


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
