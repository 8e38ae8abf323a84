"""Learned vectors of a space: codebooks, roles and fractional powers."""

import numbers
from typing import Any

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int, Shaped

from jaxdr.core import ArrayLike, InputError, checks
from jaxdr.core.arrays import as_real, floats, from_planar
from jaxdr.vsa import MAP, MAPC, MAPI, TensorProduct, Vocabulary, encoders, take
from jaxdr.vsa.indexing import indices_below
from jaxdr.vsa.space import Space, Vectors, check_space

type Items = int | ArrayLike | Vocabulary
"""A number of vectors to draw, or the vectors to start from."""

# A sign flips once its parameter has moved this far: after 50 steps of Adam at its usual rate.
_INERTIA = 0.05


class Embedding(nnx.Module):
    """A codebook that is learned, and whose items are atomic vectors of the space at every step.

    The items are `space.normalize` of free parameters. Where that is a step function or a clip,
    the gradient passes straight through it. The layer is accepted wherever a codebook is.

    Args:
        space: The space of the vectors.
        items: Their number, or a codebook or vocabulary to start from.
        learn: False keeps the vectors as they are, with no parameters.
        rngs: Draws the vectors.

    Example:
        >>> words = Embedding(vsa.MAP(256), 10, rngs=nnx.Rngs(0))
        >>> vsa.cleanup(words.space, words, words([7, 2])).index.tolist()
        [7, 2]
    """

    def __init__(
        self, space: Space, items: Items, *, learn: bool = True, rngs: nnx.Rngs | None = None
    ) -> None:
        check_space(space)
        self.space, self.learn = space, bool(learn)
        self.names = items.names if isinstance(items, Vocabulary) else None
        if isinstance(items, numbers.Number):
            items = space.random(draw(rngs), checks.count("items", items))
        table = jnp.asarray(space.check_codebook("items", items))
        if learn:
            # Optax would climb along a complex parameter, so the parts are kept side by side.
            linear = floats(space._linear(table))
            self.planar = space.is_complex or jnp.iscomplexobj(linear)
            table = as_real(linear + 0j if self.planar else linear)
            table *= _INERTIA if self._atoms._is_discrete else 1
        self.table = (nnx.Param if learn else nnx.Variable)(table)

    @property
    def count(self) -> int:
        """The number of items."""
        return self.table.shape[0]

    @property
    def vectors(self) -> Shaped[Array, "items dim"]:
        """The items."""
        return self._normalized(self.table[...])

    @property
    def codebook(self) -> Shaped[Array, "items dim"] | Vocabulary:
        """The items, as a vocabulary if they came from one."""
        return Vocabulary(self.space, self.names, self.vectors) if self.names else self.vectors

    def __call__(self, indices: Int[ArrayLike, "..."]) -> Vectors:
        """The vector of each index. Under `jit` one out of range gives NaN."""
        indices = indices_below("indices", indices, self.count)
        if indices.size >= self.count:
            return take(self.space, floats(self.vectors), indices)
        rows = self._normalized(self.table[...][indices])
        return jnp.where(((indices < 0) | (indices >= self.count))[..., None], jnp.nan, rows)

    def similarity(self, queries: Vectors) -> Float[Array, "... items"]:
        """The similarity of each query to each item. Over a temperature these serve as logits."""
        return self.space.similarity(queries, self.vectors)

    @property
    def _as_codebook(self) -> Array:
        return self.vectors

    @property
    def _atoms(self) -> Space:
        """The space whose `normalize` gives atomic vectors."""
        return MAP(self.space.dim) if isinstance(self.space, MAPI) else self.space

    def _normalized(self, rows: Array) -> Vectors:
        if not self.learn:
            return rows
        space = self._atoms
        bundles = space._from_linear(from_planar(rows) if self.planar else rows)
        flat = space._is_discrete or isinstance(space, MAPC)
        return space.normalize(bundles, straight_through=flat)


