"""Metrics against frame-by-frame definitions, and label files as people save them."""

from itertools import groupby, permutations

import numpy as np
import pytest

import segmentation
from segmentation import ActionsegError
from segmentation.evaluation.metrics import equal_slices, score
from segmentation.evaluation.timing import timing_errors
from segmentation.segments import Segments
from tests.helpers import DATA, needs_data, write_archive


def segments(labels):
    return Segments.from_rows(np.array(list(labels)))


def runs(labels):
    groups = groupby(enumerate(labels), lambda pair: pair[1])
    return [(label, {index for index, _ in members}) for label, members in groups]


def levenshtein(a, b):
    row = list(range(len(b) + 1))
    for i, x in enumerate(a):
        previous, row = row, [i + 1]
        for j, y in enumerate(b):
            row.append(min(previous[j + 1] + 1, row[j] + 1, previous[j] + (x != y)))
    return row[-1]


def random_pairs(seed):
    rng = np.random.default_rng(seed)
    draw = lambda: np.repeat(rng.choice(list("abc"), 30), rng.integers(1, 12, 30))[:30]  # noqa: E731
    return [(draw(), draw()) for _ in range(3)]


@pytest.mark.parametrize("seed", range(25))
def test_metrics_match_their_definitions(seed):
    pairs = random_pairs(seed)
    found = score([[(segments(t), segments(p)) for t, p in pairs]], matching="none")
    true, predicted = map(np.concatenate, zip(*pairs, strict=True))
    ious = [((true == c) & (predicted == c)).sum() / ((true == c) | (predicted == c)).sum() for c in set(true)]
    expected = {"mof": (true == predicted).mean(), "miou": np.mean(ious)}
    for overlap in (10, 25, 50):
        hits = total = 0
        for t, p in pairs:
            claimed, total = set(), total + len(runs(t)) + len(runs(p))
            for label, frames in runs(p):
                iou = [len(frames & other) / len(frames | other) * (label == name) for name, other in runs(t)]
                if max(iou) >= overlap / 100:
                    claimed.add(np.argmax(iou))
            hits += len(claimed)
        expected[f"f1@{overlap}"] = 2 * hits / total
    orders = [[[label for label, _ in runs(side)] for side in pair] for pair in pairs]
    expected["edit"] = np.mean([1 - levenshtein(a, b) / max(len(a), len(b)) for a, b in orders])
    assert {name: found[name] / 100 for name in expected} == pytest.approx(expected)

    rng = np.random.default_rng(0)
    right = np.array([(p[rng.choice(list(f), (3000, 15))] == label).mean(1) for t, p in pairs for label, f in runs(t)])
    for name, credit in (("cte", right), ("asot", right > 0.5)):
        precision, recall = min(credit.mean(1).sum() / (3 * len(set(true))), 1), credit.mean()
        assert found[f"f1_sampled_{name}"] == pytest.approx(200 * precision * recall / (precision + recall), abs=0.7)


def test_no_score_passes_100_where_steps_repeat():
    cycles = segments(np.array(list("aabbcc" * 20)))
    assert score([[(cycles, cycles)]]) == pytest.approx(dict.fromkeys(score([[(cycles, cycles)]]), 100))


@pytest.mark.parametrize("seed", range(10))
def test_matching_is_the_best_of_all_renamings(seed):
    pairs = [(segments(t), segments(p)) for t, p in random_pairs(seed)]
    renamings = [dict(zip("abc", order, strict=True)) for order in permutations("abc")]
    best = max(score([[(t, p.renamed(names)) for t, p in pairs]], matching="none")["mof"] for names in renamings)
    assert score([pairs])["mof"] == pytest.approx(best)


def test_matching_per_video_per_activity_and_without_background():
    pairs = [(segments("aabb"), segments("xxyy")), (segments("aabb"), segments("yyxx"))]
    assert score([pairs])["mof"] == 50
    assert score([pairs], matching="video")["mof"] == score([pairs[:1], pairs[1:]])["mof"] == 100
    idle = [[(segments("----aabb"), segments("xxxxxxyy"))]]
    assert (score(idle)["mof"], score(idle, ignore="-")["mof"]) == (75, 100)


@needs_data
@pytest.mark.parametrize(("name", "known"), [("coffee", (57.2, 41.0, 37.5)), ("mocap", (32.0, 20.4, 23.6))])
def test_equal_slices_on_real_labels(name, known):
    found = score([equal_slices([segments(path.read_text().split()) for path in (DATA / name / "labels").iterdir()])])
    assert (found["mof"], found["miou"], found["f1@50"]) == pytest.approx(known, abs=0.05)


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """An OUT at 4 rows a second, each video's true labels, and those as (video, label, start, end) in frames."""
    folder = tmp_path_factory.mktemp("result")
    truth = {f"day/{name}": labels for name, labels in write_archive(folder / "in/day").items()}
    segmentation.discover(folder / "in", folder / "out", steps=4, feature_fps=4)
    truth = {video: np.array(["SIL", "süß", "b, c", "d"])[np.roll(labels, 2)] for video, labels in truth.items()}
    rows = [(video, str(label), min(f), max(f) + 1) for video, labels in truth.items() for label, f in runs(labels)]
    return folder / "out", truth, rows


