"""Patterns and cues: what they may hold.

Two-valued models compute on spins: +1, -1, and 0 for a unit whose value is not known.

Values that would be refused cannot be read under `jit`. There the checks give NaN in their place,
and whatever is recalled from them ends as NON_FINITE.
"""

import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int8, PRNGKeyArray, Shaped

from jaxdr.core import InputError, Scalar, checks, gradients
from jaxdr.core.errors import InputWarning

MAX_ENUMERATED = 20
# Above this rank for each unit, a projection mends next to nothing.
OVERFULL = 0.8
# In floats, since unsigned integers would wrap.
_TO_SIGNS = "2 * x - 1.0"
NO_GRADIENT = (
    "two-valued patterns and units have no gradient; use memory.continuous.graded with a matrix, "
    "memory.dense.softmax with a beta, or layers.HopfieldAssociation"
)

Spins = Int8[Array, "... units"]
Patterns = Shaped[Array, "patterns units"]


def mirrored(square: Array) -> Array:
    """The symmetric matrix with a zero diagonal that has this upper triangle."""
    upper = jnp.triu(square, 1)
    return upper + upper.T


def to_spins(values: Array, binary: bool) -> Spins:
    """Round to the nearer of a unit's two values; halfway between them is unknown."""
    middle = 0.5 if binary else 0
    return (values > middle).astype(jnp.int8) - (values < middle).astype(jnp.int8)


def from_spins(spins: Spins, binary: bool) -> Int8[Array, "... units"]:
    """Spins as they are, or as 0 and 1."""
    return (spins > 0).astype(jnp.int8) if binary else spins


def random_patterns(
    key: PRNGKeyArray, count: int, units: int, *, active: int | None = None, binary: bool = False
) -> Int8[Array, "patterns units"]:
    """Draw patterns of ±1, or of 0 and 1: coin flips, or exactly `active` units on in each.

    Args:
        key: Draws the patterns.
        count: Their number.
        units: Their length.
        active: The units that are on in each.
        binary: Whether they are 0 and 1.

    Returns:
        A row of int8 for each pattern.

    Example:
        >>> random_patterns(key, 2, 10, active=3, binary=True).sum(1).tolist()
        [3, 3]
    """
    shape = checks.count("count", count), checks.count("units", units)
    if active is None:
        on = jax.random.bernoulli(checks.key(key), shape=shape)
    else:
        first = jnp.arange(units) < checks.count("active", active, 0, units)
        on = jax.random.permutation(checks.key(key), jnp.tile(first, (count, 1)), 1, True)
    return from_spins(to_spins(on, True), binary)


def every_state(units: int) -> Int8[Array, "states units"]:
    """All states of 0 and 1, counting up in binary with the first unit as the highest bit."""
    if units > MAX_ENUMERATED:
        raise InputError(
            f"all states can be listed for {MAX_ENUMERATED} units at most, not {units}"
        )
    return (jnp.arange(2**units)[:, None] >> jnp.arange(units)[::-1] & 1).astype(jnp.int8)


def state_number(state: Array) -> Array:
    """The row of `every_state` that has the same units on."""
    return ((state > 0) << jnp.arange(state.shape[-1])[::-1]).sum(-1)


def flip(key: PRNGKeyArray, patterns: Array, share: Scalar, *, binary: bool = False) -> Array:
    """Flip the same share of the units of every pattern, at random places.

    Args:
        key: Draws the places.
        patterns: Any batch of ±1.
        share: From 0 to 1. `Space.flip` instead flips each element with a probability.
        binary: Whether the patterns are 0 and 1.

    Returns:
        Cues of the same shape.

    Example:
        >>> int((flip(key, jnp.ones(10), 0.3) < 0).sum())
        3
    """
    checks.within("share", share, 0, 1)
    patterns = checks.array("patterns", patterns)
    if patterns.dtype.kind == "u" and not binary:
        raise InputError(f"patterns are unsigned; pass binary=True, or {_TO_SIGNS}")
    valid = _two_valued("patterns", patterns, binary)
    # Integers have no NaN, so they get a value that no unit has.
    lost = jnp.nan if patterns.dtype.kind == "f" else -int(binary)
    if valid is not True and patterns.dtype.kind != "u":
        patterns = jnp.where(valid, patterns, lost)
    return _flip(checks.key(key), patterns, share, binary)


def check_patterns(patterns: Any, name: str = "patterns") -> Any:
    """Accept finite real rows, at least one."""
    patterns = checks.array(name, patterns)
    if patterns.ndim != 2 or not patterns.size:
        raise InputError(
            f"{name} must have shape (patterns, units), with at least one of each, "
            f"not {patterns.shape}; flatten each image into a row"
        )
    checks.finite(name, patterns)
    if isinstance(patterns, np.ndarray) and patterns.itemsize == 8 and patterns.dtype.kind != "c":
        rows = patterns.astype(float, copy=False)
        if 0 < np.ptp(rows, axis=0).max() < 1e-5 * np.abs(rows[0]).max():
            raise InputError(
                f"{name} differ too little for float32; subtract their mean from them and the cues"
            )
    return _real(name, patterns)


def check_two_valued(patterns: Any, binary: bool, name: str = "patterns") -> Any:
    """Accept rows of ±1, or if `binary` of 0 and 1."""
    patterns = check_patterns(patterns, name)
    gradients.refuse_at_once(NO_GRADIENT, patterns)
    return or_nan(patterns, _two_valued(name, patterns, binary))


