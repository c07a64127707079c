"""ELAN's `.eaf`: tiers of annotations in milliseconds, for one video or several cameras."""

import mimetypes
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote, unquote
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, Interval, Intervals, VideoName
from segmentation.labels.format import GAPS, OWN_TIER, UNCHECKED, Exported, Format, LabelFile, Reading, Writer

Span = tuple[float, float]


def _slots(annotation: Element) -> tuple[str, str]:
    return annotation.get("TIME_SLOT_REF1", ""), annotation.get("TIME_SLOT_REF2", "")


def _slot_times(document: Element) -> dict[str, float]:
    """ELAN spreads slots that have no time evenly between the timed ones of their chain."""
    slots = document.iterfind("TIME_ORDER/TIME_SLOT[@TIME_VALUE]")
    times = {slot.get("TIME_SLOT_ID", ""): float(slot.attrib["TIME_VALUE"]) for slot in slots}
    for tier in document.iterfind("TIER"):
        following = dict(map(_slots, tier.iter("ALIGNABLE_ANNOTATION")))
        for start in [slot for slot in following if slot in times]:
            chain = [start, following[start]]
            while chain[-1] not in times and following.get(chain[-1], start) not in chain:
                chain.append(following[chain[-1]])
            if len(chain) > 2 and chain[-1] in times:
                times |= zip(chain, np.linspace(times[start], times[chain[-1]], len(chain)).tolist(), strict=True)
    return times


def _spans(tiers: dict[str, Element], name: str, times: dict[str, float]) -> dict[str, Span]:
    """Of the annotations that have a time. One that refers to another has that one's, or an equal part of it."""
    if (tier := tiers.get(name)) is None:
        return {}
    aligned = {one.get("ANNOTATION_ID", ""): _slots(one) for one in tier.iter("ALIGNABLE_ANNOTATION")}
    timed = (key for key, (start, end) in aligned.items() if start in times and end in times)
    spans = {key: (times[aligned[key][0]], times[aligned[key][1]]) for key in timed}
    children: dict[str, dict[str, str]] = defaultdict(dict)
    for one in tier.iter("REF_ANNOTATION"):
        children[one.get("ANNOTATION_REF", "")][one.get("PREVIOUS_ANNOTATION", "")] = one.get("ANNOTATION_ID", "")
    others = {key: other for key, other in tiers.items() if key != name}
    for parent, span in _spans(others, tier.get("PARENT_REF", ""), times).items() if children else ():
        after, order = children[parent], [""]
        while order[-1] in after:
            order.append(after.pop(order[-1]))
        spans |= zip(order[1:], pairwise(np.linspace(*span, len(order)).tolist()), strict=True)
    return spans


def _values(tier: Element) -> dict[str, str]:
    annotations = tier.iterfind("ANNOTATION/*")
    values = {one.get("ANNOTATION_ID", ""): one.findtext("ANNOTATION_VALUE", "") for one in annotations}
    return {key: value for key, value in values.items() if value.strip()}


def _read(file: LabelFile) -> Reading:
    try:
        document = ElementTree.fromstring(file.text.lstrip())
        times = _slot_times(document)
        media = [one for one in document.iter("MEDIA_DESCRIPTOR") if not one.get("MIME_TYPE", "").startswith("audio")]
        origins = [float(one.get("TIME_ORIGIN") or 0) for one in media] or [0]
    except (ElementTree.ParseError, ValueError) as error:
        raise ActionsegError(f"{file.where} is not an ELAN file ({error}); save it from ELAN again") from None
    tiers = {tier.get("TIER_ID", ""): tier for tier in document.iterfind("TIER")}
    if not (filled := [name for name, tier in tiers.items() if _values(tier)]):
        return Reading([], "ELAN, with no annotations")
    name = file.choose_tier(filled, "tier")
    values, spans = _values(tiers[name]), _spans(tiers, name, times)
    if untimed := [value for key, value in values.items() if key not in spans]:
        raise ActionsegError(f"{file.where}: the tier {name} has an annotation with no time, {untimed[0]!r}; align it")
    listed = Intervals.of(Interval(*spans[key], value, number) for number, (key, value) in enumerate(values.items(), 1))
    partial, annotations = document.findtext(f"HEADER/PROPERTY[@NAME='{GAPS}']") == UNCHECKED, []
    for medium, origin in zip(media or [Element("none")], origins, strict=True):
        urls = (medium.get(key) for key in ("MEDIA_URL", "RELATIVE_MEDIA_URL"))
        names = [VideoName(unquote(url)) for url in urls if url]
        # With several cameras, the file's own name does not say whose origin is meant.
        names = names if len(media) > 1 and names else [*names, file.own_name]
        intervals = listed._replace(edges=(listed.edges + origin) / 1000)
        annotation = Annotation(names, file.where, "seconds", intervals, on_player_clock=True, optional=len(media) > 1)
        annotations.append(replace(annotation, partial=partial))
    return Reading(annotations, f"ELAN, the tier {name}, in milliseconds")


def _write(videos: Sequence[Exported]) -> bytes:
    from pympi.Elan import Eaf

    (video,), document = videos, Eaf(author="actionseg")
    document.adocument["DATE"] = "1970-01-01T00:00:00Z"  # so that the same result gives the same file
    document.rename_tier("default", OWN_TIER)
    if video.partial:
        document.add_property(GAPS, UNCHECKED)
    link = quote(video.uri if "://" in video.uri else f"file://{video.uri}", safe=":/", errors="surrogateescape")
    document.add_linked_file(link, mimetype=mimetypes.guess_type(video.uri)[0] or "video/*")
    for label, start, end in video.on_player_clock():
        if round(start * 1000) < round(end * 1000):
            document.add_annotation(OWN_TIER, round(start * 1000), round(end * 1000), label)
    with tempfile.TemporaryDirectory() as folder:
        document.to_file(path := Path(folder, "steps.eaf"))
        return path.read_bytes()


FORMAT = Format(lambda file: file.suffix in ("eaf", "xml"), _read, Writer("elan", ".eaf", _write, per_video=True))
