"""Seeded malformed input. PLOR_MALFORMED=10000 runs the full count of each kind."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import mutations
import pytest
from geometry_msgs.msg import Point
from on_disk import succeeds
from places import write_places
from ros_harness import new_header, repeating
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import UInt8MultiArray
from std_srvs.srv import Trigger
from synthetic import CLASSES, scene, scenes
from visualization_msgs.msg import ImageMarker

from plor_ros.io.model_file import load_model, save_model
from plor_ros.learning.teaching.teacher import Teacher
from plor_ros.learning.training import TrainingOptions, train
from plor_ros.nodes import qos
from plor_ros.nodes.messages import byte_field, image_message

COUNT = int(os.environ.get("PLOR_MALFORMED", 150))
HERE = Path(__file__).parent


def python(*arguments):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, [HERE, HERE.parent]))}
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, errors="replace"
    )


@pytest.fixture(scope="module")
def models(robot_model, paper_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kinds")
    teacher = Teacher(load_model(robot_model, lambda model: model))
    image, mask = scene(50)
    teacher.show(0, image, mask + 1)
    save_model(teacher.refit([*CLASSES, "new"]), folder / "taught.plor")
    save_model(train(scenes(2), TrainingOptions("paper-hkm")), folder / "hkm.plor")
    places = write_places(tmp_path_factory.mktemp("places"), range(3))
    for features, classifier, words in [("dense", "linear", 512), ("harris-affine", "cubic", 20)]:
        options = ["--features", features, "--classifier", classifier, "--words", words]
        succeeds("categorize", "train", places, "-o", folder / f"{features}.plor", *options)
    return [robot_model, paper_model, *sorted(folder.iterdir())]


def test_guard_pages_catch_a_stray_read():
    script = (
        "import guard_pages, numpy as np; guard_pages.guard_new_arrays()\n"
        "for _ in range(64): np.lib.stride_tricks.as_strided(np.ones(1000), [1000 + {}]).sum()\n"
        "import os; os._exit(0)"
    )
    assert [python("-c", script.format(n)).returncode for n in (0, 2)] == [0, -signal.SIGSEGV]


@pytest.mark.parametrize("kind", ["messages", "model_files", "label_files"])
def test_damaged_input_gives_a_sound_result_or_one_line(kind, models, tmp_path):
    done = python(HERE / "campaigns.py", kind, COUNT, tmp_path, *models)
    assert done.returncode == 0, done.stderr[-3000:]
    print(kind, done.stdout)
    assert set(json.loads(done.stdout)) == {"accepted", "refused"}


def test_nodes_outlive_malformed_messages(ros, robot_model):
    rng = random.Random(0)
    frame, model = scene(0)[0], load_model(robot_model, lambda model: model)
    mount = {"drivable": [CLASSES[0]], "camera_height": 0.3}
    ros.start(
        "segmenter",
        {"segmentation/model": "damaged"},
        model=robot_model,
        follow_trainer=True,
        **mount,
    )
    ros.start("trainer", model=robot_model, brush_class=CLASSES[0])
    masks = ros.listen(Image, "segmentation/mask")
    ros.listen(PointCloud2, "segmentation/obstacles")

    def number():
        return float(rng.choice([*mutations.NUMBERS, *[rng.uniform(-50, 400)] * 60]))

    def point():
        return Point(x=number(), y=number())

    def marker():
        kinds = {"type": rng.randrange(-1, 6), "action": rng.choice([0, 0, 0, 1, 9])}
        points = [point() for _ in range(rng.choice([0, 1, 2, 5]))]
        name = rng.choice([*mutations.TEXTS, *CLASSES])
        return ImageMarker(ns=name, scale=number(), position=point(), points=points, **kinds)

    def calibration():
        size = rng.choice([(240, 180), rng.choices(mutations.WHOLE_NUMBERS, k=2)])
        info = CameraInfo(width=size[0], height=size[1], k=[number() for _ in range(9)])
        info.distortion_model = rng.choice(["", "plumb_bob", "equidistant", "rational_polynomial"])
        info.d = [number() for _ in range(rng.choice([0, 1, 4, 5, 8]))]
        return info

    def image():
        return Image(header=new_header(), **mutations.odd_image_fields(rng))

    camera = ros.publisher(Image, "image")
    senders = [
        *[(camera, image)] * 20,
        *[(ros.publisher(ImageMarker, "teach/strokes", qos.LABELS), marker)] * 8,
        *[(ros.publisher(Image, "teach/mask"), lambda: Image(**mutations.odd_image_fields(rng)))]
        * 4,
        *[(ros.publisher(CameraInfo, "camera_info"), calibration)] * 4,
        *[(camera, lambda: image_message(frame, new_header()))] * 2,
        (ros.publisher(Point, "teach/click"), point),
        (
            ros.publisher(UInt8MultiArray, "damaged", qos.LATCHED),
            lambda: UInt8MultiArray(data=byte_field(mutations.damaged_model(model, rng))),
        ),
    ]
    ros.answer(camera, image_message(frame, new_header()), masks)
    ros.wait_for(lambda: ros.call(Trigger, "trainer/capture").success, interval=0.1)
    for _ in range(COUNT):
        publisher, make = rng.choice(senders)
        publisher.publish(make())
        masks.clear()
        time.sleep(0.005)
    with repeating(0.05, lambda: camera.publish(image())):  # a busy node drops most of a burst
        ros.diagnostic("segmenter: camera", lambda status: int(status["malformed"]) > COUNT / 20)
    assert ros.answer(camera, image_message(frame, new_header()), masks)
    assert int(ros.diagnostic("trainer", lambda status: status["refused"] != "0")["refused"])
