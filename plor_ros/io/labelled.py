"""Open labelled data of any kind."""

from pathlib import Path

from plor_ros.io.examples import LabelledSet
from plor_ros.io.folder import LabelledFolder


def open_labelled(path: str | Path) -> LabelledSet:
    return LabelledFolder(Path(path))
