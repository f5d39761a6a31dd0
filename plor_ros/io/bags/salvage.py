"""Read an MCAP or ROS 1 file from its start, for when a power loss left it without its index.

`rosbags` refuses such files. Each scan yields (topic, type, time, serialized message) until the
file ends or stops making sense, where it may raise.
"""

import bz2
import io
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import lz4.frame
from rosbags.typesys.msg import normalize_msgtype

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Record = tuple[str, str, int, bytes]

MAX_RECORD_BYTES = 1 << 30
MCAP_MAGIC = b"\x89MCAP0\r\n"
ROS1_MAGIC = b"#ROSBAG V2.0\n"
SQLITE_MAGIC = b"SQLite format 3\0"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"

_MCAP_SCHEMA, _MCAP_CHANNEL, _MCAP_MESSAGE, _MCAP_CHUNK, _MCAP_DATA_END = 3, 4, 5, 6, 15
_ROS1_MESSAGE, _ROS1_CHUNK, _ROS1_CONNECTION = b"\x02", b"\x05", b"\x07"
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"zstd": zstd.ZstdDecompressor,
    b"lz4": lz4.frame.LZ4FrameDecompressor,
    b"bz2": bz2.BZ2Decompressor,
}


def scan_mcap(path: Path) -> Iterator[Record]:
    types: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    with path.open("rb") as file:
        file.seek(len(MCAP_MAGIC))
        for kind, record in _mcap_records(file):
            if kind == _MCAP_SCHEMA:
                (schema,) = _numbers(record, "<H")
                types[schema] = _sized(record).decode()
            elif kind == _MCAP_CHANNEL:
                channel, schema = _numbers(record, "<HH")
                channels[channel] = _sized(record).decode(), types.get(schema, "")
            elif kind == _MCAP_MESSAGE:
                channel, _, time, _ = _numbers(record, "<HIQQ")
                yield *channels[channel], time, record.read()


def _mcap_records(stream: BinaryIO) -> Iterator[tuple[int, BinaryIO]]:
    while head := stream.read(9):
        kind, size = struct.unpack("<BQ", head)
        if kind in (0, _MCAP_DATA_END):
            return
        if kind != _MCAP_CHUNK:
            yield kind, io.BytesIO(_exactly(stream, size))
            continue
        _numbers(stream, "<QQQI")  # times, unpacked size and checksum
        compression = _sized(stream)
        (size,) = _numbers(stream, "<Q")
        if compression:  # an uncompressed chunk's records simply follow
            yield from _mcap_records(_unpacked(stream, size, compression))


def scan_ros1(path: Path) -> Iterator[Record]:
    connections: dict[bytes, tuple[str, str]] = {}
    with path.open("rb") as file:
        file.seek(len(ROS1_MAGIC))
        for header, data in _ros1_records(file):
            if header[b"op"] == _ROS1_CONNECTION:
                message_type = normalize_msgtype(_ros1_fields(data)[b"type"].decode())
                connections[header[b"conn"]] = header[b"topic"].decode(), message_type
            elif header[b"op"] == _ROS1_MESSAGE:
                seconds, nanoseconds = struct.unpack("<II", header[b"time"])
                yield *connections[header[b"conn"]], seconds * 10**9 + nanoseconds, data


def _ros1_records(stream: BinaryIO) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    while head := stream.read(4):
        header = _ros1_fields(_exactly(stream, int.from_bytes(head, "little")))
        (size,) = _numbers(stream, "<I")
        if header[b"op"] != _ROS1_CHUNK:
            yield header, _exactly(stream, size)
        elif header[b"compression"] != b"none":
            # The chunk that was being written has no size yet.
            yield from _ros1_records(_unpacked(stream, size, header[b"compression"]))


def _ros1_fields(content: bytes) -> dict[bytes, bytes]:
    stream, fields = io.BytesIO(content), {}
    while stream.tell() < len(content):
        name, value = _sized(stream).split(b"=", 1)
        fields[name] = value
    return fields


def _unpacked(stream: BinaryIO, size: int, compression: bytes) -> BinaryIO:
    """Return as much of a compressed chunk as is there."""
    packed = stream.read(min(size or MAX_RECORD_BYTES, MAX_RECORD_BYTES))
    unpacker, parts, room = _DECOMPRESSORS[compression](), [], MAX_RECORD_BYTES
    while room > 0 and not unpacker.eof and (part := unpacker.decompress(packed, 1 << 22)):
        parts.append(part)
        packed, room = b"", room - len(part)
    return io.BytesIO(b"".join(parts))


def _numbers(stream: BinaryIO, layout: str) -> tuple[int, ...]:
    return struct.unpack(layout, stream.read(struct.calcsize(layout)))


def _sized(stream: BinaryIO) -> bytes:
    return _exactly(stream, *_numbers(stream, "<I"))


def _exactly(stream: BinaryIO, size: int) -> bytes:
    if size > MAX_RECORD_BYTES or len(content := stream.read(size)) < size:
        raise EOFError
    return content
