"""A run over the whole archive, in a process of its own, with its progress."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Literal, NamedTuple

import segmentation
from segmentation.errors import ActionsegError
from segmentation.progress import Progress, warn

_PATIENCE_S = 20


class Standing(NamedTuple):
    """While it runs, `text` is a stage with so many `done` of a `total`, or else a message."""

    status: Literal["running", "done", "failed", "stopped"]
    text: str
    done: int = 0
    total: int = 0
    warnings: tuple[str, ...] = ()


def run(descriptor: int, command: str, source: str, out: str) -> None:
    """In the child. It goes on to the end if the editor is killed."""
    parent, lock = Connection(descriptor), threading.Lock()

    def tell(standing: Standing) -> None:
        with lock, suppress(OSError):
            parent.send(standing)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    Progress.watcher = lambda text, done, total: tell(Standing("running", text, done, total))
    try:
        summary = getattr(segmentation, command)(source, out)
        tell(Standing("done", summary.status, warnings=tuple(summary.warnings)))
    except ActionsegError as error:
        warn(f"error: {error}")
        tell(Standing("failed", str(error)))
    except KeyboardInterrupt:
        warn("the run was stopped; the next one goes on from its cache")
        tell(Standing("stopped", ""))


class Job:
    """`afterwards` is called once it has published, before it counts as done."""

    def __init__(self, command: str, source: str, out: str, afterwards: Callable[[], object]) -> None:
        self.standing, self._stopping = Standing("running", "starting"), False
        ours, theirs = Pipe(duplex=False)
        with theirs:
            code = f"from {__name__} import run; run{(theirs.fileno(), command, source, out)!a}"
            self._process = subprocess.Popen(
                [sys.executable, "-c", code],
                pass_fds=[theirs.fileno()],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
                stdin=subprocess.DEVNULL,
                start_new_session=True,
            )
        threading.Thread(target=self._follow, args=[ours, afterwards], daemon=True).start()

    def _follow(self, pipe: Connection, afterwards: Callable[[], object]) -> None:
        try:
            while (standing := pipe.recv()).status == "running":
                self.standing = standing
            if standing.status == "done":
                afterwards()
        except EOFError:
            cause = f"the run ended with status {self._process.wait()}; the terminal says more"
            standing = Standing("stopped" if self._stopping else "failed", cause)
        except ActionsegError as error:
            standing = Standing("failed", str(error))
        self.standing = standing
        pipe.close()
        self._process.wait()

    def close(self) -> None:
        if self.standing.status == "running" and not self._stopping:
            self._stopping = True
            self._process.send_signal(signal.SIGINT)
        try:
            self._process.wait(_PATIENCE_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
