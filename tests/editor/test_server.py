"""What the editor's server gives, and to whom."""

import shutil
import signal

import numpy as np
import pytest

import segmentation
from segmentation import ActionsegError, UsageError
from segmentation.storage import open_store
from tests import servers
from tests.editor.client import Client, Refused, command, editor, stored
from tests.helpers import frame_labels, order_in, table, write_archive
from tests.video.test_video import B_FRAMES, encode


@pytest.fixture(scope="module")
def _filmed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filmed")
    (folder / "in").mkdir()
    encode(folder / "in/a.mp4", np.cumsum(np.random.default_rng(0).choice([1, 1, 2, 7], 200)) / 30, **B_FRAMES)
    encode(folder / "in/b.mp4", np.arange(200) / 30, **B_FRAMES)
    segmentation.discover(folder / "in", folder / "out", steps=2)
    return folder


@pytest.fixture
def filmed(_filmed, tmp_path):
    """Two videos, the first at a variable rate."""
    source, out = (shutil.copytree(_filmed / name, tmp_path / name) for name in ("in", "out"))
    segmentation.discover(source, out, moved=True)
    return source, out


def test_only_its_own_page_and_videos_are_served(filmed):
    source, out = filmed
    shutil.copy(source / "a.mp4", source / "later.mp4")
    with editor(out) as page:
        assert page.url.startswith("http://127.0.0.1:") and page.picture("a.mp4", 5).shape == (64, 96, 3)
        assert b"Steps in 2 recordings" in page.fetch("report") and page.fetch("page/main.js")
        for client, target, body, headers in [
            (Client(page.origin + "/guess/"), "state", None, {}),
            (page, "", None, {"Host": "rebound.example:80"}),
            (page, "state", None, {"Origin": "http://other.example"}),
            (page, "run", b"{}", {}),
            (page, "run", b"{}", {"Origin": "http://other.example"}),
        ]:
            with pytest.raises(Refused, match=r"^403"):
                client.fetch(target, body, **headers)
        assert page.get("state")["job"] is None
        for target in (
            *(f"frames?video={video}&first=0" for video in ("later.mp4", "../out/segments.parquet", source / "a.mp4")),
            *(f"frames?video=a.mp4&{frames}" for frames in ("first=200", "first=-1", "first=0&count=999", "first=x")),
            *("page/../server.py", "page/%2e%2e/server.py", "page/", "recording", "picture?run=x&index=0"),
            *("queue?activity=x", "overview?activity=x", "ribbons?activity=default&places=-1"),
        ):
            with pytest.raises(Refused, match=r"^40[0-9]"):
                page.fetch(target)
        for strokes in ([(5, 5, "step-01")], [(0, 201, "step-01")], [(0, 9, "step-01"), (5, 12, "step-02")], []):
            with pytest.raises(Refused, match=r"^400"):
                page.paint("a.mp4", *strokes)
    assert not stored(out, "a.mp4")


def test_a_boundary_at_a_variable_rate_has_its_frames_own_time(filmed):
    source, out = filmed
    times = np.cumsum(np.random.default_rng(0).choice([1, 1, 2, 7], 200)) / 30
    with editor(out) as page:
        page.paint("a.mp4", (50, 101, "step-01"), (101, 104, "step-02"), (104, 120, "step-01"))
    segmentation.discover(source, out)
    rows = [row for row in table(out) if row["video"] == "a.mp4"]
    assert {101, 104} <= {row["start_frame"] for row in rows}
    assert [row["start_s"] for row in rows] == pytest.approx([times[row["start_frame"]] - times[0] for row in rows])


def test_a_replaced_or_deleted_video_is_told_and_not_played(filmed):
    source, out = filmed
    with editor(out) as page:
        (source / "a.mp4").touch()
        assert page.picture("a.mp4", 5).any() and not page.get("footage", video="a.mp4")["fault"]
        shutil.move(source / "b.mp4", source / "a.mp4")
        for video, message in (("a.mp4", "was replaced after the last run"), ("b.mp4", "is no longer there")):
            assert message in page.get("footage", video=video)["fault"]
            with pytest.raises(Refused, match=message):
                page.picture(video, 5)


def test_a_bucket_that_refuses_writes_opens_to_look_at(prefix, proxy):
    write_archive(f"{prefix}/in")
    segmentation.discover(f"{prefix}/in", out := f"{prefix}/out", steps=4)
    with editor(out) as page:
        assert page.get("state")["readOnly"] is None
        proxy.fault = lambda method, path: "deny" if method in ("PUT", "POST", "DELETE") else None
        with pytest.raises(Refused, match=r"502 .*AccessDenied"):
            page.paint("r00.npy", (0, 9, "step-02"))
        assert not any(page.get("recording", video="r00.npy")["checked"])
    with editor(out) as page:
        assert "AccessDenied" in page.get("state")["readOnly"] and page.get("footage", video="r00.npy")["signals"]
        assert (page.shown("r00.npy") == frame_labels(out)["r00.npy"]).all()


def test_read_only_changes_nothing(draft):
    _, out, _ = draft
    files = lambda: {path: path.stat().st_mtime_ns for path in out.rglob("*")}  # noqa: E731
    before = files()
    with editor(out, read_only=True) as page:
        for attempt in (
            lambda: page.paint("r00.npy", (0, 9, "step-02")),
            lambda: page.change("rename", "step-01", name="fit"),
            lambda: page.post("run"),
            lambda: page.post("bring-back"),
        ):
            with pytest.raises(Refused, match="cannot be changed"):
                attempt()
    assert files() == before


def test_a_run_can_be_stopped_and_started_again(draft):
    _, out, _ = draft
    with editor(out) as page:
        page.paint("r00.npy", (0, 9, "step-02"))
        page.post("run")
        servers.wait_for(lambda: page.get("state")["job"]["text"] != "starting")
        page.post("stop")
        assert page.finished()["status"] == "stopped" and page.get("state")["unapplied"] == 1
        page.post("run")
        assert page.finished()["status"] == "done" and frame_labels(out)["r00.npy"][0] == "step-02"


def test_ctrl_c_finishes_naming_and_frees_the_port(draft):
    _, out, _ = draft
    port = servers.free_port()
    for step, name in (("step-01", "pick"), ("step-02", "place")):
        with command(out, "--port", port) as process:
            Client(process.url).change("rename", step, name=name)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0 and f":{port}/" in process.url
    assert order_in(out)[:2] == ["pick", "place"]


def test_a_source_is_discovered_first_and_only_once(tmp_path):
    source, out = tmp_path / "in", tmp_path / "out"
    with pytest.raises(ActionsegError, match="found no videos"):
        segmentation.view(source, out)
    open_store(source).write("broken.npy", b"no array")
    with editor(out, source) as page:
        assert "run" not in page.get("state") and page.finished()["status"] == "failed"
        write_archive(source)
        page.post("run")
        assert page.finished()["status"] == "done" and len(page.get("recordings", activity="default")["videos"]) == 6
    with editor(out, source) as page:
        assert page.get("state")["job"] is None
    with pytest.raises(ActionsegError, match="holds the result for"):
        segmentation.view(tmp_path / "other", out)
    with pytest.raises(ActionsegError, match="holds no result"):
        segmentation.view(source)
    with pytest.raises(UsageError, match="give the OUT"):
        segmentation.view()
