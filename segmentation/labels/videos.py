"""Which video a file means by a name. A label reaches no video but its own."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np

from segmentation.errors import ActionsegError
from segmentation.labels.annotation import Annotation, Intervals, VideoName, Warn
from segmentation.storage.source.suffixes import FEATURE_SUFFIXES, VIDEO_SUFFIXES

_SUFFIXES = VIDEO_SUFFIXES | FEATURE_SUFFIXES | {"eaf", "vtt", "srt", "json", "labels", "analysis"}
_ADDED_WORD = "labels?|annotations?|ann|phases?|gt|ground.?truth|truth|steps?|segments?|events|actions?|timestamps?"
_ADDED = re.compile(rf"[-_. ]({_ADDED_WORD})$|(?<![^/])({_ADDED_WORD})[-_. ](?=[^/]+$)")
_MOST_TOLD = 5
Path = tuple[str, ...]


def _forms(name: str) -> list[Path]:
    """Its folders and file: in full, and then without each extension in turn. DeepLabCut's addition goes last."""
    plain = unicodedata.normalize("NFKC", name).casefold().replace("\\", "/")
    *folders, file = [part.strip() for part in plain.split("/") if part not in ("", ".", "..")] or [""]
    files = [file]
    while (split := files[-1].rpartition("."))[0] and split[2] in _SUFFIXES:
        files.append(split[0])
    if (tracked := files[-1].partition("dlc_"))[0] and tracked[1]:
        files.append(tracked[0])
    return [(*folders, file) for file in files]


def _as_uploaded(file: str) -> str:
    """As Django, and so Label Studio, stores it."""
    return re.sub(r"[^-\w.]", "", file.replace(" ", "_"))


def _is_suffix(first: Path, second: Path) -> bool:
    """Whether either is the other's end."""
    shared = min(len(first), len(second))
    return first[-shared:] == second[-shared:]


