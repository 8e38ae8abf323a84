"""The `factorize` command."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxdr import Status, data, resonator, vsa
from jaxdr.cli import common
from jaxdr.cli.common import Seed, cache_programs, print_csv
from jaxdr.core import InputError

if TYPE_CHECKING:
    import numpy as np

app = typer.Typer()

BLOCK = 512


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
    method: Annotated[
        str | None, typer.Option(help="self-inhibition (the default), stochastic, classic, ...")
    ] = None,
    seed: Seed = 0,
    max_steps: Annotated[int | None, typer.Option(min=1, help="Most sweeps for a query.")] = None,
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

    from jaxdr._batching import batched, numbered
    from jaxdr.lab.progress import Progress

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

    def solve(block: tuple, space: "vsa.Space", steps: int | None) -> resonator.Factorization:
        return resonator.factorize(
            key, space, books, block[0], method=method, max_steps=steps, first_query=block[1][0]
        )

    def found(space: "vsa.Space", steps: int) -> Any:
        return solve(numbered(rows[:BLOCK]), space, steps).found

    if not space and isinstance(chosen, vsa.HRR):
        most = max_steps or resonator.default_max_steps([len(book) for book in books])
        chosen = _real_space(found, dim, most)
    with Progress() as progress:
        advance = progress.task("queries", len(rows))
        result = batched(solve)(numbered(rows), chosen, max_steps, at_once=BLOCK, progress=advance)

    fields = [field.tolist() for field in result]
    print_csv(
        ["query", "found", "status", "steps", "similarity"]
        + [f"factor_{factor}" for factor in range(len(books))],
        (
            [i, str(found).lower(), Status(status).name.lower(), steps, round(similarity, 6)]
            + [index if found else "" for index in indices]
            for i, (indices, similarity, found, steps, status) in enumerate(
                zip(*fields, strict=True)
            )
        ),
    )


def _real_space(found: Callable[["vsa.Space", int], Any], dim: int, most: int) -> "vsa.Space":
    """Real vectors are bound by convolution or elementwise: try both, for longer and longer."""
    convolution, elementwise = vsa.HRR(dim), vsa.MAPC(dim)
    for steps in sorted({min(10**power, most) for power in range(1, len(str(most)) + 1)}):
        share = float(found(convolution, steps).mean())
        if share <= 0.5 and float(found(elementwise, steps).mean()) > share:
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
