"""Images, one at a time or a folder of them, as they look in a viewer."""

import re
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from jaxdr.core import InputError
from jaxdr.data import files

MAX_PIXELS = 2**26
MAX_FOLDER_BYTES = 2**32

# Only these decoders are tried, whatever a file holds: some others start outside programs.
_FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "PPM")
SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp"),
    *(".pbm", ".pgm", ".ppm", ".pnm"),
)
_BITS, _PHOTOMETRIC, _MIN_IS_WHITE = 258, 262, 0  # TIFF's tags, and a value of the second.
_LUMA = np.array([0.299, 0.587, 0.114])


def read_image(path: str | Path, colour: bool = False) -> np.ndarray:
    """One image as float32, from 0 (black) to 1 (white).

    The image is turned as its EXIF tag says, and what is transparent shows a white background. Of
    several frames the first is read. Images of more than `MAX_PIXELS` are refused.

    Args:
        path: A PNG, JPEG, GIF, BMP, TIFF, WebP or Netpbm file.
        colour: Whether to give red, green and blue in place of brightness.

    Returns:
        An array of shape (height, width), or (height, width, 3) in colour.
    """
    path = Path(path)
    files.require(path, files.MAX_ARRAY_BYTES)
    too_large = InputError(f"{path}: the image is too large; the limit is {MAX_PIXELS:,} pixels")
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        try:
            image = Image.open(file, formats=_FORMATS)
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            values = _values(path, image)
        except Image.DecompressionBombError:
            raise too_large from None
        except Image.UnidentifiedImageError:
            raise InputError(f"{path}: not an image in one of {', '.join(_FORMATS)}") from None
        except InputError:
            raise
        except (OSError, ValueError, SyntaxError, EOFError) as error:
            raise InputError(f"{path}: not a readable image: {error}") from None
    if values.ndim == 2:
        return np.repeat(values[..., None], 3, -1) if colour else values
    return values if colour else np.einsum("hwc,c->hw", values, _LUMA).astype(np.float32)


def read_images(folder: str | Path, colour: bool = False) -> tuple[list[str], np.ndarray]:
    """The file names and the stacked images of a folder, which must all have one size.

    Names are in natural order (2.png before 10.png), whatever their letter case. Hidden files,
    subfolders and files without one of the `SUFFIXES` are passed over.
    """
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder}: {'not a folder' if folder.exists() else 'no such folder'}")
    paths = sorted(filter(is_image, folder.iterdir()), key=_natural)
    if not paths:
        raise InputError(f"{folder}: holds no image ({', '.join(SUFFIXES)})")
    first = read_image(paths[0], colour)
    files.within_limit(folder, first.nbytes * len(paths), MAX_FOLDER_BYTES)
    stack = np.empty((len(paths), *first.shape), np.float32)
    for i, path in enumerate(paths):
        image = read_image(path, colour) if i else first
        if image.shape != first.shape:
            raise InputError(
                f"{path}: is {_size(image)} pixels, but {paths[0].name} is {_size(first)}; "
                "the images must have one size"
            )
        stack[i] = image
    return [path.name for path in paths], stack


def is_image(path: Path) -> bool:
    """Whether a path is a file that is not hidden and is named as an image."""
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and path.is_file()


def _values(path: Path, stored: Image.Image) -> np.ndarray:
    tags, image = dict(getattr(stored, "tag_v2", {})), ImageOps.exif_transpose(stored)
    # Pillow's conversions clip deep grey images at 255 and ignore their polarity.
    if image.mode == "F" or image.mode.startswith("I"):
        raw = np.asarray(image, np.float64)
        if not np.isfinite(raw).all():
            raise InputError(f"{path}: holds NaN or infinity")
        black, white = 0.0, 2.0 ** min(tags.get(_BITS, [16])[0], 16) - 1
        if image.mode == "F":
            white = 1 if raw.max() < 2 else 255
        if raw.min() < black or raw.max() > white:
            black, white = min(raw.min(), black), max(raw.max(), 1)
            files.note(f"{path}: read {black:.4g} as black and {white:.4g} as white")
        grey = ((raw - black) / (white - black)).astype(np.float32)
        grey = 1 - grey if tags.get(_PHOTOMETRIC) == _MIN_IS_WHITE else grey
        return np.where(raw == image.info.get("transparency", np.nan), 1, grey)
    if not image.has_transparency_data:
        return np.asarray(image.convert("L" if image.mode in ("1", "L") else "RGB"), "f") / 255
    values = np.asarray(image.convert("RGBA"), np.float32) / 255
    alpha = values[..., 3:]
    return values[..., :3] * alpha + (1 - alpha)


def _natural(path: Path) -> tuple[list[str | int], str]:
    parts = re.split(r"(\d+)", path.name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], path.name


def _size(image: np.ndarray) -> str:
    return f"{image.shape[1]}x{image.shape[0]}"
