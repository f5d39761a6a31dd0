"""Where drivable ground ends, seen by one camera above a flat floor.

Points are in the camera's optical frame: x right, y down, z forward, in metres.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np

from plor_ros.errors import InputError

_BEARINGS = np.radians(np.arange(-180, 180, 0.5))  # 4 cm apart at 5 m
_STEPS = 256  # along each bearing
_WIDEST = np.radians(85)  # from the optical axis
_COEFFICIENTS = {"plumb_bob": (4, 5), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}


class Lens(NamedTuple):
    """A calibration for frames of `size`, with OpenCV's distortion models under their ROS names."""

    size: tuple[int, int]  # width, height
    focal: tuple[float, float]
    centre: tuple[float, float]
    model: str = "plumb_bob"
    distortion: tuple[float, ...] = ()

    def check(self) -> None:
        numbers = np.array([*self.focal, *self.centre, *self.distortion])
        if not np.isfinite(numbers).all() or min(*self.focal, *self.size) <= 0:
            raise InputError("the camera is not calibrated")
        if any(self.distortion) and len(self.distortion) not in _COEFFICIENTS.get(self.model, ()):
            raise InputError(
                f"the distortion model {self.model[:40]!r} with {len(self.distortion)} "
                f"coefficients is none of {', '.join(_COEFFICIENTS)}"
            )

    def pixels(self, points: np.ndarray) -> np.ndarray:
        """Return (N, 2) x and y for (N, 3) points in front of the camera."""
        project: Any
        distortion: tuple[float, ...]
        if self.model == "equidistant" and len(self.distortion) == 4:
            project, distortion = cv2.fisheye.projectPoints, self.distortion
        elif any(self.distortion):
            project, distortion = cv2.projectPoints, self.distortion
        else:
            return points[:, :2] / points[:, 2:] * self.focal + self.centre
        still = np.zeros(3)
        # OpenCV also returns 30 derivatives a point, so a few points at a time.
        parts = [
            project(part[None], still, still, np.eye(3), np.array(distortion))[0].reshape(-1, 2)
            for part in np.array_split(points, len(points) // 4096 + 1)
        ]
        return np.concatenate(parts) * self.focal + self.centre

    def widest_angle(self) -> float:
        """Beyond this, the distortion polynomial folds what is out of view back into the frame."""
        angles = np.linspace(0, _WIDEST, 256)
        across = self.pixels(np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)]))[:, 0]
        return float(angles[np.append(np.diff(across) <= 0, True).argmax()])


class Mount(NamedTuple):
    height: float  # metres above the ground
    pitch: float  # radians below the horizon
    min_range: float  # metres along the ground
    max_range: float


class Boundary(NamedTuple):
    obstacles: np.ndarray  # (N, 3) float32: the nearest point of each bearing that is not drivable
    free: np.ndarray  # (M, 3) float32: the last drivable point before it, or as far as is seen


class GroundView:
    """Knows which pixel shows each step along each bearing from the spot below the camera.

    A costmap clears along the same lines, and upright things fall on them.
    """

    def __init__(self, lens: Lens, mount: Mount, size: tuple[int, int]) -> None:
        lens.check()
        scale = np.divide(size, lens.size)
        if abs(scale[0] / scale[1] - 1) > 0.02:
            raise InputError(
                "the calibration is for {}x{}, and frames are {}x{}".format(*lens.size, *size)
            )
        if mount.min_range >= mount.max_range:
            raise InputError("the least range must be below the greatest")
        ranges = np.linspace(mount.min_range, mount.max_range, _STEPS)
        right, ahead = np.outer(np.sin(_BEARINGS), ranges), np.outer(np.cos(_BEARINGS), ranges)
        sine, cosine = np.sin(mount.pitch), np.cos(mount.pitch)
        points = np.dstack(
            [right, mount.height * cosine - ahead * sine, mount.height * sine + ahead * cosine]
        )
        before = points[..., 2] > np.cos(lens.widest_angle()) * np.hypot(ranges, mount.height)
        pixels = np.full((*before.shape, 2), -1.0)
        if before.any():
            pixels[before] = np.floor((lens.pixels(points[before]) + 0.5) * scale)
        seen = np.asarray(((pixels >= 0) & (pixels < size)).all(axis=2))
        if not seen.any():
            raise InputError("no ground is in view and in range: check the height and pitch")

        used = seen.any(axis=1)
        self._seen, self._points = seen[used], points[used].astype(np.float32)
        places = np.where(seen[..., None], pixels, 0)[used].astype(np.intp)
        self._offsets = places[..., 1] * size[0] + places[..., 0]
        self._first = self._seen.argmax(axis=1)
        self._last = _STEPS - 1 - self._seen[:, ::-1].argmax(axis=1)
        self.blind_range = float(ranges[self._first].max())  # within it, some ground is unseen

    def boundary(self, labels: np.ndarray, drivable: np.ndarray) -> Boundary:
        """`labels` is (H, W) uint8 of the view's size, and `drivable` (256,) uint8 by class id."""
        blocked = (cv2.LUT(labels.ravel().take(self._offsets), drivable) == 0) & self._seen
        bearings = np.arange(len(blocked))
        nearest = blocked.argmax(axis=1)
        hit = blocked[bearings, nearest]
        reach = np.where(hit, nearest - 1, self._last)
        return Boundary(
            self._points[bearings, nearest][hit],
            self._points[bearings, reach][reach >= self._first],
        )
