"""Compile kernels in a child process, so that the node only loads them. No ROS.

The compiler holds Python's lock, and never gives back the 75 MB that it takes.
"""

import contextlib
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module

from plor_ros.io.model_file import Model
from plor_ros.nodes.process import child_environment, end_with_parent
from plor_ros.segmenter import PIPELINES, Segmenter
from plor_ros.vision.kernel import cache_folder

# Python would put the working folder first on the path, and a robot's may hold anything.
_CHILD = (
    f"import sys; sys.path[:] = filter(None, sys.path); import {__name__} as here; here._run_job()"
)


def warm_up(segmenter: Segmenter) -> None:
    _compile_apart(PIPELINES[segmenter.model.preset], partial(_warm_up, segmenter.model))
    segmenter.warm_up()


def compile_rebuild() -> None:
    """This takes long, and only spare time."""
    _compile_apart("plor_ros.learning.robot.train", _rehearse_rebuild)


def _run_job() -> None:
    end_with_parent()
    pickle.load(sys.stdin.buffer)()


def _warm_up(model: Model) -> None:
    Segmenter(model).warm_up()


def _rehearse_rebuild() -> None:
    from plor_ros.learning.teaching.teacher import rehearse_rebuild  # no segmenter needs it

    os.nice(19)
    rehearse_rebuild()


def _compile_apart(module: str, job: Callable[[], None]) -> None:
    """Run a job once for each state of a module's source. If it fails, the node compiles."""
    folder = cache_folder(import_module(module).__name__)
    if folder is None or (folder / "compiled").exists():
        return
    child = subprocess.run(
        [sys.executable, "-c", _CHILD],
        input=pickle.dumps(job),
        capture_output=True,
        env=child_environment(),
    )
    if child.returncode == 0:
        with contextlib.suppress(OSError):
            (folder / "compiled").touch()
