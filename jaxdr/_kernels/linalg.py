"""Small linear systems, without LAPACK: batched calls to it cannot run on two cores at once."""

import jax.numpy as jnp
from jax.scipy.sparse.linalg import cg
from jaxtyping import Array, Inexact

from jaxdr.core import dot


def inverse(matrices: Inexact[Array, "... n n"]) -> Inexact[Array, "... n n"]:
    """Invert positive definite matrices by Gauss-Jordan elimination, which needs no pivoting."""
    size = matrices.shape[-1]
    eye = jnp.eye(size, dtype=matrices.dtype)
    table = jnp.concatenate([matrices, jnp.broadcast_to(eye, matrices.shape)], -1)
    for i in range(size):
        row = table[..., i : i + 1, :] / table[..., i : i + 1, i : i + 1]
        table = jnp.where(eye[:, i : i + 1] == 1, row, table - table[..., i : i + 1] * row)
    return table[..., size:]


def gauss_newton(
    jacobian: Array, weights: Array | float, misfit: Array, damping: Array | float
) -> Array:
    """The damped step (J W Jᵀ + damping)⁻¹ J misfit, where J has a row for each parameter."""
    size, gradient = len(jacobian), dot(jacobian, misfit)
    hessian = dot(jacobian * weights, jacobian.T) + damping * jnp.eye(size, dtype=jnp.float32)
    if size > 6:
        return cg(hessian, gradient, tol=1e-3, maxiter=size)[0]
    return (inverse(hessian) * gradient).sum(-1)
