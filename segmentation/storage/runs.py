"""OUT: its runs, and how one of them becomes the result.

A run writes all of its files below `runs/<id>/`, then replaces the head file, on condition that no other
run has done so since it began. That one write is the publication, so there is no lock, and a kill at any
moment leaves a whole result. The head is `segments.parquet`, or `videos.parquet` for `extract`.
"""

import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import pyarrow as pa

from segmentation.errors import ActionsegError, Changed, Missing
from segmentation.segments import Segments
from segmentation.storage import Location, formats, layout, open_store, results
from segmentation.storage.formats import Header
from segmentation.storage.local import PARTIAL_PREFIX
from segmentation.storage.results import Item, Picture, Result

_PARTIAL_GRACE_S = 3600


class Head(NamedTuple):
    """The published run, and the tag needed to replace it."""

    run: str
    tag: str


class Overtaken(ActionsegError):
    """Another run published first."""


def new_run_id() -> str:
    """Ids sort by the time that their runs began."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{secrets.token_hex(2)}"


class Out:
    def __init__(self, location: Location, command: str | None = None) -> None:
        """Without a command, OUT must exist, and says which is its own."""
        self.store = open_store(location)
        try:
            self.marker: Header | None = self._json(layout.MARKER)
        except Missing:
            self.marker = None
        owner = self.marker["command"] if self.marker else command
        if not owner:
            raise self.nothing_published()
        if command and owner != command:
            raise ActionsegError(f"{self.store.root} holds the result of {owner}; give {command} another folder")
        self.command: str = owner
        self.head_file = layout.VIDEOS if owner == "extract" else layout.SEGMENTS

    def nothing_published(self) -> ActionsegError:
        return ActionsegError(f"{self.store.root} holds no result")

    def _json(self, key: str) -> Header:
        return formats.load_json(self.store.read(key), self.store.uri(key))

    def table(self, key: str, columns: list[str] | None = None) -> tuple[pa.Table, Header]:
        return formats.load_table(self.store.read(key), self.store.uri(key), columns)

    def claim(self) -> None:
        """Mark OUT as the product's, unless that would put a user's file in harm's way."""
        if self.marker:
            return
        names = (layout.MODEL, layout.MODEL_CARD) if self.command == "train" else layout.TOP_FILES
        taken = [name for name in names if name != layout.MARKER and self.store.find(name)]
        if taken and not self.store.find(layout.MARKER):
            raise ActionsegError(f"{self.store.uri(taken[0])} was not written by actionseg; choose another folder")
        with suppress(Changed):
            self.store.swap(layout.MARKER, formats.dump_json({"command": self.command}), tag=None)
        self.marker = Out(self.store.root, self.command).marker

    def head(self) -> Head | None:
        if not self.marker:
            return None
        try:
            data, tag = self.store.read_tagged(self.head_file)
        except Missing:
            return None
        return Head(formats.load_table(data, self.store.uri(self.head_file), [])[1]["run"], tag)

    def record(self, run: str) -> Header:
        return self._json(layout.run_file(run, layout.RECORD))

    def items(self, run: str) -> list[Item]:
        return results.table_items(self.table(layout.run_file(run, layout.VIDEOS))[0])

    def _segments(self, run: str, name: str) -> dict[str, Segments]:
        return results.table_segments(self.table(layout.run_file(run, name))[0])[0]

    def truth(self, run: str) -> dict[str, Segments]:
        with suppress(Missing):
            return self._segments(run, layout.TRUTH)
        return {}

    def pictures(self, run: str) -> list[Picture]:
        with suppress(Missing):
            return results.table_pictures(self.table(layout.run_file(run, layout.PICTURES))[0])
        return []

    def load(self, run: str) -> Result:
        result = Result(self.record(run), self.items(run))
        if self.head_file == layout.SEGMENTS:
            result.segments = self._segments(run, layout.UNNAMED if result.record["names"] else layout.SEGMENTS)
            result.truth = self.truth(run)
            key = layout.run_file(run, layout.MODEL)
            result.models, result.pictures = (
                formats.load_parts(self.store.read(key), self.store.uri(key))[0],
                self.pictures(run),
            )
        return result

    def published(self) -> tuple[pa.Table, Header]:
        try:
            return self.table(layout.SEGMENTS)
        except Missing:
            raise self.nothing_published() from None

    def current(self) -> tuple[Head, Result]:
        if self.head_file != layout.SEGMENTS or not (head := self.head()):
            raise self.nothing_published()
        return head, self.load(head.run)

    def publish(self, result: Result, *, replacing: Head | None) -> None:
        run = result.record["run"]
        tables = {
            layout.VIDEOS: results.items_table(result.items),
            layout.FAILURES: results.failures_table(result.items),
        }
        files = {layout.RECORD: formats.dump_json(result.record)}
        if result.segments:
            unnamed = result.segments if result.record["names"] else {}
            segments = {layout.SEGMENTS: result.named(), layout.UNNAMED: unnamed, layout.TRUTH: result.truth}
            tables |= {name: results.segments_table(s, result.activities) for name, s in segments.items() if s}
            files[layout.MODEL] = formats.dump_parts(result.models, {})
        if result.pictures:
            tables[layout.PICTURES] = results.pictures_table(result.pictures)
        files |= {name: formats.dump_table(table, {"run": run}) for name, table in tables.items()}
        for name, data in files.items():
            self.store.write(layout.run_file(run, name), data)
        try:
            self.store.swap(self.head_file, files[self.head_file], tag=replacing.tag if replacing else None)
        except Changed:
            raise Overtaken(f"another run published to {self.store.root} first") from None

    def forget_pictures(self, record: Header, keys: set[str]) -> None:
        """Every run that is kept loses its pictures of all videos but those with these keys."""
        for run in record["history"]:
            pictures, name = self.pictures(run), layout.run_file(run, layout.PICTURES)
            if len(kept := [picture for picture in pictures if picture.key in keys]) < len(pictures):
                self.store.write(name, formats.dump_table(results.pictures_table(kept), {"run": run}))

    def prune(self, record: Header) -> None:
        """Delete the runs outside the published run's history, and the cache entries that no kept run uses.

        Only files older than that run go, so a run that began after it loses nothing.
        """
        kept, store = record["history"], self.store
        runs, cache = list(store.walk("runs")), list(store.walk("cache"))
        head = self.head()
        if not head or head.run != record["run"]:
            return
        published = store.stat(layout.run_file(head.run, layout.RECORD)).modified
        used = set()
        for run in kept:
            with suppress(Missing):
                used.update(self.table(layout.run_file(run, layout.VIDEOS), ["key"])[0]["key"].to_pylist())
        stale = []
        for entry in runs + cache:
            if match := layout.RUN_FILE.fullmatch(entry.key):
                unused = match[1] not in kept and match[1] < head.run
            elif match := layout.CACHE_FILE.fullmatch(entry.key):
                unused = match[1] not in used
            else:
                partial = entry.key.rpartition("/")[2].startswith(PARTIAL_PREFIX)
                unused = partial and entry.modified < time.time() - _PARTIAL_GRACE_S
            if unused and entry.modified <= published:
                stale.append(entry.key)
        store.delete(stale)
