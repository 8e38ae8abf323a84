"""What this process has to run a sweep on: devices, threads and memory."""

import contextlib
import dataclasses
import os
from collections.abc import Iterator
from pathlib import Path

import jax
import psutil
import pydantic

from jaxdr import _batching
from jaxdr.core import InputError
from jaxdr.lab import hosts

# The rest is for Python, the compiler and whatever else the machine runs.
HOST_SHARE = 0.75
DEVICE_SHARE = 0.9
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


@dataclasses.dataclass(frozen=True)
class Machine:
    """The resources of one process.

    Attributes:
        devices: Each call of a program is sharded over these.
        workers: Threads that call programs at once.
        memory: The bytes that all those calls may take on one device. The devices of a CPU share
            their memory, so each has a part of the budget.
        host_memory: The bytes that the results may take.
    """

    devices: tuple[jax.Device, ...]
    workers: int
    memory: int
    host_memory: int


def survey(traceable: bool, memory: int | str | None = None) -> Machine:
    """Take stock for a study. `memory` is the user's budget, in bytes or as text like "8GiB"."""
    devices = tuple(jax.local_devices()[: None if traceable else 1])
    host = int(HOST_SHARE * min(_memory_limits()))
    budget = None if memory is None else _bytes(memory)
    if (workers := _batching.workers(devices)) is None:
        limit = (devices[0].memory_stats() or {}).get("bytes_limit", host)
        return Machine(devices, 1, budget or int(DEVICE_SHARE * limit), host)
    budget = budget or host // hosts.neighbours
    return Machine(devices, workers if traceable else 1, budget // len(devices), host)


def _memory_limits() -> Iterator[int]:
    """The machine's memory, and the limits of a container, a control group or a Slurm job."""
    yield psutil.virtual_memory().total
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.is_file() else ():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        file = "memory.limit_in_bytes" if controllers else "memory.max"
        # Limits hold for all groups below. In a container the mount starts at its own group.
        group = Path(name.lstrip("/"))
        for above in (group, *group.parents):
            with contextlib.suppress(OSError, ValueError):
                yield int((_GROUPS / controllers / above / file).read_text())
    slurm = ("SLURM_MEM_PER_NODE", "SLURM_MEM_PER_CPU", "SLURM_CPUS_ON_NODE")
    node, each, cpus = (int(os.environ.get(name) or 0) for name in slurm)
    if mebibytes := node or each * cpus:
        yield mebibytes * 2**20


def size(count: float) -> str:
    """A number of bytes, for people."""
    return pydantic.ByteSize(count).human_readable(separator=" ")


def _bytes(memory: int | str) -> int:
    try:
        if count := pydantic.TypeAdapter(pydantic.ByteSize).validate_python(memory):
            return int(count)
    except pydantic.ValidationError:
        pass
    raise InputError(f"memory must be a positive size, such as 8GiB or 500MB, not {memory!r}")
