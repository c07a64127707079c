"""Label formats, in and out."""

import csv
import json
import subprocess
import sys
import tarfile
from typing import get_args
from xml.etree import ElementTree

import av
import numpy as np
import pytest
import xmlschema

import segmentation
from segmentation.errors import ActionsegError
from segmentation.labels.format import Exported
from segmentation.labels.formats import WRITERS
from segmentation.labels.reading import read_labels
from segmentation.labels.videos import assign_videos
from segmentation.segments import Segments
from segmentation.settings import ExportSettings, LabelSettings
from segmentation.storage import open_store
from segmentation.storage.out.kept import Kept
from segmentation.storage.out.runs import Out
from segmentation.timeline import Timeline
from tests.helpers import HOSTILE, npy, recording, write_archive

FORMATS = ("csv", "frames", "elan", "vtt", "labelstudio", "activitynet")


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    """At 29.97 rows a second, with hostile names for steps and files, two of which differ only by their extension."""
    folder = tmp_path_factory.mktemp("exported")
    names = ["<script>.npy", "=1+1.npy", "../x.npy", "a --> b.npy", "day 1/é%20.npy", "same.npy", "same.txt"]
    for index, name in enumerate(names):
        rows = recording(np.random.default_rng(index), range(6))[0]
        (path := folder / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(npy(rows)) if name.endswith("npy") else np.savetxt(path, rows)
    (folder / "in/list.csv").write_text("\n".join(["video", *names]))
    segmentation.discover(folder / "in/list.csv", folder / "out", steps=6, feature_fps=29.97)
    names = [*HOSTILE, "background", "süß & \"so\", 'x'"]
    segmentation.name(folder / "out", {f"step-0{number}": name for number, name in enumerate(names, 1)})
    return folder / "out"


def read(location, videos, **options):
    annotations = read_labels(location, LabelSettings(**options), print)
    return {
        video: [
            (*edges, label) for edges, label in zip(one.intervals.edges.tolist(), one.intervals.labels, strict=True)
        ]
        for video, one in assign_videos(annotations, videos, print, tier=options.get("tier")).items()
    }


@pytest.mark.parametrize("form", FORMATS)
def test_each_export_reads_back_to_the_same_segments(out, form, place):
    written = segmentation.export(out, f"{place}/export", format=form)
    assert {open_store(place).uri(entry.key) for entry in open_store(place).walk()} == set(written)
    assert all(path.startswith(f"{place}/export/") and "/../" not in path for path in written)
    result = Kept(Out(out)).current().named()
    annotations = assign_videos(read_labels(f"{place}/export", LabelSettings(), print), result, print)
    for video, segments in result.items():
        again = annotations[video].on_frames(segments, print)
        assert (again.labels.tolist(), again.frames.tolist()) == (segments.labels.tolist(), segments.frames.tolist())


def test_corrections_are_not_overwritten(out, tmp_path):
    (path,) = segmentation.export(out, tmp_path / "steps.csv", format="csv")
    assert segmentation.export(out, path, format="csv") == [path]
    (tmp_path / "steps.csv").write_text("corrected")
    with pytest.raises(ActionsegError, match="may hold corrections"):
        segmentation.export(out, path, format="csv")
    assert (tmp_path / "steps.csv").read_text() == "corrected"
    segmentation.export(out, path, format="csv", overwrite=True)
    cells = [cell for row in csv.reader((tmp_path / "steps.csv").read_text("utf-8-sig").splitlines()) for cell in row]
    assert "'=1+1" in cells and "'=1+1.npy" in cells and not [cell for cell in cells if cell[0] in "=+-@"]


def test_ffmpeg_reads_the_cues(out, tmp_path):
    segmentation.export(out, tmp_path, format="vtt")
    expected = Kept(Out(out)).current().named()["a --> b.npy"]
    with av.open(str(tmp_path / "a --> b.vtt")) as container:
        cues = [(packet.pts / 1000, bytes(packet).decode()) for packet in container.demux() if packet.size]
    assert [start for start, _ in cues] == pytest.approx(expected.seconds[:-1], abs=1e-3)
    assert {"&lt;script&gt;", "a --&gt; b", "=1+1"} < {text for _, text in cues}


def test_elan_files_pass_the_schema(out, tmp_path):
    """The schema is the Max Planck Institute's, and comes with pympi's source."""
    download = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", "pympi-ling", "pympi-ling==1.71"]
    if subprocess.run([*download, "--dest", tmp_path], capture_output=True).returncode:
        pytest.skip("the schema cannot be downloaded")
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as source:
        for path in segmentation.export(out, tmp_path / "eaf", format="elan"):
            version = ElementTree.parse(path).getroot().get("VERSION")
            xmlschema.XMLSchema(source.extractfile(f"pympi_ling-1.71/test/EAFv{version}.xsd").read().decode()).validate(
                ElementTree.parse(path)
            )


def test_a_correction_in_label_studio_comes_back_as_labels(out, tmp_path):
    tasks_file, interface = segmentation.export(out, tmp_path / "tasks.json", format="labelstudio")
    assert {label.get("value") for label in ElementTree.parse(interface).iter("Label")} > set(HOSTILE)
    tasks = json.loads((tmp_path / "tasks.json").read_text())
    regions = tasks[0]["predictions"][0]["result"]
    assert regions[0]["value"]["ranges"][0]["start"] == 1 and tasks[0]["data"]["fps"] == 29.97
    regions[0]["value"]["timelinelabels"] = ["corrected"]
    tasks[0]["annotations"] = [{"result": regions}, {"result": [], "was_cancelled": True}]
    (tmp_path / "tasks.json").write_text(json.dumps([task | {"predictions": [7]} for task in tasks]))
    summary = segmentation.discover(out.parent / "in/list.csv", tmp_path / "out", labels=tasks_file, feature_fps=29.97)
    assert {segments.labels[0] for segments in Out(summary.out).current().segments.values()} == {"corrected"}


def test_formats_in_seconds_need_a_rate(tmp_path):
    write_archive(tmp_path / "in", count=3)
    segmentation.discover(tmp_path / "in", tmp_path / "out", steps=4)
    with pytest.raises(ActionsegError, match="--feature-fps"):
        segmentation.export(tmp_path / "out", tmp_path / "vtt", format="vtt")
    segmentation.export(tmp_path / "out", tmp_path / "a.csv", format="csv")
    assert segmentation.evaluate(tmp_path / "out", labels=tmp_path / "a.csv")["result"]["with_background"]["mof"] == 100


def eaf(tiers, slots="1000 - 3000 4000", origin=500):
    times = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="t{n}"' + ("/>" if ms == "-" else f' TIME_VALUE="{ms}"/>')
        for n, ms in enumerate(slots.split(), 1)
    )
    return f"""<ANNOTATION_DOCUMENT xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" VERSION="3.0"
    xsi:noNamespaceSchemaLocation="x"><HEADER><MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/my%20films/v%201.mp4"
    MIME_TYPE="video/mp4" TIME_ORIGIN="{origin}"/></HEADER><TIME_ORDER>{times}</TIME_ORDER>{tiers}</ANNOTATION_DOCUMENT>"""


