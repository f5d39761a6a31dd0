"""A bag's topics and messages.

Each storage file is opened by itself, so a lone file, a split bag, and a bag whose recorder never
wrote metadata.yaml all read the same way.
"""

import re
import shutil
import struct
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError
from ruamel.yaml import YAML, YAMLError

from plor_ros.errors import InputError, naming
from plor_ros.io.bags import salvage
from plor_ros.io.bags.salvage import MAX_RECORD_BYTES, ZSTD_MAGIC, Record, zstd
from plor_ros.io.bags.salvage_sqlite import has_write_ahead_log, scan_sqlite
from plor_ros.io.bags.types import typestore
from plor_ros.io.listing import bag_files
from plor_ros.io.sources import some_of

_METADATA = "metadata.yaml"
_SPLIT = re.compile(r"(?<=_)[0-9]+(?=\.\w+$)")  # a file's number in its bag


class Topic(NamedTuple):
    type: str
    messages: int


class Message(NamedTuple):
    topic: str
    type: str
    time: int  # when it was recorded, in nanoseconds
    content: bytes
    ros1: bool

    @property
    def stamp(self) -> int:
        """The header's stamp in nanoseconds, read without decoding the rest."""
        # Before it come four bytes: ROS 1's sequence number, or CDR's byte order.
        layout = "<II" if self.ros1 else "<iI" if self.content[1:2] == b"\x01" else ">iI"
        seconds, nanoseconds = struct.unpack(layout, self.content[4:12].ljust(8, b"\0"))
        return int(seconds * 10**9 + nanoseconds)

    def decode(self) -> Any:
        store = typestore(self.ros1)
        deserialize = store.deserialize_ros1 if self.ros1 else store.deserialize_cdr
        try:
            return deserialize(memoryview(self.content), self.type)
        except (SerdeError, IndexError) as error:
            raise InputError(f"the message is not a whole {self.type}") from error


class _Storage(NamedTuple):
    suffix: str
    reader: Callable[[Path], Any]
    scan: Callable[[Path], Iterator[Record]]


_STORAGES = {
    salvage.MCAP_MAGIC: _Storage(".mcap", rosbag2.Reader, salvage.scan_mcap),
    salvage.SQLITE_MAGIC: _Storage(".db3", rosbag2.Reader, scan_sqlite),
    salvage.ROS1_MAGIC: _Storage(".bag", rosbag1.Reader, salvage.scan_ros1),
}


class Bag:
    def __init__(self, path: Path) -> None:
        self.name = str(path)
        found, listed_files = bag_files(path), _listed_files(path)
        present = {_plain(file.name) for file in found}
        self._missing = [name for name in listed_files if _plain(name) not in present]
        # A converted copy, or an output, may lie in a whole bag's folder.
        stems = {_SPLIT.sub("", _plain(name)) for name in listed_files}
        whole = bool(stems) and not self._missing
        self._strays = [
            f.name for f in found if whole and _SPLIT.sub("", _plain(f.name)) not in stems
        ]
        self.files = [*found, path / _METADATA] if path.is_dir() else found
        resources = ExitStack()
        weakref.finalize(self, resources.close)
        scratch = Path(resources.enter_context(tempfile.TemporaryDirectory(prefix="plor-bag-")))
        self._parts = []
        for index, file in enumerate(file for file in found if file.name not in self._strays):
            with naming(file):
                self._parts.append(_Part(file, scratch / str(index), resources))

        counts = sum((part.counts for part in self._parts), Counter[tuple[str, str]]())
        listed = sorted(
            {key for part in self._parts for key in part.counts}, key=counts.__getitem__
        )
        topics = {name: Topic(kind, counts[name, kind]) for name, kind in listed}
        self.topics = dict(sorted(topics.items()))
        if not counts and any(part.damaged for part in self._parts):
            raise InputError(f"{path}: not a bag, or cut off before its first whole message")
        spans = [part.span for part in self._parts if part.span]
        self.seconds = (max(map(max, spans)) - min(map(min, spans))) / 1e9 if spans else 0.0

    def messages(self, topics: Collection[str]) -> Iterator[Message]:
        """Yield these topics' messages in the order of recording."""
        wanted = {(topic, self.topics[topic].type) for topic in topics}
        for part in self._parts:
            yield from part.messages(wanted)

    def notes(self) -> list[str]:
        notes = [
            f"{part.name}: the bag is cut off or damaged; using the messages that can be read"
            for part in self._parts
            if part.damaged
        ]
        if self._missing:
            notes.append(f"{self.name}: files of the bag are missing ({some_of(self._missing)})")
        if self._strays:
            notes.append(
                f"{self.name}: left out what {_METADATA} does not list ({some_of(self._strays)})"
            )
        return notes


