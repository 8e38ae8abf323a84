"""The commands that list, show, run and report experiments."""

import tomllib
from pathlib import Path
from typing import Annotated

import typer

from jaxdr import lab
from jaxdr.cli.common import Force, cache_programs, duration
from jaxdr.core import InputError
from jaxdr.core.names import choose

app = typer.Typer()


@app.command("list")
def list_experiments() -> None:
    """List the experiments, with their usual run times on two cores."""
    paths = lab.experiments()
    for name, path in paths.items():
        config = tomllib.loads(path.read_text(encoding="utf-8"))
        time = duration(config["seconds"])
        typer.echo(f"{name:{max(map(len, paths))}}  {time:>7}  {config['title']}")


@app.command()
def show(name: Annotated[str, typer.Argument(help="A name from `jaxdr list`.")]) -> None:
    """Print an experiment's TOML, to save and edit."""
    typer.echo(choose("experiment", name, lab.experiments()).read_bytes(), nl=False)


@app.command()
def run(
    experiment: Annotated[str, typer.Argument(help="A name from `jaxdr list`, or a TOML file.")],
    out: Annotated[Path | None, typer.Option(help="The run folder; runs/NAME by default.")] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change the config; may be repeated."),
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Run a small version.")] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Exit with 1 if a claim fails, or none was tested.")
    ] = False,
    resume: Annotated[
        bool, typer.Option("--resume", help="Use stored trials of a study that is not traced.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Start afresh; another run there moves to earlier/.")
    ] = False,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Show cells, compiles, memory and time; write nothing."),
    ] = False,
    memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="The memory budget, such as 8GiB.")
    ] = None,
    coordinator: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Share the run among processes; 0 listens here."),
    ] = None,
    processes: Annotated[
        int | None, typer.Option(min=1, help="How many, if not under Slurm or Open MPI.")
    ] = None,
    process: Annotated[int | None, typer.Option(min=0, help="This one's number, from 0.")] = None,
) -> None:
    """Run, resume or extend an experiment, and write its report."""
    import jax

    from jaxdr.cli import printing

    cache_programs()
    if coordinator is not None:
        lab.join(coordinator, processes, process)
    elif (processes, process) != (None, None):
        raise InputError("--processes and --process need --coordinator")
    failure = None
    try:
        results = lab.run(
            experiment, out, set=changes or (), quick=quick, resume=resume, force=force,
            memory=memory, dry_run=dry_run,
        )  # fmt: skip
    except lab.CellsFailedError as error:
        results, failure = error.results, error
    except KeyboardInterrupt as interrupt:
        command = " ".join(["the same command", *getattr(interrupt, "__notes__", [])])
        typer.echo(f"jaxdr: interrupted; {command} resumes the run", err=True)
        raise typer.Exit(130) from None

    verdicts: list[str] = []
    if jax.process_index() == 0:
        if dry_run:
            printing.forecast(results)
        else:
            verdicts = printing.results(results)
        if failure:
            typer.echo(f"jaxdr: {failure}", err=True)
        if check and not _passed(verdicts):
            raise typer.Exit(1)
    if failure:
        raise typer.Exit(1)


def _passed(verdicts: list[str]) -> bool:
    """Whether the claims that were tested hold, and there is one. Says how many were not."""
    untested = verdicts.count("untested")
    if untested == len(verdicts):
        cause = (
            "the claims need the config's own cells and trials"
            if verdicts
            else "no claim was judged"
        )
        typer.echo(f"jaxdr: nothing was checked: {cause}", err=True)
    elif untested:
        typer.echo(f"jaxdr: {untested} of {len(verdicts)} claims were not checked", err=True)
    return "yes" in verdicts and "no" not in verdicts


@app.command()
def reproduce(
    names: Annotated[list[str] | None, typer.Argument(help="Experiments; by default all.")] = None,
    out: Annotated[Path, typer.Option(help="Where the runs and their index go.")] = Path("runs"),
    quick: Annotated[bool, typer.Option("--quick", help="Run the small versions.")] = False,
    force: Force = False,
) -> None:
    """Run every experiment, and list all their claims on one page."""
    cache_programs()
    found = lab.reproduce(names or (), out, quick=quick, force=force)
    for row in found.claims.query("holds == 'no'").itertuples():
        typer.echo(f"no  {row.experiment}: {row.claim}")
    counts = found.claims["holds"].value_counts()
    typer.echo("Claims: " + ", ".join(f"{count} {verdict}" for verdict, count in counts.items()))
    typer.echo(f"Index: {found.page}")
    for name, error in found.errors.items():
        typer.echo(f"jaxdr: {name}: {error}", err=True)
    if found.errors:
        raise typer.Exit(1)


@app.command()
def report(
    folders: Annotated[list[Path], typer.Argument(help="Run folders; several are compared.")],
    out: Annotated[Path | None, typer.Option(help="The page to write.")] = None,
    export: Annotated[
        list[str] | None,
        typer.Option(metavar="FORMAT", help="Also save the figures as pdf, svg or png."),
    ] = None,
    force: Force = False,
) -> None:
    """Rebuild a run's report, or compare runs."""
    typer.echo(f"Report: {lab.report(*folders, out=out, export=export or (), force=force)}")
