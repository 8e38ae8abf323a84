import math

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

from jaxdr import InputError, lab

RUNS = 2000


def estimate(values, dims=("trial",), **attrs):
    return lab.estimate(xr.DataArray(values, dims=dims, attrs=attrs))


def coverage(found, truth):
    return float(((found.low <= truth) & (truth <= found.high)).mean())


def test_a_mean_gets_students_interval():
    values = np.random.default_rng(0).normal(size=12)
    found, wanted = estimate(values), stats.ttest_1samp(values, 0).confidence_interval()
    assert (float(found.low), float(found.high)) == pytest.approx(tuple(wanted))


def test_a_study_can_say_that_a_share_is_gaussian(tmp_path):
    @lab.study(gaussian=["stated"])
    def trial(key):
        share = 0.9 + 0.01 * jax.random.normal(key)
        return {"stated": share, "unstated": share}

    results = lab.sweep(trial, seed=0, trials=6, out=tmp_path / "run")
    wanted = stats.ttest_1samp(results.stated.values.ravel(), 0).confidence_interval()
    row = lab.summary(lab.load(tmp_path / "run")).iloc[0]
    assert (row.stated_low, row.stated_high) == pytest.approx(tuple(wanted))
    assert row.unstated_low < 0.6


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float32])
@pytest.mark.parametrize(("successes", "trials"), [(0, 40), (1, 40), (40, 40), (1, 1), (7, 10**5)])
def test_successes_get_clopper_and_pearsons_interval(successes, trials, dtype):
    found = estimate((np.arange(trials) < successes).astype(dtype))
    wanted = stats.binomtest(successes, trials).proportion_ci(method="exact")
    assert (float(found.low), float(found.high)) == pytest.approx(tuple(wanted), rel=1e-4)


@pytest.mark.parametrize("trials", [2, 8, 200])
@pytest.mark.parametrize("shape", [(1, 1), (400, 400), (30, 1), (0.3, 3)])
def test_shares_get_gaffkes_interval(shape, trials):
    random = np.random.default_rng(0)
    values, weights = random.beta(*shape, trials), random.dirichlet(np.ones(trials + 1), 20_000)
    low, high = (np.quantile(weights @ [*values, end], q) for end, q in ((0, 0.025), (1, 0.975)))
    found = estimate(values)
    assert (float(found.low), float(found.high)) == pytest.approx(
        (low, high), abs=(high - low) / 15
    )


@pytest.mark.parametrize("trials", [2, 8, 20, 100])
@pytest.mark.parametrize(
    ("rates", "chances"),
    [([1, 0], [0.95, 0.05]), ([0.9, 0], [0.95, 0.05]), ([0.02, 1], [0.98, 0.02]), ([0.5], [1])],
)
def test_intervals_cover_when_whole_trials_fail_now_and_then(rates, chances, trials):
    random = np.random.default_rng(0)
    right = random.binomial(100, random.choice(rates, (RUNS, trials), p=chances))
    truth = np.dot(rates, chances)
    queries = right[:200, :, None] > np.arange(100)
    found = estimate(right / 100, ("run", "trial"))
    assert coverage(found, truth) >= 0.94
    assert 0 <= found.low.min() <= found.high.max() <= 1
    by_query = estimate(queries, ("run", "trial", "query"), samples="query")
    xr.testing.assert_allclose(by_query, found.isel(run=slice(200)))


def test_many_trials_give_about_students_width():
    values = np.random.default_rng(0).beta(2, 2, 2000)
    found, wanted = estimate(values), stats.ttest_1samp(values, 0).confidence_interval()
    assert float(found.high - found.low) == pytest.approx(wanted.high - wanted.low, rel=0.05)


def test_intervals_stay_in_the_range():
    assert estimate([1, 2, 900]).low == 0
    assert estimate(np.float32([0.6, 1 + 1e-7])).high <= 1
    percent = estimate([100.0] * 8, range=(0, 100))
    assert (percent.low, percent.high) == pytest.approx((100 * 0.025 ** (1 / 8), 100))
    assert estimate([200.0, 201], range=(0, 100)).high > 201


def test_a_study_can_say_that_small_numbers_are_no_shares(tmp_path):
    @lab.study(ranges={"loss": (0, math.inf)})
    def trial(key):
        return {"loss": 1e-5 * (1 + jax.random.uniform(key))}

    lab.sweep(trial, seed=0, trials=8, out=tmp_path)
    assert 1e-5 < lab.summary(lab.load(tmp_path)).loss_high[0] < 2e-5


def test_a_trial_that_is_nan_is_not_hidden():
    for values in ([1.0, np.nan, 3.0], [0.5, np.nan]):
        assert estimate(values).to_dataarray().isnull().all()


def test_every_metric_has_its_column_whatever_its_name_type_or_shape(tmp_path):
    def trial(key):
        small = {"brain": jnp.bfloat16(1.5), "half": jnp.float16(2.5)}
        return {"acc": 0.5, "acc_low": 3.0, "acc_high": 4.0, "each": jnp.arange(4.0)} | small

    lab.sweep(trial, seed=0, trials=3, out=tmp_path)
    row = pd.read_csv(tmp_path / "summary.csv").iloc[0]
    wanted = {"acc": 0.5, "acc_low": 3, "acc_high": 4, "each": 1.5, "brain": 1.5, "half": 2.5}
    assert row[[*wanted]].to_dict() == wanted
    assert row.acc_mean_low < 0.5 < row.acc_mean_high
    assert "3 [3, 3]" in (tmp_path / "report.html").read_text()


def test_trials_in_python_may_differ_in_their_shapes_and_reuse_a_buffer():
    buffer = np.zeros(2)

    @lab.study(traceable=False)
    def trial(key):
        buffer[:] += 1
        return {"y": buffer[: int(buffer[0])]}

    np.testing.assert_array_equal(lab.sweep(trial, seed=0, trials=2).y, [[1, np.nan], [2, 2]])


@pytest.mark.parametrize(
    ("metrics", "message"),
    [({"z": 1j}, "real or boolean"), ({"curve": 1}, "names axes"), ({"step": 1}, "an axis")],
)
def test_a_metric_that_could_not_be_kept_is_refused_before_any_trial(metrics, message):
    trial = lab.study(axes={"curve": ["step"]})(lambda key: metrics)
    with pytest.raises(InputError, match=message):
        lab.sweep(trial, seed=0, trials=2, dry_run=True)


@pytest.mark.parametrize("traceable", [True, False])
def test_a_tiny_parameter_is_kept_in_64_bits(traceable):
    trial = lab.study(traceable=traceable)(lambda key, x: {"y": jnp.asarray(x)})
    with jax.enable_x64(True):
        assert lab.sweep(trial, seed=0, trials=1, grid={"x": [1e-50]}).y.item() == 1e-50


@pytest.mark.parametrize("value", [1e-50, 1e50])
def test_a_parameter_beyond_32_bits_is_refused(value):
    with pytest.raises(InputError, match="JAX_ENABLE_X64"):
        lab.sweep(lambda key, x: {"y": x}, seed=0, trials=1, grid={"x": [1.0, value]})
