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
import numpy as np
from jaxtyping import Array

from jaxdr._kernels import bits, maxima, phases, resonators, sparse
from jaxdr._kernels.resonators import Layer, Reading
from jaxdr.core import InputError, checks, dot
from jaxdr.core.arrays import as_real, from_planar, pad
from jaxdr.resonator.method import Method, Size, cosine, dot_product, identity, sign, weighted_sum


def layer(key: Array, method: Method, exact: Array, size: Size) -> Layer:
    """Set up the factor whose codebook, as int8 signs or as phasors, is `exact`."""
    is_complex, (items, dim) = jnp.iscomplexobj(exact), exact.shape
    if not is_complex and (kernel := method._on_signs(exact, size)):
        return kernel
    given, keys = exact if is_complex else exact.astype(jnp.float32), jax.random.split(key, 4)
    stored = _call(method, "device", keys[0], given, size=size)
    pair = stored if isinstance(stored, tuple) else (stored, stored)
    reading, writing = (_real("device", each, given) for each in pair)
    dots_suffice, signed = _is(method.similarity, cosine, dot_product), _is(method.saturation, sign)
    packs = dots_suffice and signed and pair[0] is given and not is_complex
    adds = _is(method.projection, weighted_sum)
    table = resonators.packed(exact).T if packs else reading.T
    writing = pad(writing) if packs and adds else writing

    def shown(x: Array) -> Array:
        return from_planar(x) if is_complex else x

    def compare(key: Array, query: Any, estimates: Sequence[Array], **context: Any) -> tuple:
        """The similarities, and what to record and to rank the items by."""
        if packs:
            dots, lengths = query.dots(table, estimates)[:items].astype(jnp.float32), query.norm
        else:
            unbound = (
                phases.unbind(query, estimates)
                if is_complex
                else query.signs(dim) * context["others"]
            )
            if not dots_suffice:
                own = _call(method, "similarity", key, shown(reading), shown(unbound), **context)
                own = checks.shape("similarity", own, (items,))
                return own, (jnp.abs(own) if jnp.iscomplexobj(own) else own).astype(jnp.float32)
            dots, lengths = (
                dot(unbound, table),
                jnp.sqrt(jnp.maximum((unbound**2).sum() * dim, 1e-37)),
            )
        return dots / lengths if _is(method.similarity, cosine) else dots, dots / lengths

    def project(key: Array, weights: Array, **context: Any) -> Array:
        if adds and not (jnp.iscomplexobj(weights) or _is(method.activation, identity)):
            return shown(sparse.weighted_sum(weights, writing))
        sums = _call(method, "projection", key, shown(writing), weights, **context)
        return checks.shape("projection", sums, shown(writing).shape[1:])

    def saturate(key: Array, sums: Array, **context: Any) -> Array:
        if packs:
            return bits.pack(sums < 0)
        return _real("saturation", _call(method, "saturation", key, sums, **context), given[0])

    def update(query: Any, others: Sequence[Array], state: Any, seed: Array, sweep: Array) -> tuple:
        data = (jnp.stack([seed, jnp.uint32(hook)]) for hook in range(4))
        keys = [jax.random.wrap_key_data(each, impl="threefry2x32") for each in data]
        context = {"size": size, "sweep": sweep, "codebook": shown(reading)}
        context["others"] = _product(others, dim, is_complex, packs)
        similarities, cosines = compare(keys[0], query, others, **context)
        weights, state = _activate(method, keys[1], similarities, state, **context)
        # Saturated factors can change sign in pairs.
        leader = maxima.best(jnp.abs(cosines) if dots_suffice and signed else cosines)[1]
        favourite = maxima.best(weights)[1] if method._checked else None
        seen = Reading(cosines, leader, favourite, jnp.isfinite(weights.sum()))
        return saturate(keys[3], project(keys[2], weights, **context), **context), state, seen

    first = checks.shape("start", _call(method, "start", keys[1], given, size=size), (items,))
    state = method.state and _call(method, "state", keys[2], given, size=size)
    context = {"sweep": jnp.int32(0), "codebook": given, "others": jnp.ones_like(given[0])}
    estimate = saturate(keys[3], weighted_sum(key, shown(reading), first), size=size, **context)
    return Layer(
        (estimate, jax.tree.map(lambda x: jnp.asarray(x, jnp.result_type(x)), state)), update
    )


def _is(hook: Any, *functions: Callable) -> bool:
    return getattr(hook, "func", hook) in functions


def _call(method: Method, name: str, /, *args: Any, **context: Any) -> Any:
    """Call a hook, with those parts of the context that it names after its own arguments."""
    hook = getattr(method, name)
    signature, settings = inspect.signature(hook), getattr(hook, "keywords", {})
    further = [
        p.name for p in [*signature.parameters.values()][len(args) :] if p.default is p.empty
    ]
    wanted = {name: context[name] for name in further if name in context}
    try:
        signature.bind(*args, **settings | wanted)
    except TypeError as error:
        raise InputError(
            f"{name} is given a key and {len(args) - 1} more, and may name {', '.join(context)}; "
            f"its other parameters need defaults ({error})"
        ) from None
    return hook(*args, **wanted)


def _activate(method: Method, key: Array, similarities: Array, state: Any, **context: Any) -> tuple:
    if method.state is None:
        weights = _call(method, "activation", key, similarities, **context)
        return checks.shape("activation", weights, similarities.shape), None
    result = _call(method, "activation", key, similarities, state, **context)
    is_pair = isinstance(result, tuple) and len(result) == 2
    if not is_pair or jax.tree.map(jnp.shape, result[1]) != jax.tree.map(jnp.shape, state):
        raise InputError("activation must give (weights, state), with a state like the first one")

    def like(new: Any, old: Array) -> Array:
        if not np.can_cast(jnp.result_type(new), old.dtype, "same_kind"):
            raise InputError(f"activation gives {jnp.result_type(new)} for a state of {old.dtype}")
        return jnp.asarray(new, old.dtype)

    return checks.shape("activation", result[0], similarities.shape), jax.tree.map(
        like, result[1], state
    )


def _real(name: str, x: Array, like: Array) -> Array:
    """What a hook gave in place of `like`, as real numbers."""
    if jnp.iscomplexobj(checks.shape(name, x, like.shape)) and not jnp.iscomplexobj(like):
        raise InputError(f"{name} must give real numbers in a space of signs")
    return as_real(x.astype(like.dtype))


def _product(others: Sequence[Array], dim: int, is_complex: bool, packed: bool) -> Array:
    if is_complex:
        return functools.reduce(
            operator.mul, map(from_planar, others), jnp.ones(dim, jnp.complex64)
        )
    signs = (1 - 2 * bits.unpack(x, dim).astype(jnp.float32) for x in others) if packed else others
    return functools.reduce(operator.mul, signs, jnp.ones(dim, jnp.float32))
