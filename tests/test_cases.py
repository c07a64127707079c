"""The small inputs that stand for what users of similar tools have brought."""

import re
import shutil

import pytest

import segmentation
from segmentation import ActionsegError
from tests.helpers import DATA, needs_data, table

pytestmark = needs_data
CASES = DATA.parent / "cases"
AT_10 = {"label_fps": 10}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    segmentation.discover(CASES / "base/features", out := tmp_path_factory.mktemp("base"), steps=3, feature_fps=10)
    return out


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        *((name, {}) for name in """
        boris-time-offset/events.csv boris-modifiers/events.csv cholec-phase/a.txt inclusive-frames-csv/labels.csv
        per-video-csv/a.csv assembly-coarse-shared-edges/a.txt cholec-phase-name/ann deepethogram-onehot/a_labels.csv
        smpte-timecode/l.csv elan-tab-export/a.txt via-csv/via.csv boris-tabular/events.csv boris-two-media/events.csv
        ls-seconds-template/export.json coin-json/COIN.json""".split()),
        ("frames-at-other-rate/labels.csv", {"label_fps": 5}),
        ("mapping-letter-case/a.txt", {"mapping": CASES / "mapping-letter-case/mapping.txt"}),
        ("epic-csv/epic.csv", {"label_column": "verb"}),
        ("mstcn12-stride16/a.txt", {"label_fps": 160}),
        ("ls-phantom-region/export.json", AT_10),
        ("ls-other-data-key/export.json", AT_10),
        ("ls-two-timelines/export.json", AT_10 | {"tier": "steps"}),
        ("boris-two-coders/events.csv", {"tier": "obs1_coder2"}),
    ],
)  # fmt: skip
def test_labels_that_are_read(base, labels, options):
    assert segmentation.evaluate(base, labels=CASES / labels, **options)["result"]["with_background"]["mof"] == 100


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("labels-run-past-end/labels.csv", "count 30 frames a second.*--label-fps"),
        ("epic-csv/epic.csv", "--label-column: .*narration, verb"),
        ("boris-project/study.boris", "a BORIS project.*export"),
        ("cvat-xml/a.xml", "CVAT.*export"),
        ("boris-two-coders/events.csv", "--tier: obs1, obs1_coder2"),
    ],
)
def test_labels_that_are_refused(base, labels, message):
    with pytest.raises(ActionsegError, match=message):
        segmentation.evaluate(base, labels=CASES / labels)


@pytest.mark.parametrize(
    "case",
    """header-with-spaces pandas-numbered-header sleap-missing-frames lerobot-v3-episodes video-features-i3d-folder
    feature-csv-quoted deeplabcut-csv sleap-csv pose-occluded-cells npz-features h5-features mat-features""".split(),
)
def test_feature_files(tmp_path, case):
    summary = segmentation.discover(CASES / case / "src", tmp_path, steps=3, feature_fps=10)
    assert summary.videos == 3 and [row["end_frame"] for row in table(tmp_path)[:3]] == [30, 70, 100]
    assert any("filled" in warning for warning in summary.warnings) == ("sleap" in case or "occluded" in case)
    if (labels := CASES / case / "labels").exists():
        assert segmentation.evaluate(tmp_path, labels=labels)["videos"] == 3


@pytest.mark.parametrize(("case", "label"), [("encoding-cp1250", "řezání"), ("encoding-gbk", "拿杯子")])
def test_encodings(base, tmp_path, case, label):
    out = shutil.copytree(base, tmp_path / "out")
    assert (
        label
        in segmentation.discover(CASES / "base/features", out, labels=CASES / case / "labels.csv").steps["default"]
    )


def test_sources(tmp_path):
    with pytest.raises(ActionsegError, match=r"day2/a\.mp4 is not among the videos"):
        segmentation.discover(
            CASES / "labels-other-folder/src", tmp_path / "a", labels=CASES / "labels-other-folder/labels.csv"
        )
    assert list(segmentation.discover(CASES / "manifest-nbsp/manifest.csv", tmp_path / "b", steps=3).steps) == [
        "make tea"
    ]
    assert segmentation.discover(CASES / "camcorder-extension/src", tmp_path / "c", steps=3, pictures=False).videos == 3
    segmentation.discover(CASES / "video-starts-after-audio/src", tmp_path / "d", steps=3, pictures=False)
    segmentation.export(tmp_path / "d", tmp_path / "cues", format="vtt")
    starts = re.findall(r"00:00:(\S+) -->", (tmp_path / "cues/a.vtt").read_text())
    assert list(map(float, starts)) == pytest.approx([2.1, 5.1, 10.1], abs=0.4)