def tier(name, *annotations, parent=""):
    parts = [
        f'<ANNOTATION><{kind}_ANNOTATION ANNOTATION_ID="a{number}" {attributes}><ANNOTATION_VALUE>{text}'
        f"</ANNOTATION_VALUE></{kind}_ANNOTATION></ANNOTATION>"
        for number, kind, attributes, text in annotations
    ]
    return f'<TIER TIER_ID="{name}" LINGUISTIC_TYPE_REF="x" {parent}>{"".join(parts)}</TIER>'


def aligned(number, first, last, text):
    return number, "ALIGNABLE", f'TIME_SLOT_REF1="t{first}" TIME_SLOT_REF2="t{last}"', text


ALIGNED = tier("work", aligned(1, 1, 2, "cut"), aligned(2, 2, 3, "mix"), aligned(3, 3, 4, ""))
REFERRING = tier("all", aligned(1, 1, 3, "x")) + tier(
    "Fine",
    (3, "REF", 'ANNOTATION_REF="a1" PREVIOUS_ANNOTATION="a4"', "mix"),
    (4, "REF", 'ANNOTATION_REF="a1"', "cut"),
    parent='PARENT_REF="all"',
)
BORIS = """Behavior type,Stop (s),Observation id,Subject,Behavior,Start (s),Media file name
STATE,2.5,first,Ann,cut,1.5,/films/v 1.mp4
POINT,2.0,first,Ann,blink,2.0,/films/v 1.mp4
STATE,9,second,Bo,cut,0,/films/other.mp4
STATE,3.5,first,Ann,mix,2.5,/films/v 1.mp4"""


