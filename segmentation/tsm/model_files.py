"""MODEL: a trained model, and the checkpoints of its training.

`model.safetensors` holds the weights and their description, so one atomic write publishes both. `model.json`
repeats the description for people. All else is below `work/`, which training empties when it is done.
"""

import hashlib
import re
from typing import NamedTuple

from segmentation.arrays import Arrays
from segmentation.errors import ActionsegError, Missing
from segmentation.storage import Location, Store, open_store
from segmentation.storage.out import formats, layout
from segmentation.storage.out.records import Stored
from segmentation.tsm.design import Design, Round

RAY_FOLDER = "work/ray"
_WORK_FILE = re.compile(rf"work/[0-9a-f]{{32}}(-\d+)?\.(safetensors|json)|{RAY_FOLDER}/[0-9a-f]{{32}}/.*")


class Plan(Stored):
    """All that shapes a training besides its data. `design` is a hash, and `pretrained` names the weights."""

    preset: str
    design: str | None = None
    pretrained: dict[str, str]
    own_boxes: bool
    mstcn: str
    updates: int | None
    validation: float
    seed: int
    crop: tuple[int, int]
    batch: int
    learning_rate: float
    frozen: int
    clips_per_class: int
    surround: bool


class Training(Plan):
    """`keys` are the cache keys of the videos that it learned from or held out."""

    videos: int
    held_out: list[str]
    keys: list[str] = []


class Cleaning(Stored):
    kappa: float
    f1_by_kappa: dict[float, float]
    shortest_runs: list[int]


class ModelCard(Cleaning):
    run: str
    classes: list[str]
    design: Design
    training: Training
    kept_update: int
    history: list[Round]
    actionseg: str


class Model(NamedTuple):
    """`parts` has the arrays of the network, and of the MS-TCN if there is one."""

    card: ModelCard
    parts: dict[str, Arrays]
    identity: str


def save_model(store: Store, card: ModelCard, parts: dict[str, Arrays]) -> None:
    store.write(layout.MODEL, formats.dump_parts(parts, card.model_dump()))


def load_model(location: Location) -> Model:
    store = open_store(location)
    try:
        data = store.read(layout.MODEL)
    except Missing:
        raise ActionsegError(f"{store.root} holds no model; `actionseg train` writes one") from None
    parts, header = formats.load_parts(data, store.uri(layout.MODEL))
    if "design" not in header:
        raise ActionsegError(f"{store.uri(layout.MODEL)} was not written by `actionseg train`")
    return Model(formats.typed(ModelCard, header, store.uri(layout.MODEL)), parts, hashlib.sha256(data).hexdigest())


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
