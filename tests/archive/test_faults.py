"""Storage that fails, files that change, a full disk, and two runs at once."""

import io
import os
import random
import re
import shutil
import signal
import subprocess
from functools import partial

import numpy as np
import pytest

import segmentation
from segmentation import ActionsegError
from segmentation.errors import StorageError
from segmentation.features import decoding
from segmentation.storage import open_store, read_file
from segmentation.storage.out.runs import Out, Overtaken
from segmentation.video import isolation
from segmentation.video.synthetic import write_video
from tests.helpers import failures, frame_labels, killed_after, npy, recording, summary_of, table, upload, write_archive


def night(place, out="out", **options):
    return segmentation.discover(f"{place}/in", f"{place}/{out}", **{"steps": 4} | options)


@pytest.mark.slow
def test_passing_faults_give_a_clean_runs_result(rendered, prefix, proxy, monkeypatch):
    upload(rendered / "videos", f"{prefix}/in")
    night(prefix, "clean")
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "8")
    rng, seen, planted = random.Random(0), set(), []

    def fault(method, path):
        if (method, path) not in seen and (rng.random() < 0.25 or path.endswith((".mp4", "out/segments.parquet"))):
            seen.add((method, path))
            planted.append({"PUT": "lose reply"}.get(method) or ["cut", "503", "drop"][len(planted) % 3])
            return planted[-1]

    proxy.fault = fault
    night(prefix)
    assert set(planted) == {"lose reply", "cut", "503", "drop"}
    assert table(f"{prefix}/out") == table(f"{prefix}/clean")
    assert not failures(f"{prefix}/out")


@pytest.mark.parametrize(
    ("fault", "method", "where", "message"),
    [
        ("503", "GET", "new.mp4", "SlowDown"),
        ("drop", "GET", "new.mp4", "closed"),
        ("deny", "GET", "new.mp4", "AccessDenied"),
        ("deny", "GET", "list-type", "AccessDenied"),
        ("deny", "PUT", "/cache/", "AccessDenied"),
        ("503", "PUT", "out/segments.parquet", "SlowDown"),
    ],
)
def test_a_lasting_fault_blames_no_video_and_publishes_nothing(rendered, prefix, proxy, fault, method, where, message):
    store, video = open_store(prefix), (rendered / "videos/unit-01.mp4").read_bytes()
    store.write("in/old.mp4", video)
    night(prefix)
    before = read_file(f"{prefix}/out/segments.parquet")
    store.write("in/new.mp4", video)
    proxy.fault = lambda verb, path: fault if verb == method and where in path else None
    with pytest.raises(StorageError, match=message):
        night(prefix)
    proxy.fault = lambda verb, path: None
    assert read_file(f"{prefix}/out/segments.parquet") == before
    assert (night(prefix).videos, failures(f"{prefix}/out")) == (2, {})


def test_archived_videos_stay_if_cached_and_return_when_restored(prefix, proxy):
    write_archive(f"{prefix}/in")
    night(prefix)
    write_archive(f"{prefix}/in", count=1, first=6)
    proxy.fault = lambda verb, path: "glacier" if verb == "GET" and path.endswith(".npy") else None
    for rewrite in (proxy.rewrite, lambda path, body: re.sub(rb"Class>STANDARD", b"Class>GLACIER", body)):
        proxy.rewrite = rewrite
        assert night(prefix).videos == 6
        assert "Glacier" in failures(f"{prefix}/out")["r06.npy"]
    proxy.fault, proxy.rewrite = lambda *_: None, lambda path, body: body
    assert night(prefix).videos == 7


def test_files_replaced_and_deleted_during_the_run(prefix, proxy):
    write_archive(f"{prefix}/in")
    store, (rows, _) = open_store(f"{prefix}/in"), recording(np.random.default_rng(50), range(4))
    meddling = {"r00.npy": lambda: store.delete(["r00.npy"]), "r01.npy": lambda: store.write("r01.npy", npy(rows))}
    proxy.fault = lambda verb, path: meddling.pop(path.rpartition("/")[2], lambda: None)()
    night(prefix)
    night(prefix, "clean")
    assert not meddling and table(f"{prefix}/out") == table(f"{prefix}/clean")
    assert len(frame_labels(f"{prefix}/out")["r01.npy"]) == len(rows)