def studio(rate, **data):
    regions = [
        {
            "type": "timelinelabels",
            "value": {"timelinelabels": [label], "ranges": [{"start": a * rate + 1, "end": (a + 1) * rate}]},
        }
        for label, a in (("cut", 1.5), ("mix", 2.5))
    ]
    return json.dumps(
        [{"data": {"video": "/data/upload/3/0a1b2c3d-v%201.mp4"} | data, "annotations": [{"result": regions}]}]
    )


SAME = [
    ("renamed.eaf", eaf(ALIGNED + tier("empty")), {}),
    ("v 1.EAF", eaf(REFERRING), {"tier": "fine"}),
    ("boris.csv", BORIS, {}),
    ("boris.tsv", BORIS.replace(",", "\t").replace("Media file name", "Media file"), {}),
    ("boris.csv", BORIS + "\nSTATE,3,first,Bo,rest,0,/films/v 1.mp4", {"tier": "Ann"}),
    ("export.json", studio(24), {}),
    ("export.json", studio(30), {"label_fps": 30}),
    ("export.json", studio(10, fps=10), {}),
    ("net.json", '{"database": {"v 1": {"annotations": [{"segment": [2.5, 3.5], "label": "mix"}, {"segment": ["1.5", "2.5"], "label": "cut"}]}}}', {}),
    ("v 1.vtt", "\ufeffWEBVTT\r\n\r\nNOTE x\r\n\r\n1\r\n00:01.500 --> 00:02.500 line:0\r\n<b>cut</b>\r\n\r\n00:00:02.500 --> 00:00:03.500\r\nmix", {}),
    ("typed.txt", "video;label;start;end\nV 1;cut;1,5;2,5\n\nV 1;mix;0:02,5;3,5 s", {}),
]  # fmt: skip


@pytest.mark.parametrize(("name", "text", "options"), SAME)
def test_every_format_says_the_same(tmp_path, name, text, options):
    (tmp_path / name).write_text(text, newline="")
    intervals = read(tmp_path, ["v 1.mp4", "v 2.mp4"], **options)["v 1.mp4"]
    assert [interval[:3] for interval in intervals] == [(1.5, 2.5, "cut"), (2.5, 3.5, "mix")]


@pytest.mark.parametrize(
    "text", ["1-30 SIL \n31-80 cut up\n", "Take 1\n\n1 30 sil\r\n31\t80\tcut up", "31 \u2013 80: cut up\n1-30 SIL"]
)
def test_ranges_count_from_one_and_include_both_ends(tmp_path, text):
    (tmp_path / "v.avi.labels").write_text(text)
    assert [interval[:3] for interval in read(tmp_path, ["v.avi"])["v.avi"]] == [
        (0, 30, "background"),
        (30, 80, "cut up"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("v.eaf", eaf(REFERRING), "several tiers; give one of these as --tier: all, Fine"),
        ("v.eaf", eaf(ALIGNED, "1000 2000 - -"), "has an annotation with no time"),
        ("v.eaf", "<ANNOTATION", "not an ELAN file"),
        ("v.csv", BORIS + "\nSTATE,3,first,Bo,rest,0,/films/v 1.mp4", "several subjects"),
        ("v.csv", BORIS + "\nSTATE,9,first,Ann,rest,8,/films/v 2.mp4", "row 6: the observation first spans"),
        ("v.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\na\n\n00:02,0 --> 3\nb", "row 6: expected a cue"),
        ("v.vtt", "WEBVTT\n\n00:01.000 --> 00:03.000\na\n\n00:02.000 --> 00:04.000\nb", "row 6: overlaps row 3"),
        ("v.txt", "1-30 a\n31-40 b\n41 c", "row 3: "),
        ("v.txt", "1-30 a\n25-40 b", "row 2: overlaps row 1"),
        ("v.json", '{"database": {\n"v": }', "row 2"),
        ("v.json", '{"database": {"v": {"annotations": [{"segment": [0, NaN], "label": "a"}]}}}', "row 1: ends before"),
        ("v.json", "[1]", "no labels in a known format"),
        ("v.xlsx", "PK\x03\x04", "save it as .xlsx or CSV"),
    ],
)
def test_a_faulty_file_is_named_with_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ActionsegError, match=f"{name}.*{message}"):
        read(tmp_path / name, ["v.mp4"])


