"""The first half of every job: features for each recording, from the cache where they are there already."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from segmentation.archive.intake.features import Features
from segmentation.archive.intake.joined import Joined
from segmentation.archive.intake.parts import with_parts
from segmentation.errors import ActionsegError, Archived, BadRecording, Changed, Missing, PassingFault, StorageError
from segmentation.execution.engine import ATTEMPTS, Engine, batched
from segmentation.features.files.layout import find_layout, usual_width
from segmentation.features.recipes import FileRecipe, Reader, Recipe
from segmentation.segments import Segments
from segmentation.storage import Store
from segmentation.storage.out import cache, layout
from segmentation.storage.out.people import CachedRows
from segmentation.storage.out.results import Item
from segmentation.storage.source.recordings import Recording, Source
from segmentation.timeline import Timeline

_ARCHIVED = "archived to Glacier; restore it to have it segmented"
_UNSETTLED = "kept changing while it was read"
_KILLED = f"the process that read it was killed {ATTEMPTS} times, perhaps for want of memory"
_ROUNDS = 3


class _Todo(NamedTuple):
    """`alone` is for one whose batch was killed, since any of the batch may be the cause."""

    recording: Recording
    key: str
    cached: bool
    alone: bool = False

    @property
    def size(self) -> int:
        return 0 if self.cached else self.recording.size

    @property
    def item(self) -> Item:
        return Item(self.recording.name, self.recording.activity, self.key)


def content_of_rows(rows: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(rows).data).hexdigest()[:32]


def _content_id(todo: _Todo, rows: np.ndarray, is_video: bool) -> str:
    if not is_video:
        return content_of_rows(rows)
    try:
        return todo.recording.content_id()
    except Archived:
        return todo.key


def _rows(out: Store, read: Reader, is_video: bool, todo: _Todo) -> tuple[cache.Cached, bool]:
    """From the cache if it has them whole. Also says whether the recording had to be read."""
    cached = None
    if todo.cached:
        with suppress(cache.CacheMiss):
            cached = cache.get(out, todo.key)
    rows = cached or read(todo.recording, todo.key)
    if not rows.content:
        rows = rows._replace(content=_content_id(todo, rows.features, is_video))
        cache.put(out, todo.key, rows)
    return rows, not cached


def _described(item: Item, cached: cache.Cached) -> Item:
    rows, columns = cached.features.shape
    item = item._replace(rows=rows, columns=columns, damaged=cached.damaged, content=cached.content)
    item = item._replace(origin_s=cached.origin_s, read_as=cached.read_as)
    if not cached.timeline:
        return item
    if cached.timeline.seconds is None:
        return item._replace(clock="frames")
    return item._replace(clock="seconds", seconds=float(cached.timeline.seconds[-1]))


def _extract(out: Store, read: Reader, is_video: bool, batch: list[_Todo]) -> list[tuple[Item, bool]]:
    """The stage: each recording is cached as it finishes, or is skipped with its cause."""
    if not out.find(layout.MARKER):
        raise ActionsegError(f"a worker cannot see {out.root}; a cluster needs S3 or a disk that all nodes share")
    done = []
    for todo in batch:
        item, was_read = todo.item, True
        try:
            cached, was_read = _rows(out, read, is_video, todo)
            item = _described(item, cached)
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

    To `verify` is to take no cache entry on trust, so that all the damaged ones are made again at once. To `retry`
    is to read again those that were skipped for a lasting cause, which new code may cope with.
    """

    def __init__(
        self,
        source: Source,
        out: Store,
        recipe: Recipe,
        known: list[Item],
        *,
        verify: bool = False,
        retry: bool = False,
    ) -> None:
        self.source, self.out, self.recipe = source, out, recipe
        self.description, self.fps = recipe.description, recipe.fps
        self.todo: list[_Todo] = []
        self.joined: dict[str, Joined] = {}
        self._items: dict[str, Item] = {}
        self.transposed, self.own_seconds = False, source.is_video
        self._salt, self._verify, self._retry = cache.digest(self.description), verify, retry
        by_key, self._cached = {item.key: item for item in known}, cache.cached_keys(out)
        if not source.is_video:
            self.source = source._replace(recordings=with_parts(source.recordings, known, self._key))
        for recording in self.source.recordings:
            key = self._key(recording)
            item, before, cached = Item(recording.name, recording.activity, key), by_key.get(key), key in self._cached
            if before and ((before.lasting and not retry) or (before.content and cached and not verify)):
                item = before._replace(
                    video=item.video, activity=item.activity, reason=before.reason if before.lasting else None
                )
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

    def further(self, name: str, source: Source, recipe: Recipe, known: list[Item]) -> Joined:
        """Another stream of the same recordings, from the same cache. `known` has the last run's of all streams."""
        own = [item for item in known if item.activity == name]
        return Joined(name, Archive(source, self.out, recipe, own, verify=self._verify, retry=self._retry))

    def only(self, names: Collection[str]) -> None:
        self.todo = [todo for todo in self.todo if todo.recording.name in names]
        self._items = {name: item for name, item in self._items.items() if name in names}

    @property
    def unread(self) -> list[_Todo]:
        return self.todo + [todo for stream in self.joined.values() for todo in stream.archive.todo]

    @property
    def bytes_to_read(self) -> int:
        return sum(todo.size for todo in self.unread)

    def extract(self, engine: Engine, *, sparing: Collection[str] = ()) -> int:
        """Do what is left, but for the keys in `sparing`, and count the recordings read.

        One that is replaced meanwhile is read again.
        """
        spared, read = [todo for todo in self.todo if todo.key in sparing], set()
        self.todo = [todo for todo in self.todo if todo.key not in sparing]
        stage = partial(_extract, self.out, self.recipe.reader(engine), self.source.is_video) if self.todo else None
        for _ in range(_ROUNDS):
            if not (stage and self.todo):
                break
            together = [todo for todo in self.todo if not todo.alone]
            batches = batched(together, [todo.size for todo in together], weight=1 << 20, most=8)
            batches += [[todo] for todo in self.todo if todo.alone]
            self.todo = []
            for batch, done in engine.map("features", stage, batches, wants_gpu=self.recipe.has_network, lost=_killed):
                for todo, (item, was_read) in zip(batch, done, strict=True):
                    self._items[item.video] = item
                    if was_read:
                        read.add(item.video)
                    if item.reason == _UNSETTLED:
                        self._look_again(todo)
                    elif item.reason == _KILLED and len(batch) > 1:
                        self.todo.append(todo._replace(cached=True, alone=True))
        self.todo = spared
        return len(read) + sum(stream.archive.extract(engine) for stream in self.joined.values())

    def _look_again(self, todo: _Todo) -> None:
        recording = todo.recording
        assert recording.entry
        if not (entry := recording.store.find(recording.entry.key)):
            del self._items[recording.name]
            return
        further = tuple(filter(None, (recording.store.find(other.key) for other in recording.further)))
        if recording._replace(entry=entry, further=further).identity == recording.identity:
            where = recording.store.uri(entry.key)
            raise StorageError(f"a worker cannot read {where}; a cluster needs S3 or a disk that all nodes share")
        recording = recording._replace(entry=entry, further=further)
        self.todo.append(_Todo(recording, self._key(recording), False))

    def items(self) -> list[Item]:
        """A recording that lacks one of the joined streams is skipped."""
        items = self._own_items()
        for stream in self.joined.values():
            for index, item in enumerate(items):
                items[index] = item._replace(reason=item.reason or stream.fault(item.video, self.seconds(item)))
        return items

    def _own_items(self) -> list[Item]:
        """Feature files can be judged only together: those of another width are marked as skipped."""
        items = list(self._items.values())
        usable = [item for item in items if not item.reason]
        if not isinstance(self.recipe, FileRecipe) or not usable:
            return items
        bare, lie = [item for item in usable if not item.clock], self.recipe.layout
        if not lie and len(bare) == len(usable):
            shapes = [(item.rows, item.columns) for item in bare]
            lie = find_layout(shapes, lambda index: cache.get(self.out, bare[index].key).features)
        self.transposed = lie == "dims-by-frames"
        self.description = {"width": (width := usual_width([self._shape(item)[1] for item in usable]))}
        self.own_seconds = not self.fps and all(i.clock == "seconds" for i in usable if self._shape(i)[1] == width)
        for index, item in enumerate(items):
            if not item.reason and (found := self._shape(item)[1]) != width:
                items[index] = item._replace(reason=f"{found} features wide, where the other files have {width}")
        return items

    def _shape(self, item: Item) -> tuple[int, int]:
        """Its frames and dimensions."""
        return (item.columns, item.rows) if self.transposed and not item.clock else (item.rows, item.columns)

    def seconds(self, item: Item) -> float | None:
        """How long it lasts, where that is known."""
        return item.seconds if self.own_seconds or not self.fps else self._shape(item)[0] / self.fps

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
        return Features(name, rows, self.out, key, self.transposed, self.fps, self.own_seconds)

    def features(self, item: Item) -> Features:
        joined = tuple(filter(None, (stream.features(item.video) for stream in self.joined.values())))
        return self.features_at(item.video, item.key, self._shape(item)[0])._replace(joined=joined)

    def cached_rows(self, item: Item) -> CachedRows:
        return CachedRows(key=item.key, rows=self._shape(item)[0], kind=self.kind)

    def departed(self, name: str, cached: CachedRows | None) -> Features | None:
        """Of a recording that has left the archive, if the cache still has rows of today's kind."""
        if cached and cached.kind == self.kind and self.holds(cached.key):
            return self.features_at(name, cached.key, cached.rows)
        return None

    def timed(self, segments: Segments, item: Item) -> Segments:
        """Its stored segments on today's clock. A video's never changes."""
        if self.source.is_video:
            return segments
        if not self.own_seconds:
            return replace(segments, seconds=Timeline.of_frames(segments.frames, self.fps).seconds)
        return replace(segments, seconds=self.features(item).timeline.seconds_at(segments.frames))
