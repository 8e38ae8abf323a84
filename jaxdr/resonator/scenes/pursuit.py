"""Explain a scene one object at a time, as `init` and `step` for the driver.

A step visits one place in the list of objects. It takes that object out, searches what the others
leave unexplained, and keeps the best of the old object, a new one and none. Rounds over the list
first add objects, then put right those that were fitted before their neighbours were known. A round
ends by trying one object in place of several that overlap: an m, say, for two n's.

If what is left in the end is not white noise, the rounds go on, at the prices of `clutter`.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PyTree

from jaxdr.core import driver, noise
from jaxdr.resonator.scenes import clutter, coding, fitting, poses
from jaxdr.resonator.scenes.clutter import Clutter
from jaxdr.resonator.scenes.fitting import Placed, Planes
from jaxdr.resonator.scenes.search import Propose, Similarities
from jaxdr.resonator.scenes.world import Model

# Objects whose light has a larger cosine than this may be parts of one.
_TOUCHING = 0.1
# After this many steps for each place, clutter is sought even if objects are still changing.
_UNSETTLED = 4


class Criteria(NamedTuple):
    """When an object counts, and when to stop.

    Attributes:
        min_brightness: The faintest object.
        surprise: An object must lower the squared error by this many variances of the residual.
        patience: Rounds without a change that end the search. With 0, objects are only added.
    """

    min_brightness: Float[Array, ""]
    surprise: Float[Array, ""]
    patience: Int[Array, ""]


class State(NamedTuple):
    """One scene, part explained.

    Attributes:
        measured: The image as far as its vector holds it.
        image: The same, completed by what the objects predict, and less its background.
        seed: The seed of the searches.
        fits: The list of objects, with empty places.
        inks: Each object's template in its pose.
        visit: The place to visit next; past the last place, the count starts again for merging.
        partners: The objects to merge with that one: all that overlap it, or the closest.
        calm: Visits since the last change.
        paths: If recorded, the similarities of the search that found each object.
        clutter: What is left beside the objects, once they have settled.
    """

    measured: Planes
    image: Planes
    seed: Array
    fits: Placed
    inks: Float[Array, "places height width"]
    visit: Int[Array, ""]
    partners: Bool[Array, " places"]
    calm: Int[Array, ""]
    paths: Similarities
    clutter: Clutter


def light(
    model: Model, fits: Placed, inks: Array, without: Bool[Array, "..."] | bool = False
) -> Planes:
    """The sum of the objects, before clipping."""
    colours = jnp.where(without, 0, fits.brightness) * model.colours[fits.colour].T
    return jnp.tensordot(colours, inks, 1, precision="highest")


def dynamics(model: Model, propose: Propose, criteria: Criteria, places: int) -> driver.Dynamics:
    """The search for up to `places` objects. A problem is (vector, seed)."""
    # Half the energy of the faintest object: less than this is nothing.
    smallest = (model.templates**2).sum((1, 2)).min() * (model.colours**2).sum(1).min()
    nothing = smallest * (criteria.min_brightness / model.max_scale) ** 2 / 2
    numbers = jnp.arange(places, dtype=jnp.int32)

    def init(problem: tuple[Array, Array]) -> tuple[State, Array]:
        vector, seed = problem
        image = jnp.moveaxis(coding.decode(model, vector), -1, 0)
        energy, zero = (image**2).sum(), jnp.int32(0)
        pose, brightness, inks = (
            jnp.zeros((places, *s), "float32") for s in ((4,), (), model.shape)
        )
        sizes = jax.eval_shape(propose, image, seed)[1]
        paths = {name: jnp.zeros((places, *s.shape[1:]), s.dtype) for name, s in sizes.items()}
        fits = Placed(0 * numbers, 0 * numbers, pose, brightness)
        state = State(
            image, image, seed, fits, inks, zero, numbers < 0, zero, paths, clutter.none(image)
        )
        return state, driver.status_of(energy < nothing, non_finite=~jnp.isfinite(energy))

    def step(state: State, count: Array) -> tuple[State, Array]:
        image, merging, place = state.image, state.visit >= places, state.visit % places
        here = numbers == place
        taken = here | (merging & state.partners)
        old, others = _row(state.fits, place), light(model, state.fits, state.inks, taken)
        proposals, paths = propose(image - jnp.clip(others, 0, 1), noise.fold(state.seed, count))
        new, ink, after, source = _best_fit(model, image, others, old.pose, proposals)

        drawn = light(model, state.fits, state.inks)
        before = fitting.error(image, drawn)
        price = jnp.maximum(nothing, criteria.surprise * jnp.minimum(before, after) / image.size)
        bare, olds = fitting.error(image, others), taken & (state.fits.brightness > 0)

        def prices_in_clutter() -> Array:
            colours = [fit.brightness * model.colours[fit.colour] for fit in (old, new)]
            lights = drawn, others + colours[1][:, None, None] * ink
            residuals = [image - jnp.clip(x, 0, 1) for x in lights]
            own = (
                clutter.price(state.clutter, *each, criteria.surprise)
                for each in zip((state.inks[place], ink), colours, residuals, strict=True)
            )
            involved = jnp.maximum(ink, (olds[:, None, None] * state.inks).max(0))
            further = jnp.minimum(*(clutter.misfit(state.clutter, involved, x) for x in residuals))
            return jnp.maximum(price, jnp.stack([*own, further]))

        # Every object costs its price, so it has to earn its place.
        old_price, new_price, price = jax.lax.cond(
            state.clutter.seen, prices_in_clutter, lambda: jnp.full(3, price)
        )
        keep = before + price * olds.sum()
        earns = (new.brightness >= criteria.min_brightness) & (bare - after > new_price)
        replace = jnp.where(earns, after + price, jnp.inf)
        clear = jnp.where(old.brightness > 0, bare + price - old_price, keep)
        saving = keep - jnp.minimum(replace, clear)
        moved, nudge = saving > 0, (old.brightness > 0) & ~merging & (replace < clear)
        changed = saving > jnp.where(nudge, price / 2, 0)

        placed = here & moved & (replace < clear)
        fits = state.fits._replace(brightness=jnp.where(taken & moved, 0, state.fits.brightness))
        fits, inks = driver.select(placed, _row((new, ink), None), (fits, state.inks))
        fresh = placed & changed & ((source >= 0) | (old.brightness == 0))
        paths = driver.select(fresh, _row(paths, jnp.maximum(source, 0)[None]), state.paths)
        calm = jnp.where(changed, 0, state.calm + 1)
        return move_on(state._replace(fits=fits, inks=inks, calm=calm, paths=paths), count)

    def move_on(state: State, count: Array) -> tuple[State, Array]:
        drawn = jnp.clip(light(model, state.fits, state.inks), 0, 1)
        whole = state.measured + coding.unmeasured(model, drawn + state.clutter.background)
        explained = (fitting.error(whole, drawn) < nothing) & ~state.clutter.seen
        present, cosines = state.fits.brightness > 0, _cosines(model, state.fits, state.inks)
        refits = (present & (criteria.patience > 0)) | (~present & (numbers == present.argmin()))
        merges = (cosines.max(1) > _TOUCHING) & (criteria.patience > 0)
        due = jnp.concatenate([refits & ~explained, merges])
        ahead = (jnp.arange(2 * places) - state.visit - 1) % (2 * places)
        visit = jnp.where(due, ahead, 2 * places).argmin().astype(jnp.int32)
        near, coin = cosines[visit % places], noise.fold(~state.seed, count) & 1
        partners = near >= jnp.where(coin, near.max(), _TOUCHING)
        rounds = jnp.where(explained, 1, jnp.maximum(criteria.patience, 1))
        settled = state.calm >= rounds * due.sum()

        seen, late = state.clutter.seen, count >= _UNSETTLED * places
        doubted = (settled | late) & ~explained & (criteria.patience > 0) & present.any()
        rest = jax.lax.cond(
            seen | doubted,
            lambda: clutter.measure(whole, whole - drawn, criteria.surprise * present.sum(), seen),
            lambda: state.clutter,
        )
        anew = rest.seen & ~seen
        state = state._replace(image=whole - rest.background, visit=visit, partners=partners)
        state = state._replace(clutter=rest, calm=jnp.where(anew, 0, state.calm))
        return state, driver.status_of(settled & ~anew)

    return driver.Dynamics(init, step)


def _best_fit(
    model: Model, image: Planes, others: Planes, old: Array, proposals: Array
) -> tuple[Placed, Array, Array, Array]:
    """The best object near the old pose or a proposed one.

    Returns:
        The object, its ink, the error that it leaves, and its proposal, or -1 for the old pose.
    """
    tried = jax.vmap(lambda pose: poses.confine(model, pose))(jnp.vstack([old, proposals]))
    found, gains = jax.vmap(lambda pose: fitting.identify(model, image, others, pose))(tried)
    # A warped proposal is rougher, so its rank says less.
    _, leaders = jax.lax.top_k(gains[1:], min(4 if model.warps else 1, len(proposals)))
    finalists = jnp.pad(1 + leaders, (1, 0))

    def refine(fit: Placed) -> tuple[Placed, Array, Array]:
        fit = fitting.refine(model, image, others, fit)
        ink = poses.place(model, model.templates[fit.template], fit.pose)
        colour = fit.brightness * model.colours[fit.colour]
        return fit, ink, fitting.error(image, others + colour[:, None, None] * ink)

    fits, inks, errors = jax.vmap(refine)(_row(found, finalists))
    return _row((fits, inks, errors, finalists - 1), errors.argmin())


def _cosines(model: Model, fits: Placed, inks: Array) -> Float[Array, "places places"]:
    """The cosine of each object's light with that of each other object."""
    rows, colours = inks.reshape(len(inks), -1), model.colours[fits.colour]
    with jax.default_matmul_precision("highest"):
        dots = (rows @ rows.T) * (colours @ colours.T)
    scale = jnp.where(fits.brightness > 0, jax.lax.rsqrt(jnp.diag(dots) + 1e-9), 0)
    return jnp.fill_diagonal(dots * scale * scale[:, None], 0, inplace=False)


def _row(rows: PyTree, index: Array | None) -> PyTree:
    return jax.tree.map(lambda x: x[index], rows)
