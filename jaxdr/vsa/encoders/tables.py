"""Rows of numbers as one vector each."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray, Shaped

from jaxdr._kernels.sums import cosine
from jaxdr.core import InputError, checks, dot, pytree, static
from jaxdr.core.arrays import floats, spoil
from jaxdr.vsa import records
from jaxdr.vsa.encoders.scales import Decoded, Levels, real_numbers, stepped
from jaxdr.vsa.indexing import take
from jaxdr.vsa.space import Space, Vectors

Rows = Float[Array, "... features"]


@pytree
class Projection:
    """A random projection: the bundle of one vector for each feature, weighted by its value.

    It keeps angles. `space.normalize` turns the result into signs, bits or phases.
    """

    basis: Shaped[Array, "features dim"]
    space: Space = static()

    def encode(self, rows: Rows) -> Vectors:
        """Project rows."""
        rows = real_numbers("rows", checks.vectors("rows", rows, len(self.basis)))
        return self.space.bundle(self.basis, rows)

    def decode(self, vectors: Vectors, *, false_alarm: float = 1e-6) -> Decoded:
        """The rows by least squares; of a normalized vector, only their direction is right."""
        space, features = self.space, len(self.basis)
        basis, vectors = (
            floats(space._coordinates(space._linear(jnp.asarray(x))))
            for x in (self.basis, space.check("vectors", vectors))
        )
        if features > basis.shape[-1]:
            raise InputError(f"{features} features cannot be read from {space.dim} dimensions")
        rows = dot(vectors, jnp.linalg.pinv(basis))
        # Least squares fits a share features / width of any vector, and more only by chance.
        similarity = cosine(dot(rows, basis), vectors, paired=True)
        level = (features / basis.shape[-1]) ** 0.5 + space.chance(1, false_alarm)
        return Decoded(rows, similarity, similarity >= level)


@pytree
class RecordEncoder:
    """A record with a key for each feature, whose value is the feature's level."""

    keys: Shaped[Array, "features dim"]
    levels: Levels

    @property
    def space(self) -> Space:
        """The space of the vectors."""
        return self.levels.space

    def encode(self, rows: Rows) -> Vectors:
        """The records, not normalized. Under `jit`, a row with a value out of range gives NaN."""
        levels, rows = self.levels._checked(checks.vectors("rows", rows, len(self.keys)))
        vectors = _encode(self.keys, levels, rows)
        if checks.is_concrete(rows):
            return vectors
        return stepped(rows, spoil(vectors, (levels.index(rows) < 0).any(-1)))

    def decode(self, vectors: Vectors, *, false_alarm: float = 1e-6) -> Decoded:
        """The value of every feature, with interference cancelled."""
        match = records.decode(
            self.space, self.keys, self.levels.vectors, record=vectors, false_alarm=false_alarm
        )
        return self.levels._decoded(match)


def projection(key: PRNGKeyArray, space: Space, features: int) -> Projection:
    """Draw a random projection of rows with so many features.

    Args:
        key: Draws the basis.
        space: The space of the vectors.
        features: The length of a row.

    Returns:
        An encoder that gives a row x the vector Σ x[i] basis[i].

    Example:
        >>> encoder = projection(key, vsa.MAP(256), 2)
        >>> [round(x, 3) for x in encoder.decode(encoder.encode([1.5, -2.0])).value.tolist()]
        [1.5, -2.0]
    """
    return Projection(space.random(key, checks.count("features", features)), space)


def record(key: PRNGKeyArray, levels: Levels, features: int) -> RecordEncoder:
    """Draw the keys for rows with so many features, each of which `levels` encodes.

    Args:
        key: Draws the keys.
        levels: Encodes one value.
        features: The length of a row.

    Returns:
        An encoder that gives a row x the vector Σ bind(level(x[i]), key[i]).

    Example:
        >>> table = record(key, vsa.encoders.levels(key, vsa.MAP(4096), 5), 2)
        >>> table.decode(table.encode([0.25, 1.0])).value.tolist()
        [0.25, 1.0]
    """
    # A key of its own, since the levels may have been drawn from this one.
    own = jax.random.fold_in(checks.key(key), 1)
    return RecordEncoder(levels.space.random(own, checks.count("features", features)), levels)


@jax.jit
def _encode(keys: Vectors, levels: Levels, rows: Rows) -> Vectors:
    space, places = levels.space, jnp.moveaxis(levels.index(rows), -1, 0)

    def field(i: Array) -> Vectors:
        return space.bind(take(space, levels.vectors, places[i]), keys[i])

    return space._bundle_terms(field, len(places))
