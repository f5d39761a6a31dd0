"""Every node's entry point and main loop.

Whatever ends any thread of a node ends its process: InputError with one line and status 2,
`sys.exit()` with status 0, and any other exception with a traceback and status 1. So a node never
falls silent. A node stops its own threads in `destroy_node`.
"""

import contextlib
import os
import queue
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from plor_ros.errors import InputError
from plor_ros.nodes.dds import default_profile
from plor_ros.vision.allocator import keep_freed_memory

NODES = {
    "segmenter": "plor_ros.nodes.segmenter:SegmenterNode",
    "trainer": "plor_ros.nodes.trainer:TrainerNode",
    "teach": "plor_ros.nodes.teach:TeachNode",
    "classifier": "plor_ros.nodes.classifier:ClassifierNode",
    "player": "plor_ros.nodes.player:PlayerNode",
    "scorer": "plor_ros.nodes.scorer:ScorerNode",
}

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_PATIENCE = 4.0  # seconds for a node to close; `ros2 launch` escalates after five


def run(name: str) -> int:
    """Run one of NODES until it ends or a signal stops it, and return the exit status."""
    # The main thread only waits here, so that no signal lands inside rclpy or the compiler.
    endings: queue.SimpleQueue[BaseException | None] = queue.SimpleQueue()
    for number in _STOP_SIGNALS:
        signal.signal(number, lambda *_: endings.put(None))
    threading.excepthook = lambda failure: endings.put(failure.exc_value)
    loop = _Loop(NODES[name])
    with default_profile():
        loop.start()
        status = _report(name, endings.get())
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        loop.stop()
        loop.join(_PATIENCE)
    if loop.is_alive():  # still compiling kernels, which cannot be interrupted
        sys.stdout.flush()
        os._exit(status)
    return status


def require_ros() -> None:
    if find_spec("rclpy") is None:
        raise InputError(
            "ROS 2 is needed: source its setup.bash, or run `pip install '.[ros]'` in plor_ros"
        )


class _Loop(threading.Thread):
    def __init__(self, node_class: str) -> None:
        super().__init__(name="executor", daemon=True)
        self._node_class = node_class
        self._stopping = False
        self._wake: Callable[[], object] = lambda: None

    def run(self) -> None:
        require_ros()
        keep_freed_memory()
        # A node takes only the cores that its parameters give it.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        import cv2
        import rclpy
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.signals import SignalHandlerOptions

        cv2.setNumThreads(1)
        module, _, class_name = self._node_class.partition(":")
        node_class = getattr(import_module(module), class_name)
        if self._stopping:
            return
        with contextlib.ExitStack() as cleanup:
            try:
                rclpy.init(args=_ros_arguments(), signal_handler_options=SignalHandlerOptions.NO)
            except RuntimeError as error:
                raise InputError(f"ROS did not start: {str(error).splitlines()[0]}") from error
            cleanup.callback(rclpy.try_shutdown)
            node = node_class()
            cleanup.callback(node.destroy_node)
            executor = SingleThreadedExecutor()
            cleanup.callback(executor.shutdown, 0)  # its finaliser complains if left to the end
            executor.add_node(node)
            self._wake = partial(executor.create_task, lambda: None)  # makes spin_once return
            cleanup.callback(setattr, self, "_wake", lambda: None)
            while not self._stopping:
                executor.spin_once()

    def stop(self) -> None:
        self._stopping = True
        self._wake()


def _ros_arguments() -> list[str]:
    """ROS refuses to start where it cannot write a log file, so there it gets none."""
    home = os.environ.get("ROS_HOME") or "~/.ros"
    logs = os.environ.get("ROS_LOG_DIR") or f"{home}/log"
    if os.environ.get("HOME") or not logs.startswith("~"):
        folder = Path(os.path.expanduser(logs))
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return sys.argv
    return [*sys.argv, "--ros-args", "--disable-external-lib-logs"]


def _report(name: str, ending: BaseException | None) -> int:
    if ending is None:
        return 0
    if isinstance(ending, SystemExit):
        return int(ending.code or 0)
    if isinstance(ending, InputError):
        print(f"{name}_node: {ending}", file=sys.stderr)
        return 2
    traceback.print_exception(ending)
    return 1


segmenter = partial(run, "segmenter")
trainer = partial(run, "trainer")
teach = partial(run, "teach")
classifier = partial(run, "classifier")
player = partial(run, "player")
scorer = partial(run, "scorer")
