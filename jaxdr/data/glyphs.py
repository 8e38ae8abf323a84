"""Letters as images, from the DejaVu fonts that come with matplotlib."""

import itertools
import string
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from jaxdr.core import InputError, checks
from jaxdr.core.names import choose

LETTERS = string.ascii_lowercase
FONTS = {
    "sans": "DejaVuSans.ttf",
    "sans-bold": "DejaVuSans-Bold.ttf",
    "sans-slanted": "DejaVuSans-Oblique.ttf",
    "sans-bold-slanted": "DejaVuSans-BoldOblique.ttf",
    "serif": "DejaVuSerif.ttf",
    "serif-bold": "DejaVuSerif-Bold.ttf",
    "serif-slanted": "DejaVuSerif-Italic.ttf",
    "serif-bold-slanted": "DejaVuSerif-BoldItalic.ttf",
    "mono": "DejaVuSansMono.ttf",
    "mono-bold": "DejaVuSansMono-Bold.ttf",
    "mono-slanted": "DejaVuSansMono-Oblique.ttf",
    "mono-bold-slanted": "DejaVuSansMono-BoldOblique.ttf",
}
FACTORS = ("letter", "family", "weight", "slant")

_STYLES = ("sans", "serif", "mono"), ("regular", "bold"), ("upright", "slanted")
_FINER = 4


class Styled(NamedTuple):
    """Images, and for each the names of its letter, family, weight and slant."""

    images: np.ndarray
    factors: np.ndarray


def font(name: str = "sans", size: int = 26) -> ImageFont.FreeTypeFont:
    """One of `FONTS`, to draw with Pillow; `size` is the height of its em in pixels."""
    path = Path(matplotlib.get_data_path(), "fonts", "ttf", choose("font", name, FONTS))
    return ImageFont.truetype(path, checks.count("size", size, least=4, most=512))


def letters(text: str = LETTERS, size: int = 26, typeface: str = "sans") -> np.ndarray:
    """An image of each character: ink is 1 and the background 0.

    The characters share a baseline. Pillow's middle anchor, "mm", is at the centre of each image.

    Args:
        text: The characters.
        size: The height of the font's em in pixels. The images are about a quarter larger.
        typeface: A name in `FONTS`.

    Example:
        >>> letters().shape
        (26, 32, 32)
    """
    face = font(typeface, size)
    if not text:
        raise InputError("text must hold at least one character")
    reach = max(abs(edge) for letter in text for edge in face.getbbox(letter, anchor="mm"))
    half = max(int(reach), round(0.6 * size))
    return np.stack([_drawn(letter, face, 2 * half) for letter in text])


def styled(text: str = LETTERS, side: int = 20, shift: tuple[float, float] = (0, 0)) -> Styled:
    """Every character in three families, regular and bold, upright and slanted.

    Args:
        text: The characters.
        side: The height and width of an image, and of the font's em, in pixels.
        shift: Pixels to the right and down, to the nearest quarter.

    Example:
        >>> images, factors = styled("ab")
        >>> images.shape, factors[3].tolist()
        ((24, 20, 20), ['a', 'sans', 'bold', 'slanted'])
    """
    fine = _FINER * checks.count("side", side, least=4, most=128)
    if not text:
        raise InputError("text must hold at least one character")
    checks.within("shift", shift, -side / 2, side / 2)
    faces = {
        style: font("-".join(word for word in style if word not in ("regular", "upright")), fine)
        for style in itertools.product(*_STYLES)
    }
    # The anchor is the middle of capitals and descenders, which leaves small letters too low.
    right, down = round(_FINER * shift[0]), round(_FINER * shift[1] - 0.07 * fine)
    factors = [(letter, *style) for letter in text for style in faces]
    images = np.stack([_drawn(row[0], faces[row[1:]], fine, right, down) for row in factors])
    return Styled(images.reshape(-1, side, _FINER, side, _FINER).mean((2, 4)), np.array(factors))


def _drawn(
    letter: str, face: ImageFont.FreeTypeFont, side: int, right: int = 0, down: int = 0
) -> np.ndarray:
    image = Image.new("L", (side, side))
    ImageDraw.Draw(image).text(
        (side // 2 + right, side // 2 + down), letter, 255, face, anchor="mm"
    )
    if image.getbbox() is None:
        raise InputError(f"the character {letter!r} has no ink")
    return np.asarray(image, np.float32) / 255
