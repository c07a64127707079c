"""Growth with the archive: python -m benchmarks.scale recordings SEGMENTS.csv | clips | hubs | long | taught"""

import csv
import sys
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from playwright.sync_api import sync_playwright

import segmentation
from benchmarks.measure import actionseg
from segmentation.methods.taec import assignment
from segmentation.storage import open_store
from segmentation.video import synthetic
from tests import servers
from tests.helpers import CHROMIUM, recording, write_labels


def opening(out):
    """Seconds until Chromium has drawn the report."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(**CHROMIUM).new_page()
        began = time.monotonic()
        page.goto((out / "report.html").as_uri())
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        return time.monotonic() - began


def recordings(work, segments):
    """64 features a frame, with the activities, orders and lengths of a table of real segments."""
    steps, activities = defaultdict(list), {}
    for row in csv.DictReader(Path(segments).read_text().splitlines()):
        steps[row["video"]].append((row["label"], int(row["start_frame"]), int(row["end_frame"])))
        activities[row["video"]] = row["activity"]
    rng = np.random.default_rng(0)
    looks, noise = defaultdict(lambda: rng.normal(size=64)), rng.normal(0, 2, (40_000, 64)).astype(np.float32)
    for count in (1000, 10_000):
        source, lines, frames = work / f"in-{count}", ["video,label,start_frame,end_frame"], 0
        for index, video in enumerate(islice(cycle(rng.permutation(list(steps))), count)):
            means = np.array([looks[label] for label, *_ in steps[video]], np.float32) + rng.normal(0, 0.5, 64)
            rows = np.repeat(means.astype(np.float32), [end - start for _, start, end in steps[video]], axis=0)
            rows += noise[(first := rng.integers(20_000)) : first + len(rows)]
            (source / activities[video]).mkdir(parents=True, exist_ok=True)
            np.save(source / activities[video] / f"v{index}", rows.astype(np.float16))
            lines += [f"v{index},{label},{start},{end}" for label, start, end in steps[video]]
            frames += len(rows)
        (work / "labels.csv").write_text("\n".join(lines))
        for title, options in (("ten activities", ["--group-by", "folder"]), ("as one activity", [])):
            out = work / f"out-{count}-{len(options)}"
            cost = actionseg("discover", source, out, "--steps", 12, "--engine", "ray", *options)
            stages = defaultdict(float)
            for stage, seconds in segmentation.runs(out)[0]["seconds"].items():
                stages[stage.rpartition(" ")[2]] = max(stages[stage.rpartition(" ")[2]], round(seconds, 1))
            mof = segmentation.evaluate(out, labels=work / "labels.csv")["result"]["with_background"]["mof"]
            print(f"{count} recordings, {frames:,} frames, {title}: {cost}; MoF {mof}; {dict(stages)}", flush=True)
            print(f"  report: {(out / 'report.html').stat().st_size / 1e6:.1f} MB, opens in {opening(out):.2f} s")


def clips(work, count=1000):
    """Short videos through S3, with the requests counted."""
    synthetic.render_archive(work, videos=8)
    files = [path.read_bytes() for path in sorted((work / "videos").iterdir())]
    with servers.s3_server() as (endpoint, _), servers.faulty_proxy(endpoint) as proxy:
        servers.keep_local(endpoint)
        store = open_store(f"s3://{servers.BUCKET}")
        with ThreadPoolExecutor(8) as threads:
            list(threads.map(lambda n: store.write(f"in/{n}.mp4", files[n % 8]), range(count)))
        servers.keep_local(proxy.endpoint)
        for night in ("first", "unchanged", "one added"):
            if night == "one added":
                store.write("in/new.mp4", files[0])
            proxy.requests.clear()
            cost = actionseg("discover", store.uri("in"), store.uri("out"), "--steps", 5)
            print(f"{night}: {cost}; requests {dict(proxy.requests)}", flush=True)
            print(segmentation.runs(store.uri("out"))[0]["seconds"])


def hubs(work):
    rng = np.random.default_rng(0)
    for count in (200, 10_000):
        looks = rng.normal(size=(12, 33))
        centroids = np.array([rng.permutation(looks + rng.normal(0, 1.5, looks.shape)) for _ in range(count)])
        began = time.monotonic()
        found = assignment.assign(centroids, 0)
        print(f"{count} videos: {time.monotonic() - began:.1f} s")
        if count == 200:
            began = time.monotonic()
            plain = min(assignment.cost(centroids, assignment.match_to_hub(centroids, hub)) for hub in centroids)
            ratio = assignment.cost(centroids, found) / plain
            print(f"  every hub: {time.monotonic() - began:.1f} s; ours costs {ratio:.3f} of that")


def long(work):
    """Eight rendered cycles over and over, for 18 minutes and for three hours."""
    synthetic.render_archive(work, videos=8)
    for minutes in (18, 180):
        with av.open(str(path := work / f"{minutes}.mp4"), "w") as output:
            stream, offset = None, 0
            for video in cycle(sorted((work / "videos").iterdir())):
                with av.open(str(video)) as container:
                    original = container.streams.video[0]
                    stream = stream or output.add_stream_from_template(original)
                    for packet in (packet for packet in container.demux(original) if packet.size):
                        packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, stream
                        output.mux(packet)
                    offset += original.duration
                    if offset * original.time_base >= 60 * minutes:
                        break
        cost = actionseg("discover", path, work / f"out-{minutes}")
        notes = segmentation.runs(work / f"out-{minutes}")[0]["activities"]["default"]
        print(f"{minutes} minutes: {cost}; {notes['used']}")


def taught(work):
    """`discover --labels` on 64 features and 12 steps, as the archive, its labels and one recording grow tenfold."""
    rng = np.random.default_rng(0)
    for count, labelled, cycles in ((200, 3, 1), (2000, 3, 1), (2000, 1000, 1), (1, 1, 200), (1, 1, 2000)):
        (source := work / f"in-{count}-{labelled}-{cycles}").mkdir()
        truth = {}
        for name in map(str, range(count)):
            rows, truth[name] = recording(rng, np.tile(np.arange(12), cycles), width=64, noise=2)
            np.save(source / name, rows)
        given = {name: labels[: len(labels) // min(cycles, 10)] for name, labels in islice(truth.items(), labelled)}
        cost = actionseg(
            "discover", source, out := source.with_suffix(".out"), "--labels", write_labels(work / "l.csv", given)
        )
        scores = segmentation.evaluate(out, labels=write_labels(work / "all.csv", truth), matching="none")
        print(
            f"{count} recordings of {cycles} cycles, {labelled} with labels: {cost};",
            scores["result"]["with_background"]["mof"],
        )
        print(segmentation.runs(out)[0]["seconds"], flush=True)


if __name__ == "__main__":
    servers.keep_local()
    with tempfile.TemporaryDirectory() as temporary:
        {part.__name__: part for part in (recordings, clips, hubs, long, taught)}[sys.argv[1]](
            Path(temporary), *sys.argv[2:]
        )
