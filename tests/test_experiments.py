import pandas as pd
import pytest

from jaxdr import lab


@pytest.mark.parametrize("name", lab.experiments())
def test_every_experiment_runs_quickly_and_reports(name, cli, tmp_path):
    status, out, err = cli("run", name, "--quick")
    folder = tmp_path / "runs" / f"{name}-quick"
    assert (status, err) == (0, "")
    assert "report.html" in out
    assert "<img" in (folder / "report.html").read_text()
    assert len(pd.read_csv(folder / "summary.csv"))
    assert "no" not in pd.read_csv(folder / "claims.csv").holds.tolist()
