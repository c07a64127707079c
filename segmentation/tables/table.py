"""The cells below a header, as columns of text."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from segmentation.errors import ActionsegError


def words_of(cell: str) -> list[str]:
    """`Start (s)`, `start_s` and `startS` have the same."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", cell))
    return re.findall(r"[^\W_]+", spaced.casefold())


def column_name(cell: str) -> str:
    return "_".join(words_of(cell))


def find_column(header: Iterable[str], names: Iterable[str]) -> int | None:
    """The column with the earliest of these names. Where its words part makes no difference."""
    joined = ["".join(words_of(cell)) for cell in header]
    wanted = ("".join(words_of(name)) for name in names)
    return next((joined.index(name) for name in wanted if name in joined), None)


def mask(booleans: pa.Array) -> np.ndarray:
    return np.asarray(booleans.to_numpy(zero_copy_only=False))


def is_empty(cells: pa.Array) -> np.ndarray:
    return mask(pc.equal(cells, ""))


def categories(cells: pa.Array) -> tuple[list[str], np.ndarray]:
    """The distinct cells in the order in which they first come, and each cell's number among them."""
    encoded = cells.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


@dataclass(frozen=True)
class Table:
    """`header` is as it was typed, and `rows` has each row's number as a spreadsheet would show it."""

    where: str
    header: list[str]
    columns: list[pa.Array]
    rows: np.ndarray

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def titles(self) -> list[str]:
        """What messages call the columns."""
        return [cell or f"column {number}" for number, cell in enumerate(self.header, 1)]

    def find(self, names: Iterable[str]) -> int | None:
        """Like `find_column`, but it refuses a name that two different columns have."""
        if (first := find_column(self.header, names)) is not None:
            rest = find_column(self.header[first + 1 :], [self.header[first]])
            if rest is not None and self.columns[first] != self.columns[first + 1 + rest]:
                raise ActionsegError(f"{self.where}: two columns are named {self.header[first]}; rename one")
        return first

    def only(self, wanted: np.ndarray) -> "Table":
        if wanted.all():
            return self
        return replace(self, columns=[column.filter(wanted) for column in self.columns], rows=self.rows[wanted])

    def fault(self, row: int, cause: str) -> ActionsegError:
        return ActionsegError(f"{self.where}, row {self.rows[row]}: {cause}")

    def refuse(self, faulty: np.ndarray, column: int, expected: str) -> None:
        """Names the first faulty cell, if there is one."""
        if faulty.any():
            cell = self.columns[column][row := int(faulty.argmax())].as_py()
            found = f"{self.titles[column]} is {cell[:60]!r}" if cell else f"no {self.titles[column]}"
            raise self.fault(row, f"{found}; expected {expected}")
