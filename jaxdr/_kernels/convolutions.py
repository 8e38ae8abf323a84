"""Convolutions in the one layout for which XLA's CPU backend has a fast kernel.

XLA brings them into that layout itself, but not inside a loop. There the convolutions of a gradient
are over ten times slower.
"""

from collections.abc import Callable
from typing import Any

import jax
from jax import lax
from jax.extend.core import Literal, jaxprs_in_params, primitives
from jaxtyping import Array

from jaxdr._kernels import backend


def channels_last[T](function: Callable[..., T], *args: Any) -> T:
    """`function(*args)` within a trace, with its convolutions in that layout."""
    if not backend.on_cpu():
        return function(*args)
    program = jax.jit(function)
    traced = program.trace(*args)
    if not _convolves(traced.jaxpr):
        return program(*args)
    closed, shapes = jax.make_jaxpr(function, return_shape=True)(*args)
    return jax.tree.unflatten(jax.tree.structure(shapes), _evaluate(closed, jax.tree.leaves(args)))


def _convolves(jaxpr: Any) -> bool:
    return any(
        e.primitive is lax.conv_general_dilated_p
        or any(map(_convolves, jaxprs_in_params(e.params)))
        for e in jaxpr.eqns
    )


def _evaluate(closed: Any, args: list) -> list:
    jaxpr = closed.jaxpr
    known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*closed.consts, *args], strict=True))

    def read(variables: list) -> list:
        return [x.val if isinstance(x, Literal) else known[x] for x in variables]

    for equation in jaxpr.eqns:
        operands, primitive, params = read(equation.invars), equation.primitive, equation.params
        if primitive is lax.conv_general_dilated_p:
            results = [_convolve(*operands, **params)]
        elif primitive is primitives.jit_p and _convolves(params["jaxpr"]):
            results = _evaluate(params["jaxpr"], operands)
        else:
            results = primitive.bind(*operands, **primitive.get_bind_params(params))
            results = results if primitive.multiple_results else [results]
        known.update(zip(equation.outvars, results, strict=True))
    return read(jaxpr.outvars)


def _convolve(images: Array, kernel: Array, dimension_numbers: Any, **params: Any) -> Array:
    """Each of the numbers lists the batch or output axis, the features, and then the places."""
    (batch, features, *places), (outputs, inputs, *taps), wanted = dimension_numbers
    last = len(places) + 1
    plain = 0, last, *range(1, last)
    result = lax.conv_general_dilated_p.bind(
        lax.transpose(images, (batch, *places, features)),
        lax.transpose(kernel, (*taps, inputs, outputs)),
        dimension_numbers=lax.ConvDimensionNumbers(
            plain, (last, last - 1, *range(last - 1)), plain
        ),
        **params,
    )
    return lax.transpose(result, [plain[wanted.index(axis)] for axis in range(last + 1)])
