"""Named arrays and JSON metadata in one safetensors file. Nothing is unpickled."""

import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from jaxdr.core import InputError, checks
from jaxdr.data import files

_HEADER = "jaxdr"
_DTYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64"


class Archive(NamedTuple):
    """The contents of a file: NumPy arrays by name, the metadata, and the format version."""

    arrays: dict[str, np.ndarray]
    metadata: dict[str, Any]
    version: int


def save(
    path: str | Path,
    kind: str,
    arrays: Mapping[str, Any],
    metadata: Mapping[str, Any] | None = None,
    *,
    version: int = 1,
) -> None:
    """Write arrays and metadata, all or nothing.

    Args:
        path: The file, by custom ending in `.safetensors`. An older one is replaced.
        kind: What the file holds, in words fit for a message, such as "RAAM model".
        arrays: JAX or NumPy arrays by name. NaN and infinity are refused.
        metadata: Anything that JSON can hold.
        version: The version of this kind's layout. Raise it when the layout changes.
    """
    tensors = {name: _tensor(name, values) for name, values in arrays.items()}
    header = {"kind": kind, "version": version, "metadata": dict(metadata or {})}
    try:
        text = json.dumps(header, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"the metadata cannot be written as JSON: {error}") from None
    files.write_atomically(Path(path), safetensors.numpy.save(tensors, {_HEADER: text}))


def load(
    path: str | Path,
    kind: str,
    *,
    version: int = 1,
    arrays: Collection[str] = (),
    metadata: Collection[str] = (),
) -> Archive:
    """Read what `save` wrote. The caller still checks that shapes and values fit together.

    Args:
        path: The file.
        kind: What it must hold.
        version: The newest layout that the caller reads.
        arrays: Names of arrays that must be there.
        metadata: Entries of the metadata that must be there.

    Raises:
        InputError: The file is missing, damaged, of another kind or newer, or holds NaN.
    """
    path = Path(path)
    files.require(path, files.MAX_ARRAY_BYTES)
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            header = _header(path, (file.metadata() or {}).get(_HEADER), kind, version)
            found = {name: file.get_tensor(name) for name in file.offset_keys()}
    except (safetensors.SafetensorError, TypeError) as error:
        raise InputError(f"{path}: not a {kind} saved by jaxdr, or damaged: {error}") from None
    missing = [name for name in arrays if name not in found]
    missing += [name for name in metadata if name not in header["metadata"]]
    if missing:
        raise InputError(f"{path}: this {kind} lacks {', '.join(missing)}")
    for name, values in found.items():
        checks.finite(f"{path}: array {name!r}", values)
    return Archive(found, header["metadata"], header["version"])


def _tensor(name: str, values: Any) -> np.ndarray:
    # safetensors writes an array's memory as it lies, whatever its strides.
    values = np.asarray(checks.array(f"array {name!r}", values), order="C")
    if values.dtype.name not in _DTYPES.split():
        raise InputError(f"array {name!r} is {values.dtype}; a file can hold: {_DTYPES}")
    checks.finite(f"array {name!r}", values)
    return values


def _header(path: Path, text: str | None, kind: str, version: int) -> dict[str, Any]:
    try:
        header = json.loads(text or "")
    except ValueError, RecursionError:
        header = None
    match header:
        case {"kind": str(held), "version": int(layout), "metadata": dict()}:
            if held != kind:
                raise InputError(f"{path}: holds a {held}, not a {kind}")
            if layout > version:
                raise InputError(
                    f"{path}: is in format {layout}, and this jaxdr reads up to {version}; "
                    "upgrade jaxdr"
                )
            return header
    raise InputError(f"{path}: a safetensors file, but not a {kind} saved by jaxdr")
