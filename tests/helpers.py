"""Small inputs, and short ways to run the product and read its results."""

import io
import json
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from segmentation.evaluation.metrics import score
from segmentation.segments import Segments
from segmentation.storage import open_store, read_file
from segmentation.storage.local import LocalStore

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
COMMAND = [sys.executable, "-m", "segmentation"]
# A training that learns the rendered videos in seconds.
QUICK = {"hands": "off", "frames": 3, "stride": 4, "updates": 60, "engine": "inline"}
HOSTILE = ["<script>", "=1+1", "../x", "a --> b"]
CHROMIUM = {
    "executable_path": shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome"),
    "args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
}
NO_DATA = "the real recordings are not beside this checkout"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason=NO_DATA)


def recording(rng, order, *, width=16, noise=0.5, lengths=(15, 40)):
    """Rows and labels of one pass through `order`. A step looks the same in every call."""
    looks = np.random.default_rng(7).normal(size=(40, width))
    labels = np.repeat(order, rng.integers(*lengths, len(order)))
    return (looks[labels] + rng.normal(0, noise, (len(labels), width))).astype(np.float32), labels


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


def write_archive(place, count=6, steps=4, first=0, order=None):
    """Feature files `r00.npy`, ... at a path or S3 URI. Returns their true labels."""
    store, truth = open_store(place), {}
    for index in range(first, first + count):
        rows, truth[f"r{index:02d}.npy"] = recording(np.random.default_rng(index), order or range(steps))
        store.write(f"r{index:02d}.npy", npy(rows))
    return truth


def write_labels(path, truth, kept=lambda video, label: True):
    rows = ["video,label,start_frame,end_frame"]
    for video, labels in truth.items():
        runs = Segments.from_rows(np.asarray(labels))
        edges = zip(runs.labels, runs.frames, runs.frames[1:], strict=False)
        rows += [f"{video},{label},{start},{end}" for label, start, end in edges if kept(video, label)]
    path.write_text("\n".join(rows))
    return path


def summary_of(out):
    return json.loads(read_file(f"{out}/summary.json"))


def order_in(out, video="r00.npy"):
    return [row["label"] for row in table(out) if row["video"] == video]


def damage(path, how):
    data = path.read_bytes()
    third = len(data) // 3
    if how == "deleted":
        path.unlink()
    else:
        path.write_bytes(data[:third] if how == "truncated" else data[:third] + bytes(third) + data[2 * third :])


class _Killed(BaseException):
    pass


@contextmanager
def killed_after(writes):
    """Lets the block write so many files to disk, and then nothing more. Gives a list that is true if it tried."""
    write, left, refused = LocalStore.write, iter(range(writes)), []

    def dying(store, key, data):
        if next(left, None) is None:
            refused.append(key)
            raise _Killed
        write(store, key, data)

    with pytest.MonkeyPatch.context() as patch, suppress(_Killed):
        patch.setattr(LocalStore, "write", dying)
        yield refused


def table(out, name="segments.parquet"):
    return pq.read_table(io.BytesIO(read_file(f"{out}/{name}"))).to_pylist()


def failures(out):
    return {row["video"]: row["reason"] for row in table(out, "failures.parquet")}


def frame_labels(out):
    """Also checks that segments cover each video with no gap or overlap."""
    labels = {}
    for row in table(out):
        video = labels.setdefault(row["video"], [])
        assert row["start_frame"] == len(video) < row["end_frame"]
        assert 0 <= row["confidence"] <= 1
        video += [row["label"]] * (row["end_frame"] - row["start_frame"])
    return {video: np.array(frames) for video, frames in labels.items()}


def scores(truth, found):
    as_segments = lambda labels: Segments.from_rows(np.asarray(labels).astype(str))  # noqa: E731
    return score([[(as_segments(a), as_segments(b)) for a, b in zip(truth, found, strict=True)]])


def accuracy(out, truth):
    found = frame_labels(out)
    return scores(truth.values(), [found[video] for video in truth])["mof"]


def cli(*arguments, **options):
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def upload(folder, prefix):
    for path in folder.iterdir():
        open_store(prefix).write(path.name, path.read_bytes())
