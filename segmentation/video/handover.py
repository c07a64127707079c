"""Passing pictures from a child process to its parent through shared memory, at a fifth of a pipe's cost."""

import mmap
import os
import pickle
from itertools import accumulate, pairwise
from typing import Any

# The child may be this many items ahead. A 1920x1920 picture fits a slot, and pages that are never used cost nothing.
SLOTS, _SLOT_BYTES = 8, 12 << 20
Ticket = tuple[bytes, list[int]]


class Shelf:
    """The writer must not come round to a slot again before the reader has taken what is in it."""

    def __init__(self, descriptor: int) -> None:
        os.ftruncate(descriptor, SLOTS * _SLOT_BYTES)
        self._memory, self._slot = memoryview(mmap.mmap(descriptor, 0)), 0

    def put(self, item: object) -> Ticket:
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(item, 5, buffer_callback=buffers.append)
        edges = list(accumulate((buffer.raw().nbytes for buffer in buffers), initial=self._slot * _SLOT_BYTES))
        if edges[-1] - edges[0] > _SLOT_BYTES:
            return pickle.dumps(item, 5), []
        for buffer, (start, end) in zip(buffers, pairwise(edges), strict=True):
            self._memory[start:end] = buffer.raw()
        self._slot = (self._slot + 1) % SLOTS
        return pickled, edges

    def take(self, ticket: Ticket) -> Any:
        pickled, edges = ticket
        return pickle.loads(pickled, buffers=[bytearray(self._memory[start:end]) for start, end in pairwise(edges)])
