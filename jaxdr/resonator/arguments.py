"""Checks and defaults that every way to factorize shares."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from jaxdr.core import checks
from jaxdr.core.errors import InputError
from jaxdr.resonator.method import Method
from jaxdr.resonator.names import resolve
from jaxdr.vsa import chance
from jaxdr.vsa.cosines import as_real
from jaxdr.vsa.fhrr import unit_modulus
from jaxdr.vsa.mapc import MAPC
from jaxdr.vsa.space import Space

Codebooks = Array | Sequence[Array]

MAX_FACTORS = 32
FEWEST_DEFAULT_STEPS = 1_000
MOST_DEFAULT_STEPS = 200_000


def codebooks(space: Space, books: Any) -> Codebooks:
    """Accept one array of shape (factors, items, dim), or a sequence of (items, dim) arrays."""
    if not isinstance(space, Space):
        raise InputError(f"space must be a space such as vsa.MAP(1024), not {type(space).__name__}")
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


def limits(
    space: Space, books: Codebooks, max_steps: int | Array | None, false_alarm: float
) -> tuple[Any, chance.Chance]:
    """The most sweeps, and what a guess has to beat to be found."""
    if max_steps is None:
        max_steps = default_max_steps(items(books))
    elif not isinstance(max_steps, jax.Array):
        max_steps = checks.count("max_steps", max_steps)
    stacks = [books] if isinstance(books, jax.Array) else books
    random = [chance.looks_random(space, "codebooks", stack, searched) for stack in stacks]
    return max_steps, chance.of(space, math.prod(items(books)), false_alarm, random)


def method(space: Space, books: Codebooks, given: Method | str | None) -> Method:
    """Accept a method or its name, if it can tell the items apart."""
    given = resolve(given)
    if isinstance(space, MAPC) and not given.checked:
        for book in [books] if isinstance(books, jax.Array) else books:
            values = np.asarray(book) if checks.is_concrete(book) else np.zeros((0, 0))
            if values.shape[-2] > 1 and (values.min((-2, -1)) >= 0).any():
                raise InputError(
                    f"{type(given).__name__} sees only the signs of MAPC items, and a codebook has "
                    "no negative element; leave out method, since the default uses their values"
                )
    return given


@jax.jit(static_argnums=0)
def searched(space: Space, vectors: Array) -> Array:
    """The signs or phases that a network sees, as real vectors."""
    return as_real(unit_modulus(space.phasors(jax.lax.stop_gradient(vectors)))).astype(jnp.float32)
