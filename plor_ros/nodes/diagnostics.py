"""Reports on /diagnostics, and the timer that they run on."""

from collections.abc import Callable, Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.timer import Timer

from plor_ros.nodes import qos
from plor_ros.nodes.health import Report


def steady_timer(node: Node, seconds: float, callback: Callable[[], None]) -> Timer:
    """Return a timer that keeps going when sim time pauses or jumps."""
    return node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def status_message(name: str, report: Report) -> DiagnosticStatus:
    return DiagnosticStatus(
        level=bytes([report.level]),
        name=name,
        message=report.message,
        hardware_id="none",
        values=[KeyValue(key=key, value=str(value)) for key, value in report.values.items()],
    )


def publish_diagnostics(node: Node, reports: Callable[[], Mapping[str, Report]]) -> None:
    """Publish `reports()` once a second. Each is named "NODE: KEY", or "NODE" for an empty key."""
    publisher = qos.advertise(node, DiagnosticArray, "/diagnostics")
    node_name = node.get_fully_qualified_name().lstrip("/")

    def publish() -> None:
        message = DiagnosticArray()
        message.header.stamp = node.get_clock().now().to_msg()
        message.status = [
            status_message(f"{node_name}: {key}" if key else node_name, report)
            for key, report in reports().items()
        ]
        publisher.publish(message)

    steady_timer(node, 1.0, publish)
