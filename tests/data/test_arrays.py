import gzip
import warnings
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import safetensors.numpy
import scipy.io

from jaxdr import InputError, InputWarning, data
from jaxdr.data import files

pytestmark = pytest.mark.filterwarnings("ignore::jaxdr.InputWarning")

MATRIX = np.array([[1, -1.5, 0.25], [-1, 2.5, 3]])


@pytest.mark.parametrize(
    "text",
    [
        "1,-1.5,0.25\n-1,2.5,3\n",
        "\ufeff1,-1.5,0.25\r\n-1,2.5,3",
        "1;-1,5;0,25\n-1;2,5;3\n",
        "1\t-1.5\t0.25\n\n-1\t2.5\t3\n\t\t\n",
        "# by numpy\n 1.0e+00  -1.5 0.25\n-1 2.5   3\n",
        "My vectors, 2027\n,,\na,b,c\n1, -1.5, 0.25\n-1, 2.5, 3\n",
        'name,a,b,c\nfirst,"1","-1.5","0.25"\nsecond,"-1","2.5","3"\n',
        "sep=;\r1;-1.5;0.25;\r;;;\r-1;2.5;3;\r",
        "name,a,b,c,Remarks\nfirst,1,-1.5,0.25,\nsecond,-1,2.5,3,checked\n",
        "ID,a,b,c\n7,1,-1.5,0.25\n8,-1,2.5,3\n",
        pd.DataFrame(MATRIX).to_csv(),
        pd.DataFrame(MATRIX, ["king", "queen"]).rename_axis("word").to_csv(),
        pd.DataFrame(MATRIX, [40, 7]).rename_axis("colour").to_csv(),
        "name,1,2,3\nfirst,1,-1.5,0.25\nsecond,-1,2.5,3\n",
        "name,450,500,550\nfirst,1,-1.5,0.25\nsecond,-1,2.5,3\n",
        '"V1" "V2" "V3"\n"1" 1 -1.5 0.25\n"2" -1 2.5 3\n',
        "V1 V2 V3\n1 1 -1.5 0.25\n2 -1 2.5 3\n",
        '"1" 1 -1.5 0.25\n"2" -1 2.5 3\n',
        "#ff0000,1,-1.5,0.25\n#123456,-1,2.5,3\n",
        'a,b,c,note\n1,-1.5,0.25,"two\nlines"\n-1,2.5,3,a 5" nail\n',
        "1 -1,5 0,25\n-1 2,5 3\n",
        pd.DataFrame(MATRIX).to_csv(index=False),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    path = tmp_path / "Vectors.CSV"
    path.write_bytes(text.encode())
    np.testing.assert_array_equal(data.read_vectors(path), MATRIX)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "empty"),
        (b"a,b\n", "no row of numbers"),
        (b"1,2,3\n4,5\n", "line 2: has no value"),
        (b"1,2,3\n4,5,6,7\n", "line 2: has 4 values, but line 1 has 3"),
        (b"1,x,3\n4,5,6\n", "line 1: 'x' is not a number"),
        (b"a,b\n1,2\n3,n/a\n", "line 3: 'n/a' is not a number"),
        (b"1,,3\n4,5,6\n", "line 1: has no value"),
        (b"a,b,c\n1,2,\n4,5,6\n", "line 2: has no value for 'c'"),
        (b"1.5,2,\n4,5,6\n", "line 2: has 3 values, but line 1 has 2"),
        (b"NA NA NA\n1 2 3\n", "line 1: 'NA' is not a number"),
        (b"a,b\n1.5,2\n,\n3,4\n", "line 3: has no value"),
        (b"a\tb\n\t\n3\t4\n", "line 2: has no value"),
        (b"0,1\n1.5,2.5\n,\n", "line 3: has no value"),
        (b"word,a,b\nking,,\nqueen,1,2\n", "line 2: has no value for 'a'"),
        (b"a,b,c\n1.5,2,\n3,4,\n", "line 2: has no value for 'c'"),
        (b"a,b,c\n,1.5,2\n,3,4\n", "line 2: has no value for 'a'"),
        (b"name,a\nx,1\ny,2\nTotal,3\n", "line 4: looks like a row of totals"),
        (b"0,5\n1,25\n", "line 1: the comma may mark decimals or part two columns"),
        (b"0101\n110\n", "line 2: is not 4 bits"),
        (b"1,2\n#N/A,3\n", "line 2: '#N/A' is not a number"),
        (b"1,(2.5)\n", "'.2.5.' is not a number"),
        (b"1.200;2,5\n", "one decimal mark"),
        (b"1,nan\n", "NaN"),
        (b"1,234;5\n", "decimals or thousands"),
        (b'"1,234.5","2,345.5"\n1,2\n', "line 1: .* without thousands separators"),
        (b"1.234,5;1\n2.345,5;2\n", "line 1: .* without thousands separators"),
    ],
)
def test_an_unclear_table_is_refused_with_its_cause(tmp_path, contents, message):
    (tmp_path / "x.csv").write_bytes(contents)
    with pytest.raises(InputError, match=message):
        data.read_vectors(tmp_path / "x.csv")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0,1\n0.5,1.5\n2.5,3.5\n", [[0.5, 1.5], [2.5, 3.5]]),
        ("0,1\n1,-1\n-1,1\n", [[1, -1], [-1, 1]]),
        ("a\n0,5\n1,25\n", [[0.5], [1.25]]),
        ("a,b\n0,5\n1,25\n", [[0, 5], [1, 25]]),
        ("7,5\n1,20\n", [[7, 5], [1, 20]]),
        ("0101\n1100\n", [[0, 1, 0, 1], [1, 1, 0, 0]]),
        ("A 110\nB 011\n", [[1, 1, 0], [0, 1, 1]]),
        ("0,1,2\n3,4,5\n", [[0, 1, 2], [3, 4, 5]]),
        ("my patterns\n1 -1 1\n1 1 -1\n", [[1, -1, 1], [1, 1, -1]]),
        ("10\n11\n", [[10], [11]]),
        ("a,1,2\nb,3,4\n", [[1, 2], [3, 4]]),
        ("name,1,-1\nage,-1,1\n", [[1, -1], [-1, 1]]),
        ("1+2i,0.5-1i\n", [[1 + 2j, 0.5 - 1j]]),
        ("a,b\n(1+2j),TRUE\n", [[1 + 2j, 1]]),
    ],
)
def test_tables_that_look_alike_are_told_apart(tmp_path, text, expected):
    (tmp_path / "x.dat").write_text(text)
    assert data.read_array(tmp_path / "x.dat").tolist() == expected


