"""Numerical libraries run on one thread while a job does, and get their own counts back afterwards.

A job has a worker on every core already. A library's own threads would only take turns with those, and spin meanwhile.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from threadpoolctl import ThreadpoolController

_lock = threading.RLock()
_jobs = 0
# For each library, the call that gives it back the count that it had before the first of the running jobs.
_undo: dict[str, Callable[[], object]] = {}
_this_thread = threading.local()


def limit_new_libraries() -> None:
    """While a job runs, limits what was imported since this thread last called. OpenMP counts for each thread."""
    if not _jobs or getattr(_this_thread, "modules", None) == len(sys.modules):
        return
    _this_thread.modules = len(sys.modules)
    libraries = ThreadpoolController().lib_controllers
    torch = sys.modules.get("torch")
    with _lock:
        if not _jobs:
            return
        for library in libraries:
            _undo.setdefault(library.filepath, partial(library.set_num_threads, library.num_threads))
            library.set_num_threads(1)
        if torch and hasattr(torch, "set_num_threads"):  # another thread may be halfway through importing it
            if "torch" not in _undo:
                with ThreadPoolExecutor(1) as unlimited:
                    _undo["torch"] = partial(torch.set_num_threads, unlimited.submit(torch.get_num_threads).result())
            torch.set_num_threads(1)


@contextmanager
def one_thread_each() -> Iterator[None]:
    global _jobs
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which numba would load in the middle of a stage.

    with _lock:
        _jobs += 1
    try:
        _this_thread.modules = None
        limit_new_libraries()
        yield
    finally:
        with _lock:
            _jobs -= 1
            while _undo and not _jobs:
                _undo.popitem()[1]()
