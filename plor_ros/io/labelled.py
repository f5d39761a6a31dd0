"""Open labelled data of any kind."""

from pathlib import Path
from typing import NamedTuple

from plor_ros.errors import InputError
from plor_ros.io.exports.export import LabelledFiles, LabelledFrames
from plor_ros.io.exports.formats import JSON_SUFFIXES, read_export
from plor_ros.io.frames import open_frames
from plor_ros.io.listing import SPLITS, child, image_folder, is_bag, list_files, visible
from plor_ros.io.sources import FrameSource, LabelledSource
from plor_ros.io.store.database import is_store
from plor_ros.io.store.source import StoredFrames

_FORMATS = "images/ and masks/, or a Pascal VOC, CVAT, LabelMe or COCO export"


class DataOptions(NamedTuple):
    topic: str | None = None  # a bag's camera
    truth_topic: str | None = None
    labels: Path | None = None  # an export whose labels are named after the data's frames
    classes: Path | None = None  # names for the ids in masks, in place of the data's own


_DEFAULTS = DataOptions()


def open_labelled(path: str | Path, options: DataOptions = _DEFAULTS) -> LabelledSource:
    data = open_data(Path(path), options)
    if isinstance(data, LabelledSource):
        return data
    if is_bag(Path(path)):
        raise InputError(f"{path}: no /ground_truth topic: pass --truth-topic or --labels")
    raise InputError(f"{path}: no labels found: pass {_FORMATS}")


def open_data(path: Path, options: DataOptions = _DEFAULTS) -> LabelledSource | FrameSource:
    """Open frames with their labels if they have any, and by themselves if not."""
    if is_store(path):
        if options != _DEFAULTS:
            raise InputError(f"{path}: a trainer's store has its own labels and classes, no topics")
        return StoredFrames(path)
    if options.labels:
        if options.truth_topic:
            raise InputError("pass either --labels or --truth-topic")
        export = read_export(options.labels, options.classes)
        if export is None:
            raise InputError(f"{options.labels}: no labels found: pass {_FORMATS}")
        return LabelledFrames(open_frames(path, options.topic), export)
    if is_bag(path):
        return _open_bag(path, options)
    export = read_export(path, options.classes)
    if options.topic or options.truth_topic:
        raise InputError(f"{path}: only a bag has topics, and this is not one")
    if export:
        return LabelledFiles(export)
    if path.is_dir() and (split := child(path, *SPLITS)) and split.is_dir():
        raise InputError(f"{path}: it holds several splits: pass one, such as {split}")
    if has_class_folders(path):
        raise InputError(
            f"{path}: it has only folders of images, as `plor categorize` takes them: "
            f"pass {_FORMATS}"
        )
    return open_frames(path)


def has_class_folders(path: Path) -> bool:
    """Say whether a folder has several subfolders of images, and no other kind of data."""
    if not path.is_dir() or is_store(path) or is_bag(path) or child(path, *SPLITS):
        return False
    if list_files(image_folder(path)) or list_files(path, JSON_SUFFIXES, nested=True):
        return False
    filled = [part for part in visible(path) if part.is_dir() and list_files(part)]
    return len(filled) > 1 and read_export(path) is None


def _open_bag(path: Path, options: DataOptions) -> LabelledSource | FrameSource:
    from plor_ros.io.bags.camera import BagFrames  # only bags need rosbags
    from plor_ros.io.bags.reader import Bag
    from plor_ros.io.bags.truth import LabelledBag, truth_topic

    bag = Bag(path)
    if truth := truth_topic(bag, options.truth_topic):
        return LabelledBag(bag, options.topic, truth, options.classes)
    return BagFrames(bag, options.topic)
