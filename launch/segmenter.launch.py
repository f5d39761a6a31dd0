"""ros2 launch plor_ros segmenter.launch.py model:=street.plor image:=/camera/image_raw"""

from plor_ros.nodes.launching import describe

ARGUMENTS = {
    "model": ("", "The model file. With none, the segmenter follows segmentation/model."),
    "autostart": ("", "false to wait for a lifecycle manager."),
}


def actions(launch):
    segmenter = launch.node("segmenter", ["model", "image_transport"], ["autostart"])
    return [segmenter, *launch.player_and_rviz()]


def generate_launch_description():
    return describe(ARGUMENTS, actions)
