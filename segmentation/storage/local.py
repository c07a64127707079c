"""A folder on a local or shared disk."""

import fcntl
import hashlib
import os
import stat
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from segmentation.errors import Changed, Missing, StorageError
from segmentation.storage.base import TAIL, Entry, Store

PARTIAL_PREFIX = ".actionseg-partial-"


def _entry(key: str, status: os.stat_result) -> Entry:
    return Entry(key, status.st_size, str(status.st_mtime_ns), status.st_mtime)


class LocalStore(Store):
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).expanduser().resolve()
        self.root = str(self.path)

    @contextmanager
    def _errors(self, key: str) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, NotADirectoryError) as error:
            raise Missing(f"{self.uri(key)} does not exist") from error
        except OSError as error:
            raise StorageError(f"{self.uri(key)}: {error.strerror}") from error

    def walk(self, folder: str = "") -> Iterator[Entry]:
        return self._walk(folder, frozenset())

    def _walk(self, folder: str, ancestors: frozenset[Path]) -> Iterator[Entry]:
        path = (self.path / folder).resolve()
        if path in ancestors:  # a link back to a parent
            return
        with suppress(Missing), self._errors(folder), os.scandir(path) as children:
            for child in children:
                key = f"{folder}/{child.name}" if folder else child.name
                if child.is_dir():
                    if not child.name.startswith((".", "lost+found")):
                        yield from self._walk(key, ancestors | {path})
                elif child.is_file():
                    with suppress(FileNotFoundError):
                        yield _entry(key, child.stat())

    def stat(self, key: str) -> Entry:
        with self._errors(key):
            status = (self.path / key).stat()
        if not stat.S_ISREG(status.st_mode):
            raise Missing(f"{self.uri(key)} is not a file")
        return _entry(key, status)

    @contextmanager
    def open(self, entry: Entry, *, jumping: bool = False) -> Iterator[BinaryIO]:
        with self._errors(entry.key), (self.path / entry.key).open("rb") as file:
            try:
                yield file
            finally:
                # Also after a failure: a half-replaced file looks damaged, and is not.
                if self.stat(entry.key)[:3] != entry[:3]:
                    raise Changed(f"{self.uri(entry.key)} changed while it was read")

    def read(self, key: str) -> bytes:
        with self._errors(key):
            return (self.path / key).read_bytes()

    def read_tail(self, key: str) -> tuple[bytes, str]:
        """The tail serves as a tag, since a file that is swapped says there which version it is."""
        with self._errors(key), (self.path / key).open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - TAIL, 0))
            data = file.read()
        return data, hashlib.sha256(data).hexdigest()

    def write(self, key: str, data: bytes) -> None:
        target = self.path / key
        partial = target.with_name(PARTIAL_PREFIX + uuid.uuid4().hex)
        with self._errors(key):
            target.parent.mkdir(parents=True, exist_ok=True)
            try:
                with partial.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                partial.replace(target)
            finally:
                partial.unlink(missing_ok=True)

    def swap(self, key: str, data: bytes, *, tag: str | None) -> None:
        with self._errors(key):
            self.path.mkdir(parents=True, exist_ok=True)
            # The kernel drops the lock with its process, so a kill leaves nothing to clear.
            with (self.path / ".actionseg-lock").open("a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if (self.read_tail(key)[1] if self.find(key) else None) != tag:
                    raise Changed(f"{self.uri(key)} was written by another run")
                self.write(key, data)

    def arrow(self, key: str) -> tuple[Any, str]:
        from pyarrow.fs import LocalFileSystem

        return LocalFileSystem(), self.uri(key)

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            with self._errors(key):
                (self.path / key).unlink(missing_ok=True)
            with suppress(OSError):  # only an empty folder goes
                (self.path / key).parent.rmdir()
