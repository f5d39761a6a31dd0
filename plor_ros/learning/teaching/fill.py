"""Turn a frame's strokes into a nearly whole mask, for stages to be trained on."""

import cv2
import numpy as np

from plor_ros.learning.cells import cell_labels
from plor_ros.learning.teaching.spread import spread
from plor_ros.limits import UNKNOWN
from plor_ros.segmenter import Segmenter

STROKE_ODDS = 20.0  # multiply a class's odds at its strokes, and less with distance from them
STROKE_REACH = 70.0  # the geodesic distance over which that falls by a factor of e
MIN_PROBABILITY = 0.6


def filled(mask: np.ndarray, image: np.ndarray, segmenter: Segmenter) -> np.ndarray:
    """Label the unlabelled pixels of which the model, and the strokes nearby, are sure."""
    plain, mirrored = (segmenter.segment(each).cell_scores() for each in (image, image[:, ::-1]))
    odds = 1 / (1 + np.exp(-plain)) + 1 / (1 + np.exp(-mirrored[:, ::-1]))
    labels = cell_labels(mask, odds.shape[:2])
    for class_id in np.unique(labels[labels != UNKNOWN]):
        _, distances = spread(np.where(labels == class_id, labels, np.uint8(UNKNOWN)), image)
        odds[..., class_id] *= 1 + STROKE_ODDS * np.exp(-distances / STROKE_REACH)
    sure = odds.max(axis=2) > MIN_PROBABILITY * odds.sum(axis=2)
    guesses = np.where(sure, odds.argmax(axis=2), UNKNOWN).astype(np.uint8)
    pixels = cv2.resize(guesses, mask.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return np.where(mask == UNKNOWN, pixels, mask)
