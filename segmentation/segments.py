"""The labelled stretches of one recording: the type that every part exchanges."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from segmentation.arrays import NO_LABEL
from segmentation.timeline import Timeline

BACKGROUND = "background"
# Of a stretch that nobody has labelled.
UNKNOWN = ""
# Hangul's fillers, and the blank of Braille.
_BLANK_LETTERS = "\u115f\u1160\u3164\uffa0\u2800"


def _is_visible(character: str) -> bool:
    return unicodedata.category(character)[0] in "LNPS" and character not in _BLANK_LETTERS


def tidy_label(label: str) -> str:
    """On one line, with single spaces and nothing that does not print. Empty if nothing in it can be seen."""
    words = unicodedata.normalize("NFC", label).split()
    text = "".join(c for c in " ".join(words) if unicodedata.category(c) not in ("Cc", "Cs", "Cn")).strip()
    return text if any(map(_is_visible, text)) else ""


def label_key(label: str) -> str:
    """The same for all labels that read alike: in any letter case or width, and with a full stop or without."""
    seen = "".join(c for c in label if unicodedata.category(c) != "Cf")
    return unicodedata.normalize("NFKC", seen).casefold().strip().removesuffix(".")


def step_label(number: int) -> str:
    return f"step-{number:02d}"


def step_number(label: str) -> int | None:
    """Of a label that discovery gave, as opposed to a word of people's."""
    match = re.fullmatch(r"step-([0-9]{1,9})", label)
    return int(match[1]) if match else None


def run_edges(labels: np.ndarray) -> np.ndarray:
    """Where each run of equal labels starts, and the length at the end."""
    return np.concatenate([[0], np.flatnonzero(labels[1:] != labels[:-1]) + 1, [len(labels)]])


