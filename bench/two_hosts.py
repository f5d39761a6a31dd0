"""A trainer here, segmenters on another host, and a link between them that is cut and restored.

The hosts are network namespaces. `live_teaching` runs this in the first, and it makes the second.
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.classroom import Classroom, classroom
from bench.figures import figure
from plor_ros.io.store.versions import ACCEPTED_FILE, checksum

CUTS = 3, 30  # seconds; after 20, DDS takes the other host for dead
_PATIENCE = 60.0  # seconds


def main() -> None:
    own = [f"/proc/{pid}/ns/{kind}" for kind in ("net", "mnt") for pid in ("self", os.getppid())]
    if len(set(map(os.readlink, own))) < len(own):  # or it would change this computer's network
        sys.exit("run this under `unshare --net --mount`")
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "SUBNET"
    os.environ.pop("ROS_LOCALHOST_ONLY", None)
    frame = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8)
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        on_robot = cleanup.enter_context(_second_host())
        room = cleanup.enter_context(classroom(frame))
        room.start("trainer", store=folder / "store")
        logs = [folder / "drafts.log", folder / "accepted.log"]
        for log, accepted in zip(logs, ("false", "true"), strict=True):
            command = [*on_robot, sys.executable, "-m", "plor_ros.nodes", "segmenter", "--ros-args"]
            command += ["-r", f"__ns:={room.namespace}", "-r", f"__node:={log.stem}"]
            command += ["-r", "image:=other", "-p", f"store:={folder / 'robot'}"]
            command += ["-p", f"follow_accepted:={accepted}"]
            output = cleanup.enter_context(log.open("w"))
            cleanup.enter_context(_running(command, stdout=output, stderr=output))
        room.play(lambda: room.connected() and not room.status.activity)
        room.pause(0.2)
        room.call("capture")

        def arrived() -> bool:
            newest = f"checksum {checksum((folder / 'store' / ACCEPTED_FILE).read_bytes()):08x}"
            return all(newest in log.read_text() for log in logs)

        _teach(room, frame, 0)
        if not room.play(arrived, _PATIENCE):
            raise RuntimeError("no model arrived:\n" + "".join(map(Path.read_text, logs)))
        for number, seconds in enumerate(CUTS, 1):
            _shell("ip link set laptop down")
            _teach(room, frame, 2 * number)
            _teach(room, frame, 2 * number + 1)
            time.sleep(seconds)
            if arrived():
                raise RuntimeError("the model came by another way than the link")
            _shell("ip link set laptop up")
            start = time.perf_counter()
            while not arrived() and time.perf_counter() - start < _PATIENCE:
                time.sleep(0.05)
            title = f"two hosts, link cut for {seconds} s: newest model"
            figure(f"{title} arrives", arrived(), at_least=1)
            figure("    after the link is back", time.perf_counter() - start, "s")
            if not arrived():
                print(*map(Path.read_text, logs), sep="\n")


def _teach(room: Classroom, frame: np.ndarray, lesson: int) -> None:
    """Make a new draft, and accept it."""
    for side, name in enumerate(("left", "right")):
        pixels = np.zeros(frame.shape[:2], bool)
        pixels[10 * lesson : 10 * lesson + 5, 20 + 100 * side : 40 + 100 * side] = True
        version = room.status.version
        room.paint(name, pixels)
        if version or side:
            room.play(lambda version=version: room.status.version != version)
        else:  # one class alone gives no model
            room.play(lambda: room.status.advice)
    room.call("accept")


@contextlib.contextmanager
def _second_host() -> Iterator[list[str]]:
    """Yield what a command begins with to run there. Each host has shared memory of its own."""
    prepare = "ip link set lo up && mount -t tmpfs tmpfs /dev/shm"
    _shell(prepare)
    command = ["unshare", "--net", "--mount", "sh", "-c", f"{prepare} && echo && exec sleep 3600"]
    with _running(command, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        enter = f"nsenter --target {holder.pid} --net --mount --wd"
        _shell(f"ip link add laptop type veth peer name robot netns {holder.pid}")
        _shell("ip address add 192.0.2.1/24 dev laptop && ip link set laptop up")
        _shell(f"{enter} sh -c 'ip address add 192.0.2.2/24 dev robot && ip link set robot up'")
        time.sleep(1.5)  # DDS ignores an interface that has no carrier yet
        yield enter.split()


@contextlib.contextmanager
def _running(command: list[str], **options: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def _shell(command: str) -> None:
    subprocess.run(command, shell=True, check=True)


if __name__ == "__main__":
    main()