class RoleBinding(nnx.Module):
    """Bind each filler to a learned role and add them up: Σ bind(filler i, role i).

    Args:
        space: The space of the vectors. `TensorProduct` gives Smolensky's representation.
        roles: Their number, or the vectors to start from.
        learn: False keeps the roles as they are.
        rngs: Draws the roles.

    Attributes:
        roles: Their `Embedding`.

    Example:
        >>> space = vsa.FHRR(512)
        >>> pair, items = RoleBinding(space, 2, rngs=nnx.Rngs(0)), space.random(key, 5)
        >>> vsa.cleanup(space, items, pair.unbind(pair(items[3:]))).index.tolist()
        [3, 4]
    """

    def __init__(
        self, space: Space, roles: Items, *, learn: bool = True, rngs: nnx.Rngs | None = None
    ) -> None:
        if isinstance(space, TensorProduct) and isinstance(roles, numbers.Number):
            roles = TensorProduct(space.role_dim).random(draw(rngs), checks.count("roles", roles))
        self.roles = Embedding(space, roles, learn=learn, rngs=rngs)

    def __call__(
        self, fillers: Shaped[Array, "... roles dim"], mask: Bool[Array, "... roles"] | None = None
    ) -> Vectors:
        """The record of these fillers. Those where `mask` is false are left out."""
        space, count = self.roles.space, self.roles.count
        fillers = space.check_stack("fillers", fillers)
        if fillers.shape[-2] != count:
            raise InputError(f"there are {count} roles, but {fillers.shape[-2]} fillers")
        if mask is not None:
            mask = checks.mask("mask", mask, count)
            fillers = jnp.where(mask[..., None], fillers, 0)  # Padding may be NaN.
        return space.bundle(space.bind(fillers, self.roles.vectors), mask)

    def unbind(self, records: Vectors) -> Shaped[Array, "... roles dim"]:
        """A noisy copy of the filler of each role."""
        space = self.roles.space
        return space.unbind(space.check("records", records)[..., None, :], self.roles.vectors)


class PowerEncoding(nnx.Module):
    """Fractional power encoding, x → exp(i ω · x), that learns its bandwidths and frequencies.

    Binding two codes still adds their points.

    Args:
        space: FHRR or HRR.
        features: The length of a point, or examples of points in rows.
        kernel: The kernel to start from, or its name.
        bandwidth: Its first unit of distance, as in `vsa.encoders.fractional_power`.
        learn_frequencies: False keeps the kernel's shape, and learns only each feature's bandwidth.
        rngs: Draws the frequencies.

    Example:
        >>> place = PowerEncoding(vsa.HRR(256), 2, rngs=nnx.Rngs(0))
        >>> moved = place.encoder.space.bind(place([1.0, 2.0]), place([0.5, -3.0]))
        >>> [round(x, 2) for x in place.encoder.decode(moved, -5, 5).value.tolist()]
        [1.5, -1.0]
    """

    def __init__(
        self,
        space: Space,
        features: int | Float[ArrayLike, "examples features"],
        *,
        kernel: encoders.Kernel | str = "gaussian",
        bandwidth: ArrayLike | None = None,
        learn_frequencies: bool = True,
        rngs: nnx.Rngs,
    ) -> None:
        options: Any = {"features": features, "kernel": kernel, "bandwidth": bandwidth}
        first = encoders.fractional_power(draw(rngs), space, **options).frequencies
        # On this scale one learning rate suits features in any units.
        typical = jnp.median(jnp.abs(first), -1, keepdims=True)
        self.space, self.unit = space, nnx.Variable(typical)
        self.log_bandwidth = nnx.Param(jnp.zeros_like(typical))
        self.frequencies = (nnx.Param if learn_frequencies else nnx.Variable)(first / typical)

    @property
    def encoder(self) -> encoders.FractionalPower:
        """The encoder as it now is, which can also `decode`."""
        frequencies = self.frequencies[...] * (self.unit[...] * jnp.exp(-self.log_bandwidth[...]))
        if not self.space.is_complex:
            frequencies *= ~self.space._real_bins()  # type: ignore[attr-defined]
        return encoders.FractionalPower(frequencies, self.space, False)

    def __call__(self, points: Float[ArrayLike, "... features"]) -> Vectors:
        """The vector of each point."""
        return self.encoder.encode(points)  # type: ignore[arg-type]


def draw(rngs: Any) -> Array:
    """A key for parameters."""
    if not isinstance(rngs, nnx.Rngs):
        raise InputError(f"rngs must be like flax.nnx.Rngs(0), not {type(rngs).__name__}")
    return rngs.params()
