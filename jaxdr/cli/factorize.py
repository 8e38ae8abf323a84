"""The `factorize` command."""

import itertools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxdr import Status, data, vsa
from jaxdr.cli import common
from jaxdr.cli.common import Seed, cache_programs, print_csv
from jaxdr.core import InputError

if TYPE_CHECKING:
    import numpy as np

app = typer.Typer()

BLOCK = 512
FALSE_ALARM = 1e-6
# The queries from which the binding of real vectors is told.
FEW = 32


@app.command()
def factorize(
    codebooks: Annotated[
        list[Path],
        typer.Argument(help="(factors, items, dim); or an array, sheet or file for each factor."),
    ],
    queries: Annotated[Path, typer.Argument(help="One vector, or a row for each query.")],
    space: Annotated[
        str | None, typer.Option(help="map, bsc, hrr, fhrr, ...; by default from the values.")
    ] = None,
    route: Annotated[
        str | None,
        typer.Option(help="exhaustive, elimination, hashed or resonator, to take it alone."),
    ] = None,
    max_seconds: Annotated[
        float | None, typer.Option(help="About the most time for a query; by default 30.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(help="Run this network: self-inhibition, stochastic, classic, ...")
    ] = None,
    max_steps: Annotated[
        int | None, typer.Option(min=1, help="Run a network, with at most so many sweeps.")
    ] = None,
    seed: Seed = 0,
    header: common.Header = None,
    query_header: common.SecondHeader = None,
    variable: common.Variable = None,
    query_variable: common.SecondVariable = None,
    index: common.Index = None,
    transpose: common.Transpose = None,
) -> None:
    """Find the items that each query binds, and print them as CSV."""
    import jax
    import numpy as np

    from jaxdr._batching import numbered, paced
    from jaxdr._progress import Progress
    from jaxdr.resonator import answer, arguments, routes, solve

    network = method is not None or max_steps is not None
    if network and (route is not None or max_seconds is not None):
        raise InputError("--method and --max-steps run a network, which has no route or time limit")
    layout: Any = {"index": index, "transpose": bool(transpose)}
    with common.flags():
        books: Any = data.read_codebooks(codebooks, variable=variable, header=header, **layout)
    dim, header = books[0].shape[-1], header if query_header is None else query_header
    with common.flags("query-"):
        rows: Any = data.read_vectors(
            queries, dim, variable=query_variable, header=header, **layout
        )
    chosen = vsa.space_named(space, dim) if space else vsa.space_of(np.concatenate(books))
    for factor, book in enumerate(books):
        path = codebooks[factor % len(codebooks)]
        chosen.check_codebook(f"{path}: codebook {factor}", book, atomic=True)
    chosen.check(str(queries), rows)
    _same_alphabet(chosen, rows, queries)

    cache_programs()
    key = jax.random.key(seed)

    def solver(space: "vsa.Space", share: float = 1.0) -> Callable[[tuple], tuple]:
        """Gives indices, similarity, found, steps and status, for this share of the limit."""
        setup, bar = arguments.prepare(space, books, FALSE_ALARM, method, max_steps, network)
        if network:
            brief = setup._replace(max_steps=np.int32(max(share * setup.max_steps, 1)))
            return lambda block: tuple(solve.answers(block, key, brief, bar, None))
        limit = routes.MAX_SECONDS if max_seconds is None else max_seconds
        asked = routes.request(setup, bar, rows, route, limit)
        if share < 1 and not (asked := asked._replace(seconds=share * limit)).plan(1):
            return lambda block: (None, None, np.zeros(len(block[1]), bool))

        def search(block: tuple) -> tuple:
            fields = answer.answers(block, key, setup, bar, None, asked, 0)
            return *fields[:3], *fields[4:6]

        return search

    def found(space: "vsa.Space", share: float) -> float:
        return float(np.mean(solver(space, share)(numbered(rows[:FEW]))[2]))

    if not space and isinstance(chosen, vsa.HRR):
        chosen = _real_space(found, dim)
    rows = rows.astype(np.float32) if rows.dtype.kind in "biu" else rows
    results = paced(solver(chosen), chosen.check("queries", rows), np.nan, BLOCK)

    columns = ["query", "found", "status", "steps", "similarity"]
    columns += [f"factor_{factor}" for factor in range(len(books))]
    with Progress() as progress:
        advance, done = progress.task("queries", len(rows)), 0
        for block in results:
            answers = zip(*(field.tolist() for field in block), strict=True)
            with progress.aside():
                print_csv(None if done else columns, map(_line, itertools.count(done), answers))
            advance(len(block[0]))
            done += len(block[0])


def _line(number: int, answer: tuple) -> list:
    indices, similarity, found, steps, status = answer
    verdict = str(found).lower(), Status(status).name.lower(), steps, round(similarity, 6)
    return [number, *verdict, *(index if found else "" for index in indices)]


def _real_space(found: Callable[["vsa.Space", float], float], dim: int) -> "vsa.Space":
    """Real vectors are bound by convolution or elementwise: try both, for longer and longer."""
    convolution, elementwise = vsa.HRR(dim), vsa.MAPC(dim)
    for effort in (0.01, 0.1, 1.0):
        share = found(convolution, effort)
        if share <= 0.5 and found(elementwise, effort) > share:
            typer.echo("jaxdr: note: the queries are bound elementwise (--space map-c)", err=True)
            return elementwise
        if share:
            return convolution
    typer.echo(
        "jaxdr: note: real codebooks leave the space ambiguous, and neither hrr nor map-c finds "
        "the first queries; hrr is assumed, and --space names another",
        err=True,
    )
    return convolution


def _same_alphabet(space: "vsa.Space", rows: "np.ndarray", path: Path) -> None:
    """Refuse queries of 0 and 1 against codebooks of ±1, and the reverse."""
    own = vsa.space_of(rows)
    if {type(own), type(space)} == {vsa.MAP, vsa.BSC} and rows.min() < rows.max():
        words = {vsa.MAP: "+1 and -1", vsa.BSC: "0 and 1"}
        raise InputError(
            f"{path}: holds {words[type(own)]}, but the codebooks hold {words[type(space)]}"  # type: ignore[index]
        )
