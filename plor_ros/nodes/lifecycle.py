"""Make rclpy's lifecycle node safe to drive from outside."""

from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.lifecycle import LifecycleNode


def refuse_invalid_transitions(node: LifecycleNode) -> None:
    """Answer a transition that the current state lacks with failure, where rclpy would crash."""
    service = next(service for service in node.services if service.srv_type is ChangeState)
    change_state = service.callback

    def guarded(request: ChangeState.Request, response: ChangeState.Response) -> Any:
        try:
            return change_state(request, response)
        except RuntimeError as error:
            node.get_logger().error(str(error).splitlines()[0])
            response.success = False
            return response

    service.callback = guarded
