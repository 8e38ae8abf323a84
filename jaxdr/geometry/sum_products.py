"""Sum-product networks, and how many products one layer needs to equal them.

References:
    Delalleau and Bengio (2011), Shallow vs. deep sum-product networks; Martens and Medabalimi
    (2014), On the expressive efficiency of sum product networks.
"""

import collections
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxdr.core import ArrayLike, InputError, checks, pytree, static

__all__ = ["Products", "SumProduct", "Sums", "alternating", "monomials", "network", "parity"]


MAX_MONOMIALS = 2**20

# A coefficient for each monomial, which is the sorted numbers of its inputs, with repeats.
Polynomial = dict[tuple[int, ...], float]


class Products(NamedTuple):
    """A layer in which each unit multiplies the units below that its row of `children` names."""

    children: Any

    def __call__(self, below: Array) -> Array:
        """The units' values."""
        return below[..., self.children].prod(-1)

    def expand(self, below: Sequence[Polynomial]) -> list[Polynomial]:
        """The units' polynomials."""
        rows = np.asarray(self.children).tolist()
        return [functools.reduce(_times, (below[child] for child in row)) for row in rows]


class Sums(NamedTuple):
    """A layer in which each unit is a weighted sum of the units in its row of `children`."""

    children: Any
    weights: Any

    def __call__(self, below: Array) -> Array:
        """The units' values."""
        return (below[..., self.children] * self.weights).sum(-1)

    def expand(self, below: Sequence[Polynomial]) -> list[Polynomial]:
        """The units' polynomials."""
        units = []
        for row, weights in zip(*(np.asarray(part).tolist() for part in self), strict=True):
            _require(sum(len(below[child]) for child in row))
            total: Polynomial = collections.defaultdict(float)
            for child, weight in zip(row, weights, strict=True):
                for monomial, coefficient in below[child].items():
                    total[monomial] += weight * coefficient
            units.append({monomial: value for monomial, value in total.items() if value})
        return units


