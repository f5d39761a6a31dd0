"""Mask files, which give a pixel's class as a grey level, a palette index or a colour."""

from typing import Any

import numpy as np
from PIL import Image, ImageOps

from plor_ros.errors import InputError
from plor_ros.io.class_files import ClassList
from plor_ros.io.classes import Color
from plor_ros.io.images import opened_image
from plor_ros.limits import UNKNOWN

_VOC_VOID = (224, 224, 192)
_MOST_COLORS = 4096
_STATE_COLORS = "labelmap.txt gives each class's colour, as `name:red,green,blue`"


def decode_mask(
    content: bytes, classes: ClassList | None, palette_ids: dict[Color, int] | None = None
) -> np.ndarray:
    """Return a mask as (H, W) uint8 ids. With no classes, they are left to the caller to check.

    `palette_ids` gathers the index of each colour over a set's masks, which must agree.
    """
    with opened_image(content) as stored:
        if lossy := _lossy_format(stored, content):
            raise InputError(
                f"the mask is a {lossy}, whose compression changes ids: save it as PNG"
            )
        picture = ImageOps.exif_transpose(stored) if "exif" in stored.info else stored
        assert picture is not None
        if _shows_stated_greys(picture, classes):
            mask = _from_colors(picture, classes)
        elif picture.mode in ("1", "L", "I", "I;16", "I;16B"):
            mask = _grey_levels(np.array(picture))
        elif picture.mode == "P" and _is_indexed(picture, classes):
            mask = np.array(picture)
            if palette_ids is not None:
                _check_palette(picture, palette_ids)
        elif picture.mode in ("P", "LA", "RGB", "RGBA"):
            mask = _from_colors(picture, classes)
        else:
            raise InputError(f"a mask must be a grey, palette or RGB image, not {picture.mode}")
    if classes:
        check_ids(mask, len(classes.names))
    return mask


def check_ids(mask: np.ndarray, class_count: int) -> None:
    highest = int((mask + np.uint8(1)).max()) - 1  # UNKNOWN wraps round to the bottom
    if highest >= class_count:
        raise InputError(
            f"the mask has id {highest}, beyond the classes named (0 to {class_count - 1}, "
            f"and {UNKNOWN} for unlabelled)"
        )


def check_size(mask: np.ndarray, image: np.ndarray) -> None:
    if mask.shape != image.shape[:2]:
        raise InputError(
            f"the mask's size is {mask.shape[1]}x{mask.shape[0]}, and its image's is "
            f"{image.shape[1]}x{image.shape[0]}"
        )


def count_ids(mask: np.ndarray) -> np.ndarray:
    """Return how many pixels have each of the 256 ids."""
    return np.array(Image.fromarray(mask).histogram())  # several times quicker than np.bincount


def voc_color(class_id: int) -> Color:
    """Return Pascal VOC's colour, which deals an id's bits to the channels from the top down."""
    red, green, blue = (
        sum((class_id >> (3 * place + channel) & 1) << (7 - place) for place in range(3))
        for channel in range(3)
    )
    return red, green, blue


def _lossy_format(stored: Image.Image, content: bytes) -> str | None:
    if stored.format in ("JPEG", "MPO") or "jpeg" in str(stored.info.get("compression")):
        return "JPEG"
    return "lossy WebP" if stored.format == "WEBP" and b"VP8L" not in content else None


def _shows_stated_greys(picture: Image.Image, classes: ClassList | None) -> bool:
    """Say whether grey levels cannot be ids, and are all colours of classes, such as white."""
    if picture.mode not in ("1", "L") or not (classes and classes.colors):
        return False
    levels = np.flatnonzero(picture.convert("L").histogram()).tolist()
    return levels[-1] >= len(classes.names) and all((x, x, x) in classes.colors for x in levels)


def _check_palette(picture: Image.Image, palette_ids: dict[Color, int]) -> None:
    """Paint programs and optimisers number each file's colours afresh, so those are not ids."""
    palette = list(map(tuple, np.reshape(picture.getpalette() or [], (-1, 3)).tolist()))
    for index in np.flatnonzero(picture.histogram()[: len(palette)]).tolist():
        color = palette[index]
        if palette.count(color) == 1 and palette_ids.setdefault(color, index) != index:
            raise InputError(
                f"the colour {color} is id {index} here, and {palette_ids[color]} in another "
                f"mask: {_STATE_COLORS}"
            )


def _grey_levels(levels: np.ndarray) -> np.ndarray:
    if levels.dtype in (np.uint8, bool):
        return levels.astype(np.uint8, copy=False)
    levels = np.where(levels == 0xFFFF, UNKNOWN, levels)
    if levels.min() < 0 or levels.max() > UNKNOWN:
        raise InputError(f"the mask has ids from {levels.min()} to {levels.max()}, past 0 to 255")
    return levels.astype(np.uint8)


def _is_indexed(picture: Image.Image, classes: ClassList | None) -> bool:
    """Say whether a palette's indices are ids. Optimisers also store grey masks with a palette."""
    palette = np.reshape(picture.getpalette() or [], (-1, 3))
    return not (classes and classes.colors) and bool((palette != palette[:, :1]).any())


def _from_colors(picture: Image.Image, classes: ClassList | None) -> np.ndarray:
    """Look colours up in the stated ones, or else in Pascal VOC's. Clear pixels are unlabelled."""
    # A palette's transparency only serves viewers.
    rgba = (picture.convert("RGB") if picture.mode == "P" else picture).convert("RGBA")
    counts = rgba.getcolors(_MOST_COLORS)
    if counts is None:
        raise InputError("the mask has thousands of colours: it is a photo, or was once a JPEG")
    used: list[Any] = [color for _, color in counts]
    painted = {color[:3] for color in used if color[3]}

    known = classes.colors or list(map(voc_color, range(len(classes.names)))) if classes else []
    ids = {_VOC_VOID: UNKNOWN} | {color: class_id for class_id, color in enumerate(known)}
    if strangers := sorted(painted - ids.keys()):
        if (classes and classes.colors and max(map(max, strangers)) >= len(known)) or any(
            len(set(color)) > 1 for color in painted
        ):
            raise InputError(
                f"the mask has the colour {strangers[-1]}, which no class has: {_STATE_COLORS}"
            )
        ids = {color: color[0] for color in painted}
    elif shared := [color for color in painted if list(known).count(color) > 1]:
        raise InputError(f"the mask has the colour {shared[0]}, which several classes share")

    clear = UNKNOWN if classes else 0
    table = np.array([ids[color[:3]] if color[3] else clear for color in used], np.uint8)
    keys = np.array(used, np.uint8).view(np.uint32)[:, 0]
    order = keys.argsort()
    return table[order][np.searchsorted(keys[order], np.asarray(rgba).view(np.uint32)[..., 0])]
