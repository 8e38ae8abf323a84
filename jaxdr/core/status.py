"""How a loop ended."""

import enum


class Status(enum.IntEnum):
    """How a loop ended. It says nothing about whether the answer is right.

    Results hold these as integers, so `result.status == Status.CONVERGED` gives a mask.

    Attributes:
        RUNNING: The loop goes on. Seen only when stepping by hand.
        CONVERGED: The model's own stopping rule was met.
        CYCLE: The state came back to an earlier one.
        LIMIT: The steps ran out.
        NON_FINITE: The input or the state held NaN or infinity, or had no direction.
        COMPLETED: A training ran all its epochs, or a search tried everything and found nothing.
    """

    RUNNING = 0
    CONVERGED = 1
    CYCLE = 2
    LIMIT = 3
    NON_FINITE = 4
    COMPLETED = 5
