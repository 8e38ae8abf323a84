"""Sequences and stacks: the bundle of item i permuted i times. Position 0 is a stack's top."""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int, Shaped

from jaxdr._batching import compiled
from jaxdr.core import InputError, checks
from jaxdr.vsa import cancellation, ragged
from jaxdr.vsa.cancellation import MAX_STEPS, Layout, codebook_first
from jaxdr.vsa.indexing import indices_below, take
from jaxdr.vsa.nearest import Match, cleanup
from jaxdr.vsa.space import Space, Vectors


def encode(space: Space, items: Shaped[Array, "... length dim"] | Sequence[Vectors]) -> Vectors:
    """The sequence of these vectors.

    Args:
        space: The space of the vectors.
        items: Shape (..., length, dim), or a list of sequences of any lengths.

    Returns:
        Σ permute(item i, i), not normalized.

    Example:
        >>> encode(vsa.MAP(3), [[1, 1, 1], [1, -1, -1]]).tolist()
        [0, 2, 0]
    """
    if ragged.is_list(items, 2):
        examples = ragged.vectors(space, "items", items)
        _check_length(space, max(map(len, examples.parts)))
        return ragged.bundle(space, ragged.Terms(_step), examples)
    items = space.check_stack("items", items)
    _check_length(space, items.shape[-2])
    return _encode(items, space=space)


def query(space: Space, sequence: Vectors, position: int | Array) -> Vectors:
    """A noisy copy of the item at a position.

    Args:
        space: The space of the vectors.
        sequence: Shape (..., dim).
        position: From 0.

    Returns:
        permute(sequence, -position): the item, plus crosstalk from the others.

    Example:
        >>> space = vsa.MAP(256)
        >>> items = space.random(key, 8)
        >>> int(vsa.cleanup(space, items, query(space, encode(space, items[:3]), 2)).index)
        2
    """
    return space.permute(sequence, -_position(space, position))


def replace(space: Space, sequence: Vectors, position: int, old: Vectors, new: Vectors) -> Vectors:
    """Change one item of a sequence that is not normalized."""
    return space.add(sequence, space.permute(space.subtract(new, old), _position(space, position)))


def concatenate(space: Space, first: Vectors, length: int | Array, second: Vectors) -> Vectors:
    """Put a sequence, or a single item, after a first sequence of `length` items."""
    return space.add(first, space.permute(second, _position(space, length)))


def push(space: Space, stack: Vectors, item: Vectors) -> Vectors:
    """Put an item at position 0. The empty stack is `space.zero()`."""
    return concatenate(space, item, 1, stack)


@codebook_first("stack")
def pop(
    space: Space, codebook: Shaped[Array, "items dim"], stack: Vectors, *, false_alarm: float = 1e-6
) -> tuple[Match, Vectors]:
    """The top item of a stack that is not normalized, and the rest of it.

    Where no item is found, the stack stays as it is.
    """
    top = cleanup(space, codebook, stack, false_alarm=false_alarm)
    rest = space.permute(space.subtract(stack, take(space, codebook, top.index)), -1)
    return top, jnp.where(top.found[..., None], rest, space.check("stack", stack))


@codebook_first("sequence")
def decode(
    space: Space,
    codebook: Shaped[Array, "items dim"],
    sequence: Vectors,
    length: int,
    *,
    max_steps: int = MAX_STEPS,
    false_alarm: float = 1e-6,
) -> Match:
    """Find the first `length` items, cancelling interference. Past the end none is found.

    Args:
        space: The space of the vectors.
        codebook: The items, in rows.
        sequence: Shape (..., dim). A batch of rows is passed by name.
        length: The number of positions to read.
        max_steps: The most rounds of cancellation; 0 gives the plain readout.
        false_alarm: The largest probability that something is found by chance.

    Returns:
        A `Match` with a last axis for the positions.

    Example:
        >>> space = vsa.MAP(256)
        >>> letters = space.random(key, 26)
        >>> text = jax.random.randint(jax.random.key(1), 50, 0, 26)
        >>> bool((decode(space, letters, encode(space, letters[text]), 50).index == text).all())
        True
    """
    positions = np.arange(_check_length(space, checks.count("length", length)), dtype=np.int32)
    return cancellation.decode(
        space, _LAYOUT, positions, space.check("sequence", sequence), codebook,
        exclusive=True, max_steps=max_steps, false_alarm=false_alarm,
    )  # fmt: skip


def _check_length(space: Space, length: int) -> int:
    if length > (period := space.dim // space.block):
        raise InputError(
            f"a sequence of {length} items is too long for {space}: "
            f"its permutation repeats after {period}"
        )
    return length


def _position(space: Space, position: int | Array) -> Array:
    return indices_below("position", position, space.dim // space.block).astype(np.int32)


@compiled
def _encode(items: Vectors, *, space: Space) -> Vectors:
    """Add up shifted slices, which vectorize where rotations do not."""
    *batch, length, dim = items.shape
    if not length:
        return space.bundle(items)
    reach = length * space.block

    def shifted_sum(rows: Vectors) -> Vectors:
        def term(i: Array) -> Vectors:
            corner = [0] * len(batch) + [i, reach - i * space.block]
            size = (*batch, 1, rows.shape[-1] - reach)
            return jax.lax.dynamic_slice(rows, corner, size, allow_negative_indices=False)[
                ..., 0, :
            ]

        return space._bundle_terms(term, length)

    seam = jnp.concatenate([items[..., dim - reach :], items[..., :reach]], -1)
    return jnp.concatenate([shifted_sum(seam), shifted_sum(items)], -1)


def _step(space: Space, _: None, window: int) -> ragged.Step:
    return lambda items, position, left: space._linear(space._permute(items[0], position))


def _write(space: Space, positions: Int[Array, " length"], items: Vectors) -> Vectors:
    return _encode(items, space=space)


def _read(space: Space, positions: Int[Array, " length"], sequence: Vectors) -> Vectors:
    twice, dim = jnp.tile(sequence, 2), len(sequence)
    return jax.lax.map(
        lambda i: jax.lax.dynamic_slice(twice, [i * space.block], [dim]), positions, batch_size=8
    )


_LAYOUT = Layout(_write, _read)
