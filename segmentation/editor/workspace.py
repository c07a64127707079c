"""What an OUT holds at this moment, as the editor needs it, kept up with whatever else writes there."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from segmentation.analysis.arrangement import arranged, own_labels
from segmentation.analysis.passes import passes_of
from segmentation.analysis.statistics import usual_order
from segmentation.archive.publishing import after_publishing, show
from segmentation.archive.results.stored import StoredRows
from segmentation.archive.steps.regrouping import Nested
from segmentation.errors import ActionsegError, Changed, StorageError
from segmentation.progress import warn
from segmentation.segments import BACKGROUND, UNKNOWN, Segments
from segmentation.storage.out import layout
from segmentation.storage.out.cache import digest
from segmentation.storage.out.checked import Present, checked_in
from segmentation.storage.out.edits import Edits, Journal, Patch
from segmentation.storage.out.kept import Kept, with_names
from segmentation.storage.out.people import Document, Labels, Names, Options, StepNames
from segmentation.storage.out.results import Item, Result
from segmentation.storage.out.runs import Out

D = TypeVar("D", bound=Document)
_LOOK_EVERY_S = 1.5
ELSEWHERE = "was changed elsewhere in the meantime"


class Conflict(ActionsegError):
    """The page asked on the strength of something that has changed since. Nothing was saved."""


class Step(NamedTuple):
    """`labels` are the own labels of all that were merged into it. The first stands for them."""

    name: str
    number: int
    labels: list[str]


class Run:
    """A published result, and what is worked out from it once.

    `redrafted` has each activity's steps of the draft that learning has given since. The run may have dropped them.
    """

    def __init__(self, result: Result, out: Out) -> None:
        self.result, self.id = result, result.record.run
        self.present, self.rows, self.videos = Present(result.items), StoredRows(result, out.store), result.videos()
        self.redrafted = {activity: frozenset[str]() for activity in self.videos}
        self._nested: dict[str, Nested] = {}
        self._orders: dict[str, list[str]] = {}

    def item(self, video: str) -> Item:
        if video not in self.present.by_name:
            raise Conflict("the result has no such recording")
        return self.present.by_name[video]

    def videos_of(self, activity: str) -> list[str]:
        if activity not in self.videos:
            raise Conflict("the result has no such activity")
        return self.videos[activity]

    def nested(self, activity: str) -> Nested:
        if activity not in self._nested:
            self.videos_of(activity)
            self._nested[activity] = Nested(self.result, activity)
        return self._nested[activity]

    def usual_order(self, activity: str, names: dict[str, str]) -> list[str]:
        if (key := digest(activity, names)) not in self._orders:
            named = {video: self.result.segments[video].renamed(names) for video in self.videos[activity]}
            self._orders[key] = usual_order(passes_of(named)[1])
        return self._orders[key]


def _same(first: Segments | None, second: Segments | None) -> bool:
    if not (first and second):
        return not any(one and (one.labels != UNKNOWN).any() for one in (first, second))
    return np.array_equal(first.labels, second.labels) and np.array_equal(first.frames, second.frames)


@dataclass(frozen=True)
class Snapshot:
    """It never changes, so any thread may read it."""

    run: Run
    names: Names
    labels: Labels
    edits: Edits
    options: Options

    @cached_property
    def edited(self) -> dict[str, Patch]:
        return self.run.present.edited(self.edits)

    @cached_property
    def checked(self) -> dict[str, Segments]:
        return checked_in(self.run.present, self.run.result.segments, self.edits, self.labels, self.names)

    @cached_property
    def unapplied(self) -> list[str]:
        """The recordings whose corrections the run has not seen."""
        truth = self.run.result.truth
        return [v for v in self.edited.keys() | truth.keys() if not _same(self.checked.get(v), truth.get(v))]

    @property
    def learns(self) -> bool:
        return self.run.result.record.command == "discover" and not self.options.values.get("frozen")

    @property
    def named_result(self) -> Result:
        result = self.run.result
        return with_names(replace(result, record=result.record.model_copy()), self.names)

    def checked_of(self, activity: str) -> dict[str, Segments]:
        activities = self.run.result.activities
        return {video: given for video, given in sorted(self.checked.items()) if activities[video] == activity}

    @cached_property
    def digests(self) -> dict[str, str]:
        """Of what has been checked in each activity."""
        return {
            activity: digest(
                [(video, s.labels.tolist(), s.frames.tolist()) for video, s in self.checked_of(activity).items()]
            )
            for activity in self.run.videos
        }

    def corrected(self, video: str, guess: Segments) -> Segments:
        return guess.corrected(self.checked[video]) if video in self.checked else guess

    def version(self, video: str) -> str:
        """Of what a correction to that recording builds on."""
        whole = self.edited.get(video)
        return digest(self.run.item(video).content, whole and whole.stretch.model_dump(exclude={"seconds"}))

    def used(self, activity: str) -> list[str]:
        """The labels that some frame has."""
        self.run.videos_of(activity)
        labels = {*self.run.result.record.activities[activity].used, *self.run.redrafted[activity]}
        labels.update(*(given.labels.tolist() for given in self.checked_of(activity).values()))
        return sorted(labels - {UNKNOWN})

    def steps(self, activity: str, stored: StepNames | None = None) -> list[Step]:
        """In their order, background last. `stored` stands in for the snapshot's own names."""
        stored = stored or self.names.of(activity)
        labels = [BACKGROUND, *stored.added, *self.used(activity)]
        merged = {label for merge in stored.merges for label in merge}
        own = own_labels(sorted(labels, key=merged.__contains__), stored.names)
        if set(labels) - {BACKGROUND, *stored.arrangement.order}:
            own = {name: own[name] for name in self.run.usual_order(activity, stored.names)} | own
        own.setdefault(BACKGROUND, [])
        return [Step(name, number, own[name]) for name, number in arranged(own, stored.arrangement).items()]


