"""A further stream of an archive's recordings, which is cached as an archive of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from segmentation.archive.intake.features import Features
from segmentation.storage.out.people import Labelled
from segmentation.storage.out.results import Item

if TYPE_CHECKING:
    from segmentation.archive.intake.gather import Archive

# How the names of streams begin. Those of `--with` go on with their number, and motion with its rate.
WITH, MOTION = "with", "motion"
# A stream may end this share of its recording early. Its last row then stands for the rest.
_SHORT = 0.2


@dataclass
class Joined:
    """`partners` has the name of each recording's file, if that differs."""

    name: str
    archive: "Archive"
    partners: Mapping[str, str] | None = None

    @cached_property
    def items(self) -> dict[str, Item]:
        """By the recording that each belongs to, once all have been read."""
        own = {item.video: item for item in self.archive.items()}
        partners = {video: video for video in own} if self.partners is None else self.partners
        return {
            video: own[file]._replace(video=video, activity=self.name)
            for video, file in partners.items()
            if file in own
        }

    def fault(self, video: str, seconds: float | None = None) -> str | None:
        """Why it cannot be joined to that recording, which lasts so many `seconds`."""
        if not (item := self.items.get(video)):
            return f"no file for it in {self.archive.source.uri}"
        if seconds and (own := self.archive.seconds(item)) and own < (1 - _SHORT) * seconds - 1:
            return f"its file in {self.archive.source.uri} lasts {own:,.1f} s, and the recording {seconds:,.1f} s"
        return item.reason and f"its file in {self.archive.source.uri}: {item.reason}"

    def features(self, video: str) -> Features | None:
        return None if self.fault(video) else self.archive.features(self.items[video])

    def note_in(self, labelled: Labelled, video: str) -> None:
        """So that its cache entry is kept for as long as the labels are."""
        if not self.fault(video):
            labelled.joined[self.name] = self.archive.cached_rows(self.items[video])

    def departed(self, name: str, labelled: Labelled) -> Features | None:
        return self.archive.departed(name, labelled.joined.get(self.name))
