"""Feature files that hold arrays: NumPy's, MATLAB's and HDF5."""

import io
import math
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from segmentation.errors import ActionsegError, BadRecording
from segmentation.features.files.signals import Signals, check_size
from segmentation.tables.table import find_column

_FEATURES = "features feature feats feat x data embeddings embedding arr_0".split()
_STREAMS = ("rgb", "flow")
_TIMES = "timestamps_ms time_ms timestamps timestamp times time t".split()
_LABELS = "label labels y target targets gt groundtruth".split()
PICKLE = "a pickle, which can run code when it is opened; save the array with numpy.save"


class Stored(NamedTuple):
    """An array whose shape is known before it is loaded."""

    shape: tuple[int, ...]
    load: Callable[[], np.ndarray]

    @property
    def axes(self) -> int:
        return sum(length > 1 for length in self.shape)

    def loaded(self) -> np.ndarray:
        check_size(math.prod(self.shape))
        return self.load()


Contents = Mapping[str, Stored]


@contextmanager
def readable(kind: str) -> Iterator[None]:
    """The libraries raise their own errors for a damaged file, of many types and in their own words."""
    try:
        yield
    except (ActionsegError, BadRecording, MemoryError):
        raise
    except Exception:
        cause = f"it is cut off, damaged or no {kind} file"
        raise BadRecording(f"not a table of numbers: {cause}; write it again") from None


def npy(opened: Callable[[], Any]) -> Stored:
    with opened() as file:
        start = file.read(1 << 14)
    if start.startswith(b"\x80"):
        raise BadRecording(f"not a table of numbers, but {PICKLE}")
    header = io.BytesIO(start)
    first = np.lib.format.read_magic(header) == (1, 0)
    shape, _, kind = (np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0)(header)

    def load() -> np.ndarray:
        if kind.hasobject:
            raise BadRecording(f"not a table of numbers, but {PICKLE}")
        with opened() as file:
            return np.lib.format.read_array(io.BytesIO(file.read()), allow_pickle=False)

    return Stored(shape, load)


def npz(file: BinaryIO) -> Contents:
    archive = zipfile.ZipFile(file)
    return {name[:-4]: npy(partial(archive.open, name)) for name in archive.namelist() if name.endswith(".npy")}


def mat(file: BinaryIO) -> Contents:
    from scipy.io.matlab import loadmat, whosmat

    def load(name: str) -> np.ndarray:
        return np.asarray(loadmat(file, variable_names=[name])[name])

    def turned(stored: Stored) -> Stored:
        return Stored(stored.shape[::-1], lambda: stored.load().T)

    if file.read(10) == b"MATLAB 7.3":  # HDF5, with the axes reversed
        return {name: turned(stored) for name, stored in hdf5(file).items() if not name.startswith("#")}
    file.seek(0)
    numeric = [(name, shape) for name, shape, kind in whosmat(file) if kind not in ("cell", "struct", "char")]
    return {name: Stored(shape, partial(load, name)) for name, shape in numeric}


def hdf5(file: BinaryIO) -> Contents:
    """Those that lie in the file itself."""
    import h5py

    found = {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.shape is not None and not (item.external or item.is_virtual):
            if "values_block_0" in (item.dtype.names or ()):  # a table of pandas, as DeepLabCut writes
                shape = (len(item), *item.dtype["values_block_0"].shape)
                found[f"{name}/block0_values"] = Stored(shape, lambda: item["values_block_0"])
            elif item.dtype.kind in "fiub":
                found[name] = Stored(item.shape, lambda: np.asarray(item[()]))

    h5py.File(file, "r").visititems(note)
    return found


def _named(arrays: Contents, names: list[str]) -> str | None:
    index = find_column([name.rpartition("/")[2] for name in arrays], names)
    return None if index is None else list(arrays)[index]


def _tables(arrays: Contents) -> dict[str, Stored]:
    wide = {name: stored for name, stored in arrays.items() if stored.axes > 1}
    tables = wide or {name: stored for name, stored in arrays.items() if len(stored.shape) > 1 and stored.axes}
    return {name: stored for name, stored in tables.items() if name.rpartition("/")[2].lower() not in _LABELS}


def recordings_in(arrays: Contents) -> list[str]:
    """Where the file has an array for each video, as with one width and several lengths, or in a group each."""
    tables = _tables(arrays)
    if _named(arrays, ["track_occupancy", "block0_values"]):
        return []
    grouped = [name for name, stored in tables.items() if "/" in name and _named({name: stored}, _FEATURES)]
    if len(grouped) > 1:
        return [name.rpartition("/")[0] for name in grouped]
    lengths, widths = ({stored.shape[axis] for stored in tables.values()} for axis in (0, -1))
    of_videos = len(lengths) > 1 and len(widths) == 1 and not _named(tables, [*_FEATURES, *_STREAMS])
    return list(tables) if of_videos else []


def _as_table(array: np.ndarray) -> np.ndarray:
    """Less its axes of length one. Further axes, such as a skeleton's, are joined if the first is the longest."""
    if array.ndim > 2:
        lengths = [length for length in array.shape if length > 1]
        array = array.reshape([*lengths, 1, 1][: max(len(lengths), 2)])
    if array.ndim > 2 and len(array) > max(array.shape[1:]):
        array = array.reshape(len(array), -1)
    if array.ndim != 2 or not array.size or array.dtype.kind not in "fiub":
        raise BadRecording(f"expected numbers as frames by dimensions, found {array.dtype} {array.shape}; reshape it")
    return array


def signals_of(arrays: Contents, kind: str) -> Signals:
    """The features among a file's arrays, with their times if it has those too."""
    if "tracks" in arrays and "track_occupancy" in arrays:
        tracks = arrays["tracks"].loaded().T  # frames, nodes, x and y, animals
        return Signals(tracks.reshape(len(tracks), -1), "SLEAP's analysis file", by_frames=True)
    if frame := _named(arrays, ["block0_values"]):
        return Signals(_as_table(arrays[frame].loaded()), "a table of pandas or DeepLabCut in HDF5", by_frames=True)
    tables = _tables(arrays) if len(arrays) > 1 else dict(arrays)
    names = [name] if (name := _named(tables, _FEATURES)) else sorted(tables)
    if not names or (len(names) > 1 and not set(names) <= set(_STREAMS)):
        found = ", ".join(f"{name} {stored.shape}" for name, stored in list(arrays.items())[:8]) or "none"
        raise BadRecording(f"cannot tell which array has the features, among: {found}; name it features")
    blocks = [_as_table(arrays[name].loaded()) for name in names]
    if len({len(block) for block in blocks}) > 1:
        raise BadRecording(f"its {' and '.join(names)} differ in length; extract them again")
    values = np.hstack(blocks) if len(blocks) > 1 else blocks[0]
    if not (finite := np.isfinite(values)).all():
        row, column = np.argwhere(~finite)[0]
        raise BadRecording(f"NaN or infinity at row {row}, column {column}; fill it in, or save a table")
    told = kind if len(arrays) == 1 else f"{kind} ({', '.join(name.rpartition('/')[2] for name in names)})"
    signals = Signals(values, told)
    if (clock := _named(arrays, _TIMES)) and math.prod(arrays[clock].shape) == len(values):
        name = clock.rpartition("/")[2]
        unit_s = 1e-3 if name.lower().endswith("_ms") else None
        return signals._replace(by_frames=True, times=arrays[clock].loaded().ravel(), time_name=name, unit_s=unit_s)
    return signals