@dataclass(frozen=True)
class Segments:
    """Segment i has `labels[i]` and covers `frames[i]` up to `frames[i + 1]`, with no gaps from frame 0."""

    labels: np.ndarray
    frames: np.ndarray
    seconds: np.ndarray | None = None
    confidence: np.ndarray | None = None

    @classmethod
    def from_rows(
        cls, labels: np.ndarray, timeline: Timeline | None = None, confidence: np.ndarray | None = None
    ) -> "Segments":
        """Join equal neighbours among per-row labels. Confidence is averaged over frames."""
        frames, seconds, _ = timeline or Timeline.of_rows(len(labels), None)
        edges = run_edges(labels)
        if confidence is not None:
            confidence = np.add.reduceat(confidence * np.diff(frames), edges[:-1]) / np.diff(frames[edges])
        return cls(labels[edges[:-1]], frames[edges], None if seconds is None else seconds[edges], confidence)

    def relabelled(self, labels: np.ndarray) -> "Segments":
        """The same stretches under other labels; neighbours that now share one are joined."""
        return self.from_rows(labels, Timeline(self.frames, self.seconds), self.confidence)

    @property
    def edges(self) -> np.ndarray:
        """In seconds where those are known, and otherwise in frames."""
        return self.frames if self.seconds is None else self.seconds

    @property
    def middles(self) -> np.ndarray:
        """The frame in the middle of each."""
        return Timeline(self.frames, None).middles

    @property
    def mean_confidence(self) -> float:
        assert self.confidence is not None
        return float(self.confidence @ (self.frames[1:] - self.frames[:-1]) / self.frames[-1])

    def frames_by_label(self) -> Counter[str]:
        frames = Counter[str]()
        for label, length in zip(self.labels.tolist(), np.diff(self.frames).tolist(), strict=True):
            frames[label] += length
        return frames

    def index_at(self, frames: np.ndarray | int) -> np.ndarray:
        """The segment that each frame lies in; past the end, the last."""
        return np.asarray(np.searchsorted(self.frames[1:-1], frames, "right"))

    def at(self, frames: np.ndarray | int) -> np.ndarray:
        return np.asarray(self.labels[self.index_at(frames)])

    def timed(self) -> Iterator[tuple[str, float, float]]:
        """Each labelled segment's label, start and end in seconds."""
        assert self.seconds is not None
        rows = zip(self.labels.tolist(), self.seconds.tolist(), self.seconds[1:].tolist(), strict=False)
        return (row for row in rows if row[0] != UNKNOWN)

    def renamed(self, names: Mapping[str, str]) -> "Segments":
        if names.keys().isdisjoint(self.labels.tolist()):
            return self
        return self.relabelled(np.array([names.get(label, label) for label in self.labels.tolist()]))

    def only(self, labels: Collection[str]) -> "Segments":
        """With all other stretches unlabelled."""
        return self.relabelled(np.array([label if label in labels else UNKNOWN for label in self.labels.tolist()]))

    def _timeline(self, edges: np.ndarray, other: "Segments") -> Timeline:
        """Of edges that are its own or the other's."""
        if self.seconds is None or other.seconds is None:
            return Timeline(edges, None)
        own, theirs = (np.interp(edges, segments.frames, segments.edges) for segments in (self, other))
        return Timeline(edges, np.where(np.isin(edges, self.frames), own, theirs))

    def corrected(self, truth: "Segments", *, sure: bool = True) -> "Segments":
        """Wherever `truth` has a label it stands, to the frame. Unless it is `sure`, confidence stays as it is."""
        edges = np.union1d(self.frames, truth.frames)
        given = np.where(edges[:-1] < truth.frames[-1], truth.at(edges[:-1]), UNKNOWN)
        confidence = None
        if self.confidence is not None:
            confidence = np.where((given != UNKNOWN) & sure, 1, self.confidence[self.index_at(edges[:-1])])
        labels = np.where(given == UNKNOWN, self.at(edges[:-1]), given)
        return self.from_rows(labels, self._timeline(edges, truth), confidence)

    def parted(self, finer: "Segments", merged: Mapping[str, str]) -> "Segments":
        """Each segment of a merged step in its parts, as `finer` has them. Where that has none, the nearest goes on.

        `merged` has the label that stands for each part.
        """
        if merged.keys().isdisjoint(finer.labels.tolist()):
            return self
        edges = np.union1d(self.frames, finer.frames.clip(self.frames[0], self.frames[-1]))
        owners, parts = self.index_at(edges[:-1]), finer.at(edges[:-1])
        labels, pieces = self.labels[owners], np.arange(len(owners))
        fits = np.array([merged.get(part) for part in parts.tolist()]) == labels
        earlier = np.maximum.accumulate(np.where(fits, pieces, 0))
        later = np.minimum.accumulate(np.where(fits, pieces, pieces[-1])[::-1])[::-1]
        for nearest in (later, earlier):
            labels = np.where(fits[nearest] & (owners[nearest] == owners), parts[nearest], labels)
        confidence = None if self.confidence is None else self.confidence[owners]
        return self.from_rows(labels, self._timeline(edges, finer), confidence)

    def over(self, other: "Segments") -> "Segments":
        """With the other's labels where it has none. The other may end sooner."""
        return self.corrected(other).corrected(self)


def overlay(first: Segments, second: Segments) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut at both sets of edges: each piece's segment in `first`, its segment in `second`, and its frames."""
    edges = np.sort(np.concatenate([first.frames, second.frames]), kind="stable")
    edges = edges[np.append(True, np.diff(edges) > 0)]
    edges = edges[edges <= min(first.frames[-1], second.frames[-1])]
    in_first, in_second = (np.searchsorted(s.frames, edges[:-1], "right") - 1 for s in (first, second))
    return in_first, in_second, np.diff(edges)


def by_mean_time(segments: Mapping[str, Segments]) -> list[str]:
    moment: Counter[str] = Counter()
    frames: Counter[str] = Counter()
    for video in segments.values():
        shares = np.diff(video.frames) / video.frames[-1]
        middles = video.frames[:-1] / video.frames[-1] + shares / 2
        for label, share, middle in zip(video.labels.tolist(), shares.tolist(), middles.tolist(), strict=True):
            moment[label] += share * middle
            frames[label] += share
    return sorted(frames, key=lambda label: moment[label] / frames[label])


def runs_of(labels: Sequence[np.ndarray]) -> np.ndarray:
    """Video, first row, end and class of each labelled run: (runs, 4)."""
    runs = [
        np.column_stack([np.full(len(edges) - 1, video), edges[:-1], edges[1:], rows[edges[:-1]]])
        for video, (rows, edges) in enumerate(zip(labels, map(run_edges, labels), strict=True))
    ]
    every = np.concatenate(runs)
    return np.asarray(every[every[:, 3] != NO_LABEL])
