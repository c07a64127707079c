"""Features, one file per video, named by the video's identity and all that shaped them."""

import hashlib
import json
from typing import NamedTuple

import numpy as np

from segmentation.errors import Missing
from segmentation.storage import Store
from segmentation.storage.out import formats, layout
from segmentation.timeline import Timeline


class CacheMiss(Missing):
    """An entry that was listed is gone. Starting over makes it again."""


class Cached(NamedTuple):
    """A bare array has no timeline, and keeps the orientation that it came in.

    `damaged` counts a video's damaged packets and frames, or the cells that were filled in a feature file. A player
    shows the first frame at `origin_s`. `read_as` is for the user. Format 1 stored no `content` id.
    """

    features: np.ndarray
    timeline: Timeline | None = None
    damaged: int = 0
    origin_s: float = 0.0
    read_as: str | None = None
    content: str | None = None


_IN_HEADER = Cached._fields[2:]


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def cached_keys(out: Store) -> set[str]:
    return {match[1] for entry in out.walk("cache") if (match := layout.CACHE_FILE.fullmatch(entry.key))}


def put(out: Store, key: str, cached: Cached) -> None:
    edges = cached.timeline._asdict() if cached.timeline else {}
    arrays = {"features": cached.features} | {name: array for name, array in edges.items() if array is not None}
    out.write(layout.cache_file(key), formats.dump_arrays(arrays, {name: getattr(cached, name) for name in _IN_HEADER}))


def get(out: Store, key: str) -> Cached:
    """Raises `CacheMiss` for a damaged entry too, having deleted it so that it is made again."""
    name = layout.cache_file(key)
    try:
        arrays, header = formats.load_arrays(out.read(name), out.uri(name))
    except formats.DAMAGE as error:
        if isinstance(error, formats.Unreadable):
            out.delete([name])
        raise CacheMiss(str(error)) from None
    timeline = (
        Timeline(arrays["frames"], arrays.get("seconds"), arrays.get("frame_times")) if "frames" in arrays else None
    )
    return Cached(arrays["features"], timeline, **{name: header[name] for name in _IN_HEADER if name in header})
