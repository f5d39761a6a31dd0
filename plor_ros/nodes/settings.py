"""Node parameters, each stated once with its description and range."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.parameter import Parameter

from plor_ros.errors import InputError

_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a string",
    list: "a list of strings",
}


@dataclass(frozen=True)
class Setting:
    name: str
    default: bool | int | float | str | list[str]  # also gives the type; a list must not be empty
    description: str
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] = ()
    live: bool = False  # may change while the node runs

    def checked(self, value: Any) -> Any:
        kind = type(self.default)
        if kind is float and type(value) is int:
            value = float(value)
        fits = type(value) is kind
        if fits and self.limits:
            fits = self.limits[0] <= value <= self.limits[1]
        if not fits or (self.choices and value not in self.choices):
            raise InputError(f"the parameter {self.name} must be {self.allowed()}, not {value!r}")
        return value

    def allowed(self) -> str:
        if self.choices:
            return " or ".join(self.choices)
        span = f" from {self.limits[0]} to {self.limits[1]}" if self.limits else ""
        return _KINDS[type(self.default)] + span

    def descriptor(self) -> ParameterDescriptor:
        descriptor = ParameterDescriptor(
            description=self.description,
            additional_constraints=" or ".join(self.choices),
            read_only=not self.live,
            dynamic_typing=type(self.default) is float,  # so that `rate:=10` is as good as 10.0
        )
        if self.limits:
            low, high = self.limits
            if type(self.default) is float:
                span = FloatingPointRange(from_value=float(low), to_value=float(high))
                descriptor.floating_point_range = [span]
            else:
                descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
        return descriptor


class Settings:
    """A node's declared parameters. `settings["name"]` is quick, and safe from any thread.

    `on_change` gets all the values as they would be and the names being set. It refuses the whole
    change by raising InputError.
    """

    def __init__(
        self,
        node: Node,
        settings: Sequence[Setting],
        on_change: Callable[[Mapping[str, Any], set[str]], None] = lambda values, names: None,
    ) -> None:
        self._node = node
        self._settings: dict[str, Setting] = {}
        self._values: dict[str, Any] = {}
        self.declare(settings)
        self._on_change = on_change
        self._logger = node.get_logger()
        node.add_on_set_parameters_callback(self._change)

    def declare(self, settings: Sequence[Setting]) -> None:
        """Add those whose names depend on other parameters."""
        for setting in settings:
            if setting.name not in self._settings:
                self._values[setting.name] = _declare(self._node, setting)
                self._settings[setting.name] = setting

    def __getitem__(self, name: str) -> Any:
        return self._values[name]

    def _change(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            changes = {
                parameter.name: self._settings[parameter.name].checked(parameter.value)
                for parameter in parameters
                if parameter.name in self._settings
            }
            if changes:
                self._on_change(self._values | changes, set(changes))
        except InputError as error:
            self._logger.error(f"refused: {error}")
            return SetParametersResult(successful=False, reason=str(error))
        self._values = self._values | changes
        return SetParametersResult(successful=True)


def _declare(node: Node, setting: Setting) -> Any:
    try:
        parameter = node.declare_parameter(setting.name, setting.default, setting.descriptor())
    except ParameterException as error:
        raise InputError(f"the parameter {setting.name} must be {setting.allowed()}") from error
    return setting.checked(parameter.value)
