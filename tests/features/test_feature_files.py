"""Feature files as their tools write them."""

import pickle

import h5py
import numpy as np
import pandas
import pytest
import scipy.io

import segmentation
from segmentation.errors import BadRecording
from segmentation.features.files.reading import read_feature_file
from segmentation.storage.source.listing import list_source
from tests.helpers import failures, recording, table, write_archive

ROWS = np.cumsum(np.random.default_rng(0).normal(size=(120, 6)), 0).round(3).astype(np.float32)
POINTS = [(part, axis) for part in ("nose", "paw", "tail") for axis in "xy"]


def frame(**more):
    return pandas.DataFrame(
        more | {f"{part}.{axis}": column for (part, axis), column in zip(POINTS, ROWS.T, strict=True)}
    )


def hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


def deeplabcut(path):
    columns = pandas.MultiIndex.from_tuples(
        [("DLC_x", *point) for point in POINTS], names=["scorer", "bodyparts", "coords"]
    )
    pandas.DataFrame(ROWS, columns=columns).to_csv(path)


def streams(path):
    for name, array in {
        "flow": ROWS[:, :2],
        "rgb": ROWS[:, 2:],
        "fps": 25,
        "timestamps_ms": np.arange(120) * 640,
    }.items():
        np.save(path.with_name(f"a_b_{name}.npy"), array)


def read(folder):
    (only,) = list_source(folder).recordings
    return read_feature_file(only)


