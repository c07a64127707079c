"""The main job, as users call it."""

import html
import json
import os
import pty
import re
import shutil
import subprocess
import sys
from contextlib import suppress

import av
import numpy as np
import pytest

import segmentation
from segmentation import ActionsegError, UsageError
from segmentation.video.synthetic import write_video
from tests.editor.client import editor
from tests.helpers import COMMAND, DATA, cli, failures, frame_labels, needs_data, npy, recording, table, write_archive


def test_the_demo_finds_its_steps(rendered, tmp_path):
    shutil.copytree(rendered, tmp_path / "demo")
    assert cli("demo", cwd=tmp_path).returncode == 1  # those files are not the demo's own
    (tmp_path / "demo/.actionseg-demo").touch()
    done = cli("demo", cwd=tmp_path)
    assert done.stdout == f"{tmp_path}/demo/out/report.html\n", done.stderr

    scored = cli("evaluate", "demo/out", "--labels", "demo/labels.csv", "--json", cwd=tmp_path)
    scores = json.loads(scored.stdout)
    assert scores["result"]["with_background"]["mof"] > 90 > scores["equal_slices"]["with_background"]["mof"]
    assert "equal slices" in cli("evaluate", "demo/out", "--labels", "demo/labels.csv", cwd=tmp_path).stdout
    rows = table(tmp_path / "demo/out")
    assert list(rows[0]) == "video activity label start_frame end_frame start_s end_s confidence".split()
    assert [row["end_s"] for row in rows] == pytest.approx([row["end_frame"] / 15 for row in rows])


def test_bad_videos_are_skipped_and_odd_ones_are_not(rendered, tmp_path, capsys):
    source = shutil.copytree(rendered / "videos", tmp_path / "videos")
    whole, hostile = (source / "unit-01.mp4").read_bytes(), "<script>&\x1b.MOV"
    (source / "empty.mp4").touch()
    (source / "text.mp4").write_text("not a video")
    (source / "no-index.mp4").write_bytes(whole[: len(whole) // 2])
    (source / hostile).write_bytes(whole)
    write_video(source / "three-frames.mp4", np.zeros((3, 48, 64, 3), np.uint8))

    with pytest.raises(ActionsegError, match="--strict"):
        segmentation.discover(source, source / "out", steps=7, strict=True)
    assert not (source / "out/segments.parquet").exists()
    summary = segmentation.discover(source, source / "out", steps=7)
    assert (summary.videos, summary.skipped) == (6, 3)
    assert failures(source / "out").keys() == {"empty.mp4", "text.mp4", "no-index.mp4"}
    assert "skipped empty.mp4: the file is empty" in capsys.readouterr().err
    assert len(frame_labels(source / "out")["three-frames.mp4"]) == 3
    page = (source / "out/report.html").read_text()
    assert html.escape(hostile) in page and "<script>&" not in page
    ribbons = json.loads(re.search(r'json">(.*?)</script>', page)[1])["ribbons"]
    assert {ribbon[0] for ribbon in ribbons} == frame_labels(source / "out").keys()

    assert segmentation.discover(source, source / "out", steps=7).status == "unchanged"
    (source / "empty.mp4").write_bytes(whole)
    assert segmentation.discover(source, source / "out", steps=7).read == 1
    assert "empty.mp4" in frame_labels(source / "out")


@pytest.mark.parametrize(("frames", "method"), [(3, "consensus"), (3, "taec"), (90, "consensus"), (90, "cte")])
def test_one_frozen_video_gives_a_valid_result_and_a_message(tmp_path, frames, method):
    write_video(tmp_path / "still.mp4", np.full((frames, 48, 64, 3), 90, np.uint8))
    summary = segmentation.discover(tmp_path / "still.mp4", tmp_path / "out", steps=7, method=method)
    assert len(frame_labels(tmp_path / "out")["still.mp4"]) == frames
    assert "no shared steps" in summary.warnings[0]
    assert "no shared steps" in (tmp_path / "out/report.html").read_text()


@needs_data
def test_clips_with_nothing_in_common(tmp_path):
    summary = segmentation.discover(DATA / "awkward/videos", tmp_path)
    assert (summary.videos, list(failures(tmp_path))) == (12, ["audio_only.mp4"])
    assert "no shared steps" in summary.warnings[0]


def test_a_wrong_source_is_one_line_and_changes_nothing(tmp_path):
    write_archive(tmp_path / "in")
    segmentation.discover(tmp_path / "in", tmp_path / "out", steps=4)
    before = (tmp_path / "out/segments.parquet").read_bytes()
    (tmp_path / "empty").mkdir()
    for source, out in (("empty", "out"), ("mistyped", "out"), ("mistyped", "new")):
        done = cli("discover", tmp_path / source, tmp_path / out)
        assert (done.returncode, done.stdout) == (1, "")
        assert done.stderr == f"error: found no videos or feature files at {tmp_path / source}\n"
    assert (tmp_path / "out/segments.parquet").read_bytes() == before
    assert not (tmp_path / "new").exists()


def test_a_users_file_in_out_is_not_overwritten(tmp_path):
    write_archive(tmp_path / "in")
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(ActionsegError, match="not written by actionseg"):
        segmentation.discover(tmp_path / "in", tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--steps", "0"], "--steps"),
        (["--steps", "101"], "limit of 100"),
        (["--method", "magic"], "--method"),
        (["--decoding", "none"], "needs --method taec"),
        (["--feature-fps", "nan"], "--feature-fps"),
    ],
)
def test_wrong_usage_exits_2(arguments, message):
    done = cli("discover", "in", "out", *arguments)
    assert done.returncode == 2 and message in done.stderr


def test_options_come_from_a_file_unless_given(tmp_path):
    write_archive(tmp_path / "in")
    (config := tmp_path / "c.toml").write_text('steps = 2\nfeature-fps = 5\nmapping = "for evaluate"\nstrict = true\n')
    done = cli("discover", tmp_path / "in", tmp_path / "out", "--config", config, "--steps", 4, "--no-strict")
    assert done.returncode == 0, done.stderr
    settings = segmentation.runs(tmp_path / "out")[0]["settings"]
    assert (settings["steps"], settings["feature_fps"], settings["strict"]) == (4, 5, False)
    config.write_text("stepz = 2")
    with pytest.raises(UsageError, match="--stepz: no such option"):
        segmentation.discover(tmp_path / "in", tmp_path / "out", config=config)


def test_a_terminal_gets_bars(tmp_path):
    write_archive(tmp_path / "in")
    screen, terminal = pty.openpty()
    command = [*COMMAND, "discover", tmp_path / "in", tmp_path / "out", "--steps", "4"]
    with subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    assert process.returncode == 0 and "━" in shown.decode() and "published" in shown.decode()


def test_a_debugger_sees_every_stage(rendered, tmp_path):
    called, previous = set(), sys.gettrace()
    sys.settrace(lambda frame, *_: called.add(frame.f_code.co_name))
    try:
        segmentation.discover(rendered / "videos/unit-01.mp4", tmp_path, steps=3, engine="inline")
    finally:
        sys.settrace(previous)
    assert {"sample_video", "describe", "search", "label"} <= called


def test_confidence_is_low_where_labels_are_wrong(tmp_path):
    truth, rng = [], np.random.default_rng(0)
    for index in range(20):
        rows, labels = recording(rng, rng.permutation(6), noise=3)
        (tmp_path / f"r{index:02d}.npy").write_bytes(npy(rows))
        truth.append(labels)
    segmentation.discover(tmp_path, tmp_path / "out", steps=6)
    rows, truth = table(tmp_path / "out"), np.concatenate(truth)
    found = np.concatenate(list(frame_labels(tmp_path / "out").values()))
    meaning = {label: np.bincount(truth[found == label]).argmax() for label in set(found)}
    confidence = np.repeat([row["confidence"] for row in rows], [r["end_frame"] - r["start_frame"] for r in rows])
    wrong = (np.array([meaning[label] for label in found]) != truth)[np.argsort(confidence)]
    assert wrong[: len(wrong) // 10].mean() > 2 * wrong[len(wrong) // 10 :].mean()


def encode(path, form, codec, pixels, *, picture_from_s=0):
    """Twenty frames, at 10 a second. A picture that begins late has sound before it."""
    with av.open(str(path), "w", form) as container:
        video = container.add_stream(codec, rate=25 if form == "mpeg" else 10, width=64, height=48, pix_fmt=pixels)
        if picture_from_s:
            sound, silence = (
                container.add_stream("pcm_s16le", rate=8000, layout="mono"),
                av.AudioFrame.from_ndarray(np.zeros((1, 32000), np.int16), layout="mono"),
            )
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(sound.encode(silence))
        for index in range(20):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 10 * index, np.uint8))
            frame.pts = index + 10 * picture_from_s
            container.mux(video.encode(frame))
        container.mux(video.encode())


