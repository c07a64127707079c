"""Local folders and S3 behind one interface, and what the product keeps in them."""

import os

from segmentation.errors import ActionsegError, UsageError
from segmentation.limits import MAX_TABLE_BYTES
from segmentation.redaction import without_secrets
from segmentation.storage.base import Entry, Store
from segmentation.storage.local import LocalStore

__all__ = ["Entry", "Location", "Store", "open_parent", "open_store", "read_file", "read_table_at", "read_table_file"]

Location = str | os.PathLike[str]


def _plain(location: Location) -> str:
    text = os.fspath(location)
    if "://" in text and without_secrets(text) != text:
        raise UsageError(
            f"{text} was given with a password or signature; S3 takes credentials from the AWS_* variables"
        )
    return text


def open_store(location: Location) -> Store:
    """The store rooted at a local path or an `s3://` URI."""
    text = _plain(location)
    if text.lower().startswith("s3://"):
        from segmentation.storage.s3 import S3Store

        return S3Store(text)
    if not text or "://" in text or text.lower().startswith("s3:"):
        raise UsageError(f"{text!r} is neither a local path nor an s3://bucket/prefix URI")
    return LocalStore(text)


def open_parent(location: Location) -> tuple[Store, str]:
    """The store that holds one file, and that file's key."""
    folder, slash, name = _plain(location).rpartition("/")
    return open_store(folder or slash or "."), name


def read_file(location: Location) -> bytes:
    store, key = open_parent(location)
    return store.read(key)


def read_table_file(store: Store, entry: Entry) -> bytes:
    """A label file, manifest or the like, unless it is past their limit."""
    if entry.size > MAX_TABLE_BYTES:
        raise ActionsegError(f"{store.uri(entry.key)} is past the limit of {MAX_TABLE_BYTES // 10**6:,} MB; split it")
    return store.read(entry.key)


def read_table_at(location: Location) -> bytes:
    store, key = open_parent(location)
    return read_table_file(store, store.stat(key))
