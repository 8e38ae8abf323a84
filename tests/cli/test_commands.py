import io
import subprocess
import sys
import tomllib

import jax
import numpy as np
import pandas as pd
import pytest

from jaxdr import lab, resonator, vsa
from jaxdr.cli import factorize

SIZES = (9, 20, 5)
TRUTH = np.random.default_rng(1).integers(0, SIZES, (6, 3))


def numpy_problem(kind):
    """Codebooks, then six noisy queries and an unrelated one, made without jaxdr."""
    random = np.random.default_rng(0)
    shapes = [(size, 600) for size in (*SIZES, 1)]
    if kind == "hrr":
        *books, stranger = (random.normal(size=shape) / 600**0.5 for shape in shapes)
        spectra = [np.fft.fft(book[TRUTH[:, f]]) for f, book in enumerate(books)]
        queries = np.fft.ifft(np.prod(spectra, 0)).real
        return books, np.vstack([queries + 0.01 * random.normal(size=queries.shape), stranger])
    if kind == "map-c":
        *books, stranger = (random.normal(size=shape) for shape in shapes)
    elif kind == "fhrr":
        *books, stranger = (np.exp(2j * np.pi * random.random(shape)) for shape in shapes)
    else:
        *books, stranger = (random.choice([-1, 1], shape) for shape in shapes)
    queries = np.prod([book[TRUTH[:, f]] for f, book in enumerate(books)], 0)
    queries = np.vstack([queries * np.where(random.random(queries.shape) < 0.15, -1, 1), stranger])
    return ([book < 0 for book in books], queries < 0) if kind == "bsc" else (books, queries)


@pytest.mark.parametrize("kind", ["map", "bsc", "hrr", "fhrr"])
def test_factorize_reads_what_numpy_saved(cli, kind, monkeypatch):
    books, queries = numpy_problem(kind)
    np.savez("books.npz", shape=books[0], colour=books[1], place=books[2])
    np.save("queries.npy", queries)
    monkeypatch.setattr(factorize, "BLOCK", 3)
    status, out, err = cli("factorize", "books.npz", "queries.npy")
    assert (status, err) == (0, "")
    assert out.startswith(
        "query,found,status,steps,similarity,factor_0,factor_1,factor_2\n0,true,c"
    )
    table = pd.read_csv(io.StringIO(out))
    assert table["query"].tolist() == list(range(7))
    np.testing.assert_array_equal(table.iloc[:6, 5:], TRUTH)
    assert out.splitlines()[-1].startswith("6,false,completed,0,")
    assert out.endswith(",,,\n")


def test_factorize_runs_a_network_or_a_route_when_asked(cli):
    books, queries = numpy_problem("map")
    np.savez("books.npz", *books)
    np.save("queries.npy", queries)
    for options in (["--route", "hashed"], ["--method", "stochastic"]):
        table = pd.read_csv(io.StringIO(cli("factorize", "books.npz", "queries.npy", *options)[1]))
        np.testing.assert_array_equal(table.iloc[:6, 5:], TRUTH)
        assert table.status.tolist() == ["converged"] * 6 + ["limit"]
    direct = resonator.factorize(
        jax.random.key(0), vsa.MAP(600), books, queries, method="stochastic"
    )
    assert table.steps.tolist() == direct.steps.tolist()


def test_factorize_tries_both_bindings_of_real_codebooks(cli, monkeypatch):
    books, queries = numpy_problem("map-c")
    np.savez("books.npz", *books)
    np.save("queries.npy", queries[:6])
    np.save("others.npy", queries[:3, ::-1])
    monkeypatch.setattr(factorize, "BLOCK", 3)
    status, out, err = cli("factorize", "books.npz", "queries.npy")
    assert (status, "bound elementwise" in err) == (0, True)
    np.testing.assert_array_equal(pd.read_csv(io.StringIO(out)).iloc[:, 5:], TRUTH)
    assert "ambiguous" in cli("factorize", "books.npz", "others.npy", "--max-steps", 20)[2]


