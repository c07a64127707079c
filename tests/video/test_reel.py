"""Any frame, in any order, is the one that a run counted."""

from contextlib import closing

import numpy as np
import pytest

from segmentation.video.decode import open_video
from segmentation.video.pictures import within
from segmentation.video.reel import Reel, places_of
from tests.helpers import DATA, needs_data
from tests.video.test_video import B_FRAMES, X265, encode, number, sample

STEADY = np.arange(200) / 30
VARYING = 10 + np.cumsum(np.random.default_rng(0).choice([1, 1, 2, 3, 20], 200)) / 30
HEVC = {"codec": "libx265", **X265}


def check(path, numbers, timeline=None):
    """Jumps, runs on, steps back and skips, as a player does."""
    timeline, rng, total = timeline or sample(path)[1].timeline, np.random.default_rng(0), len(numbers)
    asked = [range(total - 1, total), range(1), range(1, 9), range(9, 100, 8), range(96, 99), range(36, 43)]
    starts, steps = rng.integers(total, size=25), rng.choice([1, 1, 5], 25)
    asked += [
        range(start, min(start + rng.integers(1, 12), total), step) for start, step in zip(starts, steps, strict=True)
    ]
    with path.open("rb") as file:
        reel = Reel(file, int(timeline.frames[-1]), timeline.seconds[-1])
        for frames in asked:
            if rng.random() < 0.5:
                glimpsed = rng.choice([frames[0], rng.integers(total)])
                near = [number(picture) for picture in reel.glimpse(*places_of([glimpsed], timeline), 64)]
                assert all(one <= numbers[glimpsed] for one in near)
            pictures = reel.pictures(places_of(frames, timeline), 64)
            assert [number(picture) for picture in pictures] == [numbers[frame] for frame in frames]
        reel.close()
    return reel


@pytest.mark.parametrize(
    ("name", "times", "options"),
    [
        *((f"h264.{suffix}", STEADY, B_FRAMES) for suffix in ("mp4", "mkv", "ts", "avi", "flv", "h264")),
        *((f"varying.{suffix}", VARYING, B_FRAMES) for suffix in ("mp4", "mkv", "ts")),
        *((f"hevc.{suffix}", STEADY, HEVC) for suffix in ("mp4", "ts", "hevc")),
        ("open-gop.h264", STEADY, {"x264-params": "bframes=3:b-adapt=0:scenecut=0:keyint=40:open-gop=1"}),
        ("bare.mjpeg", STEADY, {"codec": "mjpeg", "pix_fmt": "yuvj420p"}),
        ("varying-hevc.mp4", VARYING, HEVC),
        ("fast.mp4", np.arange(200) / 1000, {"rate": 1000, **B_FRAMES}),
        ("vp9.webm", VARYING, {"codec": "libvpx-vp9", "deadline": "realtime", "g": "30"}),
        ("mjpeg.avi", STEADY, {"codec": "mjpeg", "pix_fmt": "yuvj420p"}),
        ("mpeg4.avi", STEADY, {"codec": "mpeg4", "bf": "2"}),
        ("mpeg2.mpg", STEADY, {"codec": "mpeg2video", "bf": "2"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_frame_asked_for_is_the_frame_given(tmp_path, name, times, options):
    reel = check(encode(tmp_path / name, times, **options), range(200))
    assert reel._by_time or reel._by_count


def test_frames_are_counted_where_an_older_cache_has_no_times(tmp_path):
    timeline = sample(path := encode(tmp_path / "v.mp4", VARYING, **B_FRAMES))[1].timeline
    np.testing.assert_allclose(timeline.frame_times[:-1], VARYING - VARYING[0], atol=1e-3)
    check(path, range(200), timeline._replace(frame_times=None))


def test_a_clock_that_starts_over(tmp_path):
    (tmp_path / "v.ts").write_bytes(2 * encode(tmp_path / "part.ts", STEADY[:90], bf="0", g="20").read_bytes())
    assert check(tmp_path / "v.ts", [*range(90), *range(90)])._by_count


def test_a_bare_stream_that_begins_without_a_key_frame_is_read_from_its_start(tmp_path):
    data = encode(tmp_path / "whole.h264", STEADY, **B_FRAMES).read_bytes()
    headers = data[: data.index(b"\0\0\1\x65")]
    (tmp_path / "v.h264").write_bytes(headers + data[data.index(b"\0\0\0\1\x41", len(data) // 4) :])
    total = int(sample(tmp_path / "v.h264")[1].timeline.frames[-1])
    assert not check(tmp_path / "v.h264", range(200 - total, 200))._by_count


@needs_data
@pytest.mark.parametrize(
    "name",
    [
        "av1.mkv",
        "editlist_discard_first_keyframe.mp4",
        "opengop_hevc.mp4",
        "phone_rot180_vfr.mp4",
        "starts_at_10s_anamorphic.mp4",
        "webm_no_duration.webm",
    ],
)
def test_real_files_give_the_pictures_of_one_pass(name):
    path = DATA / "awkward/videos" / name
    timeline = sample(path)[1].timeline
    with path.open("rb") as file, open_video(file) as video:
        every = [
            video.screen.show(one.frame, *within(video.screen.size, 64)) for one in video.frames(lambda seconds: True)
        ]
    with path.open("rb") as file, closing(Reel(file, len(every), timeline.seconds[-1])) as reel:
        for frame in [len(every) - 1, 0, *np.random.default_rng(0).integers(len(every), size=6)]:
            np.testing.assert_array_equal(*reel.pictures(places_of([frame], timeline), 64), every[frame])
