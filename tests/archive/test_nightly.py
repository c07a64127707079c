"""Running again on the same OUT."""

import json
import shutil
import subprocess
import sys

import pytest

import segmentation
from segmentation import ActionsegError, registry, versions
from segmentation.storage import open_store, read_file
from tests.helpers import ROOT, accuracy, cli, frame_labels, table, write_archive


def night(place, **options):
    return segmentation.discover(f"{place}/in", f"{place}/out", **{"steps": 4} | options)


def keys(place, folder):
    return {entry.key for entry in open_store(place).walk(folder)}


def test_only_what_changed_is_read(place):
    truth = write_archive(f"{place}/in")
    first, before = night(place), frame_labels(f"{place}/out")
    again = night(place)
    assert (first.read, again.status, again.run) == (6, "unchanged", first.run)

    store = open_store(f"{place}/in")
    truth |= write_archive(f"{place}/in", count=1, first=6)
    store.write("r01.npy", store.read("r02.npy"))
    truth["r01.npy"] = truth["r02.npy"]
    store.delete(["r00.npy"])
    del truth["r00.npy"]
    assert night(place).read == 2
    after = frame_labels(f"{place}/out")
    assert after.keys() == truth.keys() and accuracy(f"{place}/out", truth) > 99
    assert (after["r05.npy"] == before["r05.npy"]).all()
    assert segmentation.runs(f"{place}/out")[0]["changes"] == {"added": 1, "removed": 1, "changed": 1}

    for options in ({"seed": 1}, {"seed": 1, "feature_fps": 3}):
        summary = night(place, **options)
        assert (summary.status, summary.read) == ("published", 0)
    assert table(f"{place}/out")[0]["end_s"] == table(f"{place}/out")[0]["end_frame"] / 3
    assert json.loads(read_file(f"{place}/out/summary.json"))["run"] == summary.run


