import os
import shutil
import subprocess
import sys
from pathlib import Path

import plor_ros
from plor_ros import Segmenter
from plor_ros.learning.teaching.teacher import rehearse_rebuild
from plor_ros.nodes import compiling
from plor_ros.nodes.process import child_environment

WARM_UP = """
import sys
sys.path.remove("")
from numba.core import event
from plor_ros import Segmenter
from plor_ros.nodes.compiling import warm_up
with event.install_recorder("numba:run_pass") as passes:
    warm_up(Segmenter.load(sys.argv[1]))
print(len(passes.buffer))
"""
LATER_FRAMES = """
import gc, sys
from numba.core.dispatcher import Dispatcher
from plor_ros import Segmenter
from plor_ros.learning.teaching.blank import blank_model, sample_picture

def loaded():
    kernels = [each for each in gc.get_objects() if issubclass(type(each), Dispatcher)]
    return {(each.__name__, types) for each in kernels for types in each.signatures}

Segmenter(blank_model()).warm_up()
before, segmenter = loaded(), Segmenter.load(sys.argv[1])
learnt = segmenter.model.settings["width"], segmenter.model.settings["height"]
for size in (learnt, (33, 17), (1920, 1080)):
    frame = sample_picture(size)
    segmenter.segment(frame), segmenter.segment(frame[..., 0])
print(sorted(name for name, _ in loaded() - before))
"""


def test_a_node_compiles_no_kernel_itself_after_any_install(paper_model, tmp_path):
    def passes_in_the_node():
        own = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path / "site")}
        environment = child_environment()
        own["PYTHONPATH"] += os.pathsep + environment["PYTHONPATH"]
        command = [sys.executable, "-c", WARM_UP, paper_model]
        return int(subprocess.check_output(command, env=environment | own, cwd=tmp_path))

    (tmp_path / "numpy.py").write_text("raise SystemExit('the working folder was searched')")
    package, installed = Path(plor_ros.__file__).parent, tmp_path / "site/plor_ros"
    for _ in ("install", "reinstall"):
        shutil.copytree(package, installed, copy_function=shutil.copy, dirs_exist_ok=True)
        assert passes_in_the_node() == 0
    assert list(tmp_path.glob("cache/**/*.nbc"))


def test_no_frame_needs_a_kernel_that_warming_up_left_out(robot_model):
    script = [sys.executable, "-c", LATER_FRAMES, robot_model]
    assert subprocess.check_output(script, env=child_environment(), text=True) == "[]\n"


def test_a_node_compiles_by_itself_if_it_can_start_no_child(paper_model, tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "cache_folder", lambda _: tmp_path)
    monkeypatch.setattr(sys, "executable", "")
    compiling.warm_up(Segmenter.load(paper_model))
    assert not list(tmp_path.iterdir())


def test_the_rehearsal_of_a_rebuild_runs_to_its_end():
    assert rehearse_rebuild()
