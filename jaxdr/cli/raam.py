"""The `raam` commands."""

import io
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxdr import Status, data
from jaxdr.cli import common
from jaxdr.cli.common import Force, Seed, cache_programs, print_csv
from jaxdr.core import InputError
from jaxdr.data.outputs import Outputs
from jaxdr.networks import raam

if TYPE_CHECKING:
    from jaxdr.data.sentences import Corpus

app = typer.Typer()
commands = typer.Typer(help="Learn codes for sentences or trees.", no_args_is_help=True)
app.add_typer(commands, name="raam")

Model = Annotated[Path, typer.Argument(help="A file written by `jaxdr raam train`.")]
Structures = Annotated[
    Path, typer.Argument(help="Sentences, one on each line, or bracketed trees.")
]


@commands.command()
def train(
    corpus: Structures,
    out: Annotated[
        Path | None, typer.Option(help="Where to save the model; raam.safetensors by default.")
    ] = None,
    test: Annotated[Path | None, typer.Option(help="Other structures, to score on.")] = None,
    hidden: Annotated[int, typer.Option(min=1, help="The length of a code.")] = 64,
    rule: Annotated[
        str, typer.Option(help="through-structure or moving-target.")
    ] = "through-structure",
    units: Annotated[str, typer.Option(help="tanh or logistic.")] = "tanh",
    epochs: Annotated[
        int | None, typer.Option(min=1, help="By default enough for 2,000 updates, and 30 or more.")
    ] = None,
    rate: Annotated[float | None, typer.Option(help="Adam's first learning rate.")] = None,
    batch_size: Annotated[int | None, typer.Option(min=1, help="Structures in an update.")] = None,
    seed: Seed = 0,
    force: Force = False,
    column: common.Column = None,
    header: common.Header = None,
    variable: common.Variable = None,
) -> None:
    """Train a network, save it, and print as CSV how many structures it recalls."""
    import jax

    from jaxdr._progress import Progress
    from jaxdr.data.raam_models import save_raam

    outputs, target = Outputs("raam train", [corpus, test], force), out or Path("raam.safetensors")
    outputs.check(target, named=out is not None)
    taught = _read(corpus, None, column, header, variable)
    sets = {"training": _numbered(taught)}
    if test:
        others = _read(test, taught.bracketed, column, header, variable)
        sets["test"] = _numbered(others, like=sets["training"])

    cache_programs()
    options = {"epochs": epochs, "rate": rate, "batch_size": batch_size}
    with Progress() as progress:
        bar = progress.add_task("training, percent", total=100)
        for share, fit in raam.train_in_stretches(
            jax.random.key(seed), sets["training"], hidden, rule=rule, units=units, **options
        ):
            if fit.status == Status.NON_FINITE:
                raise InputError("training diverged; lower --rate")
            progress.update(bar, completed=100 * share)
    save_raam(target, fit.model)
    outputs.wrote(target)

    scores = {name: raam.recalled(fit.model, items).tolist() for name, items in sets.items()}
    print_csv(
        ["set", "structures", "recalled", "share"],
        ([name, len(ok), sum(ok), round(sum(ok) / len(ok), 4)] for name, ok in scores.items()),
    )
    typer.echo(f"saved {target}", err=True)
    if lost := scores["training"].count(False):
        typer.echo(
            f"{lost:,} training structures do not come back from their codes; "
            "raise --hidden or --epochs",
            err=True,
        )


@commands.command()
def encode(
    model: Model,
    corpus: Structures,
    out: Annotated[Path | None, typer.Option(help="Save the codes as .npy instead.")] = None,
    force: Force = False,
    column: common.Column = None,
    header: common.Header = None,
    variable: common.Variable = None,
) -> None:
    """Print the code of each structure, as a row of CSV."""
    import numpy as np

    from jaxdr.data.raam_models import load_raam

    outputs = Outputs("raam encode", [model, corpus], force)
    outputs.check(out)
    if out and out.suffix.lower() != ".npy":
        raise InputError(f"{out}: --out must end in .npy; for CSV, redirect the output")
    cache_programs()
    network = load_raam(model)
    found = _read(corpus, isinstance(network, raam.TreeRAAM), column, header, variable)
    structures = network.read(found.items, found.places)
    codes = np.asarray(raam.encode(network, structures))
    if out:
        np.save(contents := io.BytesIO(), codes)
        outputs.write(out, contents.getvalue())
    else:
        print_csv([f"unit_{i}" for i in range(network.hidden)], codes)
    if len(lost := np.flatnonzero(~np.asarray(raam.matches(network, codes, structures)))):
        typer.echo(
            f"{len(lost):,} of {len(codes):,} codes do not decode to what they encode; "
            f"the first is of {found.places[lost[0]]}",
            err=True,
        )


@commands.command()
def decode(
    model: Model,
    codes: Annotated[Path, typer.Argument(help="One code, or a row for each: .npy, .csv, ...")],
    max_depth: Annotated[
        int, typer.Option(min=1, help="Most words in a sentence, or levels in a tree.")
    ] = 64,
    max_nodes: Annotated[int, typer.Option(min=1, help="Most inner nodes in a tree.")] = 64,
    header: common.Header = None,
    variable: common.Variable = None,
    index: common.Index = None,
    transpose: common.Transpose = None,
) -> None:
    """Print what each code holds, as CSV. Status is `limit` where decoding did not end."""
    from jaxdr.data.raam_models import load_raam

    cache_programs()
    network = load_raam(model)
    layout: Any = {"variable": variable, "header": header, "index": index}
    with common.flags():
        rows = data.read_vectors(codes, network.hidden, transpose=bool(transpose), **layout)
    decoded = raam.decode(network, rows, max_depth=max_depth, max_nodes=max_nodes)
    fields = decoded.status.tolist(), decoded.confidence.tolist(), raam.spell(network, decoded)
    print_csv(
        ["code", "status", "confidence", "structure"],
        (
            [i, Status(status).name.lower(), round(confidence, 4), text]
            for i, (status, confidence, text) in enumerate(zip(*fields, strict=True))
        ),
    )


def _read(
    path: Path, bracketed: bool | None, column: Any, header: bool | None, variable: str | None
) -> "Corpus":
    column = common.column_of(column)
    with common.flags():
        return data.read_corpus(path, bracketed, column=column, header=header, variable=variable)


def _numbered(corpus: "Corpus", like: Any = None) -> Any:
    """A corpus as `Sequences` or `Trees`, with the words and arity of `like` if it is given."""
    words = like and like.words
    if corpus.bracketed:
        return raam.trees(corpus.items, words, like and like.arity, places=corpus.places)
    return raam.sequences(corpus.items, words, places=corpus.places)
