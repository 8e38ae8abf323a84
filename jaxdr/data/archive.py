"""Named arrays and JSON metadata in one safetensors file, with a checksum."""

import json
import math
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors

from jaxdr.core import InputError
from jaxdr.data import files

VERSION = 3
DTYPES = {
    "bool": "BOOL", "int8": "I8", "int16": "I16", "int32": "I32", "int64": "I64",
    "uint8": "U8", "uint16": "U16", "uint32": "U32", "uint64": "U64",
    "float16": "F16", "float32": "F32", "float64": "F64", "complex64": "C64",
}  # fmt: skip

_HEADER, _CHECKSUM = "jaxdr", "crc32"
_MAX_HEADER_BYTES = 10**8  # The most that safetensors reads.
_ALIGNMENT = 64


class Archive(NamedTuple):
    """The contents of a file: NumPy arrays by name, the metadata, the format and the kind."""

    arrays: dict[str, np.ndarray]
    metadata: dict[str, Any]
    version: int
    kind: str


def save(
    path: str | Path,
    kind: str,
    arrays: Mapping[str, np.ndarray],
    metadata: Mapping[str, Any],
    *,
    version: int = VERSION,
) -> None:
    """Write arrays and metadata, all or nothing.

    Args:
        path: The file, by custom ending in `.safetensors`. An older one is replaced.
        kind: What the file holds, in words fit for a message, such as "RAAM model".
        arrays: Arrays by name, of the `DTYPES`.
        metadata: Anything that JSON can hold.
        version: The format.
    """
    path = Path(path)
    text = json.dumps(
        {"kind": kind, "version": version, "metadata": metadata},
        allow_nan=False,
        separators=(",", ":"),
    )
    # With the widest type first, every array starts at a multiple of its item size.
    order = sorted(arrays, key=lambda name: -arrays[name].itemsize)
    tensors = {name: contiguous(arrays[name]) for name in order}
    entries: dict[str, Any] = {"__metadata__": {_HEADER: text, _CHECKSUM: _checksum(text, tensors)}}
    end = 0
    for name, values in tensors.items():
        start, end = end, end + values.nbytes
        dtype = DTYPES[values.dtype.name]
        entries[name] = {"dtype": dtype, "shape": values.shape, "data_offsets": [start, end]}
    header = json.dumps(entries, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    if len(header) > _MAX_HEADER_BYTES:
        raise InputError(f"{path}: over 100 MB of names and lists; make arrays of the long ones")
    files.within_limit(path, 8 + len(header) + end, files.MAX_ARRAY_BYTES)
    # The library writes to a path of its own choosing, or else to a copy in memory.
    with files.atomic(path) as file:
        file.write(len(header).to_bytes(8, "little") + header)
        for values in tensors.values():
            file.write(raw(values))


def load(path: str | Path, kind: str | None = None) -> Archive:
    """Read what `save` wrote. The caller still checks that shapes and values fit together.

    Args:
        path: The file.
        kind: What it must hold, if that matters.

    Raises:
        InputError: The file is missing, damaged, of another kind or newer.
    """
    path = Path(path)
    files.require(path, files.MAX_ARRAY_BYTES)
    refusal = f"{path}: not a {kind or 'file'} saved by jaxdr"
    with path.open("rb") as file:
        try:
            with safetensors.safe_open(path, framework="numpy") as index:
                notes = index.metadata() or {}
                slices = {name: index.get_slice(name) for name in index.offset_keys()}
                layout = {name: (x.get_shape(), x.get_dtype()) for name, x in slices.items()}
        except safetensors.SafetensorError as error:
            raise InputError(f"{refusal}, or damaged: {str(error)[:200]}") from None
        found = _header(path, notes.get(_HEADER, ""), refusal)
        # The library has checked that the arrays follow each other, to the end of the file.
        file.seek(8 + int.from_bytes(file.read(8), "little"))
        dtypes = {code: np.dtype(name) for name, code in DTYPES.items()}
        for name, (shape, code) in layout.items():
            try:
                found.arrays[name] = aligned(shape, dtypes[code])
            except KeyError, ValueError:
                raise InputError(f"{refusal}, or damaged: it has an odd array") from None
            file.readinto(raw(found.arrays[name]))
    checked = found.version != 1 or _CHECKSUM in notes
    if checked and notes.get(_CHECKSUM) != _checksum(notes[_HEADER], found.arrays):
        raise InputError(f"{path}: damaged: its contents do not match their checksum")
    if kind not in (None, found.kind):
        raise InputError(f"{path}: holds a {found.kind}, not a {kind}")
    return found


def aligned(shape: list[int], dtype: np.dtype) -> np.ndarray:
    """An empty array that JAX can adopt on a CPU without a copy."""
    size = math.prod(shape) * dtype.itemsize
    room = np.empty(size + _ALIGNMENT, np.uint8)
    start = -room.ctypes.data % _ALIGNMENT
    return room[start : start + size].view(dtype).reshape(shape)


def contiguous(values: np.ndarray) -> np.ndarray:
    """The array in row order and native byte order, copied only if it is not so already."""
    dtype = values.dtype if values.dtype.isnative else values.dtype.newbyteorder()
    return np.asarray(values, dtype, order="C")


def raw(values: np.ndarray) -> Any:
    """The bytes of a contiguous array, as a view."""
    return values.reshape(-1).view(np.uint8)


def _checksum(text: str, arrays: Mapping[str, np.ndarray]) -> str:
    total = zlib.crc32(text.encode())
    for name, values in sorted(arrays.items()):
        total = zlib.crc32(json.dumps([name, values.dtype.name, values.shape]).encode(), total)
        total = zlib.crc32(raw(values), total)
    return f"{total:08x}"


def _header(path: Path, text: str, refusal: str) -> Archive:
    try:
        header = json.loads(text)
    except ValueError, RecursionError:
        header = None
    match header:
        case {"version": int(version)} if version > VERSION:
            raise InputError(
                f"{path}: is in format {version}, and this jaxdr reads up to {VERSION}; "
                "upgrade jaxdr"
            )
        case {"kind": str(kind), "version": int(version), "metadata": dict(metadata)}:
            return Archive({}, metadata, version, kind)
    raise InputError(f"{refusal}, or damaged; data.read_arrays reads other safetensors files")
