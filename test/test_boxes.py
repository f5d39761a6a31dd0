"""Boxes through the command line and the node are the library's."""

import json

import cv2
import pytest
from on_disk import refusal, succeeds
from ros_harness import new_header
from rosbags.highlevel import AnyReader
from sensor_msgs.msg import Image
from synthetic import scene

from plor_ros import Segmenter
from plor_ros.nodes.messages import image_message

FRAME = scene(100)[0]


@pytest.fixture
def image(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), FRAME)
    return tmp_path / "a.png"


def expected(model, *names):
    found = Segmenter.load(model).segment(FRAME).boxes(*names)
    assert found and {each.name for each in found} >= set(names)
    return found


def assert_says(message, found):
    for detection, wanted in zip(message.detections, found, strict=True):
        box, hypothesis = detection.bbox, detection.results[0].hypothesis
        assert (hypothesis.class_id, hypothesis.score) == (wanted.name, wanted.score)
        assert (box.center.position.x, box.center.position.y) == wanted.centre
        assert (box.size_x, box.size_y) == wanted.size
        assert detection.header == message.header


@pytest.mark.parametrize("names", [(), ("bars",)])
def test_segment_writes_boxes(paper_model, image, tmp_path, names):
    succeeds("segment", paper_model, image, "-o", tmp_path / "out", "--boxes", *names)
    assert json.loads((tmp_path / "out/boxes/a.json").read_text()) == [
        {"class": name, "score": round(score, 4), "box": list(box), "area": area}
        for name, _, score, box, area in expected(paper_model, *names)
    ]


@pytest.mark.parametrize("name", ["out.mcap", "out.bag"])
def test_a_bag_gets_detections(paper_model, image, tmp_path, name):
    succeeds("segment", paper_model, image, "-o", tmp_path / name, "--boxes")
    with AnyReader([tmp_path / name]) as reader:
        ((link, _, raw),) = reader.messages(reader.topics["/segmentation/detections"].connections)
        assert_says(reader.deserialize(raw, link.msgtype), expected(paper_model))


def test_an_absent_class_is_refused(paper_model, image, tmp_path):
    cause = refusal("segment", paper_model, image, "-o", tmp_path / "out", "--boxes", "cat")
    assert "no class is called 'cat'" in cause and not (tmp_path / "out").exists()


def test_the_node_publishes_the_chosen_classes(ros, paper_model):
    vision_msgs = pytest.importorskip("vision_msgs.msg", reason="run through .ci/vision_msgs")
    ros.start("segmenter", model=paper_model)
    inbox = ros.listen(vision_msgs.Detection2DArray, "segmentation/detections")
    camera = ros.publisher(Image, "image")
    for names, found in [
        ([""], expected(paper_model)),
        (["bars", "not yet taught"], expected(paper_model, "bars")),
        (["not yet taught"], []),
    ]:
        assert ros.set_parameters("segmenter", box_classes=names).successful
        assert_says(*ros.answer(camera, image_message(FRAME, new_header()), inbox), found)
