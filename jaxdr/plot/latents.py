"""Arithmetic in a learned code, and what its single units stand for."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from jaxdr.core import ArrayLike, InputError
from jaxdr.geometry import directions, latents
from jaxdr.plot import memories
from jaxdr.plot.look import axes, text


def arithmetic(
    model: latents.Autoencoder,
    images: ArrayLike,
    analogies: directions.Analogies,
    columns: int = 12,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Show analogies in columns, evenly spaced through the list and so through the factors.

    Where an analogy averages several pairs, the first is shown.
    """
    images, count = np.asarray(images), len(analogies.target)
    if images.ndim != 3:
        raise InputError(f"images must have shape (images, height, width), not {images.shape}")
    chosen = np.linspace(0, count - 1, min(columns, count)).astype(int)
    some = directions.Analogies(*(part[chosen] for part in analogies))
    rows = {
        "a": images[some.a[:, 0]],
        "b": images[some.b[:, 0]],
        "c": images[some.c],
        "a − b + c in pixels": some.solve(images).clip(0, 1),
        "a − b + c in the code": np.asarray(model.decode(some.solve(model.encode(images)))),
        "held-out target": images[some.target],
    }
    ax = memories.pictures({k: 1 - 2 * row for k, row in rows.items()}, images.shape[1:], ax=ax)
    ax.set_anchor("E")  # Spare width goes to the long names of the rows.
    return ax


def units(
    codes: ArrayLike, factors: ArrayLike, names: Sequence[str], *, ax: Axes | None = None
) -> Axes:
    """Show the share of each unit's variance that each factor explains."""
    shares, ax = directions.explained(codes, factors), axes(ax)
    if len(names) != shares.shape[1]:
        raise InputError(f"there are {shares.shape[1]} factors, but {len(names)} names")
    picture = ax.imshow(shares.T, "Blues", vmin=0, vmax=1, aspect="auto")
    ax.figure.colorbar(picture, ax=ax, label="share of the unit's variance")
    ax.set_yticks(range(len(names)), [*map(text, names)])
    ax.set(xlabel="latent unit", ylabel="factor")
    ax.grid(False)
    return ax
