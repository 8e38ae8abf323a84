"""The six optimizers that resonators were compared with, as methods for the same step.

Each keeps a coefficient for every item. A factor's estimate is the sum of its items so weighted,
with no sign taken. The similarities are the gradient of the query's inner product with the product
of the estimates. Settings are those of Kent, Frady, Sommer and Olshausen (2020).
"""

from typing import Any, ClassVar

import jax.numpy as jnp
from jaxtyping import Array

from jaxdr.core import InputError, bounded, dot, pytree, static
from jaxdr.resonator.method import Codebook, Method, Weights, dot_product, identity, uniform


class _Optimizer(Method):
    similarity = staticmethod(dot_product)
    saturation = staticmethod(identity)
    searches = False
    _lanes: ClassVar[int] = 16

    def state(self, key: Array, codebook: Codebook) -> Any:
        if jnp.iscomplexobj(codebook):
            raise InputError(f"{type(self).__name__} works on signs and bits only, such as MAP")
        return self.start(key, codebook)


@pytree
class AlternatingLeastSquares(_Optimizer):
    """Solve exactly for the coefficients of least squared error."""

    def activation(
        self, key: Array, dots: Weights, _: Any, codebook: Array, others: Array
    ) -> tuple:
        hessian = dot(codebook * others**2, codebook.T)
        # Repeated items, or more items than dimensions, make it singular.
        ridge = 1e-6 * jnp.trace(hessian) + 1e-30
        return (jnp.linalg.solve(hessian + ridge * jnp.eye(len(dots)), dots),) * 2


@pytree
class SoftThresholding(_Optimizer):
    """Proximal gradient steps on the squared error plus `sparsity` times the l1 norm.

    The step is 1 / L, for the Hessian's top eigenvalue L, which power iteration tracks.

    Attributes:
        sparsity: The weight of the l1 norm.
        fast: Add Nesterov's momentum, which turns ISTA into FISTA.

    References:
        Beck and Teboulle (2009), A fast iterative shrinkage-thresholding algorithm for linear
        inverse problems.
    """

    sparsity: float = bounded(0.01, 0, 1e30)
    fast: bool = static(default=False)

    def state(self, key: Array, codebook: Codebook) -> tuple:
        x = super().state(key, codebook)
        return x, x, jnp.float32(1), x / len(x) ** 0.5

    def activation(
        self, key: Array, dots: Weights, state: tuple, codebook: Array, others: Array
    ) -> tuple:
        def hessian(v: Array) -> Array:
            return dot(codebook, others**2 * dot(v, codebook))

        x, y, t, eigenvector = state
        for _ in range(2):
            eigenvector = hessian(eigenvector)
            lipschitz = jnp.maximum(jnp.linalg.norm(eigenvector), 1e-30)
            eigenvector /= lipschitz
        moved = y + (dots - hessian(y)) / lipschitz
        x_next = jnp.sign(moved) * jnp.maximum(jnp.abs(moved) - self.sparsity / lipschitz, 0)
        t_next = (1 + jnp.sqrt(1 + 4 * t**2)) / 2
        y = x_next + (t - 1) / t_next * (x_next - x) if self.fast else x_next
        return x_next, (x_next, y, t_next, eigenvector)


@pytree
class ProjectedGradient(_Optimizer):
    """Gradient ascent on the inner product with the query, projected onto the simplex."""

    rate: float = bounded(0.01, 0, 1e30)
    start = staticmethod(uniform)

    def activation(self, key: Array, dots: Weights, x: Weights) -> tuple:
        import optax  # A second to import, which every other method would pay.

        return (optax.projections.projection_simplex(x + self.rate * dots),) * 2


@pytree
class MultiplicativeWeights(ProjectedGradient):
    """Scale each coefficient up or down with its share of the gradient, and renormalize."""

    rate: float = bounded(0.3, 0, 1e30)

    def activation(self, key: Array, dots: Weights, x: Weights) -> tuple:
        x *= 1 + self.rate * dots / jnp.maximum(jnp.abs(dots).max(), 1e-30)
        return (x / x.sum(),) * 2


@pytree
class MapSeeking(_Optimizer):
    """Lower each coefficient by how far its item falls short of the best, and drop small ones."""

    rate: float = bounded(0.1, 0, 1e30)
    floor: float = bounded(1e-5, 0, 1e30)

    def activation(self, key: Array, dots: Weights, x: Weights) -> tuple:
        best = jnp.abs(dots.max())
        x -= self.rate * jnp.where(best > 0, 1 - dots / best, 0)
        return (jnp.where(x < self.floor, 0, x),) * 2
