"""The `recall` command."""

import io
import math
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxdr import Status
from jaxdr.cli import common
from jaxdr.cli.common import Force, Seed, cache_programs, print_csv
from jaxdr.core import InputError
from jaxdr.data.outputs import Outputs

app = typer.Typer()

SHOWN = 10
_STATE_SUFFIXES = (".npy", ".csv", "")
_FIGURE_SUFFIXES = (".png", ".pdf", ".svg")


@app.command()
def recall(
    patterns: Annotated[
        Path, typer.Argument(help="A row of ±1, or of 0 and 1, for each; or a folder of images.")
    ],
    cues: Annotated[Path, typer.Argument(help="Rows, one image, or a folder of images.")],
    rule: Annotated[
        str,
        typer.Option(
            help="projection, hebb, covariance, storkey, error-correcting, probability-flow or "
            "unlearning."
        ),
    ] = "projection",
    update: Annotated[
        str, typer.Option(help="random-order, fixed-order, fresh-order or synchronous.")
    ] = "random-order",
    seed: Seed = 0,
    max_steps: Annotated[int | None, typer.Option(min=1, help="Most sweeps for a cue.")] = None,
    tolerance: Annotated[
        float, typer.Option(min=0, max=0.5, help="Share of a pattern's units that may be wrong.")
    ] = 0.05,
    threshold: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Brightness that parts black from white in images."),
    ] = None,
    names: Annotated[bool, typer.Option("--names", help="Name images by file.")] = False,
    out: Annotated[
        Path | None, typer.Option(help="Save the states: .npy, .csv, or a folder for images.")
    ] = None,
    figure: Annotated[
        Path | None, typer.Option(help="Draw the first cues before and after: .png, .pdf or .svg.")
    ] = None,
    force: Force = False,
    header: common.Header = None,
    cue_header: common.SecondHeader = None,
    variable: common.Variable = None,
    cue_variable: common.SecondVariable = None,
    index: common.Index = None,
    transpose: common.Transpose = None,
) -> None:
    """Store patterns in a Hopfield network, settle each cue, and print where it ends as CSV."""
    import jax
    import numpy as np

    from jaxdr.core import checks
    from jaxdr.data.patterns import Items, black_and_white, check_orientation, read, save
    from jaxdr.memory import analysis, hopfield, states

    outputs = Outputs("recall", [patterns, cues], force)
    _check_output(outputs, "--out", out, _STATE_SUFFIXES)
    _check_output(outputs, "--figure", figure, _FIGURE_SUFFIXES)
    layout = {"index": index, "transpose": bool(transpose)}
    with common.flags():
        stored = read(patterns, None, variable=variable, header=header, **layout)
    if transpose is None:
        check_orientation(stored)
    header = header if cue_header is None else cue_header
    with common.flags("cue-"):
        given = read(cues, stored, variable=cue_variable, header=header, **layout)
    stored, given = black_and_white(stored, given, threshold)
    binary = not stored.names and bool(stored.values.min() >= 0)
    hint = "patterns must be all -1 and +1, or all 0 and 1"
    checks.two_valued(f"{patterns}:", stored.rows, 0 if binary else -1, 1, hint)
    cue_rows = (given.rows + 1) / 2 if binary and given.names else given.rows
    states.check_alphabet(f"{cues}: the cues", cue_rows, binary)

    cache_programs()
    rule_key, order_key = jax.random.split(jax.random.key(seed))
    net = hopfield.store(stored.rows, hopfield.rule_named(rule, rule_key), binary=binary)
    result = hopfield.settle(order_key, net, cue_rows, update=update, max_steps=max_steps)
    ends = np.asarray(result.state)
    kinds, nearest, overlaps = map(np.asarray, analysis.label(net, ends, tolerance=tolerance))
    found = (kinds == analysis.Kind.STORED) & (np.asarray(result.status) != Status.NON_FINITE)
    # A damaged cue that the network left as it was has not been recalled, however near it is.
    found &= (ends != cue_rows).any(-1) | (overlaps == 1)

    def name(items: Items, i: int) -> Any:
        return items.names[i] if names and items.names else i

    shape = max(stored.shape, given.shape, key=len)
    if out:
        save(outputs, out, ends.reshape(-1, *shape), given.names)
    if figure:
        before = 2.0 * cue_rows[:SHOWN] - 1 if binary else cue_rows[:SHOWN]
        rows = {
            "cue": before,
            "recalled": np.where(ends[:SHOWN] > 0, 1, -1),
            "nearest\npattern": np.asarray(net.spins)[nearest[:SHOWN]],
        }
        captions = [f"{name(given, i)}\noverlap {overlaps[i]:.2f}" for i in range(len(before))]
        outputs.write(figure, _draw(rows, shape, captions, figure.suffix[1:].lower()))
    if unstable := int((~hopfield.stable(net)).sum()):
        note = f"{unstable} of {len(stored.rows)} patterns are not fixed points under this rule"
        typer.echo(f"jaxdr: note: {note}", err=True)
    answers = [name(stored, i) if good else "" for i, good in zip(nearest, found, strict=True)]
    rounded = overlaps.astype(float).round(6)
    endings = zip(result.status.tolist(), result.steps.tolist(), strict=True)
    print_csv(
        ["cue", "status", "steps", "pattern", "overlap"],
        (
            [name(given, i), Status(status).name.lower(), steps, answers[i], rounded[i]]
            for i, (status, steps) in enumerate(endings)
        ),
    )


def _check_output(
    outputs: Outputs, option: str, path: Path | None, suffixes: tuple[str, ...]
) -> None:
    if path is None:
        return
    if path.suffix.lower() not in suffixes:
        kinds = ", ".join(suffix or "a folder" for suffix in suffixes)
        raise InputError(f"{option} {path}: cannot write this kind of file; use {kinds}")
    if path.suffix or not path.exists():
        outputs.check(path)
    elif path.is_file() or (any(path.iterdir()) and not outputs.force):
        raise InputError(f"{option} {path}: already exists; name a new or empty folder")


def _draw(rows: dict[str, Any], shape: tuple[int, ...], captions: list[str], kind: str) -> bytes:
    from jaxdr import plot
    from jaxdr.plot import memories

    # A vector is folded into the squarest picture that it fills.
    units = math.prod(shape)
    height = max(n for n in range(1, math.isqrt(units) + 1) if units % n == 0)
    height = shape[0] if len(shape) == 2 else height
    figure, (ax,) = plot.panels()
    figure.set_size_inches(
        1.2 + 1.1 * len(captions), 0.7 + 3.3 * min(max(height**2 / units, 0.3), 2)
    )
    memories.pictures(rows, (height, units // height), captions, ax=ax)
    contents = io.BytesIO()
    figure.savefig(contents, format=kind, dpi=150)
    return contents.getvalue()