@pytest.mark.parametrize(
    ("text", "option", "shapes"),
    [
        ("0,1,2\n5,3,9\n", "header", [(2, 3), (1, 3)]),
        ("0,0.5\n1,0.7\n2,0.1\n", "index", [(3, 2), (3, 1)]),
    ],
)
def test_the_option_that_a_refusal_names_settles_it(tmp_path, text, option, shapes):
    (path := tmp_path / "x.csv").write_text(text)
    with pytest.raises(InputError, match=f"line 1: .*the option {option}"):
        data.read_array(path)
    assert [data.read_array(path, **{option: said}).shape for said in (False, True)] == shapes


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("1,2,3\n4,5,6\n\n", None),
        ("# by numpy\n1 2 3\n", None),
        ("a,b\n1,2\n", "1 rows of 2 numbers from lines 2 to 2, with a header"),
        ("x,1,2\ny,3,4\n", "with no header; left out the row names or text in 'position 0'"),
        ("1,2,3,\n4,5,6,\n", "2 rows of 3 numbers"),
        ("1,2,3\n,,\n", "1 rows of 3 numbers"),
        ("1,2,3\n# 4,5,6\n7,8,9\n", "2 rows of 3 numbers from lines 1 to 3"),
        ("Title\n1,2,3\n", "from lines 2 to 2, with no header"),
        ("0101\n", "1 rows of 4 numbers"),
    ],
)
def test_the_user_is_told_unless_a_table_is_plain(tmp_path, text, note):
    (tmp_path / "x.csv").write_text(text)
    with warnings.catch_warnings(record=True, action="always") as given:
        data.read_array(tmp_path / "x.csv")
    told = [(each.category, note in str(each.message)) for each in given]
    assert told == ([(InputWarning, True)] if note else [])


