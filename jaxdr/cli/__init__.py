"""The `jaxdr` command. Commands import JAX only when they run, so help and lists answer at once."""

import io
import sys
import warnings
from collections.abc import Callable
from typing import Any

import typer

from jaxdr.cli import classify, experiments, factorize, raam, recall, scene, size
from jaxdr.core import InputError

app = typer.Typer(
    help="Distributed representations in JAX.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(experiments.app)
app.add_typer(factorize.app)
app.add_typer(scene.app)
app.add_typer(recall.app)
app.add_typer(size.app)
app.add_typer(classify.app)
app.add_typer(raam.app)


def main(args: list[str] | None = None) -> None:
    """Run a command. Bad input ends with one message and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # As jaxdr reads it, whatever the locale.
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _as_notes(warnings.showwarning)
            app(args, prog_name="jaxdr")
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)


def _as_notes(usual: Callable[..., None]) -> Callable[..., None]:
    """Show each warning that is meant for users once, on one line."""
    shown = set()

    def show(message: Warning | str, category: type[Warning], *details: Any) -> None:
        if not issubclass(category, UserWarning):
            usual(message, category, *details)
        elif str(message) not in shown:
            shown.add(str(message))
            typer.echo(f"jaxdr: note: {message}", err=True)

    return show


def _fail(message: str, status: int) -> None:
    typer.echo(f"jaxdr: {message}", err=True)
    sys.exit(status)
