"""Find a bag's camera, and read its frames."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

import cv2

from plor_ros.errors import InputError
from plor_ros.io.bags.reader import Bag, Message
from plor_ros.io.bags.types import COMPRESSED_IMAGE, IMAGE
from plor_ros.io.encodings import frame_from_message, is_depth
from plor_ros.io.sources import Frame, FrameSource, Pending, counted

CAMERA, DEPTH, TRUTH, OUTPUT = "camera", "depth", "ground truth", "segmentation"


def image_topics(bag: Bag) -> dict[str, str]:
    """Return the role of each topic that has images: CAMERA, DEPTH, TRUTH or OUTPUT."""
    return {
        name: _role(bag, name)
        for name, topic in bag.topics.items()
        if topic.type in (IMAGE, COMPRESSED_IMAGE) and topic.messages
    }


def _role(bag: Bag, topic: str) -> str:
    parts = topic.removesuffix("/compressed").split("/")
    if parts[-1] == "ground_truth":
        return TRUTH
    if parts[-2:-1] == ["segmentation"]:
        return OUTPUT
    for message in bag.messages([topic]):
        try:
            image = message.decode()
        except InputError:
            continue
        # Some drivers send millimetres as mono16.
        encoding = image.encoding if message.type == IMAGE else image.format
        millimetres = encoding.startswith("mono16") and "depth" in topic.lower()
        return DEPTH if is_depth(image) or millimetres else CAMERA
    return CAMERA


def named_topic(bag: Bag, roles: dict[str, str], name: str) -> str:
    """Return the image topic that a user means, with or without its leading slash."""
    for topic in roles:
        if topic.lstrip("/") == name.lstrip("/"):
            return topic
    raise InputError(f"{bag.name}: no images on {name}; image topics: {', '.join(roles) or 'none'}")


def camera_topic(bag: Bag, roles: dict[str, str], name: str | None) -> str:
    if name:
        topic = named_topic(bag, roles, name)
        if roles[topic] == DEPTH:
            raise InputError(f"{bag.name}: {topic} holds depth images, not a camera's pictures")
        return topic
    cameras = [topic for topic, role in roles.items() if role == CAMERA]
    if len(cameras) > 1:
        raise InputError(
            f"{bag.name}: several camera topics; choose one with --topic: {', '.join(cameras)}"
        )
    if not cameras:
        others = ", ".join(f"{topic} is {role}" for topic, role in roles.items())
        raise InputError(f"{bag.name}: no camera topic ({others or 'the bag has no images'})")
    return cameras[0]


class BagFrames(FrameSource):
    """A frame's name is its stamp in nanoseconds, with -2, -3 and so on where stamps repeat."""

    def __init__(self, bag: Bag, topic: str | None, truth: str | None = None) -> None:
        """With no `topic`, take the only camera, or else the `image` beside the topic `truth`."""
        roles = image_topics(bag)
        if truth:
            roles[truth] = TRUTH
            beside = truth.removesuffix("/compressed").rpartition("/")[0] + "/image"
            topic = topic or (beside if roles.get(beside) == CAMERA else None)
        self.bag = bag
        self.topic = camera_topic(bag, roles, topic)
        self.name = bag.name
        self.files = bag.files
        self.count = bag.topics[self.topic].messages
        self.rate = (self.count - 1) / bag.seconds if self.count > 1 and bag.seconds else None
        self._malformed: dict[str, str] = {}  # the cause, by frame name

    def pending(self) -> Iterator[Pending]:
        seen = Counter[int]()
        for message in self.bag.messages([self.topic]):
            name = frame_name(message.stamp, seen)
            yield Pending(name, partial(self.load, name, message))

    def load(self, name: str, message: Message) -> Frame | None:
        try:
            decoded = message.decode()
            image = frame_from_message(decoded)
        except InputError as error:
            self._malformed[name] = str(error)
            if len(self._malformed) == self.count:
                raise InputError(
                    f"{self.name}: no frame of {self.topic} can be read: {error}"
                ) from error
            return None
        if image.ndim == 2:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
        return Frame(name, image, message.stamp, decoded.header.frame_id, message.time)

    def notes(self) -> list[str]:
        notes = self.bag.notes()
        if self._malformed:
            first = min(self._malformed)
            notes.append(
                f"{self.name}: skipped {counted(len(self._malformed), 'malformed frame')} of "
                f"{self.topic} (at {first}: {self._malformed[first]})"
            )
        return notes


def frame_name(stamp: int, seen: Counter[int]) -> str:
    seen[stamp] += 1
    return f"{stamp:019d}" + (f"-{seen[stamp]}" if seen[stamp] > 1 else "")
