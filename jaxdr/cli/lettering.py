"""The fonts and sizes in which the `scene` command looks for letters."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from jaxdr.data import glyphs
from jaxdr.resonator.scenes.world import MAX_TEMPLATE_PIXELS, MAX_TEMPLATES

Font = tuple[str, int]

_FACES = (
    *("sans", "sans-bold", "serif", "serif-bold", "mono", "mono-bold"),
    *("sans-slanted", "sans-bold-slanted"),
)
_LETTER_HEIGHT = 0.7  # of the em


class Shape(NamedTuple):
    """A template, with its typeface and size if it is a letter."""

    name: str
    ink: np.ndarray
    face: str = ""
    size: int = 0


def shapes(letters: str, fonts: Iterable[Font]) -> list[Shape]:
    """The letters in each typeface and size."""
    text = "".join(dict.fromkeys(letters))
    return [
        Shape(letter, ink, face, size)
        for face, size in fonts
        for letter, ink in zip(text, glyphs.letters(text, size, face), strict=True)
    ]


def rough(letters: str, face: str | None, size: int, light: np.ndarray) -> list[Font]:
    """Fonts to scale: of this size, unless the heights of the blots of ink call for another."""
    ink = ndimage.uniform_filter(light, (2, 2, 1)).max(-1)
    blots, count = ndimage.label(ink > ink.max() / 2, np.ones((3, 3)))
    heights = np.array([rows.stop - rows.start for rows, _ in ndimage.find_objects(blots)])
    seen = np.median(heights[blots[blots > 0] - 1]) / _LETTER_HEIGHT if count else size
    if not 0.7 < seen / size < 1.4:
        size = max(int(min(seen, 0.9 * min(ink.shape))), 8)
    return [(each, size) for each in ([face] if face else _FACES)][
        : _room(letters, 4 * size, light)
    ]


def near(letters: str, found: list[tuple[Shape, float]], light: np.ndarray) -> list[Font]:
    """The fonts of whole sizes that are nearest to some letters and their scales.

    Hinting changes a letter's shape from each size to the next, so no scaled template is exact.
    """
    seen = [(shape.face, shape.size * scale) for shape, scale in found]

    def distance(font: Font) -> float:
        return min(abs(font[1] - size) + (font[0] != face) for face, size in seen)

    fonts = itertools.product(sorted({face for face, _ in seen}), range(4, 513))
    return sorted(fonts, key=distance)[: _room(letters, 2 * max(size for _, size in seen), light)]


def _room(letters: str, side: float, light: np.ndarray) -> int:
    """The number of fonts to try at once, in templates of this side."""
    templates = min(MAX_TEMPLATES, MAX_TEMPLATE_PIXELS // max(light[..., 0].size, side**2))
    return int(np.clip(templates // len(letters), 1, len(_FACES)))
