"""Every public function gives one result: called directly, and under `jit` and `vmap` along the
branches that it takes on accelerators. It lowers for GPUs and TPUs, but is run on neither.

One program tries all three. With `--apart` each has its own too, which shows the one at fault.
"""

import importlib
import inspect

import chex
import jax
import numpy as np
import pytest
from calls import CALLS, HOST_ONLY, KEY, X

from jaxdr._kernels import backend

PACKAGES = ("coding", "geometry", "layers", "memory", "networks", "resonator", "train", "vsa")
# Part of the key of JAX's caches, so that no trace for one backend is taken for the other.
ACCELERATOR = jax.make_user_context(False)
OTHER_KEY = jax.random.key(1)
PAIR = jax.numpy.stack([OTHER_KEY, KEY]), np.stack([-X, X])
# A second call must compile nothing. The tests of their own packages watch the others.
MAIN = [
    "coding.decode",
    "factorize",
    "memory.analysis.label",
    "memory.boltzmann.sample",
    "memory.hopfield.store storkey",
    "memory.store pseudo-inverse",
    "memory.store softmax",
    "networks.relations.complete",
    "resonator.exact.eliminate",
    "resonator.exact.search",
    "resonator.scenes.factorize resonator",
    "resonator.trees.find",
    "vsa.Space map",
    "vsa.classify.fit ridge",
    "vsa.classify.predict",
    "vsa.encoders.fractional_power",
    "vsa.encoders.ngrams",
    "vsa.records.decode",
    "vsa.sequences.decode",
]


def arrays(call):
    def leaves(key, x):
        found = [x for x in jax.tree.leaves(call(key, x)) if hasattr(x, "shape")]
        return [x for x in found if not jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key)]

    return leaves


def lower(program, *args):
    return jax.export.export(program, platforms=["cuda", "tpu"])(*args)


def agree(direct, other):
    """Traced integers may come as floats, so that NaN can mark what could not be checked."""
    for a, b in zip(direct, other, strict=True):
        if a.dtype.kind in "biu":
            np.testing.assert_array_equal(a, b)
        else:
            chex.assert_trees_all_close(a, b, rtol=2e-3, atol=2e-3)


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
def test_it_gives_one_result_however_it_is_run(name, compiles, monkeypatch, request):
    monkeypatch.setattr(backend, "on_cpu", lambda: not ACCELERATOR.value)
    call = arrays(CALLS[name])
    direct = call(KEY, X)
    assert direct
    if name in MAIN:
        with compiles() as seen:
            call(OTHER_KEY, -X)
        assert seen == []
    with ACCELERATOR(True):
        mapped = jax.jit(jax.vmap(call))
        agree(direct, [x[1] for x in mapped(*PAIR)])
        assert lower(mapped, *PAIR).out_avals
    if request.config.getoption("--apart"):
        agree(direct, jax.jit(call)(KEY, X))
        agree(direct, [x[1] for x in jax.vmap(call)(*PAIR)])
        with ACCELERATOR(True):
            agree(direct, jax.jit(call)(KEY, X))


def test_a_call_to_the_host_would_fail():
    with pytest.raises((NotImplementedError, ValueError), match="callback"):
        lower(jax.jit(lambda key, x: jax.pure_callback(abs, x, x)), KEY, X)


def test_every_public_function_is_in_the_table_or_runs_on_the_host():
    packages = [importlib.import_module(f"jaxdr.{name}") for name in PACKAGES]
    public = {name for package in packages for name in public_functions(package)}
    host = {f"{module}.{name}" for module, names in HOST_ONLY.items() for name in names.split()}
    assert sorted(public - host - {name.split()[0] for name in CALLS}) == []
    assert host <= public
