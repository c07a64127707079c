"""How stored files are encoded. Each carries the format version, and a newer one is refused."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy

from segmentation.errors import ActionsegError

FORMAT = 1
_KEY = "actionseg"
Header = dict[str, Any]


class Unreadable(ActionsegError):
    """A stored file is damaged, or is not the product's."""


class NewerFormat(ActionsegError):
    """A later release wrote the file. Nothing in its OUT is touched."""


def _dump(header: Header, indent: int | None = None) -> str:
    return json.dumps({"format": FORMAT} | header, indent=indent)


def load_json(data: bytes | str, where: str) -> Header:
    try:
        header = json.loads(data)
        newer = header["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise Unreadable(f"{where} is damaged, or was not written by actionseg") from None
    if newer:
        raise NewerFormat(f"{where} has format {header['format']}, and this actionseg reads up to {FORMAT}; upgrade it")
    return dict(header)


def dump_json(header: Header) -> bytes:
    return (_dump(header, indent=2) + "\n").encode()


def dump_table(table: pa.Table, header: Header) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table.replace_schema_metadata({_KEY: _dump(header)}), sink, compression="zstd")
    return bytes(sink.getvalue())


def load_table(data: bytes, where: str, columns: list[str] | None = None) -> tuple[pa.Table, Header]:
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        header = load_json((file.schema_arrow.metadata or {}).get(_KEY.encode(), b""), where)
        return file.read(columns), header
    except (pa.ArrowException, OSError):
        raise Unreadable(f"{where} is damaged, or was not written by actionseg") from None


def dump_arrays(arrays: dict[str, np.ndarray], header: Header) -> bytes:
    contiguous = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    return safetensors.numpy.save(contiguous, {_KEY: _dump(header)})


def load_arrays(data: bytes, where: str) -> tuple[dict[str, np.ndarray], Header]:
    try:
        arrays = safetensors.numpy.load(data)
        # safetensors gives metadata for paths only. The file opens with the length of its JSON header.
        metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")]).get("__metadata__", {})
    except safetensors.SafetensorError:
        raise Unreadable(f"{where} is damaged, or was not written by actionseg") from None
    return arrays, load_json(metadata.get(_KEY, ""), where)


def dump_parts(parts: Mapping[str, Mapping[str, np.ndarray]], header: Header) -> bytes:
    """Several sets of arrays in one file."""
    return dump_arrays({f"{part}/{name}": a for part, arrays in parts.items() for name, a in arrays.items()}, header)


def load_parts(data: bytes, where: str) -> tuple[dict[str, dict[str, np.ndarray]], Header]:
    arrays, header = load_arrays(data, where)
    parts: dict[str, dict[str, np.ndarray]] = {}
    for key, array in arrays.items():
        part, _, name = key.rpartition("/")
        parts.setdefault(part, {})[name] = array
    return parts, header