def _refusal_to_write(out: Out) -> str | None:
    """Tries a write whose condition fails, so that nothing changes."""
    try:
        with suppress(Changed):
            out.store.swap(layout.MARKER, out.store.read(layout.MARKER), tag=None)
    except StorageError as error:
        return str(error)
    return None


class Workspace:
    """Whoever changes OUT holds the `lock`, and then calls `saved`. `read_only` says why it cannot be changed."""

    def __init__(self, out: Out, *, read_only: bool = False) -> None:
        self.out, self.kept, self.journal = out, Kept(out), Journal(out)
        self.lock, self._chores = threading.RLock(), ThreadPoolExecutor(1)
        read = self.kept.read
        self.now = Snapshot(Run(out.current(), out), read(Names), read(Labels), self.journal.read(), read(Options))
        self._looked = time.monotonic()
        self._tidied = self.now.names.revision, self.now.edits.revision
        self.read_only = "it was opened with --read-only" if read_only else None
        if not read_only and out.store.find(layout.MARKER):
            self.read_only = _refusal_to_write(out)
        if not self.read_only and self.now.names.revision and not out.head().shows(self.now.named_result.record):
            self._tidied = 0, 0
            self.saved()

    def _latest(self, document: D) -> D:
        has_next = self.out.store.find(layout.kept_revision(document.name, document.revision + 1))
        return self.kept.read(type(document)) if has_next else document

    def refresh(self) -> Snapshot:
        """Reading takes no lock, so that a large new result holds up no edit."""
        self._looked, before = time.monotonic(), self.now
        run = before.run if self.out.head().run in (before.run.id, None) else Run(self.out.current(), self.out)
        names, labels, options = self._latest(before.names), self._latest(before.labels), self._latest(before.options)
        edits = self.journal.caught_up(before.edits)
        with self.lock:
            read = {"names": names, "labels": labels, "options": options, "edits": edits}
            newer: dict = {name: one for name, one in read.items() if one.revision > getattr(self.now, name).revision}
            if run is not before.run and self.now.run is before.run:
                newer["run"] = run
            if newer:
                self.now = replace(self.now, **newer)
        return self.now

    def recent(self) -> Snapshot:
        return self.refresh() if time.monotonic() - self._looked > _LOOK_EVERY_S else self.now

    def saved(self, **documents: Names | Edits) -> None:
        self.now = replace(self.now, **documents)  # type: ignore[arg-type]
        self._chores.submit(lambda: list(map(warn, after_publishing(self._tidy))))

    def published(self, result: Result) -> None:
        """A run of its own making. The report and tables follow."""
        self._tidied = -1, self._tidied[1]
        self.now = replace(self.now, run=Run(result, self.out))
        self.saved()

    def _tidy(self) -> None:
        """What follows from a change, and can be made again: the journal's sum, and the result under new names."""
        now, (names, edits) = self.now, self._tidied
        self._tidied = now.names.revision, now.edits.revision
        if edits != now.edits.revision:
            self.journal.sum_up(now.edits)
        if names != now.names.revision:
            show(Kept(self.out), now.named_result)

    def close(self) -> None:
        self._chores.shutdown()
