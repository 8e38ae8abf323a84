"""Vocabularies in files. Nothing is unpickled."""

import dataclasses
from pathlib import Path
from typing import Any

from jaxdr import vsa
from jaxdr.core import InputError
from jaxdr.data import archive
from jaxdr.data.tables import Table

_KIND = "vocabulary"


def save_vocabulary(path: str | Path, vocabulary: vsa.Vocabulary) -> None:
    """Write the names, the vectors and the space to a `.safetensors` file.

    Args:
        path: The file. It is replaced all at once, or not at all.
        vocabulary: What to save.

    Example:
        >>> save_vocabulary("words.safetensors", vsa.Vocabulary.random(key, vsa.MAP(8), ["a"]))
    """
    metadata = {"names": list(vocabulary.names), "space": _describe(vocabulary.space)}
    archive.save(path, _KIND, {"vectors": vocabulary.vectors}, metadata)


def load_vocabulary(path: str | Path, space: vsa.Space | None = None) -> vsa.Vocabulary:
    """Read what `save_vocabulary` wrote. A `space` of your own must be given again.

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
    arrays, metadata, _ = archive.load(path, _KIND, arrays=["vectors"], metadata=["names", "space"])
    try:
        match metadata:
            case {"names": list(names), "space": {"kind": str(kind), "fields": dict(fields)}}:
                space = space or _built_in(kind, fields)
            case _:
                raise InputError("its names or its space are damaged")
        if _describe(space) != metadata["space"]:
            raise InputError(f"it was saved in {kind} with {fields}, not in {space}")
        return vsa.Vocabulary(space, names, arrays["vectors"])
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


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
    try:
        return vsa.Vocabulary(space or vsa.space_of(vectors), table.words(column), vectors)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _describe(space: vsa.Space) -> dict[str, Any]:
    return {"kind": type(space).__name__, "fields": dataclasses.asdict(space)}


def _built_in(kind: str, fields: dict[str, Any]) -> vsa.Space:
    spaces = {space.__name__: space for space in vsa.SPACES.values()}
    if kind not in spaces:
        raise InputError(f"its space, {kind}, is not one of jaxdr's; pass it as space=")
    if set(fields) != {field.name for field in dataclasses.fields(spaces[kind])}:
        raise InputError(f"its {kind} has the wrong fields: {', '.join(fields)}")
    return spaces[kind](**fields)
