"""`--with`, and the fast motion that short steps get."""

import shutil

import numpy as np
import pytest

import segmentation
from segmentation import ActionsegError
from segmentation.storage import open_store
from tests.helpers import accuracy, cli, failures, frame_labels, npy, recording, write_labels


@pytest.fixture
def truth(tmp_path):
    """The recordings are noise. Their `signals` show the steps, at three times the rate."""
    found = {}
    for index in range(6):
        rng = np.random.default_rng(index)
        rows, labels = recording(rng, rng.permutation(4), width=8, lengths=(45, 90))
        count = len(rows) // 3
        open_store(tmp_path / "in").write(f"day/r{index}.npy", npy(rng.normal(size=(count, 24)).astype("f")))
        open_store(tmp_path / "signals").write(f"day/r{index}.npy", npy(rows[: 3 * count]))
        found[f"day/r{index}.npy"] = labels[1 : 3 * count : 3]
    return found


def right(out, truth):
    return np.concatenate([labels == truth[video].astype(str) for video, labels in frame_labels(out).items()]).mean()


def test_signals_span_their_recording_and_are_remembered(tmp_path, truth):
    source, out, signals = tmp_path / "in", tmp_path / "out", tmp_path / "signals"
    assert (
        cli("discover", source, out, "--steps", 4, "--feature-layout", "frames-by-dims", "--with", signals).returncode
        == 0
    )
    assert accuracy(out, truth) > 90 and segmentation.discover(source, out).status == "unchanged"
    labels = write_labels(tmp_path / "labels.csv", truth, lambda video, label: video < "day/r2")
    assert segmentation.discover(source, out, labels=labels, keep_runs=1).read == 0 and right(out, truth) > 0.95
    segmentation.figures(out, "r3", tmp_path / "r3.png")

    (signals / "day/r5.npy").write_bytes(npy(np.load(signals / "day/r5.npy")[::-1]))
    truth["day/r5.npy"] = truth["day/r5.npy"][::-1]
    for folder in (source, signals):  # a labelled recording goes on teaching with its signals
        (folder / "day/r0.npy").unlink()
    assert not (summary := segmentation.discover(source, out)).warnings and summary.read == 1
    assert right(out, truth) > 0.95
    segmentation.discover(source, out, seed=1)
    assert right(out, truth) > 0.95
    with pytest.raises(ActionsegError, match="--frozen needs the feature options"):
        segmentation.discover(source, out, frozen=True, with_="none")
    segmentation.discover(source, out, with_="none")
    assert not segmentation.runs(out)[0]["streams"] and right(out, truth) < 0.9


def test_a_table_with_times_is_joined_by_them(tmp_path, truth):
    """Each log runs on past its recording, so stretching it would be wrong."""
    for path in sorted((tmp_path / "signals/day").iterdir()):
        rows = np.pad(np.load(path), ((0, 90), (0, 0)))
        table = np.column_stack([np.arange(len(rows)) / 30, rows])
        np.savetxt(path.with_suffix(".csv"), table, "%.4f", ",", header="time_s,a,b,c,d,e,f,g,h", comments="")
        path.unlink()
    (config := tmp_path / "options.toml").write_text(f'with = ["{tmp_path}/signals"]\nfeature-fps = 10\nsteps = 4')
    segmentation.discover(tmp_path / "in", tmp_path / "out", config=config)
    assert accuracy(tmp_path / "out", truth) > 90

    path = tmp_path / "signals/day/r1.csv"
    path.write_text("".join(path.read_text().splitlines(True)[:40]))
    segmentation.discover(tmp_path / "in", tmp_path / "out")
    assert "lasts 1.3 s" in failures(tmp_path / "out")["day/r1.npy"]


def test_a_recording_without_its_file_is_skipped_until_that_comes(tmp_path, truth):
    source, out, signals = tmp_path / "in", tmp_path / "out", tmp_path / "signals"
    shutil.move(signals / "day/r2.npy", tmp_path)
    (signals / "day/r3.npy").write_bytes(b"damaged")
    assert segmentation.discover(source, out, steps=4, with_=signals).skipped == 2
    assert "no file for it" in failures(out)["day/r2.npy"] and "its file in" in failures(out)["day/r3.npy"]
    shutil.move(tmp_path / "r2.npy", signals / "day")
    assert segmentation.discover(source, out).skipped == 1
    (signals / "day").rename(signals / "night")
    with pytest.raises(ActionsegError, match="has a file for none of the recordings"):
        segmentation.discover(source, out)


def test_short_steps_get_precise_boundaries_with_no_option(rendered, tmp_path):
    source, out = shutil.copytree(rendered / "videos", tmp_path / "in"), tmp_path / "out"
    rows = (rendered / "labels.csv").read_text().splitlines()
    (labels := tmp_path / "labels.csv").write_text(
        "\n".join(row for row in rows if not row.startswith(("unit-03", "unit-04")))
    )
    segmentation.discover(source, out, labels=labels, pictures=False, keep_runs=1)
    assert segmentation.runs(out)[0]["activities"]["default"]["motion_fps"] == 4
    boundaries = segmentation.evaluate(out, labels=rendered / "labels.csv", matching="none")["timing"]["boundaries"]
    assert boundaries["within_0.25s"] > 90 and boundaries["missed"] == 0

    cached = sorted((out / "cache").iterdir())
    (source / "unit-01.mp4").unlink()
    segmentation.discover(source, out, allow_shrink=True)
    assert segmentation.runs(out)[0]["activities"]["default"]["motion_fps"] == 4
    assert sorted((out / "cache").iterdir()) == cached and len(cached) == 8
    shutil.copy(rendered / "videos/unit-01.mp4", source / "again.mp4")
    segmentation.discover(source, out, frozen=True)
    assert len(set(frame_labels(out)["again.mp4"])) == 5
