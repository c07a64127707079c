"""The ways in which a file may be a table: text under each separator, each sheet of a workbook, or Parquet.

The first rows of each are cheap to look at, so a reader takes the one in which it recognises a header.
"""

import csv
import io
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.errors import ActionsegError
from segmentation.tables.table import Table, is_empty, mask
from segmentation.tables.text import Text, to_text
from segmentation.tables.typed import parquet_cells, workbook_cells

_HEAD_ROWS = 60
_SEPARATORS = {"\t": "TSV", ";": "CSV with semicolons", "|": "text with bars", ",": "CSV", " ": "text with spaces"}
_CELLS_AT_ONCE = 20_000
_RULE = r"^[-=_*:+~ ]*$"
_COMMENT = r"^(#|//) "
_TOTAL = re.compile(r"(grand )?totals?:?", re.IGNORECASE)


class Line(NamedTuple):
    """A row that is not empty, less the empty cells at its end."""

    number: int
    cells: list[str]


def _lines(rows: Iterable[Sequence[str]]) -> Iterator[Line]:
    for number, row in enumerate(rows, 1):
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield Line(number, cells)


class Sheet(ABC):
    """`kind` is for telling the user what the file was taken for. `name` is that of a workbook's sheet."""

    where: str
    kind: str
    name: str | None = None
    separator: str | None = None

    @property
    @abstractmethod
    def head(self) -> list[Line]: ...

    @abstractmethod
    def _columns(self, skipped: int) -> list[pa.Array]:
        """All rows after the first few, empty ones too."""

    def below(self, header: Line) -> Table:
        """Without the rows that hold no data: empty ones, rules, comments, the header again, and a total at the end."""
        columns = self._columns(header.number)
        count = len(columns[0]) if columns else 0
        columns += [pa.repeat(pa.scalar("", pa.large_string()), count)] * (len(header.cells) - len(columns))
        names = header.cells + [""] * (len(columns) - len(header.cells))
        table = Table(self.where, names, columns, header.number + 1 + np.arange(count))
        if not count:
            return table
        # The first cell tells which rows need a closer look.
        marked = pc.match_substring_regex(columns[0], f"{_RULE}|{_COMMENT}")
        odd = np.flatnonzero(mask(pc.or_(marked, pc.equal(columns[0], names[0]))))
        few, wanted = [column.take(odd) for column in columns], np.ones(count, bool)
        ruled = reduce(np.logical_and, (mask(pc.match_substring_regex(cells, _RULE)) for cells in few))
        repeated = reduce(np.logical_and, (mask(pc.equal(cells, name)) for cells, name in zip(few, names, strict=True)))
        final = len(header.cells or columns) - 1  # a row that reaches it is data, whatever it begins with
        comment = mask(pc.match_substring_regex(few[0], _COMMENT)) & (is_empty(few[final]) | (final == 0))
        wanted[odd] = ~(ruled | repeated | comment)
        if wanted.any():
            last = np.flatnonzero(wanted)[-1]
            wanted[last] = not _TOTAL.fullmatch(next(filter(None, (column[last].as_py() for column in columns))))
        return table.only(wanted)


class _Separated(Sheet):
    def __init__(self, text: Text, separator: str, where: str) -> None:
        self._text, self.where = text.text, where
        self.separator: str = separator
        self.kind = _SEPARATORS[separator] + (f" in {text.encoding}" if text.encoding else "")

    def _rows(self, text: str) -> Iterator[list[str]]:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=self.separator, skipinitialspace=True)
        try:
            yield from reader
        except csv.Error:
            raise ActionsegError(
                f"{self.where}, row {reader.line_num}: a cell has no end; is a quote unclosed?"
            ) from None

    @cached_property
    def head(self) -> list[Line]:
        start = re.match(rf"(?:\s*[^\r\n]*){{1,{2 * _HEAD_ROWS}}}", self._text)
        lines: list[Line] = []
        try:
            lines.extend(islice(_lines(self._rows(start[0] if start else "")), _HEAD_ROWS))
        except ActionsegError:  # under another separator, a wide row is one endless cell
            return lines
        return lines

    @property
    def fit(self) -> tuple[int, int]:
        """Whether it parts most rows, and how many of them into one number of cells. Names have spaces too."""
        widths = Counter(len(line.cells) for line in self.head if len(line.cells) > 1)
        if 2 * widths.total() > len(self.head):
            return 2 if self.separator == " " else 3, max(widths.values())
        return 1 if self.separator == "," else 0, widths.total()

    def _columns(self, skipped: int) -> list[pa.Array]:
        rows, chunks = islice(self._rows(self._text), skipped, None), []
        at_once = _CELLS_AT_ONCE // max((len(line.cells) for line in self.head), default=1) + 1
        while some := list(islice(rows, at_once)):
            chunks.append(pa.array(some, pa.large_list(pa.large_string())))
        if not chunks:
            return []
        lists = pa.concat_arrays(chunks)
        cells, offsets = lists.values, lists.offsets.to_numpy()
        if self._text.count('"') % 2 and (open_ended := mask(pc.match_substring(cells, "\n"))).any():
            row = skipped + np.searchsorted(offsets, open_ended.argmax(), "right")
            raise ActionsegError(f"{self.where}, row {row}: a quote is never closed")
        cells, starts, widths = pc.utf8_trim_whitespace(cells), offsets[:-1], np.diff(offsets)
        if widths.max() * len(widths) > 100 * len(cells) + 10**6:
            row = skipped + 1 + widths.argmax()
            raise ActionsegError(f"{self.where}, row {row}: far more cells than the other rows")
        places = (pa.array(starts + index, mask=widths <= index) for index in range(widths.max()))
        return [cells.take(place).fill_null("") for place in places]


class Grid(Sheet):
    """Cells that came in columns."""

    def __init__(self, columns: list[pa.Array], where: str, kind: str, name: str | None = None) -> None:
        self._all, self.where, self.kind, self.name = columns, where, kind, name

    @cached_property
    def head(self) -> list[Line]:
        rows = zip(*(column[: 10 * _HEAD_ROWS].to_pylist() for column in self._all), strict=True)
        return list(islice(_lines(rows), _HEAD_ROWS))

    def _columns(self, skipped: int) -> list[pa.Array]:
        return [pc.utf8_trim_whitespace(column[skipped:]) for column in self._all]


def text_sheets(text: Text, where: str) -> list[Sheet]:
    """The likeliest separator first. One that parts nothing is left out, but for the comma."""
    sheets = [_Separated(text, separator, where) for separator in _SEPARATORS]
    parting = [sheet for sheet in sheets if any(sheet.fit)]
    return [*sorted(parting, key=lambda sheet: sheet.fit, reverse=True)]


def is_text(data: bytes) -> bool:
    return not data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")) and not data[:4] == data[-4:] == b"PAR1"


def sheets_of(data: bytes, where: str) -> list[Sheet]:
    if is_text(data):
        return text_sheets(to_text(data, where), where)
    if data.startswith(b"PAR1"):
        return [Grid(parquet_cells(data, where), where, "Parquet")]
    sheets = workbook_cells(data, where)
    return [
        Grid(columns, f"{where}, sheet {name}" if len(sheets) > 1 else where, "a workbook", name)
        for name, columns in sheets.items()
    ]


def refuse_extra_cells(table: Table, header: Line) -> None:
    for column in table.columns[len(header.cells) :]:
        if (filled := ~is_empty(column)).any():
            cause = (
                "more cells than the header has; put quotes around a cell with a separator in it, or name the column"
            )
            raise table.fault(int(filled.argmax()), cause)
