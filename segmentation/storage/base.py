"""The interface that local folders and S3 prefixes share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any, BinaryIO, NamedTuple

from segmentation.errors import Missing

# Room for the footer of a Parquet file.
TAIL = 1 << 16


class Entry(NamedTuple):
    """A listed file. `version` changes whenever its content does."""

    key: str
    size: int
    version: str
    modified: float = 0.0
    archived: bool = False


class Store(ABC):
    """Files below one root, by `/`-separated key. Picklable, and free of credentials."""

    root: str

    def uri(self, key: str) -> str:
        return f"{self.root.rstrip('/')}/{key}"

    @abstractmethod
    def walk(self, folder: str = "") -> Iterator[Entry]:
        """Every file below `folder`, in no set order; nothing if the folder does not exist."""

    @abstractmethod
    def stat(self, key: str) -> Entry:
        """The entry that `walk` would give. Raises `Missing`."""

    @abstractmethod
    def open(self, entry: Entry, *, jumping: bool = False) -> AbstractContextManager[BinaryIO]:
        """A seekable reader of that very version. Raises `Changed` or `Missing` if it is gone.

        For a reader that is `jumping` about, it fetches less at a time.
        """

    @abstractmethod
    def read(self, key: str) -> bytes:
        """Raises `Missing`."""

    @abstractmethod
    def read_tail(self, key: str) -> tuple[bytes, str]:
        """The last `TAIL` bytes, and the tag that `swap` needs to replace the file. Raises `Missing`."""

    @abstractmethod
    def write(self, key: str, data: bytes) -> None:
        """Replace the file atomically."""

    @abstractmethod
    def swap(self, key: str, data: bytes, *, tag: str | None) -> None:
        """Write only if the file still has `tag` (None: does not exist), or raise `Changed`."""

    @abstractmethod
    def delete(self, keys: Iterable[str]) -> None:
        """Remove the files that exist."""

    @abstractmethod
    def arrow(self, key: str) -> tuple[Any, str]:
        """A pyarrow file system and the path in it, for a library that writes there by itself."""

    def read_range(self, entry: Entry, start: int, size: int) -> bytes:
        """Up to `size` bytes of that very version."""
        with self.open(entry) as file:
            file.seek(start)
            return file.read(size)

    def find(self, key: str) -> Entry | None:
        try:
            return self.stat(key)
        except Missing:
            return None
