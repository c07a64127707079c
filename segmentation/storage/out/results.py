"""A run's result, and the tables that hold it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from segmentation.arrays import Arrays
from segmentation.errors import Missing
from segmentation.redaction import without_secrets
from segmentation.segments import Segments, run_edges
from segmentation.storage.out.formats import Unreadable
from segmentation.storage.out.records import RunRecord

_SEGMENTS = pa.schema(
    [(name, pa.string()) for name in ("video", "activity", "label")]
    + [(name, pa.int64()) for name in ("start_frame", "end_frame")]
    + [(name, pa.float64()) for name in ("start_s", "end_s", "confidence")]
)
_VIDEOS = pa.schema(
    [(name, pa.string()) for name in ("video", "activity", "key")]
    + [(name, pa.int64()) for name in ("rows", "columns", "damaged")]
    + [("reason", pa.string()), ("lasting", pa.bool_()), ("content", pa.string())]
    + [("origin_s", pa.float64()), ("read_as", pa.string()), ("clock", pa.string()), ("seconds", pa.float64())]
)
_PICTURES = pa.schema([("video", pa.string()), ("key", pa.string()), ("frame", pa.int64()), ("jpeg", pa.binary())])


class Item(NamedTuple):
    """What became of one recording: the shape of its cached features, or the reason it was skipped.

    A `lasting` reason lies in the file itself, so it is not read again until it changes.
    `content` names the footage, which labels and names are tied to. `clock` is the most that the file itself says of
    where its rows lie; a bare array says nothing. By that clock it lasts so many `seconds`. The rest is as in
    `cache.Cached`.
    """

    video: str
    activity: str
    key: str
    rows: int = 0
    columns: int = 0
    damaged: int = 0
    reason: str | None = None
    lasting: bool = False
    content: str | None = None
    origin_s: float = 0.0
    read_as: str | None = None
    clock: Literal["frames", "seconds"] | None = None
    seconds: float | None = None


def usable_keys(items: list[Item]) -> dict[str, str]:
    """The cache key of each video that was not skipped."""
    return {item.video: item.key for item in items if not item.reason}


class Thumbnail(NamedTuple):
    """A typical frame of a step, from the version of the video that has this cache key."""

    video: str
    key: str
    frame: int
    jpeg: bytes


@dataclass
class Result:
    """`segments` have the steps' own labels; the names that users gave them are in the record.

    `models` holds each activity's arrays, `truth` the labels that the run was given, and `draft` what discovery
    had found when they first came. `states` has the finest segments of discovery, from which fewer or more steps are
    made. `joined` has each further stream's item for each video, under the video's name and
    with the stream's name for an activity.
    """

    record: RunRecord
    items: list[Item]
    segments: dict[str, Segments] = field(default_factory=dict)
    models: dict[str, Arrays] = field(default_factory=dict)
    truth: dict[str, Segments] = field(default_factory=dict)
    draft: dict[str, Segments] = field(default_factory=dict)
    states: dict[str, Segments] = field(default_factory=dict)
    joined: list[Item] = field(default_factory=list)
    thumbnails: list[Thumbnail] = field(default_factory=list)
    damage: list[str] = field(default_factory=list)

    @contextmanager
    def unless_damaged(self, *, expected: bool) -> Iterator[None]:
        """Around the reading of one of its parts. One that is missing counts as damage only if it is `expected`."""
        try:
            yield
        except (Missing, Unreadable) as fault:
            if expected or isinstance(fault, Unreadable):
                self.damage.append(str(fault))

    @cached_property
    def activities(self) -> dict[str, str]:
        """Of each video that has segments."""
        return {item.video: item.activity for item in self.items if not item.reason}

    def videos(self) -> dict[str, list[str]]:
        videos = defaultdict(list)
        for video, activity in self.activities.items():
            videos[activity].append(video)
        return dict(sorted(videos.items()))

    def names(self, activity: str) -> dict[str, str]:
        return self.record.names.get(activity, {})

    def named(self, segments: Mapping[str, Segments] | None = None) -> dict[str, Segments]:
        """Its segments, or others of its videos, as users see them."""
        chosen = self.segments if segments is None else segments
        return {video: steps.renamed(self.names(self.activities[video])) for video, steps in chosen.items()}


def thumbnails_table(pictures: list[Thumbnail]) -> pa.Table:
    return pa.Table.from_pylist([picture._asdict() for picture in pictures], _PICTURES)


def items_table(items: list[Item]) -> pa.Table:
    return pa.table(list(zip(*items, strict=True)), schema=_VIDEOS)


def table_items(table: pa.Table) -> list[Item]:
    items = [Item(*row) for row in zip(*table.to_pydict().values(), strict=True)]
    # Format 1 has no content ids, and named a skipped row of a manifest with its URI's signature.
    return [item._replace(video=without_secrets(item.video)) if item.reason else item for item in items]


def failures_table(items: list[Item]) -> pa.Table:
    table = items_table(items)
    return table.filter(table["reason"].is_valid()).select(["video", "reason"])


def segments_table(segments: Mapping[str, Segments], activities: Mapping[str, str]) -> pa.Table:
    videos = sorted(segments)
    parts = [segments[video] for video in videos]
    owner = np.repeat(np.arange(len(videos)), [len(part.labels) for part in parts])
    seconds = [np.full(len(p.frames), np.nan) if p.seconds is None else p.seconds for p in parts]
    columns = [
        pa.array(videos).take(owner),
        pa.array([activities[video] for video in videos]).take(owner),
        [label for part in parts for label in part.labels.tolist()],
        np.concatenate([part.frames[:-1] for part in parts]),
        np.concatenate([part.frames[1:] for part in parts]),
        pa.array(np.concatenate([edges[:-1] for edges in seconds]), from_pandas=True),
        pa.array(np.concatenate([edges[1:] for edges in seconds]), from_pandas=True),
        np.concatenate([np.ones(len(p.labels)) if p.confidence is None else p.confidence for p in parts], dtype=float),
    ]
    return pa.table(columns, schema=_SEGMENTS)


def table_segments(table: pa.Table) -> tuple[dict[str, Segments], dict[str, str]]:
    """Each video's segments, and each video's activity."""
    video, activity, label, _, end_frame, _, end_s, confidence = (table[name].to_numpy() for name in _SEGMENTS.names)
    segments, activities = {}, {}
    for first, last in pairwise(run_edges(video).tolist()):
        rows = slice(first, last)
        seconds = None if np.isnan(end_s[first]) else np.append(0.0, end_s[rows])
        frames = np.append(0, end_frame[rows])
        segments[video[first]] = Segments(label[rows].astype(str), frames, seconds, confidence[rows])
        activities[video[first]] = activity[first]
    return segments, activities
