"""Modern Hopfield networks as layers."""

import math
import numbers
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from jaxdr.core import ArrayLike, InputError, Scalar, checks, driver
from jaxdr.core.arrays import floats
from jaxdr.layers.vectors import draw
from jaxdr.memory import states
from jaxdr.memory.retrieval import RETRIEVALS, Retrieval
from jaxdr.vsa.algebra import broadcast

type Rows = Float[ArrayLike, "... rows features"]
type Mask = Bool[ArrayLike, "..."] | None

# Unlike -inf, it leaves a row that is all masked without NaN.
_MASKED = -1e30
# A loop copies what its gradient needs, so up to this many steps are written out.
_UNROLLED = 4


class _Patterns(NamedTuple):
    """Each head's keys or values, as operands of `einsum` with their subscripts."""

    axes: str
    arrays: tuple[Array, ...]


class HopfieldAssociation(nnx.Module):
    """Let queries retrieve from a set of stored patterns.

    Learned maps give each head its queries q, keys K and values V. With p = retrieval(β K q), each
    step but the last sets q = Kᵀ p. The heads' Vᵀ p, side by side, go through a last linear map.
    One step with softmax is a transformer's attention.

    Args:
        features: The length of a query.
        heads: The number of networks that run side by side.
        head_dim: The length of each one's patterns; by default `features` / `heads`.
        stored_features: The length of a stored pattern; by default that of a query.
        value_features: The length of a value, if values are given beside the stored patterns.
        out_features: The length of an output; by default that of a query.
        beta: The inverse temperature, for all heads or for each; by default 1 / √head_dim. A small
            one averages over patterns, and a large one retrieves single patterns.
        learn_beta: Whether each head learns its own.
        steps: The number of updates.
        retrieval: "softmax", the sparse "entmax" or "sparsemax", or a function of the scores.
        dropout: The share of the last weights that training drops. `eval()` turns it off.
        layer_norm: Whether queries and stored patterns are standardized before they are mapped.
        project: False leaves out all maps and norms, so that patterns are retrieved as they are.
        rngs: Draws the weights.

    Example:
        >>> plain = HopfieldAssociation(2, beta=9.0, retrieval="sparsemax", project=False)
        >>> plain([[0.2, 0.7]], jnp.eye(2)).tolist()
        [[0.0, 1.0]]

    References:
        Ramsauer et al. (2021), Hopfield networks is all you need.
    """

    def __init__(
        self,
        features: int,
        *,
        heads: int = 1,
        head_dim: int | None = None,
        stored_features: int | None = None,
        value_features: int | None = None,
        out_features: int | None = None,
        beta: Scalar | ArrayLike | None = None,
        learn_beta: bool = False,
        steps: int = 1,
        retrieval: Retrieval | str = "softmax",
        dropout: float = 0.0,
        layer_norm: bool = True,
        project: bool = True,
        rngs: nnx.Rngs | None = None,
    ) -> None:
        self.features, self.heads = checks.count("features", features), checks.count("heads", heads)
        self.stored_features = _size("stored_features", stored_features, features)
        self.value_features = _size("value_features", value_features, self.stored_features)
        self.steps, self.retrieval = checks.count("steps", steps), RETRIEVALS.resolve(retrieval)
        if not project and (head_dim or out_features or self.stored_features != features):
            raise InputError("head_dim, stored_features and out_features need project=True")
        if head_dim is None and (features % heads or (not project and self.value_features % heads)):
            raise InputError(f"{heads} heads do not divide the features evenly; give head_dim")
        head_dim = _size("head_dim", head_dim, features // heads)
        beta = head_dim**-0.5 if beta is None else checks.within("beta", beta, 1e-30, 1e20)
        logs = jnp.log(jnp.asarray(checks.one_or_each("beta", beta, heads)))
        self.log_beta = (nnx.Param if learn_beta else nnx.Variable)(logs)

        dropout = checks.within("dropout", dropout, 0, 1)
        self.dropout = nnx.Dropout(dropout, rngs=nnx.Rngs(draw(rngs))) if dropout else _same
        rngs = nnx.Rngs(draw(rngs)) if project else None
        width, outputs = heads * head_dim, _size("out_features", out_features, features)

        def linear(inputs: int, outputs: int = width, bias: bool = False) -> Any:
            return _same if rngs is None else nnx.Linear(inputs, outputs, use_bias=bias, rngs=rngs)

        self.norm = _standardized if project and layer_norm else _same
        self.query, self.key = linear(features, bias=True), linear(self.stored_features)
        self.value, self.out = linear(self.value_features), linear(width, outputs, bias=True)

    @property
    def beta(self) -> Float[Array, " heads"]:
        """The inverse temperature of each head."""
        return jnp.exp(self.log_beta[...])

    def __call__(
        self,
        queries: Rows,
        stored: Rows | None = None,
        values: Rows | None = None,
        *,
        mask: Mask = None,
        pairs: Mask = None,
    ) -> Float[Array, "... queries out_features"]:
        """What each query retrieves. Leading axes broadcast.

        Args:
            queries: Shape (..., queries, features).
            stored: Shape (..., patterns, stored_features); by default the queries themselves.
            values: What each pattern gives; by default itself.
            mask: Shape (..., patterns): false for padding, which may hold anything.
            pairs: Shape (..., queries, patterns): true where a query may see a pattern. A query
                that sees none retrieves zeros.
        """
        weights, stored = self._retrieve(queries, stored, mask, pairs)
        if values is not None:
            values = _rows("values", values, self.value_features, mask, stored.shape[-2])
        elif self.value_features != self.stored_features:
            raise InputError("a layer with value_features needs values")
        mapped = self._mapped(self.value, stored if values is None else values, weights.shape[-2])
        mixed = _mix(self.dropout(weights), mapped).swapaxes(-2, -3)
        return self.out(jax.lax.collapse(mixed, mixed.ndim - 2))

    def attention(
        self, queries: Rows, stored: Rows | None = None, *, mask: Mask = None, pairs: Mask = None
    ) -> Float[Array, "... heads queries patterns"]:
        """The weights p of the last step."""
        return self._retrieve(queries, stored, mask, pairs)[0]

    def _retrieve(self, queries: Rows, stored: Any, mask: Mask, pairs: Mask) -> tuple[Array, Array]:
        """The weights, and the stored patterns once they are normalized."""
        queries = _rows("queries", queries, self.features, mask if stored is None else None)
        stored = _rows("stored", queries if stored is None else stored, self.stored_features, mask)
        broadcast(queries.shape[:-2], stored.shape[:-2])
        allowed = _allowed(mask, pairs, queries.shape[-2], stored.shape[-2])
        stored = self.norm(stored)
        keys = self._mapped(self.key, stored, queries.shape[-2] * (2 * self.steps - 1))

        def weigh(state: Array) -> Array:
            scores = jnp.einsum(
                f"...hqd,{keys.axes}->...hqp", self.beta[:, None, None] * state, *keys.arrays
            )
            if allowed is None:
                return self.retrieval(scores)
            return jnp.where(allowed, self.retrieval(jnp.where(allowed, scores, _MASKED)), 0)

        weights = weigh(self._split(self.query(self.norm(queries))))
        if self.steps > _UNROLLED:
            return driver.repeat(lambda p, _: weigh(_mix(p, keys)), weights, self.steps - 1), stored
        for _ in range(self.steps - 1):
            weights = weigh(_mix(weights, keys))
        return weights, stored

    def _mapped(self, linear: Any, rows: Array, uses: int) -> _Patterns:
        """For a few uses, as in pooling, it is cheaper to map those than all the rows."""
        if linear is _same or 2 * uses * self.heads > linear.out_features:
            return _Patterns("...hpd", (self._split(linear(rows)),))
        return _Patterns("...pf,hfd", (rows, self._split(linear.kernel[...])))

    def _split(self, rows: Array) -> Float[Array, "... heads rows head_dim"]:
        shape = *rows.shape[:-1], self.heads, rows.shape[-1] // self.heads
        return rows.reshape(shape).swapaxes(-2, -3)


class HopfieldPooling(nnx.Module):
    """Sum up a set of any size by what learned queries retrieve from it.

    Args:
        features: The length of a member of the set.
        queries: The number of learned queries. Their outputs lie side by side.
        rngs: Draws the weights.
        **options: Those of `HopfieldAssociation`.

    Example:
        >>> pool = HopfieldPooling(8, heads=2, rngs=nnx.Rngs(0))
        >>> pool(jnp.ones((5, 16, 8)), mask=jnp.arange(16) < 10).shape
        (5, 8)
    """

    def __init__(self, features: int, queries: int = 1, *, rngs: nnx.Rngs, **options: Any) -> None:
        self.association = HopfieldAssociation(features, rngs=rngs, **options)
        self.queries = nnx.Param(_start("queries", queries, features, rngs))

    def __call__(self, members: Rows, *, mask: Mask = None) -> Float[Array, "... outputs"]:
        """The summary of each set of shape (members, features). `mask` is false for padding."""
        each = self.association(self.queries[...], members, mask=mask)
        return jax.lax.collapse(each, each.ndim - 2)

    def attention(self, members: Rows, *, mask: Mask = None) -> Float[Array, "... heads queries n"]:
        """The weight of each member."""
        return self.association.attention(self.queries[...], members, mask=mask)


class HopfieldLookup(nnx.Module):
    """Let each input retrieve from learned patterns, in place of a dense layer.

    Args:
        features: The length of an input.
        patterns: Their number, or the rows to start from, such as examples.
        values: The rows that they give at first, such as one-hot labels; by default random ones.
        learn: False keeps patterns and values as they are.
        rngs: Draws the weights.
        **options: Those of `HopfieldAssociation`.

    Example:
        >>> labels = HopfieldLookup(2, jnp.eye(2), [[3.0], [5.0]], beta=99.0, project=False)
        >>> labels([0.1, 0.9]).tolist()
        [5.0]
    """

    def __init__(
        self,
        features: int,
        patterns: int | ArrayLike,
        values: ArrayLike | None = None,
        *,
        learn: bool = True,
        rngs: nnx.Rngs | None = None,
        **options: Any,
    ) -> None:
        patterns = _start("patterns", patterns, options.get("stored_features") or features, rngs)
        if values is None:
            values = _start("values", len(patterns), features, rngs)
        values = floats(jnp.asarray(states.check_pairs(patterns, values)[1]))
        self.association = HopfieldAssociation(
            features, value_features=values.shape[1], rngs=rngs, **options
        )
        kind = nnx.Param if learn else nnx.Variable
        self.patterns, self.values = kind(patterns), kind(values)

    def __call__(
        self, inputs: Float[ArrayLike, "... features"], *, mask: Mask = None
    ) -> Float[Array, "... out_features"]:
        """What each input retrieves. `mask`, of shape (..., patterns), picks those that it sees."""
        batch, rows, pairs = self._flat(inputs, mask)
        found = self.association(rows, self.patterns[...], self.values[...], pairs=pairs)
        return found.reshape(*batch, found.shape[-1])

    def attention(
        self, inputs: Float[ArrayLike, "... features"], *, mask: Mask = None
    ) -> Float[Array, "... heads patterns"]:
        """The weight of each pattern."""
        batch, rows, pairs = self._flat(inputs, mask)
        weights = self.association.attention(rows, self.patterns[...], pairs=pairs).swapaxes(0, 1)
        return weights.reshape(*batch, *weights.shape[1:])

    def _flat(self, inputs: Any, mask: Any) -> tuple[tuple[int, ...], Array, Mask]:
        inputs = checks.vectors("inputs", inputs, self.association.features)
        batch, count = inputs.shape[:-1], self.patterns.shape[0]
        if mask is not None:
            mask = checks.mask("mask", mask, count)
            if broadcast(batch, mask.shape[:-1]) != batch:
                raise InputError(f"mask must have shape {(*batch, count)}, not {mask.shape}")
            mask = jnp.broadcast_to(mask, (*batch, count)).reshape(-1, count)
        return batch, inputs.reshape(math.prod(batch), inputs.shape[-1]), mask


def _mix(weights: Array, patterns: _Patterns) -> Array:
    return jnp.einsum(f"...hqp,{patterns.axes}->...hqd", weights, *patterns.arrays)


def _rows(name: str, x: Any, features: int, mask: Mask, count: int | None = None) -> Array:
    """Accept sets of rows, and clear their padding."""
    x = floats(jnp.asarray(states.check_cues(x, features, name)))
    if x.ndim < 2 or not x.shape[-2] or count not in (None, x.shape[-2]):
        raise InputError(f"{name} must have shape (..., {count or 'rows'}, {features}): {x.shape}")
    if mask is None:
        return x
    mask = checks.mask("mask", mask, x.shape[-2])
    broadcast(mask.shape, x.shape[:-1])
    return jnp.where(mask[..., None], x, 0)


def _allowed(mask: Any, pairs: Any, queries: int, patterns: int) -> Array | None:
    """Both masks as one, with axes for the heads and the queries."""
    if mask is not None:
        mask = checks.mask("mask", mask, patterns)[..., None, None, :]
    if pairs is None:
        return mask
    pairs = checks.mask("pairs", pairs, patterns)
    if pairs.shape[-2:] != (queries, patterns):
        raise InputError(f"pairs must have shape (..., {queries}, {patterns}), not {pairs.shape}")
    return pairs[..., None, :, :] & (True if mask is None else mask)


def _start(name: str, rows: Any, features: int, rngs: nnx.Rngs | None) -> Array:
    """The given rows, or so many Gaussian ones."""
    if isinstance(rows, numbers.Number):
        return jax.random.normal(draw(rngs), (checks.count(name, rows), features))
    return _rows(name, states.check_patterns(rows, name), features, None)


def _size(name: str, value: int | None, default: int) -> int:
    return checks.count(name, default if value is None else value)


def _standardized(x: Array) -> Array:
    """Layer normalization. The map that follows can learn any scale."""
    return jax.nn.standardize(x, epsilon=1e-6, algorithm="stable")  # type: ignore[call-arg]


def _same(x: Array) -> Array:
    return x
