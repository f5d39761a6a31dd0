"""Where nodes keep their files."""

import os
from pathlib import Path

from rclpy.node import Node


def store_folder(node: Node, chosen: str = "") -> Path:
    """Return the folder that the user chose, or else the namespace's own under ROS_HOME."""
    default = Path(os.environ.get("ROS_HOME") or "~/.ros", "plor", node.get_namespace().strip("/"))
    return Path(os.path.expanduser(chosen or default))
