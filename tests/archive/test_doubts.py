"""What discovery says of its own answer, and how it samples videos."""

import numpy as np
import pytest

import segmentation
from segmentation.storage import read_file
from segmentation.video.synthetic import write_video
from tests.helpers import accuracy, summary_of, table, write_archive


def test_trust_reaches_the_summary_and_the_report(tmp_path):
    write_archive(tmp_path / "in")
    summary = segmentation.discover(tmp_path / "in", tmp_path / "out", steps=4)
    assert summary.trust["default"] > 0.9 and summary_of(tmp_path / "out")["trust"] == summary.trust
    assert f"Trust: <b>{summary.trust['default']:.0%}" in (tmp_path / "out/report.html").read_text()
    assert not summary.warnings and not (tmp_path / "out/tables/procedures.csv").exists()


@pytest.mark.parametrize("sizes", [(7, 5), (6, 5, 4)])
def test_several_procedures_get_a_manifest_that_parts_them(place, sizes):
    truths = [
        write_archive(f"{place}/in", size, first=10 * index, order=range(5 * index, 5 * index + 5))
        for index, size in enumerate(sizes)
    ]
    (warning,) = segmentation.discover(f"{place}/in", f"{place}/out").warnings
    manifest = f"{place}/out/tables/procedures.csv"
    assert "several procedures" in warning and manifest in warning and read_file(manifest)

    assert not segmentation.discover(manifest, f"{place}/parted").warnings
    activities = {row["video"]: row["activity"] for row in table(f"{place}/parted")}
    for number, truth in enumerate(truths, 1):
        own = {f"{place}/in/{video}": labels for video, labels in truth.items()}
        assert {activities[video] for video in own} == {f"procedure-{number}"}
        assert accuracy(f"{place}/parted", own) > 95


def test_short_videos_are_sampled_more_often_and_an_out_keeps_its_rate(tmp_path):
    def night(names, seconds, **options):
        for name in names:
            noise = np.random.default_rng(ord(name)).integers(256, size=(seconds * 10, 24, 32, 3), dtype=np.uint8)
            write_video(tmp_path / f"in/{name}.mp4", iter(noise), fps=10)
        segmentation.discover(tmp_path / "in", tmp_path / "out", steps=2, pictures=False, **options)
        return segmentation.runs(tmp_path / "out")[0]["features"]["sampling"]["fps"]

    assert night("a", 10) == 8
    assert night("bc", 20) == night("", 0) == 8
    assert night("", 0, feature_fps=1) == 1
    assert night("", 0, feature_fps="auto") == 4
