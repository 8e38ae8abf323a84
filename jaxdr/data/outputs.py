"""The guard on every file that a command writes outside a run folder's own."""

import contextlib
import dataclasses
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

import platformdirs

from jaxdr.core import InputError
from jaxdr.data.files import checksum, write_atomically


@dataclasses.dataclass(frozen=True)
class Outputs:
    """Writes a command's files, and replaces only what that command left there itself.

    Each write leaves a receipt in the user's state folder. A file without one, or that has changed
    since, is the user's.

    Attributes:
        command: The command's name.
        inputs: The files and folders that it reads.
        force: Whether the user said that anything may be replaced.
    """

    command: str
    inputs: Sequence[Path | None] = ()
    force: bool = False

    def check(self, *paths: Path | None, named: bool = True) -> None:
        """Refuse, before the work, a path that cannot or may not be written.

        Args:
            *paths: Where files will go.
            named: False for a default name, under which not even an earlier output is replaced.
        """
        for path in filter(None, paths):
            if path.is_dir():
                raise InputError(f"{path}: a folder, not a file")
            if not path.parent.is_dir():
                raise InputError(f"{path}: there is no such folder as {path.parent}")
            if self.force or not path.exists():
                continue
            if self._reads(path):
                cause = "writing there would overwrite an input"
            elif not self._wrote(path):
                cause = f"already exists, and is not as `jaxdr {self.command}` left it"
            elif not named:
                cause = "already exists"
            else:
                continue
            raise InputError(f"{path}: {cause}; name another file, or replace it with --force")

    def write(self, path: Path, contents: str | bytes) -> None:
        """Write a file, all or nothing."""
        self.check(path)
        write_atomically(path, contents)
        self.wrote(path)

    def wrote(self, path: Path) -> None:
        """Leave the receipt for a file that was just written."""
        receipt = self._receipt(path)
        # Without a receipt the next run only has to ask.
        with contextlib.suppress(OSError):
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.write_text(checksum(path))

    def _reads(self, path: Path) -> bool:
        places = [path, *path.resolve().parents]
        given = [each for each in self.inputs if each and each.exists()]
        return any(place.samefile(each) for place in places for each in given)

    def _wrote(self, path: Path) -> bool:
        receipt = self._receipt(path)
        return os.access(receipt, os.R_OK) and receipt.read_bytes().decode() == checksum(path)

    def _receipt(self, path: Path) -> Path:
        name = hashlib.sha256(os.fsencode(f"{self.command} {path.resolve()}")).hexdigest()
        return platformdirs.user_state_path("jaxdr") / "written" / name
