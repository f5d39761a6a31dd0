"""ros2 launch plor_ros segmenter.launch.py model:=street.plor image:=/camera/image_raw"""

from plor_ros.nodes.launching import describe

ARGUMENTS = {
    "model": ("", "The model file. With none, the segmenter follows segmentation/model."),
    "camera_info": ("camera_info", "The calibration's topic, if it does not lie beside the image."),
    "autostart": ("", "false to wait for a lifecycle manager."),
}


def actions(launch):
    remappings = [("camera_info", launch.arguments["camera_info"])]
    segmenter = launch.node("segmenter", ["model", "image_transport"], ["autostart"], remappings)
    return [segmenter, *launch.player_and_rviz()]


def generate_launch_description():
    return describe(ARGUMENTS, actions)
