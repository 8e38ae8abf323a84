import multiprocessing
import os
from pathlib import Path

import pytest

RUNNER = """
import os, signal

# A shell starts background jobs with Ctrl-C ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
for number in (1, 2):
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
os.environ.update(environment)
import jax
from jaxdr import cli
from jaxdr.lab import engine

jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", devices)
engine.CHUNK_SECONDS = 0.02
try:
    cli.main(arguments)
finally:
    jax.distributed.shutdown()
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Start `jaxdr ARGS` as a process of its own, forked from one that has done the imports."""
    monkeypatch.chdir(tmp_path)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["jaxdr.cli.printing", "jaxdr.lab.sweeps", "jaxdr.plot.look"])
    started = []

    def launch(*arguments, devices=1, environment=()):
        log = Path(f"{len(started)}.log")
        names = {"arguments": [*map(str, arguments)], "devices": devices, "log": os.fspath(log)}
        names["environment"] = dict(environment)
        process = context.Process(target=exec, args=(RUNNER, names))
        process.start()
        process.output = log.read_text
        started.append(process)
        return process

    yield launch
    for process in started:
        process.kill()
        process.join()
