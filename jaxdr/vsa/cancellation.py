"""Read all the terms of a bundle at once, so that each helps to remove the others' noise.

A structure is a bundle of terms, each an item of a codebook written into a slot: a key, a position
or a path. The plain readout of one slot suffers the crosstalk of all the others. Here every slot
keeps a soft guess, all guesses are subtracted from the bundle, and each slot reads again from what
is left. This is approximate message passing: its Onsager term keeps a guess from confirming itself.

References:
    Barbier and Krzakala (2017), Approximate message-passing decoder and capacity achieving sparse
    superposition codes. Kleyko et al. (2023), Efficient decoding of compositional structure in
    holistic representations.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PyTree

from jaxdr._batching import batched, each, lanes
from jaxdr._kernels.maxima import leaders
from jaxdr.core import InputError, checks, dot, driver, printing, pytree, static
from jaxdr.core.arrays import floats, rescaled, unit
from jaxdr.theory.chance import EXACT
from jaxdr.vsa import chance, elementwise
from jaxdr.vsa.kinds import Kind
from jaxdr.vsa.nearest import Match
from jaxdr.vsa.space import Space, Vectors

MAX_STEPS = 200
MAX_GUESSES = 2**27
_PATIENCE = 20
# A residual with less than this share of a term's energy is rounding error.
_EXPLAINED = 1e-4
_TINY = 1e-30


class Layout(NamedTuple):
    """How a structure keeps a vector in each of its slots.

    Both functions are linear, and must be defined once: they are part of what is compiled.

    Attributes:
        write: `(space, slots, vectors) -> bundle`, with a vector for each slot.
        read: `(space, slots, bundle) -> vectors`, a noisy copy of each of them.
    """

    write: Callable[[Space, PyTree, Vectors], Vectors]
    read: Callable[[Space, PyTree, Vectors], Vectors]


@printing.readable()
class Members(NamedTuple):
    """Which items a bundle holds.

    Attributes:
        similarity: Each item's similarity to the bundle.
        found: Whether it is there beyond chance; in `decode`, once the others are cancelled.
    """

    similarity: Float[Array, "... items"]
    found: Bool[Array, "... items"]


@pytree
class _Task:
    space: Space
    layout: Layout = static()
    slots: PyTree
    codebook: Vectors
    exclusive: bool = static()


class _Reading(NamedTuple):
    """What the slots see of each item, with all other terms cancelled."""

    dots: Float[Array, "slots items"]
    similarity: Float[Array, "slots items"]


class _Belief(NamedTuple):
    """Each item's probability of being in each slot, and the size of a term."""

    probabilities: Float[Array, "slots items"]
    gain: Float[Array, ""]


class _State(NamedTuple):
    bundle: Vectors
    residual: Vectors
    belief: _Belief
    guesses: Vectors
    best: _Reading
    best_gain: Array
    least_energy: Array
    best_step: Array


def decode(
    space: Space,
    layout: Layout,
    slots: PyTree,
    bundles: Vectors,
    codebook: Vectors,
    *,
    exclusive: bool,
    max_steps: int,
    false_alarm: float,
    keys: Mapping[str, Vectors] | None = None,
    together: bool = False,
) -> Any:
    """Decode a batch of bundles.

    The scale of the terms and the share of empty slots are estimated, so a bundle may be
    normalized or noisy. Of all steps the one that explains the bundle best is kept.

    Args:
        space: The space of the vectors.
        layout: How slots are written and read.
        slots: What the layout needs to know; its last leaf has a row for each slot.
        bundles: Shape (..., dim).
        codebook: The items.
        exclusive: Whether a slot holds at most one item, or any number.
        max_steps: The most rounds of cancellation; 0 gives the plain readout.
        false_alarm: The largest probability that something is found in an empty slot.
        keys: By name, the vectors from which the slots are made.
        together: Whether `false_alarm` is for all the slots at once.

    Returns:
        If `exclusive` a `Match` of shape (..., slots), else `Members` of (..., slots, items).
        Similarities and margins are those of the plain readout, so a margin is negative where
        cancellation overruled it.
    """
    codebook = space.check_codebook("codebook", codebook)
    count = len(jax.tree.leaves(slots)[-1])
    if not 0 < count * max(codebook.shape) <= MAX_GUESSES:
        raise InputError(
            f"cannot decode {count:,} slots with a codebook of shape {codebook.shape}: there must "
            f"be a slot, and slots times items or elements may be at most {MAX_GUESSES:,}"
        )
    max_steps = checks.count("max_steps", max_steps, least=0)
    given = {**(keys or {}), "codebook": codebook}
    random = [chance.looks_random(space, *each) for each in given.items()]
    bar = chance.of(space, len(codebook) * (count if together else 1), false_alarm, random)
    rows, work = elementwise.check_vectors(space, "the bundle", bundles), count * codebook.size
    task = _Task(space, layout, slots, codebook, exclusive)
    # Most bundles are lightly loaded, and the plain readout explains them exactly.
    results, explained = _read_plainly(rows, task, bar.level, trust=max_steps > 0, work=work)
    if max_steps and not checks.holds(explained):
        known = rows, results, explained
        results = _cancel(known, task, bar.level, max_steps, work=work * _PATIENCE)
    if bar.doubt is not None:
        results = results._replace(found=_confirm((rows, results), task, bar, work=work))
    return results


