"""What the routes of a factorization cost on this kind of device, in seconds on one core."""

from typing import NamedTuple

from jaxdr._kernels import backend


class Rates(NamedTuple):
    """Rough times, and the sizes that suit the device.

    Attributes:
        call: Starting a program.
        step: A pass through a loop of small operations.
        multiply: One term of a product of float matrices.
        element: Writing one element.
        word: Comparing 32 bits.
        probe: One read of a table in the cache. A write costs three.
        far: The bits of an address at which a read takes twice as long.
        widest: The most bits of an address. A table and its scratch take 20 bytes a slot.
        tile: The reads in one pass.
        lanes: The most queries in one pass.
        scores: The similarities in one pass.
    """

    call: float
    step: float
    multiply: float
    element: float
    word: float
    probe: float
    far: int
    widest: int
    tile: int
    lanes: int
    scores: int


_CPU = Rates(4e-5, 1e-5, 2.2e-11, 5e-10, 3e-10, 9e-10, 20, 22, 2**15, 32, 2**19)
# Estimates, not measurements.
_ACCELERATOR = Rates(1e-4, 1.5e-4, 5e-14, 3e-12, 1e-12, 1e-11, 24, 24, 2**24, 1024, 2**25)


def current() -> Rates:
    """Those of the device that programs run on."""
    return _CPU if backend.on_cpu() else _ACCELERATOR
