"""Label tables in the forms that people and their tools give them."""

import datetime
import json
import random

import numpy as np
import openpyxl
import pandas
import pytest

from segmentation import ActionsegError, storage
from segmentation.labels.reading import read_labels
from segmentation.labels.videos import assign_videos
from segmentation.settings import LabelSettings
from segmentation.timeline import Timeline

# A video of 100 frames at 10 a second.
STEPS = [("take cup", 0, 30), ("pour", 30, 70), ("M4×10", 70, 100)]
FRAMES = [label for label, start, end in STEPS for _ in range(start, end)]


def rows(form, header="", first=0):
    lines = [
        form.format(l=label, a=a + first, b=b + first, z=b + first - 1, s=a / 10, e=b / 10, d=(b - a) / 10)
        for label, a, b in STEPS
    ]
    return "\n".join([header, *lines]).lstrip("\n") + "\n"


def per_frame(form, header, first=0, step=1):
    return "\n".join([header, *(form.format(l=FRAMES[i], i=i + first, t=i / 10) for i in range(0, 100, step))]).lstrip(
        "\n"
    )


def on_frames(path, videos=("day/a.mp4", "day/b.mp4"), timeline=None, **options):
    annotations = read_labels(path, LabelSettings(**options), print)
    assigned = assign_videos(annotations, videos, print, folder="/films", tier=options.get("tier"))
    found = {video: one.on_frames(timeline or Timeline.of_rows(100, 10), print) for video, one in assigned.items()}
    return {
        video: list(zip(s.labels.tolist(), s.frames.tolist(), s.frames[1:].tolist(), strict=False))
        for video, s in found.items()
    }


BORIS = "Observation id,Source,Time offset (s),Media duration (s),Subject,Behavior,Behavior type,Start (s),Stop (s),Media file name"
ONE_HOT = "\n".join(
    [",take cup,pour,M4×10,rest", *(f"{i},{int(i < 30)},{int(30 <= i < 70)},{int(i >= 70)},0" for i in range(100))]
)


SAME = [
    ("x.csv", rows("a,{l},{s},{e}", "Clip Name,Phase,Onset,Offset"), {}),
    ("x.csv", rows("a,{l},{s},{e},1,2", "videoId,action,startTime,endTime,startFrame,endFrame"), {}),
    ("x.csv", rows("1,2,a,{l},{s},{e}", "frame_start,frame_end,file,label,t_start,t_end"), {}),
    ("x.csv", rows("a,{l},{a},{b}", "VIDEO,LABEL,STARTFRAME,ENDFRAME"), {}),
    ("x.csv", rows("a,{l},{a},{z}", "video,label,first_frame,last_frame", first=1), {}),
    ("x.csv", rows("a,{l},{s},{d}", "video,label,start,duration (s)"), {}),
    ("x.csv", rows("a,{l},{s}", "video,step,start"), {}),
    ("x.csv", rows('a,{l},"{a}00","{b}00"', "video,label,start (ms),end (ms)").replace("3000", "3,000").replace("7000", "7,000").replace("10000", "10,000"), {}),
    ("x.csv", rows("a;{l};{a}00;{b}00", "video;label;start;end\n;;ms;ms"), {}),
    ("x.csv", rows("a,{l},{s},{e},x", "video,what,start,end,who"), {"label_column": "What"}),
    ("x.csv", rows("a,{l},{s},{e},7", "video,what,start,end,score"), {}),
    ("x.csv", rows("a,{l},{s},{e}", "Start of shift: line 3\n\nvideo,label,start,end\n---,---,---,---") + "Total,,,10", {}),
    ("x.csv", rows(",{l},{s},{e}", "video,label,start,end").replace("\n,take", "\na,take"), {}),
    ("x.csv", rows("a,{l},{s},{e},Ann", "video,label,start,end,coder") + "a,x,0,5,Bo", {"tier": "ann"}),
    ("x.csv", rows("a.mp4,{l},{s},{e}"), {}),
    ("x.csv", rows("a.mp4 {s} {e} {l}").replace("take cup", '"take cup"'), {}),
    ("x.tsv", rows("a\t{l}\t00:00:{s:02.0f}:00\t00:00:{e:02.0f}:00", "video\tlabel\tin\tout"), {"label_fps": 25}),
    ("x.json", json.dumps([{"video": "a", "label": label, "start": a / 10, "end": b / 10} for label, a, b in STEPS]), {}),
    ("a.txt", rows("{s:.6f}\t{e:.6f}\t{l}"), {}),
    ("a.txt", rows("0:{s:02.0f} - 0:{e:02.0f} {l}"), {}),
    ("a.txt", rows("{a} {z} {l}"), {}),
    ("a.txt", rows("{a} {z} {l}", first=1), {}),
    ("a.txt", rows("{a},{b},{l}"), {}),
    ("a.csv", rows("{s:.0f},{e:.0f},{l}"), {}),
    ("a.txt", rows("steps\t\t00:00:{s:06.3f}\t00:00:{e:06.3f}\t{d}\t{l}"), {}),
    ("a.txt", rows("{a}00\t{b}00\t{s}\t{e}\t{l}", "Begin Time - msec\tEnd Time - msec\tBegin Time - ss.msec\tEnd Time - ss.msec\tWork"), {}),
    ("a_gt.csv", per_frame("{i},{l}", "frame_idx,label"), {}),
    ("labels-a.csv", per_frame("{i};{l}", "Frame;Phase", first=1), {}),
    ("a.csv", per_frame("{i},{l}", "frame,label", step=5), {}),
    ("a.csv", per_frame("{t},{l}", "time,label"), {}),
    ("a.csv", per_frame("{i},{l}", ""), {}),
    ("a.csv", per_frame("{l}", ""), {}),
    ("a.csv", per_frame("{i},{l}", ",label"), {}),
    ("a.txt", per_frame("{l}", "label"), {}),
    ("a.txt", per_frame("{l}", "", step=5), {"label_fps": 2}),
    ("x.csv", per_frame("a,{i},{l}", "video,frame,label"), {}),
    ("x.txt", per_frame("a,{l}", "video,label"), {}),
    ("a.csv", ONE_HOT, {}),
    ("a.srt", rows("1\n00:00:{s:02.0f},000 --> 00:00:{e:02.0f},000\n{l}\n"), {}),
    ("x.csv", rows("o,player #1:D:\\day\\a.mp4|player #2:D:/b.mp4,0,10.0|10.0,Ann,{l},STATE,{s},{e},Not found", BORIS), {}),
    ("x.csv", rows("a,Live observation,0,NA,Ann,{l},STATE,{s},{e},NA", BORIS) + "elsewhere,,0,NA,Ann,x,STATE,0,5,NA", {}),
    ("x.csv", rows("{s},/day/a.mp4,Ann,{l},START\n{e},/day/a.mp4,Ann,{l},STOP", "Observation id,o\nTime offset (s),0\n\nTime,Media file path,Subject,Behavior,Status"), {}),
]  # fmt: skip


