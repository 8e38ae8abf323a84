"""The `classify` commands."""

from pathlib import Path
from typing import Annotated, Any

import typer

from jaxdr import data
from jaxdr.cli import common
from jaxdr.cli.common import Force, Seed, cache_programs, print_csv
from jaxdr.core import InputError
from jaxdr.data.outputs import Outputs

app = typer.Typer()
commands = typer.Typer(help="Learn to label the rows of a table.", no_args_is_help=True)
app.add_typer(commands, name="classify")

Label = Annotated[
    str | None, typer.Option(help="The labels' column or array: its name, or position from 0.")
]


@commands.command()
def train(
    examples: Annotated[Path, typer.Argument(help="A table or arrays, with features and labels.")],
    out: Annotated[
        Path | None, typer.Option(help="Where to save the model; classify.safetensors by default.")
    ] = None,
    test: Annotated[Path | None, typer.Option(help="Other examples, to score on.")] = None,
    label: Label = None,
    dim: Annotated[int, typer.Option(min=2, help="The length of a vector.")] = 4096,
    encoder: Annotated[str, typer.Option(help="fourier, levels or projection.")] = "fourier",
    learner: Annotated[str, typer.Option(help="Such as ridge, centroid or gradient.")] = "ridge",
    bandwidth: Annotated[float, typer.Option(help="The kernel's, relative to the data's.")] = 1.0,
    seed: Seed = 0,
    force: Force = False,
    header: common.Header = None,
    index: common.Index = None,
    transpose: common.Transpose = None,
    variable: common.Variable = None,
) -> None:
    """Learn from labelled rows and save the model. With --test, print its accuracy as CSV."""
    import numpy as np

    from jaxdr.data.labelled import check_classes, read_like
    from jaxdr.estimators import HDClassifier

    target = out or Path("classify.safetensors")
    outputs = Outputs("classify train", [examples, test], force)
    outputs.check(target, named=out is not None)
    how: Any = {
        "variable": variable,
        "header": header,
        "index": index,
        "transpose": bool(transpose),
    }
    column = common.column_of(label)
    with common.flags():
        known = check_classes(examples, data.read_labelled(examples, column, **how))
        new = test and read_like(test, known.names, column, **how)
    cache_programs()
    model = HDClassifier(
        dim, encoder=encoder, learner=learner, bandwidth=bandwidth, random_state=seed
    )
    model = model.fit(known.features, known.labels).compact()
    score = new and round(model.score(new.features, new.labels), 4)
    model.feature_names_in_ = np.array(known.names, object)
    data.save(target, model)
    outputs.wrote(target)
    if new:
        print_csv(["examples", "accuracy"], [[len(new.labels), score]])
    shape = f"{len(known.labels):,} examples, {len(known.names):,} features"
    typer.echo(f"saved {target}: {shape}, {len(model.classes_):,} classes", err=True)


@commands.command()
def predict(
    model: Annotated[Path, typer.Argument(help="A file written by `jaxdr classify train`.")],
    rows: Annotated[Path, typer.Argument(help="A table or an array with the same features.")],
    header: common.Header = None,
    index: common.Index = None,
    transpose: common.Transpose = None,
    variable: common.Variable = None,
) -> None:
    """Print each row's label and its probability, as CSV. Columns are found by their names."""
    from jaxdr.data.labelled import read_features, unnamed
    from jaxdr.estimators import HDClassifier

    cache_programs()
    known = data.load(model)
    if not isinstance(known, HDClassifier) or not hasattr(known, "n_features_in_"):
        raise InputError(f"{model}: holds a {type(known).__name__}, not a classifier of tables")
    names = [*known.__dict__.pop("feature_names_in_", unnamed(known.n_features_in_))]
    with common.flags():
        features = read_features(rows, names, variable, header, index, bool(transpose))
    shares = known.predict_proba(features)
    labels, best = known.classes_[shares.argmax(1)].tolist(), shares.max(1).round(4).tolist()
    print_csv(["row", "label", "probability"], zip(range(len(best)), labels, best, strict=True))
