"""Argument checks. Shapes are always checked; values when they are concrete."""

import numbers
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxdr.core.errors import InputError

MAX_COUNT = 2**31 - 1


def is_concrete(x: Any) -> bool:
    """Whether the values of `x` can be read, as they cannot under `jit`, `vmap` or `grad`."""
    return not isinstance(x, jax.core.Tracer)


def concrete(name: str, x: Any) -> Any:
    """Refuse a traced value, for a function that works in NumPy."""
    if not is_concrete(x):
        raise InputError(f"{name} must be concrete: this function does not work under jit or vmap")
    return x


def array(name: str, x: Any) -> Any:
    """Accept numbers as a JAX or NumPy array, which is a copy only if it must be.

    They may come from PyTorch, SciPy's sparse arrays, pandas, nested lists, or anything with
    `__array__` or `__dlpack__`, or be a `Vocabulary`.
    Floats of under 32 bits become float32, and masked elements NaN.
    """
    x = getattr(x, "_as_codebook", x)
    if not isinstance(x, jax.Array):
        try:
            x = _foreign(x)
        except (ValueError, TypeError, RuntimeError, BufferError) as error:
            raise InputError(f"{name} is not an array of numbers: {error}") from error
    if not (jax.dtypes.issubdtype(x.dtype, np.number) or x.dtype == bool) or x.dtype.kind == "m":
        raise InputError(f"{name} must hold numbers, not {x.dtype}")
    short = x.dtype.kind == "V" or (x.dtype.kind == "f" and x.dtype.itemsize < 4)
    return x.astype(np.float32) if short else x


def vectors(name: str, x: Any, dim: int) -> Any:
    """Accept an array whose last axis has length `dim`. Nothing is broadcast to fit."""
    x = array(name, x)
    if x.shape[-1:] != (dim,):
        raise InputError(f"{name} must have shape (..., {dim}), not {x.shape}")
    return x


def narrow(name: str, x: Any) -> Any:
    """Give a NumPy array a type of JAX's, which would itself wrap integers and lose small floats.

    Signs and bits become int8, and integers beyond int32 become floats.
    """
    if not isinstance(x, np.ndarray) or x.dtype.itemsize == 1:
        return x
    if x.dtype.kind in "iu":
        size = max(-int(x.min(initial=0)), int(x.max(initial=0)))
        if size <= 1 and x.dtype.kind == "i":
            return x.astype(np.int8)
        x = x if size <= MAX_COUNT else x.astype(float)
    dtype = jax.dtypes.canonicalize_dtype(x.dtype)
    try:
        with np.errstate(over="raise", under="raise"):
            return x.astype(dtype, copy=False)
    except FloatingPointError:
        sizes = np.abs(x).max(-1)
    lost = sizes[np.isfinite(sizes) & (sizes > 0) & ((sizes < 1e-35) | (sizes > 3.4e38))]
    if lost.size:
        raise InputError(
            f"{name} has a vector of size {lost[0]:.0e}, which float32 cannot hold; "
            "divide each vector by its largest element"
        )
    return x.astype(dtype)


def holds(mask: Any) -> bool:
    """Whether `mask` is known to be true throughout, which a traced one is not."""
    return is_concrete(mask) and bool(np.asarray(mask).all())


def finite(name: str, x: Any, cleared: Any = False) -> None:
    """Refuse NaN and infinity, naming the first place where one occurs.

    A program that has read every element anyway can give its finding as `cleared`, to save a pass.
    """
    if is_concrete(x) and x.dtype.kind not in "biu" and not holds(cleared):
        good = np.isfinite(np.asarray(x))
        if not good.all():
            raise InputError(f"{name} holds NaN or infinity, first at index {_first(~good)}")


def two_valued(name: str, x: Any, low: int, high: int, fix: str = "") -> None:
    """Refuse any value but `low` and `high`; `fix` tells the user what to do instead."""
    if is_concrete(x):
        values = np.asarray(x)
        bad = (values != low) & (values != high)
        if bad.any():
            place = _first(bad)
            raise InputError(
                f"{name} must hold only {low} and {high}, but has {values[place]} at index {place}"
                + (f"; {fix}" if fix else "")
            )


