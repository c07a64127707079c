"""Waiting for a cluster's CPUs or GPUs: aloud, and not for ever."""

import time

import ray

from segmentation.errors import ActionsegError
from segmentation.progress import warn

# Starting a worker takes a few seconds even where there is room.
_SILENT_S, _AGAIN_S = 5.0, 300.0


class Wait:
    """For `count` of `kind`, which is CPU or GPU. Call `going_on` as time passes, and `over` while they are there."""

    def __init__(self, kind: str, count: float, limit_s: float, then: str = "giving up (--wait-timeout)") -> None:
        self._kind, self._limit_s, self._then = kind, limit_s, then
        self._wanted = f"a {kind}" if count <= 1 else f"{count} {kind}s"
        self._count = count
        self.over()

    def over(self) -> None:
        self._began = time.monotonic()
        self._tell_at = self._began + _SILENT_S

    def going_on(self) -> bool:
        """False once the time is up."""
        if (now := time.monotonic()) > self._tell_at:
            total, free = ray.cluster_resources().get(self._kind, 0), ray.available_resources().get(self._kind, 0)
            if free < self._count:
                self._tell_at = now + _AGAIN_S
                left = max(self._began + self._limit_s - now, 0)
                state = f"the cluster has {total:g}, of which {free:g} free"
                warn(f"waiting for {self._wanted}: {state}; {self._then} in {left:.0f} s")
        return now < self._began + self._limit_s

    def go_on_or_fail(self) -> None:
        if not self.going_on():
            raise ActionsegError(f"gave up waiting for {self._wanted} after {self._limit_s:g} s; see --wait-timeout")
