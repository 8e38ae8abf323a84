import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from jaxdr import Status, Trajectory, memory, resonator, train, vsa
from jaxdr.memory import analysis


def lines(result):
    return [line.strip() for line in repr(result).splitlines()]


def test_one_result_shows_its_values_and_its_status_by_name():
    fields = [5, 7, 100], 0.80078125, True, 12, Status.CONVERGED
    assert lines(resonator.Factorization(*map(jnp.asarray, fields))) == [
        "Factorization",
        "indices: [5 7 100]",
        "similarity: 0.8008",
        "found: True",
        "steps: 12",
        "status: CONVERGED",
    ]
    assert "kind: MIXTURE" in lines(analysis.Labels(np.int32(analysis.Kind.MIXTURE), 0, 0.5))


def test_a_batch_is_summed_up():
    values = np.r_[np.nan, np.linspace(0, 1, 1999)]
    assert lines(vsa.Match(np.arange(2000), values, values * np.nan, np.arange(2000) > 0))[1:] == [
        "index: shape (2000,), from 0 to 1999, mean 999.5",
        "similarity: shape (2000,), from 0 to 1, mean 0.5, 1 not finite",
        "margin: shape (2000,), 2,000 not finite",
        "found: shape (2000,), 1,999 true",
    ]


def test_results_nest_and_models_show_only_their_size():
    recall = memory.Recall(np.ones((2, 500)), np.array([1, 9]), np.array([1, 3]))
    assert "    status: 1 CONVERGED, 1 LIMIT" in repr(Trajectory(recall, np.ones(0)))
    fit = train.Fit(nnx.Linear(3, 2, rngs=nnx.Rngs(0)), {"loss": np.array([2, 0.5])}, 3, None)
    assert lines(fit)[1:4] == ["model: Linear of 8 numbers", "history: dict", "loss: [2 0.5]"]


def test_a_result_prints_inside_a_trace_and_as_shapes():
    def traced(x):
        result = memory.Recall(x, x, x)
        assert "int32[3]" in repr(result)
        return result

    assert "shape=(3,)" in repr(jax.eval_shape(traced, np.ones(3, "i4")))
