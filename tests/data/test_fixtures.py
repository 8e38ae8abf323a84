"""Files in each format. Every later release must open them, with the same values."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jaxdr import data, lab, vsa
from jaxdr.lab import config
from jaxdr.lab.record import Record
from jaxdr.lab.store import Store
from jaxdr.networks import raam

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
CLEAN = [[8, 3, 4, 3], [4, 7, 3, 4], [7, 3, 4, 5]]
RANDOM = [[1000, 268, 56, 1000], [388, 1000, 277, 1000], [1000, 1000, 1000, 1000]]
STEPS = {
    "format-1": [CLEAN, [[8, 15, 8, 11], [1000, 15, 1000, 31], [33, 135, 12, 5]], RANDOM],
    "format-2": [CLEAN, [[7, 15, 8, 10], [1000, 14, 1000, 31], [32, 135, 11, 5]], RANDOM],
}


@pytest.mark.parametrize(
    ("name", "space", "vectors"),
    [
        ("map", vsa.MAP(4), {"hue": [1, 1, 1, 1], "rosé": [1, -1, 1, -1], "=1+1": [1, 1, -1, -1]}),
        ("fhrr", vsa.FHRR(2), {"a": [1, 1j], "b": [-1j, -1]}),
        ("mcr", vsa.MCR(3, 6), {"a": [0, 1, 4], "b": [3, 2, 2]}),
    ],
)
def test_a_vocabulary_opens(name, space, vectors):
    words = data.load_vocabulary(STORED / f"vocabulary-{name}.safetensors")
    assert (words.space, words.names) == (space, tuple(vectors))
    assert words.vectors.tolist() == list(vectors.values())


@pytest.mark.parametrize(
    ("name", "units", "codes"),
    [
        (
            "sequences",
            raam.TANH,
            {
                "jane see tarzan": [-0.96637, -0.99957, -0.99804, 0.94488],
                "chimp swing": [0.99494, -0.99646, 0.99947, 0.98225],
            },
        ),
        (
            "trees",
            raam.LOGISTIC,
            {
                "((D N) V)": [0.00128, 0.00055, 0.99549, 0.2191, 0.0, 0.00086],
                "(V (D N))": [0.00017, 0.00021, 0.00361, 0.99957, 0.00026, 0.00013],
            },
        ),
    ],
)
def test_a_raam_opens_and_gives_its_old_codes(name, units, codes):
    model, old = data.load_raam(STORED / f"raam-{name}.safetensors"), np.array([*codes.values()])
    assert model.units == units
    np.testing.assert_allclose(raam.encode(model, list(codes)), old, atol=2e-5)
    assert raam.spell(model, raam.decode(model, old)) == list(codes)


@pytest.fixture(params=STEPS)
def run(request):
    """The same config, run in each format."""
    return STORED.with_name(request.param) / "run"


def test_a_run_opens(run):
    results = lab.load(run)
    assert set(results) == {"solved", "accuracy", "found", "steps", "search_space"}
    assert results.accuracy.dims == ("cell", "noise", "trial", "query", "factor")
    assert results.noise.values.tolist() == [0, 0.3, 0.5]
    assert (results.method.item(), results["dim"].item()) == ("classic", 256)
    assert json.loads(results.attrs["params"])["items"] == 8
    assert results.steps.values.tolist() == [STEPS[run.parent.name]]
    assert results.found.sum(["cell", "trial", "query"]).values.tolist() == [12, 5, 0]

    table = pd.read_csv(run / "summary.csv")
    for metric in ("solved", "accuracy", "found", "steps", "search_space"):
        np.testing.assert_allclose(lab.summary(results)[metric], table[metric], rtol=1e-6)


def test_a_runs_config_and_chunks_open(run):
    stored = config.read(run / "config.toml")
    assert (stored.study, stored.trials, len(stored.grid())) == ("resonator-capacity", 3, 3)
    folder, places = run / "chunks", {}
    if run.parent != STORED:
        places = Record.model_validate_json((folder / "record.json").read_bytes()).places
    steps = np.zeros((3, 3, 4), int)
    for i, cell in enumerate(places or [path.name for path in folder.iterdir()]):
        for chunk in Store(folder, places).chunks(cell, stored.trials):
            steps[i, chunk["trial"]] = chunk["steps"]
    assert sorted(steps.tolist()) == sorted(STEPS[run.parent.name])


def test_a_runs_report_is_rebuilt(cli, run, tmp_path):
    shutil.copytree(run, tmp_path / "old", ignore=shutil.ignore_patterns("*.html"))
    status, _, err = cli("report", "old")
    assert (status, err) == (0, "")
    page = (tmp_path / "old" / "report.html").read_text(encoding="utf-8")
    title = f"A run stored in {run.parent.name.replace('-', ' ')}"
    for text in (title, "Clean queries are solved", "0.8333", "<img"):
        assert text in page
