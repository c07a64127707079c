"""Features, one file per video, named by the video's identity and all that shaped them."""

import hashlib
import json
from typing import NamedTuple

import numpy as np

from segmentation.errors import Missing
from segmentation.storage import Store, formats, layout
from segmentation.timeline import Timeline


class CacheMiss(Missing):
    """An entry that was listed is gone. Starting over makes it again."""


class Cached(NamedTuple):
    """A feature file has no timeline of its own, and keeps the orientation that it came in.

    `content` is the recording's content id, which format 1 did not store.
    """

    features: np.ndarray
    timeline: Timeline | None = None
    damaged: int = 0
    content: str | None = None


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def cached_keys(out: Store) -> set[str]:
    return {match[1] for entry in out.walk("cache") if (match := layout.CACHE_FILE.fullmatch(entry.key))}


def put(out: Store, key: str, cached: Cached) -> None:
    arrays = {"features": cached.features} | (cached.timeline._asdict() if cached.timeline else {})
    out.write(
        layout.cache_file(key), formats.dump_arrays(arrays, {"damaged": cached.damaged, "content": cached.content})
    )


def get(out: Store, key: str) -> Cached:
    """Raises `CacheMiss` for a damaged entry too, having deleted it so that it is made again."""
    name = layout.cache_file(key)
    try:
        arrays, header = formats.load_arrays(out.read(name), out.uri(name))
    except formats.DAMAGE as error:
        out.delete([name])
        raise CacheMiss(str(error)) from None
    timeline = Timeline(arrays["frames"], arrays["seconds"]) if "frames" in arrays else None
    return Cached(arrays["features"], timeline, header.get("damaged", 0), header.get("content"))
