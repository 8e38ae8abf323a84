"""Spaces by name, for configs and the command line."""

import numpy as np

from jaxdr.core import ArrayLike
from jaxdr.core.names import choose
from jaxdr.core.variants import Variants
from jaxdr.vsa.blocks import SparseBlocks
from jaxdr.vsa.elementwise import BSC, HLB, MAP, MAPC, MAPI
from jaxdr.vsa.fhrr import FHRR
from jaxdr.vsa.hrr import HRR
from jaxdr.vsa.matrices import GHRR, MBAT, VTB
from jaxdr.vsa.modular import CGR, MCR
from jaxdr.vsa.space import Space
from jaxdr.vsa.tensor import TensorProduct

SPACES = Variants[type[Space]]("space", {
    "map": MAP,
    "bsc": BSC,
    "hrr": HRR,
    "fhrr": FHRR,
    "map-i": MAPI,
    "map-c": MAPC,
    "hlb": HLB,
    "vtb": VTB,
    "mbat": MBAT,
    "sparse": SparseBlocks,
    "mcr": MCR,
    "cgr": CGR,
    "ghrr": GHRR,
    "tensor": TensorProduct,
})  # fmt: skip


def space_named(name: str, dim: int) -> Space:
    """Make the space that `SPACES` lists under `name`.

    Args:
        name: Such as "map", "bsc", "hrr" or "fhrr".
        dim: The length of a vector.

    Returns:
        The space, with its other settings at their defaults.

    Example:
        >>> space_named("fhrr", 512)
        FHRR(dim=512)
    """
    return choose("space", name, SPACES)(dim)


def space_of(vectors: ArrayLike) -> Space:
    """The space that values suggest: MAP for ±1, BSC for 0 and 1, FHRR if complex, else HRR."""
    values = np.asarray(vectors)
    dim = values.shape[-1]
    if np.iscomplexobj(values):
        return FHRR(dim)
    if ((values == 1) | (values == -1)).all():
        return MAP(dim)
    return BSC(dim) if ((values == 1) | (values == 0)).all() else HRR(dim)
