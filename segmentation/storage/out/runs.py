"""OUT: its runs, and how one of them becomes the result.

A run writes all of its files below `runs/<id>/`, then replaces the head file, on condition that no other
run has done so since it began. That one write is the publication, so there is no lock, and a kill at any
moment leaves a whole result. The head is `segments.parquet`, or `videos.parquet` for `extract`. It is a copy of the
run's under today's names, so nothing is lost with it.
"""

import secrets
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

import pyarrow as pa

from segmentation.errors import ActionsegError, Changed, StorageError
from segmentation.segments import Segments
from segmentation.storage import Location, open_store
from segmentation.storage.out import formats, layout, results
from segmentation.storage.out.cache import digest
from segmentation.storage.out.formats import DAMAGE, Header
from segmentation.storage.out.old_models import migrated
from segmentation.storage.out.people import Options
from segmentation.storage.out.records import Marker, RunRecord
from segmentation.storage.out.results import Item, Result, Thumbnail


class Head(NamedTuple):
    """The published run, a hash of the names that it is shown under, and the tag needed to replace it.

    A damaged head has only a tag, and a missing one nothing.
    """

    run: str | None = None
    names: str | None = None
    tag: str | None = None

    def shows(self, record: RunRecord) -> bool:
        return (self.run, self.names) == (record.run, digest(record.names))


class Latest(NamedTuple):
    """`run` is the newest, and `result` the newest that can be read. `damage` has the files that cannot."""

    head: Head
    run: str | None
    result: Result | None
    damage: list[str]


class Overtaken(ActionsegError):
    """Another run published first."""


def new_run_id() -> str:
    """Ids sort by the time that their runs began."""
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S-%f}-{secrets.token_hex(2)}"


