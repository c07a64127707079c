"""Models as they are stored and sent to workers: arrays by name."""

from typing import Any, NamedTuple, TypeVar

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
    def restored(name: str, part: Any) -> Any:
        if hasattr(part, "_asdict"):
            return restore(f"{name}.", part, arrays)
        return arrays[name] if part is np.ndarray else part(arrays[name])

    return kind(*(restored(prefix + name, part) for name, part in kind.__annotations__.items()))
