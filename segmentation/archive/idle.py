"""Options that were given and have no effect, which the user is told."""

from collections.abc import Collection, Iterator

from segmentation.progress import warn
from segmentation.settings import DiscoverSettings, ExtractSettings, JobSettings, MethodSettings, RunSettings, flag
from segmentation.storage.source.recordings import Source

Idle = Iterator[tuple[Collection[str], str]]
_BACKBONE = ("backbone", "weights", "picture_width")
_HANDS = ("detector", "boxes")


def _of_features(settings: ExtractSettings, source: Source) -> Idle:
    joins = isinstance(settings, DiscoverSettings) and settings.with_  # those streams may be of either kind
    if not joins:
        yield (
            (["feature_layout"], "on videos") if source.is_video else ((*_BACKBONE, "hang_timeout"), "on feature files")
        )
    yield (_BACKBONE, "with --model") if settings.model else (_HANDS, "without --model")


def _of_discovery(settings: DiscoverSettings, *, taught: bool) -> Idle:
    if settings.frozen:
        yield MethodSettings.model_fields, "with --frozen"
    if taught:
        yield ["steps"], "where labels set the steps"
    if not settings.labels or settings.frozen:
        yield ("background", "tier", "label_fps", "label_column"), "without --labels"
    if not taught:
        yield ["same_footage"], "without --labels"
    if settings.clustering == "kmeans" or (settings.method == "cte" and not settings.clustering):
        yield ("assignment", "temporal_sigma", "spatial_sigma"), "with k-means"
    if settings.decoding in ("mallows", "none"):
        yield ["order"], f"with --decoding {settings.decoding}"


def _idle(settings: RunSettings, source: Source, *, taught: bool, hands: bool, mstcn: bool) -> Idle:
    if settings.engine == "inline":
        yield ("gpu_fraction", "wait_timeout", "workers"), "with --engine inline"
    if isinstance(settings, JobSettings) and source.has_activities:
        yield ["group_by"], "where the manifest has activities"
    if isinstance(settings, ExtractSettings):
        yield from _of_features(settings, source)
    if isinstance(settings, DiscoverSettings):
        yield from _of_discovery(settings, taught=taught)
    if not hands:
        yield (*_HANDS, "hand_weights"), "on a model without hands"
    if settings.boxes:
        yield ["detector"], "with --boxes"
    if mstcn:
        yield ["window_step"], "while the model's MS-TCN answers; --mstcn off turns that off"
    if getattr(settings, "frames", None) == 1:
        yield ["stride"], "on clips of one frame"


def warn_of_idle(
    settings: RunSettings,
    stated: Collection[str],
    source: Source,
    *,
    taught: bool = False,
    hands: bool = True,
    mstcn: bool = False,
) -> None:
    """Of those that this run `stated`. `hands` and `mstcn` are whether its model has them."""
    given = {name for name in stated if getattr(settings, name) != settings.default(name)}
    for names, when in _idle(settings, source, taught=taught, hands=hands, mstcn=mstcn):
        for name in sorted(given.intersection(names)):
            given.remove(name)
            warn(f"{flag(name)} has no effect {when}")
