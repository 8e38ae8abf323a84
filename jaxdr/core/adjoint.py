"""Backpropagation through a loop of unknown length, in memory that does not depend on it.

A problem that came to rest counts as resting there until the limit. Those steps all have one
Jacobian, so they add up to the Neumann series of implicit differentiation (Almeida 1987; Pineda
1987). What they leave of the gradient goes back through the steps that were taken. Their states
are computed again from 32 checkpoints, in n log n steps for n (Griewank 1992).
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Int, PyTree

from jaxdr.core.driver import select
from jaxdr.core.gradients import is_float

# As shares of the gradient that came in: a change that is rounding, and a rest that counts as none.
_SETTLED, _FADED = 1e-6, 1e-5
# At an unstable fixed point the series diverges.
_DIVERGED, _LONGEST_SERIES = 1e6, 2**16
_CHECKPOINTS = 32


class Recurrence(NamedTuple):
    """A model for a batch of problems. Each function takes the shared parameters first.

    Attributes:
        start: `(parameters, inputs) -> states`.
        step: `(parameters, states, steps so far) -> states`.
        output: `(parameters, states) -> results`, an array.
    """

    start: Callable[[PyTree, Array], PyTree]
    step: Callable[[PyTree, PyTree, Int[Array, " problems"]], PyTree]
    output: Callable[[PyTree, PyTree], Array]


def gradients(
    model: Recurrence,
    parameters: PyTree,
    inputs: Array,
    steps: Int[Array, " problems"],
    resting: Bool[Array, " problems"],
    max_steps: Array,
    cotangent: Array,
) -> tuple[PyTree, Array]:
    """The gradients of the parameters and of the inputs, from that of the results."""

    def advance(states: PyTree, time: Array) -> PyTree:
        new = model.step(parameters, states, jnp.full_like(steps, time))
        return select(time < steps, new, states)

    def replay(saved: PyTree, begin: Array, end: Array) -> tuple[PyTree, PyTree]:
        """The states at `end`. Checkpoint k is then at `end` cut to its k highest set bits."""

        def one(time: Array, carry: tuple) -> tuple:
            states, slot = advance(carry[1], time), lax.population_count(time + 1)
            return jax.tree.map(lambda x, new: x.at[slot].set(new), carry[0], states), states

        states = jax.tree.map(lambda x: x[lax.population_count(begin)], saved)
        return lax.fori_loop(begin, end, one, (saved, states))

    def back(states: PyTree, times: Array, active: Array, total: list, adjoint: list) -> tuple:
        own = select(active, adjoint, jax.tree.map(jnp.zeros_like, adjoint))
        more, earlier = _pull(lambda p, x: model.step(p, x, times), parameters, states, own)
        return jax.tree.map(jnp.add, total, more), select(active, earlier, adjoint)

    def rest(carry: tuple) -> tuple:
        count, active, total, adjoint = carry
        total, earlier = back(last, steps, active, total, adjoint)
        moving = _size(jax.tree.map(jnp.subtract, earlier, adjoint)) > _SETTLED * size
        going = moving & (_size(earlier) < _DIVERGED * size) & (count + 1 < spare)
        return count + 1, active & going, total, earlier

    def retrace(done: Array, carry: tuple) -> tuple:
        time = longest - done - 1
        saved, states = replay(carry[0], jnp.where(done > 0, time & time + 1, 0), time)
        return saved, *back(states, jnp.full_like(steps, time), needed & (time < steps), *carry[1:])

    first = model.start(parameters, inputs)
    last = lax.fori_loop(0, steps.max(initial=0), lambda time, x: advance(x, time), first)
    total, adjoint = _pull(model.output, parameters, last, [cotangent])
    size, spare = _size(adjoint), jnp.minimum(max_steps - steps, _LONGEST_SERIES)
    carry = 0, resting & (spare > 0), total, adjoint
    *_, total, adjoint = lax.while_loop(lambda carry: carry[1].any(), rest, carry)

    needed = ~(resting & (_size(adjoint) <= _FADED * size))
    adjoint = select(needed, adjoint, jax.tree.map(jnp.zeros_like, adjoint))
    longest = jnp.where(needed, steps, 0).max(initial=0)
    saved = jax.tree.map(lambda x: jnp.broadcast_to(x, (_CHECKPOINTS, *x.shape)), first)
    _, total, adjoint = lax.fori_loop(0, longest, retrace, (saved, total, adjoint))
    more, (of_inputs,) = _pull(model.start, parameters, inputs, adjoint)
    return _filled(parameters, jax.tree.map(jnp.add, total, more), keep=False), of_inputs


def _pull(function: Callable, parameters: PyTree, x: PyTree, cotangent: list) -> tuple[list, list]:
    """A vector-Jacobian product, in which a pytree is the list of its floats."""

    def of_floats(shared: list, own: list) -> list:
        return _floats(function(_filled(parameters, shared), _filled(x, own)))

    return jax.vjp(of_floats, _floats(parameters), _floats(x))[1](cotangent)


def _floats(tree: PyTree) -> list[Array]:
    return [x for x in jax.tree.leaves(tree) if is_float(x)]


def _filled(tree: PyTree, floats: list[Array], keep: bool = True) -> PyTree:
    """The pytree with these floats. Its other leaves are kept, or None."""
    given = iter(floats)
    return jax.tree.map(lambda x: next(given) if is_float(x) else x if keep else None, tree)


def _size(leaves: list[Array]) -> Array:
    """The largest element for each problem."""
    return jnp.stack([jnp.abs(x).max(range(1, x.ndim)) for x in leaves]).max(0)
