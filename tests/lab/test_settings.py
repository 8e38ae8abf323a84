"""The settings of methods, rules, learners and spaces, swept without a study that knows them."""

import jax
import numpy as np
import pytest

from jaxdr import InputError, lab, memory, resonator, vsa
from jaxdr.core.variants import Variants


def affine(x, gain=1.0, shift=0):
    return gain * x + len(range(shift))


MAPS = Variants("map", {"affine": affine, "same": lambda x: x})


def trial(key, method="affine"):
    draw = jax.random.uniform(key)
    return {"draw": draw, "value": MAPS[method](draw)}


def sweep(function=trial, **options):
    return lab.sweep(function, seed=0, trials=3, **options)


@pytest.mark.parametrize("traceable", [True, False])
def test_a_setting_reaches_the_variants_that_have_it_and_all_meet_the_same_problems(traceable):
    grid = {"method": ["affine", "same"], "method.gain": [0, 2.5], "method.shift": [0, 7]}
    results = sweep(lab.Study(trial, traceable=traceable), grid=grid)
    assert len(np.unique(results.draw)) == 3
    expected = results.draw * results["method.gain"] + results["method.shift"]
    np.testing.assert_allclose(
        results.value, expected.where(results.method == "affine", results.draw), 1e-6
    )


def test_floats_share_a_program():
    assert sweep(grid={"method.gain": [1.0, 2.0, 3.0]}, dry_run=True).attrs["compiles"] == 1


def test_a_config_and_the_command_line_take_settings(cli, tmp_path):
    (tmp_path / "mine.toml").write_text(
        'study = "storage-rules"\ntrials = 2\n'
        '[params]\nrule = "error-correcting"\nunits = 40\nload = 0.5\n"rule.epochs" = 1\n'
        "[sweep]\nrule.margin = [0, 0.5]\n"
        '[[figures]]\nx = "rule.margin"\ny = "stable"\nwhere = { rule.margin = [0, 0.5] }\n'
    )
    assert cli("run", "mine.toml", "--set", "rule.epochs=[1, 500]")[::2] == (0, "")
    stable = lab.load("runs/mine").stable.mean(["trial", "query"])
    # One epoch is Hebb's rule, which holds nothing at this load.
    assert stable.sel({"rule.epochs": 1}).max() < 0.3
    assert stable.sel({"rule.epochs": 500}).min() == 1
    assert cli("run", "runs/mine/config.toml", "--out", "runs/mine")[::2] == (0, "")


def test_the_librarys_own_variants_get_their_settings():
    rows = np.random.default_rng(0).choice([-1.0, 1.0], (4, 64))

    def uses(key, space="cgr", learner="ridge", model="softmax"):
        fitted = vsa.classify.fit(key, vsa.HRR(64), rows[:1], [0], 1, learner=learner)
        return {
            "modulus": vsa.space_named(space, 64).modulus,
            "score": vsa.classify.scores(fitted, rows[0])[0],
            "blur": abs(
                memory.store(key, model, rows).recall(key, rows[0]).state - rows.mean(0)
            ).max(),
        }

    grid = {"space.modulus": [5], "learner.penalty": [1.0, 3.0], "model.beta": [1e-9]}
    results = sweep(uses, grid=grid).isel(trial=0).squeeze()
    assert (results.modulus == 5).all()
    np.testing.assert_allclose(results.score, [1 / 2, 1 / 4], 1e-5)
    assert results.blur.max() < 1e-5


def solve(key, method="stochastic", size=2):
    books = np.eye(64, dtype=int)[:4].reshape(2, 2, 64) * 2 - 1
    return {"steps": resonator.factorize(key, vsa.MAP(64), books, books[0, 0], method=method).steps}


@pytest.mark.parametrize(
    ("function", "grid", "message"),
    [
        (solve, {"method.nois": [0.1]}, "did you mean 'noise'"),
        (solve, {"metod.noise": [0.1]}, "did you mean 'method'"),
        (solve, {"method.noise": [0.1, -1.0]}, "noise must be from 0 to 8, not -1"),
        (solve, {"size.noise": [0.1]}, "size has settings, so it must be a name"),
        (lambda key, method="a": {"x": 1}, {"method.noise": [0.1]}, "would have no effect"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(function, grid, message):
    with pytest.raises(InputError, match=message):
        sweep(function, grid=grid)


def test_a_users_entry_in_a_table_is_never_taken_for_unchanged(tmp_path, monkeypatch):
    def run(noise):
        monkeypatch.setitem(resonator.METHODS, "mine", resonator.Stochastic(noise=noise))
        changes = {"method": "mine", "items": 8, "dim": 256, "trials": 1, "queries": 2}
        return lab.run("resonator-noise", tmp_path / "run", set=changes | {"noise": 0.0})

    run(0.2)
    with pytest.raises(InputError, match="has changed"):
        run(0.3)