def test_a_full_disk_leaves_the_last_result(tmp_path):
    (disk := tmp_path / "out").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "none", disk], capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        write_archive(tmp_path / "in")
        night(tmp_path)
        before = table(disk)
        write_archive(tmp_path / "in", count=1, first=6)
        for spare in (0, 20_000, 60_000):
            (disk / "ballast").unlink(missing_ok=True)
            (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - spare))
            with pytest.raises(StorageError, match="No space left"):
                night(tmp_path)
            assert table(disk) == before
        (disk / "ballast").unlink()
        assert night(tmp_path).videos == 7
    finally:
        subprocess.run(["umount", "-l", disk], check=True)


def before_publishing(monkeypatch, action):
    publish = Out.publish

    def interrupted(*arguments, **options):
        monkeypatch.setattr(Out, "publish", publish)
        action(lambda: publish(*arguments, **options))

    monkeypatch.setattr(Out, "publish", interrupted)


def test_an_older_run_never_replaces_a_newer(place, monkeypatch):
    write_archive(f"{place}/in")

    def overtake(publish):
        write_archive(f"{place}/in", count=1, first=6)
        night(place)
        publish()

    before_publishing(monkeypatch, overtake)
    with pytest.raises(Overtaken, match="newer run"):
        night(place)
    assert len(frame_labels(f"{place}/out")) == 7 and "newer run" in summary_of(f"{place}/out")["error"]
    assert night(place).status == "unchanged"


def test_a_newer_run_starts_over_when_an_older_publishes_first(place, monkeypatch):
    write_archive(f"{place}/in")

    def begin_second(publish_first):
        write_archive(f"{place}/in", count=1, first=6)
        before_publishing(monkeypatch, lambda publish_second: (publish_first(), publish_second()))
        night(place)

    before_publishing(monkeypatch, begin_second)
    night(place)
    assert [run["videos"] for run in segmentation.runs(f"{place}/out")] == [7, 6]
    assert b"r06.npy" in read_file(f"{place}/out/report.html")


def test_a_stop_between_writes_leaves_a_whole_result(tmp_path):
    """The moments that matter while publishing, where random kills would rarely land."""
    write_archive(tmp_path / "in")
    night(tmp_path, "old")
    write_archive(tmp_path / "in", count=1, first=6)
    shutil.copytree(tmp_path / "old", tmp_path / "clean")
    night(tmp_path, "clean")
    old, new, published = table(tmp_path / "old"), table(tmp_path / "clean"), []
    for allowed in [2, 4, 8, 9, 10, 14, 15, 16]:
        out = shutil.copytree(tmp_path / "old", tmp_path / f"out{allowed}")
        with killed_after(allowed) as killed:
            night(tmp_path, out.name)
        published.append([old, new].index(table(out)))
        assert killed and summary_of(out)["status"] == "running"
        assert night(tmp_path, out.name).read == 0
        assert table(out) == new and "r06.npy" in (out / "report.html").read_text()
        assert table(out, "tables/segments/data.parquet") == new
    assert published == [0] * 3 + [1] * 5


def test_a_missing_bucket_is_named(s3, tmp_path):
    with pytest.raises(ActionsegError, match="s3://no-such-bucket"):
        segmentation.discover("s3://no-such-bucket/videos", tmp_path)


def misbehaving(victim, how, store, entry, decode):
    """In place of the function that runs in the decoding process."""
    if entry.key == victim:
        isolation.WatchedFile(io.BytesIO()).read(0)  # until the first read, a wait is not the video's fault
        os.kill(os.getpid(), how)
    with store.open(entry) as file:
        yield from decode(file)


@pytest.mark.parametrize(("how", "reason"), [(signal.SIGSTOP, "hung"), (signal.SIGKILL, "killed 4 times")])
def test_a_video_that_ends_its_decoder_is_named_and_tried_again(tmp_path, monkeypatch, how, reason):
    for name in "abc":  # small enough to share a batch
        write_video(tmp_path / f"in/{name}.mp4", np.full((20, 48, 64, 3), ord(name), np.uint8))
    with monkeypatch.context() as patch:
        patch.setattr(decoding, "_opened", partial(misbehaving, "b.mp4", how))
        assert night(tmp_path, hang_timeout=1, pictures=False).videos == 2
    assert list(failures(tmp_path / "out")) == ["b.mp4"] and reason in failures(tmp_path / "out")["b.mp4"]
    assert night(tmp_path).read == 1 and not failures(tmp_path / "out")
