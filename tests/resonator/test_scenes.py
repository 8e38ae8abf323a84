import csv
import io

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage
from sklearn.datasets import load_sample_images

from jaxdr import Status, plot
from jaxdr._kernels import linalg
from jaxdr.core.errors import InputError
from jaxdr.data import glyphs
from jaxdr.plot import scenes as figures
from jaxdr.resonator import scenes
from jaxdr.resonator.scenes import Objects
from jaxdr.resonator.scenes import poses as placing

LETTERS = glyphs.letters()
BATCH = 24


@pytest.fixture(scope="module")
def model():
    return scenes.model(jax.random.key(7), LETTERS)


def draw(objects):
    """Scenes by SciPy's cubic splines, which share nothing with `render`."""
    images = np.zeros((len(objects.x), 56, 56, 3))
    colours = np.array(list(scenes.COLOURS.values()))
    for image, *scene in zip(images, *map(np.asarray, objects[:4]), strict=True):
        for template, colour, x, y in zip(*scene, strict=True):
            ink = ndimage.shift(np.pad(LETTERS[template], 12), (y - 28, x - 28), mode="grid-wrap")
            image += ink[..., None] * colours[colour]
    return images.clip(0, 1)


def write(path, words, size=(56, 56), background="black"):
    image = Image.new("RGB", size, background)
    for letter, colour, place in words:
        ImageDraw.Draw(image).text(place, letter, colour, glyphs.font(), anchor="mm")
    image.save(path)


def table(out):
    rows = csv.DictReader(io.StringIO(out))
    return sorted(
        (r["template"], r["colour"], round(float(r["x"])), round(float(r["y"]))) for r in rows
    )


def test_encoding_is_the_sum_over_pixels(key):
    small = scenes.model(key, [[[1.0]]], shape=(8, 9), dim=2000)
    image = np.random.default_rng(0).random((8, 9, 3))
    h, v = (np.asarray(book[1], complex) for book in scenes.codebooks(small)[2:])
    np.testing.assert_allclose(h**9, 1, atol=1e-4)
    expected = sum(
        image[y, x, c] * np.asarray(small.channels[c]) * h**x * v**y
        for y, x, c in np.ndindex(8, 9, 3)
    )
    vector = scenes.encode(small, image)
    np.testing.assert_allclose(vector, expected, atol=1e-3)
    np.testing.assert_allclose(scenes.decode(small, vector), image, atol=2e-3)


def test_an_object_is_the_binding_of_its_factors(model):
    books = scenes.codebooks(model)
    bound = model.space.bind(books.template[10], books.colour[4], books.x[50], books.y[3])
    vector = scenes.encode(model, draw(Objects(*np.array([10, 4, 50, 3]).reshape(4, 1, 1)))[0])
    np.testing.assert_allclose(vector, bound, atol=1e-3)


def test_render_agrees_with_splines(key, model):
    objects = scenes.random_objects(key, model, (BATCH, 3))
    assert np.sqrt(np.mean((scenes.render(model, objects) - draw(objects)) ** 2)) < 0.01


@pytest.mark.parametrize("method", ["resonator", "template-matching"])
def test_three_letters_are_found_and_counted(key, model, method):
    truth = scenes.random_objects(key, model, (BATCH, 3))
    found = scenes.factorize(key, model, scenes.encode(model, draw(truth)), method=method)
    assert scenes.recovered(model, truth, found.objects, pixels=0.3).sum() >= 3 * BATCH - 2
    assert (found.count == 3).sum() >= BATCH - 1
    assert (found.status == Status.CONVERGED).all()
    assert np.median(found.unexplained) < 0.01


def test_the_count_is_not_given_and_bad_scenes_spoil_no_other(key, model, compiles):
    counts = np.arange(BATCH) % 6
    truth = scenes.random_objects(key, model, (BATCH, 5))
    truth = truth._replace(present=np.arange(5) < counts[:, None], brightness=0.6)
    images = np.array(scenes.render(model, truth))
    images[6] = np.random.default_rng(0).normal(0, 0.5, images[6].shape)
    images[12, 3, 3] = np.nan
    vectors = scenes.encode(model, images)
    found = scenes.factorize(key, model, vectors)
    assert found.count.tolist() == counts.tolist()
    assert (scenes.recovered(model, truth, found.objects) == truth.present).all()
    assert np.flatnonzero(found.status == Status.NON_FINITE).tolist() == [12]
    assert np.median(abs(found.objects.brightness[found.objects.present] - 0.6)) < 0.01
    with compiles() as seen:
        fainter = scenes.factorize(key, model, vectors, min_brightness=0.9, patience=1)
    assert not seen
    assert fainter.count.sum() < counts.sum() / 4


