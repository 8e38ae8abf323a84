import jax
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from jaxdr import InputError, Status, coding, plot
from jaxdr.theory import coding as theory

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)
POINTS = RNG.random((32, 2))
SCENES = np.array(
    [
        [[0.2, 0.2], [0.8, 0.7], [0.3, 0.9]],
        [[0.5, 0.5], [0.55, 0.5], [np.nan, np.nan]],
        [[0.0, 1.0], [np.nan, np.nan], [np.nan, np.nan]],
        [[np.nan, np.nan]] * 3,
    ]
)
HARD = coding.zones(KEY, 2000, 0.15)
GRADED = coding.zones(KEY, 2000, 0.15, profile="gaussian")
DENSITY = 2000 / 1.3**2


def test_encoding_follows_the_distances():
    distances = cdist(POINTS, HARD.centres) / 0.15
    np.testing.assert_array_equal(coding.encode(HARD, POINTS), distances <= 1)
    np.testing.assert_allclose(coding.encode(GRADED, POINTS), 0.5**distances**2, atol=1e-5)


def test_own_ranges_radii_and_angles():
    code = coding.from_centres(
        [[10, 350], [10, 180], [14, 0]], [3, 30], high=[20, 360], periodic=[False, True]
    )
    assert coding.encode(code, [[10, 10], [10, -710], [12, 0], [12.9, 10]]).tolist() == [
        [True, False, False],
        [True, False, False],
        [True, False, True],
        [False, False, True],
    ]
    assert code.box.distance([0, 359], [0, 1]) == pytest.approx(2)


def test_a_decoded_point_has_the_same_code_and_beats_the_mean_of_the_centres():
    activity = np.asarray(coding.encode(HARD, POINTS))
    found = coding.decode(HARD, activity)
    assert (found.mismatch == 0).mean() > 0.9
    errors = np.linalg.norm(found.point - POINTS, axis=1)
    means = activity @ np.asarray(HARD.centres) / activity.sum(1, keepdims=True)
    assert errors.mean() < 2 / theory.accuracy(2, 0.15, DENSITY)
    assert errors.mean() < np.linalg.norm(means - POINTS, axis=1).mean() / 4

    flipped = activity ^ (np.random.default_rng(1).random(activity.shape) < 0.05)
    assert np.linalg.norm(coding.decode(HARD, flipped).point - POINTS, axis=1).max() < 0.02


def test_graded_zones_are_decoded_exactly_and_bad_rows_spoil_no_others():
    activity = np.array(coding.encode(GRADED, POINTS))
    activity[0], activity[1, 5] = 0, np.nan
    found = coding.decode(GRADED, activity)
    assert np.isnan(found.point[:2]).all()
    np.testing.assert_allclose(found.point[2:], POINTS[2:], atol=1e-5)


def test_six_dimensions():
    code, points = coding.zones(KEY, 2000, 0.45, 6, periodic=True), RNG.random((8, 6))
    found = coding.decode(code, coding.encode(code, points))
    assert code.box.distance(found.point, points).max() < 6 / theory.accuracy(6, 0.45, 2000)


@pytest.mark.parametrize("code", [HARD, GRADED, coding.cells(50)], ids=["hard", "graded", "cells"])
def test_several_points_come_back_without_their_number(code):
    activity = np.array(coding.encode_several(code, SCENES), np.float32)
    crowd = coding.encode_several(code, [[x, y] for x in (0.1, 0.5, 0.9) for y in (0.1, 0.9)])
    found = coding.decode_several(code, [*activity, crowd, np.nan * activity[0]], max_points=4)
    assert found.count.tolist() == [3, 2, 1, 0, 4, 0]
    assert found.status.tolist() == [Status.CONVERGED] * 4 + [Status.LIMIT, Status.NON_FINITE]
    for scene, points, count in zip(SCENES[:3], np.asarray(found.points), [3, 2, 1], strict=False):
        assert cdist(scene[:count], points[:count]).min(1).max() < 0.015
        assert np.isnan(points[count:]).all()


def test_separate_groups_decode_to_every_combination():
    code = coding.separate(10, low=-10, high=10)
    assert np.flatnonzero(coding.encode(code, [-10, 10])).tolist() == [0, 19]
    assert coding.decode(code, coding.encode(code, [-6.5, 2.2])).point.tolist() == [-7, 3]
    found = coding.decode_several(code, coding.encode_several(code, [[-7, 3], [5, 9]]), 4)
    assert sorted(found.points.tolist()) == [[-7, 3], [-7, 9], [5, 3], [5, 9]]


def test_ghosts():
    diagonal = np.linspace([0.05] * 3, [0.95] * 3, 4)
    assert coding.ghosts(coding.separate(10, 3), diagonal).count == theory.ghosts(4, 3) == 60
    # Two points in one column leave two columns and three rows, and so three ghosts.
    scenes = np.stack([SCENES[0], [[0.11, 0.1], [0.12, 0.5], [0.9, 0.9]], SCENES[1]])
    assert coding.ghosts(coding.separate(20), scenes).count.tolist() == [6, 3, 0]
    assert coding.ghosts(HARD, SCENES[0]).count == 0
    ax = plot.coding.fields(coding.separate(20), SCENES[0], ax=plot.panels()[1][0])
    assert [len(line.get_xdata()) for line in ax.lines] == [3, 6]


