"""Models as they are stored and sent to workers: arrays by name."""

from typing import NamedTuple, TypeVar

import numpy as np

Arrays = dict[str, np.ndarray]
T = TypeVar("T")
# Where steps or classes are numbered from 0: a row that has none.
NO_LABEL = -1


def flatten(prefix: str, parts: NamedTuple) -> Arrays:
    """A named tuple of arrays and numbers, nested or not, as it is stored."""
    arrays: Arrays = {}
    for name, part in parts._asdict().items():
        arrays |= flatten(f"{prefix}{name}.", part) if hasattr(part, "_asdict") else {prefix + name: np.asarray(part)}
    return arrays


def restore(prefix: str, kind: type[T], arrays: Arrays) -> T:
    parts = {
        name: restore(f"{prefix}{name}.", part, arrays)
        if hasattr(part, "_asdict")
        else arrays[prefix + name]
        if part is np.ndarray
        else part(arrays[prefix + name])
        for name, part in kind.__annotations__.items()
    }
    return kind(**parts)
