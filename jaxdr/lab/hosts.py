"""Several processes on one run: joining them, and the few messages that they exchange.

Trials are independent, so there are no collectives. Numbers travel through the run folder, and
messages through the key-value store of JAX's coordinator.
"""

import ipaddress
import itertools
import json
import os
import re
import socket
import warnings
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import jax

from jaxdr.core import InputError
from jaxdr.core.errors import InputWarning

_PATIENCE_MS = 2000
_DEVICES = Path("/dev")
_runs = itertools.count()
# The processes of the team on this host, this one included.
neighbours = 1


class TeamError(InputError):
    """Another process of the run has stopped with an error."""


def join(coordinator: str, processes: int | None = None, process: int | None = None) -> None:
    """Join other processes, so that `run` and `sweep` share their trials among them.

    Every process calls this before it uses JAX, and then makes the same calls. Processes
    on one host divide its GPUs and its memory.

    Args:
        coordinator: HOST:PORT at which process 0 listens, on that interface alone.
        processes: How many there are. JAX finds out under Slurm, Open MPI and on TPU pods.
        process: This one's number, from 0. It goes with `processes`.
    """
    address = re.fullmatch(r"\[?(.+?)\]?:(\d+)", coordinator)
    if not address or not 0 < int(address[2]) < 2**16:
        raise InputError(f"the coordinator must be HOST:PORT, not {coordinator!r}")
    if (processes is None) != (process is None):
        raise InputError("give the number of processes and this one's number, or neither")
    _require_reachable(address[1])
    # Gloo would open ports on other interfaces, and the preemption service would swallow SIGTERM.
    jax.config.update("jax_cpu_collectives_implementation", None)
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(
            coordinator,
            processes,
            process,
            cluster_detection_method=None if processes is None else "deactivate",
            coordinator_bind_address=coordinator,
        )
    except ValueError as error:
        raise InputError(
            "give the number of processes and this one's number, from 0, or start them with "
            f"Slurm or Open MPI ({error})"
        ) from None
    _divide_host()


def _require_reachable(host: str) -> None:
    """Debian and Ubuntu resolve a host's own name to 127.0.1.1, where no other host can call."""
    try:
        found = str(socket.getaddrinfo(host, None)[0][4][0])
    except socket.gaierror as error:
        raise InputError(f"the coordinator's host {host} is unknown here: {error}") from None
    if not ipaddress.ip_address(found).is_loopback:
        return
    message = (
        f"the coordinator {host} is {found} here, which other hosts cannot reach; give its address "
        "on the cluster's network, such as the first that `hostname -I` prints"
    )
    world, local = (os.environ.get(f"OMPI_COMM_WORLD_{size}") for size in ("SIZE", "LOCAL_SIZE"))
    if int(os.environ.get("SLURM_STEP_NUM_NODES", 1)) > 1 or world != local:
        raise InputError(message)
    if host not in ("localhost", found):
        warnings.warn(message, InputWarning, stacklevel=3)


def _divide_host() -> None:
    """Give each process its own of the GPUs that it sees together with others.

    JAX would give all to each, or under Slurm the one with the task's number, which a task that
    sees only its own does not have.
    """
    global neighbours
    state, visible = _state(), os.environ.get("CUDA_VISIBLE_DEVICES")
    own = [socket.gethostname(), visible]
    state.client.key_value_set(f"jaxdr/hosts/{state.process_id}", json.dumps(own))
    state.client.wait_at_barrier("jaxdr-hosts", 300_000)
    places = {
        int(key.rpartition("/")[2]): json.loads(place)
        for key, place in state.client.key_value_dir_get("jaxdr/hosts")
    }
    neighbours = sum(place[0] == own[0] for place in places.values())
    sharing = sorted(rank for rank, place in places.items() if place == own)
    listed = _DEVICES.glob("nvidia[0-9]*") if visible is None else filter(None, visible.split(","))
    gpus, turn = len([*listed]), sharing.index(state.process_id)
    if gpus and "JAX_LOCAL_DEVICE_IDS" not in os.environ:
        mine = range(gpus)[turn :: len(sharing)] or [turn % gpus]
        jax.config.update("jax_cuda_visible_devices", ",".join(map(str, mine)))
        if len(sharing) > gpus:
            os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def _state() -> Any:
    # JAX has no public name for the coordinator's store.
    from jax._src.distributed import global_state

    return global_state


class Team:
    """The processes of one run. An error that leaves its `with` block stops the others too."""

    def __init__(self) -> None:
        self.rank, self.size = jax.process_index(), jax.process_count()
        self._prefix = f"jaxdr/{next(_runs)}"
        self._store: Any = _state().client if self.size > 1 else None

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is not None and not isinstance(error, TeamError):
            self.send("error", str(error) or type(error).__name__)

    def send(self, topic: str, value: Any = None) -> None:
        """Leave a message for the others."""
        if self.size > 1:
            self._store.key_value_set(f"{self._prefix}/{topic}/{self.rank}", json.dumps(value))

    def receive(self, topic: str, sender: int = 0) -> Any:
        """Wait for a message, however long its sender works."""
        while True:
            try:
                key = f"{self._prefix}/{topic}/{sender}"
                return json.loads(self._store.blocking_key_value_get(key, _PATIENCE_MS))
            except jax.errors.JaxRuntimeError as error:
                if "DEADLINE_EXCEEDED" not in str(error):
                    raise
            self.check()

    def check(self) -> None:
        """Raise if another process has stopped."""
        if self.size > 1 and (errors := self._store.key_value_dir_get(f"{self._prefix}/error")):
            key, message = errors[0]
            raise TeamError(f"process {key.rpartition('/')[2]} stopped: {json.loads(message)}")
