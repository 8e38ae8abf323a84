"""Every study that JAX can trace lowers for GPUs and TPUs, along the branches that they take."""

import jax
import numpy as np
import pytest

from jaxdr import lab
from jaxdr._kernels import backend
from jaxdr.lab import sweeps


@pytest.mark.parametrize("name", lab.experiments())
def test_a_study_lowers_for_cuda_and_tpu(name, monkeypatch):
    monkeypatch.setattr(backend, "on_cpu", lambda: False)
    plan, _ = sweeps.plan_of(name, quick=True)
    if not plan.study.traceable:
        pytest.skip("it runs in Python; test_calls.py covers the functions that it calls")
    # Sizes change no operation, but a method's or a space's name does.
    kinds = {
        tuple(value for value in program.static.values() if isinstance(value, str)): program
        for program in plan.programs.values()
    }
    for program in kinds.values():
        exported = jax.export.export(program.batched, platforms=["cuda", "tpu"])(*program.blanks)
        assert exported.platforms == ("cuda", "tpu")
        assert {value.shape[0] for value in exported.out_avals} == {program.width}
        assert not any(value.dtype == np.float64 for value in exported.out_avals)
