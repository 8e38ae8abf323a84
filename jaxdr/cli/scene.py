"""The `scene` command."""

import contextlib
import io
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from jaxdr import Status
from jaxdr.cli.common import Force, Seed, cache_programs, print_csv
from jaxdr.core import InputError
from jaxdr.core.names import choose
from jaxdr.data.outputs import Outputs

if TYPE_CHECKING:
    import numpy as np

    from jaxdr.cli.lettering import Shape

app = typer.Typer()

# A background may be this far from black or from white.
OFF_BLACK = 0.3
# Shares left unexplained: above the first other sizes are tried, above the second the user is told.
CLOSE_FIT, POOR_FIT = 0.05, 0.2
_FORMATS = {".png": "png", ".pdf": "pdf", ".svg": "svg"}


@app.command()
def scene(
    image: Annotated[Path, typer.Argument(help="Coloured objects on black or on white.")],
    templates: Annotated[
        Path | None, typer.Option(help="A folder with an image of each shape; by default letters.")
    ] = None,
    letters: Annotated[str, typer.Option(help="The characters to look for.")] = (
        "abcdefghijklmnopqrstuvwxyz"
    ),
    font: Annotated[
        str | None, typer.Option(help="DejaVu sans, sans-bold, serif or mono; by default any.")
    ] = None,
    font_size: Annotated[int, typer.Option(min=4, max=512, help="In pixels, at scale 1.")] = 26,
    colour: Annotated[
        list[str] | None,
        typer.Option(help="A colour to look for, as a name or #rrggbb; repeat it. By default 7."),
    ] = None,
    max_angle: Annotated[
        float, typer.Option(min=0, max=180, help="Degrees by which objects may be turned.")
    ] = 0,
    max_scale: Annotated[
        float | None,
        typer.Option(min=1, max=2, help="Factor by which their size may differ; by default any."),
    ] = None,
    max_objects: Annotated[int, typer.Option(min=1, max=256, help="Most objects to find.")] = 16,
    dim: Annotated[
        int | None, typer.Option(min=1, help="By default 20,000 for every 56 x 56 pixels.")
    ] = None,
    method: Annotated[str, typer.Option(help="resonator, classic or template-matching.")] = (
        "resonator"
    ),
    seed: Seed = 0,
    plot: Annotated[
        Path | None, typer.Option(help="Draw the factors converging, in a .png, .pdf or .svg.")
    ] = None,
    force: Force = False,
) -> None:
    """Find the objects in an image, and print them as CSV."""
    import jax

    from jaxdr.cli import lettering
    from jaxdr.data import images
    from jaxdr.resonator import scenes
    from jaxdr.resonator.scenes import world

    kind = plot and choose("ending of --plot", plot.suffix, _FORMATS)
    outputs = Outputs("scene", [image, templates], force)
    outputs.check(plot)
    picture = images.read_image(image, colour=True)
    if not 8 <= min(picture.shape[:2]) <= max(picture.shape[:2]) <= world.MAX_SIDE:
        raise InputError(
            f"{image}: is {picture.shape[1]}x{picture.shape[0]} pixels; each side must be from 8 "
            f"to {world.MAX_SIDE}, so resize it and the templates alike"
        )
    light, on_white = _on_black(picture, image)
    palette = _palette(colour, on_white)
    first = [(font or "sans", font_size)]
    shapes = _read_templates(templates) if templates else lettering.shapes(letters, first)

    cache_programs()
    code_key, search_key = jax.random.split(jax.random.key(seed))

    def search(shapes: list["Shape"], max_scale: float) -> _Attempt:
        inks = {x.name: x.ink for x in shapes} if templates else [x.ink for x in shapes]
        model = scenes.model(
            code_key, inks, shape=light.shape[:2], dim=dim, colours=[*palette.values()],
            max_angle=max_angle, max_scale=max_scale,
        )  # fmt: skip
        solve: Any = scenes.trace if plot else scenes.factorize
        vector = scenes.encode(model, light)
        path = solve(search_key, model, vector, method=method, max_objects=max_objects)
        return _Attempt(path.result if plot else path, path, shapes)

    attempts = [search(shapes, max_scale or 1)]
    scalable = isinstance(choose("method", method, scenes.METHODS), scenes.Resonator)
    if scalable and max_scale is None and attempts[0].scene.unexplained > CLOSE_FIT:
        with contextlib.suppress(InputError):  # Grown templates may be too many, or too large.
            if templates:
                attempts.append(search(shapes, 2))
            else:
                rough = lettering.rough(letters, font, font_size, light)
                attempts.append(search(lettering.shapes(letters, rough), 2))
                if found := attempts[1].found():
                    near = lettering.near(letters, found, light)
                    attempts.append(search(lettering.shapes(letters, near), 1))
    best = max(attempts, key=_Attempt.merit)
    if plot:
        from jaxdr.plot.scenes import overview

        drawing = io.BytesIO()
        figure = overview(picture, best.path, [x.name for x in best.shapes], [*palette])
        figure.savefig(drawing, format=kind, dpi=150)
        outputs.write(plot, drawing.getvalue())
    _report(best, font_size, [*palette])


