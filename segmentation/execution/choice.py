"""Which engine a job runs on."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager

from segmentation.execution.engine import Engine
from segmentation.execution.ray_start import connected, ray_is_running
from segmentation.progress import Progress
from segmentation.settings import RunSettings

# Below both, a job on one machine is over too soon to repay Ray's start-up.
_RAY_FROM_BYTES, _RAY_FROM_RECORDINGS = 2 << 30, 20_000


def on_cluster() -> bool:
    return bool(os.environ.get("RAY_ADDRESS")) or ray_is_running()


def uses_ray(settings: RunSettings, *, large: bool) -> bool:
    return settings.engine == "ray" or (settings.engine == "auto" and (large or on_cluster()))


@contextmanager
def open_engine(settings: RunSettings, progress: Progress, *, recordings: int, size: int) -> Iterator[Engine]:
    """For a job over this many recordings, with `size` bytes of them still to be read."""
    if uses_ray(settings, large=size > _RAY_FROM_BYTES or recordings > _RAY_FROM_RECORDINGS):
        may_grow = on_cluster()
        with connected(progress):
            from segmentation.execution.ray_engine import RayEngine

            with closing(RayEngine(progress, settings, may_grow=may_grow)) as engine:
                yield engine
    else:
        from segmentation.execution.inline import InlineEngine

        with closing(InlineEngine(progress)) as inline:
            yield inline
