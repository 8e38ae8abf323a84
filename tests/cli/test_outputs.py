"""What commands write replaces nothing of the user's."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from jaxdr.lab import catalog

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
RECALL = ("recall", "patterns.npy", "cues.npy")
TRAIN = ("raam", "train", "words.txt", "--epochs", 1, "--hidden", 2)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture
def files(cli):
    for name in ("patterns.npy", "cues.npy", "mine.npy"):
        np.save(name, [[1, 1, -1, -1], [1, -1, 1, -1]])
    Path("link.npy").symlink_to("patterns.npy")
    Path("shapes").mkdir()
    for name in ("x.png", "shapes/a.png"):
        Image.new("RGB", (16, 16)).save(name)
    for name in ("words.txt", "raam.safetensors", "page-figure-1.svg", "claims.csv"):
        Path(name).write_text("a b\n")
    shutil.copytree(STORED / "run", "run")


@pytest.mark.parametrize(
    "command",
    [
        (*RECALL, "--out", "patterns.npy"),
        (*RECALL, "--out", "link.npy"),
        (*RECALL, "--out", "mine.npy"),
        (*RECALL, "--out", "run/summary.csv"),
        (*RECALL, "--figure", "x.png"),
        ("scene", "x.png", "--plot", "x.png"),
        ("scene", "x.png", "--templates", "shapes", "--plot", "shapes/a.png"),
        ("report", "run", "--out", "run/results.nc"),
        ("report", "run", "--out", "page.html", "--export", "svg"),
        ("reproduce", "regions", "--out", "."),
        ("raam", "encode", "raam.safetensors", "words.txt", "--out", "mine.npy"),
        TRAIN,
    ],
)
def test_a_file_in_the_way_is_refused(cli, files, command):
    before = contents()
    status, out, err = cli(*command)
    assert (status, out, "--force" in err) == (2, "", True)
    assert contents() == before


def test_a_command_replaces_its_own_output_or_what_it_is_told_to(cli, files, monkeypatch):
    for _ in range(2):
        assert cli(*RECALL, "--out", "states.npy")[0] == 0
    assert cli("recall", "patterns.npy", "states.npy", "--out", "states.npy")[0] == 2
    np.save("states.npy", [1])
    assert cli(*RECALL, "--out", "states.npy")[0] == 2
    assert cli(*RECALL, "--out", "states.npy", "--force")[0] == 0
    assert np.load("states.npy").shape == (2, 4)

    monkeypatch.setattr(catalog, "experiments", dict)
    assert cli("reproduce")[0] == cli("reproduce")[0] == 0


def test_a_second_model_does_not_take_the_place_of_the_first(cli):
    Path("words.txt").write_text("a b\n")
    assert cli(*TRAIN)[0] == 0
    before = contents()
    assert cli(*TRAIN, "--seed", 1)[0] == 2
    assert contents() == before


def test_a_damaged_cache_of_programs_heals(tmp_path, monkeypatch):
    program = """
import jax, pathlib
from jaxdr.cli.common import cache_programs

cache_programs()
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
folder = pathlib.Path(jax.config.jax_compilation_cache_dir)

def sizes(*functions):
    jax.clear_caches()
    for function in functions:
        jax.jit(function)(1.0)
    return {entry: entry.stat().st_size for entry in folder.glob("*-cache")}

((entry, size),) = sizes(jax.lax.sin).items()
entry.write_bytes(entry.read_bytes()[:99])
assert sizes(jax.lax.sin)[entry] > size / 2
next(folder.glob("*-atime")).unlink()
assert len(sizes(jax.lax.cos, jax.lax.exp)) > 1
"""
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
