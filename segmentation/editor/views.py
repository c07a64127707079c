"""What the page reads, as JSON. Steps go by their own labels here, and the page gives them their names."""

import base64
import threading
from typing import Annotated, Any

import numpy as np
from cachetools import LRUCache, cached
from pydantic import NonNegativeInt, StringConstraints

from segmentation.analysis.questions import questions
from segmentation.analysis.statistics import Activity, describe
from segmentation.archive.thumbnails import typical
from segmentation.editor.changes.regrouping import hindrance
from segmentation.editor.desk import Desk
from segmentation.editor.media.footage import clock_of, video_file
from segmentation.editor.media.signals import traces_of
from segmentation.editor.workspace import Conflict, Snapshot
from segmentation.errors import ActionsegError
from segmentation.report.page import render
from segmentation.report.palette import COLOURS, ink
from segmentation.segments import UNKNOWN, Segments
from segmentation.storage.out.cache import digest
from segmentation.storage.out.records import expected_accuracy

Json = dict[str, Any]
_RIBBON_CELLS, _FINDINGS, _EXAMPLES = 120, 200, 120


def _activity_state(desk: Desk, now: Snapshot, activity: str) -> Json:
    notes, preview = now.run.result.record.activities[activity], desk.opened.learner.preview(now, activity)
    assessed, estimated = preview and preview.assessment, desk.opened.learner.assessment(now, activity) or notes
    by_step = estimated.expected_by_step(now.names.of(activity).names)
    steps = [step._asdict() | {"expected": by_step.get(step.name)} for step in now.steps(activity) if step.labels]
    return {
        "name": activity,
        "steps": steps,
        "used": now.used(activity),
        "expected": expected_accuracy(estimated.estimates.values()),
        "trust": notes.trust,
        "whyNot": {"fewer": hindrance(now, activity, more=False), "more": hindrance(now, activity, more=True)},
        "assessed": bool(assessed),
        "warnings": notes.warnings,
        "stamp": digest(now.run.id, now.names.revision, now.digests[activity], bool(assessed)),
    }


def state(desk: Desk, activity: str = "", video: str = "") -> Json:
    """Asked for all the time. Its stamps say when to ask for anything else again."""
    job = {"job": desk.job and desk.job.standing._asdict(), "out": desk.out}
    if not desk.is_open:
        return job
    workspace, _, learner = desk.opened
    now = workspace.recent()
    record, recording = now.run.result.record, None
    if item := now.run.present.by_name.get(video):
        guess, activity = learner.guess(now, video), item.activity
        stamp = _stamp(now, video, guess.stamp)
        recording = {"video": video, "key": item.key, "stamp": stamp, "learning": guess.learning, "fault": guess.fault}
    return job | {
        "run": record.run,
        "source": record.source,
        "videos": record.of_videos,
        "learns": now.learns,
        "readOnly": workspace.read_only,
        "unapplied": len(now.unapplied),
        "aside": len(now.edits.aside),
        "colours": [(colour, ink(colour)) for colour in COLOURS],
        "activities": list(now.run.videos),
        "activity": _activity_state(desk, now, activity if activity in now.run.videos else next(iter(now.run.videos))),
        "recording": recording,
    }


def _stamp(now: Snapshot, video: str, guess: str) -> str:
    return digest(guess, now.version(video), now.labels.revision, now.names.revision)


def _is_checked(now: Snapshot, video: str, frames: np.ndarray) -> np.ndarray:
    if not (given := now.checked.get(video)):
        return np.zeros(len(frames), bool)
    return np.asarray((given.at(frames) != UNKNOWN) & (frames < given.frames[-1]))


def recording(desk: Desk, video: str) -> Json:
    """In pieces, each of which has one label and is either checked or guessed."""
    now = desk.now
    guess = desk.opened.learner.guess(now, video)
    shown, given, whole = now.corrected(video, guess.segments), now.checked.get(video), now.edited.get(video)
    edges = np.union1d(shown.frames, given.frames) if given else shown.frames
    return {
        "video": video,
        "version": now.version(video),
        "stamp": _stamp(now, video, guess.stamp),
        "edges": edges.tolist(),
        "labels": shown.at(edges[:-1]).tolist(),
        "checked": _is_checked(now, video, edges[:-1]).tolist(),
        "cuts": whole.stretch.cuts if whole else [],
    }


