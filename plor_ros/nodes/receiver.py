"""A subscription that has a thread of its own, for topics that are read at a high rate.

rclpy's executor builds a wait set of all the node's services and timers twice for each message,
which costs a tenth as much as labelling a frame. This waits as `rclpy.wait_for_message` does.
"""

import threading
from typing import Any

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.guard_condition import GuardCondition
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.subscription import Subscription


class NotForTheExecutor(ReentrantCallbackGroup):
    def can_execute(self, entity: object) -> bool:
        return False


class Receiver:
    """Runs the callbacks of a subscription whose group is a `NotForTheExecutor`, until closed."""

    def __init__(self, node: Node, subscription: Subscription) -> None:
        self._context = node.context
        self._subscription = subscription
        self._closed = False
        self._closing = GuardCondition(None, None, node.context)
        self._thread = threading.Thread(target=self._receive, name="receiver", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Return once the last callback has ended. A callback must not call this."""
        self._closed = True
        self._closing.trigger()
        self._thread.join()
        self._closing.destroy()

    def _receive(self) -> None:
        subscription = self._subscription
        events: Any = subscription.event_handlers  # a list, whatever rclpy's annotation says
        waiting = rclpy_implementation.WaitSet(1, 1, 0, 0, 0, len(events), self._context.handle)
        while not self._closed:
            waiting.clear_entities()
            waiting.add_subscription(subscription.handle)
            waiting.add_guard_condition(self._closing.handle)
            for event in events:
                event.add_to_wait_set(waiting)
            waiting.wait(-1)
            for event in events:
                if event.is_ready(waiting) and (news := event.take_data()):
                    event.callback(news)
            if taken := subscription.handle.take_message(subscription.msg_type, False):
                subscription.callback(taken[0])
            del taken  # or its frame stays in memory until the next one
