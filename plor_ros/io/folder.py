"""The labelled folder: images/, masks/ and classes.txt."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from plor_ros.errors import InputError, naming
from plor_ros.io.examples import Example
from plor_ros.io.images import list_files, opened_image, read_image
from plor_ros.limits import UNKNOWN


class LabelledFolder:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        with naming(path / "classes.txt"):
            lines = (path / "classes.txt").read_text("utf-8-sig").splitlines()
        self.classes = tuple(line.strip() for line in lines if line.strip())
        masks = {mask.stem: mask for mask in list_files(path / "masks")}
        images = list_files(path / "images")
        self._pairs = [(image, masks[image.stem]) for image in images if image.stem in masks]

    def __len__(self) -> int:
        return len(self._pairs)

    def __iter__(self) -> Iterator[Example]:
        for image_path, mask_path in self._pairs:
            image = read_image(image_path)
            with naming(mask_path), opened_image(mask_path.read_bytes()) as picture:
                mask = np.array(picture)
                if mask.shape != image.shape[:2]:
                    raise InputError("the mask's size is not its image's")
                if ((mask >= len(self.classes)) & (mask != UNKNOWN)).any():
                    raise InputError("the mask has ids beyond classes.txt")
            yield Example(image_path.stem, image, mask)