@pytest.mark.parametrize("first", ["", "7 3\n"])
def test_embeddings_keep_their_words(tmp_path, first):
    words = ["the", ",", '"', "#", "2000", "nan", "हु\xa0"]
    vectors = np.random.default_rng(0).normal(size=(7, 3)).round(4)
    lines = [
        f"{word} {' '.join(map(str, row))} \n" for word, row in zip(words, vectors, strict=True)
    ]
    (path := tmp_path / "words.vec.gz").write_bytes(
        gzip.compress((first + "".join(lines)).encode())
    )
    vocabulary = data.read_vocabulary(path)
    assert list(vocabulary) == words
    np.testing.assert_allclose(vocabulary["2000"], vectors[4], rtol=1e-6)
    np.testing.assert_array_equal(data.read_vectors(path), vectors)


def save_v73(path, **variables):
    """As MATLAB lays out -v7.3: HDF5 after a block of text, axes reversed, cells as references."""
    with h5py.File(path, "w", userblock_size=512) as file:

        def put(name, value):
            kind = {str: "char", list: "cell"}.get(type(value), "double")
            if kind == "char":
                value = np.array([[*map(ord, value)]], np.uint16)
            elif kind == "cell":
                links = [put(f"#refs#/{name}{i}", cell).ref for i, cell in enumerate(value)]
                value = np.array([links], h5py.ref_dtype)
            node = file.create_dataset(name, data=value.T, compression="gzip")
            node.attrs["MATLAB_class"] = np.bytes_(kind)
            return node

        for name, value in variables.items():
            put(name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def test_binary_formats_agree(tmp_path):
    np.save(tmp_path / "a.npy", np.asfortranarray(MATRIX.astype(">f4")))
    np.savez_compressed(tmp_path / "b.npz", MATRIX)
    scipy.io.savemat(tmp_path / "c.mat", {"m": MATRIX})
    scipy.io.savemat(tmp_path / "d.mat", {"note": "my run", "s": {"m": MATRIX}, "n": 3})
    save_v73(tmp_path / "e.mat", m=MATRIX, note="my run")
    safetensors.numpy.save_file({"m": MATRIX.astype(np.float16)}, tmp_path / "f.safetensors")
    idx = bytes([0, 0, 13, 2, 0, 0, 0, 2, 0, 0, 0, 3]) + MATRIX.astype(">f4").tobytes()
    (tmp_path / "g-idx2-float.gz").write_bytes(gzip.compress(idx))
    (tmp_path / "h.idx").write_bytes(idx)
    with pd.ExcelWriter(tmp_path / "i.xlsx") as book:
        pd.DataFrame(["See the next sheet"]).to_excel(book, header=False, index=False)
        pd.DataFrame(MATRIX).to_excel(book, sheet_name="data")
    np.savetxt(tmp_path / "j.out.gz", MATRIX)
    for path in tmp_path.iterdir():
        values = data.read_vectors(path)
        assert values.dtype.isnative
        np.testing.assert_array_equal(values, MATRIX)


def test_a_cell_array_holds_codebooks_of_different_sizes(tmp_path):
    cells = np.empty((1, 2), object)
    cells[0, 0], cells[0, 1] = MATRIX, MATRIX[:1]
    scipy.io.savemat(tmp_path / "x.mat", {"books": cells})
    books = data.read_codebooks(tmp_path / "x.mat")
    assert [book.tolist() for book in books] == [MATRIX.tolist(), MATRIX[:1].tolist()]


def test_codebooks_of_different_sizes_in_every_layout(tmp_path):
    books = {"shape": MATRIX, "colour": -MATRIX[:1]}
    frames = {name: pd.DataFrame(book).rename_axis("item") for name, book in books.items()}
    pd.concat(frames, names=["role"]).to_csv(tmp_path / "long.csv")
    with pd.ExcelWriter(tmp_path / "sheets.xlsx") as book:
        for name, frame in frames.items():
            frame.to_excel(book, sheet_name=name)
            frame.to_csv(tmp_path / f"{name}.csv")
    save_v73(tmp_path / "cells.mat", books=[book.T for book in books.values()])
    safetensors.numpy.save_file(books, tmp_path / "b.safetensors")
    for found in [
        data.read_codebooks(tmp_path / "long.csv"),
        data.read_codebooks(tmp_path / "sheets.xlsx"),
        data.read_codebooks([tmp_path / "shape.csv", tmp_path / "colour.csv"]),
        data.read_codebooks(tmp_path / "cells.mat", transpose=True),
        data.read_codebooks(tmp_path / "b.safetensors", variable="shape,colour"),
    ]:
        assert [book.tolist() for book in found] == [book.tolist() for book in books.values()]


def test_one_of_several_variables_and_vectors_in_columns(tmp_path):
    scipy.io.savemat(path := tmp_path / "x.mat", {"T": MATRIX.T, "loss": [1, np.nan]})
    with pytest.raises(InputError, match=r"several arrays \(T, loss\); the option variable"):
        data.read_vectors(path)
    with pytest.warns(InputWarning, match="3 vectors of 2; .* the option transpose"):
        data.read_vectors(path, variable="T")
    np.testing.assert_array_equal(data.read_vectors(path, variable="T", transpose=True), MATRIX)
    np.testing.assert_array_equal(data.read_vectors(path, 3, variable="T"), MATRIX)


def test_a_pickle_is_not_opened_and_the_message_converts_it(tmp_path):
    pd.DataFrame(MATRIX).to_pickle(tmp_path / "x.pkl")
    with pytest.raises(InputError) as refusal:
        data.read_array(tmp_path / "x.pkl")
    exec(str(refusal.value).partition("in Python: ")[2])
    np.testing.assert_array_equal(data.read_array(tmp_path / "x.npz"), MATRIX)
    (tmp_path / "x.pt").touch()
    with pytest.raises(InputError, match=r"torch.load\(.*x.pt.*weights_only=True.*savez.*x.npz"):
        data.read_array(tmp_path / "x.pt")


def test_a_mat_file_saved_as_text_is_refused_with_the_fix(tmp_path):
    np.savetxt(tmp_path / "x.mat", MATRIX)
    with pytest.raises(InputError, match="save it with -v7"):
        data.read_arrays(tmp_path / "x.mat")


def test_a_header_that_promises_too_much_is_refused(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**7)}
    with zipfile.ZipFile(tmp_path / "x.npz", "w") as archive, archive.open("a.npy", "w") as file:
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match="not a readable"):
        data.read_arrays(tmp_path / "x.npz")


