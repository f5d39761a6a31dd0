"""ros2 launch plor_ros teach.launch.py image:=/camera/image_raw"""

from plor_ros.nodes.launching import describe

ARGUMENTS = {
    "model": ("", "A model to start an empty store from, which runs until another is accepted."),
    "store": ("", "The folder of labels and models. The default is $ROS_HOME/plor/NAMESPACE."),
    "camera_info": ("camera_info", "The calibration's topic, if it does not lie beside the image."),
    "address": ("", "Where the page listens. 0.0.0.0 lets a tablet in, with a token."),
    "port": ("", "The page's port."),
    "drafts": ("false", "true to let every stroke reach the segmenter. Park the robot first."),
}


def actions(launch):
    drafts, port = launch.switch("drafts"), launch.arguments["port"]
    shared = ["model", "store", "image_transport"]
    following = {"follow_trainer": drafts, "follow_accepted": not drafts}
    calibration = [("camera_info", launch.arguments["camera_info"])]
    return [
        launch.node("segmenter", shared, remappings=calibration, fixed=following),
        launch.node("trainer", shared),
        launch.node(
            "teach", ["address", "image_transport"], fixed={"port": int(port)} if port else None
        ),
        *launch.player_and_rviz(),
    ]


def generate_launch_description():
    return describe(ARGUMENTS, actions)
