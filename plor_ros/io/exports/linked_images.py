"""Find the image that a JSON file names, though the name was written on another computer."""

from collections import defaultdict
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from plor_ros.errors import InputError
from plor_ros.io.listing import composed, list_files


def stem_of(link: str) -> str:
    return composed(PureWindowsPath(link).stem)


class LinkedImages:
    def __init__(self, root: Path) -> None:
        self._root = root

    def find(self, link: str, source: Path) -> Path | None:
        """Return the image that the file `source` calls `link`, or None."""
        written = PureWindowsPath(link)  # splits at both kinds of slash
        if not written.anchor:
            for folder in (source.parent, self._root / "images", self._root):
                if (path := folder.joinpath(*written.parts)).is_file():
                    return path

        def likeness(path: Path) -> tuple[int, bool, bool]:
            pairs = zip(
                map(_loose, path.parts[::-1]), map(_loose, written.parts[::-1]), strict=False
            )
            shared = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            # instances_train.json goes with images/train.
            return shared, path.parent == source.parent, source.stem.endswith(path.parent.name)

        found = sorted(self._by_file_name.get(_loose(written.name), []), key=likeness)
        if len(found) > 1 and likeness(found[-1]) == likeness(found[-2]):
            raise InputError(f"the image {link} could be {found[-2]} or {found[-1]}")
        return found[-1] if found else None

    @cached_property
    def _by_file_name(self) -> dict[str, list[Path]]:
        paths = defaultdict(list)
        for path in list_files(self._root, nested=True):
            paths[_loose(path.name)].append(path)
        return paths


def _loose(name: str) -> str:
    return composed(name).casefold()
