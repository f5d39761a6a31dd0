"""Which model is the draft and which is accepted, kept the same on the disk and on the topics."""

import threading
from collections.abc import Callable
from pathlib import Path

from plor_ros.errors import InputError, naming
from plor_ros.io.model_file import Model, decode_model, encode_model
from plor_ros.io.store.database import StoreError
from plor_ros.io.store.labels import Labels
from plor_ros.io.store.versions import Version, Versions, checksum
from plor_ros.learning.live.status import StatusBoard
from plor_ros.segmenter import Segmenter

Publish = Callable[[bytes], None]


class History:
    """Any thread may call it."""

    def __init__(
        self, versions: Versions, status: StatusBoard, draft: Publish, accepted: Publish
    ) -> None:
        self.rollbacks = 0
        self._versions = versions
        self._status = status
        self._publish_draft = draft
        self._publish_accepted = accepted
        self._turn = threading.RLock()

    def begin(self, labels: Labels, start: Path | None) -> bool:
        """Publish what the store holds. Return whether it was empty, and so took `start`."""
        empty = not labels.classes() and not self._versions.start()
        if start and empty:
            self._versions.add(encode_model(Segmenter.load(start).model, 1), 0, 0, start=True)
        if (model := self.start()) and not labels.classes():
            labels.declare(model.classes)
        self._announce(publish=True)
        if accepted := self._versions.accepted():
            self._announce_accepted(*accepted)
        return empty

    def start(self) -> Model | None:
        return self.model(self._versions.start())

    def current(self) -> Version | None:
        with self._turn:
            return next(iter(self._versions.history()), None)

    def model(self, version: Version | None) -> Model | None:
        if version is None:
            return None
        content = self._versions.read(version)
        with naming(self._versions.path(version)):
            return decode_model(content)

    def add(self, model: Model, revision: int, codebook: int, rollbacks: int) -> None:
        """Make a model the draft, unless a rollback has come since its learning began."""
        content = encode_model(model, compression=0)
        with self._turn:
            if rollbacks != self.rollbacks:
                return
            self._publish_draft(content)  # first, as syncing to an SD card outlasts the learning
            try:
                self._versions.add(content, revision, codebook)
            except StoreError:
                self._announce(publish=True)  # so that what is seen is what `accept` would keep
                raise
            self._announce(publish=False)

    def repeat_draft(self) -> None:
        with self._turn:
            try:
                self._announce(publish=True)
            except StoreError as error:
                self._status.update(model_fault=str(error))

    def roll_back(self, revision: int) -> Version:
        with self._turn:
            history = self._versions.history()
            if len(history) < 2:
                raise InputError("there is no earlier model")
            content = self._versions.read(history[1])
            self._versions.roll_back(history[1], revision)
            self.rollbacks += 1
            self._publish_draft(content)
            self._announce(publish=False)
            return history[1]

    def accept(self) -> Version:
        with self._turn:
            version = self.current()
            if version is None:
                raise InputError("there is no model to accept yet")
            self._announce_accepted(self._versions.accept(version), version.number)
            return version

    def _announce_accepted(self, content: bytes, number: int | None) -> None:
        # A segmenter that gets the model asks for the checksum, so that must be ready first.
        self._status.update(accepted_version=number, accepted_checksum=f"{checksum(content):08x}")
        self._publish_accepted(content)

    def _announce(self, publish: bool) -> None:
        history = self._versions.history()
        if history:
            if publish:
                self._publish_draft(self._versions.read(history[0]))
            self._status.update(
                version=history[0].number,
                checksum=f"{history[0].checksum:08x}",
                can_roll_back=len(history) > 1,
            )
