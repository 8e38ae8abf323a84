import os

import jax
import numpy as np
import pandas as pd
import pytest
import scipy.io

from jaxdr import InputError, InputWarning, data
from jaxdr.lab.studies import classify

pytestmark = pytest.mark.filterwarnings("ignore::jaxdr.InputWarning")

FEATURES = [[1.5, 2], [3, 4]]


def read(path, text, label=None, **options):
    path.write_bytes(text.encode())
    features, labels, _ = data.read_labelled(path, label, **options)
    return features.tolist(), labels.tolist()


@pytest.mark.parametrize(
    ("text", "label", "labels"),
    [
        ("a,b,label\n1.5,2,1\n3,4,01\n", None, ["1", "01"]),
        ("\ufeffMy flowers\r\n\r\nA;B;Class\r\n1,5;2;x\r\n;;\r\n3;4;y\r\n", None, ["x", "y"]),
        (",kind,a,b\n0,x,1.5,2\n1,y,3,4\n", None, ["x", "y"]),
        ("colour,a,b\n#ff0000,1.5,2\n#008000,3,4\n", None, ["#ff0000", "#008000"]),
        ("y,z,activity\n1.5,2,walk\n3,4,run\n", None, ["walk", "run"]),
        ("SampleID,a,b,y\n7,1.5,2,0\n3,3,4,1\n", None, ["0", "1"]),
        ("1.5,2,x\n3,4,y\n", None, ["x", "y"]),
        ("5,1.5,2\n0,3,4\n", 0, ["5", "0"]),
        ("a,b,c\n1.5,2,7\n3,4,8\n", -1, ["7", "8"]),
        ("0,1,label\n1.5,2.0,7\n3.0,4.0,8\n", None, ["7", "8"]),
    ],
)
def test_labelled_tables_as_people_save_them(tmp_path, text, label, labels):
    assert read(tmp_path / "t.csv", text, label) == (FEATURES, labels)


@pytest.mark.parametrize(
    ("text", "label", "cause"),
    [
        ("a,b\n1,2\n3,4\n", None, "which column.*the option label"),
        ("a,class,target\n1,x,0\n3,y,1\n", None, "which column"),
        ("5,1.5,2\n0,3,4\n", "5", "as a position"),
        ("5,1.5,2\n0,3,4\n", 3, "from 0 to 2"),
        ("a,kind\n1,x\n", "kinds", "did you mean 'kind'"),
        ("a,b,label\n1,,x\n3,4,y\n", None, "line 2: has no value for 'b'"),
        ("a,label\n1,x\n3,NA\n", None, "line 3: has no value for 'label'"),
        ("note,label\nok,1\n", None, "no column of numbers"),
        ("a,label\n1,cat\n2,Cat\n", None, "line 3: .* differ only in letter case"),
        ("a,label\n1,x\nnan,y\n", None, "line 3: 'nan' is not a finite"),
        ("a,label\n1,x\ntwo,y\n", None, "line 3: 'two' is not a number"),
        ("a,label\n1,x\n2,big, red\n", None, "line 3: has 3 values"),
        ('a,b,label\n1,"1,200.5",x\n2,"3,400.5",y\n', None, "line 2: .* without thousands sep"),
    ],
)
def test_bad_tables_name_the_cause(tmp_path, text, label, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path / "t.csv", text, label)


@pytest.mark.parametrize("name", ["sample_id", "patient"])
def test_row_numbers_do_not_give_sorted_classes_away(tmp_path, name):
    noise = np.random.default_rng(0).normal(size=(30, 2))
    frame = pd.DataFrame(noise, 1000 + 3 * np.arange(30), ["a", "b"]).rename_axis(name)
    frame.assign(label=np.repeat([*"xyz"], 10), note="ok").to_csv(path := tmp_path / "t.csv")
    with pytest.warns(InputWarning, match=f"left out .* '{name}', 'note'"):
        np.testing.assert_array_equal(data.read_labelled(path).features, noise)
    assert data.read_labelled(path, index=False).names == [name, "a", "b"]


def test_without_a_header_the_end_that_holds_classes_is_the_label(tmp_path):
    rows = np.c_[[5, 0, 5, 0], [[9, 200], [0, 31], [4, 7], [77, 0]], [0] * 4]
    np.savetxt(path := tmp_path / "t.csv", rows, "%d", ",")
    with pytest.warns(InputWarning, match="labels from position 0"):
        features, labels, _ = data.read_labelled(path)
    assert (features.tolist(), labels.tolist()) == (rows[:, 1:].tolist(), [*"5050"])


def test_a_matrix_and_its_labels(tmp_path):
    x, names = np.arange(6.0).reshape(3, 2), np.array(["cat", "mouse", "cat"], object)
    scipy.io.savemat(tmp_path / "a.mat", {"X": x, "Y": [[1.0], [2.0], [1.0]], "about": "pets"})
    scipy.io.savemat(tmp_path / "b.mat", {"fea": x.T, "other": x, "gnd": names, "ages": [3, 1, 9]})
    np.save(tmp_path / "c.npy", np.c_[x, [1, 2, 1]])
    with pytest.raises(InputError, match="the option variable"):
        data.read_labelled(tmp_path / "b.mat")
    with pytest.raises(InputError, match=r"the option label .* the option transpose"):
        data.read_labelled(tmp_path / "b.mat", variable="fea")
    for found, labels in [
        (data.read_labelled(tmp_path / "a.mat"), "121"),
        (data.read_labelled(tmp_path / "b.mat", "gnd", variable="fea", transpose=True), names),
        (data.read_labelled(tmp_path / "c.npy", -1), "121"),
    ]:
        assert (found.features.tolist(), found.labels.tolist()) == (x.tolist(), list(labels))


def test_the_study_reads_a_workbook_and_sees_an_edit_that_keeps_the_files_time(tmp_path):
    path, x = tmp_path / "t.xlsx", np.r_[-2:-1:20j, 1:2:20j]

    def reference(labels):
        pd.DataFrame({"side": labels, "x": x}).to_excel(path, header=False, index=False)
        os.utime(path, (0, 0))
        return classify.trial(jax.random.key(0), dim=64, data=str(path), label=0)["svm"]

    assert reference((x > 0) + 1) == 1
    assert reference(np.arange(40) % 2 + 1) < 0.8