@pytest.mark.parametrize(("name", "text", "options"), SAME)
def test_every_table_says_the_same(tmp_path, name, text, options, capsys):
    (tmp_path / name).write_text(text)
    assert on_frames(tmp_path / name, **options) == {"day/a.mp4": STEPS}
    assert " label" in (told := capsys.readouterr().out) and "has no effect" not in told


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252", "cp1251", "gbk"])
def test_encodings(tmp_path, encoding):
    label = {"cp1252": "Gehäuse prüfen", "cp1251": "взять чашку", "gbk": "拿起杯子"}.get(encoding, STEPS[2][0])
    (tmp_path / "a.csv").write_text(f"label,start,end\n{label},0,5\n{label} 2,5,10\n", encoding)
    assert on_frames(tmp_path / "a.csv")["day/a.mp4"][0] == (label, 0, 50)


def test_workbooks_and_parquet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on line 3"])
    for video, time in (("a", lambda s: datetime.time(0, 0, s)), ("b", lambda s: datetime.timedelta(seconds=s))):
        sheet = book.create_sheet(video)
        for row in [
            ["Time study"],
            [],
            [None, "Step", "Start", "End"],
            *([None, l, time(a // 10), time(b // 10)] for l, a, b in STEPS),
        ]:
            sheet.append(row)
    book.save(tmp_path / "study.xlsx")
    assert on_frames(tmp_path / "study.xlsx") == {"day/a.mp4": STEPS, "day/b.mp4": STEPS}
    pandas.DataFrame(STEPS, columns=["label", "start_frame", "end_frame"]).to_parquet(tmp_path / "a.parquet")
    assert on_frames(tmp_path / "a.parquet") == {"day/a.mp4": STEPS}
    book.active["XFD1048576"] = "stray"
    book.save(tmp_path / "study.xlsx")
    with pytest.raises(ActionsegError, match="reaches to XFD1048576"):
        on_frames(tmp_path / "study.xlsx")


def test_a_playlist_is_cut_at_its_files(tmp_path):
    (tmp_path / "x.csv").write_text(f"{BORIS}\no,player #1:a.mp4;b.mp4,5,10.0;10.0,,x,STATE,13,19,a.mp4")
    assert on_frames(tmp_path / "x.csv") == {
        "day/a.mp4": [("background", 0, 80), ("x", 80, 100)],
        "day/b.mp4": [("x", 0, 40), ("background", 40, 100)],
    }


def test_a_drop_frame_timecode_and_thousands_of_seconds(tmp_path):
    (path := tmp_path / "a.csv").write_text("label;start;end\nx;900;1.200\ny;1.200;1.500")
    assert on_frames(path, timeline=Timeline.of_rows(1500, 1))["day/a.mp4"][1:] == [("x", 900, 1200), ("y", 1200, 1500)]
    path.write_text("label,start,end\nx,00:01:00;02,00:10:00;00")
    assert on_frames(path, timeline=Timeline.of_rows(17982, 29.97))["day/a.mp4"][1] == ("x", 1800, 17982)


@pytest.mark.parametrize(
    ("written", "videos", "meant"),
    [
        (["a"], ["a.mp4", "day/a.mp4"], ["a.mp4"]),
        (["/mnt/day/A.MP4"], ["a.mp4", "day/a.mp4"], ["day/a.mp4"]),
        (["night/a.mp4", "b"], ["day/a.mp4", "b.mp4"], ["b.mp4"]),
        (["/films/a.mp4", "/other/a.mp4"], ["a.mp4"], ["a.mp4"]),
        (["a"], ["aDLC_resnet50_x1shuffle1_9.csv"], ["aDLC_resnet50_x1shuffle1_9.csv"]),
        (["a", "b"], ["data/a.b.npy", "b.npy"], ["b.npy"]),
    ],
)
def test_a_label_reaches_only_its_own_video(tmp_path, written, videos, meant):
    (tmp_path / "x.csv").write_text("\n".join(["video,label,start,end", *(f"{name},x,0,5" for name in written)]))
    assert list(on_frames(tmp_path / "x.csv", videos)) == meant


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.csv", rows("a,{l},{a},{b}", "video,label,start,end"), "row 4: .* seem to be frames"),
        ("x.csv", rows("a,{l},{a}00,{b}00", "video,label,start,end"), "seem to be milliseconds"),
        ("x.csv", "video,label,start,end\none/a,x,0,5\ntwo/a,y,5,9", "one/a and two/a could both be a.mp4"),
        ("x.csv", 'video,start,end,label\na,0,5,"x\na,5,9,y\n', "row 2: a quote is never closed"),
        ("x.csv", "video,label,start,end,start\na,x,0,5,1", "two columns are named start"),
        ("x.csv", "video,label,start,end,coder\na,x,0,5,Ann\na,y,0,5,Bo", "--tier: Ann, Bo"),
        ("x.csv", "video,label,start,end\na,x,2024-01-02 10:00:00,2024-01-02 10:00:05", "row 2: start is '2024"),
        ("x.csv", "video,label,start,end\na,x,00:00:00:00,00:00:05:24", "--label-fps"),
        ("a.csv", "frame,x,y\n0,1,0\n1,1,1\n", "row 3: it is marked as x and y"),
        ("a.csv", "frame,label\n0,x\n1,x\n1,y\n2,y", "row 4: its time comes twice"),
        ("a.pkl", "\x80", "a pickle"),
    ],
)
def test_a_refusal_names_the_row_and_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ActionsegError, match=f"{name}.*{message}"):
        on_frames(tmp_path / name, ["a.mp4"])


