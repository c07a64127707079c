"""Telling the user what their recordings were taken for."""

from collections import defaultdict

from segmentation.archive.intake.gather import Archive
from segmentation.storage.out.results import Item

_MOST_KINDS = 5
_SAME_RATE = 0.02


def _some(items: list[Item]) -> str:
    return items[0].video + (f" and {len(items) - 1:,} more" if len(items) > 1 else "")


def _by_kind(items: list[Item]) -> list[tuple[str, list[Item]]]:
    kinds = defaultdict(list)
    for item in items:
        if item.read_as and not item.reason:
            kinds[item.read_as].append(item)
    return sorted(kinds.items(), key=lambda kind: -len(kind[1]))[:_MOST_KINDS]


def reading_notes(archive: Archive, items: list[Item]) -> list[str]:
    """A line for each kind of feature file."""
    if archive.source.is_video:
        return []
    untimed = "their own times" if archive.own_seconds else "no rate"
    rate = f"{archive.fps:g} frames a second" if archive.fps else untimed
    lie = "dimensions by frames" if archive.transposed else "frames by dimensions"
    wide = f"{archive.description['width']:,} wide"
    return [
        f"{_some(some)}: {kind}; {wide}, {'' if some[0].clock else f'as {lie}, '}with {rate}"
        for kind, some in _by_kind(items)
    ]


def reading_warnings(archive: Archive, items: list[Item]) -> list[str]:
    """Of what had to be assumed."""
    if archive.source.is_video:
        return [f"{_some(some)}: {kind}" for kind, some in _by_kind(items)]
    warnings, usable = [], [item for item in items if not item.reason]
    if filled := [item for item in usable if item.damaged]:
        cells = sum(item.damaged for item in filled)
        warnings.append(f"filled {cells:,} missing cells from their neighbours, in {_some(filled)}")
    if (timed := [item for item in usable if item.clock == "seconds"]) and not archive.own_seconds:
        frames, seconds, _ = archive.features(timed[0])._replace(own_seconds=True).timeline
        assert seconds is not None
        if not archive.fps:
            warnings.append(f"only {_some(timed)} have times, so the result has no seconds; give --feature-fps")
        elif abs((own := frames[-1] / seconds[-1]) / archive.fps - 1) > _SAME_RATE:
            overridden = f"the times in {timed[0].video}, which has {own:.4g} frames a second"
            warnings.append(f"--feature-fps {archive.fps:g} overrides {overridden}; --feature-fps auto uses them")
    return warnings
