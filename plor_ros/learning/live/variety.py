"""Choose which of a machine's labels to keep, so that the kept ones differ as much as they can."""

from collections.abc import Mapping

import cv2
import numpy as np

from plor_ros.limits import UNKNOWN

_THUMBNAIL = 8, 6
_SAMPLED_COLUMNS = 64


def signature(image: np.ndarray, class_pixels: np.ndarray) -> bytes:
    """Describe a frame, and its mask's count of each id, as a vector to take distances between."""
    step = max(image.shape[1] // _SAMPLED_COLUMNS, 1)
    small = cv2.resize(image[::step, ::step], _THUMBNAIL, interpolation=cv2.INTER_AREA)
    colors = np.broadcast_to(np.atleast_3d(small), (*small.shape[:2], 3)).ravel() / 255
    shares = class_pixels[:UNKNOWN] / class_pixels.sum()
    # Pictures are at most 1 apart, so having a class at all outweighs any change of view.
    classes = (shares > 0) + np.sqrt(shares) / 2
    return np.concatenate([colors / np.sqrt(colors.size), classes]).astype("<f4").tobytes()


class Variety:
    """The signatures of the kept labels, by label number."""

    def __init__(self, signatures: Mapping[int, bytes]) -> None:
        self._vectors: dict[int, np.ndarray] = {}
        self._nearest: dict[int, tuple[float, int]] = {}  # the distance to a newer label, and which
        for label in sorted(signatures):
            self.add(label, signatures[label])

    def __len__(self) -> int:
        return len(self._vectors)

    def add(self, label: int, signature: bytes) -> None:
        vector = np.frombuffer(signature, "<f4")
        for older, distance in self._distances(vector).items():
            self._nearest[older] = min(self._nearest[older], (distance, label))
        self._vectors[label] = vector
        self._nearest[label] = np.inf, label

    def discard(self, label: int) -> None:
        if self._vectors.pop(label, None) is None:
            return
        del self._nearest[label]
        for older in [key for key, (_, nearest) in self._nearest.items() if nearest == label]:
            distances = self._distances(self._vectors[older]).items()
            newer = [(distance, other) for other, distance in distances if other > older]
            self._nearest[older] = min(newer, default=(np.inf, older))

    def most_redundant(self) -> int:
        """Return the older of the two labels that are most alike."""
        return min(self._nearest, key=self._nearest.__getitem__)

    def would_gain(self, signature: bytes) -> bool:
        """Say whether a label is further from all the kept ones than two of them are apart."""
        nearest = min(self._distances(np.frombuffer(signature, "<f4")).values())
        return nearest > self._nearest[self.most_redundant()][0]

    def _distances(self, vector: np.ndarray) -> dict[int, float]:
        if not self._vectors:
            return {}
        differences = np.array(list(self._vectors.values())) - vector
        squares = np.einsum("ij,ij->i", differences, differences)
        return dict(zip(self._vectors, squares.tolist(), strict=True))
