"""LabelMe: a JSON file of shapes for each image. Pixels in no shape are background.

Shapes are drawn as LabelMe draws them, later over earlier. Its own package is a Qt application.
"""

import base64
import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from plor_ros.errors import InputError, naming
from plor_ros.io.class_files import IGNORED, background_first, plain_name
from plor_ros.io.classes import check_class_names
from plor_ros.io.exports.export import Export, Label, checked_points, read_json, well_formed
from plor_ros.io.exports.linked_images import LinkedImages, stem_of
from plor_ros.io.images import opened_image
from plor_ros.io.listing import composed, image_folder, list_files
from plor_ros.limits import UNKNOWN, check_frame_size

_LINE_WIDTH = 10
_POINT_RADIUS = 5


def read_labelme(path: Path, files: list[Path]) -> Export:
    """Read `files`, which are the one at `path` or those in that folder."""
    root = path if path.is_dir() else path.parent
    images, pictures = LinkedImages(root), list_files(image_folder(root))
    beside = {composed(picture.stem): picture for picture in pictures}
    names, found = set(), []
    for file in files:
        with naming(file), well_formed("LabelMe"):
            content = read_json(file)
            own = {plain_name(shape["label"]) for shape in content["shapes"]}
            check_class_names(sorted(own))
            names |= own
            link = content.get("imagePath") or ""
            image = images.find(link, file) if link else None
            name = stem_of(link) or file.stem
            # Renaming an image and its file does not change the name inside.
            twin = beside.get(composed(file.stem))
            if twin and composed(file.stem) != stem_of(link):
                if image:
                    raise InputError(
                        f"its imagePath is {link}, yet it is named after {twin.name}: correct one"
                    )
                name, image = composed(file.stem), twin
            embedded = partial(_embedded_image, file) if content.get("imageData") else None
            found.append((name, file, image, embedded))
    with naming(path):
        classes = background_first(sorted(names - {IGNORED}))
    labels = [
        Label(name, file, partial(_draw, file, classes), image, embedded)
        for name, file, image, embedded in found
    ]
    used = {label.image for label in labels}
    unused = [picture for picture in pictures if path.is_dir() and picture not in used]
    return Export("LabelMe", path, classes, labels, unused)


@well_formed("LabelMe")
def _embedded_image(file: Path) -> bytes:
    return base64.b64decode(read_json(file)["imageData"])


@well_formed("LabelMe")
def _draw(file: Path, classes: tuple[str, ...], size: tuple[int, int]) -> np.ndarray:
    content = read_json(file)
    height = int(content.get("imageHeight") or size[0])
    width = int(content.get("imageWidth") or size[1])
    check_frame_size(width, height)
    canvas = Image.new("L", (width, height))
    for shape in content["shapes"]:
        name = plain_name(shape["label"])
        _draw_shape(canvas, shape, UNKNOWN if name == IGNORED else classes.index(name))
    return np.array(canvas)


def _draw_shape(canvas: Image.Image, shape: dict[str, Any], class_id: int) -> None:
    pen = ImageDraw.Draw(canvas)
    kind = shape.get("shape_type") or "polygon"
    corners = checked_points(shape["points"], canvas.size)
    points = [(x, y) for x, y in corners.tolist()]
    if kind in ("polygon", "rotation", "oriented_rectangle"):
        if len(points) >= 3:
            pen.polygon(points, fill=class_id, outline=class_id)
    elif kind == "rectangle":
        pen.rectangle([*corners.min(axis=0), *corners.max(axis=0)], fill=class_id)
    elif kind in ("line", "linestrip"):
        pen.line(points, fill=class_id, width=_LINE_WIDTH)
    elif kind in ("circle", "point", "points"):
        radius = math.dist(*points) if kind == "circle" else _POINT_RADIUS
        for x, y in points[:1] if kind == "circle" else points:
            pen.ellipse([x - radius, y - radius, x + radius, y + radius], fill=class_id)
    elif kind == "mask":
        with opened_image(base64.b64decode(shape["mask"])) as patch:
            inside = Image.fromarray(np.array(patch.convert("L")) > 0)
        canvas.paste(class_id, (int(points[0][0]), int(points[0][1])), inside)
    else:
        raise InputError(f"the shape type {kind!r} is not one of LabelMe's")
