"""Time and memory of a command and all that it starts."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    cpu: float
    own_mb: float
    largest_mb: float

    def __str__(self):
        memory = f"driver {self.own_mb:.0f} MB, largest process {self.largest_mb:.0f} MB"
        return f"{self.seconds:.1f} s, CPU {self.cpu:.1f} s, {memory}"


def _peak_mb(pid):
    with suppress(OSError, StopIteration), open(f"/proc/{pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024
    return 0


def _cpu_seconds():
    """Of the whole machine, so as to count Ray's processes too."""
    times = psutil.cpu_times()
    return times.user + times.nice + times.system


def measure(*command, env=None, silent=False):
    """A `silent` command's output is dropped, and it may end with a usage error."""
    began, cpu, own, largest = time.monotonic(), _cpu_seconds(), 0, 0
    output = subprocess.DEVNULL if silent else None
    process = subprocess.Popen(list(map(str, command)), env=env, stdout=output, stderr=output)
    with ThreadPoolExecutor(1) as threads:
        ended = threads.submit(lambda: (process.wait(), time.monotonic())[1])
        while wait([ended], 0.5).not_done:
            with suppress(psutil.Error):
                own = max(own, _peak_mb(process.pid))
                largest = max(largest, own, *(_peak_mb(c.pid) for c in psutil.Process(process.pid).children(True)))
    if process.returncode not in (0, 2 * silent):
        raise SystemExit(f"{command} failed")
    return Cost(ended.result() - began, _cpu_seconds() - cpu, own, largest)


def actionseg(*arguments, env=None):
    return measure(sys.executable, "-m", "segmentation", *arguments, "--quiet", env=env)
