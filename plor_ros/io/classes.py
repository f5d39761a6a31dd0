"""Class names and their colours."""

import colorsys
from collections import Counter
from collections.abc import Sequence

from plor_ros.errors import InputError
from plor_ros.limits import MAX_CLASSES

Color = tuple[int, int, int]  # red, green, blue

MAX_NAME_LENGTH = 200
_GOLDEN_RATIO = 0.618034


def check_class_names(names: Sequence[str]) -> None:
    if len(names) > MAX_CLASSES:
        raise InputError(f"{len(names)} classes are past the limit of {MAX_CLASSES}")
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise InputError("a class name is empty")
        if len(name) > MAX_NAME_LENGTH:
            raise InputError(f"a class name is longer than {MAX_NAME_LENGTH} characters")
        if any(ord(c) < 32 or 0x7F <= ord(c) < 0xA0 or 0xD800 <= ord(c) < 0xE000 for c in name):
            raise InputError(f"the class name {name!r} holds a control character")
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"the class {name!r} is named {count} times")


def default_colors(count: int) -> tuple[Color, ...]:
    """Return well-spread colours. An id's colour does not depend on how many follow it."""
    return tuple(_default_color(class_id) for class_id in range(count))


def _default_color(class_id: int) -> Color:
    hue = (0.58 + class_id * _GOLDEN_RATIO) % 1
    saturation, value = ((0.85, 1.0), (0.9, 0.62), (0.45, 0.95))[class_id // 5 % 3]
    red, green, blue = colorsys.hsv_to_rgb(hue, saturation, value)
    return round(255 * red), round(255 * green), round(255 * blue)
