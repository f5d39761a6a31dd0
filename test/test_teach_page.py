"""The teaching page in Chromium, with a real trainer behind it."""

import contextlib
import json
import re
import socket
import struct

import cv2
import numpy as np
import pytest
from browser import Browser, fetch
from ros_harness import Ros, new_header, repeating
from sensor_msgs.msg import Image
from std_msgs.msg import UInt8MultiArray
from strokes import FRAME, TRUTH, Statuses, stroke_on
from synthetic import scene

from plor_ros import Segmenter
from plor_ros.errors import InputError
from plor_ros.io.classes import default_colors
from plor_ros.io.labelled import open_labelled
from plor_ros.learning.live.status import Status
from plor_ros.nodes import qos
from plor_ros.nodes.diagnostics import status_message
from plor_ros.nodes.messages import image_message
from plor_ros.nodes.teaching_messages import status_report
from plor_ros.nodes.trainer_link import TrainerLink
from plor_ros.nodes.web.access import Access
from plor_ros.nodes.web.pictures import picture_message
from plor_ros.nodes.web.server import Server

CAMERAS = ["front", "rear"]
NAMES = ["stripes", "<img src=x onerror=alert(1)>", '../"é"']


class Recorder:
    """Stands behind a Server, and notes what gets through."""

    def __init__(self):
        self.calls = []

    async def command(self, name):
        self.calls.append(name)
        return "done"

    async def paint(self, label):
        self.calls.append(label)


@contextlib.contextmanager
def serving(access):
    backend = Recorder()
    access.address = "127.0.0.1"  # whichever rules apply, a test listens only here
    with contextlib.closing(Server(access, 0, backend)) as server:
        yield server.port, backend.calls


def test_other_sites_cannot_drive_the_page(tmp_path):
    with serving(Access("127.0.0.1", tmp_path / "token")) as (port, calls):
        status, page, headers = fetch(port, "/")
        assert status == 200 and "frame-ancestors 'none'" in headers["Content-Security-Policy"]
        assert "//" not in page
        upgrade = {"Upgrade": "websocket", "Connection": "Upgrade"}
        for foreign in [
            {"Origin": "http://site.example"},
            {"Origin": "null"},
            {"Origin": f"http://127.0.0.1:{port + 1}"},
            {"Host": f"site.example:{port}", "Origin": f"http://site.example:{port}"},
            {"Host": "127.0.0.1.site.example"},
        ]:
            assert fetch(port, "/trainer/accept", "", **foreign)[0] == 403
            assert fetch(port, "/socket", **foreign, **upgrade)[0] == 403
            assert fetch(port, "/model.plor", **foreign)[0] == 403
        for path in ("/server.py", "/../teach.py", "/..%2fweb%2fapp.js", "/none.js"):
            assert fetch(port, path)[0] == 404
        assert not calls and not (tmp_path / "token").exists()
        tunnel = {"Host": "localhost:9000", "Origin": "http://localhost:9000"}
        assert fetch(port, "/trainer/accept", "", **tunnel)[:2] == (200, "done")


def test_beyond_loopback_everything_needs_the_token(tmp_path):
    access = Access("0.0.0.0", tmp_path / "token")
    assert access.link(80) == f"http://{socket.gethostname()}:80/?token={access.token}"
    assert Access("robot", tmp_path / "token").token == access.token
    assert (tmp_path / "token").stat().st_mode & 0o077 == 0
    with serving(access) as (port, calls):
        for path in ("/", "/?token=", "/?token=%C3%A9", "/app.js", "/socket", "/model.plor"):
            assert fetch(port, path)[0] == 403
        assert fetch(port, "/trainer/accept", "")[0] == 403 and not calls
        status, _, headers = fetch(port, f"/?token={access.token}")
        assert (status, headers["Location"]) == (303, "/") and "HttpOnly" in headers["Set-Cookie"]
        cookie = headers["Set-Cookie"].partition(";")[0]
        assert (
            fetch(port, "/trainer/accept", "", Cookie=cookie, Origin="http://a.example")[0] == 403
        )
        assert fetch(port, "/trainer/accept", "", Cookie=cookie)[0] == 200


def test_malformed_strokes_and_a_taken_port_are_refused(tmp_path):
    good = {"frame_id": "", "stamp": "5", "class": "a", "width": 3, "points": [[1, 2]]}
    changes = [
        {"stamp": "9" * 30},
        {"frame_id": 5},
        {"frame_id": "\ud800"},
        {"class": None},
        {"class": "a\0b"},
        {"width": 1e300},
        {"points": [[1, None]]},
        {"points": [[1, 2], [3]]},
    ]
    access = Access("127.0.0.1", tmp_path / "token")
    with serving(access) as (port, calls):
        for body in ["", "[]", "[" * 10**5, *(json.dumps(good | each) for each in changes)]:
            assert fetch(port, "/stroke", body)[0] == 400
        assert fetch(port, "/stroke", json.dumps(good))[0] == 200
        assert [label.frame for label in calls] == [("", 5)]
        with pytest.raises(InputError, match=f"port {port}: Address already in use"):
            Server(access, port, Recorder())


