"""Typical frames of each step, for the report."""

import io
from collections import Counter, defaultdict
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from segmentation.errors import Archived, BadRecording, Changed, Missing
from segmentation.execution.engine import Engine
from segmentation.features.decoding import decoded
from segmentation.segments import Segments
from segmentation.storage.out.results import Result, Thumbnail, usable_keys
from segmentation.storage.source.recordings import Recording, Source
from segmentation.video.seeking import Moment, stills

_PER_STEP, _MOST = 4, 1200
_QUALITY = 80


class _Wanted(NamedTuple):
    recording: Recording
    key: str
    segments: Segments
    indices: list[int]


def _grab(patience_s: float, batch: list[_Wanted]) -> list[Thumbnail]:
    """A video that has gone or been archived since its features were cached gives no picture."""
    from PIL import Image

    (recording, key, segments, indices), pictures = batch[0], []
    assert segments.seconds is not None
    moments = [Moment(*np.interp([i + 0.2, i + 0.8], range(len(segments.seconds)), segments.seconds)) for i in indices]
    with suppress(MemoryError, BadRecording, Archived, Changed, Missing):
        found = decoded(recording, partial(stills, moments=moments, length_s=segments.seconds[-1]), patience_s)
        for seconds, picture in filter(None, found):
            Image.fromarray(picture).save(file := io.BytesIO(), "JPEG", quality=_QUALITY)
            frame = round(float(np.interp(seconds, segments.seconds, segments.frames)))
            pictures.append(Thumbnail(recording.name, key, frame, file.getvalue()))
    return pictures


def typical(segments: dict[str, Segments]) -> dict[str, list[tuple[str, int]]]:
    """Each label's segments, the confident ones of a usual length first, and each video's best before any second."""
    found = defaultdict(list)
    for video, steps in segments.items():
        assert steps.confidence is not None
        rows = zip(steps.labels.tolist(), np.diff(steps.frames).tolist(), steps.confidence.tolist(), strict=True)
        for index, (label, length, confidence) in enumerate(rows):
            found[label].append((length, confidence, video, index))
    ranked = {}
    for label, rows_of_label in found.items():
        length, confidence = np.array([row[:2] for row in rows_of_label]).T
        order = np.argsort(np.abs(np.log(length / np.median(length))) / 2 - confidence, kind="stable")
        best = [rows_of_label[i][2:] for i in order[:1000].tolist()]
        firsts = set(dict(reversed(best)).items())
        ranked[label] = sorted(best, key=lambda segment: segment not in firsts)
    return ranked


def find_thumbnails(
    result: Result, last: Result | None, source: Source, engine: Engine, patience_s: float
) -> list[Thumbnail]:
    """The last run's pictures stay while their videos do, so a quiet night decodes nothing for them."""
    keys = usable_keys(result.items)
    recordings = {recording.name: recording for recording in source.recordings}
    each = int(np.clip(_MOST // sum(len(notes.used) for notes in result.record.activities.values()), 1, _PER_STEP))
    kept, counts = [], Counter[tuple[str, str]]()
    for picture in last.thumbnails if last else ():
        if keys.get(picture.video) == picture.key:
            step = result.activities[picture.video], str(result.segments[picture.video].at(picture.frame))
            if counts[step] < each:
                counts[step] += 1
                kept.append(picture)
    shown = {(p.video, int(result.segments[p.video].index_at(p.frame))) for p in kept}
    wanted = defaultdict(list)
    for activity, videos in result.videos().items():
        for label, segments in typical({video: result.segments[video] for video in videos}).items():
            fresh = [s for s in segments if s not in shown and (e := recordings[s[0]].entry) and not e.archived]
            for video, index in fresh[: each - counts[activity, label]]:
                wanted[video].append(index)
    batches = [[_Wanted(recordings[v], keys[v], result.segments[v], sorted(i))] for v, i in wanted.items()]
    grabbed = engine.map("pictures", partial(_grab, patience_s), batches, lost=lambda batch: [])
    return kept + [picture for _, pictures in grabbed for picture in pictures]
