"""Inputs of many sizes from one labelled set of videos, with FFmpeg's command: python -m benchmarks.inputs SET DEST"""

import shutil
import subprocess
import sys
from itertools import cycle, islice
from pathlib import Path

import numpy as np

H264 = ["-c:v", "libx264", "-preset", "superfast", "-crf", "25"]
HEVC = ["-c:v", "libx265", "-preset", "ultrafast", "-x265-params", "log-level=none"]


def ffmpeg(destination, *arguments):
    destination.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments), "-an", destination], check=True)
    return destination


def copies(originals, count):
    for index, path in enumerate(islice(cycle(originals), count - len(originals))):
        shutil.copy(path, path.with_stem(f"copy-{index}"))


def main(source, root):
    videos = sorted((source / "videos").iterdir())
    ffmpeg(root / "one clip/a.mp4", "-ss", 8, "-t", 20, "-i", videos[0], *H264)
    for video in videos[3::2]:
        ffmpeg(root / "two recordings" / video.name, "-i", video, "-c", "copy")
    # Four times as fast, so that even a short clip holds several steps.
    quick = "setpts=PTS/4,fps=30,scale={}:flags=fast_bilinear"
    clips = [
        ffmpeg(root / "300 clips" / v.name, "-i", v, "-t", 10, "-vf", quick.format("640:360"), *H264) for v in videos
    ]
    copies(clips, 300)
    wide = "scale=1280:720:flags=fast_bilinear"
    copies([ffmpeg(root / "30 min of 720p" / v.name, "-i", v, "-vf", wide, *H264) for v in videos], 13)
    for name, size, seconds, codec, count in [
        ("6 min of 1080p", "1920:1080", 30, H264, 12),
        ("6 min of 1080p HEVC", "1920:1080", 30, HEVC, 12),
        ("2 min of 4K", "3840:2160", 15, H264, 8),
    ]:
        copies(
            [ffmpeg(root / name / "a.mp4", "-i", videos[0], "-t", seconds, "-vf", quick.format(size), *codec)], count
        )
    (listing := root / "hour.txt").write_text("".join(f"file '{video.resolve()}'\n" for video in videos * 5))
    ffmpeg(root / "one hour/shift.mp4", "-f", "concat", "-safe", 0, "-i", listing, "-t", 3600, "-c", "copy")

    rng = np.random.default_rng(0)
    (folder := root / "2048-d features").mkdir(exist_ok=True)
    looks = rng.normal(size=(10, 2048)).astype(np.float32)
    for index in range(100):
        rows = np.repeat(looks, rng.integers(100, 300, 10), axis=0)
        np.save(folder / f"{index}.npy", rows + 4 * rng.standard_normal(rows.shape, np.float32))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
