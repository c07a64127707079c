"""Ready-made features, in any of the files that hold them."""

from functools import lru_cache, partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from segmentation.errors import BadRecording
from segmentation.features.files import arrays
from segmentation.features.files.columns import EPISODE, parquet_signals, table_signals
from segmentation.features.files.signals import Signals, check_size, to_rows
from segmentation.limits import MAX_FEATURE_TEXT_BYTES
from segmentation.storage import Entry, Store
from segmentation.storage.out.cache import Cached
from segmentation.storage.source.recordings import Recording
from segmentation.storage.source.suffixes import PICKLE_SUFFIXES, stem_of, suffix_of

# Raise this when a file other than a plain `.npy` would give other rows.
VERSION = 2
_CONTAINERS = {"npz": arrays.npz, "mat": arrays.mat, **dict.fromkeys(["h5", "hdf5", "hdf"], arrays.hdf5)}


def may_hold_several(key: str) -> bool:
    return suffix_of(key) in ("parquet", *_CONTAINERS)


def recordings_in(store: Store, entry: Entry) -> list[str]:
    """The names of the recordings in a file that holds several, and otherwise none."""
    suffix = suffix_of(entry.key)
    try:
        with store.open(entry) as file, arrays.readable(suffix):
            if suffix != "parquet":
                return arrays.recordings_in(_CONTAINERS[suffix](file))
            parquet = pq.ParquetFile(file)
            if EPISODE not in parquet.schema_arrow.names:
                return []
            episodes = parquet.read([EPISODE])[EPISODE].unique().drop_null().to_pylist()
            return [f"episode_{episode:06}" for episode in episodes] if len(episodes) > 1 else []
    except BadRecording:  # reading it will say so
        return []


def _parquet(store: Store, entry: Entry) -> pa.Table:
    """Less its pictures."""
    with store.open(entry) as file:
        parquet = pq.ParquetFile(file)
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        check_size(sum(group.column(index).num_values for group in groups for index in range(group.num_columns)))
        return parquet.read([field.name for field in parquet.schema_arrow if not pa.types.is_struct(field.type)])


# A file's episodes are read one after another.
_latest_parquet = lru_cache(1)(_parquet)


def _signals(recording: Recording) -> Signals:
    store, entry, part = recording.store, recording.entry, recording.part
    assert entry
    suffix = suffix_of(entry.key)
    if not entry.size:
        raise BadRecording("the file is empty")
    if suffix in PICKLE_SUFFIXES:
        raise BadRecording(f"it is {arrays.PICKLE}")
    if suffix == "npy":
        video = stem_of(recording.name)
        with arrays.readable(".npy"):
            files = {stem_of(one.key)[len(video) + 1 :]: one for one in (entry, *recording.further)}
            streams = {stream: arrays.npy(partial(store.open, one)) for stream, one in files.items()}
            return arrays.signals_of(streams, ".npy")
    if suffix == "parquet":
        with arrays.readable("Parquet"):
            if not part:
                return parquet_signals(_parquet(store, entry))
            table = _latest_parquet(store, entry)
            episodes = pc.utf8_lpad(table[EPISODE].cast(pa.string()), 6, "0")
            return parquet_signals(table.filter(pc.equal(episodes, part.name.removeprefix("episode_"))))
    if suffix not in _CONTAINERS and entry.size > MAX_FEATURE_TEXT_BYTES:
        raise BadRecording(f"it is past the limit of {MAX_FEATURE_TEXT_BYTES // 10**9} GB of text; save it as .npy")
    with store.open(entry) as file:
        if suffix not in _CONTAINERS:
            return table_signals(file.read())
        with arrays.readable(f".{suffix}"):
            found = _CONTAINERS[suffix](file)
            own = {name: stored for name, stored in found.items() if not part or f"{name}/".startswith(f"{part.name}/")}
            return arrays.signals_of(own, f".{suffix}")


def read_feature_file(recording: Recording) -> Cached:
    return to_rows(_signals(recording))
