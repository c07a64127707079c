"""A manifest: a table with a row for each recording."""

import os
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa

from segmentation.errors import ActionsegError
from segmentation.limits import MAX_VIDEOS
from segmentation.redaction import without_secrets
from segmentation.segments import tidy_label
from segmentation.storage import Entry, Store, open_store
from segmentation.storage.source.recordings import DEFAULT_ACTIVITY, Recording, Source, is_absolute, top_folder
from segmentation.storage.source.suffixes import FEATURE_SUFFIXES, VIDEO_SUFFIXES, suffix_of
from segmentation.tables.numbers import matches
from segmentation.tables.sheets import Line, Sheet, refuse_extra_cells, sheets_of
from segmentation.tables.table import Table, categories, find_column, is_empty

_PATH_COLUMNS = (
    "video path uri file filename video_path file_path video_file video_uri video_name url recording".split()
)
_ACTIVITY_COLUMNS = ("activity", "procedure")
# For more rows than this in one folder, listing it takes fewer requests than asking for each.
_LISTED_FROM = 2000


def _is_path(cell: str) -> bool:
    return suffix_of(without_secrets(cell)) in VIDEO_SUFFIXES | FEATURE_SUFFIXES


def _header(sheet: Sheet) -> tuple[Line, int] | None:
    """The header and the column of paths. Without a known name, that is the one whose cells are paths."""
    for line in sheet.head:
        if (column := find_column(line.cells, _PATH_COLUMNS)) is not None:
            return line, column
    for above, line in zip([None, *sheet.head], sheet.head, strict=False):
        column = next((index for index, cell in enumerate(line.cells) if _is_path(cell)), None)
        rest = [other.cells for other in sheet.head if other.number >= line.number]
        if column is not None and 2 * sum(_is_path([*cells, *[""] * column][column]) for cells in rest) > len(rest):
            return above if above and len(above.cells) >= len(line.cells) else Line(line.number - 1, []), column
    return None


def _table(data: bytes, where: str) -> tuple[Sheet, Table, int] | None:
    sheets = [sheet for sheet in sheets_of(data, where) if sheet.separator != " "]
    found = [(sheet, *seen) for sheet in sheets if (seen := _header(sheet))]
    if not found:
        return None
    sheet, header, column = found[0]
    if sheet.name and len(found) > 1:
        raise ActionsegError(f"{where}: the sheets {sheet.name} and {found[1][0].name} both list videos; keep one")
    table = sheet.below(header)
    if header.cells:
        refuse_extra_cells(table, header)
        table.find([header.cells[column]])
    return sheet, table, column


def _shared_folder(paths: list[str]) -> str:
    """Not `os.path.commonpath`, which would take the second slash out of `s3://`."""
    return os.path.commonprefix(paths).rpartition("/")[0]  # noqa: RUF071


def _by_folder(names: list[str]) -> list[str]:
    """Full paths are told apart by the first folder below the one that they share, or else have their own's name."""
    folders = {name.rpartition("/")[0] for name in names if is_absolute(name)}
    shared = len(_shared_folder([f"{folder}/" for folder in folders]))
    if len(folders) == 1:
        shared = min(folders).rfind("/")
    return [top_folder(name[shared + 1 :] if is_absolute(name) else name) for name in names]


def _activities(table: Table, column: int) -> list[str]:
    """Spacing and letter case do not make another."""
    table.refuse(is_empty(table.columns[column]), column, "an activity in every row")
    words, codes = categories(table.columns[column])
    spellings: dict[str, str] = {}
    tidied = [spellings.setdefault(word.casefold(), word) for word in map(tidy_label, words)]
    return list(np.array(tidied, object)[codes])


def _entries(store: Store, keys: list[str]) -> list[Entry | None]:
    if len(keys) < _LISTED_FROM:
        with ThreadPoolExecutor(16) as threads:
            return list(threads.map(store.find, keys))
    shared = _shared_folder(keys)
    listed = {entry.key: entry for entry in store.walk(shared)}
    # A listing leaves out hidden folders, and does not go up.
    return [listed.get(key) or (store.find(key) if key.startswith(".") or "/." in key else None) for key in keys]


def _located(store: Store, activities: dict[str, str]) -> list[Recording]:
    folders: dict[str | None, list[str]] = defaultdict(list)
    for name in activities:
        folders[name.rpartition("/")[0] or "/" if is_absolute(name) else None].append(name)

    def locate(folder: str | None) -> list[Recording]:
        home, names = open_store(folder) if folder else store, folders[folder]
        entries = _entries(home, [name.rpartition("/")[2] for name in names] if folder else names)
        return [Recording(name, activities[name], home, entry) for name, entry in zip(names, entries, strict=True)]

    with ThreadPoolExecutor(16) as threads:
        return [recording for some in threads.map(locate, folders) for recording in some]


def _names(cells: pa.Array) -> list[str]:
    names = (name.replace("\\", "/").removeprefix("./") for name in cells.to_pylist())
    return [without_secrets(name) if "?" in name or "@" in name else name for name in names]


def read_manifest(store: Store, key: str, data: bytes, *, by_folder: bool) -> Source | None:
    """None for a table that lists no files."""
    if not (found := _table(data, store.uri(key))):
        return None
    sheet, table, column = found
    if len(table) > MAX_VIDEOS:
        raise ActionsegError(f"{table.where} holds more than the limit of {MAX_VIDEOS:,} recordings")
    if not len(table):
        raise ActionsegError(f"{table.where} has a header and no rows; list a video on each")
    table.refuse(matches(table.columns[column], r"^$|\x00"), column, "a video's path")
    names, stated = _names(table.columns[column]), table.find(_ACTIVITY_COLUMNS)
    if stated is not None:
        listed = _activities(table, stated)
    else:
        listed = _by_folder(names) if by_folder else [DEFAULT_ACTIVITY] * len(names)
    activities = dict(zip(names, listed, strict=True))
    for row, (name, activity) in enumerate(zip(names, listed, strict=True)) if len(activities) < len(names) else ():
        if activities[name] != activity:
            last = len(names) - 1 - names[::-1].index(name)
            raise table.fault(last, f"{name} is already in {activity}, in row {table.rows[row]}; take one out")
    suffixes = {name.rpartition(".")[2].lower() for name in activities}
    is_video = bool(suffixes & VIDEO_SUFFIXES) or not suffixes & FEATURE_SUFFIXES
    titles = ", ".join(table.titles[index] for index in (column, stated) if index is not None)
    note = f"{table.where}: a manifest, as {sheet.kind} ({titles}); {len(activities):,} recordings"
    recordings = _located(store, activities)
    return Source(store.uri(key), store.root, recordings, is_video, notes=(note,), has_activities=stated is not None)
