"""The views that training draws its clips from: decoded once, and stored as JPEG in chunks."""

import io
import math
import os
import tempfile
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import islice
from typing import IO, Any

import numpy as np
from PIL import Image

from segmentation.execution.engine import Engine
from segmentation.features.recipes import Reader
from segmentation.settings import TrainSettings
from segmentation.storage import Store
from segmentation.storage.out import cache, formats
from segmentation.storage.source.recordings import Recording, Source
from segmentation.tsm import model_files
from segmentation.tsm.design import Design, View
from segmentation.tsm.hands.weights import SHA256
from segmentation.tsm.reading import VERSION, TsmRecipe, VideoViews, ViewMaker

_CHUNK_ROWS = 256
_QUALITY = 92


def _encoded(view: View) -> bytes:
    """The hands and then the scene, side by side."""
    side = view.hands.shape[1]
    mosaic = np.zeros((max(len(view.scene), side), 2 * side + view.scene.shape[1], 3), np.uint8)
    mosaic[:side, : 2 * side], mosaic[: len(view.scene), 2 * side :] = np.hstack(list(view.hands)), view.scene
    Image.fromarray(mosaic).save(file := io.BytesIO(), "JPEG", quality=_QUALITY)
    return file.getvalue()


def write_footage(store: Store, key: str, views: Iterable[View]) -> None:
    rows, chunk = ((_encoded(view), view.boxes) for view in views), 0
    while some := list(islice(rows, _CHUNK_ROWS)):
        pictures, boxes = zip(*some, strict=True)
        arrays = {"jpeg": np.frombuffer(b"".join(pictures), np.uint8), "edges": np.cumsum([0, *map(len, pictures)])}
        store.write(model_files.frames_file(key, chunk), formats.dump_arrays(arrays | {"boxes": np.array(boxes)}, {}))
        chunk += 1


def is_stored(store: Store, key: str) -> bool:
    """Whether all of a video's frames are there, and whole. They may show people, so users delete them."""
    try:
        for chunk in range(math.ceil(len(cache.get(store, key).features) / _CHUNK_ROWS)):
            formats.load_arrays(store.read(name := model_files.frames_file(key, chunk)), store.uri(name))
    except formats.DAMAGE:
        return False
    return True


class Footage:
    """Call it with a video's number and a row. Each chunk is fetched once, into a local file that has no name."""

    def __init__(self, store: Store, keys: Sequence[str], design: Design) -> None:
        self._store, self._keys, self._design = store, keys, design
        self._chunks: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}
        self._appending = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Footage, (self._store, self._keys, self._design)

    @cached_property
    def _local(self) -> IO[bytes]:
        return tempfile.TemporaryFile()

    def _chunk(self, video: int, chunk: int) -> tuple[np.ndarray, np.ndarray]:
        if (video, chunk) not in self._chunks:
            name = model_files.frames_file(self._keys[video], chunk)
            arrays, _ = formats.load_arrays(self._store.read(name), self._store.uri(name))
            with self._appending:
                edges = self._local.tell() + arrays["edges"]
                self._local.write(arrays["jpeg"].data)
                self._local.flush()
                self._chunks[video, chunk] = edges, arrays["boxes"]
        return self._chunks[video, chunk]

    def __call__(self, video: int, row: int) -> View:
        edges, boxes = self._chunk(video, row // _CHUNK_ROWS)
        start, end = edges[row % _CHUNK_ROWS :][:2].tolist()
        mosaic = np.asarray(Image.open(io.BytesIO(os.pread(self._local.fileno(), end - start, start))))
        side = self._design.crop_size
        hands = mosaic[:side, : 2 * side].reshape(side, 2, side, 3).swapaxes(0, 1)
        return View(mosaic[: self._design.height, 2 * side :], hands, boxes[row % _CHUNK_ROWS])


def _boxes_key(tracking: object, recording: Recording) -> str:
    return cache.digest(*recording.identity, tracking)


def _prepare(maker: ViewMaker, store: Store, tracking: object, recording: Recording, key: str) -> cache.Cached:
    known, boxes_key = None, _boxes_key(tracking, recording)
    if maker.detector:
        with suppress(cache.CacheMiss):
            known = cache.get(store, boxes_key).features
    views = VideoViews(maker, recording, None if known is None else known[:, 1:].reshape(-1, 2, 4))
    write_footage(store, key, views)
    if known is None:
        known = np.column_stack([views.found, np.reshape(views.hands, (-1, 8))]).astype(np.float32)
        if maker.detector:
            cache.put(store, boxes_key, cache.Cached(known))
    return cache.Cached(known[:, :1], *views.ending)


class FootageRecipe(TsmRecipe):
    """Stores the footage. A row says whether a hand was found. The detector's boxes are cached apart, and kept."""

    def __init__(self, design: Design, settings: TrainSettings, source: Source, store: Store) -> None:
        super().__init__(design, settings, source)
        self._store, self._tracking = store, (VERSION, SHA256, design.fps, design.detect_every)
        self.description["sizes"] = [design.height, design.width, design.crop_size, self._tracking]
        self.boxes_key = partial(_boxes_key, self._tracking)

    def reader(self, engine: Engine) -> Reader:
        return partial(_prepare, self.view_maker(engine), self._store, self._tracking)
