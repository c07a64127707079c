"""`report.html`: one file that loads nothing."""

import base64
import hashlib
from collections import defaultdict
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from segmentation.analysis.arrangement import own_labels
from segmentation.analysis.deviations import video_score
from segmentation.analysis.statistics import Activity
from segmentation.report.palette import COLOURS, ink
from segmentation.segments import BACKGROUND, UNKNOWN, Segments
from segmentation.storage.out.formats import FORMAT
from segmentation.storage.out.records import expected_accuracy
from segmentation.storage.out.results import Result

_MOST_SEGMENTS, _MOST_LISTED = 300_000, 200
_BINS, _ARCS, _RAREST_ARC = 16, 80, 0.03
_NODE_GAP = 84


def _runs(segments: Segments, numbers: dict[str, int], unit: str) -> list[int]:
    """Each segment's step and its end, in thousandths of a second or in frames."""
    ends = np.round(segments.edges[1:] * (1000 if unit == "s" else 1)).astype(int).tolist()
    return [n for label, end in zip(segments.labels.tolist(), ends, strict=True) for n in (numbers[label], end)]


def _ribbons(activity: Activity, truth: dict[str, Segments], numbers: dict[str, int], room: float) -> list[list[Any]]:
    """As many as there is room for, the deviating and the labelled first."""
    ribbons = []
    labelled = (video for video in truth if video in activity.segments)
    for video in dict.fromkeys([*labelled, *activity.deviations, *activity.segments]):
        segments = activity.segments[video]
        score = round(video_score(activity.deviations.get(video, [])), 2)
        true = _runs(truth[video], numbers, activity.unit) if video in truth else None
        runs = _runs(segments, numbers, activity.unit)
        ribbons.append([video, round(segments.mean_confidence, 2), score, runs, true])
        if (room := room - len(segments.labels)) < 0:
            break
    return ribbons


def _arcs(activity: Activity) -> list[dict[str, Any]]:
    """Forward moves arch above the steps, and moves back below them."""
    arcs, places = [], {step.label: place for place, step in enumerate(activity.steps, 1)}
    for a, b, times, share in activity.moves()[:_ARCS]:
        if share >= _RAREST_ARC:
            start, end = ((places[label] - 0.5) * _NODE_GAP for label in (a, b))
            side = 1 if places[b] < places[a] else -1
            rise = side * (12 + 36 * abs(places[b] - places[a]) ** 0.6)
            controls = f"{start - 14 * side} {rise:.0f} {end + 22 * side} {rise:.0f}"
            path = f"M{start - 7 * side} {18 * side}C{controls} {end + 11 * side} {20 * side}"
            top = {"x": (start + end) / 2, "y": 0.75 * rise + 5 * side}
            arcs.append({"path": path, "share": share, "times": times, "labels": (a, b)} | top)
    return arcs


def _section(result: Result, activity: Activity, truth: dict[str, Segments]) -> dict[str, Any]:
    found = [step.label for step in activity.steps if step.label != BACKGROUND]
    true = {label for video in truth.keys() & activity.segments.keys() for label in truth[video].labels.tolist()}
    others = sorted(true - {*found, BACKGROUND, UNKNOWN})
    labels, next_number = [BACKGROUND, *found, *others], max(activity.numbers.values()) + 1
    numbers = activity.numbers | {label: number for number, label in enumerate(others, next_number)} | {UNKNOWN: -1}
    pictures = defaultdict(list)
    for video, _, frame, jpeg in result.thumbnails:
        if segments := activity.segments.get(video):
            pictures[str(segments.at(frame))].append((video, base64.b64encode(jpeg).decode()))
    longest = max(np.percentile(step.durations, 98) for step in activity.steps if step.label in (found or labels))
    ribbons = _ribbons(activity, truth, numbers, _MOST_SEGMENTS * len(activity.segments) / len(result.segments))
    names = result.names(activity.name)
    notes = result.record.activities[activity.name]
    return {
        "activity": activity,
        "warnings": notes.warnings,
        "changes": {key: sorted({names.get(step, step) for step in getattr(notes, key)}) for key in ("new", "retired")},
        "trust": notes.trust,
        "frames_kept": notes.frames_kept,
        "expected": expected_accuracy(notes.estimates.values()),
        "expected_by_step": notes.expected_by_step(names),
        "numbers": numbers,
        "own_labels": own_labels(notes.used, names),
        "pictures": pictures,
        "longest": longest,
        "histograms": [np.histogram(s.durations.clip(max=longest), _BINS, (0, longest))[0] for s in activity.steps],
        "medians": [np.percentile(step.durations, [10, 50, 90]) for step in activity.steps],
        "arcs": _arcs(activity),
        "labels": labels,
        "data": {"unit": activity.unit, "labels": {numbers[label]: label for label in labels}, "ribbons": ribbons},
    }


def _duration(value: float, unit: str) -> str:
    if unit != "s":
        return f"{value:,.0f} {unit}"
    return f"{value:.1f} s" if value < 120 else f"{value / 60:.1f} min" if value < 7200 else f"{value / 3600:,.1f} h"


def _moment(value: float, unit: str) -> str:
    return f"{value // 60:.0f}:{value % 60:04.1f}" if unit == "s" else f"frame {value:,.0f}"


def _span(low: float, high: float, unit: str) -> str:
    """The first end has a unit of its own only if that differs from the second's."""
    first, second = _duration(low, unit), _duration(high, unit)
    return f"{first.removesuffix(' ' + second.split()[-1])} to {second}"


def render(result: Result, activities: list[Activity]) -> bytes:
    truth = result.named(result.truth)
    sections = [_section(result, activity, truth) for activity in activities]
    loader = jinja2.PackageLoader(__package__, "")
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {
        "moment": _moment,
        "duration": _duration,
        "to": _span,
        "n": "{:,}".format,
        "percent": "{:.0%}".format,
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script, style = (files(__package__).joinpath(name).read_text() for name in ("report.js", "report.css"))
    page = environment.get_template("report.html").render(
        record=result.record,
        format=FORMAT,
        sections=sections,
        colours=[(colour, ink(colour)) for colour in COLOURS],
        most_steps=max(max(section["numbers"].values()) for section in sections),
        skipped=[item for item in result.items if item.reason],
        damaged=[item for item in result.items if item.damaged],
        most_listed=_MOST_LISTED,
        node_gap=_NODE_GAP,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        style=style,
    )
    return page.encode()
