"""Whole-image labels: a folder of images for each class."""

from pathlib import Path

from plor_ros.errors import InputError, naming
from plor_ros.io.classes import check_class_names
from plor_ros.io.listing import SPLITS, child, composed, list_files, visible

_LAYOUT = "a folder of images for each class is needed, such as kitchen/ and corridor/"


class ClassFolders:
    """Classes and their images are in the natural order of their names."""

    def __init__(self, root: Path) -> None:
        self.name = str(root)
        folders = [path for path in visible(root) if path.is_dir()]
        if child(root, "images") and child(root, "masks"):
            raise InputError(f"{root}: these are masks for `plor train`, and {_LAYOUT}")
        if (split := child(root, "train")) and child(root, *SPLITS[1:]):
            raise InputError(f"{root}: it holds whole splits: name one, such as {split}")
        images = {folder: list_files(folder, nested=True) for folder in folders}
        found = {folder: paths for folder, paths in images.items() if paths}
        if not found:
            raise InputError(f"{root}: no subfolder holds an image, and {_LAYOUT}")
        self.classes = tuple(composed(folder.name) for folder in found)
        with naming(root):
            check_class_names(self.classes)
        self.files = [path for paths in found.values() for path in paths]
        self.labels = [class_id for class_id, paths in enumerate(found.values()) for _ in paths]
        self.notes = [
            f"{path}: left out, as it holds no image" for path in folders if not images[path]
        ]
        if list_files(root):
            self.notes.append(f"{root}: the images outside any class's folder are left out")
