"""Read the messages of an SQLite bag that was never closed.

A table's upper pages are written after the rows that they lead to, so in a cut file SQL can miss
every row. This reads the leaf pages themselves: see https://www.sqlite.org/fileformat.html.
"""

import io
import os
import sqlite3
import struct
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

from plor_ros.io.bags.salvage import MAX_RECORD_BYTES, Record

_TABLE_LEAF = 0x0D
# The width of an integer column, by its serial type. Types 8 and 9 are the constants 0 and 1.
_INTEGER_BYTES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8, 8: 0, 9: 0}
_EMPTY_BLOB = 12


def has_write_ahead_log(path: Path) -> bool:
    """Say whether SQLite holds newer messages beside the file, which `rosbags` would ignore."""
    log = f"{path.resolve()}-wal"
    return os.path.isfile(log) and os.path.getsize(log) > 0


def scan_sqlite(path: Path) -> Iterator[Record]:
    logged = has_write_ahead_log(path)  # such a database survives a power loss whole
    address = f"{path.resolve().as_uri()}?{'mode=ro' if logged else 'immutable=1'}"
    with closing(sqlite3.connect(address, uri=True, check_same_thread=False)) as database:
        database.execute("PRAGMA writable_schema = ON")  # accept a file shorter than it claims
        listed = database.execute("SELECT id, name, type FROM topics")
        topics = {topic: (name, kind) for topic, name, kind in listed}
        query = "SELECT topic_id, timestamp, data FROM messages ORDER BY id"
        for topic, time, data in database.execute(query) if logged else _surviving_rows(path):
            if topic in topics:
                yield *topics[topic], time, data


def _surviving_rows(path: Path) -> Iterator[tuple[int, int, bytes]]:
    with path.open("rb", buffering=0) as file:
        size = int.from_bytes(file.read(18)[16:], "big")
        size = 65536 if size == 1 else size

        def page(number: int) -> bytes:
            return os.pread(file.fileno(), size, (number - 1) * size)

        leaves = []
        for number in range(2, path.stat().st_size // size + 1):
            content = page(number)
            if content[0] == _TABLE_LEAF:
                leaves += [(row_id, number) for row_id, _, _ in _cells(content)][:1]
        for _, number in sorted(leaves):
            for _, length, cell in _cells(page(number)):
                with suppress(KeyError, ValueError):  # cut, or of another table
                    yield _message_row(_payload(cell, length, size, page))


def _cells(page: bytes) -> Iterator[tuple[int, int, BinaryIO]]:
    """Yield each row's id and length, with a stream at its first byte."""
    (count,) = struct.unpack_from(">H", page, 3)
    for offset in struct.unpack_from(f">{count}H", page, 8):
        cell = io.BytesIO(page)
        cell.seek(offset)
        length, row_id = _varint(cell), _varint(cell)
        yield row_id, length, cell


def _payload(cell: BinaryIO, length: int, size: int, page: Callable[[int], bytes]) -> bytes:
    """Join the part of a row that is in its leaf with its chain of overflow pages."""
    most, least = size - 35, (size - 12) * 32 // 255 - 23
    if length <= most:
        return cell.read(length)
    local = least + (length - least) % (size - 4)
    parts = [cell.read(local if local <= most else least)]
    link = cell.read(4)
    for _ in range(len(parts[0]), min(length, MAX_RECORD_BYTES), size - 4):
        number = int.from_bytes(link, "big")
        if not number:
            raise ValueError("the chain ends early")
        content = page(number)
        link = content[:4]
        parts.append(content[4:])
    return b"".join(parts)[:length]


def _message_row(payload: bytes) -> tuple[int, int, bytes]:
    stream = io.BytesIO(payload)
    header_length, _, topic_type, time_type, data_type = (_varint(stream) for _ in range(5))
    if stream.tell() != header_length or data_type % 2:
        raise ValueError("not a message")
    topic, time = (
        int.from_bytes(stream.read(_INTEGER_BYTES[kind]), "big", signed=True) + (kind == 9)
        for kind in (topic_type, time_type)
    )
    data = stream.read()
    if _EMPTY_BLOB + 2 * len(data) != data_type:
        raise ValueError("the message is cut")
    return topic, time, data


def _varint(stream: BinaryIO) -> int:
    value = 0
    while byte := stream.read(1):
        value = value << 7 | byte[0] & 0x7F
        if byte[0] < 0x80:
            break
    return value
