"""Each kind of text file, saved in the ways that editors and spreadsheets save it."""

import pandas as pd
import pytest

from jaxdr import InputError, InputWarning, data
from jaxdr.lab import config

pytestmark = pytest.mark.filterwarnings("ignore::jaxdr.InputWarning")

SAMPLES = {
    "run.toml": (
        'study = "classify"\ntitle = "Café"\n[sweep]\ndim = [64, 128]\n',
        lambda path: (config.read(path).title, config.read(path).sweep),
        ("Café", {"dim": [64, 128]}),
    ),
    "patterns.csv": (
        "été,hiver\n1,-1\n-1,1\n",
        lambda path: data.read_vectors(path).tolist(),
        [[1, -1], [-1, 1]],
    ),
    "wines.csv": (
        "acid,sugar,label\n1.5,2,rosé\n3,4,dry white\n",
        lambda path: [part.tolist() for part in data.read_labelled(path)[:2]],
        [[[1.5, 2], [3, 4]], ["rosé", "dry white"]],
    ),
    "sentences.txt": (
        "zoë sees ann\nann swims\n",
        lambda path: data.read_corpus(path).items,
        [("zoë", "sees", "ann"), ("ann", "swims")],
    ),
    "trees.txt": (
        "((the café) opens)\n(ann swims)\n",
        lambda path: data.read_corpus(path).items,
        [(("the", "café"), "opens"), ("ann", "swims")],
    ),
    "grammar.txt": (
        "S -> N swims\nN -> ann | zoë\n",
        lambda path: data.Grammar.read(path).sentences(),
        ["ann swims", "zoë swims"],
    ),
}
SAVES = {
    "clean": lambda text: text,
    "Notepad": lambda text: "\ufeff" + text.replace("\n", "\r\n").rstrip(),
    "old Mac": lambda text: text.replace("\n", "\r"),
    "empty rows": lambda text: "\n" + text.replace("\n", " \n\n"),
    "comment": lambda text: "# Saved on Monday, by hand\n" + text,
}


@pytest.mark.parametrize("save", SAVES)
@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_reads_as_the_clean_one(tmp_path, name, save):
    text, read, expected = SAMPLES[name]
    (tmp_path / name).write_bytes(SAVES[save](text).encode())
    assert read(tmp_path / name) == expected


@pytest.mark.parametrize("encoding", ["utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", SAMPLES)
def test_another_encoding_reads_alike(tmp_path, name, encoding):
    text, read, expected = SAMPLES[name]
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert read(tmp_path / name) == expected


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(text, "utf-8") for text in ["Łódź żółć", "à à à", "a 👩‍🔧 ✅", "coding: latin-1 zoë", "Ã©"]]
    + [(text, "cp1252") for text in ["café", "é", "Größe;Maß", "niño come piñas", "58 °C €"]],
)
def test_short_text_is_not_garbled(tmp_path, text, encoding):
    (tmp_path / "x.txt").write_bytes(text.encode(encoding))
    assert data.read_corpus(tmp_path / "x.txt").items == [tuple(text.split())]


def test_a_code_page_is_named_and_other_bytes_are_refused(tmp_path):
    (path := tmp_path / "x.txt").write_bytes(b"caf\xe9")
    with pytest.warns(InputWarning, match="read as Windows-1252"):
        data.read_corpus(path)
    path.write_bytes(b"ann swims\0 and bo too\n")
    with pytest.raises(InputError, match="not text"):
        data.read_corpus(path)


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("zoë sees ann\nann swims\n", [1, 2]),
        ("zoë,sees,ann\n,,\nann,swims,\n", [1, 3]),
        ('"zoë sees ann"\n"ann swims"\n', [1, 2]),
        ("My corpus;\n;\nid;Sentence\n1;zoë sees ann\n2;ann swims\n", [4, 5]),
        ("id,text\n1,zoë sees ann\n2,ann swims\n", [2, 3]),
        ("sentence\tsource\nzoë sees ann\tbook\nann swims\t\n", [2, 3]),
    ],
)
def test_sentences_from_a_spreadsheet(tmp_path, text, lines):
    (path := tmp_path / "corpus.csv").write_bytes(text.encode())
    corpus = data.read_corpus(path)
    assert corpus.items == SAMPLES["sentences.txt"][2]
    assert corpus.places == [f"{path}, line {line}" for line in lines]


def test_the_column_of_sentences_can_be_named(tmp_path):
    frame = pd.DataFrame({"speaker": ["bo", "ann"], "said": ['"zoë" sees, ann', "ann swims"]})
    items = [('"zoë"', "sees,", "ann"), ("ann", "swims")]
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    frame.to_csv(tmp_path / "a.csv", index=False)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="as the option column"):
            data.read_corpus(path)
        assert data.read_corpus(path, column="said").items == items
        assert data.read_corpus(path, column=-1, header=True).items == items
    (path := tmp_path / "b.txt").write_text(
        'who\ttext\nbo\t"zoë" sees, ann\nann\tann swims', "utf-8"
    )
    assert data.read_corpus(path).items == items


def test_a_sentence_is_not_cut_at_a_comma(tmp_path):
    (path := tmp_path / "a.csv").write_text("id,text\n1,ann swims\n2,well, bo sinks\n")
    with pytest.raises(InputError, match="line 3: has more cells than the header"):
        data.read_corpus(path)