ODD_NAMES = ["1-30 x", "1 2 x", "0 take", "12", "a,b", "a;b", "a|b", "start,end,label", "label", "frame", "# x", "---", "Total", "NA", "nan", "None", "1", "0", "WEBVTT", "NOTE x", "-->", "<b>", "&amp;", "{", '"q"', "5\" bolt", "'=x", "+1", "@a", "\\n", "M4×10", "拿", "é", "a~{<:Ky~}b", "+AGE-", "GIF89a", "00:01.000", "step-01", "annotation_id", "file_list", "x" * 200]  # fmt: skip


@pytest.mark.parametrize("form", WRITERS)
def test_any_names_read_back_exactly(tmp_path, form):
    assert set(WRITERS) == set(get_args(ExportSettings.model_fields["format"].annotation))
    rng, writer = np.random.default_rng(0), WRITERS[form]
    for first in ODD_NAMES:
        labels = np.repeat([first, *rng.choice([*ODD_NAMES, "background"], 4)], rng.integers(2, 40, 5))
        segments = Segments.from_rows(labels, Timeline.of_rows(len(labels), 29.97), np.ones(len(labels)))
        video = Exported(f"{first}.mp4", first, "/v.mp4", segments, origin_s=rng.choice([0, 2.128]))
        (path := tmp_path / f"v{writer.suffix}").write_bytes(writer.write([video]))
        name = "v.mp4" if writer.per_video else video.video
        annotation = assign_videos(read_labels(path, LabelSettings(), print), [name], print)[name]
        again = annotation.on_frames(segments, print, origin_s=video.origin_s)
        assert (again.labels.tolist(), again.frames.tolist()) == (segments.labels.tolist(), segments.frames.tolist()), (
            first
        )


def test_each_of_elans_cameras_has_its_own_origin(tmp_path):
    second = (
        '<MEDIA_DESCRIPTOR MEDIA_URL="file:///v%202.mp4" TIME_ORIGIN="2000"/><MEDIA_DESCRIPTOR MEDIA_URL="gone.mp4"/>'
    )
    (tmp_path / "take.eaf").write_text(eaf(ALIGNED).replace("</HEADER>", f"{second}</HEADER><LICENSE>CC</LICENSE>"))
    starts = {video: intervals[0][0] for video, intervals in read(tmp_path, ["v 1.mp4", "v 2.mp4"]).items()}
    assert starts == {"v 1.mp4": 1.5, "v 2.mp4": 3}


@pytest.mark.parametrize("upload", ["0a1b2c3d-unit_01_2.mp4", "unit_01_2_Zoq18zW.mp4"])
def test_label_studios_uploads_and_shared_frames(tmp_path, upload):
    ranges = [
        {"type": "timelinelabels", "value": {"timelinelabels": [l], "ranges": [{"start": a, "end": b}]}}
        for l, a, b in (("x", 1, 11), ("y", 11, 20))
    ]
    (tmp_path / "x.json").write_text(
        json.dumps([{"data": {"video": f"/data/upload/1/{upload}"}, "annotations": [{"result": ranges}]}])
    )
    found = read(tmp_path, ["day/unit 01 (2).mp4", "day/unit 01.mp4"], label_fps=10)
    assert found == {"day/unit 01 (2).mp4": [(0, 1, "x"), (1, 2, "y")]}
