"""Tell the trainer's accepted model from a recorded one, by asking the trainer.

A replayed bag has the topic but no services. Asking the graph who publishes would not do: after a
link has been down, Fast DDS never learns the other host's node names again.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node
from std_srvs.srv import Trigger

from plor_ros.io.store.versions import checksum
from plor_ros.nodes.diagnostics import steady_timer

CHECKSUM_SERVICE = "trainer/accepted_checksum"

_RETRY = 0.5  # seconds
_PATIENCE = 20  # retries, before a request is taken for lost
_MAX_WAITING = 4


class Confirmation:
    """Passes a model on once the trainer says that it is the accepted one."""

    def __init__(self, node: Node, on_confirmed: Callable[[bytes], None]) -> None:
        self._node = node
        self._on_confirmed = on_confirmed
        self._waiting: dict[str, bytes] = {}  # by checksum
        self._requests: list[Any] = []
        self._client = node.create_client(Trigger, CHECKSUM_SERVICE)
        self._timer = steady_timer(node, _RETRY, self._ask)
        self._timer.cancel()

    @property
    def waiting(self) -> bool:
        return bool(self._waiting)

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_client(self._client)

    def check(self, content: bytes) -> None:
        self._waiting[f"{checksum(content):08x}"] = content
        if len(self._waiting) > _MAX_WAITING:
            del self._waiting[next(iter(self._waiting))]
        self._timer.reset()
        self._ask()

    def _ask(self) -> None:
        if not self._waiting:
            self._timer.cancel()
        elif self._client.service_is_ready():
            request = self._client.call_async(Trigger.Request())
            request.add_done_callback(partial(self._hear, list(self._waiting)))
            self._requests.append(request)
            if len(self._requests) > _PATIENCE:
                self._client.remove_pending_request(self._requests.pop(0))

    def _hear(self, asked_about: list[str], request: Any) -> None:
        """A model that came after the question may be newer than the answer, so it waits on."""
        for name in asked_about:
            content = self._waiting.pop(name, None)
            if content is None:
                continue
            if name == request.result().message:
                self._on_confirmed(content)
            else:
                self._node.get_logger().warning(
                    f"ignored the model with checksum {name}: it is not the trainer's accepted one"
                )
