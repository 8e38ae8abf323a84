"""Reading within a size limit, and writing all or nothing."""

import contextlib
import hashlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from jaxdr.core.errors import InputError

MAX_TEXT_BYTES = 2**29
MAX_ARRAY_BYTES = 2**34

_SAVE_AS_UTF8 = 'save it as UTF-8 (in a spreadsheet, as "CSV UTF-8")'


def require(path: Path, most_bytes: int) -> None:
    """Refuse a file that is missing or too large."""
    if not path.is_file():
        raise InputError(f"{path}: {'a folder, not a file' if path.is_dir() else 'no such file'}")
    within_limit(path, path.stat().st_size, most_bytes)


def within_limit(path: Path, size: int, most_bytes: int) -> None:
    """Refuse contents of more than `most_bytes`."""
    if size > most_bytes:
        raise InputError(f"{path}: holds {size >> 20:,} MiB; the limit is {most_bytes >> 20:,} MiB")


def read_text(path: Path, most_bytes: int = MAX_TEXT_BYTES) -> str:
    """Read UTF-8, with or without a byte-order mark, and with any line ends."""
    require(path, most_bytes)
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; {_SAVE_AS_UTF8}") from None
    if "\0" in text:
        raise InputError(f"{path}: not UTF-8 text (it holds zero bytes); {_SAVE_AS_UTF8}")
    return text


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
