"""MODEL: a trained model, and the checkpoints of its training.

`model.safetensors` holds the weights and their description, so one atomic write publishes both. `model.json`
repeats the description for people. All else is below `work/`, which training empties when it is done.
"""

import hashlib
import re
from typing import NamedTuple

import numpy as np

from segmentation.errors import ActionsegError, Missing
from segmentation.storage import Location, Store, formats, layout, open_store
from segmentation.storage.formats import Header

Arrays = dict[str, np.ndarray]
RAY_FOLDER = "work/ray"
_WORK_FILE = re.compile(rf"work/[0-9a-f]{{32}}(-\d+)?\.(safetensors|json)|{RAY_FOLDER}/[0-9a-f]{{32}}/.*")


class Model(NamedTuple):
    """`parts` has the arrays of the network, and of the MS-TCN if there is one."""

    card: Header
    parts: dict[str, Arrays]
    identity: str


def save_model(store: Store, card: Header, parts: dict[str, Arrays]) -> None:
    store.write(layout.MODEL, formats.dump_parts(parts, card))
    store.write(layout.MODEL_CARD, formats.dump_json(card))


def load_model(location: Location) -> Model:
    store = open_store(location)
    try:
        data = store.read(layout.MODEL)
    except Missing:
        raise ActionsegError(f"{store.root} holds no model; `actionseg train` writes one") from None
    parts, card = formats.load_parts(data, store.uri(layout.MODEL))
    if "design" not in card:
        raise ActionsegError(f"{store.uri(layout.MODEL)} was not written by `actionseg train`")
    return Model(card, parts, hashlib.sha256(data).hexdigest())


def checkpoint_file(run: str) -> str:
    return f"work/{run}.safetensors"


def progress_file(run: str) -> str:
    return f"work/{run}.json"


def frames_file(key: str, chunk: int) -> str:
    return f"work/{key}-{chunk}.safetensors"


def clear_work(store: Store, keeping: set[str]) -> None:
    """Deletes the frames, which may show people, the checkpoints, and all cache entries but `keeping`."""
    cached = {entry.key: layout.CACHE_FILE.fullmatch(entry.key) for entry in store.walk("cache")}
    store.delete([key for key, match in cached.items() if match and match[1] not in keeping])
    store.delete([entry.key for entry in store.walk("work") if _WORK_FILE.fullmatch(entry.key)])
