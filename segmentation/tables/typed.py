"""Workbooks and Parquet files as the text that their cells show, so that one reader serves them and CSV."""

import io
import re
import zipfile
import zlib

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from segmentation.errors import ActionsegError
from segmentation.limits import MAX_TABLE_BYTES, MAX_WORKBOOK_CELLS

# A time of day is stored as a moment of the day on which the workbook's calendar begins.
_DAY_ZERO = r"^(1899-12-3[01]|1904-01-01) "
_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="[A-Z]+\d+:([A-Z]+)(\d+)"')


def as_text(column: pa.Array) -> pa.Array:
    return column.cast(pa.large_string()).fill_null("")


def _refuse_huge(data: bytes, where: str) -> None:
    """Before it is unpacked. A stray cell in a far corner costs as much as a full sheet."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
            raise ActionsegError(f"{where} unpacks to more than the limit of {MAX_TABLE_BYTES // 10**6:,} MB; split it")
        for name in archive.namelist():
            with archive.open(name) as member:
                extent = _EXTENT.search(member.read(4096))
            if extent:
                width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(extent[1])))
                if width * int(extent[2]) > MAX_WORKBOOK_CELLS:
                    raise ActionsegError(
                        f"{where} has a sheet that reaches to {(extent[1] + extent[2]).decode()}, past the limit of "
                        f"{MAX_WORKBOOK_CELLS:,} cells; copy its table to a new workbook"
                    )


def workbook_cells(data: bytes, where: str) -> dict[str, list[pa.Array]]:
    """The columns of each visible sheet that has any, from its first row."""
    import fastexcel

    sheets = {}
    try:
        if data.startswith(b"PK"):
            _refuse_huge(data, where)
        workbook = fastexcel.read_excel(data)
        for name in workbook.sheet_names:
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.width:
                columns = map(as_text, sheet.to_arrow().columns)
                sheets[name] = [pc.replace_substring_regex(column, _DAY_ZERO, "") for column in columns]
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError):
        raise ActionsegError(
            f"{where} is damaged, has a password, or is no workbook; save it as .xlsx or CSV"
        ) from None
    return sheets


def with_names(table: pa.Table) -> list[pa.Array]:
    """Each plain column, with its name as its first cell."""
    flat = (field for field in table.schema if not pa.types.is_nested(field.type))
    plain = [field.name for field in flat if "binary" not in str(field.type)]
    return [pa.concat_arrays([as_text(pa.array([name])), as_text(table[name].combine_chunks())]) for name in plain]


def parquet_cells(data: bytes, where: str) -> list[pa.Array]:
    try:
        return with_names(pq.read_table(pa.BufferReader(data)))
    except (pa.ArrowException, OSError, ValueError):
        raise ActionsegError(f"{where} is a damaged Parquet file; write it again") from None
