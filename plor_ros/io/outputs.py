"""Keep outputs from harming inputs, and from appearing half written."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from plor_ros.errors import InputError, naming


def check_output_file(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before the work starts, a file that cannot be written or that is an input."""
    if path.exists():
        if not path.is_file():
            raise InputError(f"{path}: the output must be a file, and this is not one")
        if any(file.exists() and path.samefile(file) for file in inputs):
            raise InputError(f"{path}: the output would overwrite an input")
    _nearest_folder(path.parent)


class Staging:
    """A hidden folder in which files are made before they move to `destination`.

    Use it in a `with` block. What is not published by the end is removed.
    """

    def __init__(self, destination: Path) -> None:
        self.destination = destination
        home = _nearest_folder(destination)  # the same disk, so that moving is renaming
        with naming(destination):
            self.folder = Path(tempfile.mkdtemp(prefix=".plor-", dir=home)).absolute()

    def write(self, name: str, content: bytes) -> None:
        with naming(self.destination / name):
            (self.folder / name).parent.mkdir(exist_ok=True)
            (self.folder / name).write_bytes(content)

    def publish(self, name: str, as_name: str | None = None) -> None:
        target = self.destination / (as_name or name)
        with naming(target):
            target.parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).replace(target)

    def publish_all(self) -> None:
        for folder, _, files in os.walk(self.folder):
            for file in files:
                self.publish(os.path.relpath(os.path.join(folder, file), self.folder))

    def __enter__(self) -> "Staging":
        return self

    def __exit__(self, *error: object) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def _nearest_folder(path: Path) -> Path:
    """Return the existing folder in which `path` is or would be made, given that it is writable."""
    folder = next(place for place in (path, *path.absolute().parents) if place.exists())
    if not folder.is_dir():
        raise InputError(f"{folder}: not a folder")
    if not os.access(folder, os.W_OK):
        raise InputError(f"{folder}: the folder is not writable")
    return folder
