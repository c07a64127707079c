"""The cached rows of a published result's recordings, found without its SOURCE."""

from collections import defaultdict

from segmentation.archive.intake.features import Features
from segmentation.archive.intake.joined import MOTION
from segmentation.storage import Store
from segmentation.storage.out import layout
from segmentation.storage.out.cache import digest
from segmentation.storage.out.people import CachedRows, Labelled
from segmentation.storage.out.records import StreamNotes
from segmentation.storage.out.results import Item, Result


class StoredRows:
    def __init__(self, result: Result, store: Store) -> None:
        self._record, self._store = result.record, store
        record, first = result.record, next(iter(result.segments.values()))
        timed = record.of_videos or (not record.fps and first.seconds is not None)
        self._own = StreamNotes(transposed=record.transposed, fps=record.fps, own_seconds=timed)
        self._kind = digest(record.features, record.transposed)
        self._joined = defaultdict(list)
        for item in result.joined:
            self._joined[item.video].append(item)

    def _at(self, name: str, key: str, rows: int, notes: StreamNotes) -> Features:
        return Features(name, rows, self._store, key, notes.transposed, notes.fps, notes.own_seconds)

    def _of(self, item: Item, notes: StreamNotes) -> Features:
        return self._at(item.video, item.key, item.columns if notes.transposed and not item.clock else item.rows, notes)

    def features(self, item: Item) -> Features:
        joined, fast = [], []
        for own in self._joined.get(item.video, ()):
            if own.activity.startswith(MOTION):
                fast.append(None if own.reason else self._of(own, self._record.streams[own.activity]))
            else:
                joined.append(self._of(own, self._record.streams[own.activity]))
        return self._of(item, self._own)._replace(joined=tuple(joined), fast=tuple(fast))

    def cached_rows(self, item: Item) -> CachedRows:
        return CachedRows(key=item.key, rows=self._of(item, self._own).rows, kind=self._kind)

    def departed(self, name: str, labelled: Labelled, like: Item) -> Features | None:
        """Of a labelled recording that has left the archive, if the cache has all the streams that `like` has."""
        streams = [own.activity for own in self._joined.get(like.video, ())]
        own, entries = labelled.cached, [labelled.joined[stream] for stream in streams if stream in labelled.joined]
        if own.kind != self._kind or len(entries) < len(streams):
            return None
        if not all(self._store.find(layout.cache_file(entry.key)) for entry in (own, *entries)):
            return None
        joined, fast = list[Features](), list[Features]()
        for stream, entry in zip(streams, entries, strict=True):
            features = self._at(name, entry.key, entry.rows, self._record.streams[stream])
            (fast if stream.startswith(MOTION) else joined).append(features)
        return self._at(name, own.key, own.rows, self._own)._replace(joined=tuple(joined), fast=tuple(fast))
