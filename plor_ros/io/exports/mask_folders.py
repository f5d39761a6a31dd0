"""Folders of mask images: our labelled folder, Pascal VOC, and CVAT's segmentation masks."""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from plor_ros.errors import InputError, naming
from plor_ros.io.class_files import BACKGROUND, ClassList, read_classes, read_text
from plor_ros.io.classes import Color
from plor_ros.io.exports.export import Export, Label
from plor_ros.io.listing import by_name, child, composed, image_folder, list_files
from plor_ros.io.masks import decode_mask
from plor_ros.io.sources import some_of

_CLASS_FILES = ("labelmap.txt", "classes.txt", "class_names.txt")
_VOC_MASKS = ("SegmentationClassPNG", "SegmentationClass")
_VOC_CLASSES = (
    f"{BACKGROUND} aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse "
    "motorbike person pottedplant sheep sofa train tvmonitor"
)


def read_mask_folder(
    root: Path, class_file: Path | None, split: Path | None = None
) -> Export | None:
    """Return None if `root` has no folder of masks. `split` is a VOC list of the names to use."""
    mask_folder = child(root, "masks", *_VOC_MASKS)
    if mask_folder is None:
        return None
    is_voc = mask_folder.name.lower() != "masks"
    masks = by_name(list_files(mask_folder, nested=True), mask_folder)
    if not masks:
        raise InputError(f"{mask_folder}: the folder holds no masks")
    pictures = image_folder(root)
    images = by_name(list_files(pictures, nested=pictures != root), pictures)
    if split:
        with naming(split):
            lines = read_text(split).replace("\\", "/").split("\n")
        chosen = {composed(line.strip()) for line in lines} - {""}
        if not chosen:
            raise InputError(f"{split}: it lists no image")
        if missing := sorted(chosen - masks.keys()):
            raise InputError(f"{split}: no mask is called {some_of(missing)}")
        masks = {name: path for name, path in masks.items() if name in chosen}
        images = {name: path for name, path in images.items() if name in chosen}

    class_file = class_file or child(root, *_CLASS_FILES)
    if class_file or is_voc:
        classes = read_classes(class_file) if class_file else ClassList(tuple(_VOC_CLASSES.split()))
        names, draw = classes.names, partial(_read, classes, {})
    else:
        names, draw = (
            (BACKGROUND, "object"),
            partial(_read_binary, _object_value(list(masks.values()))),
        )
    return Export(
        "Pascal VOC or CVAT masks" if is_voc else "labelled folder",
        split or root,
        names,
        [Label(name, path, partial(draw, path), images.get(name)) for name, path in masks.items()],
        unlabelled_images=[path for name, path in images.items() if name not in masks],
        other_files=[path for path in (class_file, split) if path],
        notes=[f"{root}: no labelmap.txt, so the classes are Pascal VOC's"]
        if is_voc and not class_file
        else [],
        may_be_binary=bool(class_file or is_voc),
    )


def _read(
    classes: ClassList, palette_ids: dict[Color, int], path: Path, shape: tuple[int, int]
) -> np.ndarray:
    return decode_mask(path.read_bytes(), classes, palette_ids)


def _object_value(masks: list[Path]) -> int:
    """Return whether a set of binary masks marks objects with 1 or with 255."""
    for path in masks:
        with naming(path):
            if highest := decode_mask(path.read_bytes(), None).max():
                return 1 if highest == 1 else 255
    return 255


def _read_binary(object_value: int, path: Path, shape: tuple[int, int]) -> np.ndarray:
    levels = decode_mask(path.read_bytes(), None)
    mask = (levels == object_value).view(np.uint8)
    if cv2.countNonZero(mask) != cv2.countNonZero(levels):
        other = levels[(levels != 0) & (levels != object_value)][0]
        raise InputError(
            f"the mask has id {other}, and with no classes.txt masks must be binary "
            f"(0 and {object_value}): add a classes.txt with one name a line"
        )
    return mask