def check_graded(patterns: Any, low: int) -> Any:
    """Accept rows of values from `low`, which is -1 or 0, to 1."""
    patterns = check_alphabet("patterns", check_patterns(patterns), binary=not low)
    valid = (patterns.min() >= low) & (patterns.max() <= 1)
    if checks.is_concrete(valid) and not valid:
        least, most = float(patterns.min()), float(patterns.max())
        raise InputError(
            f"patterns must lie from {low} to 1, the range of the units, not from {least:g} to "
            f"{most:g}; pass np.interp(x, [{least!r}, {most!r}], [{low}, 1])"
        )
    return or_nan(patterns, valid)


def check_pairs(inputs: Any, targets: Any) -> tuple[Any, Any]:
    """Accept an input for each target. Without targets, each input is its own."""
    inputs = check_patterns(inputs, "inputs")
    targets = inputs if targets is None else check_patterns(targets, "targets")
    if len(inputs) != len(targets):
        raise InputError(f"there are {len(inputs)} inputs but {len(targets)} targets")
    return inputs, targets


def check_two_valued_pairs(inputs: Any, targets: Any, binary: bool) -> tuple[Any, Any]:
    """Accept pairs of patterns of ±1, or if `binary` of 0 and 1."""
    inputs, targets = check_pairs(inputs, targets)
    gradients.refuse_at_once(NO_GRADIENT, (inputs, targets))
    valid = _two_valued("inputs", inputs, binary) & _two_valued("targets", targets, binary)
    return or_nan(inputs, valid), or_nan(targets, valid)


def per_unit(name: str, values: Any, units: int) -> Float[Array, " units"]:
    """Accept one finite number, or one for each unit."""
    checks.finite(name, values := checks.one_or_each(name, values, units))
    return jnp.asarray(values, jnp.float32)


def check_cues(cues: Any, units: int, name: str = "cues") -> Any:
    """Accept any batch of real vectors."""
    return _real(name, checks.vectors(name, cues, units))


def check_alphabet(name: str, values: Any, binary: bool, fix: str = "") -> Any:
    """Refuse a batch of 0 and 1 for units of ±1, and the reverse."""
    if values.dtype == bool and not binary:
        raise InputError(f"{name} are boolean, but the units are -1 and +1; pass {_TO_SIGNS}")
    if values.dtype == bool or not values.size:
        return values
    least: Any
    most: Any
    if checks.is_concrete(values):
        least, most = (float(f.reduce(np.asarray(values), None)) for f in (np.fmin, np.fmax))
    else:
        least, most = (f(values).astype(jnp.float32) for f in (jnp.nanmin, jnp.nanmax))
    wrong = least == -1 if binary else (least >= 0) & (least < most)
    if wrong is True:
        if binary:
            raise InputError(f"{name} hold -1, but the units are 0 and 1; pass (x + 1) / 2")
        signs = _TO_SIGNS if (least, most) == (0, 1) else _cut(least, most, -1)
        raise InputError(
            f"{name} lie from {least:g} to {most:g}, but the units are -1 and +1; pass {signs}{fix}"
        )
    return values if wrong is False else or_nan(values, ~wrong)


def or_nan(values: Any, valid: Any) -> Any:
    """The values, or NaN if a check that could not raise has failed."""
    return values if checks.holds(valid) else jnp.where(valid, values, jnp.nan)


@jax.jit
def load_of(projection: Array, patterns: Array) -> Array:
    """How near a projection is to the identity: its mean diagonal, over the units that vary."""
    return jnp.mean(jnp.diagonal(projection), where=(patterns != patterns[0]).any(0))


def warn_if_overfull(load: Any, count: int, units: int) -> None:
    """Warn of a memory that holds its patterns only because it moves no state at all."""
    if load is not None and checks.is_concrete(load) and load > OVERFULL:
        warnings.warn(
            f"the memory is overfull: {count:,} patterns on {units:,} units leave it little or "
            "nothing to mend a cue with. Store fewer, or use jaxdr.memory.dense.softmax, which "
            "holds any number",
            InputWarning,
            stacklevel=3,
        )


def _real(name: str, values: Any) -> Any:
    return checks.narrow(name, checks.real(name, values))


def _two_valued(name: str, values: Any, binary: bool) -> Any:
    """True, or if the values cannot be read, whether they are all those of a unit."""
    low, of_bits = binary - 1, f"for 0 and 1 pass {_TO_SIGNS}, or binary=True where that is taken"
    if values.dtype == bool:
        if binary:
            return True
        raise InputError(f"{name} are boolean, not -1 and +1; {of_bits}")
    read = np.asarray(values) if checks.is_concrete(values) else values
    # Beside unsigned integers, a whole -1 would wrap.
    valid = ((read == (float(low) if read.dtype.kind == "u" else low)) | (read == 1)).all()
    if not checks.is_concrete(valid):
        return valid
    if not valid:
        cut = f"pass {_cut(read.min(), read.max(), low)}"
        checks.two_valued(name, read, low, 1, of_bits if np.isin(read, (0, 1)).all() else cut)
    return True


def _cut(least: Any, most: Any, low: int) -> str:
    """Code that makes two values of many."""
    return f"np.where(x > {(float(least) + float(most)) / 2:.8g}, 1, {low})"


@jax.jit(static_argnums=3)
def _flip(key: PRNGKeyArray, patterns: Array, share: Array, binary: bool) -> Array:
    units = patterns.shape[-1]
    first = jnp.broadcast_to(jnp.arange(units) < jnp.round(share * units), patterns.shape)
    chosen = jax.random.permutation(key, first, -1, independent=True)
    opposite = (patterns == 0).astype(patterns.dtype) if binary else -patterns
    return jnp.where(chosen, opposite, patterns)
