"""Decoding, on encoded video."""

import json
import os
import signal
import subprocess
import sysconfig
import time
from fractions import Fraction
from functools import partial

import av
import numpy as np
import pytest

from segmentation.errors import BadRecording, PassingFault, WorkerLost
from segmentation.features.motion import normal_flow
from segmentation.video.decode import Clock, open_video
from segmentation.video.isolation import heartbeat, isolated
from segmentation.video.sampling import Pairs, Sampling, sample_video
from tests.helpers import DATA, ROOT, needs_data


def numbered(index, size=(96, 64)):
    """A picture whose eight stripes spell its index, and whose lower left corner is white."""
    picture = np.zeros((size[1], size[0], 3), np.uint8)
    picture[: size[1] // 2] = 255 * (index >> (np.arange(size[0]) * 8 // size[0]) & 1)[:, None]
    picture[size[1] // 2 :, : size[0] // 2] = 255
    return picture


def number(picture):
    return int((picture[8, 4::8, 0] > 128) @ (1 << np.arange(8)))


def encode(path, times, codec="libx264", pix_fmt="yuv420p", size=(96, 64), rate=30, rotation=(), **options):
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, options=options)
        stream.width, stream.height, stream.pix_fmt = *size, pix_fmt
        unit = Fraction(1, rate if path.suffix in (".avi", ".mpg") else 3000)
        stream.codec_context.time_base = unit
        if rotation:
            stream.set_display_rotation(*rotation)
        for index, seconds in enumerate(times):
            frame = av.VideoFrame.from_ndarray(numbered(index, size), "rgb24")
            frame.pts, frame.time_base = round(seconds / unit), unit
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def sample(path, fps=2):
    with path.open("rb") as file:
        *batches, ending = sample_video(file, Sampling(fps, 64, 48, batch=5))
    return Pairs(*map(np.concatenate, zip(*batches, strict=True))), ending


def plain_count(path):
    with av.open(str(path)) as container:
        return sum(1 for _ in container.decode(video=0))


B_FRAMES = {"x264-params": "bframes=3:b-adapt=0:scenecut=0:keyint=40"}
X265 = {"x265-params": "log-level=none:keyint=40"}


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("b-frames.mp4", B_FRAMES),
        ("b-frames.mkv", B_FRAMES),
        ("b-frames.ts", B_FRAMES),
        ("b-frames.avi", B_FRAMES),
        ("interlaced.ts", {"flags": "+ildct+ilme"}),
        ("hevc10.mp4", {"codec": "libx265", "pix_fmt": "yuv420p10le", **X265}),
        ("odd.webm", {"codec": "libvpx-vp9", "size": (97, 65), "deadline": "realtime"}),
        ("mjpeg.avi", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}),
        ("mpeg2.mpg", {"codec": "mpeg2video", "bf": "2"}),
    ],
)
def test_each_sample_is_the_frame_at_its_time(tmp_path, name, options):
    pairs, ending = sample(encode(tmp_path / name, np.arange(200) / 30, **options))
    assert list(map(number, pairs.pictures)) == list(range(0, 200, 15))
    assert list(map(number, pairs.partners)) == list(range(1, 200, 15))
    np.testing.assert_allclose(ending.timeline.seconds, ending.timeline.frames / 30, atol=0.002)
    assert (ending.timeline.frames[-1], ending.damaged) == (200, 0)


