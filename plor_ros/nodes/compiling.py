"""Compile kernels in a child process, so that the node only loads them. No ROS.

The compiler holds Python's lock, and never gives back the 75 MB that it takes.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

from plor_ros.io.model_file import Model
from plor_ros.nodes.process import child_environment, end_with_parent
from plor_ros.segmenter import PIPELINES, Segmenter
from plor_ros.vision.kernel import cache_folder

# Python would put the working folder first on the path, and a robot's may hold anything.
_CHILD = (
    f"import sys; sys.path[:] = filter(None, sys.path); import {__name__} as here; here._run_job()"
)


def warm_up(segmenter: Segmenter) -> None:
    model = segmenter.model
    _compile_apart(model.preset, PIPELINES[model.preset], partial(_warm_up, model))
    segmenter.warm_up()


def compile_rebuild() -> None:
    """This takes long, at a rebuild's low priority."""
    _compile_apart("rebuild", "plor_ros.learning.robot.train", _rehearse_rebuild)


def _run_job() -> None:
    end_with_parent(signal.SIGKILL)  # a node that is stopping passes on that it ignores SIGTERM
    parent, job = pickle.load(sys.stdin.buffer)
    if os.getppid() != parent:
        sys.exit("the node has ended already")
    job()


def _warm_up(model: Model) -> None:
    from plor_ros.learning.teaching.blank import blank_model

    # This runs once for a preset, and a later model may need kernels that this one does not.
    Segmenter(blank_model() if model.preset == "robot" else model).warm_up()


def _rehearse_rebuild() -> None:
    from plor_ros.learning.live.lessons import REBUILD_NICENESS  # no segmenter needs these
    from plor_ros.learning.teaching.teacher import rehearse_rebuild

    os.nice(REBUILD_NICENESS)
    rehearse_rebuild()


def _compile_apart(name: str, module: str, job: Callable[[], object]) -> None:
    """Run a job once for each state of a module's source. If it fails, the node compiles."""
    # numba compiles anew when a file's time changes, as a reinstall or a checkout makes it.
    installed = max(path.stat().st_mtime_ns for path in Path(__file__).parents[1].rglob("*.py"))
    folder = cache_folder(import_module(module).__name__)
    if folder is None or (done := folder / f"{name}-{installed}.compiled").exists():
        return
    with contextlib.suppress(OSError, subprocess.CalledProcessError):
        subprocess.run(
            [sys.executable, "-c", _CHILD],
            input=pickle.dumps((os.getpid(), job)),
            capture_output=True,
            check=True,
            env=child_environment(),
        )
        done.touch()
