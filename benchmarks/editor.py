"""The editor, timed in a browser: python -m benchmarks.editor WORK [--hour VIDEO] [--data DATA] [--browser firefox]

With `--hour`, it seeks in that video, on disk and on S3, beside FFmpeg's command. With `--data`, it corrects each of
those labelled sets. Otherwise it makes a recording of 5,000 segments and an archive of 10,000 recordings.
What it has discovered stays in WORK, for the next time.
"""

import argparse
import json
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import boto3
import numpy as np
from playwright.sync_api import expect

import segmentation
from benchmarks.accuracy import find_sets
from segmentation.storage import open_store
from tests import servers
from tests.browsers import launched, opened
from tests.editor.client import command
from tests.helpers import npy, recording, write_archive, write_labels

expect.set_options(timeout=300_000)
# Each resolves to milliseconds, as the page sees them. They use the page's own modules.
SEEK = """async (share) => {
  const { bench } = await import("./page/edit/bench.js");
  const { player } = bench, frame = Math.floor(share * player.recording.clock.frames), began = performance.now();
  player.seek(frame);
  const drawn = (condition) => new Promise((done) =>
    new MutationObserver(() => condition() && done(performance.now() - began)).observe(player.canvas, { attributes: true }));
  return Promise.all([drawn(() => true), drawn(() => player.canvas.dataset.frame === String(frame))]);
}"""
PLAY = """async (speed) => {
  const { bench: { player } } = await import("./page/edit/bench.js"), { clock } = player.recording;
  Object.assign(player, { speed }).play();
  await new Promise((done) => setTimeout(done, 1500));
  const from = clock.secondsAt(player.frame);
  await new Promise((done) => setTimeout(done, 5000));
  player.pause();
  return (clock.secondsAt(player.frame) - from) / 5;
}"""
EDIT = """async (share) => {
  const [{ bench }, { app }, { sync }] = await Promise.all(["edit/bench", "core/app", "core/sync"].map((name) => import(`./page/${name}.js`)));
  const until = async (condition) => { while (!condition()) await new Promise(requestAnimationFrame); };
  bench.player.seek(Math.floor(share * app.recording.clock.frames));
  const other = app.steps.find((step) => step !== bench.segment.step), began = performance.now();
  (await import("./page/edit/gestures.js")).relabel(other);
  await until(() => !app.recording.pending.length);
  const saved = performance.now() - began;
  const { stamp } = app.recording.saved, isLearned = () => !sync.unsaved && !app.state.recording.learning && app.state.recording.stamp === app.recording.saved.stamp;
  await until(() => app.recording.saved.stamp !== stamp || isLearned());
  const redrawn = performance.now() - began;
  await until(isLearned);
  if (app.state.recording.fault) throw new Error(app.state.recording.fault);
  return [saved, redrawn];
}"""
FRAMES = """async (step) => {
  const act = {
    zoom: (n) => timeline.dispatchEvent(new WheelEvent("wheel", { deltaY: n % 60 < 30 ? -40 : 40, clientX: 600 })),
    scroll: () => (document.querySelector("#recordings .scroll").scrollTop += 3000),
  }[step], gaps = [];
  for (let n = 0, last = await new Promise(requestAnimationFrame); n < 120; n += 1) {
    act(n);
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  return gaps;
}"""


def spread(milliseconds):
    return f"median {np.median(milliseconds):,.0f} ms, worst {max(milliseconds):,.0f} ms"


def discovered(source, out, **options):
    if not open_store(out).find("segments.parquet"):
        segmentation.discover(source, out, quiet=True, **options)
    return out


@contextmanager
def editing(browser, name, out, scratch=None):
    """With a `scratch` folder, a copy of OUT is edited there."""
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)
        out = shutil.copytree(out, scratch)
    began = time.monotonic()
    with command(out) as server, opened(browser, server.url) as page:
        expect(page.locator("#current")).not_to_be_empty()
        print(f"{name}: open {time.monotonic() - began:.1f} s after the command", flush=True)
        page.wait_for_timeout(10_000)  # a look at it, while the learner loads
        yield page


def edits(page):
    saved, redrawn = zip(*(page.evaluate(EDIT, share) for share in np.random.default_rng(0).random(8)), strict=True)
    print(f"  saved: {spread(saved)}; redrawn: {spread(redrawn)}", flush=True)


def seeks(page):
    times = []
    for share in np.random.default_rng(0).random(30):
        times.append(page.evaluate(SEEK, share))
        page.wait_for_timeout(300)
    near, times = zip(*times, strict=True)
    print(f"  seek, a picture near it: {spread(near)}")
    print(
        f"  seek, the frame: {spread(times)}; {sum(one < 1000 for one in times)} of {len(times)} under 1 s", flush=True
    )
    print("  plays at", ", ".join(f"{page.evaluate(PLAY, speed):.1f} of {speed}x" for speed in (1, 2, 8)), flush=True)


def ffmpeg_seeks(video):
    times = []
    for seconds in np.random.default_rng(0).random(30) * 3600:
        began = time.monotonic()
        subprocess.run(
            [*f"ffmpeg -v error -ss {seconds} -i".split(), video, *"-vframes 1 -f null -".split()], check=True
        )
        times.append(1000 * (time.monotonic() - began))
    print(f"ffmpeg -ss, on disk: {spread(times)}")


def hour(browser, video, work):
    out = discovered(video, work / video.stem, steps=3, pictures=False)
    with editing(browser, "on disk", out, work / "scratch") as page:
        seeks(page)
        edits(page)
    ffmpeg_seeks(video)
    with servers.s3_server() as (endpoint, _):
        os.environ["AWS_ENDPOINT_URL"] = endpoint
        boto3.client("s3").upload_file(video, servers.BUCKET, f"in/{video.name}")
        with editing(browser, "on S3", moved(out, f"s3://{servers.BUCKET}/in", work / "scratch")) as page:
            seeks(page)


def moved(out, folder, scratch):
    """A copy of the result that takes its video from that folder, so that the hour is decoded only once."""
    shutil.rmtree(scratch, ignore_errors=True)
    for path in shutil.copytree(out, scratch).glob("runs/*/run.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"folder": folder}))
    return scratch


def large(browser, work):
    rows, labels = recording(np.random.default_rng(0), [*range(5)] * 1000, lengths=(6, 18))
    if not (work / "shift").exists():
        open_store(work / "shift").write("shift.npy", npy(rows))
        write_archive(work / "many", count=10_000)
    given = write_labels(work / "labels.csv", {"shift.npy": labels[:300]})
    out = discovered(work / "shift", work / "shift-out", labels=given, feature_fps=2)
    with editing(browser, "5,000 segments", out, work / "scratch") as page:
        print(f"  zooming, a frame: {spread(page.evaluate(FRAMES, 'zoom'))}")
        edits(page)
    with editing(
        browser, "10,000 recordings", discovered(work / "many", work / "many-out", steps=4), work / "scratch"
    ) as page:
        print(f"  scrolling, a frame: {spread(page.evaluate(FRAMES, 'scroll'))}")
        edits(page)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("--hour", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--browser", default="chromium")
    given = parser.parse_args()
    servers.keep_local()
    with launched(given.browser) as browser:
        if given.hour:
            hour(browser, given.hour, given.work)
        elif given.data:
            for name, sources, _ in find_sets(given.data):
                with editing(browser, name, discovered(sources[0], given.work / name), given.work / "scratch") as page:
                    edits(page)
        else:
            large(browser, given.work)


if __name__ == "__main__":
    main()