class Out:
    def __init__(self, location: Location, command: str | None = None) -> None:
        """Without a command, OUT must exist, and says which is its own."""
        self.store = open_store(location)
        self.marker = self._marker(command)
        owner = self.marker.command if self.marker else command
        if not owner:
            raise self.nothing_published()
        if command and owner != command:
            raise ActionsegError(f"{self.store.root} holds the result of {owner}; give {command} another folder")
        self.command: str = owner
        self.head_file = layout.VIDEOS if owner == "extract" else layout.SEGMENTS

    def _marker(self, command: str | None) -> Marker | None:
        """One that is lost or damaged is made up from what else is there, with format 0 until it is written."""
        try:
            return self.typed(Marker, layout.MARKER)
        except DAMAGE as fault:
            with suppress(*DAMAGE):
                return Marker(command=self.typed(Options, layout.kept_copy(Options.name)).command)
            for run in self._stored_runs():
                with suppress(*DAMAGE):
                    return Marker(command=self.record(run).command)
            if command and isinstance(fault, formats.Unreadable):
                return Marker(command=command)
        return None

    def nothing_published(self) -> ActionsegError:
        return ActionsegError(f"{self.store.root} holds no result")

    def typed(self, kind: type[formats.M], key: str) -> formats.M:
        return formats.load_typed(kind, self.store.read(key), self.store.uri(key))

    def table(self, key: str, columns: list[str] | None = None) -> tuple[pa.Table, Header]:
        return formats.load_table(self.store.read(key), self.store.uri(key), columns)

    def mark(self, marker: Marker) -> None:
        self.marker = marker.model_copy(update={"format": formats.FORMAT})
        self.store.write(layout.MARKER, formats.dump_json(self.marker.model_dump(exclude_none=True)))

    def claim(self) -> None:
        """Mark OUT as this release's, unless that would put a user's file in harm's way."""
        if self.marker:
            if self.marker.format != formats.FORMAT:
                self.mark(self.marker)
            return
        names = (layout.MODEL, layout.MODEL_CARD) if self.command == "train" else layout.TOP_FILES
        taken = [name for name in names if name != layout.MARKER and self.store.find(name)]
        if taken and not self.store.find(layout.MARKER):
            raise ActionsegError(f"{self.store.uri(taken[0])} was not written by actionseg; choose another folder")
        with suppress(Changed):
            self.store.swap(layout.MARKER, formats.dump_json({"command": self.command}), tag=None)
        self.marker = Out(self.store.root, self.command).marker

    def head(self) -> Head:
        tag = None
        if self.marker:
            with suppress(*DAMAGE):
                footer, tag = self.store.read_tail(self.head_file)
                header = formats.table_header(footer, self.store.uri(self.head_file))
                return Head(header["run"], header.get("names"), tag)
        return Head(tag=tag)

    def _stored_runs(self) -> list[str]:
        """The newest first. A run writes its record last, so one without is unfinished."""
        files = filter(None, (layout.RUN_FILE.fullmatch(entry.key) for entry in self.store.walk("runs")))
        return sorted((match[1] for match in files if match[2] == layout.RECORD), reverse=True)

    def newest_runs(self, head: Head) -> Iterator[str]:
        """The published run, and then those before it."""
        if head.run:
            yield head.run
        if self.marker:
            yield from (run for run in self._stored_runs() if not head.run or run < head.run)

    def record(self, run: str) -> RunRecord:
        try:
            return self.typed(RunRecord, layout.run_file(run, layout.RECORD))
        except DAMAGE:
            with suppress(*DAMAGE, KeyError):
                copy = self.table(key := layout.run_file(run, layout.VIDEOS), [])[1]["record"]
                return formats.typed(RunRecord, copy, self.store.uri(key))
            raise

    def items(self, run: str, name: str = layout.VIDEOS) -> list[Item]:
        return results.table_items(self.table(layout.run_file(run, name))[0])

    def segments(self, run: str, name: str) -> dict[str, Segments]:
        return results.table_segments(self.table(layout.run_file(run, name))[0])[0]

    def thumbnails(self, run: str) -> list[Thumbnail]:
        return [Thumbnail(**row) for row in self.table(layout.run_file(run, layout.PICTURES))[0].to_pylist()]

    def load(self, run: str) -> Result:
        """It needs only its segments, its items and one copy of its record. `damage` says what else is lost."""
        result = Result(self.record(run), self.items(run))
        with result.unless_damaged(expected=True):
            self.typed(RunRecord, layout.run_file(run, layout.RECORD))
        if self.head_file != layout.SEGMENTS:
            return result
        record = result.record
        result.segments = self.segments(run, layout.UNNAMED if record.names else layout.SEGMENTS)
        with suppress(*DAMAGE):
            key = layout.run_file(run, layout.MODEL)
            models = formats.load_parts(self.store.read(key), self.store.uri(key))[0]
            result.models = {name: migrated(model) for name, model in models.items()}
        if any(notes.method and name not in result.models for name, notes in record.activities.items()):
            result.damage.append(f"the model of run {run} is damaged or missing")
        with result.unless_damaged(expected=False):
            result.truth = self.segments(run, layout.TRUTH)
        if any(notes.taught for notes in record.activities.values()):
            with result.unless_damaged(expected=False):
                result.draft = self.segments(run, layout.DRAFT)
        with result.unless_damaged(expected=False):
            result.states = self.segments(run, layout.STATES)
        if record.streams:
            with result.unless_damaged(expected=True):
                result.joined = self.items(run, layout.JOINED)
        with result.unless_damaged(expected=record.pictures and record.of_videos):
            result.thumbnails = self.thumbnails(run)
        return result

    def latest(self, *, checking_head: bool = False) -> Latest:
        """The head's footer names the run. A job checks the rest too, which users read and the job can mend."""
        head, newest, damage = self.head(), None, []
        if checking_head and head.run:
            try:
                self.table(self.head_file)
            except DAMAGE:
                head = Head(tag=head.tag)
        numbers: list[dict[str, int]] = []
        for run in self.newest_runs(head):
            newest = newest or run
            try:
                result = self.load(run)
            except DAMAGE as fault:
                damage.append(str(fault))
                with suppress(*DAMAGE):
                    numbers.append(self.record(run).next_numbers)
                continue
            for handed_out in reversed(numbers):
                result.record.next_numbers |= handed_out
            return Latest(head, newest, result, damage + result.damage)
        return Latest(head, newest, None, damage)

    def current(self) -> Result:
        """The result, for those who only read it. An earlier run never stands in for it."""
        latest = self.latest()
        if self.head_file != layout.SEGMENTS or not latest.run:
            raise self.nothing_published()
        if not latest.result or latest.result.record.run != latest.run:
            raise formats.Unreadable(f"{latest.damage[0]}; the next `actionseg {self.command}` repairs that")
        return latest.result

    def _head_data(self, result: Result) -> bytes:
        header = {"run": result.record.run, "names": digest(result.record.names)}
        if self.head_file == layout.SEGMENTS:
            return formats.dump_table(results.segments_table(result.named(), result.activities), header)
        return formats.dump_table(results.items_table(result.items), header)

    def _files(self, result: Result) -> dict[str, bytes]:
        record, files = result.record, {}
        tables = {layout.FAILURES: results.failures_table(result.items)}
        if result.segments:
            files = {layout.SEGMENTS: self._head_data(result), layout.MODEL: formats.dump_parts(result.models, {})}
            if record.names:
                tables[layout.UNNAMED] = results.segments_table(result.segments, result.activities)
            optional = {layout.TRUTH: result.truth, layout.DRAFT: result.draft, layout.STATES: result.states}
            tables |= {name: results.segments_table(own, result.activities) for name, own in optional.items() if own}
            if result.joined:
                tables[layout.JOINED] = results.items_table(result.joined)
            if record.pictures and record.of_videos:
                tables[layout.PICTURES] = results.thumbnails_table(result.thumbnails)
        files |= {name: formats.dump_table(table, {"run": record.run}) for name, table in tables.items()}
        copy = {"run": record.run, "record": record.model_dump()}
        files[layout.VIDEOS] = formats.dump_table(results.items_table(result.items), copy)
        return files | {layout.RECORD: formats.dump_typed(record)}

    def replace_head(self, result: Result, head: Head, data: bytes | None = None) -> Head | None:
        """None if it is replaced. Otherwise someone else came first, and this is the head that they wrote."""
        try:
            self.store.swap(self.head_file, data or self._head_data(result), tag=head.tag)
        except Changed:
            if (theirs := self.head()).tag == head.tag:
                raise StorageError(f"{self.store.uri(self.head_file)}: the server refuses conditional writes") from None
            return theirs
        return None

    def publish(self, result: Result, *, after: Latest, named: Callable[[Result], Result]) -> None:
        """Steps that are named meanwhile change the head but not its run, and cost this one only another write."""
        run, files = result.record.run, self._files(named(result))
        for name, data in files.items():
            self.store.write(layout.run_file(run, name), data)
        try:
            theirs = self.replace_head(result, after.head, files.get(layout.SEGMENTS))
            while theirs:
                if theirs.run == run:  # someone found the head missing, and made it from this run
                    return
                if theirs.run not in (None, after.run):
                    raise Overtaken(f"another run published to {self.store.root} first")
                theirs = self.replace_head(named(result), theirs)
        except ActionsegError:
            with suppress(StorageError):
                if self.head().run == run:  # the write arrived, and its reply did not
                    return
                self.store.delete([layout.run_file(run, layout.RECORD)])
            raise
