"""A segmenter started from config/nav2.yaml, heard as the costmap in that file would hear it."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from rclpy.qos import QoSProfile, ReliabilityPolicy
from ros_harness import Ros, repeating
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header
from synthetic import scene

from plor_ros.io.model_file import load_model, save_model
from plor_ros.nodes import qos
from plor_ros.nodes.health import Level
from plor_ros.nodes.messages import image_message

CONFIG = yaml.safe_load((Path(__file__).parents[1] / "config/nav2.yaml").read_text())
SEGMENTER = CONFIG["/**/segmenter"]["ros__parameters"]
COSTMAP = CONFIG["local_costmap"]["local_costmap"]["ros__parameters"]
EDGES, FREE = COSTMAP["camera_layer"]["edges"], COSTMAP["camera_layer"]["free"]
SEMANTIC = COSTMAP["semantic_layer"]["camera"]
SENSOR_DATA = QoSProfile(depth=50, reliability=ReliabilityPolicy.BEST_EFFORT)
LETHAL = 254

WIDTH, HEIGHT, FOCAL = 640, 480, 500.0
FRAME = scene(101, WIDTH, HEIGHT)[0]
COVERED = np.zeros_like(FRAME)
INFO = CameraInfo(
    width=WIDTH, height=HEIGHT, k=[FOCAL, 0.0, 319.5, 0.0, FOCAL, 239.5, 0.0, 0.0, 1.0]
)


@pytest.fixture(scope="module")
def robot(robot_model, tmp_path_factory):
    """The frame's background is the floor."""
    names = ["obstacle", "box"]
    names.insert(scene(101)[1][0, 0], "floor")
    path = tmp_path_factory.mktemp("nav2") / "floor.plor"
    save_model(load_model(robot_model, lambda model: replace(model, classes=tuple(names))), path)
    with Ros() as ros:
        ros.start("segmenter", {"image": "usb/image_raw"}, model=path, **SEGMENTER)
        ros.camera = ros.publisher(Image, "usb/image_raw")
        ros.info = ros.publisher(CameraInfo, "usb/camera_info")
        ros.floor = names.index("floor")
        topics = [SEMANTIC["segmentation_topic"], SEMANTIC["confidence_topic"]]
        ros.inboxes = [ros.listen(Image, topic[1:], SENSOR_DATA) for topic in topics]
        ros.inboxes += [ros.listen(PointCloud2, s["topic"][1:], SENSOR_DATA) for s in (EDGES, FREE)]
        yield ros


def send(ros, frame, info=INFO, delay=0):
    header = Header(frame_id="optical", stamp=ros.node.get_clock().now().to_msg())
    header.stamp.sec -= delay
    ros.info.publish(info)
    ros.camera.publish(message := image_message(frame, header))
    return message


def seen(ros, frame):
    """Return the mask, confidence, obstacles and free space, which must share the exact stamp."""
    # A camera repeats its calibration. One sent before discovery has finished is lost.
    with repeating(0.1, lambda: ros.info.publish(INFO)):
        ros.info.publish(INFO)
        return ros.answer(ros.camera, send(ros, frame), *ros.inboxes)


def status_while_sending(ros, condition, *message, **options):
    with repeating(0.1, lambda: send(ros, *message, **options)):
        return ros.diagnostic("segmenter: camera", condition)


def points_of(cloud):
    fields = [(field.name, field.offset, field.datatype) for field in cloud.fields]
    assert fields == [("x", 0, 7), ("y", 4, 7), ("z", 8, 7)]  # float32
    assert len(cloud.data) == cloud.row_step == cloud.width * cloud.height * cloud.point_step
    return np.frombuffer(cloud.data, "<f4").reshape(-1, 3)


def test_masks_index_like_an_organised_cloud(robot):
    for image in seen(robot, FRAME)[:2]:  # the layer reads data[row * width + column]
        assert (image.encoding, image.width, image.height) == ("mono8", WIDTH, HEIGHT)
        assert len(image.data) == WIDTH * HEIGHT


def test_a_covered_camera_is_lethal_to_the_semantic_layer(robot):
    types = pytest.importorskip("vision_msgs.msg", reason="run through .ci/vision_msgs")
    mask, confidence, *_ = seen(robot, COVERED)
    infos = robot.listen(types.LabelInfo, SEMANTIC["labels_topic"][1:], qos.LATCHED)  # joins late
    names = {each.class_id: each.class_name for each in robot.wait_for(lambda: infos)[0].class_map}
    rules = {
        n: SEMANTIC[kind] for kind in SEMANTIC["class_types"] for n in SEMANTIC[kind]["classes"]
    }

    def cost(class_id, certainty):
        rule = rules[names[class_id]]
        return rule["max_cost" if certainty > rule.get("mark_confidence", 0) else "base_cost"]

    assert {cost(*pixel) for pixel in set(zip(mask.data, confidence.data, strict=True))} == {LETHAL}
    assert cost(robot.floor, 255) == 0


def test_obstacles_are_where_the_floor_ends_and_pass_the_layers_filters(robot):
    mask, _, obstacles, free = seen(robot, FRAME)
    labels = np.frombuffer(mask.data, np.uint8).reshape(HEIGHT, WIDTH)
    pitch = SEGMENTER["camera_pitch"]
    for cloud, source, on_floor in [(obstacles, EDGES, False), (free, FREE, True)]:
        points = points_of(cloud)
        columns, rows = np.floor(points[:, :2] / points[:, 2:] * FOCAL + (320, 240)).astype(int).T
        assert (
            len(points) > 20 and np.mean((labels[rows, columns] == robot.floor) == on_floor) > 0.98
        )
        heights = SEGMENTER["camera_height"] - points[:, 1:] @ (np.cos(pitch), np.sin(pitch))
        np.testing.assert_allclose(heights, 0, atol=1e-5)
        assert source["min_obstacle_height"] < -0.1 and source["max_obstacle_height"] > 0.1
        assert np.linalg.norm(points, axis=1).max() < EDGES["obstacle_max_range"]


def test_a_covered_camera_is_an_error_and_clears_nothing(robot):
    *_, obstacles, free = seen(robot, COVERED)
    assert obstacles.width > 100 and free.width == 0
    status = status_while_sending(robot, lambda s: "mask is unknown" in s["message"], COVERED)
    assert status["level"] == Level.ERROR
    status = status_while_sending(robot, lambda s: s["level"] == Level.OK, FRAME)
    assert float(status["blind_range_m"]) <= FREE["raytrace_min_range"]


def test_old_stamps_are_an_error(robot):
    status = status_while_sending(robot, lambda s: "behind the" in s["message"], FRAME, delay=3)
    assert status["level"] == Level.ERROR


def test_an_uncalibrated_camera_is_an_error_and_gives_no_cloud(robot):
    blank = CameraInfo(width=WIDTH, height=HEIGHT)
    status = status_while_sending(robot, lambda s: "not calibrated" in s["message"], FRAME, blank)
    assert status["level"] == Level.ERROR
    message = send(robot, FRAME, blank)
    robot.answer(robot.camera, message, robot.inboxes[0])
    time.sleep(0.1)
    assert not any(cloud.header == message.header for cloud in robot.inboxes[2])
