"""COCO: one JSON file of polygons and run-length masks. Pixels in no shape are background."""

import re
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as rle

from plor_ros.errors import InputError, naming
from plor_ros.io.class_files import background_first, plain_name
from plor_ros.io.exports.export import Export, Label, checked_points, well_formed
from plor_ros.io.exports.linked_images import LinkedImages, stem_of
from plor_ros.io.sources import counted
from plor_ros.limits import UNKNOWN, check_frame_size

_PACKED_RUNS = re.compile(r"([P-o]{0,6}[0-O])+")  # five bits a letter; P to o mean "more follow"


@well_formed("COCO")
def read_coco(path: Path, content: dict[str, Any]) -> Export:
    names = {category["id"]: plain_name(category["name"]) for category in content["categories"]}
    classes = background_first(list(names.values()))
    for listed, key in ((content["categories"], "name"), (content["images"], "file_name")):
        owners: dict[Any, str] = {}
        for entry in listed:
            if owners.setdefault(entry["id"], entry[key]) != entry[key]:
                raise InputError(f"{owners[entry['id']]} and {entry[key]} have the same id")

    shapes = defaultdict(list)
    for shape in content["annotations"]:
        if shape["category_id"] not in names:
            raise InputError(
                f"an annotation has category {shape['category_id']}, which is not listed"
            )
        shapes[shape["image_id"]].append((classes.index(names[shape["category_id"]]), shape))
    boxes = sum(not _has_outline(shape) for shape in content["annotations"])
    if boxes == len(content["annotations"]):
        raise InputError("it has no polygons or masks, and boxes do not say which pixels are whose")
    if strays := shapes.keys() - {image["id"] for image in content["images"]}:
        raise InputError(f"an annotation has image {strays.pop()}, which is not listed")

    folder = path.resolve().parent
    images = LinkedImages(folder.parent if folder.name.lower() == "annotations" else folder)
    labels = [
        Label(
            stem_of(image["file_name"]),
            path,
            partial(_draw, image, shapes[image["id"]]),
            images.find(image["file_name"], folder / path.name),
        )
        for image in content["images"]
    ]
    notes = []
    if boxes:
        notes.append(f"{path}: left unlabelled {counted(boxes, 'object')} with only a box")
    if empty := sum(not shapes[image["id"]] for image in content["images"]):
        notes.append(f"{path}: took {counted(empty, 'image')} with no annotation as all background")
    return Export("COCO", path, classes, labels, notes=notes)


def _has_outline(shape: dict[str, Any]) -> bool:
    return bool(shape.get("segmentation")) and shape["segmentation"] != [[]]


def _draw(
    image: dict[str, Any], shapes: list[tuple[int, dict[str, Any]]], size: tuple[int, int]
) -> np.ndarray:
    with naming(image["file_name"]), well_formed("COCO"):
        height, width = int(image.get("height") or size[0]), int(image.get("width") or size[1])
        check_frame_size(width, height)
        if sorted((height, width)) != sorted(size):
            raise InputError(f"its size is given as {width}x{height}, and is {size[1]}x{size[0]}")
        mask = np.zeros((height, width), np.uint8, order="F")
        outlined = []
        for class_id, shape in shapes:
            if _has_outline(shape):
                outlined += [
                    (class_id, runs) for runs in _runs(shape["segmentation"], height, width)
                ]
            elif shape.get("bbox"):
                # Part of a box is the object, so none of it may be learnt as background.
                corner, extent = checked_points(shape["bbox"], size)
                left, top = np.floor(corner).clip(0).astype(int)
                right, bottom = np.ceil(corner + extent).clip(0).astype(int)
                mask[top:bottom, left:right] = UNKNOWN
        # COCO has no layers. Small things usually stand in front of large ones.
        for class_id, runs in sorted(outlined, key=lambda item: -int(rle.area(item[1]))):
            pixels = rle.decode(runs)
            if np.count_nonzero(pixels) != rle.area(runs):
                raise InputError("a run-length mask does not cover its image")
            np.copyto(mask, class_id, where=pixels.view(bool), casting="unsafe")
    return np.ascontiguousarray(mask)


def _runs(segmentation: Any, height: int, width: int) -> list[Any]:
    """Return a shape as pycocotools' run lengths, after the checks that its C code lacks."""
    if isinstance(segmentation, list):
        outlines = [checked_points(outline, (height, width)) for outline in segmentation]
        polygons = [points.ravel().tolist() for points in outlines if len(points) >= 3]
        return [rle.merge(rle.frPyObjects(polygons, height, width))] if polygons else []
    counts = segmentation["counts"]
    if segmentation["size"] != [height, width]:
        raise InputError(f"a run-length mask has the size {segmentation['size']}")
    if isinstance(counts, str) and _PACKED_RUNS.fullmatch(counts):
        return [{"size": [height, width], "counts": counts}]
    if isinstance(counts, str) or min(counts) < 0 or sum(counts) != height * width:
        raise InputError("a run-length mask does not cover its image")
    return [rle.frPyObjects(segmentation, height, width)]
