"""Recognise the format of labels from their files."""

import os
from pathlib import Path
from typing import Any

from plor_ros.errors import InputError, naming
from plor_ros.io.exports.export import Export, read_json
from plor_ros.io.exports.labelme import read_labelme
from plor_ros.io.exports.mask_folders import read_mask_folder
from plor_ros.io.listing import child, list_files, visible
from plor_ros.io.sources import some_of

JSON_SUFFIXES = frozenset({".json"})


def read_export(path: Path, class_file: Path | None = None) -> Export | None:
    """Return the labels at `path`, or None if there is no sign of any."""
    if path.is_dir():
        return read_mask_folder(path, class_file) or _read_folder(path, class_file)
    with naming(path):
        path.stat()
    suffix, ancestors = path.suffix.lower(), Path(os.path.abspath(path)).parents
    if suffix == ".zip":
        raise InputError(f"{path}: unzip it, and pass the folder")
    if suffix == ".txt" and ancestors[0].parent.name.lower() == "imagesets":
        return read_mask_folder(ancestors[2], class_file, split=path)
    if suffix != ".json":
        return None
    if export := _read_json_files(path, [path], class_file):
        return export
    raise InputError(f"{path}: neither a COCO nor a LabelMe file")


def _read_folder(folder: Path, class_file: Path | None) -> Export | None:
    # Labels for the frames of `plor extract` are often saved beside them, in images/.
    homes = [folder, child(folder, "annotations"), child(folder, "labels"), child(folder, "images")]
    folders = [home for home in homes if home and home.is_dir()]
    files = [file for home in folders for file in list_files(home, JSON_SUFFIXES)]
    if export := _read_json_files(folder, files, class_file):
        return export
    if child(folder, "Annotations") and child(folder, "JPEGImages"):
        raise InputError(f"{folder}: this Pascal VOC export has no SegmentationClass, only boxes")
    if child(folder, "classes.txt", "labelmap.txt"):
        raise InputError(f"{folder}: it names classes, but has no masks/ folder")
    entries = visible(folder)
    if len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink():
        return read_export(entries[0], class_file)  # as unzipping leaves it
    return None


def _read_json_files(path: Path, files: list[Path], class_file: Path | None) -> Export | None:
    labelme, coco = [], []
    for file in files:
        with naming(file):
            content = read_json(file)
        if _has(content, "shapes"):
            labelme.append(file)
        elif _has(content, "images", "annotations", "categories"):
            coco.append((file, content))
    if len(coco) + bool(labelme) > 1:
        names = [file.name for file, _ in coco] + [file.name for file in labelme[:1]]
        raise InputError(f"{path}: several sets of labels; pass one file ({some_of(names)})")
    if class_file and (coco or labelme):
        raise InputError(f"{path}: it names its own classes, and --classes is only for masks")
    if coco:
        from plor_ros.io.exports.coco import read_coco  # only COCO needs pycocotools

        with naming(coco[0][0]):
            return read_coco(*coco[0])
    return read_labelme(path, labelme) if labelme else None


def _has(content: Any, *keys: str) -> bool:
    return isinstance(content, dict) and all(key in content for key in keys)
