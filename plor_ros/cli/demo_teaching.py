"""plor demo --source: the teaching page, on a video, a folder or a webcam."""

import contextlib
import math
import os
import socket
import sys
import time
import webbrowser
import zlib
from pathlib import Path

from plor_ros.errors import InputError
from plor_ros.io.frames import open_frames
from plor_ros.io.store.versions import ACCEPTED_FILE
from plor_ros.nodes.process import NodeProcess, keep_dds_on_this_computer
from plor_ros.nodes.web import DEFAULT_PORT

_SLIDE_RATE = 2.0  # frames a second for image files, which need not be of one scene


def teach(source: str, output: Path, seconds: float | None) -> None:
    """Run until Ctrl-C or for `seconds`. A later run on the same source goes on from its labels."""
    frames = open_frames(source)
    store = store_for(Path(frames.name), output)
    rate = 0.0 if frames.rate or frames.live else _SLIDE_RATE
    port = _free_port(DEFAULT_PORT)
    keep_dds_on_this_computer()
    namespace = f"/plor_demo_{os.getpid()}"  # clear of any robot software that is running
    with (
        NodeProcess("trainer", namespace, {"store": store}) as trainer,
        NodeProcess("teach", namespace, {"port": port}) as page,
        NodeProcess("player", namespace, {"source": source, "rate": rate}) as player,
        contextlib.suppress(KeyboardInterrupt),
    ):
        print("Starting the page (the first run compiles too). Ctrl-C ends it.", file=sys.stderr)
        end = None
        while end is None or time.monotonic() < end:
            time.sleep(0.1)
            for node in (trainer, page, player):
                if node.process.poll() is not None:
                    raise InputError(f"{node.name}_node has stopped: its reason is above")
            if end is None and _is_listening(port):
                end = time.monotonic() + (seconds or math.inf)
                if {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):  # not a terminal's browser
                    webbrowser.open(f"http://127.0.0.1:{port}/")
    print(f"The labels are in {store}")
    if (store / ACCEPTED_FILE).exists():
        print(f"The accepted model is {store / ACCEPTED_FILE}")


def store_for(source: Path, output: Path) -> Path:
    """The checksum keeps apart sources of one name, such as two robots' `images` folders."""
    source = source.resolve()
    return (output / "stores" / f"{source.stem[:50]}-{zlib.crc32(bytes(source)):08x}").resolve()


def _free_port(wanted: int) -> int:
    """Return that port, or any other if it is taken."""
    try:
        probe = socket.create_server(("127.0.0.1", wanted))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return int(probe.getsockname()[1])


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
