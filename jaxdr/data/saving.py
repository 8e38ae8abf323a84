"""Anything that is learned or drawn, in a safetensors file. No code is stored or run."""

from pathlib import Path
from typing import Any

from jaxdr.core import InputError
from jaxdr.data import archive, objects, reading, writing


def save(path: str | Path, thing: object, *, skip_code: bool = False) -> None:
    """Write a model, an encoder, an estimator or arrays, or a tuple, list or dict of them.

    Values and types are kept exactly. An array of signs, bits or any two values takes one bit for
    each element. Of your own flax modules and spaces, the arrays and settings are saved, and `load`
    needs `like` for their classes.

    Args:
        path: The file, by custom ending in `.safetensors`. It is replaced all at once, or not at
            all.
        thing: What to save.
        skip_code: Accept functions, dataclasses and named tuples of your own as well. Their code
            is left out, and `load` takes it from `like`.

    Raises:
        InputError: Some part cannot be saved. The message names it, and nothing is written.

    Example:
        >>> save("levels.safetensors", vsa.encoders.levels(key, vsa.MAP(256), 8))
    """
    if not isinstance(path, str) and not hasattr(path, "__fspath__"):
        raise InputError(f"the path comes first, not the {type(path).__name__}: save(path, thing)")
    writing.write(path, thing, skip_code)


def load(path: str | Path, *, like: object = None) -> Any:
    """Read what `save`, `save_vocabulary` or `save_raam` wrote, in this release or an earlier one.

    Args:
        path: The file.
        like: Needed only for classes and functions of your own: an object that holds them in the
            same places, such as the network before training, or just your space. Arrays and
            settings come from the file, and `like` is not changed.

    Returns:
        What was saved.

    Raises:
        InputError: The file is missing, damaged, not jaxdr's or newer, or `like` does not fit.

    Example:
        >>> save("both.safetensors", {"space": vsa.MAP(8), "sizes": (3, 4)})
        >>> load("both.safetensors")
        {'space': MAP(dim=8), 'sizes': (3, 4)}
    """
    contents = archive.load(path)
    if contents.version == 1 and contents.kind == writing.VOCABULARY:
        from jaxdr.data import vocabularies

        space: Any = like if objects.is_space(type(like)) else getattr(like, "space", None)
        return vocabularies.opened(path, contents, space)
    if contents.version == 1 and contents.kind == writing.RAAM:
        from jaxdr.data import raam_models

        return raam_models.opened(path, contents)
    return reading.read(path, contents, like)