@pytest.mark.parametrize("seed", range(4))
def test_skipping_pictures_loses_no_frame_at_a_variable_rate(tmp_path, seed):
    times = 10 + np.cumsum(np.random.default_rng(seed).choice([1, 1, 2, 3, 20], 200)) / 30
    with encode(tmp_path / "v.mp4", times, **B_FRAMES).open("rb") as file, open_video(file) as video:
        shown = list(video.frames(lambda seconds: False))
    np.testing.assert_allclose([one.seconds for one in shown], times - times[0], atol=0.002)
    assert sum(one.frame is None for one in shown) > 50


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_pictures_are_turned_as_a_player_turns_them(tmp_path, degrees, mirrored):
    picture = sample(encode(tmp_path / "v.mp4", [0, 0.1], rotation=(degrees, mirrored)))[0].pictures[0, :, :, 0]
    corners = (picture[[5, -5]][:, [5, -5]] > 128).astype(int)
    assert corners.tolist() == np.rot90([[0, 0], [1, 0]], degrees // 90)[:, :: -1 if mirrored else 1].tolist()


def test_a_size_change_and_clock_reset_in_mid_stream(tmp_path):
    parts = [
        encode(tmp_path / "p.ts", np.arange(90) / 30, size=s, **B_FRAMES).read_bytes() for s in ((96, 64), (160, 96))
    ]
    (tmp_path / "v.ts").write_bytes(b"".join(parts))
    pairs, ending = sample(tmp_path / "v.ts")
    assert ending.timeline.frames[-1] == plain_count(tmp_path / "v.ts")
    assert ending.timeline.seconds[-1] == pytest.approx(6, abs=0.1)
    assert number(pairs.pictures[-1]) in range(74, 78)


def test_a_stream_cut_before_a_keyframe_counts_the_frames_that_decode(tmp_path):
    data = encode(tmp_path / "v.ts", np.arange(200) / 30, **B_FRAMES).read_bytes()
    (tmp_path / "v.ts").write_bytes(data[len(data) // 188 // 4 * 188 :])
    with (tmp_path / "v.ts").open("rb") as file, open_video(file) as video:
        every = [one.frame for one in video.frames(lambda seconds: True)]
    assert sample(tmp_path / "v.ts")[1].timeline.frames[-1] == len(every) == 120


def test_damage_is_counted_and_the_rest_decodes(tmp_path):
    data = bytearray(encode(tmp_path / "v.mp4", np.arange(200) / 30, **B_FRAMES).read_bytes())
    with av.open(str(tmp_path / "v.mp4")) as container:
        packet = list(container.demux(video=0))[101]
    data[packet.pos : packet.pos + packet.size] = b"\xff" * packet.size
    (tmp_path / "v.mp4").write_bytes(data)
    ending = sample(tmp_path / "v.mp4")[1]
    assert ending.damaged >= 1
    assert ending.timeline.seconds[-1] == pytest.approx(200 / 30, abs=0.01)


@pytest.mark.parametrize(
    "text", ["ffconcat version 1.0\nfile real.mp4\n", "#EXTM3U\n#EXTINF:1,\nreal.mp4\n#EXT-X-ENDLIST\n"]
)
def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch, text):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "real.mp4", [0, 1])
    (tmp_path / "list.mp4").write_text(text)
    with pytest.raises(BadRecording, match="playlist"):
        sample(tmp_path / "list.mp4")


def test_limits_are_named(tmp_path):
    with pytest.raises(BadRecording, match="limit of 8192 pixels"):
        sample(encode(tmp_path / "wide.mp4", [0], size=(8208, 16)))
    with pytest.raises(BadRecording, match="limit of 24 hours"):
        sample(encode(tmp_path / "long.mkv", np.arange(32) * 3000))


@pytest.mark.parametrize("seed", range(10))
def test_any_timestamps_give_increasing_times(seed):
    rng, clock = np.random.default_rng(seed), Clock(0.04)
    raw = np.cumsum(rng.choice([0.04, 0.04, 0, -0.04, -500, 1e5], 100))
    times = [clock.tick(None if rng.random() < 0.1 else stamp) for stamp in raw]
    assert times[0] == 0 and (np.diff(times) > 0).all() and times[-1] < 4000


@needs_data
def test_real_awkward_files():
    for truth in json.loads((DATA / "awkward/truth.json").read_text()):
        path = DATA / "awkward/videos" / truth["file"]
        if not truth["video_streams"]:
            with pytest.raises(BadRecording, match="no video stream"):
                sample(path)
            continue
        stream, timeline = max(truth["video_streams"], key=lambda s: s["decoded_frames"]), sample(path)[1].timeline
        assert timeline.frames[-1] == stream["decoded_frames"], path
        assert 0 < timeline.seconds[-1] - (stream["last_s"] - stream["first_s"]) < 0.11, path


@pytest.mark.parametrize(("shift", "axis", "direction"), [(1, 1, 0), (-1, 1, 1), (1, 0, 2), (-1, 0, 3)])
def test_motion_tells_its_direction(shift, axis, direction):
    wave = 128 + 100 * np.sin(np.indices((48, 64))[axis] * np.pi / 8)
    before, after = (np.repeat(w[None, :, :, None], 3, 3).astype(np.uint8) for w in (wave, np.roll(wave, shift, axis)))
    flow = normal_flow(Pairs(before, after, np.array([0.04]))).reshape(4, 16).mean(1)
    assert flow[direction] > 4 * np.delete(flow, direction).max()


def misbehave(how):
    yield "first"
    while how == "spin":
        pass
    for _ in range(4 * (how == "slow")):
        time.sleep(0.3)
        heartbeat()
    if isinstance(how, int):
        os.kill(os.getpid(), how)


@pytest.mark.parametrize(
    ("how", "error", "message"),
    [
        ("spin", PassingFault, "hung"),
        (signal.SIGSTOP, PassingFault, "hung"),
        (signal.SIGSEGV, PassingFault, "crashed"),
        (signal.SIGKILL, WorkerLost, "status -9"),
    ],
)
def test_a_decoder_that_hangs_or_dies_is_replaced(how, error, message):
    with pytest.raises(error, match=message):
        list(isolated(partial(misbehave, how), patience_s=0.8))
    assert list(isolated(partial(misbehave, "slow" if how == "spin" else None), patience_s=0.8)) == ["first"]


CONDA_PYTHON = ROOT / ".tools/bin/python3.11"


@pytest.mark.skipif(not CONDA_PYTHON.exists(), reason=".ci/run installs conda's Python")
def test_condas_python_decodes(rendered, tmp_path):
    """Ray's images have it. It borrows this environment's packages."""
    command = [CONDA_PYTHON, "-m", "segmentation", "extract", rendered / "videos/unit-01.mp4", tmp_path]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": f"{ROOT}:{sysconfig.get_path('purelib')}"}, check=True)
    assert np.load(tmp_path / "unit-01.mp4.npy").shape[1] == 1088
