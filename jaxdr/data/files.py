"""Reading within a size limit, and writing all or nothing."""

import contextlib
import hashlib
import importlib
import io
import os
import uuid
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from jaxdr.core import InputError
from jaxdr.core.errors import InputWarning

MAX_TEXT_BYTES = 2**29
MAX_ARRAY_BYTES = 2**34

_PACKERS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma"}
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]


def note(message: str) -> None:
    """Give an `InputWarning`, which commands print as one line."""
    warnings.warn(message, InputWarning, stacklevel=2)


def suffix(path: Path) -> str:
    """The suffix that tells a file's format, in lower case: .csv for a.CSV and for a.csv.gz."""
    return (Path(path.stem) if path.suffix.lower() in _PACKERS else path).suffix.lower()


@contextlib.contextmanager
def reading(path: Path, advice: str = "") -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into an `InputError`."""
    try:
        yield
    except InputError, PermissionError, Warning:
        raise
    except Exception as error:
        # NumPy's own message for objects advises unpickling.
        cause = "it is damaged, or holds Python objects" if "pickle" in str(error) else error
        raise InputError(f"{path}: not a readable {path.suffix} file: {cause}{advice}") from error


def require(path: Path, most_bytes: int) -> None:
    """Refuse a file that is missing or too large."""
    if not path.is_file():
        raise InputError(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}")
    within_limit(path, path.stat().st_size, most_bytes)


def within_limit(path: Path, size: int, most_bytes: int) -> None:
    """Refuse contents of more than `most_bytes`."""
    if size > most_bytes:
        raise InputError(f"{path}: holds {size >> 20:,} MiB; the limit is {most_bytes >> 20:,} MiB")


def unpacked(path: Path, most_bytes: int) -> Path | io.BytesIO:
    """A file within the limit, or its contents if it is packed as .gz, .bz2 or .xz."""
    require(path, most_bytes)
    if path.suffix.lower() not in _PACKERS:
        return path
    contents = io.BytesIO()
    with reading(path), importlib.import_module(_PACKERS[path.suffix.lower()]).open(path) as file:
        while contents.write(file.read(2**20)):
            within_limit(path, contents.tell(), most_bytes)
    contents.seek(0)
    return contents


def read_bytes(path: Path, most_bytes: int) -> bytes:
    """A file's contents, unpacked."""
    source = unpacked(path, most_bytes)
    return source.read_bytes() if isinstance(source, Path) else source.getvalue()


def read_text(path: Path, most_bytes: int | None = None) -> str:
    """Read UTF-8, UTF-16, UTF-32 or Windows-1252, with any line ends."""
    import charset_normalizer

    contents = read_bytes(path, most_bytes or MAX_TEXT_BYTES)
    # Left to choose among all encodings, it garbles short Western text and even some UTF-8.
    fitting = charset_normalizer.from_bytes(
        contents, cp_isolation=_ENCODINGS, threshold=100, preemptive_behaviour=False
    )
    match = min(fitting, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(
            f"{path}: not text in UTF-8, UTF-16 with a byte-order mark or Windows-1252"
        )
    if match.encoding == "cp1252":
        note(f"{path}: read as Windows-1252; if letters come out wrong, save it as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def checksum(path: Path) -> str:
    """The SHA-256 of a file's contents."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextlib.contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` once it is wholly on disk, or not at all."""
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, contents: str | bytes) -> None:
    """Write bytes, or text as UTF-8, through `atomic`."""
    with atomic(path) as file:
        file.write(contents.encode() if isinstance(contents, str) else contents)