@pytest.mark.parametrize("codebooks", [["books.csv"], ["0.csv", "1.csv", "2.csv"]])
def test_factorize_reads_what_pandas_saved_with_a_named_index(cli, monkeypatch, codebooks):
    books, queries = numpy_problem("map")
    frames = [pd.DataFrame(book).rename("w{}".format).rename_axis("word") for book in books]
    for factor, frame in enumerate(frames):
        frame.to_csv(f"{factor}.csv")
    pd.concat(frames, keys=["shape", "colour", "place"], names=["role"]).to_csv("books.csv")
    pd.DataFrame(queries[:6]).add_prefix("d").rename_axis("trial").to_csv("queries.csv")
    monkeypatch.setattr(factorize, "BLOCK", 3)
    status, out, err = cli("factorize", *codebooks, "queries.csv")
    np.testing.assert_array_equal(pd.read_csv(io.StringIO(out)).iloc[:, 5:], TRUTH)
    assert status == 0
    assert err.splitlines()[-1] == (
        "jaxdr: note: queries.csv: read 6 rows of 600 numbers from lines 2 to 7, with a header; "
        "left out the row names or text in 'trial'"
    )


def test_reading_npy_and_printing_load_no_reader_of_tables(tmp_path):
    np.save(tmp_path / "a.npy", GOOD)
    code = (
        "import sys; from jaxdr import data; from jaxdr.cli import common; "
        "data.read_codebooks('a.npy'); common.print_csv([], []); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert not {*loaded} & {"pandas", "openpyxl", "h5py", "scipy.io", "charset_normalizer"}


GOOD = np.where(np.random.default_rng(0).random((2, 3, 64)) < 0.5, 1.0, -1.0)


@pytest.mark.parametrize(
    ("books", "queries", "options", "message"),
    [
        (GOOD[0], GOOD[0], [], "books.npy: codebooks must be one array of shape"),
        (GOOD, GOOD[0, :, :9], [], "queries.npy: must have shape (vectors, 64)"),
        (GOOD, GOOD[0] * np.nan, [], "queries.npy: holds NaN"),
        (GOOD * np.inf, GOOD[0], [], "books.npy: holds NaN"),
        (GOOD, None, [], "queries.npy: no such file"),
        (GOOD, (GOOD[0] + 1) / 2, [], "holds 0 and 1, but the codebooks hold +1 and -1"),
        (GOOD, GOOD[0] * 1j, [], "queries.npy is complex"),
        (GOOD, GOOD[0], ["--space", "bsc"], "books.npy: codebook 0 must hold only 0 and 1"),
        (GOOD, GOOD[0], ["--method", "magic"], "unknown method 'magic'"),
        (GOOD, GOOD[0], ["--route", "magic"], "unknown route 'magic'"),
        (GOOD, GOOD[0], ["--max-seconds", "nan"], "max_seconds must be"),
        (GOOD, GOOD[0], ["--route", "hashed", "--max-steps", 5], "has no route or time limit"),
        (np.array([{}]), GOOD[0], [], "not a readable .npy file"),
    ],
)
def test_factorize_names_bad_input(cli, books, queries, options, message):
    np.save("books.npy", books)
    if queries is not None:
        np.save("queries.npy", queries)
    status, out, err = cli("factorize", "books.npy", "queries.npy", *options)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_list_and_show(cli):
    assert [line.split()[0] for line in cli("list")[1].splitlines()] == list(lab.experiments())
    assert tomllib.loads(cli("show", "resonator-capacity")[1])["study"] == "resonator-capacity"
    assert cli("show", "nothing")[0] == 2


@pytest.mark.parametrize("command", ["--help", "list"])
def test_help_and_list_load_no_jax(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "jaxdr", command]
    report = subprocess.run(arguments, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "typer" in modules
    assert not modules & {"jax", "numpy", "pandas"}
