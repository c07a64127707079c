"""Time and memory of a command and all that it starts."""

import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    own_mb: float
    largest_mb: float

    def __str__(self):
        return f"{self.seconds:.1f} s, driver {self.own_mb:.0f} MB, largest process {self.largest_mb:.0f} MB"


def _peak_mb(pid):
    with suppress(OSError, StopIteration), open(f"/proc/{pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
    return 0


def measure(*command, env=None):
    began, own, largest = time.monotonic(), 0, 0
    process = subprocess.Popen(list(map(str, command)), env=env)
    while process.poll() is None:
        with suppress(psutil.Error):
            own = max(own, _peak_mb(process.pid))
            largest = max(largest, own, *(_peak_mb(c.pid) for c in psutil.Process(process.pid).children(True)))
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.25)
    if process.returncode:
        raise SystemExit(f"{command} failed")
    return Cost(time.monotonic() - began, own, largest)


def actionseg(*arguments, env=None):
    return measure(sys.executable, "-m", "segmentation", *arguments, "--quiet", env=env)
