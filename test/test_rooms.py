"""Imports point down the list of rooms, and only nodes/ knows ROS."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import plor_ros

PACKAGE = Path(plor_ros.__file__).parent
# From the top down. A room may import itself and those after it.
ROOMS = [
    "__main__",
    "cli",
    "nodes",
    "evaluation",
    "__init__",
    "categorize",
    "learning",
    "segmenter",
    "io",
    "vision",
    "limits",
    "errors",
]
MODULES = sorted(str(path.relative_to(PACKAGE)) for path in PACKAGE.rglob("*.py"))


def imports_of(module):
    for node in ast.walk(ast.parse((PACKAGE / module).read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module}: imports are absolute"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def room_of(module):
    return Path(module).parts[0].removesuffix(".py")


def test_imports_point_down():
    upward = []
    for module in MODULES:
        above = ROOMS[: ROOMS.index(room_of(module))]
        for name in imports_of(module):
            package, _, inside = name.partition(".")
            room = inside.partition(".")[0]
            room = "segmenter" if room in ("Segmenter", "Result") else room
            if package == "plor_ros" and room in above:
                upward.append(f"{module} imports {name}")
    assert not upward


def test_only_nodes_import_ros():
    ros = ("rclpy", "launch", "launch_ros", "ament_index_python", "cv_bridge")
    assert not [
        f"{module} imports {name}"
        for module in MODULES
        for name in imports_of(module)
        if room_of(module) != "nodes"
        and (
            (top := name.partition(".")[0]) in ros
            or top.endswith(("_msgs", "_srvs", "_interfaces"))
        )
    ]


@pytest.mark.parametrize("module", ["plor_ros", "plor_ros.cli.main", "plor_ros.nodes.main"])
def test_entry_points_load_nothing_heavy(module):
    script = (
        f"import sys, {module}; print(*{{'cv2', 'numba', 'numpy', 'rclpy'}} & set(sys.modules))"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=PACKAGE.parent, text=True)
    assert loaded.split() == []