WRITERS = {
    "batch.npy": lambda path: np.save(path, ROWS[None, :, :, None]),
    "joints.npy": lambda path: np.save(path, ROWS.reshape(120, 3, 2)),
    "a.npz": lambda path: np.savez_compressed(path, labels=np.eye(120), emb=ROWS, fps=3),
    "a.mat": lambda path: scipy.io.savemat(path, {"X": ROWS, "name": "a", "other": ROWS[:9]}),
    "a.h5": lambda path: hdf5(path, **{"video/resnet": ROWS}),
    "sleap.h5": lambda path: hdf5(path, tracks=ROWS.reshape(120, 3, 2, 1).T, track_occupancy=np.ones((120, 1))),
    "dlc.h5": lambda path: hdf5(path, **{"df/table": np.array(list(enumerate(ROWS)), [("index", int), ("values_block_0", "f4", 6)])}),
    "dlc.csv": deeplabcut,
    "streams.npy": streams,
    "pandas.csv": lambda path: pandas.DataFrame(ROWS).to_csv(path),
    "numbered.csv": lambda path: pandas.DataFrame(ROWS).to_csv(path, index=False),
    "moved.tsv": lambda path: frame(Frame=range(1, 121)).iloc[::-1, ::-1].to_csv(path, sep="\t", index=False),
    "german.csv": lambda path: frame(Notiz="gut").to_csv(path, sep=";", decimal=",", index=False),
    "labelled.csv": lambda path: frame(label=np.arange(120) // 40).to_csv(path, index=False),
    "titled.txt": lambda path: np.savetxt(path, ROWS, header="Sensor log"),
    "whole.txt": lambda path: np.savetxt(path, ROWS, "%8.3f"),
    "r.csv": lambda path: frame().to_csv(path, index_label=False),
    "a.xlsx": lambda path: frame().to_excel(path, startrow=2),
    "a.parquet": lambda path: pandas.DataFrame({"state": list(ROWS), "next.done": False, "task_index": 0}).to_parquet(path),
}  # fmt: skip


@pytest.mark.parametrize("name", WRITERS)
def test_every_file_gives_the_same_rows(tmp_path, name):
    WRITERS[name](tmp_path / name)
    rows = read(tmp_path)
    np.testing.assert_allclose(rows.features, ROWS, atol=1e-5)
    assert not rows.damaged and (not rows.timeline or rows.timeline.frames.tolist() == list(range(121)))


STEADY, DROPPED = np.arange(120), np.r_[:50, 60:130]


CLOCKS = [
    ({"frame": STEADY * 16}, 1920, None, 0),
    ({"frame_idx": DROPPED}, 130, None, 60),
    ({"frame_idx": STEADY + 5}, 125, None, 30),
    ({"frame": STEADY + 9000}, 120, None, 0),
    ({"Time (s)": DROPPED / 20}, 130, 6.5, 60),
    ({"time_ms": STEADY * 40, "frame": STEADY}, 120, 4.8, 0),
    ({"timestamp": 1.7e12 + STEADY * 40}, 120, 4.8, 0),
    ({"timestamp": pandas.date_range("2026-01-01", periods=120, freq="250ms")}, 120, 30, 0),
    ({"time": [f"0:{i // 60:02}:{i % 60:02}" for i in STEADY]}, 120, 120, 0),
    ({"t": STEADY // 4 / 2}, 120, 15, 0),
    ({"time": STEADY * 100}, 120, None, 0),
]  # fmt: skip


@pytest.mark.parametrize(("columns", "frames", "seconds", "filled"), CLOCKS)
def test_a_frame_or_time_column_places_the_rows(tmp_path, columns, frames, seconds, filled):
    frame(**columns).to_csv(tmp_path / "a.csv", index=False)
    rows = read(tmp_path)
    assert (rows.features.shape[1], rows.timeline.frames[-1], rows.damaged) == (6, frames, filled)
    assert (
        rows.timeline.seconds is None
        if seconds is None
        else rows.timeline.seconds[-1] == pytest.approx(seconds, abs=1e-3)
    )


def test_tracks_go_side_by_side_and_short_gaps_are_filled(tmp_path):
    pandas.concat([frame(track="b", frame_idx=STEADY), frame(track="a", frame_idx=STEADY).drop([7, 8])]).to_csv(
        tmp_path / "a.csv", index=False
    )
    rows = read(tmp_path)
    assert (rows.features.shape, rows.damaged) == ((120, 12), 12)
    np.testing.assert_allclose(rows.features[6:10, :6], np.linspace(ROWS[6], ROWS[9], 4), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("a.pkl", lambda path: path.write_bytes(pickle.dumps(ROWS)), "a pickle"),
        ("a.npy", lambda path: path.write_bytes(pickle.dumps(ROWS)), "a pickle"),
        ("a.npz", lambda path: np.savez(path, a=ROWS, b=ROWS), r"which array .* a \(120, 6\)"),
        ("a.csv", lambda path: frame(frame=np.r_[:60, 900:960]).to_csv(path), "840 rows on end are missing"),
        ("a.csv", lambda path: frame(frame=STEADY % 60).to_csv(path), "frame 0 comes twice"),
        ("a.csv", lambda path: path.write_text(frame().to_csv().replace(str(ROWS[8, 1]), "12 or so")), "row 10: nose.y is '12 or so'"),
    ],
)  # fmt: skip
def test_a_refusal_names_the_cause(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(BadRecording, match=message):
        read(tmp_path)


@pytest.mark.parametrize("kind", ["parquet", "h5"])
def test_a_file_of_many_recordings(tmp_path, kind, capsys):
    episodes = [recording(np.random.default_rng(seed), range(3))[0] for seed in range(4)]
    (source := tmp_path / "in").mkdir()
    if kind == "h5":
        hdf5(source / "all.h5", **{f"episode_{index:06}": rows for index, rows in enumerate(episodes)})
    else:
        parts = [
            {"episode_index": i, "timestamp": np.arange(len(r)) / 5, "action": list(r)} for i, r in enumerate(episodes)
        ]
        pandas.concat(map(pandas.DataFrame, parts)).to_parquet(source / "all.parquet", index=False)
    assert segmentation.discover(source, tmp_path / "out", steps=3, backbone="dinov2").videos == 4
    told = capsys.readouterr().err
    assert "--backbone has no effect on feature files" in told and "and 3 more: " in told
    ends = {row["video"]: (row["end_frame"], row["end_s"]) for row in table(tmp_path / "out")}
    seconds = pytest.approx(len(episodes[2]) / 5) if kind == "parquet" else None
    assert ends[f"all.{kind}/episode_000002"] == (len(episodes[2]), seconds)
    assert segmentation.discover(source, tmp_path / "out").status == "unchanged"


def test_one_odd_file_among_files_of_one_length_turns_nothing(tmp_path):
    for index in range(21):
        rows = recording(np.random.default_rng(index), range(3), width=64, lengths=(100, 101))[0]
        np.save(tmp_path / f"r{index}.npy", rows if index else rows[:, :32])
    segmentation.discover(tmp_path, tmp_path / "out", steps=3)
    assert list(failures(tmp_path / "out")) == ["r0.npy"] and table(tmp_path / "out")[-1]["end_frame"] == 300


def test_what_is_passed_over_is_named(tmp_path):
    write_archive(tmp_path / "in", count=3)
    for name in ("preview.gif", "r09.xyz", "r10.csv"):
        (tmp_path / "in" / name).write_text("1,2")
    (warning,) = segmentation.discover(tmp_path / "in", tmp_path / "out", steps=4).warnings
    assert all(suffix in warning for suffix in (".gif: 1", ".xyz: 1", ".csv: 1"))
