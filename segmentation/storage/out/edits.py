"""The corrections that people make in the editor, as a journal in `OUT/kept/`.

Each edit is a small new file, written on condition that there is none of its number. `kept/edits.json` is their sum up
to some edit, which spares a reader the earlier ones. Either can stand in for the other.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from segmentation.errors import ActionsegError, Changed, Missing
from segmentation.segments import UNKNOWN, Segments
from segmentation.storage.out import formats, layout
from segmentation.storage.out.people import CachedRows, Document, Labelled
from segmentation.storage.out.records import Stored
from segmentation.storage.out.results import Item
from segmentation.storage.out.runs import Out, Overtaken
from segmentation.timeline import Timeline


class Stretch(Stored):
    """Labels from `frames[0]` up to `frames[-1]`, UNKNOWN where nobody has checked.

    At its `cuts` a person has split a segment, even if both parts still have one label.
    """

    labels: list[str]
    frames: list[int]
    seconds: list[float] | None = None
    cuts: list[int] = []

    @classmethod
    def of(cls, labels: list[str], frames: list[int], seconds: list[float] | None, cuts: list[int]) -> "Stretch":
        """With equal neighbours joined."""
        timeline = Timeline(np.array(frames), np.array(seconds) if seconds else None)
        joined = Segments.from_rows(np.array(labels), timeline)
        seconds = None if joined.seconds is None else joined.seconds.tolist()
        return cls(labels=joined.labels.tolist(), frames=joined.frames.tolist(), seconds=seconds, cuts=sorted(cuts))

    @classmethod
    def on(cls, timeline: Timeline, labels: list[str], frames: list[int]) -> "Stretch":
        seconds = timeline.seconds_at(np.array(frames))
        return cls.of(labels, frames, None if seconds is None else seconds.tolist(), [])

    @property
    def segments(self) -> Segments:
        return Segments(np.array(self.labels), np.array(self.frames), np.array(self.seconds) if self.seconds else None)

    def says_the_same(self, other: "Stretch") -> bool:
        return (self.labels, self.frames, self.cuts) == (other.labels, other.frames, other.cuts)

    def _seconds(self, frames: list[int], part: "Stretch") -> list[float] | None:
        if not (self.seconds and part.seconds):
            return None
        known = dict(zip(self.frames + part.frames, self.seconds + part.seconds, strict=True))
        return [known[frame] for frame in frames]

    def under(self, part: "Stretch") -> "Stretch":
        """What it has where that part lies."""
        start, end = part.frames[0], part.frames[-1]
        frames = [start, *(frame for frame in self.frames if start < frame < end), end]
        cuts = [cut for cut in self.cuts if start < cut < end]
        return self.of(self.segments.at(np.array(frames[:-1])).tolist(), frames, self._seconds(frames, part), cuts)

    def replaced(self, part: "Stretch") -> "Stretch":
        start, end = part.frames[0], part.frames[-1]
        frames = sorted([frame for frame in self.frames if not start <= frame <= end] + part.frames)
        starts = np.array(frames[:-1])
        labels = np.where((start <= starts) & (starts < end), part.segments.at(starts), self.segments.at(starts))
        cuts = [cut for cut in self.cuts if not start < cut < end] + part.cuts
        return self.of(labels.tolist(), frames, self._seconds(frames, part), cuts)


class Footage(Stored):
    """The recording that corrections were made on, as it was then. It has so many `frames`, in so many `seconds`."""

    video: str
    content: str
    activity: str
    frames: int
    seconds: float | None
    origin_s: float
    cached: CachedRows

    @classmethod
    def of(cls, item: Item, timeline: Timeline, cached: CachedRows) -> "Footage":
        assert item.content
        return cls(
            video=item.video,
            content=item.content,
            activity=item.activity,
            frames=int(timeline.frames[-1]),
            seconds=None if timeline.seconds is None else float(timeline.seconds[-1]),
            origin_s=item.origin_s,
            cached=cached,
        )

    @property
    def key(self) -> tuple[str, str]:
        return self.video, self.content

    @property
    def blank(self) -> Stretch:
        return Stretch(labels=[UNKNOWN], frames=[0, self.frames], seconds=[0, self.seconds] if self.seconds else None)


class Patch(Stored):
    """A stretch of some footage. In `Edits` it is the whole of it."""

    footage: Footage
    stretch: Stretch

    @property
    def steps(self) -> set[str]:
        return set(self.stretch.labels) - {UNKNOWN}

    def labelled(self) -> Labelled:
        return Labelled(
            **self.footage.model_dump(exclude={"frames", "seconds"}),
            **self.stretch.model_dump(exclude={"cuts"}),
            source=None,
            meanings={step: step for step in sorted(self.steps)},
            edited=True,
        )


class Edit(Stored):
    """With `in_use`, it first sets all corrections aside, or brings those back under any later ones."""

    patches: list[Patch] = []
    in_use: bool | None = None


def _patched(wholes: list[Patch], patches: list[Patch]) -> list[Patch]:
    by_key = {whole.footage.key: whole for whole in wholes}
    for patch in patches:
        whole = by_key.pop(patch.footage.key, None)
        stretch = (whole.stretch if whole else patch.footage.blank).replaced(patch.stretch)
        if whole and whole.footage.seconds != patch.footage.seconds:  # features, at another rate than before
            stretch.seconds = None
        if stretch.cuts or stretch.labels != [UNKNOWN]:
            by_key[patch.footage.key] = Patch(footage=patch.footage, stretch=stretch)
    return list(by_key.values())


def _layered(wholes: list[Patch], below: list[Patch]) -> list[Patch]:
    by_key = {whole.footage.key: whole for whole in below}
    for whole in wholes:
        if earlier := by_key.pop(whole.footage.key, None):
            both, cuts = whole.stretch.segments.over(earlier.stretch.segments), whole.stretch.cuts
            seconds = None if both.seconds is None else both.seconds.tolist()
            stretch = Stretch.of(both.labels.tolist(), both.frames.tolist(), seconds, cuts)
            whole = Patch(footage=whole.footage, stretch=stretch)
        by_key[whole.footage.key] = whole
    return list(by_key.values())


class Edits(Document):
    """The sum of the first `revision` edits. The recordings come in the order in which they were last edited."""

    name = "edits"
    recordings: list[Patch] = []
    aside: list[Patch] = []

    def after(self, edit: Edit, revision: int) -> "Edits":
        recordings, aside = self.recordings, self.aside
        if edit.in_use is not None:
            every = _layered(recordings, aside)
            recordings, aside = (every, []) if edit.in_use else ([], every)
        return Edits(revision=revision, recordings=_patched(recordings, edit.patches), aside=aside)


class Journal(NamedTuple):
    out: Out

    def _edit(self, revision: int) -> Edit:
        key = layout.kept_revision(Edits.name, revision)
        try:
            return self.out.typed(Edit, key)
        except formats.Unreadable:
            raise ActionsegError(
                f"{self.out.store.uri(key)} is damaged, and there is no other copy of that correction; "
                "bring it back from a backup, or delete it to go on without it"
            ) from None

    def _sum(self) -> Edits:
        with suppress(*formats.DAMAGE):
            return self.out.typed(Edits, layout.kept_copy(Edits.name))
        return Edits()

    def read(self) -> Edits:
        edits = self._sum()
        stored = (layout.revision_of(entry.key) for entry in self.out.store.walk(f"kept/{Edits.name}"))
        later = sorted(revision for revision in stored if revision > edits.revision)
        with ThreadPoolExecutor(16) as threads:
            for revision, edit in zip(later, threads.map(self._edit, later), strict=True):
                edits = edits.after(edit, revision)
        return edits

    def caught_up(self, edits: Edits) -> Edits:
        """With those that others have added since it was read."""
        with suppress(Missing):
            while True:
                edits = edits.after(self._edit(edits.revision + 1), edits.revision + 1)
        return edits

    def add(self, edit: Edit, *, to: Edits) -> Edits:
        """Raises `Overtaken` unless those are the latest."""
        store, revision = self.out.store, to.revision + 1
        try:
            store.swap(layout.kept_revision(Edits.name, revision), formats.dump_typed(edit), tag=None)
        except Changed:
            raise Overtaken(f"someone else has just saved a correction in {store.root}") from None
        return to.after(edit, revision)

    def sum_up(self, edits: Edits) -> None:
        if edits.revision > self._sum().revision:
            self.out.store.write(layout.kept_copy(Edits.name), formats.dump_typed(edits))
