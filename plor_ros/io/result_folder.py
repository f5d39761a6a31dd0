"""The folder that `plor segment` fills, which people go on to correct and to train from."""

import json
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from plor_ros.errors import InputError
from plor_ros.io.listing import list_files
from plor_ros.io.outputs import Staging

_CHECKSUMS = ".checksums.json"
_CLASSES = "classes.txt"


class ResultFolder:
    """Replaces only files that an earlier run wrote and that nobody has changed since."""

    def __init__(self, staging: Staging, inputs: Iterable[Path], classes: Sequence[str]) -> None:
        self._staging, self._folder = staging, staging.destination
        self._inputs = {path.resolve() for path in inputs}
        self._earlier = _earlier_checksums(self._folder)
        self._written: dict[str, int] = {}
        self.write(_CLASSES, "".join(f"{name}\n" for name in classes).encode())

    def write(self, name: str, content: bytes) -> None:
        """Any thread may call this."""
        target = self._folder / name
        if target.exists():
            if target.resolve() in self._inputs or target.is_dir():
                raise InputError(f"{target}: the output would overwrite an input")
            present = target.read_bytes()
            if present != content and zlib.crc32(present) != self._earlier.get(name):
                raise InputError(f"{target}: the output would overwrite labels: use another folder")
        self._staging.write(name, content)
        self._written[name] = zlib.crc32(content)

    def publish(self) -> None:
        classes, masks = self._folder / _CLASSES, self._folder / "masks"
        same_ids = classes.exists() and zlib.crc32(classes.read_bytes()) == self._written[_CLASSES]
        for mask in list_files(masks) if masks.is_dir() and not same_ids else []:
            if f"masks/{mask.name}" not in self._written:
                raise InputError(
                    f"{mask}: this model's {_CLASSES} would misname its ids: use another folder"
                )
        checksums = json.dumps(self._earlier | self._written, sort_keys=True)
        self._staging.write(_CHECKSUMS, checksums.encode())
        self._staging.publish_all()


def _earlier_checksums(folder: Path) -> dict[str, int]:
    if (folder / "images").exists():  # masks beside their images have become labels
        return {}
    try:
        return dict(json.loads((folder / _CHECKSUMS).read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
