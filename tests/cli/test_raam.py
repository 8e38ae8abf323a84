import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jaxdr import data
from jaxdr.data import corpora
from jaxdr.data.sentences import read_corpus

SENTENCES = ["jane see tarzan", "tarzan swing", "=1+1 see jane"]


def table(text):
    return pd.read_csv(io.StringIO(text))


@pytest.fixture
def trained(cli):
    Path("s.txt").write_text("\n".join(SENTENCES))
    status, out, _ = cli("raam", "train", "s.txt", "--hidden", 10, "--out", "m.safetensors")
    assert (status, table(out).values.tolist()) == (0, [["training", 3, 3, 1]])


def test_sentences_go_through_csv_and_come_back(cli, trained):
    Path("codes.csv").write_text(cli("raam", "encode", "m.safetensors", "s.txt")[1])
    rows = table(cli("raam", "decode", "m.safetensors", "codes.csv")[1])
    assert rows.structure.tolist() == [*SENTENCES[:2], "'=1+1 see jane"]
    assert set(rows.status) == {"converged"}
    rows = table(cli("raam", "decode", "m.safetensors", "codes.csv", "--max-depth", 2)[1])
    assert rows.status.tolist() == ["limit", "converged", "limit"]


def test_the_column_of_a_table_is_an_option(cli, trained):
    pd.DataFrame({"said": SENTENCES}).to_csv("s.csv")
    assert "--column" in cli("raam", "encode", "m.safetensors", "s.csv")[2]
    codes = cli("raam", "encode", "m.safetensors", "s.txt")[1]
    for options in (["--column", "said"], ["--column", "1", "--header"]):
        assert cli("raam", "encode", "m.safetensors", "s.csv", *options)[1] == codes


def test_trees_go_through_npy_and_come_back(cli):
    Path("t.txt").write_text("\n".join(corpora.POLLACK_TREES))
    Path("deep.txt").write_text("(N " * 7 + "D" + ")" * 7)
    status, out, _ = cli("raam", "train", "t.txt", "--hidden", 10, "--test", "deep.txt")
    assert (status, table(out).recalled.tolist()) == (0, [7, 0])
    assert cli("raam", "encode", "raam.safetensors", "t.txt", "--out", "c.npy") == (0, "", "")
    rows = table(cli("raam", "decode", "raam.safetensors", "c.npy")[1])
    assert tuple(rows.structure) == corpora.POLLACK_TREES
    assert "1 of 1 codes do not decode" in cli("raam", "encode", "raam.safetensors", "deep.txt")[2]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("(a b)\n\n(a (b c)\n(a b))", [], "in.txt, line 3: a '(' is never closed"),
        ("(a b)\n(a b))", [], "line 2: ')' closes no bracket"),
        ("(a b)\na (b)", [], "line 2: 'a' stands outside"),
        ("(a ())", [], "line 1: a pair of brackets is empty"),
        ("\n \n", [], "is empty"),
        ("a\0b", [], "UTF-8"),
        ("a b", ["--rule", "moving"], "unknown rule"),
        ("a b", ["--rate", "nan"], "rate must be"),
        ("a b", ["--out", "no/m"], "no such folder"),
        ("a b", ["--out", "in.txt"], "overwrite"),
    ],
)
def test_bad_training_input_writes_nothing(cli, text, options, message):
    Path("in.txt").write_text(text)
    status, out, err = cli("raam", "train", "in.txt", *options)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert [path.name for path in Path().iterdir()] == ["in.txt"]


def test_bad_words_codes_and_models(cli, trained):
    Path("new.txt").write_text("jane see tarzan\n\ntarzan swings")
    np.save("short.npy", np.zeros((2, 9)))
    odd = data.load("m.safetensors")
    odd.hidden = 9
    data.save("odd.safetensors", odd)
    for arguments, message in [
        (("encode", "m.safetensors", "new.txt"), "new.txt, line 3: unknown word 'swings'"),
        (("train", "s.txt", "--test", "new.txt"), "new.txt, line 3: unknown word 'swings'"),
        (("decode", "m.safetensors", "short.npy"), "(vectors, 10)"),
        (("decode", "odd.safetensors", "short.npy"), "has shape (10, 10), but needs (9, 9)"),
        (("encode", "s.txt", "s.txt"), "not a RAAM model"),
    ]:
        status, out, err = cli("raam", *arguments)
        assert (status, out) == (2, "")
        assert message in err


@pytest.mark.parametrize(
    ("contents", "items"),
    [
        ("\ufeff# title\r\na\tb \r\n\r\n #1 e\u0301\r\n", [("a", "b"), ("#1", "é")]),
        ("# title\r(a\r  (b\xa0c))(d)\r", [("a", ("b", "c")), ("d",)]),
    ],
)
def test_files_as_people_save_them(tmp_path, contents, items):
    (path := tmp_path / "corpus.txt").write_bytes(contents.encode())
    assert read_corpus(path).items == items
