"""Gram matrices as panels of their lower triangle, which halves both the work and the memory."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float

from jaxdr.core import dot

type Panels = list[Float[Array, "below columns"]]
"""Each holds some columns of a symmetric matrix, from their diagonal down."""

# Saved learners hold panels, so cutting them otherwise needs a migration.
_COLUMNS, _MOST_PANELS = 512, 8
# Float32 blurs a Gram matrix's eigenvalues by up to this share of its trace over its size's root.
_ROUNDING = 6e-6


def panels(rows: Float[Array, "size length"]) -> Panels:
    """The products of all the rows with each other."""
    count = min(-(-len(rows) // _COLUMNS), _MOST_PANELS)
    step = max(_COLUMNS // 8, 1)  # Whole registers make the products half as fast again.
    blocks = jnp.split(rows, np.arange(1, count) * len(rows) // (count * step) * step)
    # XLA copies every slice, so a product for each pair of blocks beats one for each panel.
    return [jnp.concatenate([dot(a, b.T) for a in blocks[i:]]) for i, b in enumerate(blocks)]


def solve(gram: Panels, penalty: float | Array, right: Float[Array, "size outputs"]) -> Array:
    """(gram + penalty I)⁻¹ right, by Cholesky's method. A penalty lost in rounding is raised.

    Outside `jit` each panel is a program, which gives its memory back before the next.
    """
    penalty = _raised(gram, penalty)
    factors: list[list[Array]] = []
    for panel in gram:
        *factor, right = _eliminated(panel, [below for _, below, _ in factors], penalty, right)
        factors.append(factor)
    return _substituted(factors, right)


@jax.jit
def _raised(gram: Panels, penalty: float | Array) -> Array:
    trace = sum(panel.diagonal().sum() for panel in gram)
    return jnp.maximum(penalty, _ROUNDING * trace / len(gram[0]) ** 0.5)


@jax.jit
def _eliminated(panel: Array, earlier: list[Array], penalty: Array, right: Array) -> tuple:
    """A panel of the factor, as its corner and the rest; and a step of forward substitution."""
    size = panel.shape[1]
    if earlier:
        rows = jnp.concatenate([below[-len(panel) :] for below in earlier], 1)
        panel -= dot(rows, rows[:size].T)
    corner = lax.linalg.cholesky(panel[:size] + penalty * jnp.eye(size), symmetrize_input=False)
    below = lax.linalg.triangular_solve(corner, panel[size:], lower=True, transpose_a=True)
    part = solve_triangular(corner, right[:size], lower=True)
    return corner, below, part, right[size:] - dot(below, part)


@jax.jit
def _substituted(factors: list, solution: Array) -> Array:
    for corner, below, part in reversed(factors):
        part = solve_triangular(corner, part - dot(solution.T, below).T, trans="T", lower=True)
        solution = jnp.concatenate([part, solution])
    return solution
