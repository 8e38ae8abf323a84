import numpy as np
import pytest
from PIL import Image

from jaxdr import InputError, InputWarning
from jaxdr.data import images

GREY = np.array([[0, 51, 102], [153, 204, 255]], np.uint8)


def saved(folder, name, image, **options):
    image.save(folder / name, **options)
    return folder / name


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("grey.png", Image.fromarray(GREY)),
        ("grey.PGM", Image.fromarray(GREY)),
        ("deep.png", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("deep.tif", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("deep.pgm", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("float.tiff", Image.fromarray(GREY.astype(np.float32) / 255)),
        ("float-255.tiff", Image.fromarray(GREY.astype(np.float32))),
        ("palette.gif", Image.fromarray(GREY).convert("P")),
        ("colour.bmp", Image.fromarray(GREY).convert("RGB")),
        ("print.tif", Image.fromarray(GREY).convert("CMYK")),
        ("opaque.png", Image.fromarray(GREY).convert("RGBA")),
        ("ink.png", Image.fromarray(np.stack([0 * GREY, 255 - GREY], -1))),
    ],
)
def test_every_way_to_save_one_picture_reads_alike(tmp_path, name, image):
    path = saved(tmp_path, name, image)
    grey, colour = images.read_image(path), images.read_image(path, colour=True)
    assert grey.dtype == colour.dtype == np.float32
    np.testing.assert_allclose(grey, GREY / 255, atol=1e-6)
    np.testing.assert_allclose(colour, np.stack([GREY / 255] * 3, -1), atol=1e-6)


def test_a_deep_tiff_whose_minimum_is_white(tmp_path):
    path = saved(tmp_path, "a.tif", Image.fromarray((255 - GREY.astype(np.uint16)) * 257))
    polarity = bytes([6, 1, 3, 0, 1, 0, 0, 0])  # Tag 262 holds one short integer.
    path.write_bytes(path.read_bytes().replace(polarity + b"\1", polarity + b"\0"))
    np.testing.assert_allclose(images.read_image(path), GREY / 255, atol=1e-6)


def test_floats_on_another_scale_are_stretched_with_a_note(tmp_path):
    path = saved(tmp_path, "a.tif", Image.fromarray(GREY.astype(np.float32) * 4 - 20))
    with pytest.warns(InputWarning, match="-20 as black and 1000 as white"):
        np.testing.assert_allclose(images.read_image(path), GREY / 255, atol=1e-6)


def test_colours_and_their_brightness(tmp_path):
    path = saved(tmp_path, "a.png", Image.fromarray(255 * np.eye(3, dtype=np.uint8)[None]))
    np.testing.assert_array_equal(images.read_image(path, colour=True)[0], np.eye(3))
    np.testing.assert_allclose(images.read_image(path)[0], [0.299, 0.587, 0.114], atol=1e-6)


@pytest.mark.parametrize("name", ["a.png", "a.gif"])
def test_a_transparent_entry_of_a_palette_is_white(tmp_path, name):
    path = saved(tmp_path, name, Image.fromarray(GREY).convert("P"), transparency=0)
    np.testing.assert_allclose(images.read_image(path), np.where(GREY, GREY / 255, 1), atol=1e-6)


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = saved(tmp_path, "a.png", Image.fromarray(GREY), exif=exif)
    np.testing.assert_allclose(images.read_image(path), np.rot90(GREY, -1) / 255, atol=1e-6)


def test_a_folder_is_read_in_natural_order_without_its_clutter(tmp_path):
    for value, name in enumerate(["a2.PNG", "A10.png", "b.bmp"]):
        saved(tmp_path, name, Image.new("L", (3, 2), value))
    for name in ("._a2.png", "notes.txt", "Thumbs.db"):
        (tmp_path / name).write_text("no image")
    (tmp_path / "old.png").mkdir()
    names, stack = images.read_images(tmp_path)
    assert (names, stack.shape) == (["a2.PNG", "A10.png", "b.bmp"], (3, 2, 3))
    np.testing.assert_allclose(stack[:, 0, 0] * 255, [0, 1, 2], atol=1e-4)


def test_bad_folders_are_named(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        images.read_images(tmp_path / "missing")
    with pytest.raises(InputError, match="holds no image"):
        images.read_images(tmp_path)
    saved(tmp_path, "a.png", Image.new("L", (3, 2)))
    saved(tmp_path, "b.png", Image.new("L", (2, 3)))
    with pytest.raises(InputError, match=r"b.png: is 2x3 pixels, but a.png is 3x2"):
        images.read_images(tmp_path)


def test_bad_files_are_named(tmp_path, monkeypatch):
    noise = np.random.default_rng(0).integers(256, size=(64, 64), dtype=np.uint8)
    whole = saved(tmp_path, "whole.png", Image.fromarray(noise))
    (tmp_path / "cut.png").write_bytes(whole.read_bytes()[:2000])
    (tmp_path / "text.png").write_text("hello")
    saved(tmp_path, "bright.tif", Image.fromarray(np.full((2, 2), np.nan, np.float32)))
    for name, cause in [("cut.png", "truncated"), ("text.png", "not an"), ("bright.tif", "NaN")]:
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            images.read_image(tmp_path / name)
    monkeypatch.setattr(images, "MAX_PIXELS", 4000)
    with pytest.raises(InputError, match="limit is 4,000 pixels"):
        images.read_image(whole)
