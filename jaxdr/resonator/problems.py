"""Factorization problems with known answers."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from jaxdr.core import InputError, checks, printing
from jaxdr.resonator import arguments
from jaxdr.resonator.arguments import Codebooks
from jaxdr.vsa.space import Space, Vectors, mark_drawn


@printing.readable()
class Problems(NamedTuple):
    """Codebooks, queries made from them, and the indices that each query was made from."""

    codebooks: Codebooks
    queries: Vectors
    indices: Int[Array, "queries factors"]


def compose(space: Space, codebooks: Codebooks, indices: Int[Array, "... factors"]) -> Vectors:
    """Bind one item from each codebook: the inverse of `factorize`.

    Args:
        space: The space of the vectors.
        codebooks: As for `factorize`.
        indices: An item of each codebook, along the last axis.

    Returns:
        Shape (..., dim).

    Example:
        >>> compose(vsa.MAP(2), [[[1, 1], [1, -1]], [[-1, 1]]], [1, 0]).tolist()
        [-1, -1]
    """
    books, indices = arguments.codebooks(space, codebooks), checks.array("indices", indices)
    if indices.shape[-1:] != (len(books),) or indices.dtype.kind not in "iu":
        raise InputError(
            f"indices must be whole numbers of shape (..., {len(books)}), "
            f"not {indices.dtype} of shape {indices.shape}"
        )
    for f, items in enumerate(arguments.items(books)):
        checks.within(f"the index of factor {f}", indices[..., f], 0, items - 1)
    return space.bind(*(books[f][indices[..., f]] for f in range(len(books))))


def random_problems(
    key: PRNGKeyArray, space: Space, items: Sequence[int], queries: int, noise: float = 0.0
) -> Problems:
    """Draw codebooks, and queries that bind one random item of each.

    Args:
        key: Query i does not depend on the number of queries.
        space: The space of the vectors.
        items: The number of items in each codebook.
        queries: The number of queries.
        noise: The probability that an element of a query is flipped or negated, which leaves it a
            similarity of 1 - 2 noise.

    Returns:
        The `codebooks`, the `queries` and their true `indices`.

    Example:
        >>> random_problems(key, vsa.MAP(64), [5, 5, 5], 10).queries.shape
        (10, 64)
    """
    checks.within("noise", noise, 0, 1)
    sizes = tuple(checks.count("items", size) for size in items)
    count = checks.count("queries", queries)
    problems = _random_problems(checks.key(key), space, sizes, count, noise)
    for book in jax.tree.leaves(problems.codebooks):
        mark_drawn(space, book)
    return problems


@jax.jit(static_argnums=(1, 2, 3))
def _random_problems(
    key: PRNGKeyArray, space: Space, items: tuple[int, ...], queries: int, noise: float
) -> Problems:
    book_key, index_key, noise_key = jax.random.split(key, 3)
    rows = space.random(book_key, (len(items), max(items)))
    books = rows if len(set(items)) == 1 else [b[:n] for b, n in zip(rows, items, strict=True)]
    indices = jax.random.randint(index_key, (queries, len(items)), 0, jnp.array(items))
    return Problems(books, space.flip(noise_key, compose(space, books, indices), noise), indices)
