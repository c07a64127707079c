"""The first half of every job: features for each recording, from the cache where they are there already."""

from functools import partial
from typing import NamedTuple

import numpy as np

from segmentation.errors import ActionsegError, Archived, BadRecording, Changed, Missing, StorageError
from segmentation.features.files import find_layout
from segmentation.pipelines.engine import Engine, batched
from segmentation.pipelines.progress import warn
from segmentation.pipelines.recipes import FileRecipe, Reader, Recipe
from segmentation.storage import Store, cache, layout
from segmentation.storage.results import Item
from segmentation.storage.source import Recording, Source
from segmentation.timeline import Timeline

_ARCHIVED = "archived to Glacier; restore it to have it segmented"
_UNSETTLED = "kept changing while it was read"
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
        features, timeline, _ = cache.get(self.out, self.key)
        features = np.ascontiguousarray(features.T) if self.transposed else features
        return features, timeline or Timeline.of_rows(len(features), self.fps)


class _Todo(NamedTuple):
    recording: Recording
    key: str
    cached: bool


def _extract(out: Store, read: Reader, batch: list[_Todo]) -> list[Item]:
    """The stage: each recording is cached as it finishes, or is skipped with its cause."""
    if not out.find(layout.MARKER):
        raise ActionsegError(f"a worker cannot see {out.root}; a cluster needs S3 or a disk that all nodes share")
    items = []
    for recording, key, is_cached in batch:
        item = Item(recording.name, recording.activity, key)
        try:
            cached = cache.get(out, key) if is_cached else read(recording, key)
        except BadRecording as error:
            items.append(item._replace(reason=str(error), lasting=True))
        except Archived:
            items.append(item._replace(reason=_ARCHIVED))
        except (Changed, Missing):
            items.append(item._replace(reason=_UNSETTLED))
        else:
            if not is_cached:
                cache.put(out, key, cached)
            rows, columns = cached.features.shape
            items.append(item._replace(rows=rows, columns=columns, damaged=cached.damaged))
    return items


class Archive:
    """The recordings of a source, and what is known so far of each one's features."""

    def __init__(self, source: Source, out: Store, recipe: Recipe, known: list[Item]) -> None:
        self.source, self.out, self.recipe = source, out, recipe
        self.description, self.fps = recipe.description, recipe.fps
        self.todo: list[_Todo] = []
        self._items: dict[str, Item] = {}
        self.transposed = False
        self._salt = cache.digest(self.description)
        by_key, cached = {item.key: item for item in known}, cache.cached_keys(out)
        for recording in source.recordings:
            key = self._key(recording)
            item, before = Item(recording.name, recording.activity, key), by_key.get(key)
            if before and (before.lasting or (before.rows and key in cached)):
                item = before._replace(activity=item.activity, reason=before.reason if before.lasting else None)
            elif not recording.entry:
                item = item._replace(reason="in the manifest, but no such file")
            elif recording.entry.archived and key not in cached:
                item = item._replace(reason=_ARCHIVED)
            else:
                self.todo.append(_Todo(recording, key, key in cached))
            self._items[item.video] = item

    def _key(self, recording: Recording) -> str:
        own = self.recipe.particulars(recording.name)
        return cache.digest(*recording.identity, self._salt, *own)

    @property
    def bytes_to_read(self) -> int:
        return sum(map(_size, self.todo))

    def extract(self, engine: Engine) -> int:
        """Do what is left, and count the recordings read. One replaced meanwhile is read again."""
        if not self.todo:
            return 0
        count = sum(not todo.cached for todo in self.todo)
        stage = partial(_extract, self.out, self.recipe.reader(engine))
        for _ in range(_ROUNDS):
            batches = batched(self.todo, [_size(todo) for todo in self.todo], weight=1 << 20, most=8)
            self.todo = []
            for batch, items in engine.map("features", stage, batches, uses_network=self.source.is_video):
                for todo, item in zip(batch, items, strict=True):
                    self._items[item.video] = item
                    if item.reason == _UNSETTLED:
                        self._look_again(todo)
            if not self.todo:
                break
        return count

    def _look_again(self, todo: _Todo) -> None:
        recording = todo.recording
        assert recording.entry
        if not (entry := recording.store.find(recording.entry.key)):
            del self._items[recording.name]
            return
        if entry[:3] == recording.entry[:3] and not todo.cached:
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

    def features(self, item: Item) -> Features:
        rows = item.columns if self.transposed else item.rows
        return Features(item.video, rows, self.out, item.key, self.transposed, self.fps)


def _size(todo: _Todo) -> int:
    return todo.recording.entry.size if todo.recording.entry and not todo.cached else 0
