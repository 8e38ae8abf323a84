"""Sets: the bundle of their members. `space.add` and `space.subtract` change one."""

from collections.abc import Sequence

import jax
import numpy as np
from jaxtyping import Array, PyTree, Shaped

from jaxdr._batching import each
from jaxdr.vsa import cancellation, chance, elementwise, ragged
from jaxdr.vsa.cancellation import MAX_STEPS, Layout, Members, codebook_first
from jaxdr.vsa.kinds import Kind
from jaxdr.vsa.space import Space, Vectors


def encode(space: Space, members: Shaped[Array, "... members dim"] | Sequence[Vectors]) -> Vectors:
    """The set of these vectors. One that is given twice counts twice.

    Args:
        space: The space of the vectors.
        members: Shape (..., members, dim), or a list of sets of any sizes.

    Returns:
        Σ members, not normalized.

    Example:
        >>> encode(vsa.MAP(2), [[1, 1], [1, -1]]).tolist()
        [2, 0]
    """
    if ragged.is_list(members, 2):
        return ragged.bundle(space, ragged.Terms(_step), ragged.vectors(space, "members", members))
    return space.bundle(members)  # type: ignore[arg-type]


def query(space: Space, bundle: Vectors, items: Vectors, *, false_alarm: float = 1e-6) -> Members:
    """Ask every set about every item, each on its own. Chance follows from all the items.

    Args:
        space: The space of the vectors.
        bundle: Sets, of shape (..., dim).
        items: The vectors to ask about.
        false_alarm: The largest probability that something is found by chance.

    Returns:
        The `similarity` of each set and item, and whether the item is `found` there.

    Example:
        >>> space = vsa.MAP(256)
        >>> items = space.random(key, 8)
        >>> query(space, encode(space, items[:2]), items[:3]).found.tolist()
        [True, True, False]
    """
    bundle, items = elementwise.check_vectors(space, "bundle", bundle), space.check("items", items)
    similarity = space.similarity(bundle, items)
    rows = items if items.ndim == 2 else items.reshape(-1, items.shape[-1])
    bar = chance.of(
        space, 1, false_alarm, [not len(rows) or chance.looks_random(space, "items", rows)]
    )
    found = similarity >= bar.level
    return Members(
        similarity, found if bar.doubt is None else _confirm(space, bundle, rows, found, bar)
    )


@codebook_first("bundle")
def decode(
    space: Space,
    codebook: Shaped[Array, "items dim"],
    bundle: Vectors,
    *,
    max_steps: int = MAX_STEPS,
    false_alarm: float = 1e-6,
) -> Members:
    """Find all the members among a codebook, cancelling their interference.

    Args:
        space: The space of the vectors.
        codebook: The items, in rows.
        bundle: Shape (..., dim). A batch of rows is passed by name.
        max_steps: The most rounds of cancellation; 0 gives the plain readout.
        false_alarm: The largest probability that something is found by chance.

    Returns:
        Each item's `similarity`, and whether it is `found`, along a last axis.

    Example:
        >>> space = vsa.MAP(256)
        >>> items = space.random(key, 500)
        >>> bundle = encode(space, items[:30])
        >>> bool(query(space, bundle, items[:30]).found.all())
        False
        >>> decode(space, items, bundle).found.nonzero()[0].tolist() == list(range(30))
        True

    References:
        Kleyko et al. (2023), Efficient decoding of compositional structure in holistic
        representations.
    """
    members = cancellation.decode(
        space, _LAYOUT, np.zeros(1), space.check("bundle", bundle), codebook,
        exclusive=False, max_steps=max_steps, false_alarm=false_alarm,
    )  # fmt: skip
    return jax.tree.map(lambda x: x[..., 0, :], members)


@jax.jit(static_argnums=0)
def _confirm(
    space: Space, bundles: Vectors, items: Array, found: Array, bar: chance.Chance
) -> Array:
    def test() -> Array:
        rows, sets = chance.embed(space, items), bundles.reshape(-1, bundles.shape[-1])
        passes = Kind(space, rows[chance.sample(len(rows))]).judge(bar.surprise)
        passed = jax.lax.map(
            lambda bundle: each(lambda row: passes(bundle, row), rows),
            chance.embed(space, sets),
        )
        return found & passed.reshape(found.shape) & ~elementwise.misread(space, items)

    return chance.in_doubt(bar.doubt, test, found)


def _step(space: Space, _: None, window: int) -> ragged.Step:
    return lambda members, position, left: space._linear(members[0])


def _write(space: Space, _: PyTree, vectors: Vectors) -> Vectors:
    return vectors[0]


def _read(space: Space, _: PyTree, bundle: Vectors) -> Vectors:
    return bundle[None]


_LAYOUT = Layout(_write, _read)