def test_a_file_past_the_limit_is_not_read(tmp_path):
    with (tmp_path / "x.csv").open("wb") as file:
        file.truncate(storage.MAX_TABLE_BYTES + 1)
    with pytest.raises(ActionsegError, match="limit of 500 MB"):
        on_frames(tmp_path / "x.csv")


def test_a_folder_passes_over_what_is_no_label_and_says_so(tmp_path, capsys):
    for name, text in {
        "a.txt": per_frame("{l}", ""),
        "README.txt": "On\n\nthis",
        "study.boris": "{}",
        "~$x.xlsx": "x",
    }.items():
        (tmp_path / name).write_text(text)
    assert on_frames(tmp_path, tier="x") == {"day/a.mp4": STEPS}
    told = capsys.readouterr().out
    assert "a BORIS project" in told and "--tier has no effect" in told
    assert "a line for each frame; 3 labels on 1 video\n" in told


@pytest.mark.parametrize("seed", range(20))
def test_any_spelling_of_numbers_gives_the_same_times(tmp_path, seed):
    rng = random.Random(seed)
    edges = np.cumsum([rng.randrange(1, 9000) for _ in range(7)]) / 4
    group, mark, digits = rng.choice(
        [("", ".", 2), ("", ",", 3), (",", ".", 2), (".", ",", 2), (" ", ",", 3), ("'", ".", 3)]
    )
    spelled = [f"{edge:_.{digits}f}".replace(".", mark).replace("_", group) for edge in edges]
    separator = rng.choice(",;\t|")
    lines = [separator.join(f'"{cell}"' for cell in row) for row in zip("uvwxyz", spelled, spelled[1:], strict=False)]
    (tmp_path / "a.csv").write_text(
        rng.choice(["\n", "\r\n", "\r"]).join([separator.join(["label", "start", "end"]), *lines]), newline=""
    )
    (annotation,) = read_labels(tmp_path / "a.csv", LabelSettings(), print)
    assert annotation.intervals.edges[:, 1].tolist() == edges[1:].tolist()
