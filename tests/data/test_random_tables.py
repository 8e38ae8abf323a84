"""Random tables, saved as other programs save them, come back exactly or are refused."""

import collections
import csv
import io
import re

import numpy as np
import pandas as pd
import pytest

from jaxdr import InputError, data

pytestmark = pytest.mark.filterwarnings("ignore::jaxdr.InputWarning")

TABLES = 200
WORDS = ["king", "café", "New York", "#ff0000", "a,b", 'the "x"', "-", "x1", "name", "i", "Zoë"]
CLASSES = [["cat", "dog"], ["#ff0000", "#00ff00"], ["1", "2"], ["0", "1"], ["rosé", "dry, white"]]


def pick(random, *options):
    return options[random.integers(len(options))]


def draw(random):
    shape = pick(random, *[1, 2, 3, 5, 11] * 6, 1001), pick(random, 1, 2, 3, 4, 12)
    return pick(
        random,
        random.choice([-1, 1], shape),
        random.integers(2, size=shape),
        random.integers(-3, 200, shape),
        random.integers(4, size=shape),
        random.integers(-8, 8, shape) / 4,
        random.normal(size=shape) * 10.0 ** random.integers(-9, 9),
    )


def by_numpy(random, x):
    style = "%d" if x.dtype.kind == "i" and random.random() < 0.7 else "%.18e"
    heading = pick(random, {}, {"header": "made on 3 May"}, {"footer": "end"})
    np.savetxt(text := io.StringIO(), x, style, pick(random, " ", ",", "\t", ", "), **heading)
    return text.getvalue(), {"header": False, "index": False}


def by_matlab(random, x):
    """`writematrix`, `save -ascii -double`, or `writetable`."""
    if random.random() < 0.3:
        rows, names = ["".join(f"{v:25.16e}" for v in row) for row in x], []
    else:
        rows = [",".join(f"{v:.17g}" for v in row) for row in x]
        names = pick(random, [], [",".join(f"Var{i + 1}" for i in range(x.shape[1]))])
    return "\n".join([*names, *rows, ""]), {"header": bool(names), "index": False}


def by_r(random, x):
    """`write.table`, `write.csv` or `write.csv2`, with or without row names."""
    mark, decimal = pick(random, (" ", "."), ("\t", "."), (",", "."), (";", ","))
    names = pick(random, None, range(1, len(x) + 1), [f"g{i}" for i in range(len(x))])
    header = ['""'] * (mark in ",;" and bool(names)) + [f'"V{i + 1}"' for i in range(x.shape[1])]
    rows = [[f"{v:.17g}".replace(".", decimal) for v in row] for row in x]
    rows = [[f'"{name}"', *row] for name, row in zip(names, rows, strict=True)] if names else rows
    return "".join(mark.join(row) + "\n" for row in [header, *rows]), {"index": bool(names)}


def framed(random, x):
    columns = pick(random, None, [f"d{i}" for i in range(x.shape[1])])
    names = pick(
        random, None, [*random.permutation(WORDS), *map("w{}".format, range(990))][: len(x)]
    )
    frame = pd.DataFrame(x, names, columns).rename_axis(pick(random, None, "word", "colour", "id"))
    return frame, {"header": random.random() < 0.8, "index": random.random() < 0.6}


def by_pandas(random, x):
    frame, layout = framed(random, x)
    style = pick(
        random, {}, {"sep": "\t"}, {"sep": ";", "decimal": ","}, {"quoting": csv.QUOTE_ALL}
    )
    return frame.to_csv(**layout, **style), layout


def by_excel(random, x):
    """A sheet saved as text: whole numbers have no point, and every row has all its cells."""
    mark, decimal = pick(random, (",", "."), (";", ","), ("\t", "."), ("\t", ","))
    names, header = random.random() < 0.5, random.random() < 0.7
    rows = [[f"{v:.17G}".replace(".", decimal) for v in row] for row in x]
    rows = [[f"Größe {i}" for i in range(x.shape[1])]] * header + rows
    rows = [[f"row {i}"] * names + row for i, row in enumerate(rows)]
    blank = [""] * len(rows[0])
    rows = pick(random, [], [["Monday's run", *blank[1:]], blank]) * header + rows
    csv.writer(text := io.StringIO(), delimiter=mark).writerows(rows + [blank] * pick(random, 0, 2))
    return text.getvalue(), {"header": header, "index": names}


def outcome(read, layout, expected):
    """Whether a file reads exactly: as it is, or with the options that refusals ask for."""
    options = {}
    while True:
        try:
            found = read(**options)
        except InputError as error:
            asked = set(re.findall(r"the option (\w+)", str(error))) & {*layout} - {*options}
            if not asked and "the comma" in str(error):
                return "refused"
            if not asked:
                raise
            options |= {name: layout[name] for name in asked}
        else:
            assert found == expected
            return "settled" if options else "exact"


def unmarked(x, layout):
    """Whether pandas leaves too little sign of its own numbers: 0 and 1, or a lone 0."""
    return len(x) < 3 if layout["index"] else layout["header"] and x.shape[1] == 1


@pytest.mark.parametrize("write", [by_numpy, by_matlab, by_r, by_pandas, by_excel])
def test_a_table_comes_back_exactly_or_is_refused_with_its_cause(tmp_path, write):
    random, path, tally = np.random.default_rng(0), tmp_path / "t.csv", collections.Counter()
    for _ in range(TABLES):
        text, layout = write(random, x := draw(random))
        if write is not by_pandas or not unmarked(x, layout):
            path.write_bytes(text.encode(pick(random, "utf-8", "utf-8-sig", "utf-16", "cp1252")))
            tally[outcome(lambda **o: data.read_array(path, **o).tolist(), layout, x.tolist())] += 1
    assert tally["exact"] > 0.7 * tally.total()


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_features_and_labels_come_back_exactly(tmp_path, name):
    random, path = np.random.default_rng(1), tmp_path / name

    def read(**options):
        return [part.tolist() for part in data.read_labelled(path, **options)[:2]]

    for _ in range(TABLES // 4):
        x = random.normal(size=(9, pick(random, 1, 2, 5))).round(6)
        labels = random.permutation(pick(random, *CLASSES) * 5)[:9].tolist()
        frame, layout = framed(random, x)
        place = pick(random, 0, x.shape[1])
        frame.insert(place, pick(random, "label", "Class", "kind"), labels)
        (frame.to_csv if name == "t.csv" else frame.to_excel)(path, **layout)
        layout["label"] = place + layout["index"]
        assert outcome(read, layout, [x.tolist(), labels]) != "refused"
