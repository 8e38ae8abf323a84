"""Stored trials are served only for the study, config, data and machine that made them."""

import contextlib
import dataclasses
import errno
import functools
import itertools
import json
import os
import random
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import jaxlib
import numpy as np
import pytest
import xarray as xr

from jaxdr import InputError, lab, vsa
from jaxdr.lab import engine, environment, execution, plans, record, reports, store, sweeps

pytestmark = pytest.mark.filterwarnings("ignore:.*(is kept in|cannot be shown)")

CONFIG = 'study = "study.py:trial"\ntrials = 2\nparams = { p = 1.0 }\n'


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty folder, in which runs draw no report."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reports, "write", lambda *_: None)
    Path("study.toml").write_text(CONFIG)


def write(body, top=""):
    header = "import jax\nimport numpy as np\nfrom jaxdr import lab\n"
    Path("study.py").write_text(f"{header}{top}\ndef trial(key, p: float):\n    return {body}\n")


def first(**options):
    return lab.run("study.toml", **options).y.values.flat[0]


def test_a_typo_is_an_error_and_its_fix_gives_new_numbers(here):
    write("{'y': p}")
    assert first() == 1
    write("{'y': 10 * pp}")
    for out in (None, "runs/study"):
        with pytest.raises(NameError):
            first(out=out)
    write("{'y': 10 * p}")
    assert first() == 10
    assert lab.load("runs/study").y[0] == 1


@pytest.mark.parametrize(("old", "new"), [("seed = 0", "seed = 7"), ("p = 1.0", "p = 2.0")])
def test_editing_a_runs_own_config_neither_relabels_nor_reuses_its_numbers(cli, old, new):
    Path("study.toml").write_text(CONFIG)
    write("{'y': p * jax.random.uniform(key)}")
    before, own = lab.run("study.toml").y, Path("runs/study/config.toml")
    own.write_text(edited := own.read_text().replace(old, new))
    fresh = lab.run("study.toml", "fresh", set=[new]).y
    assert not (fresh == before).any()
    xr.testing.assert_identical(lab.run(own).y, fresh)
    assert cli("run", own, "--out", "runs/study")[0] == 2
    assert own.read_text() == edited
    page = lab.report("runs/study").read_text()
    assert (old in page, new in page, "has been edited" in page) == (True, False, True)


def test_an_edited_config_is_kept_when_its_run_is_extended(here):
    write("{'y': p}")
    first()
    own = Path("runs/study/config.toml")
    own.write_text(edited := "# Mine.\n" + own.read_text().replace("trials = 2", "trials = 3"))
    assert lab.run(own).attrs["folder"] == "runs/study"
    assert own.read_text() == edited
    lab.run(own, set={"trials": 4})
    assert Path("runs/study/earlier/1/config.toml").read_text() == edited


def untraced(box):
    return lab.study(traceable=False)(lambda key: {"y": box[0]})


def calling_back(box):
    return lambda key: {"y": jax.pure_callback(lambda: np.float32(box[0]), jnp.float32(0))}


@pytest.mark.parametrize("make", [untraced, calling_back])
def test_what_cannot_be_shown_unchanged_runs_again_and_the_old_run_is_kept(here, make):
    trial = make(box := [1.0])

    def sweep(**options):
        return lab.sweep(trial, seed=0, **{"trials": 1, "out": "run"} | options).y.values.tolist()

    assert sweep() == [1]
    box[0] = 2.0
    with pytest.warns(UserWarning, match="resume=True"):
        assert sweep() == [2]
    assert lab.load("run/earlier/1").y == 1
    box[0] = 3.0
    assert sweep(trials=2, resume=True) == [2, 3]
    Path("run/results.nc").unlink()
    with pytest.raises(InputError, match=r"not finished.*--resume"):
        sweep(trials=2)
    assert sweep(trials=2, force=True) == [3, 3]


def test_resume_takes_the_latest_folder_and_never_a_changed_study(here):
    top = "@lab.study(traceable=False)"
    write("{'y': np.loadtxt('y.txt')}", top)
    for value in "123":
        Path("y.txt").write_text(value)
        assert first(resume=value == "3") == min(int(value), 2)
    write("{'y': -np.loadtxt('y.txt')}", top)
    assert first(resume=True) == -3


def test_a_deleted_data_file_is_an_error(here):
    Path("y.txt").write_text("5")
    write("{'y': np.loadtxt('y.txt')}")
    assert first() == 5
    Path("y.txt").unlink()
    with pytest.raises(FileNotFoundError):
        first()