def test_changes_are_the_steps_at_which_the_code_differs():
    code = coding.zones(KEY, 30, 0.3)
    path, other = np.linspace([0, 0.2], [1, 0.7], 20_000), [[0.5, 0.3]]
    inside = cdist(path, code.centres) <= 0.3
    for among, codes in ((None, inside), (other, inside | (cdist(other, code.centres) <= 0.3))):
        wanted = (codes[1:] != codes[:-1]).any(1).sum()
        assert coding.changes(code, path[np.r_[:20_000:100, -1]], among) == wanted > 0


def test_accuracy_and_resolution_match_their_theory():
    assert coding.accuracy(KEY, HARD) == pytest.approx(4 * DENSITY * 0.15, rel=0.05)
    assert coding.resolution(KEY, HARD) == pytest.approx(theory.resolution(2, 0.15), rel=0.05)
    # A line in a random direction crosses 4 / π lines of a unit grid in a unit of length.
    assert coding.accuracy(KEY, coding.cells(20)) == pytest.approx(80 / np.pi, rel=0.08)


def test_theory():
    assert theory.accuracy(3, 0.2, 50) == pytest.approx(2 * np.pi * 50 * 0.2**2)
    assert theory.overlap(3, 1, 1) == pytest.approx(5 / 16)
    assert theory.overlap(5, 2, theory.resolution(5, 2)) == pytest.approx(0.5)
    radii = np.linspace(0.01, 0.49, 481)
    best = radii[np.argmax([theory.crowded_accuracy(3, r, 1, 10) for r in radii])]
    assert theory.best_radius(3, 10) == pytest.approx(best, abs=0.001)


def test_other_radii_and_points_compile_nothing(compiles):
    def run(radius):
        code = coding.zones(KEY, 2000, radius)
        return coding.decode(code, np.asarray(coding.encode(code, RNG.random((32, 2)))))

    run(0.1)
    with compiles() as seen:
        run(0.2)
    assert not seen


def test_it_lowers_for_accelerators():
    def run(key, radius, points):
        code = coding.zones(key, 50, radius)
        found = coding.decode_several(code, coding.encode_several(code, points), 2)
        return found, coding.ghosts(code, points), coding.resolution(key, code)

    exported = jax.export.export(jax.jit(run), platforms=["cuda", "tpu"])(KEY, 0.2, POINTS[:2])
    assert "custom_call @lapack" not in exported.mlir_module()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: coding.encode(HARD, [0.5, 1.5]), "from 0 to 1 in dimension 1, but one is at 1.5"),
        (lambda: coding.encode(HARD, [0.5]), r"shape \(..., 2\)"),
        (lambda: coding.encode_several(HARD, [0.5, 0.5]), "count, 2"),
        (lambda: coding.decode(HARD, -np.ones(2000, int)), "only 0 and 1"),
        (lambda: coding.zones(KEY, 10, 0.1, 7), "dims must be from 1 to 6"),
        (lambda: coding.zones(KEY, 10, 0), "radius must be"),
        (lambda: coding.zones(KEY, 10, 0.5, periodic=True), "under half"),
        (lambda: coding.encode(coding.cells(9, 1, periodic=True), np.float32([1.7e9])), "float64"),
        (lambda: coding.zones(KEY, 10, 1, low=1, high=0), "above low"),
        (lambda: coding.zones(KEY, 10, 1, profile="gausian"), "did you mean 'gaussian'"),
        (lambda: coding.cells(100, 6), "number of units"),
        (lambda: coding.accuracy(KEY, GRADED), "graded zones"),
        (lambda: coding.ghosts(HARD, np.zeros((65, 2))), "4,096"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_times_keep_their_differences():
    times = 1.7e9 + np.array([[10.5], [11.5], [60.5]])
    span = {"low": 1.7e9, "high": 1.7e9 + 100}
    code = coding.cells(100, 1, **span)
    activity = coding.encode(code, times)
    assert np.argmax(activity, 1).tolist() == [10, 11, 60]
    np.testing.assert_array_equal(coding.decode(code, activity).point, times)
    assert code.box.distance(times[0], times[2]) == 50
    zones = coding.from_centres(times, 2, **span)
    assert coding.encode(zones, times[0]).tolist() == [True, True, False]
    minute = coding.cells(60, 1, high=60, periodic=True)
    assert np.argmax(coding.encode(minute, times), 1).tolist() == [30, 31, 20]
    assert not jax.jit(coding.encode)(minute, times).any()


def test_a_point_outside_is_not_dropped_from_its_scene_under_jit():
    scenes = np.array([[[0.2], [1.01]], [[0.2], [np.nan]]])
    activity = jax.jit(coding.encode_several)(coding.cells(4, 1), scenes)
    assert activity.sum(1).tolist() == [0, 1]