def codebook_first[F: Callable](name: str) -> Callable[[F], F]:
    """Guard a decoder: a batch of rows could be a codebook in the wrong place, so it is named."""

    def guard(function: Any) -> Any:
        names = [*inspect.signature(function).parameters]
        place = names.index(name)

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if (
                len(args) > place
                and not hasattr(args[place - 1], "names")
                and checks.array(name, args[place]).ndim == 2
            ):
                raise InputError(
                    f"the order is {function.__name__}({', '.join(names[: place + 1])}); to tell a "
                    f"batch of rows from a codebook, pass it as {name}=..."
                )
            return function(*args, **kwargs)

        return call

    return guard


@batched
def _read_plainly(bundles: Vectors, task: _Task, level: Array, *, trust: bool) -> tuple:
    """The plain readout, and whether it is exact. With `trust` it is taken to be so.

    A trusted readout that is not exact is subtracted and read once more, which mends a slip or two.
    """
    model = _Model(task)

    def one(bundle: Vectors) -> tuple[Match | Members, Array]:
        bundle = model.linear(bundle)
        plain = model.reading(bundle)

        def judge(reading: _Reading) -> tuple[Match | Members, Array, Vectors]:
            present = (reading.dots > model.squares / 2) & (level <= 1)
            result = model.result(plain, reading, present if trust else plain.similarity >= level)
            residual = bundle - model.write(model.guesses(result))
            return result, model.energy(residual) < _EXPLAINED * model.term, residual

        def again() -> tuple[Match | Members, Array]:
            belief = _Belief(result.found.astype(jnp.float32), jnp.float32(1))
            return judge(model.reading(residual, belief, model.guesses(result)))[:2]

        result, exact, residual = judge(plain)
        return jax.lax.cond(exact, lambda: (result, exact), again) if trust else (result, exact)

    return each(one, bundles, at_once=lanes(1, 64))


@batched
def _cancel(problems: tuple, task: _Task, level: Array, max_steps: Array) -> Match | Members:
    """Decode the bundles that `_read_plainly` has not explained."""
    model = _Model(task)

    def readout(state: _State) -> Match | Members:
        # What is left of a clean bundle is rounding error, which may resemble anything.
        present = state.best.dots > state.best_gain * model.squares / 2
        found = present & (state.best.similarity >= level)
        return model.result(model.reading(state.bundle), state.best, found)

    def one(bundle: Vectors, plain: Any, explained: Array) -> Match | Members:
        def search() -> Match | Members:
            return driver.run(
                driver.Dynamics(model.init, model.step, readout), bundle, max_steps
            ).value

        return jax.lax.cond(explained, lambda: plain, search)

    return each(one, *problems, at_once=lanes(1, 64))  # One bundle's guesses fill a CPU's cache.


