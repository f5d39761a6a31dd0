"""Pair a bag's camera frames with its ground truth, by header stamp."""

import os
import tempfile
from collections import Counter, deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

from plor_ros.errors import InputError, naming
from plor_ros.io.bags.camera import TRUTH, BagFrames, frame_name, image_topics, named_topic
from plor_ros.io.bags.reader import Bag, Message
from plor_ros.io.bags.types import LABEL_INFO, STRING
from plor_ros.io.class_files import class_names, classes_of_label_info, read_classes
from plor_ros.io.encodings import mask_from_message
from plor_ros.io.masks import check_ids, check_size
from plor_ros.io.sources import Frame, LabelledSource, Pending, counted

_HELD = 8  # messages that wait in memory for their partners


def truth_topic(bag: Bag, name: str | None) -> str | None:
    """Return the topic of this name, or else the bag's ground_truth topic if it has one."""
    roles = image_topics(bag)
    if name:
        return named_topic(bag, roles, name)
    found = [topic for topic, role in roles.items() if role == TRUTH]
    if len(found) > 1:
        raise InputError(
            f"{bag.name}: several truth topics; choose one with --truth-topic: {', '.join(found)}"
        )
    return found[0] if found else None


def recorded_classes(bag: Bag, topic: str) -> tuple[str, ...] | None:
    """Return the names on TOPIC/classes, or in a LabelInfo below or beside the topic."""
    base = topic.removesuffix("/compressed")
    places = {
        f"{base}/classes": STRING,
        f"{base}/label_info": LABEL_INFO,
        f"{base.rpartition('/')[0]}/label_info": LABEL_INFO,
    }
    for name, kind in places.items():
        if name not in bag.topics or bag.topics[name].type != kind:
            continue
        # Classes may be added during a recording, so the last message names them all.
        for last in deque(bag.messages([name]), maxlen=1):
            with naming(f"{bag.name}: {name}"):
                if kind == STRING:
                    return class_names(last.decode().data)
                return classes_of_label_info(last.decode())
    return None


class LabelledBag(LabelledSource):
    kind = "bag"
    may_be_binary = True

    def __init__(self, bag: Bag, camera: str | None, truth: str, classes: Path | None) -> None:
        self.camera = BagFrames(bag, camera, truth)
        self.truth = truth
        if self.camera.topic == truth:
            raise InputError(f"{bag.name}: {truth} cannot be both the camera and the truth")
        names = read_classes(classes).names if classes else recorded_classes(bag, truth)
        if not names:
            raise InputError(
                f"{bag.name}: nothing names the classes of {truth}: pass --classes classes.txt"
            )
        self.classes = names
        self.name = bag.name
        self.files = [*bag.files, *([classes] if classes else [])]
        self.count = min(bag.topics[topic].messages for topic in (self.camera.topic, truth))
        self.rate = self.camera.rate
        self._bag = bag
        self._partner = {self.camera.topic: truth, truth: self.camera.topic}
        self._stamps: set[tuple[str, int]] | None = None

    def pending(self) -> Iterator[Pending]:
        seen, totals, pairs = Counter[int](), Counter[str](), 0
        with tempfile.TemporaryFile() as overflow:
            waiting = _Waiting(overflow)
            for message in self._bag.messages(self._partner):
                totals[message.topic] += 1
                partner = waiting.take(self._partner[message.topic], message.stamp)
                if partner is None:
                    self._keep(message, waiting)
                    continue
                pairs += 1
                image, truth = (
                    (partner, message) if message.topic == self.truth else (message, partner)
                )
                name = frame_name(image.stamp, seen)
                yield Pending(name, partial(self._load, name, image, truth))
        self.unpaired_images = totals[self.camera.topic] - pairs
        self.unpaired_labels = totals[self.truth] - pairs
        if not pairs:
            raise InputError(
                f"{self.name}: {self.camera.topic} and {self.truth} have no header stamp in common"
            )

    def _keep(self, message: Message, waiting: "_Waiting") -> None:
        if waiting.take(message.topic, message.stamp) and message.stamp == 0:
            raise InputError(f"{self.name}: {message.topic} has no header stamps to pair it by")
        # Most bags pair up as they go. One that does not is read once more, to learn which
        # messages are worth keeping.
        if self._stamps is None and waiting.is_full:
            self._stamps = {(m.topic, m.stamp) for m in self._bag.messages(self._partner)}
        if self._stamps is None or (self._partner[message.topic], message.stamp) in self._stamps:
            waiting.put(message)

    def _load(self, name: str, image: Message, truth: Message) -> Frame | None:
        frame = self.camera.load(name, image)
        if frame is None:
            return None
        with naming(f"{self.name}: {self.truth} at {name}"):
            mask = mask_from_message(truth.decode()).copy()
            check_size(mask, frame.image)
            check_ids(mask, len(self.classes))
        return frame._replace(mask=mask)

    def notes(self) -> list[str]:
        notes = self.camera.notes()
        if self.unpaired_images or self.unpaired_labels:
            notes.append(
                f"{self.name}: unpaired: {counted(self.unpaired_images, 'frame')} of "
                f"{self.camera.topic} and {counted(self.unpaired_labels, 'mask')} of {self.truth}"
            )
        return notes


class _Waiting:
    """Messages by topic and stamp. Past the first few, their bytes wait on disk."""

    def __init__(self, overflow: IO[bytes]) -> None:
        self._overflow = overflow
        self._held: dict[tuple[str, int], Message] = {}
        self._stored: dict[tuple[str, int], tuple[Message, int, int]] = {}

    @property
    def is_full(self) -> bool:
        return len(self._held) >= _HELD

    def put(self, message: Message) -> None:
        self._held[message.topic, message.stamp] = message
        if len(self._held) > _HELD:
            key = next(iter(self._held))
            oldest = self._held.pop(key)
            offset = self._overflow.seek(0, os.SEEK_END)
            size = self._overflow.write(oldest.content)
            self._stored[key] = oldest._replace(content=b""), offset, size

    def take(self, topic: str, stamp: int) -> Message | None:
        if (topic, stamp) not in self._stored:
            return self._held.pop((topic, stamp), None)
        message, offset, size = self._stored.pop((topic, stamp))
        self._overflow.seek(offset)
        return message._replace(content=self._overflow.read(size))
