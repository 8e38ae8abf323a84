import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xarray as xr

from jaxdr import InputError, lab


def draw(key, size, scale=1.0, method="a"):
    return {"word": jax.random.randint(key, (), 0, 2**30), "area": scale * size}


GRID = {"size": [2, 3], "scale": [1.0, 0.5]}


def test_results_are_labelled_and_every_trial_has_its_own_key():
    results = lab.sweep(draw, seed=0, trials=50, grid=GRID)
    assert results.word.dims == ("size", "scale", "trial")
    assert len(np.unique(results.word)) == 200
    assert (results.area.sel(size=3, scale=0.5) == 1.5).all()
    assert not (results.word == lab.sweep(draw, seed=1, trials=50, grid=GRID).word).any()


@pytest.mark.parametrize("batch_size", [1, 7])
def test_numbers_do_not_depend_on_the_batch_size(batch_size):
    xr.testing.assert_identical(
        lab.sweep(draw, seed=0, trials=20, grid=GRID, batch_size=batch_size),
        lab.sweep(draw, seed=0, trials=20, grid=GRID),
    )


def test_a_cell_keeps_its_numbers_in_any_grid_and_under_any_method():
    whole = lab.sweep(draw, seed=0, trials=9, grid=GRID).word.sel(size=3, scale=1.0)
    alone = lab.sweep(draw, seed=0, trials=5, params={"size": 3}, grid={"method": ["b", "c"]})
    listed = lab.sweep(draw, seed=0, trials=5, cells=[{"size": 7}, {"size": 3, "scale": 1}])
    for words in (*alone.word, listed.word[1]):
        np.testing.assert_array_equal(words, whole[:5])


def test_floats_are_traced_so_only_shapes_compile():
    traces = []

    def trial(key, size, noise):
        traces.append(size)
        return {"total": noise * jnp.ones(size).sum()}

    grid = {"size": np.array([2, 3]), "noise": [0, 0.1, 0.2]}
    results = lab.sweep(trial, seed=0, trials=4, grid=grid)
    assert traces == [2, 3]
    assert float(results.total.sel(size=3, noise=0.2)[0]) == pytest.approx(0.6)


def test_arrays_get_their_axes_and_shorter_ones_are_padded():
    @lab.study(axes={"curve": ("step",)}, theory=lambda size: {"last": size - 1})
    def trial(key, size):
        return {"curve": jnp.arange(size)}

    results = lab.sweep(trial, seed=0, trials=2, grid={"size": [2, 3]})
    np.testing.assert_array_equal(results.curve.isel(trial=0), [[0, 1, np.nan], [0, 1, 2]])
    assert results["last"].values.tolist() == [1, 2]


def test_a_failing_cell_loses_no_other():
    @lab.study(traceable=False)
    def trial(key, size):
        return {"inverse": 1 / size}

    with pytest.raises(lab.CellsFailedError, match="size=0: ZeroDivisionError") as failure:
        lab.sweep(trial, seed=0, trials=2, grid={"size": [2, 0, 4]})
    np.testing.assert_array_equal(failure.value.results.inverse[:, 1], [0.5, np.nan, 0.25])


@pytest.mark.parametrize(
    ("trial", "options", "message"),
    [
        (draw, {"grid": {"sise": [1]}}, "did you mean 'size'"),
        (draw, {}, "needs the parameter 'size'"),
        (draw, {"grid": {"size": [1, 1]}}, "twice"),
        (draw, {"grid": {"size": [1, "two"]}}, "mixes"),
        (draw, {"grid": {"size": []}}, "at least 1"),
        (draw, {"params": {"size": 1, "scale": float("nan")}}, "must be a number"),
        (draw, {"grid": {"size": range(1000), "scale": range(1000)}}, "the limits are"),
        (lambda key: 1.0, {}, "dict of metrics"),
        (lambda key, n: {"n": n}, {"params": {"n": 1}}, "cannot be called 'n'"),
        (lambda key, x: {"y": int(x)}, {"params": {"x": 0.5}}, "traceable=False"),
    ],
)
def test_mistakes_are_named(trial, options, message):
    with pytest.raises(InputError, match=message):
        lab.sweep(trial, seed=0, trials=2, **options)