@batched
def _confirm(problems: tuple, task: _Task, bar: chance.Chance) -> Array:
    """Which terms are beyond chance for such items and keys."""
    space, codebook = task.space, task.codebook

    def correlation(a: Array, b: Array) -> Array:
        a, b = (unit(rescaled(x - x.mean(-1, keepdims=True))) for x in (a, b))
        return (a * b).sum(-1)

    def test() -> Array:
        model = _Model(task)
        passes = Kind(space, model.table[chance.sample(len(codebook))]).judge(bar.surprise)
        # Where keys are alike, a term shows in other slots too.
        leaks = model.read(model.write(model.nothing().at[0].set(model.items[-1])))[1:]
        leak = correlation(model.coordinates(leaks), model.table[-1]).max(initial=0)
        least = jnp.where(leak > bar.level / 2, jnp.minimum(leak + bar.level, EXACT), -1)

        def term(seen: Array, item: Array) -> Array:
            return passes(seen, item) & (correlation(seen, item) >= least)

        def one(bundle: Vectors, result: Match | Members) -> Array:
            bundle, written = model.linear(bundle), model.write(model.guesses(result))
            overlap = (model.coordinates(bundle) * model.coordinates(written)).sum()
            gain = overlap / jnp.maximum(model.energy(written), _TINY)
            residual = bundle - gain * written
            if isinstance(result, Match):
                left, items = model.coordinates(model.read(residual)), model.table[result.index]
                return result.found & jax.vmap(term)(left / model.echo + gain * items, items)
            # Cancelling items that are not there would make the rest look like members.
            seen = model.coordinates(model.read(bundle))
            plain = jax.lax.map(lambda x: jax.vmap(term, (None, 0))(x, model.table), seen)
            exact = model.energy(residual) < _EXPLAINED * model.term * gain**2
            return jnp.where(exact, result.found, plain & (result.similarity >= bar.level))

        return each(one, *problems, at_once=1) & ~elementwise.misread(space, codebook)

    return chance.in_doubt(bar.doubt, test, problems[1].found)


