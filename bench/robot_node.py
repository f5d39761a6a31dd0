"""What segmenter_node costs a robot, with the camera's DDS as it comes and with our profile."""

import contextlib
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np

from bench.figures import figure
from bench.inputs import OUTPUT, ROOT, Unavailable, cnn_peer, labelled, real_frames, trained_model
from bench.node import RATE, Camera, camera_of, cpu_seconds, quiet_node, resident_megabytes
from plor_ros import Segmenter
from plor_ros.io.model_file import save_model
from plor_ros.learning.teaching.teacher import Teacher
from plor_ros.nodes.dds import PROFILE, profile_variable
from plor_ros.nodes.process import keep_dds_on_this_computer
from plor_ros.vision.allocator import keep_freed_memory

SECONDS = 10
_LATENCY_ROUNDS = 4


class Run(NamedTuple):
    answered: float  # percent
    rate: float  # frames a second that each camera managed to send
    latencies: list[float]  # ms
    load: float  # percent of a core


def run() -> None:
    if find_spec("rclpy") is None:
        raise Unavailable("rclpy is not installed")
    cnn_peer()
    measure(trained_model("robot", "camvid/train"))
    command = [sys.executable, "-m", "plor_ros", "--help"]
    times = []
    for _ in range(9):
        start = time.perf_counter()
        subprocess.run(command, cwd=ROOT, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    figure("plor --help", float(np.median(times)), "s", at_most=0.3, aim=0.1)


def measure(model: Path) -> None:
    keep_dds_on_this_computer()
    taught = corrected(model)
    tuned = {profile_variable(): str(PROFILE)}
    for title, environment in [("the camera's DDS untuned", {}), ("with our profile", tuned)]:
        print(f"-- {title}", flush=True)
        with patch.dict(os.environ, environment):  # a process reads its profile only once
            context = multiprocessing.get_context("spawn")
            child = context.Process(target=_measure, args=[model, taught])
            child.start()
        child.join()
        if child.exitcode:
            raise RuntimeError("the camera's process failed")


def _measure(model: Path, taught: Path) -> None:
    keep_freed_memory()
    measure_one_camera(model)
    measure_latency(model)
    measure_taught(taught)
    measure_answers(model, (1920, 1080), [""])
    measure_answers(model, (640, 480), ["a", "b", "c", "d"])


def measure_one_camera(model: Path) -> None:
    frames = real_frames("camvid/test", (640, 480), 60)
    with (
        camera_of(frames) as camera,
        quiet_node("segmenter", camera.namespace, model=model) as node,
    ):
        pid = node.process.pid
        ours = stream(camera, pid)
        figure("640x480 at 30 Hz: share of a core", ours.load, "%", at_most=25, aim=15)
        figure("    resident memory", resident_megabytes(pid), "MB", at_most=300, aim=200)
        figure("    answered", ours.answered, "%")
        camera.unsubscribe()
        _play(camera, pid, 3)
        figure("idle: share of a core", _play(camera, pid, 5).load, "%", at_most=3, aim=1)
    with (
        tempfile.TemporaryDirectory() as empty,
        patch.dict(os.environ, NUMBA_CACHE_DIR=empty),
        camera_of(frames) as camera,
        quiet_node("segmenter", camera.namespace, model=model) as node,
    ):
        stream(camera, node.process.pid)
        memory = resident_megabytes(node.process.pid)
        figure("resident memory on the first start ever", memory, "MB", at_most=300, aim=200)


def measure_latency(model: Path) -> None:
    """The two take turns, so that both meet the computer's slow spells."""
    frames = real_frames("camvid/test", (640, 480), 60)
    ours, theirs = [], []
    for _ in range(_LATENCY_ROUNDS):
        with (
            camera_of(frames) as camera,
            quiet_node("segmenter", camera.namespace, model=model) as node,
        ):
            ours.append(stream(camera, node.process.pid))
        with camera_of(frames) as camera, _peer(camera) as pid:
            theirs.append(stream(camera, pid))
    slowest = []
    for name, runs in [("ours", ours), ("the CNN", theirs)]:
        median, high = np.percentile(np.concatenate([run.latencies for run in runs]), [50, 99])
        figure(f"publish to mask, {name}: median", median, "ms")
        figure("    99th percentile", high, "ms")
        figure("    share of a core", float(np.mean([run.load for run in runs])), "%")
        figure("    answered", float(np.mean([run.answered for run in runs])), "%")
        slowest.append(high)
    figure("the CNN's 99th percentile over ours", slowest[1] / slowest[0], "x", at_least=2, aim=4)


def corrected(model: Path) -> Path:
    """Return the path of the model after it has been taught a frame."""
    _, image, mask = next(iter(labelled("camvid/val")))
    teacher = Teacher(start := Segmenter.load(model).model)
    teacher.show(0, image, mask)
    save_model(teacher.refit(start.classes), OUTPUT / "taught.plor")
    return OUTPUT / "taught.plor"


def measure_taught(model: Path) -> None:
    with (
        camera_of(real_frames("camvid/test", (640, 480), 60)) as camera,
        quiet_node("segmenter", camera.namespace, model=model) as node,
    ):
        load = stream(camera, node.process.pid).load
    figure("share of a core with the model taught as well", load, "%", at_most=25, aim=15)


def measure_answers(model: Path, size: tuple[int, int], names: list[str]) -> None:
    frames = real_frames("camvid/test", size, 12)
    with (
        camera_of(frames, names) as camera,
        quiet_node("segmenter", camera.namespace, model=model, cameras=names) as node,
    ):
        result = stream(camera, node.process.pid, len(names))
    title = f"{len(names)} x {size[0]}x{size[1]} at 30 Hz: answered"
    figure(title, result.answered, "%", at_least=99, aim=100)
    figure("    the rate that each camera kept", result.rate, "Hz")
    figure("    median latency", float(np.median(result.latencies)), "ms")
    figure("    share of a core", result.load, "%")


def stream(camera: Camera, pid: int, cameras: int = 1) -> Run:
    camera.play(until=lambda: len({number % cameras for number in camera.answers}) == cameras)
    _play(camera, pid, 1, cameras)
    return _play(camera, pid, SECONDS, cameras)


def _play(camera: Camera, pid: int, seconds: int, cameras: int = 1) -> Run:
    first, count = len(camera.sent), seconds * RATE * cameras
    start, cpu = time.perf_counter(), cpu_seconds(pid)
    camera.play(until=lambda: len(camera.sent) == first + count)
    elapsed, cpu = time.perf_counter() - start, cpu_seconds(pid) - cpu
    camera.listen(0.3)
    latencies = [1000 * answer[0] for number, answer in camera.answers.items() if number >= first]
    return Run(
        100 * len(latencies) / count, seconds * RATE / elapsed, latencies, 100 * cpu / elapsed
    )


@contextlib.contextmanager
def _peer(camera: Camera) -> Iterator[int]:
    command = ["-m", "bench.peer_node", "--ros-args", "-r", f"__ns:={camera.namespace}"]
    with subprocess.Popen([sys.executable, *command], cwd=ROOT, stderr=subprocess.DEVNULL) as peer:
        try:
            yield peer.pid
        finally:
            peer.terminate()
