"""The store's SQLite file: its format, its lock, and transactions that survive a power cut."""

import fcntl
import os
import shutil
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from plor_ros.errors import InputError

FILE_NAME = "store.sqlite"
FORMAT_VERSION = 1

_NEARLY_FULL = 64 << 10  # bytes
_APPLICATION_ID = int.from_bytes(b"PLOR", "big")
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE classes (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);
CREATE TABLE frames (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    digest BLOB NOT NULL UNIQUE,
    frame_id TEXT NOT NULL,
    stamp INTEGER NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    png BLOB NOT NULL
);
CREATE TABLE labels (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    frame INTEGER NOT NULL REFERENCES frames,
    machine INTEGER NOT NULL,
    erases INTEGER NOT NULL,
    x INTEGER NOT NULL,
    y INTEGER NOT NULL,
    width INTEGER NOT NULL,
    signature BLOB,  -- what a machine's label is compared by, when it is thinned
    ids BLOB NOT NULL  -- a byte for each pixel of the rectangle, deflated
);
CREATE INDEX labels_of_frame ON labels (frame);
CREATE INDEX labels_by_author ON labels (machine);
-- A row for each change to the labels. Its digest outlives the label, so that a replay is known.
CREATE TABLE revisions (id INTEGER PRIMARY KEY, added BLOB);
CREATE INDEX revisions_by_digest ON revisions (added);
CREATE TABLE versions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    checksum INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    codebook INTEGER NOT NULL,
    start INTEGER NOT NULL,
    accepted INTEGER NOT NULL DEFAULT 0,
    withdrawn INTEGER NOT NULL DEFAULT 0
);
COMMIT;
"""


class StoreError(InputError):
    """The store cannot be read or written, as when the disk is full."""


@contextmanager
def store_faults(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or str(error)
        with suppress(OSError):  # on opening, SQLite calls this only an I/O error
            if "I/O" in cause and shutil.disk_usage(path.parent).free < _NEARLY_FULL:
                cause = "the disk is full"
        raise StoreError(f"{path}: {cause}") from error


def is_store(path: Path) -> bool:
    return os.path.isfile(path / FILE_NAME)


class Database:
    """Threads may share it. There is one writer; a reader sees the store as it was on opening."""

    def __init__(self, folder: Path, write: bool) -> None:
        self.folder = folder
        self.path = folder / FILE_NAME
        self._turn = threading.RLock()
        with ExitStack() as resources:
            if write:
                self._lock_folder(resources)
            with store_faults(self.path):
                self._connection = sqlite3.connect(
                    self._address(write), uri=True, isolation_level=None, check_same_thread=False
                )
                resources.callback(self._connection.close)
                self._prepare(write)
            self._resources = resources.pop_all()

    def close(self) -> None:
        with self._turn:
            self._resources.close()

    def run(self, statement: str, *values: object) -> list[Any]:
        with self._turn, store_faults(self.path):
            return self._connection.execute(statement, values).fetchall()

    def value(self, statement: str, *values: object) -> Any:
        """Return the first column of the first row, or None."""
        rows = self.run(statement, *values)
        return rows[0][0] if rows else None

    def insert(self, table: str, **values: object) -> int:
        statement = (
            f"INSERT INTO {table} ({','.join(values)}) VALUES ({','.join('?' * len(values))})"
        )
        with self._turn:
            self.run(statement, *values.values())
            return int(self.value("SELECT last_insert_rowid()"))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """When the block ends, all of its changes are on the disk itself, or none is."""
        with self._turn, store_faults(self.path):
            self._connection.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._connection.commit()
            finally:
                self._connection.rollback()

    def _lock_folder(self, resources: ExitStack) -> None:
        with store_faults(self.folder):
            self.folder.mkdir(parents=True, exist_ok=True)
            handle = os.open(self.folder, os.O_RDONLY | os.O_DIRECTORY)
            resources.callback(os.close, handle)
            try:  # the kernel lets go of this however the process ends
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise StoreError(f"{self.folder}: another trainer is using this store") from None

    def _address(self, write: bool) -> str:
        address = self.path.resolve().as_uri()
        if write:
            return address
        # On read-only media SQLite cannot make its index of the log, and nothing can be writing.
        frozen = not os.access(self.folder, os.W_OK) and not os.path.exists(f"{self.path}-wal")
        return f"{address}?{'immutable=1' if frozen else 'mode=ro'}"

    def _prepare(self, write: bool) -> None:
        if not write:
            self.run("BEGIN")
        blank = write and not self.run("SELECT 1 FROM sqlite_master")
        if not blank and self.value("PRAGMA application_id") != _APPLICATION_ID:
            raise StoreError(f"{self.path}: not a trainer's store")
        if (version := self.value("PRAGMA user_version")) > FORMAT_VERSION:
            raise StoreError(
                f"{self.path}: the store has format {version}, newer than this release reads "
                f"({FORMAT_VERSION}): upgrade plor_ros"
            )
        if write:
            self.run("PRAGMA journal_mode = WAL")  # one sync a commit, and readers block nobody
            self.run("PRAGMA synchronous = FULL")
            self.run(f"PRAGMA journal_size_limit = {8 << 20}")
        if blank:
            self._connection.executescript(_SCHEMA)
