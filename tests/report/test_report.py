"""What a result shows: deviations, tables, pictures and names."""

import base64
import io
import shutil

import duckdb
import numpy as np
import pytest
from PIL import Image

import segmentation
from segmentation.analysis.statistics import describe, describe_activity
from segmentation.analysis.tables import tables_of
from segmentation.archive.steps.stable_labels import label_changes
from segmentation.report.page import render
from segmentation.segments import Segments
from segmentation.storage.out.records import ActivityNotes, Changes, RunRecord
from segmentation.storage.out.results import Item, Result
from segmentation.storage.out.runs import Out
from segmentation.timeline import Timeline
from segmentation.video.seeking import Moment, stills
from segmentation.video.synthetic import write_video
from tests.helpers import frame_labels, npy, recording, table, write_archive


@pytest.mark.parametrize("seed", range(3))
def test_planted_faults_rank_first_with_their_reasons(tmp_path, seed):
    rng, source = np.random.default_rng(seed), tmp_path / "in"
    source.mkdir()
    orders = {"skipped": [0, 1, 2, 4, 5], "swapped": [0, 2, 1, 3, 4, 5], "repeated": [0, 1, 2, 3, 2, 4, 5]}
    for name in [*range(50), *orders, "slow"]:
        rows, labels = recording(rng, orders.get(name, range(6)), noise=1.0, lengths=(20, 36))
        if name == "slow":
            rows = np.insert(rows, np.argmax(labels == 4), recording(rng, [4], noise=1.0, lengths=(50, 51))[0], axis=0)
        (source / f"{name}.npy").write_bytes(npy(rows))
    (source / "alien.npy").write_bytes(npy(recording(rng, [20, 21, 22, 23, 24], noise=1.0)[0]))
    segmentation.discover(source, tmp_path / "out", feature_fps=2)
    found = table(tmp_path / "out", "tables/deviations/data.parquet")
    worst = {row["video"][:-4]: (row["kind"], row["label"]) for row in reversed(found) if row["video_rank"] <= 5}
    assert worst.pop("swapped") in [("order", "step-02"), ("order", "step-03")]
    assert worst == {
        "skipped": ("missing", "step-04"),
        "slow": ("slow", "step-05"),
        "repeated": ("repeated", "step-03"),
        "alien": ("unlike", None),
    }
    assert len({row["video"] for row in found}) <= 7


def timed(labels, seconds):
    edges = np.cumsum([0, *seconds])
    return Segments(np.array(labels), edges * 10, edges.astype(float), np.ones(len(labels)))


def test_in_a_long_recording_the_cycles_are_compared():
    cycles = [["a", "b", "c", "background"] for _ in range(30)]
    cycles[11].remove("b")
    labels = ["c", "background", *(label for cycle in cycles for label in cycle)]
    activity = describe_activity("line", {"shift": timed(labels, [5] * len(labels))}, {})
    assert activity.orders == {("a", "b", "c"): 28, ("a", "c"): 1}
    assert [(f.kind, f.label, f.start, f.end) for f in activity.deviations["shift"]] == [("missing", "b", 230, 240)]


def test_a_common_variant_is_no_deviation():
    videos = {str(n): timed(list("abc" if n % 3 else "acb"), [5, 5, 5]) for n in range(30)}
    assert not describe_activity("line", videos, {}).deviations


@pytest.mark.parametrize("seed", range(25))
def test_any_segments_make_a_report_whose_tables_add_up(seed):
    rng, labels = np.random.default_rng(seed), ["background", "a", "b", "c"][: 1 + seed % 4]
    rows = [rng.choice(labels, rng.integers(1, 10 ** (1 + seed % 3))) for _ in range(1 + seed % 7)]
    timeline = lambda count: Timeline.of_rows(count, 2.0 if seed % 2 else None)  # noqa: E731
    segments = {str(n): Segments.from_rows(r, timeline(len(r)), rng.random(len(r))) for n, r in enumerate(rows)}
    notes = ActivityNotes(**dict(label_changes([], {}, segments)))
    record = RunRecord.model_construct(activities={"x": notes}, features={}, videos=1, time="", changes=Changes())
    result = Result(record, [Item(video, "x", video) for video in segments], segments)
    tables = tables_of(result, activities := describe(result))
    assert b"Recordings that deviate" in render(result, activities)
    assert sum(tables["steps"]["occurrences"].to_pylist()) == len(tables["segments"])
    assert sum(tables["steps"]["time_share"].to_pylist()) == pytest.approx(1)


@pytest.fixture
def out(tmp_path):
    write_archive(tmp_path / "in")
    segmentation.discover(tmp_path / "in", tmp_path / "out", steps=4, feature_fps=2)
    return tmp_path / "out"


