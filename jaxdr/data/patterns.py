"""Patterns and cues for a memory, as arrays or as images: reading them, and saving states."""

import io
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from jaxdr.core import InputError
from jaxdr.data import images
from jaxdr.data.arrays import read_array
from jaxdr.data.outputs import Outputs


class Items(NamedTuple):
    """Patterns or cues, each a vector or a picture, and their file names if they are images."""

    path: Path
    values: np.ndarray
    names: list[str] | None = None

    @property
    def rows(self) -> np.ndarray:
        return self.values.reshape(len(self.values), -1)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[1:]


def check_orientation(stored: Items) -> None:
    """Refuse more patterns than any rule holds, or than a MATLAB file of columns would show."""
    count, units = stored.rows.shape
    if len(stored.shape) == 1 and count > units * (
        1 if stored.path.suffix.lower() == ".mat" else 2
    ):
        raise InputError(
            f"{stored.path}: {count:,} patterns of {units:,} units would overfill the memory; if "
            "the patterns are in columns, as in MATLAB, give --transpose, or else --no-transpose"
        )


def read(path: Path, like: Items | None, **layout: Any) -> Items:
    """Read images or an array. Cues must have the size of the patterns that they are `like`."""
    if path.is_dir():
        names, values = images.read_images(path)
        items = Items(path, values, names)
    elif images.is_image(path):
        items = Items(path, images.read_image(path)[None], [path.name])
    else:
        values = read_array(path, **layout)
        if values.ndim not in (1, 2, 3) or not values.size or values.dtype.kind == "c":
            raise InputError(
                f"{path}: must be real, with shape (count, units) or (count, height, width), "
                f"not {values.dtype} {values.shape}"
            )
        # One cue may be saved as a picture or as a column.
        if like and values.shape in (like.shape, (math.prod(like.shape), 1)):
            values = values.reshape(1, *like.shape)
        values = values[None] if values.ndim == 1 else values
        items = Items(path, values.astype("i1") if values.dtype == bool else values)
    if like and items.shape != like.shape:
        flat = 1 in (len(items.shape), len(like.shape))
        if not flat or math.prod(items.shape) != math.prod(like.shape):
            raise InputError(f"{path}: each cue has shape {items.shape}, each pattern {like.shape}")
    return items


def black_and_white(stored: Items, given: Items, level: float | None) -> tuple[Items, Items]:
    """Turn images into ±1. A cue's pixel at the threshold, such as mid grey, is unknown."""
    dark, light = (stored.values.min(), stored.values.max()) if stored.names else (0, 1)
    level = (dark + light) / 2 if level is None else level
    if stored.names:
        stored = stored._replace(values=np.where(stored.values > level, 1, -1).astype(np.int8))
        if np.ptp(stored.values) == 0:
            raise InputError(f"{stored.path}: at the threshold {level:.3g} every image is blank")
    # Beside images, an array from 0 to 1 is brightness too.
    if given.names or (stored.names and given.values.min() >= 0 and given.values.max() <= 1):
        above = given.values - level
        given = given._replace(values=np.sign(above) * (np.abs(above) > (light - dark) / 200))
    return stored, given


def save(outputs: Outputs, path: Path, ends: np.ndarray, names: list[str] | None) -> None:
    """Write states as .npy or .csv, or as images in a folder."""
    if path.suffix:
        contents = io.BytesIO()
        if path.suffix.lower() == ".npy":
            np.save(contents, ends)
        else:
            np.savetxt(contents, ends.reshape(len(ends), -1), "%d", ",")
        outputs.write(path, contents.getvalue())
        return
    if ends.ndim != 3:
        raise InputError(f"--out {path}: the states are not pictures; save them as .npy or .csv")
    stems = [Path(name).stem for name in names or []]
    distinct = len({stem.casefold() for stem in stems}) == len(ends)
    path.mkdir(exist_ok=True)
    for stem, state in zip(stems if distinct else range(len(ends)), ends, strict=True):
        Image.fromarray(state > 0).save(contents := io.BytesIO(), "PNG")
        outputs.write(path / f"{stem}.png", contents.getvalue())