def test_noisy_scenes_and_too_many_objects(key, model):
    truth = scenes.random_objects(key, model, (BATCH, 3))
    images = draw(truth) + np.random.default_rng(0).normal(0, 0.25, (BATCH, 56, 56, 3))
    images[0] = draw(scenes.random_objects(key, model, (1, 12)))[0]
    found = scenes.factorize(key, model, scenes.encode(model, images))
    assert scenes.recovered(model, truth, found.objects)[1:].mean() > 0.94
    assert np.flatnonzero(found.status == Status.LIMIT).tolist() == [0]


def test_images_without_letters_hold_no_objects(key, model):
    rng, shape = np.random.default_rng(0), (56, 56, 3)
    photographs = [
        image[:400:step, :400:step][:56, :56] / 255
        for image in load_sample_images().images
        for step in (1, 2, 4, 7)
    ]
    blurred = ndimage.gaussian_filter(rng.normal(0, 3, shape), (2, 2, 0))
    others = [0, 0.5, 1, rng.random(shape), rng.random((56, 56, 1)) < 0.3, blurred]
    others += [np.linspace(0, 1, 56)[:, None], np.arange(56)[:, None] // 3 % 2]
    truth = scenes.random_objects(key, model, (8, 3))
    letters = draw(truth)
    # Letters are still found on a grey background, and in noise that a file has clipped.
    letters[:4] += 0.3
    letters[4:] = (letters[4:] + rng.normal(0, 0.4, (4, *shape))).clip(0, 1)
    images = [*photographs, *(np.broadcast_to(x, shape) for x in others), *letters]
    found = scenes.factorize(key, model, scenes.encode(model, images))
    assert found.count.tolist() == [0] * 16 + [3] * 8
    assert scenes.recovered(model, truth, jax.tree.map(lambda x: x[16:], found.objects)).all()


def test_the_hierarchical_resonator_finds_what_pillow_turned_and_scaled(key):
    model = scenes.model(key, LETTERS, max_angle=80, max_scale=1.4)
    poses = [("k", 40, 1.2), ("e", -55, 1.3), ("f", 10, 0.85), ("y", -20, 1.0)]
    images = np.zeros((len(poses), 56, 56, 3))
    for image, (letter, angle, scale) in zip(images, poses, strict=True):
        large = Image.fromarray(np.pad(LETTERS[ord(letter) - 97], 12)).resize(
            (448, 448), Image.BICUBIC
        )
        reach = 224 / scale
        turned = large.rotate(angle, Image.BICUBIC, center=(228, 228))
        box = np.array([-reach, -reach, reach, reach]) + 228 - 4 / scale + 100
        turned = Image.fromarray(np.pad(turned, 100)).resize((56, 56), Image.BOX, tuple(box))
        image[..., 1] = np.roll(turned, (-7, 11), (0, 1)).clip(0, 1)
    path = scenes.trace(key, model, scenes.encode(model, images))
    letters, angles, scales = (np.array(column)[:, None] for column in zip(*poses, strict=True))
    truth = Objects(letters.view(np.int32) - 97, 1, 39.0, 21.0, angles, scales)
    assert scenes.recovered(model, truth, path.result.objects, degrees=3, ratio=1.05).all()
    assert path.result.count.tolist() == [1] * 4
    last = path.similarities["angle"][:, 0, -1] * np.isfinite(path.values["angle"])
    np.testing.assert_allclose(path.values["angle"][last.argmax(1)], angles[:, 0], atol=12)
    one = jax.tree.map(lambda x: x[0], path._replace(values={}))._replace(values=path.values)
    assert len(figures.overview(images[0], one).axes) == 8


def test_the_published_network_finds_single_letters(key, model):
    truth = scenes.random_objects(key, model, (8, 1))
    vectors = scenes.encode(model, scenes.render(model, truth))
    found = scenes.factorize(key, model, vectors, method="classic", patience=0)
    assert scenes.recovered(model, truth, found.objects).sum() >= 6


def test_turning_and_scaling_are_shifts_in_log_polar_coordinates():
    def blob(radius, angle):
        y, x = np.meshgrid(*[np.fft.fftfreq(56, 1 / 56)] * 2, indexing="ij")
        distance = np.hypot(x - radius * np.cos(angle), y + radius * np.sin(angle))
        return jnp.asarray(np.exp(-((3 * distance / radius) ** 2)) / radius)

    grid = placing.LogPolar((56, 56), 26)
    first = grid.forward(blob(9, 0.3))
    second = grid.forward(blob(9 * np.exp(3 * placing.RING_STEP), 0.3 + np.pi / 2))
    np.testing.assert_allclose(second, np.roll(first, (3, placing.ANGLES // 4), (0, 1)), atol=0.06)
    np.testing.assert_allclose(grid.backward(first), blob(9, 0.3), atol=0.015)


def test_small_inverses():
    rows = np.random.default_rng(0).normal(size=(5, 4, 18)).astype("f").view(np.complex64)
    matrices = rows @ rows.conj().swapaxes(1, 2)
    np.testing.assert_allclose(
        jax.jit(linalg.inverse)(matrices), np.linalg.inv(matrices), atol=1e-5
    )


def test_scoring_wraps_and_uses_each_found_object_once(model):
    truth = Objects([1, 1, 2, 3], 0, x=[55.4, 0.2, 20, 30], y=5.0)
    found = Objects(
        [1, 2, 3, 3], [0, 0, 1, 0], x=[-0.4, 21.1, 30, 30], y=5.0, present=np.arange(4) < 3
    )
    assert scenes.recovered(model, truth, found).tolist() == [True, False, False, False]
    shares = scenes.overlap(model, Objects([11, 11, 14, 14], 0, x=[5, 5, 20, 40], y=20))
    assert shares[0] > 0.7
    assert shares[2] == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda k, m: scenes.model(k, LETTERS * 255), "divide 8-bit"),
        (lambda k, m: scenes.model(k, LETTERS * np.nan), "from 0 to 1"),
        (lambda k, m: scenes.model(k, {"dot": [[0]]}), "'dot' is blank"),
        (lambda k, m: scenes.model(k, []), "from 1 to"),
        (lambda k, m: scenes.model(k, LETTERS[0]), "grey image"),
        (lambda k, m: scenes.model(k, LETTERS, shape=(10, 10)), "larger than the scene"),
        (lambda k, m: scenes.model(k, LETTERS, shape=(9999, 56)), "side"),
        (lambda k, m: scenes.model(k, LETTERS, colours=[[1, 1], [0.5, 0.5]]), "only in brightness"),
        (lambda k, m: scenes.model(k, LETTERS, max_scale=0.5), "max_scale"),
        (lambda k, m: scenes.encode(m, np.zeros((56, 56))), "56, 56, 3"),
        (lambda k, m: scenes.encode(m, np.full((56, 56, 3), 255)), "divide 8-bit"),
        (lambda k, m: scenes.render(m, Objects(26, 0, 1, 1)), "template"),
        (lambda k, m: scenes.render(m, Objects(0, 0, 1, 1, angle=30)), "max_angle"),
        (lambda k, m: scenes.factorize(k, m, np.zeros((56, 56, 3))), "20000"),
        (lambda k, m: scenes.factorize(k, m, np.zeros(20000), method="fft"), "choose from"),
        (lambda k, m: scenes.trace(k, m, np.zeros(20000), method="template-matching"), "no sweeps"),
        (lambda k, m: scenes.Resonator(restarts=0), "restarts"),
        (lambda k, m: glyphs.letters("a b"), "no ink"),
    ],
)
def test_bad_input_is_named(key, model, call, message):
    with pytest.raises(InputError, match=message):
        call(key, model)


def test_a_tree_is_drawn_with_its_labels_as_text():
    ax = figures.tree({(0,): "$a$", (1, 0): 2, (1, 1): 3}, ax=plot.panels()[1][0])
    assert [(t.get_text(), t.get_position()) for t in ax.texts[:2]] == [
        (r"\$a\$", (0, 1)),
        ("2", (1, 2)),
    ]
    assert len(ax.lines) == 4


def test_command_reads_letters_on_black_and_on_white(cli, tmp_path):
    # Orange is not among the colours, and the k hides a part of the m.
    write("dark.png", [("m", "red", (20, 20)), ("k", "cyan", (31, 26)), ("g", "orange", (40, 38))])
    status, out, err = cli("scene", "dark.png", "--plot", "way.png")
    assert (status, err) == (0, "")
    assert table(out) == [("g", "yellow", 40, 38), ("k", "cyan", 31, 26), ("m", "red", 20, 20)]
    assert Image.open(tmp_path / "way.png").width > 1000

    write("light.jpg", [("h", "black", (15, 30)), ("e", "blue", (36, 22))], background="white")
    _, out, _ = cli("scene", "light.jpg", "--plot", "way.pdf")
    assert table(out) == [("e", "blue", 36, 22), ("h", "black", 15, 30)]

    Image.fromarray(np.uint8(255 * (np.random.default_rng(0).random((56, 56)) > 0.9))).save(
        "dots.png"
    )
    status, out, err = cli("scene", "dots.png", "--plot", "way.png", "--max-scale", 1)
    assert (status, table(out)) == (0, [])
    assert "100% of the image unexplained" in err


def test_command_finds_letters_of_other_sizes_and_weights(cli):
    image = Image.new("RGB", (56, 56))
    for letter, colour, place, font in (
        ("a", "red", (12, 12), glyphs.font("sans", 29)),
        ("g", "cyan", (40, 16), glyphs.font("sans", 36)),
        ("e", "white", (18, 38), glyphs.font("sans-bold", 31)),
    ):
        ImageDraw.Draw(image).text(place, letter, colour, font, anchor="mm")
    image.save("sizes.png")
    status, out, err = cli("scene", "sizes.png")
    assert (status, err) == (0, "")
    assert table(out) == [("a", "red", 12, 12), ("e", "white", 18, 38), ("g", "cyan", 40, 16)]
    sizes = sorted(26 * float(row["scale"]) for row in csv.DictReader(io.StringIO(out)))
    np.testing.assert_allclose(sizes, [29, 31, 36], atol=1.1)


def test_command_takes_the_users_templates_and_colours(cli, tmp_path):
    (tmp_path / "shapes").mkdir()
    picture = Image.new("RGB", (70, 40), "#101010")
    for name, side, colour, corner in (("ellipse", 21, "orange", 5), ("rectangle", 17, "teal", 40)):
        template = Image.new("L", (side, side), 255)
        getattr(ImageDraw.Draw(template), name)((2, 2, side - 3, side - 3), outline=0, width=2)
        template.save(f"shapes/{name}.png")
        picture.paste(colour, (corner, 10), Image.eval(template, lambda v: 255 - v))
    picture.save("scene.png")
    colours = "--colour", "orange", "--colour", "teal", "--colour", "#ff0000"
    status, out, _ = cli("scene", "scene.png", "--templates", "shapes", *colours)
    assert (status, table(out)) == (
        0,
        [("ellipse", "orange", 15, 20), ("rectangle", "teal", 48, 18)],
    )


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["none.png"], "no such file"),
        (["grey.png"], "#808080"),
        (["wide.png"], "600x20"),
        (["a.png", "--templates", "none"], "no such folder"),
        (["a.png", "--colour", "bleu"], "bleu"),
        (["a.png", "--font", "comic"], "sans-bold"),
        (["a.png", "--plot", "out.txt"], ".png"),
    ],
)
def test_command_refuses_bad_input(cli, tmp_path, args, message):
    write("a.png", [])
    write("grey.png", [], background="grey")
    write("wide.png", [], size=(600, 20))
    status, out, err = cli("scene", *args)
    assert (status, out) == (2, "")
    assert message in err
    assert len([*tmp_path.iterdir()]) == 3
