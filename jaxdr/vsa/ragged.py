"""Bundles of examples of unequal size, given as a list, from one compiled program.

The examples are laid end to end in blocks of one shape, with the start and the number of terms of
each. Loops run for those traced numbers, so nothing is sorted and no padding is computed. An
example that overfills a block is added up from pieces.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, PyTree

from jaxdr._batching import compiled, each, is_traced, lanes, spread
from jaxdr._kernels.sums import widen
from jaxdr.core import InputError, checks
from jaxdr.core.arrays import spoil
from jaxdr.vsa.algebra import Algebra, same_length
from jaxdr.vsa.indexing import indices_below, take
from jaxdr.vsa.space import Space, Vectors
from jaxdr.vsa.tensor import TensorProduct

# `(rows, position, left)` gives the sum of the next terms, in the space's linear form. The rows
# begin at that position of an example, of whose terms so many are left. A step that works on
# words may give the sum folded and padded, since cutting it there would not vectorize.
type Step = Callable[[Array, Array, Array], Vectors]

_FEW_ROWS = 256
_ALIGNMENT = 64  # JAX takes memory over without a copy only from such an address.


class Terms(NamedTuple):
    """What is bundled.

    Attributes:
        make: `(space, shared, window)` gives the `Step`.
        window: The rows of an example that one term reads.
        factors: The vectors that one term binds.
        stride: The terms of one step.
    """

    make: Callable[[Space, PyTree, int], Step]
    window: int = 1
    factors: int = 1
    stride: int = 1


class Examples(NamedTuple):
    """Arrays that differ only in their first axis.

    Attributes:
        parts: One for each example.
        row: The shape of one row, and the type that holds those of all examples.
        check: Accepts some rows.
        bound: If the rows hold indices, these must stay below it.
    """

    parts: list[Any]
    row: jax.ShapeDtypeStruct
    check: Callable[[Any], Any]
    bound: int | None = None


def is_list(x: Any, rank: int) -> bool:
    """Whether `x` lists examples of so many axes. Traced ones of one shape are better stacked."""
    if not isinstance(x, list | tuple) or not x:
        return False
    first = next((part for part in x if not _is_empty_list(part)), None)
    if first is not None and _rank(first) != rank:
        return False
    return all(map(checks.is_concrete, x)) or len({np.shape(part) for part in x}) > 1


def indices(name: str, examples: Any, bound: int, row: tuple[int, ...] = ()) -> Examples:
    """Accept examples whose rows have this shape, and hold whole numbers below `bound`."""
    parts = [x if type(x) is np.ndarray else checks.array(name, x) for x in examples]
    for i, part in enumerate(parts):
        if part.shape != (0,) and (not part.ndim or part.shape[1:] != row):
            wanted = f"(length, {row[0]})" if row else "(length,)"
            raise InputError(f"{name}[{i}] must have shape {wanted}, not {part.shape}")
        if part.size and part.dtype.kind not in "iu":
            raise InputError(f"{name}[{i}] must be whole numbers, not {part.dtype}")
    check = functools.partial(indices_below, name, count=bound)
    return Examples(parts, jax.ShapeDtypeStruct(row, np.int32), check, bound)


def vectors(space: Space, name: str, examples: Any) -> Examples:
    """Accept examples of shape (length, dim)."""
    parts, forms = [], set()
    for i, example in enumerate(examples):
        if _is_empty_list(example):
            parts.append(np.zeros(0))
            continue
        # Only the form is kept: narrowed copies of all the examples could fill the memory.
        checked = space.check_stack(f"{name}[{i}]", example)
        if checked.ndim != 2:
            raise InputError(f"{name}[{i}] must have 2 axes, not shape {checked.shape}")
        parts.append(checks.array(name, example))
        if len(checked):
            forms.add(jax.ShapeDtypeStruct(checked.shape[1:], checked.dtype))
    row = next(iter(forms)) if forms else jax.eval_shape(lambda: space.random(jax.random.key(0)))
    same_length(row, *forms)
    row = jax.ShapeDtypeStruct(row.shape, jnp.result_type(row.dtype, *(x.dtype for x in forms)))
    return Examples(parts, row, functools.partial(space.check, name))


def protected(space: Space, codebook: Vectors, times: int) -> Callable[[Array], Vectors]:
    """Look up `protect(codebook, times)`. Each block would protect a long codebook anew."""
    if len(codebook) > _FEW_ROWS:
        return lambda i: space.protect(take(space, codebook, i), times)
    return functools.partial(take, space, space.protect(codebook, times))


def bundle(space: Space, terms: Terms, examples: Examples, shared: PyTree = None) -> Vectors:
    """For each example, the bundle of its terms. `shared` goes to `terms.make`."""
    lengths = np.fromiter(map(len, examples.parts), np.int64, len(examples.parts))
    counts = (lengths - terms.window + 1).clip(0)
    # These are the counts beyond which `widen` changes its mind.
    most = next(most for most in (2**16, 2**24, 2**63) if counts.max() <= most)
    static = {"space": space, "terms": terms, "most": most}
    if is_traced():
        return _traced(examples, lengths, counts, shared, static)
    width = space.dim**terms.factors if isinstance(space, TensorProduct) else space.dim
    at_once = int(np.clip(lanes(2**18, 2**24) // width, 1, lanes(256, 1024)))
    capacity = min(lanes(2**21, 2**25) // int(np.prod(examples.row.shape)), lanes(2**13, 2**18))
    capacity = max(capacity, 2 * terms.window)
    cut = functools.partial(_blocks, examples, lengths, terms, at_once, capacity)
    results = np.empty(0)

    def encode(run: Callable[[tuple], tuple[Array, Array]], group: slice) -> None:
        nonlocal results
        outputs = map(run, cut(group))
        bundles, total = map(np.asarray, next(outputs))
        if lengths[group.start] > capacity:
            bundles = _finish(space, sum((np.asarray(x) for _, x in outputs), total))[None]
        if not results.size:
            results = _aligned((len(lengths), bundles.shape[-1]), bundles.dtype)
        results[group] = bundles[: group.stop - group.start]

    groups = [*_groups(lengths, at_once, capacity)]
    spread(_block, encode, groups, jax.device_put(shared), static, work=int(counts.sum()) * width)
    return jax.device_put(results)


def _is_empty_list(x: Any) -> bool:
    return isinstance(x, list | tuple) and not x


def _rank(x: Any) -> int:
    if isinstance(x, list | tuple):
        return 1 + (_rank(x[0]) if x else 0)
    return len(getattr(getattr(x, "_as_codebook", x), "shape", ()))


def _groups(lengths: np.ndarray, at_once: int, capacity: int) -> Iterator[slice]:
    """Neighbouring examples that fit in a block, or a single one that does not."""
    ends, first = lengths.cumsum(), 0
    while first < len(lengths):
        fit = np.searchsorted(ends, ends[first] - lengths[first] + capacity, "right")
        last = min(max(int(fit), first + 1), first + at_once)
        yield slice(first, last)
        first = last


def _blocks(
    examples: Examples, lengths: np.ndarray, terms: Terms, at_once: int, capacity: int, group: slice
) -> Iterator[tuple]:
    """The arguments of `_block` for a group: once, or for each piece of a long example."""
    parts, overlap = [np.asarray(x) for x in examples.parts[group]], terms.window - 1
    for position in range(0, max(lengths[group.start] - overlap, 1), capacity - overlap):
        sizes = np.zeros(at_once, np.int32)
        sizes[: len(parts)] = (lengths[group] - position).clip(0, capacity)
        rows = _aligned((capacity + terms.stride, *examples.row.shape), examples.row.dtype)
        rows[sizes.sum() :][: terms.window + terms.stride] = 0  # A last step may read this far.
        if filled := [x[position : position + capacity] for x in parts if len(x)]:
            wide = None if examples.bound is None else np.int64
            rows[: sizes.sum()] = examples.check(np.concatenate(filled, dtype=wide))
        starts = sizes.cumsum(dtype=np.int32) - sizes
        yield rows, starts, (sizes - overlap).clip(0), np.int32(position)


def _aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.empty(size + _ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % _ALIGNMENT :][:size].view(dtype).reshape(shape)


def _finish(space: Space, total: np.ndarray) -> np.ndarray:
    plain = type(space)._from_linear is Algebra._from_linear
    return total if plain else np.asarray(_from_linear(total, space=space))


def _traced(
    examples: Examples, lengths: np.ndarray, counts: np.ndarray, shared: PyTree, static: dict
) -> Vectors:
    """All examples as one block, with a static number of steps, which a gradient needs."""
    terms, row = static["terms"], examples.row
    parts = [examples.check(x).astype(row.dtype) for x in examples.parts if len(x)]
    parts.append(np.zeros((terms.window + terms.stride, *row.shape), row.dtype))
    concrete = all(map(checks.is_concrete, parts))
    rows, ends = (np if concrete else jnp).concatenate(parts), lengths.cumsum()
    block = rows, (ends - lengths).astype(np.int32), counts.astype(np.int32), np.int32(0)
    bundles, _ = _block(block, shared, steps=-(-int(counts.max()) // terms.stride), **static)
    if concrete or examples.bound is None:
        return bundles
    unknown = ((rows < 0) | (rows >= examples.bound)).reshape(len(rows), -1).any(-1)
    before = jnp.cumulative_sum(unknown, dtype=jnp.int32, include_initial=True)
    return spoil(bundles, before[ends] > before[ends - lengths])


@compiled
def _from_linear(total: Vectors, *, space: Space) -> Vectors:
    return space._from_linear(total)


@compiled
def _block(
    block: tuple, shared: PyTree, *, space: Space, terms: Terms, most: int, steps: int | None = None
) -> tuple[Vectors, Vectors]:
    """The bundles of a block's examples, and the first one in its linear form."""
    rows, starts, counts, position = block
    step = jax.jit(terms.make(space, shared, terms.window))  # So it is traced only once.

    def term(start: Array, done: Array, count: Array) -> Vectors:
        size = terms.window + terms.stride - 1
        own = lax.dynamic_slice_in_dim(rows, start + done, size, allow_negative_indices=False)
        return widen(step(own, position + done, count - done), most)

    def total(start: Array, count: Array) -> Vectors:
        def add(i: Array, total: Vectors) -> Vectors:
            done = i * terms.stride
            new = term(start, done, count)
            return total + (new if steps is None else jnp.where(done < count, new, 0))

        form = jax.eval_shape(term, start, start, count)
        needed = lax.div(count + (terms.stride - 1), np.int32(terms.stride))
        zero = jnp.zeros(form.shape, form.dtype)
        sums = lax.fori_loop(np.int32(0), needed if steps is None else np.int32(steps), add, zero)
        return sums if sums.ndim == 1 else sums.ravel()[: space.dim]

    totals = each(total, starts, counts, at_once=lanes(1, 1024))
    return space._from_linear(totals), totals[0]
