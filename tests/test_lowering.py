"""Every public function lowers for GPUs and TPUs, which needs neither. None is run on one here."""

import importlib
import inspect

import jax
import pytest
from calls import CALLS, HOST_ONLY, KEY, X

from jaxdr._kernels import backend

PACKAGES = ("coding", "geometry", "memory", "networks", "resonator", "train", "vsa")


@pytest.fixture(autouse=True, scope="module")
def _accelerator():
    jax.clear_caches()  # A cached trace would keep the branches that it took for the CPU.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backend, "on_cpu", lambda: False)
        yield


def lower(call):
    arrays = jax.jit(lambda key, x: jax.tree.leaves(call(key, x)))
    return jax.export.export(arrays, platforms=["cuda", "tpu"])(KEY, X)


def public_functions(module):
    """What a package's stub exports, and what the modules that it exports define."""
    own = [n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    for name in getattr(module, "__all__", own):
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from public_functions(value)
        elif inspect.isfunction(inspect.unwrap(value)) and not name.startswith("_"):
            yield f"{module.__name__.removeprefix('jaxdr.')}.{name}"


@pytest.mark.parametrize("name", CALLS)
def test_it_lowers(name):
    assert lower(CALLS[name]).out_avals


def test_a_call_to_the_host_would_fail():
    with pytest.raises((NotImplementedError, ValueError), match="callback"):
        lower(lambda key, x: jax.pure_callback(abs, x, x))


def test_every_public_function_is_in_the_table_or_runs_on_the_host():
    packages = [importlib.import_module(f"jaxdr.{name}") for name in PACKAGES]
    public = {name for package in packages for name in public_functions(package)}
    host = {f"{module}.{name}" for module, names in HOST_ONLY.items() for name in names.split()}
    assert sorted(public - host - {name.split()[0] for name in CALLS}) == []
    assert host <= public
