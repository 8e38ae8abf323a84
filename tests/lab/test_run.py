import errno
import json
import shutil
from pathlib import Path

import filelock
import pandas as pd
import pytest
import xarray as xr

from jaxdr import lab
from jaxdr.lab import engine, programs, store

STUDY = """
import jax

def trial(key, bias: float, tosses: int = 1, method: str = "fair", coin: str | None = None):
    return {"heads": jax.random.bernoulli(key, bias), "word": jax.random.randint(key, (), 0, 99)}
"""
CONFIG = """
title = "Coins <script>alert(1)</script>"
study = "coins.py:trial"
trials = 400

[sweep]
bias = [0.0, 0.5, 1.0]

[[claims]]
claim = "=1+1 a fair coin"
source = "arithmetic"
metric = "heads"
where = { bias = 0.5 }
near = 0.5
tolerance = 0.1

[[claims]]
claim = "every coin shows heads"
source = "nobody"
metric = "heads"
at_least = 0.4
"""
FOLDER = Path("runs/coins")


@pytest.fixture
def coins(cli):
    Path("coins.py").write_text(STUDY)
    Path("coins.toml").write_text(CONFIG)
    return lambda *options: cli("run", "coins.toml", *options)


@pytest.fixture
def trials_run(monkeypatch):
    counts, call = [], programs.Program.__call__

    def counting(self, identity, cell, numbers):
        counts.append(len(numbers))
        return call(self, identity, cell, numbers)

    monkeypatch.setattr(programs.Program, "__call__", counting)
    return counts


def test_a_run_writes_its_folder_and_judges_its_claims(coins):
    status, out, _ = coins()
    assert status == 0
    assert str(FOLDER / "report.html") in out
    summary, claims = (pd.read_csv(FOLDER / name) for name in ("summary.csv", "claims.csv"))
    assert list(summary)[:4] == ["bias", "heads", "heads_low", "heads_high"]
    assert summary.heads.tolist() == lab.load(FOLDER).heads.mean("trial").values.tolist()
    assert list(claims) == ["claim", "source", "expected", "measured", "tolerance", "holds"]
    assert claims.holds.tolist() == ["yes", "no"]
    assert claims.measured.tolist() == [summary.heads[1], 0]
    assert json.loads((FOLDER / "environment.json").read_text())["format"] == 2
    assert coins("--check")[0] == 1

    page = (FOLDER / "report.html").read_text()
    assert "<script" not in page
    assert 'src="data:image/svg+xml' in page
    assert "http" not in page.split("<img")[0]
    assert claims.claim[0] == "'=1+1 a fair coin"


@pytest.mark.parametrize(
    ("options", "holds"),
    [
        (["--quick"], ["untested", "untested"]),
        (["--set", "tosses=2"], ["untested", "untested"]),
        (["--set", "bias=[0.5, 0.7]"], ["yes", "untested"]),
        (["--set", "coin=mine"], ["untested", "untested"]),
        (["--set", "bias=0.5"], ["yes", "untested"]),
    ],
)
def test_claims_are_not_judged_on_another_experiment(coins, options, holds):
    status, _, err = coins("--check", "--out", "x", *options)
    assert (status, "nothing was checked" in err) == ((0, False) if "yes" in holds else (1, True))
    assert pd.read_csv("x/claims.csv").holds.tolist() == holds


def test_running_again_does_nothing_and_extending_does_only_the_rest(coins, cli, trials_run):
    coins()
    trials_run.clear()
    assert coins()[0] == cli("run", FOLDER / "config.toml")[0] == 0
    assert sum(trials_run) == 0
    more = ["--set", "trials=500", "--set", "sweep.bias=[0, 0.25, 0.5, 1]"]
    coins(*more)
    assert sum(trials_run) == 3 * 100 + 500
    assert [path.name for path in Path("runs").iterdir()] == ["coins"]
    coins(*more, "--out", "fresh", "--set", "batch_size=37")
    xr.testing.assert_identical(lab.load(FOLDER), lab.load("fresh"))


def test_a_full_disk_loses_no_stored_chunk_and_the_run_resumes(coins, trials_run, monkeypatch):
    coins("--out", "unbroken")
    monkeypatch.setattr(engine, "CHUNK_SECONDS", 60)
    room, write = iter(range(2)), store.write_atomically

    def filling(path, contents):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device", str(path))
        write(path, contents)

    with monkeypatch.context() as patch:
        patch.setattr(store, "write_atomically", filling)
        status, _, err = coins()
    assert status == 2
    assert "No space left" in err
    next(FOLDER.glob("chunks/*/*.npz")).write_bytes(b"damaged")
    trials_run.clear()
    coins()
    assert sum(trials_run) == 1200 - 400
    xr.testing.assert_identical(lab.load(FOLDER), lab.load("unbroken"))