class _Model:
    """Message passing for one bundle. Vectors are in the space's linear form."""

    def __init__(self, task: _Task) -> None:
        self.space, self.layout, self.slots = task.space, task.layout, task.slots
        self.count, self.exclusive = len(jax.tree.leaves(task.slots)[-1]), task.exclusive
        self.items = floats(task.space._linear(task.codebook))
        self.table = self.coordinates(self.items)
        self.squares = jnp.maximum((self.table**2).sum(-1), _TINY)
        # Writing and reading back scales a vector by this much: 1, unless keys are not unitary.
        empty = jax.eval_shape(self.write, self.nothing())
        self.length = empty.shape[-1]
        probe = jnp.asarray(np.random.RandomState(0).choice([-1, 1], empty.shape), empty.dtype)
        powers = self.energy(self.read(probe)) * self.length / self.items.shape[-1]
        self.echo = powers[:, None] / self.energy(probe)
        self.term = self.echo.mean() * self.squares.mean()

    def linear(self, bundle: Vectors) -> Vectors:
        if len(bundle) != self.length:
            raise InputError(f"the bundle must have length {self.length}, not {len(bundle)}")
        return floats(self.space._linear(bundle))

    def result(self, plain: _Reading, best: _Reading, found: Array) -> Match | Members:
        if not self.exclusive:
            return Members(plain.similarity, found)
        index = leaders(best.similarity, 1)[1]
        chosen = index == jnp.arange(len(self.items))
        similarity = jnp.take_along_axis(plain.similarity, index, -1)[:, 0]
        rival = jnp.where(chosen, -jnp.inf, plain.similarity).max(-1) if len(self.items) > 1 else 0
        return Match(index[:, 0], similarity, similarity - rival, (found & chosen).any(-1))

    def guesses(self, result: Match | Members) -> Vectors:
        if isinstance(result, Match):
            return jnp.where(result.found[:, None], self.items[result.index], 0)
        return self.blend(result.found)

    def init(self, bundle: Vectors) -> tuple[_State, Array]:
        bundle = self.linear(bundle)
        energy, reading = self.energy(bundle), self.reading(bundle)
        # A raw bundle has a gain of 1, and a normalized one less. It is never more than the
        # strongest readout, nor less than it takes for full slots to give the bundle's energy.
        most = self.count * (1 if self.exclusive else len(self.items))
        low, high = jnp.sqrt(energy / (most * self.term)), (reading.dots / self.squares).max()
        gain = jnp.maximum(jnp.minimum(high, 1), jnp.maximum(low, _TINY**0.25))
        share = jnp.minimum(energy / (gain**2 * self.term * most), 0.5 + 0.49 * self.exclusive)
        share /= len(self.items) if self.exclusive else 1
        belief = _Belief(jnp.full_like(reading.dots, share), gain)
        guesses = self.blend(belief.probabilities)
        residual = bundle - gain * self.write(guesses)
        state = _State(
            bundle, residual, belief, guesses, reading, gain, jnp.float32(jnp.inf), jnp.int32(0)
        )
        return state, driver.status_of(non_finite=~(jnp.isfinite(energy) & (energy > 0)))

    def step(self, state: _State, step: Array) -> tuple[_State, Array]:
        reading = self.reading(state.residual, state.belief, state.guesses)
        energy, floor = self.energy(state.residual), _EXPLAINED * self.term * state.belief.gain**2
        width = self.coordinates(state.residual).size
        belief = self.believe(reading.dots, state.belief, jnp.maximum(energy, floor) / width)
        guesses = self.blend(belief.probabilities)
        certain = self.energy(guesses) if self.exclusive else belief.probabilities**2 @ self.squares
        doubt = belief.gain**2 * (belief.probabilities @ self.squares - certain) @ self.echo[:, 0]
        onsager = jnp.clip(doubt / jnp.maximum(energy, floor), 0, 1)
        residual = state.bundle - belief.gain * self.write(guesses) + onsager * state.residual
        best = driver.select(
            energy < 0.999 * state.least_energy, (reading, belief.gain, energy, step), state[4:]
        )
        new = _State(state.bundle, residual, belief, guesses, *best)
        patience = jnp.where(doubt < floor, 1, _PATIENCE)
        return new, driver.status_of((energy < floor) | (step - new.best_step >= patience))

    def reading(
        self, residual: Vectors, belief: _Belief | None = None, guesses: Any = None
    ) -> _Reading:
        """What each slot reads from a residual, once its own guess is put back."""
        seen = self.read(residual)
        if belief is not None and self.exclusive:
            seen += self.echo * belief.gain * guesses
        dots = dot(self.coordinates(seen), self.table.T) / self.echo
        squares = self.energy(seen)[:, None] / self.echo**2
        if belief is not None and not self.exclusive:  # Each item gets its own term alone.
            own = belief.gain * belief.probabilities
            squares += own * (2 * dots + own * self.squares)
            dots += own * self.squares
        return _Reading(dots, dots * jax.lax.rsqrt(jnp.maximum(squares * self.squares, _TINY)))

    def believe(self, dots: Array, old: _Belief, variance: Array) -> _Belief:
        """Bayes' rule for Gaussian crosstalk, then the gain that best fits the new beliefs."""
        evidence = old.gain * (dots - old.gain * self.squares / 2) * (self.echo / variance)
        if self.exclusive:
            share = jnp.clip(old.probabilities.sum() / self.count, 1e-6, 1 - 1e-6)
            odds = evidence + jnp.log(share / (1 - share) / len(self.items))
            top = jnp.maximum(odds.max(-1, keepdims=True), 0)
            weights = jnp.exp(odds - top)
            probabilities = weights / (weights.sum(-1, keepdims=True) + jnp.exp(-top))
        else:
            share = jnp.clip(old.probabilities.mean(), 1e-9, 0.5)
            probabilities = jax.nn.sigmoid(evidence + jnp.log(share / (1 - share)))
        mass = (probabilities @ self.squares).sum()
        gain = (probabilities * dots).sum() / jnp.maximum(mass, _TINY)
        return _Belief(probabilities, jnp.where(gain > 0, gain, old.gain))

    def nothing(self) -> Vectors:
        return jnp.zeros((self.count, self.items.shape[-1]), self.items.dtype)

    def blend(self, probabilities: Array) -> Vectors:
        return dot(probabilities, self.items)

    def write(self, vectors: Vectors) -> Vectors:
        space = self.space
        return space._linear(self.layout.write(space, self.slots, space._from_linear(vectors)))

    def read(self, bundle: Vectors) -> Vectors:
        space = self.space
        return space._linear(self.layout.read(space, self.slots, space._from_linear(bundle)))

    def coordinates(self, x: Vectors) -> Array:
        return self.space._coordinates(x)

    def energy(self, x: Vectors) -> Array:
        return (self.coordinates(x) ** 2).sum(-1)