def test_the_tables_agree_with_the_segments(out):
    query = lambda text: duckdb.sql(text.replace("@", f"{out}/")).fetchall()  # noqa: E731
    stated = query(
        "select label, recordings, occurrences, median_duration, time_share from '@tables/steps/*.parquet' order by 1"
    )
    assert stated == query(
        """select label, count(distinct video), count(*), median(end_s - start_s),
        sum(end_s - start_s) / (select sum(end_s - start_s) from '@segments.parquet')
        from '@tables/segments/*.parquet' group by 1 order by 1"""
    )
    assert query("select labels, passes from '@tables/orders/*.parquet'") == [([f"step-0{n}" for n in range(1, 5)], 6)]
    assert query(
        "select next_label, occurrences, share from '@tables/transitions/*.parquet' where label = 'step-01'"
    ) == [("step-02", 6, 1)]


@pytest.mark.parametrize(("seconds", "text"), [((96.4, 180), "96.4 s to 3.0 min"), ((20, 30), "20.0 to 30.0 s")])
def test_a_range_of_durations_has_its_units(tmp_path, seconds, text):
    for index, length in enumerate(np.repeat(seconds, 5)):
        (tmp_path / f"r{index}.npy").write_bytes(
            npy(recording(np.random.default_rng(0), [0], lengths=(round(length * 5), round(length * 5) + 1))[0])
        )
    segmentation.discover(tmp_path, tmp_path / "out", steps=1, feature_fps=5, feature_layout="frames-by-dims")
    assert f"Mostly {text}<" in (tmp_path / "out/report.html").read_text()


def test_pictures_show_their_step_and_go_with_their_video(rendered, tmp_path):
    source, out = shutil.copytree(rendered / "videos", tmp_path / "in"), tmp_path / "out"
    night = lambda **options: segmentation.discover(source, out, steps=5, allow_shrink=True, **options)  # noqa: E731

    def stored():
        return [picture for run in segmentation.runs(out) for picture in Out(out).load(run["run"]).thumbnails]

    night()
    labels, pictures = frame_labels(out), stored()
    assert len({(picture.video, labels[picture.video][picture.frame]) for picture in pictures}) == 20
    page = (out / "report.html").read_bytes()
    assert all(base64.b64encode(picture.jpeg) in page for picture in pictures)
    assert Image.open(io.BytesIO(pictures[0].jpeg)).size == (240, 180)
    first = segmentation.runs(out)[0]["run"]
    segmentation.name(out, {"step-01": "fetch"})
    segmentation.name(out, {"step-02": "fit"})

    (source / "unit-01.mp4").unlink()
    night()
    segmentation.runs(out, restore=first)
    everything = b"".join(path.read_bytes() for path in out.rglob("*.html"))
    gone = [picture.jpeg for picture in pictures if picture.video == "unit-01.mp4"]
    assert not any(base64.b64encode(jpeg) in everything for jpeg in gone)
    kept = [row["jpeg"] for path in out.rglob("pictures.parquet") for row in table(path.parent, path.name)]
    assert kept and not set(kept) & set(gone)

    assert night(pictures=False).status == "published"
    assert not stored() and b"image/jpeg" not in (out / "report.html").read_bytes()


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.ts", "v.avi"])
def test_after_any_seek_comes_the_frame_asked_for(tmp_path, name):
    """A frame's halves carry its number's two digits in base 20."""
    digits = np.array([divmod(index, 20) for index in range(400)], np.uint8) * 12
    write_video(tmp_path / name, np.repeat(digits, 32, 1)[:, None, :, None] * np.ones((48, 1, 3), np.uint8), fps=10)

    def number(picture):
        return round(picture[:, 4:28].mean() / 12) * 20 + round(picture[:, 36:60].mean() / 12)

    asked = sorted(
        [0, 249, 250, 251, 399, *np.random.default_rng(0).choice(np.arange(1, 240), 5, replace=False).tolist()]
    )
    with (tmp_path / name).open("rb") as file:
        *found, past = stills(file, [Moment(index / 10, index / 10) for index in [*asked, 450]], 40)
        assert [number(picture) for _, picture in found] == asked and past is None


def test_a_still_from_after_a_clock_reset(tmp_path):
    for name, grey in (("a.ts", 50), ("b.ts", 200)):
        write_video(tmp_path / name, np.full((100, 48, 64, 3), grey, np.uint8), fps=10)
    joined = io.BytesIO((tmp_path / "a.ts").read_bytes() + (tmp_path / "b.ts").read_bytes())
    found = stills(joined, [Moment(5, 6), Moment(15, 16)], 20)
    assert [picture.mean() for _, picture in found] == pytest.approx([50, 200], abs=3)
