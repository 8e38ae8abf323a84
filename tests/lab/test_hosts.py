"""Clusters and containers, imitated by their files and environment variables."""

import json
import socket
from types import SimpleNamespace

import jax
import pytest

from jaxdr import InputError, lab
from jaxdr.lab import hosts, machine

GIB = 2**30


@pytest.mark.parametrize(
    ("groups", "files", "environment"),
    [
        ("0::/", {"memory.max": GIB}, {}),
        ("0::/job/step", {"job/step/memory.max": "max", "job/memory.max": GIB}, {}),
        ("5:cpu:/a\n4:memory:/docker/a", {"memory/memory.limit_in_bytes": GIB}, {}),
        ("0::/", {}, {"SLURM_MEM_PER_NODE": "1024"}),
        ("0::/", {}, {"SLURM_MEM_PER_CPU": "256", "SLURM_CPUS_ON_NODE": "4"}),
    ],
)
def test_the_budget_sees_a_limit_on_memory(groups, files, environment, tmp_path, monkeypatch):
    for name, text in (files | {"own": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert machine.survey(False).memory == 0.75 * GIB
    monkeypatch.setattr(hosts, "neighbours", 3)
    assert machine.survey(False).memory == 0.25 * GIB


@pytest.fixture
def join(monkeypatch, tmp_path):
    """Join as one of several processes at these (host, visible GPUs); gives JAX's settings."""
    monkeypatch.setattr(hosts, "_DEVICES", tmp_path)
    monkeypatch.setattr(hosts, "neighbours", 1)
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **__: None)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(0, 0, 0, "", ("127.0.1.1", 0))])
    for name in ("nvidia0", "nvidia1", "nvidia2", "nvidia3", "nvidiactl"):
        (tmp_path / name).touch()

    def as_process(rank, places, coordinator="localhost:1"):
        settings, (host, visible) = {}, places[rank]
        client = SimpleNamespace(
            key_value_set=lambda *_: None,
            wait_at_barrier=lambda *_: None,
            key_value_dir_get=lambda d: [(f"{d}/{i}", json.dumps(p)) for i, p in enumerate(places)],
        )
        monkeypatch.setattr(
            hosts, "_state", lambda: SimpleNamespace(client=client, process_id=rank)
        )
        monkeypatch.setattr(socket, "gethostname", lambda: host)
        monkeypatch.setattr(jax.config, "update", settings.__setitem__)
        monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible or "")
        if visible is None:
            monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
        lab.join(coordinator, len(places), rank)
        return settings.get("jax_cuda_visible_devices")

    return as_process


@pytest.mark.parametrize(
    ("places", "gpus"),
    [
        ([("a", None), ("b", None), ("a", None)], ["0,2", "0,1,2,3", "1,3"]),
        ([("a", "4,5")] * 2, ["0", "1"]),
        # Slurm's --gpus-per-task=1, without and with control groups.
        ([("a", "0"), ("a", "1")], ["0", "0"]),
        ([("a", "0")] * 2, ["0", "0"]),
        ([("a", "")], [None]),
    ],
)
def test_the_processes_of_a_host_divide_the_gpus_that_they_see(join, places, gpus):
    assert [join(rank, places) for rank in range(len(places))] == gpus


def test_a_coordinator_that_other_hosts_cannot_reach_is_named(join, monkeypatch):
    with pytest.warns(UserWarning, match=r"node1 is 127\.0\.1\.1"):
        join(0, [("a", "")], "node1:1")
    monkeypatch.setenv("SLURM_STEP_NUM_NODES", "2")
    with pytest.raises(InputError, match=r"node1 is 127\.0\.1\.1"):
        join(0, [("a", "")], "node1:1")
