"""Slow, obvious versions of the robot preset's kernels. Stacks here have no padding."""

import numpy as np


def average_2x2(fine):
    if fine.shape[1] % 2:
        fine = np.concatenate([fine, fine[:, -1:]], axis=1)
    layers, rows, columns = fine.shape
    return fine.reshape(layers, rows // 2, 2, columns // 2, 2).mean(axis=(2, 4))


def shifted(stack, down, right):
    """The value that far away from each cell, repeating the edges."""
    _, rows, columns = stack.shape
    stack = stack[:, (np.arange(rows) + down).clip(0, rows - 1)]
    return stack[:, :, (np.arange(columns) + right).clip(0, columns - 1)]


def upsample(coarse):
    layers, rows, columns = coarse.shape
    fine = np.empty((layers, 2 * rows, 2 * columns))
    for row, down in enumerate((-1, 1)):
        for col, right in enumerate((-1, 1)):
            sides = shifted(coarse, down, 0) + shifted(coarse, 0, right)
            fine[:, row::2, col::2] = (9 * coarse + 3 * sides + shifted(coarse, down, right)) / 16
    return fine


def blur(stack, gap):
    steps = (-gap, 0, gap)
    return sum(shifted(stack, down, right) for down in steps for right in steps) / 9


def texture(grey, cell):
    padded = np.pad(grey.astype(int), 1, "edge")
    sums = np.zeros((10, grey.shape[0] // cell, grey.shape[1] // cell))
    for (row, col), centre in np.ndenumerate(grey.astype(int)):
        left, right = padded[row + 1, col], padded[row + 1, col + 2]
        above, below = padded[row, col + 1], padded[row + 2, col + 1]
        dx, dy = right - left, below - above
        if abs(dx) > 4 * abs(dy):
            direction = 0
        elif abs(dy) > 4 * abs(dx):
            direction = 1
        else:
            direction = (2 if dx * dy < 0 else 4) + (abs(dx) <= abs(dy))
        here = sums[:, row // cell, col // cell]
        here[direction] += max(abs(dx), abs(dy)) + min(abs(dx), abs(dy)) // 2
        here[6] += max(centre - max(left, right), 0)
        here[7] += max(min(left, right) - centre, 0)
        here[8] += max(centre - max(above, below), 0)
        here[9] += max(min(above, below) - centre, 0)
    return sums / cell**2


def as_plane(values):
    return np.clip(np.floor(values), 1, 127)


def appearance_planes(channels, log_mean):
    def compand(chroma, gain):
        return chroma * gain / (1 + np.abs(chroma) * gain / 76) + 64.5

    blue, green, red, brightest, darkest = np.log2(channels[:5] + 2)
    light = np.log2((channels[0] + 2 * channels[1] + channels[2]) / 4 + 2)
    textures = channels[5:].reshape(-1, 10, *channels.shape[1:])
    energies = textures[:, :6].sum(axis=1) + 0.3
    levels = np.log2(energies)
    planes = [
        light * 18 - 18,
        (light - log_mean[1]) * 18 + 76,
        compand(red - green, 110),
        compand(blue - green, 110),
        compand(red - green - (log_mean[2] - log_mean[1]), 150),
        compand(blue - green - (log_mean[0] - log_mean[1]), 150),
        (brightest - light) * 60 + 4,
        (light - darkest) * 50 + 4,
        (levels[0] - light) * 14 + 120,
    ]
    for number, kinds in enumerate(textures):
        planes.append(
            (levels[number] - levels[number - 1]) * 40 + 45 if number else levels[0] * 14 + 26
        )
        for kind, gain in zip(kinds, [1] * 2 + [1.5] * 4 + [5] * 4, strict=True):
            planes.append(kind / energies[number] * 127 * gain + 1)
    return as_plane(np.array(planes))


def margins(scores):
    return np.array(
        [own - np.delete(scores, c, axis=0).max(axis=0) for c, own in enumerate(scores)]
    )


def softmax(scores):
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)


def word(planes, reads, thresholds, row, col):
    def read(plane, down, right):
        inside = 0 <= row + down < planes.shape[1] and 0 <= col + right < planes.shape[2]
        return int(planes[plane, row + down, col + right]) if inside else 0

    leaf = 0
    for (first, second), threshold in zip(reads.tolist(), thresholds.tolist(), strict=True):
        leaf = 2 * leaf + (read(*first) - read(*second) > threshold)
    return leaf


def pixel_labels(scores, grey, cell_grey, softness):
    cells = scores.argmax(axis=0)
    labels = cells.repeat(4, axis=0).repeat(4, axis=1)
    for row in range(2, grey.shape[0] - 2):
        for col in range(2, grey.shape[1] - 2):
            y, x = (row - 1.5) / 4, (col - 1.5) / 4
            corners = [(int(y) + down, int(x) + right) for down in (0, 1) for right in (0, 1)]
            mixed = 0
            for corner in corners:
                nearness = (1 - abs(y - corner[0])) * (1 - abs(x - corner[1]))
                difference = int(grey[row, col]) - int(cell_grey[corner])
                mixed = mixed + scores[:, corner[0], corner[1]] * nearness / (
                    difference**2 + softness
                )
            labels[row, col] = max((cells[corner] for corner in corners), key=lambda c: mixed[c])
    return labels


def derivatives(scores, targets):
    """(class, row) residuals and curvatures of the weighted cross-entropy."""
    probabilities, weights = softmax(scores), targets.sum(axis=0)
    return targets - weights * probabilities, weights * probabilities * (1 - probabilities)


def choose_tests(responses, residuals, curvatures, trials, damping):
    """Return each level's best trial, and each row's leaf."""
    nodes = np.zeros(responses.shape[1], int)
    winners = []
    for level_trials in trials:
        gains, splits = [], []
        for candidate, threshold in level_trials:
            children = 2 * nodes + (responses[candidate] > threshold)
            members = [children == child for child in np.unique(children)]
            splits.append(children)
            gains.append(
                sum(
                    (
                        residuals[:, m].sum(axis=1) ** 2 / (curvatures[:, m].sum(axis=1) + damping)
                    ).sum()
                    for m in members
                )
            )
        winners.append(level_trials[np.argmax(gains)])
        nodes = splits[np.argmax(gains)]
    return np.array(winners), nodes