@pytest.mark.parametrize("change", ["seed=1", "tosses=2", "trials=10", "bias=[0.5]", "code"])
def test_another_experiment_neither_reuses_nor_overwrites_old_numbers(coins, change):
    coins()
    before = (FOLDER / "results.nc").read_bytes()
    options = ["--set", change]
    if change == "code":
        options = []
        Path("coins.py").write_text(STUDY.replace("99", "98"))
    status, _, err = coins(*options, "--out", FOLDER)
    assert status == 2
    assert "choose another folder" in err
    assert "coins-2" in coins(*options)[1]
    assert (FOLDER / "results.nc").read_bytes() == before


def test_a_folder_of_other_files_or_in_use_is_refused(coins):
    assert "holds other files" in coins("--out", ".")[2]
    coins()
    with filelock.FileLock(FOLDER / ".lock"):
        assert "another process" in coins()[2]


def test_reports_are_rebuilt_and_compared_without_the_study(coins, cli):
    coins("--out", "a", "--set", 'method=["$\\\\frac{$", "_b"]')
    coins("--out", "b")
    Path("coins.py").write_text("raise SystemExit('imported')")
    page = Path("a/report.html").read_text()
    Path("a/report.html").unlink()
    assert cli("report", "a", "--export", "pdf")[0] == 0
    assert Path("a/report.html").read_text() == page
    assert Path("a/report-figure-1.pdf").read_bytes().startswith(b"%PDF")
    assert cli("report", "a", "b")[1].strip() == "Report: comparison.html"
    assert "<tr><td>b</td>" in Path("comparison.html").read_text()
    shutil.rmtree("b")
    assert cli("report", "b")[0] == 2


def test_a_config_saved_on_windows_gives_the_same_run(coins):
    coins()
    Path("coins.toml").write_text(CONFIG, encoding="utf-8-sig", newline="\r\n")
    assert coins("--out", FOLDER)[0] == 0


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("trials =", "trails =", "unknown key 'trails' (did you mean 'trials'?)"),
        ("trials = 400", "trials = 0", "trials: Input should be greater"),
        ("trials = 400", "trials = ", "not valid TOML"),
        ("bias = [0.0,", "bais = [0.0,", "did you mean 'bias'"),
        ("[0.0,", "[nan,", "sweep.bias.0"),
        ("[0.0, 0.5, 1.0]", '["high"]', "parameter bias"),
        ("tolerance = 0.1", "", "near and tolerance go together"),
        ('"heads"', '"head"', "did you mean 'heads'"),
        ("{ bias =", "{ bia =", "parameter in a claim"),
        ("coins.py", "gone.py", "no Python file"),
        (":trial", ":trail", "did you mean 'trial'"),
        ("coins.py:trial", "resonator-capacty", "did you mean 'resonator-capacity'"),
    ],
)
def test_a_bad_config_gives_one_message_and_writes_nothing(coins, old, new, message):
    Path("coins.toml").write_text(CONFIG.replace(old, new))
    status, out, err = coins()
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gone.toml"], "gone.toml: no such file"),
        (["resonator-capacity", "--quick", "--set", "method=clasic"], "did you mean 'classic'"),
        (["resonator-capacity", "--set", "noise=1.5"], "parameter noise"),
        (["resonator-capacity", "--set", "dim"], "KEY=VALUE"),
    ],
)
def test_a_bad_command_gives_one_message_and_writes_nothing(cli, arguments, message):
    status, out, err = cli("run", *arguments)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not Path("runs").exists()


PARTS = """
from jaxdr import lab

@lab.study(traceable=False)
def trial(key, part: str):
    return {f"{part}_score": 1}
"""


def test_cells_may_differ_in_their_metrics(cli):
    Path("parts.py").write_text(PARTS)
    claim = '[[claims]]\nclaim="c"\nsource="s"\nmetric="b_score"\nwhere={part="b"}\nabove=0'
    config = f'study="parts.py:trial"\ntrials=2\nsweep={{part=["a","b"]}}\n{claim}'
    Path("parts.toml").write_text(config)
    assert "untested  c" in cli("run", "parts.toml", "--set", "part=a")[1]
    for _ in range(2):
        assert "yes  c" in cli("run", "parts.toml", "--resume")[1]
    Path("parts.toml").write_text(config.replace("b_score", "b_scor"))
    assert "did you mean 'b_score'" in cli("run", "parts.toml")[2]
