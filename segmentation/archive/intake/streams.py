"""Further streams of each recording: the folders of `--with`, and fast motion for steps that are short."""

import math

from segmentation.archive.intake.gather import Archive
from segmentation.archive.intake.joined import WITH, Joined
from segmentation.errors import ActionsegError
from segmentation.features.recipes import BackboneRecipe, FileRecipe, Recipe
from segmentation.labels.annotation import VideoName
from segmentation.labels.videos import VideoNames
from segmentation.settings import DiscoverSettings
from segmentation.storage.out.results import Item
from segmentation.storage.source.listing import list_source

_ROWS_PER_STEP, _FASTEST_FPS = 16, 16.0


def _partners(videos: list[str], stream: Archive) -> dict[str, str]:
    """A recording's file has its path, less either's extension."""
    files, uri = [recording.name for recording in stream.source.recordings], stream.source.uri
    names, owners = VideoNames(files), dict[str, str]()
    for video in videos:
        if (file := names.find([VideoName(video)], "--with")) and owners.setdefault(file, video) != video:
            raise ActionsegError(
                f"--with: {file} in {uri} could belong to {owners[file]} or {video}; give it the same path"
            )
    if not owners:
        raise ActionsegError(
            f"--with: {uri} has a file for none of the recordings, such as {videos[0]}; it has {files[0]}"
        )
    return {video: file for file, video in owners.items()}


def with_folders(archive: Archive, settings: DiscoverSettings, known: list[Item]) -> dict[str, Joined]:
    streams, videos = {}, [recording.name for recording in archive.source.recordings]
    for number, folder in enumerate(settings.with_ or (), 1):
        source = list_source(folder)
        recipe: Recipe = FileRecipe(source.fps, "frames-by-dims" if source.fps else settings.feature_layout)
        if source.is_video:  # beside feature files, --feature-fps is their rate and none to sample at
            recipe = BackboneRecipe(
                settings if archive.source.is_video else settings.model_copy(update={"feature_fps": None})
            )
        stream = archive.further(f"{WITH} {number}", source, recipe, known)
        stream.partners = _partners(videos, stream.archive)
        stream.archive.only(set(stream.partners.values()))
        streams[stream.name] = stream
    return streams


def motion_rate(pace_s: float, fps: float, before: float | None) -> float | None:
    """A power of two that gives a typical step enough rows, or None if `fps` does.

    The rate `before` stays while it is nearly right, since another means decoding every video again.
    """
    wanted = min(_ROWS_PER_STEP / pace_s, _FASTEST_FPS)
    if before and before > fps and 0.25 < wanted / before < 1.5:
        return before
    return 2.0 ** math.ceil(math.log2(wanted)) if wanted > fps else None
