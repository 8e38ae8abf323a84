"""Factorize scenes, optionally with the trajectory of each object's network."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Complex, Float, Int, PRNGKeyArray

from jaxdr._batching import batched, numbered
from jaxdr.core import InputError, Status, checks, driver, noise, printing
from jaxdr.core.driver import Trajectory
from jaxdr.core.gradients import no_gradient
from jaxdr.core.variants import Variants
from jaxdr.resonator.scenes import fitting, pursuit, world
from jaxdr.resonator.scenes.network import ClassicResonator, Resonator, item_values
from jaxdr.resonator.scenes.objects import Objects
from jaxdr.resonator.scenes.search import Search, Similarities, TemplateMatching
from jaxdr.resonator.scenes.world import Model

MAX_OBJECTS = 256
_ROUNDS = 8
# An object is judged by what is left around it, so its neighbours are sought too, asked for or not.
_FEWEST_PLACES = 16
# A scene with less than this share unexplained lacks no object.
_WHOLE = 0.01

METHODS = Variants[Search](
    "method",
    {
        "resonator": Resonator(),
        "classic": ClassicResonator(),
        "template-matching": TemplateMatching(),
    },
    Search,
)


@printing.readable()
class Scene(NamedTuple):
    """What each scene holds.

    Attributes:
        objects: Fields of shape (..., max_objects). Those that are present come first.
        count: How many are present.
        unexplained: The share of the image's energy that they leave, noise included.
        steps: Searches for an object.
        status: How the loop ended, as a `Status`: LIMIT if there may be more than `max_objects`.
    """

    objects: Objects
    count: Int[Array, "..."]  # type: ignore[assignment]
    unexplained: Float[Array, "..."]
    steps: Int[Array, "..."]
    status: Int[Array, "..."]


@no_gradient("compare the scene with scenes.encode of scenes.render, which have one")
def factorize(
    key: PRNGKeyArray,
    model: Model,
    vectors: Complex[Array, "... dim"],
    *,
    method: Search | str | None = None,
    max_objects: int = 8,
    min_brightness: float = 0.25,
    patience: int = 2,
    false_alarm: float = 1e-6,
) -> Scene:
    """Find the objects in each scene vector, however many there are.

    A search proposes an object, which is fitted and explained away; then the next is sought in what
    is left. It ends when nothing is left, or when nothing more can be explained. A vector that
    holds NaN comes back as NON_FINITE, without objects.

    Args:
        key: Seeds the searches. Scene i uses `fold_in(key, i)`.
        model: What scenes are made of.
        vectors: Scenes from `encode`.
        method: A `Search` or a name in `METHODS`; by default `Resonator()`.
        max_objects: The most objects in one scene.
        min_brightness: Fainter objects are left out.
        patience: How many rounds over the objects in a row may bring no change. With 0 no object is
            looked at again once it is found.
        false_alarm: About the largest probability that white noise passes for an object.

    Returns:
        Each scene's `objects`, their `count`, and the share that is `unexplained`.

    Example:
        >>> from jaxdr.data import glyphs
        >>> from jaxdr.resonator import scenes
        >>> model = scenes.model(key, glyphs.letters())
        >>> image = scenes.render(model, Objects([7, 8], [0, 3], x=[20.5, 31.2], y=[30.0, 24.7]))
        >>> scene = factorize(jax.random.key(1), model, scenes.encode(model, image))
        >>> sorted(glyphs.LETTERS[i] for i in scene.objects.template[: scene.count])
        ['h', 'i']
    """
    limits = max_objects, min_brightness, patience, false_alarm
    return _solve(key, model, vectors, method, limits, record=False)[0]


@no_gradient("compare the scene with scenes.encode of scenes.render, which have one")
def trace(
    key: PRNGKeyArray,
    model: Model,
    vectors: Complex[Array, "... dim"],
    *,
    method: Resonator | str | None = None,
    max_objects: int = 8,
    min_brightness: float = 0.25,
    patience: int = 2,
    false_alarm: float = 1e-6,
) -> Trajectory:
    """Factorize, and record how each object's factors converged. The arguments are the same."""
    limits = max_objects, min_brightness, patience, false_alarm
    result, paths = _solve(key, model, vectors, method, limits, record=True)
    return Trajectory(result, similarities=paths, values=item_values(model))


def _solve(
    key: Array, model: Model, vectors: Any, method: Any, limits: tuple, record: bool
) -> tuple:
    max_objects, min_brightness, patience, false_alarm = limits
    vectors = world.check(model).space.check("vectors", vectors)
    checks.within("min_brightness", min_brightness, 0.01, 1)
    if not 0 < false_alarm < 1:
        raise InputError(f"false_alarm must lie between 0 and 1, not {false_alarm}")
    criteria = pursuit.Criteria(
        jnp.float32(min_brightness),
        jnp.float32(2 * math.log(model.combinations / false_alarm)),
        jnp.int32(checks.count("patience", patience, least=0, most=1000)),
    )
    wanted = checks.count("max_objects", max_objects, most=MAX_OBJECTS)
    return _factorize(
        numbered(vectors), checks.key(key), model, criteria, method=METHODS.resolve(method),
        wanted=wanted, record=record, work=64 * model.combinations,
    )  # fmt: skip


@batched
def _factorize(
    problems: tuple,
    key: Array,
    model: Model,
    criteria: pursuit.Criteria,
    *,
    method: Search,
    wanted: int,
    record: bool,
) -> tuple[Scene, Similarities]:
    (vectors, numbers), places = problems, max(wanted, _FEWEST_PLACES)
    search = pursuit.dynamics(model, method.proposer(model, record), criteria, places)
    most_steps = (_ROUNDS + criteria.patience) * 2 * places

    def one(problem: tuple[Array, Array]) -> tuple[Scene, Similarities]:
        state, steps, status = driver.run(search, problem, most_steps)
        image = state.image + state.clutter.background
        beyond = jnp.cumsum(state.fits.brightness > 0) > wanted
        left = fitting.error(image, pursuit.light(model, state.fits, state.inks, beyond))
        left /= jnp.maximum((image**2).sum(), 1e-30)
        crowded = (state.fits.brightness > 0).all() & (left > _WHOLE)
        fits = fitting.join_twins(model, state.fits, state.inks)
        crowded |= (fits.brightness > 0).sum() > wanted
        order = jnp.argsort(fits.brightness == 0, stable=True)[:wanted]
        fits, paths = jax.tree.map(lambda x: x[order], (fits, state.paths))
        x, y, angle, log_scale = fits.pose.T
        present = fits.brightness > 0
        objects = Objects(
            fits.template, fits.colour, x, y, jnp.degrees(angle), jnp.exp(log_scale),
            fits.brightness, present,
        )  # fmt: skip
        status = jnp.where(crowded, int(Status.LIMIT), status)
        return Scene(objects, present.sum(dtype=jnp.int32), left, steps, status), paths

    return jax.lax.map(one, (vectors, noise.seeds(key, numbers)))
