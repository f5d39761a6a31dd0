import json

import numpy as np
import pytest
from on_disk import figures, succeeds, write_bag, write_folder
from rclpy.qos import qos_profile_sensor_data
from ros_harness import repeating
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from synthetic import scene

from plor_ros.evaluation.live import LiveScore
from plor_ros.io.encodings import frame_from_message
from plor_ros.io.images import decode_image, encode_jpeg
from plor_ros.nodes import qos
from plor_ros.nodes.class_info import vision_msgs
from plor_ros.nodes.messages import image_message, nanoseconds

ZEROS, ONES = np.zeros((2, 2), np.uint8), np.ones((2, 2), np.uint8)


def test_a_replay_scores_as_the_bag_does_offline(ros, paper_model, tmp_path):
    bag, output = tmp_path / "bag", tmp_path / "score.json"
    succeeds("pack", write_folder(tmp_path / "set"), "-o", bag)
    scorer = ros.start("scorer", model="" if vision_msgs else paper_model, output=output)
    ros.diagnostic("scorer", lambda status: status["message"].endswith("segmentation/mask"))
    assert not ros.node.count_subscribers(f"{ros.namespace}/image")
    ros.start("segmenter", model=paper_model)
    player = ros.start("player", source=bag, loop=False, subscribers=2, lockstep=True)
    assert (player.wait(), scorer.wait()) == (0, 0)
    live, offline = json.loads(output.read_text()), figures(paper_model, bag)
    for key in ("frames", "miou", "pixel_accuracy", "class_accuracy", "confusion", "unknown_share"):
        assert live[key] == offline[key]
    assert (live["played"], live["dropped"]) == (4, 0)


def test_a_looping_bag_keeps_its_headers_and_bytes(ros, tmp_path):
    jpegs = [encode_jpeg(scene(seed, 64, 48)[0]) for seed in range(2)]
    frames = [("/front/compressed", 5 * 10**9 + i, jpeg) for i, jpeg in enumerate(jpegs)]
    bag = write_bag(tmp_path / "run.bag", [*frames, ("/rear", 1, ZEROS)])
    ros.start("player", source=bag, topic="/front/compressed", subscribers=2, rate=10)
    ros.diagnostic("player")  # so that its first frame does not come before it is discovered
    raw = ros.listen(Image, "image", qos.stream(True, 1000))
    compressed = ros.listen(CompressedImage, "image/compressed", qos.stream(True, 1000))
    ros.wait_for(lambda: min(len(raw), len(compressed)) >= 4, "two rounds")
    assert [bytes(message.data) for message in compressed[:4]] == jpegs * 2
    assert [nanoseconds(m.header.stamp) for m in raw[:4]] == [5 * 10**9, 5 * 10**9 + 1] * 2
    assert raw[0].header.frame_id == "lens"
    assert np.array_equal(frame_from_message(raw[1]), decode_image(jpegs[1]))


def test_another_player_may_loop_best_effort_under_a_stopped_sim_clock(ros, paper_model, tmp_path):
    (tmp_path / "classes.txt").write_text("stripes\nbars\nchecks")
    output = tmp_path / "score.json"
    camera, truth = (
        ros.node.create_publisher(Image, topic, qos_profile_sensor_data)
        for topic in ("image", "ground_truth")
    )
    ros.start("segmenter", model=paper_model, use_sim_time=True)
    classes = tmp_path / "classes.txt"
    scorer = ros.start(
        "scorer", model=paper_model, classes=classes, output=output, use_sim_time=True
    )
    image, mask = scene(100, 120, 90)
    header = Header()
    header.stamp.sec = 1000

    def play():
        camera.publish(image_message(image, header))
        truth.publish(image_message(mask, header))

    with repeating(0.05, play):
        status = ros.diagnostic("scorer", lambda status: int(status["scored"]) >= 3)
    assert scorer.stop() == 0
    assert json.loads(output.read_text())["miou"] == pytest.approx(float(status["miou"]), abs=1e-4)


def test_drops_latency_and_late_names():
    score = LiveScore()
    for lap in (0, 10):
        score.add_frame(1, lap + 0.0)
        score.add_truth(1, ZEROS)
        score.add_frame(2, lap + 0.1)  # never answered
        score.add_truth(2, ZEROS)
        score.add_mask(1, ONES, lap + 0.02)
        score.add_frame(3, lap + 0.2)
        score.add_mask(3, ONES, lap + 0.24)
        score.add_truth(3, ONES)
    assert "set the parameter classes" in score.as_json()["problem"]
    score.truth_classes, score.model_classes = ("a", "b"), ("b", "a")
    found = score.as_json()
    assert (found["played"], found["dropped"], found["frames"]) == (6, 2, 4)
    assert found["confusion"] == [[8, 0, 0], [8, 0, 0]]
    assert found["latency_ms"] == pytest.approx({"median": 30, "p99": 40, "max": 40})
    score.add_truth(4, ONES + 1)
    score.add_mask(4, ONES, 20.0)
    assert "ids beyond" in score.as_json()["problem"]