def test_an_input_that_changes_during_a_run_stops_it(here):
    @lab.study(traceable=False, files=["data"])
    def trial(key, data):
        Path(data).write_text(Path(data).read_text() + "0")
        return {"y": 1}

    Path("y.txt").write_text("5")
    with pytest.raises(InputError, match="changed during the run"):
        lab.sweep(trial, seed=0, trials=2, params={"data": "y.txt"}, out="run")


def test_other_keys_give_new_numbers(here):
    write("{'y': jax.random.uniform(key)}")
    before = first()
    write("{'y': jax.random.uniform(key)}", "@lab.study(methods=['p'])")
    assert first() == first(out="fresh") != before


def test_a_mutable_array_and_a_neighbouring_module_are_part_of_the_study(here):
    for value in (1, 2):
        Path("near.py").write_text(f"VALUE = {value}")
        write("{'y': box[...]}", "import near\nbox = jax.new_ref(jax.numpy.array(near.VALUE))")
        assert first() == value


def test_cells_that_trace_other_parameters_share_no_program():
    def trial(key, a: float, b: float | None = None):
        return {"y": a + (0 if b is None else b)}

    cells = [{"a": 1.0}, {"a": 1.0, "b": 2.0}]
    assert lab.sweep(trial, seed=0, trials=1, cells=cells).y.values.tolist() == [[1], [3]]


def test_a_users_entry_in_a_table_makes_a_built_in_study_theirs(monkeypatch):
    def programs_count():
        plan, _ = sweeps.plan_of("sequence-decoding", {"space": "map"}, quick=True)
        return not record._is_jaxdrs_own(plan)

    assert not programs_count()
    monkeypatch.setitem(vsa.SPACES, "map", lambda dim: vsa.MAP(dim))
    assert programs_count()


def test_a_built_in_study_that_is_not_traced_resumes_by_itself(here):
    small = {"quick": True, "set": {"trials": 1}}
    lab.run("regions", **small)
    Path("runs/regions-quick/results.nc").unlink()
    left = lab.run("regions", "runs/regions-quick", **small, dry_run=True).run_trials
    assert not left.any()


def _another_device(patch):
    device = type("Device", (), {"device_kind": "another"})
    patch.setattr(
        environment, "jax", type("Jax", (), vars(jax) | {"local_devices": lambda: [device]})
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (_another_device, "kind of device"),
        (lambda patch: patch.setattr(jaxlib, "__version__", "0"), "jaxlib"),
        (lambda patch: patch.setenv("XLA_FLAGS", "--xla_cpu_enable_fast_math"), "XLA_FLAGS"),
        (lambda _: jax.default_prng_impl("rbg"), "prng"),
        (lambda _: jax.threefry_partitionable(False), "threefry"),
    ],
)
def test_another_machine_is_another_run(here, monkeypatch, change, words):
    write("{'y': p}")
    first(out="run")
    with change(monkeypatch) or contextlib.nullcontext(), pytest.raises(InputError, match=words):
        first(out="run")


GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize(
    "draw",
    [
        np.random.rand,
        random.random,
        lambda: np.random.default_rng().random(),
        GENERATOR.random,
        jax.jit(lambda: np.random.rand()),
    ],
)
def test_randomness_that_tracing_would_fix_is_refused(draw):
    with pytest.raises(InputError, match=r"np\.random"):
        lab.sweep(lambda key: {"heads": draw() < 0.5}, seed=0, trials=1000)


def test_a_constant_from_a_seeded_generator_is_fine():
    def trial(key):
        np.random.seed(1)
        return {"y": np.random.RandomState(0).rand() + np.random.rand()}

    wanted = np.random.RandomState(0).rand() + np.random.RandomState(1).rand()
    np.testing.assert_allclose(lab.sweep(trial, seed=0, trials=2).y, wanted, rtol=1e-6)


def test_every_flipped_bit_and_a_misplaced_chunk_count_as_missing(tmp_path):
    kept = store.Store(tmp_path, {"a": "a", "b": "b"})
    kept.add("a", [(np.arange(3), {"x": np.arange(3.0)})])
    (path,) = tmp_path.glob("a/*")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert (len(kept.missing("a", 3)), len(kept.missing("b", 3))) == (0, 3)
    sound = path.read_bytes()
    for place in range(len(sound)):
        path.write_bytes(sound[:place] + bytes([sound[place] ^ 1]) + sound[place + 1 :])
        assert len(kept.missing("a", 3)) == 3


