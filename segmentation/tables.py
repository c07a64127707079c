"""Tables as people type them and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

import charset_normalizer

from segmentation.errors import ActionsegError

Row = tuple[int, dict[str, str]]
_HEADER_WITHIN_ROWS = 50


def to_text(data: bytes) -> str:
    return str(charset_normalizer.from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best() or "")


def column_name(cell: str) -> str:
    """`Start (s)` and `start_s` are one name."""
    return re.sub(r"[\W_]+", "_", cell.lower()).strip("_")


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        if any(stripped := [cell.strip() for cell in cells]):
            yield reader.line_num, stripped


def read_table(data: bytes, where: str, required: Mapping[str, Sequence[str]]) -> tuple[dict[str, str], list[Row]]:
    """The name under which each required column was found, and the numbered rows below the header.

    The header is the first row that holds one of the accepted names for every required column.
    """
    text = to_text(data)
    try:
        for delimiter in ",;\t|":
            rows = _rows(text, delimiter)
            for _, cells in islice(rows, _HEADER_WITHIN_ROWS):
                header = [column_name(cell) for cell in cells]
                found = {role: next((n for n in names if n in header), "") for role, names in required.items()}
                if all(found.values()):
                    if twice := [name for name in found.values() if header.count(name) > 1]:
                        raise ActionsegError(f"{where}: two columns are named {twice[0]}")
                    return found, [_named(where, header, *row) for row in rows if row[1] != cells]
    except csv.Error as error:
        raise ActionsegError(f"{where}: {error}") from None
    raise ActionsegError(f"{where}: found no header row with the columns {', '.join(required)}")


def _named(where: str, header: list[str], number: int, cells: list[str]) -> Row:
    if any(cells[len(header) :]):
        raise ActionsegError(f"{where}, row {number}: more cells than the header has; is a separator unquoted?")
    return number, dict(zip(header, cells + [""] * len(header), strict=False))
