"""The arguments and actions that the files in launch/ share."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription

# Each launch argument's default and description. An empty one leaves the parameter file's value.
COMMON_ARGUMENTS = {
    "namespace": ("", "The namespace of the nodes and of their topics."),
    "image": ("image", "The camera's topic, without /compressed."),
    "image_transport": ("", "raw or compressed."),
    "source": ("", "A folder, video, bag or webcam to play as the camera."),
    "params_file": ("", "A parameter file like config/plor.yaml."),
    "use_sim_time": ("", "true to follow /clock."),
    "rviz": ("false", "true to open RViz."),
    "respawn": ("true", "Restart a node that dies."),
}

_RESPAWN_DELAY = 2.0  # seconds
_SWITCHES = {"true": True, "1": True, "false": False, "0": False}


class Launch:
    """Makes the actions of one launch from its arguments."""

    def __init__(self, context: LaunchContext) -> None:
        self.arguments: Mapping[str, str] = context.launch_configurations

    def switch(self, name: str) -> bool:
        if self.arguments[name].lower() not in _SWITCHES:
            raise ValueError(f"{name} must be true or false, not {self.arguments[name]!r}")
        return _SWITCHES[self.arguments[name].lower()]

    def node(
        self,
        name: str,
        texts: Sequence[str] = (),
        switches: Sequence[str] = (),
        remappings: Sequence[tuple[str, str]] = (),
        fixed: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Node:
        """Return one of our nodes. The named arguments, where given, become its parameters."""
        given = self.arguments
        values: dict[str, str | bool] = {key: given[key] for key in texts if given[key]}
        values |= {key: self.switch(key) for key in (*switches, "use_sim_time") if given[key]}
        values |= fixed or {}
        files = [Path(given["params_file"]).expanduser()] if given["params_file"] else []
        if files and not files[0].is_file():  # launch_ros would go on without it
            raise ValueError(f"{files[0]}: no such parameter file")
        return Node(
            package="plor_ros",
            executable=f"{name}_node",
            namespace=given["namespace"] or None,
            parameters=[*files, values] if values else files,
            remappings=[("image", given["image"]), *remappings],
            output="screen",
            **{"respawn": self.switch("respawn"), "respawn_delay": _RESPAWN_DELAY, **options},
        )

    def player_and_rviz(self) -> list[Node]:
        """Return those of the two that the arguments ask for."""
        nodes = []
        if self.arguments["source"]:
            # A webcam may come back; a file that has ended should stay so.
            webcam = self.arguments["source"].startswith("/dev/") and self.switch("respawn")
            nodes.append(self.node("player", ["source"], respawn=webcam))
        return nodes + self.rviz()

    def rviz(self) -> list[Node]:
        nodes = []
        if self.switch("rviz"):
            layout = Path(get_package_share_directory("plor_ros")) / "config" / "plor.rviz"
            nodes.append(
                Node(
                    package="rviz2",
                    executable="rviz2",
                    namespace=self.arguments["namespace"] or None,
                    arguments=["-d", str(layout)],
                )
            )
        return nodes


def describe(
    arguments: Mapping[str, tuple[str, str]], actions: Callable[[Launch], list[Any]]
) -> LaunchDescription:
    """Return a launch file's description, from its own arguments and a maker of its actions."""
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in {**arguments, **COMMON_ARGUMENTS, **arguments}.items()
    ]
    return LaunchDescription(
        [*declarations, OpaqueFunction(function=lambda context: actions(Launch(context)))]
    )