def test_an_unchanged_night_loads_neither_ray_nor_torch(rendered, tmp_path):
    segmentation.discover(rendered / "videos", tmp_path, steps=5)
    program = f"""import segmentation, sys
print(segmentation.discover({str(rendered / "videos")!r}, {str(tmp_path)!r}, steps=5, engine="ray").status)
segmentation.evaluate({str(tmp_path)!r}, labels={str(rendered / "labels.csv")!r})
print({{"ray", "torch", "numba"}} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "unchanged\nset()\n"
    with pytest.raises(ActionsegError, match="feature options of the stored model"):
        segmentation.discover(rendered / "videos", tmp_path, frozen=True, feature_fps=1)
    assert segmentation.discover(rendered / "videos", tmp_path, steps=5, feature_fps=1).read == 4


def test_only_a_stages_own_version_has_it_run_again(tmp_path, monkeypatch):
    write_archive(tmp_path / "in")
    night(tmp_path)
    monkeypatch.setattr(versions, "RELEASE", "later")
    monkeypatch.setitem(registry.METHODS, "taec", registry.METHODS["taec"]._replace(version=99))
    monkeypatch.setattr(versions, "REPORT", 99)
    drawn = (tmp_path / "out/report.html").stat().st_mtime_ns
    assert night(tmp_path).status == "unchanged" and (tmp_path / "out/report.html").stat().st_mtime_ns > drawn
    monkeypatch.setitem(registry.METHODS, "consensus", registry.METHODS["consensus"]._replace(version=99))
    assert (night(tmp_path).status, night(tmp_path).status) == ("published", "unchanged")
    assert "fit" in segmentation.runs(tmp_path / "out")[0]["seconds"]


@pytest.mark.parametrize("counted", [False, True])
def test_labels_last_and_a_retired_one_is_never_reused(tmp_path, counted):
    def labels_for(order):
        truth = write_archive(tmp_path / "in", order=order)
        night(tmp_path, steps=len(order) if counted else None)
        found = frame_labels(tmp_path / "out")["r00.npy"]
        return [int(found[truth["r00.npy"] == step][5][5:]) for step in order]

    assert labels_for([0, 1, 2, 3]) == [1, 2, 3, 4]
    assert labels_for([3, 0, 9, 1, 2]) == [4, 1, 5, 2, 3]
    assert labels_for([0, 1, 2, 3]) == [1, 2, 3, 4]
    assert segmentation.runs(tmp_path / "out")[0]["activities"]["default"]["retired"] == ["step-05"]
    assert labels_for([0, 8, 1, 2, 3]) == [1, 6, 2, 3, 4]


def test_a_step_that_only_new_videos_have_gets_a_new_label(tmp_path):
    truth = write_archive(tmp_path / "in", count=8)
    night(tmp_path, steps=None)
    before = frame_labels(tmp_path / "out")["r00.npy"]
    truth |= write_archive(tmp_path / "in", count=5, first=8, order=[0, 9, 1, 2, 3])
    assert night(tmp_path, steps=None).steps["default"] == [f"step-0{n}" for n in range(1, 6)]
    assert accuracy(tmp_path / "out", truth) > 98
    assert (frame_labels(tmp_path / "out")["r00.npy"] == before).mean() > 0.98


def test_frozen_leaves_old_segments_as_they_are(tmp_path):
    truth = write_archive(tmp_path / "in")
    with pytest.raises(ActionsegError, match="needs a stored model"):
        night(tmp_path, frozen=True)
    night(tmp_path)
    before = table(tmp_path / "out")
    assert night(tmp_path, frozen=True, steps=None).status == "unchanged"
    truth |= write_archive(tmp_path / "in", count=3, first=6)
    night(tmp_path, frozen=True)
    assert table(tmp_path / "out")[: len(before)] == before
    assert accuracy(tmp_path / "out", truth) > 99
    assert night(tmp_path).status == "published"


def test_another_source_and_a_sudden_loss_are_refused(tmp_path):
    write_archive(tmp_path / "in")
    night(tmp_path, keep_runs=1)
    before, cached = table(tmp_path / "out"), keys(tmp_path, "out/cache")
    shutil.copytree(tmp_path / "in", tmp_path / "elsewhere")
    with pytest.raises(ActionsegError, match="--moved"):
        segmentation.discover(tmp_path / "elsewhere", tmp_path / "out")
    (tmp_path / "in/r00.npy").unlink()
    (tmp_path / "in/r01.npy").write_bytes(b"")
    with pytest.raises(ActionsegError, match=r"2 of the last result's 6 .* --allow-shrink"):
        night(tmp_path, keep_runs=1)
    assert (table(tmp_path / "out"), keys(tmp_path, "out/cache")) == (before, cached)
    assert json.loads((tmp_path / "out/summary.json").read_text())["status"] == "failed"
    assert segmentation.discover(tmp_path / "elsewhere", tmp_path / "out", steps=4, moved=True).read == 0
    assert night(tmp_path, moved=True, allow_shrink=True).videos == 4


def test_a_run_can_be_restored(place):
    write_archive(f"{place}/in")
    first, before = night(place), table(f"{place}/out")
    second = night(place, steps=2)
    listing = cli("runs", f"{place}/out", "--restore", first.run).stdout.splitlines()
    assert f"restored from {first.run}" in listing[1] and listing[2].startswith(second.run)
    assert table(f"{place}/out") == before
    assert night(place).status == "unchanged"
    with pytest.raises(ActionsegError, match="keeps no run"):
        segmentation.runs(f"{place}/out", restore="../x")


def test_pruning_takes_only_the_products_unused_files(place):
    write_archive(f"{place}/in")
    first, store = night(place), open_store(place)
    mine = {
        "out/cache/notes.txt",
        "out/cache/model.safetensors",
        f"out/runs/{first.run}/notes.txt",
        "out/runs/x/run.json",
    }
    for key in mine:
        store.write(key, b"mine")
    store.delete(["in/r00.npy"])
    night(place, keep_runs=2)
    assert len(keys(place, "out/cache") - mine) == 6  # the first run is still kept, and used it
    kept = {segmentation.runs(f"{place}/out")[0]["run"], night(place, keep_runs=2, seed=1).run}
    assert {key.split("/")[2] for key in keys(place, "out/runs") - mine} == kept
    assert len(keys(place, "out/cache") - mine) == len(keys(place, "in")) == 5
    assert mine <= keys(place, "out")


def test_a_damaged_or_deleted_cache_entry_is_made_again(tmp_path):
    truth = write_archive(tmp_path / "in")
    night(tmp_path)
    first, second, *_ = (tmp_path / "out/cache").iterdir()
    first.write_bytes(b"rot")
    second.unlink()
    assert night(tmp_path, seed=1).status == "published"
    assert accuracy(tmp_path / "out", truth) > 99


def test_procedures_are_segmented_apart(tmp_path):
    write_archive(tmp_path / "in/tea", order=[0, 1, 2])
    write_archive(tmp_path / "in/toast", order=[4, 5, 6, 7, 8])
    steps = night(tmp_path, steps=None, group_by="folder").steps
    assert {activity: len(labels) for activity, labels in steps.items()} == {"tea": 3, "toast": 5}
    tea = [row for row in table(tmp_path / "out") if row["activity"] == "tea"]
    write_archive(tmp_path / "in/toast", count=1, first=6, order=[4, 5, 6, 7, 8])
    night(tmp_path, steps=None, group_by="folder")
    assert table(tmp_path / "out")[: len(tea)] == tea


def test_one_failing_archive_does_not_stop_the_next(tmp_path):
    write_archive(tmp_path / "in")
    archives = [f'[[archive]]\nsource = "{tmp_path}/{name}"\nout = "{tmp_path}/out-{name}"\n' for name in ("no", "in")]
    (tmp_path / "nightly.toml").write_text("steps = 4\n" + "".join(archives))
    done = subprocess.run([sys.executable, ROOT / "jobs/nightly.py", tmp_path / "nightly.toml"], capture_output=True)
    assert done.returncode == 1 and b"1 of 2 archives failed" in done.stderr
    assert [summary["status"] for summary in json.loads(done.stdout)] == ["failed", "published"]
