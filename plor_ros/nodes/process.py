"""Run a node as a child process, where there is no `ros2 launch`. Imports no ROS."""

import ctypes
import json
import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from typing import IO, Any

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl
_PATIENCE = 10.0  # seconds


def keep_dds_on_this_computer() -> None:
    """Make this process and its children discover no other computer. Call it before rclpy.init."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.pop("ROS_STATIC_PEERS", None)
    os.environ.pop("ROS_DISCOVERY_SERVER", None)
    if os.environ.get("ROS_DISTRO") == "humble":  # later releases warn of this setting
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


def child_environment() -> dict[str, str]:
    """Return an environment in which another Python finds the modules that this one does."""
    return {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


def end_with_parent(by: signal.Signals = signal.SIGTERM) -> None:
    """Have this process stopped when the thread that started it ends."""
    _prctl(_PR_SET_PDEATHSIG, int(by))


class NodeProcess:
    """One of `main.NODES`. It stops when its `with` block ends, or the thread that started it."""

    def __init__(
        self,
        name: str,
        namespace: str,
        parameters: Mapping[str, Any],
        remappings: Mapping[str, str] | None = None,
        output: IO[str] | None = None,
    ) -> None:
        self.name = name
        command = [sys.executable, "-m", "plor_ros.nodes", name, "--ros-args"]
        for old, new in {"__ns": namespace, **(remappings or {})}.items():
            command += ["-r", f"{old}:={new}"]
        for key, value in parameters.items():  # ROS reads values as YAML, of which JSON is a part
            command += ["-p", f"{key}:={json.dumps(value, ensure_ascii=False, default=str)}"]
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=child_environment(),
            start_new_session=True,  # the parent alone hears Ctrl-C, and then stops its nodes
            preexec_fn=end_with_parent,
        )

    def stop(self) -> int:
        """Send Ctrl-C, and return the exit status."""
        self.process.send_signal(signal.SIGINT)
        try:
            return self.process.wait(_PATIENCE)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()

    def __enter__(self) -> "NodeProcess":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
