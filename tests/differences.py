"""A gradient beside the finite difference that it must equal."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxdr.core.gradients import is_float


def moved(tree, t):
    """All JAX arrays of floats, each along a fixed direction of its own, by about a share t."""
    rng = np.random.default_rng(1)

    def move(x):
        real, imaginary = rng.normal(size=(2, *x.shape)).astype("f")
        direction = real + 1j * imaginary if jnp.iscomplexobj(x) else real
        return x + t * direction * jnp.abs(jax.lax.stop_gradient(x))

    return jax.tree.map(lambda x: move(x) if is_float(x) else x, tree)


def check_gradient(function, points=(0.0,), step=2e-3, tolerance=0.02):
    """Hold `grad` of a random sum of all float results to central differences, in one number.

    Results with a jump or a kink at a point are left out there. Returns how many of the others
    have a slope, or None if the function has no floats that depend on its argument.
    """

    def results(t):
        leaves = [x.ravel() for x in jax.tree.leaves(function(t)) if is_float(x)]
        parts = [part for x in leaves for part in (x.real, x.imag)[: 1 + jnp.iscomplexobj(x)]]
        return jnp.concatenate([jnp.zeros(0), *parts])

    @jax.jit
    def program(t, weights):
        values, back = jax.vjp(results, t)
        return values, back(weights)[0]

    plain, sloping = jax.make_jaxpr(results)(0.0), 0
    nothing = np.zeros(plain.out_avals[0].shape, "f")
    if not any(plain.jaxpr.invars[0] is v for e in plain.eqns for v in e.invars):
        return None
    for t in points:
        below, at, above = (np.float64(program(t + h, nothing)[0]) for h in (-step, 0.0, step))
        with np.errstate(invalid="ignore"):
            left, right = (at - below) / step, (above - at) / step
            smooth = np.abs(left - right) <= 0.1 * np.abs(left + right) + 1e-3 * np.abs(at)
        weights = np.float32(smooth * np.random.default_rng(2).normal(size=len(at)))
        terms = weights[smooth] * (left[smooth] + right[smooth]) / 2
        rounding = 1e-7 / step * np.linalg.norm(at[smooth])
        error = abs(float(program(t, weights)[1]) - terms.sum())
        assert error <= tolerance * np.linalg.norm(terms) + rounding, (t, error, terms.sum())
        sloping += np.count_nonzero(terms)
    return sloping if len(nothing) else None
