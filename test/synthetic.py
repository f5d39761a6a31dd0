"""Small seeded scenes whose classes differ in both colour and texture."""

from dataclasses import dataclass

import cv2
import numpy as np

from plor_ros.io.examples import Example

CLASSES = ("stripes", "bars", "checks")
_TINTS = np.array([(60, 150, 70), (160, 110, 70), (70, 80, 170)])


@dataclass
class ListedSet:
    classes: tuple
    examples: list
    name: str = "scenes"

    def __len__(self):
        return len(self.examples)

    def __iter__(self):
        return iter(self.examples)


def scene(seed, width=240, height=180):
    """Return a BGR image and its mask: two large discs on a background."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(3)
    mask = np.full((height, width), order[0], np.uint8)
    for class_id, across in zip(order[1:], (0.22, 0.78), strict=True):
        centre = (
            int(width * (across + rng.uniform(-0.05, 0.05))),
            int(height * rng.uniform(0.3, 0.7)),
        )
        cv2.circle(mask, centre, int(width * 0.24), int(class_id), -1)
    rows, columns = np.mgrid[:height, :width] * (240 / width)
    waves = [np.sin(rows * 0.8), np.sin(columns * 0.8), np.sin(rows * 0.6) * np.sin(columns * 0.6)]
    image = _TINTS[mask] + 40 * np.choose(mask, waves)[..., None]
    image += rng.normal(0, 4, image.shape)
    return image.clip(0, 255).astype(np.uint8), mask


def scenes(count=8, first_seed=0, **size):
    seeds = range(first_seed, first_seed + count)
    return ListedSet(CLASSES, [Example(f"scene{seed}", *scene(seed, **size)) for seed in seeds])
