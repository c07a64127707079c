"""The first half of every job: features for each recording, from the cache where they are there already."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from segmentation.errors import ActionsegError, Archived, BadRecording, Changed, Missing, PassingFault, StorageError
from segmentation.features.files import find_layout
from segmentation.pipelines.engine import ATTEMPTS, Engine, batched
from segmentation.pipelines.progress import warn
from segmentation.pipelines.recipes import FileRecipe, Reader, Recipe
from segmentation.segments import Segments
from segmentation.storage import Store, cache, layout
from segmentation.storage.results import Item
from segmentation.storage.source import Recording, Source
from segmentation.timeline import Timeline

_ARCHIVED = "archived to Glacier; restore it to have it segmented"
_UNSETTLED = "kept changing while it was read"
_KILLED = f"the process that read it was killed {ATTEMPTS} times, perhaps for want of memory"
_ROUNDS = 3


class Features(NamedTuple):
    """Where a worker finds one recording's rows."""

    name: str
    rows: int
    out: Store
    key: str
    transposed: bool
    fps: float | None

    def load(self) -> tuple[np.ndarray, Timeline]:
        features, timeline, *_ = cache.get(self.out, self.key)
        features = np.ascontiguousarray(features.T) if self.transposed else features
        return features, timeline or Timeline.of_rows(len(features), self.fps)


class _Todo(NamedTuple):
    """`alone` is for one whose batch was killed, since any of the batch may be the cause."""

    recording: Recording
    key: str
    cached: bool
    alone: bool = False

    @property
    def item(self) -> Item:
        return Item(self.recording.name, self.recording.activity, self.key)


def _rows(out: Store, read: Reader, todo: _Todo) -> tuple[cache.Cached, bool]:
    """From the cache if it has them whole. Also says whether the recording had to be read."""
    cached = None
    if todo.cached:
        with suppress(cache.CacheMiss):
            cached = cache.get(out, todo.key)
    rows = cached or read(todo.recording, todo.key)
    if not rows.content:
        try:
            rows = rows._replace(content=todo.recording.content_id())
        except Archived:
            rows = rows._replace(content=todo.key)
        cache.put(out, todo.key, rows)
    return rows, not cached


def _extract(out: Store, read: Reader, batch: list[_Todo]) -> list[tuple[Item, bool]]:
    """The stage: each recording is cached as it finishes, or is skipped with its cause."""
    if not out.find(layout.MARKER):
        raise ActionsegError(f"a worker cannot see {out.root}; a cluster needs S3 or a disk that all nodes share")
    done = []
    for todo in batch:
        item, was_read = todo.item, True
        try:
            cached, was_read = _rows(out, read, todo)
            rows, columns = cached.features.shape
            item = item._replace(rows=rows, columns=columns, damaged=cached.damaged, content=cached.content)
        except MemoryError:
            item = item._replace(reason="there was too little memory to read it")
        except BadRecording as error:
            item = item._replace(reason=str(error), lasting=not isinstance(error, PassingFault))
        except Archived:
            item = item._replace(reason=_ARCHIVED)
        except (Changed, Missing):
            item = item._replace(reason=_UNSETTLED)
        done.append((item, was_read))
    return done


def _killed(batch: list[_Todo]) -> list[tuple[Item, bool]]:
    return [(todo.item._replace(reason=_KILLED), True) for todo in batch]


