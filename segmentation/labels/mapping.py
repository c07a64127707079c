"""A mapping of fine classes to coarse ones, as a table of two columns."""

from segmentation.errors import ActionsegError
from segmentation.segments import tidy_label
from segmentation.storage import Location, read_table_at
from segmentation.tables.sheets import Line, sheets_of
from segmentation.tables.table import is_empty


def read_mapping(location: Location) -> dict[str, str]:
    """By the fine class in lower case. A header, if there is one, maps a class that no label has."""
    sheets = sheets_of(read_table_at(location), str(location))
    starts = ((sheet, line) for sheet in sheets for line in sheet.head if len(list(filter(None, line.cells))) > 1)
    if not (found := next(starts, None)):
        raise ActionsegError(f"{location}: expected rows of a class and the class that it joins")
    sheet, first = found
    table = sheet.below(Line(first.number - 1, []))
    columns = [column.to_pylist() for column in table.columns if not is_empty(column).all()]
    mapping: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for row, cells in enumerate(zip(*(columns if sheet.separator == " " else columns[:2]), strict=True)):
        if len(pair := list(filter(None, map(tidy_label, cells)))) != 2:
            raise table.fault(row, "expected a class and the class that it joins; part names with spaces by a tab")
        fine, coarse = pair[0].casefold(), spellings.setdefault(pair[1].casefold(), pair[1])
        if mapping.setdefault(fine, coarse) != coarse:
            raise table.fault(row, f"{pair[0]} already joins {mapping[fine]}; take one row out")
    return mapping
