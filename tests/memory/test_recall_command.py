import io

import numpy as np
import pandas as pd
import pytest
import scipy.io
from PIL import Image

from jaxdr.data import digits, images

PATTERNS = digits.digit_patterns(16)[0]
CUES = PATTERNS * np.where(np.random.default_rng(0).random(PATTERNS.shape) < 0.1, -1, 1)


def table(text):
    return pd.read_csv(io.StringIO(text))


def folder(path, rows, dark=0, light=255):
    path.mkdir()
    for i, row in enumerate(rows):
        grey = np.interp(row, [-1, 1], [dark, light]).round().astype(np.uint8)
        Image.fromarray(grey.reshape(16, 16)).save(path / f"={i}.png")
    return path


def test_digits():
    pictures, labels = digits.load_digits(8)
    large, _ = digits.load_digits(32)
    assert (pictures.shape, labels[:10].tolist()) == ((1797, 8, 8), list(range(10)))
    assert (large.min(), large.max()) == (0, 1)
    np.testing.assert_allclose(large.mean((1, 2)), pictures.mean((1, 2)), atol=1e-5)


@pytest.mark.parametrize("low", [-1, 0])
def test_arrays(cli, low):
    np.save("patterns.npy", np.maximum(PATTERNS, low))
    np.savetxt("cues.csv", np.maximum([*CUES[:9], -PATTERNS[9]], low), "%d", ",")
    status, out, err = cli("recall", "patterns.npy", "cues.csv", "--out", "states.npy")
    assert (status, err) == (0, "")
    lines = out.splitlines()
    assert (lines[0], lines[-1]) == ("cue,status,steps,pattern,overlap", "9,converged,1,,-1.0")
    assert table(out)["pattern"][:9].tolist() == list(range(9))
    np.testing.assert_array_equal(np.load("states.npy")[:9], np.maximum(PATTERNS[:9], low))


def test_faint_images_with_grey_for_unknown(cli, tmp_path):
    stored = folder(tmp_path / "stored", PATTERNS, 150, 250)
    cues = folder(tmp_path / "cues", np.where(np.arange(256) < 200, PATTERNS, 0), 150, 250)
    status, out, err = cli("recall", stored, cues, "--names", "--out", "ends", "--figure", "a.png")
    assert (status, err) == (0, "")
    assert table(out)["pattern"].tolist() == [f"'={i}.png" for i in range(10)]
    names, ends = images.read_images("ends")
    assert names == [f"={i}.png" for i in range(10)]
    np.testing.assert_array_equal(2 * ends.reshape(10, -1) - 1, PATTERNS)
    assert images.read_image("a.png").std() > 0.2


def test_a_rule_that_loses_the_patterns_says_so(cli):
    np.save("patterns.npy", PATTERNS.reshape(10, 16, 16))
    status, out, err = cli("recall", "patterns.npy", "patterns.npy", "--rule", "hebb")
    assert (status, table(out)["pattern"].notna().sum()) == (0, 0)
    assert "10 of 10 patterns are not fixed points" in err


def test_following_each_refusal_reads_matlabs_columns(cli):
    scipy.io.savemat("all.mat", {"T": PATTERNS.T, "Ai": CUES.T, "about": "digits"})
    arguments = ["recall", "all.mat", "all.mat"]
    for advice in (["--variable", "T"], ["--transpose"], ["--cue-variable", "Ai"]):
        status, _, err = cli(*arguments)
        assert (status, f" {advice[0]}" in err) == (2, True)
        arguments += advice
    assert table(cli(*arguments)[1])["pattern"].tolist() == list(range(10))


def test_a_cue_that_nothing_mended_is_not_named(cli):
    patterns = np.random.default_rng(0).choice([-1, 1], (26, 25))
    np.save("26.npy", patterns)
    np.save("cues.npy", patterns * np.where(np.arange(25) == 3, -1, 1))
    _, out, err = cli("recall", "26.npy", "cues.npy")
    assert table(out)["pattern"].isna().all()
    assert "jaxdr: note:" in err
    assert "overfull" in err
    # With a unit that no other predicts, a cue that is wrong there alone is a fixed point.
    np.save("pairs.npy", [np.ones(25), np.where(np.arange(25) == 3, -1, 1), patterns[0]])
    np.save("cue.npy", patterns[0] * np.where(np.arange(25) == 3, -1, 1))
    ends = table(cli("recall", "pairs.npy", "cue.npy")[1])
    assert (ends["overlap"][0], ends["pattern"].isna()[0]) == (0.92, True)


@pytest.mark.parametrize(
    ("patterns", "cues", "options", "message"),
    [
        (3 * PATTERNS, CUES, [], "patterns.npy: must hold only -1 and 1"),
        (PATTERNS, CUES > 0, [], "cues.npy: the cues lie from 0 to 1"),
        (PATTERNS > 0, CUES, [], "cues.npy: the cues hold -1"),
        (PATTERNS, CUES[:, :9], [], "cues.npy: each cue has shape (9,), each pattern (256,)"),
        (PATTERNS, CUES * np.nan, [], "cues.npy: holds NaN"),
        (PATTERNS[None, None], CUES, [], "patterns.npy: must be real, with shape"),
        (PATTERNS, CUES, ["--rule", "heb"], "did you mean 'hebb'"),
        (PATTERNS, CUES, ["--figure", "a.txt"], "use .png"),
        (PATTERNS, CUES, ["--figure", "no/a.png"], "no such folder as no"),
        (PATTERNS, CUES, ["--out", "ends"], "not pictures"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(cli, tmp_path, patterns, cues, options, message):
    np.save("patterns.npy", patterns)
    np.save("cues.npy", cues)
    status, out, err = cli("recall", "patterns.npy", "cues.npy", "--out", "out.npy", *options)
    assert (status, out) == (2, "")
    assert message in err
    assert len(list(tmp_path.iterdir())) == 2
