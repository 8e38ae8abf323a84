"""Key-value records: the bundle of `bind(value, key)` over the fields."""

from collections.abc import Sequence

from jaxtyping import Array, Shaped

from jaxdr._batching import compiled
from jaxdr.core.arrays import row
from jaxdr.vsa import cancellation
from jaxdr.vsa.algebra import broadcast
from jaxdr.vsa.cancellation import MAX_STEPS, Layout, codebook_first
from jaxdr.vsa.nearest import Match
from jaxdr.vsa.space import Space, Vectors

__all__ = ["decode", "encode", "query", "replace"]


def encode(
    space: Space, keys: Shaped[Array, "... fields dim"], values: Shaped[Array, "... fields dim"]
) -> Vectors:
    """The record in which each key holds its value. Leading axes broadcast.

    Args:
        space: The space of the vectors.
        keys: A vector for each field.
        values: What each field holds.

    Returns:
        Σ bind(value, key), not normalized.

    Example:
        >>> encode(vsa.MAP(2), [[1, -1], [1, 1]], [[1, 1], [1, 1]]).tolist()
        [2, 0]
    """
    keys, values = space.check_stack("keys", keys), space.check_stack("values", values)
    return _encode(keys, values, space=space)


def query(space: Space, record: Vectors, key: Vectors) -> Vectors:
    """A noisy copy of the key's value, for `cleanup` or, if it is a structure, another query.

    Args:
        space: The space of the vectors.
        record: Shape (..., dim).
        key: The field to read.

    Returns:
        unbind(record, key): the value, plus crosstalk from the other fields.

    Example:
        >>> space = vsa.MAP(256)
        >>> items = space.random(key, 8)
        >>> record = encode(space, items[:2], items[2:4])
        >>> int(vsa.cleanup(space, items, query(space, record, items[1])).index)
        3
    """
    return space.unbind(record, key)


def replace(space: Space, record: Vectors, key: Vectors, old: Vectors, new: Vectors) -> Vectors:
    """Change the value of one key in a record that is not normalized."""
    return space.add(record, space.bind(space.subtract(new, old), key))


@codebook_first("record")
def decode(
    space: Space,
    keys: Shaped[Array, "fields dim"],
    codebook: Shaped[Array, "items dim"],
    record: Vectors,
    *,
    max_steps: int = MAX_STEPS,
    false_alarm: float = 1e-6,
) -> Match:
    """Find the value of every key, cancelling interference. An unused key is not found.

    Where binding commutes, a field whose value is itself among `keys` reads both ways, and may
    then be found under neither.

    Args:
        space: The space of the vectors.
        keys: The fields to read.
        codebook: The possible values.
        record: Shape (..., dim). A batch of rows is passed by name.
        max_steps: The most rounds of cancellation; 0 gives the plain readout.
        false_alarm: The largest probability that something is found by chance.

    Returns:
        A `Match` with a last axis for the keys.

    Example:
        >>> space = vsa.MAP(256)
        >>> keys, values = space.random(key, (2, 4))
        >>> match = decode(space, keys, values, encode(space, keys[:3], values[1:]))
        >>> match.index[:3].tolist(), match.found.tolist()
        ([1, 2, 3], [True, True, True, False])
    """
    keys = space.check_codebook("keys", keys)
    return cancellation.decode(
        space, LAYOUT, (keys,), space.check("record", record), codebook,
        exclusive=True, max_steps=max_steps, false_alarm=false_alarm, keys={"keys": keys},
    )  # fmt: skip


@compiled
def _encode(keys: Vectors, values: Vectors, *, space: Space) -> Vectors:
    fields = broadcast(keys.shape[:-1], values.shape[:-1])[-1]
    if fields and space.has_signs:
        return space._bundle_terms(lambda i: space.bind(row(values, i), row(keys, i)), fields)
    return _write(space, (keys,), values)


def _write(space: Space, keys: Sequence[Vectors], values: Vectors) -> Vectors:
    return space.bundle(space.bind(values, *keys))


def _read(space: Space, keys: Sequence[Vectors], record: Vectors) -> Vectors:
    return space.unbind(record, *keys)


# A slot is named by one key or several, which are bound to the value in turn.
LAYOUT = Layout(_write, _read)
