"""Any array as a tensor that safetensors can hold, and the notes that bring it back exactly."""

import math
import re
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxdr.data import archive

# No objects and no records, so that a file's bytes are never taken for pointers.
_DTYPE = re.compile(r"bool|(u?int|b?float|complex)\d+\w*|[<|][US][1-9]\d*|<[Mm]8(\[\w+\])?")
_FEWEST_TO_PACK = 64
_CHUNK = 2**17  # A multiple of 8 that stays in the cache.


def dtype_name(dtype: np.dtype) -> str | None:
    """The name of a type in a file, or None if a file cannot hold it."""
    name = dtype.str.replace(">", "<") if dtype.kind in "USMm" else dtype.name
    return name if _DTYPE.fullmatch(name) else None


def dtype_named(name: str) -> np.dtype:
    """Undo `dtype_name`."""
    if not _DTYPE.fullmatch(name):
        raise ValueError(f"no array has the type {name[:40]!r}")
    return np.dtype(name)


def stored(array: Any) -> tuple[np.ndarray, dict[str, Any]]:
    """The tensor and the notes for a JAX array, a key, or a NumPy array or scalar."""
    notes: dict[str, Any] = {"as": "scalar" if isinstance(array, np.generic) else "numpy"}
    if isinstance(array, jax.Array):
        if jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key):
            notes = {"as": "key", "generator": str(jax.random.key_impl(array))}
            array = jax.random.key_data(array)
        else:
            # A number that came from Python takes the type of whatever it meets, and must again.
            notes = {"as": "weak" if array.weak_type and not array.ndim else "jax"}
    values = archive.contiguous(np.asarray(array))
    layout = {"dtype": dtype_name(values.dtype), "shape": values.shape}
    if packed := _packed(values):
        return packed[0], notes | layout | {"bits": packed[1]}
    if values.dtype.name in archive.DTYPES.split():
        return values, notes
    return archive.raw(values), notes | layout


def restored(tensor: np.ndarray, notes: dict[str, Any]) -> Any:
    """Undo `stored`."""
    values = tensor
    if "bits" in notes:
        values = _unpacked(tensor, notes["shape"], dtype_named(notes["dtype"]), *notes["bits"])
    elif "dtype" in notes:
        values = tensor.view(dtype_named(notes["dtype"])).reshape(notes["shape"])
    match notes["as"]:
        case "scalar":
            return values[()]
        case "weak":
            return jnp.asarray(values.item())
        case "key":
            return jax.random.wrap_key_data(jnp.asarray(values), impl=notes["generator"])
        # Where JAX would round 64 bits to 32, the array stays in NumPy.
        case "jax" if jax.dtypes.canonicalize_dtype(values.dtype) == values.dtype:
            return jax.device_put(values, may_alias=True)
    return values


def _packed(values: np.ndarray) -> tuple[np.ndarray, list[int]] | None:
    """A bit for each element and what 0 and 1 stand for, if there are at most two values."""
    if values.size < _FEWEST_TO_PACK or values.itemsize not in (1, 2, 4, 8):
        return None
    # Bit patterns are compared, which keeps -0.0 apart from 0.0 and makes NaN equal itself.
    words = values.reshape(-1).view(f"u{values.itemsize}")
    first = second = words[0]
    bits = np.empty(-(-words.size // 8), np.uint8)
    for start in range(0, words.size, _CHUNK):
        chunk = words[start : start + _CHUNK]
        other = chunk != first
        if second == first:
            second = chunk[other.argmax()]
        if (other & (chunk != second)).any():
            return None
        bits[start // 8 : (start + _CHUNK) // 8] = np.packbits(other)
    return bits, [int(first), int(second)]


def _unpacked(
    bits: np.ndarray, shape: list[int], dtype: np.dtype, first: int, second: int
) -> np.ndarray:
    word = np.dtype(f"u{dtype.itemsize}")
    sizes = len(shape) <= 64 and all(type(size) is int for size in shape)
    if not sizes or bits.shape != (-(-math.prod(shape) // 8),):
        raise ValueError("packed bits do not fit their shape")
    values = np.empty(shape, dtype)
    words = values.reshape(-1).view(word)
    for start in range(0, words.size, _CHUNK):
        chunk = words[start : start + _CHUNK]
        chunk[:] = np.unpackbits(bits[start // 8 : (start + _CHUNK) // 8], count=chunk.size)
        chunk *= word.type(first ^ second)
        chunk ^= word.type(first)
    return values