@pytree
class SumProduct:
    """Layers of sums and products that end in one unit."""

    layers: tuple[Products | Sums, ...]
    inputs: int = static()

    @property
    def units(self) -> int:
        """The number of sums and products."""
        return sum(len(layer.children) for layer in self.layers)

    def __call__(self, values: Any) -> Float[Array, "..."]:
        """The output for each row of inputs."""
        return _evaluate(self, checks.vectors("values", values, self.inputs))

    def probability(self, bits: ArrayLike) -> Float[Array, "..."]:
        """The probability of some bits, with those at 0.5 summed out, in one pass.

        Input 2i says that bit i is 0, and input 2i + 1 that it is 1. The weights must not be
        negative, and the network must be `tractable`.
        """
        bits = checks.vectors("bits", bits, self.inputs // 2)
        if checks.is_concrete(bits) and not np.isin(bits, (0, 0.5, 1)).all():
            raise InputError("bits must hold only 0, 1, and 0.5 for unknown")
        if all(map(checks.is_concrete, jax.tree.leaves(self))):
            if any((layer.weights < 0).any() for layer in self.layers if isinstance(layer, Sums)):
                raise InputError("a network with negative weights gives no probabilities")
            if not self.tractable:
                raise InputError("the network is not tractable, so one pass gives no probability")
        allowed = jnp.stack([bits < 1, bits > 0], -1).reshape(*bits.shape[:-1], self.inputs)
        # With halves, the sum over all states is a mean, and cannot overflow.
        unknown = jnp.repeat(bits == 0.5, 2, -1)
        halves = jnp.full(self.inputs, 0.5)
        return (
            self(allowed * jnp.where(unknown, 0.5, 1)) / self(halves) * 0.5 ** (bits != 0.5).sum(-1)
        )

    @functools.cached_property
    def tractable(self) -> bool:
        """Whether each product joins separate bits, each sum like ones, and the output all."""
        bits = self.inputs // 2
        scopes = np.arange(self.inputs)[:, None] // 2 == np.arange(bits)
        for layer in self.layers:
            uses = scopes[np.asarray(layer.children)].sum(1)
            scopes = uses > 0
            if (uses[scopes] != (layer.children.shape[1] if isinstance(layer, Sums) else 1)).any():
                return False
        return self.inputs == 2 * bits and bool(scopes.all())


def network(inputs: int, layers: Sequence[Products | Sums]) -> SumProduct:
    """Check layers of your own, the last of which must have one unit."""
    below, checked = checks.count("inputs", inputs), []
    for i, layer in enumerate(layers):
        if not isinstance(layer, Products | Sums):
            raise InputError(f"layer {i} must be Products or Sums, not {type(layer).__name__}")
        children, *weights = (checks.array(f"layer {i}", part) for part in layer)
        if children.ndim != 2 or not children.size or children.dtype.kind not in "iu":
            raise InputError(f"layer {i}: children must be whole numbers in a row for each unit")
        if children.min() < 0 or children.max() >= below:
            raise InputError(f"layer {i}: children must be from 0 to {below - 1}")
        for values in weights:
            checks.finite(f"layer {i}: weights", values)
            if values.shape != children.shape:
                raise InputError(f"layer {i}: weights must have shape {children.shape}")
        checked.append(type(layer)(children, *weights))
        below = len(children)
    if below != 1 or not checked:
        raise InputError(f"the last layer must have one unit, not {below}")
    return SumProduct(tuple(checked), inputs)


def alternating(inputs: int) -> SumProduct:
    """Delalleau and Bengio's tree: products of pairs, sums of pairs, and so on, over 4^i inputs.

    Example:
        >>> deep = alternating(16)
        >>> deep.units, len(monomials(deep))
        (15, 8)
    """
    levels = round(math.log(checks.count("inputs", inputs, least=4, most=4**10), 4))
    if inputs != 4**levels:
        raise InputError(f"inputs must be a power of 4, not {inputs}")
    pairs = [np.arange(inputs >> level).reshape(-1, 2) for level in range(2 * levels)]
    layers = [Sums(p, np.ones(p.shape)) if i % 2 else Products(p) for i, p in enumerate(pairs)]
    return network(inputs, layers)


def parity(groups: Sequence[int]) -> SumProduct:
    """The uniform distribution over strings of bits with an even number of ones.

    Args:
        groups: For each pair of a product and a sum layer, how many parts it joins. The number of
            bits is their product: (16,) is a mixture of 32,768 products, (2, 2, 2, 2) a deep tree.
    """
    if not len(groups):
        raise InputError("groups must hold at least one number")
    parts = bits = math.prod(checks.count("each group", n, most=20) for n in groups)
    layers: list[Products | Sums] = []
    for level, size in enumerate(groups):
        parts, kinds = parts // size, 1 if level == len(groups) - 1 else 2
        _require(parts * kinds * 2 ** (size - 1))
        choices = np.arange(2**size)[:, None] >> np.arange(size) & 1
        even_first = choices[np.argsort(choices.sum(1) % 2, kind="stable")][: kinds << (size - 1)]
        children = 2 * np.arange(parts * size).reshape(parts, 1, size) + even_first
        terms = np.arange(parts * len(even_first)).reshape(parts * kinds, -1)
        layers += [Products(children.reshape(-1, size)), Sums(terms, np.full(terms.shape, 0.5))]
    return network(2 * bits, layers)


def monomials(deep: SumProduct) -> Polynomial:
    """Multiply a network out. A sum of products of the inputs needs a unit for each term."""
    units: list[Polynomial] = [{(i,): 1.0} for i in range(deep.inputs)]
    for layer in deep.layers:
        units = layer.expand(units)
    return units[0]


def _times(left: Polynomial, right: Polynomial) -> Polynomial:
    _require(len(left) * len(right))
    product: Polynomial = collections.defaultdict(float)
    for (a, x), (b, y) in itertools.product(left.items(), right.items()):
        product[tuple(sorted(a + b))] += x * y
    return {monomial: value for monomial, value in product.items() if value}


def _require(terms: int) -> None:
    if terms > MAX_MONOMIALS:
        raise InputError(f"this needs {terms:,} products; the limit is {MAX_MONOMIALS:,}")


@jax.jit
def _evaluate(deep: SumProduct, values: Array) -> Array:
    values = values.astype(jnp.float32)
    for layer in deep.layers:
        values = layer(values)
    return values[..., 0]
