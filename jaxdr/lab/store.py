"""Finished trials, kept in chunks: in memory, or as files that survive a kill."""

import collections
import hashlib
import io
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from jaxdr.data.files import write_atomically
from jaxdr.lab.programs import Metrics


class Store:
    """Chunks of trials for each cell. A chunk holds its trials' numbers under "trial".

    Args:
        folder: Where the files go; without it, chunks stay in memory.
        places: The subfolder of each cell, if it is not the cell's name.
    """

    def __init__(self, folder: Path | None = None, places: Mapping[str, str] | None = None) -> None:
        self._folder, self._places = folder, places or {}
        self._memory: dict[str, list[Metrics]] = collections.defaultdict(list)

    def add(self, cell: str, batches: Sequence[tuple[np.ndarray, Metrics]]) -> None:
        """Keep batches of (trial numbers, metrics): as one chunk, if their metrics are alike."""
        alike = collections.defaultdict(list)
        for numbers, metrics in batches:
            layout = tuple((name, x.shape[1:]) for name, x in metrics.items())
            alike[layout].append({"trial": numbers} | metrics)
        for rows in alike.values():
            self._write(cell, {name: np.concatenate([r[name] for r in rows]) for name in rows[0]})

    def chunks(self, cell: str, trials: int) -> Iterator[Metrics]:
        """A cell's trials below `trials`, each once, even if two processes have stored it."""
        wanted = np.ones(trials + 1, bool)
        wanted[trials] = False
        for chunk in self._read(cell):
            numbers = np.minimum(chunk["trial"], trials)
            new = wanted[numbers]
            wanted[numbers] = False
            yield chunk if new.all() else {name: x[new] for name, x in chunk.items()}

    def missing(self, cell: str, trials: int) -> np.ndarray:
        """The numbers of the trials that are not stored."""
        absent = np.ones(trials, bool)
        for chunk in self.chunks(cell, trials):
            absent[chunk["trial"]] = False
        return np.arange(trials, dtype=np.uint32)[absent]

    def _write(self, cell: str, chunk: Metrics) -> None:
        if self._folder is None:
            self._memory[cell].append(chunk)
            return
        buffer, place = io.BytesIO(), self._folder / self._places.get(cell, cell)
        # The prefix keeps a metric called "file" from being taken for an argument.
        np.savez(buffer, **{f"_{name}": x for name, x in chunk.items()})  # type: ignore[arg-type]
        place.mkdir(parents=True, exist_ok=True)
        contents = buffer.getvalue()
        write_atomically(place / f"{chunk['trial'][0]}.{_seal(place, contents)}.npz", contents)

    def _read(self, cell: str) -> Iterator[Metrics]:
        if self._folder is None:
            yield from self._memory[cell]
            return
        for path in sorted((self._folder / self._places.get(cell, cell)).glob("[!.]*.npz")):
            contents, seal = path.read_bytes(), path.stem.partition(".")[2]
            # A damaged or misplaced file counts as missing. Those of format 1 have no seal.
            if seal == _seal(path.parent, contents) or not (seal or self._places):
                with np.load(io.BytesIO(contents), allow_pickle=False) as archive:
                    yield {name[1:]: archive[name] for name in archive.files}


def _seal(place: Path, contents: bytes) -> str:
    """A checksum of a chunk and of the place where it belongs."""
    return hashlib.sha256(place.name.encode() + hashlib.sha256(contents).digest()).hexdigest()[:16]
