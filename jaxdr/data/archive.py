"""Named arrays and JSON metadata in one safetensors file, with a checksum."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from jaxdr.core import InputError
from jaxdr.data import files

VERSION = 3
DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64"

_HEADER, _CHECKSUM = "jaxdr", "crc32"
_MAX_HEADER_BYTES = 7 * 10**7  # With its quotes escaped, safetensors can still read this.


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
    tensors = {name: contiguous(values) for name, values in arrays.items()}
    if len(text) > _MAX_HEADER_BYTES:
        raise InputError(f"{path}: over 70 MB of names and lists; make arrays of the long ones")
    files.within_limit(path, sum(x.nbytes for x in tensors.values()), files.MAX_ARRAY_BYTES)
    notes = {_HEADER: text, _CHECKSUM: _checksum(text, tensors)}
    files.write_atomically(path, safetensors.numpy.save(tensors, notes))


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
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            notes = file.metadata() or {}
            found = _header(path, notes.get(_HEADER, ""), refusal)
            found.arrays.update((name, file.get_tensor(name)) for name in file.offset_keys())
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{refusal}, or damaged: {str(error)[:200]}") from None
    checked = found.version != 1 or _CHECKSUM in notes
    if checked and notes.get(_CHECKSUM) != _checksum(notes[_HEADER], found.arrays):
        raise InputError(f"{path}: damaged: its contents do not match their checksum")
    if kind not in (None, found.kind):
        raise InputError(f"{path}: holds a {found.kind}, not a {kind}")
    return found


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
