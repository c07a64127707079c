"""What people have checked in a result's recordings: the labels of files, and over them the editor's corrections."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from segmentation.segments import UNKNOWN, Segments
from segmentation.storage.out.edits import Edits, Footage, Patch
from segmentation.storage.out.people import Labels, Marked, Names
from segmentation.storage.out.results import Item


class Present:
    """The recordings that have segments, by their footage."""

    def __init__(self, items: Iterable[Item]) -> None:
        self.by_name = {item.video: item for item in items if not item.reason}
        self._by_content = {item.content: item for item in self.by_name.values()}

    def find(self, marked: Marked | Footage) -> Item | None:
        """Under its own name, or under the one that it was moved to. A run of format 1 knows only names."""
        item = self.by_name.get(marked.video)
        if item and item.content in (marked.content, None):
            return item
        return self._by_content.get(marked.content) if marked.content else None

    def edited(self, edits: Edits) -> dict[str, Patch]:
        """Each one's corrections."""
        return {item.video: whole for whole in edits.recordings if (item := self.find(whole.footage))}


def _on_clock_of(found: Segments, given: Segments) -> Segments:
    """Features may have been given another rate since they were labelled."""
    if found.seconds is None:
        return replace(given, seconds=None)
    if given.seconds is not None and (given.frames[-1] != found.frames[-1] or given.seconds[-1] == found.seconds[-1]):
        return given
    return replace(given, seconds=np.interp(given.frames, found.frames, found.seconds))


def checked_in(
    present: Present, segments: Mapping[str, Segments], edits: Edits, labels: Labels, names: Names
) -> dict[str, Segments]:
    """For each recording that has any, in the steps' own labels, and UNKNOWN where nobody has looked."""
    checked = {}
    for labelled in labels.of_files():
        if item := present.find(labelled):
            checked[item.video] = _on_clock_of(segments[item.video], labelled.standing(names))
    for video, whole in present.edited(edits).items():
        own = _on_clock_of(segments[video], whole.stretch.segments)
        checked[video] = own.over(checked[video]) if video in checked else own
    return {video: given for video, given in checked.items() if (given.labels != UNKNOWN).any()}