def write_table(path, rows, header="video,label,start_s,end_s", time=lambda s: s, name=str, sep=",", encoding="utf-8"):
    lines = [sep.join([name(v), f'"{label}"', str(time(a / 4)), str(time(b / 4))]) for v, label, a, b in rows]
    path.write_text("\r\n".join([header.replace(",", sep), *lines, sep * 3, ""]), encoding=encoding)
    return path


@pytest.mark.parametrize(
    "form",
    [
        {"header": "video,label,start_frame,end_frame", "time": lambda s: int(s * 4)},
        {"header": "Line 3 labels\n\n Video ,LABEL,Start (s),End (s)", "encoding": "utf-8-sig"},
        {"sep": ";", "time": lambda s: str(s).replace(".", ","), "encoding": "cp1252"},
        {"sep": "\t", "encoding": "utf-16"},
        {"header": "file,step,start,end", "time": lambda s: f"{s // 60:02.0f}:{s % 60:05.2f}"},
        {"time": lambda s: f"0:00:{s:06.3f}", "name": lambda video: video[4:-4].upper()},
        {
            "header": "video,label,start_ms,end_ms",
            "time": lambda s: int(s * 1000),
            "name": lambda v: v.replace("/", "\\"),
        },
    ],
)
def test_every_spelling_of_a_table_scores_alike(result, tmp_path, form):
    out, _, rows = result
    clean = segmentation.evaluate(out, labels=write_table(tmp_path / "clean.csv", rows))
    assert 90 < clean["result"]["with_background"]["mof"] < 95
    assert segmentation.evaluate(out, labels=write_table(tmp_path / "other.csv", rows[::-1], **form)) == clean


def test_lines_gaps_and_a_mapping(result, tmp_path, capsys):
    out, truth, rows = result
    clean = segmentation.evaluate(out, labels=write_table(tmp_path / "clean.csv", rows))
    gaps = write_table(tmp_path / "gaps.csv", [row for row in rows if row[1] != "SIL"])
    assert segmentation.evaluate(out, labels=gaps) == clean

    typed = [(video, "B,\xa0 C" if label == "b, c" and "r03" in video else label, a, b) for video, label, a, b in rows]
    assert segmentation.evaluate(out, labels=write_table(tmp_path / "typed.csv", typed)) == clean

    (folder := tmp_path / "lines").mkdir()
    for video, labels in truth.items():
        (folder / video[4:-4]).write_text("\n".join([*labels, "d", "d"]))
    assert segmentation.evaluate(out, labels=folder) == clean
    assert "trimmed" in capsys.readouterr().err

    (tmp_path / "map.txt").write_text("süß\tall\nb, c\tall\nd\tall\n")
    coarse = segmentation.evaluate(out, labels=folder, mapping=tmp_path / "map.txt")["result"]["without_background"]
    assert coarse["mof"] == pytest.approx(coarse["miou"]) and coarse["mof"] < 45

    (folder / "r00").write_text("\n".join(np.repeat(truth["day/r00.npy"], 2)))
    with pytest.raises(ActionsegError, match="rate is 2 times"):
        segmentation.evaluate(out, labels=folder)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("r00,a,0,5\nr00,b,4,9", "row 3: overlaps row 2"),
        ("r00,a,0,soon", "row 2: end_s is 'soon'"),
        ("r00,a,5,2", "row 2: ends before it starts"),
        ("r00,,0,2", "row 2: no label"),
        ("r00,a,0,5,2,5", "row 2: more cells"),
        ("r00,a,0,5\nr00,b,900,950", "row 3: starts after the end"),
        ("elsewhere,a,0,5", "labels none of the videos"),
    ],
)
def test_a_faulty_table_names_its_row_and_cause(result, tmp_path, body, message):
    (tmp_path / "labels.csv").write_text(f"video,label,start_s,end_s\n{body}\n")
    with pytest.raises(ActionsegError, match=message):
        segmentation.evaluate(result[0], labels=tmp_path / "labels.csv")


def test_boundary_and_duration_errors_are_in_seconds():
    truth = Segments(np.array(list("abca")), np.array([0, 10, 30, 40, 60]))
    frames = np.array([0, 12, 47, 60])
    found = Segments(np.array(list("xyx")), frames, frames / 10)
    errors = timing_errors([[(truth, found)]], "activity")
    assert errors["unit"] == "s"
    assert errors["boundaries"] == {
        "count": 3,
        "missed": 1,
        "median_error": 0.45,
        "within_0.25s": 33.33,
        "within_0.5s": 33.33,
        "within_1s": 66.67,
    }
    assert errors["durations"]["a"] == {"true_duration": 1.5, "bias": -0.25, "error": 0.25}
    assert errors["durations"]["c"] == {"true_duration": 1.0, "bias": -1.0, "error": 1.0}
    assert timing_errors([[(truth, truth)]], "none")["boundaries"] == {"count": 3, "missed": 0, "median_error": 0}
