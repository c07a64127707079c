"""The editor's page, in Chromium and in Firefox."""

import base64
import io
import re
import shutil
import uuid

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

import segmentation
from segmentation.segments import Segments
from segmentation.storage import open_store
from tests import servers
from tests.browsers import launched, opened
from tests.editor.client import command, editor, stored
from tests.helpers import HOSTILE, frame_labels, order_in, summary_of, table, upload, write_archive
from tests.video.test_reel import HEVC, VARYING
from tests.video.test_video import encode, number

pytestmark = pytest.mark.browsers
expect.set_options(timeout=30_000)
VIDEO = "unit-01.mp4"
STEPS = [f"step-0{number}" for number in range(1, 6)]


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    with launched(request.param) as running:
        yield running


@pytest.fixture(scope="module")
def archives(rendered, tmp_path_factory):
    """Makes a SOURCE of three videos and its OUT, once for each kind of place, and gives a copy of that OUT."""
    made = {}

    def archive(place):
        on_s3 = place.startswith("s3:")
        if on_s3 not in made:
            root = f"s3://{servers.BUCKET}/{uuid.uuid4().hex}" if on_s3 else tmp_path_factory.mktemp("edited")
            upload(rendered / "videos", f"{root}/in")
            open_store(f"{root}/in").delete(["unit-02.mp4"])
            segmentation.discover(f"{root}/in", f"{root}/out", steps=5)
            made[on_s3] = root
        original, copy = open_store(f"{made[on_s3]}/out"), open_store(f"{place}/out")
        for entry in original.walk():
            copy.write(entry.key, original.read(entry.key))
        return f"{made[on_s3]}/in", copy.root

    return archive