def test_a_large_frame_is_sent_small_but_keeps_its_own_coordinates():
    labels = np.full((2160, 3840), 255, np.uint8)
    labels[:, 1920:] = 1
    message = picture_message({}, labels, None, (labels, [(0, 0, 0), (10, 20, 30)]))
    description = json.loads(message[4 : 4 + struct.unpack_from("<I", message)[0]])
    assert (description["width"], description["height"]) == (3840, 2160)
    last = np.frombuffer(message[-description["layers"][-1][1] :], np.uint8)
    layer = cv2.imdecode(last, cv2.IMREAD_UNCHANGED)
    assert layer.shape == (720, 1280, 4) and layer[0, 639, 3] == 0
    assert layer[0, 640].tolist() == [30, 20, 10, 255]


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    """Two cameras, a trainer, teach_node, and a browser on its page."""
    folder = tmp_path_factory.mktemp("page")
    with Browser(folder) as page, Ros() as ros:
        ros.page, ros.folder, ros.statuses = page, folder, Statuses(ros)
        ros.trainer = ros.start("trainer", store=folder / "store", cameras=CAMERAS)
        ros.teach = ros.start("teach", port=0, cameras=CAMERAS)
        ros.frames = {"front": scene(3)[0], "rear": FRAME}
        publishers = {name: ros.publisher(Image, f"{name}/image") for name in CAMERAS}

        def play():
            for name, frame in list(ros.frames.items()):
                publishers[name].publish(image_message(frame, new_header(name)))

        with repeating(0.2, play):
            link = ros.wait_for(lambda: re.search(r"http://\S+:(\d+)/", ros.teach.output))
            ros.port = int(link[1])
            ros.diagnostic("trainer: rear", lambda status: status["message"] == "running")
            page.driver.get(link[0])
            page.wait_for_text("#cameras", "rear")
            page.click("#cameras [value=rear]")
            page.freeze()
            for class_id, name in enumerate(NAMES):
                page.add_class(name)
                page.paint(stroke_on(class_id).points)
            ros.statuses.wait(lambda status: status.strokes == 3 and not status.activity)
            page.wait(lambda: page["#class-list :nth-child(3) small"].text.endswith("%"))
            yield ros
        assert not page.script_errors()


def middle(class_id):
    return stroke_on(class_id).points.mean(axis=0)


def test_painting_teaches_the_chosen_camera_and_names_stay_text(robot):
    page = robot.page
    for class_id, color in enumerate(default_colors(3)):
        for layer in ("strokes", "classes"):
            page.wait_for_pixel(layer, middle(class_id), [*color, 255])
    assert page["#class-list :nth-child(2) span"].text == NAMES[1]
    assert page.run("return document.images.length") == 0
    data = open_labelled(robot.folder / "store")
    (example,) = data
    assert list(data.classes) == NAMES and np.array_equal(example.image, FRAME)
    assert (example.mask == TRUTH).sum() == (example.mask != 255).sum() > 200


def test_erasing_by_touch_on_a_tablet_and_undoing(robot):
    page = robot.page
    page.resize(820, 1100, touch=True)
    page.wait(lambda: page["#picture"].rect["width"] > 700)
    assert page.run("return [document.body.scrollWidth, document.body.scrollHeight]") == [820, 1100]
    page.run("document.getElementById('size').value = 60")
    page.click("#eraser")
    page.paint([middle(0), middle(0) + 1], touch=True)
    page.wait_for_text("#counts", "4 strokes")
    page.wait(lambda: page.pixel("strokes", *middle(0))[3] == 0)
    page.click("#undo")
    page.wait(lambda: page.pixel("strokes", *middle(0))[3] == 255)
    page.resize(1366, 680)


def test_accept_download_roll_back_and_unsure(robot):
    page = robot.page
    version = robot.statuses.wait(lambda s: s.strokes == 3 and not s.activity).version
    page.wait_for_text("#draft", f"version {version}")
    page.click("#accept")
    page.wait_for_text("#accepted", f"version {version}")
    page.click("#download")
    file = robot.folder / f"taught-{version}.plor"
    page.wait(file.exists)
    result = Segmenter.load(file).segment(FRAME)
    accepted = Segmenter.load(robot.folder / "store/accepted.plor")
    assert np.array_equal(result.labels, accepted.segment(FRAME).labels)

    page["body"].send_keys("u")
    assert page["#unsure"].is_displayed()
    least, most = cv2.minMaxLoc(result.confidence)[2:]
    page.wait(lambda: page.pixel("unsure", *least)[3] and not page.pixel("unsure", *most)[3])
    page.click("#rollback")
    page.wait_for_text("#draft", f"version {version - 1}")
    assert page["#accepted"].text == f"version {version}"


def test_during_a_replay_the_page_warns_and_gives_no_model(robot):
    bag = robot.publisher(UInt8MultiArray, "segmentation/model", qos.LATCHED)
    robot.page.wait_for_text("#status", "A replayed bag or a second trainer")
    assert fetch(robot.port, "/model.plor")[1].startswith("a replayed bag")
    robot.node.destroy_publisher(bag)
    robot.page.wait_for_text("#status", "Ready")


def test_a_recorded_status_does_not_hide_the_replay(ros):
    link = TrainerLink(ros.node, 1, lambda: None, lambda: None)
    for status in (Status(version=7, replay="a bag is playing"), Status(version=2)):
        link._hear(status_message("trainer", status_report(status)))
    assert link.status().version == 7


def test_the_page_outlives_its_nodes_and_a_change_of_size(robot):
    page = robot.page
    for node in (robot.teach, robot.trainer):
        node.process.kill()
        node.wait()
    page.wait_for_text("#status", "No connection")
    robot.start("teach", port=robot.port, cameras=CAMERAS)
    page.wait_for_text("#status", "The trainer is not running")
    robot.frames["rear"] = cv2.resize(FRAME, (400, 200))
    robot.start("trainer", store=robot.folder / "store", cameras=CAMERAS)
    robot.diagnostic("trainer: rear", lambda status: status["message"] == "running")
    page.freeze()
    page["body"].send_keys("2")
    page.paint([(390, 190)])
    page.wait_for_text("#counts", "4 strokes, 2 frames")
    assert list(open_labelled(robot.folder / "store"))[1].mask[190, 390] == 1

    robot.frames.clear()
    page["body"].send_keys(" ")
    page.wait_for_text("#notice", "No frames for")
