"""The text files that name classes: classes.txt, and CVAT's labelmap.txt with its colours."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from plor_ros.errors import InputError, naming
from plor_ros.io.classes import Color, check_class_names
from plor_ros.io.listing import composed
from plor_ros.limits import MAX_CLASSES

BACKGROUND = "background"
IGNORED = "__ignore__"  # LabelMe's name for unlabelled pixels

_VOC_VOID_LINE = "ignored:224,224,192"  # the colour of unlabelled borders, which is no class
# name:red,green,blue:parts:actions, where the colour may be left out
_LABELMAP_LINE = re.compile(
    r"(.+?):\s*(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})\s*(?::[^:]*){0,2}|([^:]+):(?::[^:]*){0,2}"
)
_COLOR = re.compile(r":\s*\d+\s*,\s*\d+\s*,\s*\d+")


class ClassList(NamedTuple):
    names: tuple[str, ...]
    colors: tuple[Color, ...] | None = None  # in masks, where the file states them


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError("not UTF-8 text: save it as UTF-8") from error


def plain_name(name: str) -> str:
    name = composed(name.strip())
    return BACKGROUND if name == "_background_" else name


def background_first(names: Sequence[str]) -> tuple[str, ...]:
    """Return the classes of drawn shapes, after the one of all other pixels."""
    background = next((name for name in names if name.lower() == BACKGROUND), BACKGROUND)
    return _checked(list(dict.fromkeys([background, *names])))


def class_names(text: str) -> tuple[str, ...]:
    """Return the names in a text that has one a line."""
    lines = map(plain_name, text.split("\n"))
    return _checked([name for name in lines if name and name != IGNORED])


def classes_of_label_info(message: Any) -> tuple[str, ...]:
    """Return the names in a vision_msgs/LabelInfo, by id."""
    names = {c.class_id: c.class_name for c in message.class_map if c.class_id < MAX_CLASSES}
    count = max(names, default=-1) + 1
    classes = tuple(names.get(index, f"unnamed {index}") for index in range(count))
    check_class_names(classes)
    return classes


def read_classes(path: Path) -> ClassList:
    with naming(path):
        text = read_text(path)
        is_labelmap = path.name.lower() == "labelmap.txt" or _COLOR.search(text)
        return _labelmap(text) if is_labelmap else ClassList(class_names(text))


def _labelmap(text: str) -> ClassList:
    names, colors = [], []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        fields = _LABELMAP_LINE.fullmatch(line)
        if not fields or any(int(value or 0) > 255 for value in fields.group(2, 3, 4)):
            raise InputError(f"line {number} is not `name:red,green,blue`")
        if line.startswith(_VOC_VOID_LINE):
            continue
        names.append(plain_name(fields[1] or fields[5]))
        if fields[2]:
            colors.append((int(fields[2]), int(fields[3]), int(fields[4])))
    if 0 < len(colors) < len(names):
        raise InputError("some classes have a colour, and others none")
    return ClassList(_checked(names), tuple(colors) or None)


def _checked(names: list[str]) -> tuple[str, ...]:
    if not names:
        raise InputError("it names no class")
    check_class_names(names)
    return tuple(names)
