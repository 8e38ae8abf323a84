"""The `size` command."""

from typing import Annotated

import typer

from jaxdr.core import InputError
from jaxdr.core.names import choose

app = typer.Typer()

MAX_ITEMS = 100_000
MAX_CODEBOOK = 10**9


@app.command()
def size(
    items: Annotated[int, typer.Argument(min=1, max=MAX_ITEMS, help="Items in one bundle.")],
    codebook: Annotated[
        int, typer.Argument(min=2, max=MAX_CODEBOOK, help="Items that each could be.")
    ],
    accuracy: Annotated[float, typer.Option(help="Share of items to read back right.")] = 0.99,
    space: Annotated[str, typer.Option(help="map, bsc, hrr, fhrr, vtb, ...")] = "map",
    structure: Annotated[str, typer.Option(help="sequence, record or set.")] = "record",
    normalized: Annotated[
        bool, typer.Option("--normalized", help="The bundle is normalized, as by a majority.")
    ] = False,
    whole: Annotated[
        bool, typer.Option("--whole", help="The accuracy is that of having every item right.")
    ] = False,
) -> None:
    """Print the dimension that it takes to read so many items back from one vector."""
    from jaxdr.theory import bundles

    algebra = choose("space for this theory", space, bundles.ALGEBRAS)
    error = choose("structure", structure, bundles.STRUCTURES)
    if not 0 < accuracy <= 1 - 1e-10:
        raise InputError(f"--accuracy must be a share above 0 and below 1, not {accuracy}")
    if error is bundles.membership_error and items >= codebook:
        raise InputError(f"a set of {items} items needs a larger codebook than {codebook}")
    each = 1 - (1 - accuracy) / items if whole else accuracy
    typer.echo(
        bundles.dimension_for(items, codebook, each, algebra, normalized=normalized, error=error)
    )
