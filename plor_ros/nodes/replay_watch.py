"""Notice that a recorded teaching run is being played on the trainer's topics."""

from collections.abc import Callable, Sequence

from rclpy.node import Node

from plor_ros.nodes.diagnostics import steady_timer
from plor_ros.nodes.model_source import MODEL_TOPIC
from plor_ros.nodes.teaching_messages import FRAME_TOPIC, STATUS_TOPIC

_BAG_PLAYER = "rosbag2_player"
_POLL = 0.25  # seconds; Humble has no event for a new publisher


class ReplayWatch:
    """Calls `on_change` with the sign of a replay when one appears, and with "" when it is gone."""

    def __init__(
        self, node: Node, label_topics: Sequence[str], on_change: Callable[[str], None]
    ) -> None:
        self._node = node
        self._label_topics = label_topics
        self._on_change = on_change
        self._sign = ""
        steady_timer(node, _POLL, self._look)

    def sign_against_labels(self, topic: str) -> str:
        """Return why a label that has just come on this topic may be a recorded one, or ""."""
        return self._played([topic]) or self._shared([STATUS_TOPIC, FRAME_TOPIC])

    def _look(self) -> None:
        sign = self._played(self._label_topics)
        sign = sign or self._shared([STATUS_TOPIC, FRAME_TOPIC, MODEL_TOPIC])
        if sign != self._sign:
            self._sign = sign
            self._on_change(sign)

    def _played(self, topics: Sequence[str]) -> str:
        for topic in topics:
            offers = self._node.get_publishers_info_by_topic(self._node.resolve_topic_name(topic))
            if any(offer.node_name.startswith(_BAG_PLAYER) for offer in offers):
                return f"a bag is being played on {topic}"
        return ""

    def _shared(self, own_topics: Sequence[str]) -> str:
        for topic in own_topics:
            if self._node.count_publishers(self._node.resolve_topic_name(topic)) > 1:
                return f"a replayed bag or a second trainer is publishing {topic}"
        return ""
