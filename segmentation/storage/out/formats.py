"""How stored files are encoded. Each carries the format version, and a newer one is refused.

Tables and arrays also carry checksums, since damage in their middle would otherwise pass for data. Format 1 had none.
"""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
from pydantic import BaseModel, ValidationError

from segmentation.arrays import Arrays
from segmentation.errors import ActionsegError, Missing

FORMAT = 2
_KEY = "actionseg"
Header = dict[str, Any]
M = TypeVar("M", bound=BaseModel)


class Unreadable(ActionsegError):
    """A stored file is damaged, or is not the product's."""


class NewerFormat(ActionsegError):
    """A later release wrote the file. Nothing in its OUT is touched."""


DAMAGE = (Missing, Unreadable)


def _unreadable(where: str) -> Unreadable:
    return Unreadable(f"{where} is damaged, or was not written by actionseg")


def _dump(header: Header, indent: int | None = None) -> str:
    return json.dumps({"format": FORMAT} | header, indent=indent)


def load_json(data: bytes | str, where: str) -> Header:
    try:
        header = json.loads(data)
        newer = header["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise _unreadable(where) from None
    if newer:
        raise NewerFormat(f"{where} has format {header['format']}, and this actionseg reads up to {FORMAT}; upgrade it")
    return dict(header)


def dump_json(header: Header) -> bytes:
    return (_dump(header, indent=2) + "\n").encode()


def dump_typed(value: BaseModel) -> bytes:
    return dump_json(value.model_dump())


def typed(kind: type[M], fields: Header, where: str) -> M:
    try:
        return kind.model_validate(fields)
    except ValidationError:
        raise _unreadable(where) from None


def load_typed(kind: type[M], data: bytes, where: str) -> M:
    return typed(kind, load_json(data, where), where)


def _shape(schema: pa.Schema, rows: int) -> list[object]:
    """What the checksums of Parquet's pages leave out."""
    return [rows, *schema.names]


def dump_table(table: pa.Table, header: Header) -> bytes:
    sink, header = pa.BufferOutputStream(), header | {"shape": _shape(table.schema, len(table))}
    table = table.replace_schema_metadata({_KEY: _dump(header)})
    pq.write_table(table, sink, compression="zstd", write_page_checksum=True)
    return bytes(sink.getvalue())


@contextmanager
def _parquet(data: bytes, where: str) -> Iterator[tuple[pq.ParquetFile, Header]]:
    try:
        file = pq.ParquetFile(pa.BufferReader(data), page_checksum_verification=True)
        yield file, load_json((file.schema_arrow.metadata or {}).get(_KEY.encode(), b""), where)
    except (pa.ArrowException, OSError, ValueError):
        raise _unreadable(where) from None


def table_header(footer: bytes, where: str) -> Header:
    with _parquet(footer, where) as (_, header):
        return header


def load_table(data: bytes, where: str, columns: list[str] | None = None) -> tuple[pa.Table, Header]:
    with _parquet(data, where) as (file, header):
        table = file.read(columns)
        if header.get("shape") not in (None, _shape(file.schema_arrow, len(table))):
            raise _unreadable(where)
    return table, header


def _checksum(arrays: Mapping[str, np.ndarray]) -> int:
    total = 0
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(array.data, zlib.crc32(f"{name} {array.dtype} {array.shape}".encode(), total))
    return total


def dump_arrays(arrays: Arrays, header: Header) -> bytes:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, {_KEY: _dump(header | {"checksum": _checksum(contiguous)})})


def load_arrays(data: bytes, where: str) -> tuple[Arrays, Header]:
    try:
        arrays = safetensors.numpy.load(data)
        # safetensors gives metadata for paths only. The file opens with the length of its JSON header.
        metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")]).get("__metadata__", {})
    except (safetensors.SafetensorError, KeyError):
        raise _unreadable(where) from None
    header = load_json(metadata.get(_KEY, ""), where)
    if header["format"] > 1 and header.get("checksum") != _checksum(arrays):
        raise _unreadable(where)
    return arrays, header


def dump_parts(parts: Mapping[str, Mapping[str, np.ndarray]], header: Header) -> bytes:
    """Several sets of arrays in one file."""
    return dump_arrays({f"{part}/{name}": a for part, arrays in parts.items() for name, a in arrays.items()}, header)


def load_parts(data: bytes, where: str) -> tuple[dict[str, Arrays], Header]:
    arrays, header = load_arrays(data, where)
    parts: dict[str, Arrays] = {}
    for key, array in arrays.items():
        part, _, name = key.rpartition("/")
        parts.setdefault(part, {})[name] = array
    return parts, header
