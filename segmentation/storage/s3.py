"""A prefix in AWS S3 or any compatible server."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from typing import Any, BinaryIO, cast

import boto3
from botocore import exceptions as boto_errors
from botocore.config import Config
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential
from urllib3.exceptions import SSLError

from segmentation.errors import Archived, Changed, Missing, StorageError
from segmentation.storage.base import TAIL, Entry, Store

BLOCK_BYTES = 8 << 20
ATTEMPTS = 8


class _Passing(StorageError):
    """What botocore does not retry: a connection that broke after the headers, or a write that met another."""


_retried = retry(
    retry=retry_if_exception_type(_Passing),
    stop=stop_after_attempt(ATTEMPTS),
    wait=wait_random_exponential(0.1, 10),
    reraise=True,
)
_ERROR_KINDS: dict[str, type[StorageError]] = {
    "404": Missing,
    "NoSuchKey": Missing,
    "PreconditionFailed": Changed,
    "ConditionalRequestConflict": _Passing,
    "InvalidRange": Changed,
    "InvalidObjectState": Archived,
}


@cache
def _client(endpoint: str | None, region: str | None, _environment: tuple[tuple[str, str], ...]) -> Any:
    attempts = int(os.environ.get("AWS_MAX_ATTEMPTS", ATTEMPTS))
    retries = {"mode": "standard", "total_max_attempts": attempts}
    config = Config(retries=retries, connect_timeout=10, max_pool_connections=32)
    try:
        return boto3.Session().client("s3", endpoint_url=endpoint, region_name=region, config=config)
    except ValueError as error:
        raise StorageError(f"S3 is set up wrongly: {error}") from None


class S3Store(Store):
    def __init__(self, uri: str) -> None:
        self.bucket, _, prefix = uri[len("s3://") :].partition("/")
        self.prefix = f"{prefix.rstrip('/')}/" if prefix.strip("/") else ""
        self.root = f"s3://{self.bucket}/{self.prefix}".rstrip("/")
        # Where the driver found S3 travels to the workers; credentials are each node's own.
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        # botocore sends no password that it finds there, but repeats it in its errors.
        self.endpoint = endpoint and re.sub(r"(^|(?<=://))(?!\w+://).*@", "", endpoint)
        self.region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")

    @contextmanager
    def _request(self, key: str) -> Iterator[Any]:
        environment = tuple(sorted(item for item in os.environ.items() if item[0].startswith("AWS_")))
        try:
            yield _client(self.endpoint, self.region, environment)
        except boto_errors.ClientError as error:
            code = error.response["Error"].get("Code", "")
            cause = f"{error.operation_name} failed with {code}: {error.response['Error'].get('Message')}"
            raise _ERROR_KINDS.get(code, StorageError)(f"{self.uri(key)}: {cause}") from None
        except boto_errors.BotoCoreError as error:
            raise StorageError(f"{self.uri(key)}: {' '.join(str(error).split())}") from None

    def walk(self, folder: str = "") -> Iterator[Entry]:
        prefix = self.prefix + (f"{folder}/" if folder else "")
        with self._request(folder) as client:
            paginator = client.get_paginator("list_objects_v2")
            pages = paginator.paginate(Bucket=self.bucket, Prefix=prefix, OptionalObjectAttributes=["RestoreStatus"])
            for page in pages:
                for item in page.get("Contents", []):
                    if not item["Key"].endswith("/"):
                        frozen = item.get("StorageClass") in ("GLACIER", "DEEP_ARCHIVE")
                        restored = "RestoreExpiryDate" in item.get("RestoreStatus", {})
                        key, modified = item["Key"][len(self.prefix) :], item["LastModified"].timestamp()
                        yield Entry(key, item["Size"], item["ETag"], modified, frozen and not restored)

    def stat(self, key: str) -> Entry:
        with self._request(key) as client:
            head = client.head_object(Bucket=self.bucket, Key=self.prefix + key)
        return Entry(key, head["ContentLength"], head["ETag"], head["LastModified"].timestamp())

    @_retried
    def _get(self, key: str, **conditions: str) -> tuple[bytes, str]:
        with self._request(key) as client:
            reply = client.get_object(Bucket=self.bucket, Key=self.prefix + key, **conditions)
        try:
            return reply["Body"].read(), reply["ETag"]
        except (boto_errors.BotoCoreError, SSLError) as error:
            raise _Passing(f"{self.uri(key)}: {error}") from None

    def read(self, key: str) -> bytes:
        return self._get(key)[0]

    def read_tail(self, key: str) -> tuple[bytes, str]:
        """No range can be asked of an empty file."""
        return self._get(key, Range=f"bytes=-{TAIL}") if self.stat(key).size > TAIL else self._get(key)

    def read_range(self, entry: Entry, start: int, size: int) -> bytes:
        last = min(start + size, entry.size) - 1
        return self._get(entry.key, Range=f"bytes={start}-{last}", IfMatch=entry.version)[0]

    @contextmanager
    def open(self, entry: Entry, *, jumping: bool = False) -> Iterator[BinaryIO]:
        reader = _BlockReader(partial(self.read_range, entry), entry.size, BLOCK_BYTES // 8 if jumping else BLOCK_BYTES)
        with io.BufferedReader(reader) as file:
            yield cast(BinaryIO, file)

    def write(self, key: str, data: bytes, **conditions: str) -> None:
        # A browser that follows a link to the report then shows it instead of saving it.
        kind = "text/html; charset=utf-8" if key.endswith(".html") else "application/octet-stream"
        with self._request(key) as client:
            client.put_object(Bucket=self.bucket, Key=self.prefix + key, Body=data, ContentType=kind, **conditions)

    @_retried
    def swap(self, key: str, data: bytes, *, tag: str | None) -> None:
        try:
            self.write(key, data, **({"IfMatch": tag} if tag else {"IfNoneMatch": "*"}))
        except (Changed, Missing):
            # A retry after a lost reply fails its condition against our own first attempt.
            if not (self.find(key) and self.read(key) == data):
                raise Changed(f"{self.uri(key)} was written by another run") from None

    def arrow(self, key: str) -> tuple[Any, str]:
        from pyarrow.fs import S3FileSystem

        with self._request(key) as client:  # pyarrow reads neither the endpoint's variables nor a bucket's region
            listing = client.list_objects_v2(Bucket=self.bucket, Prefix=self.prefix + key, MaxKeys=1)
            region = listing["ResponseMetadata"]["HTTPHeaders"].get("x-amz-bucket-region", client.meta.region_name)
            endpoint = None if client.meta.endpoint_url.endswith(".amazonaws.com") else client.meta.endpoint_url
        return S3FileSystem(endpoint_override=endpoint, region=region), f"{self.bucket}/{self.prefix}{key}"

    def delete(self, keys: Iterable[str]) -> None:
        objects = [{"Key": self.prefix + key} for key in keys]
        for start in range(0, len(objects), 1000):
            with self._request("") as client:
                request = {"Objects": objects[start : start + 1000], "Quiet": True}
                reply = client.delete_objects(Bucket=self.bucket, Delete=request)
            for refusal in reply.get("Errors", []):
                raise StorageError(f"s3://{self.bucket}/{refusal['Key']}: delete failed with {refusal['Code']}")


class _BlockReader(io.RawIOBase):
    """A seekable file over large ranged reads. A few blocks are kept, as demuxers seek to and fro."""

    def __init__(self, read: Callable[[int, int], bytes], size: int, block_bytes: int) -> None:
        remembering = lru_cache(maxsize=3 * BLOCK_BYTES // block_bytes)
        self._block = remembering(lambda index: read(index * block_bytes, block_bytes))
        self._size, self._block_bytes = size, block_bytes
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = (0, self._position, self._size)[whence] + offset
        if position < 0:
            raise ValueError("seek before the start of the file")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        index, offset = divmod(self._position, self._block_bytes)
        data = memoryview(self._block(index))[offset : offset + len(buffer)]
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)