class _Attempt(NamedTuple):
    """What one search found among some templates."""

    scene: Any
    path: Any
    shapes: list["Shape"]

    def found(self) -> list[tuple["Shape", float]]:
        """The template and the scale of each object."""
        objects = self.scene.objects
        pairs = zip(objects.template.tolist(), objects.scale.tolist(), strict=True)
        return [(self.shapes[i], scale) for i, scale in pairs][: int(self.scene.count)]

    def merit(self) -> float:
        """The share explained, less a little for each object and for a wider choice."""
        explained = 1 - float(self.scene.unexplained)
        return explained * 0.97 ** int(self.scene.count) / len(self.shapes) ** 0.005


def _report(attempt: _Attempt, font_size: int, colours: list[str]) -> None:
    result, templates = attempt.scene, [shape.name for shape in attempt.shapes]
    scales = [scale * (shape.size or font_size) / font_size for shape, scale in attempt.found()]
    objects = result.objects._make(field.tolist()[: len(scales)] for field in result.objects)
    fields = objects._replace(scale=scales)[:-1]
    print_csv(
        ["object", "template", "colour", "x", "y", "angle", "scale", "brightness"],
        (
            [i, templates[template], colours[colour], *(round(x, 2) + 0.0 for x in numbers)]
            for i, (template, colour, *numbers) in enumerate(zip(*fields, strict=True))
        ),
    )
    if result.status == Status.LIMIT:
        typer.echo("jaxdr: the search was cut short; try a larger --max-objects", err=True)
    elif result.unexplained > POOR_FIT:
        typer.echo(
            f"jaxdr: these objects leave {float(result.unexplained):.0%} of the image unexplained; "
            "unless it is noisy, check --letters or --templates, --colour and --max-angle",
            err=True,
        )


def _on_black(picture: "np.ndarray", path: Path) -> tuple["np.ndarray", bool]:
    """The picture with its background at 0, and whether that made it a negative."""
    import numpy as np

    background = np.median(picture, (0, 1))
    on_white = bool(background.mean() > 0.5)
    light, level = (1 - picture, 1 - background) if on_white else (picture, background)
    if level.max() > OFF_BLACK:
        red, green, blue = (round(255 * float(value)) for value in background)
        raise InputError(
            f"{path}: the background must be nearly black or white, "
            f"but the median pixel is #{red:02x}{green:02x}{blue:02x}"
        )
    return (light - level) / (1 - level), on_white


def _palette(names: list[str] | None, on_white: bool) -> dict[str, Any]:
    """Each colour as the light that it adds to black, or takes from white."""
    import numpy as np
    from PIL import ImageColor

    from jaxdr.resonator.scenes import COLOURS

    colours = {n: np.array(rgb, float) for n, rgb in COLOURS.items()}
    if on_white:
        colours["black"] = 1 - colours.pop("white")
    try:
        given = {name: np.array(ImageColor.getrgb(name)[:3]) / 255 for name in names or []}
    except ValueError as error:
        raise InputError(f"--colour: {error}; give a name such as orange, or #rrggbb") from None
    return {name: 1 - rgb if on_white else rgb for name, rgb in (given or colours).items()}


def _read_templates(folder: Path) -> list["Shape"]:
    """The ink of each image in a folder: how far it is from the background of them all."""
    import numpy as np

    from jaxdr.cli.lettering import Shape
    from jaxdr.data import images
    from jaxdr.resonator.scenes.world import MAX_SIDE, MAX_TEMPLATES

    if not folder.is_dir():
        raise InputError(f"{folder}: {'not a folder' if folder.exists() else 'no such folder'}")
    paths = sorted(filter(images.is_image, folder.iterdir()))
    if not 1 <= len(paths) <= MAX_TEMPLATES:
        raise InputError(f"{folder}: holds {len(paths):,} images, not from 1 to {MAX_TEMPLATES:,}")
    pictures = []
    for path in paths:
        pictures.append(images.read_image(path, colour=True))
        if max(pictures[-1].shape) > MAX_SIDE:
            raise InputError(f"{path}: a template's sides may be at most {MAX_SIDE} pixels")
    edges = [edge for p in pictures for edge in (p[0], p[-1], p[:, 0], p[:, -1])]
    inks = [np.abs(p - np.median(np.concatenate(edges), 0)).max(-1) for p in pictures]
    stems = [path.stem for path in paths]
    names = stems if len(set(stems)) == len(stems) else [path.name for path in paths]
    return [Shape(name, ink / max(ink.max(), 1e-9)) for name, ink in zip(names, inks, strict=True)]
