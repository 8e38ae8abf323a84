"""Vocabularies in files. Nothing is unpickled."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jax

from jaxdr import vsa
from jaxdr.core import InputError, checks
from jaxdr.data import archive, reading, writing
from jaxdr.data.tables import Table


def save_vocabulary(path: str | Path, vocabulary: vsa.Vocabulary) -> None:
    """Write the names, the vectors and the space to a `.safetensors` file.

    Args:
        path: The file. It is replaced all at once, or not at all.
        vocabulary: What to save.

    Example:
        >>> save_vocabulary("words.safetensors", vsa.Vocabulary.random(key, vsa.MAP(8), ["a"]))
    """
    _check(vocabulary)
    writing.write(path, vocabulary)


def load_vocabulary(path: str | Path, space: vsa.Space | None = None) -> vsa.Vocabulary:
    """Read a vocabulary, and refuse anything else. A `space` of your own must be given again.

    Args:
        path: The file.
        space: Needed only for a space of your own.

    Returns:
        The vocabulary.

    Example:
        >>> save_vocabulary("words.safetensors", vsa.Vocabulary.random(key, vsa.MAP(8), ["a"]))
        >>> load_vocabulary("words.safetensors").names
        ('a',)
    """
    return opened(path, archive.load(path, writing.VOCABULARY), space)


def opened(path: str | Path, contents: archive.Archive, space: vsa.Space | None) -> vsa.Vocabulary:
    """The vocabulary in a file of any format."""
    with _naming(path):
        if contents.version == 1:
            return _format_1(contents, space)
        match contents.metadata:
            case {"tree": {"fields": {"space": {"own": str(kind), "fields": dict(fields)}}}}:
                space = space or _listed(kind, fields)
                if type(space).__name__ != kind:
                    raise InputError(f"it was saved in {kind} with {fields}, not in {space}")
    found = reading.read(path, contents, space)
    with _naming(path):
        vocabulary = _check(found)
        if space not in (None, vocabulary.space):
            raise InputError(f"it was saved in {vocabulary.space}, not in {space}")
    return vocabulary


def read_vocabulary(
    path: str | Path,
    space: vsa.Space | None = None,
    *,
    variable: str | None = None,
    header: bool | None = None,
) -> vsa.Vocabulary:
    r"""Read word embeddings as word2vec, fastText and GloVe write them, or any table of named rows.

    Args:
        path: A table whose first column of text holds the names.
        space: By default it follows from the values.
        variable: The sheet, if there are several.
        header: Whether the table starts with a header.

    Returns:
        The names with their vectors.

    Example:
        >>> _ = Path("table.csv").write_text("cat 0.5 1.5\nhen 2.5 0.1\n")
        >>> read_vocabulary("table.csv").names
        ('cat', 'hen')
    """
    table = Table(Path(path), variable, header, pairs=True)
    if not table.text_columns and 0 in table.data_columns(None):
        raise InputError(f"{path}: has no column of names")
    column = min(table.text_columns, default=0)
    vectors = table.numbers(table.data_columns(None, column), column)
    with _naming(path):
        return vsa.Vocabulary(space or vsa.space_of(vectors), table.words(column), vectors)


@contextlib.contextmanager
def _naming(path: str | Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _check(found: Any) -> vsa.Vocabulary:
    """The checks of a new vocabulary, without its copy of the vectors."""
    if not isinstance(found, vsa.Vocabulary):
        raise InputError(f"expected a vocabulary, not a {type(found).__name__}")
    if not isinstance(found.space, vsa.Space) or not isinstance(found.names, tuple):
        raise InputError("its names or its space are damaged")
    vectors = found.space.check_codebook("vectors", found.vectors)
    jax.eval_shape(lambda rows: vsa.Vocabulary(found.space, found.names, rows).vectors, vectors)
    return found


def _format_1(contents: archive.Archive, space: vsa.Space | None) -> vsa.Vocabulary:
    match contents.metadata:
        case {"names": list(names), "space": {"kind": str(kind), "fields": dict(fields)}}:
            space = space or _listed(kind, fields)
        case _:
            raise InputError("its names or its space are damaged")
    if (type(space).__name__, dataclasses.asdict(space)) != (kind, fields):
        raise InputError(f"it was saved in {kind} with {fields}, not in {space}")
    if "vectors" not in contents.arrays:
        raise InputError("this vocabulary lacks vectors")
    checks.finite("array 'vectors'", contents.arrays["vectors"])
    return vsa.Vocabulary(space, names, contents.arrays["vectors"])


def _listed(kind: str, fields: dict[str, Any]) -> vsa.Space:
    spaces = {space.__name__: space for space in vsa.SPACES.values()}
    if kind not in spaces:
        raise InputError(f"its space, {kind}, is not one of jaxdr's; pass it as space=")
    if set(fields) != {field.name for field in dataclasses.fields(spaces[kind])}:
        raise InputError(f"its {kind} has the wrong fields: {', '.join(fields)}")
    return spaces[kind](**fields)
