"""The actors that hold a cluster's GPUs. Tasks send them their batches."""

import math
import threading
import time
from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

import ray

from segmentation.execution.engine import T
from segmentation.execution.waiting import Wait
from segmentation.settings import RunSettings
from segmentation.threads import limit_new_libraries, one_thread_each

# The autoscaler is asked for one GPU for each of this many CPUs; docs/sizing.md says why.
CPUS_PER_GPU = 80
_LONGEST_WAIT_S = 60.0
_MOST_DEATHS = 16


class GpuActor:
    def ready(self) -> None:
        """Returns once the actor has its GPU."""

    def live(self) -> None:
        """Ends only with the actor."""
        with one_thread_each():
            threading.Event().wait()

    def run(self, call: Callable[[], T]) -> T:
        limit_new_libraries()
        return call()


class _Member(NamedTuple):
    actor: Any
    ready: Any
    dead: Any


def _is_done(reference: Any) -> bool:
    return bool(ray.wait([reference], timeout=0)[0])


class GpuPool:
    """Ray does not say whether a cluster that `may_grow` can add GPUs, so they are asked for, and may never come."""

    def __init__(self, settings: RunSettings, *, may_grow: bool) -> None:
        self._settings, self._may_grow = settings, may_grow
        self._members: list[_Member] = []
        self._turns, self._deaths, self._lock = count(), 0, threading.Lock()
        self._wait: Wait | None = None

    def _ready(self, resources: dict[str, float], calls: int) -> list[Any]:
        alive, fraction = [member for member in self._members if not _is_done(member.dead)], self._settings.gpu_fraction
        self._deaths += len(self._members) - len(alive)
        asked = max(math.ceil(resources.get("CPU", 0) / CPUS_PER_GPU), 1) if self._may_grow else 0
        wanted = min(max(int(resources.get("GPU", 0)), asked) * int(1 / fraction), calls)
        while len(alive) < wanted and self._deaths < _MOST_DEATHS:
            actor: Any = ray.remote(num_cpus=0, num_gpus=fraction, max_concurrency=64)(GpuActor).remote()  # type: ignore[call-overload]
            alive.append(_Member(actor, actor.ready.remote(), actor.live.remote()))
        self._members = alive
        return [member.actor for member in alive if _is_done(member.ready)]

    def take(self, resources: dict[str, float], calls: int) -> Any:
        """The next actor in turn, or None. One is waited for only if its GPU is there, and then not for long."""
        if not self._settings.gpu_fraction:
            return None
        with self._lock:
            patience_s = min(_LONGEST_WAIT_S, self._settings.wait_timeout)
            self._wait = self._wait or Wait("GPU", 1, patience_s, "going on with CPUs")
            while not (ready := self._ready(resources, calls)) and resources.get("GPU") and self._wait.going_on():
                time.sleep(0.1)
            return ready[next(self._turns) % len(ready)] if ready else None

    def release(self) -> None:
        with self._lock:
            for member in self._members:
                ray.kill(member.actor)
            self._members, self._wait = [], None
