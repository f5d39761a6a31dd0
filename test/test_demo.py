import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
from browser import fetch

from plor_ros.cli import example
from plor_ros.cli.demo_teaching import store_for
from plor_ros.cli.main import main
from plor_ros.limits import UNKNOWN


def test_every_class_has_strokes_and_no_frame_is_a_photograph():
    photos = example.stroked_photos()
    ids = np.unique(np.concatenate([photo.mask.ravel() for photo in photos]))
    assert ids.tolist() == [*range(len(example.CLASSES)), UNKNOWN]
    for photo in photos:
        trained_on = cv2.resize(photo.image, example.FRAME_SIZE)
        views = list(example.camera_views(photo.image))
        assert min(cv2.absdiff(view, trained_on).mean() for view in views) > 5
        assert len({view.tobytes() for view in views}) == example.FRAMES_PER_PHOTO


def test_the_demo_prints_its_figures_saves_pictures_and_ends(tmp_path):
    root = str(Path(__file__).parent.parent)
    ended = subprocess.run(
        [sys.executable, "-m", "plor_ros", "demo", "--seconds", "2", "--preset", "paper"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": os.pathsep.join([root, *sys.path]), "ROS_HOME": tmp_path},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert ended.returncode == 0 and "Traceback" not in ended.stderr, ended.stderr
    assert re.search(r"Rate: \d+\.\d masks.*\nLatency.* \d+\.\d ms median", ended.stdout)
    assert cv2.imread(str(tmp_path / "demo_output/overlay1.jpg")).shape == (480, 640, 3)
    assert (tmp_path / "demo_output/demo.jpg").is_file()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--source", "none.mp4"], "none.mp4: No such"), (["--seconds", "nan"], "--seconds must")],
)
def test_bad_input_is_refused_before_anything_is_written(
    arguments, cause, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", *arguments]) == 2
    assert cause in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_a_source_opens_the_teaching_page_until_ctrl_c(tmp_path):
    cv2.imwrite(str(tmp_path / "yard.png"), np.zeros((48, 64, 3), np.uint8))
    root = str(Path(__file__).parent.parent)
    with subprocess.Popen(
        [sys.executable, "-m", "plor_ros", "demo", "--source", "yard.png", "--seconds", "120"],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": os.pathsep.join([root, *sys.path]), "ROS_HOME": tmp_path}
        | {"BROWSER": "true"},
        stdout=subprocess.PIPE,
        text=True,
    ) as demo:
        try:
            port = int(
                re.fullmatch(r"Teach at http://127.0.0.1:(\d+)/\n", demo.stdout.readline())[1]
            )
            while (
                demo.poll() is None and (answer := fetch(port, "/trainer/capture", "")[1]) != "held"
            ):
                time.sleep(0.1)
        finally:
            demo.send_signal(signal.SIGINT)
        printed = demo.stdout.read()
    (store,) = tmp_path.glob("demo_output/stores/yard-*")
    assert f"The labels are in {store}\n" in printed
    assert (answer, demo.returncode) == ("held", 0)


def test_only_the_same_source_shares_a_store(tmp_path):
    sources = ["front/images", "rear/images", "drive.mp4", "drive.bag", "rear/../drive.mp4"]
    stores = [store_for(tmp_path / source, tmp_path) for source in sources]
    assert len(set(stores)) == 4 and stores[2] == stores[4]
