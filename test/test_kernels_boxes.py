import cv2
import numpy as np
import pytest

from plor_ros.errors import InputError
from plor_ros.vision.boxes import find_boxes

NAMES = ("a", "b", "c")


def opencv_boxes(labels, confidence):
    for label in range(len(NAMES)):
        count, ids, stats, _ = cv2.connectedComponentsWithStats((labels == label).view(np.uint8))
        for region in range(1, count):
            left, top, width, height, area = stats[region].tolist()
            score = int(confidence[ids == region].sum()) / (255 * area)
            yield NAMES[label], label, score, (left, top, left + width, top + height), area


@pytest.mark.parametrize("shape", [(1, 1), (1, 70), (70, 1), (9, 32), (9, 33), (40, 65), (75, 131)])
@pytest.mark.parametrize("grain", [1, 3, 40])
def test_boxes_equal_opencvs_components(shape, grain):
    rng = np.random.default_rng([*shape, grain])
    coarse = rng.choice(np.uint8([0, 1, 2, 255]), [side // grain + 1 for side in shape])
    labels = coarse.repeat(grain, axis=0).repeat(grain, axis=1)[: shape[0], : shape[1]]
    confidence = rng.integers(256, size=shape, dtype=np.uint8)
    found = find_boxes(labels, confidence, NAMES, (), 0)
    assert sorted(found) == sorted(opencv_boxes(labels, confidence))
    assert [each.score for each in found] == sorted((each.score for each in found), reverse=True)


def test_classes_and_area_choose_the_boxes():
    labels = np.zeros((100, 100), np.uint8)
    labels[10:20, 30:50] = labels[60:62, 60:62] = 1
    confidence = np.full_like(labels, 51)
    (found,) = find_boxes(labels, confidence, NAMES, ["b", "c"], 0.001)
    assert found == ("b", 1, 0.2, (30, 10, 50, 20), 200)
    assert (found.centre, found.size) == ((40, 15), (20, 10))
    assert len(find_boxes(labels, confidence, NAMES, ["b"], 0.0004)) == 2
    with pytest.raises(InputError, match="no class is called 'd': use a, b, c"):
        find_boxes(labels, confidence, NAMES, ["d"], 0)
    with pytest.raises(InputError, match="from 0 to 1, not 50"):
        find_boxes(labels, confidence, NAMES, (), 50)
