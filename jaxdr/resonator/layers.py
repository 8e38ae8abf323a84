"""One factor of a network, from a method's hooks.

Between hooks a vector of phasors is kept as its real and then its imaginary parts, which
vectorize. Signs are packed into bits if no hook can tell.
"""

import functools
import inspect
import operator
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array

from jaxdr._kernels import bits, maxima, phases, resonators
from jaxdr._kernels.resonators import Layer, Reading
from jaxdr.core import InputError, checks
from jaxdr.core.arrays import as_real, from_planar, pad
from jaxdr.resonator.method import Method, Size, cosine, dot_product, sign, weighted_sum


def layer(key: Array, method: Method, exact: Array, size: Size) -> Layer:
    """Set up the factor whose codebook, as int8 signs or as phasors, is `exact`."""
    is_complex, (items, dim) = jnp.iscomplexobj(exact), exact.shape
    if not is_complex and (kernel := method._on_signs(exact, size)):
        return kernel
    given, keys = exact if is_complex else exact.astype(jnp.float32), jax.random.split(key, 4)
    stored = _call(method, "device", keys[0], given, size=size)
    pair = stored if isinstance(stored, tuple) else (stored, stored)
    reading, writing = (_real("device", each, given) for each in pair)
    known = _is(method.similarity, cosine, dot_product)
    packs = known and _is(method.saturation, sign) and pair[0] is given and not is_complex
    table = resonators.packed(exact).T if packs else None
    if packs and _is(method.projection, weighted_sum):
        writing = pad(writing)

    def shown(x: Array) -> Array:
        return from_planar(x) if is_complex else x

    def saturate(key: Array, sums: Array, **context: Any) -> Array:
        if packs:
            return bits.pack(sums < 0)
        return _real("saturation", _call(method, "saturation", key, sums, **context), given[0])

    def update(query: Any, others: Sequence[Array], state: Any, seed: Array, sweep: Array) -> tuple:
        keys = [
            jax.random.wrap_key_data(jnp.stack([seed, jnp.uint32(i)]), impl="threefry2x32")
            for i in range(4)
        ]
        codebook, product = shown(reading), _product(others, dim, is_complex, packs)
        context = {"size": size, "sweep": sweep, "codebook": codebook, "others": shown(product)}
        if packs:
            dots = query.dots(table, others)[:items].astype(jnp.float32)
            cosines = dots / query.norm
            similarities = cosines if _is(method.similarity, cosine) else dots
        else:
            unbound = (
                shown(phases.unbind(query, others)) if is_complex else query.signs(dim) * product
            )
            similarities = _call(method, "similarity", keys[0], codebook, unbound, **context)
            checks.shape("similarity", similarities, (items,))
            cosines = cosine(keys[0], codebook, unbound) if known else similarities
            cosines = (jnp.abs(cosines) if jnp.iscomplexobj(cosines) else cosines).astype("f")
        if method.state is None:
            weights = _call(method, "activation", keys[1], similarities, **context)
        else:
            weights, state = _stateful(method, keys[1], similarities, state, **context)
        checks.shape("activation", weights, (items,))
        sums = _call(method, "projection", keys[2], shown(writing), weights, **context)
        checks.shape("projection", sums, shown(writing).shape[1:])
        # Saturated factors can change sign in pairs.
        leader = maxima.best(
            jnp.abs(cosines) if known and _is(method.saturation, sign) else cosines
        )[1]
        favourite = maxima.best(weights)[1] if method._checked else None
        seen = Reading(cosines, leader, favourite, jnp.isfinite(weights.sum()))
        return saturate(keys[3], sums, **context), state, seen

    first = checks.shape("start", _call(method, "start", keys[1], given, size=size), (items,))
    state = method.state and _call(method, "state", keys[2], given, size=size)
    context = {"sweep": jnp.int32(0), "codebook": given, "others": jnp.ones_like(given[0])}
    estimate = saturate(keys[3], weighted_sum(key, shown(reading), first), size=size, **context)
    return Layer(
        (estimate, jax.tree.map(lambda x: jnp.asarray(x, jnp.result_type(x)), state)), update
    )


def _is(hook: Any, *functions: Callable) -> bool:
    return getattr(hook, "func", hook) in functions


def _call(method: Method, name: str, *args: Any, **context: Any) -> Any:
    """Call a hook, with those parts of the context that it names after its own arguments."""
    hook = getattr(method, name)
    signature, bound = (
        inspect.signature(hook),
        {*dict(getattr(hook, "fixed", ())), *getattr(hook, "numbers", ())},
    )
    further = [*signature.parameters.values()][len(args) :]
    wanted = {
        p.name: context[p.name] for p in further if p.name in context and p.default is p.empty
    }
    try:
        signature.bind(*args, **dict.fromkeys(bound) | wanted)
    except TypeError as error:
        raise InputError(
            f"{name} is given a key and {len(args) - 1} more, and may name {', '.join(context)}; "
            f"its other parameters need defaults ({error})"
        ) from None
    return hook(*args, **wanted)


def _stateful(method: Method, key: Array, similarities: Array, state: Any, **context: Any) -> tuple:
    result = _call(method, "activation", key, similarities, state, **context)
    new = result[1] if isinstance(result, tuple) and len(result) == 2 else "nothing"
    if isinstance(new, str) or jax.tree.map(jnp.shape, new) != jax.tree.map(jnp.shape, state):
        raise InputError("activation must give (weights, state), with a state like the first one")
    if any(
        jnp.issubdtype(jnp.result_type(a), jnp.inexact) and b.dtype.kind in "biu"
        for a, b in zip(*map(jax.tree.leaves, (new, state)), strict=True)
    ):
        raise InputError("activation gives floats for a state of integers; start it with floats")
    return result[0], jax.tree.map(lambda a, b: jnp.asarray(a, b.dtype), new, state)


def _real(name: str, x: Array, like: Array) -> Array:
    """What a hook gave in place of `like`, as real numbers."""
    if jnp.iscomplexobj(checks.shape(name, x, like.shape)) and not jnp.iscomplexobj(like):
        raise InputError(f"{name} must give real numbers in a space of signs")
    return as_real(x.astype(like.dtype))


def _product(others: Sequence[Array], dim: int, is_complex: bool, packed: bool) -> Array:
    if is_complex:
        return as_real(functools.reduce(operator.mul, map(from_planar, others), jnp.ones(dim, "F")))
    signs = (1 - 2 * bits.unpack(x, dim).astype(jnp.float32) for x in others) if packed else others
    return functools.reduce(operator.mul, signs, jnp.ones(dim, jnp.float32))
