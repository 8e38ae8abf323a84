"""The operations that every vector symbolic algebra offers."""

import dataclasses
import functools
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray, Shaped

from jaxdr._batching import compiled
from jaxdr._kernels.bits import fence
from jaxdr._kernels.sums import add_up, cosine, product, saturate, widen
from jaxdr.core import InputError, checks, gradients, noise
from jaxdr.core.arrays import floats, row, whole
from jaxdr.vsa.algebra import Algebra, Vectors, broadcast, same_length

# Arrays that were just drawn. Under `jit` their values cannot show that they are random, and
# knowing it spares the compiling of the tests for other kinds of codebook.
DRAWN = weakref.WeakValueDictionary[tuple, Array]()


@dataclasses.dataclass(frozen=True)
class Space(Algebra):
    """An algebra over plain arrays whose last axis has length `dim`.

    The public methods check their arguments and are compiled. A new space writes the four
    abstract methods, and overrides the other underscored ones where their defaults do not fit.

    Attributes:
        dim: The length of a vector.
        is_complex: Whether atomic vectors are complex.
        is_commutative: Whether `bind(a, b)` is `bind(b, a)`.
        has_signs: Whether `embed` turns atomic vectors into +1 and -1, which cleanup packs.
    """

    def random(
        self,
        key: PRNGKeyArray,
        shape: int | Sequence[int] = (),
        *,
        sparsity: float | Array | None = None,
    ) -> Vectors:
        """Draw independent atomic vectors, of shape (*shape, dim).

        Args:
            key: Draws the vectors.
            shape: Their number, or the shape of their batch.
            sparsity: The probability that an element is 0. The others are 1 in BSC, and drawn as
                usual in MAP, MAPI and MAPC. Other spaces refuse it.

        Returns:
            Vectors that are nearly orthogonal to each other; but sparse ones in BSC share their
            zeros, and have a similarity of (2 sparsity - 1)².

        Example:
            >>> vsa.HRR(64).random(key, (2, 3)).shape
            (2, 3, 64)
        """
        sizes = shape if isinstance(shape, Sequence) else (shape,)
        sizes = tuple(checks.count("shape", size, least=0) for size in sizes)
        if sparsity is not None:
            if (sparsity := checks.real("sparsity", sparsity)).shape:
                raise InputError(f"sparsity must be one number, not of shape {sparsity.shape}")
            checks.within("sparsity", sparsity, 0, 1)
            # Not marked as drawn, since `chance` does not hold for them.
            return _sparse(self, checks.key(key), (*sizes, self.dim), sparsity)
        return mark_drawn(self, _random(self, checks.key(key), (*sizes, self.dim)))

    def bind(self, first: Vectors, *others: Vectors) -> Vectors:
        """Bind vectors from left to right. Leading axes broadcast.

        Args:
            first: Shape (..., dim).
            *others: The vectors to bind to it.

        Returns:
            A vector that is similar to none of its factors.

        Example:
            >>> vsa.MAP(3).bind([1, -1, 1], [1, 1, -1]).tolist()
            [1, -1, -1]
        """
        return self._exactly(_bind, *self._operands(first, *others))

    def unbind(self, bound: Vectors, *known: Vectors) -> Vectors:
        """Undo `bind(x, *known)`, giving `x` or a noisy copy of it.

        Args:
            bound: A product, or a bundle of products.
            *known: The factors to take out.

        Returns:
            `x`, or in a space with an approximate inverse a noisy copy of it.

        Example:
            >>> vsa.MAP(3).unbind([1, -1, -1], [1, 1, -1]).tolist()
            [1, -1, 1]
        """
        return self._exactly(_unbind, *self._operands(bound, *known))

    def unbind_left(self, bound: Vectors, first: Vectors) -> Vectors:
        """Undo `bind(first, x)`. It differs from `unbind` where binding is not commutative."""
        return self._exactly(_primitive("_unbind_left"), *self._operands(bound, first))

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
        return _primitive("_inverse")(self, self.check("x", x))

    def bundle(
        self,
        vectors: Shaped[Array, "... items dim"],
        weights: Shaped[Array, "... items"] | None = None,
    ) -> Vectors:
        """Superpose the vectors along axis -2, without normalizing.

        A sum of integers is int32 where their type and number make sure that it fits, and else a
        float.

        Args:
            vectors: Shape (..., items, dim).
            weights: How often each counts; a mask of booleans picks some.

        Returns:
            Shape (..., dim): a vector that is similar to each term.

        Example:
            >>> vsa.MAP(2).bundle([[1, 1], [1, -1], [1, 1]]).tolist()
            [3, 1]
        """
        vectors = self.check_stack("vectors", vectors)
        if weights is None:
            return (
                _count(vectors, space=self)
                if self.has_signs
                else _primitive("_bundle")(self, vectors)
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
        return self._exactly(_primitive("_negate"), self.check("x", x))

    def normalize(
        self, x: Vectors, key: PRNGKeyArray | None = None, *, straight_through: bool = False
    ) -> Vectors:
        """The nearest atomic vector.

        Ties are decided by a fair draw from each bundle's own contents. So equal bundles give equal
        vectors, and different ones stay unrelated.

        Args:
            x: Bundles.
            key: Gives another draw.
            straight_through: Give floats, whose gradient passes to `x` unchanged. Without it a
                space of signs, bits, blocks or residues refuses a gradient, which would be zero.

        Returns:
            Signs, bits, phases or vectors of length 1, as the space has them.

        Example:
            >>> vsa.MAP(2).normalize([3, -1]).tolist()
            [1, -1]
        """
        x, key = self.check("x", x), key if key is None else checks.key(key)
        if straight_through:
            atoms = _primitive("_normalize")(self, jax.lax.stop_gradient(x), key)
            return gradients.straight_through(atoms if self.is_complex else fence(atoms), x)
        atoms = _primitive("_normalize")(self, x, key)
        if not self._is_discrete:
            return atoms
        message = f"normalize has no gradient in {self}; pass straight_through=True"
        if whole(atoms):
            gradients.refuse_at_once(message, x)
        return gradients.refuse(message, x, atoms)

    def permute(self, x: Vectors, shift: int | Array = 1) -> Vectors:
        """Rotate the elements, or whole blocks, by `shift` places; a negative shift undoes it."""
        x, given = self.check("x", x), checks.array("shift", shift)
        if given.shape or given.dtype.kind not in "iu":
            raise InputError(f"shift must be one whole number, not {shift!r}")
        places = x.shape[-1] // self.block
        shift = int(given) % places if checks.is_concrete(given) else given % np.int32(places)
        # A known shift fuses with its neighbours in a trace; a direct call compiles only once.
        if checks.is_concrete(x):
            return _primitive("_permute")(self, x, shift)
        return self._permute(x, shift)

    def shuffle(self, x: Vectors, times: int = 1, seed: int = 0) -> Vectors:
        """Apply a fixed pseudo-random permutation, which `seed` names; negative `times` undo it."""
        x = self.check("x", x)
        times = checks.count("times", times, least=-checks.MAX_COUNT)
        order = _order(x.shape[-1] // self.block, times, checks.count("seed", seed, least=0))
        return _primitive("_reorder")(self, x, order)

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

        Args:
            a: Any batch of vectors.
            b: Another.

        Returns:
            Shape (*a.shape[:-1], *b.shape[:-1]).

        Example:
            >>> vsa.MAP(4).similarity([1, 1, 1, 1], [[1, 1, 1, -1], [1, 1, 1, 1]]).tolist()
            [0.5, 1.0]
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


def check_space(space: Any) -> None:
    """Refuse anything but a space."""
    if not isinstance(space, Space):
        raise InputError(f"space must be a space such as vsa.MAP(1024), not {type(space).__name__}")


def mark_drawn(space: Space, vectors: Array) -> Array:
    """Note that these vectors were drawn at random, and return them."""
    DRAWN[space, id(vectors)] = vectors
    return vectors


@functools.cache
def _primitive(method: str) -> Callable[..., Vectors]:
    """A method of `Algebra`, compiled. It takes the space first."""
    return jax.jit(lambda space, *args: getattr(space, method)(*args), static_argnums=0)


@jax.jit(static_argnums=(0, 2))
def _random(space: Space, key: PRNGKeyArray, shape: tuple[int, ...]) -> Vectors:
    return space._random(key, shape)


@jax.jit(static_argnums=(0, 2))
def _sparse(space: Space, key: PRNGKeyArray, shape: tuple[int, ...], sparsity: Array) -> Vectors:
    place_key, value_key = jax.random.split(key)
    return space._sparse(value_key, jax.random.uniform(place_key, shape, jnp.float32) >= sparsity)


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


@compiled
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


def _promoted(vectors: Sequence[Vectors]) -> list[Vectors]:
    """Start a chain in the type that it ends in, where it cannot saturate unseen on the way."""
    first, *rest = vectors
    return [first.astype(jnp.result_type(*vectors)) if len(rest) > 1 else first, *rest]


@jax.jit(static_argnames=("space", "paired"))
def _similarity(space: Space, a: Vectors, b: Vectors, paired: bool) -> Array:
    # The squares of wide integers could overflow even as floats, unless they are rescaled.
    a, b = (x if x.dtype.itemsize < 4 else floats(x) for x in map(space.embed, (a, b)))
    return cosine(a, b, paired)
