"""The protocol that every vector symbolic algebra follows."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, Shaped

from jaxdr.core import checks, launch, noise
from jaxdr.core.errors import InputError
from jaxdr.theory.chance import chance_similarity
from jaxdr.vsa import drawn
from jaxdr.vsa.cosines import as_real, cosine, planar
from jaxdr.vsa.repeats import whole_power
from jaxdr.vsa.sums import add_up, floats, product, row, saturate, saturated, whole, widen

Vectors = Shaped[Array, "... dim"]


@dataclasses.dataclass(frozen=True)
class Space(abc.ABC):
    """An algebra over plain arrays whose last axis has length `dim`.

    The public methods check their arguments and are compiled. A new space writes the four
    abstract methods, and overrides the other underscored ones where their defaults do not fit.

    Attributes:
        dim: The length of a vector.
        is_complex: Whether atomic vectors are complex.
        is_commutative: Whether `bind(a, b)` is `bind(b, a)`.
        has_signs: Whether `embed` turns atomic vectors into +1 and -1, which cleanup packs.
    """

    dim: int

    is_complex: ClassVar[bool] = False
    is_commutative: ClassVar[bool] = True
    has_signs: ClassVar[bool] = False
    _has_counts: ClassVar[bool] = True  # Whether integer results can outgrow their type.

    def __post_init__(self) -> None:
        """Refuse a dimension that is not a positive whole number."""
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

    def _unbind(self, bound: Vectors, x: Vectors) -> Vectors:
        return self._bind(bound, self._inverse(x))

    def _unbind_left(self, bound: Vectors, x: Vectors) -> Vectors:
        return self._bind(self._inverse(x), bound)

    def _identity(self) -> Vectors:
        raise InputError(f"{type(self).__name__} has no identity vector")

    def _power(self, x: Vectors, exponent: Array) -> Vectors:
        return whole_power(self, x, exponent)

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

    def random(self, key: PRNGKeyArray, shape: int | Sequence[int] = ()) -> Vectors:
        """Draw independent atomic vectors, of shape (*shape, dim)."""
        sizes = shape if isinstance(shape, Sequence) else (shape,)
        sizes = tuple(checks.count("shape", size, least=0) for size in sizes)
        return drawn.mark(self, _random(self, checks.key(key), (*sizes, self.dim)))

    def bind(self, first: Vectors, *others: Vectors) -> Vectors:
        """Bind vectors from left to right. Leading axes broadcast."""
        return self._exactly(_bind, *self._operands(first, *others))

    def unbind(self, bound: Vectors, *known: Vectors) -> Vectors:
        """Undo `bind(x, *known)`, giving `x` or a noisy copy of it."""
        return self._exactly(_unbind, *self._operands(bound, *known))

    def unbind_left(self, bound: Vectors, first: Vectors) -> Vectors:
        """Undo `bind(first, x)`. It differs from `unbind` where binding is not commutative."""
        return self._exactly(_unbind_left, *self._operands(bound, first))

    def identity(self) -> Vectors:
        """The vector for which `bind(x, identity)` is `x`."""
        return self._identity()

    def zero(self) -> Vectors:
        """The bundle of nothing, which is similar to nothing."""
        return self.bundle(self.random(jax.random.key(0), 0))

    def power(self, x: Vectors, exponent: float | Array) -> Vectors:
        """Bind `x` to itself so many times: a whole number, or in FHRR and HRR any real one.

        `exponent` broadcasts with the leading axes. A negative one binds the inverse.
        """
        x, exponent = self.check("x", x), checks.array("exponent", exponent)
        broadcast(x.shape[:-1], exponent.shape)
        return self._power(x, exponent[..., None])

    def inverse(self, x: Vectors) -> Vectors:
        """The vector that undoes binding with `x`."""
        return _call(self, "_inverse", self.check("x", x))

    def bundle(
        self,
        vectors: Shaped[Array, "... items dim"],
        weights: Shaped[Array, "... items"] | None = None,
    ) -> Vectors:
        """Superpose the vectors along axis -2, without normalizing.

        `weights` says how often each counts; a mask of booleans picks some. A sum of integers is
        int32 where their type and number make sure that it fits, and else a float.
        """
        vectors = self.check_stack("vectors", vectors)
        if weights is None:
            return (
                _count(vectors, space=self) if self.has_signs else _call(self, "_bundle", vectors)
            )
        weights = checks.narrow("weights", checks.vectors("weights", weights, vectors.shape[-2]))
        broadcast(vectors.shape[:-1], weights.shape)
        return _weighted(self, vectors, weights)

    def add(self, first: Vectors, *others: Vectors) -> Vectors:
        """Superpose vectors or bundles, without normalizing. Leading axes broadcast."""
        return self._exactly(_add, *self._alike(first, *others))

    def subtract(self, bundle: Vectors, x: Vectors) -> Vectors:
        """Take `x` out of a bundle that is not normalized."""
        return self._exactly(functools.partial(_add, sign=-1), *self._alike(bundle, x))

    def negate(self, x: Vectors) -> Vectors:
        """The vector that cancels `x` in a bundle."""
        return self._exactly(_negate, self.check("x", x))

    def normalize(self, x: Vectors, key: PRNGKeyArray | None = None) -> Vectors:
        """The nearest atomic vector.

        Ties are decided by a fair draw from each bundle's own contents. So equal bundles give equal
        vectors, and different ones stay unrelated. Another `key` gives another draw.
        """
        return _call(
            self, "_normalize", self.check("x", x), key if key is None else checks.key(key)
        )

    def permute(self, x: Vectors, shift: int | Array = 1) -> Vectors:
        """Rotate the elements, or whole blocks, by `shift` places; a negative shift undoes it."""
        x, given = self.check("x", x), checks.array("shift", shift)
        if given.shape or given.dtype.kind not in "iu":
            raise InputError(f"shift must be one whole number, not {shift!r}")
        places = x.shape[-1] // self.block
        shift = int(given) % places if checks.is_concrete(given) else given % np.int32(places)
        # A known shift fuses with its neighbours in a trace; a direct call compiles only once.
        if checks.is_concrete(x):
            return _call(self, "_permute", x, shift)
        return self._permute(x, shift)

    def shuffle(self, x: Vectors, times: int = 1, seed: int = 0) -> Vectors:
        """Apply a fixed pseudo-random permutation, which `seed` names; negative `times` undo it."""
        x = self.check("x", x)
        times = checks.count("times", times, least=-checks.MAX_COUNT)
        order = _order(x.shape[-1] // self.block, times, checks.count("seed", seed, least=0))
        return _call(self, "_reorder", x, order)

    def protect(self, x: Vectors, times: int = 1) -> Vectors:
        """Mark the place of `x` in a product, so that `bind(protect(a), b)` tells a from b.

        This is `permute`, except in a space where rotating is itself a binding.
        """
        return self.permute(x, times)

    def flip(self, key: PRNGKeyArray, x: Vectors, rate: float | Array) -> Vectors:
        """Turn each element into its opposite with probability `rate`."""
        checks.within("rate", rate, 0, 1)
        return _flip(self, checks.key(key), self.check("x", x), rate)

    def similarity(self, a: Vectors, b: Vectors) -> Float[Array, "..."]:
        """The cosine of every vector in `a` with every vector in `b`; 0 for a zero vector.

        The result has shape (*a.shape[:-1], *b.shape[:-1]).
        """
        a, b = self.check("a", a), self.check("b", b)
        same_length(a, b)
        return _similarity(self, a, b, paired=False)

    def paired_similarity(self, a: Vectors, b: Vectors) -> Float[Array, "..."]:
        """The cosine of each vector in `a` with its counterpart in `b`. Leading axes broadcast."""
        return _similarity(self, *self._alike(a, b), paired=True)

    def chance(self, candidates: int = 1, false_alarm: float = 1e-6) -> float:
        """The similarity that the best of so many unrelated vectors reaches at most so often."""
        if not 0 < false_alarm < 1:
            raise InputError(f"false_alarm must lie between 0 and 1, not {false_alarm}")
        if candidates < 1:
            raise InputError(f"candidates must be at least 1, not {candidates}")
        return self._chance(candidates, false_alarm)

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
        x = self.check(name, x)
        if x.ndim < 2:
            raise InputError(
                f"{name} must have shape (..., items, {self.dim}), not {x.shape}; stack the vectors"
            )
        return x

    def check_rows(self, name: str, x: Any) -> Any:
        """Accept vectors of shape (items, dim), at least one, without reading their values."""
        x = self.check(name, x)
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


@jax.jit(static_argnums=(0, 1))
def _call(space: Space, method: str, *args: Any) -> Vectors:
    return getattr(space, method)(*args)


@jax.jit(static_argnums=(0, 2))
def _random(space: Space, key: PRNGKeyArray, shape: tuple[int, ...]) -> Vectors:
    return space._random(key, shape)


@jax.jit(static_argnums=0)
def _flip(space: Space, key: PRNGKeyArray, x: Vectors, rate: Array) -> Vectors:
    draws = noise.uniform(jax.random.bits(key, (), jnp.uint32), x.size).reshape(x.shape)
    return jnp.where(draws < rate, space._negate(x), x)


@jax.jit(static_argnames=("space", "sign"))
def _add(space: Space, *vectors: Vectors, sign: int = 1) -> Vectors:
    def total(first: Array, *rest: Array) -> Array:
        return sum((sign * x for x in rest), first)

    terms = [space._linear(x) for x in vectors]
    result = total(*(widen(x) for x in terms))
    if whole(result) and max(x.dtype.itemsize for x in terms) > 2:
        result = saturate(total(*map(floats, terms)), result.dtype, result)
    return space._from_linear(result)


@launch.compiled("space")
def _count(vectors: Vectors, *, space: Space) -> Vectors:
    """A bundle of signs, whose short steps XLA should not split over the cores."""
    return space._bundle(vectors)


@jax.jit(static_argnums=0)
def _weighted(space: Space, vectors: Vectors, weights: Array) -> Vectors:
    terms, count = space._linear(vectors), weights.shape[-1]
    if whole(terms) and weights.ndim == 1 and count:  # Widened terms would fill memory.
        return space._from_linear(add_up(lambda i: product(weights[i], row(terms, i)), count, 8))
    dtype = jax.eval_shape(lambda: widen(product(weights[..., None], terms), count)).dtype
    sums = jnp.einsum(
        "...i,...id->...d", weights.astype(dtype), terms.astype(dtype), precision="highest"
    )
    return space._from_linear(sums)


@functools.lru_cache(256)
def _order(size: int, times: int, seed: int) -> np.ndarray:
    """One cycle through all places in a random order, followed so many steps."""
    # NumPy keeps the stream of this generator the same in every version.
    cycle = np.random.RandomState(seed).permutation(size)
    return np.roll(cycle, times)[np.argsort(cycle)]


@jax.jit(static_argnums=0)
def _bind(space: Space, *vectors: Vectors) -> Vectors:
    return functools.reduce(space._bind, _promoted(vectors))


@jax.jit(static_argnums=0)
def _unbind(space: Space, bound: Vectors, *known: Vectors) -> Vectors:
    return functools.reduce(space._unbind, _promoted([bound, *reversed(known)]))


@jax.jit(static_argnums=0)
def _unbind_left(space: Space, bound: Vectors, first: Vectors) -> Vectors:
    return space._unbind_left(bound, first)


@jax.jit(static_argnums=0)
def _negate(space: Space, x: Vectors) -> Vectors:
    return space._negate(x)


def _promoted(vectors: Sequence[Vectors]) -> list[Vectors]:
    """Start a chain in the type that it ends in, where it cannot saturate unseen on the way."""
    first, *rest = vectors
    return [first.astype(jnp.result_type(*vectors)) if len(rest) > 1 else first, *rest]


@jax.jit(static_argnames=("space", "paired"))
def _similarity(space: Space, a: Vectors, b: Vectors, paired: bool) -> Array:
    # The squares of wide integers could overflow even as floats, unless they are rescaled.
    a, b = (x if x.dtype.itemsize < 4 else floats(x) for x in map(space.embed, (a, b)))
    return cosine(a, b, paired)
