from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

from jaxdr import lab
from jaxdr.lab import catalog, statistics

STUDY = """
import jax
from jaxdr import lab

@lab.study(findings={"average": lambda results: results.height.mean()})
def trial(key):
    return {"height": jax.random.normal(key)}
"""
CONFIG = """
title = "Heights"
study = "heights.py:trial"
trials = 400
claims = [
    { claim = "by cell", source = "a", metric = "height", near = 0, tolerance = 0.2 },
    { claim = "as a finding", source = "b", metric = "average", above = 1, note = "<b>untrue" },
]
"""


def test_the_index_holds_every_claim_and_outlives_a_broken_experiment(cli, monkeypatch):
    Path("heights.py").write_text(STUDY)
    Path("heights.toml").write_text(CONFIG)
    Path("broken.toml").write_text('study = "gone"')
    known = {name: Path(f"{name}.toml") for name in ("broken", "heights")}
    monkeypatch.setattr(catalog, "experiments", lambda: known)

    status, out, err = cli("reproduce")
    assert (status, "jaxdr: broken: " in err) == (1, True)
    assert "no  heights: as a finding" in out
    claims = pd.read_csv("runs/claims.csv")
    assert claims.holds.tolist() == ["yes", "no"]
    # Student's interval and the resampled one estimate the same thing: 2 * 1.96 / sqrt(400).
    np.testing.assert_allclose(claims.measured_high - claims.measured_low, 0.196, rtol=0.3)
    page = Path("runs/index.html").read_text()
    assert 'href="heights/report.html"' in page
    assert "&lt;b&gt;untrue" in page
    assert cli("reproduce", "heights")[0] == 0
    assert cli("reproduce", "hieghts")[0] == 2


@pytest.mark.parametrize("trials", [6, 25])
def test_a_median_gets_the_interval_of_the_sign_test(trials):
    values = np.random.default_rng(0).exponential(size=trials)
    found = statistics.median(xr.DataArray(values, dims=["trial"]))
    wanted = stats.quantile_test(values).confidence_interval()
    assert (found.low, found["mean"], found.high) == (wanted.low, np.median(values), wanted.high)


def test_sums_taken_in_blocks_give_the_same_estimate(monkeypatch):
    values = np.random.default_rng(0).random((2, 11, 3)) < 0.5
    attrs = {"samples": "query"}
    metric = xr.DataArray(values, dims=["size", "trial", "query"], attrs=attrs)
    whole = lab.estimate(metric)
    monkeypatch.setattr(statistics, "_BLOCK", 24)
    xr.testing.assert_allclose(lab.estimate(metric), whole)
