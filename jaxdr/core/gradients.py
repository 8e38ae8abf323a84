"""Gradients that are refused or passed straight through, where the true one is of no use."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax.custom_derivatives import SymbolicZero
from jaxtyping import Array, PyTree

from jaxdr.core.arrays import floats
from jaxdr.core.errors import InputError


def straight_through(value: Array, source: Array) -> Array:
    """`value` as floats, with the gradient that `source` would have in its place."""
    source = floats(jnp.asarray(source if jnp.iscomplexobj(value) else source.real))
    return _passed(jax.lax.stop_gradient(floats(value)), source)


def refuse[T](message: str, inputs: PyTree, outputs: T) -> T:
    """`outputs`, whose floats raise an error when a gradient flows from them to `inputs`.

    So they may still serve as a metric. Values do not change.
    """
    if not (sources := _traced(inputs)):
        return outputs
    leaves, structure = jax.tree.flatten(outputs)
    guarded = (_guard(message, x, sources) if is_float(x) else x for x in leaves)
    return jax.tree.unflatten(structure, guarded)


def refuse_at_once(message: str, inputs: PyTree) -> None:
    """Raise an error if `inputs` are being differentiated.

    This is for results in integers, from which JAX would give a gradient of zero without asking.
    """
    if sources := _traced(inputs):
        _alarm(f"{message}. If none is wanted, give it jax.lax.stop_gradient of its input", sources)


def no_gradient[**P, T](way_round: str) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """Make a function `refuse` a gradient to any of its arguments, and say so in its docstring."""

    def decorate(function: Callable[P, T]) -> Callable[P, T]:
        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> T:
            message = f"{function.__name__} has no gradient: {way_round}"
            return refuse(message, (args, kwargs), function(*args, **kwargs))

        call.__doc__ = f"{function.__doc__}\n\nNote:\n    It has no gradient: {way_round}.\n"
        return call

    return decorate


def is_float(x: Any) -> bool:
    """Whether `x` is a JAX array of real or complex floats, and so can have a gradient."""
    return isinstance(x, jax.Array) and jnp.issubdtype(x.dtype, jnp.inexact)


def _traced(tree: PyTree) -> list[Array]:
    return [x for x in jax.tree.leaves(tree) if isinstance(x, jax.core.Tracer) and is_float(x)]


@jax.custom_jvp
def _passed(value: Array, source: Array) -> Array:
    return value


_passed.defjvp(lambda primals, tangents: (_passed(*primals), tangents[1].astype(primals[0].dtype)))


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _guard(message: str, output: Array, sources: list[Array]) -> Array:
    return output


def _guard_forward(message: str, output: Any, sources: list) -> tuple[Array, tuple | None]:
    # The finding is the structure of the residuals, which stays known under `jit`.
    return output.value, () if any(x.perturbed for x in sources) else None


def _guard_backward(message: str, perturbed: tuple | None, cotangent: Any) -> tuple:
    if perturbed is not None and not isinstance(cotangent, SymbolicZero):
        raise InputError(message)
    return cotangent, None


_guard.defvjp(_guard_forward, _guard_backward, symbolic_zeros=True)


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _alarm(message: str, sources: list[Array]) -> list[Array]:
    return sources


@_alarm.defjvp
def _raise(message: str, primals: tuple, tangents: tuple) -> Any:
    raise InputError(message)
