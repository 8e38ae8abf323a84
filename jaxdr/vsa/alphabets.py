"""Bits given as signs, and signs given as bits."""

from typing import Any

import numpy as np

from jaxdr.core import checks
from jaxdr.core.errors import InputError
from jaxdr.vsa.bsc import BSC
from jaxdr.vsa.map import MAP
from jaxdr.vsa.space import Space


def check(space: Space, name: str, x: Any) -> Any:
    """As `space.check`, and then `refuse`."""
    return refuse(space, name, space.check(name, x))


def refuse(space: Space, name: str, x: Any) -> Any:
    """Refuse concrete vectors that are all in the other space's alphabet."""
    if space.has_signs and checks.is_concrete(x):
        values = np.asarray(x)
        # The first few elements nearly always settle it.
        if {*values.flat[:32].tolist()} <= {1, _foreign(space)} and misread(space, values):
            held, wanted, other, change = (
                ("0 and 1", "+1 and -1", "BSC", "1 - 2 * x")
                if isinstance(space, MAP)
                else ("+1 and -1", "0 and 1", "MAP", "(1 - x) // 2")
            )
            raise InputError(
                f"{name} holds only {held}, but {type(space).__name__} is for {wanted}; "
                f"use vsa.{other}({space.dim}), or convert with {change}"
            )
    return x


def misread(space: Space, x: Any) -> Any:
    """Whether all of `x` is in the wrong alphabet. A bundle holds other values too."""
    if not isinstance(space, MAP | BSC):
        return np.False_
    if not checks.is_concrete(x):
        x = x[..., :32, :]  # XLA would write out a mask of all the rows.
    ones, wrong = x == 1, x == np.int32(_foreign(space))
    return (ones | wrong).all() & (ones.any(-1) & wrong.any(-1)).any()


def _foreign(space: Space) -> int:
    return 0 if isinstance(space, MAP) else -1
