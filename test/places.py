"""Small seeded pictures of three kinds of place, and folders of them."""

import cv2
import numpy as np

PLACES = ("discs", "squares", "strokes")


def place(kind, seed, width=160, height=120):
    """Return a BGR picture strewn with one kind of shape. Its colours say nothing."""
    rng = np.random.default_rng([PLACES.index(kind), seed])
    image = np.full((height, width, 3), rng.integers(90, 160, 3), np.uint8)
    for _ in range(width * height // 400):
        centre, radius = rng.integers((width, height)), int(rng.integers(4, 9))
        color = (rng.choice([20, 200]) + rng.integers(40, size=3)).tolist()
        if kind == "discs":
            cv2.circle(image, centre.tolist(), radius, color, -1, cv2.LINE_AA)
        elif kind == "squares":
            cv2.rectangle(image, (centre - radius).tolist(), (centre + radius).tolist(), color, -1)
        else:
            end = centre + rng.integers(-30, 31, 2)
            cv2.line(image, centre.tolist(), end.tolist(), color, 1, cv2.LINE_AA)
    return image


def write_places(root, seeds, kinds=PLACES, picture=place):
    for kind in kinds:
        (root / kind).mkdir(parents=True)
        for seed in seeds:
            cv2.imwrite(str(root / kind / f"{seed}.png"), picture(kind, seed))
    return root