@pytest.mark.parametrize(
    "name", ["x.npy", "x.npz", "x.mat", "x.xlsx", "x.idx", "x.csv.gz", "x.safetensors"]
)
@pytest.mark.parametrize("contents", [b"", b"PK\x03\x04 cut short", b"\x80\x04K\x01." * 40])
def test_a_damaged_file_is_refused(tmp_path, name, contents):
    (tmp_path / name).write_bytes(contents)
    with pytest.raises(InputError, match=name):
        data.read_arrays(tmp_path / name)


def test_the_size_limit_applies_to_what_an_archive_unpacks_to(tmp_path, monkeypatch):
    np.savez_compressed(tmp_path / "x.npz", np.zeros(2**19))
    save_v73(tmp_path / "x.mat", x=np.zeros((2**10, 2**9)))
    for name in ("x.csv.gz", "x-idx1-ubyte.gz"):
        (tmp_path / name).write_bytes(gzip.compress(b"0\n" * 2**20))
    for name, cell, text in [("far.xlsx", "XFD", "1"), ("long.xlsx", "A", "word " * 6000)]:
        book = openpyxl.Workbook()
        for row in range(1, 100):
            book.active[f"{cell}{row}"] = f"{text}{row}"
        book.save(tmp_path / name)
    monkeypatch.setattr(files, "MAX_ARRAY_BYTES", 2**20)
    monkeypatch.setattr(files, "MAX_TEXT_BYTES", 2**20)
    for path in tmp_path.iterdir():
        assert path.stat().st_size < 2**20
        with pytest.raises(InputError, match="the limit is 1 MiB"):
            data.read_arrays(path)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    files.write_atomically(tmp_path / "x", "old")
    with pytest.raises(TypeError):
        files.write_atomically(tmp_path / "x", None)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("x", "old")]
