"""ros2 launch plor_ros replay.launch.py model:=street.plor bag:=run1 output:=score.json"""

from launch.actions import Shutdown

from plor_ros.nodes.launching import describe

ARGUMENTS = {
    "model": ("", "The model file."),
    "bag": ("", "The bag to play. With none, score whatever plays, such as `ros2 bag play`."),
    "topic": ("", "The bag's camera topic, if it has several."),
    "truth_topic": ("", "The bag's masks of class ids, if they are not on /ground_truth."),
    "classes": ("", "A classes.txt that names the truth's ids, if the bag does not."),
    "rate": ("", "Frames a second. 0 is the pace of the recording."),
    "loop": ("false", "true to play until Ctrl-C."),
    "lockstep": ("", "true to hold each frame back until the one before has its mask."),
    "output": ("", "A .json file for the figures."),
    "respawn": ("false", "Restart the segmenter if it dies, rather than end the replay."),
}


def end_on_failure(event, context):
    return Shutdown(reason="a node failed") if event.returncode else None


def actions(launch):
    source = launch.arguments["bag"] or launch.arguments["source"]
    if source and not launch.arguments["namespace"]:  # or a live Nav2 would steer by the recording
        launch.arguments = {**launch.arguments, "namespace": "replay"}
    on_exit = None if launch.switch("respawn") else end_on_failure
    scored = ["model", "classes", "output", "image_transport"]
    nodes = [
        launch.node("segmenter", ["model", "image_transport"], on_exit=on_exit),
        launch.node("scorer", scored, respawn=False, on_exit=Shutdown(reason="the replay is over")),
    ]
    if source:
        fixed = {"source": source, "subscribers": 2}  # the segmenter and the scorer
        if launch.arguments["rate"]:
            fixed["rate"] = float(launch.arguments["rate"])
        texts, switches = ["topic", "truth_topic"], ["loop", "lockstep"]
        options = {"respawn": False, "on_exit": end_on_failure}
        nodes.append(launch.node("player", texts, switches, fixed=fixed, **options))
    return [*nodes, *launch.rviz()]


def generate_launch_description():
    return describe(ARGUMENTS, actions)
