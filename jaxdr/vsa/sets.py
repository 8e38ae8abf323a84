"""Sets: the bundle of their members. `space.add` and `space.subtract` change one."""

import jax
import numpy as np
from jaxtyping import Array, PyTree, Shaped

from jaxdr.vsa import alphabets, cancellation, chance
from jaxdr.vsa.cancellation import MAX_STEPS, Layout, Members
from jaxdr.vsa.kinds import Kind
from jaxdr.vsa.space import Space, Vectors


def encode(space: Space, members: Shaped[Array, "... members dim"]) -> Vectors:
    """The set of these vectors. One that is given twice counts twice."""
    return space.bundle(members)


def query(space: Space, bundle: Vectors, items: Vectors, *, false_alarm: float = 1e-6) -> Members:
    """Ask every set about every item, each on its own. Chance follows from all the items."""
    bundle, items = alphabets.check(space, "bundle", bundle), space.check("items", items)
    similarity = space.similarity(bundle, items)
    rows = items if items.ndim == 2 else items.reshape(-1, items.shape[-1])
    bar = chance.of(
        space, 1, false_alarm, [not len(rows) or chance.looks_random(space, "items", rows)]
    )
    found = similarity >= bar.level
    return Members(
        similarity, found if bar.doubt is None else _confirm(space, bundle, rows, found, bar)
    )


def decode(
    space: Space,
    bundle: Vectors,
    codebook: Shaped[Array, "items dim"],
    *,
    max_steps: int = MAX_STEPS,
    false_alarm: float = 1e-6,
) -> Members:
    """Find all the members among a codebook, cancelling their interference.

    Example:
        >>> from jaxdr import vsa
        >>> space = vsa.MAP(256)
        >>> items = space.random(jax.random.key(0), 500)
        >>> bundle = encode(space, items[:30])
        >>> bool(query(space, bundle, items[:30]).found.all())
        False
        >>> decode(space, bundle, items).found.nonzero()[0].tolist() == list(range(30))
        True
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
            lambda bundle: chance.each(lambda row: passes(bundle, row), rows),
            chance.embed(space, sets),
        )
        return found & passed.reshape(found.shape) & ~alphabets.misread(space, items)

    return chance.in_doubt(bar.doubt, test, found)


def _write(space: Space, _: PyTree, vectors: Vectors) -> Vectors:
    return vectors[0]


def _read(space: Space, _: PyTree, bundle: Vectors) -> Vectors:
    return bundle[None]


_LAYOUT = Layout(_write, _read)
