import io

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.utils import Bunch

from jaxdr import data, lab

IRIS = datasets.load_iris(as_frame=True)
FLOWERS = IRIS.data.assign(species=IRIS.target_names[IRIS.target]).replace("setosa", "=setosa")
KNOWN, NEW = FLOWERS[::2], FLOWERS[1::2]


def labels(out):
    return pd.read_csv(io.StringIO(out)).label.str.lstrip("'").to_numpy()


@pytest.fixture
def trained(cli):
    KNOWN.to_csv("known.csv", index=False)
    NEW.iloc[:, ::-1].to_csv("new.csv", index=False)
    return cli("classify", "train", "known.csv", "--dim", 256, "--test", "new.csv")


def test_from_a_table_to_a_model_to_labels(cli, trained):
    status, out, _ = cli("classify", "predict", "classify.safetensors", "new.csv")
    accuracy = (labels(out) == NEW.species).mean()
    assert (status, trained[0]) == (0, 0)
    assert accuracy > 0.9
    assert trained[1] == f"examples,accuracy\n75,{round(accuracy, 4)}\n"
    assert out.splitlines()[1].startswith("0,'=setosa,0.9")
    NEW.iloc[:, :4].to_csv("bare.csv", index=False, header=False)
    np.save("bare.npy", NEW.iloc[:, :4].to_numpy())
    for name in ("bare.csv", "bare.npy"):
        assert cli("classify", "predict", "classify.safetensors", name)[1] == out
    model = data.load("classify.safetensors")
    assert model.learning_ is None
    np.testing.assert_array_equal(model.predict(NEW.iloc[:, :4]), labels(out))


def test_labels_keep_their_place_in_a_table_without_a_header(cli):
    for name, rows in (("known.csv", KNOWN), ("new.csv", NEW)):
        rows.assign(species=IRIS.target).iloc[:, ::-1].to_csv(name, index=False, header=False)
    assert cli("classify", "train", "known.csv", "--dim", 256, "--label", 0)[0] == 0
    out = cli("classify", "predict", "classify.safetensors", "new.csv")[1]
    assert (pd.read_csv(io.StringIO(out)).label == IRIS.target[1::2].to_numpy()).mean() > 0.9


def test_arrays_can_be_tested_on_a_table(cli):
    np.savez("known.npz", x=IRIS.data[::2], y=IRIS.target[::2])
    IRIS.frame[1::2].to_csv("new.csv", index=False, header=False)
    out = cli("classify", "train", "known.npz", "--dim", 256, "--test", "new.csv")[1]
    assert pd.read_csv(io.StringIO(out)).accuracy.item() > 0.9


def test_bad_input_gets_one_message(cli, trained):
    NEW.iloc[:, 1:].to_csv("short.csv", index=False)
    np.save("wide.npy", np.ones((3, 5)))
    data.save("other.safetensors", np.ones(3))
    for args, message in [
        (("predict", "classify.safetensors", "short.csv"), "sepal length"),
        (("predict", "classify.safetensors", "wide.npy"), "needs 4 real features, not 5"),
        (("predict", "other.safetensors", "new.csv"), "not a classifier"),
        (("train", "known.csv"), "already exists"),
        (("train", "known.csv", "--out", "known.csv"), "overwrite an input"),
    ]:
        status, out, err = cli("classify", *args)
        assert (status, out) == (2, "")
        assert message in err


@pytest.mark.filterwarnings("ignore::jaxdr.InputWarning")
def test_the_experiment_takes_a_test_set_and_openml(tmp_path, monkeypatch):
    KNOWN.to_csv(tmp_path / "known.csv", index=False)
    NEW.assign(species=np.roll(NEW.species, 25)).to_csv(tmp_path / "wrong.csv", index=False)
    settings = {"learner": "ridge", "dim": 256, "trials": 1}
    files = {"data": str(tmp_path / "known.csv"), "test": str(tmp_path / "wrong.csv")}
    assert lab.run("classify", out=tmp_path / "a", set=settings | files).accuracy < 0.1

    table = IRIS.data.mask(np.eye(150, 4, dtype=bool)).assign(bed=pd.Categorical([*"ab"] * 75))
    served = {"flowers": Bunch(data=table, target=FLOWERS.species)}
    monkeypatch.setattr(datasets, "fetch_openml", lambda name: served[name])
    results = lab.run("classify", out=tmp_path / "b", set=settings | {"openml": "flowers"})
    assert results.accuracy > 0.8
