"""The `factorize` command."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from jaxdr import Status, data, resonator, vsa
from jaxdr.cli import reading
from jaxdr.cli.common import Seed, cache_programs, print_csv
from jaxdr.core.errors import InputError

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
    header: reading.Header = None,
    query_header: reading.SecondHeader = None,
    variable: reading.Variable = None,
    query_variable: reading.SecondVariable = None,
    index: reading.Index = None,
    transpose: reading.Transpose = None,
) -> None:
    """Find the items that each query binds, and print them as CSV."""
    import jax
    import numpy as np

    from jaxdr.lab.progress import Progress

    layout: Any = {"index": index, "transpose": bool(transpose)}
    with reading.flags():
        books: Any = data.read_codebooks(codebooks, variable=variable, header=header, **layout)
    dim, header = books[0].shape[-1], header if query_header is None else query_header
    with reading.flags("query-"):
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
    key, parts = jax.random.key(seed), []
    # Blocks of one size share a compiled program and let the bar move. The last overlaps.
    blocks = -(-len(rows) // BLOCK)
    size = -(-len(rows) // blocks)

    def solve(space: "vsa.Space", first: int, steps: int | None) -> resonator.Factorization:
        block = rows[first : first + size]
        return resonator.factorize(
            key, space, books, block, method=method, max_steps=steps, first_query=first
        )

    if not space and isinstance(chosen, vsa.HRR):
        most = max_steps or resonator.default_max_steps([len(book) for book in books])
        chosen = _real_space(lambda space, steps: solve(space, 0, steps).found, dim, most)
    with Progress() as progress:
        advance = progress.task("queries", len(rows))
        for done in range(0, len(rows), size):
            first = min(done, len(rows) - size)
            result = solve(chosen, first, max_steps)
            fields = (result.found, result.status, result.steps, result.similarity, result.indices)
            parts += list(zip(*(field.tolist() for field in fields), strict=True))[done - first :]
            advance(size - done + first)

    print_csv(
        ["query", "found", "status", "steps", "similarity"]
        + [f"factor_{factor}" for factor in range(len(books))],
        (
            [i, str(found).lower(), Status(status).name.lower(), steps, round(similarity, 6)]
            + [index if found else "" for index in indices]
            for i, (found, status, steps, similarity, indices) in enumerate(parts)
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
