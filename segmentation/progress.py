"""Messages and progress, on standard error: bars on a terminal, plain lines in a log."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar, Self

from segmentation.redaction import without_secrets

_LINE_EVERY_S = 15.0


def warn(message: str) -> None:
    # File names are the users' text, and must not move the cursor or forge a line.
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in without_secrets(message))
    print(line, file=sys.stderr, flush=True)


class Progress:
    """Also keeps the seconds that each stage took.

    A process's `watcher` is told each message, and each stage's name with how many are done of how many.
    """

    watcher: ClassVar[Callable[[str, int, int], object]] = staticmethod(lambda text, done, total: None)

    def __init__(self, quiet: bool = False) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._quiet = quiet
        self._bars, self._warned = None, set[str]()
        if sys.stderr.isatty() and not quiet:
            from rich import progress as bars
            from rich.console import Console

            title = bars.TextColumn("{task.description}", markup=False)
            columns = title, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn()
            self._bars = bars.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)

    def __enter__(self) -> Self:
        if self._bars:
            self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bars:
            self._bars.stop()

    def say(self, message: str) -> None:
        Progress.watcher(message, 0, 0)
        if not self._quiet:
            warn(message)

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            warn(message)

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        began = time.monotonic()
        yield
        self.seconds[name] += time.monotonic() - began

    @contextmanager
    def stage(self, name: str, total: int) -> Iterator[Callable[[int], None]]:
        """Gives the function that counts finished recordings."""
        bar = self._bars.add_task(name, total=total) if self._bars else None
        done, last_line = 0, time.monotonic()

        def advance(count: int) -> None:
            nonlocal done, last_line
            done += count
            if self._bars and bar is not None:
                self._bars.advance(bar, count)
            elif done == total or time.monotonic() - last_line > _LINE_EVERY_S:
                last_line = time.monotonic()
                self.say(f"{name}: {done:,}/{total:,}")
            Progress.watcher(name, done, total)

        Progress.watcher(name, 0, total)
        with self.timed(name):
            yield advance


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