class VideoNames:
    """A file may leave out a video's extension or its first folders, or give more of its path. It may not differ."""

    def __init__(self, videos: Iterable[str]) -> None:
        self._videos = dict.fromkeys(videos)

    @cached_property
    def _index(self) -> tuple[dict[Path, list[str]], dict[Path, list[str]]]:
        """The videos by their whole paths, and by each end of those."""
        whole, ends = defaultdict(list), defaultdict(list)
        for video in self._videos:
            for path in _forms(video):
                whole[path].append(video)
                for first in range(1, len(path)):
                    ends[path[first:]].append(video)
        return whole, ends

    @cached_property
    def _uploads(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for video in self._videos:
            found[_as_uploaded(_forms(video)[-1][-1])].append(video)
        return found

    def _by_path(self, name: str) -> list[str]:
        whole, ends = self._index
        for path in _forms(name):
            longer = (whole.get(path[first:]) for first in range(1, len(path)))
            if found := whole.get(path) or ends.get(path) or next(filter(None, longer), None):
                return found
        return []

    def _candidates(self, name: VideoName) -> list[str]:
        if name.kind == "upload":  # a name that is taken gets seven more characters
            file = _forms(name.text)[-1][-1]
            if found := self._uploads.get(_as_uploaded(file)):
                return found
            return self._uploads.get(re.sub(r"_[a-z0-9]{7}$", "", file), [])
        if name.text in self._videos:
            return [name.text]
        found = self._by_path(name.text)
        if not found and name.kind == "file":
            return self._by_path(_ADDED.sub("", "/".join(_forms(name.text)[-1]), count=1))
        return found

    def find(self, names: Sequence[VideoName], where: str) -> str | None:
        """By the first of the names that fits one video alone."""
        several: list[str] = []
        for name in names:
            if len(found := self._candidates(name)) == 1 and (not several or found[0] in several):
                return found[0]
            if len(found) > 1:
                several = several or found
        if several:
            raise ActionsegError(
                f"{where}: {names[0].text} could be {several[0]} or {several[1]}; give more of its path"
            )
        return None

    def absence(self, name: str) -> str:
        """Says that there is no such video, and what comes close."""
        if alike := self._by_path(_forms(name)[0][-1]):
            return f"{name} is not among the videos; {alike[0]} is in another folder, so if that is meant, say so"
        return f"{name} is not among the videos"


def _meant(annotations: list[Annotation], video: str, folder: str) -> list[Annotation]:
    """`day1/a` and `day2/a` both end in `a`, and at most one of them is that video."""
    paths = {annotation.video: _forms(annotation.video)[-1] for annotation in annotations if not annotation.tier}
    if all(_is_suffix(a, b) for a, b in combinations(paths.values(), 2)):
        return annotations
    own = _forms(f"{folder}/{video}")[-1]
    if fitting := [one for one in annotations if _is_suffix(_forms(one.video)[-1], own)]:
        return fitting
    first, second, *_ = paths
    raise ActionsegError(
        f"{annotations[-1].where()}: {first} and {second} could both be {video}; take the other's labels out"
    )


def _chosen(annotations: list[Annotation], video: str, tier: str | None) -> list[Annotation]:
    tiers = list(dict.fromkeys(annotation.tier for annotation in annotations if annotation.tier))
    if len(tiers) < 2:
        return annotations
    if asked := [one for one in annotations if tier and (one.tier or "").casefold() == tier.casefold()]:
        return asked
    listed = ", ".join(tiers)
    raise ActionsegError(f"{annotations[0].file} labels {video} several times; give one of these as --tier: {listed}")


def _joined(annotations: list[Annotation], video: str) -> Annotation:
    first = annotations[0]
    if other := next((one for one in annotations if (one.file, one.unit) != (first.file, first.unit)), None):
        raise ActionsegError(f"{other.where()}: {video} is also labelled in {first.file}; take one of them out")
    parts = zip(*(annotation.intervals for annotation in annotations), strict=True)
    joined = replace(first, names=[VideoName(video)], intervals=Intervals(*map(np.concatenate, parts)).in_order())
    edges, _, rows = joined.intervals
    if (overlapping := edges[1:, 0] < edges[:-1, 1] - 1e-6).any():
        earlier = int(overlapping.argmax())
        raise ActionsegError(
            f"{joined.where(earlier + 1)}: overlaps row {rows[earlier]} in {video}; a frame takes one label"
        )
    return joined


def assign_videos(
    annotations: Sequence[Annotation], videos: Collection[str], warn: Warn, *, folder: str = "", tier: str | None = None
) -> dict[str, Annotation]:
    """Each labelled video's annotation, with its intervals in order. The videos' names are relative to `folder`."""
    names, found, absent = VideoNames(videos), defaultdict[str, list[Annotation]](list), list[Annotation]()
    for annotation in annotations:
        video = names.find(annotation.names, annotation.where())
        (absent if video is None else found[video]).append(annotation)
    assigned = {}
    for video, some in found.items():
        if len(some) > 1:
            meant = _meant(some, video, folder)
            absent += [annotation for annotation in some if not any(annotation is one for one in meant)]
            some = _chosen(meant, video, tier)
        assigned[video] = _joined(some, video)
    if annotations and not assigned:
        cause = names.absence(absent[0].video)
        raise ActionsegError(f"{absent[0].file} labels none of the videos, such as {next(iter(videos))}: {cause}")
    placed = {annotation.file for annotation in assigned.values()}
    absent = [annotation for annotation in absent if not (annotation.optional and annotation.file in placed)]
    for annotation in absent[:_MOST_TOLD]:
        warn(f"{annotation.where()}: {names.absence(annotation.video)}. Its labels are left out")
    if len(absent) > _MOST_TOLD:
        warn(f"the labels of {len(absent) - _MOST_TOLD:,} more videos that are not there are left out")
    return assigned