def footage(desk: Desk, video: str) -> Json:
    """What no edit changes: its frames' times, and its signals or else why it cannot be played."""
    run = desk.now.run
    item, clock, signals, fault = run.item(video), clock_of(run, video), None, None
    try:
        if run.result.record.of_videos:
            video_file(run, video)
        else:
            names, frames, values = traces_of(run.rows.features(item))
            signals = {"names": names, "frames": frames.tolist(), "values": base64.b64encode(values.tobytes()).decode()}
    except ActionsegError as error:
        fault = str(error)
    return {
        "activity": item.activity,
        "key": item.key,
        "frames": clock.frames.tolist(),
        "seconds": None if clock.seconds is None else clock.seconds.round(6).tolist(),
        "signals": signals,
        "fault": fault,
    }


def recordings(desk: Desk, activity: str) -> Json:
    run = desk.now.run
    videos = run.videos_of(activity)
    found = [run.result.segments[video] for video in videos]
    return {
        "videos": videos,
        "timed": found[0].seconds is not None,
        "lengths": [round(float(one.edges[-1]), 1) for one in found],
        "confidence": [round(one.mean_confidence, 3) for one in found],
    }


def _best(desk: Desk, now: Snapshot, activity: str, videos: list[str]) -> dict[str, Segments]:
    """With whatever has been learned so far."""
    preview = desk.opened.learner.preview(now, activity)
    learned = preview.segments if preview else {}
    return {video: now.corrected(video, learned.get(video) or now.run.result.segments[video]) for video in videos}


def ribbons(
    desk: Desk, activity: str, places: Annotated[str, StringConstraints(pattern=r"^[0-9]{1,9}(,[0-9]{1,9})*$")]
) -> Json:
    """Of the recordings at these places in the list: the label in each of some equal cells."""
    now = desk.now
    listed = now.run.videos_of(activity)
    videos = [listed[place] for place in map(int, places.split(",")) if place < len(listed)]
    middles = (np.arange(_RIBBON_CELLS) + 0.5) / _RIBBON_CELLS
    return {
        video: found.at(np.interp(middles * found.edges[-1], found.edges, found.frames)).tolist()
        for video, found in _best(desk, now, activity, videos).items()
    }


def queue(desk: Desk, activity: str) -> Json:
    """What to check next, and the share of each recording that has been."""
    now, truth = desk.now, desk.now.checked_of(activity)
    preview, names = desk.opened.learner.preview(now, activity), now.names.of(activity).names
    videos = list(preview.segments) if preview and preview.assessment else now.run.videos_of(activity)
    found = {video: one.renamed(names) for video, one in _best(desk, now, activity, videos).items()}
    asked = questions(found, {video: given.renamed(names) for video, given in truth.items()})
    shares = {
        video: float(np.diff(given.frames)[given.labels != UNKNOWN].sum() / now.run.result.segments[video].frames[-1])
        for video, given in truth.items()
    }
    return {"questions": [question._asdict() for question in asked], "checked": shares}


@cached(LRUCache(1), key=lambda now: (now.run, now.names.revision), condition=threading.Condition())
def _described(now: Snapshot) -> dict[str, Activity]:
    return {activity.name: activity for activity in describe(now.named_result)}


def overview(desk: Desk, activity: str) -> Json:
    """Of the published run: each step's figures and pictures, and the findings."""
    now = desk.now
    videos, result, described = set(now.run.videos_of(activity)), now.run.result, _described(now)[activity]
    findings = [{"video": video} | finding._asdict() for video, own in described.deviations.items() for finding in own]
    pictures = [
        {"index": index, "video": video, "frame": frame, "label": str(result.segments[video].at(frame))}
        for index, (video, _, frame, _) in enumerate(result.thumbnails)
        if video in videos
    ]
    steps = [
        {"name": step.label, "recordings": step.recordings, "share": step.share, "median": np.median(step.durations)}
        for step in described.steps
    ]
    return {"steps": steps, "pictures": pictures, "findings": findings[:_FINDINGS]}


def examples(desk: Desk, activity: str, step: str) -> Json:
    """Typical segments of the step with that name, from different recordings first."""
    now = desk.now
    names = now.names.of(activity).names
    found = {v: one.renamed(names) for v, one in _best(desk, now, activity, now.run.videos_of(activity)).items()}
    chosen = typical({video: one for video, one in found.items() if step in one.labels}).get(step, [])[:_EXAMPLES]
    return {"examples": [[video, *found[video].frames[index : index + 2].tolist()] for video, index in chosen]}


def picture(desk: Desk, run: str, index: NonNegativeInt) -> bytes:
    own = desk.now.run
    if run != own.id or index >= len(own.result.thumbnails):
        raise Conflict("the result has no such picture")
    return own.result.thumbnails[index].jpeg


def report(desk: Desk) -> bytes:
    now = desk.now
    return render(now.named_result, list(_described(now).values()))
