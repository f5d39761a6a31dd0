"""What the nodes decide, without ROS."""

import os
import queue
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

from plor_ros.nodes.dds import PROFILE
from plor_ros.nodes.health import WINDOW, Level, MaskHealth, StreamHealth
from plor_ros.nodes.listeners import Listeners
from plor_ros.nodes.newest import NewestWins


class Clock:
    now = 100.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


def report(health):
    return health.report(2.0, lambda: "a reason")


def feed(health, clock, seconds, drop_every=None):
    """Give it frames at 20 Hz, answered after 4 ms."""
    for number in range(round(20 * seconds)):
        arrival = health.received()
        clock.now += 0.004
        if drop_every and number % drop_every == 0:
            health.dropped()
        else:
            health.answered(arrival)
        clock.now += 0.046


def test_health_gives_rate_latency_and_totals(clock):
    health = StreamHealth(clock)
    feed(health, clock, 10)
    level, _, values = report(health)
    assert level == Level.OK
    assert float(values["rate_hz"]) == pytest.approx(20, abs=0.4)
    assert (values["latency_ms"], values["answered"], values["dropped"]) == ("4.0", 200, 0)


def test_silence_is_a_warning_at_start_and_then_an_error(clock):
    health = StreamHealth(clock)
    assert report(health)[:2] == (Level.WARN, "no frames yet: a reason")
    feed(health, clock, 1)
    clock.now += 5
    assert report(health)[:2] == (Level.ERROR, "no frames for 5 s: a reason")
    assert report(health).values["rate_hz"] == "0.0"


def test_masks_are_stale_only_while_they_are_owed(clock):
    health = MaskHealth(clock)
    health.published(np.zeros((4, 4), np.uint8), stamp=0)
    assert health.report(2.0, 0.5, 0, now=10**12).level == Level.OK
    clock.now += 5
    assert health.report(2.0, 0.5, 0, now=0)[:2] == (Level.ERROR, "stale: no mask for 5 s")
    health.unwanted()
    assert health.report(2.0, 0.5, 0, now=0).level == Level.OK


def test_warnings_pass_but_totals_stay(clock):
    health = StreamHealth(clock)
    health.received()
    health.malformed("too short")
    assert report(health)[:2] == (Level.ERROR, "skipping malformed frames: too short")
    feed(health, clock, 1)
    assert report(health).level == Level.WARN
    feed(health, clock, WINDOW, drop_every=2)
    assert report(health).message == "dropping frames: the camera is faster than the model"
    feed(health, clock, WINDOW)
    level, _, values = report(health)
    assert (level, values["malformed"], values["dropped"]) == (Level.OK, 1, 30)


def test_frames_dropped_in_bursts_are_blamed_on_dds_and_not_on_the_model(clock):
    health = StreamHealth(clock)
    for _ in range(40):
        for gap in (0.094, 0.003, 0.003):
            clock.now += gap
            health.received()
        assert health.burst == 2
        health.dropped()
    message = report(health).message
    assert message.startswith("dropping frames: they come in bursts") and str(PROFILE) in message


@pytest.fixture
def named_thread():
    """Start threads that the kernel knows by a name, as Fast DDS does. Return their numbers."""
    if len(os.sched_getaffinity(0)) < 2:
        pytest.skip("there is only one core")
    end = threading.Event()

    def start(name):
        (thread := threading.Thread(target=end.wait)).start()
        Path(f"/proc/self/task/{thread.native_id}/comm").write_text(name)
        return thread.native_id

    yield start
    end.set()


def test_listeners_move_only_while_frames_keep_going_astray(clock, named_thread):
    cores, listener = os.sched_getaffinity(0), named_thread("dds.shm.7413")
    listeners = Listeners(clock)

    def place_after(*gaps):
        for gap in gaps:
            clock.now += gap
            listeners.note_frame_astray()
        return os.sched_getaffinity(listener)

    assert place_after(0, 0.01, 0.01, 0.01, 5, 5) == cores  # stalls, far apart
    assert place_after(0.2) == {max(cores)}
    assert place_after(0.15, 0.15, 0.15) == {max(cores)}  # what was behind still comes
    later = [place_after(1, 0.2) for _ in cores]
    assert later == [*({core} for core in sorted(cores, reverse=True)[1:]), cores]


def test_other_threads_and_a_listener_that_the_user_placed_stay(clock, named_thread):
    cores = os.sched_getaffinity(0)
    watchdog, placed = named_thread("dds.shm.wdog"), named_thread("dds.shm.7413")
    os.sched_setaffinity(placed, {min(cores)})
    listeners = Listeners(clock)
    for _ in range(len(cores) + 1):
        for gap in (1, 0.2):
            clock.now += gap
            listeners.note_frame_astray()
        assert os.sched_getaffinity(watchdog) == cores
        assert os.sched_getaffinity(placed) == {min(cores)}


def test_only_the_newest_job_runs_and_keys_take_turns():
    worker, done = NewestWins("test"), []
    busy, release, finished = threading.Event(), threading.Event(), threading.Event()
    worker.submit(lambda: (busy.set(), release.wait()), "front")
    busy.wait()
    displaced = [
        worker.submit(lambda job=job: done.append(job), job[0])
        for job in [("rear", 1), ("front", 1), ("front", 2), ("rear", 2)]
    ]
    worker.submit(finished.set, "last")
    release.set()
    assert finished.wait(10)
    worker.close()
    assert displaced == [False, False, True, True]
    assert done == [("rear", 2), ("front", 2)]


def test_keys_run_side_by_side_but_each_in_order():
    worker, release, done = NewestWins("worker", threads=2), threading.Event(), queue.Queue()
    worker.submit(lambda: (done.put("front 1"), release.wait()), key="front")
    assert done.get(timeout=10) == "front 1"
    worker.submit(lambda: done.put("front 2"), key="front")
    worker.submit(lambda: done.put("rear"), key="rear")
    assert done.get(timeout=10) == "rear" and done.empty()
    release.set()
    assert done.get(timeout=10) == "front 2"
    worker.close()


def test_a_worker_that_dies_ends_the_process_with_status_1(tmp_path):
    script = """
import sys
from rclpy.node import Node
from plor_ros.nodes import main, newest, process

class Doomed(Node):
    def __init__(self):
        super().__init__("doomed")
        newest.NewestWins("worker").submit(lambda: 1 / 0)

process.keep_dds_on_this_computer()
main.NODES["doomed"] = "__main__:Doomed"
sys.exit(main.run("doomed"))
"""
    command = [sys.executable, "-c", f"import os; os.environ['ROS_HOME'] = r'{tmp_path}'{script}"]
    ended = subprocess.run(
        command, cwd=Path(__file__).parent.parent, capture_output=True, text=True, timeout=60
    )
    assert ended.returncode == 1 and "ZeroDivisionError" in ended.stderr
