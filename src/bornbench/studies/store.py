"""A folder of finished cells, each in a file named by its fingerprint."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bornbench.core.errors import InputError
from bornbench.core.files import PathLike, replacing, user_path
from bornbench.core.fingerprint import fingerprint
from bornbench.storage.files import load, write_value
from bornbench.studies.cells import Rows, Settings
from bornbench.studies.origins import own_code
from bornbench.studies.reach import Reach

# A function may change what it reaches, such as a cache or a counter, and that is no new input.
# This maps its digest after a study to the digest before.
_before_running: dict[str, str] = {}


class Store:
    """The stored cells of one study, by their place in the grid."""

    def __init__(
        self, folder: PathLike, function: Callable[..., Any], cells: Sequence[Settings]
    ) -> None:
        reach = Reach()
        digest = reach.digest(function)
        self._function, self._digest = function, _before_running.get(digest, digest)
        self._files = reach.files
        shared = own_code(), self._digest
        self._names = [
            fingerprint((shared, sorted((name, reach.digest(v)) for name, v in cell.items())))
            for cell in cells
        ]
        reach.require_clear()
        self._folder = user_path(folder)
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot use {folder} as a store: {error.strerror}.") from error

    def finished(self) -> dict[int, Rows]:
        present = {path.name for path in self._folder.iterdir()}
        found = {}
        for index, name in enumerate(self._names):
            if f"{name}.cell" in present:
                try:
                    found[index] = load(self._path(index))
                except InputError:
                    continue  # A damaged cell is run again.
        return found

    def keep(self, index: int, rows: Rows) -> None:
        # Unlike `save`, this does not wait for the disk: after a power cut the checksum tells.
        with replacing(self._path(index)) as file:
            write_value(rows, file)

    def close(self) -> None:
        # A data file that was edited meanwhile is a new input, so it must not be read again here.
        _before_running[Reach(self._files).digest(self._function)] = self._digest

    def _path(self, index: int) -> Path:
        return self._folder / f"{self._names[index]}.cell"
