"""The weights of a network of spins, as a matrix or as a product of two thin ones."""

import abc
import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxdr.core import InputError, dot, pytree
from jaxdr.core.arrays import pad

MAX_MATRIX_UNITS = 2**15

# The share of a unit's largest possible field that rounding in float32 can reach.
_ROUNDING = 2.0**-21
# Fewer int8 values than this are multiplied faster as floats; more would take too much memory so.
_MOST_WIDENED = 2**20


@pytree
class Weights(abc.ABC):
    """Weights and biases, both times `divisor`, so that whole numbers stay whole.

    A unit's field is the product of its row of `values` with a summary of the state, less its
    `own` term, plus its bias. Keeping the summary up to date is all that a flip costs.

    Attributes:
        values: A row for each unit.
        bias: A constant input to each unit.
        divisor: What the values, the biases and the fields are to be divided by.
        tie: The largest field that counts as zero. It is 0 where fields are exact.
    """

    values: Array
    bias: Float[Array, " units"]
    divisor: Float[Array, ""]
    tie: Float[Array, ""]

    @property
    def units(self) -> int:
        """The number of units."""
        return self.values.shape[-2]

    @abc.abstractmethod
    def summary(self, spins: Array) -> Array:
        """What the units need to know of a state."""

    @abc.abstractmethod
    def absorb(self, summary: Array, rows: Array, first: Array, change: Array) -> Array:
        """The summary after a change of the units from `first` on, whose rows are `rows`."""

    @abc.abstractmethod
    def among(self, rows: Array, first: Array) -> Float[Array, "block block"]:
        """The weights among those units, with `own` on the diagonal."""

    @abc.abstractmethod
    def own(self) -> Float[Array, " units"]:
        """What each unit's row reads of the unit itself."""

    @abc.abstractmethod
    def dense(self) -> "Matrix":
        """The same weights as a matrix."""

    @abc.abstractmethod
    def arranged(self, order: Int[Array, " units"] | None, block: int) -> "Weights":
        """The units in another order, and unconnected ones after them to fill the last block."""

    def inputs(self, spins: Array) -> Float[Array, "... units"]:
        """What each unit receives from the others."""
        return dot(self.summary(spins), self.values.T) - self.own() * spins

    def _with_rows(self, values: Array, order: Array | None, block: int) -> Any:
        # An endless bias keeps the filling at rest, whatever the noise.
        bias = pad(_take(self.bias, order), block, jnp.inf)
        values = pad(_take(values, order), block, axis=0)
        return dataclasses.replace(self, values=values, bias=bias)


@pytree
class Matrix(Weights):
    """Row i holds the weights into unit i, and the diagonal is zero. A state is its own summary."""

    def summary(self, spins: Array) -> Array:
        return spins.astype(jnp.float32)

    def absorb(self, summary: Array, rows: Array, first: Array, change: Array) -> Array:
        old = lax.dynamic_slice_in_dim(summary, first, len(rows))
        return lax.dynamic_update_slice_in_dim(summary, old + change, first, 0)

    def among(self, rows: Array, first: Array) -> Array:
        return lax.dynamic_slice_in_dim(rows, first, len(rows), 1)

    def own(self) -> Array:
        return jnp.zeros(self.units, jnp.float32)

    def dense(self) -> "Matrix":
        return self

    def arranged(self, order: Array | None, block: int) -> Weights:
        return self._with_rows(pad(_take(self.values, order, 1), block), order, block)


@pytree
class Factored(Weights):
    """W = R Rᵀ without its diagonal. The summary is Rᵀ s: for Hebb's rule, the overlaps."""

    def summary(self, spins: Array) -> Array:
        if self.values.dtype == spins.dtype == jnp.int8 and self.values.size > _MOST_WIDENED:
            sums = jnp.matmul(spins, self.values, preferred_element_type=jnp.int32)
            return sums.astype(jnp.float32)
        return dot(spins, self.values)

    def absorb(self, summary: Array, rows: Array, first: Array, change: Array) -> Array:
        return summary + dot(change, rows)

    def among(self, rows: Array, first: Array) -> Array:
        return dot(rows, rows.T)

    def own(self) -> Array:
        return jnp.square(self.values.astype(jnp.float32)).sum(-1)

    def dense(self) -> Matrix:
        _fitting(self.units)
        values = hollow(dot(self.values, self.values.T))
        return Matrix(values, self.bias, self.divisor, self.tie)

    def arranged(self, order: Array | None, block: int) -> Weights:
        # Reading and absorbing take two products with R; a matrix takes one.
        if 2 * self.values.shape[1] > self.units:
            return self.dense().arranged(order, block)
        return self._with_rows(self.values, order, block)


def factored(rows: Array, divisor: Any = 1.0, tie: Any = 0.0) -> Factored:
    """The sum of the outer products of `rows` with themselves, which is never formed."""
    zero = jnp.zeros(rows.shape[1], jnp.float32)
    return Factored(rows.T, zero, jnp.float32(divisor), jnp.float32(tie))


def matrix(values: Array, bias: Any = 0.0, divisor: Any = 1.0, exact: bool = False) -> Matrix:
    """A matrix without its diagonal. Unless it is `exact`, a field within rounding is a tie."""
    values = hollow(values.astype(jnp.float32))
    tie = 0.0 if exact else _ROUNDING * jnp.abs(values).sum(-1).max()
    bias = jnp.broadcast_to(jnp.asarray(bias, jnp.float32), len(values))
    return Matrix(values, bias, jnp.float32(divisor), jnp.float32(tie))


def hollow(square: Array) -> Array:
    """A square matrix with zeros on its diagonal."""
    return jnp.where(jnp.eye(_fitting(len(square)), dtype=bool), 0, square)


def _fitting(units: int) -> int:
    if units > MAX_MATRIX_UNITS:
        raise InputError(
            f"this needs the whole weight matrix, which is limited to {MAX_MATRIX_UNITS:,} units, "
            f"not {units:,}; the rules projection, hebb and covariance store and settle without it"
        )
    return units


def _take(values: Array, order: Array | None, axis: int = 0) -> Array:
    return values if order is None else jnp.take(values, order, axis, mode="clip")
