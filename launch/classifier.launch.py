"""ros2 launch plor_ros classifier.launch.py model:=rooms.plor image:=/camera/image_raw"""

from plor_ros.nodes.launching import describe

ARGUMENTS = {"model": ("", "The model file, from `plor categorize train`.")}


def actions(launch):
    return [launch.node("classifier", ["model", "image_transport"]), *launch.player_and_rviz()]


def generate_launch_description():
    return describe(ARGUMENTS, actions)
