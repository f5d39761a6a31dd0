"""What the player publishes: pictures as a camera would, or a bag's messages as recorded."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from builtin_interfaces.msg import Time
from rclpy.node import Node
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header, String

from plor_ros.errors import InputError
from plor_ros.io.encodings import frame_from_message, mask_from_message
from plor_ros.io.sources import DEFAULT_RATE, FrameSource
from plor_ros.nodes import qos
from plor_ros.nodes.camera import compressed_topic
from plor_ros.nodes.messages import byte_field, image_message, jpeg_message

if TYPE_CHECKING:
    import numpy as np

    from plor_ros.io.bags.reader import Bag, Message

TRUTH_TOPIC = "ground_truth"
_IMAGE_FIELDS = ("height", "width", "encoding", "is_bigendian", "step")


class Cue(NamedTuple):
    gap: float  # seconds after the cue before it, at the source's own pace
    publish: Callable[[], Header | None]  # returns the header of what it sent
    is_frame: bool = True


class Camera:
    """The raw and compressed topics. A form is built only while it has a subscriber."""

    def __init__(self, node: Node) -> None:
        self.raw = node.create_publisher(Image, "image", qos.STREAM)
        topic = compressed_topic(node, "image")
        self.compressed = node.create_publisher(CompressedImage, topic, qos.STREAM)

    def publish(self, raw: Callable[[], Image], compressed: Callable[[], CompressedImage]) -> None:
        for publisher, build in ((self.raw, raw), (self.compressed, compressed)):
            if publisher.get_subscription_count():
                publisher.publish(build())


class Pictures:
    """Frames of a folder, a video or a webcam, stamped with the node's clock."""

    def __init__(self, node: Node, camera: Camera, source: FrameSource, frame_id: str) -> None:
        self.live = source.live
        self.notes = source.notes
        self._node, self._camera, self._source, self._frame_id = node, camera, source, frame_id

    def cues(self) -> Iterator[Cue]:
        for frame in self._source:
            yield Cue(1 / (self._source.rate or DEFAULT_RATE), partial(self._publish, frame.image))

    def _publish(self, image: "np.ndarray") -> Header:
        header = Header(stamp=self._node.get_clock().now().to_msg(), frame_id=self._frame_id)
        self._camera.publish(
            partial(image_message, image, header), partial(jpeg_message, image, header)
        )
        return header


class Recording:
    """A bag's camera and truth, with their own headers and encodings."""

    live = False

    def __init__(self, node: Node, camera: Camera, bag: "Bag", topic: str, truth: str) -> None:
        from plor_ros.io.bags.camera import BagFrames  # only bags need rosbags
        from plor_ros.io.bags.truth import recorded_classes, truth_topic

        self.notes = bag.notes
        self._logger, self._camera, self._bag = node.get_logger(), camera, bag
        self._truth_topic = truth_topic(bag, truth)
        self._frames = BagFrames(bag, topic, self._truth_topic)
        if self._truth_topic:
            self._truth = node.create_publisher(Image, TRUTH_TOPIC, qos.STREAM)
            if classes := recorded_classes(bag, self._truth_topic):
                names = node.create_publisher(String, f"{TRUTH_TOPIC}/classes", qos.LATCHED)
                names.publish(String(data="\n".join(classes)))

    def cues(self) -> Iterator[Cue]:
        topics = [topic for topic in (self._frames.topic, self._truth_topic) if topic]
        previous = None
        for message in self._bag.messages(topics):
            gap = 1 / (self._frames.rate or DEFAULT_RATE)  # between rounds
            if previous is not None:
                gap = max(message.time - previous, 0) / 1e9
            previous = message.time
            yield Cue(gap, partial(self._publish, message), message.topic == self._frames.topic)

    def _publish(self, message: "Message") -> Header | None:
        try:
            recorded = message.decode()
            seconds, nanoseconds = divmod(message.stamp, 10**9)
            stamp = Time(sec=seconds, nanosec=nanoseconds)
            header = Header(stamp=stamp, frame_id=recorded.header.frame_id)
            if message.topic == self._frames.topic:
                self._camera.publish(
                    partial(_raw, recorded, header), partial(_compressed, recorded, header)
                )
            else:
                self._truth.publish(image_message(mask_from_message(recorded), header))
        except InputError as error:
            warning = f"skipped a message of {message.topic}: {error}"
            self._logger.warning(warning, throttle_duration_sec=5)
            return None
        return header


def _raw(recorded: Any, header: Header) -> Image:
    if hasattr(recorded, "format"):
        return image_message(frame_from_message(recorded), header)
    fields = {name: getattr(recorded, name) for name in _IMAGE_FIELDS}
    return Image(header=header, data=byte_field(recorded.data), **fields)


def _compressed(recorded: Any, header: Header) -> CompressedImage:
    if hasattr(recorded, "format"):
        return CompressedImage(
            header=header, format=recorded.format, data=byte_field(recorded.data)
        )
    return jpeg_message(frame_from_message(recorded), header)