def test_without_file_locks_the_message_says_what_to_remove(here, monkeypatch):
    def absent(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    write("{'y': p}")
    first(out="run")
    monkeypatch.setattr("fcntl.flock", absent)
    Path("run/.lock").write_text("4242\nanother-node\n")
    with pytest.raises(InputError, match="remove") as refusal:
        first(out="run")
    Path(str(refusal.value).rpartition("remove ")[2]).unlink()
    assert first(out="run") == 1


def test_force_sets_aside_what_is_in_the_way(here):
    write("{'y': p}")
    Path("run").mkdir()
    Path("run/summary.csv").write_text("mine")
    with pytest.raises(InputError, match="holds other files"):
        first(out="run")
    assert first(out="run", force=True) == 1
    assert first(out="run", force=True, set={"p": 2.0}) == 2
    assert Path("run/earlier/1/summary.csv").read_text() == "mine"
    assert lab.load("run/earlier/2").y[0] == 1
    assert json.loads(Path("run/environment.json").read_text())["format"] == 2


STUDIES = {
    "traced": ("", "value()"),
    "untraced": ("traceable=False", "value()"),
    "callback": ("", "jax.pure_callback(value, np.float32(0), vmap_method='sequential')"),
}
STUDY = """
import os, jax, near
import numpy as np
from jaxdr import lab

def value():
    return np.float32(np.loadtxt("data.txt") + near.VALUE + float(os.environ["SHIFT"]))

@lab.study(methods={methods}, {options})
def trial(key, p: float):
    return {{"y": {scale} * p + {value} + jax.random.randint(key, (), 0, 1000)}}
"""
CHOICES = {
    "scale": ["1", "2", "typo"],
    "methods": [[], ["p"]],
    "near": [0, 10],
    "data": ["0", "100", None],
    "shift": ["0", "0.5"],
    "partitionable": [True, False],
    "seed": [0, 1],
    "trials": [2, 3],
    "p": [[1.0], [1.0, 2.0], [2.0]],
}


class Kill(BaseException):
    pass


@pytest.mark.parametrize("kind", STUDIES)
def test_after_any_edits_and_kills_the_numbers_are_a_fresh_runs_or_refused(here, kind, monkeypatch):
    chance, state = random.Random(kind), {name: values[0] for name, values in CHOICES.items()}
    monkeypatch.setattr(engine, "CHUNK_SECONDS", 0.001)
    options, value = STUDIES[kind]

    def outcome(run):
        try:
            return run().y
        except Exception as error:
            return error

    def killed(run):
        """Stop for good at a random one of the renames by which every file gets its place."""
        left, replace = itertools.count(chance.randrange(6), -1), os.replace

        def failing(*paths):
            if next(left) <= 0:
                raise Kill
            replace(*paths)

        with monkeypatch.context() as patch, contextlib.suppress(Kill):
            patch.setattr(os, "replace", failing)
            patch.setattr(os, "rename", failing)
            outcome(run)

    def in_python(config):
        plan, _ = sweeps.plan_of(config)
        study = dataclasses.replace(plan.study, traceable=False)
        return execution.in_memory(plans.Plan(study, plan.config), False)

    served = 0
    for name in chance.sample([*CHOICES] * 2, 2 * len(CHOICES)):
        state |= {"scale": state["scale"].replace("typo", "1"), "data": state["data"] or "0"}
        state[name] = chance.choice([each for each in CHOICES[name] if each != state[name]])
        Path("study.py").write_text(STUDY.format(**state, options=options, value=value))
        Path("near.py").write_text(f"VALUE = {state['near']}")
        Path("data.txt").write_text(state["data"]) if state["data"] else Path("data.txt").unlink()
        monkeypatch.setenv("SHIFT", state["shift"])
        config = Path(chance.choice(["study.toml", *map(str, Path().glob("run/config.toml"))]))
        settings = "seed = {seed}\ntrials = {trials}\nsweep = {{ p = {p} }}".format(**state)
        config.write_text(f"study = '{Path('study.py').resolve()}:trial'\n{settings}")
        where = chance.choice([{}, {"out": "run"}, {"out": "run", "force": True}])

        def run(config=config, where=where):
            return lab.run(config, **where)

        with jax.threefry_partitionable(state["partitionable"]):
            fresh = outcome(functools.partial(in_python, config))
            if chance.random() < 0.5:
                killed(run)
            got = outcome(run) if config.exists() else None
        if isinstance(got, xr.DataArray):
            xr.testing.assert_equal(got, fresh)
            served += 1
        elif got is not None and not isinstance(fresh, Exception):
            assert "choose another folder" in str(got)
    assert served >= 6