class _Part:
    """One storage file. Readers meet damage with errors of every kind, so all are caught."""

    def __init__(self, file: Path, scratch: Path, resources: ExitStack) -> None:
        self.name = str(file)
        self.damaged = False
        self.counts = Counter[tuple[str, str]]()  # by topic and type
        self.span: tuple[int, int] | None = None  # the first and last time
        self._reader: Any = None
        self._path = self._unpack(file, scratch) if _head(file).startswith(ZSTD_MAGIC) else file
        head = _head(self._path)
        self._storage = next((s for magic, s in _STORAGES.items() if head.startswith(magic)), None)
        if self._storage and not has_write_ahead_log(self._path):
            # rosbags goes by the suffix, and takes "#" or "%" in a path for part of a URI.
            link = scratch.with_suffix(self._storage.suffix)
            link.symlink_to(self._path.resolve())
            with suppress(Exception):
                reader = self._storage.reader(link)
                reader.open()
                resources.callback(_close, reader)
                self._reader = reader
        if self._reader:
            for connection in self._reader.connections:
                self.counts[connection.topic, connection.msgtype] += connection.msgcount
            if self.counts.total():
                self.span = self._reader.start_time, self._reader.end_time
            # With no index, as `fastwrite` records, rosbags cannot make two passes at once.
            if self._storage is _STORAGES[salvage.MCAP_MAGIC] and not any(
                chunk.message_index_offsets for chunk in self._reader.storage.chunks
            ):
                self._reader = None
            return
        self.damaged = True
        for topic, kind, time, _ in self._records(()):
            self.counts[topic, kind] += 1
            self.span = (self.span[0] if self.span else time), time

    def messages(self, wanted: Collection[tuple[str, str]]) -> Iterator[Message]:
        ros1 = self._storage is _STORAGES[salvage.ROS1_MAGIC]
        for topic, kind, time, content in self._records(wanted):
            if (topic, kind) in wanted:
                if not ros1 and content.startswith(ZSTD_MAGIC):  # compressed message by message
                    with suppress(zstd.ZstdError):
                        content = zstd.ZstdDecompressor().decompress(content, MAX_RECORD_BYTES)
                yield Message(topic, kind, time, content, ros1)

    def _records(self, wanted: Collection[tuple[str, str]]) -> Iterator[Record]:
        try:
            if self._reader:
                chosen = [c for c in self._reader.connections if (c.topic, c.msgtype) in wanted]
                for connection, time, content in self._reader.messages(chosen) if chosen else ():
                    yield connection.topic, connection.msgtype, time, content
            elif self._storage:
                yield from self._storage.scan(self._path)
        except Exception:
            self.damaged = True

    def _unpack(self, file: Path, copy: Path) -> Path:
        with zstd.open(file) as packed, copy.open("wb") as plain:
            try:
                shutil.copyfileobj(packed, plain)
            except (EOFError, zstd.ZstdError):
                self.damaged = True
            except OSError as error:
                raise InputError(
                    f"cannot unpack it in {tempfile.gettempdir()} ({error.strerror}): "
                    "set TMPDIR to a folder with room"
                ) from error
        return copy


def _close(reader: Any) -> None:
    with suppress(Exception):  # SQLite objects if a pass was abandoned, and nothing is at stake
        reader.close()


def _head(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(16)


def _listed_files(bag: Path) -> list[str]:
    try:
        metadata = YAML(typ="safe").load(bag / _METADATA)["rosbag2_bagfile_information"]
        return [Path(name).name for name in metadata["relative_file_paths"]]
    except (OSError, YAMLError, KeyError, TypeError):
        return []


def _plain(name: str) -> str:
    return name.removesuffix(".zstd")
