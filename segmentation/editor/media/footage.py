"""A result's recordings themselves: their clocks, and their files as they are today."""

import threading
from datetime import datetime
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from segmentation.archive.intake.gather import content_of_rows
from segmentation.editor.workspace import Run
from segmentation.errors import ActionsegError
from segmentation.storage import Entry, Store, open_parent
from segmentation.storage.out import cache
from segmentation.storage.out.edits import Footage
from segmentation.storage.source.recordings import Recording, recording_uri
from segmentation.storage.source.suffixes import on_disk
from segmentation.timeline import Timeline


class Found(NamedTuple):
    store: Store
    entry: Entry
    content: str


@cached(LRUCache(64), key=lambda run, video: (run.id, run.item(video).key), lock=threading.Lock())
def timeline_of(run: Run, video: str) -> Timeline:
    """If its rows have left the cache, its segments' own edges must do."""
    try:
        return run.rows.features(run.item(video)).timeline
    except cache.CacheMiss:
        return Timeline(run.result.segments[video].frames, run.result.segments[video].seconds)


@cached(LRUCache(1024), key=lambda store, entry: (store.root, entry), lock=threading.Lock())
def _content(store: Store, entry: Entry) -> str:
    return Recording("", "", store, entry).content_id()


def video_file(run: Run, video: str) -> Found:
    """Refuses one that is not the footage which the run segmented. Format 1 can tell only by its date."""
    item, record = run.item(video), run.result.record
    uri = recording_uri(record.folder, video)
    for store, key in map(open_parent, dict.fromkeys([uri, on_disk(uri)])):
        if entry := store.find(key):
            break
    else:
        raise ActionsegError(f"{uri} is no longer there")
    content = _content(store, entry)
    if item.content in (None, item.key):
        replaced = entry.modified > datetime.fromisoformat(record.time).timestamp() + 1
    else:
        replaced = content != item.content
    if replaced:
        raise ActionsegError(
            "this video was replaced after the last run, so these segments are not its own; a new run segments it"
        )
    return Found(store, entry, content)


def footage_of(run: Run, video: str) -> Footage:
    """What a correction is tied to."""
    item = run.item(video)
    if not item.content and run.result.record.of_videos:
        item = item._replace(content=video_file(run, video).content)
    elif not item.content:
        item = item._replace(content=content_of_rows(cache.get(run.rows.features(item).out, item.key).features))
    return Footage.of(item, timeline_of(run, video), run.rows.cached_rows(item))


def clock_of(run: Run, video: str) -> Timeline:
    """As few of its edges as give every frame's time."""
    timeline = timeline_of(run, video)
    if timeline.is_steady:
        return timeline.at(np.unique([0, len(timeline.frames) - 2, len(timeline.frames) - 1]))
    return timeline.finest
