"""Models as they are stored and sent to workers: arrays by name."""

from typing import Any, TypeVar, get_args, get_origin

import numpy as np

Arrays = dict[str, np.ndarray]
T = TypeVar("T")
# Where steps or classes are numbered from 0: a row that has none.
NO_LABEL = -1


def flatten(prefix: str, parts: tuple[Any, ...]) -> Arrays:
    """Tuples of arrays and numbers, named or not and nested or not, as they are stored."""
    arrays: Arrays = {}
    for name, part in zip(getattr(parts, "_fields", range(len(parts))), parts, strict=True):
        arrays |= (
            flatten(f"{prefix}{name}.", part) if isinstance(part, tuple) else {f"{prefix}{name}": np.asarray(part)}
        )
    return arrays


def restore(prefix: str, kind: type[T], arrays: Arrays) -> T:
    def restored(name: str, part: Any) -> Any:
        if get_origin(part) is tuple:
            count = len(
                {key.removeprefix(f"{name}.").partition(".")[0] for key in arrays if key.startswith(f"{name}.")}
            )
            return tuple(restored(f"{name}.{index}", get_args(part)[0]) for index in range(count))
        if hasattr(part, "_fields"):
            return restore(f"{name}.", part, arrays)
        return arrays[name] if part is np.ndarray else part(arrays[name])

    return kind(*(restored(prefix + name, part) for name, part in kind.__annotations__.items()))