def count(name: str, value: Any, least: int = 1, most: int = MAX_COUNT) -> int:
    """Accept a Python or NumPy whole number from `least` to `most`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    if not least <= int(value) <= most:
        raise InputError(f"{name} must be from {least} to {most:,}, not {value}")
    return int(value)


def within(name: str, value: Any, low: Any, high: float) -> Any:
    """Accept a number, or an array of them, from `low` to `high`. A traced one passes."""
    if is_concrete(values := array(name, value)):
        values = np.asarray(values)
        if not np.all((values >= low) & (values <= high)):
            raise InputError(f"{name} must be from {low} to {high}, not {value}")
    return value


def steps(value: Any, name: str = "max_steps") -> Any:
    """Accept a number of steps, which may be traced."""
    if not is_concrete(value):
        return value
    return np.int32(count(name, value.tolist() if isinstance(value, jax.Array) else value))


def mask(name: str, x: Any, units: int) -> Any:
    """Accept true or false for each unit."""
    x = vectors(name, x, units)
    two_valued(name, x, 0, 1, "it is a mask, not a list of units")
    return x.astype(bool)


def real(name: str, x: Any) -> Any:
    """Accept an array that is not complex."""
    x = array(name, x)
    if x.dtype.kind == "c":
        raise InputError(f"{name} must be real, not {x.dtype}")
    return x


def one_or_each(name: str, x: Any, size: int) -> Any:
    """Accept one real number or `size` of them, as `size` floats."""
    x = real(name, x)
    if x.shape not in ((), (size,)):
        raise InputError(f"{name} must be one number or {size}, not of shape {x.shape}")
    return (np if is_concrete(x) else jax.numpy).full(size, x, float)


def made(name: str, value: Any, kind: type, maker: str, row: Callable | None = None) -> Any:
    """Accept what `maker` gives. `row` picks a field that has one axis, unless this is a batch."""
    if not isinstance(value, kind):
        raise InputError(f"{name} must come from {maker}, not be a {type(value).__name__}")
    if row and row(value).ndim != 1:
        raise InputError(f"{name} is a batch of them; map over it with jax.vmap")
    return value


def shape(name: str, x: Any, expected: tuple[int, ...]) -> Any:
    """Accept what a user's function gave while it was traced."""
    import chex

    try:
        chex.assert_shape(x, expected)
    except AssertionError, AttributeError:
        given = getattr(x, "shape", type(x).__name__)
        raise InputError(f"{name} must give an array of shape {expected}, not {given}") from None
    return x


def key(value: Any) -> jax.Array:
    """Accept one PRNG key, typed or raw."""
    if isinstance(value, jax.Array):
        typed = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        if value.shape == () if typed else (value.shape, value.dtype) == ((2,), np.uint32):
            return value
    raise InputError("the first argument must be one PRNG key, such as jax.random.key(0)")


def _foreign(x: Any) -> Any:
    if hasattr(x, "resolve_conj"):
        # A PyTorch tensor may carry a gradient, live on a GPU, or have a type that NumPy lacks.
        x = x.to_dense() if "sparse" in str(getattr(x, "layout", "")) else x
        x = (x.float() if "bfloat16" in str(x.dtype) else x).numpy(force=True)
    elif hasattr(x, "todense"):
        x = x.todense()
    elif hasattr(x, "__dlpack__") and not hasattr(x, "__array__"):
        try:
            x = np.from_dlpack(x)
        except RuntimeError, BufferError:  # NumPy has no bfloat16 and no GPU.
            return jax.numpy.from_dlpack(x)
    elif np.ma.is_masked(x):
        x = np.where(x.mask, np.nan, x.data)
    elif isinstance(x, list | tuple) and not set(map(type, x)) <= {bool, int, float}:
        parts = [part if isinstance(part, jax.Array) else _foreign(part) for part in x]
        return np.stack(parts) if all(map(is_concrete, parts)) else jax.numpy.stack(parts)
    values = np.asarray(x)
    if values.dtype == object:  # A table whose columns differ in type, or vast integers.
        values = np.array(values.tolist())
        if values.dtype == object and all(isinstance(v, numbers.Number) for v in values.flat):
            values = values.astype(float)
    plain = {"g": "d", "G": "D"}.get(values.dtype.char, values.dtype.newbyteorder("="))
    return values if values.dtype == plain else values.astype(plain)


def _first(mask: np.ndarray) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(mask.argmax(), mask.shape))
