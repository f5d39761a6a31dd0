"""Obstacles on the ground, against scenes drawn from the pixels' side."""

import cv2
import numpy as np
import pytest

from plor_ros.errors import InputError
from plor_ros.vision.ground import GroundView, Lens, Mount

SIZE = 640, 480
PINHOLE = Lens(SIZE, (500.0, 510.0), (322.0, 236.0))
LENSES = {
    "pinhole": PINHOLE,
    "barrel": PINHOLE._replace(distortion=(-0.2, 0.0, 0.002, -0.001, 0.0)),
    "rational": PINHOLE._replace(
        model="rational_polynomial", distortion=(0.1, 0, 0, 0, 0, 0.3, 0, 0)
    ),
    "fisheye": Lens(SIZE, (330.0, 330.0), (320.0, 240.0), "equidistant", (0.02, -0.01, 0.0, 0.0)),
}
MOUNT = Mount(height=0.5, pitch=0.35, min_range=0.0, max_range=4.0)
FLOOR, RUG, WALL = 0, 1, 2
DRIVABLE = np.isin(np.arange(256), [FLOOR, RUG]).astype(np.uint8)


def on_ground(points, mount=MOUNT):
    """Return how far right, ahead and below the camera some optical points are."""
    right, down, forward = np.moveaxis(points, -1, 0)
    sine, cosine = np.sin(mount.pitch), np.cos(mount.pitch)
    return right, forward * cosine - down * sine, forward * sine + down * cosine


def drawn(lens, paint, mount=MOUNT):
    """Return a mask whose ground is `paint(right, ahead)`, below a wall at the horizon."""
    pixels = np.mgrid[: lens.size[1], : lens.size[0]][::-1].reshape(2, -1).T[:, None].astype(float)
    matrix = np.array(
        [[lens.focal[0], 0, lens.centre[0]], [0, lens.focal[1], lens.centre[1]], [0, 0, 1]]
    )
    undistort = cv2.fisheye.undistortPoints if lens.model == "equidistant" else cv2.undistortPoints
    rays = undistort(np.ascontiguousarray(pixels), matrix, np.array(lens.distortion or [0.0] * 4))
    rays = np.dstack([rays.reshape(*lens.size[::-1], 2), np.ones(lens.size[::-1])])
    right, ahead, below = on_ground(rays, mount)
    reach = mount.height / np.maximum(below, 1e-9)
    return np.where(below > 0, paint(right * reach, ahead * reach), WALL).astype(np.uint8)


@pytest.mark.parametrize("lens", LENSES.values(), ids=LENSES)
def test_a_wall_is_found_where_it_stands(lens):
    labels = drawn(lens, lambda right, ahead: np.select([ahead > 2, ahead > 1], [WALL, RUG], FLOOR))
    obstacles, free = GroundView(lens, MOUNT, SIZE).boundary(labels, DRIVABLE)
    right, ahead, below = on_ground(obstacles)
    np.testing.assert_allclose(ahead, 2, atol=0.035)
    np.testing.assert_allclose(below, MOUNT.height, atol=1e-5)
    assert right.min() < -1.2 and right.max() > 1.2 and np.diff(right).max() < 0.08
    assert on_ground(free)[1].max() < ahead.max()


def test_a_small_thing_keeps_its_side_and_the_rest_is_free():
    labels = drawn(PINHOLE, lambda right, ahead: WALL * (np.hypot(right + 0.5, ahead - 1.5) < 0.05))
    obstacles, free = GroundView(PINHOLE, MOUNT, SIZE).boundary(labels, DRIVABLE)
    right, ahead, _ = on_ground(obstacles)
    assert len(right) >= 5 and np.hypot(right + 0.5, ahead - 1.5).max() < 0.065
    assert np.isclose(np.hypot(*on_ground(free)[:2]), MOUNT.max_range).sum() > 100


def test_unknown_blocks_the_nearest_ground_and_clears_nothing():
    view = GroundView(PINHOLE, MOUNT, SIZE)
    obstacles, free = view.boundary(np.full(SIZE[::-1], 255, np.uint8), DRIVABLE)
    right, ahead, _ = on_ground(obstacles)
    bottom_edge = MOUNT.height / np.tan(MOUNT.pitch + np.arctan(243.5 / 510))
    np.testing.assert_allclose(ahead, bottom_edge, atol=0.02)
    assert not len(free) and view.blind_range == pytest.approx(np.hypot(right, ahead).max())


def test_the_ranges_hide_a_bumper_and_the_far_wall():
    labels = drawn(PINHOLE, lambda right, ahead: WALL * ((ahead < 0.6) | (ahead > 4.1)))
    view = GroundView(PINHOLE, MOUNT._replace(min_range=0.85), SIZE)
    assert not len(view.boundary(labels, DRIVABLE).obstacles)


def test_a_calibration_serves_smaller_frames_of_its_shape():
    labels = drawn(PINHOLE, lambda right, ahead: WALL * (ahead > 1))[::2, ::2]
    obstacles, _ = GroundView(PINHOLE, MOUNT, (320, 240)).boundary(labels, DRIVABLE)
    np.testing.assert_allclose(on_ground(obstacles)[1], 1, atol=0.025)


@pytest.mark.parametrize(
    ("lens", "mount", "cause"),
    [
        (PINHOLE._replace(focal=(0, 0)), MOUNT, "not calibrated"),
        (PINHOLE._replace(centre=(np.nan, 0)), MOUNT, "not calibrated"),
        (PINHOLE._replace(size=(1280, 720)), MOUNT, "for 1280x720, and frames are 640x480"),
        (PINHOLE._replace(model="other", distortion=(1.0,)), MOUNT, "'other' with 1 coeff"),
        (PINHOLE, MOUNT._replace(pitch=-1.0), "no ground is in view"),
        (PINHOLE, MOUNT._replace(min_range=9), "least range"),
    ],
)
def test_what_cannot_be_projected_is_refused(lens, mount, cause):
    with pytest.raises(InputError, match=cause):
        GroundView(lens, mount, SIZE)