def press(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def saved(page):
    expect(page.locator("#saving")).to_have_text("Saved")


def shows(page, frame):
    expect(page.locator("#screen canvas")).to_have_attribute("data-frame", str(frame))


def playhead(page):
    return int(page.get_by_role("slider", name="Timeline").get_attribute("aria-valuenow"))


def point(page, share):
    """On the segments, this far along what is in view."""
    box = page.locator("#timeline").bounding_box()
    return box["x"] + share * box["width"], box["y"] + 50


def drag(page, start, end):
    page.mouse.move(*point(page, start))
    page.mouse.down()
    page.mouse.move(*point(page, end), steps=4)
    page.mouse.up()


def test_edits_outlast_a_reload_a_second_tab_a_night_and_a_kill(browser, archives, place):
    source, out = archives(place)
    edges = Segments.from_rows(frame_labels(out)[VIDEO]).frames.tolist()
    with command(out) as server, opened(browser, server.url) as page:
        shows(page, 0)
        page.evaluate("window.neverReloaded = true")
        drag(page, edges[1] / edges[-1], (edges[1] + 12) / edges[-1])
        saved(page)
        expected = [(0, edges[1] + 12, "step-01"), (edges[1] + 12, edges[2], "step-02")]
        assert stored(out, VIDEO) == expected
        expect(page.locator("#expected")).to_contain_text("Expected accuracy")
        assert page.evaluate("window.neverReloaded") and playhead(page) == edges[1] + 12

        servers.wait_for(lambda: f"frame={edges[1] + 12}&" in page.evaluate("location.hash"))
        page.reload()
        shows(page, edges[1] + 12)
        expect(page.locator("#current")).to_contain_text("✓ checked")
        press(page, "Control+z")
        saved(page)
        assert not stored(out, VIDEO)
        press(page, "Control+Shift+z")
        saved(page)

        with opened(browser, server.url) as second:
            shows(second, 0)
            press(second, "4")
            saved(second)
        expected[0] = (0, edges[1] + 12, "step-04")
        page.bring_to_front()
        press(page, "Home")
        expect(page.locator("#current")).to_contain_text("step-04")

        night = servers.start([*server.args[:3], "discover", source, out])
        try:
            press(page, "5")
            saved(page)
            assert night.wait(200) == 0
        finally:
            servers.kill(night)
        expected[0] = (0, edges[1] + 12, "step-05")
        expect(page.locator("#steps li img").first).to_have_attribute("src", re.compile(summary_of(out)["run"]))
        assert list(frame_labels(out)[VIDEO][edges[1] + 11 :][:2]) in (["step-04", "step-02"], ["step-05", "step-02"])

        press(page, "ArrowDown 0")
        saved(page)
        servers.kill(server)
        expected[1] = (edges[1] + 12, stored(out, VIDEO)[1][1], "background")
        press(page, "3")
        expect(page.locator("#toast")).to_contain_text("Not saved")
        expect(page.locator("#notices")).to_contain_text("has stopped")
        expect(page.locator("#current")).to_contain_text("background")
    assert stored(out, VIDEO) == expected and expected[1][1] >= edges[2]
    with editor(out) as server, opened(browser, server.url) as page:
        expect(page.locator("#current")).to_have_text(re.compile("step-05.*✓ checked"))


def test_each_gesture_stores_what_it_shows(browser, archives, tmp_path):
    _, out = archives(str(tmp_path))
    a, b, c, d, total = Segments.from_rows(frame_labels(out)[VIDEO]).frames[1:].tolist()
    with editor(out) as server, opened(browser, server.url) as page:
        shows(page, 0)
        press(page, "Shift+Enter")
        for keys, edges, steps in [
            ("", [a, b, c, d], "1 2 3 4 5"),
            ("ArrowDown . . ,", [a + 1, b, c, d], "1 2 3 4 5"),
            ("ArrowRight ArrowRight i", [a + 3, b, c, d], "1 2 3 4 5"),
            ("ArrowDown ArrowLeft o", [a + 3, b - 1, c, d], "1 2 3 4 5"),
            ("Shift+ArrowRight s 1", [a + 3, b - 1, b + 14, c, d], "1 2 3 1 4 5"),
            ("m", [a + 3, b - 1, b + 14, d], "1 2 3 1 5"),
            ("End b", [a + 3, b - 1, b + 14, d], "1 2 3 1 0"),
            ("Control+z Control+z Control+y", [a + 3, b - 1, b + 14, d], "1 2 3 1 5"),
            ("ArrowUp Shift+M", [a + 3, b - 1, b + 14], "1 2 3 5"),
        ]:
            press(page, keys)
            saved(page)
            labels = [["background", *STEPS][int(step)] for step in steps.split()]
            assert stored(out, VIDEO) == list(zip([0, *edges], [*edges, total], labels, strict=True)), keys

        page.keyboard.down("Shift")
        drag(page, 20 / total, 40 / total)
        page.keyboard.up("Shift")
        page.get_by_role("button", name="Add a step").first.click()
        page.keyboard.type(HOSTILE[0])
        press(page, "Enter")
        expect(page.locator("#current")).to_contain_text(HOSTILE[0])
        saved(page)
        assert stored(out, VIDEO)[:3] == [(0, 20, "step-01"), (20, 40, HOSTILE[0]), (40, a + 3, "step-01")]
        press(page, "Home u")
        saved(page)
        assert stored(out, VIDEO)[0] == (20, 40, HOSTILE[0])
        press(page, "Control+z Control+z")
        expect(page.locator("#palette .item")).to_have_count(6)

        press(page, "q")
        expect(page.locator("#video")).not_to_have_text(VIDEO)
        expect(page.locator("#play")).to_have_text("Pause")
        press(page, "Enter")
        saved(page)
        assert len(stored(out, page.locator("#video").text_content())) == 1


def test_labelling_as_it_plays(browser, archives, tmp_path):
    _, out = archives(str(tmp_path))
    with editor(out) as server, opened(browser, server.url) as page:
        shows(page, 0)
        press(page, "l 3 > > > Space")
        servers.wait_for(lambda: playhead(page) > 30)
        earliest = playhead(page)
        press(page, "1")
        latest = playhead(page)
        servers.wait_for(lambda: playhead(page) > latest + 10)
        press(page, "Space")
        saved(page)
        first, second = stored(out, VIDEO)
        assert first == (0, second[0], "step-03") and second[1:] == (playhead(page) + 1, "step-01")
        assert earliest <= second[0] <= latest


def test_the_frame_at_a_boundary_is_the_frame_stored(browser, tmp_path):
    """In HEVC at a variable rate. Each picture spells its number."""
    name = "<img src=x onerror=alert(1)> & #1.mkv"
    segmentation.discover(encode(tmp_path / name, VARYING, **HEVC), out := tmp_path / "out", steps=2, pictures=False)

    def on_screen():
        shows(page, playhead(page))
        data = page.locator("#screen canvas").evaluate("canvas => canvas.toDataURL()").partition(",")[2]
        return number(np.array(Image.open(io.BytesIO(base64.b64decode(data))).resize((64, 43))))

    def zoom_and_drag():
        press(page, "+ + +")
        page.evaluate("new Promise(requestAnimationFrame)")
        line, whole = (page.locator(part).bounding_box() for part in (".playhead", "#timeline"))
        drag(page, (line["x"] - whole["x"]) / whole["width"], 0.7)

    with editor(out) as server, opened(browser, server.url) as page:
        expect(page.locator("#video")).to_have_text(name)
        shows(page, 0)
        page.keyboard.down("Shift")
        drag(page, 0.001, 0.999)
        page.keyboard.up("Shift")
        press(page, "1")
        page.mouse.click(*point(page, 0.4))
        press(page, "s 2 ArrowLeft ArrowRight")
        for move in (lambda: None, lambda: press(page, ", , ,"), zoom_and_drag):
            move()
            saved(page)
            boundary = next(start for start, _, label in stored(out, name) if label == "step-02")
            assert on_screen() == boundary
            press(page, "ArrowLeft")
            assert on_screen() == boundary - 1
            expect(page.locator("#current")).to_contain_text("step-01")
            press(page, "ArrowRight")
        page.get_by_role("button", name="Apply to the archive").click()
        expect(page.locator("#job")).to_be_visible()
        expect(page.locator("#toast")).to_have_text("The archive is up to date.", timeout=120_000)
        (row,) = (row for row in table(out) if row["start_frame"] == boundary)
        assert row["start_s"] == pytest.approx(VARYING[boundary] - VARYING[0], abs=0.001)
        expect(page.locator("#time")).to_contain_text(f"0:{row['start_s']:06.3f}")


def test_steps_are_named_merged_ordered_split_and_compared(browser, archives, tmp_path):
    _, out = archives(str(tmp_path))
    with editor(out) as server, opened(browser, server.url) as page:
        shows(page, 0)
        page.get_by_role("button", name="Steps").click()
        field = lambda step: page.get_by_label(f"Name of step {step}")  # noqa: E731
        for step, name in enumerate(HOSTILE, 1):
            field(step).fill(name)
        page.get_by_text("Figures and pictures").click()
        saved(page)
        assert list(segmentation.name(out, {}).values()) == [*HOSTILE, "step-05"]

        field(5).fill("A --> B")
        press(page, "Enter")
        page.get_by_role("button", name="Cancel").click()
        expect(field(5)).to_have_value("step-05")
        page.get_by_label("Merge =1+1 into").select_option(label="<script>")
        page.get_by_role("button", name="Merge", exact=True).click()
        page.get_by_label("Move step-05 up").click()
        chips = page.locator("#steps li:visible .chip")
        expect(chips).to_have_text(["1", "3", "5", "4"])
        press(page, "Control+z Control+z")
        expect(chips).to_have_text(["1", "2", "3", "4", "5"])

        field(3).fill("stale")
        segmentation.name(out, {"../x": "newer"})
        press(page, "Enter")
        expect(page.locator("#toast")).to_contain_text("changed elsewhere")
        expect(field(3)).to_have_value("newer")

        page.get_by_role("button", name="Split…").first.click()
        expect(page.locator("dialog canvas")).to_have_attribute("data-frame", re.compile(r"\d"))
        page.get_by_label("Name of the second part").fill("second")
        press(page, "Enter")
        expect(chips).to_have_text(["1", "6", "2", "3", "4", "5"])

        page.get_by_role("button", name="Side by side").nth(2).click()
        expect(page.locator("#tiles figcaption")).to_contain_text(["=1+1"] * 3)
        moving = "all => all.length && all.every(bar => bar.value > 0.1)"
        servers.wait_for(lambda: page.locator("#tiles progress").evaluate_all(moving))
        page.get_by_role("button", name="Two recordings, aligned").click()
        page.locator("#alignment").get_by_title("a --> b").click()
        expect(page.locator("#tiles figcaption")).to_contain_text(["a --> b"] * 2)
        expect(page.locator("#tiles figcaption")).to_contain_text(["step-05"] * 2)

        page.get_by_role("button", name="Steps").click()
        page.locator(".pictures button").last.focus()
        press(page, "Enter")
        expect(page.locator("#current")).to_contain_text("step-05")
    assert order_in(out, VIDEO) == ["<script>", "=1+1", "newer", "a --> b", "step-05"]


def test_one_command_takes_features_from_discovery_to_their_findings(browser, tmp_path):
    write_archive(tmp_path / "in", count=8)
    write_archive(tmp_path / "in", count=1, first=8, order=[0, 1, 3])
    with command(tmp_path / "in", tmp_path / "out") as server, opened(browser, server.url) as page:
        expect(page.get_by_role("heading", name="Finding the steps")).to_be_visible()
        expect(page.locator("#screen.signals")).to_be_visible(timeout=120_000)
        page.get_by_label("Filter by name").fill(" R03 ")
        expect(page.locator("#recordings .item .name")).to_have_text(["r03.npy"])
        page.get_by_role("button", name="To check").click()
        page.locator("#findings button", has_text="r08.npy").first.focus()
        press(page, "Enter")
        expect(page.locator("#video")).to_have_text("r08.npy")
        assert playhead(page) > 0


def test_a_replaced_video_and_a_read_only_result_take_no_edit(browser, archives, rendered, tmp_path):
    source, out = archives(str(tmp_path))
    with editor(out, read_only=True) as server, opened(browser, server.url) as page:
        shows(page, 0)
        expect(page.locator("#notices")).to_contain_text("Read only")
        expect(page.locator("#apply")).to_be_hidden()
        press(page, "3")
        expect(page.locator("#toast")).to_contain_text("cannot be edited")
    kept = shutil.move(f"{source}/{VIDEO}", tmp_path / "kept.mp4")
    try:
        shutil.copy(rendered / "videos/unit-02.mp4", f"{source}/{VIDEO}")
        with editor(out) as server, opened(browser, server.url) as page:
            expect(page.locator("#screen")).to_contain_text("was replaced after the last run")
            press(page, "3")
            expect(page.locator("#toast")).to_contain_text("cannot be edited")
    finally:
        shutil.move(kept, f"{source}/{VIDEO}")
    assert not stored(out, VIDEO)


def test_fewer_and_more_steps_show_at_once(browser, archives, tmp_path):
    _, out = archives(str(tmp_path))
    segmentation.name(out, {step: f"my {step}" for step in STEPS})
    with editor(out) as client, opened(browser, client.url) as page:
        expect(page.locator("#expected")).to_contain_text("trust")
        page.get_by_role("button", name="Steps", exact=True).click()
        rows = page.locator("#steps ol li:visible")
        for name, count in [("Fewer", 4), ("Fewer", 3), ("More", 4), ("More", 5), ("More", 6)]:
            page.get_by_role("button", name=f"{name} steps").click()
            expect(rows).to_have_count(count)
            saved(page)
        assert {f"my {step}" for step in STEPS} < client.steps().keys()
