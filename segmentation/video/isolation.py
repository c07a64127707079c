"""Decoding in a child process, so that a decoder that hangs or crashes costs only its own video.

Each thread keeps one child and reuses it. The child also decodes ahead while its parent runs the network.
"""

import os
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any, BinaryIO

from segmentation.errors import PassingFault, StorageError, WorkerLost
from segmentation.video.handover import SLOTS, Shelf

_CRASHES = {-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGBUS, -signal.SIGFPE, -signal.SIGILL}
# Longer than all of S3's own retries.
_LONGEST_READ_S = 1200
_children: dict[int, tuple["subprocess.Popen[bytes]", Connection, Shelf]] = {}
_parent: Connection | None = None
_last_beat = 0.0


def _tell(kind: str, value: object = None) -> None:
    if _parent is not None:
        _parent.send((kind, value))


def heartbeat() -> None:
    """Show the parent that frames are still coming."""
    global _last_beat
    if (now := time.monotonic()) - _last_beat > 0.25:
        _last_beat = now
        _tell("beat")


class WatchedFile:
    """Keeps storage's faults apart from the video's.

    Time spent reading does not count as a hang. FFmpeg takes a failed read for the end of the file or for
    damage, so the failure is kept and raised on leaving the `with` block.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._failure: Exception | None = None
        self.tell = file.tell

    def read(self, size: int) -> bytes:
        _tell("reading")
        try:
            return b"" if self._failure else self._file.read(size)
        except (StorageError, OSError) as error:
            self._failure = error
            return b""
        finally:
            _tell("read")

    def seek(self, offset: int, whence: int) -> int:
        try:
            return self._file.seek(offset, whence)
        except (OSError, ValueError):  # a damaged index points outside the file
            return -1

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        if self._failure:
            raise self._failure


def _child() -> tuple["subprocess.Popen[bytes]", Connection, Shelf]:
    if (thread := threading.get_ident()) not in _children:
        ours, theirs = Pipe()
        # A file with no name serves as shared memory on every Python, and in a container with a small /dev/shm.
        with theirs, tempfile.TemporaryFile() as memory:
            descriptors = theirs.fileno(), memory.fileno()
            # Not multiprocessing.Process, which would import the user's main script a second time.
            code = f"from {__name__} import serve; serve{descriptors}"
            environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
            process = subprocess.Popen([sys.executable, "-c", code], pass_fds=descriptors, env=environment)
            _children[thread] = process, ours, Shelf(memory.fileno())
    return _children[thread]


def stop_child(thread: int | None) -> None:
    if child := _children.pop(thread or 0, None):
        child[0].kill()
        child[0].wait()


def _receive(pipe: Connection, seconds: float) -> Any:
    """Raises BlockingIOError on silence, even in mid-message, which polling first would miss."""
    with socket.socket(fileno=os.dup(pipe.fileno())) as same:
        limit = struct.pack("ll", *divmod(max(round(seconds * 1e6), 1), 10**6))
        same.setblocking(True)
        same.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, limit)
    return pipe.recv()


def isolated(produce: Callable[[], Iterator[Any]], *, patience_s: float) -> Iterator[Any]:
    """The items of a picklable generator function, run in the child, or here if a debugger is attached."""
    if sys.gettrace():
        yield from produce()
        return
    process, pipe, shelf = _child()
    kind, waited = "reading", 0.0  # the child's imports are reads too
    try:
        pipe.send(produce)
        while kind not in ("done", "error"):
            reading, began = kind == "reading", time.monotonic()
            if waited > patience_s and not reading:  # it goes on reading, and decodes nothing
                raise BlockingIOError
            kind, value = _receive(pipe, _LONGEST_READ_S if reading else patience_s - waited)
            if kind in ("beat", "item"):
                waited = 0.0
            elif not reading:
                waited += time.monotonic() - began
            if kind == "item":
                item = shelf.take(value)
                pipe.send(None)
                yield item
    except BlockingIOError:
        if kind == "reading":
            raise StorageError(f"storage gave no answer for {_LONGEST_READ_S} s") from None
        raise PassingFault(f"the decoder hung: no frame for {patience_s:g} s") from None
    except (EOFError, OSError):
        if (code := process.wait()) in _CRASHES:
            raise PassingFault(f"the decoder crashed ({signal.Signals(-code).name})") from None
        raise WorkerLost(f"a decoding process ended with status {code}") from None
    finally:
        if kind not in ("done", "error"):
            stop_child(threading.get_ident())
    if kind == "error":
        raise value


def serve(descriptor: int, memory: int) -> None:
    """The child's loop. It ends when its parent does."""
    global _parent
    _parent, shelf = Connection(descriptor), Shelf(memory)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):
        while True:
            if not (produce := _parent.recv()):  # the parent has taken one of the last video's final items
                continue
            try:
                for sent, item in enumerate(produce()):
                    if sent >= SLOTS:
                        _parent.recv()
                    _tell("item", shelf.put(item))
                _tell("done")
            except Exception as error:
                _tell("error", error)
