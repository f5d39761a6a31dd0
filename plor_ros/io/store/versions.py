"""The store's models: a file for each version, and `accepted.plor`."""

import contextlib
import zlib
from pathlib import Path
from typing import NamedTuple

from plor_ros.io.atomic import write_atomically
from plor_ros.io.store.database import Database, StoreError, store_faults

ACCEPTED_FILE = "accepted.plor"
KEPT_DRAFTS = 20


class Version(NamedTuple):
    number: int
    checksum: int
    revision: int  # of the labels that it has learnt
    codebook: int  # versions with the same number here share their trees


def checksum(content: bytes) -> int:
    """Return what a model is known by, in the store and in the segmenter's log."""
    return zlib.crc32(content)


class Versions:
    """A row is written before its file and deleted after it, so a crash leaves no stray file."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._folder = database.folder / "versions"
        self.accepted_path = database.folder / ACCEPTED_FILE
        with store_faults(self._folder):
            self._folder.mkdir(exist_ok=True)
            for unfinished in self._folder.glob(".*.part"):
                unfinished.unlink()
            for version in self._select("NOT start"):
                if not self.path(version).exists():
                    self._delete(version)

    def history(self) -> list[Version]:
        """Return the current version, and then those that rolling back leads to."""
        return self._select("NOT withdrawn")

    def start(self) -> Version | None:
        return next(iter(self._select("start")), None)

    def path(self, version: Version) -> Path:
        return self._folder / f"{version.number:06d}-{version.checksum:08x}.plor"

    def read(self, version: Version) -> bytes:
        with store_faults(self.path(version)):
            content = self.path(version).read_bytes()
        if checksum(content) != version.checksum:
            raise StoreError(f"{self.path(version)}: the file is damaged")
        return content

    def add(self, content: bytes, revision: int, codebook: int, start: bool = False) -> Version:
        """Store a model as the current version, and prune the oldest drafts."""
        fields = {"checksum": checksum(content), "revision": revision, "codebook": codebook}
        version = Version(self._database.insert("versions", **fields, start=False), **fields)
        try:
            with store_faults(self.path(version)):
                write_atomically(self.path(version), content)
        except StoreError:
            with contextlib.suppress(StoreError):  # or the next opening does it
                self._delete(version)
            raise
        if start:
            self._database.run("UPDATE versions SET start = 1 WHERE id = ?", version.number)
        drafts = "NOT start AND NOT accepted AND "
        old = self._select(drafts + "NOT withdrawn")[KEPT_DRAFTS:]
        with contextlib.suppress(StoreError):  # the version is stored; pruning can wait
            for draft in old + self._select(drafts + "withdrawn"):
                self._delete(draft)
        return version

    def roll_back(self, to: Version, revision: int) -> None:
        """Make an earlier version current, as the answer to the labels of this revision."""
        with self._database.transaction():
            self._database.run("UPDATE versions SET withdrawn = 1 WHERE id > ?", to.number)
            self._database.run("UPDATE versions SET revision = ? WHERE id = ?", revision, to.number)

    def accept(self, version: Version) -> bytes:
        """Keep a version for good, make it the accepted one, and return its content."""
        content = self.read(version)
        self._database.run("UPDATE versions SET accepted = 1 WHERE id = ?", version.number)
        with store_faults(self.accepted_path):
            write_atomically(self.accepted_path, content)
        return content

    def accepted(self) -> tuple[bytes, int | None] | None:
        """Return the accepted file's content, and its version unless it came from elsewhere."""
        if not self.accepted_path.exists():
            return None
        with store_faults(self.accepted_path):
            content = self.accepted_path.read_bytes()
        query = "SELECT max(id) FROM versions WHERE accepted AND checksum = ?"
        return content, self._database.value(query, checksum(content))

    def _select(self, condition: str) -> list[Version]:
        query = f"SELECT id, checksum, revision, codebook FROM versions WHERE {condition}"
        return [Version(*row) for row in self._database.run(f"{query} ORDER BY id DESC")]

    def _delete(self, version: Version) -> None:
        with store_faults(self.path(version)):
            self.path(version).unlink(missing_ok=True)
        self._database.run("DELETE FROM versions WHERE id = ?", version.number)
