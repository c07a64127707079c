"""ELAN's `.eaf`: tiers of annotations in milliseconds, for one video."""

import mimetypes
import tempfile
from itertools import groupby, pairwise
from pathlib import Path
from urllib.parse import quote, unquote

import numpy as np
from pympi.Elan import Eaf

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, Interval
from segmentation.segments import Segments

TIER = "steps"
Span = tuple[float, float]


def choose_tier(file: str, found: list[str], asked: str | None, kind: str = "tier") -> str:
    """The one that was asked for; or the only one; or the one that `export` writes."""
    by_case = {name.casefold(): name for name in found}
    if chosen := by_case.get(asked.casefold()) if asked else found[0] if len(found) == 1 else by_case.get(TIER):
        return chosen
    cause = f"has no labels for the {kind} {asked}" if asked else f"has labels for several {kind}s"
    raise ActionsegError(f"{file} {cause}; give one of these as --tier: {', '.join(found)}")


def _slot_times(document: Eaf) -> dict[str, float]:
    """ELAN spreads slots that have no time evenly between the timed ones of their chain."""
    times = {slot: float(time) for slot, time in document.timeslots.items() if time is not None}
    for aligned, *_ in document.tiers.values():
        following = {start: end for start, end, *_ in aligned.values()}
        for start in [slot for slot in following if slot in times]:
            chain = [start, following[start]]
            while chain[-1] not in times and following.get(chain[-1], start) not in chain:
                chain.append(following[chain[-1]])
            if chain[-1] in times:
                times |= zip(chain, np.linspace(times[start], times[chain[-1]], len(chain)).tolist(), strict=True)
    return times


def _spans(document: Eaf, tier: str, times: dict[str, float]) -> dict[str, Span]:
    """An annotation that refers to another has its time, or an equal part of it if several do."""
    aligned, referring, attributes, _ = document.tiers[tier]
    spans = {name: (times[start], times[end]) for name, (start, end, *_) in aligned.items()}
    parents = _spans(document, attributes["PARENT_REF"], times) if referring else {}
    for parent, group in groupby(sorted(referring, key=lambda n: referring[n][0]), lambda n: referring[n][0]):
        after, order = {referring[name][2]: name for name in group}, [None]
        while after:
            order.append(after.pop(order[-1]))
        edges = np.linspace(*parents[parent], len(order)).tolist()
        spans |= zip(order[1:], pairwise(edges), strict=True)
    return spans


def _values(document: Eaf, tier: str) -> dict[str, str]:
    aligned, referring, *_ = document.tiers[tier]
    values = {name: a[2] for name, a in aligned.items()} | {name: a[1] for name, a in referring.items()}
    return {name: value for name, value in values.items() if value.strip()}


def read_elan(data: bytes, file: str, video: str, tier: str | None) -> list[Annotation]:
    with tempfile.NamedTemporaryFile() as copy:
        Path(copy.name).write_bytes(data)
        try:
            document = Eaf(copy.name, suppress_version_warning=True)
        except Exception as error:  # pympi raises nothing narrower
            raise ActionsegError(f"{file} is not an ELAN file: {error.__context__ or repr(error)}") from None
    if not (tiers := [name for name in document.tiers if _values(document, name)]):
        return []
    tier = choose_tier(file, tiers, tier)
    media = [m for m in document.media_descriptors if not m.get("MIME_TYPE", "").startswith("audio")] or [{}]
    try:
        spans, origin = _spans(document, tier, _slot_times(document)), int(media[0].get("TIME_ORIGIN", 0))
    except (KeyError, ValueError, RecursionError) as error:
        raise ActionsegError(f"{file}: the tier {tier} has an annotation with no time ({error})") from None
    intervals = [
        Interval((spans[name][0] + origin) / 1000, (spans[name][1] + origin) / 1000, value, number)
        for number, (name, value) in enumerate(_values(document, tier).items(), 1)
    ]
    return [Annotation(video, file, "seconds", intervals, unquote(media[0].get("MEDIA_URL", "")))]


def write_elan(segments: Segments, uri: str) -> bytes:
    document = Eaf(author="actionseg")
    document.adocument["DATE"] = "1970-01-01T00:00:00Z"  # so that the same result gives the same file
    document.rename_tier("default", TIER)
    link = quote(uri if "://" in uri else f"file://{uri}", safe=":/")
    document.add_linked_file(link, mimetype=mimetypes.guess_type(uri)[0] or "video/*")
    for label, start, end in segments.timed():
        if round(start * 1000) < round(end * 1000):
            document.add_annotation(TIER, round(start * 1000), round(end * 1000), label)
    with tempfile.TemporaryDirectory() as folder:
        document.to_file(path := Path(folder, "steps.eaf"))
        return path.read_bytes()
