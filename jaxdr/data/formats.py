"""The binary formats that hold arrays. Nothing is unpickled."""

import io
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from jaxdr.core import InputError
from jaxdr.data import files

Source = Path | io.BytesIO
Variables = Iterator[tuple[str, Any]]

_IDX_TYPES = {8: "u1", 9: "i1", 11: ">i2", 12: ">i4", 13: ">f4", 14: ">f8"}
# One line of Python that saves a tensor, or a list or a dict of them.
_FROM_TORCH = (
    "import numpy, torch; x = torch.load({0!r}, 'cpu', weights_only=True); "
    "x = dict(enumerate([x] if torch.is_tensor(x) else x)) if not isinstance(x, dict) else x; "
    "numpy.savez({1!r}, **{{str(k): numpy.array(v.tolist()) for k, v in x.items()}})"
)
_CONVERSIONS = {
    (".pt", ".pth"): _FROM_TORCH,
    (".pkl", ".pickle"): "import numpy, pandas; numpy.savez({1!r}, pandas.read_pickle({0!r}))",
}


def is_binary(path: Path) -> bool:
    """Whether a file's name is that of a binary format. Any other file is taken for a table."""
    return _reader(path) is not None


def labels_beside(path: Path) -> list[Path]:
    """The file of labels that belongs to an IDX file of images, if it is named as MNIST's is."""
    other = path.with_name(re.sub(r"images([-.]idx)3", r"labels\g<1>1", path.name))
    return [other] if other != path and other.is_file() else []


def read(path: Path) -> dict[str, np.ndarray]:
    """Every variable of a file in stored order, whether of numbers, text or neither."""
    source, reader = files.unpacked(path, files.MAX_ARRAY_BYTES), _reader(path)
    assert reader is not None
    with files.reading(path, "; in MATLAB or Octave, save it with -v7" * (reader is _matlab)):
        variables = {name: np.asarray(values) for name, values in reader(path, source)}
        return {k: np.array(v, v.dtype.newbyteorder("="), order="C") for k, v in variables.items()}


def _reader(path: Path) -> Callable[[Path, Source], Variables] | None:
    if re.search(r"(idx\d?[-.]\w+|\.idx\d?|-ubyte)(\.gz)?$", path.name, re.I) and (
        files.suffix(path) not in (*_READERS, ".csv", ".tsv", ".txt", ".xlsx")
    ):
        return _idx
    return _READERS.get(files.suffix(path))


def _numpy(path: Path, source: Source) -> Variables:
    # Mapping checks the header's shape against the file's size before any memory is taken.
    loaded = np.load(source, mmap_mode="r" if source is path else None, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        yield path.stem, loaded
        return
    with loaded:
        size = sum(member.file_size for member in loaded.zip.infolist())
        files.within_limit(path, size, files.MAX_ARRAY_BYTES)
        yield from loaded.items()


def _safetensors(path: Path, source: Source) -> Variables:
    import safetensors

    with safetensors.safe_open(path, framework="numpy") as file:
        yield from ((name, file.get_tensor(name)) for name in file.keys())  # noqa: SIM118


def _idx(path: Path, source: Source) -> Variables:
    """The format of MNIST: two zeros, the type, the number of axes, their lengths, the values."""
    contents = source.read_bytes() if isinstance(source, Path) else source.getvalue()
    if contents[:2] != b"\0\0" or contents[2] not in _IDX_TYPES:
        raise ValueError("it does not start as an IDX file does")
    shape = np.frombuffer(contents, ">u4", contents[3], 4)
    values = np.frombuffer(contents, _IDX_TYPES[contents[2]], offset=4 + shape.nbytes)
    yield path.stem, values.reshape(shape)


def _pickled(path: Path, source: Source) -> Variables:
    line = next(line for kinds, line in _CONVERSIONS.items() if files.suffix(path) in kinds)
    raise InputError(
        f"{path}: a pickle can run code, so it is not opened. If you trust it, convert it in "
        f"Python: {line.format(str(path), str(path.with_suffix('.npz')))}"
    )


def _matlab(path: Path, source: Source) -> Variables:
    import scipy.io

    if scipy.io.matlab.matfile_version(source)[0] == 2:
        yield from _hdf5(path, source)
        return
    size = sum(8 * math.prod(shape) for _, shape, _ in scipy.io.whosmat(source))
    files.within_limit(path, size, files.MAX_ARRAY_BYTES)
    for name, values in scipy.io.loadmat(source).items():
        if not name.startswith("__"):
            yield from _parts(path, name, values)


def _hdf5(path: Path, source: Source) -> Variables:
    """MATLAB's -v7.3, whose axes are reversed, and plain HDF5."""
    import h5py
    import scipy.sparse

    taken = 0

    def load(node: Any) -> Any:
        nonlocal taken
        kind = np.bytes_(node.attrs.get("MATLAB_class", b"")).decode()
        if isinstance(node, h5py.Group):
            own = [k for k in node if isinstance(node.get(k, getlink=True), h5py.HardLink)]
            fields = {k: load(node[k]) for k in own if not k.startswith("#")}
            if "MATLAB_sparse" not in node.attrs:
                return fields
            columns = [fields.get(k, np.zeros(0, int)) for k in ("data", "ir", "jc")]
            shape = int(node.attrs["MATLAB_sparse"]), len(columns[2]) - 1
            return scipy.sparse.csc_array(tuple(columns), shape)
        taken += node.nbytes
        files.within_limit(path, taken, files.MAX_ARRAY_BYTES)
        opaque = {"MATLAB_empty", "MATLAB_object_decode"} & {*node.attrs}
        if opaque or node.external or node.is_virtual:
            return None
        values = np.asarray(node).T if kind else np.asarray(node)
        if values.dtype.names == ("real", "imag"):
            return values["real"] + 1j * values["imag"]
        if kind == "char":
            return np.array(["".join(map(chr, row)) for row in values])
        if h5py.check_ref_dtype(node.dtype):
            return np.frompyfunc(lambda link: load(node.file[link]), 1, 1)(values)
        return values

    with h5py.File(source) as file:
        for name, values in load(file).items():
            yield from _parts(path, name, values)


def _parts(path: Path, name: str, values: Any) -> Variables:
    """The arrays in a cell array or a struct, under MATLAB's names for them."""
    if hasattr(values, "toarray"):
        files.within_limit(path, 8 * math.prod(values.shape), files.MAX_ARRAY_BYTES)
        values = values.toarray()
    if type(values) is np.ndarray and values.dtype.names and values.size == 1:
        values = {field: values[field].item() for field in values.dtype.names}
    if isinstance(values, dict):
        for field, value in values.items():
            yield from _parts(path, f"{name}.{field}", value)
    elif type(values) is np.ndarray and values.dtype == object:
        cells = values.ravel("F")
        if all(isinstance(cell, np.ndarray) and cell.dtype.kind == "U" for cell in cells):
            yield name, np.array(["".join(cell) for cell in cells], str)
        else:
            for i, cell in enumerate(cells, 1):
                yield from _parts(path, f"{name}{{{i}}}", cell)
    else:
        yield name, values


_READERS = {
    **dict.fromkeys((".npy", ".npz"), _numpy),
    ".mat": _matlab,
    **dict.fromkeys((".h5", ".hdf5"), _hdf5),
    ".safetensors": _safetensors,
    **{suffix: _pickled for suffixes in _CONVERSIONS for suffix in suffixes},
}
