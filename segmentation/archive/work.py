"""A command's own part of a job over an archive."""

from abc import ABC, abstractmethod
from typing import Generic

from segmentation.archive.intake.gather import Archive
from segmentation.archive.options import Recalled, S
from segmentation.execution.engine import Engine
from segmentation.features.recipes import BackboneRecipe, FileRecipe, Recipe
from segmentation.progress import Progress
from segmentation.settings import ExtractSettings
from segmentation.storage.out.kept import Kept
from segmentation.storage.out.results import Item, Result
from segmentation.storage.source.recordings import Source


class Work(ABC, Generic[S]):
    """One attempt's. `last` is the newest run that can be read. The job calls the methods in the order below."""

    kind: type[S]

    def __init__(self, options: Recalled[S], kept: Kept, last: Result | None, progress: Progress) -> None:
        self.options, self.settings = options, options.settings
        self.kept, self.last, self.progress = kept, last, progress
        self.warnings: list[str] = []

    @abstractmethod
    def recipe(self, source: Source) -> Recipe: ...

    def check(self, archive: Archive) -> None:
        """Refuses what it can, before any video is decoded in vain."""

    @abstractmethod
    def fingerprint(self, archive: Archive, items: list[Item]) -> str | None:
        """Names all that the result depends on besides the features. None accepts the last run's."""

    @abstractmethod
    def make(self, archive: Archive, engine: Engine, result: Result) -> None:
        """Fills in the result. Not called if the last one stands."""

    def keep(self) -> None:
        """Stores what it has learned of people's work."""


def feature_recipe(settings: ExtractSettings, source: Source) -> Recipe:
    if settings.model:
        from segmentation.tsm.prediction.recipes import FeatureRecipe

        return FeatureRecipe(settings, source)
    if source.is_video:
        return BackboneRecipe(settings)
    layout = settings.feature_layout or ("frames-by-dims" if source.fps else None)
    return FileRecipe(settings.feature_fps or source.fps, layout)
