"""What people gave an OUT: its options, the steps' names, and labels. None of it can be computed again."""

from collections import Counter
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from segmentation.segments import UNKNOWN, Segments
from segmentation.storage.out.records import Arrangement, Option, ShownNames, Stored

_EXAMPLES_PER_STEP = 6


class Document(Stored):
    """Revision 0 has not been stored yet."""

    name: ClassVar[str]
    revision: int = 0


class Options(Document):
    """The options that were stated at some time, and the SOURCE that they were stated for."""

    name = "options"
    command: str
    source: str | None = None
    values: dict[str, Option] = {}


class Marked(Stored):
    """Segments on one piece of footage. Format 1 did not record its `content`, which then goes by name and length."""

    video: str
    content: str | None
    labels: list[str]
    frames: list[int]
    seconds: list[float] | None = None

    @classmethod
    def of(cls, video: str, content: str | None, segments: Segments) -> "Marked":
        seconds = None if segments.seconds is None else segments.seconds.tolist()
        labels, frames = segments.labels.tolist(), segments.frames.tolist()
        return cls(video=video, content=content, labels=labels, frames=frames, seconds=seconds)

    @property
    def segments(self) -> Segments:
        return Segments(np.array(self.labels), np.array(self.frames), np.array(self.seconds) if self.seconds else None)


class Sighting(Stored):
    """Where the `steps` lay in a few recordings at one time. A later search knows them again by that."""

    steps: list[str]
    examples: list[Marked]

    @classmethod
    def of(cls, segments: Mapping[str, Segments], contents: Mapping[str, str | None]) -> "Sighting":
        """The examples are spread over the archive, so that some outlast its oldest part."""
        shown, examples = Counter[str](), []
        for video in sorted(segments, key=lambda video: (contents[video] or "", video)):
            labels = set(segments[video].labels.tolist())
            if any(shown[label] < _EXAMPLES_PER_STEP for label in labels):
                shown.update(labels)
                examples.append(Marked.of(video, contents[video], segments[video]))
        return cls(steps=sorted(shown), examples=examples)


class Split(Stored):
    """The step with these own labels was split in two. In the example, the `later` part began after this `share`."""

    steps: list[str]
    later: str
    share: float


class StepNames(Stored):
    """One activity's. Each of `merges` has what the steps that took a shared name were called until then.

    The `added` steps were made in the editor, and may have no frame yet.
    """

    names: dict[str, str] = {}
    merges: list[dict[str, str]] = []
    sightings: list[Sighting] = []
    added: list[str] = []
    splits: list[Split] = []
    arrangement: Arrangement = Arrangement()


class Names(Document):
    name = "names"
    activities: dict[str, StepNames] = {}

    def of(self, activity: str) -> StepNames:
        return self.activities.get(activity, StepNames())

    def shown(self) -> ShownNames:
        return {activity: steps.names for activity, steps in self.activities.items() if steps.names}


class CachedRows(Stored):
    """A labelled recording's entry in the cache. `kind` is a hash of what the rows are."""

    key: str
    rows: int
    kind: str


class Labelled(Marked):
    """One recording's labels, as the labels that its steps have of their own.

    `source` is the file or folder that gave them, `meanings` the step that each of its words stands for,
    and `given` a hash of what it said. `joined` has the cache entries of its further streams.
    One that was `edited` is a run's copy of the editor's corrections, which it notes today's cache entries in.
    """

    activity: str
    source: str | None
    meanings: dict[str, str]
    given: str | None = None
    origin_s: float = 0.0
    cached: CachedRows
    joined: dict[str, CachedRows] = {}
    in_use: bool = True
    edited: bool = False

    @property
    def departed_name(self) -> str:
        """What it teaches under once its footage has left the archive. No recording can have that name."""
        return f"\0{self.content or self.cached.key}"

    def standing(self, names: Names) -> Segments:
        """A file's label for a step that has since been split could mean either part, unless it has the later one."""
        segments = self.segments
        for split in () if self.edited else names.of(self.activity).splits:
            if split.later not in self.labels:
                segments = segments.renamed(dict.fromkeys(split.steps, UNKNOWN))
        return segments


class Labels(Document):
    """Of two files' for the same footage, the later counts. The editor's go over that."""

    name = "labels"
    recordings: list[Labelled] = []

    def in_use(self) -> list[Labelled]:
        return [recording for recording in self.recordings if recording.in_use]

    def of_files(self) -> list[Labelled]:
        return [recording for recording in self.in_use() if not recording.edited]
