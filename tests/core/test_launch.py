import subprocess
import sys

import jax
import numpy as np
import pytest

from jaxdr.core import launch


@launch.compiled()
def shifted(rows, by):
    return {"sum": rows + by}


@pytest.mark.parametrize(("cores", "total"), [(1, 7), (2, 7), (4, 9), (8, 17), (4, 1)])
def test_sharing_among_cores_keeps_every_row_in_order(cores, total, monkeypatch):
    monkeypatch.setattr(launch, "cores", lambda: cores)
    result = launch.over_cores(shifted, np.arange(total), 10, least=2)
    assert result["sum"].tolist() == list(range(10, 10 + total))


def test_a_compiled_function_works_in_a_trace_even_on_constants():
    inside = jax.jit(lambda: launch.over_cores(shifted, np.arange(8), 1, least=2))()
    assert inside["sum"].tolist() == list(range(1, 9))


def test_every_share_runs_under_the_callers_settings(monkeypatch):
    monkeypatch.setattr(launch, "cores", lambda: 4)
    with jax.enable_x64(True):
        result = launch.over_cores(shifted, np.ones(8), 1e-12, least=2)
    assert np.asarray(result["sum"]).tolist() == [1 + 1e-12] * 8
    assert launch.over_cores(shifted, np.ones(8), 1e-12, least=2)["sum"].dtype == np.float32


def test_batched_linear_algebra_on_every_core_does_not_deadlock():
    program = """
import jax, jax.numpy as jnp
from jaxdr import lab
from jaxdr.core import launch

def invert(matrices):
    return jax.lax.fori_loop(0, 20, lambda _, x: jnp.linalg.inv(x), matrices)

stack = jnp.broadcast_to(jnp.eye(40), (64, 40, 40))
launch.over_cores(launch.compiled()(invert), stack, least=1)
trial = lambda key: {"trace": invert(stack[0] * (1 + jax.random.uniform(key))).trace()}
print(lab.sweep(trial, seed=0, trials=256, batch_size=32).sizes["trial"])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=300)
    assert done.stdout.strip() == b"256", done.stderr.decode()