class Archive:
    """The recordings of a source, and what is known so far of each one's features.

    To `verify` is to take no cache entry on trust, so that all the damaged ones are made again at once.
    """

    def __init__(self, source: Source, out: Store, recipe: Recipe, known: list[Item], *, verify: bool = False) -> None:
        self.source, self.out, self.recipe = source, out, recipe
        self.description, self.fps = recipe.description, recipe.fps
        self.todo: list[_Todo] = []
        self._items: dict[str, Item] = {}
        self.transposed = False
        self._salt, self._verify = cache.digest(self.description), verify
        by_key, self._cached = {item.key: item for item in known}, cache.cached_keys(out)
        for recording in source.recordings:
            key = self._key(recording)
            item, before, cached = Item(recording.name, recording.activity, key), by_key.get(key), key in self._cached
            if before and (before.lasting or (before.content and cached and not verify)):
                item = before._replace(activity=item.activity, reason=before.reason if before.lasting else None)
            elif not recording.entry:
                item = item._replace(reason="in the manifest, but no such file")
            elif recording.entry.archived and not cached:
                item = item._replace(reason=_ARCHIVED)
            else:
                self.todo.append(_Todo(recording, key, cached))
            self._items[item.video] = item

    def _key(self, recording: Recording) -> str:
        own = self.recipe.particulars(recording.name)
        return cache.digest(*recording.identity, self._salt, *own)

    @property
    def bytes_to_read(self) -> int:
        return bytes_of(self.todo)

    def extract(self, engine: Engine, *, sparing: Collection[str] = ()) -> int:
        """Do what is left, but for the keys in `sparing`, and count the recordings read.

        One that is replaced meanwhile is read again.
        """
        spared, read = [todo for todo in self.todo if todo.key in sparing], set()
        self.todo = [todo for todo in self.todo if todo.key not in sparing]
        stage = partial(_extract, self.out, self.recipe.reader(engine)) if self.todo else None
        for _ in range(_ROUNDS):
            if not (stage and self.todo):
                break
            together = [todo for todo in self.todo if not todo.alone]
            batches = batched(together, list(map(_size, together)), weight=1 << 20, most=8)
            batches += [[todo] for todo in self.todo if todo.alone]
            self.todo = []
            for batch, done in engine.map("features", stage, batches, uses_network=self.source.is_video, lost=_killed):
                for todo, (item, was_read) in zip(batch, done, strict=True):
                    self._items[item.video] = item
                    if was_read:
                        read.add(item.video)
                    if item.reason == _UNSETTLED:
                        self._look_again(todo)
                    elif item.reason == _KILLED and len(batch) > 1:
                        self.todo.append(todo._replace(cached=True, alone=True))
        self.todo = spared
        return len(read)

    def _look_again(self, todo: _Todo) -> None:
        recording = todo.recording
        assert recording.entry
        if not (entry := recording.store.find(recording.entry.key)):
            del self._items[recording.name]
            return
        if entry[:3] == recording.entry[:3]:
            where = recording.store.uri(entry.key)
            raise StorageError(f"a worker cannot read {where}; a cluster needs S3 or a disk that all nodes share")
        recording = recording._replace(entry=entry)
        self.todo.append(_Todo(recording, self._key(recording), False))

    def items(self) -> list[Item]:
        """Feature files can be judged only together: those of another width are marked as skipped."""
        items = list(self._items.values())
        usable = [item for item in items if not item.reason]
        if not isinstance(self.recipe, FileRecipe) or not usable:
            return items
        shapes = [(item.rows, item.columns) for item in usable]

        def example() -> np.ndarray:
            warn("the files' shapes do not tell frames from dimensions, so their values must; see --feature-layout")
            return cache.get(self.out, usable[0].key).features

        lie, width = find_layout(shapes, self.recipe.layout, example)
        self.transposed = lie == "dims-by-frames"
        self.description = {"width": width}
        return [
            item._replace(reason=f"{found} features wide, where the other files have {width}")
            if not item.reason and (found := item.rows if self.transposed else item.columns) != width
            else item
            for item in items
        ]

    @property
    def kind(self) -> str:
        """Rows of one kind can be compared."""
        return cache.digest(self.description, self.transposed)

    def holds(self, key: str) -> bool:
        """Whether the cache has an entry that may be no recording's of today."""
        if self._verify and key in self._cached:
            try:
                cache.get(self.out, key)
            except cache.CacheMiss:
                self._cached.remove(key)
        return key in self._cached

    def features_at(self, name: str, key: str, rows: int) -> Features:
        return Features(name, rows, self.out, key, self.transposed, self.fps)

    def features(self, item: Item) -> Features:
        return self.features_at(item.video, item.key, item.columns if self.transposed else item.rows)

    def timed(self, segments: Segments) -> Segments:
        """Stored segments at today's rate. A video's seconds are its own, and a feature file's are as stated."""
        if self.source.is_video:
            return segments
        return replace(segments, seconds=segments.frames / self.fps if self.fps else None)


def _size(todo: _Todo) -> int:
    return todo.recording.entry.size if todo.recording.entry and not todo.cached else 0


def bytes_of(todo: list[_Todo]) -> int:
    return sum(map(_size, todo))
