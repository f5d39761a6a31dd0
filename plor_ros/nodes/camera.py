"""Subscribe to a camera, whatever reliability it offers."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeAlias

from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy

# Its own module was renamed after Humble; this one has it in every release.
from rclpy.subscription import SubscriptionEventCallbacks
from sensor_msgs.msg import CompressedImage, Image

from plor_ros.errors import InputError
from plor_ros.nodes import qos
from plor_ros.nodes.dds import LOSS_ADVICE
from plor_ros.nodes.diagnostics import steady_timer
from plor_ros.nodes.receiver import NotForTheExecutor, Receiver
from plor_ros.nodes.settings import Setting, Settings

CameraMessage: TypeAlias = Image | CompressedImage

CAMERA_SETTINGS = (
    Setting(
        "cameras",
        [""],
        "Camera names. Each camera's topics move under its name; an empty name adds nothing.",
    ),
    Setting(
        "image_transport",
        "raw",
        "Read image, or image/compressed.",
        choices=("raw", "compressed"),
    ),
    Setting(
        "bit_depth",
        16,
        "How many bits of each sample a 16-bit camera uses.",
        limits=(8, 16),
        live=True,
    ),
    Setting(
        "frame_timeout",
        2.0,
        "Seconds without a frame after which diagnostics report an error.",
        limits=(0.01, 3600),
        live=True,
    ),
)

_CAMERA_NAME = re.compile(r"(/?[A-Za-z_]\w*(/[A-Za-z_]\w*)*)?", re.ASCII)


def camera_names(settings: Settings) -> list[str]:
    names: list[str] = settings["cameras"]
    for name in names:
        if not _CAMERA_NAME.fullmatch(name):
            raise InputError(f"the parameter cameras holds {name!r}, which cannot begin a topic")
    if len(set(names)) < len(names):
        raise InputError("the parameter cameras names a camera twice")
    return names


def camera_topic(camera: str, topic: str) -> str:
    return f"{camera}/{topic}" if camera else topic


def compressed_topic(node: Node, topic: str) -> str:
    """Return the compressed twin of a topic. It follows a remapping of the topic itself."""
    return f"{node.resolve_topic_name(topic)}/compressed"


class CameraSubscription:
    """Calls `on_message` with each frame of a camera, as `plor_ros.io.encodings` reads them.

    A reliable subscriber never hears a best-effort camera, and a best-effort one loses large
    frames. So this is reliable except while some publisher is not.

    With `own_thread`, the callbacks run beside the executor, and must not call these methods.
    """

    def __init__(
        self,
        node: Node,
        camera: str,
        transport: str,
        on_message: Callable[[CameraMessage], None],
        topic: str = "image",
        on_lost: Callable[[int], None] = lambda count: None,
        own_thread: bool = False,
        depth: int = qos.STREAM.depth,
    ) -> None:
        self._node = node
        self._own_thread = own_thread
        self._depth = depth
        self._on_message = on_message
        self._on_lost = on_lost
        self._type: type = Image
        self._topic = camera_topic(camera, topic)
        if transport == "compressed":
            self._type, self._topic = CompressedImage, compressed_topic(node, self._topic)
        self.topic: str = node.resolve_topic_name(self._topic)
        self.reliable = self._all_reliable()
        self._heard_best_effort = node.create_guard_condition(lambda: self._use(False))
        self._subscription: ExitStack | None = self._subscribe()
        self._timer = steady_timer(node, 1.0, lambda: self._use(self._all_reliable()))

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self.pause()
        self._node.destroy_guard_condition(self._heard_best_effort)

    def pause(self) -> None:
        """Unsubscribe, so that DDS carries no frames here until `resume`."""
        if self._subscription is not None:
            self._subscription.close()
            self._subscription = None

    def resume(self) -> None:
        if self._subscription is None:
            self._subscription = self._subscribe()

    def has_publisher(self) -> bool:
        return bool(self._node.count_publishers(self.topic))

    def explain_silence(self) -> str:
        """Return the likeliest reason why no frame arrives."""
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        kinds = {publisher.topic_type.rpartition("/")[2] for publisher in publishers}
        if not kinds:
            if self._type is Image and self._node.count_publishers(f"{self.topic}/compressed"):
                return f"{self.topic} is only published compressed: set image_transport"
            return f"nothing publishes {self.topic}"
        if self._type.__name__ not in kinds:
            return f"{self.topic} carries {min(kinds)}, not {self._type.__name__}"
        if not self.reliable:
            return f"{self.topic} is best effort, and DDS may be losing every frame: {LOSS_ADVICE}"
        return f"{self.topic} has a publisher, but it is silent"

    def _all_reliable(self) -> bool:
        return all(
            publisher.qos_profile.reliability != ReliabilityPolicy.BEST_EFFORT
            for publisher in self._node.get_publishers_info_by_topic(self._topic)
        )

    def _use(self, reliable: bool) -> None:
        if reliable != self.reliable:
            self.reliable = reliable
            if self._subscription is not None:
                self.pause()
                self.resume()

    def _subscribe(self) -> ExitStack:
        if self.reliable:
            # This hears of a best-effort camera at once, where the timer would take a second.
            events = {"incompatible_qos": lambda _: self._heard_best_effort.trigger()}
        else:
            events = {"message_lost": lambda event: self._on_lost(event.total_count_change)}
        subscription = self._node.create_subscription(
            self._type,
            self._topic,
            self._on_message,
            qos.stream(self.reliable, self._depth),
            event_callbacks=SubscriptionEventCallbacks(**events, use_default_callbacks=False),
            callback_group=NotForTheExecutor() if self._own_thread else None,
        )
        ending = ExitStack()
        ending.callback(self._node.destroy_subscription, subscription)
        if self._own_thread:
            ending.callback(Receiver(self._node, subscription).close)
        return ending
