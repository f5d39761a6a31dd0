"""The paper's method, slowly and obviously, and random models to try it on."""

import cv2
import numpy as np

from plor_ros.io.classes import default_colors
from plor_ros.io.model_file import SEGMENTATION, Model


def textured_frame(rng, height, width, color=True):
    """Blobs of every contrast, black and white specks, and a flat corner."""
    coarse = rng.integers(0, 256, (height // 7 + 1, width // 7 + 1, 3), dtype=np.uint8)
    frame = cv2.resize(coarse, (width, height))
    specks = rng.random((height, width)) < 0.05
    frame[specks] = 255 * rng.integers(0, 2, (specks.sum(), 1))
    frame[: height * 2 // 3, : width * 2 // 3] = 90
    return frame if color else frame[..., 1].copy()


def random_splits(rng, trees, depth):
    shape = trees, 1 << depth
    return np.stack([rng.integers(0, 32, shape), rng.integers(0, 32, shape)], 2).astype(np.uint8)


def random_kmeans_tree(rng, nodes=4):
    children = ~np.arange(nodes * 10, dtype=np.int32).reshape(nodes, 10)
    for node in range(1, nodes):
        children[rng.integers(node), node] = node
    return {"centres": rng.integers(0, 32, (nodes, 10, 32), dtype=np.uint8), "children": children}


def random_model(rng, preset="paper", classes=3):
    """Weights are multiples of 1/64, so that storing them in 16 bits loses nothing."""
    if preset == "paper":
        arrays, word_count = {"splits": random_splits(rng, 3, 5)}, 3 * 32
    else:
        arrays, word_count = random_kmeans_tree(rng), 40
    arrays["weights"] = (rng.integers(-600, 600, (word_count, classes)) / 64).astype(np.float32)
    arrays["bias"] = (rng.integers(-32, 32, classes) / 64).astype(np.float32)
    names = tuple(f"class{number}" for number in range(classes))
    return Model(SEGMENTATION, preset, names, default_colors(classes), {"min_gradient": 3}, arrays)


def gradients(frame):
    """Return each pixel's gradient magnitude, and its direction from 0 to 7."""
    grey = frame.astype(int)
    if grey.ndim == 3:
        grey = (grey @ (29, 150, 77) + 128) // 256
    padded = np.pad(grey, 1, mode="edge")
    dx, dy = padded[1:-1, 2:] - padded[1:-1, :-2], padded[2:, 1:-1] - padded[:-2, 1:-1]
    return np.rint(np.hypot(dx, dy)), np.rint(np.arctan2(dy, dx) / (np.pi / 4)).astype(int) % 8


def descriptors(frame, min_gradient):
    """Return {(row, column) of a patch's centre in pixels: its 32 shares, which sum to 1}."""
    magnitude, direction = gradients(frame)

    def histogram(top, left):
        square = np.s_[top : top + 20, left : left + 20]
        return np.bincount(direction[square].ravel(), magnitude[square].ravel(), 8)

    found = {}
    for top in range(0, frame.shape[0] - 40, 4):
        for left in range(0, frame.shape[1] - 40, 4):
            bins = np.concatenate([histogram(top + y, left + x) for y in (0, 20) for x in (0, 20)])
            if bins.sum() / 40**2 > min_gradient:
                found[top + 20, left + 20] = bins / bins.sum()
    return found


def forest_words(splits, descriptor):
    words = []
    for index, tree in enumerate(splits):
        node = 1
        while node < len(tree):
            dimension, threshold = tree[node]
            node = 2 * node + 1 if descriptor[dimension] > threshold else 2 * node
        words.append(index * len(tree) + node - len(tree))
    return words


def nearest(centres, descriptor):
    return ((centres.astype(int) - descriptor) ** 2).sum(axis=1).argmin()


def kmeans_words(centres, children, descriptor):
    node = 0
    while node >= 0:
        node = children[node, nearest(centres[node], descriptor)]
    return [~node]


def placed_words(model, found, columns):
    """Return the row, column and word of every vote, from a frame's `Descriptors`."""
    arrays, votes = model.arrays, []
    for descriptor, cell in zip(*found, strict=True):
        if model.preset == "paper":
            words = forest_words(arrays["splits"], descriptor)
        else:
            words = kmeans_words(arrays["centres"], arrays["children"], descriptor)
        votes += [(cell // columns * 4, cell % columns * 4, word) for word in words]
    return np.array(votes, int).reshape(-1, 3).T


def window_score(model, votes, box):
    """Return equation 1 on the box's histogram, or None if it is empty."""
    (rows, columns, words), (left, top, right, bottom) = votes, box
    inside = (top <= rows) & (rows < bottom) & (left <= columns) & (columns < right)
    if not inside.any():
        return None
    histogram = np.bincount(words[inside], minlength=len(model.arrays["weights"]))
    return histogram @ model.arrays["weights"] / histogram.sum() + model.arrays["bias"]


def entropy(values):
    shares = np.unique(values, return_counts=True)[1] / len(values)
    return -(shares * np.log2(shares)).sum()


def split_score(labels, sides):
    information = entropy(labels) + entropy(sides) - entropy(2 * labels.astype(int) + sides)
    return 2 * information / (entropy(labels) + entropy(sides))


def lloyd(members, iterations):
    centres = members[np.arange(10) % len(members)]
    for _ in range(iterations):
        branches = np.array([nearest(centres, member) for member in members])
        for branch in np.unique(branches):
            centres[branch] = np.floor(members[branches == branch].mean(axis=0) + 0.5)
    return centres


def highest_rectangle_sum(values):
    """Try every rectangle, the empty one included."""
    integral = np.pad(values.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    highest = 0
    for top in range(len(integral)):
        for bottom in range(top, len(integral)):
            strip = integral[bottom] - integral[top]
            highest = max(highest, np.triu(strip[None, :] - strip[:, None]).max())
    return highest
