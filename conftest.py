import contextlib
import gc
import os
import re
import tempfile

import hypothesis
import jax
import jax.extend.backend
import matplotlib
import numpy as np
import pytest

import jaxdr
from jaxdr.cli import main

matplotlib.use("Agg")
hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=20, database=None
)
hypothesis.settings.load_profile("seeded")

# Most of the suite's time goes to compiling, which these shorten.
QUICK_COMPILER = (
    "--xla_cpu_parallel_codegen_split_count=1 "
    "--xla_backend_extra_options=xla_cpu_disable_tiled_emitter=true"
)


def pytest_configure(config):
    """Notebooks and other subprocesses inherit the settings."""
    config.addinivalue_line("markers", "optimized: runs longer than it compiles")
    config.addinivalue_line("markers", "slow: listed in tests/slow.txt")
    if not hasattr(config, "workerinput"):
        # All processes of a run share their programs, and leave the user's own cache alone.
        folder = tempfile.TemporaryDirectory(prefix="jaxdr-programs-")
        config.add_cleanup(folder.cleanup)
        settings = {
            "compilation_cache_dir": folder.name,
            "persistent_cache_min_compile_time_secs": 0,
        }
        for name, value in settings.items():
            os.environ[f"JAX_{name.upper()}"] = str(value)
            jax.config.update(f"jax_{name}", value)
    gc.set_threshold(100_000, 20, 20)  # Tracing makes many small objects.
    if not config.getoption("--optimize") and "JAX_DISABLE_MOST_OPTIMIZATIONS" not in os.environ:
        os.environ["XLA_FLAGS"] = f"{QUICK_COMPILER} {os.environ.get('XLA_FLAGS', '')}"
        os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "True"
        jax.config.update("jax_disable_most_optimizations", True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    lines = (config.rootpath / "tests/slow.txt").read_text().splitlines()
    slow = re.compile("|".join(line for line in lines if line and not line.startswith("#")))
    for item in items:
        if slow.search(item.nodeid):
            item.add_marker("slow")
        if item.name.endswith(("resonators.ipynb", "run[word-meaning.md]", "run[resonators.md]")):
            item.add_marker("optimized")


def pytest_addoption(parser):
    parser.addoption("--optimize", action="store_true", help="compile as for users: twice as slow")
    parser.addoption("--apart", action="store_true", help="try jit, vmap and each backend apart")
    parser.addoption("--kills", type=int, default=6, help="how often test_survival kills a run")


@pytest.fixture(autouse=True, scope="session")
def _own_receipts(tmp_path_factory):
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture
def key():
    return jax.random.key(0)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run `jaxdr ARGS` in an empty folder; gives (exit status, stdout, stderr)."""
    monkeypatch.chdir(tmp_path)

    def run(*args):
        with pytest.raises(SystemExit) as stop:
            main([str(arg) for arg in args])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def compiles():
    """`with compiles() as seen:` lists the programs that XLA compiles inside the block."""

    @contextlib.contextmanager
    def watch():
        seen = []

        def listen(event, duration, **details):
            if event.endswith("backend_compile_duration"):
                seen.append(details.get("fun_name"))

        jax.monitoring.register_event_duration_secs_listener(listen)
        try:
            yield seen
        finally:
            jax.monitoring.unregister_event_duration_listener(listen)

    return watch


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    # Each compiled program holds memory maps, of which a process may have only so many.
    if len(jax.extend.backend.get_backend().live_executables()) > 1500:
        jax.clear_caches()
    quick = not (item.config.getoption("--optimize") or item.get_closest_marker("optimized"))
    jax.config.update("jax_disable_most_optimizations", quick)
    os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(quick)
    return (yield)


@pytest.fixture(autouse=True)
def _examples(request, doctest_namespace):
    """Examples in docstrings run in an empty folder, with the names that the reference states."""
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        packages = ["coding", "data", "lab", "memory", "resonator", "train", "vsa"]
        doctest_namespace.update({name: getattr(jaxdr, name) for name in packages})
        doctest_namespace.update(jax=jax, jnp=jax.numpy, np=np, key=jax.random.key(0))
        doctest_namespace.update(Status=jaxdr.Status, raam=jaxdr.networks.raam)
