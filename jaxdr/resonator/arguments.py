"""Checks and defaults that every way to factorize shares."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxdr._kernels.phases import unit_modulus
from jaxdr.core import InputError, checks
from jaxdr.core.arrays import as_real
from jaxdr.core.variants import Variants
from jaxdr.resonator import optimizers, published
from jaxdr.resonator.inhibition import SelfInhibition
from jaxdr.resonator.method import Method
from jaxdr.resonator.published import Classic, least_squares
from jaxdr.vsa import chance
from jaxdr.vsa.blocks import SparseBlocks
from jaxdr.vsa.elementwise import HLB, MAPC
from jaxdr.vsa.hrr import HRR
from jaxdr.vsa.space import Space, check_space

Codebooks = Array | Sequence[Array]

# The way round a search, which has no gradient.
TO_TRAIN = "take the similarity to resonator.compose of its indices, or train a layers.Product"
MAX_FACTORS = 32
FEWEST_DEFAULT_STEPS = 1_000
MOST_DEFAULT_STEPS = 200_000

METHODS = Variants[Method]("method", {
    "self-inhibition": SelfInhibition(),
    "stochastic": published.Stochastic(),
    "classic": Classic(),
    "classic-least-squares": Classic(least_squares),
    "classic-synchronous": Classic(synchronous=True),
    "classic-least-squares-synchronous": Classic(least_squares, synchronous=True),
    "attention": published.Attention(),
    "block-codes": published.BlockCodes(),
    "residue": published.Residue(),
    "als": optimizers.AlternatingLeastSquares(),
    "ista": optimizers.SoftThresholding(),
    "fista": optimizers.SoftThresholding(fast=True),
    "projected-gradient": optimizers.ProjectedGradient(),
    "multiplicative-weights": optimizers.MultiplicativeWeights(),
    "map-seeking": optimizers.MapSeeking(),
}, Method)  # fmt: skip


class Setup(NamedTuple):
    """The checked arguments of a search. `level` is the cosine that chance does not reach."""

    space: Space
    books: Codebooks
    method: Method
    max_steps: Any
    level: Any
    phasors: Sequence[Array] = ()

    @property
    def work(self) -> int:
        """The multiplications of a short search."""
        return 16 * sum(items(self.books)) * self.space.dim

    def ready(self) -> "Setup":
        """With the codebooks also as int8 signs, or as complex numbers of modulus 1."""
        books = [self.space.phasors(book) for book in self.books]
        if any(map(jnp.iscomplexobj, books)):
            return self._replace(phasors=[unit_modulus(b.astype(jnp.complex64)) for b in books])
        return self._replace(phasors=[jnp.where(b < 0, -1, 1).astype(jnp.int8) for b in books])


def prepare(
    space: Space,
    books: Any,
    false_alarm: float,
    method: Any = None,
    max_steps: int | Array | None = None,
    networks: bool = True,
) -> tuple[Setup, chance.Chance]:
    """Accept the arguments of a search, and say what a guess has to beat to be found.

    Without `networks`, spaces that have no signs or phases are accepted too.
    """
    books, method = codebooks(space, books), METHODS.resolve(method)
    stacks = [books] if isinstance(books, jax.Array) else books
    if isinstance(space, MAPC | HLB) and not method._checked:
        for stack in filter(checks.is_concrete, stacks):
            if stack.shape[-2] > 1 and (np.asarray(stack).min((-2, -1)) >= 0).any():
                raise InputError(
                    f"{type(method).__name__} sees only the signs of these items, and a codebook "
                    "has no negative element; leave out method: the default uses their values"
                )
    if isinstance(method, published.BlockCodes) and isinstance(space, SparseBlocks):
        checks.within("threshold", 0 if method.threshold is None else method.threshold, 0, 1)
    max_steps = checks.steps(default_max_steps(items(books)) if max_steps is None else max_steps)
    form = searched if networks or has_phasors(space) else chance.embed
    random = [chance.looks_random(space, "codebooks", stack, form) for stack in stacks]
    bar = chance.of(space, math.prod(items(books)), false_alarm, random)
    return Setup(space, books, method, max_steps, bar.level), bar


def codebooks(space: Space, books: Any) -> Codebooks:
    """Accept one array of shape (factors, items, dim), or a sequence of (items, dim) arrays."""
    check_space(space)
    if isinstance(books, Sequence):
        each: Any = books
    else:
        books = space.check("codebooks", books)
        if books.ndim != 3:
            raise InputError(
                f"codebooks must have shape (factors, items, {space.dim}), not {books.shape}; "
                "give codebooks of different sizes as a list"
            )
        each = np.asarray(books) if checks.is_concrete(books) else books
    if not 1 <= len(each) <= MAX_FACTORS:
        raise InputError(f"there must be from 1 to {MAX_FACTORS} codebooks, not {len(each)}")
    checked = [space.check_codebook(f"codebook {f}", b, atomic=True) for f, b in enumerate(each)]
    with jax.ensure_compile_time_eval():  # Constants stay concrete under `jit`.
        return (
            tuple(map(jnp.asarray, checked)) if isinstance(books, Sequence) else jnp.asarray(books)
        )


def items(books: Codebooks) -> tuple[int, ...]:
    """The number of items in each codebook."""
    if isinstance(books, jax.Array):
        return (books.shape[1],) * len(books)
    return tuple(len(book) for book in books)


def default_max_steps(items: Sequence[int]) -> int:
    """The sweeps that cost as much as trying every combination, kept from 1,000 to 200,000.

    For F codebooks of M items that is M^(F-1) / F.

    Example:
        >>> default_max_steps([256, 256, 256])
        21845
    """
    return min(max(math.prod(items) // sum(items), FEWEST_DEFAULT_STEPS), MOST_DEFAULT_STEPS)


@jax.jit(static_argnums=0)
def searched(space: Space, vectors: Array) -> Array:
    """The signs or phases that a network sees, as real vectors."""
    return as_real(unit_modulus(space.phasors(jax.lax.stop_gradient(vectors)))).astype(jnp.float32)


def has_phasors(space: Space) -> bool:
    """Whether binding is an elementwise product of signs or phases."""
    return type(space).phasors is not Space.phasors


def is_graded(space: Space) -> bool:
    """Whether `space.phasors` drops the sizes of the elements."""
    return isinstance(space, MAPC | HLB | HRR)
