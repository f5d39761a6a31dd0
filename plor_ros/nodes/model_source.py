"""Where a segmenter's model comes from: a file, the trainer's drafts, or its accepted models."""

import os
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rclpy.node import Node
from rclpy.subscription import Subscription
from std_msgs.msg import UInt8MultiArray

from plor_ros.errors import InputError, naming
from plor_ros.io.atomic import write_atomically
from plor_ros.io.model_file import Model, decode_model
from plor_ros.io.store.versions import ACCEPTED_FILE, checksum
from plor_ros.nodes import qos
from plor_ros.nodes.compiling import warm_up
from plor_ros.nodes.confirmation import Confirmation
from plor_ros.nodes.health import Level, Report
from plor_ros.nodes.newest import NewestWins
from plor_ros.segmenter import Segmenter
from plor_ros.vision.drawing import Palette

MODEL_TOPIC = "segmentation/model"
ACCEPTED_TOPIC = "trainer/accepted_model"


class RunningModel(NamedTuple):
    segmenter: Segmenter
    palette: Palette
    origin: str  # a path or a topic
    version: int  # counts the models that this node has run, from 1
    checksum: int


class ModelSource:
    """Holds the current model. A new one is checked and warmed up before it takes over, whole.

    Given a `store`, it follows only accepted models, and keeps the last one there for a reboot.
    """

    def __init__(
        self,
        node: Node,
        threads: int,
        on_model: Callable[[RunningModel], None],
        store: Path | None = None,
    ) -> None:
        self.current: RunningModel | None = None
        self._node = node
        self._threads = threads
        self._on_model = on_model
        self._accepted_file = store / ACCEPTED_FILE if store else None
        self._name = ACCEPTED_TOPIC if store else MODEL_TOPIC
        self._topic: str = node.resolve_topic_name(self._name)
        self._keeps_copies = False  # a trainer that shares the folder writes that file itself
        self._path = ""
        self._subscription: Subscription | None = None
        self._loader = NewestWins("model loader")
        self._swapping = threading.Lock()
        self._epoch = 0  # a model still loading from the topic must not undo a later choice
        self._version = 0
        self._refusal = ""
        self._confirmation = Confirmation(node, self._queue) if store else None

    def start(self, path: str, follow_trainer: bool) -> None:
        """Run the accepted model or the file's, if any, and compile for those that may follow."""
        refusal = ""
        if self._accepted_file and os.path.exists(self._accepted_file):
            try:
                self._open(str(self._accepted_file))
            except InputError as error:  # exiting would shut out the next accepted model too
                refusal = f"refused the accepted model {error}"
        if self.current is None and path:
            self._open(path)
        if refusal:
            self._refuse(refusal)
        self.follow(follow_trainer or not path)
        if self.current is None:
            awaited = "is accepted" if self._accepted_file else f"comes on {self._topic}"
            self._node.get_logger().info(f"no model yet: waiting until one {awaited}")
        preset = self.current.segmenter.model.preset if self.current else "robot"
        if self._subscription and preset == "robot":
            self._loader.submit(self._compile, key="compile")

    def replace(self, path: str) -> None:
        """Run a file's model, or none for an empty path. On InputError nothing has changed."""
        if self._accepted_file:
            raise InputError("with follow_accepted, only accepting a model changes it")
        self._open(path)

    def follow(self, drafts: bool) -> None:
        """To stop following is to run the file again, so that the last draft steers nothing."""
        if not (drafts or self._accepted_file):
            if self._subscription is not None:
                self._open(self._path)
        elif self._subscription is None:
            self._subscription = self._node.create_subscription(
                UInt8MultiArray, self._name, self._receive, qos.LATCHED
            )

    def close(self) -> None:
        self._unsubscribe()
        if self._confirmation:
            self._confirmation.close()
        self._loader.close()

    def report(self) -> Report:
        model = self.current
        values: dict[str, object] = {}
        if model:
            values = {"model": model.origin, "version": model.version}
            values["checksum"] = f"{model.checksum:08x}"
            values["classes"] = ", ".join(model.segmenter.classes)
        if self._confirmation and self._confirmation.waiting:
            return Report(
                Level.WARN, f"no trainer has confirmed the model on {self._topic}", values
            )
        if self._refusal:
            return Report(Level.WARN, self._refusal, values)
        if model is None:
            advice = "accept one" if self._accepted_file else f"publish one on {self._topic}"
            return Report(Level.WARN, f"no model: set `model`, or {advice}")
        return Report(Level.OK, "loaded", values)

    def _open(self, path: str) -> None:
        file = Path(os.path.expanduser(path))
        if path:
            segmenter = Segmenter.load(file, self._threads)
            warm_up(segmenter)
            with naming(file):
                identity = checksum(file.read_bytes())
        self._unsubscribe()
        self._path = path
        with self._swapping:
            if path:
                self._install(segmenter, path, identity)
            else:
                self.current = None

    def _unsubscribe(self) -> None:
        if self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
            with self._swapping:
                self._epoch += 1

    def _compile(self) -> None:
        from plor_ros.learning.teaching.blank import blank_model

        warm_up(Segmenter(blank_model(), self._threads))

    def _receive(self, message: UInt8MultiArray) -> None:
        (self._confirmation.check if self._confirmation else self._queue)(message.data.tobytes())

    def _queue(self, content: bytes) -> None:
        # Looked at now: after the loading, the trainer's file may hold a newer model.
        if self._accepted_file and not _holds(self._accepted_file, content):
            self._keeps_copies = True
        self._loader.submit(partial(self._load, content, self._epoch))

    def _load(self, content: bytes, epoch: int) -> None:
        identity = checksum(content)
        if self.current is None or self.current.checksum != identity:
            try:
                segmenter = Segmenter(decode_model(content), self._threads)
            except InputError as error:
                self._refuse(f"refused the model on {self._topic}: {error}")
                return
            if not (self.current and _same_kernels(self.current.segmenter.model, segmenter.model)):
                warm_up(segmenter)
            with self._swapping:
                if epoch != self._epoch:
                    return
                self._install(segmenter, self._topic, identity)
        self._refusal = ""
        if self._accepted_file and self._keeps_copies:
            self._keep(self._accepted_file, content)

    def _keep(self, file: Path, content: bytes) -> None:
        try:
            if not _holds(file, content):
                file.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(file, content)
        except OSError as error:
            self._refuse(f"a restart will lose this model: {file}: {error.strerror}")

    def _refuse(self, reason: str) -> None:
        self._refusal = reason
        self._node.get_logger().error(reason)

    def _install(self, segmenter: Segmenter, origin: str, identity: int) -> None:
        self._version += 1
        self._refusal = ""
        model = RunningModel(segmenter, Palette(segmenter.colors), origin, self._version, identity)
        self._on_model(model)  # first, so that no mask holds an id that was not yet announced
        self.current = model
        classes = ", ".join(segmenter.classes)
        self._node.get_logger().info(f"running {origin} (checksum {identity:08x}): {classes}")


def _holds(file: Path, content: bytes) -> bool:
    try:
        return file.read_bytes() == content
    except OSError:
        return False


def _same_kernels(running: Model, new: Model) -> bool:
    """One draft is built like the last, and needs no warming up."""
    return running.preset == new.preset and running.arrays.keys() == new.arrays.keys()
