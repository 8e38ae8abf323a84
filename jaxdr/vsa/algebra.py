"""What a vector symbolic algebra defines. `Space` builds the public operations on it."""

import abc
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray, Shaped

from jaxdr._kernels.sums import add_up, saturated, widen
from jaxdr.core import InputError, checks
from jaxdr.core.arrays import as_real, floats, planar, row, spoil, whole
from jaxdr.theory.chance import chance_similarity

Vectors = Shaped[Array, "... dim"]


@dataclasses.dataclass(frozen=True)
class Algebra(abc.ABC):
    """The primitive operations of a space, and the checks of its vectors."""

    dim: int

    is_complex: ClassVar[bool] = False
    is_commutative: ClassVar[bool] = True
    has_signs: ClassVar[bool] = False
    _has_counts: ClassVar[bool] = True  # Whether integer results can outgrow their type.
    _is_discrete: ClassVar[bool] = False  # Whether `_normalize` is a step function.

    def __init_subclass__(cls) -> None:
        jax.tree_util.register_static(cls)
        if {"_bind", "_unbind", "embed"} & {*vars(cls)} and "_powers" not in vars(cls):
            cls._powers = Algebra._powers  # type: ignore[method-assign]

    def __post_init__(self) -> None:
        object.__setattr__(self, "dim", checks.count("dim", self.dim))

    @abc.abstractmethod
    def _random(self, key: PRNGKeyArray, shape: tuple[int, ...]) -> Vectors:
        """Draw atomic vectors; `shape` ends with the dimension."""

    @abc.abstractmethod
    def _bind(self, a: Vectors, b: Vectors) -> Vectors:
        """Bind two vectors."""

    @abc.abstractmethod
    def _inverse(self, x: Vectors) -> Vectors:
        """The vector that undoes binding with `x`."""

    @abc.abstractmethod
    def _normalize(self, x: Vectors, key: PRNGKeyArray | None) -> Vectors:
        """The nearest atomic vector."""

    def _sparse(self, key: PRNGKeyArray, chosen: Array) -> Vectors:
        """Draw vectors that are zero but for the chosen elements."""
        raise InputError(
            f"{type(self).__name__} has no vectors of a given sparsity; use BSC, MAP, MAPI or "
            "MAPC, or SparseBlocks, whose block_size sets it"
        )

    def _unbind(self, bound: Vectors, x: Vectors) -> Vectors:
        return self._bind(bound, self._inverse(x))

    def _unbind_left(self, bound: Vectors, x: Vectors) -> Vectors:
        return self._bind(self._inverse(x), bound)

    def _identity(self) -> Vectors:
        raise InputError(f"{type(self).__name__} has no identity vector")

    def _power(self, x: Vectors, exponent: Array) -> Vectors:
        return _whole_power(self, x, exponent)

    def _linear(self, x: Vectors) -> Vectors:
        """The form in which bundling is a plain sum."""
        return x

    def _from_linear(self, x: Vectors) -> Vectors:
        return x

    def _coordinates(self, linear: Vectors) -> Shaped[Array, "... width"]:
        """The linear form as real numbers, whose mean over atomic vectors is zero."""
        return as_real(linear)

    def _bundle(self, x: Shaped[Array, "... items dim"]) -> Vectors:
        if whole(x) and x.shape[-2]:
            return self._bundle_terms(functools.partial(row, x), x.shape[-2])
        return self._from_linear(widen(self._linear(x), x.shape[-2]).sum(-2))

    def _bundle_terms(self, term: Callable[[Array], Vectors], count: int) -> Vectors:
        """The bundle of `term(i)` for i below `count`, without holding the terms."""
        unroll = 8 if self.has_signs else 2
        return self._from_linear(add_up(lambda i: self._linear(term(i)), count, unroll))

    def _negate(self, x: Vectors) -> Vectors:
        return -floats(x)

    def _powers(self, a: Vectors, b: Vectors) -> tuple[Array, Array] | None:
        """Real vectors whose dot product is the squared length of `bind(a, b)`, for atomic vectors.

        A space gives them if `bind` is bilinear and `unbind` its adjoint. An exhaustive search then
        binds only some of the products. A subclass that binds in its own way does not inherit them.
        """
        return None

    def _lengths(self, a: Vectors, b: Vectors) -> tuple[Array, Array]:
        """`_powers`, where binding keeps the length."""
        return (floats(self.embed(a)) ** 2).sum(-1, keepdims=True), jnp.ones(
            (*b.shape[:-1], 1), "f"
        )

    def _permute(self, x: Vectors, shift: int | Array) -> Vectors:
        return jnp.roll(x, shift * self.block, axis=-1)

    def _reorder(self, x: Vectors, order: Array) -> Vectors:
        return x.reshape(*x.shape[:-1], len(order), self.block)[..., order, :].reshape(x.shape)

    def _check_atoms(self, name: str, x: Any) -> None:
        """Refuse concrete values that no atomic vector has."""
        checks.finite(name, x)

    @property
    def block(self) -> int:
        """The number of neighbouring elements that belong together, and move as one."""
        return 1

    def embed(self, x: Vectors) -> Shaped[Array, "... width"]:
        """Real vectors whose cosine is this space's similarity."""
        return planar(x) if self.is_complex else x

    def phasors(self, x: Vectors) -> Shaped[Array, "... width"]:
        """The form that resonators work in: binding is the elementwise product.

        Atomic vectors become signs, or complex numbers of modulus 1.
        """
        raise InputError(
            f"{type(self).__name__} cannot be factorized: its binding is not commutative, "
            "or it does not define phasors()"
        )

    def _chance(self, candidates: int, false_alarm: float) -> float:
        return chance_similarity(self.dim * (2 if self.is_complex else 1), candidates, false_alarm)

    def check(self, name: str, x: Any) -> Any:
        """Accept an array of this space's vectors, or raise an error that uses `name`."""
        x = checks.narrow(name, checks.vectors(name, x, self.dim))
        if x.dtype.kind == "c" and not self.is_complex:
            raise InputError(f"{name} is complex, but {type(self).__name__} is real; use FHRR")
        return x

    def check_stack(self, name: str, x: Any) -> Any:
        """Accept vectors of shape (..., items, dim)."""
        x = self._own(name, x)
        if x.ndim < 2:
            raise InputError(
                f"{name} must have shape (..., items, {self.dim}), not {x.shape}; stack the vectors"
            )
        return x

    def check_rows(self, name: str, x: Any) -> Any:
        """Accept vectors of shape (items, dim), at least one, without reading their values."""
        x = self._own(name, x)
        if x.ndim != 2:
            raise InputError(f"{name} must have shape (items, {self.dim}), not {x.shape}")
        if not x.shape[0]:
            raise InputError(f"{name} is empty: it needs at least one item")
        return x

    def check_codebook(self, name: str, codebook: Any, atomic: bool = False) -> Any:
        """Accept finite vectors of shape (items, dim); with `atomic`, no bundles among them."""
        codebook = self.check_rows(name, codebook)
        (self._check_atoms if atomic else checks.finite)(name, codebook)
        return codebook

    def _own(self, name: str, x: Any) -> Any:
        if hasattr(x, "_as_codebook") and x.space != self:
            raise InputError(f"{name} is a vocabulary of {x.space}, not of {self}")
        return self.check(name, x)

    def _exactly(self, function: Callable[..., Vectors], *vectors: Vectors) -> Vectors:
        """`function(self, *vectors)`, and again in floats if that is seen to have saturated."""
        result = function(self, *vectors)
        kept = self._has_counts and any(x.dtype == result.dtype for x in vectors)
        if kept and saturated(result):
            return function(self, *(x.astype(float) for x in vectors))
        return result

    def _operands(self, *vectors: Any) -> list[Any]:
        checked = [self.check(f"argument {i + 1}", x) for i, x in enumerate(vectors)]
        broadcast(*(x.shape[:-1] for x in checked))
        return checked

    def _alike(self, *vectors: Any) -> list[Any]:
        checked = self._operands(*vectors)
        same_length(*checked)
        return checked


def broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that leading axes broadcast to, or an error."""
    try:
        return shapes[0] if len(set(shapes)) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        raise InputError(f"the leading axes {list(shapes)} do not broadcast") from None


def same_length(*vectors: Any) -> None:
    """Refuse to compare or add tensor products of different orders."""
    if len(lengths := {x.shape[-1] for x in vectors}) > 1:
        raise InputError(f"vectors of lengths {sorted(lengths)} cannot be compared or added")


def _whole_power(space: Algebra, x: Vectors, exponent: Array) -> Vectors:
    """`bind(x, x, ...)`; of the inverse for a negative exponent, and the identity for 0."""
    if not checks.is_concrete(exponent):
        counts = exponent.astype(jnp.int32)
        return spoil(_repeat(space, x, counts, None), (counts != exponent)[..., 0])
    values = np.asarray(exponent, float)
    if (values % 1 != 0).any():
        raise InputError(f"{type(space).__name__} has no fractional powers; use FHRR or HRR")
    checks.within("exponent", values, -checks.MAX_COUNT, checks.MAX_COUNT)
    if (values == 0).any():
        space._identity()  # These raise where there is none.
    if (values < 0).any():
        jax.eval_shape(space._inverse, x)
    length = int(np.abs(values).max(initial=0)).bit_length()
    power = _repeat(space, x, values.astype(np.int32), length)
    return _whole_power(space, x.astype(float), exponent) if saturated(power) else power


@jax.jit(static_argnums=(0, 3))
def _repeat(space: Algebra, x: Vectors, exponent: Array, length: int | None) -> Vectors:
    """`length` is the number of binary digits of the exponents, if it is known."""
    counts = jnp.abs(exponent)
    x = jnp.where(exponent < 0, _or_nan(space._inverse, x), x)
    while (grown := jax.eval_shape(space._bind, x, x).dtype) != x.dtype:
        x = x.astype(grown)

    def square(i: Array, power: Vectors) -> Vectors:
        digits = counts >> (last - i)
        twice = jnp.where(digits > 1, space._bind(power, power), power)
        return jnp.where((digits > 1) & (digits % 2 == 1), space._bind(twice, x), twice)

    def extend(i: Array, power: Vectors) -> Vectors:
        return jnp.where(i < counts, space._bind(power, x), power)

    if space.is_commutative:
        last = 30 if length is None else length - 1
        power = jax.lax.fori_loop(1, last + 1, square, x)
    else:  # Binding may not be associative.
        power = jax.lax.fori_loop(
            1, counts.max(initial=0) if length is None else 2**length - 1, extend, x
        )
    return jnp.where(exponent == 0, _or_nan(space._identity), power)


def _or_nan(method: Callable[..., Array], *args: Array) -> Array | float:
    try:
        return method(*args)
    except InputError:
        return jnp.nan