def test_what_cameras_write_is_segmented_and_played(tmp_path):
    (source := tmp_path / os.fsdecode(b"cam\xe9ra")).mkdir()
    encode(source / "a.MOD", "mpeg", "mpeg2video", "yuv420p")
    encode(source / "b.gif", "gif", "gif", "rgb8")
    encode(source / "c.mjpg", "mpjpeg", "mjpeg", "yuvj420p")
    encode(source / "d.mjpeg", "mjpeg", "mjpeg", "yuvj420p")
    encode(source / "e.dav", "h264", "libx264", "yuv420p")
    encode(source / "f.insv", "mp4", "libx264", "yuv420p")
    encode(source / os.fsdecode(b"caf\xe9.mkv"), "matroska", "libx264", "yuv420p", picture_from_s=2)
    summary = segmentation.discover(source, tmp_path / "out", steps=2)
    assert [len(labels) for labels in frame_labels(tmp_path / "out").values()] == [20] * 7
    assert any("c.mjpg and 1 more: a bare stream" in warning for warning in summary.warnings)
    with editor(tmp_path / "out") as page:
        assert all(page.picture(video, 19).size for video in frame_labels(tmp_path / "out"))
    segmentation.export(tmp_path / "out", tmp_path / "cues", format="vtt")
    assert "\n00:00:02.000 -->" in (tmp_path / "cues/caf\\xe9.vtt").read_text()
    scores = segmentation.evaluate(tmp_path / "out", labels=tmp_path / "cues", matching="none")
    assert (scores["videos"], scores["result"]["with_background"]["mof"]) == (7, 100)
