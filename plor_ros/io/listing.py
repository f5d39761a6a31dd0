"""Find the files in users' folders, whatever their case, and past the strays."""

import os
import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from plor_ros.errors import InputError, naming

IMAGE_SUFFIXES = frozenset(
    {".bmp", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".pnm", ".ppm", ".tif", ".tiff", ".webp"}
)
SPLITS = ("train", "test", "val", "valid", "validation")
_ROS2_FILE = re.compile(r".*\.(mcap|db3)(\.zstd)?", re.IGNORECASE)
_ROS1_FILE = re.compile(r".*\.bag(\.active)?", re.IGNORECASE)


def visible(folder: Path) -> list[Path]:
    """Return a folder's entries but the hidden ones, with frame2 before frame10."""
    with naming(folder):
        names = [name for name in os.listdir(folder) if name[0] != "." and name != "__MACOSX"]
    return [folder / name for name in sorted(names, key=_natural_order)]


def _natural_order(name: str) -> tuple[list[str | int], str]:
    parts = re.split(r"([0-9]+)", os.path.splitext(name)[0])
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def list_files(
    folder: Path, suffixes: frozenset[str] = IMAGE_SUFFIXES, nested: bool = False
) -> list[Path]:
    """Return a folder's visible files of these kinds; if `nested`, those of its subfolders too."""
    paths = []
    for path in visible(folder):
        if not path.is_dir():
            if path.suffix.lower() in suffixes:
                paths.append(path)
        elif nested and not path.is_symlink():
            paths += list_files(path, suffixes, nested)
    return paths


def by_name(paths: Iterable[Path], folder: Path) -> dict[str, Path]:
    """Key files by their path below `folder`, with no suffix. Two of one name are refused."""
    found: dict[str, Path] = {}
    for path in paths:
        name = composed(os.path.splitext(path.relative_to(folder))[0])
        if found.setdefault(name, path) != path:
            raise InputError(f"{path}: {found[name].name} has the same name: rename or remove one")
    return found


def composed(name: str) -> str:
    """Spell accents one way, as macOS and Windows store them differently."""
    return unicodedata.normalize("NFC", name)


def child(folder: Path, *names: str) -> Path | None:
    """Return the first of these entries that the folder has, in any case."""
    entries = {path.name.lower(): path for path in visible(folder)}
    return next((entries[name.lower()] for name in names if name.lower() in entries), None)


def image_folder(folder: Path) -> Path:
    """Return where a labelled folder or an export keeps its images, or else the folder itself."""
    return child(folder, "images", "JPEGImages") or folder


def has_bag_suffix(path: Path) -> bool:
    return bool(_ROS2_FILE.fullmatch(path.name) or _ROS1_FILE.fullmatch(path.name))


def bag_files(path: Path) -> list[Path]:
    """Return the files that hold a bag's messages, in order; none if this is not a bag."""
    if not path.is_dir():
        return [path] if has_bag_suffix(path) else []
    # A recorder that was stopped while compressing leaves a whole file beside part of its copy.
    files = [file for file in visible(path) if _ROS2_FILE.fullmatch(file.name)]
    whole = set(files)
    files = [file for file in files if file.with_suffix("") not in whole]
    return sorted(files, key=lambda file: _natural_order(file.name.removesuffix(".zstd")))


def is_bag(path: Path) -> bool:
    if not path.is_dir():
        return bool(bag_files(path))
    if (path / "metadata.yaml").is_file() and bag_files(path):
        return True
    # Frames and labels that were extracted beside a lone bag file are what such a folder means.
    return bool(bag_files(path)) and not child(path, "images", "masks") and not list_files(path)
